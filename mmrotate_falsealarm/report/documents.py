"""Tables for a paper or a spreadsheet: Markdown, LaTeX and CSV."""

from __future__ import annotations

import csv
import io
import math
import re
from itertools import accumulate, groupby, zip_longest
from pathlib import Path
from typing import Any, Mapping, Sequence

from tabulate import tabulate

from ..files import kinds
from ..files.outputs import MARK, PathLike, write_text
from ..messages import Note, printable, say
from ..results import AnyResult, Comparison, Result, evaluation_of, models_of, pairs_of
from ..runs.paper import DAGGER, Paper
from ..runs.study import Run, Study
from ..text import tables, wording
from ..text.tables import Shown, Table
from .exports import as_text, document

_SIGN_NAMES = 'geq leq times alpha beta gamma delta lambda mu pi sigma tau'
_LATEX = {
    **{mark: f'\\{mark}' for mark in '&%$#_{}'},
    **{mark: f'\\ensuremath{{{mark}}}' for mark in '<>'},
    '^': r'\^{}',
    '~': r'\textasciitilde{}',
    '\\': r'\textbackslash{}',
    '|': r'\textbar{}',
    '[': '{[}',
    '*': '{*}',
    '±': r'$\pm$',
    **{sign: f'$\\{name}$' for sign, name in zip('≥≤×αβγδλμπστ', _SIGN_NAMES.split())},
    DAGGER: r'$^\dagger$',
    '²': r'\textsuperscript{2}',
}
_WIDE = 10  # Columns.
# A table that is still too wide is shrunk, where the document has graphicx.
_FITTED = r"""{%s\sbox0{%%
%s}%%
\noindent\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi
\usebox0}"""


def write_table(result: AnyResult | Mapping[str, Result], path: PathLike) -> None:
    """Write the class table and every breakdown, or the tables of a comparison.

    Of ``{name: result}``, write one table with a row for each model.
    """
    if not isinstance(result, (Result, Comparison)):
        lang = next(iter(models_of(result).values())).options.lang
        runs = [Run.of(document(one), str(name), str(name)) for name, one in result.items()]
        return write_runs(Paper(Study(runs)), path, lang)
    evaluation = evaluation_of(result)
    if pairs := pairs_of(result):
        listed = [t for pair in pairs for t in (tables.side_by_side(pair), *tables.changes(pair))]
        listed[:0] = [tables.all_models(pairs[0].contest)] if len(pairs) > 1 else []
        settings = wording.settings(evaluation.a, with_threshold=False)
    else:
        listed = [tables.by_class(evaluation, every_ap=True), *tables.further(evaluation)]
        listed += map(tables.breakdown, evaluation.breakdowns)
        if evaluation.verdict:
            listed.append(tables.requirements(evaluation.verdict))
        settings = wording.settings(evaluation)
    write_tables(listed, wording.joined(settings, 'semicolon'), path, evaluation.options.lang)


def write_runs(paper: Paper, path: PathLike, lang: str) -> None:
    listed = [paper.flat()] if Path(path).suffix.lower() == '.csv' else paper.tables()
    write_tables(listed, wording.joined(paper.notes, 'sentences'), path, lang)


def write_tables(listed: Sequence[Table], remark: Note | str, path: PathLike, lang: str) -> None:
    suffix = Path(path).suffix.lower()  # A stream gets Markdown.
    about = printable(remark.text(lang) if isinstance(remark, Note) else remark)
    if suffix == '.csv':  # The byte-order mark tells Excel that it is UTF-8.
        text = '\ufeff' + '\r\n'.join(_csv(table, lang) for table in listed)
    elif suffix == '.tex':
        head = (
            f'% {MARK}. It needs \\usepackage{{booktabs}}, and graphicx to fit the page.\n% {about}'
        )
        text = '\n\n'.join([head, *(_latex(table, lang) for table in listed)]) + '\n'
    else:
        grids = (_markdown(table, lang) for table in listed)
        text = '\n\n'.join([f'<!-- {MARK} -->', *grids, _for_markdown(about)]) + '\n'
    write_text(path, kinds.settled(kinds.TABLE, path), text)


def _laid_out(table: Table, header: list[str], lang: str, style: str) -> list[str]:
    escape, bold = (_for_markdown, '**{}**') if style == 'pipe' else (_for_latex, r'\textbf{{{}}}')
    body = table.texts([*table.rows, *table.totals], lang, bold.format, escape)
    alignment = ['left', *['right'] * (len(header) - 1)] if body else None
    names = list(map(escape, header))
    return tabulate(body, names, style, colalign=alignment, disable_numparse=True).split('\n')


def _markdown(table: Table, lang: str) -> str:
    header = [
        ' '.join(filter(None, pair)) for pair in zip_longest(table.groups, table.header(lang))
    ]
    return '\n'.join(_laid_out(table, header, lang, 'pipe'))


def _for_latex(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def _for_markdown(text: str) -> str:
    marks = r'[\\`*\[\]|~$&]|<(?!=)|(?<![^\W_])_|_(?![^\W_])'
    return re.sub(marks, r'\\\g<0>', printable(text)).replace('\\<', '&lt;')


def _latex(table: Table, lang: str) -> str:
    lines = _laid_out(table, table.header(lang), lang, 'latex_raw')
    rules = iter([r'\toprule', r'\midrule', r'\bottomrule'])
    lines = [next(rules) if line == r'\hline' else line for line in lines]
    if table.totals and table.rows:
        lines.insert(-2 - len(table.totals), r'\midrule')
    if table.groups:
        spans = [(name, len(list(run))) for name, run in groupby(table.groups)]
        names = (rf'\multicolumn{{{count}}}{{c}}{{{_for_latex(name)}}}' for name, count in spans)
        ends = zip(spans, accumulate(count for _, count in spans))
        rules = (
            rf'\cmidrule(lr){{{end - count + 1}-{end}}}' for (name, count), end in ends if name
        )
        lines[2:2] = ' & '.join(names) + r' \\', ' '.join(rules)
    if any(DAGGER in str(row[0]) for row in table.rows):
        mark = _for_latex(say('quoted_mark', lang))
        lines.insert(-1, rf'\multicolumn{{{len(table.columns)}}}{{l}}{{\scriptsize {mark}}}')
    size = r'\scriptsize\setlength{\tabcolsep}{2pt}' if len(table.columns) > _WIDE else ''
    return _FITTED % (size, '\n'.join(lines))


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
    rows = (map(plain, [*row, *table.models.values()]) for row in (*table.rows, *table.totals))
    header = [first, *map(as_text, table.columns[1:]), *(f'name_{key}' for key in table.models)]
    csv.writer(text).writerows([header, *rows])
    return text.getvalue()
