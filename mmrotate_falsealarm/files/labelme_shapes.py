"""What the writer of LabelMe files and ``mend`` both know about their shapes."""

from __future__ import annotations

import zlib
from typing import Any, Sequence

LINES = ('line', 'linestrip')
ERROR_FLAGS = ('miss', 'false_alarm')
# Keys of our own, which both tools keep.
COPY_MARK = 'falsealarm_copy'  # Of a file that began as the user's own: the checksum of that one.
SEEN = 'falsealarm_seen'  # Each object as it was scored: its class, corners and difficulty.
IMAGE = 'falsealarm_image'  # Its id, since two images may have one name.
PLACE = 'falsealarm_place'  # Of a shape: its object's place in that list.
STALE = (
    'this was made from other labels than those that are given now, and mending would undo their '
    'changes. Give the labels and the --classes that were scored, or use a new --labelme folder.'
)


def checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors='replace'))


def is_undecided(shape: dict[str, Any]) -> bool:
    """A false alarm that nobody has made a label."""
    return bool((shape.get('flags') or {}).get('false_alarm'))


def shapes_of_objects(
    shapes: Sequence[dict[str, Any]], with_lines: bool = False
) -> list[list[int]]:
    """For each object, in the reader's order, the places of its shapes."""
    objects: dict[Any, list[int]] = {}
    for place, shape in enumerate(shapes):
        label, group = str(shape['label']), shape.get('group_id')
        is_line = shape.get('shape_type') in LINES and not with_lines
        if not (is_line or label == '_background_' or is_undecided(shape)):
            is_alone = group is None or label == '__ignore__'
            objects.setdefault(place if is_alone else (label, str(group)), []).append(place)
    return list(objects.values())
