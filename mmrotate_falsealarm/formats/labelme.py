"""The JSON of LabelMe and X-AnyLabeling: a file for each image."""

# No postponed annotations here: msgspec reads the types of the fields at run time.
import math
from pathlib import Path
from typing import Any, Dict, List, Optional, Tuple, Union

import msgspec

from ..data.names import split_file_name
from ..files.source import Source
from ..messages import note
from .contents import (
    EITHER,
    RESULTS,
    Collector,
    Contents,
    Format,
    Reading,
    is_set,
    one_for_each_image,
    outline,
    upright,
)
from .documents import at, decode_json, first_text


class _Shape(msgspec.Struct):
    label: Union[str, int]
    points: List[Tuple[float, float]]
    shape_type: Optional[str] = None
    flags: Optional[Dict[str, Any]] = None
    difficult: Any = None
    score: Optional[float] = None


class _File(msgspec.Struct):
    shapes: List[_Shape]
    imagePath: Optional[str] = None
    imageWidth: Any = None
    imageHeight: Any = None


def _holds(source: Source) -> Optional[str]:
    is_object = first_text(source).startswith('{')
    return (
        EITHER
        if is_object and any('"shapes"' in text for text in source.pieces(source.files[0]))
        else None
    )


def _read(source: Source, reading: Reading) -> Contents:
    scored, undecided = reading.holds == RESULTS, 0
    collector = Collector(reading, ['score'] if scored else ['difficult', 'crowd', 'ignored'])
    for file in one_for_each_image(source):
        data = decode_json(source, file, _File)
        path = Path(file.name).parent / (data.imagePath or '').replace('\\', '/')
        is_own = split_file_name(path.name)[1] == file.stem
        image = collector.image(
            file.stem, path if is_own else None, (data.imageWidth, data.imageHeight)
        )
        for number, shape in enumerate(data.shapes):
            flags = shape.flags or {}
            if flags.get('false_alarm') and not scored:  # From --labelme, and not yet made a label.
                undecided += 1
                continue
            with at(f'{file.name}, shapes[{number}]') as place:
                if shape.shape_type in ('line', 'linestrip'):
                    collector.pass_over_line(str(shape.label), place)
                    continue
                if scored and shape.score is None:
                    raise ValueError(
                        'there is no score, so this file holds labels, not predictions'
                    )
                crowd = is_set(flags.get('iscrowd'))
                collector.add(
                    image,
                    str(shape.label),
                    _box(shape, reading),
                    place,
                    score=shape.score or 0,
                    difficult=is_set(shape.difficult) or is_set(flags.get('difficult')),
                    crowd=crowd,
                    ignored=crowd or is_set(flags.get('ignore')),
                )
    notes = [note('flagged_shapes', count=undecided)] if undecided else []
    return collector.contents(omits_empty=True, notes=notes)


def _box(shape: _Shape, reading: Reading) -> List[float]:
    kind, points = (shape.shape_type or 'polygon').lower(), shape.points
    flat = [value for point in points for value in point]
    if kind == 'point' and len(points) == 1:
        return flat
    if kind in ('rectangle', 'mask') and len(points) in (2, 4):
        return upright(flat)
    if kind == 'circle' and len(points) == 2:  # Its centre, and a point on its rim.
        (x, y), radius = points[0], math.dist(*points)
        return [x - radius, y - radius, x + radius, y + radius]
    if kind in ('polygon', 'rotation', 'quadrilateral', 'oriented_rectangle'):
        return outline(flat, reading)
    raise ValueError(
        f'a {kind} of {len(points)} points is not read. Draw a rectangle, rotation, polygon, '
        'circle or point in its place.'
    )


FORMAT = Format('LabelMe', ('.json',), _holds, _read)
