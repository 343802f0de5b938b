"""The pixels that LabelMe and Ultralytics give their shapes, which hold the border too."""

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple

import numpy as np

from .spans import Spans, placed

LINE_WIDTH = 10  # Pixels, as LabelMe draws a line.


class Drawn(NamedTuple):
    """One part of a mask."""

    draw: Callable[[Any, np.ndarray], None]  # One of the functions below.
    points: np.ndarray  # (n, 2)

    @property
    def box(self) -> list[float]:
        """The horizontal box around a line."""
        reach = LINE_WIDTH / 2
        return [*(self.points.min(axis=0) - reach), *(self.points.max(axis=0) + reach)]

    def spans(self, size: tuple[int, int]) -> Spans:
        """Only the part of the image around the shape is drawn."""
        from PIL import Image, ImageDraw

        box = np.reshape(self.box, (2, 2)) + np.array([[-2], [2]])
        corner, end = box.clip(0, size[::-1]).astype(int)
        part = Image.new('L', tuple((end - corner).clip(1).tolist()))
        self.draw(ImageDraw.Draw(part), self.points - corner)
        return placed(np.asarray(part), *corner)


def polygon(pen: Any, points: np.ndarray) -> None:
    pen.polygon(points.ravel().tolist(), fill=1)


def rectangle(pen: Any, points: np.ndarray) -> None:
    pen.rectangle([*points.min(axis=0).tolist(), *points.max(axis=0).tolist()], fill=1)


def ellipse(pen: Any, corners: np.ndarray) -> None:
    pen.ellipse(corners.ravel().tolist(), fill=1)


def line(pen: Any, points: np.ndarray) -> None:
    pen.line(list(map(tuple, points.tolist())), fill=1, width=LINE_WIDTH, joint='curve')


def contour(pen: Any, points: np.ndarray) -> None:
    """As OpenCV fills it for Ultralytics: the inside, and a line along each side."""
    # Whole pixels come back from six digits of text as 36.9999.
    corners = [(math.floor(x + 0.01), math.floor(y + 0.01)) for x, y in points.tolist()]
    if len(corners) > 2:
        pen.polygon(corners, fill=1)
    for side in zip(corners, corners[1:] + corners[:1]):
        pen.line(sorted(side, reverse=True), fill=1)  # In this direction, Pillow rounds alike.
