"""``evaluate``, ``compare`` and ``box_iou``: from arrays to results."""

from __future__ import annotations

from typing import Any, Iterable, Sequence

import numpy as np

from .crosscheck import Doubts, other_reading
from .data.columns import Dataset
from .data.entries import ClassList, as_records, side_by_side, with_needed_masks
from .data.pairing import pair
from .data.records import Record, checked_boxes
from .data.selection import relabelling
from .formats.data_frames import frame_records, is_frame
from .geometry.pairs import pairs_in_one_image
from .messages import InputError, Note, note, some
from .options import Options, parse_options
from .report.results import Comparison, Result
from .stats.evaluation import Evaluation
from .stats.paired import PairedEvaluation, pair_with_first
from .tpfp import TP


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
        ground_truths: ``dict(img_id, bboxes, labels)`` for each image that counts.
            ``docs/python.md`` lists its further fields, and the other kinds of entry.
        classes: The class names in label order, or ``{label: name}``.
        **options: See ``docs/options.md``.

    Raises:
        InputError: For a wrong option or bad data. It names the image and the field.

    >>> ships = dict(img_id='a', bboxes=[[0, 0, 9, 5], [20, 0, 29, 5]], labels=[0, 0])
    >>> seen = dict(img_id='a', bboxes=[[0, 0, 9, 5]], scores=[0.9], labels=[0])
    >>> metrics = evaluate([seen], [ships], classes=['ship']).metrics
    >>> metrics['miss_rate'], metrics['false_alarm_rate']
    (0.5, 0.0)
    """
    checked = parse_options(options)
    (data,) = datasets_of([predictions], ground_truths, classes, checked)
    return Result(Evaluation(data, checked))


def compare(
    predictions_a: Iterable[Record],
    predictions_b: Iterable[Record],
    ground_truths: Iterable[Record],
    classes: Sequence[str],
    **options: Any,
) -> Comparison:
    """Say whether model B is better than model A on the same images.

    The arguments are those of :func:`evaluate`. ``docs/compare.md`` explains the result.
    """
    checked = parse_options(options, compares=True)
    datasets = datasets_of([predictions_a, predictions_b], ground_truths, classes, checked)
    return Comparison(compared(datasets, model_names(checked, ['A', 'B']), checked))


def model_names(options: Options, defaults: Sequence[str]) -> list[str]:
    """The option ``name`` is a list, or has commas between the names."""
    given = options.name or defaults
    names = list(given) if len(given) > 1 else [name.strip() for name in given[0].split(',')]
    if not len(set(names)) == len(names) == len(defaults):
        raise InputError(f'expected {len(defaults)} different names of models, found {some(names)}')
    return names


def box_iou(a: Any, b: Any) -> np.ndarray:
    """The exact IoU of every box in ``a`` with every box in ``b``.

    Args:
        a, b: Lists, arrays or tensors. Each side is 4 (x1 y1 x2 y2), 5 (cx cy w h radians)
            or 8 (four corners) wide.

    Returns:
        A float64 array of shape (len(a), len(b)).

    >>> box_iou([[0, 0, 4, 2]], [[2, 1, 2, 2, 0], [9, 9, 2, 2, 0]]).tolist()
    [[0.5, 0.0]]
    """
    a, b = checked_boxes(a, 'a'), checked_boxes(b, 'b')
    pairs = pairs_in_one_image(a, np.arange(len(a)), b)
    matrix = np.zeros((len(a), len(b)))
    matrix[pairs.det, pairs.obj] = pairs.fit
    return matrix


def datasets_of(
    models: list[Iterable[Record]], ground_truths: Iterable[Record], classes: Any, options: Options
) -> list[Dataset]:
    known = ClassList(classes)
    relabelling(known.names, options)  # A wrong name fails before the data is looked at.
    truths, datasets = _records(ground_truths, 'ground_truths', known), []
    for entries in models:
        found = _records(entries, 'predictions', known)
        if (found or truths) and all(record.get('img_id') is None for record in found or truths):
            found, truths = side_by_side(found, truths)
        found, labelled, has_masks = with_needed_masks(found, truths, options.iou_type)
        data = pair(known.truth(labelled), known.predictions(found), known.names, options)
        data.notes.extend([note('masks_unscored')] * has_masks)
        if doubt := doubt_about(data, options):
            raise InputError(f'{doubt} If the input is right as it is, set trust_inputs=True.')
        datasets.append(data)
    return datasets


def _records(entries: Any, side: str, classes: ClassList) -> list[Record]:
    return as_records(frame_records(entries, side) if is_frame(entries) else entries, side, classes)


def doubt_about(data: Dataset, options: Options, box_format: str = 'xyxy') -> Note | None:
    """The cross-check of data that a program has put together."""
    sides = 'detections', 'objects'
    angles, box_formats = dict.fromkeys(sides, 'radians'), dict.fromkeys(sides, box_format)
    doubts = Doubts(numbered_classes=True, angles=angles, box_formats=box_formats, in_code=True)
    return None if options.trust_inputs else other_reading(data, options, doubts)


def compared(
    datasets: Sequence[Dataset], names: list[str], options: Options
) -> list[PairedEvaluation]:
    """Each later model against the first, if they were tested on the same images."""
    if len({data.has_masks for data in datasets}) > 1:
        raise InputError('some models would be scored by masks and others by boxes: set iou_type')
    pairs = pair_with_first(dict(zip(names, datasets)), options)
    for paired in () if options.trust_inputs else pairs:
        _check_ran_on(paired.a, paired.b, paired.names['a'], paired.names['b'])
        _check_ran_on(paired.b, paired.a, paired.names['b'], paired.names['a'])
    return pairs


def _never_ran(is_silent: np.ndarray, data: Dataset) -> bool:
    """Whether a model's silence, on the images where another finds objects, is beyond chance."""
    if is_silent.sum() <= max(len(is_silent) / 4, 2):
        return False
    edges = np.flatnonzero(np.diff(is_silent, prepend=False, append=False))
    is_one_stretch = len(is_silent) * is_silent.mean() ** np.diff(edges)[::2].max() < 1e-3
    counts = np.bincount(data.detections.image)
    is_talkative = np.quantile(counts[counts > 0], 0.1) >= 10  # It is hardly ever near silence.
    return bool(is_one_stretch or is_talkative)


def _check_ran_on(one: Evaluation, other: Evaluation, name: str, other_name: str) -> None:
    """Refuse if ``other`` was not run on images that ``one`` was run on."""
    data, rows = other.data, one.all_scores.rows
    lacking = one.data.tested & ~data.tested
    has_boxes = np.bincount(data.detections.image, minlength=len(lacking)) > 0
    if not (data.tested & ~has_boxes).any() or other.left_out:
        # These predictions may name only the images where something was detected, and a model
        # that is worse, or cut at a higher score, is silent on many.
        with_hits = np.bincount(rows.image[rows.outcome == TP], minlength=len(lacking)) > 0
        lacking &= with_hits
        is_apart = not (one.data.tested & data.tested).any()
        if not (data.tested.any() and (is_apart or _never_ran(lacking[with_hits], data))):
            return
    if lacking.any():
        ids = [data.images.ids[k] for k in np.flatnonzero(lacking)]
        raise InputError(
            f'the models were tested on different images: {name} has predictions for {len(ids)} '
            f'that {other_name} never names ({some(ids, 3)}). Compare them on the images that they '
            f'share, with only_images. If {other_name} did run there and found nothing, list those '
            'images with empty boxes, or set trust_inputs (--trust-inputs).'
        )
