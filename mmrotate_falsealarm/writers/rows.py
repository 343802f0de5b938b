"""DOTA's and YOLO's text, with a row for each object."""

from __future__ import annotations

import re
from typing import Any, Sequence

import numpy as np

from ..files.rows import LONGEST_LINE, SEPARATORS, Rows
from ..files.source import File
from ..geometry.spans import Spans
from ..messages import decimal
from .labels import Edit, Label, Unheld, Writer
from .windows import Window, joined


def _numbers(values: Any, digits: int = 2) -> list[str]:
    return [decimal(round(value, digits) + 0.0) for value in np.ravel(values).tolist()]


class _RowWriter(Writer):
    suffix = '.txt'

    def _row(self, label: Label, fields: list[str], has_moved: bool, edit: Edit) -> list[str]:
        """A label's fields, from those that it had."""
        raise NotImplementedError

    def _identity(self, line: int, fields: list[str]) -> Any:
        """Rows with the same one are one object."""
        return line

    def _objects(self, file: File | None) -> list[list[tuple[int, list[str]]]]:
        objects: dict[Any, list[Any]] = {}
        if file and self.source:
            for line, fields in Rows(self.source, LONGEST_LINE).of(file):
                objects.setdefault(self._identity(line, fields), []).append((line - 1, fields))
        return list(objects.values())

    def entries(self, img_id: Any) -> Sequence[list[str]]:
        return [rows[0][1] for rows in self._objects(self.files.get(img_id))]

    def _new_fields(self, label: Label, others: Sequence[list[str]]) -> list[str]:
        """What an added label starts from, among the other rows of its file."""
        return label.entry or []

    def content(self, file: File | None, edit: Edit) -> bytes:
        encoding = self.source.encoding if self.source else 'utf-8'
        text = self.source.data(file).decode(encoding) if file and self.source else ''
        start = '\ufeff' if text.startswith('\ufeff') else ''
        lines = re.findall(r'[^\r\n]*(?:\r\r?\n|\r|\n)|[^\r\n]+', text[len(start) :])
        end = next((line[len(line.rstrip('\r\n')) :] for line in lines[:1]), '') or '\n'
        objects = self._objects(file)
        first = lines[objects[0][0][0]] if objects else ''
        gap = (re.findall(rf'\d([ {SEPARATORS}]+)[-\d.]', first) or [' '])[0]
        for place, rows in enumerate(objects):
            for line, fields in rows:
                if place in edit.removed:
                    lines[line] = ''
                elif label := edit.changed.get(place):
                    self.check(label)
                    rest = re.search(r'(\s+#(\s.*)?)?\s*$', lines[line])
                    row = self._row(label, fields, place in edit.moved, edit)
                    lines[line] = gap.join(row) + (rest[0] if rest else '')
        kept = ''.join(lines)
        if edit.added and not (objects or kept.strip()):  # DOTA's loader fails on a blank line.
            kept = ''
        added = [end] if edit.added and kept[-1:] not in ('', '\n', '\r') else []
        others = [rows[0][1] for rows in objects]
        for label in edit.added:
            self.check(label)
            added += gap.join(self._row(label, self._new_fields(label, others), True, edit)), end
        return ''.join([start, kept, *added]).encode(encoding)


class DotaWriter(_RowWriter):
    title = "DOTA's format"
    folder = 'labelTxt'
    holds = ('difficult',)
    picture_suffix = '.png'
    marks_cut_objects = True

    def _row(self, label: Label, fields: list[str], has_moved: bool, edit: Edit) -> list[str]:
        self.check_box(label, may_be_turned=True)
        has_level = len(fields) > 9 and self._find(' '.join(fields[8:])) < 0
        level = fields[-1] if has_level and re.fullmatch('[1-9]', fields[-1]) else '1'
        is_known = self._find(label.name) >= 0 and not self.is_for_patches
        name = self.spelled(label.name) if is_known else one_word(label.name)
        quad = _numbers(label.quad) if has_moved else fields[:8]
        if label.difficult:
            return [*quad, name, level]
        return [*quad, name, '0'] if has_level or has_moved else [*quad, name]

    def data_set(self) -> dict[str, Any]:
        return {
            'type': 'DOTADataset',
            'ann_file': self.folder,
            'data_prefix': {'img_path': 'images'},
            'metainfo': {'classes': tuple(map(one_word, self.classes))},
        }


def one_word(name: str) -> str:
    """Loaders split DOTA's rows at spaces."""
    return re.sub(rf'[\s"{SEPARATORS}]+', '-', name.strip())


class YoloWriter(_RowWriter):
    title = "YOLO's format"
    folder = 'labels'
    holds = ()

    def _identity(self, line: int, fields: list[str]) -> Any:
        return tuple(map(float, fields))

    def _new_fields(self, label: Label, others: Sequence[list[str]]) -> list[str]:
        """Ultralytics takes no file in which boxes are mixed with polygons or poses."""
        if label.entry:
            return label.entry
        if points := self.truth.keypoints:
            if len((others or [self._any_row()])[0]) != 5 + 3 * points:
                raise Unheld('these key points have no visibility, so none can be left unlabelled')
            return ['0'] * (5 + 3 * points)
        is_polygon = max(map(len, others)) > 5 if others else self.truth.boxes.has('mask')
        return ['0'] * (9 if is_polygon else 5)

    def _any_row(self) -> list[str]:
        return next((rows[0] for stem in self.files if (rows := self.entries(stem))), [])

    def _row(self, label: Label, fields: list[str], has_moved: bool, edit: Edit) -> list[str]:
        number, size = str(self.number_of(label.name)), np.array(edit.size)
        if not has_moved:
            return [number, *fields[1:]]
        image = Window(0, 0, *edit.size)
        is_polygon = len(fields) > 5 and not self.truth.keypoints
        self.check_box(label, may_be_turned=is_polygon or self.is_rotated)
        if not image.polygons([label.quad.reshape(4, 2)]) and not label.entry:
            raise ValueError(f'this {label.name!r} lies outside the image')
        if self.is_rotated and len(fields) in (5, 9):
            return [number, *_numbers(image.quad(label.quad).reshape(4, 2) / size, 6)]
        if is_polygon:
            return [number, *_numbers(joined(self._polygons(label, fields, image)) / size, 6)]
        low, high = image.clamped(label.box) / size
        return [number, *_numbers([(low + high) / 2, high - low], 6), *fields[5:]]

    def _polygons(self, label: Label, fields: list[str], image: Window) -> list[np.ndarray]:
        if isinstance(label.outline, Spans):
            raise Unheld(f'{self.title} cannot hold {label.name!r} as a mask: draw a polygon')
        if label.outline is None and len(fields) != 9:
            raise Unheld(
                f'a box cannot stand for the polygon of the {label.name!r} at '
                f'{", ".join(_numbers(label.box[:2], 0))}: draw it again'
            )
        return image.polygons(label.outline or [label.quad.reshape(4, 2)])

    def in_window(self, label: Label, window: Window, size: Any) -> Label:
        if not (count := self.truth.keypoints) or len(label.entry) == 5:
            return label
        given = np.array(label.entry[5:], float).reshape(count, -1)
        seen = given[:, 2] if given.shape[1] == 3 else np.ones(count)
        points = window.key_points(np.column_stack([given[:, :2] * size, seen]))
        if given.shape[1] == 2 and not points[:, 2].all():
            raise Unheld('these key points have no visibility, so none can lie outside a patch')
        points[:, :2] /= window.size
        return label._replace(entry=[*label.entry[:5], *_numbers(points[:, : given.shape[1]], 6)])
