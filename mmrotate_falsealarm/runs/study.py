"""Many saved runs: several models on several data sets, each with its seeds."""

from __future__ import annotations

import math
from collections import defaultdict
from itertools import chain, product
from typing import Any, Callable, Iterable, Mapping, NamedTuple, Sequence

import numpy as np

from ..messages import InputError, Note, note, some, warning
from ..options import DECLARATIONS, Options
from ..provenance import stated
from ..stats.counts import defined_mean
from ..stats.figures import FIGURES, MAIN_RATES
from ..text import wording
from ..text.tables import Shown, Table

_USUAL = {**stated(Options()), 'iou_thrs': [0.5]}  # For an option that an older file lacks.
_OF_THRESHOLD = ('score_thr', 'miss_cost')
_OF_MATCHING = [
    name
    for name, declared in DECLARATIONS.items()
    if declared.group == 'scoring'
    and name not in (*_OF_THRESHOLD, 'level', 'iou_type')  # Masks show in the labels' digest.
]
_OF_LEVEL = ('level', 'fps', 'confirm', 'cooldown', 'deadline')
_LIMITS = [name for name, declared in DECLARATIONS.items() if declared.group == 'limits']
_SHOWN = ('mAP', *(name for name, figure in FIGURES.items() if figure.is_rate))
_BY_CLASS = ('AP', *MAIN_RATES)


class Run(NamedTuple):
    """One model's figures on one data set."""

    name: str
    dataset: str
    source: str  # For messages.
    figures: dict[str, float]
    by_class: dict[str, dict[str, float]]
    options: Mapping[str, Any]
    counts: tuple[int, int]  # Of the images and the objects.
    digests: Mapping[str, str]  # Empty in files of 0.2.0 and before.

    @classmethod
    def of(cls, document: Mapping[str, Any], name: str, source: str) -> Run:
        """From what ``--json`` writes."""
        by_class = {key: _numbers(row) for key, row in document['per_class'].items()}
        for row in by_class.values():  # With several IoU thresholds, mAP is the mean of these.
            row['AP'] = row.get('mAP', row['AP'])
        figures, inputs = _numbers(document['metrics']), document['inputs']
        for rate in MAIN_RATES:
            figures[f'mean_{rate}'] = defined_mean([row[rate] for row in by_class.values()])
        counts, dataset = (inputs['images'], inputs['ground_truths']), document.get('dataset')
        options, digests = {**_USUAL, **document['options']}, document.get('digests', {})
        return cls(name, str(dataset or ''), source, figures, by_class, options, counts, digests)

    @property
    def threshold(self) -> list[Any]:
        """The options that its score threshold follows from."""
        aim = self.options['score_thr']
        names = _LIMITS if aim == 'target' else ['miss_cost'] if aim == 'lowest_cost' else []
        return [aim, *(self.options[name] for name in names)]


def _numbers(figures: Mapping[str, Any]) -> dict[str, float]:
    return {key: math.nan if value is None else float(value) for key, value in figures.items()}


def best_of(figure: str, values: Iterable[float]) -> float:
    """The lowest rate, or the highest of any other figure; NaN if none is defined."""
    is_rate = figure in FIGURES and FIGURES[figure].is_rate
    return (min if is_rate else max)((v for v in values if v == v), default=math.nan)


class Column(NamedTuple):
    group: str
    heading: Any
    dataset: str
    figure: str  # Which gives the format, and what is best.
    read: Callable[[Run], float]


class Study:
    """Runs with the same name and data set are seeds. What is not comparable is refused."""

    def __init__(self, runs: Sequence[Run], notes: Sequence[Note] = ()) -> None:
        self.notes = list(notes)
        repeated: list[Run] = []
        self._seeds: dict[tuple[str, str], list[Run]] = defaultdict(list)
        for run in runs:
            seeds = self._seeds[run.name, run.dataset]
            if seeds and seeds[0].threshold != run.threshold:
                problem = 'their score_thr differs', seeds[0].threshold[0], run.threshold[0]
                raise _refusal(seeds[0], run, *problem, 'Give each model a --name of its own')
            is_repeat = any(run.digests and run.digests == other.digests for other in seeds)
            (repeated if is_repeat else seeds).append(run)
        self.names = list(dict.fromkeys(run.name for run in runs))
        self._runs = {key: [run for run in runs if run.dataset == key] for _, key in self._seeds}
        for dataset, together in self._runs.items():
            _check_comparable(together)
            thresholds = {run.name: run.options['score_thr'] for run in together}
            if len(set(map(repr, thresholds.values()))) > 1:
                shown = {k: note('all_scores') if v is None else v for k, v in thresholds.items()}
                names = some([f'{name} ({thr})' for name, thr in shown.items()])
                lead = f'{dataset}: ' if dataset else ''
                self.notes.append(warning('runs_thresholds', dataset=lead, names=names))
        unproven = [run for run in runs if not run.digests and len(self._runs[run.dataset]) > 1]
        for code, listed in (('runs_repeated', repeated), ('runs_unproven', unproven)):
            if listed:
                self.notes.append(warning(code, names=some([run.source for run in listed])))
        if any(len(seeds) > 1 for seeds in self._seeds.values()):
            self.notes.append(note('about_seeds'))

    def averaged(self) -> list[Note]:
        """Which runs were taken for seeds, since two models may share the name of a config."""
        groups = [seeds for seeds in self._seeds.values() if len(seeds) > 1]
        sources = (some([run.source for run in seeds]) for seeds in groups)
        return [
            note('runs_averaged', name=s[0].name, names=names) for s, names in zip(groups, sources)
        ]

    def tables(self, layout: str) -> list[Table]:
        if layout == 'classes':
            return [self._by_class(key, figure) for key in self._runs for figure in _BY_CLASS]
        columns = [
            Column(key, note(name), key, name, _figure(name))
            for key, runs in self._runs.items()
            for name in _SHOWN
            if name in _SHOWN[:3] or any(not math.isnan(_figure(name)(run)) for run in runs)
        ]
        return [self._table(columns)]

    def _by_class(self, dataset: str, figure: str) -> Table:
        is_ap = figure == 'AP'
        group = (f'{dataset}: ' if dataset else '') + (figure if is_ap else str(note(figure)))
        reads: list[tuple[Any, Any]] = [(k, _of_class(k, figure)) for k in self._classes(dataset)]
        if is_ap:
            reads.append((note('mAP'), _figure('mAP')))
        else:
            reads += [
                (note('class_mean'), _figure(f'mean_{figure}')),
                (note('all'), _figure(figure)),
            ]
        return self._table([Column(group, name, dataset, figure, read) for name, read in reads])

    def _classes(self, dataset: str) -> list[str]:
        return list(dict.fromkeys(name for run in self._runs[dataset] for name in run.by_class))

    def _table(self, columns: list[Column]) -> Table:
        datasets = {column.dataset for column in columns}
        names = [name for name in self.names if any((name, key) in self._seeds for key in datasets)]
        rows = list(map(list, zip(names, *(self._cells(names, column) for column in columns))))
        headings = [note('name'), *(column.heading for column in columns)]
        groups = ['', *(column.group for column in columns)]
        keys = ['name', *(column.figure for column in columns)]
        title = note('title_runs', name='')
        return Table(title, keys, rows, names=headings, groups=groups if any(groups) else ())

    def _cells(self, names: list[str], column: Column) -> list[Shown | None]:
        seeds = [self._seeds.get((name, column.dataset), []) for name in names]
        spreads = [_mean_and_sd(list(map(column.read, runs))) for runs in seeds]
        best = wording.figure(column.figure, best_of(column.figure, (m for m, _ in spreads)))
        cells: list[Shown | None] = []
        for runs, (mean, sd) in zip(seeds, spreads):
            text = shown = wording.figure(column.figure, mean)
            if not math.isnan(sd):
                text = f'{str(shown).rstrip("%")} ± {wording.figure(column.figure, sd)}'
            is_best = shown == best and mean == mean and sum(map(bool, seeds)) > 1
            cells.append(Shown(mean, text, is_best) if runs else None)
        return cells

    def flat(self, layout: str) -> Table:
        """For a spreadsheet: a row for each model and data set."""
        everything = [run for runs in self._runs.values() for run in runs]
        names = [*_SHOWN, 'lamr', *(f'mean_{rate}' for rate in MAIN_RATES)]
        reads = {k: _figure(k) for k in names if any(k in run.figures for run in everything)}
        if layout == 'classes':
            for name in chain.from_iterable(map(self._classes, self._runs)):
                reads.update({f'{name}/{figure}': _of_class(name, figure) for figure in _BY_CLASS})
        rows = []
        for pair, seeds in self._seeds.items():
            spreads = (_mean_and_sd(list(map(read, seeds))) for read in reads.values())
            rows.append([*pair, len(seeds), *(value for spread in spreads for value in spread)])
        keys = ['name', 'dataset', 'runs', *(key + end for key in reads for end in ('', '_sd'))]
        return Table(note('title_runs', name=''), keys, rows)


def _figure(name: str) -> Callable[[Run], float]:
    return lambda run: run.figures.get(name, math.nan)


def _of_class(name: str, figure: str) -> Callable[[Run], float]:
    return lambda run: run.by_class.get(name, {}).get(figure, math.nan)


def _mean_and_sd(values: list[float]) -> tuple[float, float]:
    """Undefined if the figure of any seed is."""
    mean = float(np.mean(values)) if values else math.nan
    return mean, float(np.std(values, ddof=1)) if len(values) > 1 else math.nan


def _check_comparable(runs: list[Run]) -> None:
    first = next((run for run in runs if run.digests), runs[0])
    remedy = 'Score them alike, or give each data set a --dataset of its own'
    for run in runs:
        for name in _OF_MATCHING:
            if (first.options[name] or None) != (run.options[name] or None):
                values = first.options[name], run.options[name]
                raise _refusal(first, run, f'their {name} differs', *values, remedy)
        has_other_labels = run.digests and run.digests['labels'] != first.digests['labels']
        if has_other_labels or run.counts != first.counts:
            sizes = ('{} images with {} objects'.format(*one.counts) for one in (first, run))
            raise _refusal(first, run, 'their labels differ', next(sizes), next(sizes), remedy)
    judged = [run for run in runs if run.options['level']]
    for run, name in product(judged, _OF_LEVEL):
        if run.options[name] != judged[0].options[name]:
            values = judged[0].options[name], run.options[name]
            raise _refusal(judged[0], run, f'their {name} differs', *values, remedy)


def _refusal(one: Run, other: Run, problem: str, a: Any, b: Any, remedy: str) -> InputError:
    return InputError(
        f'{one.source} and {other.source} cannot stand together: {problem} '
        f'({a}, and {b}). {remedy}.'
    )
