"""One evaluator in a training or test run: its options, its ground truth, its log and its files."""

from __future__ import annotations

import logging
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np

from ..crosscheck import Doubts, gaps, other_reading
from ..data.columns import Boxes, Dataset, Images, Side
from ..data.image_facts import image_facts
from ..data.names import checked_classes
from ..data.pairing import pair
from ..data.patches import scenes_of
from ..data.selection import chosen_images, relabelling
from ..files.outputs import unused
from ..files.pictures import images_in
from ..formats.coco import read_categories
from ..formats.images import with_files
from ..formats.json_results import write_bbox_json
from ..formats.loading import read_labels, with_difficult
from ..formats.reader import ParsedInput, Reading
from ..formats.tasks import write_submission
from ..messages import InputError, Note, note, some, suggestion, warning
from ..option_types import FLAG
from ..options import DECLARATIONS, parse_options
from ..report.results import Result
from ..report.text import format_table
from ..stats.evaluation import Evaluation

_FLAGS = ('ignore_difficult', 'report', 'format_only', 'sort_categories')
_HOST_OPTIONS = ('metric', 'ann_file', 'scene_ann_dir', 'outfile_prefix', *_FLAGS)
# Options of the hosts' own evaluators that change none of our figures.
_WITHOUT_EFFECT = (
    *('proposal_nums', 'metric_items', 'use_mp_eval', 'backend_args', 'file_client_args', 'nproc'),
)
_SCORED, _NOT_SCORED = ('mAP', 'bbox'), ('segm', 'proposal', 'proposal_fast', 'recall')


class Occasion(NamedTuple):
    """When an evaluation takes place, as the host tells it."""

    logger: logging.Logger
    folder: Path  # Of the run.
    epoch: int | None  # None in a test.
    name: str = 'falsealarm'  # Of the report.
    title: str | None = None


class Run:
    """Takes options as a config has them, and checks all that can be checked without data.

    Args:
        other_names: The options that the door itself takes, to suggest for a mistyped one.
    """

    def __init__(self, given: Mapping[str, Any], other_names: Sequence[str] = ()) -> None:
        known = (*DECLARATIONS, *_HOST_OPTIONS, *_WITHOUT_EFFECT, *other_names)
        for name in given:
            if name not in known:
                raise InputError(f'unknown option {name!r}{suggestion(name, known)}')
        self.ann_file, self.scene_ann_dir, self.outfile_prefix = map(given.get, _HOST_OPTIONS[1:4])
        flags = [FLAG.check(name, given.get(name) or False) for name in _FLAGS]
        self.ignore_difficult, self.report, self.format_only, self.sort_categories = flags
        self.has_coco_file = str(self.ann_file).lower().endswith('.json')
        options = {name: value for name, value in given.items() if name in DECLARATIONS}
        self.notes = _check_metric(given.get('metric'))
        if self.has_coco_file and 'protocol' not in options:
            options['protocol'] = 'coco'
            # One stock config inherits this from a VOCMetric, and it is only our default anyway.
            if options.get('eval_mode') == '11points':
                del options['eval_mode']
                self.notes.append(warning('coco_recall_levels'))
        self.options = parse_options(options)
        merging = self.options.merge_patches
        self.scores = not self.format_only and bool(self.scene_ann_dir or not merging)
        if not (self.scores or self.format_only):
            self.notes.append(note('only_submission'))
        self.label_file = self.scene_ann_dir or self.ann_file
        self._check_paths()
        self.classes: tuple[str, ...] = ()
        self._label_names: list[str] = []  # What each of the model's labels stands for.
        self._category_ids: dict[str, Any] | None = None
        self._labels: dict[
            bool, ParsedInput
        ] = {}  # From `label_file`, for horizontal boxes or not.

    def _check_paths(self) -> None:
        merging = self.options.merge_patches
        if self.format_only and not self.outfile_prefix:
            raise InputError('format_only needs outfile_prefix, which says where to write')
        if merging and self.outfile_prefix and os.path.lexists(self.outfile_prefix):
            raise InputError(
                f'outfile_prefix: {self.outfile_prefix} exists already, and a submission is never '
                'overwritten. Move it, or name another folder.'
            )
        if self.scene_ann_dir and not merging:
            raise InputError(
                'scene_ann_dir holds the labels of whole scenes: set merge_patches=True'
            )
        if self.scene_ann_dir and not os.path.exists(self.scene_ann_dir):
            raise InputError(f'scene_ann_dir: {self.scene_ann_dir} does not exist')
        if self.ignore_difficult and not self.label_file:
            raise InputError(
                'ignore_difficult applies to scene_ann_dir and ann_file. To ignore the difficult '
                'objects that the data loader brings, set diff_thr=0 on the DOTADataset.'
            )

    def set_classes(self, classes: Any, coco_set: Any = None) -> None:
        """Settle what the labels mean, and check all that needs the names.

        Args:
            classes: As the config lists them.
            coco_set: The data set, if it is COCO-style, so that its labels follow its file.
        """
        if classes is None:
            raise InputError('the data set names no classes: give it metainfo=dict(classes=(...))')
        # classes=('ship') is a common slip for ('ship',), which MMDetection's data sets survive.
        listed = [classes] if isinstance(classes, str) else classes
        if self.has_coco_file or coco_set is not None:
            self._follow_categories(checked_classes(list(dict.fromkeys(listed))), coco_set)
        else:
            self._label_names = list(checked_classes(listed))
        self.classes = tuple(dict.fromkeys(self._label_names))
        relabelling(self.classes, self.options)
        if self.scores and self.label_file and not (self.has_coco_file and not self.scene_ann_dir):
            self._file_labels(horizontal=False)

    def _follow_categories(self, names: Sequence[str], coco_set: Any) -> None:
        path = self.ann_file if self.has_coco_file else coco_set.ann_file
        categories = read_categories(str(path))
        if self.has_coco_file:
            wanted = {name.strip() for name in names}
            ids = [category for category, name in categories.items() if name in wanted]
            ids = sorted(ids) if self.sort_categories else ids
        else:
            ids = coco_set.cat_ids
        if not ids:
            raise InputError(
                f'{path} has none of the classes of the data set ({some(names)}). Its '
                f'categories are {some(list(categories.values()))}.'
            )
        in_file = [categories[category] for category in ids]
        self._category_ids = dict(zip(in_file, ids))
        self._label_names = in_file + [name for name in names if name.strip() not in in_file]

    def check_images(self, list_images: Callable[[], Images]) -> None:
        """Try the options about images on those of the data set, so that a slip shows at once."""
        options = self.options
        if not (options.only_images or options.attributes or options.scene_pattern or options.gsd):
            return
        if self.scores:
            images = list_images()
            if self.label_file:
                images = _with_facts(self._file_labels(horizontal=True).images, images)
            if options.only_images:
                chosen_images(images, options.only_images)
            image_facts(images, options)

    @property
    def label_count(self) -> int:
        return len(self._label_names)

    def _file_labels(self, horizontal: bool) -> ParsedInput:
        horizontal = horizontal and str(self.label_file).lower().endswith('.json')
        if horizontal not in self._labels:
            path = Path(str(self.label_file))
            labels = read_labels(path, Reading(classes=self.classes, horizontal=horizontal))
            if labels.normalised:
                raise InputError(
                    f'{path} holds normalised coordinates, and the model gives pixels. Let the '
                    'data set bring the ground truth, or score the results with falsealarm eval.'
                )
            labels, _ = with_difficult(
                labels.labelled_as(self.classes), self.ignore_difficult, self.options.protocol
            )
            # Categories that the model was not given are not scored, as in CocoMetric.
            labels = replace(labels, boxes=labels.boxes.take(labels.boxes.label >= 0))
            if (beside := path.parent / 'images').is_dir() and path.is_dir():  # As DOTA keeps them.
                labels = replace(
                    labels, images=with_files(labels.images, images_in(beside), strict=False)
                )
            self._labels[horizontal] = labels.in_order()
        return self._labels[horizontal]

    def dataset(self, predictions: Side, truth: Side | None, horizontal: bool) -> Dataset:
        """Pair predictions with the ground truth of the files, or else that of the data set."""
        predictions = self._named(predictions)
        if not self.scores:
            ids = predictions.images.ids
            if self.options.merge_patches:
                ids = list(dict.fromkeys(map(str, scenes_of(predictions.images))))
            nothing = Boxes(np.empty(0, np.int32), np.empty((0, 4)), np.empty(0, np.int32))
            truth = Side(Images.of(ids), nothing)
        elif self.label_file:
            truth = self._file_labels(horizontal)
            if not self.options.merge_patches:
                truth = replace(truth, images=_with_facts(truth.images, predictions.images))
        assert truth is not None
        return pair(
            truth if self.label_file else self._named(truth),
            predictions,
            self.classes,
            self.options,
        )

    def _named(self, side: Side) -> Side:
        if len(self._label_names) == len(self.classes):
            return side
        return replace(side, classes=self._label_names).labelled_as(self.classes)

    def finish(
        self, data: Dataset, doubts: Doubts, occasion: Occasion, notes: Sequence[Note] = ()
    ) -> dict[str, float]:
        """Write the files asked for, log the table and return the figures."""
        logger, notes = occasion.logger, [*self.notes, *notes]
        if self.options.merge_patches and (self.outfile_prefix or not self.scores):
            # A later validation of the same run gets a folder of its own.
            folder = unused(Path(self.outfile_prefix or occasion.folder / 'submission'))
            logger.info(f'The submission is {write_submission(data, folder)}')
        elif self.outfile_prefix:
            write_bbox_json(data, f'{self.outfile_prefix}.bbox.json', self._category_ids)
            logger.info(f'The detections are in {self.outfile_prefix}.bbox.json')
        if not self.scores:
            labels = data.detections.label
            if left_out := np.count_nonzero((labels < 0) | (labels >= len(self.classes))):
                notes.append(warning('left_out', count=left_out))
            log_notes(logger, notes)
            return {}

        result = Result(evaluation := Evaluation(data, self.options))
        notes += gaps(evaluation)
        if doubt := other_reading(data, self.options, doubts):  # A guess must not end a training.
            notes.append(warning('doubt_in_run', doubt=doubt))
        logger.info('\n' + format_table(evaluation, brief=occasion.epoch is not None))
        log_notes(logger, notes)
        if self.report:
            _write_report(result, occasion, notes)
        alias = {'bbox_mAP': result.metrics['mAP']} if evaluation.coco else {}
        return {**result.metrics, **alias}


def log_notes(logger: logging.Logger, notes: Sequence[Note]) -> None:
    for sentence in notes:
        logger.log(logging.WARNING if sentence.is_warning else logging.INFO, str(sentence))


def _check_metric(metric: Any) -> list[Note]:
    names = list(metric) if isinstance(metric, (list, tuple)) else [metric or 'mAP']
    if not set(names) & set(_SCORED) or not set(names) <= {*_SCORED, *_NOT_SCORED}:
        raise InputError(
            f"metric must be or include 'mAP' or 'bbox', found {metric!r}. Boxes are scored here; "
            'masks and proposals need CocoMetric beside this metric.'
        )
    others = [name for name in names if name in _NOT_SCORED]
    return [warning('boxes_only', names=some(others))] if others else []


def _with_facts(images: Images, seen: Images) -> Images:
    """With the whole paths and the sizes that the data loader knows."""
    row_of = {img_id: row for row, img_id in enumerate(seen.ids)}
    rows = np.array([row_of.get(img_id, -1) for img_id in images.ids])
    whole_paths = [seen.paths[row] if row >= 0 else None for row in rows.tolist()]
    paths = [whole or stated for whole, stated in zip(whole_paths, images.paths)]
    unknown = np.isnan(images.sizes) & (rows >= 0)[:, None]
    return replace(images, paths=paths, sizes=np.where(unknown, seen.sizes[rows], images.sizes))


def _write_report(result: Result, occasion: Occasion, notes: Sequence[Note]) -> None:
    try:
        from ..report.page import write_report

        when = 'test' if occasion.epoch is None else f'epoch_{occasion.epoch}'
        path = unused(occasion.folder / re.sub(r'\W', '_', f'{occasion.name}_{when}'), '.html')
        write_report(result, path, title=occasion.title, notes=notes)
        occasion.logger.info(f'The report is {path}')
    except Exception as error:  # Whatever went wrong, it must not end a training run.
        occasion.logger.warning(f'The report could not be written: {error!r}')
