"""The pictures of the report: which errors to show, and what to draw on each."""

from __future__ import annotations

import base64
import io
import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Callable

import numpy as np
from PIL import Image

from ..data.columns import Boxes
from ..files.pictures import any_size, read_image
from ..geometry.pairs import places_in_group
from ..geometry.shapes import corners, enclosing
from ..matching.causes import CAUSES, NO_PAIR
from ..matching.listing import CORNERS
from ..messages import InputError, Note, note
from ..stats.evaluation import Evaluation
from ..stats.figures import OBJECTS
from ..text.tables import breakdown_name, slice_name
from .drawing import DIAMOND, Outlines, drawn, lines_around, shrunk

_CROPS = 100  # In each gallery.
_OVERVIEWS = 6
_CROP_PIXELS, _WIDE_PIXELS = 256, 400
_WIDER = 5  # How many times as far the surroundings reach. The style sheet has it too.
_OVERVIEW_PIXELS = (480, 1280)  # The shortest and the longest that the longer side may be.
_NEIGHBOURS = 12


@dataclass
class Crop:
    label: int
    name: str  # Of the class.
    cause: str
    other: str | None
    score: float
    iou: float
    file_name: str
    centre: tuple[int, int]
    window: tuple[int, int, int]  # left, top, side
    outlines: dict[str, list[str]]  # SVG points, by what they show.
    jpeg: str = ''  # base64
    wide: str = ''  # The same with its surroundings, where it has any.
    slices: list[str] = field(default_factory=list)  # Those that its image is in.
    values: str = ''  # Of its object, in the columns that the figures are broken down by.


@dataclass
class Gallery:
    name: Note
    kind: str
    # All the errors that it is a sample of, by slice, label and cause. The slice '' has every one.
    totals: dict[str, dict[int, dict[str, int]]]
    crops: list[Crop] = field(default_factory=list)
    pair: int | None = None  # In a comparison.


@dataclass
class Overview:
    file_name: str
    slices: list[str]
    jpeg: str = ''


class Album:
    """Takes requests for pictures, and then decodes each image once to fill them."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._images = evaluation.data.images
        self._jobs: dict[int, list[Callable[[Image.Image], None]]] = defaultdict(list)
        self._in_pixels = evaluation.data.in_pixels
        self._breakdowns = [by for by in evaluation.breakdowns if by.of_images]
        self._lang = evaluation.options.lang
        self.lacking: set[int] = set()  # The images with errors that cannot be shown.

    def slices_of(self, image: int) -> dict[str, np.ndarray]:
        """The user's slices that an image is in, each with a mask of its images."""
        slices = {}
        for by in self._breakdowns:
            for piece in (piece for piece in by.slices if piece.kept.rows.image_weight[image]):
                name = note('of_class', name=breakdown_name(by), text=slice_name(by, piece))
                slices[name.text(self._lang)] = piece.kept.rows.image_weight > 0
        return slices

    def _at_hand(self, images: np.ndarray) -> np.ndarray:
        for number in np.unique(images).tolist():
            if not (self._in_pixels and self._images.file(number)):
                self.lacking.add(number)
        return ~np.isin(images, list(self.lacking))

    def gallery(
        self, name: Note, evaluation: Evaluation, kind: str, rows: np.ndarray, share: int = 1
    ) -> Gallery:
        """Crops of some of these errors: ranks of false alarms, or rows of missed objects.
        So many galleries ``share`` the usual number of crops."""
        every, slices = rows, {'': np.ones(len(self._images), bool)}
        labels, images = evaluation.errors.labels[kind], evaluation.errors.images[kind]
        rows = rows[self._at_hand(images[rows])]
        rows = _choose(
            kind, rows, labels, evaluation.errors.causes[kind].cause, max(_CROPS // share, 20)
        )
        gallery, boxes = Gallery(name, kind, {}), Outlines(evaluation)
        listing = evaluation.errors.listing(kind, rows)
        for place, row in enumerate(rows.tolist()):
            entry = {key: column[place] for key, column in listing.items()}
            quad, image = np.array([entry[key] for key in CORNERS]), int(images[row])
            if abs(quad).max() < 1e9:
                partner = _partner(evaluation, boxes, kind, row)
                itself = (boxes.objects if kind == 'miss' else boxes.detections)(rows[[place]])
                beside = corners(partner.coords)
                crop = _crop(entry, int(labels[row]), self._images.name(image), quad, beside)
                if entry.get('time'):
                    crop.file_name += f', {entry["time"]}'
                _outline(crop, kind, itself, partner, boxes, image)
                slices.update(of_image := self.slices_of(image))
                crop.slices = list(of_image)
                named = (by.name for by in evaluation.breakdowns if by.scope == OBJECTS)
                crop.values = ', '.join(
                    f'{k}: {entry[k]}' for k in named if entry.get(k) is not None
                )
                gallery.crops.append(crop)
                self._jobs[image].append(partial(_cut, crop))
        for key, is_in in slices.items():
            counts = evaluation.errors.by_class(kind, every[is_in[images[every]]])
            present = np.flatnonzero(counts.sum(axis=1)).tolist()
            gallery.totals[key] = {k: dict(zip(CAUSES[kind], counts[k].tolist())) for k in present}
        return gallery

    def overviews(self, evaluation: Evaluation, images: np.ndarray) -> list[Overview]:
        """The first few of these images that are at hand, with every box drawn."""
        boxes, overviews = Outlines(evaluation), []
        for image in images[self._at_hand(images)][:_OVERVIEWS].tolist():
            overviews.append(Overview(self._images.name(image), list(self.slices_of(image))))
            self._jobs[image].append(partial(_draw, overviews[-1], boxes, image))
        return overviews

    def fill(self) -> None:
        for image, jobs in self._jobs.items():
            try:
                picture = read_image(self._images.paths[image])
                for job in jobs:
                    job(picture)
            except InputError:  # A damaged file costs only its own pictures.
                self.lacking.add(image)


def _choose(
    kind: str, rows: np.ndarray, labels: np.ndarray, causes: np.ndarray, most: int
) -> np.ndarray:
    """The most confident false alarms, then a turn for each class and cause."""
    if kind == 'miss':  # Misses have no confidence, and should not all come from one image.
        rows = np.random.RandomState(0).permutation(rows)
    turn = places_in_group(labels[rows], causes[rows])
    if kind == 'false_alarm':
        turn[: most // 2] = -1
    return np.sort(rows[np.argsort(turn, kind='stable')[:most]])


def _partner(evaluation: Evaluation, boxes: Outlines, kind: str, row: int) -> Boxes:
    """The box, if any, whose score or IoU the caption quotes."""
    pair = evaluation.errors.causes[kind].pair[row : row + 1]
    pair, pairs = pair[pair != NO_PAIR], evaluation.neighbours.pairs
    return boxes.detections(pairs.det[pair]) if kind == 'miss' else boxes.objects(pairs.obj[pair])


def _crop(
    entry: dict[str, Any], label: int, file_name: str, quad: np.ndarray, partner: np.ndarray
) -> Crop:
    points = quad.reshape(4, 2)
    centre, size = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0).max()
    reach = abs(partner.reshape(-1, 2) - centre).max(initial=0)  # Show the partner, within reason.
    side = int(max(size * 1.8, min(reach * 2.1, size * 6), 48))
    left, top = (centre - side / 2).astype(int).tolist()
    x, y = centre.round().astype(int).tolist()
    # Rounded down, so that an IoU just short of the threshold never reads as the threshold.
    iou = math.floor(entry['iou'] * 100 + 1e-4) / 100 if entry['iou'] == entry['iou'] else math.nan
    about = entry['class'], entry['cause'], entry['other_class'], entry['score'], iou
    return Crop(label, *about, file_name, (x, y), (left, top, side), {})


def _outline(
    crop: Crop, kind: str, itself: Boxes, partner: Boxes, boxes: Outlines, image: int
) -> None:
    shown = np.vstack([corners(itself.coords), corners(partner.coords)])
    around = {
        'object': boxes.objects(boxes.object_rows(image)),
        'detection': boxes.detections(boxes.kept_ranks(image)),
    }
    left, top, width = crop.window
    edges = boxes.zone_edges(image, (left, top, left + width, top + width))
    crop.outlines['zone'] = [_as_text((edge - (left, top)) * 1000 / width) for edge in edges]
    for name, side in around.items():
        others = side.take((corners(side.coords)[:, None] != shown).any(axis=2).all(axis=1))
        distance = np.abs(enclosing(others.coords) - enclosing(shown[:1])).sum(axis=1)
        crop.outlines[name] = _points(others.take(distance.argsort()[:_NEIGHBOURS]), crop.window)
    crop.outlines['partner'] = _points(partner, crop.window)
    crop.outlines[kind] = _points(itself, crop.window)


def _points(boxes: Boxes, window: tuple[int, int, int]) -> list[str]:
    """The lines that reach into a window, in thousandths of its side. A point gets a diamond."""
    texts, ends = [], enclosing(boxes.coords)
    corner, side = np.array(window[:2]), window[2]
    within = boxes.take(((ends[:, 2:] > corner) & (ends[:, :2] < corner + side)).all(axis=1))
    for line in lines_around(within):
        points = (line[:: len(line) // 300 + 1] - corner) * 1000 / side
        points = points[:1] + 30 * DIAMOND if np.ptp(points, axis=0).max() == 0 else points
        texts.append(_as_text(points))
    return texts


def _as_text(points: np.ndarray) -> str:
    return ' '.join(f'{x:.0f},{y:.0f}' for x, y in points.tolist())


def _cut(crop: Crop, image: Image.Image) -> None:
    left, top, side = crop.window
    crop.jpeg = _encoded(_square(image, left, top, side, _CROP_PIXELS))
    if side < max(image.size):
        margin = side * (_WIDER - 1) // 2
        wide = _square(image, left - margin, top - margin, side * _WIDER, _WIDE_PIXELS)
        crop.wide = _encoded(wide, quality=50)


def _square(image: Image.Image, left: int, top: int, side: int, most: int) -> Image.Image:
    """What lies outside the image is black."""
    size = min(side, most)
    square, scale = Image.new('RGB', (size, size)), size / side
    x1, y1 = max(left, 0), max(top, 0)
    x2, y2 = min(left + side, image.size[0]), min(top + side, image.size[1])
    if x1 < x2 and y1 < y2:
        part = max(round((x2 - x1) * scale), 1), max(round((y2 - y1) * scale), 1)
        corner = round((x1 - left) * scale), round((y1 - top) * scale)
        with any_size():
            square.paste(shrunk(image.crop((x1, y1, x2, y2)), part), corner)
    return square


def _draw(overview: Overview, boxes: Outlines, number: int, image: Image.Image) -> None:
    shortest, longest = _OVERVIEW_PIXELS
    overview.jpeg = _encoded(drawn(image, boxes, number, longest, shortest), subsampling=0)


def _encoded(picture: Image.Image, quality: int = 78, **how: Any) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, 'JPEG', quality=quality, **how)
    return base64.b64encode(buffer.getvalue()).decode()
