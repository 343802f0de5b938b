"""COCO-style JSON: annotation files, and ``.bbox.json`` results from COCO tools and MMRotate."""

from __future__ import annotations

import json
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np

from ..boxes import Dataset, bad_boxes, join_boxes
from ..files import whole
from ..options import InputError, some
from .contents import Contents, number_ids
from .source import Source, SourceLike, as_source


def read_json(source: Source) -> Any:
    try:
        return json.loads(source.text(source.files[0]))
    except json.JSONDecodeError as error:
        raise source.files[0].error(error.lineno, f'not valid JSON: {error.msg}') from None
    except RecursionError:
        raise InputError(f'{source.path}: nested too deeply to be labels or results') from None


def read_coco_labels(
    source: SourceLike, *, horizontal: bool = False, encoding: str = 'utf-8', data: Any = None
) -> Contents:
    """Read an annotation file. ``iscrowd`` and ``ignore`` mark ignored boxes.

    Args:
        horizontal: Use each ``bbox``, even where there is a polygon in ``segmentation``.
        data: The file's JSON, if it is already parsed.
    """
    source = as_source(source, encoding)
    data = read_json(source) if data is None else data
    with _entries(source, data, 'images') as entries:
        images = _unique([(_id(e['id']), str(e.get('file_name', e['id']))) for e in entries])
    with _entries(source, data, 'categories') as entries:
        categories = _unique([(_id(e['id']), _name(e['name'])) for e in entries])
    image_number = {str(img_id): n for n, img_id in enumerate(images)}
    class_number = {str(category): n for n, category in enumerate(categories)}
    rows, boxes = [], []
    with _entries(source, data, 'annotations') as entries:
        for entry in entries:
            image = _listed(image_number, entry, 'image_id', 'images')
            label = _listed(class_number, entry, 'category_id', 'categories')
            rows.append((image, label, any(int(entry.get(k) or 0) for k in ('iscrowd', 'ignore'))))
            boxes.append(_box(entry, horizontal))
    image_column, labels, ignored = np.array(rows, np.int64).reshape(-1, 3).T
    return Contents(
        'COCO labels',
        list(images),
        image_column,
        _stack(boxes, f'{source.path}, annotations'),
        labels,
        list(categories.values()),
        ignored=ignored.astype(bool),
        file_names=list(images.values()),
        category_ids=list(categories),
    )


def read_coco_results(source: SourceLike, *, encoding: str = 'utf-8', data: Any = None) -> Contents:
    """Read a list of ``image_id``, ``category_id``, ``bbox`` and ``score``.

    The labels are the ``category_id`` values, unless every entry has a ``category_name``.
    """
    source = as_source(source, encoding)
    data = read_json(source) if data is None else data
    images, labels, names, scores, boxes = [], [], [], [], []
    with _entries(source, {'results': data}, 'results') as entries:
        for entry in entries:
            if 'poly' in entry and 'bbox' not in entry:
                raise ValueError("no 'bbox'; from YOLO, use save_txt=True and save_conf=True")
            images.append(_id(entry['image_id']))
            labels.append(np.int32(_whole_number(entry['category_id'])))
            names.append(entry.get('category_name'))
            scores.append(_number(entry['score']))
            if not np.isfinite(scores[-1]):
                raise ValueError('the score is not a finite number')
            boxes.append(_box(entry, horizontal=False))
    ids: dict[Any, int] = {}
    classes: dict[str, int] = {}
    named = all(isinstance(name, str) for name in names)
    return Contents(
        'JSON results',
        image=number_ids(images, ids),
        ids=list(ids),
        boxes=_stack(boxes, f'{source.path}, results'),
        labels=number_ids(names, classes) if named else np.array(labels, np.int64),
        classes=list(classes) if named else None,
        scores=_in_own_precision(np.array(scores, np.float64)),
    )


def name_categories(results: Contents, truth: Contents) -> None:
    """Give results the classes of the COCO file whose ``category_id`` values they use."""
    used, ids = set(np.unique(results.labels).tolist()), truth.category_ids or []
    number = {str(category): n for n, category in enumerate(ids)}
    if 0 in used and '0' not in number:  # DOTAMetric writes labels, which count from 0.
        results.notes.append('category_id is read as a label, from 0: no category has the id 0.')
        return
    if '0' not in number and results.boxes.shape[1] > 4 and max(used, default=0) < len(ids):
        results.notes.append('category_id is read as the id of a category, not as a label from 0.')
    labels = [number.get(str(category), -1) for category in sorted(used)]
    results.labels = np.array(labels, np.int64)[np.searchsorted(sorted(used), results.labels)]
    results.classes = truth.classes


def write_bbox_json(data: Dataset, path: str | Path) -> None:
    """Write detections as DOTAMetric does, with the label as ``category_id``.

    Horizontal boxes, which DOTAMetric lacks, take COCO's ``x y w h`` and a ``category_name``.
    """
    image, boxes, labels, scores = data.detections
    horizontal = boxes.shape[1] == 4
    if horizontal:
        boxes = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    entries = [
        {'image_id': data.ids[i], 'bbox': box, 'score': score, 'category_id': label}
        for i, box, score, label in zip(*(c.tolist() for c in (image, boxes, scores, labels)))
    ]
    for entry in entries if horizontal else ():
        entry['category_name'] = data.classes[entry['category_id']]
    with whole(path) as draft:
        draft.write_text(json.dumps(entries), 'utf-8')


@contextmanager
def _entries(source: Source, data: Any, key: str) -> Iterator[Iterator[dict[str, Any]]]:
    """Iterate over a list in the file, and name the entry in any error that it causes."""
    entries = data.get(key) if isinstance(data, dict) else None
    if not isinstance(entries, list):
        raise InputError(f'{source.path}: expected a list of {key}')
    place = key

    def each() -> Iterator[dict[str, Any]]:
        nonlocal place
        for number, entry in enumerate(entries):
            place = f'{key}[{number}]'
            if not isinstance(entry, dict):
                raise ValueError(f'expected an object, found {str(entry)[:60]}')
            yield entry
        place = key

    try:
        yield each()
    except KeyError as error:
        raise InputError(f'{source.path}, {place}: {error} is missing') from None
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f'{source.path}, {place}: {error}') from None


def _id(value: Any) -> str | int:
    return value if isinstance(value, str) else _whole_number(value)


def _name(value: Any) -> str:
    if value is None or not str(value).strip():
        raise ValueError('the name is empty')
    return str(value).strip()


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f'expected a number, found {json.dumps(value)[:60]}') from None


def _whole_number(value: Any) -> int:
    if value is None or not float(value).is_integer():
        raise ValueError(f'expected a whole number as an id, found {value!r}')
    return value if type(value) is int else int(float(value))


def _unique(pairs: list[tuple[Any, str]]) -> dict[Any, str]:
    by_id: dict[Any, str] = {}
    for key, value in pairs:
        if key in by_id:
            raise ValueError(f'the id {key!r} is repeated')
        by_id[key] = value
    return by_id


def _listed(numbers: dict[str, int], entry: dict[str, Any], key: str, where: str) -> int:
    wanted = str(_id(entry[key]))
    if wanted not in numbers:
        raise ValueError(f'{key} {wanted} is not in {where} ({some(list(numbers))})')
    return numbers[wanted]


def _box(entry: dict[str, Any], horizontal: bool) -> list[float]:
    bbox, polygons = entry.get('bbox') or [], entry.get('segmentation')
    use_polygon = len(bbox) == 0 or (len(bbox) == 4 and not horizontal)
    if use_polygon and isinstance(polygons, list) and any(polygons):
        return _quad(polygons if isinstance(polygons[0], list) else [polygons])
    box = [_number(value) for value in entry['bbox']]
    if len(box) not in (4, 5, 8):
        raise ValueError(f'bbox must have 4, 5 or 8 numbers, found {len(box)}')
    return [box[0], box[1], box[0] + box[2], box[1] + box[3]] if len(box) == 4 else box


def _quad(polygons: list[list[float]]) -> list[float]:
    """A quad as it is. Any other outline becomes its smallest rectangle, as in MMRotate."""
    flat = [_number(value) for polygon in polygons for value in polygon]
    if len(flat) == 8 or (len(flat) == 10 and flat[:2] == flat[8:]):
        return flat[:8]
    if len(flat) % 2 or not np.isfinite(flat).all():
        raise ValueError('segmentation must hold pairs of finite numbers')
    from scipy.spatial import ConvexHull

    points = np.array(flat).view(np.complex128)
    hull = points
    if len(points) > 4:  # 'QJ' lets a flat outline through.
        hull = points[ConvexHull(np.reshape(flat, (-1, 2)), qhull_options='QJ').vertices]
    # One side of the smallest rectangle lies along an edge of the hull.
    turns = np.exp(1j * np.angle(np.roll(hull, 1) - hull))
    turned = hull / turns[:, None]
    best = (np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1)).argmin()
    x, y = turned[best].real, turned[best].imag
    xs, ys = [x.min(), x.max(), x.max(), x.min()], [y.min(), y.min(), y.max(), y.max()]
    return ((np.array(xs) + 1j * np.array(ys)) * turns[best]).view(np.float64).tolist()


def _stack(boxes: Sequence[list[float]], where: str) -> np.ndarray:
    """Boxes of any widths as one array, in their order."""
    widths = np.array([len(box) for box in boxes], np.int64)
    groups = [np.flatnonzero(widths == width) for width in np.unique(widths)]
    arrays = [np.array([boxes[row] for row in rows.tolist()]) for rows in groups]
    for rows, array in zip(groups, arrays):
        if bad := bad_boxes(array):
            raise InputError(f'{where}[{rows[bad[0].argmax()]}]: the box {bad[1].split(",")[0]}')
    return join_boxes(arrays)[np.argsort(widths, kind='stable')]


def _in_own_precision(scores: np.ndarray) -> np.ndarray:
    """JSON widens a model's float32 0.7 to 0.699999988, which has to pass a threshold of 0.7."""
    with np.errstate(over='ignore'):
        narrow = scores.astype(np.float32)
    return narrow if (narrow == scores).all() else scores
