"""CVAT's XML for images or for video: one file, which lists the empty images too."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from ..data.columns import as_objects
from ..data.frames import frame_id
from ..files.json_xml import parse_xml, xml_root_name
from ..files.source import MAX_ROWS, File, Source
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
    is_video = root.find('image') is None and root.findtext('meta//mode') == 'interpolation'
    with at(f'{file.name}, meta'):
        labels = [own for own in root.findall('meta//labels/label') if not _is_of_skeleton(own)]
        declared = [own.findtext('name') or '' for own in labels]
        collector = Collector(reading, _FLAGS.values(), [n for n in declared if n != REGION])
    if is_video or root.find('track') is not None:
        return _read_tracks(root, file, collector, reading)
    with at(f'{file.name}, images'):
        names = [element.attrib['name'] for element in root.findall('image')]
        ids = ids_of_files(names)
    for img_id, name, element in zip(ids, names, root.findall('image')):
        image = collector.image(img_id, name, (element.get('width'), element.get('height')))
        parts = []
        for shape in element:
            with at(f'{file.name}, image {name!r}, <{shape.tag}>') as place:
                parts += _drawn(shape, shape, place, collector, reading)
        collector.add_parts(image, parts)
    return collector.parsed()


def _is_of_skeleton(label: Element) -> bool:
    return label.find('parent') is not None or label.findtext('type') == 'skeleton'


def _drawn(
    shape: Element, owner: Element, place: str, collector: Collector, reading: Reading
) -> list[Part]:
    """``owner`` has the label: the shape itself, or its track."""
    if shape.tag == 'tag' or is_set(shape.get('outside')):  # A tag has no place.
        return []
    label, group = owner.attrib['label'], int(owner.get('group_id') or 0) or None
    if shape.tag == 'polyline' or (shape.tag == 'skeleton' and owner is not shape):
        collector.pass_over_line(label, place)
        return []
    return _parts(shape, Part(label, (), place, {}, group), reading)


class _Task(NamedTuple):
    name: str
    frames: range
    offset: int  # A project numbers the frames of a subset's tasks in one row.
    first_image: int


def _tasks(root: Element, file: File, collector: Collector) -> dict[str | None, _Task]:
    """By their ids. Each of their frames becomes an image."""
    listed = root.findall('meta//task') or root.findall('meta/job') or [Element('task')]
    last = max((int(shape.get('frame') or 0) for shape in root.findall('track/*')), default=0)
    tasks: dict[str | None, _Task] = {}
    ends: dict[Any, int] = defaultdict(int)
    images = 0
    for task in listed:
        name = task.findtext('source') or root.findtext('meta/source') or task.findtext('name')
        name = name.rpartition('.')[0] or name if name else file.stem
        if name in (other.name for other in tasks.values()):
            name = f'{name} {task.findtext("id")}'
        step = re.search(r'step\s*=\s*(\d+)', task.findtext('frame_filter') or '')
        start, every = int(task.findtext('start_frame') or 0), int(step[1]) if step else 1
        frames = range(start, start + every * int(task.findtext('size') or last + 1), every)
        tasks[task.findtext('id')] = _Task(name, frames, ends[task.findtext('subset')], images)
        ends[task.findtext('subset')] += frames.stop
        images += len(frames)
        if images > MAX_ROWS:
            raise ValueError(f'it has more frames than the limit of {MAX_ROWS:,}')
        sides = 'original_size/width', 'original_size/height'
        size = [task.findtext(side) or root.findtext(f'meta/{side}') for side in sides]
        for frame in frames:
            collector.image(frame_id(name, frame), None, size)
    return tasks


def _read_tracks(root: Element, file: File, collector: Collector, reading: Reading) -> ParsedInput:
    with at(f'{file.name}, meta'):
        tasks = _tasks(root, file, collector)
    by_image: dict[int, list[Part]] = defaultdict(list)
    for number, track in enumerate(root.findall('track')):
        last: int | None = None
        gaps = []
        for shape in track:
            name = track.get('id', number)
            with at(f'{file.name}, track {name}, frame {shape.get("frame")}') as place:
                task = tasks[track.get('task_id')] if len(tasks) > 1 else next(iter(tasks.values()))
                if (frame := int(shape.attrib['frame']) - task.offset) not in task.frames:
                    raise ValueError(
                        f'the frames end at {task.frames[-1] + task.offset}, or lack it'
                    )
                parts = _drawn(shape, track, place, collector, reading)
            gaps += [frame - last] if parts and last is not None else []
            last = frame if parts else None
            tracked = (p._replace(attributes={**p.attributes, 'track': name}) for p in parts)
            by_image[task.first_image + task.frames.index(frame)] += tracked
        if gaps and min(gaps) > task.frames.step:
            raise InputError(
                f'{file.name}, track {name}: has only its key frames. Export the task from CVAT, '
                'which writes the frames between them too.'
            )
    for image, parts in by_image.items():
        collector.add_parts(image, parts)
    parsed, counts = collector.parsed(), [len(task.frames) for task in tasks.values()]
    has_sizes = root.find('meta//size') is not None  # Other programs write the tracks alone.
    images = replace(parsed.images, complete=has_sizes).with_columns(
        video=as_objects([task.name for task in tasks.values()]).repeat(counts),
        frame=np.concatenate([task.frames for task in tasks.values()]).astype(float),
        frames=np.repeat(counts, counts) * (1.0 if has_sizes else np.nan),
        first_frame=np.zeros(sum(counts)),
        file=np.full(sum(counts), file.name, object),
    )
    return replace(parsed, images=images, is_one_video=len(tasks) == 1)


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
