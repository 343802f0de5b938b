"""Agreement with MMRotate, MMDetection and pycocotools, on boxes that they get right."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CLASSES, as_samples, needs, random_set, run_metric, seeds

from mmrotate_falsealarm import evaluate, tpfp_default

modes = st.sampled_from(['11points', 'area'])
iou_thrs = st.sampled_from([0.3, 0.5, 0.75])


def with_scores(prediction):
    return np.column_stack([prediction['bboxes'], prediction['scores']])


@given(seeds, iou_thrs, st.sampled_from([(5, 'rbox'), (8, 'qbox')]))
def test_tpfp_default(seed, iou_thr, kind):
    theirs = needs('mmrotate.evaluation.functional.mean_ap').tpfp_default
    (prediction,), (truth,) = random_set(seed, images=1, width=kind[0])
    arguments = with_scores(prediction), truth['bboxes'], truth['bboxes_ignore'], iou_thr, kind[1]
    for ours, expected in zip(tpfp_default(*arguments), theirs(*arguments)):
        assert ours.dtype == expected.dtype
        np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize(('seed', 'eval_mode'), [(0, '11points'), (1, 'area')])
def test_dotametric(seed, eval_mode):
    theirs = needs('mmrotate.evaluation').DOTAMetric
    from mmrotate_falsealarm import FalseAlarmMetric

    options = dict(iou_thrs=[0.5, 0.75][: 2 - seed], eval_mode=eval_mode)
    samples = as_samples(*random_set(seed, images=80))
    metrics = run_metric([theirs(**options), FalseAlarmMetric(**options)], samples)
    assert 0.05 < metrics['dota/mAP'] == pytest.approx(metrics['falsealarm/mAP'], abs=1e-6)


@settings(max_examples=15)
@given(seeds, modes, iou_thrs, st.booleans())
def test_size_ranges_as_eval_map(seed, eval_mode, iou_thr, legacy):
    eval_map = needs('mmdet.evaluation').eval_map
    predictions, truths = random_set(seed, images=25, width=4)
    ranges = [(0, 24), (24, 32), (32, 1000)]
    options = dict(scale_ranges=ranges, eval_mode=eval_mode, use_legacy_coordinate=legacy)
    by_class = [[with_scores(p)[p['labels'] == k] for k in range(3)] for p in predictions]
    metrics = evaluate(predictions, truths, CLASSES, iou_thrs=iou_thr, **options).metrics
    mean_ap, _ = eval_map(by_class, truths, iou_thr=iou_thr, nproc=1, logger='silent', **options)
    ours = [metrics[f'scale_{low}_{high}/mAP'] for low, high in ranges]
    assert ours == pytest.approx(mean_ap, abs=1e-6)

    theirs = needs('mmdet.evaluation.functional.mean_ap').tpfp_default
    areas, totals = [(low**2, high**2) for low, high in ranges], np.zeros((2, len(ranges)))
    for rows, truth in zip(by_class, truths):
        for k in range(3):
            own = [truth[f'bboxes{s}'][truth[f'labels{s}'] == k] for s in ('', '_ignore')]
            totals += np.sum(theirs(rows[k], *own, iou_thr, areas, legacy), axis=2)
    ours = [[metrics[f'scale_{low}_{high}/{key}'] for low, high in ranges] for key in ('tp', 'fp')]
    assert ours == totals.tolist()


@given(seeds, iou_thrs)
def test_coco_matching_as_pycocotools(seed, iou_thr):
    coco, cocoeval = needs('pycocotools.coco'), needs('pycocotools.cocoeval')
    predictions, truths = random_set(seed, width=4, dtype=np.float64)

    def as_coco(records):
        rows = [
            dict(image_id=image, category_id=label, bbox=[x1, y1, x2 - x1, y2 - y1], score=score)
            for image, own in enumerate(records)
            for suffix in ('', '_ignore')
            for (x1, y1, x2, y2), label, score in zip(
                own.get(f'bboxes{suffix}', []),
                own.get(f'labels{suffix}', []),
                own.get('scores', [bool(suffix)] * 99),
            )
        ]
        index = coco.COCO()
        index.dataset = dict(
            images=[dict(id=k) for k in range(len(records))],
            categories=[dict(id=k) for k in range(3)],
            annotations=[
                dict(row, id=k, area=1, iscrowd=int(row['score'] is True))
                for k, row in enumerate(rows, 1)
            ],
        )
        index.createIndex()
        return index

    run = cocoeval.COCOeval(as_coco(truths), as_coco(predictions), 'bbox')
    run.params.iouThrs, run.params.areaRng = np.array([iou_thr]), [[0, 1e10]]
    run.evaluate()
    alarms, misses = set(), set()
    for cell in filter(None, run.evalImgs):
        columns = cell['dtScores'], cell['dtMatches'][0], cell['dtIgnore'][0]
        alarms |= {score for score, hit, ignored in zip(*columns) if not hit and not ignored}
        columns = run.cocoGt.loadAnns(cell['gtIds']), cell['gtMatches'][0], cell['gtIgnore']
        misses |= {own['bbox'][0] for own, hit, ignored in zip(*columns) if not hit and not ignored}

    errors = evaluate(predictions, truths, CLASSES, matching='coco', iou_thrs=iou_thr).errors
    assert {row['score'] for row in errors if row['kind'] == 'false_alarm'} == alarms
    assert {row['x1'] for row in errors if row['kind'] == 'miss'} == misses
