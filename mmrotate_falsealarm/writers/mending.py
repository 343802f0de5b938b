"""``mend``: the edits that were made in a ``--labelme`` folder, brought into the user's labels."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..data.names import stem_of
from ..data.pairing import locate
from ..files.labelme_shapes import COPY_MARK, IMAGE
from ..files.mended import remember_mended
from ..files.outputs import PathLike, atomic, check_new_folder, safe_stems
from ..files.source import File, Source, for_input
from ..formats import labelme
from ..formats.classes import given_classes
from ..formats.reader import LABELS, RESULTS, ParsedInput, Reading
from ..formats.recognise import opened, recognise
from ..messages import InputError, at, some
from ..reading_flags import ReadingFlags
from .corrections import edit_of, is_made_from
from .kinds import WRITERS
from .labelme import LabelMeWriter
from .labels import Edit, Label, by_image, labels_of
from .places import Places, image_of


class _Labels:
    """The user's labels under each reading, since ``--labelme`` shows a polygon by one of two
    boxes, according to what the predictions were."""

    def __init__(self, path: PathLike, flags: ReadingFlags) -> None:
        self.source = source = opened(path, flags.encoding, flags.format)
        known, holds = recognise(source, LABELS)
        if holds == RESULTS or known.edited_as is None:
            raise InputError(f'{path}: labels are written only as DOTA, YOLO, COCO, VOC or LabelMe')
        self.kind, others = known.edited_as, list(source.passed_over)
        given = given_classes(flags, source)
        reading = Reading(
            LABELS,
            given if self.kind == 'yolo' else None,
            flags.angles,
            known_classes=given or (),
            split=flags.split,
            **known.hints(source),
        )
        again = opened(path, flags.encoding, flags.format)
        upright = known.read(again, replace(reading, horizontal=True, masks=True))
        self.truth = truth = known.read(source, reading)
        numbers = map(str, range(truth.boxes.label.max(initial=0) + 1))
        self.classes = truth.classes or given or list(numbers)
        self.writer = WRITERS[self.kind](source, upright, self.classes, False)
        self.places = Places(source, truth, others)
        self._readings = [by_image(side) for side in (truth, upright)]
        self._namesakes: dict[str, list[int]] = {}
        for row in range(len(truth.images)):
            self._namesakes.setdefault(stem_of(truth.images.name(row)), []).append(row)

    def of(self, row: int, size: np.ndarray) -> list[list[Label]]:
        readings = [labels_of(boxes_of(row), self.classes) for boxes_of in self._readings]
        if not self.truth.normalised:
            return readings
        if not (size > 0).all():
            raise ValueError('imageWidth and imageHeight are needed, as the labels are normalised')
        scale = np.tile(size, 4)
        return [[label._replace(quad=label.quad * scale) for label in own] for own in readings]

    def row_of(self, stem: str, document: dict[str, Any], size: np.ndarray) -> int | None:
        """The image of a correction, if it has this very name."""
        rows, images = self._namesakes.get(stem, []), self.truth.images
        if len(rows) > 1 and IMAGE in document:
            rows = [row for row in rows if str(images.ids[row]) == document[IMAGE]] or rows
        if len(rows) > 1:
            rows = [row for row in rows if is_made_from(self.of(row, size), document)] or rows
        if len(rows) > 1:
            stated = '/' + str(document.get('imagePath')).replace('\\', '/')
            rows = [row for row in rows if stated.endswith(f'/{images.paths[row]}')] or rows
        if len(rows) > 1:
            raise ValueError(
                f'this could be any of the images {some([images.ids[row] for row in rows])}. Run '
                '--labelme again, into a new folder'
            )
        return rows[0] if rows else None


def mend(
    labels: PathLike, corrections: PathLike, out: PathLike, flags: ReadingFlags
) -> Counter[str]:
    """Write the whole new set. Returns how many objects were added, changed and removed."""
    check_new_folder(out, labels, corrections)
    own = _Labels(labels, flags)
    fixes = opened(
        corrections, for_input(flags.encoding, corrections) or 'utf-8'
    )  # As LabelMe saves.
    if recognise(fixes, LABELS)[0] is not labelme.FORMAT:
        raise InputError(f'{corrections}: expected the folder that --labelme wrote')
    edits, copies, new_files = _edits(own, fixes)
    _settle_blank(own, edits)
    contents = own.writer.edited({key: edits[key] for key in edits if key not in copies})
    for key, document in copies.items():
        with at(f'the corrections of {key}'):
            assert isinstance(own.writer, LabelMeWriter)
            contents[own.writer.files[key]] = own.writer.from_copy(own.writer.files[key], document)
    _write(out, own, contents, new_files)
    kinds = 'added', 'changed', 'removed'
    return Counter({kind: sum(len(getattr(e, kind)) for e in edits.values()) for kind in kinds})


def _write(
    out: PathLike, own: _Labels, contents: dict[Any, bytes], new_files: dict[str, Path]
) -> None:
    changed = []
    with atomic(out) as draft:
        files: list[Any] = [*own.places.files, *contents]
        for file in dict.fromkeys(files):
            path = draft / own.places.below(new_files.get(file) or file.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            before = None if file in new_files else own.source.data(file)
            path.write_bytes(after := contents.get(file, before) or b'')
            if after != before:
                changed.append(after)
    if changed:
        remember_mended(out, changed)


def _edits(own: _Labels, fixes: Source) -> tuple[dict[Any, Edit], dict[Any, Any], dict[str, Path]]:
    """By the id of its image: each edit, each copy of a LabelMe file, and each new file's place."""
    is_upright = own.kind in ('yolo', 'voc') and not own.writer.is_rotated
    fixed = labelme.FORMAT.read(
        fixes, Reading(horizontal=is_upright and len(own.truth.boxes) > 0, masks=True)
    )
    documents = [json.loads(fixes.text(file)) for file in fixes.files]
    keys, rows = _images_of(own, fixes.files, documents, fixed)
    edits, copies, new_files, boxes_of = {}, {}, {}, by_image(fixed)
    for number, (file, document, key, row) in enumerate(zip(fixes.files, documents, keys, rows)):
        size, (name, image) = fixed.images.sizes[number], image_of(file, document)
        with at(file.name):
            after = labels_of(boxes_of(number), fixed.classes or [], size)
            edit = edit_of(own.of(row, size), after, document)
            if own.kind == 'labelme' and COPY_MARK in document and key in own.writer.files:
                copies[key] = document
            if not (edit.added or edit.changed or edit.removed):
                continue
            if own.kind != 'coco' and key not in own.writer.files:
                new_files[key] = own.places.of_new_file(key, own.writer.suffix, image)
                name = _seen_from(new_files[key], name, image, own)
        edits[key] = _for(own.kind, edit)._replace(image=name, size=tuple(size))
    return edits, copies, new_files


def _for(kind: str, edit: Edit) -> Edit:
    """The shapes of a correction are entries of LabelMe's format alone."""
    if kind == 'labelme':
        return edit
    changed = {place: label._replace(entry=None) for place, label in edit.changed.items()}
    return edit._replace(
        added=[label._replace(entry=None) for label in edit.added], changed=changed
    )


def _images_of(
    own: _Labels, files: list[File], documents: list[Any], fixed: ParsedInput
) -> tuple[list[Any], list[int]]:
    """The id of each correction's image, and its row; -1 for one without a file of labels."""
    stems = []
    for file, document in zip(files, documents):
        stated = stem_of(image_of(file, document)[0])  # The file's own name was made safe.
        is_its_name = stated and re.fullmatch(
            re.escape(safe_stems([stated])[0]) + r'(_\d+)?', file.stem
        )
        stems.append(stated if is_its_name else file.stem)
    rows: list[Any] = []
    for file, document, stem, size in zip(files, documents, stems, fixed.images.sizes):
        with at(file.name):
            rows.append(own.row_of(stem, document, size))
    loosely = iter(locate(own.truth.images, [s for s, row in zip(stems, rows) if row is None]))
    rows = [next(loosely) if row is None else row for row in rows]
    strays = [stem for stem, row in zip(stems, rows) if row < 0]
    if strays and (own.kind == 'coco' or (len(strays) == len(rows) and not own.truth.omits_empty)):
        raise InputError(f'the corrections are for images that the labels lack: {some(strays)}')
    keys = [own.truth.images.ids[row] if row >= 0 else stem for stem, row in zip(stems, rows)]
    if repeated := [key for key, count in Counter(keys).items() if count > 1]:
        names = [file.name for file, key in zip(files, keys) if key == repeated[0]]
        raise InputError(f'{some(names)} are for one image. Keep the one with your corrections.')
    return keys, rows


def _seen_from(labels: Path, name: str, image: Path | None, own: _Labels) -> str:
    """The path of an image for a new file of labels. If it is not at hand, that of another file
    shows the way."""
    if image:
        return Path(os.path.relpath(image, os.path.realpath(labels.parent))).as_posix()
    if own.kind != 'labelme':
        return name
    other = json.loads(own.source.text(own.source.files[0])).get('imagePath') or ''
    return re.sub(r'[^/\\]*$', '', other, count=1) + name


def _settle_blank(own: _Labels, edits: dict[Any, Edit]) -> None:
    """Text files that are all blank show neither their format nor whether boxes may be turned."""
    if len(own.truth.boxes) or own.kind != 'yolo' or not edits:
        return
    if not own.source.format and own.source.path.suffix.lower() not in ('.yaml', '.yml'):
        raise InputError(
            f'{own.source.path}: all files are blank. Say what to write with --format dota or '
            '--format yolo'
        )
    added = [label for edit in edits.values() for label in edit.added]
    own.writer.is_rotated = not all(label.is_upright for label in added)
