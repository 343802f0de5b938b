"""``load``: from a label input and a result input to what ``evaluate`` takes."""

from __future__ import annotations

import gc
import os
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from ..checks.class_names import refuse_near_misses, refuse_strangers
from ..data.columns import Images
from ..data.masks import with_bare_marked
from ..data.pairing import locate
from ..data.pixels import in_one_unit
from ..data.sides import Doubts, are_bare
from ..data.videos import are_videos, on_frames
from ..files.layers import LAYER_SUFFIXES
from ..files.layers import is_layer as is_map_layer
from ..files.mask_planes import MASK_SUFFIXES
from ..files.mended import are_mended
from ..files.outputs import PathLike
from ..files.pictures import images_in
from ..files.source import File, Source, for_input, read_lines, unwatched
from ..files.videos import VIDEO_SUFFIXES
from ..geometry.shapes import rectangles
from ..messages import InputError, Note, note, some, warning
from ..options import DECLARATIONS, Options, parse_options
from ..progress import progress_bar
from ..reading_flags import ReadingFlags, parse_flags
from . import mask_images
from .classes import given_classes, on_classes, refuse_mmrotates_order
from .csv_tables import SUFFIXES
from .endings import refuse_endings
from .images import check_sizes, settle_images, with_files, with_sizes, wrong_folder
from .maps import on_one_map, on_scenes
from .mask_folders import has_masks_too
from .reader import LABELS, RESULTS, Format, ParsedInput, Reading, reading_for
from .recognise import as_masks, mask_or_other, opened, recognise
from .roles import named_roles, stated_roles
from .videos import name_by_folders, settle_videos
from .voc import as_loaded


@dataclass(frozen=True)
class Inputs:
    """``predictions``, ``ground_truths`` and ``classes`` are the arguments of ``evaluate``."""

    truth: ParsedInput
    model: ParsedInput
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

    @property
    def notes(self) -> list[Note]:
        """How the files were read."""
        return [*self.truth.notes, *self.model.notes]


def load(
    ground_truth: PathLike | None, predictions: PathLike, pixels: bool = False, **how: Any
) -> Inputs:
    """Recognise, read and pair labels and results.

    Args:
        ground_truth: None for a pickle that holds its own.
        pixels: Whether normalised coordinates must be brought into pixels.
        **how: The flags for reading, and any options that ``evaluate`` will get.
    """
    options = parse_options({name: how.pop(name) for name in DECLARATIONS if name in how})
    flags = parse_flags(how, [ground_truth, predictions])
    return load_models(*open_inputs(ground_truth, [predictions], flags), flags, options, pixels)[0]


def open_inputs(
    ground_truth: PathLike | None, predictions: Sequence[PathLike], flags: ReadingFlags
) -> tuple[Source | None, list[Source]]:
    labels = None if ground_truth is None else opened(ground_truth, flags.encoding, flags.format)
    results = [opened(path, flags.encoding, flags.format, RESULTS) for path in predictions]
    _give_columns(labels, results, flags.columns)
    return labels, results


def load_models(
    labels: Source | None,
    results: list[Source],
    flags: ReadingFlags,
    options: Options,
    pixels: bool,
    progress: bool = False,
    outlines: bool = False,
) -> list[Inputs]:
    """Load several models' results, on the same images and classes. With ``outlines``, the labels
    have their masks even if boxes are scored."""
    given = given_classes(flags, labels)
    is_video_file = str(flags.images).lower().endswith(VIDEO_SUFFIXES)
    pictures = [] if flags.images is None or is_video_file else images_in(flags.images)
    every = [labels, *results] if labels else results
    with _showing_progress(every if progress else []), without_collecting():
        sides = _read(labels, results, _reading(flags, options, given), outlines)
    if flags.normalised:
        sides = [replace(side, normalised=side.boxes.are_small) for side in sides]

    sides = on_one_map(sides, every, pictures, options.trust_inputs)
    _check_names(sides, labels, results, given, flags, options)
    truth, *models = on_classes(sides, given, flags.category_ids)
    if flags.ignore_difficult:
        truth = with_difficult_ignored(truth)
    is_video = are_videos(sides, options)
    if labels and flags.images is None and (truth.omits_empty or flags.unlabelled or is_video):
        pictures = labels.images  # Labelling tools save their files among the images.
    pictures = _masks_last(pictures, every)
    if labels and not (options.trust_inputs or is_video):
        check_sizes(truth, models, pictures)
    if is_video:
        sides = settle_videos([truth, *models], every, pictures, flags, options)
        truth, *models = in_one_unit(on_frames(sides, options), True) if pixels else sides
    elif is_video_file or flags.frame_offset is not None:
        raise InputError('these inputs are read as images. If they are videos, add --level event')
    else:
        truth, *models = _on_images(
            [truth, *models], pictures, flags, options.merge_patches, pixels
        )
    if flags.as_in_training:
        truth = _as_in_training(truth, models, is_loaded=not labels)
    return [
        Inputs(truth, model, [labels, source] if labels else [source])
        for model, source in zip(models, results)
    ]


def load_results(
    paths: Sequence[PathLike], flags: ReadingFlags, options: Options
) -> list[ParsedInput]:
    """Without labels: on one list of classes, and in one unit."""
    _, sources = open_inputs(None, paths, flags)
    given, sides = given_classes(flags, None), []
    for known, source in zip(_formats(None, sources)[1:], sources):
        with without_collecting():
            side = known.read(source, _reading(flags, options, given))
        told = note('read_predictions', format=known.title, detections=len(side.boxes))
        is_small = side.normalised or (flags.normalised and side.boxes.are_small)
        sides.append(_introduced(replace(side, normalised=is_small), source, told))
    pictures = [] if flags.images is None else images_in(flags.images)
    sides = on_one_map(sides, sources, pictures, False)
    refuse_mmrotates_order(flags.classes or [], sides)
    nothing = ParsedInput(Images.of([]), replace(sides[0].boxes.take(np.empty(0, int)), score=None))
    nothing, *sides = on_classes([nothing, *sides], given, flags.category_ids, spares_known=True)
    sides = [replace(s, images=with_files(s.images, pictures, strict=s.normalised)) for s in sides]
    for k, other in enumerate(sides[::-1]):
        rows = np.array(locate(sides[k].images, other.images.ids), int)
        sides[k] = with_sizes(sides[k], other.images, rows)
    return sides


def _check_names(
    sides: list[ParsedInput],
    labels: Source | None,
    results: list[Source],
    given: list[str] | None,
    flags: ReadingFlags,
    options: Options,
) -> None:
    """Of the images and of the classes."""
    refuse_mmrotates_order(flags.classes or [], sides)
    for model, source in zip(sides[1:], results):
        if labels and not (options.merge_patches or are_videos(sides, options)):
            refuse_endings(labels, sides[0].images, source, model.images)
        if not options.trust_inputs:
            refuse_near_misses(sides[0], model, given)
            refuse_strangers(sides[0], model, given, options.class_groups, (labels, source))


@contextmanager
def _showing_progress(sources: list[Source]) -> Iterator[None]:
    """A file may be read twice, or only begun to see what it is. Each byte counts once."""
    furthest: Counter[str] = Counter()

    def on_read(file: File, done: int) -> None:
        advance(max(done - furthest[file.name], 0))
        furthest[file.name] = max(done, furthest[file.name])

    size = sum(source.size for source in sources)
    with progress_bar(bool(sources), 'Reading', size, 'B') as advance:
        for source in sources:
            source.on_read = on_read
        yield
        for source in sources:
            source.on_read = unwatched


@contextmanager
def without_collecting() -> Iterator[None]:
    """Reading makes millions of objects and no cycles. Looking for some would double its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _reading(flags: ReadingFlags, options: Options, classes: list[str] | None) -> Reading:
    return replace(
        reading_for(options),
        holds=RESULTS,
        classes=classes,
        angles=flags.angles,
        as_pycocotools=flags.as_in_training or options.protocol == 'coco',
        image_list=flags.image_list and read_lines(flags.image_list, flags.encoding),
        split=flags.split,
        masks=None if options.iou_type is None else options.iou_type == 'segm',
        scores_masks=options.iou_type == 'segm',
        mask_values=flags.mask_values,
        mask_thr=flags.mask_thr,
    )


def _masks_last(pictures: list[Path], sources: list[Source]) -> list[Path]:
    """Where masks share a folder and a name with their images, the latter are shown."""
    files = (file for source in sources for file in source.files if file.suffix in MASK_SUFFIXES)
    read = {os.path.abspath(file.name) for file in files}
    return sorted(pictures, key=lambda path: os.path.abspath(path) in read) if read else pictures


def _give_columns(labels: Source | None, results: list[Source], columns: Mapping[str, Any]) -> None:
    """Roles in order that name no input are for the predictions if they have a score, or else for
    the labels. As ``ROLE:NAME``, they are for all tables, but a score only for predictions."""
    for_all = columns.get('*', [])
    for source in [labels, *results] if labels else results:
        suffix, words = (
            source.files[0].suffix if source.files else '',
            for_input(columns, source.path),
        )
        is_layer = suffix in LAYER_SUFFIXES and is_map_layer(source)
        if not words and (named := named_roles(for_all)):
            is_usable = is_layer or suffix in SUFFIXES
            pairs = named.items() if is_usable else ()
            source.named_roles = {k: r for k, r in pairs if r != 'score' or source is not labels}
            continue
        if not words and ('score' in stated_roles(for_all)) == (source is not labels):
            words = for_all
        source.named_roles = named_roles(words or ())
        source.columns = None if source.named_roles else words or None
        if words and suffix not in SUFFIXES and not (is_layer and source.named_roles):
            what = 'takes only ROLE:NAME' if is_layer else 'holds none'
            raise InputError(f'--columns is for tables of text, and {source.path} {what}')


def read_labels(path: PathLike, reading: Reading) -> ParsedInput:
    """Labels in any format."""
    source = opened(path)
    file_format, holds = recognise(source, LABELS)
    if holds == RESULTS:
        raise InputError(f'{path} holds no labels')
    return replace(file_format.read(source, reading), is_from_files=True)


def _read(
    labels: Source | None, results: list[Source], reading: Reading, outlines: bool
) -> list[ParsedInput]:
    """The labels, and then each model's results."""
    label_format, *formats = _formats(labels, results)
    sources = [labels, *results] if labels else results
    for source in sources if reading.events else ():
        name_by_folders(source)
    hints = label_format.hints(sources[0])
    reading = replace(reading, known_ids=[file.stem for file in sources[0].files], **hints)
    models = [file_format.read(source, reading) for file_format, source in zip(formats, results)]
    has_masks = any(model.boxes.has('mask') for model in models)
    are_masks_alone = all(are_bare(with_bare_marked(model.boxes)) for model in models)
    reading = replace(
        reading,
        holds=LABELS,
        masks=outlines or (has_masks if reading.masks is None else reading.masks),
        scores_masks=are_masks_alone if reading.masks is None else reading.masks,
        only_large_angles=any(model.angles for model in models),
        horizontal=all(model.boxes.is_horizontal for model in models),
        other_columns={
            key: splits for model in models for key, splits in model.own_columns.items()
        },
        known_classes=[name for model in models for name in model.classes or []],
    )
    if labels:
        label_format = _label_format(labels, label_format, reading)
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
    if labels:
        _check_masks(sources, [label_format, *formats], [truth, *models], reading)
    if labels and truth.edited_as and are_mended(labels):
        truth = truth.noting(warning('mended_flatters'))
    counts = {'objects': len(truth.boxes), 'images': len(truth.images)}
    sides = [_introduced(truth, labels, note('read_labels', format=label_format.title, **counts))]
    for file_format, model, source in zip(formats, models, results):
        told = note('read_predictions', format=file_format.title, detections=len(model.boxes))
        model = replace(model, doubts=_doubts(truth, model, sources[0], source))
        sides.append(_introduced(model, source, told))
    return sides


def _label_format(labels: Source, known: Format, reading: Reading) -> Format:
    """Where masks lie among other labels, the kind of the results decides."""
    is_open = reading.scores_masks and known is not mask_images.FORMAT
    if not (is_open and has_masks_too(labels, blurred=reading.mask_thr is not None)):
        return known
    if known.has_masks:
        raise mask_or_other(labels, known)
    return as_masks(labels)


def _check_masks(
    sources: list[Source], formats: list[Format], sides: list[ParsedInput], reading: Reading
) -> None:
    """Of masks in image files. The labels come first."""
    read = []
    for source, known, side in zip(sources, formats, sides):
        if known is mask_images.FORMAT:
            read.append((source, side))
        elif formats[0] is mask_images.FORMAT and has_masks_too(source):
            raise mask_or_other(source, known)
    if not read and (reading.mask_values or reading.mask_thr):
        raise InputError(
            '--mask-values and --mask-thr are for masks in image files, and no input is read as '
            'such. If one holds them, say so with --format INPUT=png'
        )
    mask_images.refuse_unlike(read, reading)


def _introduced(side: ParsedInput, source: Source | None, first: Note) -> ParsedInput:
    notes, read = [first], {file.name for file in source.sidecars} if source else set()
    if source and (names := [Path(f.name).name for f in source.passed_over if f.name not in read]):
        folder = source.path.resolve().name
        notes.append(note('passed_over', path=folder, count=len(names), files=some(names, 3)))
    return replace(side, notes=[*notes, *side.notes], is_from_files=True)


def _formats(labels: Source | None, results: list[Source]) -> list[Format]:
    """The format of the labels, and then of each result. Each must be in its own place."""
    label_format, labels_hold = recognise(labels, LABELS) if labels else (None, None)
    formats = []
    for source in results:
        file_format, holds = recognise(source, RESULTS)
        if labels and holds != RESULTS and labels_hold == RESULTS and labels.files:
            raise InputError(
                f'the arguments are swapped: {labels.path} holds predictions, and the labels come '
                'first. The order is: falsealarm eval GT PRED'
            )
        if holds == LABELS and has_masks_too(source):
            file_format = as_masks(source)
        elif holds == LABELS:
            raise InputError(
                f'{source.path} is read as {file_format.title} without scores, so it holds labels, '
                f'where predictions (PRED) belong. {file_format.hint}'
            )
        formats.append(file_format)
    if labels and labels_hold == RESULTS:
        what = 'predictions, but the labels (GT) come first' if labels.files else 'no label files'
        raise InputError(f'{labels.path} holds {what}')
    return [label_format or formats[0], *formats]


def _on_images(
    sides: list[ParsedInput],
    pictures: list[Path],
    flags: ReadingFlags,
    merge_patches: bool,
    pixels: bool,
) -> list[ParsedInput]:
    """All sides on one list of images, and in pixels where that is needed or can be had."""
    truth, *models = sides
    is_layer = truth.images.plane and len(truth.images) == 1  # It may cover several images.
    own = [] if is_layer else pictures
    truth = replace(truth, images=with_files(truth.images, own, strict=truth.omits_empty))
    if flags.images is not None and not is_layer:
        truth = truth.noting(*wrong_folder(truth.images, pictures, flags.images))
    sides = settle_images([truth, *models], own, flags.unlabelled, merge_patches)
    if truth.images.plane and pictures:
        return on_scenes(sides, pictures, flags.unlabelled == 'background')
    for k, side in enumerate(sides):
        if side.normalised:
            sides[k] = replace(side, images=with_files(side.images, pictures, strict=True))
    return in_one_unit(
        sides, pixels or merge_patches or bool(pictures) or all(sides[0].images.paths)
    )


def _as_in_training(truth: ParsedInput, models: list[ParsedInput], is_loaded: bool) -> ParsedInput:
    if is_loaded and truth.boxes.is_horizontal:
        return truth.noting(note('loaded_already'))
    if truth.is_voc:
        truth = replace(with_difficult_ignored(as_loaded(truth)), has_voc_pixel=True)
    elif not (truth.normalised or all(model.boxes.is_horizontal for model in models)):
        # The other loaders keep a quad, or take the horizontal box around it.
        truth = replace(truth, boxes=replace(truth.boxes, coords=rectangles(truth.boxes.coords)))
    return truth.noting(note('as_in_training'))


def _doubts(truth: ParsedInput, model: ParsedInput, labels: Source, results: Source) -> Doubts:
    sides = {'detections': model, 'objects': truth}
    by_number = all(isinstance(img_id, int) for img_id in model.images.ids)
    is_one_file = model.truth is not None and model.truth.boxes is truth.boxes
    return Doubts(
        numbered_classes=not is_one_file and (truth.classes is None or model.classes is None),
        numbered_images=not is_one_file and (model.by_order or by_number),
        angles={name: side.angles for name, side in sides.items() if side.angles},
        box_formats={name: side.box_format for name, side in sides.items() if side.box_format},
        scale_factors=truth.scale_factors,
        paths={'objects': str(labels.path), 'detections': str(results.path)},
    )


def with_difficult_ignored(truth: ParsedInput) -> ParsedInput:
    if not truth.boxes.has('difficult'):
        return truth.noting(warning('no_difficulty'))
    ignored = truth.boxes.flags('ignored') | truth.boxes.flags('difficult')
    return replace(truth, boxes=truth.boxes.with_columns(ignored=ignored))
