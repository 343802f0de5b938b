"""The command ``mend``, and the flag ``--hard-negatives``."""

from __future__ import annotations

from argparse import Namespace
from typing import Iterator

from ..formats.editing import Original
from ..formats.hard_negatives import write_hard_negatives
from ..formats.loading import Inputs
from ..formats.mending import mend as mend_labels
from ..messages import Note, printable, say
from ..reading_flags import parse_flags
from ..report.labelme import check_all_labels_kept
from ..stats.evaluation import Evaluation


def mend(args: Namespace) -> Iterator[str]:
    flags = parse_flags(args.reading, [args.labels, args.corrections])
    yield say('mended', **mend_labels(args.labels, args.corrections, args.out, flags))
    yield printable(f'Wrote {args.out}')


def hard_negatives(args: Namespace, evaluation: Evaluation, inputs: Inputs) -> Note:
    check_all_labels_kept(evaluation.options, evaluation.data.has_masks)
    truth, is_rotated = inputs.truth, inputs.truth.has_rotated_rows
    is_writable = truth.edited_as and not (truth.edited_as == 'voc' and is_rotated)
    kind = str(truth.edited_as) if is_writable else 'dota' if is_rotated else 'coco'
    original = Original(inputs.sources[0], evaluation.classes, is_rotated)
    categories = truth.categories or dict(enumerate(evaluation.classes, 1))
    how = args.patch_size, kind, original, categories
    return write_hard_negatives(evaluation, args.hard_negatives, *how)
