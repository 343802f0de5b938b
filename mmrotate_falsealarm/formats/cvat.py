"""The XML that CVAT calls "CVAT for images": one file, which lists the empty images too."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element

from ..files.source import Source
from ..messages import InputError, at
from .boxes import ellipse, ids_of_files, outline, rotated_by
from .collector import REGION, Collector, Part, is_set
from .json_xml import parse_xml, xml_root_name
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
                stated = {a.get('name', '').lower(): a.text for a in shape.findall('attribute')}
                flags: dict[str, float] = {k: is_set(stated.get(key)) for key, k in _FLAGS.items()}
                parts += [Part(label, box, place, flags, group) for box in _boxes(shape, reading)]
        collector.add_parts(image, parts)
    return collector.parsed()


def _boxes(shape: Element, reading: Reading) -> list[list[float]]:
    def numbers(*keys: str) -> list[float]:
        return [float(shape.attrib[key]) for key in keys]

    degrees = float(shape.get('rotation') or 0)
    if shape.tag == 'box':
        return [rotated_by(numbers('xtl', 'ytl', 'xbr', 'ybr'), degrees)]
    if shape.tag == 'ellipse':
        x, y, across, down = numbers('cx', 'cy', 'rx', 'ry')
        return [ellipse(x, y, across, down, degrees, reading)]
    if shape.tag == 'mask':
        left, top, width, height = numbers('left', 'top', 'width', 'height')
        return [[left, top, left + width, top + height]]
    if shape.tag not in ('polygon', 'points'):
        raise ValueError(
            'this shape is not read. Draw a box, polygon, ellipse or points in its place.'
        )
    flat = [float(value) for value in re.split('[;,]', shape.attrib['points'])]
    if shape.tag == 'polygon':
        return [outline(flat, reading)]
    if len(flat) % 2:
        raise ValueError('points must hold pairs of numbers')
    return [flat[k : k + 2] for k in range(0, len(flat), 2)]


FORMAT = Format('CVAT XML', ('cvat',), LABELS, ('.xml',), _holds, _read)
