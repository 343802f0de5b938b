"""``load``: from a label input and a result input to what ``evaluate`` takes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from ..crosscheck import Doubts
from ..data.columns import Dataset
from ..data.names import class_finder
from ..data.pairing import pair
from ..files.outputs import PathLike
from ..files.pictures import images_in
from ..files.source import Source, for_input, read_lines
from ..geometry.shapes import rectangles
from ..messages import InputError, Note, note, some, warning
from ..option_types import one_of
from ..options import Options
from ..progress import progress_bar
from ..reading_flags import ReadingFlags, parse_flags
from .classes import (
    classes_beside,
    on_classes,
    read_classes,
    refuse_mmrotates_order,
    refuse_near_misses,
    refuse_strangers,
)
from .images import in_pixels, settle_images, with_files, wrong_folder
from .reader import LABELS, RESULTS, Format, ParsedInput, Reading, Sides
from .recognise import opened, recognise
from .roles import stated_roles
from .table import SUFFIXES
from .voc import as_loaded


class Purpose(NamedTuple):
    """What the evaluation will ask of the input."""

    merge_patches: bool = False
    protocol: str | None = None
    pixels: bool = False  # Whether coordinates must be in pixels, as size ranges need.
    trust_inputs: bool = False
    class_groups: Mapping[str, Sequence[str]] | None = None
    iou_type: str | None = None


@dataclass(frozen=True)
class Inputs:
    """``predictions``, ``ground_truths`` and ``classes`` are the arguments of ``evaluate``."""

    truth: ParsedInput
    model: ParsedInput
    notes: list[Note]  # How the files were read, for the user.
    doubts: Doubts
    absent_classes: list[str]  # Those that predictions which name their classes never name.
    sources: list[Source]  # Of the labels, if they are a file apart, and of the predictions.

    @cached_property
    def predictions(self) -> list[dict[str, Any]]:
        return self.model.records()

    @cached_property
    def ground_truths(self) -> list[dict[str, Any]]:
        return self.truth.records()

    @property
    def classes(self) -> list[str]:
        return list(self.truth.classes or [])

    def dataset(self, options: Options) -> Dataset:
        data = pair(self.truth, self.model, self.classes, options)
        return replace(data, in_pixels=not (self.truth.normalised or self.model.normalised))


def load(ground_truth: PathLike | None, predictions: PathLike, **how: Any) -> Inputs:
    """Recognise, read and pair labels and results.

    Args:
        ground_truth: None for a pickle that holds its own.
        **how: The fields of ReadingFlags and of Purpose.
    """
    purpose = Purpose(**{name: how.pop(name) for name in Purpose._fields if name in how})
    flags = parse_flags(how, [ground_truth, predictions])
    return load_models(ground_truth, [predictions], flags, purpose)[0]


def load_models(
    ground_truth: PathLike | None,
    predictions: Sequence[PathLike],
    flags: ReadingFlags,
    purpose: Purpose,
    progress: bool = False,
) -> list[Inputs]:
    """Load several models' results, on the same images and classes."""
    one_of(None, 'bbox', 'segm').check('iou_type', purpose.iou_type)
    labels = None if ground_truth is None else opened(ground_truth, flags.encoding)
    results = [opened(path, flags.encoding) for path in predictions]
    _give_columns(labels, results, flags.columns)
    beside = classes_beside(labels) if labels else None
    given = beside if flags.classes is None else read_classes(flags.classes, flags.encoding)
    order = None if flags.image_list is None else read_lines(flags.image_list, flags.encoding)
    pictures = [] if flags.images is None else images_in(flags.images)
    reading = Reading(RESULTS, given, flags.angles, image_list=order, split=flags.split)
    reading = replace(reading, masks={None: None, 'bbox': False, 'segm': True}[purpose.iou_type])
    every = [labels, *results] if labels else results
    with progress_bar(progress, 'Reading', sum(source.size for source in every), 'B') as advance:
        for source in every:
            source.on_read = advance
        as_read = _read(labels, results, reading)
    if flags.normalised:
        as_read = as_read.mapped(lambda side: replace(side, normalised=_is_small(side)))

    refuse_mmrotates_order(flags.classes or [], as_read.both)
    for model, source in zip(as_read.models, () if purpose.trust_inputs else results):
        refuse_near_misses(as_read.truth, model, given)
        refuse_strangers(as_read.truth, model, given, purpose.class_groups, (labels, source))
    sides = on_classes(as_read, given, flags.category_ids)
    ignores = flags.ignore_difficult or (flags.as_in_training and sides.truth.is_voc)
    sides = sides.with_truth(*with_difficult(sides.truth, ignores, purpose.protocol))
    if labels and flags.images is None and (sides.truth.omits_empty or flags.unlabelled):
        pictures = labels.images  # Labelling tools save their files among the images.
    sides = _on_images(sides, pictures, flags, purpose)
    if flags.as_in_training and not labels and sides.truth.boxes.is_horizontal:
        sides = sides.with_truth(sides.truth, [note('loaded_already')])
    elif flags.as_in_training:
        sides = sides.with_truth(_as_in_training(sides), [note('as_in_training')])

    notes = list({str(sentence): sentence for sentence in sides.notes}.values())
    inputs = []
    for model, unchanged, source in zip(sides.models, as_read.models, results):
        doubts, absent = _doubts(as_read.truth, unchanged), _absent(sides.truth, unchanged.classes)
        sources = [labels, source] if labels else [source]
        inputs.append(Inputs(sides.truth, model, notes, doubts, absent, sources))
    return inputs


def _give_columns(labels: Source | None, results: list[Source], columns: Mapping[str, Any]) -> None:
    """Roles that name no input are for the predictions if they have a score, or else the labels."""
    sources = [labels, *results] if labels else results
    for source in sources:
        is_meant = ('score' in stated_roles(columns.get('*', []))) == (source is not labels)
        source.columns = for_input(columns, source.path) or (columns.get('*') if is_meant else None)
        if source.columns and not (source.files and source.files[0].suffix in SUFFIXES):
            raise InputError(f'--columns is for tables of text, and {source.path} holds none')


def read_labels(path: PathLike, reading: Reading, encoding: str = 'utf-8') -> ParsedInput:
    """Labels in any format."""
    source = opened(path, encoding)
    file_format, holds = recognise(source)
    if holds == RESULTS:
        raise InputError(f'{path} holds no labels')
    return file_format.read(source, reading)


def _read(labels: Source | None, results: list[Source], reading: Reading) -> Sides:
    label_format, *formats = _formats(labels, results)
    sources = [labels, *results] if labels else results
    hints = label_format.hints(sources[0])
    reading = replace(reading, known_ids=[file.stem for file in sources[0].files], **hints)
    models = [file_format.read(source, reading) for file_format, source in zip(formats, results)]
    reading = replace(
        reading,
        holds=LABELS,
        masks=reading.masks
        or (reading.masks is None and any(m.boxes.mask is not None for m in models)),
        only_large_angles=any(model.angles for model in models),
        horizontal=all(model.boxes.is_horizontal for model in models),
        known_classes=[name for model in models for name in model.classes or []],
    )
    truth = label_format.read(labels, reading) if labels else models[0].truth
    if truth is None:
        raise InputError(
            f'{results[0].path} holds no ground truth. Give the labels first: '
            'falsealarm eval GT PRED'
        )
    truth = replace(truth, edited_as=label_format.edited_as)
    if not len(truth.images):
        raise InputError(f'{sources[0].path}: the labels name no image')
    if reading.image_list is not None and not any(model.by_order for model in models):
        raise InputError('--image-list is for the pickles of MMRotate 0.3.x, which name no images')
    counts = {'objects': len(truth.boxes), 'images': len(truth.images)}
    notes = [note('read_labels', format=label_format.name, **counts)]
    for file_format, model in zip(formats, models):
        notes.append(note('read_predictions', format=file_format.name, detections=len(model.boxes)))
    for source in sources:
        if names := [Path(file.name).name for file in source.passed_over]:
            folder = source.path.resolve().name
            notes.append(note('passed_over', path=folder, count=len(names), files=some(names, 3)))
    if crowds := np.count_nonzero(truth.boxes.flags('crowd')):
        notes.append(note('crowds', count=crowds))
    if regions := np.count_nonzero(truth.boxes.flags('region')):
        notes.append(note('regions', count=regions))
    for side in (truth, *models):
        notes += side.notes
    return Sides(truth, models, notes)


def _formats(labels: Source | None, results: list[Source]) -> list[Format]:
    """The format of the labels, and then of each result. Each must be in its own place."""
    label_format, labels_hold = recognise(labels) if labels else (None, None)
    formats = []
    for source in results:
        file_format, holds = recognise(source)
        if labels and holds != RESULTS and labels_hold == RESULTS and labels.files:
            raise InputError(
                f'the arguments are swapped: {labels.path} holds predictions, and the labels come '
                'first. The order is: falsealarm eval GT PRED'
            )
        if holds == LABELS:
            raise InputError(
                f'{source.path} is read as {file_format.name} without scores, so it holds labels, '
                f'where predictions (PRED) belong. {file_format.hint}'
            )
        formats.append(file_format)
    if labels and labels_hold == RESULTS:
        what = 'predictions, but the labels (GT) come first' if labels.files else 'no label files'
        raise InputError(f'{labels.path} holds {what}')
    return [label_format or formats[0], *formats]


def _on_images(sides: Sides, pictures: list[Path], flags: ReadingFlags, purpose: Purpose) -> Sides:
    """Both sides on one list of images, and in pixels where that is needed or can be had."""
    images = with_files(sides.truth.images, pictures, strict=sides.truth.omits_empty)
    notes = [] if flags.images is None else wrong_folder(images, pictures, flags.images)
    sides = sides.with_truth(replace(sides.truth, images=images), notes)
    sides = settle_images(sides, pictures, flags.unlabelled, purpose.merge_patches)
    is_mixed = len({side.normalised for side in sides.both if len(side.boxes)}) > 1
    is_needed = (
        is_mixed
        or all(side.boxes.mask is not None for side in sides.both)
        or purpose.pixels
        or purpose.merge_patches
    )
    if is_needed or pictures or all(sides.truth.images.paths):
        return sides.mapped(lambda side: in_pixels(side, pictures) if side.normalised else side)
    return sides


def _as_in_training(sides: Sides) -> ParsedInput:
    truth = sides.truth
    if truth.is_voc:
        return as_loaded(truth)
    if truth.normalised or all(model.boxes.is_horizontal for model in sides.models):
        return truth  # These loaders keep a quad, or take the horizontal box around it.
    return replace(truth, boxes=replace(truth.boxes, coords=rectangles(truth.boxes.coords)))


def _is_small(side: ParsedInput) -> bool:
    coords = side.boxes.coords
    return len(coords) > 0 and bool(np.median(abs(coords[:, :4])) < 1.5)


def _doubts(truth: ParsedInput, model: ParsedInput) -> Doubts:
    sides = {'detections': model, 'objects': truth}
    by_number = all(isinstance(img_id, int) for img_id in model.images.ids)
    is_one_file = model.truth is not None and model.truth.boxes is truth.boxes
    return Doubts(
        numbered_classes=not is_one_file and (truth.classes is None or model.classes is None),
        numbered_images=not is_one_file and (model.by_order or by_number),
        angles={name: side.angles for name, side in sides.items() if side.angles},
        box_formats={name: side.box_format for name, side in sides.items() if side.box_format},
        scale_factors=truth.scale_factors,
    )


def _absent(truth: ParsedInput, named: Sequence[str] | None) -> list[str]:
    find = class_finder(named or [])
    return [name for name in truth.classes or [] if find(name) < 0] if named else []


def with_difficult(
    truth: ParsedInput, ignore: bool, protocol: str | None
) -> tuple[ParsedInput, list[Note]]:
    """Ignore the difficult objects if that is asked for, and say what happens to them."""
    boxes = truth.boxes
    if boxes.difficult is None and protocol == 'dota' and not boxes.flags('ignored').any():
        raise InputError(
            "protocol 'dota' ignores difficult objects, and these labels do not mark them. Give "
            'the labelTxt folder as the ground truth, or write the pickle again with diff_thr=0.'
        )
    if boxes.difficult is None:
        return truth, [warning('no_difficulty')] if ignore else []
    count = int(boxes.difficult.sum())
    if not (ignore or protocol == 'dota'):
        return truth, [note('difficult_counted', count=count)]
    boxes = replace(boxes, ignored=boxes.flags('ignored') | boxes.difficult)
    return replace(truth, boxes=boxes), [note('difficult_ignored', count=count)]
