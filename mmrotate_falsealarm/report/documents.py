"""Tables for a paper or a spreadsheet: Markdown, LaTeX and CSV."""

from __future__ import annotations

import csv
import io
import math
import re
from pathlib import Path
from typing import Any

from tabulate import LATEX_ESCAPE_RULES, tabulate

from ..files.outputs import MARK, PathLike, is_stream, write_text
from ..messages import InputError, Note, printable
from ..stats.figures import Figures
from ..stats.paired import Paired
from . import kinds, tables, wording
from .exports import as_text
from .tables import Shown, Table

_LATEX = {
    **LATEX_ESCAPE_RULES,
    '|': r'\textbar{}',
    '[': '{[}',
    '*': '{*}',
    '²': r'\textsuperscript{2}',
}


def check_table_path(path: PathLike) -> str:
    """The suffix, which says what to write. A stream gets Markdown."""
    suffix = '.md' if is_stream(path) else Path(path).suffix.lower()
    if suffix not in kinds.TABLE.suffixes:
        raise InputError(f'{path}: the suffix says what to write; name a .md, .tex or .csv file')
    return suffix


def write_table(result: Figures | Paired, path: PathLike) -> None:
    """Write the class table and every breakdown or, of a comparison, its tables."""
    if isinstance(result, Paired):
        listed = [tables.side_by_side(result), *tables.changes(result)]
        settings = wording.settings(result.a, with_threshold=False)
    else:
        listed = [tables.by_class(result, every_ap=True), *tables.further(result)]
        listed += (
            [tables.verdict(result.verdict, result.options.confidence)] if result.verdict else []
        )
        settings = wording.settings(result)
    lang, suffix = result.options.lang, check_table_path(path)
    about = printable(str(wording.joined(settings, 'semicolon').text(lang)))
    if suffix == '.csv':  # The byte-order mark tells Excel that it is UTF-8.
        text = '\ufeff' + '\r\n'.join(_csv(table, lang) for table in listed)
    elif suffix == '.tex':
        text = (
            '\n\n'.join(
                [
                    f'% {MARK}. It needs \\usepackage{{booktabs}}.\n% {about}',
                    *(_latex(t, lang) for t in listed),
                ]
            )
            + '\n'
        )
    else:
        text = (
            '\n\n'.join(
                [f'<!-- {MARK} -->', *(_markdown(t, lang) for t in listed), _escaped(about)]
            )
            + '\n'
        )
    write_text(path, kinds.TABLE, text)


def _laid_out(table: Table, lang: str, style: str, escape: Any) -> list[str]:
    rows = [table.header(lang), *table.texts([*table.rows, *table.totals], lang)]
    header, *body = ([escape(printable(cell)) for cell in row] for row in rows)
    alignment = ['left', *['right'] * (len(header) - 1)] if body else None
    return tabulate(body, header, style, colalign=alignment, disable_numparse=True).split('\n')


def _escaped(text: str) -> str:
    return re.sub(r'[\\`*\[\]|~$&]|<(?!=)|(?<![^\W_])_|_(?![^\W_])', r'\\\g<0>', text).replace(
        '\\<', '&lt;'
    )


def _markdown(table: Table, lang: str) -> str:
    return '\n'.join(_laid_out(table, lang, 'pipe', _escaped))


def _latex(table: Table, lang: str) -> str:
    lines = _laid_out(
        table, lang, 'latex_raw', lambda text: ''.join(_LATEX.get(c, c) for c in text)
    )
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
    csv.writer(text).writerows(
        [[first, *table.columns[1:]], *(map(plain, row) for row in (*table.rows, *table.totals))]
    )
    return text.getvalue()
