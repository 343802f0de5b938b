"""What someone has changed in a file that ``--labelme`` wrote."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..data.names import class_key
from ..files.labelme_shapes import COPY_MARK, PLACE, SEEN, STALE, shapes_of_objects
from ..formats.collector import is_set
from ..geometry.pairs import pairs_in_one_image
from ..geometry.shapes import corners, enclosing
from .labels import Edit, Label

_SAME_PLACE = 0.01  # Pixels.
_SAME_OBJECT = 0.1  # The IoU from which a new shape is an old one that was moved.


def edit_of(before: list[list[Label]], after: list[Label], document: dict[str, Any]) -> Edit:
    """``before`` has the objects under each reading. A label's entry is its shapes."""
    old, shapes = before[0], document['shapes']
    objects = [[shapes[place] for place in places] for places in shapes_of_objects(shapes)]
    after = [_drawn(label, parts) for label, parts in zip(after, objects)]
    if not is_made_from(before, document):
        raise ValueError(STALE)
    partner, moved = _partners(before, after, [parts[0] for parts in objects])
    changed = {}
    for place, new in partner.items():
        label, shape = after[new], objects[new][0]
        flag = (shape.get('flags') or {}).get('difficult')
        if COPY_MARK not in document:
            if 'difficult' in shape and is_set(shape['difficult']) != is_set(flag):
                # One tool edits the key and the other the flag. The one that differs is the edit.
                label = label._replace(difficult=not old[place].difficult)
            if label.outline:  # It was shown as a box.
                moved.add(place)
        is_renamed = class_key(label.name) != class_key(old[place].name)
        if place in moved or is_renamed or label.marks != old[place].marks:
            changed[place] = label
    taken = set(partner.values())
    added = [label for new, label in enumerate(after) if new not in taken]
    removed = frozenset(range(len(old))) - partner.keys()
    return Edit('', (0, 0), added, changed, frozenset(moved), removed)


def _drawn(label: Label, shapes: list[dict[str, Any]]) -> Label:
    """One polygon of four corners is a rotated box."""
    is_quad = isinstance(label.outline, list) and [len(p) for p in label.outline] == [4]
    return label._replace(entry=shapes, outline=None if is_quad else label.outline)


def is_made_from(before: list[list[Label]], document: dict[str, Any]) -> bool:
    """Otherwise what the user has done to the labels since would be undone."""
    if (seen := document.get(SEEN)) is None:
        return True
    flat = [np.ravel(points).astype(float) for _, points, _ in seen]
    quads = [corners(np.resize(points, (1, max(len(points), 4))))[0] for points in flat]
    shown = [
        Label(name, quad, is_set(difficult)) for (name, _, difficult), quad in zip(seen, quads)
    ]
    partner, moved = _partners(before, shown, [{PLACE: place} for place in range(len(shown))])
    pairs = ((before[0][old], shown[new]) for old, new in partner.items())
    are_same = all(
        (class_key(a.name), a.difficult) == (class_key(b.name), b.difficult) for a, b in pairs
    )
    return are_same and not moved and len(partner) == len(shown) == len(before[0])


def _partners(
    before: list[list[Label]], after: list[Label], parts: list[Any]
) -> tuple[dict[int, int], set[int]]:
    """The new label of each old one that is still there, and which of those have moved."""
    old = before[0]
    partner: dict[int, int] = {}
    moved: set[int] = set()
    if not (old and after):
        return partner, moved
    quads = np.array([label.quad for label in after])
    # A shape that says which object it is may have moved any distance.
    places = [part.get(PLACE) for part in parts]
    candidates = [
        (True, False, False, 0, k, new) for new, k in enumerate(places) if k in range(len(old))
    ]
    for labels in before:
        grown = _grown(np.array([label.quad for label in labels]))
        for new, place, iou in zip(
            *pairs_in_one_image(_grown(quads), np.arange(len(after)), grown)
        ):
            gaps = abs(labels[place].quad.reshape(4, 1, 2) - quads[new].reshape(4, 2)).max(axis=2)
            has_moved = max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) > _SAME_PLACE
            was_alarm = 'score' in parts[new] and parts[new]['score'] is not None and has_moved
            if not has_moved or (iou >= _SAME_OBJECT and not was_alarm):
                is_other = class_key(old[place].name) != class_key(after[new].name)
                candidates.append(
                    (has_moved, places[new] != place, is_other, -iou, int(place), int(new))
                )
    taken = set()
    for has_moved, _, _, _, place, new in sorted(candidates):
        if place not in partner and new not in taken:
            partner[place] = new
            taken.add(new)
            if has_moved:
                moved.add(place)
    return partner, moved


def _grown(quads: np.ndarray) -> np.ndarray:
    """The horizontal boxes around them, with a margin, so that points and lines overlap too."""
    return enclosing(quads) + np.array([-1, -1, 1, 1])
