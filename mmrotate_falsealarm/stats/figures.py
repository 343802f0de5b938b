"""The list of figures. Keys, tables, slices, comparisons and number formats all follow from it."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, NamedTuple

from ..data.image_facts import ImageFacts

# The finest rows that a figure is given for: objects, any boxes, whole images or videos, or all.
OBJECTS, BOXES, IMAGES, VIDEOS, TOTAL = range(5)


class Figure(NamedTuple):
    """``part / total`` of some Counts or, without a total, a count.

    A *rate* is a figure that counts errors in trials. It has a confidence bound, it may have a
    limit, and two models are compared by it.
    """

    part: Callable[[Any], Any]
    total: Callable[[Any], Any] | None = None
    scope: int = BOXES
    is_rate: bool = True
    is_share: bool = True  # Otherwise one trial can have many errors.
    falls: bool = False  # Whether keeping more detections lowers the errors.
    style: str = 'percent'  # Or 'fixed', 'significant' or 'plain'.
    needs: str | None = None  # The column of ImageFacts that only some options bring.


def _missed(counts: Any) -> Any:
    return counts.all_events - counts.found_events


_of_events = partial(Figure, scope=VIDEOS, needs='hours')
FIGURES = {
    'miss_rate': Figure(lambda c: c.fn, lambda c: c.objects, OBJECTS, falls=True),
    'false_alarm_rate': Figure(lambda c: c.fp, lambda c: c.tp + c.fp),
    'fppi': Figure(lambda c: c.fp, lambda c: c.images, IMAGES, is_share=False, style='fixed'),
    'precision': Figure(lambda c: c.tp, lambda c: c.tp + c.fp, TOTAL, is_rate=False),
    'recall': Figure(lambda c: c.tp, lambda c: c.objects, TOTAL, is_rate=False),
    'f1': Figure(
        lambda c: 2 * c.tp, lambda c: c.tp + c.fp + c.objects, TOTAL, False, style='fixed'
    ),
    'tp': Figure(lambda c: c.tp, scope=OBJECTS, is_rate=False, style='plain'),
    'fp': Figure(lambda c: c.fp, is_rate=False, style='plain'),
    'fn': Figure(lambda c: c.fn, scope=OBJECTS, is_rate=False, style='plain'),
    'fp_per_km2': Figure(
        lambda c: c.fp_in_area,
        lambda c: c.km2,
        TOTAL,
        is_share=False,
        style='significant',
        needs='km2',
    ),
    'escape_rate': Figure(
        lambda c: c.bad - c.bad_flagged, lambda c: c.bad, TOTAL, falls=True, needs='unit'
    ),
    'overkill_rate': Figure(lambda c: c.good_flagged, lambda c: c.good, TOTAL, needs='unit'),
    # Of two sets of detections. No option brings it.
    'changed_rate': Figure(lambda c: c.fp + c.fn, lambda c: c.fp + c.objects, TOTAL, needs='-'),
    'events': _of_events(lambda c: c.all_events, is_rate=False, style='plain'),
    'missed_events': _of_events(_missed, is_rate=False, style='plain'),
    'event_miss_rate': _of_events(_missed, lambda c: c.all_events, falls=True),
    'raised_false_alarms': _of_events(lambda c: c.raised, is_rate=False, style='plain'),
    'false_alarms_per_hour': _of_events(
        lambda c: c.raised, lambda c: c.hours, is_share=False, style='significant'
    ),
}
MAIN_RATES = ('miss_rate', 'false_alarm_rate')
EVENT_FIGURES = [name for name, figure in FIGURES.items() if figure.needs == 'hours']
EVENT_RATES = ('event_miss_rate', 'false_alarms_per_hour')
COUNTS = ('tp', 'fp', 'fn')


def figure_names(scope: int, facts: ImageFacts | None = None) -> list[str]:
    """The figures for rows of this scope. Without ``facts``, those that need no option."""
    return [
        name
        for name, figure in FIGURES.items()
        if figure.scope <= scope
        and (figure.needs is None or getattr(facts, figure.needs, None) is not None)
    ]


def rate_names(facts: ImageFacts) -> list[str]:
    return [name for name in figure_names(TOTAL, facts) if FIGURES[name].is_rate]
