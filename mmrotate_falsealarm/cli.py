"""``falsealarm eval``: a thin door to ``evaluate`` for files."""

from __future__ import annotations

import io
import os
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any, Sequence

from .arguments import parse_arguments
from .options import OPTION_NAMES, InputError, Options, parse_options


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    args = parse_arguments(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack a class name's characters.
        sys.stdout.reconfigure(errors='backslashreplace')
    try:
        return _run(args)
    except (InputError, OSError) as error:
        print(f'falsealarm: error: {error}', file=sys.stderr)
        return 2


def _run(args: Namespace) -> int:
    options = parse_options({name: getattr(args, name) for name in OPTION_NAMES})
    outputs = _outputs(args)
    # Imported late, so that --help and a wrong option answer at once.
    from . import report
    from .evaluation import evaluate_dataset, pack_dataset
    from .formats import load
    from .report.wording import mismatches

    inputs = load(
        args.ground_truth,
        args.predictions,
        classes=args.classes,
        images=args.images,
        image_list=args.image_list,
        unlabelled=args.unlabelled,
        ignore_difficult=args.ignore_difficult,
        merge_patches=options.merge_patches,
        pixels=bool(options.scale_ranges or options.use_legacy_coordinate),
        encoding=args.encoding,
        progress=sys.stderr.isatty(),
    )
    _protect([*inputs.files, *(args.classes or []), args.image_list or ''], outputs)
    options = _as_spelled_in(inputs.classes, options)
    data = pack_dataset(inputs.predictions, inputs.ground_truths, inputs.classes, options)
    result = evaluate_dataset(data, options)

    notes = [*inputs.notes, *mismatches(result)]
    console = sys.stderr if args.json == '-' else sys.stdout
    print(report.format_table(result, notes), file=console)
    if args.json == '-':
        print(report.to_json(result, notes))
    elif args.json:
        report.write_json(result, args.json, notes)
    if args.errors:
        report.write_errors(result, args.errors)
    if args.report:
        title = Path(args.predictions).resolve().name
        report.write_report(result, args.report, title=title, notes=notes)
    if args.plots:
        report.save_plots(result, args.plots)
    for path in (args.json, args.errors, args.report, args.plots):
        if path and path != '-':
            print(f'Wrote {path}', file=console)
    return 1 if result.target and not result.target.met else 0


def _outputs(args: Namespace) -> list[Path]:
    """The files to be written, checked before the work begins."""
    if '-' in (args.errors, args.report, args.plots):
        raise InputError('only --json can go to standard output')
    if (args.errors or '').lower().endswith(('.xls', '.xlsx')):
        raise InputError('--errors writes CSV, which Excel opens: name a .csv file')
    files = [Path(path) for path in (args.json, args.errors, args.report) if path and path != '-']
    if args.plots:
        from .report.plots import plot_files

        files += plot_files(args.plots)
    for path in files:
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if path.is_dir():
            raise InputError(f'{path}: is a folder; name a file to write')
        if not folder.is_dir() or not (os.access(folder, os.W_OK) or path.is_char_device()):
            raise InputError(f'{path}: cannot be written, as {folder} is not a writable folder')
    if len({path.resolve() for path in files}) < len(files):
        raise InputError('two outputs name the same file')
    return files


def _protect(inputs: Sequence[str | Path], outputs: list[Path]) -> None:
    for output in filter(Path.exists, outputs):
        if any(os.path.exists(path) and output.samefile(path) for path in inputs):
            raise InputError(f'{output}: is one of the inputs, and would be replaced')


def _as_spelled_in(classes: list[str], options: Options) -> Options:
    """Class names in options are matched as loosely as those in files."""
    from .formats.names import Finder, class_key

    find = Finder(classes, class_key)
    for name in ('score_thr', 'class_iou_thrs'):
        if isinstance(values := getattr(options, name), dict):
            spelled: Any = {classes[find(k)] if find(k) >= 0 else k: v for k, v in values.items()}
            options = replace(options, **{name: spelled})
    return options
