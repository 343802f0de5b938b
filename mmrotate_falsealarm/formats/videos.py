"""Settling which videos count, how their frames are numbered, and where their pictures are."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..data.columns import Images, as_objects, numbered
from ..data.frames import NO_NAMES, UNNAMED, frame_id, video_and_frame, video_finder
from ..data.videos import unknown_video, with_frames
from ..files.folders import files_in
from ..files.pictures import image_size
from ..files.source import Source
from ..files.videos import VIDEO_SUFFIXES, VideoFrame, read_video
from ..messages import InputError, note, some, warning
from ..options import Options
from ..reading_flags import ReadingFlags
from .reader import ParsedInput


class Video(NamedTuple):
    """What is stated about one."""

    name: str
    frames: float = np.nan
    fps: float = np.nan
    first_frame: float = np.nan
    size: tuple[float, ...] = (np.nan, np.nan)


def with_videos(side: ParsedInput, videos: Sequence[Video]) -> ParsedInput:
    """With what these state and the side does not. One without a row gets its first frame."""
    named = set(side.images.get('video').tolist())
    lacking = [video for video in videos if video.name not in named]
    firsts = [0 if video.first_frame == 0 else 1 for video in lacking]
    more = Images.of([frame_id(video.name, first) for video, first in zip(lacking, firsts)])
    names = as_objects([video.name for video in lacking])
    images = side.images.extended(more.with_columns(video=names, frame=np.array(firsts, float)))
    known = {video.name: number for number, video in enumerate(videos)}
    number = numbered(images.get('video'), known)
    listed = [*videos, *[Video('')] * (len(known) - len(videos))]
    for name in ('frames', 'fps', 'first_frame', 'size') if listed else ():
        stated = np.array([getattr(video, name) for video in listed], float)[number]
        own = images.get(name) if images.has(name) else stated
        images = images.with_columns(**{name: np.where(np.isnan(own), stated, own)})
    return replace(side, images=images, box_format=None)


def name_by_folders(source: Source) -> None:
    """Where each video has a folder, the files of their frames have the same names."""
    parts = [video_and_frame(file.name) for file in source.files]
    if (
        all(own and own[0] in NO_NAMES for own in parts)
        and len({own and own[1] for own in parts}) > 1
    ):
        pairs = zip(source.files, filter(None, parts))
        source.files = [file._replace(stem=f'{own[1]}/{file.stem}') for file, own in pairs]


def settle_videos(
    sides: Sequence[ParsedInput],
    sources: Sequence[Source],
    pictures: Sequence[Path],
    flags: ReadingFlags,
    options: Options,
) -> list[ParsedInput]:
    """The labels come first. ``data/videos.py`` does the rest, as it does for every door."""
    by_name = [not side.images.has('frame') for side in sides]
    truth, *models = with_frames(sides, options)
    if by_name[0]:
        truth = _as_listed(truth, flags.unlabelled, pictures)
    for k, (model, source) in enumerate(zip(models, sources[-len(models) :])):
        if (
            model.names_no_class
            and len(np.unique(truth.boxes.label)) > 1
            and not options.class_groups
        ):
            raise InputError(
                f'{source.path}: names no class, and the labels have {some(truth.classes or [])}. '
                'Join them, as in --class-groups object=car,van, or write the class as column 8.'
            )
        if by_name[k + 1] and model.from_ultralytics and not _is_padded(model.images.ids):
            model = with_videos(model, [Video(name, first_frame=1) for name in _names(model)])
        models[k] = _with_offset(_renamed(model, truth, source), truth, flags.frame_offset)
    files = _video_files(flags.images)
    frames = _frame_files([name for side in (truth, *models) for name in _names(side)], pictures)
    shown = [*files, *frames]
    truth, *models = _with_known_videos([truth, *models], shown, flags.unlabelled, options)
    return _with_pictures([truth, *models], files, frames)


def _is_padded(ids: Sequence[Any]) -> bool:
    """Ultralytics writes no zero before the number of a video's frame, and no frame 0."""
    return any(re.search(r'(\b|_)0\d*$', str(img_id)) for img_id in ids)


def _names(side: ParsedInput) -> list[str]:
    return list(dict.fromkeys(side.images.get('video').tolist()))


def _as_listed(truth: ParsedInput, unlabelled: str | None, pictures: Sequence[Path]) -> ParsedInput:
    """Of labels with a file for each frame. Some formats have none for an empty one."""
    if truth.omits_empty or unlabelled == 'background':
        truth = replace(truth, images=replace(truth.images, complete=False))
    number, frame = numbered(truth.images.get('video'), {}), truth.images.get('frame')
    counts = np.bincount(number) if truth.images.complete else np.full(number.max() + 1, np.nan)
    from_zero = frame.min() == 0 or any(re.search(r'(\b|_)0+$', path.stem) for path in pictures)
    first = 0 if from_zero and _is_padded(truth.images.ids) else np.nan
    return with_videos(
        truth, [Video(n, c, first_frame=first) for n, c in zip(_names(truth), counts)]
    )


def _renamed(model: ParsedInput, truth: ParsedInput, source: Source) -> ParsedInput:
    """With the labels' name for each video. A file that names none is about the labels' one."""
    known = _names(truth)
    own: dict[str, int] = {}
    number, find = numbered(model.images.get('video'), own), video_finder(known)
    names = [known[k] if (k := find(name)) >= 0 else name for name in own]
    is_unnamed = truth.is_one_video or (model.is_one_video and source.is_single)
    if len(known) == len(own) == 1 and (is_unnamed or {*known, *own} & set(NO_NAMES)):
        names = known
    return replace(model, images=model.images.with_columns(video=as_objects(names)[number]))


def _with_offset(model: ParsedInput, truth: ParsedInput, given: int | None) -> ParsedInput:
    """Unless it is given, it follows from where the two formats start to count."""
    firsts = [side.images.get('first_frame')[:1].sum() for side in (truth, model)]
    offset = int(np.nan_to_num(firsts[0] - firsts[1])) if given is None else given
    has_boxes = np.bincount(model.boxes.image, minlength=len(model.images)) > 0
    frame = model.images.get('frame') + offset
    if offset and has_boxes.any():
        model = model.noting(note('frames_shifted', offset=offset))
    model = replace(
        model,
        images=model.images.with_columns(frame=frame),
        doubts=replace(model.doubts, frame_offset=offset if given is None else None),
    )
    is_before = ~has_boxes & (frame < np.nan_to_num(firsts[0]))  # It stands for an empty file.
    return model.only(np.flatnonzero(~is_before).tolist()) if is_before.any() else model


def _video_files(images: Any) -> dict[str, Path]:
    paths = [] if images is None else files_in(images) if Path(images).is_dir() else [Path(images)]
    return {path.stem: path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES}


def _with_known_videos(
    sides: list[ParsedInput], shown: list[str], unlabelled: str | None, options: Options
) -> list[ParsedInput]:
    """Decide about the videos, and the frames of listed videos, that have no labels."""
    truth, *models = sides
    known, table = _names(truth), options.attributes
    is_background = unlabelled == 'background' or (truth.omits_empty and unlabelled is None)
    find_labelled = video_finder(known)
    stated = table.ids if table and 'frames' in table.columns else ()
    find = video_finder([*known, *stated])
    more = list(dict.fromkeys(name for name in shown if find_labelled(name) < 0))
    if len(known) == len(shown) == 1 and (truth.is_one_video or known[0] in NO_NAMES):
        more = []
    if not is_background:
        if unused := [name for name in more if find(name) == -1 and not unlabelled]:
            truth = truth.noting(warning('videos_unlabelled', names=some(unused)))
        more = []
    find = video_finder([*known, *more, *stated])
    for k, model in enumerate(models):
        strays = [name for name in _names(model) if find(name) == -1 and name not in more]
        if unlabelled == 'skip':
            models[k] = _without_unlabelled(model, truth, strays)
        elif unlabelled == 'background':
            more += strays
        elif strays and not (is_background and set(known) & set(_names(model))):
            remedy = (
                'Add --unlabelled skip to leave it out, or --unlabelled background to count it.'
            )
            raise unknown_video(model, strays[0], known, remedy)
    if more:
        first = truth.images.get('first_frame')[0]
        truth = with_videos(truth, [Video(name, first_frame=first) for name in more])
        truth = truth.noting(note('videos_as_background', count=len(more), names=some(more)))
    return [truth, *models]


def _without_unlabelled(model: ParsedInput, truth: ParsedInput, strays: list[str]) -> ParsedInput:
    labelled, named = (
        list(zip(s.images.get('video'), s.images.get('frame'))) for s in (truth, model)
    )
    counts = Counter(video for video, _ in labelled)
    listed = {v for (v, _), n in zip(labelled, truth.images.get('frames')) if counts[v] == n}
    frames = set(labelled)
    rows = [
        row
        for row, (video, frame) in enumerate(named)
        if video not in strays and (video not in listed or (video, frame) in frames)
    ]
    skipped = len(named) - len(rows)
    return model.only(rows).noting(note('skipped', count=skipped)) if skipped else model


def _with_pictures(
    sides: list[ParsedInput], files: dict[str, Path], frames: dict[str, dict[int, Path]]
) -> list[ParsedInput]:
    """A video's file, or its whole row of frames, also gives its length."""
    if not (files or frames):
        return sides
    names = list(dict.fromkeys(name for side in sides for name in _names(side)))
    stated = sides[0].images.get('first_frame')[0]
    from_zero = any((side.images.get('frame') == 0).any() for side in sides)
    first = int(1 - from_zero if np.isnan(stated) else stated)
    find, videos = video_finder(files), []
    paths: dict[str, dict[int, Path | VideoFrame]] = {}
    for name in names:
        numbers = frames.get(name, {})
        number = 0 if len(names) == len(files) == 1 and not numbers else find(name)
        if number >= 0:
            file = read_video(list(files.values())[number])
            videos.append(Video(name, len(file.stamps), file.fps or np.nan, first, file.size))
            paths[name] = {first + k: VideoFrame(file, k) for k in range(len(file.stamps))}
        elif numbers:
            low, gaps = min(numbers), set(np.diff(sorted(numbers)).tolist()) or {1}
            is_whole = len(gaps) == 1 and low <= min(gaps)  # Perhaps only every Nth was saved.
            shift = first - low if is_whole and gaps == {1} and not np.isnan(stated) else 0
            size, start = image_size(numbers[low]), min(low + shift, 1 if gaps == {1} else first)
            length = len(numbers) * min(gaps) if is_whole else np.nan
            videos.append(Video(name, length, np.nan, start if is_whole else np.nan, size))
            paths[name] = {k + shift: path for k, path in numbers.items()}
    settled = [with_videos(sides[0], videos), *sides[1:]]
    for k, side in enumerate(settled):
        rows = zip(side.images.get('video'), side.images.get('frame').tolist(), side.images.paths)
        found = [paths.get(video, {}).get(frame, old) for video, frame, old in rows]
        settled[k] = replace(side, images=side.images.with_columns(path=as_objects(found)))
    return settled


def _frame_files(names: list[str], pictures: Sequence[Path]) -> dict[str, dict[int, Path]]:
    """Of each video by their numbers. They are named for it, or lie in a folder that is."""
    names = list(dict.fromkeys(names))
    find = lru_cache(maxsize=None)(video_finder(names))
    found: dict[str, dict[int, Path]] = defaultdict(dict)
    for path in pictures:
        if parts := video_and_frame(str(path)):
            known = [names[k] for k in map(find, (parts[0] or UNNAMED, parts[1])) if k >= 0]
            name = [*known, parts[1] if parts[0] in NO_NAMES else parts[0]][0]
            found[name].setdefault(parts[2], path)
    is_one = len(names) == len(found) == 1
    return {names[0] if is_one else name: numbers for name, numbers in found.items()}
