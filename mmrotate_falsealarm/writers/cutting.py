"""The labels of an image, as a patch of it shows them."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from ..data.columns import Boxes
from ..formats.collector import REGION
from ..geometry.shapes import corners, enclosing
from ..geometry.spans import Spans
from .labels import Label, Writer, labels_of
from .windows import Window, area

MOSTLY = 0.7  # An object with less of it in a patch is difficult, as in DOTA's own patches.
_SLIVER = 0.25  # With less, it is left out,
_OF_PATCH = 0.05  # unless it fills this share of the patch, as a bridge does.
_THINNEST = 2  # Pixels.


class Scene:
    """One image with its objects, which are in the reader's order."""

    def __init__(self, writer: Writer, img_id: Any, objects: Boxes, size: Any) -> None:
        self._writer, self._size = writer, size
        self._labels = labels_of(objects, writer.classes, size)
        self._others: list[Label] = []
        if writer.source:
            pairs = zip(self._labels, writer.entries(img_id))
            self._labels = [writer.stored(label._replace(entry=entry)) for label, entry in pairs]
            self._others = writer.beside_objects(img_id)
        quads = np.array([label.quad for label in (*self._labels, *self._others)]).reshape(-1, 8)
        self._tree = shapely.STRtree(shapely.box(*enclosing(quads).T))

    def labels_in(self, window: Window) -> tuple[list[Label], int]:
        """Those to be written, and the number of slivers that are left out."""
        labels, slivers = [], 0
        for place in np.sort(self._tree.query(shapely.box(*window))).tolist():
            is_object = place < len(self._labels)
            label = (
                _cut(self._labels[place], window)
                if is_object
                else self._others[place - len(self._labels)]
            )
            if is_object and _is_sliver(label, window):
                slivers += label.share > 0
                continue
            if label.share < MOSTLY and self._writer.marks_cut_objects and label.name != REGION:
                label = label._replace(difficult=True)
            self._writer.check(label)
            if self._writer.source:
                label = self._writer.in_window(label, window, self._size)
            labels.append(label)
        return labels, slivers


def _cut(label: Label, window: Window) -> Label:
    """In the pixels of the window, with the share of it that is left."""
    outline: Any = label.outline
    whole: float
    left: float
    if isinstance(outline, Spans):
        whole, outline = outline.area, window.pixels(outline)
        left, points = outline.area, np.reshape(outline.box if len(outline.x) else [], (-1, 2))
    else:
        polygons = outline or [label.quad.reshape(4, 2)]
        pieces = window.polygons(polygons)
        whole, left = area(*polygons), area(*pieces)
        outline, points = outline and pieces, np.vstack([np.empty((0, 2)), *pieces])
    share = min(left / whole, 1) if whole else float(window.holds(label.quad).all())
    share = 1 if share > 1 - 1e-9 else share
    if not label.is_upright:
        quad = window.quad(label.quad)
    elif share < 1 and len(points):  # What is left of an outline may be far smaller than its box.
        quad = corners(np.array([[*points.min(axis=0), *points.max(axis=0)]], float))[0]
    else:
        quad = window.clamped(label.quad).ravel()
    return label._replace(quad=quad, outline=outline, share=share)


def _is_sliver(label: Label, window: Window) -> bool:
    """What is left of a crowd or a region still says where not to learn."""
    if label.share in (0, 1):
        return label.share == 0
    points = label.quad.reshape(4, 2)
    if np.ptp(points, axis=0).min() < _THINNEST:
        return True
    is_large = area(points) >= _OF_PATCH * np.prod(window.size)
    return not (label.share >= _SLIVER or is_large or label.crowd or label.name == REGION)
