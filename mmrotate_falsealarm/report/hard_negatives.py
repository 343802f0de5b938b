"""Training patches around the false alarms on background, with labels in the user's format."""

from __future__ import annotations

import csv
import json
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..data.names import stem_of
from ..data.patches import patch_of
from ..files.outputs import PathLike, atomic, safe_stems
from ..files.pictures import image_size, save_windows
from ..formats.loading import Inputs
from ..geometry.shapes import centres, corners
from ..matching.causes import CAUSES
from ..messages import InputError, Note, at, note
from ..options import check_all_labels_kept
from ..results import Result, evaluation_of
from ..stats.evaluation import Evaluation
from ..writers.editing import EDITORS, Edit, Label, Original, edit_coco, labels_of
from .drawing import Outlines
from .exports import as_text

MOST_PATCHES = 5000
_MOSTLY = 0.7  # An object with less of its box in a patch is difficult, as in DOTA's own patches.
_FOLDERS = {'dota': 'labelTxt', 'yolo': 'labels', 'voc': 'Annotations', 'labelme': 'images'}


class Cut(NamedTuple):
    image: int
    window: tuple[int, int, int, int]  # left, top, right, bottom
    rank: int  # Of the false alarm that it is cut around.


def write_hard_negatives(
    result: Result, folder: PathLike, patch_size: int, inputs: Inputs
) -> list[Note]:
    """``inputs`` show how the user's labels are written."""
    evaluation = evaluation_of(result)
    check_all_labels_kept(evaluation.options, evaluation.data.has_masks)
    truth, is_rotated = inputs.truth, inputs.truth.has_rotated_rows
    is_writable = truth.edited_as and not (truth.edited_as == 'voc' and is_rotated)
    kind = str(truth.edited_as) if is_writable else 'dota' if is_rotated else 'coco'
    original = Original(inputs.sources[0], evaluation.classes, is_rotated)
    categories = truth.categories or dict(enumerate(evaluation.classes, 1))
    images, cuts = evaluation.data.images, _cuts(evaluation, patch_size)
    stems = safe_stems([_name(evaluation, cut, patch_size) for cut in cuts])
    by_image, edits = defaultdict(list), {}
    for cut, stem in zip(cuts, stems):
        by_image[cut.image].append((cut, stem))
    with atomic(folder) as draft:
        (draft / 'images').mkdir(parents=True)
        for image, named in by_image.items():
            windows = {draft / 'images' / stem: cut.window for cut, stem in named}
            for (cut, stem), path in zip(named, save_windows(images.paths[image], windows)):
                left, top, right, bottom = cut.window
                edits[stem] = Edit(
                    path.name, (right - left, bottom - top), _labels(evaluation, cut, kind)
                )
        with at(str(folder)):
            _write_labels(draft, {stem: edits[stem] for stem in stems}, kind, original, categories)
        with open(draft / 'patches.csv', 'w', encoding='utf-8-sig', newline='') as stream:
            alarms = evaluation.errors.listing('false_alarm', np.array([c.rank for c in cuts], int))
            rows = zip(
                (edits[stem].file_name for stem in stems),
                *(alarms[k] for k in ('img_id', 'class', 'score')),
            )
            csv.writer(stream).writerows(
                [('patch', 'img_id', 'class', 'score'), *(map(as_text, row) for row in rows)]
            )
    return [note('hard_negatives', count=len(cuts), most=MOST_PATCHES)]


def _cuts(evaluation: Evaluation, size: int) -> list[Cut]:
    """The most confident first. An alarm that an earlier patch holds gets none of its own."""
    neighbours, images = evaluation.neighbours, evaluation.data.images
    cause = evaluation.errors.causes['false_alarm'].cause
    ranks = np.flatnonzero(cause == CAUSES['false_alarm'].index('background'))
    points = centres(evaluation.data.detections.coords[neighbours.order[ranks]])
    cuts: list[Cut] = []
    windows: dict[int, list[Any]] = defaultdict(list)
    for rank, image, point in zip(ranks.tolist(), neighbours.image[ranks].tolist(), points):
        if len(cuts) == MOST_PATCHES:
            break
        if any((low <= point).all() and (point <= high).all() for low, high in windows[image]):
            continue
        if not images.file(image):
            raise InputError(
                f'image {images.ids[image]!r} is needed for a patch: give its folder with --images'
            )
        whole = np.array(image_size(images.paths[image]))
        low = (point - size / 2).round().clip(0, (whole - size).clip(0)).astype(int)
        high = np.minimum(low + size, whole)
        if not any((low == other).all() for other, _ in windows[image]):
            windows[image].append((low, high))
            cuts.append(Cut(image, (int(low[0]), int(low[1]), int(high[0]), int(high[1])), rank))
    return cuts


def _name(evaluation: Evaluation, cut: Cut, size: int) -> str:
    """As DOTA's patches are named. One that is cut from a patch has its place in the scene."""
    stem = stem_of(evaluation.data.images.name(cut.image))
    scene, x, y, rate, _ = patch_of(stem, None)
    return f'{scene}__{size if rate == 1 else rate}__{x + cut.window[0]}___{y + cut.window[1]}'


def _labels(evaluation: Evaluation, cut: Cut, kind: str) -> list[Label]:
    objects = evaluation.data.objects.take(Outlines(evaluation).object_rows(cut.image))
    corner, labels = np.array(cut.window[:2]), []
    ends = np.tile(np.array(cut.window[2:]) - corner, 2)
    for label in labels_of(objects, evaluation.classes):
        label = label._replace(quad=label.quad - np.tile(corner, 4))
        whole, inside = (np.array(box) for box in (label.box, np.clip(label.box, 0, ends)))
        shown, area = ((box[2:] - box[:2]).prod() for box in (inside, whole))
        if shown > 0 or (whole == inside).all():
            is_cut = shown < _MOSTLY * area and kind in ('dota', 'voc')
            quad = corners(inside[None])[0] if label.is_upright else label.quad
            labels.append(label._replace(quad=quad, difficult=bool(label.difficult or is_cut)))
    return labels


def _write_labels(
    out: Path, edits: dict[str, Edit], kind: str, original: Original, categories: dict[Any, str]
) -> None:
    if kind == 'coco':
        images = [
            dict(id=number, file_name=edit.file_name, width=edit.size[0], height=edit.size[1])
            for number, edit in enumerate(edits.values(), 1)
        ]
        listed = [dict(id=key, name=name) for key, name in categories.items()]
        document = dict(info={}, images=images, annotations=[], categories=listed)
        edit_coco(document, dict(enumerate(edits.values(), 1)), original)
        (out / 'annotations.json').write_text(json.dumps(document), 'utf-8')
        return
    (suffix, editor), folder = EDITORS[kind], out / _FOLDERS[kind]
    folder.mkdir(exist_ok=True)
    for stem, edit in edits.items():
        (folder / (stem + suffix)).write_bytes(editor(original, None, edit))
