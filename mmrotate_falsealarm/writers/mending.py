"""``mend``: the edits that were made in a ``--labelme`` folder, brought into the user's labels."""

from __future__ import annotations

import json
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..data.names import class_key, stem_of
from ..data.pairing import locate
from ..files.labelme_shapes import (
    COPY_MARK,
    ERROR_FLAGS,
    PLACE,
    SEEN,
    checksum,
    is_undecided,
    shapes_of_objects,
)
from ..files.outputs import PathLike, atomic, check_new_folder, safe_stems
from ..files.source import File, Source
from ..formats import labelme
from ..formats.classes import given_classes
from ..formats.collector import is_set
from ..formats.reader import LABELS, RESULTS, ParsedInput, Reading
from ..formats.recognise import opened, recognise
from ..formats.ultralytics import label_path
from ..geometry.pairs import pairs_in_one_image
from ..geometry.shapes import corners, enclosing
from ..messages import InputError, at, some
from ..reading_flags import ReadingFlags
from .editing import EDITORS, Edit, Label, Original, check_editable, edit_coco, labels_of

_STALE = (
    'this was made from other labels than those that are given now, and mending would undo their '
    'changes. Give the labels and the --classes that were scored, or use a new --labelme folder.'
)
_SAME_PLACE = 0.01  # Pixels.
_SAME_OBJECT = 0.1  # The IoU from which a new shape is an old one that was moved.


def mend(
    labels: PathLike, corrections: PathLike, out: PathLike, flags: ReadingFlags
) -> Counter[str]:
    """Write the whole new set. Returns how many objects were added, changed and removed."""
    check_new_folder(out, labels, corrections)
    source = opened(labels, flags.encoding, flags.format)
    fixes = opened(corrections, flags.encoding)
    label_format, holds = recognise(source, LABELS)
    kind = check_editable(label_format.edited_as if holds != RESULTS else None, labels)
    if recognise(fixes, LABELS)[0] is not labelme.FORMAT:
        raise InputError(f'{corrections}: expected the folder that --labelme wrote')
    others = list(source.passed_over)
    given = given_classes(flags, source)
    numbered = given if kind == 'yolo' else None
    reading = Reading(LABELS, numbered, flags.angles, known_classes=given or (), split=flags.split)
    reading = replace(reading, **label_format.hints(source))
    # --labelme shows a polygon by one of two boxes, according to what the predictions were.
    how = replace(reading, horizontal=True, masks=kind == 'yolo')
    upright = label_format.read(opened(labels, flags.encoding, flags.format), how)
    truth = label_format.read(source, reading)
    classes = truth.classes or given or list(map(str, range(truth.boxes.label.max(initial=0) + 1)))
    shapes = upright.has_rotated_rows, reading.keypoints, upright.boxes.has('mask')
    original, readings = Original(source, classes, *shapes), (truth, upright)
    fixed = labelme.FORMAT.read(
        fixes, Reading(horizontal=kind != 'dota' and not original.is_rotated)
    )
    edits, counts, copies = {}, Counter(added=0, changed=0, removed=0), {}
    for number, (file, row) in enumerate(zip(fixes.files, _rows(truth, fixed, kind))):
        document, size = json.loads(fixes.text(file)), fixed.images.sizes[number]
        with at(file.name):
            before = [_labels_in(side, row, classes, size) for side in readings]
            after = _labels_in(fixed, number, fixed.classes or [], size)
            edit = _edit(before, after, document)._replace(size=tuple(size))
        key = truth.images.ids[row] if row >= 0 else file.stem
        if kind == 'labelme' and COPY_MARK in document:
            copies[key] = document
        if edit.added or edit.changed or edit.removed:
            edits[key] = edit
        counts.update(added=len(edit.added), changed=len(edit.changed), removed=len(edit.removed))
    with atomic(out) as draft:
        _write(draft, kind, original, edits, copies, _places(source, truth, others))
    return counts


def _rows(truth: ParsedInput, fixed: ParsedInput, kind: str) -> list[int]:
    """The image of each correction; -1 for one that has no file of labels yet."""
    stems = safe_stems([stem_of(truth.images.name(row)) for row in range(len(truth.images))])
    by_stem = {stem: row for row, stem in enumerate(stems)}
    rows = [
        by_stem.get(stem, row)
        for stem, row in zip(fixed.images.ids, locate(truth.images, fixed.images.ids))
    ]
    strays = [stem for stem, row in zip(fixed.images.ids, rows) if row < 0]
    if strays and (kind == 'coco' or (len(strays) == len(rows) and not truth.omits_empty)):
        raise InputError(f'the corrections are for images that the labels lack: {some(strays)}')
    return rows


def _labels_in(side: ParsedInput, row: int, classes: Any, size: np.ndarray) -> list[Label]:
    labels = labels_of(side.boxes.take(np.flatnonzero(side.boxes.image == row)), classes)
    if side.normalised and not (size > 0).all():
        raise ValueError('imageWidth and imageHeight are needed, as the labels are normalised')
    if side.normalised:
        return [label._replace(quad=label.quad * np.tile(size, 4)) for label in labels]
    return labels


def _edit(before: list[list[Label]], after: list[Label], document: dict[str, Any]) -> Edit:
    """``before`` has the objects under each reading."""
    old, shapes = before[0], document['shapes']
    parts = [shapes[places[0]] for places in shapes_of_objects(shapes)]
    if SEEN in document:
        _check_unchanged(before, document[SEEN])
    partner, moved = _partners(before, after, parts)
    changed = {}
    for place, new in partner.items():
        label, shape = after[new], parts[new]
        if 'difficult' in shape and is_set(shape['difficult']) != is_set(
            (shape.get('flags') or {}).get('difficult')
        ):
            # One tool edits the key and the other the flag, so the one that differs is the edit.
            label = label._replace(
                difficult=label.difficult if COPY_MARK in document else not old[place].difficult
            )
        is_same = (
            class_key(label.name) == class_key(old[place].name) and label[2:] == old[place][2:]
        )
        if place in moved or not is_same:
            changed[place] = label
    added = [label for new, label in enumerate(after) if new not in partner.values()]
    name = os.path.basename(str(document.get('imagePath') or '').replace('\\', '/'))
    return Edit(
        name, (0, 0), added, changed, frozenset(moved), frozenset(range(len(old))) - partner.keys()
    )


def _check_unchanged(before: list[list[Label]], seen: list[Any]) -> None:
    """Otherwise what the user has done to the labels since would be undone."""
    flat = [np.ravel(points).astype(float) for _, points, _ in seen]
    quads = [corners(np.resize(points, (1, max(len(points), 4))))[0] for points in flat]
    shown = [
        Label(name, quad, is_set(difficult)) for (name, _, difficult), quad in zip(seen, quads)
    ]
    partner, moved = _partners(before, shown, [{PLACE: place} for place in range(len(shown))])
    pairs = ((before[0][old], shown[new]) for old, new in partner.items())
    are_same = all(
        (class_key(a.name), a.difficult) == (class_key(b.name), b.difficult) for a, b in pairs
    )
    if moved or not (are_same and len(partner) == len(shown) == len(before[0])):
        raise ValueError(_STALE)


def _partners(
    before: list[list[Label]], after: list[Label], parts: list[Any]
) -> tuple[dict[int, int], set[int]]:
    """The new label of each old one that is still there, and which of those have moved."""
    old = before[0]
    partner: dict[int, int] = {}
    moved: set[int] = set()
    if not (old and after):
        return partner, moved
    quads = np.array([label.quad for label in after])
    # A shape that says which object it is may have moved any distance.
    places = [part.get(PLACE) for part in parts]
    candidates = [
        (True, False, False, 0, k, new) for new, k in enumerate(places) if k in range(len(old))
    ]
    for labels in before:
        grown = _grown(np.array([label.quad for label in labels]))
        for new, place, iou in zip(
            *pairs_in_one_image(_grown(quads), np.arange(len(after)), grown)
        ):
            gaps = abs(labels[place].quad.reshape(4, 1, 2) - quads[new].reshape(4, 2)).max(axis=2)
            has_moved = max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) > _SAME_PLACE
            was_alarm = 'score' in parts[new] and parts[new]['score'] is not None and has_moved
            if not has_moved or (iou >= _SAME_OBJECT and not was_alarm):
                is_other = class_key(old[place].name) != class_key(after[new].name)
                candidates.append(
                    (has_moved, places[new] != place, is_other, -iou, int(place), int(new))
                )
    taken = set()
    for has_moved, _, _, _, place, new in sorted(candidates):
        if place not in partner and new not in taken:
            partner[place] = new
            taken.add(new)
            if has_moved:
                moved.add(place)
    return partner, moved


def _grown(quads: np.ndarray) -> np.ndarray:
    """The horizontal boxes around them, with a margin, so that points and lines overlap too."""
    return enclosing(quads) + np.array([-1, -1, 1, 1])


def _places(source: Source, truth: ParsedInput, others: list[File]) -> dict[Any, str]:
    """Where each file goes in the new folder and, by its stem, each that a data.yaml could have."""
    places: dict[Any, Any] = {file: file.name for file in (*others, *source.files)}
    if source.path.suffix.lower() in ('.yaml', '.yml'):
        places = {file: name for file, name in places.items() if file.suffix == '.txt'}
        places.update(zip(truth.images.ids, map(label_path, truth.images.paths)))
    home = os.path.commonpath([os.path.dirname(os.path.abspath(name)) for name in places.values()])
    return {key: os.path.relpath(name, home) for key, name in places.items()}


def _write(
    out: Path,
    kind: str,
    original: Original,
    edits: dict[Any, Edit],
    copies: dict[Any, Any],
    place: dict[Any, str],
) -> None:
    source = original.source
    files = [file for file in source.files if file in place]
    contents = {name: source.data(file) for file, name in place.items() if isinstance(file, File)}
    if kind == 'coco' and edits:
        with at(files[0].name):
            edit_coco(document := json.loads(source.text(files[0])), edits, original)
        contents[place[files[0]]], edits = json.dumps(document).encode(), {}
    by_stem = {file.stem: file for file in files}
    for stem in {*edits, *copies}:
        (suffix, editor), file = EDITORS[kind], by_stem.get(stem)
        name = place.get(file or stem) or os.path.join(
            os.path.dirname(place[files[0]]), stem + suffix
        )
        with at(f'the corrections of {stem}'):
            if file and stem in copies:
                contents[name] = _from_copy(copies[stem], source, file)
            elif stem in edits:
                contents[name] = editor(original, file, edits[stem])
    for name, content in contents.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(content)


def _from_copy(copy: dict[str, Any], source: Source, file: File) -> bytes:
    """The corrected copy of a LabelMe file, less what was added to it. It keeps every edit."""

    def plain(shape: dict[str, Any]) -> dict[str, Any]:
        flags = {k: v for k, v in (shape.get('flags') or {}).items() if k not in ERROR_FLAGS}
        return {**shape, 'flags': flags}

    if copy[COPY_MARK] != checksum(text := source.text(file)):
        raise ValueError(_STALE)
    before = json.loads(text)
    shapes = [plain(shape) for shape in copy['shapes'] if not is_undecided(shape)]
    after = {k: v for k, v in copy.items() if k != COPY_MARK}
    after.update(
        {key: before.get(key) for key in ('imagePath', 'imageData') if key in before}, shapes=shapes
    )
    kept = [plain(shape) for shape in before['shapes'] if not is_undecided(shape)]
    if all(after.get(key) == value for key, value in {**before, 'shapes': kept}.items()):
        return source.data(file)
    return json.dumps(after, indent=2, ensure_ascii=False).encode()
