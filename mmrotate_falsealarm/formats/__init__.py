"""Readers for label and result files. :func:`load` recognises both and pairs them, and each of the
others reads one input of a known format."""

from __future__ import annotations

from typing import Sequence

from ..files.outputs import PathLike
from . import coco, dota, json_results, pickles, tasks, yolo
from .loading import load as load
from .loading import with_difficult_ignored
from .reader import LABELS, RESULTS, ParsedInput, Reading
from .recognise import opened


def read_dota_labels(
    source: PathLike,
    classes: Sequence[str] | None = None,
    *,
    ignore_difficult: bool = False,
    encoding: str = 'utf-8',
) -> ParsedInput:
    """Read a folder or zip of labels. By default, the classes are those found, sorted."""
    truth = dota.FORMAT.read(opened(source, encoding), Reading(classes=classes))
    return with_difficult_ignored(truth) if ignore_difficult else truth


def read_dota_results(source: PathLike, *, encoding: str = 'utf-8') -> ParsedInput:
    """Read a folder or zip of result files."""
    return tasks.FORMAT.read(opened(source, encoding), Reading(RESULTS))


def read_yolo(
    source: PathLike,
    classes: Sequence[str] | None = None,
    *,
    scores: bool = False,
    encoding: str = 'utf-8',
) -> ParsedInput:
    """Read labels or, with ``scores``, predictions. Coordinates stay normalised."""
    return yolo.read(opened(source, encoding), Reading(RESULTS if scores else LABELS, classes))


def read_coco_labels(
    source: PathLike, *, horizontal: bool = False, encoding: str = 'utf-8'
) -> ParsedInput:
    """Read an annotation file. ``horizontal`` takes each ``bbox``, even beside a polygon."""
    return coco.FORMAT.read(opened(source, encoding), Reading(horizontal=horizontal))


def read_coco_results(source: PathLike, *, encoding: str = 'utf-8') -> ParsedInput:
    """Read a JSON list. Its labels are the ``category_id``, unless all have a ``category_name``."""
    return json_results.FORMAT.read(opened(source, encoding), Reading(RESULTS))


def read_pickle(
    source: PathLike,
    classes: Sequence[str] | None = None,
    *,
    image_list: Sequence[str] | None = None,
) -> tuple[ParsedInput, ParsedInput | None]:
    """Read the predictions and, if the file holds it, the ground truth. None of its code runs.

    Args:
        image_list: For MMRotate 0.3.x, which saves no ids: the images in the data set's order.
    """
    reading = Reading(RESULTS, classes, image_list=image_list)
    predictions = pickles.FORMAT.read(opened(source), reading)
    return predictions, predictions.truth
