"""DOTA's text formats: ``labelTxt`` folders, and ``Task1_`` and ``Task2_`` result files."""

from __future__ import annotations

import re
import zipfile
from array import array
from pathlib import Path
from typing import Any, Callable, Iterable, Sequence

import numpy as np

from ..boxes import Dataset, bad_boxes
from ..files import whole
from ..geometry import corners
from ..options import InputError, some
from .contents import Contents, image_files, number_ids, paths_by_stem
from .names import IMAGE_SUFFIXES, Finder, class_key, id_key
from .scan import Rows, scan
from .source import Source, SourceLike, TextFile, as_source, is_number, malformed, numbers

TASK_FILE = re.compile(r'task([12])_(.+)', re.IGNORECASE)


def read_dota_labels(
    source: SourceLike,
    classes: Sequence[str] | None = None,
    *,
    ignore_difficult: bool = False,
    encoding: str = 'utf-8',
    other_names: Sequence[str] = (),
) -> Contents:
    """Read one file for each image, with rows ``x1 y1 … x4 y4 class [difficulty]``.

    Args:
        classes: The only names allowed. By default, the names found, in alphabetical order.
        other_names: Names known to be classes, which settles whether ``type 2`` is one.
    """
    source = as_source(source, encoding)
    files = image_files(source)
    find = Finder(other_names if classes is None else classes, class_key)
    tails: dict[tuple[str, ...], tuple[int, bool]] = {}  # Rows end in few ways: parse each once.
    names: dict[str, tuple[int, str]] = {}
    image, boxes, kinds = array('i'), array('d'), array('i')
    for number, file in enumerate(files):
        for line, fields in source.rows(file):
            box, tail = numbers(fields[:8], 8), tuple(fields[8:])
            if box is None or not tail:
                raise malformed(file, line, _leading_numbers(fields), _LABEL_ROW)
            if tail not in tails:
                name, difficult = _name_and_difficulty(tail, find, file, line)
                if classes is None:
                    label = names.setdefault(class_key(name), (len(names), name))[0]
                elif (label := find(name)) < 0:
                    raise file.error(
                        line, f'{name!r} is not among the classes: {some(classes, 20)}'
                    )
                tails[tail] = label, difficult
            image.append(number)
            boxes.fromlist(box)
            kinds.extend(tails[tail])

    labels, difficult = np.array(kinds, np.int64).reshape(-1, 2).T
    treatment = 'ignored' if ignore_difficult else 'counted, as in MMRotate; see --ignore-difficult'
    contents = Contents(
        'DOTA labels',
        [file.stem for file in files],
        np.array(image, np.int32),
        np.array(boxes, np.float64).reshape(-1, 8),
        labels,
        [name for _, name in names.values()] if classes is None else list(classes),
        ignored=difficult.astype(bool) & ignore_difficult,
        notes=[*source.title_notes(), f'Difficult objects: {difficult.sum()} ({treatment}).'],
    )
    if classes is None:
        return contents.labelled_as([name for _, (_, name) in sorted(names.items())])
    return contents


_LABEL_ROW = '8 coordinates and a class name'


def _leading_numbers(fields: list[str]) -> list[str]:
    """A label row less its difficulty, which would be miscounted as a coordinate."""
    named = len(fields) > 1 and fields[-1].isdigit() and not is_number(fields[-2])
    return fields[:-1] if named else fields


def _name_and_difficulty(
    tail: tuple[str, ...], find: Finder, file: TextFile, line: int
) -> tuple[str, bool]:
    """Split what follows the coordinates. Names may hold spaces, and known ones numbers too."""
    words, difficulty = tail, 0.0
    if len(tail) > 1 and is_number(tail[-1]):
        last, short = float(tail[-1]), find(' '.join(tail[:-1])) >= 0
        if last.is_integer() and find(' '.join(tail)) < 0 and (short or last < 10):
            words, difficulty = tail[:-1], last
    name = ' '.join(words)
    plain = words[:-1] if len(words) > 1 and words[-1].isdigit() and int(words[-1]) >= 10 else words
    if find(name) < 0 and any(map(is_number, plain)):
        hint = 'A class with a number in its name must be in --classes, as it is written here'
        if len(tail) > 6:
            hint = 'Decimals need a point, not a comma'
        found = ' '.join(tail)[:80]
        raise file.error(line, f'expected {_LABEL_ROW}, found {found!r} after 8 numbers. {hint}.')
    return name, difficulty > 0


def read_scene_labels(
    folder: str, classes: Sequence[str], ignore_difficult: bool
) -> list[dict[str, Any]]:
    """Ground truth for ``evaluate``, with the images that DOTA keeps beside its labels."""
    truths = read_dota_labels(folder, classes, ignore_difficult=ignore_difficult).records()
    beside = Path(folder).parent / 'images'
    paths = paths_by_stem(beside, IMAGE_SUFFIXES) if beside.is_dir() else {}
    return [{**truth, 'img_path': paths.get(truth['img_id'])} for truth in truths]


def read_dota_results(
    source: SourceLike, *, encoding: str = 'utf-8', known_ids: Iterable[str] = ()
) -> Contents:
    """Read one file for each class, with rows ``image score`` and 8 or, for Task2, 4 coordinates.

    Args:
        known_ids: Ids known to be images, which settles whether ``scene 2`` is one.
    """
    source = as_source(source, encoding)
    task, files = _task_files(source)
    width, find = 8 if task == '1' else 4, Finder(known_ids, id_key)
    ids: dict[str, int] = {}
    image, scores_read, boxes_read, counts = array('i'), array('d'), array('d'), []
    for file in files.values():
        counts.append(0)
        for block in source.blocks(file):
            names, repeats, values = _clean_block(block[1], width) or _any_block(
                source, file, block, width, find
            )
            if len(names):
                source.saw_rows(file)
            image.frombytes(number_ids(names, ids).repeat(repeats).tobytes())
            scores_read.frombytes(values[:, 0].tobytes())
            boxes_read.frombytes(values[:, 1:].copy().tobytes())
            counts[-1] += len(values)
    scores, boxes = np.asarray(scores_read), np.asarray(boxes_read).reshape(-1, width)
    if len(scores) and scores.max() > 1 and ((boxes[:, -1] > 0) & (boxes[:, -1] < 1)).all():
        raise InputError(f'{source.path}: the score seems to come last; it belongs after the image')
    return Contents(
        f'DOTA Task{task} results',
        list(ids),
        np.asarray(image),
        boxes,
        np.repeat(np.arange(len(files)), counts),
        list(files),
        scores=scores,
        notes=source.title_notes(),
    )


def _task_files(source: Source) -> tuple[str, dict[str, TextFile]]:
    """The task's number, and its files by class name."""
    found = [(m[1], m[2], file) for file in source.files if (m := TASK_FILE.fullmatch(file.stem))]
    tasks = {task for task, _, _ in found}
    if len(tasks) != 1:
        raise InputError(f'{source.path}: expected either Task1_<class>.txt or Task2_<class>.txt')
    files: dict[str, TextFile] = {}
    for _, name, file in found:
        if files.setdefault(name, file) is not file:
            raise InputError(f'{files[name].name} and {file.name} are both for the class {name!r}')
    return tasks.pop(), files


def _clean_block(text: str, width: int) -> Rows | None:
    """Read lines all at once if each is a sound row or empty."""
    rows = scan(text, width + 1)
    if rows is None or '#' in rows.names or ' '.join(rows.names).split() != rows.names:
        return None
    sound = np.isfinite(rows.values[:, 0]).all() and not bad_boxes(rows.values[:, 1:])
    return rows if sound else None


def _any_block(
    source: Source,
    file: TextFile,
    block: tuple[int, str],
    width: int,
    find: Callable[[str], int],
) -> Rows:
    """Read lines one by one, to pass titles and ids with spaces, and to name a line at fault."""
    names, rows, lines = [], [], []
    for line, fields in source.rows(file, [block]):
        words, values = fields[: -width - 1], numbers(fields[-width - 1 :], width + 1)
        name = ' '.join(words)
        if not words or values is None or (any(map(is_number, words[1:])) and find(name) < 0):
            expected = f'an image, then a score and {width} coordinates'
            raise malformed(file, line, fields, expected)
        names.append(name)
        rows.append(values)
        lines.append(line)
    table = np.array(rows, np.float64).reshape(-1, width + 1)
    if bad := bad_boxes(table[:, 1:]):
        raise file.error(lines[bad[0].argmax()], f'the box {bad[1]}')
    return Rows(names, np.ones(len(names), np.int64), table)


def write_submission(data: Dataset, folder: Path) -> Path:
    """Write a new folder of ``Task1_<class>.txt`` files with their zip, and return the zip."""
    image, boxes, labels, scores = data.detections
    # The shortest digits that give each score back: rounding would create ties, which change AP.
    quads, digits = corners(boxes), scores.astype(str)
    row = '%s %s' + ' %.3f' * 8 + '\n'
    with whole(folder) as draft:
        draft.mkdir()
        with zipfile.ZipFile(draft / f'{folder.name}.zip', 'w', zipfile.ZIP_DEFLATED) as archive:
            for label, name in enumerate(data.classes):
                own = np.flatnonzero(labels == label)
                columns = zip(image[own].tolist(), digits[own].tolist(), quads[own].tolist())
                text = ''.join(row % (data.ids[i], score, *quad) for i, score, quad in columns)
                path = draft / f'Task1_{name.replace("/", "_")}.txt'
                path.write_bytes(text.encode())
                archive.write(path, path.name)
    return folder / f'{folder.name}.zip'
