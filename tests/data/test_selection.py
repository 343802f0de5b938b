"""The options that choose images and classes, and the one rule for horizontal predictions."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from support import (
    CLASSES,
    as_samples,
    assert_figures,
    counts,
    found,
    needs,
    random_set,
    run_metric,
    seeds,
    ship,
    truth,
    write,
)

from mmrotate_falsealarm import InputError, box_iou, evaluate, tpfpfn

DIAMOND, SQUARE = [50, 0, 100, 50, 50, 100, 0, 50], [0, 0, 100, 100]
ON_A_DIAMOND = [found([SQUARE], [0.9])], [truth([DIAMOND])]


def test_a_horizontal_detection_on_a_diamond_is_a_hit_through_every_door(here, command):
    assert counts(evaluate(*ON_A_DIAMOND, ['ship'], iou_thrs=0.6).metrics) == (1, 0, 0)
    write('labels/a.txt', ' '.join(map(str, DIAMOND)) + ' ship')
    write('results/Task2_ship.txt', 'a 0.9 0 0 100 100')
    write('r.pkl', pickle.dumps(as_samples(*ON_A_DIAMOND)))
    for paths in (['labels', 'results'], ['labels', 'r.pkl'], ['r.pkl']):
        assert counts(command.json(*paths, '--iou-thrs', 0.6)['metrics']) == (1, 0, 0)
    metric = needs('mmrotate_falsealarm.metric').FalseAlarmMetric(iou_thrs=0.6)
    assert counts(run_metric(metric, as_samples(*ON_A_DIAMOND), ['ship']), 'falsealarm/') == (
        1,
        0,
        0,
    )


def test_the_functions_for_one_image_stay_exact():
    assert box_iou([SQUARE], [DIAMOND]).item() == 0.5
    assert tpfpfn([[*SQUARE, 0.9]], [DIAMOND], None, 0.6, 'hbox')[2].tolist() == [1]


def relabelled(records, new):
    """With the label k made new[k], less the boxes for which that is -1."""
    changed = [dict(own) for own in records]
    for own in changed:
        for suffix in ('', '_ignore')[: 1 + ('labels_ignore' in own)]:
            own['labels' + suffix] = np.array(new)[own['labels' + suffix]]
            keep = own['labels' + suffix] >= 0
            own.update(
                {
                    k + suffix: own[k + suffix][keep]
                    for k in ('bboxes', 'labels', 'scores')
                    if k + suffix in own
                }
            )
    return changed


@given(seeds)
def test_groups_and_parts_equal_doing_it_by_hand(seed):
    data = random_set(seed)
    for options, new, names in (
        (dict(class_groups={'craft': ['plane', 'Ship']}), [0, 0, 1], ['craft', 'small-vehicle']),
        (dict(only_classes=['small-vehicle', 'ship']), [-1, 0, 1], ['ship', 'small-vehicle']),
    ):
        expected = evaluate(
            *(relabelled(side, new) for side in data), names, classwise=True
        ).metrics
        metrics = evaluate(*data, CLASSES, classwise=True, **options).metrics
        assert list(metrics) == list(expected)
        assert_figures(metrics, expected, 0)
    part = evaluate(*data, CLASSES, only_images=['P004.png', 'P000', 'P002'])
    assert_figures(part.metrics, evaluate(*(side[::2] for side in data), CLASSES).metrics, 0)


def test_only_images_takes_a_file_and_the_names_of_scenes(here):
    ids = ['a__1024__0___0', 'a__1024__824___0', 'b__1024__0___0']
    truths = [truth([ship(50)], img_id=k) for k in ids]
    assert (
        evaluate([], truths, ['ship'], only_images=write('list.txt', '\ufeffa\r\n\r\n')).metrics[
            'fn'
        ]
        == 2
    )


def test_an_ignored_class_is_a_crowd_for_every_class():
    objects = truth([ship(50), ship(300, w=200, h=200)], [0, 2])
    boxes = [ship(50), ship(300), ship(320), ship(600), ship(700)]
    prediction = found(boxes, [0.9] * 5, [0, 0, 1, 1, 2])
    result = evaluate(
        [prediction], [objects], ['car', 'van', 'DontCare'], ignore_classes='DontCare'
    )
    assert (counts(result.metrics), list(result.per_class)) == ((1, 1, 0), ['car', 'van'])
    assert result.objects['verdict'].tolist() == ['found', 'ignored']


def test_a_class_cannot_be_in_two_groups():
    with pytest.raises(InputError, match="'ship' is in two groups"):
        evaluate(*random_set(0), CLASSES, class_groups={'a': ['ship'], 'b': ['ship', 'plane']})
