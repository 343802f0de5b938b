"""Reading the command's inputs. Large ones are read in a second process, by the same readers,
while this one loads Numba."""

from __future__ import annotations

import os
import pickle
import re
import sys
from argparse import Namespace
from contextlib import contextmanager, suppress
from functools import partial
from threading import Thread
from typing import Callable, Iterator, List

from ..compiled import core_count
from ..files.source import Source
from ..formats.loading import Inputs, load_models, open_inputs, without_collecting
from ..messages import InputError
from ..options import Options
from ..progress import is_watched
from ..reading_flags import ReadingFlags

Read = Callable[[], List[Inputs]]
LARGE = 2_000_000  # Bytes of results.
_OF_TEXT = '.json', '.txt', '.csv', '.xml'
_OUTLINES = re.compile(rb'(?i)segmentation|masks|geometry|polygon')


@contextmanager
def reading(args: Namespace, options: Options, flags: ReadingFlags) -> Iterator[Read]:
    """Yields what to call for each model's inputs."""

    def load(labels: Source | None, results: list[Source]) -> list[Inputs]:
        cuts = bool(args.hard_negatives)
        pixels = bool(args.labelme) or cuts
        return load_models(labels, results, flags, options, pixels, is_watched(), cuts)

    opened = partial(open_inputs, args.ground_truth, args.predictions, flags)
    labels, results = opened()
    if not _pays_to_fork(results):
        yield partial(load, labels, results)
        return
    with _in_second_process(partial(load, labels, results)) as receive:

        def read() -> list[Inputs]:
            _warm_up(options)
            # Whatever has stopped the other process shows in this one, with its cause.
            return receive() or load(*opened())

        yield read


def _pays_to_fork(results: list[Source]) -> bool:
    """For many boxes. Masks and polygons take longer to hand over than Numba takes to load."""
    # Only Linux forks safely, and a program that calls `main` may have Numba and threads already.
    if sys.platform != 'linux' or core_count() == 1 or 'numba' in sys.modules:
        return False
    if sum(source.size for source in results) < LARGE:
        return False
    files = ((source, file) for source in results for file in source.files)
    source, file = max(files, key=lambda both: both[1].size)
    return file.suffix in _OF_TEXT and not _OUTLINES.search(source.head(file))


def _warm_up(options: Options) -> None:
    """Score one box, which loads the modules and kernels that most runs need."""
    from ..api import evaluate

    box = dict(bboxes=[[0, 0, 1, 1]], labels=[0], scores=[1])
    str(evaluate([box], [box], ['a'], protocol='coco' if options.protocol == 'coco' else None))


@contextmanager
def _in_second_process(read: Read) -> Iterator[Read]:
    """Yields what to call for the answer. That is empty if the process has failed."""
    from multiprocessing import get_context, parent_process

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    def send() -> None:
        received.close()
        Thread(target=end_with_parent, daemon=True).start()
        with suppress(BaseException), sent, without_collecting():
            try:
                answer: list[Inputs] | InputError = read()
            except InputError as error:
                answer = error
            pickle.dump(answer, sent, pickle.HIGHEST_PROTOCOL)

    def receive() -> list[Inputs]:
        try:
            with without_collecting():
                answer = pickle.load(received)
        except (EOFError, pickle.UnpicklingError):
            return []
        if isinstance(answer, InputError):
            raise answer
        return answer

    ends = os.pipe()
    with open(ends[0], 'rb') as received, open(ends[1], 'wb') as sent:
        process = get_context('fork').Process(target=send)
        process.start()
        sent.close()
        try:
            yield receive
        finally:
            process.kill()
            process.join()
