"""``load``: from a label input and a result input to what ``evaluate`` takes."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np

from ..crosscheck import ANGLE_UNITS, Doubts
from ..data.names import class_finder
from ..data.pairing import pair
from ..data.tables import Dataset
from ..files.outputs import PathLike
from ..files.pictures import images_in
from ..files.source import Source, read_lines
from ..messages import InputError, Note, note, some, warning
from ..options import Options
from ..values import one_of
from .classes import (
    CATEGORY_IDS,
    classes_beside,
    on_classes,
    read_classes,
    refuse_mmrotates_order,
    refuse_near_misses,
)
from .contents import LABELS, RESULTS, Contents, Format, Reading
from .images import in_pixels, settle_images, with_files, wrong_folder
from .opening import opened
from .recognise import recognise


@dataclass(frozen=True)
class Inputs:
    """``predictions``, ``ground_truths`` and ``classes`` are the arguments of ``evaluate``."""

    truth: Contents
    found: Contents
    notes: list[Note]  # How the files were read, for the user.
    doubts: Doubts
    absent_classes: list[str]  # Those that predictions which name their classes never name.
    sources: list[Source]  # Of the labels, if they have their own, and of the predictions.

    @cached_property
    def predictions(self) -> list[dict[str, Any]]:
        return self.found.records()

    @cached_property
    def ground_truths(self) -> list[dict[str, Any]]:
        return self.truth.records()

    @property
    def classes(self) -> list[str]:
        return list(self.truth.classes or [])

    def dataset(self, options: Options) -> Dataset:
        data = pair(self.truth, self.found, self.classes, options)
        return replace(data, in_pixels=not (self.truth.normalised or self.found.normalised))


def load(ground_truth: PathLike | None, predictions: PathLike, **how: Any) -> Inputs:
    """Recognise, read and pair labels and results.

    Args:
        ground_truth: None for a pickle that holds its own.
        **how: See :func:`load_models`.
    """
    return load_models(ground_truth, [predictions], **how)[0]


def load_models(
    ground_truth: PathLike | None,
    predictions: Sequence[PathLike],
    *,
    classes: PathLike | Sequence[str] | None = None,
    images: PathLike | None = None,
    image_list: PathLike | None = None,
    unlabelled: str | None = None,
    ignore_difficult: bool = False,
    angles: str | None = None,
    category_ids: str | None = None,
    normalised: bool = False,
    split: str = 'val',
    encoding: str = 'utf-8',
    trust_inputs: bool = False,
    merge_patches: bool = False,
    protocol: str | None = None,
    pixels: bool = False,
    progress: bool = False,
) -> list[Inputs]:
    """Load several models' results, on the same images and classes.

    ``docs/command.md`` explains the options, which the command has as flags, except these.

    Args:
        merge_patches: Whether ``evaluate`` will be asked to merge.
        protocol: The one that ``evaluate`` will be given, so that unsuitable labels are refused.
        pixels: Whether coordinates must be in pixels, as size ranges need.
        progress: Show a bar on a terminal when reading takes long.
    """
    one_of(None, 'skip', 'background').check('unlabelled', unlabelled)
    one_of(None, *ANGLE_UNITS).check('angles', angles)
    one_of(None, *CATEGORY_IDS).check('category_ids', category_ids)
    labels = None if ground_truth is None else opened(ground_truth, encoding)
    results = [opened(path, encoding) for path in predictions]
    beside = classes_beside(labels) if labels else None
    given = beside if classes is None else read_classes(classes, encoding)
    order = None if image_list is None else read_lines(image_list, encoding)
    pictures = [] if images is None else images_in(images)
    reading = Reading(RESULTS, given, angles or 'radians', image_list=order, split=split)
    truth, models, notes = _read(labels, results, reading, progress)
    if normalised:
        truth, *models = (replace(side, normalised=_is_small(side)) for side in (truth, *models))

    refuse_mmrotates_order(classes or [], [truth, *models])
    for found in () if trust_inputs else models:
        refuse_near_misses(truth, found, given)
    doubts = [_doubts(truth, found) for found in models]
    named = [found.classes for found in models]
    truth, models, class_notes = on_classes(truth, models, given, category_ids)
    truth, difficult_notes = with_difficult(truth, ignore_difficult, protocol)

    if labels and images is None and truth.omits_empty:
        pictures = labels.images  # Labelling tools save their files among the images.
    truth = replace(truth, images=with_files(truth.images, pictures, strict=truth.omits_empty))
    notes += [] if images is None else wrong_folder(truth.images, pictures, images)
    truth, models, image_notes = settle_images(truth, models, pictures, unlabelled, merge_patches)
    sides = [truth, *models]
    is_mixed = len({side.normalised for side in sides if len(side.boxes)}) > 1
    if is_mixed or pixels or merge_patches or pictures or all(truth.images.paths):
        truth, *models = (in_pixels(own, pictures) if own.normalised else own for own in sides)

    notes = list(
        {str(own): own for own in (*notes, *class_notes, *difficult_notes, *image_notes)}.values()
    )
    return [
        Inputs(
            truth,
            found,
            notes,
            own_doubts,
            _absent(truth, names),
            [*filter(None, [labels]), source],
        )
        for found, own_doubts, names, source in zip(models, doubts, named, results)
    ]


def read_labels(path: PathLike, reading: Reading, encoding: str = 'utf-8') -> Contents:
    """Labels in any format."""
    source = opened(path, encoding)
    own, holds = recognise(source)
    if holds == RESULTS:
        raise InputError(f'{path} holds no labels')
    return own.read(source, reading)


def _read(
    labels: Source | None, results: list[Source], reading: Reading, progress: bool
) -> tuple[Contents, list[Contents], list[Note]]:
    label_format, *formats = _formats(labels, results)
    sources = [*filter(None, [labels]), *results]
    with _progress_bar(sources, progress):
        reading = replace(reading, known_ids=[file.stem for file in sources[0].files])
        models = [own.read(source, reading) for own, source in zip(formats, results)]
        truth = models[0].own_truth
        if labels:
            reading = replace(
                reading,
                holds=LABELS,
                only_large_angles=any(found.angles for found in models),
                horizontal=all(found.boxes.is_horizontal for found in models),
                known_classes=[name for found in models for name in found.classes or []],
            )
            truth = label_format.read(labels, reading)
    if truth is None:
        raise InputError(
            f'{results[0].path} holds no ground truth. Give the labels first: '
            'falsealarm eval GT PRED'
        )
    if not len(truth.images):
        raise InputError(f'{sources[0].path}: the labels name no image')
    if reading.image_list is not None and not any(found.by_order for found in models):
        raise InputError('--image-list is for the pickles of MMRotate 0.3.x, which name no images')
    notes = [
        note(
            'read_labels',
            format=label_format.name,
            objects=len(truth.boxes),
            images=len(truth.images),
        )
    ]
    for own, found in zip(formats, models):
        notes.append(note('read_predictions', format=own.name, detections=len(found.boxes)))
    for source in sources:
        if names := [Path(file.name).name for file in source.passed_over]:
            notes.append(
                note(
                    'passed_over',
                    path=source.path.resolve().name,
                    count=len(names),
                    files=some(names, 3),
                )
            )
    return truth, models, [*notes, *(own for side in (truth, *models) for own in side.notes)]


def _formats(labels: Source | None, results: list[Source]) -> list[Format]:
    """The format of the labels, and then of each result. Each must be in its own place."""
    label_format, labels_hold = recognise(labels) if labels else (None, None)
    formats = []
    for source in results:
        own, holds = recognise(source)
        if labels and holds == LABELS and labels_hold == RESULTS:
            raise InputError(
                f'the arguments are swapped: {labels.path} holds predictions and {source.path} '
                'holds labels. The order is: falsealarm eval GT PRED'
            )
        if holds == LABELS:
            raise InputError(
                f'{source.path} holds labels, where predictions (PRED) belong. {own.hint}'
            )
        formats.append(own)
    if labels and labels_hold == RESULTS:
        what = 'predictions, but the labels (GT) come first' if labels.files else 'no label files'
        raise InputError(f'{labels.path} holds {what}')
    return [label_format or formats[0], *formats]


def _is_small(side: Contents) -> bool:
    coords = side.boxes.coords
    return len(coords) > 0 and bool(np.median(abs(coords[:, :4])) < 1.5)


def _doubts(truth: Contents, found: Contents) -> Doubts:
    sides = {'detections': found, 'objects': truth}
    by_number = all(isinstance(img_id, int) for img_id in found.images.ids)
    has_own_truth = found.own_truth is truth
    return Doubts(
        numbered_classes=not has_own_truth and (truth.classes is None or found.classes is None),
        numbered_images=not has_own_truth and (found.by_order or by_number),
        angles={name: side.angles for name, side in sides.items() if side.angles},
        xywh=found.xywh,
        scale_factors=truth.scale_factors,
    )


def _absent(truth: Contents, named: Sequence[str] | None) -> list[str]:
    find = class_finder(named or [])
    return [name for name in truth.classes or [] if find(name) < 0] if named else []


def with_difficult(
    truth: Contents, ignore: bool, protocol: str | None
) -> tuple[Contents, list[Note]]:
    """Ignore the difficult objects if that is asked for, and say what happens to them."""
    difficult = truth.boxes.difficult
    if difficult is None and protocol == 'dota' and not truth.boxes.flags('ignored').any():
        raise InputError(
            "protocol 'dota' ignores difficult objects, and these labels do not mark them. Give "
            'the labelTxt folder as the ground truth, or write the pickle again with diff_thr=0.'
        )
    if difficult is None:
        return truth, [warning('no_difficulty')] * ignore
    ignore = ignore or protocol == 'dota'
    if ignore:
        truth = replace(
            truth, boxes=replace(truth.boxes, ignored=truth.boxes.flags('ignored') | difficult)
        )
    code = 'difficult_ignored' if ignore else 'difficult_counted'
    return truth, [note(code, count=int(difficult.sum()))]


@contextmanager
def _progress_bar(sources: list[Source], wanted: bool) -> Iterator[None]:
    if not wanted:
        yield
        return
    from tqdm import tqdm

    total = sum(source.size for source in sources)
    with tqdm(desc='Reading', total=total, unit='B', unit_scale=True, delay=1, leave=False) as bar:
        for source in sources:
            source.on_read = lambda size: bar.update(min(size, total - bar.n))
        yield
