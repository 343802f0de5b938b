import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cases, quad, random_boxes, seeds, shapely_iou

from mmrotate_falsealarm import InputError, box_iou

widths = st.sampled_from([4, 5, 8])
offsets = st.sampled_from([0, 30_000])


def assert_as_shapely(a, b):
    expected = [[shapely_iou(one, other) for other in b] for one in a]
    np.testing.assert_allclose(box_iou(a, b), expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize('case', cases('iou'), ids=lambda case: case['name'])
def test_boxes_that_mmcv_gets_wrong(case):
    assert box_iou([case['a']], [case['b']]).item() == pytest.approx(case['iou'], abs=1e-7)
    assert box_iou([case['b']], [case['a']]).item() == pytest.approx(case['iou'], abs=1e-7)


@given(seeds, widths, widths, offsets)
def test_any_mix_of_widths(seed, one, other, offset):
    rng = np.random.default_rng(seed)
    a, b = random_boxes(rng, 5, one, 40), random_boxes(rng, 5, other, 40)
    for boxes in (a, b):
        boxes[:, : 2 if boxes.shape[1] == 5 else 8] += offset
    assert_as_shapely(a, b)


@given(seeds, offsets)
def test_any_quad(seed, offset):
    """Random points make convex, non-convex and self-crossing quads."""
    assert_as_shapely(*np.random.default_rng(seed).uniform(0, 50, (2, 6, 8)) + offset)


@given(seeds, offsets)
def test_quads_on_a_grid(seed, offset):
    """Shared vertices, collinear edges, repeated points and no area."""
    assert_as_shapely(*np.random.default_rng(seed).integers(0, 5, (2, 8, 8)) + offset)


@given(seeds, offsets, st.sampled_from([0, 1e-12, 1e-9, 1e-6]))
def test_collinear_edges_and_swapped_sides(seed, offset, tilt):
    rng = np.random.default_rng(seed)
    x, y, w, h, angle = random_boxes(rng, 1)[0] + [offset, offset, 0, 0, 0]
    slide = rng.uniform(0, w)
    others = [
        [x, y, h, w, angle + np.pi / 2 + tilt],
        [x, y, w * 0.9, h, angle + tilt],
        [x + slide * np.cos(angle), y + slide * np.sin(angle), w, h, angle + tilt],
        [x + w * np.cos(angle), y + w * np.sin(angle), w, h, angle + tilt],
    ]
    assert_as_shapely([[x, y, w, h, angle]], others)
    if tilt == 0:
        expected = [1, 0.9, (w - slide) / (w + slide), 0]
        np.testing.assert_allclose(box_iou([[x, y, w, h, angle]], others)[0], expected, atol=1e-9)


@given(seeds, st.integers(0, 3), st.booleans())
def test_winding_and_start_vertex_do_not_matter(seed, start, reverse):
    a, b = np.random.default_rng(seed).uniform(0, 50, (2, 6, 8))
    points = np.roll(a.reshape(-1, 4, 2), start, axis=1)[:, :: -1 if reverse else 1]
    np.testing.assert_allclose(box_iou(points.reshape(-1, 8), b), box_iou(a, b), atol=1e-12)


@pytest.mark.parametrize('layout', ['spread', 'row', 'stacked', 'one huge'])
def test_the_search_finds_every_overlap(layout):
    rng = np.random.default_rng(0)
    a, b = (random_boxes(rng, 700, 4, 20 if layout == 'stacked' else 900) for _ in 'ab')
    if layout == 'row':
        a[:, 1::2] = b[:, 1::2] = 0, 10
    if layout == 'one huge':
        a[5] = b[9] = 0, 0, 900, 900
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    shared = sides.clip(0).prod(axis=2)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (a, b)]
    expected = shared / (areas[0][:, None] + areas[1] - shared)
    np.testing.assert_allclose(box_iou(a, b), expected, atol=1e-12)


def test_empty_sides_keep_the_shape():
    assert box_iou([], [[0, 0, 1, 1]]).shape == (0, 1)
    assert box_iou([[0, 0, 1, 1]], np.empty((0, 5))).shape == (1, 0)


def test_any_kind_of_array():
    boxes = np.array([quad([5, 5, 4, 2, 0]), quad([6, 5, 4, 2, 0])])
    frozen = boxes.copy()
    frozen.flags.writeable = False
    for same in (np.asfortranarray(boxes), boxes.astype('f2'), boxes.astype('>i4'), frozen):
        assert box_iou(same, boxes).tolist() == [[1, 0.6], [0.6, 1]]


@pytest.mark.parametrize(
    ('box', 'message'),
    [([0, 0, 1], r'\(1, 3\)'), ([0, 0, np.nan, 1], 'finite'), ([0, 0, -1, 1, 0], 'negative')],
)
def test_what_is_no_box_is_refused(box, message):
    with pytest.raises(InputError, match=message):
        box_iou([box], [[0, 0, 1, 1]])
