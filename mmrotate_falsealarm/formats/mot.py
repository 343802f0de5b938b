"""A text file for each video, as MOTChallenge and VisDrone have it.

A row is ``frame, track, left, top, width, height``, a flag or a score, and further columns.
"""

from __future__ import annotations

import configparser
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, Iterator

import numpy as np

from ..data.columns import distinct
from ..data.names import MAX_CLASSES, class_key
from ..files.rows import Rows, is_number, number_blocks
from ..files.source import File, Source
from ..messages import InputError, at, note
from .box_rows import TableReader, numbers_as_labels
from .collector import REGION
from .fixed_columns import OTHERS, VISDRONE_CLASSES, mostly
from .reader import EITHER, LABELS, RESULTS, Format, ParsedInput, Reading
from .videos import Video, with_videos

_ROLES = ['frame', 'track', 'xmin', 'ymin', 'w', 'h']
_DISTRACTORS = (2, 7, 8, 12)  # A person on a vehicle, a static one, a distractor and a reflection.
_FILLED = np.array([0, 0, 0, 0, 0, 0, 1, -1, -1, -1.0])  # For the columns that a row lacks.
_SIDES = {LABELS: 'gt', RESULTS: 'det'}  # As a video's folder has them.


def _fits(fields: list[str]) -> bool:
    if len(fields) not in (9, 10) or not all(map(is_number, fields)):
        return False
    frame, track, _, _, width, height, mark, *rest = map(float, fields)
    has_ids = frame.is_integer() and track.is_integer() and min(width, height) > 1
    is_flagged = mark in (0, 1) and rest[2:] == [0]  # MOT15 has a place on the ground.
    return has_ids and (rest[-1] == -1 or is_flagged or (-1 <= mark <= 1 and abs(rest[1]) <= 2))


def _in_folders(source: Source, side: str) -> list[File]:
    named = [_SIDES[side]] * 2
    return [f for f in source.files if [PurePath(f.name).parent.name, f.stem] == named]


def _holds(source: Source) -> str | None:
    rows = mostly(source, _fits)
    has_labels, has_results = (bool(_in_folders(source, side)) for side in _SIDES)
    if has_labels and (rows or _beside(source, _in_folders(source, LABELS)[0], '../seqinfo.ini')):
        return EITHER if has_results else LABELS
    if not rows:
        return None
    return EITHER if all(float(row[6]) in (0, 1) for row in rows) else RESULTS


def _beside(source: Source, file: File, name: str) -> File | None:
    folder, parts = PurePath(file.name).parent, PurePath(name).parts
    path = (folder.parent if len(parts) > 1 else folder) / parts[-1]
    if source.is_single or source.path == folder:
        path = Path(file.name).resolve().parents[len(parts) - 1] / parts[-1]
        return File.on_disk(path) if path.is_file() else None
    return next((f for f in source.passed_over + source.files if PurePath(f.name) == path), None)


def _video(source: Source, file: File, is_in_folder: bool) -> Video:
    video = Video(file.stem, first_frame=1)
    if not is_in_folder:
        return video
    video = video._replace(name=Path(file.name).absolute().parent.parent.name)
    if not (about := _beside(source, file, '../seqinfo.ini')):
        return video
    source.also_read.append(about)
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with at(about.name):
        try:
            parser.read_string(source.text(about))
        except configparser.Error as error:
            raise ValueError(str(error)) from None
        stated = {key: value for part in parser.values() for key, value in part.items()}
        keys = 'seqlength', 'framerate', 'imwidth', 'imheight'
        frames, fps, *size = (float(stated.get(key) or 0) or np.nan for key in keys)
    return video._replace(frames=frames, fps=fps, size=tuple(size))


def _tables(source: Source, files: list[File]) -> Iterator[tuple[File, Any, np.ndarray]]:
    """Each file with the numbers of its lines, and its rows of ten columns."""
    rows, expected = Rows(source), 'frame, track, left, top, width, height and up to four more'
    for file in files:
        blocks = list(number_blocks(rows, file, range(6, 11), expected))
        lines = np.concatenate([np.empty(0, int), *(own for own, _ in blocks)])
        table, done = np.tile(_FILLED, (len(lines), 1)), 0
        for _, part in blocks:
            table[done : done + len(part), : part.shape[1]] = part
            done += len(part)
        yield file, lines, table


def _read(source: Source, reading: Reading) -> ParsedInput:
    in_folders = _in_folders(source, reading.holds)
    names = _beside(source, in_folders[0], 'labels.txt') if in_folders else None
    if reading.holds == RESULTS and not in_folders:
        labels = {file.name for file in _in_folders(source, LABELS)}
        source.keep([file for file in source.files if file.name not in labels])
    files = source.keep(in_folders or source.files)
    source.limit_rows()
    videos = [_video(source, file, bool(in_folders)) for file in files]
    of_videos: dict[str, File] = {}
    for video, file in zip(videos, files):
        if (other := of_videos.setdefault(video.name, file)) is not file:
            raise InputError(f'{other.name} and {file.name} are both for the video {video.name!r}')
    renamed = [file._replace(stem=video.name) for file, video in zip(files, videos)]
    tables = list(_tables(source, renamed))
    if any((table[:, 0] == 0).any() for _, _, table in tables):
        videos = [video._replace(first_frame=np.nan) for video in videos]
    if reading.holds == RESULTS:
        return with_videos(_results(tables, reading), videos)
    if names:
        source.also_read.append(names)
    listed = [line.strip() for line in source.text(names).splitlines()] if names else []
    return with_videos(_labels(tables, reading, list(filter(None, listed)), source.format), videos)


def _are_classes(tables: list[Any]) -> bool:
    """Whether the eighth column has them. It may also hold -1, or a place on the ground."""
    return all(((t[:, 7] >= 0) & (t[:, 7] % 1 == 0)).all() for _, _, t in tables)


def _results(tables: list[Any], reading: Reading) -> ParsedInput:
    has_classes = _are_classes(tables)
    roles = [*_ROLES, 'score', 'class' if has_classes else '-']
    reader = TableReader(roles, reading, own={1: 'track'})
    for file, lines, table in tables:
        names = _named(table[:, 7] * has_classes, str)
        reader.read_columns(file, lines, [*table.T[:7], names])
    parsed = numbers_as_labels(reader.parsed())
    first = None if has_classes else 0
    return replace(parsed, may_be_names=False, names_no_class=not has_classes, first_number=first)


def _named(numbers: np.ndarray, name_of: Any) -> np.ndarray:
    used, place = distinct(numbers)
    return np.array(list(map(name_of, used.astype(int).tolist())), object)[place]


def _person(reading: Reading) -> str:
    """What the one class of the benchmark is called here."""
    names = list(reading.classes or dict.fromkeys(reading.known_classes))
    likely = [name for name in names if class_key(name) in ('pedestrian', 'person')]
    return [*likely, *(names if len(names) == 1 else ()), 'pedestrian'][0]


def _labels(tables: list[Any], reading: Reading, names: list[str], named: Any) -> ParsedInput:
    """``names`` are those of a ``labels.txt``, and ``named`` is the format that the user gave."""
    every, has_classes = np.vstack([table[:, 6:] for _, _, table in tables]), _are_classes(tables)
    is_graded = len(every) > 0 and np.isin(every[:, 2:], (0, 1, 2)).all()
    is_visdrone = named == 'visdrone' or (named is None and has_classes and bool(is_graded))
    has_own = has_classes and (every[every[:, 0] != 0, 1] != 1).any()
    is_benchmark = not (is_visdrone or names or has_own)
    first = int(is_visdrone or not has_own or every[:, 1].min() > 0)  # The first class's number.
    if is_visdrone or is_benchmark:
        names = list(VISDRONE_CLASSES) if is_visdrone else [_person(reading)]
    highest = min(int(every[:, 1].max(initial=1)), MAX_CLASSES)
    names = names or list(reading.classes or map(str, range(first, highest + 1)))
    categories = dict(enumerate(names, first))
    name_of = {0: REGION, **categories} if is_visdrone else categories
    further = ['truncation', 'occlusion'] if is_visdrone else ['visibility'] * has_classes
    own = {1: 'track', **dict(enumerate(further, 8))}
    reader, left_out = TableReader([*_ROLES, 'ignore', 'class'], reading, names, own), 0
    for file, lines, table in tables:
        number, is_ignored = table[:, 7] if has_classes else np.ones(len(table)), table[:, 6] == 0
        is_kept = (number != OTHERS) | (not is_visdrone)
        if is_benchmark:
            is_kept = ((number == 1) & ~is_ignored) | np.isin(number, _DISTRACTORS)
            number, is_ignored = np.ones(len(table)), number != 1
        if len(rows := np.flatnonzero(is_kept & ~np.isin(number, list(name_of)))):
            raise file.error(lines[rows[0]], f'expected a class from {first} to {max(categories)}')
        classes, kept = _named(number[is_kept], name_of.get), table[is_kept].T
        reader.read_columns(
            file, lines[is_kept], [*kept[:6], is_ignored[is_kept], classes, *kept[8:]]
        )
        left_out += np.count_nonzero(~is_kept)
    parsed = reader.parsed([note('rows_unscored', count=left_out)] if left_out else [])
    return replace(parsed, categories=categories, in_label_order=True)


FORMAT = Format('MOT', ('mot', 'visdrone'), EITHER, ('.txt', '.csv'), _holds, _read)
