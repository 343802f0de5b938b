"""The door for MMRotate 1.x and MMDetection 3.x: an mmengine metric."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy as np
from mmengine.config import Config
from mmengine.evaluator import BaseMetric
from mmengine.logging import MessageHub, MMLogger
from mmengine.registry import METRICS

from .data.columns import Images
from .data.masks import compact
from .data.pairing import pair
from .data.samples import Sample, ensure_ids, scale_factors_of, sides_of
from .data.sides import Doubts, Side
from .geometry.shapes import BOX_WIDTHS, areas
from .hosts.callers import find_in_callers
from .hosts.run import TEST, Occasion, Run, log_notes
from .hosts.settings import CLASS_THRESHOLDS_IN_MODEL, Settings, ancestry, values_named
from .hosts.transforms import Pipeline, pipeline_of
from .messages import InputError
from .option_types import one_of

_AVERAGED_BY_THE_LOG = re.compile('loss|time|grad_norm')
_KEYS_LOST = """\
in a pure-Python config, assigning the evaluator drops the inherited ann_file and metric, so mAP \
would not be COCO's. Write these lines instead:

from mmrotate_falsealarm import FalseAlarmMetric

val_evaluator.update(type=FalseAlarmMetric, score_thr=0.3)
test_evaluator.update(type=FalseAlarmMetric, score_thr=0.3)

If you want PASCAL VOC's mAP, set metric='mAP'."""


# The root registry serves the mmrotate and mmdet scopes alike.
@METRICS.register_module(force=True)
class FalseAlarmMetric(BaseMetric):
    """Miss rate and false alarm rate beside mAP, in place of DOTAMetric, CocoMetric or VOCMetric.

    Args:
        predict_box_type: ``'rbox'``, ``'qbox'`` or ``'hbox'``. The boxes' width already says.
        collect_device, collect_dir, prefix: As for any mmengine metric.
        **options: Those of the metrics that it replaces, and more; see ``docs/options.md``.
    """

    default_prefix = 'falsealarm'
    prefix: str

    def __init__(
        self,
        *,
        predict_box_type: str = 'rbox',
        collect_device: str = 'cpu',
        collect_dir: str | None = None,
        prefix: str | None = None,
        **options: Any,
    ) -> None:
        gathering = {'collect_dir': collect_dir} if collect_dir else {}
        collect_device = one_of('cpu', 'gpu').check('collect_device', collect_device)
        super().__init__(collect_device=collect_device, prefix=prefix, **gathering)
        one_of(*BOX_WIDTHS).check('predict_box_type', predict_box_type)
        others = 'predict_box_type', 'collect_device', 'collect_dir', 'prefix'
        self.settings = settings = Settings(options, others)
        log_notes(MMLogger.get_current_instance(), settings.notes)  # Before the wait, and after it.
        self._run: Run | None = None
        self._pipeline: Pipeline | None = None  # Where the loop that calls us is not found.
        self._sees_others = False  # Whether it is given the images of other metrics' data sets too.
        self._is_voc_set = False
        self._unit = 'epoch'  # That the training counts.

    @property
    def dataset_meta(self) -> Any:
        return self._dataset_meta

    @dataset_meta.setter
    def dataset_meta(self, meta: Any) -> None:
        """The loop sets this before any inference, so the data set is checked now."""
        self._dataset_meta, self._run = meta, None
        loop = find_in_callers('self', lambda value: 'BaseLoop' in ancestry(value))
        dataset: Any = getattr(getattr(loop, 'dataloader', None), 'dataset', None)
        evaluator: Any = getattr(loop, 'evaluator', None)
        if 'MultiDatasetsEvaluator' in ancestry(evaluator) and self in evaluator.metrics:
            # It hands every image to every metric, and gives each its data set's only at the end.
            dataset = dataset.datasets[evaluator.metrics.index(self)]
            meta, self._sees_others = dataset.metainfo, True
        elif self in getattr(evaluator, 'metrics', ()):
            # mmengine refuses a key that two metrics give, and only after the inference.
            earlier = [other.prefix for other in evaluator.metrics[: evaluator.metrics.index(self)]]
            if self.prefix in earlier:
                self.prefix = f'{self.prefix}_{len(earlier) + 1}'
        elif loop is None:
            self._sees_others = isinstance(meta, list) or 'cumulative_sizes' in (meta or {})
        if isinstance(meta, list):  # Joined data sets whose metainfo differs.
            if len({tuple(part.get('classes') or ()) for part in meta}) > 1:
                if loop is None:
                    return
                remedy = 'score each with MultiDatasetsEvaluator'
                raise InputError(f'the joined data sets have different classes: {remedy}')
            meta = meta[0]
        config = getattr(getattr(loop, 'runner', None), 'cfg', None) or Config()
        if any(isinstance(thr, Mapping) for thr in values_named('score_thr', config.get('model'))):
            raise InputError(CLASS_THRESHOLDS_IN_MODEL)
        self._unit = 'iter' if 'max_iters' in (config.get('train_cfg') or ()) else 'epoch'
        if meta and meta.get('classes') is not None:
            self._set_up(meta, _leaves(dataset, meta))
        if self._run and self._run.has_voc_map and re.search(r'\bread_base\(', config.text):
            raise InputError(_KEYS_LOST)

    def _set_up(self, meta: dict[str, Any], datasets: list[Any]) -> None:
        pipelines = {pipeline_of(dataset, self.settings.needs_truth) for dataset in datasets}
        if len(pipelines) > 1:
            raise InputError(
                'the joined data sets resize or flip in different orders: give them one pipeline'
            )
        if len({tuple(getattr(dataset, 'cat_ids', None) or ()) for dataset in datasets}) > 1:
            raise InputError('the joined data sets number their categories differently')
        first, self._pipeline = next(iter(datasets), None), next(iter(pipelines), None)
        self._is_voc_set = 'XMLDataset' in ancestry(first) or 'VOC' in str(meta.get('dataset_type'))
        self._run = Run(self.settings, meta['classes'], first)
        if datasets:
            self._run.check_images(lambda: _images_in(datasets))
        for dataset in datasets:
            self._run.check_keeps_difficult(dataset)

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        """Keep one entry for each image, because mmengine cuts the gathered list by count."""
        samples = [self._sample(data) for data in data_samples]
        if samples and not (self.results or self._sees_others):
            # A fault in every image shows now, and not in an hour.
            run, truth, predictions = self._sides([self._sample(data) for data in data_samples])
            for iou_type in self.settings.iou_types:
                pair(truth, predictions, replace(run.options, iou_type=iou_type))
        self.results.extend(samples)

    def _sample(self, data: dict[str, Any]) -> Sample:
        has_masks = 'segm' in self.settings.iou_types
        sample = Sample(data, compact if has_masks else None, true_masks=self.settings.needs_truth)
        if not self.settings.needs_truth:
            sample.truth = {}
        if has_masks and self.settings.needs_truth and self._pipeline and self._pipeline.steps:
            raise InputError('the pipeline changes the true masks: set ann_file in the evaluator')
        if self.settings.needs_truth and not sample.truth:
            raise InputError(
                f'image {sample.prediction["img_id"]!r} has no annotations. Add LoadAnnotations to '
                'the test pipeline; or, for a test set without labels, set format_only=True and '
                'outfile_prefix.'
            )
        if self._pipeline and self._pipeline.steps:
            self._pipeline.restore(sample, data)
        return sample

    def _sides(self, samples: list[Sample]) -> tuple[Run, Side, Side]:
        settings = self.settings
        run = self._run or Run(settings, classes=None)  # That is refused.
        if not (run.options.merge_patches or settings.label_file):
            ensure_ids(samples)
        own, predictions = sides_of(samples, run.classes)
        if own and run.is_coco_set:
            own = replace(own, boxes=own.boxes.with_columns(crowd=own.boxes.get('ignored')))
        if own and 'segm' in settings.iou_types:  # CocoMetric sizes a mask by its box here.
            own = replace(own, boxes=own.boxes.with_columns(area=areas(own.boxes.coords)))
        width = np.shape(samples[0].prediction['bboxes'])[-1]  # It shows even without a box.
        truth = run.truth_for(predictions, own, width == 4 or predictions.boxes.is_horizontal)
        had_voc_metric = settings.metrics == ['mAP'] and not settings.replaces_coco
        is_unknown = self._pipeline is None
        may_be_resized = self.settings.needs_truth and not (self._pipeline and self._pipeline.steps)
        doubts = Doubts(
            numbered_classes=True,
            angles={'detections': 'radians'},
            scale_factors=scale_factors_of(samples) if may_be_resized else {},
            pipeline_unknown=is_unknown,
            flipped=is_unknown and any(sample.is_flipped for sample in samples),
        )
        truth = replace(truth, has_voc_pixel=self._is_voc_set or had_voc_metric)
        return run, truth, replace(predictions, doubts=doubts)

    def compute_metrics(self, results: list[Sample]) -> dict[str, float]:
        """Write the files asked for, log the table and return the figures."""
        run, truth, predictions = self._sides(results)
        logger = MMLogger.get_current_instance()
        info = MessageHub.get_current_instance().runtime_info
        is_validation = info.get('loop_stage') != 'test' and self._unit in info
        occasion = Occasion(
            logger,
            Path(logger.log_file).parent if logger.log_file else Path(),
            f'{self._unit}_{info[self._unit] + 1}' if is_validation else TEST,
            str(self.prefix),
            info.get('experiment_name'),
            re.sub(r'_?\d{8}_\d{6}$', '', info.get('experiment_name') or '') or None,
            bool(logger.log_file) and 'experiment_name' in info,
        )
        return run.finish(truth, predictions, occasion)

    def evaluate(self, size: int) -> dict[str, float]:
        """As mmengine's, and make the log show each value of this validation alone."""
        metrics = super().evaluate(size)
        # The log averages a key over its history when the name looks like a loss or a time, as
        # that of the class 'maritime-ship' does. Without a history, the average is the value.
        history = MessageHub.get_current_instance().log_scalars
        for key in filter(_AVERAGED_BY_THE_LOG.search, metrics):
            history.pop(f'val/{key}', None)
            history.pop(f'test/{key}', None)
        return metrics


def _leaves(dataset: Any, meta: dict[str, Any]) -> list[Any]:
    """The data sets with these classes, inside any that only join or repeat them."""
    if hasattr(dataset, 'dataset'):
        return _leaves(dataset.dataset, meta)
    if inner := getattr(dataset, 'datasets', None):
        return [leaf for part in inner for leaf in _leaves(part, meta)]
    return [dataset] if getattr(dataset, 'metainfo', {}).get('classes') == meta['classes'] else []


def _images_in(datasets: list[Any]) -> Images:
    infos = [part.get_data_info(k) for part in datasets for k in range(len(part))]
    ids = [info.get('img_id', k) for k, info in enumerate(infos)]
    sizes = [(info.get('width'), info.get('height')) for info in infos]
    return Images.of(ids, [info.get('img_path') for info in infos], sizes)
