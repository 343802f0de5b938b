"""Which video an image is of, and which frame."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import Any, Iterable

import numpy as np

from ..files.attributes import typed_column
from ..files.sheets import column_key
from ..files.videos import VIDEO_SUFFIXES
from ..messages import InputError, some
from .columns import Boxes, Images, as_objects, distinct, numbered
from .names import Finder, id_key, split_file_name, stem_of
from .sides import S, Side

MAX_FRAME = 2**30  # Over a year at 25 frames a second.
UNNAMED = 'video'
NO_NAMES = ('', UNNAMED, 'frame', 'img', 'image')  # As in CVAT's frame_000000.
_TRACKS = ('track', 'trackid', 'trackerid', 'instanceid')
_NUMBERED = re.compile(r'(?:(.*)[_\- ]|frame|img)?(\d{1,12})')
_PLAIN_FOLDER = re.compile(r'(?i)|img1|imgs?|images?|frames?|labels?|rgb|obj_\w+_data')


def frame_id(video: Any, frame: Any) -> str:
    """As Ultralytics names a frame."""
    return f'{video}_{frame}'


def video_finder(names: Iterable[str]) -> Finder:
    return Finder(names, _video_key)


def _video_key(name: str) -> str:
    stem, _, suffix = name.rpartition('.')
    return id_key(stem if f'.{suffix.lower()}' in VIDEO_SUFFIXES else name)


def scene_matches(images: Images, pattern: str) -> list[Any]:
    """The match in each image's id, or else in the stem of its file, or else in its whole path."""
    search = re.compile(pattern).search
    matches = [
        (isinstance(img_id, str) and search(img_id))
        or search(stem_of(str(path or img_id)))
        or (path and search(str(path).replace('\\', '/')))
        for img_id, path in zip(images.ids, images.paths)
    ]
    if not any(matches):
        raise InputError(f'scene_pattern {pattern!r} is found in no id: {some(images.ids, 3)}')
    return matches


def video_and_frame(name: str) -> tuple[str, str, int] | None:
    """What stands before the last number, the folder that could be a video's, and that number.

    >>> video_and_frame('data/gate/img1/000007.jpg'), video_and_frame('cam_2_31.txt')
    (('', 'gate', 7), ('cam_2', '', 31))
    """
    folders, stem, _ = split_file_name(name)
    if not (parts := _NUMBERED.fullmatch(stem)):
        return None
    telling = [folder for folder in folders.split('/') if not _PLAIN_FOLDER.fullmatch(folder)]
    return parts[1] or '', (telling or [''])[-1], int(parts[2])


def frames_by_name(images: Images, pattern: str | None) -> Images:
    """The frame is the last number in an image's name. Its video is what the pattern finds, or
    else what stands before that number, or else its folder."""
    names = [str(path or img_id) for img_id, path in zip(images.ids, images.paths)]
    parts = list(map(video_and_frame, names))
    by_folder = len({own[1] for own in parts if own}) > 1
    matches = scene_matches(images, pattern) if pattern and len(images) else [None] * len(images)
    videos, frames = [], []
    for name, own, match in zip(names, parts, matches):
        numbers: list[Any] = []
        if match:
            rest = match.string[: match.start(1)] + ' ' + stem_of(match.string[match.end(1) :])
            video, numbers = match[1], re.findall(r'\d{1,12}', rest)
        elif own and not pattern:
            video, numbers = own[1] if by_folder and own[0] in NO_NAMES else own[0], [own[2]]
        if not numbers:
            raise InputError(
                f'the video and the frame of {stem_of(name)!r} are not known. Give them as the '
                "columns video and frame, or set a scene_pattern for the video, as in '(.+)_\\d+'."
            )
        videos.append(video or UNNAMED)
        frames.append(int(numbers[-1]))
    return images.with_columns(video=as_objects(videos), frame=np.array(frames, float))


def are_frame_numbers(frame: np.ndarray) -> np.ndarray:
    return (frame >= 0) & (frame < MAX_FRAME) & (frame == frame.round())


def with_checked_frames(side: S) -> S:
    """With text in ``video``, and with numbers in the other columns about frames."""
    images = side.images
    if not (images.has('video') and images.has('frame')):
        missing = 'video' if images.has('frame') else 'frame'
        raise InputError(f'image {images.ids[0]!r}: {missing} is missing')
    columns = {}
    for name in ('frame', 'frames', 'fps', 'first_frame'):
        try:
            given = images.get(name) if images.has(name) else np.full(len(images), np.nan)
            columns[name] = np.array(given, float)
        except (TypeError, ValueError) as error:
            raise InputError(f'{name} must be a number ({error})') from None
    videos: dict[Any, int] = {}
    number, frame = numbered(images.get('video'), videos), columns['frame']
    is_odd = ~are_frame_numbers(frame)
    for row in np.flatnonzero(is_odd | (number == videos.get(None, -1)))[:1].tolist():
        raise InputError(
            f'{place_of(side, row)}: expected a video, and a whole number from 0 as the frame'
        )
    columns['video'] = as_objects(list(map(str, videos)))[number]
    return replace(side, images=images.with_columns(**columns))


def place_of(side: Side, image: int, box: int | None = None) -> str:
    """For a message about a frame, or about one of its boxes."""
    rows = np.flatnonzero(side.boxes.image == image) if box is None else [box]
    file = side.images.get('file')[image] if side.images.has('file') else None
    if file and side.boxes.has('line') and len(rows):
        return f'{file}, line {side.boxes.get("line")[rows[0]]:.0f}'
    return f'{f"{file}, " if file else ""}image {side.images.ids[image]!r}'


def track_column(boxes: Boxes) -> str | None:
    named = [name for name in boxes.attributes if column_key(name) in _TRACKS]
    return min(named, key=lambda name: _TRACKS.index(column_key(name)), default=None)


def tracks_of(boxes: Boxes) -> np.ndarray:
    """A number for each box's track; -1 where it has none, or a negative one."""
    if (name := track_column(boxes)) is None:
        return np.full(len(boxes), -1)
    column = typed_column(boxes.attributes[name])
    if column.dtype == object:
        return (numbered(column, {None: 0, '-1': 0}).astype(np.int64) - 1).clip(-1)
    return np.where(column >= 0, distinct(np.nan_to_num(column))[1], -1)


def repeated(*columns: np.ndarray) -> np.ndarray:
    """The rows that equal an earlier one in all these columns of numbers from 0."""
    sizes = [int(column.max(initial=0)) + 1 for column in columns]
    keys = np.ravel_multi_index(columns, sizes)
    if math.prod(sizes) <= 64 * len(keys):  # Marking is much faster than sorting.
        is_used = np.zeros(math.prod(sizes), bool)
        is_used[keys] = True
        if np.count_nonzero(is_used) == len(keys):
            return keys[:0]
    order = np.argsort(keys, kind='stable')
    return np.sort(order[1:][np.diff(keys[order]) == 0])
