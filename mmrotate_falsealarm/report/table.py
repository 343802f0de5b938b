"""The text that the log and the command print."""

from __future__ import annotations

import math
import re
from typing import Iterable, Sequence

from wcwidth import wcswidth

from ..curves import Counts, defined_mean
from ..options import decimal
from ..result import RATES, Result, mean_ap
from ..thresholds import OperatingPoint
from . import wording
from .wording import FIGURE_NAMES, FORMULAS, fixed, percent

WIDTH = 100
_COUNTS = ['TP', 'FP', 'FN', 'miss rate', 'false alarm rate']
_RULE: list[str] = []  # A row that is drawn as a line.


def format_table(result: Result, notes: Sequence[str] = ()) -> str:
    """Every figure that the options ask for, in 100 columns."""
    sections = [
        [line for note in (*notes, *wording.cautions(result)) for line in _wrap(note)],
        _by_class(result),
        _by_iou(result),
        _by_size(result),
        _trade_off(result),
        _targets(result),
    ]
    return '\n\n'.join('\n'.join(lines) for lines in sections if lines)


def _cells(counts: Counts) -> list[str]:
    whole = [str(counts.tp), str(counts.fp), str(counts.fn)]
    return [*whole, percent(counts.miss_rate), percent(counts.false_alarm_rate)]


def _by_class(result: Result) -> list[str]:
    counts, ap, pooled = result.counts, result.by_iou[0].ap, result.counts.pooled()
    detections = [int(own['detections']) for own in result.per_class.values()]
    rows = [['class', 'gts', 'dets', *_COUNTS, 'AP'], _RULE]
    for k, name in enumerate(result.classes):
        rows.append(
            [name, str(counts.objects[k]), str(detections[k]), *_cells(counts[k]), fixed(ap[k])]
        )
    totals = [str(pooled.objects), str(sum(detections)), *_cells(pooled), fixed(defined_mean(ap))]
    rows += [_RULE, ['all', *totals]]
    ends = [result.intervals[rate] for rate in RATES]
    if result.scenes < 2:
        closing = ['One scene is too little data for a confidence interval.']
    else:
        closing = []
        rows.append(['95% interval', *[''] * 5, *map(wording.interval, ends), ''])
    formulas = '; '.join(f'{FIGURE_NAMES[rate]} = {FORMULAS[rate]}' for rate in RATES)
    return [
        *_wrap('; '.join(wording.settings(result))),
        *_grid(rows),
        f'{formulas}; FPPI = FP / images',
        *closing,
        *_causes(result),
    ]


def _causes(result: Result) -> list[str]:
    parts = [
        f'{title}: ' + ', '.join(f'{count} {cause}' for cause, count in totals.items() if count)
        for title, totals in zip(('FP', 'FN'), result.causes.values())
        if any(totals.values())
    ]
    return _fill(parts, '; ')


def _by_iou(result: Result) -> list[str]:
    if len(result.by_iou) == 1:
        return []
    rows = [['IoU >=', *_COUNTS, 'AP'], _RULE]
    for thr, tally in zip(result.options.iou_thrs, result.by_iou):
        rows.append([decimal(thr), *_cells(tally.counts.pooled()), fixed(defined_mean(tally.ap))])
    return _grid([*rows, _RULE, ['mean', *[''] * 5, fixed(mean_ap(result.by_iou))]])


def _by_size(result: Result) -> list[str]:
    rows = [['size', 'gts', *_COUNTS, 'mAP'], _RULE]
    for (low, high), tallies in zip(result.options.scale_ranges, result.by_scale):
        counts, size = tallies[0].counts.pooled(), f'{decimal(low)} to {decimal(high)}'
        rows.append([size, str(counts.objects), *_cells(counts), fixed(mean_ap(tallies))])
    return _grid(rows) if result.by_scale else []


def _trade_off(result: Result) -> list[str]:
    curve, best = result.curve, result.metrics['best_f1_score_thr']
    if len(curve) == 0:
        return []
    names = {thr: decimal(thr) for thr in curve.round_thresholds(10)[1::2]}
    names[best] = f'{decimal(best)} (best F1)'
    rows = [['score_thr', *_COUNTS, 'FPPI', 'F1'], _RULE]
    for thr in sorted(names):
        counts = curve.at(thr)
        rows.append([names[thr], *_cells(counts), fixed(counts.fppi), fixed(counts.f1)])
    return _grid(rows)


def _targets(result: Result) -> list[str]:
    target = result.target
    if target is None:
        return []
    lines = _wrap(f'Limits: {wording.limits(result)}')
    if math.isnan(target.score_thr):
        return [*lines, 'No threshold meets the limits: there are no detections.']
    own = result.class_targets if len(result.classes) > 1 else {}

    def row(name: str, point: OperatingPoint) -> list[str]:
        if math.isnan(point.score_thr):
            return [name, 'none', *[''] * 6, 'no']
        cells = [*_cells(point.counts), fixed(point.counts.fppi), point.status]
        return [name, decimal(point.score_thr), *cells]

    rows = [['threshold for', 'score_thr', *_COUNTS, 'FPPI', 'met'], _RULE]
    rows += [*(row(name, point) for name, point in own.items()), *([_RULE] if own else [])]
    rows.append(row('all', target))
    if target.bounds:
        upper = [
            wording.figure(n, target.bounds[n]) if n in target.bounds else '' for n in FIGURE_NAMES
        ]
        rows.append(['upper bound', *[''] * 4, *upper, ''])
    lines += _grid(rows)
    if target.met:
        lines += ['One threshold for all classes:', f'score_thr={decimal(target.score_thr)}']
    else:
        lines.append('No threshold meets the limits; the row "all" shows how near one can get.')
        lines += _wrap(wording.shortage(result) or '')
    if any(point.met for point in own.values()):
        nearest = '' if all(point.met for point in own.values()) else ' (the nearest where unmet)'
        found = [(n, p.score_thr) for n, p in own.items() if not math.isnan(p.score_thr)]
        entries = [f'{name!r}: {decimal(thr)}' for name, thr in found]
        entries[0] = 'score_thr={' + entries[0]
        entries[-1] += '}'
        lines += [f"Each class's own threshold{nearest}:", *_fill(entries, ', ')]
    return lines


# ---- Layout, by terminal cells: a Chinese character takes two. The table libraries that count
# cells take longer over these rows than the evaluation does.


def _width(text: str) -> int:
    return len(text) if text.isascii() else wcswidth(text)


def _chop(text: str, width: int) -> list[str]:
    text = re.sub(r'[\x00-\x1f\x7f-\x9f]', ' ', text)
    if _width(text) <= width:
        return [text]
    pieces = ['']
    for character in text:
        if _width(pieces[-1] + character) > width:
            pieces.append('')
        pieces[-1] += character
    return pieces


def _grid(rows: list[list[str]]) -> list[str]:
    """Names on the left, folded where they are too long, and figures on the right."""
    widths = [max(map(len, column)) + 2 for column in zip(*(row[1:] for row in rows if row))]
    names = [_chop(row[0], max(WIDTH - sum(widths), 8)) if row else [] for row in rows]
    name_width = max(_width(piece) for pieces in names for piece in pieces)
    lines = []
    for row, pieces in zip(rows, names):
        if not row:
            lines.append('-' * (name_width + sum(widths)))
            continue
        figures = ''.join(cell.rjust(width) for cell, width in zip(row[1:], widths))
        lines.append((pieces[0] + ' ' * (name_width - _width(pieces[0])) + figures).rstrip())
        lines += pieces[1:]
    return lines


def _fill(parts: Iterable[str], separator: str) -> list[str]:
    """Join parts, breaking the line only between them."""
    lines: list[str] = []
    for part in parts:
        if lines and _width(lines[-1] + separator + part) < WIDTH:
            lines[-1] += separator + part
        else:
            lines[-1:] = [*(line + separator.rstrip() for line in lines[-1:]), part]
    return lines


def _wrap(text: str) -> list[str]:
    return _fill((piece for word in text.split() for piece in _chop(word, WIDTH)), ' ')
