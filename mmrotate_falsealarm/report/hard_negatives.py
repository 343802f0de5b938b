"""Training patches around the false alarms on background, with labels in the user's format."""

from __future__ import annotations

import csv
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..checks.suitability import check_in_pixels
from ..data.names import stem_of
from ..data.patches import patch_of
from ..files.folders import PATCH_COLUMNS, PATCH_LIST
from ..files.outputs import PathLike, atomic, safe_stems
from ..files.patch_pictures import save_windows
from ..files.pictures import image_size
from ..formats.loading import Inputs
from ..geometry.masks import is_outline
from ..geometry.shapes import centres
from ..matching.causes import CAUSES
from ..messages import InputError, Note, at, note, some, warning
from ..options import check_all_labels_kept
from ..results import Result, evaluation_of
from ..stats.evaluation import Evaluation
from ..writers.cutting import Scene
from ..writers.kinds import WRITERS
from ..writers.labels import Edit, Label, Unheld, Writer, by_image
from ..writers.windows import Window
from .exports import as_text

MOST_PATCHES = 5000


class Cut(NamedTuple):
    image: int
    window: Window
    rank: int  # Of the false alarm that it is cut around.
    stem: str = ''
    labels: list[Label] = []  # noqa: RUF012


def write_hard_negatives(
    result: Result, folder: PathLike, patch_size: int, inputs: Inputs
) -> list[Note]:
    """``inputs`` show how the user's labels are written."""
    evaluation = evaluation_of(result)
    check_all_labels_kept(evaluation.options, are_edited=False)
    check_in_pixels(evaluation.data, 'patches')
    writer, images = _writer(inputs), evaluation.data.images
    cuts, notes = _labelled(_cuts(evaluation, patch_size), evaluation, writer)
    with atomic(folder) as draft:
        (draft / 'images').mkdir(parents=True)
        names = {}
        for image, own in _by_image(cuts).items():
            windows = {draft / 'images' / cut.stem: cut.window for cut in own}
            paths = save_windows(images.paths[image], windows, writer.picture_suffix)
            names.update({cut.stem: path.name for cut, path in zip(own, paths)})
        with at(str(folder)):
            edits = {cut.stem: Edit(names[cut.stem], cut.window.size, cut.labels) for cut in cuts}
            for name, content in writer.new_set(edits).items():
                (draft / name).parent.mkdir(exist_ok=True)
                (draft / name).write_bytes(content)
        _write_list(draft / PATCH_LIST, evaluation, cuts, names)
    suffixes = {Path(name).suffix for name in names.values()} - {writer.picture_suffix}
    if suffixes and writer.picture_suffix:
        notes.append(
            warning('patch_suffix', wanted=writer.picture_suffix, found=some(sorted(suffixes)))
        )
    return [
        note('hard_negatives', count=len(cuts), most=MOST_PATCHES),
        *notes,
        _advice(writer, folder),
    ]


def _writer(inputs: Inputs) -> Writer:
    """Other formats become DOTA's if they are rotated boxes, and otherwise COCO's."""
    truth = inputs.truth
    is_blank = truth.edited_as == 'yolo' and not (len(truth.boxes) or truth.in_label_order)
    if is_blank and inputs.model.has_rotated_rows and not inputs.model.from_ultralytics:
        return WRITERS['dota'](None, truth, inputs.classes, True)  # Blank files show no format.
    if truth.edited_as and not (truth.edited_as == 'voc' and truth.has_rotated_rows):
        return WRITERS[truth.edited_as](inputs.sources[0], truth, inputs.classes, True)
    outlines = (mask for mask in truth.boxes.masks if is_outline(mask))
    are_quads = all(isinstance(mask, list) and list(map(len, mask)) == [8] for mask in outlines)
    kind = 'dota' if truth.has_rotated_rows and are_quads else 'coco'
    return WRITERS[kind](None, truth, inputs.classes, True)


def _cuts(evaluation: Evaluation, size: int) -> list[Cut]:
    """The most confident first. An alarm that an earlier patch holds gets none of its own."""
    neighbours, images = evaluation.neighbours, evaluation.data.images
    cause = evaluation.errors.causes['false_alarm'].cause
    ranks = np.flatnonzero(cause == CAUSES['false_alarm'].index('background'))
    points = centres(evaluation.data.detections.coords[neighbours.order[ranks]]).tolist()
    cuts: list[Cut] = []
    sizes: dict[int, tuple[int, int]] = {}
    in_cell: dict[Any, list[Window]] = defaultdict(list)  # Of a grid as wide as the patches.
    for rank, image, point in zip(ranks.tolist(), neighbours.image[ranks].tolist(), points):
        if len(cuts) == MOST_PATCHES:
            break
        if image not in sizes:
            if not images.file(image):
                raise InputError(
                    f'image {images.ids[image]!r} is needed for a patch: give its folder with '
                    '--images'
                )
            sizes[image] = image_size(images.paths[image])
        x, y = (min(max(value, 0), side) for value, side in zip(point, sizes[image]))
        near = in_cell.get((image, x // size, y // size), ())
        if any(w.left <= x <= w.right and w.top <= y <= w.bottom for w in near):
            continue
        low = [
            max(min(round(v - size / 2), side - size), 0) for v, side in zip((x, y), sizes[image])
        ]
        high = [min(start + size, side) for start, side in zip(low, sizes[image])]
        cuts.append(Cut(image, window := Window(*low, *high), rank))
        for cell in product(*({start // size, end // size} for start, end in zip(low, high))):
            in_cell[(image, *cell)].append(window)
    stems = safe_stems([_name(evaluation, cut, size) for cut in cuts])
    return [cut._replace(stem=stem) for cut, stem in zip(cuts, stems)]


def _name(evaluation: Evaluation, cut: Cut, size: int) -> str:
    """As DOTA's patches are named. One that is cut from a patch has its place in the scene."""
    stem = stem_of(evaluation.data.images.name(cut.image))
    scene, x, y, rate, _ = patch_of(stem, None)
    return f'{scene}__{size if rate == 1 else rate}__{x + cut.window[0]}___{y + cut.window[1]}'


def _by_image(cuts: list[Cut]) -> dict[int, list[Cut]]:
    grouped = defaultdict(list)
    for cut in cuts:
        grouped[cut.image].append(cut)
    return grouped


def _labelled(
    cuts: list[Cut], evaluation: Evaluation, writer: Writer
) -> tuple[list[Cut], list[Note]]:
    """Without the patches whose labels the format cannot hold, which would teach wrong things."""
    images, truth = evaluation.data.images, writer.truth
    rows, objects_of = {img_id: row for row, img_id in enumerate(truth.images.ids)}, by_image(truth)
    labelled, slivers = [], 0
    unheld: Counter[str] = Counter()
    for image, own in _by_image(cuts).items():
        img_id = images.ids[image]
        with at(f'image {img_id!r}'):
            scene = Scene(writer, img_id, objects_of(rows[img_id]), image_size(images.paths[image]))
            for cut in own:
                try:
                    labels, left_out = scene.labels_in(cut.window)
                except Unheld as problem:
                    unheld[str(problem)] += 1
                else:
                    labelled.append(cut._replace(labels=labels))
                    slivers += left_out
    notes = [warning('patches_unheld', count=count, why=why) for why, count in unheld.items()]
    if slivers:
        notes.append(note('slivers', count=slivers))
    return sorted(labelled, key=lambda cut: cut.rank), notes


def _write_list(path: Path, evaluation: Evaluation, cuts: list[Cut], names: dict[str, str]) -> None:
    alarms = evaluation.errors.listing('false_alarm', np.array([cut.rank for cut in cuts], int))
    rows = zip((names[cut.stem] for cut in cuts), *(alarms[key] for key in PATCH_COLUMNS[1:]))
    with open(path, 'w', encoding='utf-8-sig', newline='') as stream:
        csv.writer(stream).writerows([PATCH_COLUMNS, *(map(as_text, row) for row in rows)])


def _advice(writer: Writer, folder: PathLike) -> Note:
    if not (keys := writer.data_set()):
        return note('train_on_folder', folder=str(Path(folder, 'images')))
    keys = {'type': keys['type'], 'data_root': str(folder), **keys}
    keys['filter_cfg'] = {'filter_empty_gt': False}
    return note('train_on_patches', config=_as_config(keys)[:-1] + ', pipeline=train_pipeline)')


def _as_config(value: Any) -> str:
    if not isinstance(value, dict):
        return repr(value)
    return f'dict({", ".join(f"{key}={_as_config(item)}" for key, item in value.items())})'
