"""COCO's twelve figures, as pycocotools defines them."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from ..compiled import run_all, thread_count
from ..matching.criteria import Neighbours
from ..matching.outcomes import Outcomes, places_in_image
from ..tpfp import FP, NEITHER
from .counts import defined_mean
from .parts import Part
from .tally import Tally, tally

_SIZES = {'s': (0, 32**2), 'm': (32**2, 96**2), 'l': (96**2, 1e10)}  # Both ends are included.


def twelve_figures(neighbours: Neighbours, by_iou: Sequence[Part]) -> dict[str, float]:
    """``by_iou`` is the whole table at each of COCO's ten IoU thresholds."""
    rules = [neighbours.rule(thr) for thr in neighbours.options.iou_thrs]
    stated = neighbours.objects.area
    object_areas = neighbours.object_areas
    if stated is not None:
        object_areas = np.where(np.isnan(stated), object_areas, stated)
    areas, places = neighbours.areas, places_in_image(neighbours)

    def of_size(size: str) -> list[Tally]:
        """Unlike in our size ranges, other objects are ignored before the matching is done."""
        others, other_detections = (~_is_of_size(own, size) for own in (object_areas, areas))
        tallies = []
        for rule, part in zip(rules, by_iou):
            verdict = neighbours.match(rule, others).verdict
            verdict += (other_detections & (verdict == FP)) * np.int8(NEITHER - FP)
            rows = replace(part.rows, verdict=verdict, ignored=part.rows.ignored | others)
            tallies.append(tally(rows, part.eval_mode))
        return tallies

    def capped(cap: int) -> list[Tally]:
        in_ap = places < cap
        tables: list[Outcomes] = [replace(part.rows, in_ap=in_ap) for part in by_iou]
        return [tally(rows, by_iou[0].eval_mode) for rows in tables]

    jobs = {
        **{size: lambda size=size: of_size(size) for size in _SIZES},
        **{str(cap): lambda cap=cap: capped(cap) for cap in (1, 10)},
        '100': lambda: [part.tally for part in by_iou],
    }
    tallies = dict(zip(jobs, run_all(list(jobs.values()), thread_count(len(places)))))
    at_iou = dict(zip(neighbours.options.iou_thrs, tallies['100']))
    return {
        'mAP': defined_mean([own.ap for own in tallies['100']]),
        'AP50': at_iou[0.5].mean_ap,
        'AP75': at_iou[0.75].mean_ap,
        **{f'AP{size}': defined_mean([own.ap for own in tallies[size]]) for size in _SIZES},
        **{
            f'AR{key}': defined_mean([own.recall for own in tallies[key]])
            for key in ('1', '10', '100', *_SIZES)
        },
    }


def _is_of_size(areas: np.ndarray, size: str) -> np.ndarray:
    low, high = _SIZES[size]
    return (areas >= low * (1 - 1e-12)) & (areas <= high * (1 + 1e-12))
