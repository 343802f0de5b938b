"""Running the command: from the arguments to an exit status."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
import traceback
from argparse import Namespace
from typing import Any, Sequence, TextIO

from ..messages import InputError, printable, warning
from ..options import parse_options
from .arguments import READING, parse_arguments
from .outputs import check_outputs, uses_stdout, write_outputs

DONE, NOT_MET, BAD_INPUT, FAILED, INTERRUPTED = 0, 1, 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status. Python's own for a crash would be NOT_MET."""
    # Loading Numba and the files makes many objects and little garbage, so look for it seldom.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack a class name's characters.
        sys.stdout.reconfigure(errors='backslashreplace')
    try:
        return _run(parse_arguments(argv))
    except (InputError, OSError) as error:
        status, message = BAD_INPUT, f'error: {error}'
    except KeyboardInterrupt:
        status, message = INTERRUPTED, 'interrupted'
    except MemoryError:
        status, message = (
            FAILED,
            'error: out of memory. Leave out the lowest scores, or score a part.',
        )
    except Exception as error:
        status, message = FAILED, f'error: {_describe(error)}'
    _print(printable(f'falsealarm: {message}'), sys.stderr)
    return status


def _describe(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    if any(
        frame.filename.endswith(os.path.join('numba', 'core', 'caching.py')) for frame in frames
    ):
        folder = os.environ.get('NUMBA_CACHE_DIR') or os.path.dirname(os.path.dirname(__file__))
        return f"Numba's cache is damaged. Delete the .nbi and .nbc files under {folder}"
    place = f'{os.path.basename(frames[-1].filename)}, line {frames[-1].lineno}'
    return f'unexpected {error!r} in {place}. This is a fault in the program; please report it.'


def _print(text: Any, stream: TextIO) -> None:
    """Print, unless the reader has gone, as ``head`` does."""
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:  # Python would complain again when it flushes the stream at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _run(args: Namespace) -> int:
    options = parse_options(args.options, args.encoding)
    check_outputs(args, options)
    # Imported late, so that --help and a wrong option answer at once.
    from ..crosscheck import gaps, other_reading
    from ..data.selection import needs_pixels
    from ..evaluation import compare_datasets, evaluate_dataset
    from ..formats.loading import load_models
    from ..report.exports import to_json
    from ..report.text import format_comparison, format_table

    models = load_models(
        args.ground_truth,
        args.predictions,
        **{name: getattr(args, name) for name in READING},
        merge_patches=options.merge_patches,
        protocol=options.protocol,
        pixels=needs_pixels(options) or bool(args.labelme),
        progress=sys.stderr.isatty(),
    )
    datasets, notes = [inputs.dataset(options) for inputs in models], list(models[0].notes)
    for inputs, data, path in zip(models, datasets, () if args.trust_inputs else args.predictions):
        if (
            doubt := other_reading(data, options, inputs.doubts)
        ) and doubt.code != 'classes_swapped':
            raise InputError(
                f'{path}: {doubt} If the files are right as they are, add --trust-inputs.'
            )
        notes += [doubt] if doubt else []

    if args.command == 'compare':
        outcome: Any = compare_datasets(datasets[0], datasets[1], options, args.trust_inputs)
        results = [outcome.a, outcome.b]
    else:
        outcome = evaluate_dataset(datasets[0], options)
        results = [outcome]
    for name, inputs, result in zip('AB', models, results):
        own = gaps(result, inputs.absent_classes)
        notes += (
            [warning('of_class', name=name, text=gap) for gap in own] if len(results) > 1 else own
        )

    console = sys.stderr if uses_stdout(args) else sys.stdout
    _print((format_comparison if len(results) > 1 else format_table)(outcome, notes), console)
    if args.json == '-':
        _print(to_json(outcome, notes), sys.stdout)
    sources = list(dict.fromkeys(source for inputs in models for source in inputs.sources))
    for line in write_outputs(args, outcome, results[-1], notes, sources):
        _print(printable(str(line)), console)
    is_worse = getattr(args, 'fail_if_worse', False) and any(
        own['verdict'] == 'worse' for own in outcome.differences.values()
    )
    return NOT_MET if is_worse or not results[-1].limits_met else DONE
