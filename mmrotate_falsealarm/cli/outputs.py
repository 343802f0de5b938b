"""The files that the command writes: checked before the work begins, and written after it."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Iterator

from .. import report
from ..files.geo import require_rasterio
from ..files.outputs import check_folder, check_new_folder, check_output, is_stream
from ..messages import InputError, Note
from ..options import Options
from ..report import file_kinds

if TYPE_CHECKING:
    from .scoring import Scored

_FILES = {
    'json': file_kinds.JSON,
    'table': file_kinds.TABLE,
    'errors': file_kinds.ERRORS,
    'matches': file_kinds.MATCHES,
    'report': file_kinds.PAGE,
}
_FOLDERS = ('plots', 'draw', 'labelme', 'hard_negatives')


def _files(args: Namespace) -> list[tuple[Path, file_kinds.FileKind]]:
    kinds = {**_FILES, 'errors': file_kinds.of_errors(args.errors or '')}
    named = [(getattr(args, name), kind) for name, kind in kinds.items()]
    named += (
        [(path, file_kinds.PLOT) for path in file_kinds.plot_files(args.plots)]
        if args.plots
        else []
    )
    return [(Path(path), kind) for path, kind in named if path and path != '-']


def check_outputs(args: Namespace, options: Options) -> None:
    if any(getattr(args, name) == '-' for name in (*_FILES, *_FOLDERS) if name != 'json'):
        raise InputError(
            'only --json can go to standard output as -; for the others, name /dev/stdout'
        )
    files = _files(args)
    on_disk = [path.resolve() for path, _ in files if not is_stream(path)]
    if len(set(on_disk)) < len(on_disk):
        raise InputError('two outputs name the same file')
    inputs = [
        Path(os.path.realpath(path)) for path in (args.ground_truth, *args.predictions) if path
    ]
    for path, kind in files:
        real = Path(os.path.realpath(path))
        # An empty file among labels stands for an image without objects.
        is_label = real.suffix.lower() == '.txt' and any(
            folder in real.parents for folder in inputs
        )
        if (real in inputs and real.is_file()) or is_label:
            raise InputError(f'{path}: is one of the inputs, or would be read as one')
        check_output(path, kind)
    for name in _FOLDERS:
        if getattr(args, name):
            check_folder(getattr(args, name))
    if args.draw and args.images:
        drawings = Path(args.draw).resolve()
        if Path(args.images).resolve() in (drawings, *drawings.parents):
            raise InputError(
                f'{args.draw}: is in the folder of the images, where a later run would take the '
                'pictures for images. Draw into another folder.'
            )
    if args.table:
        from ..report.table_files import check_table_path

        check_table_path(args.table)
    _check_remedies(args, options)


def _check_remedies(args: Namespace, options: Options) -> None:
    if args.labelme or args.hard_negatives:
        from ..report.labelme import check_all_labels_kept

        check_all_labels_kept(options)
        if args.as_in_training:
            raise InputError('--as-in-training changes the labels: write them in a run without it')
    if args.hard_negatives:
        inputs = (args.ground_truth, args.images, *args.predictions)
        check_new_folder(args.hard_negatives, *filter(None, inputs))
    if args.patch_size < 32:  # A smaller number in a patch's name would be read as a scale.
        raise InputError('--patch-size must be 32 pixels or more')
    if file_kinds.of_errors(args.errors or '') is file_kinds.MAP:
        require_rasterio()


def uses_stdout(args: Namespace) -> bool:
    """Whether an output goes there, so that the table must not."""
    streams = ('-', '/dev/stdout', '/dev/fd/1', '/proc/self/fd/1')
    return any(getattr(args, name) in streams for name in _FILES)


def write_outputs(args: Namespace, scored: Scored) -> Iterator[str | Note]:
    """Write each output, and yield what the user should be told."""
    result, notes = scored.result, scored.notes
    last = getattr(result, 'b', result)  # The one model that some outputs are about.
    if args.json and args.json != '-':
        report.write_json(result, args.json, notes)
    if args.table:
        report.write_table(result, args.table)
    if args.errors:
        report.write_errors(result, args.errors)
    if args.matches:
        report.write_matches(last, args.matches)
    if args.report:
        from ..report.results import models_of

        title = args.title or ', '.join(map(str, models_of(result)))
        report.write_report(result, args.report, title=title, notes=notes)
    if args.plots:
        report.save_plots(result, args.plots)
    if args.labelme:
        yield from report.write_labelme(last, args.labelme, args.rotation_shapes)
    if args.hard_negatives:
        from ..report.results import evaluation_of
        from .remedies import hard_negatives

        yield hard_negatives(args, evaluation_of(last), scored.inputs)
    if args.draw:
        yield from report.draw_errors(last, args.draw, progress=sys.stderr.isatty())
    for path in (getattr(args, name) for name in (*_FILES, *_FOLDERS)):
        if path and path != '-' and not is_stream(path):
            yield f'Wrote {path}'
