"""A JSON list of detections, as COCO's tools, MMRotate and Ultralytics write it."""

# No postponed annotations here: msgspec reads the types of the fields at run time.
import re
from itertools import chain
from operator import attrgetter
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple

import msgspec
import numpy as np

from ..data.columns import Boxes, Images, numbered
from ..data.names import MAX_CLASSES
from ..files.json_xml import decode_in_parts, first_text
from ..files.source import Source
from ..geometry.masks import is_outline
from ..messages import InputError, at
from .boxes import MaskRows, assemble, rotated_by
from .coco import Entry, plain_id, refuse_loose_angle
from .collector import narrowed
from .reader import RESULTS, Format, ParsedInput, Reading

_NAMES = 'file_name', 'category_name'
_TRACKS = 'track_id', 'instance_id'
_NO_BOX: Sequence[float] = 0, 0, 0, 0  # The box around its mask comes later.


class _Attributes(msgspec.Struct, gc=False):
    rotation: Optional[float] = None


class _Detection(Entry, gc=False):
    category_id: int
    score: float
    file_name: Optional[str] = None
    category_name: Optional[str] = None
    attributes: Optional[_Attributes] = None
    segmentation: Any = None
    track_id: Any = None
    instance_id: Any = None


def _holds(source: Source) -> Optional[str]:
    is_list = re.match(r'(?s)\[\s*(\]|\{.*"(image_id|category_id|score)")', first_text(source))
    return RESULTS if len(source.files) == 1 and is_list else None


def _read(source: Source, reading: Reading) -> ParsedInput:
    source.limit_rows(b'{')
    name = source.files[0].name

    def where(row: int) -> str:
        return f'{name}, results[{row}]'

    found = _Columns()
    for entries in decode_in_parts(source, source.files[0], _Detection):
        found.add(entries, where)
    numbers, widths, scores = map(np.concatenate, zip(*found.arrays))
    coords, point, unit = assemble(numbers, widths, reading, where, xywh=True)
    if not (is_finite := np.isfinite(scores)).all():
        raise InputError(f'{where(int(is_finite.argmin()))}: the score is not a finite number')
    with at(f'{name}, image_id'):
        # Ultralytics' image_id is the number in the file's name, so that name is the safer one.
        images, image = _images(found.lists.get('file_name') or found.lists['image_id'])
    with at(f'{name}, category_id'):
        classes, labels = _classes(found.lists.get('category_name', []), found.lists['category_id'])
    first = found.first or _Detection(0, 0, image_id=0)
    by_yolo, of_masks = bool(first.file_name or first.poly), found.masks(reading)
    boxes = Boxes(image, coords, labels, narrowed(scores)).with_columns(point=point, **of_masks)
    return ParsedInput(
        images,
        boxes.with_attributes({k: found.lists[k] for k in _TRACKS if k in found.lists}),
        classes or None,
        angles=unit,
        box_format='xywh',
        first_number=1 if by_yolo else None,
        from_ultralytics=by_yolo and bool(first.rbox or not first.poly),  # yolov5_obb is another.
        origins=dict.fromkeys(classes, name),
    )


class _Columns:
    """The fields of the entries so far, which are not kept themselves."""

    def __init__(self) -> None:
        self.first: Optional[_Detection] = None
        self.arrays: List[Tuple[np.ndarray, ...]] = []  # The boxes' numbers, their widths, scores.
        self.lists: Dict[str, List[Any]] = {'image_id': [], 'category_id': []}
        self._masks = MaskRows()

    def add(self, entries: List[_Detection], where: Callable[[int], str]) -> None:
        before, count = len(self.lists['image_id']), len(entries)
        if entries and self.first is None:
            self.first = entries[0]
            self.lists.update({k: [] for k in _NAMES if getattr(self.first, k)})
            tracks = [k for k in _TRACKS if any(getattr(e, k) is not None for e in entries)]
            self.lists.update({k: [] for k in tracks})
        for field in _NAMES:  # A name comes before the id, so all entries must go by the same.
            given, is_used = attrgetter(field), field in self.lists
            if (all if is_used else any)(map(given, entries)) != is_used:
                row = before + [bool(given(e)) for e in entries].index(not is_used)
                raise InputError(
                    f'{where(row)}: has {"no" if is_used else "a"} {field}, unlike the first '
                    'entry. Give it to every entry, or to none.'
                )
        for field, values in self.lists.items():
            values += map(attrgetter(field), entries)
        shapes = self._shapes(entries, before, where)
        widths = np.fromiter(map(len, shapes), np.int64, count)
        numbers = np.fromiter(chain.from_iterable(shapes), np.float64, int(widths.sum()))
        scores = np.fromiter(map(attrgetter('score'), entries), np.float64, count)
        self.arrays.append((numbers, widths, scores))

    def _shapes(
        self, entries: List[_Detection], before: int, where: Callable[[int], str]
    ) -> List[Sequence[float]]:
        """The most exact shape that each states. Their masks are put aside."""
        boxes = [e.poly or e.rbox or e.obb or e.bbox for e in entries]
        masks = [e.segmentation for e in entries]
        shapes = [box or _NO_BOX for box in boxes]
        rows = []
        try:
            for k in _unusual(entries):
                shapes[k] = _checked(entries[k], shapes[k])
            for k in range(len(entries)) if any(masks) or not all(boxes) else ():
                if not boxes[k] or is_outline(masks[k] or None):
                    rows.append(k)
        except (TypeError, ValueError, OverflowError):
            with at(where(before + k)):
                raise
        are_bare = [not boxes[k] for k in rows]
        self._masks.add([before + k for k in rows], [masks[k] for k in rows], are_bare)
        return shapes

    def masks(self, reading: Reading) -> Dict[str, Any]:
        """Where every outline is a quad, those are rotated boxes, unless masks are asked for."""
        if not reading.masks and all(map(_is_quad, self._masks.masks)):
            return {}
        return self._masks.columns(len(self.lists['image_id']))


def _is_quad(mask: Any) -> bool:
    is_one_part = isinstance(mask, list) and len(mask) == 1
    is_eight = is_one_part and isinstance(mask[0], list) and len(mask[0]) == 8
    return is_eight and not isinstance(mask[0][0], list)


def _images(named: List[Any]) -> Tuple[Images, np.ndarray]:
    known: Dict[Any, int] = {}
    image = numbered(named, known)
    ids = list(map(plain_id, known))
    return Images.of(list(map(str, ids)) if len(set(map(type, ids))) > 1 else ids), image


def _classes(named: List[str], ids: List[int]) -> Tuple[List[str], np.ndarray]:
    names: Dict[str, int] = {}
    labels = numbered(named, names) if named else np.fromiter(ids, np.int64, len(ids))
    if len(names) > MAX_CLASSES or abs(labels).max(initial=0) >= 2**31:
        raise ValueError('there are too many classes, or an id is too large')
    return list(names), labels.astype(np.int32)


def _unusual(entries: List[_Detection]) -> List[int]:
    """Those with more to them than one box or RLE, which is all that most have."""
    return [
        k
        for k, e in enumerate(entries)
        if (
            len(exact) != (8 if e.poly else 5)
            if (exact := e.poly or e.rbox or e.obb)
            else (e.attributes or e.angle or e.rotation or e.theta)
            or (type(e.segmentation) is not dict and (e.segmentation or not e.bbox))
        )
    ]


def _checked(entry: _Detection, box: Sequence[float]) -> Sequence[float]:
    """Its box, or what its other fields make of that."""
    if entry.poly or entry.rbox or entry.obb:
        raise ValueError(f'expected 8 numbers in poly or 5 in rbox or obb, found {len(box)}')
    polygons, bbox = entry.segmentation, entry.bbox or ()
    if _is_quad(polygons) and len(bbox) in (0, 4):
        return [float(value) for value in polygons[0]]
    if len(bbox) == 4 and entry.attributes and entry.attributes.rotation:
        x, y, w, h = bbox
        return rotated_by([x, y, x + w, y + h], entry.attributes.rotation)
    if len(bbox) == 4:
        refuse_loose_angle(entry)
    if not bbox and polygons is None:
        raise ValueError('there is no bbox, poly, rbox or segmentation')
    return box


FORMAT = Format('JSON', ('coco', 'yolo'), RESULTS, ('.json',), _holds, _read)
