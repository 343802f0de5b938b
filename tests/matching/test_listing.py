"""The table of outcomes, as users get it."""

import csv
from collections import Counter

import numpy as np
import pandas
import pytest
from hypothesis import given
from support import (
    CLASSES,
    counts,
    found,
    quad,
    random_set,
    rules,
    seeds,
    shapely_iou,
    ship,
    truth,
    write_dota,
)

from mmrotate_falsealarm import evaluate

CORNERS = ['x1', 'y1', 'x2', 'y2', 'x3', 'y3', 'x4', 'y4']
COLUMNS = ['img_id', 'class', 'verdict', 'cause', 'score', 'iou', 'other_class', *CORNERS]


@given(seeds, rules)
def test_both_tables_add_up_to_the_counts(seed, matching):
    result = evaluate(
        *random_set(seed), CLASSES, matching=matching, score_thr={'ship': 0.5, '*': 0.2}
    )
    objects, detections = pandas.DataFrame(result.objects), pandas.DataFrame(result.detections)
    assert list(objects) == list(detections) == [*COLUMNS, 'index']
    for name, own in result.per_class.items():
        seen = Counter(
            verdict
            for table in (objects, detections)
            for verdict in table.verdict[table['class'] == name]
        )
        assert (seen['hit'], seen['false_alarm'], seen['missed']) == counts(own)
        assert seen['found'] == own['tp']
        assert seen['hit'] + seen['false_alarm'] + seen['neither'] == own['detections']
    assert (objects.cause.notna() == (objects.verdict == 'missed')).all()
    assert (detections.cause.notna() == (detections.verdict == 'false_alarm')).all()
    assert sorted(objects.score[objects.verdict == 'found']) == sorted(
        detections.score[detections.verdict == 'hit']
    )


@given(seeds, rules)
def test_each_iou_is_that_of_the_box_that_the_row_quotes(seed, matching):
    result = evaluate(
        *random_set(seed, dtype=np.float64), CLASSES, matching=matching, score_thr=0.3
    )
    objects, detections = pandas.DataFrame(result.objects), pandas.DataFrame(result.detections)
    by_score = dict(zip(detections.score, detections[CORNERS].to_numpy()))
    for row in objects[objects.iou.notna()].to_dict('records'):
        assert row['iou'] == pytest.approx(
            shapely_iou([row[k] for k in CORNERS], by_score[row['score']]), abs=1e-7
        )
    for row in result.errors:
        if row['kind'] == 'false_alarm' and row['cause'] == 'poor_overlap' and row['iou'] > 0.1:
            alike = (objects.img_id == row['img_id']) & (objects['class'] == row['class'])
            others = objects[alike][CORNERS].to_numpy()
            best = max(shapely_iou([row[k] for k in CORNERS], other) for other in others)
            assert row['iou'] == pytest.approx(best, abs=1e-7)


def test_every_verdict():
    objects = truth([ship(50), ship(150)], bboxes_ignore=[ship(250)], labels_ignore=[0])
    boxes = [ship(55), ship(250), ship(350), ship(150)]
    result = evaluate([found(boxes, [0.9, 0.8, 0.7, 0.1])], [objects], ['ship'], score_thr=0.5)
    assert result.detections['verdict'].tolist() == [
        'hit',
        'neither',
        'false_alarm',
        'below_threshold',
    ]
    assert result.objects['verdict'].tolist() == ['found', 'missed', 'ignored']
    first = [column[0] for column in result.objects.values()]
    assert first == ['a', 'ship', 'found', None, 0.9, 0.6, None, *quad(ship(50)), 0]


def test_the_matches_file(here, command):
    write_dota(*random_set(1))
    metrics = command.json('labels', 'results', '--score-thr', 0.3, '--matches', 'm.csv')['metrics']
    rows = list(csv.DictReader((here / 'm.csv').read_text('utf-8-sig').splitlines()))
    assert list(rows[0]) == ['row', *COLUMNS]
    seen = Counter((row['row'], row['verdict']) for row in rows)
    assert (
        seen['detection', 'hit'],
        seen['detection', 'false_alarm'],
        seen['object', 'missed'],
    ) == counts(metrics)
