"""Bringing the sides of videos onto one list of frames, and the time that each frame stands for.

Only a frame that some side names is a row of ``Images``, with these columns:

* ``video`` and ``frame``. From the files, also the video's ``frames``, ``fps`` and ``first_frame``.
* ``tick``: its place among the scored frames of its video.
* ``repeats``: how many frames it stands for. One row stands for all empty frames without a row.
* ``seconds``: how long those last. NaN where the length or the frame rate is not known.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from ..messages import InputError, Note, note, some
from ..options import Options
from .columns import Images, as_objects, numbered
from .frames import (
    MAX_FRAME,
    frame_id,
    frames_by_name,
    place_of,
    repeated,
    track_column,
    tracks_of,
    video_finder,
    with_checked_frames,
)
from .pairing import locate
from .sides import S, Side

_SPAN = 2 * MAX_FRAME  # A frame's key is its video's number times this, plus the frame.
_LISTED = 0.9  # The share of a video's span that a list of its frames must cover.
_FEWEST_GAPS = 8  # Between frames with boxes, to show that the frames between were skipped.


def are_videos(sides: Sequence[Side], options: Options) -> bool:
    return options.level == 'event' or any(side.images.has('frame') for side in sides)


def with_frames(sides: Sequence[S], options: Options) -> list[S]:
    """Each side with the video and the frame of its images. The labels come first."""
    truth = sides[0].images
    framed: list[S] = []
    has_own_ids = not truth.has('frame') or truth.ids[0] != frame_id(
        truth.get('video')[0], int(truth.get('frame')[0] or 0)
    )
    for side in sides:
        images = side.images
        if not images.has('frame'):
            rows = locate(truth, images.ids) if framed and has_own_ids else [-1]
            if -1 not in rows:
                named = framed[0].images.take(rows)
                images = images.with_columns(video=named.get('video'), frame=named.get('frame'))
            elif framed and not len(side.boxes):
                images = frames_by_name(images.take([]), None)
            else:
                images = frames_by_name(images, options.scene_pattern)
        framed.append(with_checked_frames(replace(side, images=images)))
    return framed


def on_frames(sides: Sequence[S], options: Options) -> list[S]:
    """The labels, which come first, get every frame that counts. Each model gets the same."""
    if sides[0].images.has('tick') or not are_videos(sides, options):
        if options.frame_step and not sides[0].images.has('tick'):
            raise InputError("frame_step is for videos: set level to 'event', or give their frames")
        return list(sides)
    if options.merge_patches:
        raise InputError('merge_patches is for images, and these are the frames of videos')
    sides = with_frames(sides, options)
    videos = _Videos(sides[0].images, options)
    keys = [videos.keys_of(side) for side in sides]
    videos.settle(keys, sides[0].images.complete)
    for side, own in zip(sides, keys):
        _refuse_twice(side, own, options)
        videos.refuse_outside(side, own)
    videos.settle_steps(
        [own[np.flatnonzero(np.bincount(s.boxes.image))] for s, own in zip(sides, keys)]
    )
    images, every = videos.images(sides[0].images, keys)
    order, rows = np.argsort(every), []
    for own in keys:
        nearest = order.take(every[order].searchsorted(own), mode='clip')
        rows.append(np.where(every[nearest] == own, nearest, -1))
    images = _with_files_and_sizes(images, every // _SPAN, sides, rows)
    framed = [replace(s, images=images, boxes=s.boxes.moved(own)) for s, own in zip(sides, rows)]
    truth = framed[0].noting(*videos.notes)
    labelled = np.unique(keys[0][sides[0].boxes.image] // _SPAN)
    models = []
    for model, own in zip(framed[1:], keys[1:]):
        is_untested = np.isin(every // _SPAN, np.setdiff1d(labelled, own // _SPAN))
        models.append(
            model.only(np.flatnonzero(~is_untested).tolist()) if is_untested.any() else model
        )
    return [truth, *models]


def _with_files_and_sizes(
    images: Images, video: np.ndarray, sides: Sequence[Side], rows: list[np.ndarray]
) -> Images:
    """Any side may state them. All frames of a video have one size."""
    sizes, paths = np.full((int(video.max()) + 1, 2), np.nan), images.paths.copy()
    for side, own in zip(sides[::-1], rows[::-1]):
        has_size = (side.images.sizes[:, 0] > 0) & (own >= 0)
        has_path = side.images.paths.astype(bool) & (own >= 0)
        sizes[video[own[has_size]]] = side.images.sizes[has_size]
        paths[own[has_path]] = side.images.paths[has_path]
    sizes = np.where(images.sizes > 0, images.sizes, sizes[video])
    return images.with_columns(size=sizes, path=paths)


def unknown_video(side: Side, name: str, known: Sequence[str], remedy: str) -> InputError:
    place = place_of(side, int(np.argmax(side.images.get('video') == name)))
    return InputError(
        f'{place}: the video {name!r} is not known. The videos are {some(known)}. {remedy}'
    )


def _refuse_twice(side: Side, keys: np.ndarray, options: Options) -> None:
    images, boxes = side.images, side.boxes
    if len(again := repeated(keys)):
        row = again[0]
        first = images.ids[int(np.argmax(keys == keys[row]))]
        raise InputError(
            f'the images {first!r} and {images.ids[row]!r} are both the frame '
            f'{keys[row] % _SPAN} of {images.get("video")[row]!r}. Set a scene_pattern that tells '
            'their videos apart.'
        )
    # Published COCO-VID sets give one id to several objects that come and go together.
    is_strict = boxes.has('line') or (options.level == 'event' and not side.is_from_files)
    if is_strict and track_column(boxes):
        tracks = tracks_of(boxes)
        rows = np.flatnonzero((tracks >= 0) & ~boxes.flags('ignored'))
        if len(again := repeated(boxes.image[rows], tracks[rows], boxes.label[rows].clip(-1) + 1)):
            row = rows[again[0]]
            image, track = boxes.image[row], boxes.attributes[track_column(boxes) or ''][row]
            raise InputError(
                f'{place_of(side, image, row)}: the track {str(track).replace(".0", "")} is twice '
                f'in the frame {keys[image] % _SPAN} of {images.get("video")[image]!r}. A box '
                'without a track has the id -1.'
            )


class _Videos:
    """Columns with a row for each video."""

    def __init__(self, truth: Images, options: Options) -> None:
        self._options = options
        self.notes: list[Note] = []
        self.names: list[str] = list(dict.fromkeys(truth.get('video').tolist()))
        self._truth = truth
        self._stated: dict[int, Any] = {}
        if (table := options.attributes) and {'frames', 'fps'} & set(table.columns):
            find = video_finder(self.names)
            for row, name in enumerate(map(str, table.ids)):
                values = {k: table.columns[k][row] for k in ('frames', 'fps') if k in table.columns}
                if (number := find(name)) < 0 and values.get('frames'):
                    number = len(self.names)
                    self.names.append(name)
                self._stated[number] = values
            self._stated.pop(-1, None)
        self._are_all = truth.complete or any(v.get('frames') for v in self._stated.values())

    def keys_of(self, side: Side) -> np.ndarray:
        """Of its frames. A video that is not known is refused where all should be."""
        named: dict[str, int] = {}
        video, find = numbered(side.images.get('video'), named), video_finder(self.names)
        numbers = np.array(list(map(find, named)), np.int64)
        for k, name in enumerate(named):
            if numbers[k] < 0 and self._are_all:
                remedy = 'If it has no objects, give its length in the column frames of attributes.'
                raise unknown_video(side, name, self.names, remedy)
            if numbers[k] < 0:
                numbers[k] = len(self.names)
                self.names.append(name)
        return numbers[video] * _SPAN + side.images.get('frame').astype(np.int64)

    def _column(self, name: str, labelled: np.ndarray, given: float | None = None) -> np.ndarray:
        """The attributes come before the option, and that before the files."""
        column, values = np.full(len(self.names), np.nan), self._truth.get(name)
        column[labelled[values >= 0] // _SPAN] = values[values >= 0]
        column[:] = column if given is None else given
        for number, stated in self._stated.items():
            column[number] = stated.get(name) or column[number]
        return column

    def settle(self, keys: list[np.ndarray], is_complete: bool) -> None:
        """Each video's length, first frame and rate, and whether the labels list all its frames."""
        self.frames = self._column('frames', keys[0])
        self.fps = self._column('fps', keys[0], self._options.fps)
        from_zero = any((own % _SPAN == 0).any() for own in keys)
        self.first = np.nan_to_num(self._column('first_frame', keys[0]), nan=1 - from_zero)
        if self._options.level == 'event' and not (self.fps > 0).all():
            lacking = [name for name, fps in zip(self.names, self.fps) if not fps > 0]
            raise InputError(
                f'events need the frame rate, which is not known for {some(lacking, 3)}. Set fps '
                '(--fps), or give attributes with a column fps.'
            )
        self.listed, self._labelled = {}, np.sort(keys[0])
        strays = np.concatenate([own[~_are_in(own, self._labelled)] for own in keys])
        for number, frames in enumerate(self._by_video(self._labelled)):
            if len(frames) != self.frames[number]:
                if not (is_complete and len(frames) and np.isnan(self.frames[number])):
                    continue
                gaps, usual = _gaps(frames)
                covered = np.where(gaps < 2 * usual, gaps, usual).sum()
                if covered < _LISTED * gaps.sum() or (strays // _SPAN == number).any():
                    continue
            self.listed[number] = frames

    def _by_video(self, keys: np.ndarray) -> list[np.ndarray]:
        """The frames of each, from keys that are in order."""
        return np.split(keys % _SPAN, keys.searchsorted(np.arange(1, len(self.names)) * _SPAN))

    def refuse_outside(self, side: Side, keys: np.ndarray) -> None:
        video, frame = np.divmod(keys, _SPAN)
        is_listed = np.isin(video, list(self.listed))
        place = frame - self.first[video]
        is_outside = (place < 0) | (place >= self.frames[video])
        is_outside[is_listed] = ~_are_in(keys[is_listed], self._labelled)
        if not is_outside.any():
            return
        row = int(np.flatnonzero(is_outside)[frame[is_outside].argmax()])
        number = video[row]
        low, high = self.first[number], self.first[number] + self.frames[number] - 1
        low, high = self.listed[number][[0, -1]] if is_listed[row] else (low, high)
        remedy = 'Is its length wrong, or is this another video?'
        if frame[row] in (low - 1, high + 1):
            offset = (side.doubts.frame_offset or 0) + (1 if frame[row] < low else -1)
            remedy = (
                'Does one side count from 0 and the other from 1? Then add --frame-offset '
                f'{offset}, which is added to the frames of the results.'
            )
        elif is_listed[row]:
            remedy = 'If only some frames were labelled, add --unlabelled skip.'
        raise InputError(
            f'{place_of(side, row)}: {self.names[number]!r} has no frame {frame[row]}. Its frames '
            f'run from {low:.0f}{f" to {high:.0f}" if high >= 0 else ""}. {remedy}'
        )

    def _ticks(self, keys: np.ndarray) -> np.ndarray:
        """Of keys in order: keys with the frame's place in its video's list, where that has one."""
        ticks = keys.copy()
        for number, frames in self.listed.items():
            rows = slice(*keys.searchsorted([number * _SPAN, (number + 1) * _SPAN]))
            gaps, usual = _gaps(frames)
            places = np.append(0, np.maximum(gaps[:-1] // usual, 1).cumsum())
            ticks[rows] = number * _SPAN + places[frames.searchsorted(keys[rows] % _SPAN)]
        return ticks

    def settle_steps(self, with_boxes: list[np.ndarray]) -> None:
        """Which frames are scored, from those on which each side has boxes."""
        self.step, self.phase = self._options.frame_step or 1, np.zeros(len(self.names), np.int64)
        if self._options.frame_step == 1:
            return
        sides = [np.unique(keys) for keys in with_boxes]
        if self.step == 1:
            self._refuse_skipped(list(map(self._ticks, sides)))
            return
        by_side = [self._by_video(keys) for keys in (*sides[1:], sides[0])]
        for number, name in enumerate(self.names):
            phases = [np.unique(frames[number] % self.step) for frames in by_side]
            single = {int(own[0]) for own in phases if len(own) == 1}
            telling = max(
                (f[number] for f, p in zip(by_side, phases) if len(p) == 1),
                key=len,
                default=np.empty(0),
            )
            if not single and all(map(len, phases)):
                raise InputError(
                    f'frame_step is {self.step}, and in {name!r} both sides have boxes on frames '
                    'that are not so far apart. Set it only where a side has skipped the others.'
                )
            self.phase[number] = (telling[0] if single else self.first[number]) % self.step
        self.notes.append(note('every_nth_frame', step=self.step))

    def _refuse_skipped(self, sides: list[np.ndarray]) -> None:
        """A side that never has boxes on two frames in a row has likely not seen all frames."""
        for k, ticks in enumerate(sides):
            others = np.unique(np.concatenate(sides[1:])) if k == 0 else sides[0]
            video, gaps = ticks[1:] // _SPAN, np.diff(ticks)
            is_inner = gaps < MAX_FRAME
            hides = is_inner & (
                others.searchsorted(ticks[1:]) > others.searchsorted(ticks[:-1] + 1)
            )
            has_rows = np.bincount(video[gaps == 1], minlength=len(self.names)) > 0
            is_doubted = np.bincount(video[hides], minlength=len(self.names)) >= _FEWEST_GAPS
            is_doubted &= ~has_rows
            steps = gaps[is_inner & (is_doubted[video] | ~has_rows.any())]
            if np.count_nonzero(steps < 2 * steps.min(initial=MAX_FRAME)) < _FEWEST_GAPS:
                continue
            step = int(np.gcd.reduce(steps))
            if step > 1 or is_doubted.any():
                where = f' of {self.names[is_doubted.argmax()]!r}' if is_doubted.any() else ''
                remedy = f'set frame_step to {step} (--frame-step {step})'
                raise InputError(
                    f'the {"results" if k else "labels"}{where} have boxes only on frames that are '
                    f'{steps.min()} or more apart. If the others were skipped, '
                    f'{remedy if step > 1 else "list the frames that count in only_images"}. If '
                    'all frames count, set frame_step to 1.'
                )

    def images(self, truth: Images, keys: list[np.ndarray]) -> tuple[Images, np.ndarray]:
        """All frames that are scored and named, and one more for the rest; and their keys."""
        named = np.unique(np.concatenate(keys))
        named = named[named % _SPAN % self.step == self.phase[named // _SPAN]]
        spares, repeats, seconds = [], [], np.empty(len(self.names))
        for number, frames in enumerate(self._by_video(named)):
            first, count = int(self.first[number]), len(frames)
            first += (self.phase[number] - first) % self.step
            if number in self.listed:
                gaps, usual = _gaps(self.listed[number])
                length = np.where(gaps < 2 * usual, gaps, usual).sum()
            elif (length := self.frames[number]) > 0:
                count = len(range(first, int(self.first[number] + length), self.step))
            if count > len(frames) or not (count or number in self.listed):
                are_taken = frames == first + self.step * np.arange(len(frames))
                spares.append(number * _SPAN + first + self.step * np.append(are_taken, 0).argmin())
                repeats.append(max(count - len(frames), 1))
            seconds[number] = length / max(count, 1) / self.fps[number]
        is_kept = _are_in(keys[0], named)
        more = np.append(named[~_are_in(named, self._labelled)], np.array(spares, np.int64))
        every = np.append(keys[0][is_kept], more)
        names, (video, frame) = as_objects(self.names), np.divmod(every, _SPAN)
        ids = list(map(frame_id, names[more // _SPAN], (more % _SPAN).tolist()))
        kept = truth if is_kept.all() else truth.take(np.flatnonzero(is_kept).tolist())
        times = np.append(np.ones(len(every) - len(spares), np.int64), np.array(repeats, np.int64))
        order, ticks = np.argsort(every), np.empty_like(every)
        ticks[order] = self._ticks(every[order]) % _SPAN
        for number, frames in self.listed.items() if self.step > 1 else ():
            ticks[video == number] *= _gaps(frames)[1]
        is_known = (self.frames > 0) | np.isin(np.arange(len(self.names)), list(self.listed))
        images = kept.extended(Images.of(ids)).with_columns(
            video=names[video],
            frame=frame.astype(float),
            frames=self.frames[video],
            fps=self.fps[video],
            first_frame=self.first[video],
            tick=ticks // self.step,
            repeats=times,
            seconds=times * seconds[video],
            file=None,
        )
        return replace(images, complete=bool(is_known.all())), every


def _gaps(frames: np.ndarray) -> tuple[np.ndarray, int]:
    """From each frame of a list to the next, and the usual gap, which the last frame gets."""
    gaps = np.diff(frames)
    usual = int(np.median(gaps)) if len(gaps) else 1
    return np.append(gaps, usual), usual


def _are_in(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return np.append(ordered, -1)[ordered.searchsorted(keys)] == keys
