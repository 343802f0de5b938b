import copy
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from support import (
    CLASSES,
    assert_figures,
    cases,
    counts,
    found,
    random_boxes,
    random_set,
    rules,
    seeds,
    ship,
    truth,
)

from mmrotate_falsealarm import InputError, compiled, evaluate
from mmrotate_falsealarm.geometry import pairs

ALWAYS = [
    *('mAP', 'AP50', 'miss_rate', 'false_alarm_rate', 'fppi', 'precision', 'recall', 'f1'),
    *('tp', 'fp', 'fn', 'lamr', 'best_f1', 'best_f1_score_thr'),
]


@pytest.mark.parametrize('case', cases('evaluate'), ids=lambda case: case['name'])
def test_small_cases(case):
    data = case['predictions'], case['ground_truths'], case['classes']
    assert_figures(evaluate(*data, **case['options']).metrics, case['expected'])


def test_the_keys_and_their_order():
    data = *random_set(0), CLASSES
    assert list(evaluate(*data).metrics) == ALWAYS
    options = dict(iou_thrs=[0.57, 0.58], classwise=True, scale_ranges=[(0, 32)], max_fppi=1)
    metrics = evaluate(*data, **options).metrics
    own = ['miss_rate', 'false_alarm_rate', 'tp', 'fp', 'fn']
    assert list(metrics) == [
        *('mAP', 'AP57', *ALWAYS[2:], 'AP58', 'miss_rate_58', 'false_alarm_rate_58'),
        *(f'{name}/{key}' for name in CLASSES for key in ['AP57', 'AP58', 'mAP', *own]),
        *('mean_miss_rate', 'mean_false_alarm_rate'),
        *(f'scale_0_32/{key}' for key in ['mAP', *own]),
        *(f'target_{key}' for key in ['score_thr', *own[:2], 'fppi']),
    ]
    assert {type(value) for value in metrics.values()} == {float}


@given(seeds, rules)
def test_several_iou_thresholds_equal_one_at_a_time(seed, matching):
    data = *random_set(seed), CLASSES
    both, high, low = (
        evaluate(*data, iou_thrs=thrs, matching=matching).metrics
        for thrs in ([0.75, 0.05], 0.75, 0.05)
    )
    expected = {**high, 'AP05': low['AP05'], 'miss_rate_05': low['miss_rate']}
    assert_figures(both, {**expected, 'mAP': (high['mAP'] + low['mAP']) / 2}, 1e-12)


@given(seeds, rules)
def test_image_order_changes_nothing(seed, matching):
    predictions, truths = random_set(seed, ties=True)
    rng, options = np.random.default_rng(seed), dict(matching=matching, classwise=True)
    shuffled = [[side[k] for k in rng.permutation(len(side))] for side in (predictions, truths)]
    expected = evaluate(predictions, truths, CLASSES, **options).metrics
    assert_figures(evaluate(*shuffled, CLASSES, **options).metrics, expected, 0)


def test_the_measures_for_large_data_change_nothing(monkeypatch):
    data = *random_set(1, images=60, ties=True), CLASSES
    alone = evaluate(*data)
    monkeypatch.setattr(compiled, '_BOXES_PER_THREAD', 10)
    monkeypatch.setattr(pairs, '_LARGE_IMAGE', 1)
    shared = evaluate(*data)
    assert (shared.metrics, shared.errors) == (alone.metrics, alone.errors)


@given(seeds, rules)
def test_a_score_threshold_equals_dropping_detections(seed, matching):
    predictions, truths = random_set(seed, ties=True)
    thrs = np.float32([0.3, 0.7, 0.3])
    kept = [
        {k: v if k == 'img_id' else v[own['scores'] >= thrs[own['labels']]] for k, v in own.items()}
        for own in predictions
    ]
    dropped, whole = (evaluate(p, truths, CLASSES, matching=matching) for p in (kept, predictions))
    result = evaluate(
        predictions, truths, CLASSES, matching=matching, score_thr={'ship': 0.7, '*': 0.3}
    )
    assert counts(result.metrics) == counts(dropped.metrics)
    assert_figures(result.metrics, {k: whole.metrics[k] for k in ('mAP', 'lamr', 'best_f1')}, 0)


@pytest.mark.parametrize('dtype', [np.float16, np.float32, np.float64])
def test_scores_are_compared_in_their_own_precision(dtype):
    scores = np.array([0.7, np.nextafter(dtype(0.7), dtype(0))], dtype)
    predictions = [found([ship(50), ship(90)], scores), found([ship(50)], [0.1], img_id='b')]
    truths = [truth([ship(50), ship(90)]), truth([], img_id='b')]
    for some in (predictions[:1], predictions):  # The list mixes two precisions.
        assert counts(evaluate(some, truths, ['ship'], score_thr=0.7).metrics) == (1, 0, 1)


def test_negative_scores_are_kept_by_default():
    result = evaluate([found([ship(90), ship(50)], [-3.0, -2.0])], [truth([ship(50)])], ['ship'])
    assert (*counts(result.metrics), result.metrics['mAP']) == (1, 1, 0, 1)


def test_each_class_may_have_its_own_iou_threshold():
    boxes = [ship(50), ship(150)]
    predictions = [found([ship(58), ship(158)], [0.9, 0.9], [0, 1])]  # IoU 12 / 28
    options = dict(class_iou_thrs={'vehicle': 0.35}, classwise=True)
    metrics = evaluate(predictions, [truth(boxes, [0, 1])], ['ship', 'vehicle'], **options).metrics
    assert (counts(metrics, 'ship/'), counts(metrics, 'vehicle/')) == ((0, 1, 1), (1, 0, 0))


def test_an_ignored_box_covers_a_small_detection_under_coco_alone():
    crowd = truth([], bboxes_ignore=[ship(50, w=500, h=500)], labels_ignore=[0])
    data = [found([ship(50)], [0.9])], [crowd], ['ship']
    assert [evaluate(*data, matching=rule).metrics['fp'] for rule in ('voc', 'coco')] == [1, 0]


def test_nothing_at_all_is_undefined_and_not_perfect():
    result = evaluate([], [truth([])], ['ship'], max_miss_rate=0.1, scale_ranges=[(0, 9)])
    defined = {key: value for key, value in result.metrics.items() if not math.isnan(value)}
    assert set(defined.values()) == {0}
    assert {key.split('/')[-1] for key in defined} == {'tp', 'fp', 'fn', 'fppi'}
    assert 'n/a' in str(result)


def test_predictions_of_an_unknown_class_are_left_out_and_counted():
    predictions = [found([ship(50)] * 3, [0.9, 0.8, 0.7], [14, -1, 0])]
    result = evaluate(predictions, [truth([ship(50)])], ['ship'])
    assert counts(result.metrics) == (1, 0, 0)
    assert 'Left out 2 predictions' in str(result)


def test_the_callers_data_is_left_alone():
    data = random_set(0, width=4, dtype=np.float64)
    before = copy.deepcopy(data)
    str(evaluate(*data, CLASSES, use_legacy_coordinate=True, merge_patches=True))
    np.testing.assert_equal(data, before)


@pytest.mark.parametrize(
    ('side', 'change', 'message'),
    [
        (0, {'bboxes': [[1, 1, np.nan, 1, 0]]}, r'predictions bboxes\[0\].*finite'),
        (0, {'bboxes': [[1, 1, -2, 1, 0]]}, r'predictions bboxes\[0\].*negative'),
        (0, {'bboxes': [[9, 9, 2, 2]]}, r'bboxes\[0\].*negative.*x1 y1 x2 y2'),
        (0, {'bboxes': [[1, 1, 2, 1, 0, 0.9]]}, r'predictions bboxes: .*found \(1, 6\)'),
        (0, {'bboxes': [['a'] * 5]}, 'predictions bboxes: expected numbers'),
        (0, {'scores': [0.9, 0.8]}, r'predictions scores: expected shape \(1,\)'),
        (0, {'scores': [np.inf]}, r'predictions scores\[0\]'),
        (0, {'scores': None}, 'predictions scores: missing'),
        (0, {'labels': [0.5]}, r'predictions labels\[0\].*whole'),
        (1, {'labels': []}, 'ground truth labels: expected shape'),
        (1, {'labels': [1]}, r'ground truth labels\[0\].*outside the class list'),
        (1, {'bboxes_ignore': [ship(9)]}, 'ground truth labels_ignore: expected shape'),
    ],
)
def test_bad_data_names_the_image_and_the_field(side, change, message):
    data = (
        [found([ship(50)], [0.9], img_id=name) for name in 'abc'],
        [truth([ship(50)], img_id=name) for name in 'abc'],
    )
    data[side][1].update(change)
    with pytest.raises(InputError, match=f"image 'b', .*{message}"):
        evaluate(*data, ['ship'])


@pytest.mark.parametrize(
    ('predicted', 'labelled', 'message'),
    [
        (['a', 'a'], ['a'], "repeated: 'a'"),
        ([], ['a', 'a'], "repeated: 'a'"),
        (['b'], ['a'], "without ground truth: 'b'"),
        ([], ['a', 1], 'all str or all int'),
        ([None, 'a'], ['a'], 'must be a dict with an img_id'),
        (['a__1024__0___0'], ['a'], 'merge_patches=True'),
        ([], [], 'ground_truths is empty'),
    ],
)
def test_bad_ids(predicted, labelled, message):
    data = [found([], [], img_id=k) for k in predicted], [truth([], img_id=k) for k in labelled]
    with pytest.raises(InputError, match=message):
        evaluate(*data, ['ship'])


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'score_thresh': 0.3}, "did you mean 'score_thr'"),
        ({'iou_thr': 0.5}, 'set iou_thrs'),
        ({'iou_thrs': 0}, 'iou_thrs'),
        ({'iou_thrs': [0.5, 0.5]}, 'different'),
        ({'eval_mode': '11point'}, "'11points' or 'area'"),
        ({'score_thr': '0.3'}, 'score_thr must be'),
        ({'score_thr': {'shp': 0.3}}, "did you mean 'ship'"),
        ({'scale_ranges': (0, 32)}, 'pairs'),
        ({'scale_ranges': [(32, 0)]}, 'low to high'),
        ({'class_iou_thrs': {'ship': 0.3}, 'iou_thrs': [0.5, 0.7]}, 'single'),
        ({'max_miss_rate': 15}, '15% is 0.15'),
        ({'confidence': 0.95}, 'applies to a limit'),
        ({'use_legacy_coordinate': True}, 'horizontal'),
        ({'protocol': 'coco', 'matching': 'voc'}, "matching='voc' contradicts protocol='coco'"),
        ({'protocol': 'coco', 'iou_thrs': 0.5}, 'iou_thrs.* contradicts'),
        ({'protocol': 'coco', 'eval_mode': '11points'}, 'eval_mode.* contradicts'),
        ({'protocol': 'dota', 'eval_mode': 'area'}, 'eval_mode.* contradicts'),
        ({'protocol': 'dota', 'criterion': 'centre'}, 'criterion.* contradicts'),
        ({'criterion': 'distance'}, 'distance:D'),
        ({'criterion': 'cover:50'}, 'at most 1'),
        ({'criterion': 'centre', 'iou_thrs': 0.3}, 'does not use IoU'),
        ({'score_thr': 'target'}, 'set max_miss_rate'),
        ({'max_escape_rate': 0.1}, 'set level'),
        ({'max_fp_per_km2': 1}, 'set gsd'),
        ({'max_miss_rate': {'shp': 0.1}}, "did you mean 'ship'"),
        ({'by': 'sizes'}, "did you mean 'size'"),
        ({'scene_pattern': 'cam'}, 'needs a group'),
        ({'scene_pattern': '(x)'}, 'found in no id'),
        ({'only_images': ['b']}, 'ground truth lacks: b'),
        ({'ignore_classes': ['ship']}, 'no class to score'),
        ({'gsd': 10}, 'sizes of the images'),
        ({'gsd': 'labels'}, 'no image has a usable gsd'),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        evaluate([], [truth([ship(50)])], ['ship'], **options)


def test_too_many_overlapping_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(pairs, 'MAX_PAIRS', 900)
    objects = [truth([ship(50)] * 30)]
    assert evaluate([found([ship(50)] * 30, [0.5] * 30)], objects, ['ship']).metrics['fp'] == 29
    with pytest.raises(InputError, match='limit of 900'):
        evaluate([found([ship(50)] * 31, [0.5] * 31)], objects, ['ship'])


def test_torch_is_never_loaded():
    code = (
        'import sys, mmrotate_falsealarm.cli, mmrotate_falsealarm.formats;'
        'from mmrotate_falsealarm import *;'
        "str(evaluate([], [dict(img_id=0, bboxes=[], labels=[])], ['ship']));"
        "print({'torch', 'matplotlib', 'mmengine'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, '-c', code], text=True) == 'set()\n'


@given(seeds)
def test_a_perfect_model_finds_everything_in_images_of_any_size(seed):
    rng = np.random.default_rng(seed)
    images = [random_boxes(rng, count, side=2000) for count in rng.integers(0, 80, 20)]
    records = [found(own, rng.random(len(own)), img_id=k) for k, own in enumerate(images)]
    metrics = evaluate(records, records, ['ship'], iou_thrs=1).metrics
    assert counts(metrics) == (sum(map(len, images)), 0, 0)


def test_angles_in_degrees_give_no_figures():
    data = [found([[50, 50, 20, 10, 45]], [0.9])], [truth([[50, 50, 20, 10, 45]])], ['ship']
    with pytest.raises(InputError, match=r'from degrees.*trust_inputs'):
        evaluate(*data)
    assert evaluate(*data, trust_inputs=True).metrics['tp'] == 1
