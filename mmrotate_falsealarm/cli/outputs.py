"""The files that the command writes: checked before the work begins, and written after it."""

from __future__ import annotations

import os
from argparse import Namespace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, NamedTuple

from .. import report
from ..files import kinds
from ..files.geo import require_rasterio
from ..files.outputs import (
    FileKind,
    check_folder,
    check_new_folder,
    check_output,
    is_foreign,
    is_stream,
    lies_in,
)
from ..messages import InputError, Note, printable
from ..options import FILE_OPTIONS, Options, check_all_labels_kept
from ..progress import is_watched

if TYPE_CHECKING:
    from ..formats.loading import Inputs
    from ..results import AnyResult, Result


class Scored(NamedTuple):
    result: AnyResult
    last: Result  # The one model that some outputs are about.
    title: str
    text: str
    passes: bool
    inputs: Inputs  # Of that model.


class Output(NamedTuple):
    metavar: str
    help: str
    writer: str  # In `report`.
    kind: FileKind | None = None  # Of its file. The others are folders.
    takes_two: bool = False  # Otherwise, in a comparison, it is about B.
    takes: tuple[str, ...] = ()  # What else the writer is given.


OUTPUTS = {
    'json': Output(
        'FILE.json', 'all figures; - is standard output', 'write_json', kinds.JSON, True
    ),
    'table': Output(
        'FILE.md|.tex|.csv', 'the tables, for a paper', 'write_table', kinds.TABLE, True
    ),
    'errors': Output(
        'FILE.csv|.geojson', 'each error, or each change', 'write_errors', kinds.ERRORS, True
    ),
    'matches': Output('FILE.csv', 'each object and detection', 'write_matches', kinds.MATCHES),
    'report': Output(
        'FILE.html', 'a page with plots and pictures', 'write_report', kinds.PAGE, True, ('title',)
    ),
    'plots': Output('DIR', 'the plots as PNG and PDF', 'save_plots', takes_two=True),
    'labelme': Output(
        'DIR',
        'a LabelMe file for each image with an error',
        'write_labelme',
        takes=('rotation_shapes',),
    ),
    'hard_negatives': Output(
        'DIR',
        'training patches around false alarms',
        'write_hard_negatives',
        takes=('patch_size', 'inputs'),
    ),
    'draw': Output(
        'DIR', 'a picture of each image with an error', 'draw_errors', takes=('progress',)
    ),
}


def _asked(args: Namespace) -> list[tuple[str, Output]]:
    """Each path with its output. The JSON that is printed needs no file."""
    named = [(getattr(args, name), output) for name, output in OUTPUTS.items()]
    return [(path, output) for path, output in named if path and path != '-']


def _files(args: Namespace) -> list[tuple[Path, FileKind]]:
    named = [(Path(path), output.kind) for path, output in _asked(args)]
    files = [(path, kinds.settled(kind, path)) for path, kind in named if kind]
    plots = kinds.plot_files(args.plots) if args.plots else []
    return files + [(path, kinds.PLOT) for path in plots]


def check_outputs(args: Namespace, options: Options) -> None:
    if any(getattr(args, name) == '-' for name in OUTPUTS if name != 'json'):
        raise InputError(
            'only --json can go to standard output as -; for the others, name /dev/stdout'
        )
    files = _files(args)
    on_disk = [path.resolve() for path, _ in files if not is_stream(path)]
    if len(set(on_disk)) < len(on_disk):
        raise InputError('two outputs name the same file')
    named = [args.options[name] for name in FILE_OPTIONS]
    refuse_inputs(args, [args.ground_truth, *args.predictions, *named, *args.reading.values()])
    for path, kind in files:
        check_output(path, kind)
    for folder, output in _asked(args):
        if not output.kind:
            check_folder(folder)
    if args.draw and args.images and lies_in(args.draw, args.images):
        raise InputError(
            f'{args.draw}: is in the folder of the images, where a later run would take the '
            'pictures for images. Draw into another folder.'
        )
    if kinds.MAP in dict(files).values():
        require_rasterio()
    if args.labelme or args.hard_negatives:
        check_all_labels_kept(options, bool(args.labelme))
        if args.as_in_training:
            raise InputError('--as-in-training changes the labels: write them in a run without it')
    if args.hard_negatives:
        check_new_folder(args.hard_negatives)
    if args.patch_size < 32:  # A smaller number in a patch's name would be read as a scale.
        raise InputError('--patch-size must be 32 pixels or more')


def refuse_inputs(args: Namespace, given: list[Any]) -> None:
    """Not even ``--force`` replaces a file that is read. ``given`` has paths among other values."""
    listed = (value if isinstance(value, list) else [value] for value in given)
    inputs = [path for path in chain(*listed) if isinstance(path, str) and os.path.exists(path)]
    for path, kind in _files(args):
        # An empty file among labels stands for an image without objects.
        could_be_read = path.resolve().suffix.lower() == '.txt' or is_foreign(path, kind)
        if could_be_read and any(lies_in(path, other) for other in inputs):
            raise InputError(f'{path}: is one of the inputs, or would be read as one')


def uses_stdout(args: Namespace) -> bool:
    """Whether an output goes there, so that the table must not."""
    streams = ('-', '/dev/stdout', '/dev/fd/1', '/proc/self/fd/1')
    return any(getattr(args, name) in streams for name in OUTPUTS)


def write_outputs(args: Namespace, scored: Scored) -> Iterator[str]:
    """Write each output, and yield what is printed. A file that is refused leaves no figures."""
    known = {**vars(args), **scored._asdict(), 'progress': is_watched()}

    def write(path: str, output: Output) -> list[Note] | None:
        result = scored.result if output.takes_two else scored.last
        return getattr(report, output.writer)(result, path, **{k: known[k] for k in output.takes})

    for path, output in _asked(args):
        if output.kind:
            write(path, output)
    yield scored.text
    for path, output in _asked(args):
        notes = [] if output.kind else write(path, output)
        yield from (printable(str(sentence)) for sentence in notes or ())
        if not is_stream(path):
            yield printable(f'Wrote {path}')
