"""The mmengine metric: a thin door to ``evaluate``."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, Sequence

from mmengine.evaluator import BaseMetric
from mmengine.logging import MessageHub, MMLogger

from .boxes import BOX_WIDTHS, Dataset
from .evaluation import evaluate_dataset, pack_dataset
from .files import unused
from .formats.coco import write_bbox_json
from .formats.dota import read_scene_labels, write_submission
from .options import OPTION_NAMES, InputError, one_of, parse_flag, parse_options, some, suggestion
from .result import Result
from .samples import Sample, ensure_ids, resize_warning
from .scenes import parse_patch

_OWN_OPTIONS = (
    *('metric', 'predict_box_type', 'format_only', 'outfile_prefix', 'scene_ann_dir'),
    *('ignore_difficult', 'report', 'collect_device', 'collect_dir', 'prefix'),
)
_FROM_LOADER = 'the ground truth comes from the data loader'
_FOREIGN_OPTIONS = {  # Those of CocoMetric and VOCMetric, and why they mean nothing here.
    'ann_file': _FROM_LOADER,
    'backend_args': _FROM_LOADER,
    'file_client_args': _FROM_LOADER,
    'sort_categories': _FROM_LOADER,
    'proposal_nums': 'every detection counts',
    'metric_items': 'the keys follow from iou_thrs, classwise and scale_ranges',
    'use_mp_eval': 'no processes are started',
}
_NO_FIGURES = (
    'merge_patches alone only writes a submission. For figures, set scene_ann_dir to the labelTxt '
    'folder of the whole scenes.'
)
_AVERAGED_BY_THE_LOG = re.compile('loss|time|grad_norm')


class FalseAlarmMetric(BaseMetric):
    """Miss rate and false alarm rate beside mAP. It takes DOTAMetric's options, and more.

    Args:
        metric: ``'mAP'`` or ``'bbox'``; both mean the same.
        predict_box_type: ``'rbox'``, ``'qbox'`` or ``'hbox'``. The boxes' width already says.
        format_only: Write the files of ``outfile_prefix`` and compute nothing.
        outfile_prefix: Write ``<prefix>.bbox.json`` or, with ``merge_patches``, a new folder of
            this name with a DOTA submission.
        scene_ann_dir: With ``merge_patches``, the ``labelTxt`` folder of the whole scenes.
        ignore_difficult: Ignore the difficult objects in ``scene_ann_dir``.
        report: Write an HTML report into the run's folder after each evaluation.
        collect_device, collect_dir, prefix: As for any mmengine metric.
        **options: Those of :func:`evaluate`; see ``docs/options.md``.
    """

    default_prefix = 'falsealarm'

    def __init__(
        self,
        *,
        metric: str | Sequence[str] = 'mAP',
        predict_box_type: str = 'rbox',
        format_only: bool = False,
        outfile_prefix: str | None = None,
        scene_ann_dir: str | None = None,
        ignore_difficult: bool = False,
        report: bool = False,
        collect_device: str = 'cpu',
        collect_dir: str | None = None,
        prefix: str | None = None,
        **options: Any,
    ) -> None:
        gathering = {'collect_dir': collect_dir} if collect_dir else {}
        collect_device = one_of('cpu', 'gpu')('collect_device', collect_device)
        super().__init__(collect_device=collect_device, prefix=prefix, **gathering)
        self.options = parse_options(_without_foreign(options))
        for name in metric if isinstance(metric, (list, tuple)) else [metric]:
            one_of('mAP', 'bbox')('metric', name)
        one_of(*BOX_WIDTHS)('predict_box_type', predict_box_type)
        self.format_only = parse_flag('format_only', format_only)
        self.ignore_difficult = parse_flag('ignore_difficult', ignore_difficult)
        self.report = parse_flag('report', report)
        self.outfile_prefix = outfile_prefix
        self.scene_ann_dir = scene_ann_dir
        self._check_paths()
        self._scores = not format_only and bool(scene_ann_dir or not self.options.merge_patches)
        if not self._scores and not format_only:
            MMLogger.get_current_instance().warning(_NO_FIGURES)  # Before the wait, and after it.
        self._scene_truths: list[dict[str, Any]] = []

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
        if self.ignore_difficult and not self.scene_ann_dir:
            raise InputError(
                'ignore_difficult applies to scene_ann_dir. To ignore the difficult objects that '
                'the data loader brings, set diff_thr=0 on the DOTADataset.'
            )

    @property
    def dataset_meta(self) -> dict[str, Any] | None:
        return self._dataset_meta

    @dataset_meta.setter
    def dataset_meta(self, meta: dict[str, Any] | None) -> None:
        """The runner sets this before any inference: check all that needs the class names."""
        self._dataset_meta = meta
        if meta and meta.get('classes') is not None:
            classes = self._classes()
            if self.scene_ann_dir and self._scores:
                self._scene_truths = read_scene_labels(
                    self.scene_ann_dir, classes, self.ignore_difficult
                )

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        """Keep one entry for each image, because mmengine cuts the gathered list by count."""
        samples = [Sample(data) for data in data_samples]
        if self._scores and not self._scene_truths:
            for sample in samples:
                if not sample.truth:
                    raise InputError(
                        f'image {sample.prediction["img_id"]!r} has no annotations. Add '
                        'LoadAnnotations to the test pipeline, after Resize; or, for a test set '
                        'without labels, set format_only=True and outfile_prefix.'
                    )
        if samples and not self.results:  # A fault in every image shows now, not in an hour.
            self._pack([Sample(data) for data in data_samples])
        self.results.extend(samples)

    def compute_metrics(self, results: list[Sample]) -> dict[str, float]:
        """Write the files asked for, log the table and return the figures."""
        logger = MMLogger.get_current_instance()
        data = self._pack(results)
        if self.options.merge_patches and (self.outfile_prefix or not self._scores):
            # A later validation of the same run gets a folder of its own.
            folder = unused(Path(self.outfile_prefix or _run_folder() / 'submission'))
            logger.info(f'The submission is {write_submission(data, folder)}')
        elif self.outfile_prefix:
            path = f'{self.outfile_prefix}.bbox.json'
            write_bbox_json(data, path)
            logger.info(f'The detections are in {path}')
        if not self._scores:
            if data.left_out:
                logger.warning(f'Left out {data.left_out} predictions with an unknown label.')
            if not self.format_only:
                logger.info(_NO_FIGURES)
            return {}

        result = evaluate_dataset(data, self.options)
        logger.info(f'\n{result}')
        warning = self._unseen_scenes(results) or resize_warning(results, result)
        if warning:
            logger.warning(warning)
        if self.report:
            self._write_report(result)
        return dict(result.metrics)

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

    def _classes(self) -> tuple[str, ...]:
        classes = (self.dataset_meta or {}).get('classes')
        if classes is None:
            raise InputError('the data set names no classes: give it metainfo=dict(classes=(...))')
        # classes=('ship') is a common slip for ('ship',), which MMDetection's data sets survive.
        return self.options.check_classes([classes] if isinstance(classes, str) else classes)

    def _pack(self, samples: list[Sample]) -> Dataset:
        merging = self.options.merge_patches
        if not merging:
            ensure_ids(samples)
        predictions = [sample.prediction for sample in samples]
        if self._scores:
            truths = self._scene_truths or [sample.truth for sample in samples]
        else:
            ids = [prediction['img_id'] for prediction in predictions]
            ids = list({str(parse_patch(img_id).scene) for img_id in ids}) if merging else ids
            truths = [{'img_id': img_id, 'bboxes': [], 'labels': []} for img_id in ids]
        return pack_dataset(predictions, truths, self._classes(), self.options)

    def _unseen_scenes(self, samples: list[Sample]) -> str | None:
        if not self._scene_truths:
            return None
        seen = {str(parse_patch(sample.prediction['img_id']).scene) for sample in samples}
        unseen = [truth['img_id'] for truth in self._scene_truths if truth['img_id'] not in seen]
        if not unseen:
            return None
        return (
            f'{len(unseen)} scenes of scene_ann_dir have no patch in this data set, so all their '
            f'objects count as misses: {some(unseen)}'
        )

    def _write_report(self, result: Result) -> None:
        logger, info = (
            MMLogger.get_current_instance(),
            MessageHub.get_current_instance().runtime_info,
        )
        when = 'test'
        if info.get('loop_stage') != 'test' and 'epoch' in info:
            when = f'epoch_{info["epoch"] + 1}'
        try:
            from .report.page import write_report

            name = re.sub(r'\W', '_', f'{self.prefix}_{when}')
            path = unused(_run_folder() / name, '.html')
            write_report(result, path, title=info.get('experiment_name'))
            logger.info(f'The report is {path}')
        except Exception as error:  # Whatever went wrong, it must not end a training run.
            logger.warning(f'The report could not be written: {error!r}')


def _run_folder() -> Path:
    log_file = MMLogger.get_current_instance().log_file
    return Path(log_file).parent if log_file else Path()


def _without_foreign(options: dict[str, Any]) -> dict[str, Any]:
    """Another metric's options may be left as None, as stock configs leave ``backend_args``."""
    known = (*OPTION_NAMES, *_OWN_OPTIONS)
    for name in options:
        if name not in (*known, *_FOREIGN_OPTIONS):
            raise InputError(f'unknown option {name!r}{suggestion(name, known)}')
    foreign = [f'{k} ({why})' for k, why in _FOREIGN_OPTIONS.items() if options.get(k) is not None]
    if foreign:
        raise InputError(
            f'FalseAlarmMetric has no use for {", ".join(foreign)}. Remove it from the evaluator; '
            'if it is inherited from a base config, set it to None or add _delete_=True.'
        )
    return {name: value for name, value in options.items() if name in OPTION_NAMES}
