"""The text that the log and the command print."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any, Iterable, Sequence

from tabulate import DataRow, TableFormat, tabulate
from wcwidth import wcswidth

from ..messages import Note, decimal, printable, say, some
from ..stats.figures import Figures
from ..stats.paired import Paired
from ..stats.thresholds import FEWEST_OBJECTS, OperatingPoint
from . import tables, wording
from .tables import Table

WIDTH = 100
_PLAIN = TableFormat(None, None, None, None, DataRow('', '  ', ''), DataRow('', '  ', ''), 0, None)
_SHORT_NAMES = {'ground_truths': 'gts', 'detections': 'dets'}  # As MMRotate's table has them.
_MOST_CHANGES = 5


def format_table(result: Figures, notes: Sequence[Note | str] = (), brief: bool = False) -> str:
    """Every figure that the options ask for.

    Args:
        brief: For the log of each epoch: no causes, definitions or other thresholds.
    """
    main = [*_fill(map(str, wording.settings(result)), '; '), *_grid(tables.by_class(result))]
    main += _wrap(wording.scenes_behind(result))
    main += _best_f1(result) if brief else [say('formulas'), *_causes(result)]
    sections = [_wrap(*notes, *result.notes), main, *map(_grid, tables.further(result))]
    if not brief and len(result.curve):
        sections.append(_grid(tables.trade_off(result)))
    if result.target and (result.verdict is None or result.options.score_thr == 'target'):
        sections.append(_targets(result, result.target, brief))
    return _joined([*sections, _verdict(result)])


def format_comparison(comparison: Paired, notes: Sequence[Note | str] = ()) -> str:
    a, b = comparison.a, comparison.b
    moved = []
    for name in ('lost', 'gained'):
        own = getattr(comparison, name)
        causes = [f'{count} {cause}' for cause, count in Counter(own['cause']).most_common()]
        images = [img_id for img_id, _ in Counter(own['img_id']).most_common()]
        moved.append(say(f'objects_{name}', count=len(own['cause'])))
        moved += (
            [say('moved_how', causes=', '.join(causes), images=some(images, 3))] if causes else []
        )
    return _joined(
        [
            [printable(str(sentence)) for sentence in wording.answer(comparison)],
            _wrap(*dict.fromkeys(map(str, (*notes, *a.notes, *b.notes)))),
            [
                *_fill(map(str, wording.settings(a, with_threshold=False)), '; '),
                *_grid(tables.side_by_side(comparison)),
                *_wrap(say('resamples', scenes=a.scenes)),
            ],
            *map(_grid, tables.changes(comparison, _MOST_CHANGES)),
            _wrap(*moved),
            *(_verdict(own, f'{name}: ') for name, own in (('A', a), ('B', b))),
        ]
    )


def _joined(sections: list[list[str]]) -> str:
    return '\n\n'.join('\n'.join(lines) for lines in sections if lines)


def _best_f1(result: Figures) -> list[str]:
    thr = result.metrics['best_f1_score_thr']
    if math.isnan(thr) or not result.curve.objects:
        return []
    figures = result.curve.at(thr).figures('f1', 'miss_rate', 'false_alarm_rate')
    shown = {name: wording.figure(name, value) for name, value in figures.items()}
    return [say('best_f1_line', score_thr=decimal(thr), **shown)]


def _causes(result: Figures) -> list[str]:
    parts = [
        f'{title}: ' + ', '.join(f'{count} {cause}' for cause, count in totals.items() if count)
        for title, totals in zip(('FP', 'FN'), result.causes.values())
        if any(totals.values())
    ]
    return _fill(parts, '; ')


def _targets(result: Figures, target: OperatingPoint, brief: bool) -> list[str]:
    lines = _wrap(wording.limits(result))
    if math.isnan(target.score_thr):
        return [*lines, say('target_no_detections')]
    if brief:
        return [
            *lines,
            say('target_met' if target.met else 'target_none', value=decimal(target.score_thr)),
        ]
    lines += _grid(tables.targets(result, target))
    own = result.class_targets if len(result.classes) > 1 else {}
    if any(point.pooled for point in own.values()):
        lines += _wrap(say('pooled_explained', count=FEWEST_OBJECTS))
    if target.met:
        lines += [say('one_threshold'), f'score_thr={decimal(target.score_thr)}']
    elif result.acceptance:
        lines.append(say('target_nearest'))
        lines += _wrap(*wording.shortage(result.acceptance.findings, result.options.confidence))
    if any(point.met for point in own.values()):
        entries = [
            f'{name!r}: {decimal(thr)}' for name, thr in tables.own_thresholds(result).items()
        ]
        entries[0] = 'score_thr={' + entries[0]
        entries[-1] += '}'
        code = 'own_thresholds' if all(point.met for point in own.values()) else 'own_or_nearest'
        lines += [say(code), *_fill(entries, ', ')]
    return lines


def _verdict(result: Figures, prefix: str = '') -> list[str]:
    verdict, target, confidence = result.verdict, result.target, result.options.confidence
    if verdict is None or target is None:
        return []
    lines = _grid(tables.verdict(verdict, confidence))
    if confidence:
        lines.append(say('bounds_at', confidence=f'{confidence * 100:g}%'))
    lines += _wrap(
        prefix + say('verdict_line', threshold=wording.threshold(result), status=verdict.status)
    )
    if verdict.status != 'pass' and result.options.score_thr != 'target':
        lines += _wrap(*wording.shortage(verdict.findings, confidence))
        lines.append(
            say('would_meet' if target.met else 'target_none', value=decimal(target.score_thr))
        )
    return lines


# ---- Layout, by terminal cells: a Chinese character takes two.


def _grid(table: Table) -> list[str]:
    """Names on the left, folded where they are too long, and figures on the right."""
    header = [_SHORT_NAMES.get(key, name) for key, name in zip(table.columns, table.header('en'))]
    blocks = [
        block
        for block in ([header], table.texts(table.rows, 'en'), table.texts(table.totals, 'en'))
        if block
    ]
    figures = zip(*(row[1:] for block in blocks for row in block))
    room = max(WIDTH - sum(max(map(len, column)) + 2 for column in figures), 24)
    folded = [[line for row in block for line in _folded(row, room)] for block in blocks]
    rows = [row for block in folded for row in block]
    alignment = ['left', *['right'] * (len(header) - 1)]
    lines = tabulate(rows, tablefmt=_PLAIN, colalign=alignment, disable_numparse=True).split('\n')
    rule, ruled = '-' * max(map(_width, lines)), []
    for block in folded:
        ruled += [rule, *lines[: len(block)]]
        del lines[: len(block)]
    return ruled[1:]


def _folded(row: list[str], room: int) -> list[list[str]]:
    first, *rest = _chop(row[0], room)
    return [[first, *row[1:]], *([piece, *[''] * (len(row) - 1)] for piece in rest)]


def _width(text: str) -> int:
    return len(text) if text.isascii() else wcswidth(text)


def _chop(text: str, width: int) -> list[str]:
    text = printable(text)
    if _width(text) <= width:
        return [text]
    pieces = ['']
    for character in text:
        if _width(pieces[-1] + character) > width:
            pieces.append('')
        pieces[-1] += character
    return pieces


def _fill(parts: Iterable[str], separator: str) -> list[str]:
    """Join parts, breaking the line only between them."""
    lines: list[str] = []
    for part in map(printable, parts):
        if lines and _width(lines[-1] + separator + part) < WIDTH:
            lines[-1] += separator + part
        else:
            lines[-1:] = [*(line + separator.rstrip() for line in lines[-1:]), part]
    return lines


def _wrap(*sentences: Any) -> list[str]:
    """Each sentence on lines of its own."""
    words = (
        [piece for word in str(own).split() for piece in _chop(word, WIDTH)] for own in sentences
    )
    return [line for own in words for line in _fill(own, ' ')]
