"""Notes on how much of a result is due to the input, and not to the model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from .geometry.shapes import areas, rectangles
from .matching.criteria import Neighbours
from .messages import Note, note, some, warning
from .stats.counts import ratio
from .stats.evaluation import Evaluation
from .tpfp import TP


def about_quads(evaluation: Evaluation, code: str) -> list[Note]:
    """Say so where there would be other hits with the rectangles that MMRotate's loader makes."""
    data, options = evaluation.data, evaluation.options
    quads = evaluation.neighbours.objects.coords
    if quads.shape[1] != 8 or not data.in_pixels or options.protocol == 'dota':
        return []
    coords = rectangles(quads)
    has_other = np.zeros(len(data.images), bool)
    has_other[data.objects.image[areas(coords) > 1.001 * areas(quads)]] = True
    if not has_other.any():
        return []
    kept = evaluation.kept.rows
    may_change, stored = kept.kept & has_other[kept.image], np.zeros(len(kept.kept), bool)
    stored[evaluation.neighbours.order[may_change]] = True
    hits = np.count_nonzero(may_change & (kept.outcome == TP))
    objects, detections = replace(data.objects, coords=coords), data.detections.take(stored)
    loaded = Neighbours(replace(data, objects=objects, detections=detections), options)
    matched = loaded.match(options.iou_thrs[0])
    change, now = np.count_nonzero(matched.outcome == TP) - hits, int(evaluation.kept.counts.tp)
    return [note(code, now=now, other=now + change)] if change else []


def gaps(evaluation: Evaluation, absent_classes: Sequence[str] = ()) -> list[Note]:
    """What share of the misses is on images, or in classes, that the predictions never name."""
    data, notes, absent = evaluation.data, [], set(absent_classes)

    def add(code: str, names: list[Any], misses: int) -> None:
        share = float(ratio(misses, evaluation.kept.counts.fn))
        notes.append(
            warning(code, count=len(names), names=some(names, 3), misses=misses, share=share)
        )

    untested = ~data.tested[data.objects.image] & ~data.objects.flags('ignored')
    if untested.any():
        ids = [data.images.ids[k] for k in np.unique(data.objects.image[untested])]
        add('images_untested', ids, int(untested.sum()))
    objects = zip(data.classes, evaluation.class_counts.objects.tolist())
    if lacking := {name: count for name, count in objects if count and name in absent}:
        add('classes_absent', list(lacking), sum(lacking.values()))
    return notes
