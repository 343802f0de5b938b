"""Limits on the rates, and the one judge of whether they are met."""

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from ..matching.outcomes import Matched, Outcomes
from ..options import Options
from .bounds import Evidence, scenes_needed, upper_bound
from .counts import Counts
from .slices import slice_of_limit
from .subsets import Subset

ROUNDING = 1e-12


class Requirement(NamedTuple):
    """A limit on the pooled rate, on that of a class, or on that of a slice."""

    rate: str
    limit: float
    label: int | None = None
    class_name: str | None = None
    slice: str | None = None  # Such as 'shore:inshore'.
    cut: Callable[[Outcomes], Outcomes] | None = None  # Gives the rows of the slice.

    def rows_in(self, subset: Subset) -> Subset:
        if self.cut:
            return Subset(self.cut(subset.rows), subset.eval_mode)
        return subset if self.label is None else subset.classes[self.label]

    def is_met_by(self, values: Any) -> Any:
        """By a rate or a bound, or by each of several. One that is undefined meets no limit."""
        return np.less_equal(values, self.limit + ROUNDING)


class Finding(NamedTuple):
    """One row of a verdict."""

    rate: str  # Or 'mAP', whose limit is the lowest allowed.
    class_name: str | None  # None for the pooled rate, and for a slice.
    limit: float
    measured: float
    bound: float  # The upper bound at `confidence`; NaN without one.
    scenes: int  # Those that the bound rests on.
    status: str  # 'pass', 'fail' or 'unproven'
    slice: str | None = None
    errors: float = math.nan
    trials: float = math.nan
    reason: str | None = None  # Why it does not pass.
    scenes_needed: int | None = None  # To prove it, if it is unproven and any number can.


class Verdict(NamedTuple):
    status: str  # The worst among the findings.
    findings: list[Finding]
    confidence: float | None = None


def requirements(options: Options, matched: Matched, subset: Subset) -> list[Requirement]:
    """Each limit, for every rate that it is about. Classes must be spelled as in the list."""
    classes = matched.data.classes
    listed, names = [], {'*', *classes}
    for rate, given in options.limits.items():
        if not isinstance(given, dict):
            listed.append(Requirement(rate, given))
            continue
        for key in (key for key in given if key not in names):
            cut = slice_of_limit(rate, key, given, matched) if ':' in key else None
            listed.append(Requirement(rate, given[key], slice=key if cut else None, cut=cut))
        for label, name in enumerate(classes):
            # '*' passes over a class whose rate exists at no threshold, as one without objects.
            if name in given or ('*' in given and subset.classes[label].counts.trials(rate)):
                listed.append(Requirement(rate, given.get(name, given.get('*', 0)), label, name))
    return listed


def judge(kept: Subset, required: Sequence[Requirement], confidence: float | None) -> Verdict:
    """Judge the kept detections. Where there are objects, a silent model meets no limit."""
    is_silent = bool(kept.counts.objects) and not kept.counts.tp + kept.counts.fp
    findings = [_finding(kept, requirement, confidence, is_silent) for requirement in required]
    return _verdict(findings, confidence)


def with_lowest_map(verdict: Verdict, mean_ap: float, lowest: float) -> Verdict:
    """With one more finding, which no score threshold changes and which has no bound."""
    reason = None if mean_ap >= lowest - ROUNDING else _why_not(mean_ap)
    status = 'fail' if reason else 'pass'
    finding = Finding('mAP', None, lowest, mean_ap, math.nan, 0, status, reason=reason)
    return _verdict([*verdict.findings, finding], verdict.confidence)


def _verdict(findings: list[Finding], confidence: float | None) -> Verdict:
    statuses = [finding.status for finding in findings]
    worst = min(statuses, key=('fail', 'unproven', 'pass').index, default='fail')
    return Verdict(worst, findings, confidence)


def _why_not(measured: float) -> str:
    return 'undefined' if math.isnan(measured) else 'beyond_limit'


def _finding(
    kept: Subset, requirement: Requirement, confidence: float | None, is_silent: bool
) -> Finding:
    rows, scenes = requirement.rows_in(kept), kept.rows.facts.scenes
    evidence = rows.evidence(requirement.rate)
    return finding_of(requirement, rows.counts, evidence, scenes, confidence, is_silent)


def finding_of(
    requirement: Requirement,
    counts: Counts,
    evidence: Evidence,
    scenes: int,
    confidence: float | None,
    is_silent: bool = False,
) -> Finding:
    rate, limit = requirement.rate, requirement.limit
    measured = float(counts.figure(rate))
    bound = upper_bound(rate, evidence, confidence).item() if confidence else math.nan
    status, reason, needed = 'pass', None, None
    if is_silent or not requirement.is_met_by(measured):
        status, reason = 'fail', 'nothing_kept' if is_silent else _why_not(measured)
    elif confidence and not requirement.is_met_by(bound):
        status, reason = 'unproven', 'no_bound' if math.isnan(bound) else 'bound_beyond_limit'
        needed = scenes_needed(rate, evidence, scenes, confidence, limit)
    tried = float(counts.errors(rate)), float(counts.trials(rate))
    judged = limit, measured, bound, int(evidence.scenes[0]), status
    return Finding(rate, requirement.class_name, *judged, requirement.slice, *tried, reason, needed)
