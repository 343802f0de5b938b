"""COCO's twelve figures, as pycocotools defines them.

They take forty tables: four size ranges at ten IoU thresholds. Most detections are near no object
and are false alarms in all of them, so those are counted once, and a table visits only the others.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..compiled import kernel, run_all, thread_count
from ..matching.coco_rule import match
from ..matching.criteria import Neighbours
from ..tpfp import FP, NEITHER, TP
from .counts import defined_mean, ratio
from .tally import average_precisions

# Both ends are included.
_SIZES = {'': (0, 1e10), 's': (0, 32**2), 'm': (32**2, 96**2), 'l': (96**2, 1e10)}


class Coco(NamedTuple):
    figures: dict[str, float]  # The twelve.
    ap: np.ndarray  # By IoU threshold and class.
    class_map: np.ndarray  # Each class's share in mAP, whose cap may be lower.
    cut: int  # The detections that the lowest cap on an AP left out.


def coco_figures(neighbours: Neighbours) -> Coco:
    options, threads = neighbours.options, thread_count(len(neighbours.order))
    shared: list[Any] = [lambda: neighbours.ground_areas, lambda: neighbours.places]
    shared += [partial(neighbours.candidates, iou_thr) for iou_thr in options.iou_thrs]
    run_all(shared, threads)  # Once, before each size needs them.
    usual = (cap for cap in (1, 10, 100) if cap < options.max_dets)
    caps = sorted({*usual, *options.recall_caps, options.max_dets})
    jobs = [partial(_of_size, neighbours, caps, *ends) for ends in _SIZES.values()]
    ap, recall = (dict(zip(_SIZES, by_size)) for by_size in zip(*run_all(jobs, threads)))
    map_cap, for_map = options.map_cap or options.max_dets, ap['']
    if (cut := np.count_nonzero(neighbours.places >= map_cap)) and map_cap < options.max_dets:
        for_map, _ = _of_size(neighbours, [map_cap], *_SIZES[''])
    at_iou = dict(zip(options.iou_thrs, ap['']))
    figures = {
        'mAP': defined_mean(for_map),
        'AP50': defined_mean(at_iou.get(0.5, np.nan)),
        'AP75': defined_mean(at_iou.get(0.75, np.nan)),
        **{f'AP{size}': defined_mean(ap[size]) for size in 'sml'},
        **{f'AR{cap}': defined_mean(recall[''][:, k]) for k, cap in enumerate(caps)},
        **{f'AR{size}': defined_mean(recall[size][:, -1]) for size in 'sml'},
    }
    return Coco(figures, ap[''], for_map.mean(axis=0), int(cut))


def _of_size(
    neighbours: Neighbours, caps: list[int], low: float, high: float
) -> tuple[np.ndarray, np.ndarray]:
    """AP at the last cap by IoU threshold and class, and recall by IoU threshold, cap and class.

    Unlike in our size ranges, objects of other sizes are ignored before the matching is done.
    """

    def is_inside(values: np.ndarray) -> np.ndarray:
        return (values >= low * (1 - 1e-12)) & (values <= high * (1 + 1e-12))

    stated, (areas, object_areas) = neighbours.objects.get('area'), neighbours.ground_areas
    if stated is not None:
        object_areas = np.where(np.isnan(stated), object_areas, stated)
    excused, classes = neighbours.excused | ~is_inside(object_areas), len(neighbours.data.classes)
    objects = np.bincount(
        neighbours.objects.label[~(excused | neighbours.ignored)], minlength=classes
    )
    has_zones = neighbours.data.detections.has('outside')
    starts = np.append(0, np.cumsum(objects))
    may_count = is_alarm = is_inside(areas) & (neighbours.places < caps[-1])
    if has_zones:
        is_alarm = may_count & ~neighbours.data.detections.get('outside')[neighbours.order]
    counted = _counted(neighbours.label, neighbours.places, may_count, is_alarm, classes)
    ap, hits = [], []
    for iou_thr in neighbours.options.iou_thrs:
        ranks, labels, overlaps = neighbours.candidates(iou_thr)
        outcome, matched_gt = match(overlaps, excused, neighbours.crowd)
        if has_zones:
            outcome[neighbours.are_outside(matched_gt, ranks)] = NEITHER
        alarms, found = np.full(starts[-1], np.inf), np.zeros((len(caps) + 1, classes), np.int64)
        _note_hits(outcome, labels, ranks, counted, starts, np.array(caps), alarms, found)
        ap.append(average_precisions(alarms, starts, neighbours.options.eval_mode))
        hits.append(found[:-1])
    return np.array(ap), ratio(np.array(hits), objects)


@kernel
def _counted(
    label: np.ndarray, places: np.ndarray, may_count: np.ndarray, is_alarm: np.ndarray, classes: int
) -> np.ndarray:
    """For each detection: its place in its image and class, whether it is a false alarm unless it
    is matched, how many such detections of its class have a better rank, and ``may_count``."""
    counted, seen = np.empty((len(label), 4), np.int32), np.zeros(classes, np.int32)
    for det in range(len(label)):
        counted[det, 0], counted[det, 1] = places[det], is_alarm[det]
        counted[det, 2], counted[det, 3] = seen[label[det]], may_count[det]
        seen[label[det]] += is_alarm[det]
    return counted


@kernel
def _note_hits(
    outcome: np.ndarray,
    labels: np.ndarray,
    ranks: np.ndarray,
    counted: np.ndarray,
    starts: np.ndarray,
    caps: np.ndarray,
    alarms: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Each class's false alarms before its 1st, 2nd, … hit. ``counts`` gets a row of hits for each
    cap, and a last one of the detections that turned out to be no false alarms."""
    hits, matched = counts[:-1], counts[-1]
    for k in range(len(ranks)):
        det, label = ranks[k], labels[k]
        place, is_alarm, alarms_before = counted[det, 0], counted[det, 1], counted[det, 2]
        if outcome[k] == TP and place < caps[-1]:
            for row in range(len(caps)):
                hits[row, label] += place < caps[row]
            alarms[starts[label] + hits[-1, label] - 1] = alarms_before - matched[label]
        matched[label] += is_alarm - counted[det, 3] * (outcome[k] == FP)
