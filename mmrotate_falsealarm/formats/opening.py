"""Which files of a folder or zip hold the data."""

from __future__ import annotations

import os

from ..files.source import File, Source, SourceLike, as_source

# Where a folder has as many files of one kind as of another, the earlier kind is read.
_DATA_SUFFIXES = ('.txt', '.xml', '.json', '.csv', '.tsv', '.pkl', '.pickle')
_NOT_DATA = ('classes', 'readme', 'license', 'predefined_classes')


def opened(path: SourceLike, encoding: str) -> Source:
    """An input with its files settled: of a folder, those of the kind that it has most of."""
    source = as_source(path, encoding)
    files = source.files
    if not source.is_single:
        files = [
            file for file in _of_a_run(source) if file.stem.lower().split('.')[0] not in _NOT_DATA
        ]
        kinds = ([file for file in files if file.suffix == suffix] for suffix in _DATA_SUFFIXES)
        files = max(kinds, key=len)
    source.keep(files)
    return source


def _of_a_run(source: Source) -> list[File]:
    """The folder of an Ultralytics run has its results beside plots, settings and logs."""
    results, labels = (
        os.path.normpath(source.path / own) for own in ('predictions.json', 'labels')
    )
    named = [(os.path.normpath(file.name), file) for file in source.files]
    saved = [file for name, file in named if name == results]
    in_labels = [file for name, file in named if name.startswith(labels + os.sep)]
    return saved or in_labels or source.files


def is_empty_run(source: Source) -> bool:
    """Whether this is what YOLO leaves when it detects nothing: an empty folder."""
    folders = source.path, source.path / 'labels'
    return any(folder.is_dir() and not any(folder.glob('[!.]*')) for folder in folders)
