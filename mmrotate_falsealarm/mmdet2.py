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
from mmdet.datasets import DATASETS, CocoDataset, CustomDataset, VOCDataset
from mmdet.utils import get_root_logger

from .crosscheck import Doubts
from .data.columns import Images, Side
from .data.names import stem_of
from .data.records import pack_ground_truths, pack_predictions
from .data.samples import from_class_arrays
from .hosts.callers import find_in_callers
from .hosts.run import Occasion, Run
from .messages import InputError, note

# `evaluation` holds the hook's own settings too, and tools/test.py passes some of them on.
_OF_THE_HOOK = {*inspect.signature(EvalHook.__init__).parameters, 'dynamic_intervals'} | {
    *('tmpdir', 'gpu_collect', 'broadcast_bn_buffer'),
}


@DATASETS.register_module(force=True)
class FalseAlarmDataset:
    """Wraps any data set, and evaluates it with the miss rate and false alarm rate beside mAP.

    All else is left to the wrapped data set. The options go into the config's ``evaluation``.

    Args:
        dataset_type: The type of the data set, such as ``'DOTADataset'``.
        **settings: That data set's own.
    """

    def __init__(self, dataset_type: Any = None, **settings: Any) -> None:
        if dataset_type is None:
            raise InputError(
                "FalseAlarmDataset needs the type that it wraps, as in dataset_type='DOTADataset'"
            )
        kind = DATASETS.get(dataset_type) if isinstance(dataset_type, str) else dataset_type
        if settings.get('test_mode') and issubclass(kind or object, CustomDataset):
            settings.setdefault('filter_empty_gt', False)  # False alarms on empty images count too.
        self.wrapped = DATASETS.build({'type': dataset_type, **settings})
        if settings.get('test_mode') and (options := _options_to_come()) is not None:
            # A wrong option fails now, and not after an epoch.
            self._run(options).check_images(self._images)

    def __getattr__(self, name: str) -> Any:
        if name == 'wrapped' or name.startswith('__'):  # Unpickling asks before there is one.
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    def __len__(self) -> int:
        return len(self.wrapped)

    def __getitem__(self, index: int) -> Any:
        return self.wrapped[index]

    def evaluate(
        self, results: Sequence[Any], logger: Any = None, **options: Any
    ) -> dict[str, float]:
        """Log the table, and return the keys of ``docs/options.md`` without a prefix."""
        run = self._run(options)
        if len(results) != len(self):
            raise InputError(
                f'there are results for {len(results)} images, and the data set has {len(self)}'
            )
        images = self._images()
        records = [
            {**from_class_arrays(entry, k, ()), 'img_id': images.ids[k]}
            for k, entry in enumerate(results)
        ]
        predictions = replace(pack_predictions(records), images=images.in_order())
        truth = self._truth(images, run) if run.scores and not run.label_file else None
        data = run.dataset(predictions, truth, records[0]['bboxes'].shape[1] == 4)
        empty = len(data.images) - len(np.unique(data.objects.image))
        code = 'empty_filtered' if getattr(self, 'filter_empty_gt', False) else 'empty_counted'
        doubts = Doubts(
            numbered_classes=True, numbered_images=True, angles={'detections': 'radians'}
        )
        notes = [note(code, count=empty, images=len(data.images))] if run.scores else []
        return run.finish(data, doubts, _occasion(logger), notes)

    def _run(self, given: Mapping[str, Any]) -> Run:
        """The options under our names, with the wrapped data set's own defaults."""
        options = {name: value for name, value in given.items() if name not in _OF_THE_HOOK}
        renamed = {
            'iou_thr': 'iou_thrs',
            'merge_iou_thr': 'iou_thr',
            'jsonfile_prefix': 'outfile_prefix',
        }
        if options.get('iou_thr') is not None and options.get('iou_thrs') is not None:
            raise InputError('iou_thr and iou_thrs both set the IoU of a match: keep one')
        if 'merge_iou_thr' in options and not options.get('merge_patches'):
            raise InputError('merge_iou_thr is the NMS threshold of merge_patches, which is off')
        options = {
            renamed.get(name, name): value
            for name, value in options.items()
            if value is not None or name == 'protocol'
        }
        if 'use_07_metric' in options:
            options['eval_mode'] = '11points' if options.pop('use_07_metric') else 'area'
        run = Run({**self._defaults(options), **options}, ['merge_iou_thr', 'use_07_metric'])
        is_coco = isinstance(self.wrapped, CocoDataset)
        run.set_classes(self.CLASSES, self.wrapped if is_coco else None)
        if run.scores and not run.label_file:
            if os.path.isdir(str(self.ann_file)) and not any(Path(self.ann_file).glob('*.txt')):
                raise InputError(
                    f'{self.ann_file} holds no labels. To test without them, use --format-only.'
                )
            if run.options.protocol == 'dota' and not isinstance(self.wrapped, VOCDataset):
                raise InputError(
                    "protocol='dota' ignores difficult objects, and this "
                    f'{type(self.wrapped).__name__} does not mark them. Set ann_file in evaluation '
                    'to the folder of the label files.'
                )
        return run

    def _defaults(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """What makes mAP equal the wrapped data set's own."""
        wrapped = self.wrapped
        if isinstance(wrapped, CocoDataset):
            return {'ann_file': wrapped.ann_file}
        if options.get('protocol'):
            return {}
        if isinstance(wrapped, VOCDataset):
            return {
                'use_legacy_coordinate': True,
                'eval_mode': '11points' if wrapped.year == 2007 else 'area',
            }
        if type(wrapped).evaluate is CustomDataset.evaluate:
            return {'eval_mode': 'area'}
        iou_thr = inspect.signature(wrapped.evaluate).parameters.get('iou_thr')  # HRSC's has ten.
        is_free = not options.keys() & {'criterion', 'class_iou_thrs'}
        has_list = iou_thr is not None and isinstance(iou_thr.default, list)
        return {'iou_thrs': iou_thr.default} if iou_thr and has_list and is_free else {}

    def _images(self) -> Images:
        infos = self.data_infos
        names = [str(info.get('filename', k)) for k, info in enumerate(infos)]
        is_coco = isinstance(self.wrapped, CocoDataset)
        ids = [info.get('id') for info in infos] if is_coco else list(map(stem_of, names))
        if len(set(ids)) < len(ids):
            ids = [f'#{k:0{len(str(len(ids)))}} ({name})' for k, name in enumerate(names)]
        sizes = [(info.get('width'), info.get('height')) for info in infos]
        folder = os.path.join(self.img_prefix or '', getattr(self, 'img_subdir', ''))
        paths = [os.path.join(self.img_prefix or '', name) for name in names]
        paths = [
            path if os.path.exists(path) else os.path.join(folder, name)
            for path, name in zip(paths, names)
        ]
        return Images.of(ids, paths, sizes)

    def _truth(self, images: Images, run: Run) -> Side:
        records = []
        for number, img_id in enumerate(images.ids):
            given = self.get_ann_info(number)
            keys = ['bboxes', 'labels']
            keys += ['bboxes_ignore', 'labels_ignore'] if 'labels_ignore' in given else []
            records.append({'img_id': img_id, **{key: given.get(key) for key in keys}})
        return replace(pack_ground_truths(records, run.label_count), images=images.in_order())


def _options_to_come() -> dict[str, Any] | None:
    """What the stock scripts will pass to ``evaluate``; None if they will not call it."""
    config = find_in_callers('cfg', lambda value: isinstance(value, Config))
    arguments = find_in_callers('args', lambda value: hasattr(value, 'eval_options'))
    if config is None or (arguments and not getattr(arguments, 'eval', None)):
        return None
    options = dict(config.get('evaluation') or {})
    if arguments:
        options.update({'metric': arguments.eval, **(arguments.eval_options or {})})
    return options


def _occasion(logger: Any) -> Occasion:
    runner = find_in_callers('runner', lambda value: isinstance(value, BaseRunner))
    arguments = find_in_callers('args', lambda value: hasattr(value, 'work_dir'))
    folder = Path(getattr(runner or arguments, 'work_dir', None) or '')
    if logger == 'silent':
        logger = logging.Logger('silent', logging.CRITICAL)
    elif not isinstance(logger, logging.Logger):
        logger = get_root_logger()
    return Occasion(logger, folder, runner.epoch + 1 if runner else None)
