"""Whole images, with their hits, false alarms and misses drawn on them."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Sequence

import numpy as np
from PIL import Image, ImageDraw

from ..checks.suitability import check_in_pixels
from ..data.columns import Boxes
from ..data.names import stem_of
from ..data.properties import exact_rows
from ..files import kinds
from ..files.outputs import MARK, PathLike, check_output, output, safe_stems
from ..files.pictures import read_image
from ..geometry import exact, masks
from ..geometry.shapes import corners
from ..matching.causes import CAUSES, NO_ERROR
from ..messages import InputError, Note, note, some, warning
from ..progress import progress_bar
from ..results import Result, evaluation_of
from ..stats.evaluation import Evaluation
from ..tpfp import FP, TP

# Okabe and Ito's yellow, vermilion, sky blue and green. Colour-blind readers can tell them apart.
COLOURS = {'hit': '#F0E442', 'false_alarm': '#D55E00', 'miss': '#56B4E9', 'zone': '#009E73'}
LONGEST_SIDE = 8192  # Pixels. A larger image is shrunk to this.
DIAMOND = np.array([[-1, 0], [0, -1], [1, 0], [0, 1]])  # The mark of a point.


class Outlines:
    """The boxes of each image, by what became of them."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation

    @cached_property
    def _ranks(self) -> np.ndarray:
        order = self._evaluation.neighbours.order
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        return ranks

    def object_rows(self, image: int) -> np.ndarray:
        return _rows_of(image, self._evaluation.data.objects.image)

    def kept_ranks(self, image: int) -> np.ndarray:
        ranks = self._ranks[_rows_of(image, self._evaluation.data.detections.image)]
        return ranks[self._evaluation.kept.rows.kept[ranks]]

    def objects(self, rows: np.ndarray) -> Boxes:
        return self._evaluation.neighbours.objects.take(rows)

    def detections(self, ranks: np.ndarray) -> Boxes:
        return self._evaluation.data.detections.take(self._evaluation.neighbours.order[ranks])

    def zone_edges(self, image: int, window: Sequence[float]) -> list[np.ndarray]:
        """The closed lines around the zones. Where the window cuts one, it runs outside it."""
        zones, margin = (
            self._evaluation.data.images.get('zones'),
            0.05 * (window[2] - window[0]) + 9,
        )
        grown = np.add(window, [-margin, -margin, margin, margin])
        parts = [] if zones is None else [zone.in_window(*grown) for zone in zones[image]]
        return [ring for part in parts for ring in exact.rings(part)]

    def outcomes(self, image: int) -> dict[str, Boxes]:
        rows, ranks = self.object_rows(image), self.kept_ranks(image)
        outcome = self._evaluation.kept.rows.outcome[ranks]
        is_missed = self._evaluation.errors.causes['miss'].cause[rows] != NO_ERROR
        return {
            'hit': self.detections(ranks[outcome == TP]),
            'false_alarm': self.detections(ranks[outcome == FP]),
            'miss': self.objects(rows[is_missed]),
        }


def lines_around(boxes: Boxes) -> list[np.ndarray]:
    """The (n, 2) points of each closed line: a box's corners, or the outlines of a mask."""
    if boxes.has('moments'):
        return [line for mask in boxes.masks for line in masks.outlines(mask)]
    quads, rows = corners(boxes.coords).reshape(-1, 4, 2), exact_rows(boxes)
    of_polygons = [ring for row in rows for ring in exact.rings(boxes.get('polygon')[row])]
    return [*np.delete(quads, rows, axis=0), *of_polygons]


def shrunk(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """In RGB. It is shrunk first, because a scene in RGB may take gigabytes."""
    return (image if image.size == size else image.resize(size, reducing_gap=2)).convert('RGB')


def drawn(
    image: Image.Image, boxes: Outlines, number: int, longest: int, shortest: int = 0
) -> Image.Image:
    """A copy with the boxes on it, whose longer side lies between two lengths."""
    scale = min(max(shortest / max(image.size), 1), longest / max(image.size))
    width, height = (max(round(side * scale), 1) for side in image.size)
    picture = shrunk(image, (width, height))
    pen = ImageDraw.Draw(picture)
    outcomes, edges = boxes.outcomes(number), boxes.zone_edges(number, (0, 0, *image.size))
    strokes = [(list(map(tuple, (edge * scale).tolist())), COLOURS['zone'], 2) for edge in edges]
    for name in ('hit', 'miss', 'false_alarm'):
        width = 1 if name == 'hit' else 2
        for line in ((line * scale).clip(-1e5, 1e5) for line in lines_around(outcomes[name])):
            if np.ptp(line, axis=0).max() < 3:  # A point, or a box too small to see.
                line = line.mean(axis=0) + (2 + width) * DIAMOND
            if name == 'miss':  # A little outside, so that a false alarm in its place shows too.
                line = line + 2 * np.sign(line - line.mean(axis=0))
            points = [tuple(point) for point in (*line.tolist(), line[0].tolist())]
            if np.ptp(line, axis=0).max() > 12:
                pen.line(points, 'black', width + 2)
            strokes.append((points, COLOURS[name], width))
    for stroke in strokes:
        pen.line(*stroke)
    return picture


def images_with_errors(evaluation: Evaluation) -> dict[int, str]:
    """The number of each, with a stem for a file about it."""
    numbers = np.unique(
        np.concatenate([evaluation.errors.images[k][evaluation.shown_errors(k)] for k in CAUSES])
    ).tolist()
    images = evaluation.data.images  # All get a stem, so that each has the same in every run.
    stems = safe_stems([stem_of(images.name(k)) for k in range(len(images))]) if numbers else []
    return {number: stems[number] for number in numbers}


def draw_errors(result: Result, folder: PathLike, progress: bool = False) -> list[Note]:
    """Write a JPEG of every image with an error, and return what the user should be told."""
    evaluation = evaluation_of(result)
    images, boxes = evaluation.data.images, Outlines(evaluation)
    if images.plane:
        check_in_pixels(evaluation.data, 'pictures')
    paths = {k: Path(folder, f'{stem}.jpg') for k, stem in images_with_errors(evaluation).items()}
    wanted = len(paths)
    at_hand = [k for k in paths if images.file(k)]
    if paths and not at_hand:
        raise InputError(
            'there are no images to draw on: give their folder with --images, or img_path'
        )
    if Path(folder).resolve() in {Path(images.paths[k]).parent.resolve() for k in at_hand}:
        raise InputError(f'{folder}: holds the images themselves; draw into another folder')
    for number in at_hand:
        check_output(paths[number], kinds.DRAWING)
    Path(folder).mkdir(parents=True, exist_ok=True)
    with progress_bar(progress, 'Drawing', len(at_hand), 'image') as advance:
        for number in at_hand:
            advance(1)
            try:
                image = read_image(images.paths[number])
                picture = drawn(image, boxes, number, LONGEST_SIDE)
            except InputError:
                continue
            with output(paths.pop(number), kinds.DRAWING) as stream:
                picture.save(stream, 'JPEG', quality=90, subsampling=0, comment=MARK)
    notes = [note('drawing_colours')]
    if images.has('zones'):
        notes.append(note('zone_colour'))
    if paths:
        names = [images.name(k) for k in paths]
        notes.append(warning('not_drawn', count=len(paths), ids=some(names, 3)))
    if others := len(list(Path(folder).glob('*.jpg'))) - (wanted - len(paths)):
        notes.append(warning('drawn_before', count=others))
    return notes


def _rows_of(image: int, images: np.ndarray) -> np.ndarray:
    """In a sorted column. Bounds of its own type keep NumPy from converting the whole column."""
    return np.arange(*images.searchsorted(np.array([image, image + 1], images.dtype)))
