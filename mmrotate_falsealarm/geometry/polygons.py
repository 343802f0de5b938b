"""Exact polygon IoU, and the search for the boxes that overlap.

Boxes are float64 rows, 4 (x1 y1 x2 y2), 5 (cx cy w h radians) or 8 (four corners) wide. The search
and NMS share this file with the IoU because their kernels call it; see ``compiled.py``.
"""

from __future__ import annotations

import math
from typing import Iterator, NamedTuple, Tuple

import numpy as np

from ..compiled import helper, kernel

Quad = Tuple[float, ...]  # x1 y1 … x4 y4
Edge = Tuple[float, ...]  # See _edge.
Extent = Tuple[float, float, float, float]  # left, top, right, bottom

_LEAF = 16  # The most boxes in a leaf of the search tree.
_STACK = 128  # Two entries for each level of a balanced tree.
_BATCH = 96  # Pairs whose IoU is computed together.
_ROUNDING = 1e-9  # More than float64 rounding can add to an IoU.


# ---- One box


@helper
def _row(rows: np.ndarray, i: int) -> Quad:
    r = rows
    return r[i, 0], r[i, 1], r[i, 2], r[i, 3], r[i, 4], r[i, 5], r[i, 6], r[i, 7]


@helper
def _set_row(rows: np.ndarray, i: int, q: Quad) -> None:
    r = rows
    r[i, 0], r[i, 1], r[i, 2], r[i, 3], r[i, 4], r[i, 5], r[i, 6], r[i, 7] = q


@helper
def _outline(boxes: np.ndarray, i: int) -> Quad:
    """The corners of box ``i``, in an order in which no edges cross."""
    if boxes.shape[1] == 8:
        return _untangled(_row(boxes, i))
    if boxes.shape[1] == 4:
        x1, y1, x2, y2 = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
        return x1, y1, x2, y1, x2, y2, x1, y2
    x, y, half_w, half_h = boxes[i, 0], boxes[i, 1], boxes[i, 2] / 2, boxes[i, 3] / 2
    cos, sin = math.cos(boxes[i, 4]), math.sin(boxes[i, 4])
    ux, uy = half_w * cos - half_h * sin, half_w * sin + half_h * cos  # The two half diagonals.
    vx, vy = half_w * cos + half_h * sin, half_w * sin - half_h * cos
    return x - ux, y - uy, x + vx, y + vy, x + ux, y + uy, x - vx, y - vy


@helper
def _untangled(q: Quad) -> Quad:
    """A simple quad as it is, convex or not; a self-crossing one as its convex hull."""
    ax, ay, bx, by, cx, cy, dx, dy = q
    left = right = 0
    for turn in (
        (bx - ax) * (cy - by) - (by - ay) * (cx - bx),
        (cx - bx) * (dy - cy) - (cy - by) * (dx - cx),
        (dx - cx) * (ay - dy) - (dy - cy) * (ax - dx),
        (ax - dx) * (by - ay) - (ay - dy) * (bx - ax),
    ):
        left += turn > 0
        right += turn < 0
    if left == 0 or right == 0 or left == 3 or right == 3:
        return q
    # Of the three ways to join four points, the hull encloses the most.
    for other in ((ax, ay, cx, cy, bx, by, dx, dy), (ax, ay, bx, by, dx, dy, cx, cy)):
        if _area(other) > _area(q):
            q = other
    return q


@helper
def _area(q: Quad) -> float:
    """Half the cross product of the diagonals; 0 when only rounding keeps it from 0."""
    one, other = (q[4] - q[0]) * (q[7] - q[3]), (q[5] - q[1]) * (q[6] - q[2])
    twice = abs(one - other)
    return twice / 2 if twice > 1e-12 * abs(one) else 0.0


@helper
def _extent(q: Quad) -> Extent:
    left, right = min(q[0], q[2], q[4], q[6]), max(q[0], q[2], q[4], q[6])
    top, bottom = min(q[1], q[3], q[5], q[7]), max(q[1], q[3], q[5], q[7])
    return left, top, right, bottom


@kernel
def _measure(boxes: np.ndarray, quads: np.ndarray, areas: np.ndarray) -> None:
    for i in range(len(boxes)):
        quad = _outline(boxes, i)
        areas[i] = _area(quad)
        _set_row(quads, i, quad)


def outlines(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 8) outlines and (n,) areas of boxes."""
    quads, areas = np.empty((len(boxes), 8)), np.empty(len(boxes))
    _measure(np.require(boxes, np.float64, ['C', 'W']), quads, areas)
    return quads, areas


@kernel
def holds(quads: np.ndarray, rows: np.ndarray, points: np.ndarray, slack: float) -> np.ndarray:
    """Whether outline ``rows[k]`` has ``points[k]`` inside it, or within ``slack`` of its edge."""
    result = np.zeros(len(rows), np.bool_)
    for k in range(len(rows)):
        inside = on_edge = False
        for corner in range(0, 8, 2):
            # An edge from a to b, seen from the point.
            ax = quads[rows[k], corner] - points[k, 0]
            ay = quads[rows[k], corner + 1] - points[k, 1]
            bx = quads[rows[k], (corner + 2) % 8] - points[k, 0]
            by = quads[rows[k], (corner + 3) % 8] - points[k, 1]
            inside ^= ((ay > 0) != (by > 0)) & ((ax * by > ay * bx) == (by > ay))
            dx, dy = bx - ax, by - ay
            along = min(max(-(ax * dx + ay * dy) / (dx * dx + dy * dy + 1e-300), 0.0), 1.0)
            on_edge |= (ax + along * dx) ** 2 + (ay + along * dy) ** 2 <= slack * slack
        result[k] = inside | on_edge
    return result


# ---- Two boxes


@helper
def _edge(x0: float, y0: float, x1: float, y1: float) -> Edge:
    """An edge as its left end, its right end's x, its slope, and 1 or -1 for its direction."""
    slope = (y1 - y0) / (x1 - x0) if abs(x1 - x0) > 1e-100 else 0.0
    return (x0, y0, x1, slope, 1.0) if x0 < x1 else (x1, y1, x0, slope, -1.0)


@helper
def _between(a: Edge, b: Edge) -> float:
    """The area between two edges, over the x range they share, signed by their directions."""
    left = max(a[0], b[0])
    width = max(min(a[2], b[2]) - left, 0.0)
    gap_left = (a[1] - b[1]) + a[3] * (left - a[0]) - b[3] * (left - b[0])
    gap_right = gap_left + (a[3] - b[3]) * width
    gaps = abs(gap_left) + abs(gap_right)
    # Edges that cross enclose two triangles, which is this much less than the trapezoid.
    crossing = min(gap_left * gap_right, 0.0) / (gaps + 1e-300)
    return a[4] * b[4] * width * (gaps / 2 + crossing)


@helper
def _edges(q: Quad) -> tuple[Edge, ...]:
    a, b = _edge(q[0], q[1], q[2], q[3]), _edge(q[2], q[3], q[4], q[5])
    return a, b, _edge(q[4], q[5], q[6], q[7]), _edge(q[6], q[7], q[0], q[1])


@helper
def _against(
    edge: Edge, others: tuple[Edge, ...], total: float, magnitude: float
) -> tuple[float, float]:
    """Add the signed areas between one edge and four, and their sizes, to two running sums."""
    a, b = _between(edge, others[0]), _between(edge, others[1])
    c, d = _between(edge, others[2]), _between(edge, others[3])
    return total + ((a + b) + (c + d)), magnitude + ((abs(a) + abs(b)) + (abs(c) + abs(d)))


@helper
def _intersection(p: Quad, q: Quad) -> float:
    """The area that two simple quads share.

    On a vertical line, intervals [a, b] and [c, d] share (|a-d| + |b-c| - |a-c| - |b-d|) / 2.
    Integrated over x, that is a signed sum of the areas between pairs of edges. No vertex is
    classed as inside or outside, so collinear edges and non-convex quads are no special case.
    """
    edges, others = _edges(p), _edges(q)
    total, magnitude = _against(edges[0], others, 0.0, 0.0)
    total, magnitude = _against(edges[1], others, total, magnitude)
    total, magnitude = _against(edges[2], others, total, magnitude)
    total, magnitude = _against(edges[3], others, total, magnitude)
    return abs(total) / 2 if abs(total) > 1e-14 * magnitude else 0.0


@helper
def _most_shared(p: Quad, q: Quad) -> float:
    """A quick upper bound on the area that two quads share."""
    a, b = _extent(p), _extent(q)
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    return min(max(width, 0.0) * max(height, 0.0), _area(p), _area(q))


@helper
def _may_exceed(p: Quad, q: Quad, iou: float) -> bool:
    most = _most_shared(p, q)
    return most > max(iou * (_area(p) + _area(q) - most), 0.0)


@helper
def _iou(p: Quad, q: Quad) -> float:
    shared = min(_intersection(p, q), _most_shared(p, q))
    return shared / max(_area(p) + _area(q) - shared, 1e-300)


@helper
def _iou_of_rows(ps: np.ndarray, qs: np.ndarray, ious: np.ndarray) -> None:
    """The IoU has no branch or loop, so on arrays stored by column this compiles to SIMD."""
    for k in range(len(ious)):
        ious[k] = _iou(_row(ps, k), _row(qs, k))


@kernel
def shared_by_edges(
    edges: np.ndarray, starts: np.ndarray, a: np.ndarray, b: np.ndarray, shared: np.ndarray
) -> None:
    """As :func:`_intersection`, for the polygons ``a[k]`` and ``b[k]`` with any number of edges.

    Args:
        edges: x0, y0, x1 and y1. Holes run against the outer rings, which all run one way.
        starts: Of each polygon among them.
    """
    most = np.max(starts[1:] - starts[:-1])
    others = np.empty((most, 5))
    for k in range(len(shared)):
        count, total, magnitude = starts[b[k] + 1] - starts[b[k]], 0.0, 0.0
        for j in range(count):
            row = edges[starts[b[k]] + j]
            for column, value in enumerate(_edge(row[0], row[1], row[2], row[3])):
                others[j, column] = value
        for i in range(starts[a[k]], starts[a[k] + 1]):
            edge = _edge(edges[i, 0], edges[i, 1], edges[i, 2], edges[i, 3])
            for j in range(count):
                if others[j, 0] < edge[2] and edge[0] < others[j, 2]:
                    other = others[j, 0], others[j, 1], others[j, 2], others[j, 3], others[j, 4]
                    between = _between(edge, other)
                    total, magnitude = total + between, magnitude + abs(between)
        shared[k] = abs(total) / 2 if abs(total) > 1e-14 * magnitude else 0.0


# ---- Many boxes


class Tree(NamedTuple):
    """A k-d tree over each group of boxes, such as the objects of one image.

    A node is a range of ``order``, halved at its middle, so the middle also names the node.
    Splitting by count keeps the tree balanced whatever the sizes and layout of the boxes.
    """

    starts: np.ndarray  # (groups + 1,) where each group begins
    quads: np.ndarray  # (n, 8)
    areas: np.ndarray  # (n,)
    order: np.ndarray  # (n,) box numbers, in the tree's order
    extents: np.ndarray  # (n, 4) of each box with its margin, in the tree's order
    spans: np.ndarray  # (nodes, 4) of all the boxes under each node


@helper
def _node(group: int, middle: int) -> int:
    """A node's row in ``spans``. A split leaves 8 boxes or more, so middles lie 4 apart."""
    return middle // (_LEAF // 4) + group


def build_tree(boxes: np.ndarray, starts: np.ndarray, margins: np.ndarray) -> Tree:
    """Index boxes that are stored group after group, each with a margin around it."""
    n = len(boxes)
    spans = np.empty((_node(len(starts), n), 4))
    tree = Tree(starts, *outlines(boxes), np.arange(n, dtype=np.int32), np.empty((n, 4)), spans)
    _grow(tree, margins, np.empty(_STACK, np.int64))
    return tree


@kernel
def _grow(tree: Tree, margins: np.ndarray, stack: np.ndarray) -> None:
    starts, quads, _, order, extents, spans = tree
    for i in range(len(quads)):
        left, top_edge, right, bottom = _extent(_row(quads, i))
        extents[i, 0], extents[i, 1] = left - margins[i], top_edge - margins[i]
        extents[i, 2], extents[i, 3] = right + margins[i], bottom + margins[i]
    for group in range(len(starts) - 1):
        stack[0], stack[1] = starts[group], starts[group + 1]
        top = 2 if stack[1] > stack[0] else 0
        while top:
            top -= 2
            low, high = stack[top], stack[top + 1]
            middle = (low + high) // 2
            node, axis, widest = _node(group, middle), 0, 0.0
            for side in range(2):
                first, last_start, last = math.inf, -math.inf, -math.inf
                for k in range(low, high):
                    first = min(first, extents[k, side])
                    last_start = max(last_start, extents[k, side])
                    last = max(last, extents[k, side + 2])
                spans[node, side], spans[node, side + 2] = first, last
                if last_start - first > widest:
                    axis, widest = side, last_start - first
            if high - low > _LEAF:
                _halve(order, extents, low, high - 1, middle, axis)
                stack[top + 1], stack[top + 2], stack[top + 3] = middle, middle, high
                top += 4


@helper
def _halve(
    order: np.ndarray, extents: np.ndarray, low: int, high: int, middle: int, axis: int
) -> None:
    """Quickselect: move the boxes that start earliest on ``axis`` before ``middle``."""
    while low < high:
        # A scrambled pivot, because rows of objects are often stored in a regular order.
        pivot = extents[low + (low * 7919 + high * 104729) % 1000003 % (high - low + 1), axis]
        i, j = low, high
        while i <= j:
            while extents[i, axis] < pivot:
                i += 1
            while extents[j, axis] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                for k in range(4):
                    extents[i, k], extents[j, k] = extents[j, k], extents[i, k]
                i, j = i + 1, j - 1
        if j < middle:
            low = i
        if middle < i:
            high = j


@helper
def _meets(extents: np.ndarray, k: int, box: Extent) -> bool:
    across = (extents[k, 0] <= box[2]) & (box[0] <= extents[k, 2])
    return across & (extents[k, 1] <= box[3]) & (box[1] <= extents[k, 3])


@helper
def _nearby(
    extents: np.ndarray,
    spans: np.ndarray,
    group: int,
    box: Extent,
    stack: np.ndarray,
    found: np.ndarray,
) -> int:
    """List in ``found`` the rows of ``extents`` that meet ``box``, and count them.

    ``stack`` begins with the range of the group.
    """
    top, count = 2, 0
    while top:
        top -= 2
        low, high = stack[top], stack[top + 1]
        middle = (low + high) // 2
        if not _meets(spans, _node(group, middle), box):
            continue
        if high - low > _LEAF:
            stack[top + 1], stack[top + 2], stack[top + 3] = middle, middle, high
            top += 4
        else:
            for k in range(low, high):
                found[count] = k
                count += _meets(extents, k, box)
    return count


@kernel
def _search(
    tree: Tree,
    least: np.ndarray,
    boxes: np.ndarray,
    groups: np.ndarray,
    counts: np.ndarray,
    partners: np.ndarray,
    ious: np.ndarray,
    floors: np.ndarray,
    stack: np.ndarray,
    found: np.ndarray,
    ps: np.ndarray,
    qs: np.ndarray,
) -> tuple[int, int]:
    """Fill ``partners`` and ``ious`` as far as they reach. Returns boxes done and pairs found."""
    starts, quads, _, order, extents, spans = tree
    done = pairs = waiting = 0
    for i in range(len(boxes)):
        first = pairs
        stack[0], stack[1] = starts[groups[i]], starts[groups[i] + 1]
        if stack[0] < stack[1]:
            quad = _outline(boxes, i)
            near = _nearby(extents, spans, groups[i], _extent(quad), stack, found)
            if pairs + near > len(partners):
                break
            x = (quad[0] + quad[2] + quad[4] + quad[6]) / 4
            y = (quad[1] + quad[3] + quad[5] + quad[7]) / 4
            for k in range(near):
                j = order[found[k]]
                other, around_centre = _row(quads, j), _meets(extents, found[k], (x, y, x, y))
                if around_centre or _may_exceed(quad, other, least[j]):
                    _set_row(ps, waiting, quad)
                    _set_row(qs, waiting, other)
                    partners[pairs], floors[pairs] = j, -1.0 if around_centre else least[j]
                    pairs, waiting = pairs + 1, waiting + 1
                    if waiting == _BATCH:
                        _iou_of_rows(ps, qs, ious[pairs - waiting : pairs])
                        waiting = 0
        counts[i], done = pairs - first, i + 1
    _iou_of_rows(ps, qs, ious[pairs - waiting : pairs])
    return done, _drop_low(floors, counts[:done], partners, ious)


@helper
def _drop_low(
    floors: np.ndarray, counts: np.ndarray, partners: np.ndarray, ious: np.ndarray
) -> int:
    """Close the gaps that pairs at or below their floor leave, and count the rest."""
    stop = size = 0
    for i in range(len(counts)):
        start, stop, first = stop, stop + counts[i], size
        for k in range(start, stop):
            partners[size], ious[size] = partners[k], ious[k]
            size += ious[k] > floors[k]
        counts[i] = size - first
    return size


def search(
    tree: Tree, least: np.ndarray, boxes: np.ndarray, groups: np.ndarray, counts: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Find each box's partners among the tree's boxes of its group.

    Box ``j`` of the tree is a partner if the IoU is above ``least[j]``, or if its extent, with its
    margin, holds the box's centre. Writes each box's number of partners to ``counts``, and yields
    pieces of (partners, IoUs) that follow the order of ``boxes``.
    """
    found = np.empty(len(tree.order), np.int64)
    room = 2 * len(boxes) + len(found)
    batches = (np.empty((_BATCH, 8), order='F') for _ in 'pq')
    scratch = np.empty(room), np.empty(_STACK, np.int64), found, *batches
    while len(boxes):
        partners, ious = np.empty(room, np.int32), np.empty(room)
        done, pairs = _search(tree, least, boxes, groups, counts, partners, ious, *scratch)
        yield partners[:pairs], ious[:pairs]
        boxes, groups, counts = boxes[done:], groups[done:], counts[done:]


@kernel
def _suppress(
    tree: Tree, above: float, keep: np.ndarray, stack: np.ndarray, found: np.ndarray
) -> None:
    starts, quads, _, order, extents, spans = tree
    for group in range(len(starts) - 1):
        for i in range(starts[group], starts[group + 1]):
            if not keep[i]:
                continue
            quad = _row(quads, i)
            stack[0], stack[1] = starts[group], starts[group + 1]
            for k in range(_nearby(extents, spans, group, _extent(quad), stack, found)):
                j = order[found[k]]
                if j > i and keep[j]:
                    other = _row(quads, j)
                    keep[j] = not (_may_exceed(quad, other, above) and _iou(quad, other) > above)


def nms(boxes: np.ndarray, starts: np.ndarray, iou_thr: float) -> np.ndarray:
    """Which boxes survive greedy NMS. Each group is stored with its best box first."""
    keep, tree = np.ones(len(boxes), bool), build_tree(boxes, starts, np.zeros(len(boxes)))
    stack, found = np.empty(_STACK, np.int64), np.empty(len(boxes), np.int64)
    _suppress(tree, iou_thr + _ROUNDING, keep, stack, found)
    return keep
