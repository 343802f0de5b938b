"""A JSON list of detections, as COCO's tools, MMRotate and Ultralytics write it."""

# No postponed annotations here: msgspec reads the types of the fields at run time.
import json
import re
from itertools import chain
from operator import attrgetter
from typing import Any, Dict, List, Optional, Sequence, Tuple

import msgspec
import numpy as np

from ..data.columns import Boxes, Dataset, Images, numbered
from ..data.names import MAX_CLASSES
from ..files.outputs import PathLike, atomic
from ..files.source import Source
from ..geometry.shapes import to_xywh
from ..messages import InputError
from .boxes import assemble, mask_columns, rotated_by
from .coco import Id, plain_id, refuse_loose_angle
from .collector import narrowed
from .json_xml import at, decode_json, first_text
from .reader import RESULTS, Format, ParsedInput, Reading


class _Attributes(msgspec.Struct, gc=False):
    rotation: Optional[float] = None


class _Detection(msgspec.Struct, gc=False):
    image_id: Id
    category_id: int
    score: float
    # Tuples, because Python's garbage collector would go through a million lists again and again.
    bbox: Optional[Tuple[float, ...]] = None
    poly: Optional[Tuple[float, ...]] = None
    rbox: Optional[Tuple[float, ...]] = None
    file_name: Optional[str] = None
    category_name: Optional[str] = None
    attributes: Optional[_Attributes] = None
    segmentation: Any = None
    obb: Optional[Tuple[float, ...]] = None
    angle: Any = 0
    rotation: Any = 0
    theta: Any = 0


def _holds(source: Source) -> Optional[str]:
    is_list = re.match(r'(?s)\[\s*(\]|\{.*"(image_id|category_id|score)")', first_text(source))
    return RESULTS if len(source.files) == 1 and is_list else None


def _read(source: Source, reading: Reading) -> ParsedInput:
    source.limit_rows(b'{')
    name = source.files[0].name
    entries = decode_json(source, source.files[0], List[_Detection])

    def where(row: int) -> str:
        return f'{name}, results[{row}]'

    shapes, of_masks = _column(entries, 'bbox'), {}
    if not all(shapes) or any(map(_has_other_shape, entries)):
        of_masks = _masks(entries, reading)
        shapes = [_shape(entry, where(row)) for row, entry in enumerate(entries)]
    widths = np.fromiter(map(len, shapes), np.int64, len(shapes))
    flat = np.fromiter(chain.from_iterable(shapes), np.float64, int(widths.sum()))
    coords, point, unit = assemble(flat, widths, reading, where, xywh=True)
    scores = np.array(_column(entries, 'score'), np.float64)
    if not (is_finite := np.isfinite(scores)).all():
        raise InputError(f'{where(int(is_finite.argmin()))}: the score is not a finite number')
    with at(f'{name}, image_id'):
        images, image = _images(entries)
    with at(f'{name}, category_id'):
        classes, labels = _classes(entries)
    first = entries[0] if entries else _Detection(0, 0, 0)
    by_yolo = bool(first.file_name or first.poly)
    return ParsedInput(
        images,
        Boxes(image, coords, labels, narrowed(scores), point=point, **of_masks),
        classes or None,
        angles=unit,
        xywh=True,
        first_number=1 if by_yolo else None,
        from_ultralytics=by_yolo and bool(first.rbox or not first.poly),  # yolov5_obb is another.
        origins=dict.fromkeys(classes, name),
    )


def _masks(entries: List[_Detection], reading: Reading) -> Dict[str, Any]:
    """Where every outline is a quad, those are rotated boxes, unless masks are asked for."""
    masks = _column(entries, 'segmentation')
    if not reading.masks and all(_is_quad(mask) for mask in masks if mask):
        return {}
    return mask_columns(masks, [not (e.bbox or e.poly or e.rbox or e.obb) for e in entries])


def _is_quad(mask: Any) -> bool:
    return (
        isinstance(mask, list)
        and len(mask) == 1
        and isinstance(mask[0], list)
        and len(mask[0]) == 8
    )


def _has_other_shape(e: _Detection) -> Any:
    return (
        e.poly
        or e.rbox
        or e.attributes
        or e.segmentation
        or e.obb
        or e.angle
        or e.rotation
        or e.theta
    )


def _column(entries: List[_Detection], field: str) -> List[Any]:
    return list(map(attrgetter(field), entries))


def _images(entries: List[_Detection]) -> Tuple[Images, np.ndarray]:
    # Ultralytics' image_id is the number in the file's name, so that name is the safer of the two.
    by_name = all(entry.file_name for entry in entries)
    known: Dict[Any, int] = {}
    image = numbered(_column(entries, 'file_name' if by_name else 'image_id'), known)
    ids = list(map(plain_id, known))
    return Images.of(list(map(str, ids)) if len(set(map(type, ids))) > 1 else ids), image


def _classes(entries: List[_Detection]) -> Tuple[List[str], np.ndarray]:
    names: Dict[str, int] = {}
    if all(entry.category_name for entry in entries):
        labels = numbered(_column(entries, 'category_name'), names)
    else:
        labels = np.array(_column(entries, 'category_id'), np.int64)
    if len(names) > MAX_CLASSES or abs(labels).max(initial=0) >= 2**31:
        raise ValueError('there are too many classes, or an id is too large')
    return list(names), labels.astype(np.int32)


def _shape(entry: _Detection, place: str) -> Sequence[float]:
    """The most exact shape that an entry states."""
    with at(place):
        if entry.poly or entry.rbox or entry.obb:
            shape, length = (entry.poly, 8) if entry.poly else (entry.rbox or entry.obb or (), 5)
            if len(shape) != length:
                raise ValueError(f'expected 8 numbers in poly or 5 in rbox, found {len(shape)}')
            return shape
        polygons, bbox = entry.segmentation, entry.bbox or ()
        if _is_quad(polygons) and len(bbox) in (0, 4):
            return [float(value) for value in polygons[0]]
        if len(bbox) == 4 and entry.attributes and entry.attributes.rotation:
            x, y, w, h = bbox
            return rotated_by([x, y, x + w, y + h], entry.attributes.rotation)
        if len(bbox) == 4:
            refuse_loose_angle(entry)
        if not (bbox or polygons):
            raise ValueError('there is no bbox, poly, rbox or segmentation')
        return bbox or (0, 0, 0, 0)  # The box around its mask comes later.


def write_results(data: Dataset, path: PathLike, category_ids: Optional[Dict[str, Any]]) -> None:
    """Write detections, with horizontal boxes as COCO's ``x y w h``, and with any masks.

    Args:
        category_ids: Of the classes in a COCO file. Without them, ``category_id`` is the label, as
            DOTAMetric writes it, and horizontal boxes get a ``category_name`` too.
    """
    detections, entries = data.detections, []
    boxes, horizontal = detections.coords, detections.coords.shape[1] == 4
    if horizontal:
        boxes = to_xywh(boxes)
    ids = {name: k for k, name in enumerate(data.classes)} if category_ids is None else category_ids
    columns = detections.image, boxes, detections.scores, detections.label, detections.masks
    for image, box, score, label, mask in zip(*(column.tolist() for column in columns)):
        if 0 <= label < len(data.classes) and (name := data.classes[label]) in ids:
            entry = {'image_id': data.images.ids[image], 'bbox': box, 'score': score}
            named = {'category_name': name} if horizontal and category_ids is None else {}
            if mask:
                counts = mask['counts']
                text = counts.decode() if isinstance(counts, bytes) else counts
                entry['segmentation'] = {'size': list(map(int, mask['size'])), 'counts': text}
            entries.append({**entry, 'category_id': ids[name], **named})
    with atomic(path) as draft:
        draft.write_text(json.dumps(entries), 'utf-8')


FORMAT = Format('JSON', ('.json',), _holds, _read)
