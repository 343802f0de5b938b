"""The commands ``table``, ``history`` and ``mend``. Each yields what it prints."""

from __future__ import annotations

from argparse import Namespace
from typing import Iterator

from ..messages import InputError, note, printable, say
from ..reading_flags import parse_flags
from ..report.documents import write_runs, write_tables
from ..runs.history import read_histories
from ..runs.saved import read_runs
from ..runs.study import Study
from ..text.console import format_tables
from .names import default_names


def table(args: Namespace) -> Iterator[str]:
    study = Study(*read_runs(args.paths))
    marks = [note('best_marked')] if len(study.names) > 1 else []
    yield format_tables(study.tables(args.layout), [*marks, *study.notes, *study.averaged()])
    if args.table:
        write_runs(study, args.table, args.layout, args.lang)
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


def mend(args: Namespace) -> Iterator[str]:
    from ..writers import mending

    flags = parse_flags(args.reading, [args.labels, args.corrections])
    counts = mending.mend(args.labels, args.corrections, args.out, flags)
    yield say('mended', **counts)
    if any(counts.values()):
        yield say('mended_flatters')
    yield printable(f'Wrote {args.out}')
