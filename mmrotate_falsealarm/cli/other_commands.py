"""The other commands. Each yields what it prints, and a gate sets ``args.passes``."""

from __future__ import annotations

from argparse import Namespace
from typing import Iterator

from ..files import kinds
from ..files.outputs import check_output
from ..formats.loading import load_results
from ..messages import InputError, note, printable, say
from ..options import AGREEMENT_OPTIONS, parse_agreement
from ..reading_flags import parse_flags
from ..report.documents import write_runs, write_tables
from ..report.exports import to_json, write_json
from ..results import Agreement
from ..runs.history import read_histories
from ..runs.paper import Paper
from ..runs.quoted import read_quoted
from ..runs.saved import read_runs
from ..runs.study import Study
from ..text.console import format_agreement, format_tables
from .arguments import flags_of
from .names import default_names


def agree(args: Namespace) -> Iterator[str]:
    from .. import pipeline  # It loads Numba, which the other commands can do without.

    flags = flags_of(args)
    options, gate = parse_agreement(
        {k: getattr(args, k) for k in AGREEMENT_OPTIONS}, flags.encoding
    )
    if args.json not in (None, '-'):
        check_output(args.json, kinds.JSON)
    a, b = load_results(args.predictions, flags, options)
    agreed = pipeline.agree(a, b, options, gate)
    args.passes, text = agreed.verdict.status == 'pass', format_agreement(agreed, args.verbose)
    if args.json == '-':
        print(to_json(Agreement(agreed)))
    elif args.json:
        write_json(Agreement(agreed), args.json)
    yield text
    if args.json not in (None, '-'):
        yield printable(f'Wrote {args.json}')


def table(args: Namespace) -> Iterator[str]:
    study = Study(*read_runs(args.paths))
    figures = [key for word in args.figures or () for key in word.split(',') if key]
    quoted = read_quoted(args.quoted, args.encoding) if args.quoted else []
    paper = Paper(study, args.layout, figures, quoted, args.percent)
    marks = [note('best_marked')] if len(paper.names) > 1 else []
    yield format_tables(paper.tables(), [*marks, *paper.notes, *study.averaged()])
    if args.table:
        write_runs(paper, args.table, args.lang)
        yield printable(f'Wrote {args.table}')


def history(args: Namespace) -> Iterator[str]:
    defaults = default_names([path for _, path in args.paths])
    named = [(name or default, path) for (name, path), default in zip(args.paths, defaults)]
    histories = [entry for name, path in named for entry in read_histories(name, path)]
    if args.plots and len({entry.unit for entry in histories}) > 1:
        raise InputError('some runs count epochs and others iterations: plot them apart')
    for entry in histories:
        yield format_tables([entry.table()], entry.summary()) + '\n'
    yield str(note('best_marked'))
    if args.table:
        write_tables([entry.table(named=True) for entry in histories], '', args.table, args.lang)
    if args.plots:
        from ..report.plots import save_history

        save_history(histories, args.plots, args.lang)
    yield from (printable(f'Wrote {path}') for path in (args.table, args.plots) if path)


def verify(args: Namespace) -> Iterator[str]:
    from . import verify

    return verify.verify(args)


def mend(args: Namespace) -> Iterator[str]:
    from ..writers import mending

    flags = parse_flags(args.reading, [args.labels, args.corrections])
    counts = mending.mend(args.labels, args.corrections, args.out, flags)
    yield say('mended', **counts)
    if any(counts.values()):
        yield say('mended_flatters')
    yield printable(f'Wrote {args.out}')
