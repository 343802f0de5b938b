"""Changing one image's labels in their own format. What is not edited stays as it was.

A new file is an edit of an empty one.
"""

from __future__ import annotations

import json
import math
import re
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from ..data.columns import Boxes
from ..data.names import class_finder
from ..files.labelme_shapes import shapes_of_objects
from ..files.rows import LONGEST_LINE, Rows
from ..files.source import File, Source
from ..formats.collector import REGION
from ..formats.json_xml import parse_xml
from ..geometry.shapes import corners, enclosing
from ..messages import InputError, decimal, suggestion


class Label(NamedTuple):
    name: str
    quad: np.ndarray  # (8,) in pixels
    difficult: bool = False
    crowd: bool = False
    ignored: bool = False  # For another reason than those two.

    @property
    def box(self) -> list[float]:
        return enclosing(self.quad[None])[0].tolist()

    @property
    def is_upright(self) -> bool:
        return all(len(set(self.quad[axis::2].round(3))) <= 2 for axis in (0, 1))


def labels_of(boxes: Boxes, classes: Sequence[str]) -> list[Label]:
    difficult, crowd = boxes.flags('difficult'), boxes.flags('crowd')
    ignored, region = boxes.flags('ignored'), boxes.flags('region')
    names = [REGION if is_region else classes[k] for k, is_region in zip(boxes.label, region)]
    flags = difficult, crowd & ~region, ignored & ~(crowd | difficult | region)
    return list(map(Label, names, corners(boxes.coords), *(column.tolist() for column in flags)))


class Edit(NamedTuple):
    """Objects are known by their place among those of their image."""

    file_name: str  # Of the image.
    size: tuple[float, float]
    added: Sequence[Label] = ()
    changed: dict[int, Label] = {}  # noqa: RUF012
    moved: frozenset[int] = frozenset()  # Those among the changed whose shape is another.
    removed: frozenset[int] = frozenset()


class Original(NamedTuple):
    """The labels that are edited."""

    source: Source
    classes: Sequence[str]
    is_rotated: bool
    keypoints: int = 0
    has_polygons: bool = False  # A trainer on those would misread a row that is a box.

    def number_of(self, name: str) -> int:
        if (label := class_finder(self.classes)(name)) < 0:
            raise ValueError(
                f'{name!r} is not a class of these labels{suggestion(name, self.classes)}'
            )
        return label


def _numbers(values: Any, digits: int = 2) -> list[str]:
    return [decimal(round(float(value), digits) + 0.0) for value in values]


def _whole(size: tuple[float, float]) -> list[int | None]:
    return [int(side) if side > 0 else None for side in size]


def _refuse_flags(label: Label, *names: str) -> None:
    if marked := [name for name in names if getattr(label, name) or label.name == REGION]:
        raise ValueError(f'this format cannot mark {label.name!r} as {marked[0]}')


def _edit_lines(
    original: Original,
    file: File | None,
    edit: Edit,
    row: Callable[[Label, list[str], bool], list[str]],
    same: Callable[[int, list[str]], Any] = lambda line, _: line,
) -> bytes:
    """``row`` gives a label's fields from those it had, and whether it has moved. Rows with the
    ``same`` key are one object."""
    source = original.source
    objects: dict[Any, list[Any]] = {}
    text = source.data(file).decode(source.encoding) if file else ''
    start = '\ufeff' if text.startswith('\ufeff') else ''
    lines = re.findall(r'[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+', text[len(start) :])
    end = next((line[len(line.rstrip('\r\n')) :] for line in lines[:1]), '') or '\n'
    if file:
        for line, fields in Rows(source, LONGEST_LINE).of(file):
            objects.setdefault(same(line, fields), []).append((line - 1, fields))
    for place, rows in enumerate(objects.values()):
        for line, fields in rows:
            if place in edit.removed:
                lines[line] = ''
            elif place in edit.changed:
                lines[line] = ' '.join(row(edit.changed[place], fields, place in edit.moved)) + end
    if edit.added and ''.join(lines)[-1:] not in ('', '\n', '\r'):
        lines.append(end)
    lines += [' '.join(row(label, [], True)) + end for label in edit.added]
    return (start + ''.join(lines)).encode(source.encoding)


def edit_dota(original: Original, file: File | None, edit: Edit) -> bytes:
    def row(label: Label, fields: list[str], has_moved: bool) -> list[str]:
        _refuse_flags(label, 'crowd', 'ignored')
        was = fields[-1] if len(fields) > 9 and re.fullmatch('[1-9]', fields[-1]) else '1'
        quad = _numbers(label.quad) if has_moved else fields[:8]
        return [*quad, label.name, was if label.difficult else '0']

    return _edit_lines(original, file, edit, row)


def edit_yolo(original: Original, file: File | None, edit: Edit) -> bytes:
    def row(label: Label, fields: list[str], has_moved: bool) -> list[str]:
        _refuse_flags(label, 'difficult', 'crowd', 'ignored')
        number, size = str(original.number_of(label.name)), np.array(edit.size)
        if not has_moved:
            return [number, *fields[1:]]
        if original.is_rotated or (original.has_polygons and not fields):
            return [number, *_numbers((label.quad / np.tile(size, 4)).clip(0, 1), 6)]
        if original.keypoints or len(fields) > 5:
            raise ValueError(
                'a box cannot stand for a polygon or for key points: edit your own file'
            )
        low, high = (np.reshape(label.box, (2, 2)) / size).clip(0, 1)
        return [number, *_numbers([*(low + high) / 2, *high - low], 6)]

    return _edit_lines(original, file, edit, row, lambda _, fields: tuple(map(float, fields)))


def edit_voc(original: Original, file: File | None, edit: Edit) -> bytes:
    from lxml import etree

    def put(parent: Any, path: str, value: Any) -> None:
        for tag in path.split('/'):
            child = parent.find(tag)
            parent = etree.SubElement(parent, tag) if child is None else child
        parent.text = str(value)

    root = (
        parse_xml(original.source, file, ('annotation',)) if file else etree.Element('annotation')
    )
    facts = zip(('filename', 'size/width', 'size/height'), (edit.file_name, *_whole(edit.size)))
    for path, value in facts:
        if value and not file:
            put(root, path, value)
    entries = list(root.iter('object'))
    labels = {**edit.changed, **dict(enumerate(edit.added, len(entries)))}
    moved = {*edit.moved, *range(len(entries), len(entries) + len(edit.added))}
    entries += [etree.SubElement(root, 'object') for _ in edit.added]
    for place, label in labels.items():
        entry = entries[place]
        if original.is_rotated or entry.find('possibleresult') is not None:
            raise ValueError("of the XML formats, only PASCAL VOC's horizontal boxes are written")
        put(entry, 'name', label.name)
        for tag, is_set in zip(('difficult', 'iscrowd', 'ignore'), label[2:]):
            if is_set or tag == 'difficult' or entry.find(tag) is not None:
                put(entry, tag, int(is_set))
        ends = label.box if place in moved else ()
        for tag, end in zip(('xmin', 'ymin', 'xmax', 'ymax'), ends):
            put(entry, f'bndbox/{tag}', round(end))  # Many loaders take only whole numbers.
    for place in edit.removed:
        entries[place].getparent().remove(entries[place])
    is_ascii = etree.tostring(root, encoding='utf-8').isascii()
    return etree.tostring(root, encoding='utf-8', xml_declaration=not is_ascii)


def edit_labelme(original: Original, file: File | None, edit: Edit) -> bytes:
    def shape(label: Label) -> dict[str, Any]:
        kind, points = ('rectangle', label.box) if label.is_upright else ('polygon', label.quad)
        return {'points': np.reshape(points, (-1, 2)).round(6).tolist(), 'shape_type': kind}

    def named(label: Label, entry: dict[str, Any]) -> dict[str, Any]:
        marks = dict(zip(('difficult', 'iscrowd', 'ignore'), label[2:]))
        flags = entry.get('flags') or {}
        flags = {**flags, **{key: value for key, value in marks.items() if value or key in flags}}
        as_key = {'difficult': label.difficult} if 'difficult' in entry else {}
        return {
            'label': '',
            'group_id': None,
            **entry,
            **as_key,
            'flags': flags,
            **{'label': label.name},
        }

    document = json.loads(original.source.text(file)) if file else {'version': '5.0.1', 'flags': {}}
    if not file:
        size = dict(zip(('imageWidth', 'imageHeight'), _whole(edit.size)))
        document.update(size, shapes=[], imagePath=edit.file_name, imageData=None)
    shapes: Any = document['shapes']
    for place, (first, *others) in enumerate(shapes_of_objects(shapes)):
        for part in (first, *others):
            if place in edit.removed or (place in edit.moved and part != first):
                shapes[part] = None
            elif label := edit.changed.get(place):
                shapes[part] = named(
                    label, {**shapes[part], **(shape(label) if place in edit.moved else {})}
                )
    document['shapes'] = [
        *filter(None, shapes),
        *(named(label, shape(label)) for label in edit.added),
    ]
    return json.dumps(document, indent=2, ensure_ascii=False).encode()


def edit_coco(document: dict[str, Any], edits: dict[Any, Edit], original: Original) -> None:
    """``edits`` are by the id of an image that the document lists."""
    by_image: dict[str, list[dict[str, Any]]] = {}
    for entry in document['annotations']:
        by_image.setdefault(str(entry['image_id']), []).append(entry)
    known = [entry['id'] for entry in document['annotations'] if isinstance(entry.get('id'), int)]
    ids, removed = {str(image['id']): image['id'] for image in document['images']}, set()
    new_id = max(known, default=0)
    for img_id, edit in edits.items():
        entries = by_image.get(str(img_id), [])
        removed |= {id(entries[place]) for place in edit.removed}
        for place, label in edit.changed.items():
            _put_coco(entries[place], label, place in edit.moved, document, original)
        for label in edit.added:
            document['annotations'].append(
                entry := {'id': (new_id := new_id + 1), 'image_id': ids[str(img_id)]}
            )
            _put_coco(entry, label, True, document, original)
    document['annotations'] = [
        entry for entry in document['annotations'] if id(entry) not in removed
    ]


def _put_coco(
    entry: dict[str, Any], label: Label, has_moved: bool, document: Any, original: Original
) -> None:
    names = [str(category['name']).strip() for category in document['categories']]
    category = document['categories'][original._replace(classes=names).number_of(label.name)]
    entry.update(category_id=category['id'], iscrowd=int(label.crowd))
    for key, is_set in (('ignore', label.ignored), ('difficult', label.difficult)):
        if is_set or key in entry:
            entry[key] = int(is_set)
    if has_moved:
        if (
            entry.keys() & {'poly', 'rbox', 'obb'}
            or len(entry.get('bbox') or range(4)) != 4
            or 'rotation' in (entry.get('attributes') or ())
        ):
            raise ValueError('a rotated box is written only as a segmentation: edit that entry')
        left, top, right, bottom = label.box
        x, y = label.quad[0::2], label.quad[1::2]
        area = math.fabs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
        bbox = [round(value, 2) for value in (left, top, right - left, bottom - top)]
        entry.update(bbox=bbox, area=round(area, 2), segmentation=[label.quad.round(2).tolist()])


# By the name under which a format is edited: the suffix of an image's file, and its editor.
EDITORS = {
    'dota': ('.txt', edit_dota),
    'yolo': ('.txt', edit_yolo),
    'voc': ('.xml', edit_voc),
    'labelme': ('.json', edit_labelme),
}


def check_editable(kind: str | None, path: Any) -> str:
    if kind is None:
        raise InputError(f'{path}: labels are written only as DOTA, YOLO, COCO, VOC or LabelMe')
    return kind
