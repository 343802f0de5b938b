"""Confidence bounds on rates, with the source scene as the independent unit.

Each rate is errors / trials, summed over scenes. A leave-one-scene-out variance says how many
independent trials the data is worth (Korn and Graubard's effective sample size), and the bound is
Clopper and Pearson's on that many. ``docs/methods.md`` has the assumptions and a simulation.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..compiled import helper, kernel
from .counts import Counts, ratio
from .figures import FIGURES

_LARGER = _HARDER = 1.5  # The imagined scene's size and rate, over those of the worst one seen.


class Evidence(NamedTuple):
    """What the scenes say about one rate: arrays with an entry for each score threshold."""

    errors: np.ndarray
    trials: np.ndarray
    scenes: np.ndarray  # Those with a trial.
    squares: np.ndarray  # The sum of each scene's trials, squared.
    ee: np.ndarray  # Weighted sums of errors x errors, errors x trials and trials x trials.
    et: np.ndarray
    tt: np.ndarray
    worst_errors: np.ndarray  # Of the scene with the most errors.
    worst_trials: np.ndarray

    def take(self, points: np.ndarray | list[int]) -> Evidence:
        return Evidence(*(column[points] for column in self))


def gather_evidence(
    name: str, by_scene: Counts, steps: Counts | None = None, scene: np.ndarray | None = None
) -> Evidence:
    """The evidence in each scene's counts, and then after each further detection.

    Args:
        steps, scene: What each further detection adds to the counts, and its scene.
    """
    steps, scene = steps or Counts(), np.empty(0, np.int32) if scene is None else scene
    errors, trials = np.zeros((2, len(by_scene.objects)))
    more_errors, more_trials = np.zeros((2, len(scene)))
    errors[:], trials[:] = by_scene.errors(name), by_scene.trials(name)
    more_errors[:], more_trials[:] = steps.errors(name), steps.trials(name)
    # Leaving a scene out moves the rate by its residual / (1 - its share of the trials). A scene's
    # share of the alarms changes with the threshold, so its share of the objects stands in for it:
    # the sums can then be carried along the curve in one pass.
    size = by_scene.objects if name == 'false_alarm_rate' else trials
    share = np.nan_to_num(ratio(size, size.sum()))
    weight = 1 / np.maximum(1 - share, 1 / (np.count_nonzero(size) + size.sum() + 1)) ** 2
    if not FIGURES[name].falls:
        return Evidence(*_sums(errors, trials, weight, scene, more_errors, more_trials).T)
    # The worst scene is easy to follow while errors only grow, so these run from the far end.
    errors += np.bincount(scene, more_errors, len(errors))
    backwards = scene[::-1].copy(), -more_errors[::-1], -more_trials[::-1]
    return Evidence(*_sums(errors, trials, weight, *backwards)[::-1].T)


def _sums(errors: np.ndarray, trials: np.ndarray, weight: np.ndarray, *steps: Any) -> np.ndarray:
    """The columns of Evidence, at the start and after each detection."""
    sums, most = np.zeros((len(steps[0]) + 1, 9)), np.flatnonzero(errors == errors.max())
    worst = int(most[weight[most].argmin()])  # On a tie, the smaller scene.
    sums[0] = *map(np.sum, _terms(errors, trials, weight)), errors[worst], trials[worst]
    if len(steps[0]):  # Only a search with confidence needs this, and so compiles it.
        _carry(sums, worst, errors, trials, weight, *steps)
    return sums


@helper
def _terms(e: Any, t: Any, w: Any) -> tuple[Any, ...]:
    """What a scene adds to each sum, from its errors, trials and weight."""
    return e, t, 1.0 * (t > 0), t * t, w * e * e, w * e * t, w * t * t


@kernel
def _carry(
    sums: np.ndarray,
    worst: int,
    errors: np.ndarray,
    trials: np.ndarray,
    weight: np.ndarray,
    scene: np.ndarray,
    more_errors: np.ndarray,
    more_trials: np.ndarray,
) -> None:
    for det in range(len(scene)):
        s = int(scene[det])
        before = _terms(errors[s], trials[s], weight[s])
        errors[s] += more_errors[det]
        trials[s] += more_trials[det]
        for k, term in enumerate(_terms(errors[s], trials[s], weight[s])):
            sums[det + 1, k] = sums[det, k] + (term - before[k])
        if (errors[s], -weight[s], -s) > (errors[worst], -weight[worst], -worst):
            worst = s
        sums[det + 1, 7], sums[det + 1, 8] = errors[worst], trials[worst]


def upper_bound(name: str, evidence: Evidence, confidence: float) -> np.ndarray:
    """The one-sided upper bound at each point; NaN with fewer than two scenes."""
    is_share = FIGURES[name].is_share
    imagined = _with_imagined_scene(evidence, is_share)
    bound = np.maximum(*(_bound(case, confidence, is_share) for case in (evidence, imagined)))
    # However well these scenes went, a kind of scene that fails outright may not have been drawn.
    unseen = unseen_share(evidence.scenes, confidence)
    return np.where(evidence.scenes >= 2, np.maximum(bound, unseen * is_share), np.nan)


def unseen_share(scenes: Any, confidence: float) -> Any:
    """How common a kind of scene may be, and still be missing from so many."""
    return 1 - (1 - confidence) ** (1 / np.maximum(scenes, 1))


def _with_imagined_scene(evidence: Evidence, is_share: bool) -> Evidence:
    """With one more scene, which is like the worst one seen, but larger and harder.

    A few large, hard scenes hold many of the errors, and most sets of scenes lack the largest and
    hardest. The factors are those that kept the limits in ``tools/simulate_confidence.py``.
    """
    # The exact bounds already allow for one more error, so a lone error adds nothing.
    times = _LARGER * np.nan_to_num(ratio(evidence.worst_errors - 1, evidence.worst_errors)).clip(0)
    e, t = times * evidence.worst_errors, times * evidence.worst_trials
    if is_share:
        e = np.minimum(e * _HARDER, t)
    else:  # A count has no ceiling, and the fewer the scenes, the less the worst of them shows.
        e *= 1 + 6 / np.sqrt(np.maximum(evidence.scenes, 1))
    added = (e, t, times > 0, t * t, e * e, e * t, t * t, 0, 0)
    return Evidence(*(column + more for column, more in zip(evidence, added)))


def _bound(evidence: Evidence, confidence: float, is_share: bool) -> np.ndarray:
    from scipy import special  # Slow to import, and `evaluate` alone does not need it.

    errors, trials, scenes, squares, ee, et, tt = evidence[:7]
    rate = ratio(errors, trials)
    residuals = np.maximum(ee - 2 * rate * et + rate**2 * tt, 0)
    variance = ratio(residuals * (scenes - 1), scenes * trials**2)
    if_independent = ratio(rate * (1 - rate) if is_share else rate, trials)
    inflation = np.where(if_independent > 0, np.maximum(ratio(variance, if_independent), 1), 1)
    # The variance is itself estimated, and a few large scenes estimate it worse than their number
    # suggests, so the degrees of freedom count scenes of equal size.
    t_trials, t_scenes = (
        special.stdtrit(np.fmax(n - 1, 1), confidence)
        for n in (trials if is_share else scenes, ratio(trials**2, squares))
    )
    n = trials / inflation * (t_trials / t_scenes) ** 2
    if is_share:
        return np.where(rate < 1, special.betaincinv(rate * n + 1, n - rate * n, confidence), 1)
    return ratio(special.gammaincinv(rate * n + 1, confidence), n)  # Poisson's exact bound.


def lower_bound(name: str, evidence: Evidence, confidence: float) -> np.ndarray:
    """The one-sided lower bound of a share: what the upper bound of the successes leaves."""
    errors, trials, scenes, squares, ee, et, tt = evidence[:7]
    none = np.zeros(len(errors))
    successes = trials - errors, trials, scenes, squares, tt - 2 * et + ee, tt - et, tt, none, none
    return 1 - upper_bound(name, Evidence(*successes), confidence)


def scenes_needed(
    name: str, evidence: Evidence, scenes: int, confidence: float, limit: float
) -> int | None:
    """How many scenes like these would bring the bound within a limit; None if no number would."""
    low, high = scenes + 1.0, 1e9
    for _ in range(2):  # Roughly, and then between the last number that fails and the next.
        tried = np.geomspace(low, high, 60).round()
        are_enough = upper_bound(name, _grown(name, evidence, scenes, tried), confidence) <= limit
        if not are_enough.any():
            return None
        low, high = tried[max(are_enough.argmax() - 1, 0)], tried[are_enough.argmax()]
    return round(high * _for_small_sets(name, evidence, scenes))


def _for_small_sets(name: str, evidence: Evidence, scenes: int) -> float:
    """The more unevenly errors fall on the scenes, the more a small set lacks the worst ones.

    The factors were fitted with ``tools/simulate_confidence.py --scenes-needed``.
    """
    # Errors that fall by chance alone give 1.
    unevenness = ratio((evidence.ee - evidence.errors) * evidence.scenes, evidence.errors**2).item()
    if not unevenness > 1:
        return 1
    telling = min(10 * unevenness, 80) * (1 if FIGURES[name].is_share else 2)
    return 1 + (telling / max(scenes, 50)) ** 2


def _grown(name: str, evidence: Evidence, scenes: int, tried: np.ndarray) -> Evidence:
    """What each of these numbers of such scenes would show."""
    grown = [column * tried / scenes for column in evidence[:7]]
    # The further the worst scene stands out, the more it grows with the set, as in a lognormal.
    if is_share := FIGURES[name].is_share:
        lead = ratio(evidence.worst_trials * evidence.scenes, evidence.trials)
    else:
        lead = (evidence.worst_errors - 1) / np.fmax(ratio(evidence.errors, evidence.scenes), 1)
    growth = np.fmax(lead, 1) ** (0.7 * (np.sqrt(np.log(tried) / np.log(max(scenes, 2))) - 1))
    grown += [evidence.worst_errors * growth, evidence.worst_trials * growth**is_share]
    return Evidence(*grown)
