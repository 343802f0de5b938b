import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapely import MultiPoint, Point, Polygon
from support import peak_memory, quad, random_boxes, seeds

from mmrotate_falsealarm.geometry import polygons, shapes


@given(seeds, st.integers(3, 40), st.booleans())
def test_the_smallest_rectangle(seed, count, on_a_grid):
    points = np.random.default_rng(seed).uniform(0, 9, (count, 2))
    points = points.round() if on_a_grid else points
    ours = Polygon(shapes.smallest_rectangle(points).reshape(4, 2))
    hull = np.array(
        MultiPoint(points).convex_hull.boundary.coords if ours.area > 1e-9 else [[0, 0]] * 2
    )
    turns = np.exp(-1j * np.angle(np.diff(hull @ [1, 1j])))
    turned = (hull @ [1, 1j]) * turns[:, None]
    assert ours.area == pytest.approx(
        (np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1)).min(), abs=1e-6
    )


def test_an_outline_of_30000_points_takes_little_memory():
    angles = np.linspace(0, 2 * np.pi, 30_000)
    points = np.column_stack([300 * np.cos(angles), 100 * np.sin(angles)])
    with peak_memory() as peak:
        rectangle = shapes.smallest_rectangle(points)
    assert Polygon(rectangle.reshape(4, 2)).area == pytest.approx(600 * 200, rel=1e-6)
    assert peak() < 50e6


@given(seeds)
def test_a_rotated_box_and_its_corners_have_the_same_measures(seed):
    boxes = random_boxes(np.random.default_rng(seed), 9)
    quads = np.array([quad(box) for box in boxes])
    for measure in (shapes.areas, shapes.aspects, shapes.angles, shapes.centres, shapes.enclosing):
        np.testing.assert_allclose(measure(quads), measure(boxes))


def test_the_angle_is_that_of_the_long_side():
    boxes = np.array(
        [[0, 0, 9, 3, 0], [0, 0, 3, 9, 0], [0, 0, 9, 3, -np.pi / 6], [0, 0, 9, 3, np.pi]]
    )
    np.testing.assert_allclose(shapes.angles(boxes), [0, 90, 150, 0], atol=1e-4)


@given(seeds)
def test_points_in_any_quad_or_on_its_edge(seed):
    rng = np.random.default_rng(seed)
    quads = polygons.outlines(rng.integers(0, 6, (40, 8)).astype(float))[0]
    points = rng.integers(0, 11, (40, 2)) / 2
    valid = [k for k, own in enumerate(quads) if Polygon(own.reshape(4, 2)).is_valid]
    expected = [Polygon(quads[k].reshape(4, 2)).covers(Point(points[k])) for k in valid]
    assert polygons.holds(quads, np.int32(valid), points[valid], 1e-6).tolist() == expected


@given(seeds)
def test_a_quad_becomes_its_smallest_rectangle(seed):
    quads = np.random.default_rng(seed).uniform(0, 99, (9, 8))
    for points, rectangle in zip(quads.reshape(-1, 4, 2), shapes.rectangles(quads)):
        outline = Polygon(rectangle.reshape(4, 2))
        assert outline.area == pytest.approx(MultiPoint(points).minimum_rotated_rectangle.area)
        assert outline.buffer(1e-9).contains(MultiPoint(points))
