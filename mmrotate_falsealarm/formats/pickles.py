"""The ``results.pkl`` of ``tools/test.py --out``, from MMRotate and MMDetection, old and new."""

from __future__ import annotations

from typing import Any, Sequence

from ..data.names import MAX_CLASSES, stem_of
from ..data.records import pack_ground_truths, pack_predictions
from ..data.samples import Sample, ensure_ids, from_class_arrays, images_of, scale_factors_of
from ..files.source import Source, SourceLike
from ..messages import InputError
from .contents import EITHER, RESULTS, Contents, Format, Reading
from .opening import opened
from .unpickle import unpickle


def read_pickle(
    source: SourceLike,
    classes: Sequence[str] | None = None,
    *,
    image_list: Sequence[str] | None = None,
) -> tuple[Contents, Contents | None]:
    """Read the predictions and, if the file holds it, the ground truth. None of its code runs.

    Args:
        image_list: For MMRotate 0.3.x, which saves no ids: the images in the data set's order.
    """
    found = _read(opened(source, 'utf-8'), Reading(RESULTS, classes, image_list=image_list))
    return found, found.own_truth


def _read(source: Source, reading: Reading) -> Contents:
    with source.files[0].open() as stream:
        entries = unpickle(stream, source.path)
    source.on_read(source.size)
    try:
        if not isinstance(entries, (list, tuple)) or not entries:
            raise InputError('expected a list with one entry for each image')
        are_samples = all(isinstance(entry, dict) for entry in entries)
        found = _from_samples(entries, reading.classes) if are_samples else None
        if reading.holds == RESULTS:
            return found or _from_class_arrays(entries, reading.classes, reading.image_list)
        if found is None or found.own_truth is None:
            raise InputError(
                'holds no ground truth. Give the labels first: falsealarm eval GT PRED'
            )
        return found.own_truth
    except InputError as error:
        raise InputError(f'{source.path}: {error}') from None
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f'{source.path}: not the results of a detector ({error})') from None


def _from_samples(entries: Sequence[dict[str, Any]], classes: Sequence[str] | None) -> Contents:
    samples = [Sample(entry) for entry in entries]
    ensure_ids(samples)
    images, truth = images_of(samples), None
    if all(sample.truth for sample in samples):
        labels = pack_ground_truths(
            [own.truth for own in samples], len(classes or ()) or MAX_CLASSES
        )
        truth = Contents(images, labels.boxes, scale_factors=scale_factors_of(samples))
    found = pack_predictions([sample.prediction for sample in samples])
    return Contents(images, found.boxes, lists_tested=True, own_truth=truth)


def _from_class_arrays(
    entries: Sequence[Any], classes: Sequence[str] | None, image_list: Sequence[str] | None
) -> Contents:
    records = [
        from_class_arrays(entry, number, classes or ()) for number, entry in enumerate(entries)
    ]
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
    found = pack_predictions(
        [{**own, 'img_id': stem_of(name)} for own, name in zip(records, image_list)]
    )
    return Contents(found.images, found.boxes, lists_tested=True, by_order=True)


FORMAT = Format(
    'pickle', ('.pkl', '.pickle'), lambda source: EITHER if len(source.files) == 1 else None, _read
)
