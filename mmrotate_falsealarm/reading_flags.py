"""Each flag that says how files are read, declared once for the command and ``formats.load``."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from functools import partial
from typing import Any, Mapping, Sequence

from . import option_types as t
from .files.source import for_input
from .messages import InputError, some
from .options import Declaration, checked_values, declarations, option

ANGLE_UNITS = {'radians': 1.0, 'degrees': math.pi / 180, 'degrees-ccw': -math.pi / 180}


_flag = partial(option, 'reading')


@dataclass(frozen=True)
class ReadingFlags:
    """``docs/command.md`` explains each."""

    classes: Any = _flag(None, t.text('plane,ship or data.yaml', many=True), 'in label order')
    category_ids: str | None = _flag(
        None, t.one_of('coco', 'from-0', 'from-1', 'names'), "what the results' class numbers are"
    )
    angles: str = _flag('radians', t.one_of(*ANGLE_UNITS), 'of five-number boxes (radians)')
    normalised: bool = _flag(False, t.FLAG, 'small coordinates are shares of the image')
    images: Any = _flag(None, t.text('val/images'), 'for sizes, empty images and pictures')
    image_list: Any = _flag(None, t.text('images.txt'), "the order of a 0.3.x pickle's images")
    split: str = _flag('val', t.text('test'), 'of a data.yaml (val)')
    unlabelled: str | None = _flag(
        None, t.one_of('skip', 'background'), 'what to do about images without labels'
    )
    ignore_difficult: bool = _flag(False, t.FLAG, 'as the DOTA v1.0 benchmark does')
    format: Any = _flag(None, t.FORMAT_NAMES, 'what an input is, where that is not recognised')
    columns: Any = _flag(None, t.ROLES, 'the role of each column of a table, with - to skip one')
    encoding: Any = _flag(None, t.ENCODINGS, 'of the text files, or of one input (utf-8)')
    mask_values: Any = _flag(None, t.MASK_VALUES, 'what each value in a mask is')
    mask_thr: float | None = _flag(None, t.IOU, 'the share of white from which grey is an object')
    frame_offset: int | None = _flag(None, t.OFFSET, "what to add to the results' frame numbers")
    as_in_training: bool = _flag(False, t.FLAG, "read the labels as the hosts' data loaders do")


BY_INPUT = ('format', 'columns', 'encoding', 'mask_values')  # These take INPUT=VALUE.
READING_FLAGS: dict[str, Declaration] = declarations(ReadingFlags)


def parse_flags(given: Mapping[str, Any], inputs: Sequence[Any]) -> ReadingFlags:
    """``inputs`` are the paths that ``INPUT=`` may name, beside those among the flags."""
    unset: dict[str, Any] = {name: {} for name in BY_INPUT}
    flags = ReadingFlags(**{**unset, **checked_values(given, READING_FLAGS)})
    listed = [
        entry if isinstance(entry, list) else [entry]
        for entry in (*inputs, flags.classes, flags.image_list)
    ]
    paths = [path for entry in listed for path in entry if isinstance(path, (str, os.PathLike))]
    for name in BY_INPUT:
        for key in getattr(flags, name).keys() - {'*'}:
            if not any(for_input({key: True}, path) for path in paths):
                raise InputError(
                    f'--{name.replace("_", "-")}: {key} is not one of the inputs ({some(paths)})'
                )
    return flags
