"""The JSON of LabelMe and X-AnyLabeling: a file for each image."""

# No postponed annotations here: msgspec reads the types of the fields at run time.
import base64
import io
import math
from functools import partial
from pathlib import Path
from typing import Any, Dict, List, Optional, Tuple, Union

import msgspec
import numpy as np

from ..data.names import split_file_name
from ..files.json_xml import decode_json, has_keys
from ..files.labelme_shapes import ERROR_FLAGS, LINES
from ..files.mask_planes import read_plane
from ..files.source import Source
from ..files.zones import drawn_shape
from ..geometry import drawn, masks
from ..geometry.spans import Spans, placed
from ..messages import at, note
from .boxes import outline, upright
from .collector import Collector, Part, is_set
from .reader import EITHER, RESULTS, Format, ParsedInput, Reading, one_for_each_image

_KNOWN_FLAGS = ('iscrowd', 'difficult', 'ignore', *ERROR_FLAGS)


class _Shape(msgspec.Struct):
    label: Union[str, int]
    points: List[Tuple[float, float]]
    shape_type: Optional[str] = None
    flags: Optional[Dict[str, Any]] = None
    attributes: Any = None  # X-AnyLabeling's.
    group_id: Any = None
    difficult: Any = None
    score: Optional[float] = None
    mask: Optional[str] = None  # A PNG file in Base64.


class _File(msgspec.Struct):
    shapes: List[_Shape]
    imagePath: Optional[str] = None
    imageWidth: Any = None
    imageHeight: Any = None


def _holds(source: Source) -> Optional[str]:
    return EITHER if has_keys(source, 'shapes') else None


def _read(source: Source, reading: Reading) -> ParsedInput:
    scored, undecided = reading.holds == RESULTS, 0
    collector = Collector(reading, ['score'] if scored else ['difficult', 'crowd', 'ignored'])
    for file in one_for_each_image(source):
        data = decode_json(source, file, _File)
        path = Path(file.name).parent / (data.imagePath or '').replace('\\', '/')
        stated = path if split_file_name(path.name)[1] == file.stem else None
        image = collector.image(file.stem, stated, (data.imageWidth, data.imageHeight))
        parts = []
        for number, shape in enumerate(data.shapes):
            if (shape.flags or {}).get('false_alarm') and not scored:
                undecided += 1  # It is from --labelme, and was not yet made a label.
                continue
            with at(f'{file.name}, shapes[{number}]') as place:
                if shape.shape_type in LINES and not reading.scores_masks:
                    collector.pass_over_line(str(shape.label), place)
                elif shape.label != '_background_':  # LabelMe's name for what is no object.
                    box, values = _box(shape, reading), _values(shape, scored)
                    mask = _mask(shape, box, reading)
                    part = Part(str(shape.label), box, place, values, shape.group_id, mask)
                    parts.append(part._replace(attributes=_attributes(shape), shape=_exact(shape)))
        collector.add_parts(image, parts)
    notes = [note('flagged_shapes', count=undecided)] if undecided else []
    return collector.parsed(omits_empty=True, has_lines=reading.scores_masks, notes=notes)


def _attributes(shape: _Shape) -> Dict[str, Any]:
    own = shape.attributes if isinstance(shape.attributes, dict) else {}
    flags = (shape.flags or {}).items()
    return {**own, **{name: value for name, value in flags if name not in _KNOWN_FLAGS}}


def _exact(shape: _Shape) -> Any:
    has_outline = (shape.shape_type or 'polygon') in ('polygon', 'circle')
    return partial(drawn_shape, shape.shape_type, shape.points) if has_outline else None


def _mask(shape: _Shape, box: List[float], reading: Reading) -> Any:
    """Among results, only a mask or a polygon that is no quad says that masks are meant."""
    kind, points = (shape.shape_type or 'polygon').lower(), np.array(shape.points)
    is_outline = kind == 'mask' or (kind == 'polygon' and len(points) != 4)
    if not (reading.masks or (reading.masks is None and is_outline)) or kind == 'point':
        return None
    if kind == 'mask':
        return pasted(shape.mask or '', points)
    if kind == 'circle':
        return drawn.Drawn(drawn.ellipse, np.reshape(box, (2, 2)))
    if kind == 'rectangle':
        return drawn.Drawn(drawn.rectangle, points)
    if kind in LINES:
        return drawn.Drawn(drawn.line, points)
    return drawn.Drawn(drawn.polygon if len(points) > 2 else drawn.contour, points)


def pasted(text: str, corners: np.ndarray) -> Spans:
    pixels = read_plane(io.BytesIO(base64.b64decode(text)), masks.MAX_PIXELS).pixels
    if (abs(np.ptp(corners, axis=0) + 1 - pixels.shape[::-1]) > 2).any():
        raise ValueError('the mask is not as large as the box of its points')
    return placed(pixels, *corners.min(axis=0).round().astype(int))


def _values(shape: _Shape, scored: bool) -> Dict[str, float]:
    if scored:
        if shape.score is None:
            raise ValueError('there is no score, so this file holds labels, not predictions')
        return {'score': shape.score}
    crowd, difficult, ignored = (
        is_set((shape.flags or {}).get(k)) for k in ('iscrowd', 'difficult', 'ignore')
    )
    return dict(crowd=crowd, difficult=difficult or is_set(shape.difficult), ignored=ignored)


def _box(shape: _Shape, reading: Reading) -> List[float]:
    kind, points = (shape.shape_type or 'polygon').lower(), shape.points
    flat = [value for point in points for value in point]
    if kind in LINES and len(points) > 1:
        return drawn.Drawn(drawn.line, np.array(points)).box
    if kind == 'polygon' and len(points) in (1, 2) and reading.scores_masks:
        return upright(flat)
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


FORMAT = Format(
    'LabelMe', ('labelme',), EITHER, ('.json',), _holds, _read, edited_as='labelme', has_masks=True
)
