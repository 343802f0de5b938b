"""Where the files of mended labels go."""

from __future__ import annotations

import os
from pathlib import Path, PurePath
from typing import Any, Iterator, Sequence

from ..files.patterns import is_pattern
from ..files.pictures import IMAGE_SUFFIXES
from ..files.source import File, Source
from ..formats.reader import ParsedInput
from ..formats.ultralytics import label_path


class Places:
    """Paths are those among the user's labels, until :meth:`below` gives them in the new folder."""

    def __init__(self, source: Source, truth: ParsedInput, others: Sequence[File]) -> None:
        self._source, self.files = source, [*others, *source.files]
        self._listed: dict[Any, Path] = {}
        if source.path.suffix.lower() in ('.yaml', '.yml'):
            self.files = [file for file in self.files if file.suffix == '.txt']
            self._listed = dict(zip(truth.images.ids, map(label_path, truth.images.paths)))
        paths = [*(file.name for file in self.files), *self._listed.values()]
        self._home = Path(os.path.abspath(source.path))
        if not source.path.is_dir():
            self._home = Path(os.path.commonpath([_folder_of(path) for path in paths]))
        self._folder_by_stem = {file.stem: _folder_of(file.name) for file in source.files}
        self._twins: dict[Path, Path | None] = {}

    def below(self, path: Any) -> str:
        return os.path.relpath(path, self._home)

    def of_new_file(self, img_id: str, suffix: str, image: Path | None) -> Path:
        """``image`` is its file, if that is at hand."""
        if img_id in self._listed:
            return self._listed[img_id]
        if is_pattern(self._source.path):
            return Path(str(self._source.path).replace('*', img_id))
        folders = set(self._folder_by_stem.values())
        folder = image and self._twin(image.parent)
        if not (folder or len(folders) == 1):
            raise ValueError(
                'the labels lie in several folders, and it is not clear in which this image '
                'belongs. Put an empty file of labels there, and run --labelme again'
            )
        return (folder or folders.pop()) / (img_id + suffix)

    def _twin(self, images: Path) -> Path | None:
        """The folder of labels for a folder of images, as the labels of other images show it."""
        if images not in self._twins:
            found = (self._twin_by(top, images) for top in (images, *list(images.parents)[:1]))
            self._twins[images] = next(filter(None, found), None)
        return self._twins[images]

    def _twin_by(self, top: Path, images: Path) -> Path | None:
        """``top`` is the folder of the images, or the one above it."""
        for other in _images_near(top, top != images):
            if folder := self._folder_by_stem.get(other.stem):
                if other.parent == images:
                    return folder
                if other.parent == top:
                    return folder / images.name
                if other.parent.name == folder.name and folder != self._home:
                    return folder.parent / images.name
        return None


def _images_near(folder: Path, with_subfolders: bool) -> Iterator[Path]:
    for pattern in ('*', '*/*') if with_subfolders else ('*',):
        yield from (p for p in folder.glob(pattern) if p.suffix.lower() in IMAGE_SUFFIXES)


def _folder_of(path: Any) -> Path:
    return Path(os.path.abspath(path)).parent


def image_of(correction: File, document: dict[str, Any]) -> tuple[str, Path | None]:
    """The name of the image that a LabelMe file is about, and its file if that is at hand."""
    stated = str(document.get('imagePath') or '').replace('\\', '/')
    path = Path(os.path.realpath(Path(correction.name).parent), stated)
    return PurePath(stated).name, Path(os.path.normpath(path)) if os.path.isfile(path) else None
