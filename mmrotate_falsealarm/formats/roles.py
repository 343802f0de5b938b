"""What each column of a table is for. One that could change the figures is never passed over."""

from __future__ import annotations

import re
import shlex
from typing import Any, Sequence

from ..files.sheets import column_key
from ..messages import InputError, suggestion

SKIP = '-'
FLAGS = ('difficult', 'crowd', 'ignore')
_NAMES = {  # The usual names of each role, as `column_key` leaves them.
    'image': (
        'filename imagename imagefile imagepath imgname imgpath filepath image img imageid imgid '
        'file path frame 图像 图片 文件名'
    ),
    'class': (
        'classname categoryname labelname name class label category cls classid categoryid labelid '
        'labels classes 类别 标签'
    ),
    'score': 'score scores confidence conf probability prob 置信度 分数',
    'difficult': 'difficult difficulty isdifficult',
    'crowd': 'iscrowd crowd',
    'ignore': 'ignore ignored',
    'xmin': 'xmin left xtl',
    'ymin': 'ymin top ytl',
    'xmax': 'xmax right xbr',
    'ymax': 'ymax bottom ybr',
    'cx': 'cx xcenter xcentre centerx centrex xc',
    'cy': 'cy ycenter ycentre centery centrey yc',
    'w': 'w bboxwidth boxwidth',
    'h': 'h bboxheight boxheight',
    'angle': 'angle theta rotation angledeg angledegrees degrees anglerad angleradians radians',
    'width': 'imagewidth imgwidth width',
    'height': 'imageheight imgheight height',
    **{key: key for key in ('x', 'y', *(axis + k for axis in 'xy' for k in '01234'))},
}
_ROLE_OF = {name: role for role, names in _NAMES.items() for name in names.split()}
_LAYOUTS = (  # The most exact comes first.
    [axis + corner for corner in '1234' for axis in 'xy'],
    [axis + corner for corner in '0123' for axis in 'xy'],
    ['cx', 'cy', 'w', 'h', 'angle'],
    ['xmin', 'ymin', 'xmax', 'ymax'],
    ['x1', 'y1', 'x2', 'y2'],
    ['cx', 'cy', 'w', 'h'],
    ['xmin', 'ymin', 'w', 'h'],
    ['x', 'y'],
    ['cx', 'cy'],
)
_HARMLESS = re.compile(
    r'(ann|annotation|box|bbox|object|det|detection|row|track|tracker)?id|index|unnamed\d*|no|序号|'
    r'area|occluded|occlusion|truncated|truncation|pose|depth|channels|model|annotator|'
    r'(remark|comment|note|description)s?|备注|说明'
)
_OF_A_NAME = re.compile('video|clip|seq|cam|view|folder|dir|scene|patch|tile|page|视频|相机|文件夹')
_FLAG_WORDS = {'', '0', '1', '0.0', '1.0', 'true', 'false', 'yes', 'no', 'y', 'n', '是', '否'}


def role_of(name: str) -> str | None:
    return _ROLE_OF.get(column_key(name))


def stated_roles(words: Sequence[str]) -> list[str]:
    """Those of ``--columns``, under their own names or any of the usual ones."""
    roles = [SKIP if word.strip() == SKIP else role_of(word) for word in words]
    for word, role in zip(words, roles):
        if role is None:
            raise InputError(f'--columns: {word!r} is no role{suggestion(word, list(_NAMES))}')
        if role not in (SKIP, 'image') and roles.count(role) > 1:
            raise InputError(f'--columns: two columns have the role {role}')
    return with_box_sizes([role or SKIP for role in roles])


def with_box_sizes(roles: list[Any]) -> list[Any]:
    """``width`` and ``height`` are the image's, unless the box has no other size."""
    if {'w', 'h', 'xmax', 'x2'} & set(roles):
        return roles
    renamed = list(roles)
    for size, side in (('width', 'w'), ('height', 'h')):
        if size in roles:
            renamed[roles.index(size)] = side
    return renamed


def layout_of(roles: Sequence[str | None]) -> list[str]:
    """The roles that give the box. Raises ValueError where they do not."""
    present = set(roles)
    layout = next((keys for keys in _LAYOUTS if present >= set(keys)), None)
    if layout is None:
        raise ValueError(
            'expected the columns of a box: xmin ymin xmax ymax, xmin ymin w h, cx cy w h [angle], '
            'x1 y1 ... x4 y4, or x y for points'
        )
    unused = {'angle', 'w', 'x3', 'y3'} & present - set(layout)
    if len(layout) == 2 and 'w' in unused:
        raise ValueError('x y could be the corner or the centre: call them xmin ymin, or cx cy')
    if len(layout) == 4 and unused - {'w'}:
        raise ValueError('a rotated box needs cx cy w h angle, or all of x1 y1 ... x4 y4')
    return layout


def columns_flag(path: Any, roles: Sequence[str | None]) -> str:
    return '--columns ' + shlex.quote(f'{path}={",".join(role or SKIP for role in roles)}')


class UnusedColumn:
    """Watches the cells of a column without a role, to say whether it could have one."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._values: set[str] = set()  # Up to a thousand.
        self._of_image: dict[str, str] = {}
        self._splits_images = False

    def see(self, cell: str, img_id: str) -> None:
        if len(self._values) < 1000:
            self._values.add(cell.lower())
        self._splits_images |= self._of_image.setdefault(img_id, cell) != cell

    def possible_role(self, roles: Sequence[str | None], layout: Sequence[str]) -> str | None:
        key, filled = column_key(self.name), self._values - {''}
        if not filled or (key and _HARMLESS.fullmatch(key)):
            return None
        try:
            numbers = [float(value.rstrip('%°').replace(',', '.')) for value in filled]
        except ValueError:
            numbers = []
        are_whole = all(number.is_integer() for number in numbers)
        if not key and are_whole and numbers and min(numbers) in (0, 1) and len(numbers) > 2:
            return None  # The row numbers of pandas or a spreadsheet.
        if _OF_A_NAME.search(key):
            return 'image'
        if 'class' not in roles and are_whole:
            return 'class'
        if 'score' not in roles and not are_whole and 0 <= min(numbers) <= max(numbers) <= 1:
            return 'score'
        if self._values <= _FLAG_WORDS:
            return 'ignore' if len(self._values) > 1 else None
        if len(layout) == 4 and numbers and 0 < max(map(abs, numbers)) <= 360:
            return 'angle'
        if 'score' not in roles and len(filled) == 1 and '' in self._values:
            return 'ignore'  # A mark in some rows.
        return 'image' if self._splits_images and are_whole and '' not in self._values else None
