"""What users get. It shows the attributes that ``docs/python.md`` names, and no others."""

from __future__ import annotations

import html
from functools import cached_property
from typing import Any, Mapping, Union

import numpy as np

from .matching.listing import Listing, error_rows
from .messages import InputError
from .provenance import Origin
from .stats.agreement import Agreed
from .stats.curves import Curve
from .stats.evaluation import Evaluation
from .stats.keys import class_figures, metrics_of, withheld
from .stats.paired import PairedEvaluation, models_in
from .stats.thresholds import Target
from .stats.verdicts import Verdict
from .text.console import format_agreement, format_comparison, format_result
from .text.wording import notes_of, notes_of_agreement

MAX_MATRIX_CLASSES = 5000


class _Printed:
    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre; overflow-x: auto">{html.escape(str(self))}</pre>'


class Result(_Printed):
    """What :func:`evaluate` returns. Each figure is computed when it is first read."""

    def __init__(self, evaluation: Evaluation, origin: Origin | None = None) -> None:
        self._evaluation, self._origin = evaluation, origin or Origin()
        self._name = (evaluation.options.name or [self._origin.name])[0]

    def __str__(self) -> str:
        return format_result(self._evaluation)

    def __repr__(self) -> str:
        return f'<Result {self.metrics}>'

    @cached_property
    def metrics(self) -> dict[str, float]:
        return metrics_of(self._evaluation)

    @property
    def notes(self) -> list[str]:
        return list(map(str, notes_of(self._evaluation)))

    @cached_property
    def per_class(self) -> dict[str, dict[str, float]]:
        return class_figures(self._evaluation)

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        return {name: ends[:2] for name, ends in self._evaluation.intervals.items()}

    @property
    def curve(self) -> Curve:
        return self._evaluation.curve

    @cached_property
    def class_curves(self) -> dict[str, Curve]:
        names, subsets = self._evaluation.classes, self._evaluation.all_scores.classes
        return {name: subset.curve for name, subset in zip(names, subsets)}

    @cached_property
    def objects(self) -> Listing:
        return self._evaluation.errors.listing('miss')

    @cached_property
    def detections(self) -> Listing:
        return self._evaluation.errors.listing('false_alarm')

    @property
    def verdict(self) -> Verdict | None:
        return self._evaluation.verdict

    @property
    def target(self) -> Target | None:
        return self._evaluation.target

    @property
    def class_targets(self) -> dict[str, Target]:
        return self._evaluation.class_targets

    @property
    def class_thresholds(self) -> dict[str, float] | None:
        return self._evaluation.class_thresholds

    @cached_property
    def causes(self) -> dict[str, dict[str, int]]:
        return self._evaluation.errors.totals()

    @cached_property
    def errors(self) -> list[dict[str, Any]]:
        return [row for block in self._evaluation.listed_errors() for row in error_rows(*block)]

    @cached_property
    def confusion_matrix(self) -> np.ndarray:
        if (count := len(self._evaluation.classes)) > MAX_MATRIX_CLASSES:
            raise InputError(
                f'a confusion matrix may have {MAX_MATRIX_CLASSES:,} classes, and there are '
                f'{count:,}: set only_classes, or count the rows of result.errors'
            )
        return self._evaluation.errors.confusion_matrix(np.arange(count))


class Doubted(Result):
    """For input that looks misread. Its figures are NaN, and all else raises the doubt."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._doubt, self.metrics = evaluation.data.doubt, withheld(metrics_of(evaluation))
        self.per_class = {name: withheld(row) for name, row in class_figures(evaluation).items()}

    def __str__(self) -> str:
        return str(self._doubt)

    def __getattr__(self, name: str) -> Any:
        if name in ('_evaluation', '_origin', '_name'):
            raise InputError(str(self._doubt))
        raise AttributeError(name)


class Comparison(_Printed):
    """What :func:`compare` returns."""

    def __init__(self, pairs: list[PairedEvaluation], origin: Origin | None = None) -> None:
        """The command may compare several models with the first. B is then the last one."""
        self._pairs, self._evaluation, self._origin = pairs, pairs[-1], origin or Origin()
        self.a, self.b = (Result(model, self._origin) for model in (pairs[-1].a, pairs[-1].b))
        self.a._name, self.b._name = pairs[-1].names.values()

    def __str__(self) -> str:
        return format_comparison(self._pairs)

    def __repr__(self) -> str:
        return f'<Comparison {self.differences}>'

    @property
    def differences(self) -> dict[str, dict[str, Any]]:
        return self._evaluation.differences

    @property
    def notes(self) -> list[str]:
        return list(map(str, notes_of(self._pairs)))

    @property
    def within_tolerance(self) -> bool | None:
        paired = self._evaluation
        return None if paired.options.tolerance is None else not paired.objections()

    @cached_property
    def lost(self) -> Listing:
        return self._evaluation.changed('lost')

    @cached_property
    def gained(self) -> Listing:
        return self._evaluation.changed('gained')

    @cached_property
    def shared_alarms(self) -> Listing:
        return self._evaluation.shared_alarms()


class Agreement(_Printed):
    """What :func:`agree` returns."""

    def __init__(self, agreed: Agreed) -> None:
        self.metrics, self.verdict, self._agreed = agreed.metrics, agreed.verdict, agreed

    def __str__(self) -> str:
        return format_agreement(self._agreed)

    def __repr__(self) -> str:
        return f'<Agreement {self.metrics}>'

    @property
    def cause(self) -> dict[str, str] | None:
        cause = self._agreed.cause
        return None if cause is None else {'name': cause.values['of'], 'text': str(cause)}

    @property
    def notes(self) -> list[str]:
        return list(map(str, notes_of_agreement(self._agreed)))


AnyResult = Union[Result, Comparison]


def evaluation_of(result: AnyResult) -> Any:
    """The Evaluation of a result, or the PairedEvaluation of a comparison, for the writers."""
    return result._evaluation


def pairs_of(result: AnyResult) -> list[PairedEvaluation]:
    return result._pairs if isinstance(result, Comparison) else []


def origin_of(result: AnyResult) -> Origin:
    return result._origin


def models_of(result: AnyResult | Mapping[str, Result]) -> dict[str | None, Evaluation]:
    """Each model's evaluation by its name. A single one may have no name."""
    if isinstance(result, Result):
        return {result._name: result._evaluation}
    if isinstance(result, Comparison):
        return dict(models_in(result._pairs).items())
    is_by_name = isinstance(result, Mapping) and all(isinstance(r, Result) for r in result.values())
    if not (is_by_name and result):
        raise InputError('expected a result, a comparison, or {name: result}')
    return {str(name): one._evaluation for name, one in result.items()}
