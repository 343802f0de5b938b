"""XML with a file for each image: PASCAL VOC, roLabelImg, DIOR-R, HRSC2016 and FAIR1M."""

from __future__ import annotations

from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from ..files.json_xml import parse_xml, xml_root_name
from ..files.source import Source
from ..messages import at, note
from .boxes import outline, rotated_by, turned
from .collector import Collector, is_set
from .reader import EITHER, LABELS, RESULTS, Format, ParsedInput, Reading, one_for_each_image

_ROOTS = ('annotation', 'HRSC_Image')
_HOLDERS = ('robndbox', 'rotated_bndbox', 'polygon', 'bndbox')  # The most exact shape comes first.
_KNOWN_TAGS = (
    'name',
    'difficult',
    'iscrowd',
    'ignore',
    'probability',
    'type',
    'coordinate',
    'angle',
)
_NAMED_CORNERS = ('left_top', 'right_top', 'right_bottom', 'left_bottom')
_CORNERS = (
    [f'{axis}_{corner}' for corner in _NAMED_CORNERS for axis in 'xy'],
    [f'{axis}{corner}' for corner in '0123' for axis in 'xy'],
    [f'{axis}{corner}' for corner in '1234' for axis in 'xy'],
)


def _holds(source: Source) -> str | None:
    if xml_root_name(source) not in _ROOTS:
        return None
    return EITHER if b'<probability>' in source.data(source.files[0]) else LABELS


def _read(source: Source, reading: Reading) -> ParsedInput:
    scored, is_voc = reading.holds == RESULTS, True
    collector = Collector(reading, ['score'] if scored else ['difficult', 'crowd', 'ignored'])
    for file in one_for_each_image(source):
        root = parse_xml(source, file, _ROOTS)
        is_hrsc = root.tag == 'HRSC_Image'
        sides = ('Img_SizeWidth', 'Img_SizeHeight') if is_hrsc else ('size/width', 'size/height')
        size = [root.findtext(side) for side in sides]
        image = collector.image(file.stem, None, size, root.findtext('Img_Resolution'))
        for number, entry in enumerate(root.iter('HRSC_Object' if is_hrsc else 'object'), 1):
            with at(f'{file.name}, object {number}') as place:
                fields, row = _fields(entry), len(collector)
                if is_hrsc:  # Every Class_ID is a ship, as in MMRotate.
                    keys = 'mbox_cx', 'mbox_cy', 'mbox_w', 'mbox_h', 'mbox_ang'
                    name, box = 'ship', turned(*(float(fields[key]) for key in keys))
                elif 'possibleresult' in fields:
                    fields.update(_fields(entry.find('possibleresult')))
                    name, box = fields['name'], _fair1m_box(entry, fields, reading)
                else:
                    name, box = fields['name'], _box(entry)
                is_voc &= 'bndbox' in fields
                collector.add(image, name, box, place, **_values(fields, scored))
                collector.add_attributes(row, _attributes(entry, fields, is_hrsc))
    parsed = collector.parsed(may_omit_empty=True)
    return replace(parsed, is_voc=is_voc and parsed.boxes.is_horizontal)


def _values(fields: dict[str, str], scored: bool) -> dict[str, float]:
    if scored:
        return {'score': float(fields['probability'])}
    tags = {'difficult': 'difficult', 'crowd': 'iscrowd', 'ignored': 'ignore'}
    return {column: is_set(fields.get(tag)) for column, tag in tags.items()}


def _attributes(entry: Element, fields: dict[str, str], is_hrsc: bool) -> dict[str, str]:
    """Further tags, such as ``truncated``, and CVAT's attributes. HRSC2016's are about its box."""
    own = {tag: text for tag, text in fields.items() if text and tag not in _KNOWN_TAGS}
    if is_hrsc:
        return {tag: text for tag, text in own.items() if tag in ('class_id', 'truncated')}
    pairs = (_fields(element) for element in entry.findall('attributes/attribute'))
    own.update({pair.get('name', ''): pair.get('value', '') for pair in pairs})
    return {name: text for name, text in own.items() if name not in ('', 'rotation')}


def _fair1m_box(entry: Element, fields: dict[str, str], reading: Reading) -> list[float]:
    if fields.get('coordinate', 'pixel') != 'pixel':
        raise ValueError(f'expected pixel as the <coordinate>, found {fields["coordinate"]!r}')
    if len(entry.findall('possibleresult')) > 1:
        raise ValueError('there are several <possibleresult>, and an object has one class')
    points = [(point.text or '').split(',') for point in entry.findall('points/point')]
    return outline([float(end) for x, y in points for end in (x, y)], reading)


def as_loaded(truth: ParsedInput, shift: int = -1) -> ParsedInput:
    """As XMLDataset has it: corners that count whole pixels from 0."""
    return replace(truth, boxes=replace(truth.boxes, coords=np.trunc(truth.boxes.coords) + shift))


def _fields(element: Element) -> dict[str, str]:
    return {child.tag.lower(): (child.text or '').strip() for child in element}


def _box(entry: Element) -> list[float]:
    for holder in _HOLDERS:
        if (element := entry.find(holder)) is None:
            continue
        fields = _fields(element)
        for keys in _CORNERS:
            if fields.keys() >= set(keys) and 'x5' not in fields:
                return [float(fields[key]) for key in keys]
        if holder == 'robndbox':
            return turned(*(float(fields[key]) for key in ('cx', 'cy', 'w', 'h', 'angle')))
        if holder == 'bndbox':
            box = [float(fields[key]) for key in ('xmin', 'ymin', 'xmax', 'ymax')]
            return rotated_by(box, _rotation(entry))
        if holder == 'rotated_bndbox':
            raise ValueError('<rotated_bndbox> has no corners x1 ... y4')
    raise ValueError('there is no <bndbox> or <robndbox>')


def _rotation(entry: Element) -> float:
    """CVAT exports a rotated box to VOC with an attribute, in degrees."""
    for element in entry.iter():
        if element.tag in ('angle', 'rotation', 'theta') and float(element.text or 0):
            raise ValueError(
                f'<{element.tag}> turns a <bndbox>, and its unit and direction are not known'
            )
    attributes = (_fields(element) for element in entry.iter('attribute'))
    return sum(
        float(pair.get('value') or 0) for pair in attributes if pair.get('name') == 'rotation'
    )


FORMAT = Format(note('format_xml'), ('voc',), EITHER, ('.xml',), _holds, _read, edited_as='voc')
