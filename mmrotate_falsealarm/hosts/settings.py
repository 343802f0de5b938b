"""An evaluator's settings, as a config has them after it inherited those of the stock evaluator."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import PurePath
from typing import Any, Iterable, Iterator, Mapping, Sequence

from ..messages import InputError, Note, note, some, suggestion, warning
from ..option_types import FLAG, IOU_THRS, WHOLE_NUMBER, one_of
from ..options import DECLARATIONS, Options, check_fit_for_masks, contradictions, parse_options
from .stock_keys import RECALL_ITEMS, SIZE_ITEMS

_PATHS = ('ann_file', 'scene_ann_dir', 'outfile_prefix')
_FLAGS = ('ignore_difficult', 'report', 'format_only', 'sort_categories', 'use_mp_eval')
_OF_COCO = ('metric', 'proposal_nums', 'metric_items')
_WITHOUT_EFFECT = ('backend_args', 'file_client_args', 'nproc')
_SCORED, _NOT_SCORED = ('mAP', 'bbox', 'segm'), ('proposal', 'proposal_fast', 'recall')
_PROPOSAL_NUMS = (100, 300, 1000)  # The default of the hosts' COCO evaluators.
# Benchmarks with rules of their own, by a word in the name of their data set or by an option.
_OTHER_RULES = {
    'LVIS': 'LVIS',
    'OpenImages': 'Open Images',
    'ioa_thrs': 'Open Images',
    'seg_prefix': 'Panoptic or semantic segmentation',
}


class Settings:
    """Checks all that can be checked without data.

    Args:
        other_names: The options that the door itself takes, to suggest for a mistyped one.

    Attributes:
        replaces_coco: Whether the config had one of the hosts' COCO evaluators.
        ignore_difficult: None leaves it to the data set.
        iou_types: The ``iou_type`` of each evaluation. The first has the plain keys.
        scores: Whether there will be figures, and not only a file of detections.
    """

    def __init__(self, given: Mapping[str, Any], other_names: Sequence[str] = ()) -> None:
        refuse_other_rules(given)
        self.metrics, self.notes = _checked_metrics(given.get('metric'))
        known = (*DECLARATIONS, *_PATHS, *_FLAGS, *_OF_COCO, *_WITHOUT_EFFECT, *other_names)
        for name in given:
            if name not in known:
                raise InputError(f'unknown option {name!r}{suggestion(name, known)}')
        self._given = given
        paths: list[Any] = list(map(given.get, _PATHS))
        self.ann_file, self.scene_ann_dir, self.outfile_prefix = paths
        flags = [FLAG.check(name, given.get(name) or False) for name in _FLAGS]
        _, self.report, self.format_only, self.sort_categories, _ = flags
        self.ignore_difficult = None if given.get('ignore_difficult') is None else flags[0]
        self.label_file = self.scene_ann_dir or self.ann_file
        self.has_coco_file = str(self.ann_file).lower().endswith('.json')
        self.replaces_coco = self.has_coco_file or bool({'bbox', 'segm'} & set(self.metrics))
        self.metric_items = _listed(given.get('metric_items'))
        self.options = self._options()
        asked = [name for name in ('bbox', 'segm') if name in self.metrics]
        is_asked = 'segm' in asked and not self.options.iou_type
        self.iou_types = asked if is_asked else [self.options.iou_type]
        self.last_type = max(asked, key=self.metrics.index, default=None)
        self.states_protocol = 'protocol' in given
        if 'segm' in self.iou_types:
            check_fit_for_masks(self.options)
        merging = self.options.merge_patches
        self.scores = not self.format_only and bool(self.scene_ann_dir or not merging)
        self.needs_truth = self.scores and not self.label_file  # From the data set.
        if not (self.scores or self.format_only):
            self.notes.append(note('only_submission'))
        self._check_paths()

    @property
    def reading(self) -> dict[str, Any]:
        """What a config may set beside the options, where it is set. Files go by their names."""
        given = {k: self._given.get(k) for k in (*_PATHS[:2], *_FLAGS, *_OF_COCO) if k != 'report'}
        return {k: PurePath(v).name if k in _PATHS else v for k, v in given.items() if v}

    def _options(self) -> Options:
        options = {name: value for name, value in self._given.items() if name in DECLARATIONS}
        has_caps = self._given.get('proposal_nums') and options.get('protocol') == 'coco'
        if has_caps and not self.replaces_coco:
            return self._with_caps(parse_options(options))
        if not self.replaces_coco or options.get('protocol', 'coco') != 'coco':
            return parse_options(options)
        iou_thrs = options.pop('iou_thrs', None)  # The hosts' COCO evaluators take any.
        if 'protocol' not in options:
            if options.get('eval_mode') == '11points':
                # One stock config inherits this from a VOCMetric, and it is only our default.
                del options['eval_mode']
                self.notes.append(warning('coco_recall_levels'))
            if not self.has_coco_file and (names := contradictions(options, 'coco')):
                self.notes.append(warning('not_coco', names=some(names)))
                return parse_options({**options, 'iou_thrs': iou_thrs})
        checked = parse_options({**options, 'protocol': 'coco'})
        if iou_thrs is not None:
            checked = replace(checked, iou_thrs=IOU_THRS.check('iou_thrs', iou_thrs))
        for item in self.metric_items:
            one_of(*SIZE_ITEMS, *RECALL_ITEMS).check('metric_items', item)
        return self._with_caps(checked)

    def _with_caps(self, options: Options) -> Options:
        stated, max_dets = _listed(self._given.get('proposal_nums')), self._given.get('max_dets')
        if max_dets is not None and not stated:
            return options
        caps = sorted(WHOLE_NUMBER.check('proposal_nums', cap) for cap in stated or _PROPOSAL_NUMS)
        if max_dets not in (None, caps[-1]):
            self.notes.append(warning('proposal_nums_rules', cap=caps[-1]))
        # pycocotools caps mAP at 100, and has none without that cap. MMDetection's copy for several
        # processes takes the last cap, as both do for every other figure.
        map_cap = 100 if 100 in caps and not self._given.get('use_mp_eval') else None
        return replace(options, max_dets=caps[-1], recall_caps=tuple(caps), map_cap=map_cap)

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


def refuse_other_rules(names: Iterable[str]) -> None:
    """``names`` are those of the options, or of a data set's class and its bases."""
    for word, benchmark in _OTHER_RULES.items():
        if any(word in name for name in names):
            raise InputError(
                f'{benchmark} is scored by rules of its own, which this evaluator does not follow, '
                "so its figures would be wrong. Keep the config's evaluator."
            )


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _checked_metrics(metric: Any) -> tuple[list[str], list[Note]]:
    names = _listed(metric)
    if names and not (set(names) & set(_SCORED) and set(names) <= {*_SCORED, *_NOT_SCORED}):
        raise InputError(
            f"metric must be or include 'mAP', 'bbox' or 'segm', found {metric!r}. "
            "For anything else, keep the config's evaluator beside this one."
        )
    others = [name for name in names if name in _NOT_SCORED]
    return names, [warning('boxes_only', names=some(others))] if others else []


def ancestry(instance: Any) -> set[str]:
    """The names of an object's class and its bases. Forks keep the names and change the modules."""
    return {kind.__name__ for kind in type(instance).__mro__}


CLASS_THRESHOLDS_IN_MODEL = (
    "the model's test_cfg takes one score_thr for all classes. Set it to the lowest, and put the "
    'dict into the evaluator. To deploy the dict, use mmrotate_falsealarm.passes_threshold.'
)


def values_named(key: str, settings: Any) -> Iterator[Any]:
    """At any depth of a config."""
    if isinstance(settings, Mapping):
        if key in settings:
            yield settings[key]
        settings = list(settings.values())
    if isinstance(settings, list):
        for part in settings:
            yield from values_named(key, part)
