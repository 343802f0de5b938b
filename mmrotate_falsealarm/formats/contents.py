"""What a reader found in one input, in the same shape whatever the format."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from ..options import InputError
from .names import Finder, class_key
from .source import Source, TextFile

MAX_CLASSES = 100_000
_NOT_IMAGES = ('classes', 'readme')


@dataclass
class Contents:
    """Labels, or predictions if there are ``scores``. :meth:`records` suits ``evaluate``."""

    format: str
    ids: list[Any]  # Every image that the input names, with or without boxes.
    image: np.ndarray  # (n,) each box's position in `ids`
    boxes: np.ndarray  # (n, 4 | 5 | 8)
    labels: np.ndarray  # (n,)
    classes: list[str] | None = None  # What the labels stand for, where the format says.
    scores: np.ndarray | None = None
    ignored: np.ndarray | None = None
    normalised: bool = False  # Coordinates are shares of the image's width and height.
    file_names: list[Any] | None = None  # Of the images, where they are known.
    category_ids: list[Any] | None = None  # COCO's number for each of `classes`.
    notes: list[str] = field(default_factory=list)

    def take(self, rows: np.ndarray) -> Contents:
        """Some of the boxes."""
        columns = ('image', 'boxes', 'labels', 'scores', 'ignored')
        present = {name: getattr(self, name) for name in columns}
        return replace(self, **{k: v[rows] for k, v in present.items() if v is not None})

    def labelled_as(self, classes: Sequence[str]) -> Contents:
        """With labels that follow another class list; -1 for a class that it lacks."""
        labels = self.labels
        if self.classes is not None:
            find = Finder(classes, class_key)
            labels = np.array([*map(find, self.classes), -1])[labels]
        return replace(self, labels=labels, classes=list(classes))

    def records(self) -> list[dict[str, Any]]:
        """One dict for each image."""
        records: list[dict[str, Any]] = [{'img_id': img_id} for img_id in self.ids]
        ignored = np.zeros(len(self.image), bool) if self.ignored is None else self.ignored
        for suffix, chosen in (('', ~ignored), ('_ignore', ignored)):
            rows = np.flatnonzero(chosen)
            if suffix and len(rows) == 0:
                break
            rows = rows[np.argsort(self.image[rows], kind='stable')]
            edges = self.image[rows].searchsorted(np.arange(len(records) + 1)).tolist()
            columns = {'bboxes': self.boxes, 'labels': self.labels, 'scores': self.scores}
            for name, column in columns.items():
                if column is not None:
                    ordered = column.take(rows, axis=0)
                    for record, start, stop in zip(records, edges, edges[1:]):
                        record[name + suffix] = ordered[start:stop]
        return records


def number_ids(ids: Sequence[Any], known: dict[Any, int]) -> np.ndarray:
    """Each id's number in ``known``, which gains the new ones."""
    for img_id in dict.fromkeys(ids):
        known.setdefault(img_id, len(known))
    return np.fromiter(map(known.__getitem__, ids), np.int32, len(ids))


def image_files(source: Source) -> list[TextFile]:
    """The files of a format that has one for each image."""
    files: dict[str, TextFile] = {}
    for file in source.files:
        if file.stem.lower() not in _NOT_IMAGES and files.setdefault(file.stem, file) is not file:
            raise InputError(
                f'{files[file.stem].name} and {file.name} are both for the image {file.stem!r}'
            )
    return list(files.values())


def paths_by_stem(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """The files with these extensions in a folder and below it; the nearest wins a name."""
    if not folder.is_dir():
        raise InputError(f'{folder}: no such folder')
    paths = (path for path in folder.rglob('[!.]*') if path.suffix.lower() in suffixes)
    return {path.stem: path for path in sorted(paths, key=lambda p: (-len(p.parts), p))}
