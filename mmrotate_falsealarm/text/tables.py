"""Each table of an evaluation, as data, which the text, the page and ``--table`` all show."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..catalogue import words
from ..matching.causes import CAUSES
from ..messages import Note, decimal, note, say
from ..stats.counts import Counts, defined_mean
from ..stats.evaluation import Evaluation
from ..stats.figures import COUNTS, EVENT_FIGURES, EVENT_RATES, FIGURES, MAIN_RATES, OBJECTS, VIDEOS
from ..stats.paired import Contest, PairedEvaluation
from ..stats.slices import Breakdown, Slice
from ..stats.subsets import Interval, mean_ap
from ..stats.thresholds import Target
from ..stats.verdicts import Verdict
from . import wording

_BASIC = (*COUNTS, *MAIN_RATES)
_INTERVALS = {'miss_rate': 'miss_rate_interval', 'false_alarm_rate': 'false_alarm_rate_interval'}


class Shown(NamedTuple):
    """A cell whose format does not follow from its column."""

    value: Any
    text: str | Note
    is_best: bool = False


@dataclass(frozen=True)
class Table:
    """The first cell of a row names it. A cell is a number, a user's text, a note, or None."""

    title: Note
    columns: Sequence[str]  # Keys, which are English in every language.
    rows: list[list[Any]]
    totals: list[list[Any]] = field(default_factory=list)
    heading: Any = None  # Of the first column, where that is not its key's.
    models: dict[str, str] = field(default_factory=dict)  # The names of 'a' and 'b'.
    names: Sequence[Any] = ()  # Of all columns, where those are not their keys'.
    groups: Sequence[str] = ()  # The name above each column, which its neighbours may share.
    omitted: int = 0  # Rows.

    def header(self, lang: str) -> list[str]:
        if self.names:
            return [_text('', name, lang) for name in self.names]
        names = [
            say(key, lang, **self.models) if key in words('en') else key for key in self.columns
        ]
        return [_text('', self.heading, lang) or names[0], *names[1:]]

    def texts(
        self, rows: list[list[Any]], lang: str, bold: Any = str, escape: Any = str
    ) -> list[list[str]]:
        """Each cell's text goes through ``escape``, and that of a best figure through ``bold``."""

        def text(key: str, cell: Any) -> str:
            plain = escape(_text(key, cell, lang))
            return bold(plain) if isinstance(cell, Shown) and cell.is_best else plain

        return [list(map(text, self.columns, row)) for row in rows]


def _text(key: str, cell: Any, lang: str) -> str:
    cell = cell.text if isinstance(cell, Shown) else cell
    if isinstance(cell, Note):
        return cell.text(lang)
    if cell is None or isinstance(cell, str):
        return cell or ''
    is_whole = isinstance(cell, (int, np.integer))
    return str(cell) if is_whole else _text(key, wording.figure(key, cell), lang)


def _cells(counts: Counts, *more: str) -> list[Any]:
    return _cells_of(counts, [*_BASIC, *more])


def _cells_of(counts: Counts, names: Sequence[str]) -> list[Any]:
    return [int(value) if k in COUNTS else value for k, value in counts.figures(*names).items()]


def _interval(name: str, ends: Interval) -> Shown:
    return Shown(None if math.isnan(ends.high) else ends[:2], wording.interval(name, ends))


def _figure(name: str, value: float) -> Shown:
    return Shown(value, wording.figure(name, value))


def by_class(
    evaluation: Evaluation,
    every_ap: bool = False,
    labels: Sequence[int] | None = None,
    with_means: bool = True,
) -> Table:
    """``every_ap`` shows the AP at each IoU threshold, and ``labels`` only some classes."""
    (counts, detections, _), aps = evaluation.kept.tally, evaluation.class_aps
    first = next(iter(aps))
    if not every_ap:
        aps = {key: aps[key] for key in (first, 'mAP')} if evaluation.coco else {'AP': aps[first]}
    columns = [counts.objects, detections, *map(counts.figure, _BASIC), *aps.values()]
    rows = list(map(list, zip(evaluation.classes, *(column.tolist() for column in columns))))
    sums = int(counts.objects.sum()), int(detections.sum())
    means = list(map(defined_mean, aps.values()))
    totals = [[note('all'), *sums, *_cells(evaluation.kept.counts), *means]]
    if evaluation.facts.scenes > 1:
        ends = [_interval(name, evaluation.intervals[name]) for name in MAIN_RATES]
        totals.append([note('interval'), *[None] * 5, *ends, *[None] * len(aps)])
    if len(rows) > 1 and with_means:
        totals.append([note('class_mean'), *[None] * 5, *evaluation.class_means.values(), *means])
    keys = ['class', 'ground_truths', 'detections', *_BASIC, *aps]
    shown = rows if labels is None else [rows[label] for label in labels]
    return Table(note('title_classes'), keys, shown, totals, omitted=len(rows) - len(shown))


def further(evaluation: Evaluation) -> list[Table]:
    """The tables of the pooled figures that only some options bring."""
    tables = []
    if evaluation.coco:
        figures = evaluation.coco.figures
        row = ['COCO', *figures.values()]
        tables.append(Table(note('title_coco'), ['protocol_name', *figures], [row]))
    elif len(evaluation.by_iou) > 1:
        tables.append(_by_iou(evaluation))
    if evaluation.extra_rates:
        tables.append(_extra_rates(evaluation))
    if evaluation.timeline:
        tables += [events_by(by) for by in evaluation.breakdowns if by.scope == VIDEOS]
    return tables


def _by_iou(evaluation: Evaluation) -> Table:
    subsets = zip(evaluation.options.iou_thrs, evaluation.by_iou)
    rows = [[decimal(thr), *_cells(kept.counts), kept.tally.mean_ap] for thr, kept in subsets]
    totals = [[note('mean'), *[None] * 5, evaluation.mean_ap]]
    return Table(note('title_iou'), ['iou_thr', *_BASIC, 'AP'], rows, totals)


def _extra_rates(evaluation: Evaluation) -> Table:
    counts, intervals, rows = evaluation.kept.counts, evaluation.intervals, []
    for name in evaluation.extra_rates:
        trials = float(counts.trials(name))
        out_of: Any = wording.figure('trials', float(f'{trials:.6g}'))
        if f'trials_of.{name}' in words('en'):
            level = 'scene' if evaluation.options.level == 'scene' else 'image'
            unit = note('trials_of', of=name, unit=note('unit', of=level))
            out_of = note('amount_of', amount=out_of, unit=unit)
        ends = _interval(name, intervals[name]) if name in intervals else None
        measured = _figure(name, float(counts.figure(name)))
        rows.append([note(name), measured, ends, int(counts.errors(name)), Shown(trials, out_of)])
    if evaluation.timeline:
        delay = _figure('median_delay', round(evaluation.median_delay, 3))
        rows.append([note('median_delay'), delay, None, None, None])
    return Table(note('title_extra'), ['figure', 'measured', 'interval', 'errors', 'trials'], rows)


def breakdown_name(by: Breakdown) -> Any:
    return by.name if by.is_column else note('by', of=by.name)


def slice_name(by: Breakdown, piece: Slice) -> Any:
    if not isinstance(piece.value, tuple):
        return piece.value or note('unknown')
    low, high = piece.value
    if by.of_images and not by.is_column:  # Whole numbers of objects: 0, 1 to 9, 10 to 99.
        high -= 1
    if low == high:
        return decimal(low)
    return note('range_open' if math.isinf(high) else 'range', low=decimal(low), high=decimal(high))


def breakdown(by: Breakdown) -> Table:
    rows, name, has_alarms = [], breakdown_name(by), by.scope > OBJECTS
    counted = [key for key in COUNTS if FIGURES[key].scope <= by.scope]
    for piece in by.slices:
        counts = piece.kept.counts
        row = [
            slice_name(by, piece),
            int(counts.objects),
            *(int(counts.figure(k)) for k in counted),
        ]
        for rate in by.rates:
            row += [float(counts.figure(rate)), _interval(rate, piece.kept.interval(rate))]
        rows.append([*row, mean_ap(piece.by_iou)] if has_alarms else row)
    rates = [key for rate in by.rates for key in (rate, _INTERVALS[rate])]
    keys = ['slice', 'ground_truths', *counted, *rates, *(['mAP'] if has_alarms else [])]
    return Table(note('title_by', name=name), keys, rows, heading=name)


def events_by(by: Breakdown) -> Table:
    names = EVENT_FIGURES
    rows = [[slice_name(by, own), *own.kept.counts.figures(*names).values()] for own in by.slices]
    name = breakdown_name(by)
    return Table(note('title_by', name=name), ['slice', *names], rows, heading=name)


def trade_off(evaluation: Evaluation) -> Table:
    curve, best = evaluation.curve, evaluation.chosen('best_f1')
    round_ones = filter(curve.supports, curve.round_thresholds(10)[1::2])
    names: dict[float, Any] = {thr: decimal(thr) for thr in round_ones}
    if curve.objects:
        names[best] = note('best_f1_row', value=decimal(best))
    keys = [*MAIN_RATES, *EVENT_RATES] if evaluation.timeline else [*_BASIC, 'fppi', 'f1']
    rows = [[names[thr], *_cells_of(curve.at(thr), keys)] for thr in sorted(names)]
    return Table(note('title_trade_off'), ['score_thr', *keys], rows)


def requirements(verdict: Verdict) -> Table:
    rows = []
    for finding in verdict.findings:
        rate, limit = finding.rate, finding.limit
        name = wording.requirement(rate, limit, finding.class_name or finding.slice)
        measured, bound = (
            Shown(value, wording.against(rate, value, limit))
            for value in (finding.measured, finding.bound)
        )
        evidence = [None, None] if rate == 'mAP' else [bound, finding.scenes]
        rows.append(
            [name, measured, *(evidence if verdict.confidence else []), note(finding.status)]
        )
    of_bound = ['upper_bound', 'scenes'] if verdict.confidence else []
    return Table(note('title_verdict'), ['requirement', 'measured', *of_bound, 'verdict'], rows)


def targets(evaluation: Evaluation, pooled: Target, labels: Sequence[int] | None = None) -> Table:
    limits = evaluation.options.limits
    more = [name for name in (*evaluation.extra_rates, 'fppi') if name in limits] or ['fppi']
    if evaluation.timeline:  # The one is traded against the other.
        more = list(dict.fromkeys([*EVENT_RATES, *more]))[: max(len(limits), 2)]

    def row(name: Any, target: Target) -> list[Any]:
        met = note('is_met', of=target.status)
        met = note('met_pooled', met=met) if target.pooled else met
        return [name, target.score_thr, *_cells(target.counts, *more), met]

    rows, totals = [], [row(note('all'), pooled)]
    if pooled.bounds:
        bounds = map(pooled.bounds.get, (*MAIN_RATES, *more))
        totals.append([note('upper_bound'), *[None] * 4, *bounds, None])
    if len(classes := evaluation.classes) > 1:
        names = classes if labels is None else [classes[label] for label in labels]
        rows = [row(name, evaluation.class_targets[name]) for name in names]
        apart = {name: target.score_thr for name, target in evaluation.class_targets.items()}
        sets = [('all_by_class', 'as_above', apart)]
        if evaluation.class_thresholds and evaluation.class_thresholds != apart:
            sets.append(('all_joint', 'as_below', evaluation.class_thresholds))
        for place, (name, where, thresholds) in enumerate(sets):
            kept = evaluation.at(thresholds)
            met = note('is_met', of=evaluation.judged(kept).status)
            totals.insert(place, [note(name), note(where), *_cells(kept.counts, *more), met])
    keys = ['threshold_for', 'score_thr', *_BASIC, *more, 'met']
    return Table(
        note('title_targets'), keys, rows, totals, omitted=len(classes) - len(rows) if rows else 0
    )


def causes(evaluation: Evaluation, kind: str, labels: Sequence[int]) -> Table:
    counts = evaluation.errors.by_class(kind)
    rows = [[evaluation.classes[label], *counts[label].tolist()] for label in labels]
    totals = [[note('all'), *counts.sum(axis=0).tolist()]] if len(counts) > 1 else []
    return Table(
        note('title_errors', of=kind),
        ['class', *CAUSES[kind]],
        rows,
        totals,
        omitted=len(counts) - len(rows),
    )


def worst_images(evaluation: Evaluation) -> np.ndarray:
    """The numbers of the images with errors, those with the most first."""
    errors = np.add(*map(evaluation.errors.by_image, CAUSES))
    return np.argsort(-errors, kind='stable')[: np.count_nonzero(errors)]


def by_image(evaluation: Evaluation, numbers: np.ndarray) -> Table:
    objects = evaluation.kept.rows.objects_by_image()
    fp, fn = map(evaluation.errors.by_image, CAUSES)
    cells = [[evaluation.data.images.name(k), objects[k], fp[k], fn[k]] for k in numbers.tolist()]
    return Table(note('title_worst'), ['image', 'ground_truths', 'fp', 'fn'], cells)


# ---- Several models


def all_models(contest: Contest) -> Table:
    first, rows = next(iter(contest.models.values())), []
    more = [*first.extra_rates, 'fppi']
    for (name, model), alone in zip(contest.models.items(), contest.found_alone()):
        thr = model.score_thr if isinstance(model.score_thr, float) else None
        rows.append([name, thr, *_cells(model.kept.counts, *more), model.mean_ap, alone])
    keys = ['name', 'score_thr', *_BASIC, *more, 'mAP', 'found_alone']
    return Table(note('title_models'), keys, rows)


def side_by_side(paired: PairedEvaluation) -> Table:
    rows, totals, models = [], [], (paired.a, paired.b)
    for name, row in paired.differences.items():
        low, high, change = (wording.change(name, row[k]) for k in ('low', 'high', 'difference'))
        span = Shown((row['low'], row['high']), note('range', low=low, high=high))
        values = _figure(name, row['a']), _figure(name, row['b']), Shown(row['difference'], change)
        interval = None if math.isnan(row['low']) else span
        rows.append([note(name), *values, interval, wording.trend_of(paired, name)])
    for name in COUNTS:
        a, b = (int(model.kept.counts.figure(name)) for model in models)
        totals.append([note(name), a, b, Shown(b - a, f'{b - a:+}'), None, None])
    if isinstance(paired.a.score_thr, float):
        totals.append([note('score_thr'), paired.a.score_thr, paired.b.score_thr, None, None, None])
    keys = ['figure', 'a', 'b', 'difference', 'interval', 'verdict']
    return Table(note('title_side_by_side'), keys, rows, totals, models=paired.names)


def changes(paired: PairedEvaluation, most: int | None = None) -> list[Table]:
    """The classes, and the slices of each breakdown, with those that changed most first."""
    a, b, tables = paired.a, paired.b, []
    if len(a.classes) > 1:
        entries = [(name, a.class_counts[k], b.class_counts[k]) for k, name in enumerate(a.classes)]
        tables.append(_changes(note('class'), entries, most))
    for of_a, of_b in zip(a.breakdowns, b.breakdowns):
        pairs = zip(of_a.slices, of_b.slices)
        entries = [(slice_name(of_a, x), x.kept.counts, y.kept.counts) for x, y in pairs]
        table = _changes(breakdown_name(of_a), entries, most)
        if of_a.scope == OBJECTS:  # Its slices have no false alarms.
            table = replace(table, columns=table.columns[:-2], rows=[r[:-2] for r in table.rows])
        tables.append(table)
    return [replace(table, models=paired.names) for table in tables]


def _changes(heading: Any, entries: list[tuple[Any, Counts, Counts]], most: int | None) -> Table:
    moved = [abs(a.fn - b.fn) + abs(a.fp - b.fp) for _, a, b in entries]
    rows = []
    for k in np.argsort(np.negative(moved), kind='stable')[:most]:
        name, a, b = entries[k]
        misses = [_figure('miss_rate', float(counts.miss_rate)) for counts in (a, b)]
        difference = float(b.miss_rate - a.miss_rate)
        shown = Shown(difference, wording.change('miss_rate', difference))
        rows.append([name, int(a.objects), *misses, shown, int(a.fp), int(b.fp)])
    keys = ['slice', 'ground_truths', 'miss_rate_a', 'miss_rate_b', 'difference', 'fp_a', 'fp_b']
    return Table(
        note('title_changes', name=heading),
        keys,
        rows,
        heading=heading,
        omitted=len(entries) - len(rows),
    )
