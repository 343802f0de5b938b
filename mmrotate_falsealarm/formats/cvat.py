"""The XML that CVAT calls "CVAT for images": one file, which lists the empty images too."""

from __future__ import annotations

import re
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from ..files.json_xml import parse_xml, xml_root_name
from ..files.source import Source
from ..geometry import masks
from ..geometry.spans import placed
from ..messages import InputError, at
from .boxes import ellipse, ids_of_files, outline, rotated_by
from .collector import REGION, Collector, Part, is_set, polygon_of
from .reader import LABELS, Format, ParsedInput, Reading

_FLAGS = {'difficult': 'difficult', 'iscrowd': 'crowd', 'ignore': 'ignored'}  # By attribute.


def _holds(source: Source) -> str | None:
    return LABELS if len(source.files) == 1 and xml_root_name(source) == 'annotations' else None


def _read(source: Source, reading: Reading) -> ParsedInput:
    file = source.files[0]
    source.limit_rows(b' label=')
    root = parse_xml(source, file, ('annotations',))
    if root.find('track') is not None:
        raise InputError(f'{file.name}: holds video tracks; export the task as "CVAT for images"')
    with at(f'{file.name}, images'):
        names = [element.attrib['name'] for element in root.findall('image')]
        declared = [name.text or '' for name in root.findall('meta//labels/label/name')]
        collector = Collector(reading, _FLAGS.values(), [n for n in declared if n != REGION])
        ids = ids_of_files(names)
    for img_id, name, element in zip(ids, names, root.findall('image')):
        image = collector.image(img_id, name, (element.get('width'), element.get('height')))
        parts = []
        for shape in element:
            with at(f'{file.name}, image {name!r}, <{shape.tag}>') as place:
                if shape.tag == 'tag' or is_set(shape.get('outside')):  # A tag has no place.
                    continue
                label, group = shape.attrib['label'], int(shape.get('group_id') or 0) or None
                if shape.tag == 'polyline':
                    collector.pass_over_line(label, place)
                    continue
                parts += _parts(shape, Part(label, (), place, {}, group), reading)
        collector.add_parts(image, parts)
    return collector.parsed()


def _parts(shape: Element, part: Part, reading: Reading) -> list[Part]:
    own = {a.get('name', ''): a.text for a in shape.findall('attribute')}
    stated = {name.lower(): text for name, text in own.items()}
    own = {name: text for name, text in own.items() if name.lower() not in _FLAGS}
    is_round = shape.tag in ('polygon', 'ellipse')
    part = part._replace(
        values={column: is_set(stated.get(name)) for name, column in _FLAGS.items()},
        mask=_mask(shape) if reading.masks else None,
        attributes={'occluded': shape.get('occluded'), **own},
        shape=(lambda: polygon_of(_mask(shape))) if is_round else None,
    )
    return [part._replace(box=box) for box in _boxes(shape, reading)]


def _numbers(shape: Element, *keys: str) -> list[float]:
    return [float(number) for key in keys for number in re.split('[;,]', shape.attrib[key])]


def _mask(shape: Element) -> Any:
    """CVAT fills polygons as COCO does. A mask's runs go along the rows of its box."""
    if shape.tag == 'polygon':
        return _numbers(shape, 'points')
    if shape.tag == 'ellipse':
        x, y, across, down = _numbers(shape, 'cx', 'cy', 'rx', 'ry')
        angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
        turn = np.exp(1j * np.radians(float(shape.get('rotation') or 0)))
        rim = (across * np.cos(angles) + 1j * down * np.sin(angles)) * turn
        return (rim + complex(x, y)).view(float)
    if shape.tag != 'mask':
        return None
    left, top, width, height = map(int, _numbers(shape, 'left', 'top', 'width', 'height'))
    runs = np.array(_numbers(shape, 'rle'), int)
    if runs.min() < 0 or not 0 < runs.sum() == width * height <= masks.MAX_PIXELS:
        raise ValueError(f'the runs in rle do not fill the box of {width} x {height} pixels')
    return placed((np.arange(len(runs)) % 2 == 1).repeat(runs).reshape(height, width), left, top)


def _boxes(shape: Element, reading: Reading) -> list[list[float]]:
    degrees = float(shape.get('rotation') or 0)
    if shape.tag == 'box':
        return [rotated_by(_numbers(shape, 'xtl', 'ytl', 'xbr', 'ybr'), degrees)]
    if shape.tag == 'ellipse':
        x, y, across, down = _numbers(shape, 'cx', 'cy', 'rx', 'ry')
        return [ellipse(x, y, across, down, degrees, reading)]
    if shape.tag == 'mask':
        left, top, width, height = _numbers(shape, 'left', 'top', 'width', 'height')
        return [[left, top, left + width, top + height]]
    if shape.tag not in ('polygon', 'points'):
        raise ValueError(
            'this shape is not read. Draw a box, polygon, ellipse or points in its place.'
        )
    flat = _numbers(shape, 'points')
    if shape.tag == 'polygon':
        return [outline(flat, reading)]
    if len(flat) % 2:
        raise ValueError('points must hold pairs of numbers')
    return [flat[k : k + 2] for k in range(0, len(flat), 2)]


FORMAT = Format('CVAT XML', ('cvat',), LABELS, ('.xml',), _holds, _read, has_masks=True)
