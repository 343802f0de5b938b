"""Each table of a result, as data. The text, the page and ``--table`` show these same tables."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..catalogue import CATALOGUE
from ..matching.causes import CAUSES
from ..messages import Note, decimal, note, say
from ..stats.counts import RATES, Counts
from ..stats.figures import COUNTS, MAIN_RATES, Figures
from ..stats.paired import Paired
from ..stats.parts import Interval
from ..stats.slices import Breakdown, Slice
from ..stats.thresholds import OperatingPoint
from ..stats.verdicts import Verdict
from . import wording

_BASIC = (*COUNTS, *MAIN_RATES)


class Shown(NamedTuple):
    """A cell whose format does not follow from its column."""

    value: Any
    text: str | Note


@dataclass(frozen=True)
class Table:
    """The first cell of a row names it. A cell is a number, a user's text, a note, or None."""

    title: Note
    columns: Sequence[str]  # Keys, which are English in every language.
    rows: list[list[Any]]
    totals: list[list[Any]] = field(default_factory=list)
    heading: Any = None  # Of the first column, where that is not its key's.

    def header(self, lang: str) -> list[str]:
        names = [say(key, lang) if key in CATALOGUE else key for key in self.columns]
        return [_text('', self.heading, lang) or names[0], *names[1:]]

    def texts(self, rows: list[list[Any]], lang: str) -> list[list[str]]:
        return [[_text(key, cell, lang) for key, cell in zip(self.columns, row)] for row in rows]


def _text(key: str, cell: Any, lang: str) -> str:
    cell = cell.text if isinstance(cell, Shown) else cell
    if isinstance(cell, Note):
        return cell.text(lang)
    if cell is None or isinstance(cell, str):
        return cell or ''
    return str(cell) if isinstance(cell, (int, np.integer)) else wording.figure(key, cell)


def _cells(counts: Counts, *more: str) -> list[Any]:
    return [
        int(counts.tp),
        int(counts.fp),
        int(counts.fn),
        *counts.figures(*MAIN_RATES, *more).values(),
    ]


def _interval(name: str, ends: Interval) -> Shown:
    return Shown(None if math.isnan(ends.high) else ends[:2], wording.interval(name, ends))


def _figure(name: str, value: float) -> Shown:
    return Shown(value, wording.figure(name, value))


def by_class(result: Figures, every_ap: bool = False, labels: Sequence[int] | None = None) -> Table:
    """``every_ap`` shows the AP at each IoU threshold, and ``labels`` only some classes."""
    tally, aps = result.whole.tally, result.class_aps
    first = next(iter(aps))
    if not every_ap:
        aps = {key: aps[key] for key in (first, 'mAP')} if result.coco else {'AP': aps[first]}
    counts = tally.counts
    columns = [
        counts.objects,
        tally.detections,
        *(getattr(counts, name) for name in _BASIC),
        *aps.values(),
    ]
    chosen = slice(None) if labels is None else list(labels)
    names = result.classes if labels is None else [result.classes[label] for label in labels]
    rows = [[name, *row] for name, *row in zip(names, *(own[chosen].tolist() for own in columns))]
    means = [
        float(np.mean(ap[~np.isnan(ap)])) if counts.objects.any() else math.nan
        for ap in aps.values()
    ]
    totals = [
        [
            note('all'),
            int(counts.objects.sum()),
            int(tally.detections.sum()),
            *_cells(result.whole.counts),
            *means,
        ]
    ]
    if result.scenes > 1:
        ends = [_interval(name, result.bounded[name]) for name in MAIN_RATES]
        totals.append([note('interval'), *[None] * 5, *ends, *[None] * len(aps)])
    return Table(
        note('title_classes'), ['class', 'ground_truths', 'detections', *_BASIC, *aps], rows, totals
    )


def further(result: Figures) -> list[Table]:
    """The tables that only some options bring."""
    tables = [coco(result)] if result.coco else [by_iou(result)] if len(result.by_iou) > 1 else []
    tables += [extra_rates(result)] if result.extra_rates else []
    return [*tables, *map(breakdown, (*result.by_scale, *result.breakdowns))]


def by_iou(result: Figures) -> Table:
    own = zip(result.options.iou_thrs, result.by_iou)
    rows = [[decimal(thr), *_cells(part.counts), part.tally.mean_ap] for thr, part in own]
    return Table(
        note('title_iou'),
        ['iou_thr', *_BASIC, 'AP'],
        rows,
        [[note('mean'), *[None] * 5, result.mean_ap]],
    )


def coco(result: Figures) -> Table:
    return Table(
        note('title_coco'), ['protocol_name', *result.coco], [['COCO', *result.coco.values()]]
    )


def extra_rates(result: Figures) -> Table:
    counts, rows = result.whole.counts, []
    for name in result.extra_rates:
        errors, trials = RATES[name].errors(counts), float(RATES[name].trials(counts))
        unit = note(f'trials_{name}', unit=note(f'unit_{result.options.level or "image"}'))
        amount = wording.figure('trials', float(f'{trials:.6g}'))
        ends = _interval(name, result.bounded[name]) if name in result.bounded else None
        out_of = Shown(trials, note('amount_of', amount=amount, unit=unit))
        rows.append(
            [note(name), _figure(name, float(counts.rate(name))), ends, int(errors), out_of]
        )
    return Table(note('title_extra'), ['figure', 'measured', 'interval', 'errors', 'trials'], rows)


def _is_column(own: Breakdown) -> bool:
    return own.of_images and own.name in own.slices[0].part.rows.survey.attributes


def breakdown_name(own: Breakdown) -> Any:
    return own.name if _is_column(own) else note(f'by_{own.name}')


def slice_name(own: Breakdown, piece: Slice) -> Any:
    if not isinstance(piece.value, tuple):
        return piece.value or note('unknown')
    low, high = piece.value
    if own.of_images and not _is_column(own):  # Whole numbers of objects: 0, 1 to 9, 10 to 99.
        high -= 1
    if low == high:
        return decimal(low)
    return note('range_open' if math.isinf(high) else 'range', low=decimal(low), high=decimal(high))


def breakdown(own: Breakdown) -> Table:
    rows = []
    for piece in own.slices:
        counts, rates = piece.part.counts, []
        for name in MAIN_RATES:
            rates += [float(counts.rate(name)), _interval(name, piece.part.interval(name))]
        rows.append(
            [
                slice_name(own, piece),
                int(counts.objects),
                *_cells(counts)[:3],
                *rates,
                piece.mean_ap,
            ]
        )
    keys = [key for name in MAIN_RATES for key in (name, f'{name}_interval')]
    name = breakdown_name(own)
    return Table(
        note('title_by', name=name),
        ['slice', 'ground_truths', *COUNTS, *keys, 'mAP'],
        rows,
        heading=name,
    )


def trade_off(result: Figures) -> Table:
    curve, best = result.curve, result.metrics['best_f1_score_thr']
    names: dict[float, Any] = {
        t: decimal(t) for t in curve.round_thresholds(10)[1::2] if curve.supports(t)
    }
    if result.curve.objects:
        names[best] = note('best_f1_row', value=decimal(best))
    rows = [[names[thr], *_cells(curve.at(thr), 'fppi', 'f1')] for thr in sorted(names)]
    return Table(note('title_trade_off'), ['score_thr', *_BASIC, 'fppi', 'f1'], rows)


def verdict(own: Verdict, confidence: float | None) -> Table:
    rows = []
    for finding in own.findings:
        name = wording.requirement(finding.rate, finding.limit, finding.class_name)
        bound = [_figure(finding.rate, finding.bound), finding.scenes] if confidence else []
        rows.append([name, _figure(finding.rate, finding.measured), *bound, note(finding.status)])
    columns = [
        'requirement',
        'measured',
        *(['upper_bound', 'scenes'] if confidence else []),
        'verdict',
    ]
    return Table(note('title_verdict'), columns, rows)


def own_thresholds(result: Figures) -> dict[str, float]:
    return {
        n: own.score_thr for n, own in result.class_targets.items() if not math.isnan(own.score_thr)
    }


def targets(result: Figures, target: OperatingPoint, labels: Sequence[int] | None = None) -> Table:
    limited = [name for name in result.extra_rates if name in result.options.limits]
    rates = [
        *MAIN_RATES,
        *(limited or ['fppi']),
        *(['fppi'] if limited and 'fppi' in result.options.limits else []),
    ]

    def row(name: Any, point: OperatingPoint) -> list[Any]:
        met = note(f'met_{point.status}')
        return [
            name,
            point.score_thr,
            *_cells(point.counts, *rates[2:]),
            note('met_pooled', met=met) if point.pooled else met,
        ]

    rows, totals = [], [row(note('all'), target)]
    if target.bounds:
        totals.append([note('upper_bound'), *[None] * 4, *map(target.bounds.get, rates), None])
    if len(result.classes) > 1:
        names = result.classes if labels is None else [result.classes[label] for label in labels]
        rows = [row(name, result.class_targets[name]) for name in names]
        together = result.at(own_thresholds(result)).counts
        totals.insert(0, [note('all_own'), note('as_above'), *_cells(together, *rates[2:]), None])
    return Table(
        note('title_targets'), ['threshold_for', 'score_thr', *COUNTS, *rates, 'met'], rows, totals
    )


def causes(result: Figures, kind: str, labels: Sequence[int]) -> Table:
    counts = result.causes_by_class(kind)
    rows = [[result.classes[label], *counts[label].tolist()] for label in labels]
    totals = [[note('all'), *counts.sum(axis=0).tolist()]] * (len(result.classes) > 1)
    return Table(note(f'title_{kind}'), ['class', *CAUSES[kind]], rows, totals)


def worst_images(result: Figures) -> np.ndarray:
    """The numbers of the images with errors, those with the most first."""
    errors = np.add(*map(result.errors_by_image, CAUSES))
    return np.argsort(-errors, kind='stable')[: np.count_nonzero(errors)]


def by_image(result: Figures, numbers: np.ndarray) -> Table:
    rows, (fp, fn) = result.whole.rows, map(result.errors_by_image, CAUSES)
    objects = np.bincount(rows.object_image[~rows.ignored], minlength=len(fp))
    cells = [[result.data.images.name(k), objects[k], fp[k], fn[k]] for k in numbers.tolist()]
    return Table(note('title_worst'), ['image', 'ground_truths', 'fp', 'fn'], cells)


# ---- Two models


def side_by_side(comparison: Paired) -> Table:
    rows = []
    for name, own in comparison.differences.items():
        ends = [wording.change(name, own[end]) for end in ('low', 'high')]
        span = Shown((own['low'], own['high']), note('range', low=ends[0], high=ends[1]))
        difference = Shown(own['difference'], wording.change(name, own['difference']))
        values = [_figure(name, own[side]) for side in 'ab']
        rows.append(
            [
                note(name),
                *values,
                difference,
                None if math.isnan(own['low']) else span,
                note(own['verdict']),
            ]
        )
    models, totals = (comparison.a, comparison.b), []
    for name in COUNTS:
        a, b = (int(getattr(own.whole.counts, name)) for own in models)
        totals.append([note(name), a, b, Shown(b - a, f'{b - a:+}'), None, None])
    thresholds = [own.score_thr if isinstance(own.score_thr, float) else None for own in models]
    if any(thr is not None for thr in thresholds):
        totals.append([note('score_thr'), *thresholds, None, None, None])
    return Table(
        note('title_side_by_side'),
        ['figure', 'a', 'b', 'difference', 'interval', 'verdict'],
        rows,
        totals,
    )


def changes(comparison: Paired, most: int | None = None) -> list[Table]:
    """The classes, and the slices of each breakdown, with those that changed most first."""
    a, b = comparison.a, comparison.b
    groups: list[tuple[Any, list[tuple[Any, Counts, Counts]]]] = []
    if len(a.classes) > 1:
        groups.append(
            (note('class'), [(name, a.counts[k], b.counts[k]) for k, name in enumerate(a.classes)])
        )
    for one, other in zip((*a.by_scale, *a.breakdowns), (*b.by_scale, *b.breakdowns)):
        pairs = zip(one.slices, other.slices)
        groups.append(
            (
                breakdown_name(one),
                [(slice_name(one, x), x.part.counts, y.part.counts) for x, y in pairs],
            )
        )
    tables = []
    for name, entries in groups:
        entries.sort(key=lambda own: -abs(own[1].fn - own[2].fn) - abs(own[1].fp - own[2].fp))
        rows = []
        for label, x, y in entries[:most]:
            misses = [_figure('miss_rate', float(own.miss_rate)) for own in (x, y)]
            difference = float(y.miss_rate - x.miss_rate)
            shown = Shown(difference, wording.change('miss_rate', difference))
            rows.append([label, int(x.objects), *misses, shown, int(x.fp), int(y.fp)])
        columns = [
            'slice',
            'ground_truths',
            'miss_rate_a',
            'miss_rate_b',
            'difference',
            'fp_a',
            'fp_b',
        ]
        tables.append(Table(note('title_changes', name=name), columns, rows, heading=name))
    return tables
