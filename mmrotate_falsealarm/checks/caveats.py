"""Notes on how much of a result is due to the input, and not to the model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..data.columns import EVERY_CLASS, numbered
from ..data.sides import Dataset
from ..geometry.shapes import areas, rectangles
from ..matching.criteria import Neighbours
from ..matching.outcomes import Outcomes
from ..messages import Note, note, some, warning
from ..options import Options
from ..tpfp import TP


def about_data(data: Dataset, options: Options) -> list[Note]:
    """What is counted in a special way, or not at all."""
    objects, detections = data.objects, data.detections
    regions, is_inside = objects.label == EVERY_CLASS, ~objects.flags('outside')
    single = is_inside & ~(regions | objects.flags('crowd'))
    difficult = single & objects.flags('difficult')
    counts = {
        'crowds': objects.flags('crowd') & ~regions,
        'regions': objects.flags('region'),
        'difficult_counted': difficult & ~objects.flags('ignored'),
        'difficult_ignored': difficult & objects.flags('ignored'),
    }
    notes = [
        note(code, count=np.count_nonzero(rows), total=np.count_nonzero(single))
        for code, rows in counts.items()
        if rows.any()
    ]
    if data.left_out:
        notes.append(warning('left_out', count=data.left_out))
    if detections.is_horizontal and objects.coords.shape[1] != 4:
        notes.append(note('horizontal'))
    elif objects.is_horizontal and detections.coords.shape[1] != 4 and 'iou' in options.criteria:
        notes.append(note('horizontal_objects'))
    if not data.images.complete:
        notes.append(warning('lengths_unknown' if data.images.has('video') else 'images_unknown'))
    return notes


def about_gaps(data: Dataset, hits: np.ndarray, misses: int) -> list[Note]:
    """What share of the misses is on images, or in classes, that the predictions never name."""
    ordinary, notes = ~(data.objects.flags('ignored') | data.objects.flags('outside')), []
    image, label = data.objects.image[ordinary], data.objects.label[ordinary]
    gaps = [('images_untested', data.images.ids, image[~data.tested[image]])]
    if data.images.has('video'):
        videos: dict[str, int] = {}
        video = numbered(data.images.get('video')[gaps[0][2]], videos)
        gaps = [('videos_untested', list(videos), video)]
    if len(data.detections) and not hits.all():
        is_absent = np.bincount(data.detections.label, minlength=len(data.classes)) == 0
        gaps.append(('classes_absent', list(data.classes), label[is_absent[label]]))
    for code, names, rows in gaps:
        if named := [names[k] for k in np.unique(rows)]:
            figures = dict(count=len(named), misses=len(rows), share=len(rows) / misses)
            notes.append(warning(code, names=some(named, 3), **figures))
    return notes


def about_quads(neighbours: Neighbours, rows: Outcomes) -> list[Note]:
    """Say so where there would be other hits with the rectangles that MMRotate's loader makes."""
    data, options, quads = neighbours.data, neighbours.options, neighbours.objects.coords
    is_as_in_training = data.in_pixels and not (options.protocol == 'dota' or options.merge_patches)
    if quads.shape[1] != 8 or not is_as_in_training or data.objects.has('polygon'):
        return []
    coords = rectangles(quads)
    is_other = areas(coords) > 1.001 * areas(quads)
    if not is_other.any():
        return []
    # Only the detections on an object of their class matter, where that class has such a quad.
    kinds = data.objects.image.astype(np.int64) * (len(data.classes) + 1) + data.objects.label
    det, obj, _ = neighbours.pairs.take(neighbours.same_class)
    may_change, stored = np.zeros((2, len(rows.kept)), bool)
    may_change[det[np.isin(kinds, kinds[is_other])[obj]]] = True
    stored[neighbours.order[may_change & rows.kept]] = True
    objects, detections = replace(data.objects, coords=coords), data.detections.take(stored)
    loaded = Neighbours(replace(data, objects=objects, detections=detections), options)
    is_hit = rows.kept & (rows.outcome == TP)
    now = np.count_nonzero(is_hit)
    other = np.count_nonzero(is_hit & ~may_change)
    other += np.count_nonzero(loaded.match(options.iou_thrs[0]).outcome == TP)
    return [note('quads_matter', now=now, other=other)] if other != now else []
