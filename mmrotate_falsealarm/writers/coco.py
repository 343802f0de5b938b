"""COCO's annotation file."""

from __future__ import annotations

import json
import math
from copy import deepcopy
from functools import cached_property
from itertools import count
from typing import Any, Dict, Mapping, Sequence

import numpy as np

from ..data.names import class_finder
from ..files.source import File
from ..formats.coco import box_of, plain_id
from ..formats.collector import REGION
from ..geometry import masks
from ..geometry.shapes import corners, rectangles
from ..geometry.spans import Spans, runs
from ..messages import at, suggestion
from ..reading_flags import ANGLE_UNITS
from .labels import Edit, Label, Unheld, Writer
from .windows import Window, area

Entry = Dict[str, Any]
_KEYS = (('difficult',), ('iscrowd', 'is_crowd'), ('ignore',))  # Of the marks.
_TURNED = ('poly', 'rbox', 'obb')
_STILL_ITS_BOX = 0.5  # The share of the smaller that a box and its correction have in common.


def _is_turned(entry: Entry) -> bool:
    """Whether a field other than the segmentation says so."""
    has_rotation = 'rotation' in (entry.get('attributes') or ())
    return has_rotation or any(map(entry.get, _TURNED)) or len(entry.get('bbox') or ()) > 4


def _is_a_quad(mask: Any) -> bool:
    return isinstance(mask, list) and [np.size(part) for part in masks.parts_of(mask)] == [8]


class CocoWriter(Writer):
    title = "COCO's format"
    suffix = '.json'

    @cached_property
    def _document(self) -> dict[str, Any]:
        if self.source:
            return json.loads(self.source.text(self.source.files[0]))
        categories = [{'id': k, 'name': name} for k, name in enumerate(self.classes, 1)]
        return {'info': {}, 'images': [], 'annotations': [], 'categories': categories}

    @cached_property
    def _by_image(self) -> dict[str, list[Entry]]:
        by_image: dict[str, list[Entry]] = {}
        for entry in self._document.setdefault('annotations', []):
            by_image.setdefault(str(plain_id(entry['image_id'])), []).append(entry)
        return by_image

    @cached_property
    def _names(self) -> list[str]:
        return [str(category['name']).strip() for category in self._document['categories']]

    @cached_property
    def _find_category(self) -> Any:
        return class_finder(self._names)

    @cached_property
    def _blank(self) -> Entry:
        """The fields for a shape that the other annotations have."""
        entries = self._document['annotations']
        usual: Entry = next(filter(_is_turned, entries), entries[0] if entries else {})
        blank = {key: usual[key] for key in ('bbox', *_TURNED) if usual.get(key)}
        if isinstance(usual.get('attributes'), dict) and 'rotation' in usual['attributes']:
            blank['attributes'] = {'rotation': 0}
        if self.truth.boxes.has('mask'):
            blank['segmentation'] = [[0] * 8]
        elif 'segmentation' in usual:
            blank['segmentation'] = []
        return blank

    def entries(self, img_id: Any) -> Sequence[Entry]:
        return self._by_image.get(str(img_id), [])

    def stored(self, label: Label) -> Label:
        entry = label.entry
        if not (entry.get('bbox') or _is_turned(entry)):
            return label
        box = np.array([box_of({**entry, 'segmentation': None})], float)
        if box.shape[1] == 5:
            box[:, 4] *= ANGLE_UNITS[self.truth.angles or 'radians']
        return label._replace(quad=corners(box)[0])

    def check(self, label: Label) -> None:
        """A region to ignore becomes a crowd of every class."""

    def in_window(self, label: Label, window: Window, size: Any) -> Label:
        entry = deepcopy(label.entry)
        if entry.get('keypoints'):
            points = window.key_points(np.reshape(entry['keypoints'], (-1, 3)).astype(float))
            entry['keypoints'] = [
                v for x, y, seen in points.round(2).tolist() for v in (x, y, int(seen))
            ]
            entry['num_keypoints'] = int((points[:, 2] > 0).sum())
        if entry.get('area'):
            entry['area'] = round(entry['area'] * label.share, 6)
        return label._replace(entry=entry)

    def edited(self, edits: Mapping[Any, Edit]) -> dict[File | str, bytes]:
        assert self.source
        document, file = self._document, self.source.files[0]
        ids = {str(plain_id(image['id'])): image['id'] for image in document['images']}
        removed, added = set(), []
        for img_id, edit in edits.items():
            entries = self.entries(img_id)
            with at(f'the corrections of {edit.image or img_id}'):
                removed |= {id(entries[place]) for place in edit.removed}
                for place, label in edit.changed.items():
                    self._put(entries[place], label, place in edit.moved, edit)
                added += self._added(ids[str(img_id)], edit)
        known = [str(entry.get('id')) for entry in document['annotations']]
        _number(added, max(map(int, filter(str.isdecimal, known)), default=0))
        kept = [entry for entry in document['annotations'] if id(entry) not in removed]
        return (
            {file: self.as_json({**document, 'annotations': kept + added}, file)} if edits else {}
        )

    def new_set(self, edits: Mapping[str, Edit]) -> dict[str, bytes]:
        images, added = [], []
        for number, edit in enumerate(edits.values(), 1):
            width, height = edit.whole_size
            images.append(dict(id=number, file_name=edit.image, width=width, height=height))
            added += self._added(number, edit)
        _number(added, 0)
        document = {'info': {}, **self._document, 'images': images, 'annotations': added}
        return {'annotations.json': json.dumps(document).encode()}

    def data_set(self) -> dict[str, Any]:
        return {
            'type': 'CocoDataset',
            'ann_file': 'annotations.json',
            'data_prefix': {'img': 'images'},
            'metainfo': {'classes': tuple(name for name in self._names if name != REGION)},
        }

    def _added(self, image_id: Any, edit: Edit) -> list[Entry]:
        entries = []
        for label in edit.added:
            is_for_all = label.name == REGION and self._find_category(REGION) < 0
            for name in self._names if is_for_all else [label.name]:
                entry = {'id': 0, **deepcopy(label.entry or self._blank), 'image_id': image_id}
                entry.setdefault('iscrowd', 0)
                # Loaders drop an ignored object, which would then be learnt as background.
                crowd = label.crowd or is_for_all or (label.ignored and not self.source)
                self._put(entry, label._replace(name=name, crowd=crowd), True, edit)
                entries.append(entry)
        return entries

    def _put(self, entry: Entry, label: Label, has_moved: bool, edit: Edit) -> None:
        if (number := self._find_category(label.name)) < 0:
            hint = suggestion(label.name, self._names)
            raise ValueError(f'{label.name!r} is not a class of these labels{hint}')
        category, is_new = self._document['categories'][number], 'category_id' not in entry
        entry['category_id'] = category['id']
        _put_key_points(entry, category, is_new)
        for keys, is_set in zip(_KEYS, label.marks):
            _put_mark(entry, keys, is_set)
        if has_moved:
            self.check_box(label, may_be_turned=True)
            self._put_outline(entry, label, edit)
            self._put_box(entry, label)

    def _put_outline(self, entry: Entry, label: Label, edit: Edit) -> None:
        covered: float
        was, quad = entry.get('segmentation'), label.quad.reshape(4, 2)
        if isinstance(label.outline, Spans):
            size: Any = edit.whole_size[::-1]
            rle = masks.of_spans(label.outline, size)[0]
            is_plain = isinstance(was, dict) and isinstance(was['counts'], list)
            counts = runs(label.outline, size)[0] if is_plain else rle['counts'].decode()
            entry['segmentation'], covered = {'size': size, 'counts': counts}, label.outline.area
        elif label.outline is None and masks.is_outline(was) and not _is_a_quad(was):
            _check_still_its_box(entry, label)
            return
        else:
            polygons = label.outline or [quad]
            covered = area(*polygons)
            if (
                label.outline
                or masks.is_outline(was)
                or not (label.is_upright or _is_turned(entry))
            ):
                entry['segmentation'] = [points.ravel().round(2).tolist() for points in polygons]
        if not (label.entry and entry.get('area')):
            entry['area'] = round(covered, 2)

    def _put_box(self, entry: Entry, label: Label) -> None:
        """Into each field that states it."""
        left, top, right, bottom = label.box
        if isinstance(label.outline, list) and not label.is_upright:
            points = np.vstack(label.outline)
            (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
        upright, quad = [left, top, right - left, bottom - top], label.quad.round(2).tolist()
        first, second, third, fourth = _rectangle(label.quad).view(complex).tolist()
        centre, sides = (first + third) / 2, [abs(second - first), abs(fourth - first)]
        angle = math.atan2((second - first).imag, (second - first).real)
        if 'rotation' in (entry.get('attributes') or ()):
            upright = [centre.real - sides[0] / 2, centre.imag - sides[1] / 2, *sides]
            entry['attributes']['rotation'] = round(math.degrees(angle) % 360, 4)
        turned = np.round([centre.real, centre.imag, *sides], 2).tolist()
        turned.append(round(angle / ANGLE_UNITS[self.truth.angles or 'radians'], 6))
        by_length = {4: np.round(upright, 2).tolist(), 5: turned, 8: quad}
        entry['bbox'] = by_length[len(entry.get('bbox') or upright)]
        entry.update({key: quad if key == 'poly' else turned for key in _TURNED if entry.get(key)})


def _rectangle(quad: np.ndarray) -> np.ndarray:
    """One that is a rectangle already keeps the order of its corners."""
    smallest = rectangles(quad[None])[0]
    is_one = area(quad.reshape(4, 2)) > 0.999 * area(smallest.reshape(4, 2))
    return np.array(quad if is_one else smallest, float)


def _number(entries: list[Entry], last: int) -> None:
    for entry, number in zip(entries, count(last + 1)):
        entry['id'] = number


def _put_mark(entry: Entry, keys: tuple[str, ...], is_set: bool) -> None:
    """Wherever the entry has it. CVAT keeps some among the attributes."""
    attributes = entry.get('attributes')
    holders = [entry, attributes] if isinstance(attributes, dict) else [entry]
    places = [(holder, key) for holder in holders for key in keys if key in holder]
    if is_set and keys[0] not in entry:  # The loaders look only here.
        places.append((entry, keys[0]))
    for holder, key in places:
        holder[key] = is_set if isinstance(holder.get(key), bool) else int(is_set)


def _put_key_points(entry: Entry, category: Entry, is_new: bool) -> None:
    """Those of a new object are unlabelled. Trainers of poses expect them in every annotation."""
    wanted, given = len(category.get('keypoints') or ()), entry.get('keypoints') or ()
    if wanted and len(given) != 3 * wanted and any(given):
        raise Unheld(f'the key points of this object do not fit the class {category["name"]!r}')
    if wanted and (is_new or given) and not any(given):
        entry.update(keypoints=[0] * (3 * wanted), num_keypoints=0)


def _check_still_its_box(entry: Entry, label: Label) -> None:
    """An outline stays as it is when its box is corrected."""
    x, y, width, height = (entry.get('bbox') or [0] * 4)[:4]
    was, now = np.array([[x, y], [x + width, y + height]]), np.reshape(label.box, (2, 2))
    shared = (np.minimum(was[1], now[1]) - np.maximum(was[0], now[0])).clip(0).prod()
    if not label.is_upright or shared < _STILL_ITS_BOX * min(
        width * height, np.ptp(now, axis=0).prod()
    ):
        raise Unheld(
            f'the box of this {label.name!r} has left its outline, or is turned. Draw the object '
            'again as a polygon'
        )
