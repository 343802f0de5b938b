"""Limits on the rates, and the one judge of whether they are met."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..data.names import by_class, labels_of
from ..options import Options
from .bounds import upper_bound
from .subsets import Subset

_ROUNDING = 1e-12


class Requirement(NamedTuple):
    rate: str
    limit: float
    label: int | None = None  # The class, or None for the pooled rate.
    class_name: str | None = None

    def rows_in(self, subset: Subset) -> Subset:
        return subset if self.label is None else subset.classes[self.label]

    def is_met_by(self, values: Any) -> Any:
        """By a rate or a bound, or by each of several. One that is undefined meets no limit."""
        return np.less_equal(values, self.limit + _ROUNDING)


class Finding(NamedTuple):
    """One row of a verdict."""

    rate: str
    class_name: str | None  # None for the pooled rate.
    limit: float
    measured: float
    bound: float  # The upper bound at `confidence`; NaN without one.
    scenes: int  # Those that the bound rests on.
    status: str  # 'pass', 'fail' or 'unproven'


class Verdict(NamedTuple):
    status: str  # The worst among the findings.
    findings: list[Finding]
    confidence: float | None = None


def requirements(options: Options, classes: Sequence[str], subset: Subset) -> list[Requirement]:
    """Each limit, for the pooled rate or for each class that it is about."""
    listed = []
    for rate, given in options.limits.items():
        if not isinstance(given, dict):
            listed.append(Requirement(rate, given))
            continue
        named = set(labels_of(rate, (name for name in given if name != '*'), classes))
        for label, limit in enumerate(by_class(rate, given, classes, None)):
            # '*' passes over a class whose rate exists at no threshold, as one without objects.
            if label in named or (limit is not None and subset.classes[label].counts.trials(rate)):
                listed.append(Requirement(rate, limit, label, classes[label]))
    return listed


def judge(kept: Subset, required: Sequence[Requirement], confidence: float | None) -> Verdict:
    """Judge the kept detections. A threshold that silences the model meets no limit."""
    findings, is_silent = [], not kept.counts.tp + kept.counts.fp
    for requirement in required:
        rate, limit, _, class_name = requirement
        rows = requirement.rows_in(kept)
        measured, evidence = float(rows.counts.figure(rate)), rows.evidence(rate)
        bound = upper_bound(rate, evidence, confidence).item() if confidence else math.nan
        if is_silent or not requirement.is_met_by(measured):
            status = 'fail'
        else:
            status = 'unproven' if confidence and not requirement.is_met_by(bound) else 'pass'
        scenes = int(evidence.scenes[0])
        findings.append(Finding(rate, class_name, limit, measured, bound, scenes, status))
    statuses = [finding.status for finding in findings]
    worst = min(statuses, key=('fail', 'unproven', 'pass').index, default='fail')
    return Verdict(worst, findings, confidence)
