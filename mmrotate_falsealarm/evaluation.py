"""``evaluate``: from per-image arrays to a result, one stage after another."""

from __future__ import annotations

from typing import Any, Iterable, Sequence

import numpy as np

from .boxes import Dataset, Record, index_by_id, pack_detections, pack_objects
from .curves import in_precision, tally
from .errors import POOR_IOU
from .options import InputError, Options, parse_options, some
from .overlaps import Overlaps, find_overlaps
from .result import Result, Tally
from .scenes import merge, parse_patch
from .tpfp import match, within


def evaluate(
    predictions: Iterable[Record],
    ground_truths: Iterable[Record],
    classes: Sequence[str],
    **options: Any,
) -> Result:
    """Count hits, false alarms and misses, and compute mAP.

    Args:
        predictions: ``dict(img_id, bboxes, scores, labels)`` for each image, holding lists,
            arrays or tensors. An image may be absent.
        ground_truths: ``dict(img_id, bboxes, labels)`` for each image that counts, optionally
            with ``bboxes_ignore``, ``labels_ignore`` and, for the report, ``img_path``.
        classes: The class names, in label order.
        **options: See ``docs/options.md``.

    Raises:
        InputError: For a wrong option or bad data. It names the image and the field.

    >>> ships = dict(img_id='a', bboxes=[[0, 0, 9, 5], [20, 0, 29, 5]], labels=[0, 0])
    >>> found = dict(img_id='a', bboxes=[[0, 0, 9, 5]], scores=[0.9], labels=[0])
    >>> metrics = evaluate([found], [ships], classes=['ship']).metrics
    >>> metrics['miss_rate'], metrics['false_alarm_rate']
    (0.5, 0.0)
    """
    checked = parse_options(options)
    return evaluate_dataset(pack_dataset(predictions, ground_truths, classes, checked), checked)


def pack_dataset(
    predictions: Iterable[Record],
    ground_truths: Iterable[Record],
    classes: Sequence[str],
    options: Options,
) -> Dataset:
    """Check and flatten both sides, pair them by id, and merge patches if asked to."""
    classes = options.check_classes(classes)
    truths = index_by_id(ground_truths, 'ground_truths')
    found = index_by_id(predictions, 'predictions')
    if not truths:
        raise InputError('ground_truths is empty: list every image that counts, empty ones too')
    objects = pack_objects(truths, len(classes))
    detections, left_out = pack_detections(found, len(classes))

    if options.merge_patches:
        patches = [parse_patch(img_id) for img_id in found]
        scenes = _numbers([str(patch.scene) for patch in patches], map(str, truths), 'scenes')
        detections = merge(detections, patches, scenes, options.iou_thr)
    elif found.keys() != truths.keys():
        images = np.array(_numbers(list(found), truths, 'images'), np.int32)
        detections = detections._replace(image=images.take(detections.image))
    if options.use_legacy_coordinate and {objects.boxes.shape[1], detections.boxes.shape[1]} != {4}:
        raise InputError(
            'use_legacy_coordinate is for horizontal boxes (x1 y1 x2 y2) on both sides'
        )
    paths = [truth.get('img_path') for truth in truths.values()]
    return Dataset(classes, list(truths), paths, objects, detections, left_out)


def evaluate_dataset(data: Dataset, options: Options) -> Result:
    """Match and count at every IoU threshold and in every scale range."""
    iou_thrs = options.iou_thrs_by_class(data.classes)
    overlaps = _overlaps(data, options, min(POOR_IOU, np.min(iou_thrs)))
    score_thrs = in_precision(options.score_thr_by_class(data.classes), overlaps.scores)
    per_class = isinstance(options.score_thr, dict)
    kept = overlaps.scores >= (score_thrs.take(overlaps.labels) if per_class else score_thrs[0])

    def count(verdict: np.ndarray, counted: np.ndarray) -> Tally:
        objects = np.bincount(data.objects.labels[counted], minlength=len(data.classes))
        images = len(data.ids)
        return Tally(*tally(verdict, overlaps.labels, kept, objects, images, options.eval_mode))

    first = match(overlaps, iou_thrs[0], options.matching)
    by_iou: list[Tally] = []
    by_scale: list[list[Tally]] = [[] for _ in options.scale_ranges]
    for thrs in iou_thrs:
        result = match(overlaps, thrs, options.matching) if by_iou else first
        by_iou.append(count(result.verdict, ~data.objects.ignored))
        for tallies, (low, high) in zip(by_scale, options.scale_ranges):
            tallies.append(count(*within(overlaps, result, low * low, high * high)))
    return Result(data, options, overlaps, first, kept, by_iou, by_scale)


def _overlaps(data: Dataset, options: Options, least: float) -> Overlaps:
    detections, objects = data.detections, data.objects
    if options.use_legacy_coordinate:  # VOC counts both end pixels: the width is x2 - x1 + 1.
        pixel = np.array([0, 0, 1, 1])
        detections = detections._replace(boxes=detections.boxes + pixel)
        objects = objects._replace(boxes=objects.boxes + pixel)
    # Under 'coco' an ignored box can cover a detection at any IoU.
    each = np.where(objects.ignored, 0, least) if options.matching == 'coco' else least
    return find_overlaps(detections, objects, len(data.ids), each)


def _numbers(wanted: list[Any], known: Iterable[Any], noun: str) -> list[int]:
    """The position of each wanted id among the known ones."""
    number = {img_id: n for n, img_id in enumerate(known)}
    unknown = [img_id for img_id in dict.fromkeys(wanted) if img_id not in number]
    if unknown:
        hint = ''
        if parse_patch(unknown[0]).scene in number:
            hint = '. These are patches of labelled scenes: set merge_patches=True'
        raise InputError(
            f'predictions name {len(unknown)} {noun} without ground truth: '
            f'{some([repr(img_id) for img_id in unknown])}; '
            f'the ground truth has ids such as {next(iter(number))!r}{hint}'
        )
    return [number[img_id] for img_id in wanted]
