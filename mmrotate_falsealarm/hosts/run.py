"""One evaluator in a training or test run: from its predictions to its log, files and keys."""

from __future__ import annotations

import logging
import re
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from .. import report
from ..caveats import about_quads, gaps
from ..crosscheck import Doubts, other_reading
from ..data.columns import Boxes, Dataset, Images, Side
from ..data.image_facts import image_facts
from ..data.names import class_finder
from ..data.pairing import pair
from ..data.patches import scenes_of
from ..data.selection import chosen_images, relabelling
from ..files.outputs import unused
from ..formats.json_results import write_results
from ..formats.tasks import write_submission
from ..messages import Note, note, warning
from ..report.exports import write_json
from ..report.record import Origin
from ..report.results import Result
from ..report.text import format_table
from ..stats.evaluation import Evaluation
from ..stats.keys import withheld
from ..stats.slices import images_of_slice
from .callers import ancestry
from .settings import Settings, refuse_other_rules
from .stock_keys import coco_keys
from .truth import Classes, LabelFiles


class Occasion(NamedTuple):
    """When an evaluation takes place, as the host tells it."""

    logger: logging.Logger
    folder: Path  # Of the run.
    epoch: int | None  # None in a test.
    name: str = 'falsealarm'  # Of the report.
    title: str | None = None
    model: str | None = None  # The name of its config.
    has_folder: bool = False  # Otherwise `folder` is only the working folder.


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
        self.classes = Classes(classes, settings, dataset if self.is_coco_set else None)
        relabelling(self.classes.names, self.options)
        has_files = settings.scores and settings.label_file
        self._files = LabelFiles(settings, self.classes.names, dataset) if has_files else None
        self._notes, self._dataset_name = list(settings.notes), _name_of(dataset)
        if self.is_coco_set and not (
            settings.replaces_coco or settings.metrics or self.options.protocol
        ):
            self._notes.append(note('map_is_voc'))

    def check_images(self, list_images: Callable[[], Images]) -> None:
        """Try the options about images on those of the data set, so that a slip shows at once."""
        options = self.options
        is_set = options.only_images or options.attributes or options.scene_pattern or options.gsd
        if is_set and self.settings.scores:
            images = list_images()
            if self._files:
                images = self._files.of_run(images, horizontal=True)[0].images
            if options.only_images:
                chosen_images(images, options.only_images)
            facts = image_facts(images, options)
            limits = (limit for limit in options.limits.values() if isinstance(limit, dict))
            for key in chain(*limits):
                if ':' in key and class_finder(self.classes.names)(key) < 0:
                    images_of_slice(key, facts)

    def datasets(self, predictions: Side, truth: Side | None, horizontal: bool) -> list[Dataset]:
        """Pair predictions with the ground truth of the files, or else that of the data set."""
        predictions = self.classes.named(predictions)
        notes: list[Note] = []
        if self._files:
            truth, notes = self._files.of_run(predictions.images, horizontal)
        elif truth is not None:
            truth = self.classes.named(truth)
        else:  # Only the detections are to be written.
            ids = predictions.images.ids
            if self.options.merge_patches:
                ids = list(dict.fromkeys(map(str, scenes_of(predictions.images))))
            nothing = Boxes(np.empty(0, np.int32), np.empty((0, 4)), np.empty(0, np.int32))
            truth = Side(Images.of(ids), nothing)
            if 'segm' in self.settings.iou_types:  # Their masks are checked against these sizes.
                truth = replace(truth, images=predictions.images)
        each = (replace(self.options, iou_type=kind) for kind in self.settings.iou_types)
        return [replace(pair(truth, predictions, self.classes.names, o), notes=notes) for o in each]

    def finish(
        self,
        datasets: list[Dataset],
        doubts: Doubts,
        occasion: Occasion,
        remarks: Callable[[Evaluation], list[Note]] = lambda _: [],
    ) -> dict[str, float]:
        """Write the files asked for, log the tables and return the figures."""
        metrics = self._finish(datasets[0], doubts, occasion, remarks)
        for of_masks in datasets[1:]:
            beside = occasion._replace(name=f'{occasion.name}_segm')
            for key, value in self._finish(of_masks, doubts, beside, lambda _: []).items():
                is_stock = key.startswith('segm_') or key.endswith('_precision')
                metrics[key if is_stock else f'segm/{key}'] = value
        return metrics

    def _finish(
        self, data: Dataset, doubts: Doubts, occasion: Occasion, remarks: Callable[..., list[Note]]
    ) -> dict[str, float]:
        logger, notes = occasion.logger, list(self._notes)
        self._write_detections(data, occasion)
        if not self.settings.scores:
            labels = data.detections.label
            if left_out := np.count_nonzero((labels < 0) | (labels >= len(data.classes))):
                notes.append(warning('left_out', count=left_out))
            log_notes(logger, notes)
            return {}

        origin = Origin(
            flags=self.settings.reading,
            name=occasion.model,
            dataset=f'{self._dataset_name or ""} masks'.strip()
            if data.has_masks
            else self._dataset_name,
        )
        result = Result(evaluation := Evaluation(data, self.options), origin)
        metrics = {**result.metrics, **coco_keys(evaluation, self.settings.metric_items)}
        if not self.options.trust_inputs and (doubt := other_reading(data, self.options, doubts)):
            # A guess must not end a training, and figures that are in doubt must not be logged.
            log_notes(logger, [warning('doubt_in_run', doubt=doubt)])
            return withheld(metrics)
        notes += [*remarks(evaluation), *gaps(evaluation)]
        if self._files and not self.options.merge_patches:
            notes += about_quads(evaluation, 'quads_in_file')
        logger.info('\n' + format_table(evaluation, brief=occasion.epoch is not None))
        log_notes(logger, notes)
        if occasion.epoch is None and occasion.has_folder:
            _save(occasion, '.json', 'JSON', lambda path: write_json(result, path, notes))
        if self.settings.report:
            _save(
                occasion,
                '.html',
                'report',
                lambda path: report.write_report(result, path, title=occasion.title, notes=notes),
            )
        return metrics

    def _write_detections(self, data: Dataset, occasion: Occasion) -> None:
        prefix = self.settings.outfile_prefix
        if self.options.merge_patches and (prefix or not self.settings.scores):
            # A later validation of the same run gets a folder of its own.
            folder = unused(Path(prefix or occasion.folder / 'submission'))
            occasion.logger.info(f'The submission is {write_submission(data, folder)}')
        elif prefix:
            path = f'{prefix}.{"segm" if data.has_masks else "bbox"}.json'
            write_results(data, path, self.classes.category_ids)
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
        when = 'test' if occasion.epoch is None else f'epoch_{occasion.epoch}'
        write(
            path := unused(occasion.folder / re.sub(r'\W', '_', f'{occasion.name}_{when}'), suffix)
        )
        occasion.logger.info(f'The {what} is {path}')
    except Exception as error:  # Whatever went wrong, it must not end a training run.
        occasion.logger.warning(f'The {what} could not be written: {error!r}')
