import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import counts, found, quad, random_boxes, seeds, shapely_iou, ship, truth

from mmrotate_falsealarm import evaluate
from mmrotate_falsealarm.data.patches import parse_patch


@pytest.mark.parametrize(
    ('img_id', 'patch'),
    [
        ('P1__1024__824___0', ('P1', 824, 0, 1)),
        ('P1__0.5__824___0', ('P1', 824, 0, 0.5)),
        ('P1__1__0___824', ('P1', 0, 824, 1)),
        ('P1__1024__-24___-100', ('P1', -24, -100, 1)),
        ('port__2020__1024__0___0', ('port__2020', 0, 0, 1)),
        ('port__2020', ('port__2020', 0, 0, 1)),
        (7, (7, 0, 0, 1)),
    ],
)
def test_patch_ids(img_id, patch):
    assert parse_patch(img_id)[:4] == patch


def test_a_ship_found_in_one_of_its_two_patches():
    left, right = 'P1__1024__0___0', 'P1__1024__824___0'
    predictions = [found([ship(900)], [0.9], img_id=left), found([], [], img_id=right)]
    patches = [truth([ship(900)], img_id=left), truth([ship(76)], img_id=right)]
    assert counts(evaluate(predictions, patches, ['ship']).metrics) == (1, 0, 1)
    whole = evaluate(predictions, [truth([ship(900)], img_id='P1')], ['ship'], merge_patches=True)
    assert counts(whole.metrics) == (1, 0, 0)


@pytest.mark.parametrize('box', [ship(50), quad(ship(50)), [40, 45, 60, 55]])
def test_the_resize_rate_is_undone_after_the_offset_is_added(box):
    predictions = [found([box], [0.9], img_id='P1__0.5__100___-10')]
    scene = [truth([[300, 80, 40, 20, 0]], img_id='P1')]
    result = evaluate(predictions, scene, ['ship'], merge_patches=True, iou_thrs=1)
    assert counts(result.metrics) == (1, 0, 0)


def test_scenes_and_classes_are_merged_apart_and_images_are_scenes():
    ids = ['a__1__1024__0___0', 'a__2__1024__0___0', 'b']
    predictions = [found([ship(50)] * 3, [0.9, 0.8, 0.7], [0, 0, 1], img_id=k) for k in ids]
    scenes = [truth([ship(50)], img_id=k) for k in ('a__1', 'a__2', 'b', 'c')]
    metrics = evaluate(predictions, scenes, ['ship', 'plane'], merge_patches=True).metrics
    assert (*counts(metrics), metrics['fppi']) == (3, 3, 1, 0.75)


def test_an_iou_at_the_nms_threshold_keeps_both():
    data = [found([[0, 0, 10, 10], [0, 0, 10, 3]], [0.9, 0.8])], [truth([])], ['ship']
    kept = [evaluate(*data, merge_patches=True, iou_thr=t).metrics['fp'] for t in (0.3, 0.29)]
    assert kept == [2, 1]


@given(seeds, st.sampled_from([0, 0.1, 0.4]))
def test_nms_equals_the_plain_loop_with_ties_by_patch_then_position(seed, iou_thr):
    rng = np.random.default_rng(seed)
    predictions, entries = [], []
    for x in (0, 30, 120):  # As text, '120' sorts before '30'.
        name, boxes, scores = f'S__1024__{x}___0', random_boxes(rng, 9), rng.random(9).round(1)
        predictions.append(found(boxes, scores, img_id=name))
        moved = boxes + np.array([x, 0, 0, 0, 0])
        entries += [(-scores[k], name, k, quad(moved[k])) for k in range(9)]
    kept = []
    for *_, box in sorted(entries):
        if all(shapely_iou(box, other) <= iou_thr for other in kept):
            kept.append(box)
    options = dict(merge_patches=True, iou_thr=iou_thr)
    result = evaluate(predictions, [truth([], img_id='S')], ['ship'], **options)
    ours = [list(error.values())[-8:] for error in result.errors]
    np.testing.assert_allclose(sorted(ours), sorted(kept), atol=1e-9)
