"""Tables for a paper or a spreadsheet: Markdown, LaTeX and CSV."""

from __future__ import annotations

import csv
import io
import math
import re
from pathlib import Path
from typing import Any

from tabulate import tabulate

from ..files.outputs import MARK, PathLike, is_stream, write_text
from ..messages import InputError, Note, printable
from ..stats.paired import PairedEvaluation
from . import file_kinds, tables, wording
from .exports import as_text
from .results import AnyResult, evaluation_of
from .tables import Shown, Table

_LATEX = {
    **{mark: f'\\{mark}' for mark in '&%$#_{}'},
    **{mark: f'\\ensuremath{{{mark}}}' for mark in '<>'},
    '^': r'\^{}',
    '~': r'\textasciitilde{}',
    '\\': r'\textbackslash{}',
    '|': r'\textbar{}',
    '[': '{[}',
    '*': '{*}',
    '²': r'\textsuperscript{2}',
}


def check_table_path(path: PathLike) -> str:
    """The suffix, which says what to write. A stream gets Markdown."""
    suffix = '.md' if is_stream(path) else Path(path).suffix.lower()
    if suffix not in file_kinds.TABLE.suffixes:
        raise InputError(f'{path}: the suffix says what to write; name a .md, .tex or .csv file')
    return suffix


def write_table(result: AnyResult, path: PathLike) -> None:
    """Write the class table and every breakdown or, of a comparison, its tables."""
    evaluation = evaluation_of(result)
    if isinstance(evaluation, PairedEvaluation):
        listed = [tables.side_by_side(evaluation), *tables.changes(evaluation)]
        settings = wording.settings(evaluation.a, with_threshold=False)
    else:
        listed = [tables.by_class(evaluation, every_ap=True), *tables.further(evaluation)]
        listed += map(tables.breakdown, evaluation.breakdowns)
        if evaluation.verdict:
            listed.append(tables.requirements(evaluation.verdict))
        settings = wording.settings(evaluation)
    lang, suffix = evaluation.options.lang, check_table_path(path)
    about = printable(wording.joined(settings, 'semicolon').text(lang))
    if suffix == '.csv':  # The byte-order mark tells Excel that it is UTF-8.
        text = '\ufeff' + '\r\n'.join(_csv(table, lang) for table in listed)
    elif suffix == '.tex':
        head = f'% {MARK}. It needs \\usepackage{{booktabs}}.\n% {about}'
        text = '\n\n'.join([head, *(_latex(table, lang) for table in listed)]) + '\n'
    else:
        grids = ('\n'.join(_laid_out(table, lang, 'pipe', _for_markdown)) for table in listed)
        text = '\n\n'.join([f'<!-- {MARK} -->', *grids, _for_markdown(about)]) + '\n'
    write_text(path, file_kinds.TABLE, text)


def _laid_out(table: Table, lang: str, style: str, escape: Any) -> list[str]:
    rows = [table.header(lang), *table.texts([*table.rows, *table.totals], lang)]
    header, *body = ([escape(printable(cell)) for cell in row] for row in rows)
    alignment = ['left', *['right'] * (len(header) - 1)] if body else None
    return tabulate(body, header, style, colalign=alignment, disable_numparse=True).split('\n')


def _for_markdown(text: str) -> str:
    marks = r'[\\`*\[\]|~$&]|<(?!=)|(?<![^\W_])_|_(?![^\W_])'
    return re.sub(marks, r'\\\g<0>', text).replace('\\<', '&lt;')


def _latex(table: Table, lang: str) -> str:
    lines = _laid_out(table, lang, 'latex_raw', lambda text: text.translate(str.maketrans(_LATEX)))
    rules = iter([r'\toprule', r'\midrule', r'\bottomrule'])
    lines = [next(rules) if line == r'\hline' else line for line in lines]
    if table.totals and table.rows:
        lines.insert(-2 - len(table.totals), r'\midrule')
    return '\n'.join(lines)


def _csv(table: Table, lang: str) -> str:
    """Unrounded numbers under English keys."""

    def plain(cell: Any) -> Any:
        cell = cell.value if isinstance(cell, Shown) else cell
        if isinstance(cell, tuple):
            return f'[{cell[0]:.6g}, {cell[1]:.6g}]'
        if isinstance(cell, float) and math.isnan(cell):
            return None
        return as_text(cell.text(lang) if isinstance(cell, Note) else cell)

    first = table.columns[0] if table.heading is None else as_text(str(table.heading))
    text = io.StringIO()
    rows = (map(plain, row) for row in (*table.rows, *table.totals))
    csv.writer(text).writerows([[first, *table.columns[1:]], *rows])
    return text.getvalue()
