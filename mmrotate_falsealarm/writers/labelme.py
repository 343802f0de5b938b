"""LabelMe's JSON."""

from __future__ import annotations

import base64
import io
import json
from typing import Any, Sequence

import numpy as np

from ..files.labelme_shapes import (
    COPY_MARK,
    ERROR_FLAGS,
    IMAGE,
    LINES,
    PLACE,
    STALE,
    checksum,
    is_undecided,
    shapes_of_objects,
)
from ..files.source import File
from ..formats.collector import REGION
from ..formats.labelme import pasted
from ..geometry.shapes import corners
from ..geometry.spans import painted
from .labels import MARKS, Edit, Label, Writer
from .windows import Window, joined

_OF_SHAPE = {'points', 'shape_type', 'mask', 'direction'}
_FLAGS = ('difficult', 'iscrowd', 'ignore')  # Of the marks.


def as_label(shape: dict[str, Any]) -> dict[str, Any]:
    """A shape of ``--labelme``, less what marked it as an error."""
    flags = shape.get('flags') or {}
    plain = {key: value for key, value in shape.items() if key != PLACE}
    if 'false_alarm' in flags and shape.get('score') is not None:  # It was a detection.
        plain = {key: v for key, v in plain.items() if key not in ('score', 'description')}
    if flags.keys() & set(ERROR_FLAGS):
        plain['flags'] = {key: value for key, value in flags.items() if key not in ERROR_FLAGS}
    return plain


class LabelMeWriter(Writer):
    title = "LabelMe's format"
    suffix = '.json'
    folder = 'images'
    holds = (*MARKS, REGION)

    def _document(self, file: File | None) -> dict[str, Any]:
        if file and self.source:
            return json.loads(self.source.text(file))
        return {'version': '5.0.1', 'flags': {}, 'shapes': []}

    def entries(self, img_id: Any) -> Sequence[list[dict[str, Any]]]:
        shapes = self._document(self.files.get(img_id))['shapes']
        objects = shapes_of_objects(shapes, self.truth.has_lines)
        return [[shapes[place] for place in places] for places in objects]

    def beside_objects(self, img_id: Any) -> list[Label]:
        shapes = self._document(self.files.get(img_id))['shapes']
        taken = {k for places in shapes_of_objects(shapes, self.truth.has_lines) for k in places}
        others = [s for k, s in enumerate(shapes) if k not in taken and not is_undecided(s)]
        boxes = [[*np.min(s['points'], axis=0), *np.max(s['points'], axis=0)] for s in others]
        quads = corners(np.array(boxes, float).reshape(-1, 4))
        return [Label(str(s['label']), quad, entry=[s]) for s, quad in zip(others, quads)]

    def in_window(self, label: Label, window: Window, size: Any) -> Label:
        cut = (_in_window(shape, window, label) for shape in label.entry)
        return label._replace(entry=[shape for shape in cut if shape])

    def content(self, file: File | None, edit: Edit) -> bytes:
        document = self._document(file)
        if not file:
            width, height = edit.whole_size
            document.update(imagePath=edit.image, imageData=None)
            document.update(imageHeight=height, imageWidth=width)
        shapes: list[Any] = [[shape] for shape in document['shapes']]
        for place, parts in enumerate(shapes_of_objects(document['shapes'])):
            label = edit.changed.get(place)
            for part in parts:
                if place in edit.removed or (place in edit.moved and part != parts[0]):
                    shapes[part] = []
                elif label and place in edit.moved:
                    kept = shapes[part][0]
                    drawn = (
                        {key: new[key] for key in new.keys() & _OF_SHAPE} for new in label.entry
                    )
                    shapes[part] = [self._named({**kept, **new}, label) for new in drawn]
                elif label:
                    shapes[part] = [self._named(shapes[part][0], label)]
        shapes += ([self._named(shape, label) for shape in label.entry] for label in edit.added)
        document['shapes'] = [shape for parts in shapes for shape in parts]
        return self.as_json(document, file, indent=2)

    def _named(self, shape: dict[str, Any], label: Label) -> dict[str, Any]:
        shape, flags = as_label(shape), as_label(shape).get('flags') or {}
        marks = {key: v for key, v in zip(_FLAGS, label.marks) if v or key in flags}
        as_key = {'difficult': label.difficult} if 'difficult' in shape else {}
        return {**shape, **as_key, 'label': self.spelled(label.name), 'flags': {**flags, **marks}}

    def from_copy(self, file: File, copy: dict[str, Any]) -> bytes:
        """The corrected copy of a file, less what was added to it. It keeps every edit."""
        assert self.source
        if copy[COPY_MARK] != checksum(self.source.text(file)):
            raise ValueError(STALE)
        before = self._document(file)
        after = {key: value for key, value in copy.items() if key not in (COPY_MARK, IMAGE)}
        for key in ('imagePath', 'imageData'):
            after.pop(key, None)
            after.update({key: before[key]} if key in before else {})
        after['shapes'] = _decided(copy)
        was = {**before, 'shapes': _decided(before)}
        if all(after.get(key) == value for key, value in was.items()):
            return self.source.data(file)
        in_order = {key: after[key] for key in (*before, *after) if key in after}
        return self.as_json(in_order, file, indent=2)


def _decided(document: dict[str, Any]) -> list[dict[str, Any]]:
    shapes = [as_label(shape) for shape in document['shapes'] if not is_undecided(shape)]
    return [{**shape, 'flags': shape.get('flags') or {}} for shape in shapes]


def _in_window(shape: dict[str, Any], window: Window, label: Label) -> dict[str, Any] | None:
    """A circle or a line may reach beyond the image, since LabelMe cuts it when it draws."""
    kind, given = (shape.get('shape_type') or 'polygon').lower(), np.array(shape['points'], float)
    points = window.moved(given)
    if kind == 'mask':
        return _mask_in_window(shape, window)
    if kind == 'rectangle':
        points = window.clamped(given)
        if not np.ptp(points, axis=0).all():
            return None
    elif kind not in ('circle', 'point', *LINES) and not window.holds(given).all():
        if len(given) == 4 and not label.is_upright:
            points = window.quad(given.ravel()).reshape(4, 2)
        elif len(given) > 2 and (pieces := window.polygons([given])):
            points = joined(pieces)
        else:
            return None
        shape = {**shape, 'shape_type': 'polygon'}
    return {**shape, 'points': points.round(6).tolist()}


def _mask_in_window(shape: dict[str, Any], window: Window) -> dict[str, Any] | None:
    from PIL import Image

    spans = window.pixels(pasted(shape['mask'], np.array(shape['points'], float)))
    if not len(spans.x):
        return None
    left, top, right, bottom = spans.box
    Image.fromarray(painted(spans)).save(stream := io.BytesIO(), 'PNG')
    text = base64.b64encode(stream.getvalue()).decode()
    return {**shape, 'points': [[left, top], [right - 1, bottom - 1]], 'mask': text}
