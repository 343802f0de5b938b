"""The text that the log and the command print."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any, Iterable, Sequence

import numpy as np
from tabulate import tabulate
from wcwidth import wcswidth

from ..messages import Note, decimal, note, printable, say, some
from ..stats.agreement import Agreed
from ..stats.evaluation import Evaluation
from ..stats.paired import PairedEvaluation
from ..stats.thresholds import FEWEST_OBJECTS, Target
from ..stats.verdicts import Verdict
from . import tables, wording
from .tables import Table

WIDTH = 100
BRIEF, USUAL, FULL = range(3)
# The notes that change no figure.
_DETAILS = ('read_labels', 'read_predictions', 'titles', 'classes_numbered', 'as_in_training')
_SHORT_NAMES = {'ground_truths': 'gts', 'detections': 'dets'}  # As MMRotate's table has them.
_MOST_CHANGES = 5
_MOST_REASONS = 20


def main_notes(notes: Iterable[Note], verbose: bool = False) -> list[Note]:
    return [sentence for sentence in notes if verbose or sentence.code not in _DETAILS]


def format_result(evaluation: Evaluation, verbose: bool = False) -> str:
    notes = _wrap(*main_notes(wording.notes_of(evaluation), verbose))
    return _joined([notes, [format_figures(evaluation, FULL if verbose else USUAL)]])


def format_figures(evaluation: Evaluation, length: int) -> str:
    """Every figure that the options ask for.

    Args:
        length: BRIEF has no causes and no other thresholds. USUAL has other thresholds where none
            is set. FULL has them always, and the definitions.
    """
    brief, has_means = length == BRIEF, length == FULL or evaluation.options.classwise
    main = _fill(map(str, wording.settings(evaluation)), '; ')
    main += _grid(tables.by_class(evaluation, with_means=has_means and not brief))
    if length != USUAL or evaluation.facts.scenes < 2:
        main += _wrap(wording.scenes_behind(evaluation))
    if length == FULL:
        main.append(say('formulas'))
        if len(evaluation.classes) > 1:
            main.append(say('about_means'))
    if not brief:
        main += _causes(evaluation)
    has_trade_off = length == FULL or (length == USUAL and evaluation.options.score_thr is None)
    if not has_trade_off:
        main += _best_f1(evaluation)
    if evaluation.data.has_masks:
        main.append(str(wording.false_pixels(evaluation)))
    if evaluation.options.miss_cost is not None:
        main.append(say('cost_line', value=decimal(round(evaluation.cost, 6))))
    further = [*tables.further(evaluation), *map(tables.breakdown, evaluation.breakdowns)]
    sections = [main, *map(_grid, further)]
    if has_trade_off and len(evaluation.curve):
        sections.append(_grid(tables.trade_off(evaluation)))
    if evaluation.target and evaluation.options.score_thr in (None, 'target'):
        sections.append(_targets(evaluation, evaluation.target, brief))
    return _joined([*sections, _verdict(evaluation)])


def format_comparison(pairs: Sequence[PairedEvaluation], verbose: bool = False) -> str:
    """Each later model against the first."""
    first, a = pairs[0], pairs[0].a
    answers = [printable(str(sentence)) for paired in pairs for sentence in wording.answer(paired)]
    sections = [answers, _wrap(*main_notes(wording.notes_of(pairs), verbose))]
    if len(pairs) > 1:
        sections.append(_grid(tables.all_models(first.contest)))
    for paired in pairs:
        main = _fill(map(str, wording.settings(a, with_threshold=False)), '; ')
        main += _grid(tables.side_by_side(paired)) + _wrap(*wording.resamples(paired))
        sections.append(main)
        sections += [*map(_grid, tables.changes(paired, _MOST_CHANGES)), _moved(paired)]
    sections.append(_verdict(a, f'{first.names["a"]}: '))
    sections += [_verdict(paired.b, f'{paired.names["b"]}: ') for paired in pairs]
    gates = (sentence for paired in pairs for sentence in wording.gate(paired))
    return _joined([*sections, _wrap(*gates)])


def format_agreement(agreed: Agreed, verbose: bool = False) -> str:
    metrics, finding = agreed.metrics, agreed.verdict.findings[0]
    counts = {
        key: int(metrics[key]) for key in ('same', 'lost', 'new', 'lost_by_score', 'new_by_score')
    }
    gone = dict(
        gone=counts['lost'] - counts['lost_by_score'], fresh=counts['new'] - counts['new_by_score']
    )
    lines: list[Any] = [say('agreed_counts', **counts)]
    if counts['lost'] or counts['new']:
        images = Counter(np.append(agreed.lost.image, agreed.new.image).tolist()).most_common()
        names = [agreed.data.images.name(image) for image, _ in images]
        lines += [
            say('agreed_changes', **counts, **gone),
            say('agreed_images', names=some(names, 3)),
        ]
    if counts['same']:
        lines.append(
            say('agreed_alike', iou=metrics['median_iou'], shift=metrics['median_score_shift'])
        )
    thr, is_single = (
        metrics['equal_count_score_thr'],
        not isinstance(agreed.options.score_thr, dict),
    )
    if is_single and counts['lost'] != counts['new'] and not math.isnan(thr):
        lines.append(say('agreed_threshold', value=decimal(thr)))
    reasons = wording.why_not(finding, agreed.facts.scenes)
    if finding.reason == 'undefined':
        reasons = [note('agreed_nothing')]
    if agreed.cause:
        reasons = [note('likely_cause', cause=agreed.cause)]
    notes = _wrap(*main_notes(wording.notes_of_agreement(agreed), verbose))
    verdict = _grid(tables.requirements(agreed.verdict)) + _wrap(*reasons)
    return _joined([notes, _wrap(*lines), verdict])


def _moved(paired: PairedEvaluation) -> list[str]:
    moved = []
    for how in ('lost', 'gained'):
        listing = paired.changed(how)
        causes = [f'{count} {cause}' for cause, count in Counter(listing['cause']).most_common()]
        images = [img_id for img_id, _ in Counter(listing['img_id']).most_common()]
        moved.append(say('objects_changed', of=how, count=len(listing['cause']), **paired.names))
        if causes:
            moved.append(say('moved_how', causes=', '.join(causes), images=some(images, 3)))
    return _wrap(*moved)


def format_tables(listed: Sequence[Table], notes: Sequence[Note]) -> str:
    """Each under its title, with a star at the best figures."""
    sections = [_wrap(table.title) + _grid(table) for table in listed]
    return _joined([*sections, _wrap(*notes)])


def _joined(sections: list[list[str]]) -> str:
    return '\n\n'.join('\n'.join(lines) for lines in sections if lines)


def _best_f1(evaluation: Evaluation) -> list[str]:
    thr = evaluation.chosen('best_f1')
    if math.isnan(thr) or not evaluation.curve.objects:
        return []
    figures = evaluation.curve.at(thr).figures('f1', 'miss_rate', 'false_alarm_rate')
    shown = {name: wording.figure(name, value) for name, value in figures.items()}
    return [say('best_f1_line', score_thr=decimal(thr), **shown)]


def _causes(evaluation: Evaluation) -> list[str]:
    parts = [
        f'{title}: ' + ', '.join(f'{count} {cause}' for cause, count in totals.items() if count)
        for title, totals in zip(('FP', 'FN'), evaluation.errors.totals().values())
        if any(totals.values())
    ]
    return _fill(parts, '; ')


def _targets(evaluation: Evaluation, target: Target, brief: bool) -> list[str]:
    lines = _wrap(wording.limits(evaluation))
    if math.isnan(target.score_thr):
        return [*lines, say('any_threshold' if target.met else 'target_no_detections')]
    if brief:
        code = 'target_met' if target.met else 'target_none'
        return [*lines, say(code, value=decimal(target.score_thr))]
    lines += _grid(tables.targets(evaluation, target))
    of_classes = list(evaluation.class_targets.values()) if len(evaluation.classes) > 1 else []
    if any(of_class.pooled for of_class in of_classes):
        lines += _wrap(say('pooled_explained', count=FEWEST_OBJECTS))
    if target.met:
        lines += [say('one_threshold'), f'score_thr={decimal(target.score_thr)}']
    else:
        lines.append(say('only_by_class' if evaluation.class_thresholds else 'target_nearest'))
        if not evaluation.verdict:
            lines += _reasons(target.verdict, evaluation)
    if thresholds := evaluation.class_thresholds:
        lines += [
            say('class_thresholds'),
            *_as_option(thresholds),
            *_wrap(say('class_thresholds_go')),
        ]
    return lines


def _as_option(thresholds: dict[str, float]) -> list[str]:
    entries = [f'{name!r}: {decimal(thr)}' for name, thr in thresholds.items()]
    entries[0] = 'score_thr={' + entries[0]
    entries[-1] += '}'
    return _fill(entries, ', ')


def _reasons(verdict: Verdict, evaluation: Evaluation) -> list[str]:
    lines = [] if verdict.findings else [say('no_findings')]
    for row in [row for row in verdict.findings if row.reason][:_MOST_REASONS]:
        name = wording.requirement(row.rate, row.limit, row.class_name or row.slice)
        lines += _wrap(f'{name}: ' + ' '.join(map(str, wording.explanation(row, evaluation))))
    return lines


def _verdict(evaluation: Evaluation, prefix: str = '') -> list[str]:
    verdict, target, options = evaluation.verdict, evaluation.target, evaluation.options
    if verdict is None:
        return []
    lines = _grid(tables.requirements(verdict))
    if options.confidence:
        lines.append(say('bounds_at', confidence=f'{options.confidence * 100:g}%'))
    lines += _reasons(verdict, evaluation)
    if target and verdict.status != 'pass' and options.score_thr != 'target':
        lines += _wrap(wording.other_threshold(evaluation))
        if not target.met and evaluation.class_thresholds:
            lines += _as_option(evaluation.class_thresholds) + _wrap(say('class_thresholds_go'))
    threshold = wording.threshold(evaluation)
    return lines + _wrap(prefix + say('verdict_line', threshold=threshold, status=verdict.status))


# ---- Layout, by terminal cells: a Chinese character takes two.


def _grid(table: Table) -> list[str]:
    """Names on the left, folded where they are too long, and figures on the right."""
    header = [_SHORT_NAMES.get(key, name) for key, name in zip(table.columns, table.header('en'))]
    above = [[b if a != b else '' for a, b in zip(['', *table.groups], table.groups)]]
    head = [list(map(printable, row)) for row in (*(above if table.groups else ()), header)]
    parts = (table.texts(rows, 'en', '*{}'.format) for rows in (table.rows, table.totals) if rows)
    blocks = [head, *parts]
    figures = zip(*(row[1:] for block in blocks for row in block))
    room = max(WIDTH - sum(max(map(len, column)) + 2 for column in figures), 24)
    folded = [[line for row in block for line in _folded(row, room)] for block in blocks]
    rows = [row for block in folded for row in block]
    alignment = ['left', *['right'] * (len(header) - 1)]
    lines = tabulate(rows, tablefmt='plain', colalign=alignment, disable_numparse=True).split('\n')
    rule, ruled = '-' * max(map(_width, lines)), []
    for block in folded:
        ruled += [rule, *lines[: len(block)]]
        del lines[: len(block)]
    return ruled[1:] + (_wrap(say('rows_cut', count=table.omitted)) if table.omitted else [])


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
    lines = []
    for sentence in sentences:
        pieces = [piece for word in str(sentence).split() for piece in _chop(word, WIDTH)]
        lines += _fill(pieces, ' ')
    return lines
