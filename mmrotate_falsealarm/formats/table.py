"""CSV with a header, for either side: one row for each box."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..files.sheets import Sheet, column_key, read_sheet
from ..files.source import Source
from ..messages import InputError
from .collector import Collector, is_set
from .json_xml import at
from .reader import LABELS, RESULTS, Format, ParsedInput, Reading

_NAMES = {  # The usual names of each column, as `column_key` leaves them, the best first.
    'image': (
        'filename imagename imagefile imagepath imgname imgpath filepath image img imageid imgid '
        'file path frame 图像 图片 文件名'
    ),
    'class': (
        'classname categoryname labelname name class label category cls classid categoryid labelid '
        '类别 标签'
    ),
    'score': 'score confidence conf probability prob 置信度 分数',
    'difficult': 'difficult difficulty',
    'crowd': 'iscrowd crowd',
    'xmin': 'xmin left xtl',
    'ymin': 'ymin top ytl',
    'xmax': 'xmax right xbr',
    'ymax': 'ymax bottom ybr',
    'cx': 'cx xcenter xcentre centerx centrex xc',
    'cy': 'cy ycenter ycentre centery centrey yc',
    'w': 'w bboxwidth boxwidth width',
    'h': 'h bboxheight boxheight height',
    'angle': 'angle theta rotation angledeg angledegrees degrees anglerad angleradians radians',
    'width': 'imagewidth imgwidth width',
    'height': 'imageheight imgheight height',
    **{key: key for key in ('x', 'y', 'cause', *(a + k for a in 'xy' for k in '01234'))},
}
_LAYOUTS = (  # The most exact comes first.
    [axis + corner for corner in '1234' for axis in 'xy'],
    [axis + corner for corner in '0123' for axis in 'xy'],
    ['cx', 'cy', 'w', 'h', 'angle'],
    ['xmin', 'ymin', 'xmax', 'ymax'],
    ['x1', 'y1', 'x2', 'y2'],
    ['cx', 'cy', 'w', 'h'],
    ['x', 'y'],
    ['cx', 'cy'],
)
_EXPECTED = (
    'the columns image, class, score (for predictions), and xmin ymin xmax ymax, x1 y1 x2 y2, '
    'x1 y1 ... x4 y4, cx cy w h [angle], or x y for points'
)


def _columns(header: list[str]) -> dict[str, int]:
    keys = list(map(column_key, header))
    found = {
        role: [keys.index(n) for n in names.split() if n in keys] for role, names in _NAMES.items()
    }
    return {role: places[0] for role, places in found.items() if places}


def _sheet(source: Source) -> Sheet | None:
    def merit(cells: list[str]) -> int:
        return max(len(set(_columns(cells).values())) - 1, 0)

    return read_sheet(source, source.files[0], merit)


def _holds(source: Source) -> str | None:
    if len(source.files) > 1:
        return None
    source.limit_rows()
    sheet = _sheet(source)
    columns = _columns(sheet.header) if sheet else {}
    # A DOTA file may have such a title too, but it has no column for the image.
    may_be_dota = source.files[0].suffix == '.txt' or 'x4' in columns
    if not sheet or ('image' not in columns and may_be_dota):
        return None
    return RESULTS if 'score' in columns else LABELS


def _layout(source: Source, header: list[str], columns: dict[str, int]) -> list[str]:
    layout = next((keys for keys in _LAYOUTS if columns.keys() >= set(keys)), [])
    keys = [column_key(name) for name in header if name]
    unused = {'angle', 'w', 'x3', 'y3'} & columns.keys() - set(layout)
    problem = None
    if 'cause' in columns:
        problem = 'these are the outcomes of an evaluation, which are not read again'
    elif 'image' not in columns or not layout:
        problem = f'expected {_EXPECTED}'
    elif len(set(keys)) < len(keys):
        problem = 'two columns have one name'
    elif len(layout) == 2 and 'w' in unused:
        problem = 'x y could be the corner or the centre. Give xmin ymin xmax ymax, or cx cy w h'
    elif len(layout) == 4 and unused - {'w'}:
        problem = 'a rotated box needs cx cy w h angle, or all of x1 y1 ... x4 y4'
    if problem:
        shown = ', '.join(header)[:200]
        raise InputError(f'{source.files[0].name}: {problem}. The header is {shown}')
    return layout


def _read(source: Source, reading: Reading) -> ParsedInput:
    sheet, name = _sheet(source), source.files[0].name
    assert sheet
    columns = _columns(sheet.header)
    layout = _layout(source, sheet.header, columns)
    places = [columns[key] for key in layout]
    if 'angle' in layout:
        reading = _in_stated_unit(reading, column_key(sheet.header[columns['angle']]))
    flags = [key for key in ('difficult', 'crowd') if key in columns and reading.holds == LABELS]
    collector = Collector(reading, ['score'] if reading.holds == RESULTS else flags)
    sizes = [columns[k] for k in ('width', 'height') if k in columns and columns[k] not in places]
    images: dict[str, int] = {}
    line = 0
    try:
        for line, cells in sheet.rows:
            img_id = cells[columns['image']]
            class_name = cells[columns['class']] if 'class' in columns else '0'
            if not img_id:
                raise ValueError('the image is not named')
            if img_id not in images:
                size = [cells[k] for k in sizes] if len(sizes) == 2 else (0, 0)
                images[img_id] = collector.image(img_id, None, size)
            if not any(cells[k] for k in places) and not (class_name and 'class' in columns):
                continue  # The row only lists an image without boxes.
            box = [sheet.number(cells[k]) for k in places]
            if layout == ['cx', 'cy', 'w', 'h']:
                x, y, width, height = box
                box = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
            values: dict[str, float] = {key: is_set(cells[columns[key]]) for key in flags}
            if reading.holds == RESULTS:
                values['score'] = sheet.number(cells[columns['score']])
            collector.add(images[img_id], class_name, box, f'{name}, line {line}', **values)
    except ValueError:
        with at(f'{name}, line {line}'):
            raise
    parsed = collector.parsed()
    lists_empty = len(np.unique(parsed.boxes.image)) < len(images)
    boxes = replace(parsed.boxes, ignored=parsed.boxes.crowd)
    return _with_numbers(replace(parsed, boxes=boxes, omits_empty=not lists_empty))


def _in_stated_unit(reading: Reading, heading: str) -> Reading:
    if 'rad' in heading:
        return replace(reading, angles='radians')
    if 'deg' in heading:  # --angles may still say that they turn the other way.
        unit = reading.angles.replace('radians', 'degrees')
        return replace(reading, angles=unit, only_large_angles=False)
    return reading


def _with_numbers(parsed: ParsedInput) -> ParsedInput:
    """Classes that are all whole numbers are labels, not names."""
    names = [name[:-2] if name.endswith('.0') else name for name in parsed.classes or []]
    if not all(name.isascii() and name.isdigit() and len(name) < 6 for name in names):
        return parsed
    boxes = parsed.boxes.relabelled(list(map(int, names)))
    return replace(parsed, boxes=boxes, classes=None, first_number=None, origins={})


FORMAT = Format('CSV', ('.csv', '.tsv', '.txt'), _holds, _read, 'Predictions need a score column.')
