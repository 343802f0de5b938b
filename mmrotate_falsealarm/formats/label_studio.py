"""Label Studio's JSON export: a list of tasks, whose shapes are in per cent of the image."""

# No postponed annotations here: msgspec reads the types of the fields at run time.
import cmath
import math
import re
from base64 import urlsafe_b64decode
from typing import Any, Dict, List, Optional
from urllib.parse import unquote

import msgspec

from ..data.names import split_file_name
from ..files.json_xml import decode_json, first_text
from ..files.source import Source
from ..messages import InputError, at, note
from .boxes import ellipse, ids_of_files, outline
from .collector import Collector, Part, polygon_of
from .reader import LABELS, Format, ParsedInput, Reading

# Answers about an image or a shape, which have no place of their own.
_WITHOUT_PLACE = ('choices', 'taxonomy', 'textarea', 'rating', 'number', 'datetime', 'relation')
_SHAPES = ('rectangle', 'polygon', 'ellipse', 'keypoint')


class _Region(msgspec.Struct):
    type: str
    id: Any = None
    value: Dict[str, Any] = {}
    original_width: Optional[float] = None
    original_height: Optional[float] = None


class _Annotation(msgspec.Struct):
    result: List[_Region] = []
    was_cancelled: bool = False
    ground_truth: bool = False


class _Task(msgspec.Struct):
    data: Dict[str, Any]
    annotations: List[_Annotation] = []


def _holds(source: Source) -> Optional[str]:
    text = first_text(source)
    if len(source.files) > 1 or not text.startswith('['):
        return None
    if '"annotation_id"' in text and '"annotator"' in text:
        raise InputError(f"{source.path}: is Label Studio's JSON-MIN. Export the project as JSON.")
    is_task = '"annotations"' in text and re.search(r'"(data|result)"\s*:', text)
    return LABELS if is_task else None


def _read(source: Source, reading: Reading) -> ParsedInput:
    source.limit_rows(b'"value"')
    file, collector, done = source.files[0], Collector(reading), {}
    tasks = decode_json(source, file, List[_Task])
    for number, task in enumerate(tasks):
        with at(f'{file.name}, task {number + 1}'):
            if annotation := _annotation_of(task):
                done[number] = _image_name(task.data), annotation.result
    with at(file.name):
        ids = ids_of_files([name for name, _ in done.values()])
    for img_id, (name, regions) in zip(ids, done.values()):
        placed = [region for region in regions if region.type not in _WITHOUT_PLACE]
        size = (placed[0].original_width, placed[0].original_height) if placed else (0, 0)
        image = collector.image(img_id, name, size)
        # With a separate <Labels> tag, a shape and its class are two results with one id.
        classes = {r.id: r.value.get('labels') for r in placed if r.type == 'labels'}
        shapes = [region for region in placed if region.type != 'labels']
        if classes.keys() - {region.id for region in shapes}:
            raise InputError(f'{file.name}, image {name!r}: some labels belong to no shape')
        for region in shapes:
            with at(f'{file.name}, image {name!r}, {region.type}') as place:
                box = _box(region, reading)
                names = region.value.get(region.type) or classes.get(region.id) or []
                if len(names) != 1:
                    raise ValueError(f'expected one label, found {names}')
                collector.add_parts(
                    image, [_part(region, Part(str(names[0]), box, place, {}), reading)]
                )
    undone = len(tasks) - len(done)
    return collector.parsed([note('tasks_undone', count=undone)] if undone else [])


def _annotation_of(task: _Task) -> Optional[_Annotation]:
    done = [annotation for annotation in task.annotations if not annotation.was_cancelled]
    done = [annotation for annotation in done if annotation.ground_truth] or done
    if len(done) > 1:
        raise ValueError(
            f'it has {len(done)} annotations. Mark one as the ground truth, or delete the others'
        )
    return done[0] if done else None


def _image_name(data: Dict[str, Any]) -> str:
    names = [_path_in(value) for value in data.values() if isinstance(value, str)]
    names = [name for name in names if split_file_name(name)[2]] or names
    if len(names) != 1:
        raise ValueError(f'expected the address of one image in its data, found {len(names)}')
    # Label Studio puts eight random characters before the name of an upload.
    return re.sub(r'^(?:.*/)?upload/(?:\d+/)?(?:[0-9a-f]{8}-)?', '', names[0])


def _path_in(address: str) -> str:
    """Local files, uploads and cloud storage each have the path in a parameter of their own."""
    path, _, query = address.partition('?')
    key, _, value = query.partition('&')[0].partition('=')
    if key == 'fileuri':
        return urlsafe_b64decode(unquote(value)).decode()
    return unquote(value if key in ('d', 'filepath') else path)


def _points(region: _Region) -> List[float]:
    across, down = (region.original_width or 0) / 100, (region.original_height or 0) / 100
    return [end for x, y in region.value['points'] for end in (x * across, y * down)]


def _part(region: _Region, part: Part, reading: Reading) -> Part:
    if not region.type.startswith('polygon'):
        return part
    points = _points(region)
    return part._replace(mask=points if reading.masks else None, shape=lambda: polygon_of(points))


def _box(region: _Region, reading: Reading) -> List[float]:
    kind, value = region.type.replace('labels', ''), region.value
    if kind not in _SHAPES:
        raise ValueError('this shape is not read. Draw a rectangle, polygon, ellipse or key point')
    if not (region.original_width and region.original_height):
        raise ValueError('original_width and original_height are missing')
    across, down = region.original_width / 100, region.original_height / 100
    if kind == 'polygon':
        return outline(_points(region), reading)
    x, y, degrees = value['x'] * across, value['y'] * down, float(value.get('rotation') or 0)
    if kind == 'keypoint':
        return [x, y]
    if kind == 'ellipse':
        return ellipse(x, y, value['radiusX'] * across, value['radiusY'] * down, degrees, reading)
    width, height = value['width'] * across, value['height'] * down
    if degrees % 360 == 0:
        return [x, y, x + width, y + height]
    turn = cmath.rect(1, math.radians(degrees))  # About the first corner, not the centre.
    points = (
        complex(x, y) + step * turn for step in (0, width, complex(width, height), height * 1j)
    )
    return [end for point in points for end in (point.real, point.imag)]


FORMAT = Format(
    'Label Studio', ('label-studio',), LABELS, ('.json',), _holds, _read, has_masks=True
)
