"""A JSON list of detections, as COCO's tools, MMRotate and Ultralytics write it."""

# No postponed annotations here: msgspec reads the types of the fields at run time.
import json
from itertools import chain
from operator import attrgetter
from typing import Any, Dict, List, Optional, Sequence, Tuple

import msgspec
import numpy as np

from ..data.names import MAX_CLASSES
from ..data.tables import Boxes, Dataset, Images, numbered
from ..files.outputs import PathLike, whole
from ..files.source import Source, SourceLike
from ..messages import InputError
from .coco import Id, plain_id
from .contents import RESULTS, Contents, Format, Reading, assemble, in_own_precision, rotated_by
from .documents import at, decode_json, first_text
from .opening import opened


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


def read_coco_results(source: SourceLike, *, encoding: str = 'utf-8') -> Contents:
    """Read a list of ``image_id``, ``category_id``, ``bbox`` and ``score``.

    The labels are the ``category_id`` values, unless every entry has a ``category_name``.
    """
    return _read(opened(source, encoding), Reading(RESULTS))


def _holds(source: Source) -> Optional[str]:
    return RESULTS if len(source.files) == 1 and first_text(source).startswith('[') else None


def _read(source: Source, reading: Reading) -> Contents:
    source.limit_rows(b'{')
    name = source.files[0].name
    entries = decode_json(source, source.files[0], List[_Detection], 'results')

    def where(row: int) -> str:
        return f'{name}, results[{row}]'

    def column(field: str) -> List[Any]:
        return list(map(attrgetter(field), entries))

    shapes = column('bbox')
    is_plain = all(shapes) and not any(
        e.poly or e.rbox or e.attributes or e.segmentation for e in entries
    )
    if not is_plain:
        shapes = [_shape(entry, where(row)) for row, entry in enumerate(entries)]
    widths = np.fromiter(map(len, shapes), np.int64, len(shapes))
    flat = np.fromiter(chain.from_iterable(shapes), np.float64, int(widths.sum()))
    coords, point, unit = assemble(flat, widths, reading, where, xywh=True)
    scores = np.array(column('score'), np.float64)
    if not np.isfinite(scores).all():
        raise InputError(
            f'{where(int(np.isfinite(scores).argmin()))}: the score is not a finite number'
        )

    first = entries[0] if entries else _Detection(0, 0, 0)
    # Ultralytics' image_id is the number in the file's name, so that name is the safer of the two.
    file_names = column('file_name') if first.file_name else [None]
    ids: Dict[Any, int] = {}
    image = numbered(file_names if all(file_names) else column('image_id'), ids)
    with at(f'{name}, image_id'):
        images = Images.of([plain_id(img_id) for img_id in ids])
        if len(set(map(type, images.ids))) > 1:
            images = Images.of(list(map(str, images.ids)))
    classes: Dict[str, int] = {}
    class_names = column('category_name') if first.category_name else [None]
    with at(f'{name}, category_id'):
        labels = (
            numbered(class_names, classes)
            if all(class_names)
            else np.array(column('category_id'), np.int64)
        )
        if len(classes) > MAX_CLASSES or abs(labels).max(initial=0) >= 2**31:
            raise ValueError('there are too many classes, or an id is too large')
    by_yolo = bool(first.file_name or first.poly)
    return Contents(
        images,
        Boxes(image, coords, labels.astype(np.int32), in_own_precision(scores), point=point),
        list(classes) or None,
        angles=unit,
        xywh=True,
        first_number=1 if by_yolo else None,
        from_ultralytics=by_yolo and bool(first.rbox or not first.poly),  # yolov5_obb is another.
        origins=dict.fromkeys(classes, name),
    )


def _shape(entry: _Detection, place: str) -> Sequence[float]:
    """The most exact shape that an entry states."""
    with at(place):
        if entry.poly or entry.rbox:
            shape, length = (entry.poly, 8) if entry.poly else (entry.rbox or (), 5)
            if len(shape) != length:
                raise ValueError(f'expected 8 numbers in poly or 5 in rbox, found {len(shape)}')
            return shape
        polygons, bbox = entry.segmentation, entry.bbox or ()
        if (
            len(bbox) in (0, 4)
            and isinstance(polygons, list)
            and len(polygons) == 1
            and len(polygons[0]) == 8
        ):
            return [float(value) for value in polygons[0]]
        if len(bbox) == 4 and entry.attributes and entry.attributes.rotation:
            x, y, w, h = bbox
            return rotated_by([x, y, x + w, y + h], entry.attributes.rotation)
        if not bbox:
            raise ValueError('there is no bbox, poly or rbox. Masks are not scored.')
        return bbox


def write_bbox_json(data: Dataset, path: PathLike, category_ids: Optional[Dict[str, Any]]) -> None:
    """Write detections, with horizontal boxes as COCO's ``x y w h``.

    Args:
        category_ids: Of the classes in a COCO file. Without them, ``category_id`` is the label, as
            DOTAMetric writes it, and horizontal boxes get a ``category_name`` too.
    """
    found, entries = data.detections, []
    boxes, horizontal = found.coords, found.coords.shape[1] == 4
    if horizontal:
        boxes = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    ids = {name: k for k, name in enumerate(data.classes)} if category_ids is None else category_ids
    for image, box, score, label in zip(
        *(c.tolist() for c in (found.image, boxes, found.scores, found.label))
    ):
        if 0 <= label < len(data.classes) and (name := data.classes[label]) in ids:
            entry = {'image_id': data.images.ids[image], 'bbox': box, 'score': score}
            named = {'category_name': name} if horizontal and category_ids is None else {}
            entries.append({**entry, 'category_id': ids[name], **named})
    with whole(path) as draft:
        draft.write_text(json.dumps(entries), 'utf-8')


FORMAT = Format('JSON', ('.json',), _holds, _read)
