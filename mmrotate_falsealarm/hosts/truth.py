"""What a model's labels stand for, and the ground truth that a config names as files."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from ..checks.suitability import check_marks_difficulty
from ..data.columns import Images
from ..data.names import class_list, names_by_label
from ..data.pairing import locate
from ..files.pictures import images_in
from ..formats.coco import read_categories
from ..formats.images import with_files, with_sizes, without_untested
from ..formats.loading import read_labels, with_difficult_ignored
from ..formats.reader import ParsedInput, reading_for
from ..formats.voc import as_loaded
from ..messages import InputError, note, some, suggestion
from .settings import Settings, ancestry


def host_classes(
    listed: Any, settings: Settings, coco_set: Any
) -> tuple[list[str], dict[str, Any] | None]:
    """What each of the model's labels stands for, and the ids of those in a COCO file.

    Args:
        listed: As the config has them.
        coco_set: The data set, if it is COCO-style, so that its labels follow its file.
    """
    if listed is None:
        raise InputError('the data set names no classes: give it metainfo=dict(classes=(...))')
    # classes=('ship') is a common slip for ('ship',), which MMDetection's data sets survive.
    listed = [listed] if isinstance(listed, str) else listed
    if not settings.has_coco_file and coco_set is None:
        return names_by_label(listed), None
    names = names_by_label(class_list(listed))
    path = settings.ann_file if settings.has_coco_file else coco_set.ann_file
    categories = read_categories(str(path))
    if coco_set is not None and os.path.realpath(path) == os.path.realpath(coco_set.ann_file):
        ids = coco_set.cat_ids
    else:
        wanted = {name.strip() for name in names}
        ids = [category for category, name in categories.items() if name in wanted]
        ids = sorted(ids) if settings.sort_categories else ids
    if not ids:
        raise InputError(
            f'{path} has none of the classes of the data set ({some(names)}). Its '
            f'categories are {some(list(categories.values()))}.'
        )
    in_file = [categories[category] for category in ids]
    others = [name for name in names if name.strip() not in in_file]
    return in_file + others, dict(zip(in_file, ids))


class LabelFiles:
    """The ``ann_file`` or ``scene_ann_dir``, read once.

    Args:
        dataset: The host's, where it is known.
    """

    def __init__(self, settings: Settings, classes: Sequence[str], dataset: Any = None) -> None:
        self._settings, self._classes, self._path = settings, classes, Path(settings.label_file)
        self._is_coco = self._path.suffix.lower() == '.json'
        self._loader = {'XMLDataset'} if dataset is None else ancestry(dataset)
        self._ignores_difficult = getattr(dataset, 'diff_thr', None) == 0
        self._read: dict[bool, ParsedInput] = {}
        if not self._is_coco:  # A COCO file is read in a way that depends on the predictions.
            self.truth(horizontal=False)

    def truth(self, horizontal: bool) -> ParsedInput:
        horizontal = horizontal and self._is_coco
        if horizontal not in self._read:
            self._read[horizontal] = self._checked_truth(horizontal).in_order()
        return self._read[horizontal]

    def _checked_truth(self, horizontal: bool) -> ParsedInput:
        path, settings = self._path, self._settings
        masks = 'segm' in settings.iou_types
        truth = read_labels(
            path,
            replace(
                reading_for(settings.options),
                classes=self._classes,
                horizontal=horizontal,
                masks=masks,
                as_pycocotools=True,
            ),
        )
        if truth.is_on_map:
            raise InputError(f'{path} is on a map: score the results with falsealarm eval')
        if truth.normalised:
            raise InputError(
                f'{path} holds normalised coordinates, and the model gives pixels. Let the '
                'data set bring the ground truth, or score the results with falsealarm eval.'
            )
        ignore = self._ignores_difficult and truth.boxes.has('difficult')
        if truth.is_voc and 'XMLDataset' in self._loader:
            # Of the hosts' loaders of this format, only one keeps the corners where they are.
            is_kept = {'WIDERFaceDataset', 'BaseDetDataset'} <= self._loader
            truth, ignore = as_loaded(truth, shift=0 if is_kept else -1), True
        ignore = ignore if settings.ignore_difficult is None else settings.ignore_difficult
        truth = self._on_classes(with_difficult_ignored(truth) if ignore else truth)
        check_marks_difficulty(truth, settings.options)
        if (beside := path.parent / 'images').is_dir() and path.is_dir():  # As DOTA keeps them.
            truth = replace(truth, images=with_files(truth.images, images_in(beside), strict=False))
        return truth

    def _on_classes(self, truth: ParsedInput) -> ParsedInput:
        names = truth.classes_outside(self._classes)
        # CocoMetric, too, scores only the categories that the data set names.
        if names and not (self._is_coco or self._settings.options.only_classes):
            raise InputError(
                f'{self._path} has objects of classes that the data set lacks: {some(names)}'
                f'{suggestion(names[0], self._classes)} (To score without those objects, list the '
                'classes that count in only_classes.)'
            )
        truth = truth.labelled_as(self._classes)
        if not names:
            return truth
        is_known = (truth.boxes.label >= 0) & (truth.boxes.label < len(self._classes))
        truth = replace(truth, boxes=truth.boxes.take(is_known))
        return truth.noting(note('categories_unscored', names=some(names)))

    def of_run(self, tested: Images, horizontal: bool) -> ParsedInput:
        """The ground truth for a run on these images."""
        truth = self.truth(horizontal)
        if self._settings.options.merge_patches:
            return truth
        rows = np.array(locate(truth.images, tested.ids), int)
        if truth.omits_empty and rows.min(initial=0) < 0:
            unlisted = some([tested.ids[k] for k in np.flatnonzero(rows < 0)])
            raise InputError(
                f'{self._path} has nothing for {unlisted}. If such an image has no objects, list '
                'it: in a CSV file, add a row with its name alone.'
            )
        paths, has_path = truth.images.paths.copy(), (rows >= 0) & tested.paths.astype(bool)
        paths[rows[has_path]] = tested.paths[has_path]
        truth = with_sizes(
            replace(truth, images=truth.images.with_columns(path=paths)), tested, rows
        )
        seen = sorted(set(rows.tolist()) - {-1})
        if truth.is_voc and 0 < len(seen) < len(truth.images):  # One folder holds all its splits.
            others = note('other_splits', count=len(truth.images) - len(seen))
            return truth.only(seen).noting(others)
        return without_untested(truth, seen)
