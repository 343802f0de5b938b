"""The ``results.pkl`` of ``tools/test.py --out``, from MMRotate and MMDetection, old and new."""

from __future__ import annotations

from typing import Any, Sequence

from ..data.names import stem_of
from ..data.packing import pack_predictions
from ..data.samples import Sample, ensure_ids, from_class_arrays, scale_factors_of, sides_of
from ..files.source import Source
from ..messages import InputError
from .reader import EITHER, RESULTS, Format, ParsedInput, Reading
from .unpickle import unpickle


def _read(source: Source, reading: Reading) -> ParsedInput:
    with source.files[0].open() as stream:
        entries = unpickle(stream, source.path)
    source.on_read(source.files[0], source.size)
    try:
        if not isinstance(entries, (list, tuple)) or not entries:
            raise InputError('expected a list with one entry for each image')
        are_samples = all(isinstance(entry, dict) for entry in entries)
        predictions = _from_samples(entries, reading) if are_samples else None
        if reading.holds == RESULTS:
            return predictions or _from_class_arrays(entries, reading)
        if predictions is None or predictions.truth is None:
            raise InputError(
                'holds no ground truth. Give the labels first: falsealarm eval GT PRED'
            )
        return predictions.truth
    except InputError as error:
        raise InputError(f'{source.path}: {error}') from None
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f'{source.path}: not the results of a detector ({error})') from None


def _from_samples(entries: Sequence[dict[str, Any]], reading: Reading) -> ParsedInput:
    samples = [Sample(entry, list, true_masks=bool(reading.masks)) for entry in entries]
    ensure_ids(samples)
    truth, predictions = sides_of(samples, reading.classes)
    factors = scale_factors_of(samples)
    labels = ParsedInput(truth.images, truth.boxes, scale_factors=factors) if truth else None
    return ParsedInput(predictions.images, predictions.boxes, lists_tested=True, truth=labels)


def _from_class_arrays(entries: Sequence[Any], reading: Reading) -> ParsedInput:
    classes, image_list = reading.classes, reading.image_list
    records = [from_class_arrays(e, k, True) for k, e in enumerate(entries)]
    count = min(record['classes'] for record in records)
    if count < len(classes or ()):
        raise InputError(f'the results have {count} classes, but {len(classes or ())} are named')
    if image_list is None:
        raise InputError(
            "a 0.3.x pickle does not name its images, and their order is the data set's own. "
            'Give that order with --image-list; docs/command.md has the lines that print it.'
        )
    if len(image_list) != len(entries):
        raise InputError(
            f'holds {len(entries)} images, but --image-list names {len(image_list)}. Print the '
            'list from the config used for the test: by default, empty images are left out.'
        )
    predictions = pack_predictions(
        [{**record, 'img_id': stem_of(name)} for record, name in zip(records, image_list)]
    )
    return ParsedInput(predictions.images, predictions.boxes, lists_tested=True, by_order=True)


FORMAT = Format(
    'pickle',
    ('pickle',),
    EITHER,
    ('.pkl', '.pickle'),
    lambda source: EITHER if len(source.files) == 1 else None,
    _read,
)
