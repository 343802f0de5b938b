"""``load``: from a label input and a result input to the arguments of ``evaluate``."""

from __future__ import annotations

import os
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Sequence, Union

from ..options import InputError, counted, one_of
from . import pairing
from .coco import name_categories, read_coco_labels, read_coco_results
from .contents import Contents, paths_by_stem
from .dota import read_dota_labels, read_dota_results
from .names import IMAGE_SUFFIXES, Finder, id_key, read_classes, read_lines
from .pickles import read_pickle
from .recognise import Kind, recognise
from .source import Source
from .yolo import classes_beside, read_yolo

PathLike = Union[str, 'os.PathLike[str]']


@dataclass(frozen=True)
class Inputs:
    """The first three fields are the arguments of ``evaluate``."""

    predictions: list[dict[str, Any]]
    ground_truths: list[dict[str, Any]]
    classes: list[str]
    notes: list[str]  # How the files were read, for the user.
    files: list[Path]  # The labels, results and images on disk.


def load(
    ground_truth: PathLike | None,
    predictions: PathLike,
    *,
    classes: PathLike | Sequence[str] | None = None,
    images: PathLike | None = None,
    image_list: PathLike | None = None,
    unlabelled: str | None = None,
    ignore_difficult: bool = False,
    merge_patches: bool = False,
    pixels: bool = False,
    encoding: str = 'utf-8',
    progress: bool = False,
) -> Inputs:
    """Recognise, read and pair labels and results. ``docs/command.md`` explains the options.

    Args:
        ground_truth: None for a pickle that holds its own.
        merge_patches: Whether ``evaluate`` will be asked to merge.
        pixels: Whether coordinates must be in pixels, as size ranges need.
        progress: Show a bar on a terminal when reading takes long.
    """
    one_of(None, 'skip', 'background')('unlabelled', unlabelled)
    labels = None if ground_truth is None else Source(ground_truth, encoding)
    results = Source(predictions, encoding)
    sources = [source for source in (labels, results) if source]
    given = None if classes is None else read_classes(classes, encoding)
    if given is None and labels:
        given = classes_beside(labels)
    order = None if image_list is None else read_lines(image_list, encoding)
    paths = {} if images is None else paths_by_stem(Path(images), IMAGE_SUFFIXES)
    with _progress_bar(sources, progress):
        truth, found = _read_both(labels, results, given, order, ignore_difficult)
    notes = [
        f'Ground truth: {truth.format}, {counted(len(truth.image), "object")} in '
        f'{counted(len(truth.ids), "image")}.',
        f'Predictions: {found.format}, {counted(len(found.image), "detection")}.',
    ]
    names = pairing.class_list(truth, found, given)
    truth, found = truth.labelled_as(names), found.labelled_as(names)

    if 'YOLO' in truth.format and unlabelled == 'background' and not merge_patches:
        labelled = Finder(truth.ids, id_key)  # YOLO gives an empty image no label file.
        truth = pairing.with_background(truth, [stem for stem in paths if labelled(stem) < 0])
    truth, found = pairing.pair_images(truth, found, unlabelled, merge_patches)
    if 'pickle' in found.format and not merge_patches:
        truth = pairing.only_images_tested(truth, found.ids)

    find_image = _image_finder(truth, paths)
    in_pixels = any(len(side.image) and not side.normalised for side in (truth, found))
    if in_pixels or pixels or merge_patches or images is not None:
        truth, found = (
            pairing.in_pixels(s, find_image) if s.normalised else s for s in (truth, found)
        )
    if len(found.image) and found.boxes.shape[1] == 4 and 'pickle' not in truth.format:
        truth = pairing.as_horizontal(truth)
    return Inputs(
        found.records(),
        [{**record, 'img_path': find_image(record['img_id'])} for record in truth.records()],
        names,
        [*notes, *truth.notes, *found.notes],
        [*(path for source in sources for path in source.paths), *paths.values()],
    )


def _read_both(
    labels: Source | None,
    results: Source,
    classes: list[str] | None,
    order: list[str] | None,
    ignore_difficult: bool,
) -> tuple[Contents, Contents]:
    label_kind, result_kind = recognise(labels) if labels else None, recognise(results)
    _check_sides(labels, label_kind, results, result_kind)
    if order is not None and result_kind.format != 'pickle':
        raise InputError('--image-list is for the pickles of MMRotate 0.3.4')

    truth = None
    if result_kind.format == 'pickle':
        found, truth = read_pickle(results, classes, image_list=order)
    elif result_kind.format == 'json':
        found = read_coco_results(results, data=result_kind.data)
    elif result_kind.format == 'task':
        found = read_dota_results(results, known_ids=[f.stem for f in (labels or results).files])
    else:
        found = read_yolo(results, scores=True)

    if labels and label_kind:
        if label_kind.format == 'pickle':
            truth = read_pickle(labels, classes)[1]
        elif label_kind.format == 'json':
            horizontal = found.boxes.shape[1] == 4
            truth = read_coco_labels(labels, horizontal=horizontal, data=label_kind.data)
            if result_kind.format == 'json' and found.classes is None:
                name_categories(found, truth)
        elif label_kind.format == 'dota':
            truth = read_dota_labels(
                labels, classes, ignore_difficult=ignore_difficult, other_names=found.classes or ()
            )
        else:
            truth = read_yolo(labels, classes)
    if truth is None:
        raise InputError(
            f'{(labels or results).path} holds no ground truth. Give the labels first: '
            'falsealarm eval GT PRED'
        )
    if not truth.ids:
        raise InputError(f'{(labels or results).path}: the labels name no image')
    if ignore_difficult and 'DOTA' not in truth.format:
        truth.notes.append('--ignore-difficult has no effect: these labels mark no difficulty.')
    return truth, found


def _check_sides(
    labels: Source | None, label_kind: Kind | None, results: Source, result_kind: Kind
) -> None:
    labels_last = result_kind.holds == 'labels'
    if labels and label_kind:
        if labels_last and (label_kind.holds == 'results' or label_kind.format == 'pickle'):
            raise InputError(
                f'the arguments are swapped: {labels.path} holds predictions and {results.path} '
                'holds labels. The order is: falsealarm eval GT PRED'
            )
        if label_kind.holds == 'results':
            raise InputError(f'{labels.path} holds predictions, but the labels (GT) come first')
    if labels_last:
        hint = {
            'yolo': ' YOLO saves scores with save_conf=True.',
            'dota': " DOTA's results have one file for each class, named Task1_<class>.txt.",
        }.get(result_kind.format, '')
        raise InputError(f'{results.path} holds labels, where predictions (PRED) belong.{hint}')


def _image_finder(truth: Contents, paths: dict[str, Path]) -> pairing.FindImage:
    """Looks under ``--images`` by file name or id, then where the labels say the image is."""
    stated = dict(zip(truth.ids, truth.file_names or []))
    find, files = Finder(paths, id_key), list(paths.values())

    def find_image(img_id: Any) -> Path | None:
        name = stated.get(img_id)
        number = find(name or img_id) if files else -1
        return files[number] if number >= 0 else Path(name) if name else None

    return find_image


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
