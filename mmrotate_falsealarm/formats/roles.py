"""What each column of a table is for. One without a role is a column about the boxes."""

from __future__ import annotations

import re
import shlex
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from ..files.sheets import column_key
from ..messages import InputError, suggestion

SKIP = '-'
FLAGS = ('difficult', 'crowd', 'ignore')
_NAMES = {  # The usual names of each role, as `column_key` leaves them.
    'image': (
        'filename imagename imagefile imagepath imgname imgpath filepath image img imageid imgid '
        'file path 图像 图片 文件名'
    ),
    'video': 'video videoid videoname sequence seq clip 视频',
    'frame': 'frame frameid frameidx frameindex framenumber framenum frameno 帧 帧号',
    'track': 'track trackid trackerid',
    'class': (
        'classname categoryname labelname name class label category cls classid categoryid labelid '
        'labels classes 类别 标签'
    ),
    'score': 'score scores confidence conf probability prob 置信度 分数',
    'difficult': 'difficult difficulty isdifficult diff 困难 难例',
    'crowd': 'iscrowd crowd iscrowded',
    'ignore': 'ignore ignored isignore isignored ignoreflag dontcare 忽略',
    'xmin': 'xmin left xtl',
    'ymin': 'ymin top ytl',
    'xmax': 'xmax right xbr',
    'ymax': 'ymax bottom ybr',
    'cx': 'cx xcenter xcentre centerx centrex xc',
    'cy': 'cy ycenter ycentre centery centrey yc',
    'w': 'w bboxwidth boxwidth',
    'h': 'h bboxheight boxheight',
    'angle': 'angle theta rotation angledeg angledegrees degrees anglerad angleradians radians '
    'rot rotationangle rotationdeg thetadeg thetarad',
    'lon': 'lon long lng longitude detectlon 经度',
    'lat': 'lat latitude detectlat 纬度',
    'wkt': 'wkt polygonwktpix polygonwkt wktpix geometry',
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
    ['wkt'],
    ['lon', 'lat'],
)
_HARMLESS = re.compile(
    r'(ann|annotation|box|bbox|object|det|detection|row|track|tracker|building|osm)?id|index|unnamed\d*|fid|no|序号|'
    r'area|occluded|occlusion|truncated|truncation|pose|depth|channels|model|annotator|'
    r'(remark|comment|note|description)s?|备注|说明'
)
_OF_A_NAME = re.compile(
    'video|clip|seq|cam|view|folder|dir|scene|patch|tile|page|date|视频|相机|文件夹'
)


def role_of(name: str) -> str | None:
    return _ROLE_OF.get(column_key(name))


def roles_in(header: Sequence[str], named: Mapping[str, str]) -> list[Any]:
    """``named`` has those that the user gives, which no other column then has."""
    keys = list(map(column_key, header))
    taken = {named[key] for key in keys if key in named}
    return [
        named.get(key) or (None if _ROLE_OF.get(key) in taken else _ROLE_OF.get(key))
        for key in keys
    ]


def named_roles(words: Sequence[str]) -> dict[str, str]:
    """Of ``--columns`` as ``ROLE:NAME``. Empty where it gives the role of each column in order."""
    pairs = [word.partition(':')[::2] for word in words if ':' in word]
    if 0 < len(pairs) < len(words):
        raise InputError('--columns: give either the role of every column, or only ROLE:NAME')
    return {column_key(name): stated_roles([role])[0] for role, name in pairs}


def stated_roles(words: Sequence[str]) -> list[str]:
    """Those of ``--columns``, under their own names or any of the usual ones."""
    roles = [SKIP if word.strip() == SKIP else role_of(word) for word in words]
    for word, role in zip(words, roles):
        if role is None:
            raise InputError(f'--columns: {word!r} is no role{suggestion(word, list(_NAMES))}')
        if role not in (SKIP, 'image') and roles.count(role) > 1:
            raise InputError(f'--columns: two columns have the role {role}')
    return with_box_sizes([role or SKIP for role in roles])


def names_images(roles: Sequence[Any]) -> bool:
    return 'image' in roles or 'frame' in roles


def with_frames_settled(roles: list[Any], are_videos: bool) -> list[Any]:
    """A ``frame`` without a ``video`` names an image, unless it is known that these are videos."""
    if 'frame' in roles and ('video' in roles or (are_videos and 'image' not in roles)):
        return roles
    other = {'video': None, 'frame': None if 'image' in roles else 'image'}
    return [other.get(role, role) for role in roles]


def with_box_sizes(roles: list[Any]) -> list[Any]:
    """``width`` and ``height`` are the image's, unless the box has no other size."""
    if {'w', 'h', 'xmax', 'x2'} & set(roles) or not {'x', 'cx', 'xmin'} & set(roles):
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
            'x1 y1 ... x4 y4, x y or lon lat for points, or wkt'
        )
    unused = {'angle', 'w', 'x3', 'y3'} & present - set(layout)
    if layout[0] in ('x', 'cx') and len(layout) == 2 and 'w' in unused:
        raise ValueError('x y could be the corner or the centre: call them xmin ymin, or cx cy')
    if len(layout) == 4 and unused - {'w'}:
        raise ValueError('a rotated box needs cx cy w h angle, or all of x1 y1 ... x4 y4')
    return layout


def columns_flag(path: Any, roles: Sequence[str | None]) -> str:
    return '--columns ' + shlex.quote(f'{path}={",".join(role or SKIP for role in roles)}')


class OwnColumn(NamedTuple):
    """One without a role, with a value for each box."""

    name: str
    values: np.ndarray  # As `typed_column` gives them.
    image: np.ndarray

    @property
    def _known(self) -> np.ndarray:
        return self.values.astype(bool) if self.values.dtype == object else ~np.isnan(self.values)

    @property
    def is_empty(self) -> bool:
        return not self._known.any()

    @property
    def _is_harmless(self) -> bool:
        return self.is_empty or bool(_HARMLESS.fullmatch(column_key(self.name) or 'id'))

    @property
    def could_be_a_name(self) -> bool:
        is_whole = self.values.dtype == object or not (self.values[self._known] % 1).any()
        return is_whole and not self._is_harmless

    @property
    def holds_numbers(self) -> bool:
        return self.values.dtype != object and not self._is_harmless

    @property
    def sounds_like_a_name(self) -> bool:
        return bool(_OF_A_NAME.search(column_key(self.name)))

    @property
    def could_be_a_track(self) -> bool:
        is_id = column_key(self.name) in ('id', 'objectid', 'objid', 'targetid')
        return is_id and len(set(self.values.tolist())) < len(self.values)

    @property
    def splits_images(self) -> bool:
        if not self.could_be_a_name:
            return False
        cells = zip(self.image[self._known].tolist(), self.values[self._known].tolist())
        return len(set(cells)) > len(np.unique(self.image[self._known]))
