"""The ``results.pkl`` of ``tools/test.py --out``, from MMRotate 1.x and 0.3.4."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from ..boxes import index_by_id, pack_detections, pack_objects
from ..options import InputError
from ..samples import Sample, ensure_ids
from .contents import MAX_CLASSES, Contents
from .names import stem_of
from .source import SourceLike, as_source
from .unpickle import Array, unpickle


def read_pickle(
    source: SourceLike,
    classes: Sequence[str] | None = None,
    *,
    image_list: Sequence[str] | None = None,
) -> tuple[Contents, Contents | None]:
    """Read the predictions and, if the file holds it, the ground truth. None of its code runs.

    Args:
        image_list: For 0.3.4, which saves no ids: the images in the data set's order.
    """
    source = as_source(source, 'utf-8')
    with source.files[0].open() as stream:
        entries = unpickle(stream, source.path)
    source.on_read(source.size)
    try:
        if not isinstance(entries, (list, tuple)) or not entries:
            raise InputError('expected a list with one entry for each image')
        if all(isinstance(entry, dict) for entry in entries):
            if image_list is not None:
                raise InputError('names its own images; --image-list is for 0.3.4 pickles')
            return _from_samples(entries, classes)
        return _from_class_arrays(entries, classes, image_list), None
    except InputError as error:
        raise InputError(f'{source.path}: {error}') from None
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f'{source.path}: not the results of a detector ({error})') from None


def _from_samples(
    entries: Sequence[dict[str, Any]], classes: Sequence[str] | None
) -> tuple[Contents, Contents | None]:
    samples = [Sample(entry) for entry in entries]
    ensure_ids(samples)
    predictions = _predictions('MMRotate 1.x pickle', [sample.prediction for sample in samples])
    if not all(sample.truth for sample in samples):
        return predictions, None
    by_id = index_by_id([sample.truth for sample in samples], 'ground truth')
    image, boxes, labels, ignored = pack_objects(by_id, len(classes) if classes else MAX_CLASSES)
    paths = [truth['img_path'] for truth in by_id.values()]
    paths = [path if isinstance(path, str) else None for path in paths]
    return predictions, Contents(
        predictions.format, list(by_id), image, boxes, labels, ignored=ignored, file_names=paths
    )


def _from_class_arrays(
    entries: Sequence[Any], classes: Sequence[str] | None, image_list: Sequence[str] | None
) -> Contents:
    records = []
    for number, entry in enumerate(entries):
        if isinstance(entry, tuple) and entry and isinstance(entry[0], list):
            entry = entry[0]  # (boxes, masks)
        if not isinstance(entry, (list, tuple)) or not all(isinstance(a, Array) for a in entry):
            raise InputError(f'entry {number}: expected one array of boxes for each class')
        if classes and len(entry) < len(classes):
            raise InputError(f'holds {len(entry)} classes, but --classes names {len(classes)}')
        arrays = [np.asarray(array) for array in entry]
        rows = np.concatenate([array for array in arrays if array.size] or [np.empty((0, 6))])
        if rows.ndim != 2:
            raise InputError(f'entry {number}: expected rows of a box and a score')
        labels = np.repeat(np.arange(len(arrays)), [len(array) for array in arrays])
        records.append({'bboxes': rows[:, :-1], 'scores': rows[:, -1], 'labels': labels})
    if image_list is None:
        raise InputError(
            "a 0.3.4 pickle does not name its images, and their order is the data set's own. "
            'Give that order with --image-list; docs/command.md has the lines that print it.'
        )
    if len(image_list) != len(entries):
        raise InputError(
            f'holds {len(entries)} images, but --image-list names {len(image_list)}. Print the '
            'list from the config used for the test: by default, empty images are left out.'
        )
    named = [{**record, 'img_id': stem_of(name)} for record, name in zip(records, image_list)]
    return _predictions('MMRotate 0.3.4 pickle', named)


def _predictions(format_name: str, records: list[dict[str, Any]]) -> Contents:
    by_id = index_by_id(records, 'images')
    (image, boxes, labels, scores), left_out = pack_detections(by_id, MAX_CLASSES)
    notes = [f'Left out {left_out} predictions with a negative or huge label.'] if left_out else []
    return Contents(format_name, list(by_id), image, boxes, labels, scores=scores, notes=notes)
