"""Confidence bounds on rates, with the source scene as the independent unit.

Each rate is errors / trials, summed over scenes. A leave-one-scene-out variance says how many
independent trials the data is worth (Korn and Graubard's effective sample size), and the bound is
Clopper and Pearson's on that many. ``docs/thresholds.md`` has the assumptions and a simulation.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .compiled import kernel
from .curves import ratio
from .tpfp import FP, TP


class Scenes(NamedTuple):
    """What each scene holds, whatever the score threshold."""

    objects: np.ndarray
    images: np.ndarray


class Evidence(NamedTuple):
    """What the scenes say about one rate, at one or more score thresholds."""

    errors: np.ndarray
    trials: np.ndarray
    variance: np.ndarray  # Of the rate.
    scenes: np.ndarray  # Those with a trial.
    even_scenes: np.ndarray  # How many scenes of equal size they are worth.
    worst: np.ndarray  # The most errors that one scene has had.

    def take(self, points: np.ndarray) -> Evidence:
        return Evidence(*(column[points] for column in self))


def _errors_and_trials(
    figure: str, tp: np.ndarray, fp: np.ndarray, scenes: Scenes
) -> tuple[np.ndarray, np.ndarray]:
    errors, trials = {
        'miss_rate': (scenes.objects - tp, scenes.objects),
        'false_alarm_rate': (fp, tp + fp),
        'fppi': (fp, scenes.images),
    }[figure]
    return errors.astype(np.float64), trials.astype(np.float64)


def gather_evidence(
    figure: str,
    scenes: Scenes,
    tp: np.ndarray,
    fp: np.ndarray,
    scene: np.ndarray | None = None,
    verdict: np.ndarray | None = None,
) -> Evidence:
    """The evidence with each scene's ``tp`` and ``fp``, then after each further detection.

    Args:
        scene, verdict: Of the further detections, by rank.
    """
    if scene is None or verdict is None:
        scene, verdict = np.empty(0, np.int32), np.empty(0, np.int8)
    nothing = np.zeros(len(verdict))
    steps = _errors_and_trials(figure, verdict == TP, verdict == FP, Scenes(nothing, nothing))
    # Leaving a scene out moves the rate by its residual / (1 - its share of the trials). A scene's
    # share of the alarms changes with the threshold, so its share of the objects stands in for it:
    # the sums can then be carried along the curve in one pass.
    size = scenes.images if figure == 'fppi' else scenes.objects
    share = size / max(size.sum(), 1)
    weight = 1 / np.maximum(1 - share, 1 / (size.sum() + 1)) ** 2
    sums = np.zeros((len(verdict) + 1, 8))
    _carry(*_errors_and_trials(figure, tp, fp, scenes), weight, scene, *steps, sums)

    errors, trials, used, squares, ee, et, tt, worst = sums.T
    rate = ratio(errors, trials)
    residuals = np.maximum(ee - 2 * rate * et + rate**2 * tt, 0)
    variance = ratio(residuals * (used - 1), used * trials**2)
    return Evidence(errors, trials, variance, used, ratio(trials**2, squares), worst)


@kernel
def _carry(
    errors: np.ndarray,
    trials: np.ndarray,
    weight: np.ndarray,
    scene: np.ndarray,
    more_errors: np.ndarray,
    more_trials: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Take seven sums and a maximum over scenes, and update them detection by detection."""

    def terms(s: int) -> tuple[float, ...]:
        e, t, w = errors[s], trials[s], weight[s]
        return e, t, min(t, 1.0), t * t, w * e * e, w * e * t, w * t * t

    for s in range(len(errors)):
        for k, term in enumerate(terms(s)):
            sums[0, k] += term
        sums[0, 7] = max(sums[0, 7], errors[s])
    for det in range(len(scene)):
        before = terms(scene[det])
        errors[scene[det]] += more_errors[det]
        trials[scene[det]] += more_trials[det]
        for k, term in enumerate(terms(scene[det])):
            sums[det + 1, k] = sums[det, k] + (term - before[k])
        sums[det + 1, 7] = max(sums[det, 7], errors[scene[det]])


def upper_bound(figure: str, evidence: Evidence, confidence: float) -> np.ndarray:
    """The one-sided upper bound at each point; NaN with fewer than two scenes."""
    from scipy import special  # Slow to import, and `evaluate` alone does not need it.

    errors, trials, variance, scenes, even_scenes, worst = evidence
    rate = ratio(errors, trials)
    if_independent = ratio(rate if figure == 'fppi' else rate * (1 - rate), trials)
    inflation = np.where(if_independent > 0, np.maximum(ratio(variance, if_independent), 1), 1)
    # The variance is itself estimated, and a few large scenes estimate it worse than their number
    # suggests, so the degrees of freedom count scenes of equal size.
    t_trials, t_scenes = (
        special.stdtrit(np.fmax(n - 1, 1), confidence) for n in (trials, even_scenes)
    )
    n = trials / inflation * (t_trials / t_scenes) ** 2
    if figure == 'fppi':
        # A count has no ceiling, and a few scenes hold much of it. Fay and Feuer's gamma bound
        # allows for one more scene as bad as the worst; for lone alarms it is Poisson's exact one.
        one_more = np.maximum(worst, 1) / trials
        mean, spread = rate + one_more, rate / n + one_more**2
        bound = special.gammaincinv(mean**2 / spread, confidence) * spread / mean
    else:
        bound = np.where(rate < 1, special.betaincinv(rate * n + 1, n - rate * n, confidence), 1)
    # However well these scenes went, a kind of scene that fails outright may not have been drawn.
    unseen = 1 - (1 - confidence) ** (1 / np.maximum(scenes, 1))
    return np.where(scenes >= 2, np.maximum(bound, unseen), np.nan)


def interval(figure: str, evidence: Evidence, confidence: float) -> tuple[float, float]:
    """The two-sided interval of the miss rate or false alarm rate at a single point."""
    one_sided = (1 + confidence) / 2
    successes = evidence._replace(errors=evidence.trials - evidence.errors)
    return (
        1 - upper_bound(figure, successes, one_sided).item(),
        upper_bound(figure, evidence, one_sided).item(),
    )


def scenes_needed(limit: float, confidence: float) -> float:
    """The fewest scenes that can show a rate within ``limit``, even without one error.

    >>> scenes_needed(0.05, 0.95)
    59
    """
    if limit >= 1:
        return 2
    return max(2, math.ceil(math.log1p(-confidence) / math.log1p(-limit))) if limit else math.inf
