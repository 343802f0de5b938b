"""Limits on the rates, and whether the kept detections meet them."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

from ..data.names import by_class, labels_of
from ..options import Options
from .bounds import upper_bound
from .counts import RATES
from .parts import Part

ROUNDING = 1e-12


class Requirement(NamedTuple):
    rate: str
    limit: float
    label: int | None = None  # The class, or None for the pooled rate.

    def part_of(self, whole: Part) -> Part:
        return whole if self.label is None else whole.classes[self.label]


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


def requirements(options: Options, classes: Sequence[str], whole: Part) -> list[Requirement]:
    """Each limit, for the pooled rate or for each class that it is about."""
    listed = []
    for rate, limit in options.limits.items():
        if not isinstance(limit, dict):
            listed.append(Requirement(rate, limit))
            continue
        named = set(labels_of(rate, (name for name in limit if name != '*'), classes))
        for label, own in enumerate(by_class(rate, limit, classes, None)):
            # '*' passes over a class whose rate exists at no threshold, as one without objects.
            if label in named or (
                own is not None and RATES[rate].trials(whole.classes[label].curve.at(-math.inf))
            ):
                listed.append(Requirement(rate, own, label))
    return listed


def status_of(measured: float, bound: float | None, limit: float) -> str:
    """A rate that is undefined meets no limit."""
    if not measured <= limit + ROUNDING:
        return 'fail'
    return 'pass' if bound is None or bound <= limit + ROUNDING else 'unproven'


def worst(statuses: Sequence[str]) -> str:
    return min(statuses, key=('fail', 'unproven', 'pass').index, default='fail')


def judge(
    whole: Part, required: Sequence[Requirement], classes: Sequence[str], confidence: float | None
) -> Verdict:
    """Judge the kept detections. A threshold that silences the model meets no limit."""
    findings, is_silent = [], not whole.counts.tp + whole.counts.fp
    for requirement in required:
        rate, limit, label = requirement
        part = requirement.part_of(whole)
        measured, evidence = float(part.counts.rate(rate)), part.evidence(rate)
        bound = upper_bound(rate, evidence, confidence).item() if confidence else None
        findings.append(
            Finding(
                rate,
                None if label is None else classes[label],
                limit,
                measured,
                math.nan if bound is None else bound,
                int(evidence.scenes[0]),
                'fail' if is_silent else status_of(measured, bound, limit),
            )
        )
    return Verdict(worst([finding.status for finding in findings]), findings)
