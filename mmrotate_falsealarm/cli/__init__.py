"""The command, a thin door for files: from the arguments to an exit status."""

from __future__ import annotations

import atexit
import gc
import io
import os
import pickle
import sys
import traceback
from argparse import Namespace
from typing import Any, Sequence, TextIO

from ..files.outputs import forcing
from ..messages import InputError, printable, say
from ..options import parse_options
from .arguments import flags_of, parse_arguments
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
        args = parse_arguments(argv)
        with forcing(getattr(args, 'force', False)):
            return _run(args)
    except (InputError, OSError) as error:
        status, message = BAD_INPUT, f'error: {error}'
    except KeyboardInterrupt:
        status, message = INTERRUPTED, 'interrupted'
    except MemoryError:
        message = 'error: out of memory. Leave out the lowest scores, or score a part.'
        status = FAILED
    except (pickle.UnpicklingError, EOFError):  # Our readers raise InputError, so this is Numba.
        folder = os.environ.get('NUMBA_CACHE_DIR') or os.path.dirname(os.path.dirname(__file__))
        message = f"error: Numba's cache is damaged. Delete the .nbi and .nbc files under {folder}"
        status = FAILED
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        fault = f'{error!r} in {os.path.basename(frame.filename)}, line {frame.lineno}'
        message = f'error: unexpected {fault}. This is a fault in the program; please report it.'
        status = FAILED
    _print(printable(f'falsealarm: {message}'), sys.stderr)
    return status


def _print(text: Any, stream: TextIO) -> None:
    """Print, unless the reader has gone, as ``head`` does."""
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:  # Python would complain again when it flushes the stream at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _run(args: Namespace) -> int:
    if args.command not in ('eval', 'compare'):
        from . import other_commands

        stream = sys.stderr if getattr(args, 'json', None) == '-' else sys.stdout
        for text in getattr(other_commands, args.command)(args):
            _print(text, stream)
        return DONE if getattr(args, 'passes', True) else NOT_MET
    flags = flags_of(args)
    options = parse_options(args.options, flags.encoding, args.command == 'compare')
    check_outputs(args, options)
    # Imported late, so that --help and a wrong option answer at once.
    from ..compiled import on_first_compile
    from .reading import reading

    with reading(args, options, flags) as read:
        from .scoring import score

        with on_first_compile(lambda: _print(say('compiling'), sys.stderr)):
            scored = score(args, options, flags, read())
    console = sys.stderr if uses_stdout(args) else sys.stdout
    for text in write_outputs(args, scored):
        _print(text, console)
    if args.json == '-':
        from ..report.exports import to_json

        _print(to_json(scored.result), sys.stdout)
    return DONE if scored.passes else NOT_MET
