"""``evaluate``, ``compare``, ``agree`` and their helpers: from arrays to results."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Iterable, Iterator, Sequence

import numpy as np

from . import pipeline
from .data.arrays import Record, as_array, checked_boxes, pack_scores
from .data.entries import Entries, side_by_side
from .data.masks import with_needed_masks
from .data.names import by_class, class_list, names_by_label
from .data.packing import pack_predictions
from .data.sides import Records, Side
from .formats.dataframes import frame_records, is_frame
from .formats.reader import reading_for
from .geometry.pairs import pairs_in_one_image
from .messages import InputError, at
from .options import model_names, parse_agreement, parse_options
from .results import Agreement, Comparison, Result
from .stats.curves import are_kept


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
    entries = Entries(classes, parse_options(options))
    (sides,) = _sides([predictions], ground_truths, entries)
    return Result(pipeline.evaluate(*sides, entries.options))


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
    entries = Entries(classes, parse_options(options, compares=True))
    names = model_names(entries.options, ['A', 'B'])
    models = dict(zip(names, _sides([predictions_a, predictions_b], ground_truths, entries)))
    return Comparison(pipeline.compare(models, entries.options))


def agree(
    a: Iterable[Record], b: Iterable[Record], classes: Sequence[str], **options: Any
) -> Agreement:
    """Say whether two sets of predictions, such as a model's and its export's, are the same.

    ``docs/deploying.md`` has the options and explains the result.
    """
    settled, gate = parse_agreement(options)
    entries = Entries(classes, settled)
    first, second = (_records(side, 'predictions', entries) for side in (a, b))
    if (first or second) and all(record.get('img_id') is None for record in first or second):
        second, first = side_by_side(second, first)
    listed = (with_needed_masks(side, [], settled.iou_type)[0] for side in (first, second))
    one, other = (pack_predictions(side, entries.classes) for side in listed)
    return Agreement(pipeline.agree(one, other, settled, gate))


def passes_threshold(scores: Any, labels: Any, score_thr: Any, classes: Any) -> np.ndarray:
    """Which detections a ``score_thr`` keeps, exactly as in an evaluation.

    >>> passes_threshold([0.5, 0.5], [0, 1], {'ship': 0.4, '*': 0.7}, ['plane', 'ship']).tolist()
    [False, True]
    """
    given, names = parse_options({'score_thr': score_thr}).score_thr, names_by_label(classes)
    if isinstance(given, str):
        raise InputError(f'score_thr must be a number or {{class: number}}, found {given!r}')
    with at('scores and labels'):
        values, numbers = pack_scores([as_array(scores)]), as_array(labels).astype(int)
    if numbers.shape != values.shape or not np.isin(numbers, np.arange(len(names))).all():
        raise InputError(f'labels must have one for each score, from 0 to {len(names) - 1}')
    listed = class_list(names)
    by_name = dict(zip(listed, by_class('score_thr', given, listed, -np.inf)))
    return are_kept(values, numbers, [by_name.get(name, np.inf) for name in names])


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


def _sides(models: list[Any], ground_truths: Any, entries: Entries) -> Iterator[tuple[Side, Side]]:
    """For each model, the ground truth and its predictions."""
    labelled = _records(ground_truths, 'ground_truths', entries)
    for predictions in models:
        found, truths = _records(predictions, 'predictions', entries), labelled
        if (found or truths) and all(record.get('img_id') is None for record in found or truths):
            found, truths = side_by_side(found, truths)
        found, truths = with_needed_masks(found, truths, entries.options.iou_type)
        truth, model = entries.sides(truths, found)
        yield _as_read(truth, ground_truths), _as_read(model, predictions)


def _records(given: Any, side: str, entries: Entries) -> list[Record]:
    if is_frame(given):
        reading = replace(reading_for(entries.options), classes=class_list(entries.classes))
        given = frame_records(given, side, reading)
    return entries.records(given, side)


def _as_read(side: Side, given: Any) -> Side:
    """With what ``formats.load`` knows about the lists that it has made."""
    if not (isinstance(given, Records) and given.side.is_from_files):
        return side
    known = ('notes', 'doubts', 'is_from_files', 'has_voc_pixel')
    return replace(side, **{name: getattr(given.side, name) for name in known})
