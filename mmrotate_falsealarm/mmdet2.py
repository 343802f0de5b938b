"""The door for MMRotate 0.3.x and MMDetection 2.x, which ask the data set to evaluate."""

from __future__ import annotations

import inspect
import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy as np
from mmcv import Config
from mmcv.runner import BaseRunner, EvalHook
from mmdet.datasets import (
    DATASETS,
    CocoDataset,
    ConcatDataset,
    CustomDataset,
    VOCDataset,
    build_dataset,
)
from mmdet.utils import get_root_logger

from .data.columns import Images
from .data.names import stem_of
from .data.packing import pack_ground_truths, pack_predictions
from .data.samples import from_class_arrays
from .data.sides import Doubts, Side
from .hosts.callers import find_in_callers
from .hosts.run import TEST, Occasion, Run
from .hosts.settings import Settings, ancestry, values_named
from .hosts.stock_keys import SIZE_ITEMS
from .messages import InputError, Note, note, some
from .stats.evaluation import Evaluation

# `evaluation` holds the hook's own settings too, and tools/test.py passes some of them on.
_OF_THE_HOOK = {*inspect.signature(EvalHook.__init__).parameters, 'dynamic_intervals'} | {
    *('tmpdir', 'gpu_collect', 'broadcast_bn_buffer'),
}
_RENAMED = {'iou_thr': 'iou_thrs', 'merge_iou_thr': 'iou_thr', 'jsonfile_prefix': 'outfile_prefix'}


@DATASETS.register_module(force=True)
class FalseAlarmDataset:
    """Wraps any data set, and evaluates it with the miss rate and false alarm rate beside mAP.

    All else is left to the wrapped data set. The options go into the config's ``evaluation``.

    Args:
        dataset_type: The type of the data set, such as ``'DOTADataset'``.
        **settings: That data set's own.
    """

    def __new__(cls, dataset_type: Any = None, **settings: Any) -> Any:
        """A ConcatDataset stays one, and its data sets are wrapped."""
        if dataset_type != 'ConcatDataset':
            return super().__new__(cls)
        separate_eval = settings.get('separate_eval', True)
        shared = {'test_mode': True} if settings.get('test_mode') else {}
        parts = [
            {'dataset_type': part['type'], **part, 'type': cls} for part in settings['datasets']
        ]
        return ConcatDataset([build_dataset(part, shared) for part in parts], separate_eval)

    def __init__(self, dataset_type: Any = None, **settings: Any) -> None:
        if dataset_type is None:
            example = 'dataset_type={{_base_.data.val.type}}'
            raise InputError(f'FalseAlarmDataset needs the type that it wraps, as in {example}')
        kind = DATASETS.get(dataset_type) if isinstance(dataset_type, str) else dataset_type
        is_custom = inspect.isclass(kind) and issubclass(kind, CustomDataset)
        keeps_empty = settings.get('test_mode') and is_custom and 'filter_empty_gt' not in settings
        if keeps_empty:
            settings['filter_empty_gt'] = False  # False alarms on empty images count too.
        wrapped = DATASETS.build({'type': dataset_type, **settings})
        # Of the stock data sets, only these leave out empty images in a test.
        vars(self).update(
            wrapped=wrapped, _adds_empty=keeps_empty and 'DOTADataset' in ancestry(wrapped)
        )
        is_pooled = find_in_callers('separate_eval', lambda value: value is False) is False
        if is_pooled and settings.get('test_mode') and isinstance(wrapped, CocoDataset):
            raise InputError('COCO-style data sets are scored one by one: set separate_eval=True')
        config = find_in_callers('cfg', lambda value: isinstance(value, Config))
        if settings.get('test_mode') and (options := _options_to_come(config)) is not None:
            run = self._run(options)  # A wrong option fails now, and not after an epoch.
            run.check_images(self._images)
            if counts := [
                n for n in values_named('num_classes', config.get('model')) if isinstance(n, int)
            ]:
                _check_class_count(max(counts), run)

    def __getattr__(self, name: str) -> Any:
        if name == 'wrapped' or name.startswith('__'):  # Unpickling asks before there is one.
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    def __setattr__(self, name: str, value: Any) -> None:
        """ConcatDataset pools its data sets by giving all their ``data_infos`` to the first."""
        setattr(self.wrapped, name, value)

    def __len__(self) -> int:
        return len(self.wrapped)

    def __getitem__(self, index: int) -> Any:
        return self.wrapped[index]

    def evaluate(
        self, results: Sequence[Any], logger: Any = None, **options: Any
    ) -> dict[str, Any]:
        """Log the table, and return the keys of ``docs/options.md`` without a prefix."""
        run, images = self._run(options), self._images()
        if len(results) != len(self):
            counts = f'{len(results)} images, and the data set has {len(self)}'
            raise InputError(f'there are results for {counts}')
        with_masks = 'segm' in run.settings.iou_types
        records = [from_class_arrays(entry, k, with_masks) for k, entry in enumerate(results)]
        _check_class_count(min(record['classes'] for record in records), run)
        found = ({**record, 'img_id': key} for record, key in zip(records, images.ids))
        doubts = Doubts(
            numbered_classes=True, numbered_images=True, angles={'detections': 'radians'}
        )
        predictions = replace(
            pack_predictions(found, run.classes), images=images.in_order(), doubts=doubts
        )
        settings = run.settings
        own = self._truth(images, run) if settings.needs_truth else None
        truth = run.truth_for(predictions, own, records[0]['bboxes'].shape[1] == 4)
        replaces_voc = isinstance(self.wrapped, VOCDataset) and not settings.replaces_coco
        occasion = _occasion(logger)._replace(remarks=self._about_empty)
        truth = replace(truth, has_voc_pixel=replaces_voc)
        metrics: dict[str, Any] = run.finish(truth, predictions, occasion)
        for kind in (kind for kind in ('bbox', 'segm') if f'{kind}_mAP' in metrics):
            figures = (f'{metrics[f"{kind}_{item}"]:.4f}' for item in SIZE_ITEMS)
            metrics[f'{kind}_mAP_copypaste'] = ' '.join(figures)
        return metrics

    def _about_empty(self, evaluation: Evaluation) -> list[Note]:
        data = evaluation.data
        has_objects = np.bincount(data.objects.image, minlength=len(data.images)) > 0
        code = 'empty_filtered' if getattr(self, 'filter_empty_gt', False) else 'empty_counted'
        notes = [note(code, count=int((~has_objects).sum()), images=len(data.images))]
        if self._adds_empty and has_objects.any() and not evaluation.options.merge_patches:
            ours, stock = evaluation.mean_ap, evaluation.mean_ap_of(has_objects)
            if f'{stock:.4f}' != f'{ours:.4f}':
                name = type(self.wrapped).__name__
                notes.append(note('empty_change_map', ours=ours, stock=stock, name=name))
        return notes

    def _run(self, given: Mapping[str, Any]) -> Run:
        """With the options under our names, and the wrapped data set's own defaults."""
        options = {name: value for name, value in given.items() if name not in _OF_THE_HOOK}
        if options.get('iou_thr') is not None and options.get('iou_thrs') is not None:
            raise InputError('iou_thr and iou_thrs both set the IoU of a match: keep one')
        if 'merge_iou_thr' in options and not options.get('merge_patches'):
            raise InputError('merge_iou_thr is the NMS threshold of merge_patches, which is off')
        options = {
            _RENAMED.get(k, k): v for k, v in options.items() if v is not None or k == 'protocol'
        }
        if 'use_07_metric' in options:
            options['eval_mode'] = '11points' if options.pop('use_07_metric') else 'area'
        settings = Settings(
            {**self._defaults(options), **options}, ['merge_iou_thr', 'use_07_metric']
        )
        run = Run(settings, self.CLASSES, self.wrapped)
        if not (len(self) or os.path.exists(self.ann_file)):
            raise InputError(f'ann_file: {self.ann_file} does not exist')
        has_labels = not os.path.isdir(str(self.ann_file)) or any(Path(self.ann_file).glob('*.txt'))
        if settings.needs_truth and not (has_labels and len(self)):
            remedy = 'To test without them, use --format-only.'
            raise InputError(f'{self.ann_file} holds no labels. {remedy}')
        run.check_keeps_difficult(self.wrapped)
        return run

    def _defaults(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """What makes mAP equal the wrapped data set's own."""
        wrapped = self.wrapped
        if isinstance(wrapped, CocoDataset):
            return {'ann_file': wrapped.ann_file}
        if options.get('protocol') or 'bbox' in options.get('metric', ()):
            return {}
        if isinstance(wrapped, VOCDataset):
            return {'eval_mode': '11points' if wrapped.year == 2007 else 'area'}
        if type(wrapped).evaluate is CustomDataset.evaluate:
            return {'eval_mode': 'area'}
        iou_thr = inspect.signature(wrapped.evaluate).parameters.get('iou_thr')  # HRSC's has ten.
        is_free = not options.keys() & {'criterion', 'class_iou_thrs'}
        has_list = iou_thr is not None and isinstance(iou_thr.default, list)
        return {'iou_thrs': iou_thr.default} if iou_thr and has_list and is_free else {}

    def _images(self) -> Images:
        infos, prefix = self.data_infos, self.img_prefix or ''
        names = [str(info.get('filename', k)) for k, info in enumerate(infos)]
        is_coco = isinstance(self.wrapped, CocoDataset)
        ids = [info.get('id') for info in infos] if is_coco else list(map(stem_of, names))
        if len(set(ids)) < len(ids):
            ids = [f'#{k:0{len(str(len(ids)))}} ({name})' for k, name in enumerate(names)]
        sizes = [(info.get('width'), info.get('height')) for info in infos]
        folder = os.path.join(prefix, getattr(self, 'img_subdir', ''))
        tried = ((os.path.join(prefix, name), os.path.join(folder, name)) for name in names)
        paths = [path if os.path.exists(path) else other for path, other in tried]
        return Images.of(ids, paths, sizes)

    def _truth(self, images: Images, run: Run) -> Side:
        records = []
        for number, img_id in enumerate(images.ids):
            given, keys = self.get_ann_info(number), ['bboxes', 'labels']
            if 'labels_ignore' in given:
                keys += ['bboxes_ignore', 'labels_ignore']
            records.append({'img_id': img_id, **{key: given.get(key) for key in keys}})
        truth = pack_ground_truths(records, run.classes)
        return replace(truth, images=images.in_order())


def _check_class_count(count: int, run: Run) -> None:
    names = list(run.category_ids or run.names)
    if count < len(names):
        raise InputError(
            f'the model has {count} class(es), and the data set has {len(names)} ({some(names)}). '
            "Correct dataset_type, or list the model's classes as the data set's classes."
        )


def _options_to_come(config: Config | None) -> dict[str, Any] | None:
    """What the stock scripts will pass to ``evaluate``; None if they will not call it."""
    if config is None:
        return None
    options = dict(config.get('evaluation') or {})
    if hasattr(arguments := _script_arguments(), 'eval_options'):
        metric = getattr(arguments, 'eval', None)
        return {**options, 'metric': metric, **(arguments.eval_options or {})} if metric else None
    return options if find_in_callers('validate', lambda value: value is True) else None


def _script_arguments() -> Any:
    return find_in_callers('args', lambda value: hasattr(value, 'work_dir'))


def _occasion(logger: Any) -> Occasion:
    runner = find_in_callers('runner', lambda value: isinstance(value, BaseRunner))
    arguments = _script_arguments()
    folder = getattr(runner or arguments, 'work_dir', None)
    if not folder and os.path.isfile(checkpoint := getattr(arguments, 'checkpoint', None) or ''):
        folder = Path(checkpoint).parent
    if logger == 'silent':
        logger = logging.Logger('silent', logging.CRITICAL)
    elif not isinstance(logger, logging.Logger):
        logger = get_root_logger()
    when, config = TEST, getattr(arguments, 'config', None)
    if runner:
        when = f'epoch_{runner.epoch + 1}' if runner.max_epochs else f'iter_{runner.iter + 1}'
    model = Path(config).stem if isinstance(config, str) else None
    return Occasion(logger, Path(folder or ''), when, model=model, has_folder=bool(folder))
