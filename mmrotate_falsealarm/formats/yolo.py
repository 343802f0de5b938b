"""YOLO text: a file for each image, with rows ``class shape [score [track id]]``.

The shape is ``cx cy w h``, the same with key points after it, or the points of a polygon.
"""

from __future__ import annotations

from array import array
from collections import Counter
from dataclasses import replace
from pathlib import PurePath
from typing import Iterator

import numpy as np

from ..data.columns import NORMALISED, Boxes, Images
from ..data.names import MAX_CLASSES, split_file_name, stem_of
from ..files.rows import LONGEST_LINE, Rows, first_rows, is_number, malformed, numbers
from ..files.source import File, Source
from ..geometry.drawn import Drawn, contour
from ..messages import InputError, Note, note, some
from .boxes import MaskRows, assemble, upright
from .reader import EITHER, LABELS, RESULTS, Format, ParsedInput, Reading, one_for_each_image

# What the rows of an input mostly are. Among boxes there may be polygons, as in labels. A model
# that finds masks writes contours alone, so four numbers of its own are a line and no box.
_BOXES, _QUADS, _CONTOURS = 'boxes', 'quads', 'contours'
_FEWEST_NUMBERS = {_BOXES: 4, _QUADS: 8, _CONTOURS: 0}


def _first_numbers(source: Source) -> list[list[float]] | None:
    """The first rows, less any track id; None if most are not YOLO's."""
    rows = first_rows(source)
    numeric = [list(map(float, row)) for row in rows if len(row) > 4 and all(map(is_number, row))]
    if rows and 2 * len(numeric) <= len(rows):
        return None
    is_tracked = any(row[-1] > 2 for row in numeric) and all(map(_ends_in_id, numeric))
    return [row[:-1] for row in numeric] if is_tracked else numeric


def _ends_in_id(row: list[float]) -> bool:
    return len(row) > 5 and row[-1] >= 1 and row[-1].is_integer() and row[-2] <= NORMALISED


def _holds(source: Source) -> str | None:
    rows = _first_numbers(source)
    if not rows:
        return None if rows is None else EITHER
    width = Counter(map(len, rows)).most_common(1)[0][0]
    in_pixels = np.median([max(row[1:5]) for row in rows]) > NORMALISED
    if in_pixels and width not in (9, 10):
        return None  # In pixels, four numbers could be a box in any of three layouts.
    if width > 7 and width not in (9, 10) and all(len(row) == width for row in rows):
        return EITHER  # With key points, the length does not show whether there is a score.
    with_score = sum(len(row) % 2 == 0 or _ends_in_id(row) for row in rows)
    return RESULTS if 2 * with_score > len(rows) else LABELS


def read(source: Source, reading: Reading) -> ParsedInput:
    files, rows = one_for_each_image(source), Rows(source, LONGEST_LINE)
    source.limit_rows()
    scored, repeats = reading.holds == RESULTS, 0
    # A prediction may have a class that the data set lacks; a label may not.
    limit = MAX_CLASSES if scored or reading.classes is None else len(reading.classes)
    image, labels, scores, flat, widths = array('i'), array('i'), array('d'), array('d'), array('b')
    kind, tracks = _kind_of_rows(source, reading), array('d')
    polygons = MaskRows()
    wants_masks = reading.masks or (reading.masks is None and kind != _QUADS)
    for number, file in enumerate(files):
        seen = set()
        for line, values, track in _checked_rows(rows, file, reading, kind):
            if not (values[0].is_integer() and 0 <= values[0] < limit):
                raise file.error(
                    line, f'expected a class from 0 to {limit - 1}, found {values[0]:g}'
                )
            if (key := tuple(values)) in seen:
                repeats += 1
                if not scored:  # Ultralytics reads it once.
                    continue
            seen.add(key)
            scores.append(values.pop() if scored else 0)
            shape = _shape(values[1:], kind, file, line)
            if wants_masks and (len(values) > 5 or kind == _CONTOURS):
                parts = [Drawn(contour, np.reshape(values[1:], (-1, 2)))]
                polygons.add([len(image)], [parts], [scored])
            image.append(number)
            tracks.append(track)
            labels.append(int(values[0]))
            widths.append(len(shape))
            flat.fromlist(shape)
    notes = rows.title_notes() + _about_repeats(source, repeats, len(image) if scored else None)
    coords, _, _ = assemble(np.asarray(flat), np.array(widths, np.int64), reading, str)
    boxes = Boxes(
        np.asarray(image), coords, np.asarray(labels), np.asarray(scores) if scored else None
    )
    if max(tracks, default=-1) >= 0:
        boxes = boxes.with_attributes({'track': np.asarray(tracks)})
    return ParsedInput(
        Images.of([file.stem for file in files]),
        boxes.with_columns(**polygons.columns(len(image))),
        normalised=boxes.are_small,
        omits_empty=len(coords) > 0,  # Files that are all empty could be of any format.
        from_ultralytics=len(coords) > 0,
        notes=notes,
        keypoints=reading.keypoints,
    )


def _about_repeats(source: Source, repeats: int, detections: int | None) -> list[Note]:
    if detections is None:
        return [note('rows_repeated', count=repeats)] if repeats else []
    if repeats > detections / 4:
        raise InputError(
            f'{source.path}: {repeats} of {detections} rows repeat another, as when YOLO adds to '
            'the files of an earlier run. Predict again, into an empty folder.'
        )
    return []


def _kind_of_rows(source: Source, reading: Reading) -> str:
    rows, scored = _first_numbers(source) or [], reading.holds == RESULTS
    shapes = [row[1:-1] if scored else row[1:] for row in rows]
    if not reading.keypoints and _are_poses(shapes):
        raise InputError(
            f'{source.path}: the rows seem to be boxes with key points, and could be taken for '
            'polygons. Give the data.yaml, with its kpt_shape, as the labels.'
        )
    quads = sum(len(shape) in (7, 8, 9) for shape in shapes)
    polygons = sum(len(shape) > 5 for shape in shapes)
    if reading.keypoints or not polygons:
        return _BOXES
    if 3 * quads >= 2 * len(shapes) and not reading.scores_masks:
        return _QUADS
    return _CONTOURS if scored and (reading.scores_masks or 4 * polygons >= len(shapes)) else _BOXES


def _are_poses(shapes: list[list[float]]) -> bool:
    """Whether the first four numbers are a box around the rest, and not two more corners."""
    if len(set(map(len, shapes))) != 1 or len(shapes[0]) < 7 or max(shapes[0][:4]) > NORMALISED:
        return False
    table = np.array(shapes)
    centres, sizes = table[:, None, :2], table[:, None, 2:4]
    for step in (step for step in (3, 2) if (table.shape[1] - 4) % step == 0):
        points = np.stack([table[:, 4::step], table[:, 5::step]], axis=2)
        points = np.where((points <= 0).all(axis=2, keepdims=True), centres, points)  # Not marked.
        are_inside = (abs(points - centres) <= 0.6 * sizes).all(axis=2).mean() > 0.9
        # As corners of a polygon, the size would lie far from the others, and the centre amid them.
        reach = np.linalg.norm(points - centres, axis=2).max(axis=1)
        is_apart = np.linalg.norm(sizes - centres, axis=2)[:, 0] > 1.5 * reach
        is_amid = np.linalg.norm((points - centres).mean(axis=1), axis=1) < 0.3 * reach
        is_no_polygon = table.shape[1] % 2 or (step == 3 and (table[:, 6::3] == 2).any())
        if are_inside and ((is_apart | is_amid).mean() > 0.5 or is_no_polygon):
            return True
    return False


def _checked_rows(
    rows: Rows, file: File, reading: Reading, kind: str
) -> Iterator[tuple[int, list[float], float]]:
    """A class, the numbers of a box or polygon and, of predictions, a score; and the track."""
    extra = 2 if reading.holds == RESULTS else 1
    expected = f'a class number, {8 if kind == _QUADS else "4 or more"} coordinates'
    expected += ' and a score' if extra == 2 else ''
    for line, fields in rows.of(file):
        values = numbers(fields, len(fields)) or []
        length, track = len(values) - extra, -1.0
        # Predicted key points have a confidence, whether or not the labels have a visibility.
        pose_lengths = [4 + reading.keypoints * step for step in (2, 3) if reading.keypoints]
        is_whole = length in pose_lengths or (length % 2 == 0 and length - 1 not in pose_lengths)
        if extra == 2 and not is_whole and values and _ends_in_id(values):
            track, length = values.pop(), length - 1
        if length in pose_lengths:
            values, length = values[:5] + values[5 + length - 4 :], 4
        if length < _FEWEST_NUMBERS[kind] or length % 2 or (pose_lengths and length > 4):
            raise malformed(file, line, fields, expected)
        if extra == 2 and values[-1] > 1:
            problem = f'expected a score of at most 1 at the end, found {values[-1]:g}'
            raise file.error(
                line, f'{problem}. A track id is no score: predict with save_conf=True.'
            )
        yield line, values, track


def _shape(numbers: list[float], kind: str, file: File, line: int) -> list[float]:
    if len(numbers) > 4 or kind == _CONTOURS:
        return numbers if kind == _QUADS and len(numbers) == 8 else upright(numbers or [0, 0])
    x, y, width, height = numbers
    if min(width, height) < 0:
        raise file.error(line, 'the box has a negative width or height, read as cx cy w h')
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


# ---- CVAT's "YOLO 1.1" export, which is Darknet's layout


def _names_file(source: Source) -> File | None:
    return next((f for f in source.passed_over if f.stem == 'obj' and f.suffix == '.names'), None)


def _read_darknet(source: Source, reading: Reading) -> ParsedInput:
    names_file = _names_file(source)
    assert names_file
    names = [line.strip() for line in source.text(names_file).splitlines() if line.strip()]
    home = PurePath(names_file.name).parent
    beside = {f.stem.lower(): f for f in source.files if PurePath(f.name).parent == home}
    lists = {stem: source.text(file).split('\n') for stem, file in beside.items()}
    lists = {stem: lines for stem, lines in lists.items() if split_file_name(lines[0].strip())[2]}
    chosen = [stem for stem in lists if len(lists) == 1 or stem.startswith(reading.split.lower())]
    if len(chosen) != 1:
        splits = some(list(lists)) or 'it has no list such as train.txt'
        raise InputError(f'{source.path}: choose one list of images with --split: {splits}')
    listed = [line.strip() for line in lists[chosen[0]] if line.strip()]
    stems = Counter(map(stem_of, listed))
    if (name := stems.most_common(1)[0])[1] > 1:
        raise InputError(
            f'{beside[chosen[0]].name}: two images would fall under one id, {name[0]!r}'
        )
    folders = {PurePath(name).parent.name for name in listed}
    in_list = [
        f for f in source.files if f.stem in stems and PurePath(f.name).parent.name in folders
    ]
    described = [names_file, beside[chosen[0]]]
    source.keep(in_list or [f for f in source.files if f.stem in stems])
    source.passed_over = [
        f for f in source.passed_over if f not in described and f.suffix != '.data'
    ]
    truth = read(source, replace(reading, classes=names))
    source.files += described
    at_hand = {path.stem: path for path in source.images}
    return on_images(truth, Images.of(list(stems), [at_hand.get(stem) for stem in stems]), names)


def on_images(truth: ParsedInput, images: Images, names: list[str]) -> ParsedInput:
    """With every image of a data set, the empty ones too, and with its classes."""
    rows = {stem: row for row, stem in enumerate(images.ids)}
    boxes = truth.boxes.moved([rows[stem] for stem in truth.images.ids])
    truth = replace(truth, images=images, boxes=boxes, classes=names, in_label_order=True)
    return replace(truth, omits_empty=False, from_ultralytics=False)


FORMAT = Format(
    'YOLO',
    ('yolo',),
    EITHER,
    ('.txt',),
    _holds,
    read,
    'YOLO saves scores with save_conf=True.',
    edited_as='yolo',
    has_masks=True,
)
DARKNET = Format(
    'CVAT YOLO 1.1',
    ('yolo',),
    None,
    ('.txt',),
    lambda source: LABELS if _names_file(source) else None,
    _read_darknet,
)
