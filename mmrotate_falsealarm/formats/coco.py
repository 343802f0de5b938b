"""COCO's annotation file."""

# No postponed annotations here: msgspec reads the types of the fields at run time.
import json
import math
import re
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from typing import Any, Dict, Iterable, List, Optional, Sequence, Set, Tuple, Union

import msgspec
import numpy as np

from ..data.columns import Images, as_objects, numbered
from ..data.names import class_key
from ..files.json_xml import decode_json, has_keys
from ..files.source import Source, single_file
from ..geometry.masks import is_outline, parts_of
from ..messages import InputError, at, some
from .boxes import outline, rotated_by
from .collector import REGION, Collector, attribute_columns, is_set, polygon_of
from .reader import LABELS, Format, ParsedInput, Reading

Id = Union[int, str, float]
_FIRST_ANNOTATIONS = 200
_GAP = re.compile(r'[\s,]*')
_VALUES = 'area', 'crowd', 'ignored', 'difficult'


class _Image(msgspec.Struct):
    id: Id
    file_name: Optional[str] = None
    width: Any = None
    height: Any = None
    video_id: Any = None
    frame_id: Optional[int] = None
    neg_category_ids: Any = None  # Only LVIS has them.


class _Video(msgspec.Struct):
    id: Id
    name: Any = None
    fps: Optional[float] = None


class _Category(msgspec.Struct):
    id: Id
    name: Union[str, int]


class Entry(msgspec.Struct, gc=False, kw_only=True):
    """What annotations and results share. Its boxes are tuples, because Python's garbage collector
    would go through a million lists again and again."""

    image_id: Id
    bbox: Optional[Tuple[float, ...]] = None
    poly: Optional[Tuple[float, ...]] = None
    rbox: Optional[Tuple[float, ...]] = None
    obb: Optional[Tuple[float, ...]] = None
    angle: Any = 0
    rotation: Any = 0
    theta: Any = 0


class _Box(Entry, gc=False):
    category_id: Id
    attributes: Any = None
    area: Optional[float] = None
    iscrowd: Any = 0
    is_crowd: Any = 0
    ignore: Any = 0
    difficult: Any = None


class _Annotation(_Box, gc=False):
    segmentation: Any = None


def _file_of(annotation: type, further: Sequence[str]) -> Any:
    """The further fields get names of their own, as theirs may be anything."""
    names = {f'own_{k}': name for k, name in enumerate(further)}
    own = [(name, Any, None) for name in names]
    annotation = msgspec.defstruct(
        'Annotation', own, bases=(annotation,), rename=names, kw_only=True
    )
    fields = {
        'images': _Image,
        'videos': _Video,
        'categories': _Category,
        'annotations': annotation,
    }
    lists: Any = [(name, List[entry], []) for name, entry in fields.items()]  # type: ignore[valid-type]
    return msgspec.defstruct('File', lists)


def _further_fields(source: Source, reading: Reading) -> List[str]:
    """Those that the first annotations have, and those that an option names."""
    text, names = source.text(source.files[0]), {}
    found = re.search(r'"annotations"\s*:\s*\[', text)
    place, decoder = found.end() if found else len(text), json.JSONDecoder()
    with suppress(ValueError, AttributeError, RecursionError):  # The list ends, or is damaged.
        for _ in range(_FIRST_ANNOTATIONS):
            entry, place = decoder.raw_decode(text, _GAP.match(text, place).end())  # type: ignore[union-attr]
            names.update({k: v for k, v in entry.items() if not isinstance(v, (list, dict))})
    listed = dict.fromkeys([*names, *sorted(reading.named_columns)])
    return [name for name in listed if name not in (*_Annotation.__struct_fields__, 'id')]


def _attributes(entries: List[Any], further: List[str]) -> Dict[str, List[Any]]:
    by_row = {row: e.attributes for row, e in enumerate(entries) if type(e.attributes) is dict}
    columns = attribute_columns(by_row, len(entries))
    for k, name in enumerate(further):
        values = map(attrgetter(f'own_{k}'), entries)
        cells = [None if isinstance(value, (list, dict)) else value for value in values]
        if any(cell is not None for cell in cells):
            columns[name] = cells
    return {k: v for k, v in columns.items() if k not in ('rotation', 'difficult', 'ignore')}


def read_categories(path: str) -> Dict[Any, str]:
    """The names of a file's categories by their ids, in the file's order."""
    source, file = single_file(path, 'utf-8')
    layout = msgspec.defstruct('File', [('categories', List[_Category])])
    return _by_id(decode_json(source, file, layout).categories)


def _by_id(categories: Sequence[_Category]) -> Dict[Any, str]:
    return {plain_id(category.id): str(category.name).strip() for category in categories}


def plain_id(value: Id) -> Union[int, str]:
    if isinstance(value, float) and not value.is_integer():
        raise ValueError(f'expected a whole number as an id, found {value!r}')
    return int(value) if isinstance(value, float) else value


def _holds(source: Source) -> Optional[str]:
    return LABELS if len(source.files) == 1 and has_keys(source, 'images', 'annotations') else None


def _decoded(source: Source, reading: Reading, further: List[str]) -> Tuple[Any, Set[Id]]:
    """The file, and the ids of the categories that mark regions to ignore."""
    # Polygons are most of a COCO file, so they are not decoded where each bbox is enough.
    file, is_plain = source.files[0], reading.horizontal and not reading.masks
    data = decode_json(source, file, _file_of(_Box if is_plain else _Annotation, further))
    names = {category.id: str(category.name) for category in data.categories}
    regions = {
        k for k, name in names.items() if name == REGION or class_key(name) in reading.regions
    }
    if is_plain and not all(e.bbox and e.category_id not in regions for e in data.annotations):
        data = decode_json(source, file, _file_of(_Annotation, further))
    if any(image.neg_category_ids is not None for image in data.images):
        raise InputError(
            f'{file.name}: holds labels of LVIS, which are not scored. That benchmark does not '
            'label every class in every image, so right detections would count as false alarms.'
        )
    return data, regions


def _read(source: Source, reading: Reading) -> ParsedInput:
    source.limit_rows(b'{')
    file = source.files[0]
    further = _further_fields(source, reading)
    data, regions = _decoded(source, reading, further)
    flagged = (e for e in data.annotations if e.attributes or e.difficult is not None)
    columns = _VALUES if any(_flag(e, 'difficult') is not None for e in flagged) else _VALUES[:-1]
    with at(f'{file.name}, categories'):
        categories = _Numbers(data.categories, 'category_id', 'categories')
        names = list(_by_id(data.categories).values())
        collector = Collector(reading, columns, names)
    with at(f'{file.name}, images'):
        images = _Numbers(data.images, 'image_id', 'images')
        ids = [plain_id(image.id) for image in data.images]
    for img_id, image in zip(ids if len(set(map(type, ids))) == 1 else map(str, ids), data.images):
        collector.image(img_id, image.file_name, (image.width, image.height))

    def where(row: int) -> str:
        return f'{file.name}, annotations[{row}]'

    rows: List[Tuple[Any, ...]] = []
    try:
        for row, entry in enumerate(data.annotations):
            mask = getattr(entry, 'segmentation', None)
            is_bare = type(mask) is dict and not (
                entry.bbox or entry.poly or entry.rbox or entry.obb
            )
            if mask and (is_bare or (reading.masks and is_outline(mask))):
                collector.add_mask(row, mask, is_bare)
            if entry.category_id in regions and isinstance(mask, list) and is_outline(mask):
                parts = (part for part in parts_of(mask) if np.size(part) > 4)
                collector.add_polygon(row, list(map(polygon_of, parts)))
            box = [0] * 4 if is_bare and mask else _box(entry, reading)
            rows.append(
                (images[entry.image_id], names[categories[entry.category_id]], box, *_values(entry))
            )
    except (TypeError, ValueError, OverflowError):
        with at(where(row)):
            raise
    image, name, boxes, *values = ([row[k] for row in rows] for k in range(3 + len(_VALUES)))
    collector.add_all(image, name, boxes, **dict(zip(_VALUES, values)))
    about: Dict[str, Any] = dict(
        in_label_order=True, categories=_by_id(data.categories), box_format='xywh'
    )
    parsed = collector.parsed(where=where, **about)
    objects = parsed.boxes.with_attributes(_attributes(data.annotations, further))
    return replace(parsed, images=_with_frames(parsed.images, data), boxes=objects)


def _with_frames(images: Images, data: Any) -> Images:
    """COCO-VID lists every frame of its videos."""
    if not data.images or any(i.video_id is None or i.frame_id is None for i in data.images):
        return images
    videos = {str(video.id): video for video in data.videos}
    has_names = len({video.name for video in videos.values()} - {None}) == len(videos)
    listed = [videos.get(str(i.video_id)) or _Video(i.video_id) for i in data.images]
    names = as_objects([str((has_names and video.name) or video.id) for video in listed])
    number, frame = numbered(names, {}), np.array([i.frame_id for i in data.images], float)
    return images.with_columns(
        video=names,
        frame=frame,
        frames=np.bincount(number)[number].astype(float),
        fps=np.array([video.fps for video in listed], float),
        first_frame=np.full(len(images), np.nan if frame.min() else 0),
    )


def _flag(entry: _Box, name: str) -> Any:
    """CVAT and Datumaro keep further fields among the attributes."""
    value = getattr(entry, name)
    return entry.attributes.get(name, value) if isinstance(entry.attributes, dict) else value


def _values(entry: _Box) -> Tuple[float, ...]:
    """Those of _VALUES."""
    area = math.nan if entry.area is None else entry.area
    if not (entry.iscrowd or entry.is_crowd or entry.ignore or entry.difficult or entry.attributes):
        return area, 0, 0, 0
    crowd = is_set(entry.iscrowd) or is_set(entry.is_crowd)
    return area, crowd, is_set(_flag(entry, 'ignore')), is_set(_flag(entry, 'difficult'))


def refuse_loose_angle(entry: Entry) -> None:
    """For an entry whose shape is a bbox of four numbers."""
    for name in ('angle', 'rotation', 'theta'):
        if getattr(entry, name):
            raise ValueError(
                f'{name} turns the bbox, and its unit and direction are not known. Write the box '
                'as rbox: cx cy w h radians'
            )


class _Numbers(Dict[Id, int]):
    """The place of each image or category by its id, whether that is a number or text."""

    def __init__(self, entries: Sequence[Any], key: str, listed_in: str) -> None:
        self._key, self._listed_in = key, listed_in
        self._by_text: Dict[str, int] = {}
        for number, entry in enumerate(entries):
            if self._by_text.setdefault(str(plain_id(entry.id)), number) != number:
                raise ValueError(f'the id {entry.id!r} is repeated')

    def __missing__(self, value: Id) -> int:
        if (wanted := str(plain_id(value))) not in self._by_text:
            known = some(list(self._by_text))
            raise ValueError(f'{self._key} {wanted} is not in {self._listed_in} ({known})')
        return self.setdefault(value, self._by_text[wanted])


def box_of(entry: Dict[str, Any]) -> Sequence[float]:
    return _box(msgspec.convert(entry, _Annotation, strict=False), Reading())


def _flat(part: Sequence[Any]) -> Iterable[Any]:
    return chain.from_iterable(part) if part and isinstance(part[0], list) else part


def _box(entry: _Box, reading: Reading) -> Sequence[float]:
    """The most exact shape that an annotation states."""
    bbox = box = entry.bbox or ()
    if len(bbox) == 4 and reading.horizontal and reading.as_pycocotools:
        return bbox[0], bbox[1], bbox[0] + bbox[2], bbox[1] + bbox[3]
    if entry.poly:
        return outline(entry.poly, reading)
    if entry.rbox or entry.obb or len(bbox) in (5, 8):
        box = entry.rbox or entry.obb or bbox
    elif len(bbox) == 4:
        box = bbox[0], bbox[1], bbox[0] + bbox[2], bbox[1] + bbox[3]
        attributes = entry.attributes if isinstance(entry.attributes, dict) else {}
        if degrees := float(attributes.get('rotation') or 0):
            return rotated_by(box, degrees)
    polygons = getattr(entry, 'segmentation', None)
    if (not box or (len(box) == 4 and not reading.horizontal)) and isinstance(polygons, list):
        points = [float(value) for part in parts_of(polygons) for value in _flat(part)]
        if len(points) > 4:
            return outline(points, reading)
    if len(box) == 4 and (entry.angle or entry.rotation or entry.theta):
        refuse_loose_angle(entry)
    if len(box) not in (4, 5, 8):
        raise ValueError(f'bbox must have 4, 5 or 8 numbers, found {len(box)}')
    return box


FORMAT = Format(
    'COCO JSON',
    ('coco',),
    LABELS,
    ('.json',),
    _holds,
    _read,
    "COCO's results are a list, with scores.",
    edited_as='coco',
    has_masks=True,
)
