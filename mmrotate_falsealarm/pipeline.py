"""The steps that every door runs: read, pair, select, check, match, count.

Reading is the door's own step. It turns files, arrays or a host's samples into two sides. From
there on, the same sides and options give the same figures, notes and refusals.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping

import numba  # noqa: F401  (One that does not fit NumPy fails now, and not after a training.)

from .checks.misreads import checked_for_misreads
from .checks.suitability import check_comparable, check_marks_difficulty, check_suitable
from .checks.video_frames import with_frames_joined
from .data.image_facts import image_facts
from .data.pairing import as_truth_and_predictions, pair
from .data.selection import select, spelled_as
from .data.sides import Side
from .data.videos import are_videos, on_frames
from .data.zones import within_zones
from .matching.outcomes import Matched, match_all
from .options import Gate, Options
from .stats.agreement import Agreed
from .stats.evaluation import Evaluation
from .stats.paired import PairedEvaluation, pair_with_first


def evaluate(
    truth: Side, predictions: Side, options: Options, withhold: bool = False
) -> Evaluation:
    """With ``withhold``, input that looks misread is no error, and ``data.doubt`` says why."""
    truth, predictions = on_frames([truth, predictions], options)
    matched = _matched(truth, predictions, options, withhold)
    return Evaluation(matched, matched.neighbours.options)  # Count.


def compare(models: Mapping[str, tuple[Side, Side]], options: Options) -> list[PairedEvaluation]:
    """Each later model against the first. Each comes with the ground truth."""
    truths, found = zip(*models.values())
    if are_videos([*truths, *found], options):  # A frame that one model names counts for all.
        truth, *framed = on_frames([truths[0], *found], options)
        models = {name: (truth, model) for name, model in zip(models, framed)}
    matched = {name: _matched(*sides, options, False) for name, sides in models.items()}
    check_comparable(matched, options)
    return pair_with_first(matched)  # Count.


def agree(a: Side, b: Side, options: Options, gate: Gate) -> Agreed:
    """A's detections stand in for the labels."""
    data = select(pair(*as_truth_and_predictions(a, b), options), options)
    options = spelled_as(data.classes, options)
    check_suitable(data, options)
    facts = with_frames_joined(image_facts(data.images, options), data)
    return Agreed(data, facts, options, gate)


def _matched(truth: Side, predictions: Side, options: Options, withhold: bool) -> Matched:
    # Pair: one list of classes, one unit, one list of images, and either boxes or masks.
    paired = pair(truth, predictions, options)

    # Select: the images, classes and objects that count.
    data = select(paired, options)
    options = _with_voc_pixel(spelled_as(data.classes, options), truth, predictions)

    # Check: refuse, withhold or warn.
    check_marks_difficulty(truth, options)
    check_suitable(data, options)
    data = checked_for_misreads(paired, data, options, predictions.doubts, withhold)
    facts = with_frames_joined(image_facts(data.images, options), data)
    data, facts = within_zones(data, facts, options)

    # Match: one outcome for each detection.
    return match_all(data, facts, options)


def _with_voc_pixel(options: Options, truth: Side, predictions: Side) -> Options:
    """Where we stand in for VOC's evaluator, which always adds a pixel, unless the user says."""
    is_open = 'use_legacy_coordinate' not in options.given and options.protocol is None
    is_plain = predictions.boxes.is_horizontal and options.criteria == {'iou'}
    if truth.has_voc_pixel and is_open and is_plain:
        return replace(options, use_legacy_coordinate=True)
    return options
