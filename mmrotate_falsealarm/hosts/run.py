"""One evaluator in a training or test run: from its predictions to its log, files and keys."""

from __future__ import annotations

import logging
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from .. import pipeline, report
from ..checks.caveats import about_data
from ..data.columns import Boxes, Images
from ..data.image_facts import ImageFacts, image_facts
from ..data.names import class_finder, class_list
from ..data.pairing import pair
from ..data.patches import scenes_of
from ..data.properties import check_columns, column_named
from ..data.selection import chosen_images, relabelling, select
from ..data.sides import Dataset, Side
from ..data.videos import on_frames
from ..data.zones import NEEDS_AREA, placed_zones
from ..files.outputs import unused
from ..messages import InputError, Note, note
from ..options import Options
from ..provenance import Origin
from ..results import Result
from ..stats.evaluation import Evaluation
from ..stats.keys import withheld
from ..stats.slices import images_of_slice
from ..text.console import BRIEF, FULL, format_figures, main_notes
from ..text.wording import notes_of
from ..writers.detections import write_results, write_submission
from .settings import Settings, ancestry, refuse_other_rules
from .stock_keys import coco_keys
from .truth import LabelFiles, host_classes

TEST = 'test'
_NOTHING = Boxes(np.empty(0, np.int32), np.empty((0, 4)), np.empty(0, np.int32))
# The host's own evaluator treats these in the same way, so the log need not repeat them.
_AS_THE_HOST = ('crowds', 'difficult_counted', 'difficult_ignored')


class Occasion(NamedTuple):
    """When an evaluation takes place, as the host tells it."""

    logger: logging.Logger
    folder: Path  # Of the run.
    when: str  # TEST, or such as 'epoch_3'.
    name: str = 'falsealarm'  # Of the report.
    title: str | None = None
    model: str | None = None  # The name of its config.
    has_folder: bool = False  # Otherwise `folder` is only the working folder.
    remarks: Callable[[Evaluation], list[Note]] = lambda _: []  # The host's own.


class Run:
    """The settings on one data set. Building it checks all that needs the names of the classes.

    Args:
        classes: As the config lists them.
        dataset: The host's, where it is known.
    """

    def __init__(self, settings: Settings, classes: Any, dataset: Any = None) -> None:
        kinds = set() if dataset is None else ancestry(dataset)
        refuse_other_rules(kinds)
        self.is_coco_set = 'CocoDataset' in kinds and bool(getattr(dataset, 'cat_ids', None))
        self.settings, self.options = settings, settings.options
        coco_set = dataset if self.is_coco_set else None
        self.classes, self.category_ids = host_classes(classes, settings, coco_set)
        self.names = class_list(self.classes)
        relabelling(self.names, self.options)
        has_files = settings.scores and settings.label_file
        self._files = LabelFiles(settings, self.names, dataset) if has_files else None
        self._notes, self._dataset_name = list(settings.notes), _name_of(dataset)
        is_stated = settings.replaces_coco or settings.metrics or settings.states_protocol
        self.has_voc_map = self.is_coco_set and not (is_stated or settings.label_file)
        if self.has_voc_map:
            self._notes.append(note('map_is_voc'))

    def check_images(self, list_images: Callable[[], Images]) -> None:
        """Try the options about images on those of the data set, so that a slip shows at once."""
        options = self.options
        is_set = options.only_images or options.attributes or options.scene_pattern or options.gsd
        is_named = options.zones or options.named_columns or 'fp_per_km2' in options.limits
        if not (
            (is_set or is_named or options.level in ('scene', 'event')) and self.settings.scores
        ):
            return
        images, objects = list_images(), _NOTHING
        if self._files:
            truth = self._files.of_run(images, horizontal=True)
            images, objects = truth.images, truth.boxes
        sides = [Side(images, objects), Side(images, _NOTHING)]
        images = on_frames(sides, options)[0].images
        if options.only_images:
            images = images.take(
                np.flatnonzero(chosen_images(images, options.only_images)).tolist()
            )
        facts = image_facts(images, options)
        if 'fp_per_km2' in options.limits and facts.km2 is None:
            raise InputError(NEEDS_AREA)
        placed_zones(images, facts, options)
        try:
            self._check_slices(objects, facts)
        except InputError as error:
            if self._files or 'not a column' not in str(error):
                raise
            remedy = "For the objects' own columns, set the evaluator's ann_file to the labels."
            raise InputError(f'{str(error).rstrip("?.")}. {remedy}') from None

    def _check_slices(self, objects: Boxes, facts: ImageFacts) -> None:
        check_columns(objects, self.options, facts.video is not None)
        for rate, limits in self.options.limits.items():
            for key in limits if isinstance(limits, dict) else ():
                if ':' in key and class_finder(self.names)(key) < 0:
                    known = [*facts.attributes, *objects.attributes]
                    name = column_named(f'max_{rate}', key.partition(':')[0], known)
                    if name in facts.attributes:
                        images_of_slice(key, name, limits, facts)  # type: ignore[arg-type]

    def check_keeps_difficult(self, dataset: Any) -> None:
        is_kept = getattr(dataset, 'diff_thr', None) == 0 or 'XMLDataset' in ancestry(dataset)
        if self.settings.needs_truth and self.options.protocol == 'dota' and not is_kept:
            first = 'Set diff_thr=0 on it, or set' if hasattr(dataset, 'diff_thr') else 'Set'
            raise InputError(
                f"protocol='dota' ignores difficult objects, and this {type(dataset).__name__} "
                f"does not mark them. {first} the evaluator's ann_file to the labels' folder."
            )

    def truth_for(self, predictions: Side, own: Side | None, horizontal: bool) -> Side:
        """That of the files, or else the data set's ``own``."""
        if self._files:
            return self._files.of_run(predictions.images, horizontal)
        if own is not None:
            return own
        images = predictions.images  # Only the detections are to be written.
        if self.options.merge_patches:
            images = Images.of(list(dict.fromkeys(map(str, scenes_of(images)))))
        return Side(images, _NOTHING, self.names)

    def finish(self, truth: Side, predictions: Side, occasion: Occasion) -> dict[str, float]:
        """Write the files asked for, log the tables and return the figures."""
        first, *others = (replace(self.options, iou_type=kind) for kind in self.settings.iou_types)
        metrics = self._finish(truth.noting(*self._notes), predictions, first, occasion)
        for options in others:
            beside = occasion._replace(name=f'{occasion.name}_segm', remarks=lambda _: [])
            for key, value in self._finish(truth, predictions, options, beside).items():
                if key.endswith('_precision'):  # CocoMetric keeps that of the last in `metric`.
                    metrics[key] = value if self.settings.last_type == 'segm' else metrics[key]
                else:
                    metrics[key if key.startswith('segm_') else f'segm/{key}'] = value
        return metrics

    def _finish(
        self, truth: Side, predictions: Side, options: Options, occasion: Occasion
    ) -> dict[str, float]:
        if self.settings.outfile_prefix or not self.settings.scores:
            data = pair(truth, predictions, options)
            self._write_detections(data, occasion)
            if not self.settings.scores:
                log_notes(
                    occasion.logger, [*data.notes, *about_data(select(data, Options()), options)]
                )
                return {}
        evaluation = pipeline.evaluate(truth, predictions, options, withhold=True)
        dataset = self._dataset_name
        if evaluation.data.has_masks:
            dataset = f'{dataset or ""} masks'.strip()
        result = Result(
            evaluation, Origin(flags=self.settings.reading, name=occasion.model, dataset=dataset)
        )
        metrics = {**result.metrics, **coco_keys(evaluation, self.settings.metric_items)}
        if evaluation.data.doubt:
            log_notes(occasion.logger, notes_of(evaluation))
            return withheld(metrics)
        evaluation.notes.extend(occasion.remarks(evaluation))
        is_test = occasion.when == TEST
        occasion.logger.info('\n' + format_figures(evaluation, FULL if is_test else BRIEF))
        # Labels that are not from files have come through the data loader.
        known = _AS_THE_HOST if self._files else (*_AS_THE_HOST, 'quads_matter')
        log_notes(
            occasion.logger, [n for n in main_notes(notes_of(evaluation)) if n.code not in known]
        )
        if is_test and occasion.has_folder:
            _save(occasion, '.json', 'JSON', partial(report.write_json, result))
        if self.settings.report:
            write = partial(report.write_report, result, title=occasion.title)
            _save(occasion, '.html', 'report', write)
        return metrics

    def _write_detections(self, data: Dataset, occasion: Occasion) -> None:
        prefix = self.settings.outfile_prefix
        if self.options.merge_patches:
            # A later validation of the same run gets a folder of its own.
            folder = unused(Path(prefix or occasion.folder / 'submission'))
            occasion.logger.info(f'The submission is {write_submission(data, folder)}')
        else:
            path = f'{prefix}.{"segm" if data.has_masks else "bbox"}.json'
            write_results(data, path, self.category_ids)
            occasion.logger.info(f'The detections are in {path}')


def log_notes(logger: logging.Logger, notes: Sequence[Note]) -> None:
    for sentence in notes:
        logger.log(logging.WARNING if sentence.is_warning else logging.INFO, str(sentence))


def _name_of(dataset: Any) -> str | None:
    """Many data sets share the type CocoDataset, so their folder tells more."""
    folders = Path(getattr(dataset, 'data_root', None) or '').parts[-2:]
    named = [name for name in folders if name not in ('/', '..', 'data', 'train', 'val', 'test')]
    kind = None if dataset is None else type(dataset).__name__.replace('Dataset', '')
    return named[-1] if named else kind


def _save(occasion: Occasion, suffix: str, what: str, write: Callable[[Path], None]) -> None:
    try:
        path = unused(
            occasion.folder / re.sub(r'\W', '_', f'{occasion.name}_{occasion.when}'), suffix
        )
        write(path)
        occasion.logger.info(f'The {what} is {path}')
    except Exception as error:  # Whatever went wrong, it must not end a training run.
        occasion.logger.warning(f'The {what} could not be written: {error!r}')
