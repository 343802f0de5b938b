"""Each flag that says how files are read, declared once for the command and ``formats.load``."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from . import option_types as t
from .options import Declaration, declarations, option

ANGLE_UNITS = {'radians': 1.0, 'degrees': math.pi / 180, 'degrees-ccw': -math.pi / 180}


def _flag(default: Any, option_type: t.OptionType, help: str) -> Any:
    return option(default, option_type, 'reading', help)


@dataclass(frozen=True)
class ReadingFlags:
    """``docs/command.md`` explains each."""

    classes: Any = _flag(None, t.text('plane,ship or data.yaml', many=True), 'in label order')
    category_ids: str | None = _flag(
        None, t.one_of('coco', 'from-0', 'from-1'), "what the results' class numbers are"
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
    encoding: str = _flag('utf-8', t.text('gbk'), 'of the text files (utf-8)')
    as_in_training: bool = _flag(False, t.FLAG, "read the labels as the hosts' data loaders do")


READING_FLAGS: dict[str, Declaration] = declarations(ReadingFlags)
