"""For the report: where each video has its events and its false alarms."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..geometry.pairs import grouped
from ..matching.listing import clock, seconds_at
from ..stats.evaluation import Evaluation

MOST_VIDEOS = 100
_WIDTH = 1000  # Marks that fall on one of so many places are drawn once.


def timelines(evaluation: Evaluation) -> list[dict[str, Any]]:
    """Of the videos with the most errors, in the order of their names."""
    events, timeline, video = (
        evaluation.all_scores.rows.events,
        evaluation.timeline,
        evaluation.facts.video,
    )
    if events is None or timeline is None or video is None:
        return []
    images, near, count = evaluation.data.images, evaluation.neighbours, int(video.max()) + 1
    first, last = near.objects.image[events.first], near.objects.image[events.last]
    alarms, is_found = near.image[timeline.alarms], timeline.is_found
    marks = {
        'found_event': (first[is_found], last[is_found]),
        'missed_event': (first[~is_found], last[~is_found]),
        'raised_false_alarm': (alarms, alarms),
    }
    errors = np.bincount(video[np.append(first[~is_found], alarms)], minlength=count)
    order, edges = grouped(video, count)
    lines = []
    for number in np.sort(np.argsort(-errors, kind='stable')[:MOST_VIDEOS]).tolist():
        rows = order[edges[number] : edges[number + 1]]
        stated = images.get('frames')[rows[0]] / images.get('fps')[rows[0]]
        length = np.fmax(stated, seconds_at(images, rows).max() + 1 / images.get('fps')[rows[0]])
        spans, counts = {}, {}
        for kind, ends in marks.items():
            start, end = (seconds_at(images, own[video[own] == number]) for own in ends)
            places = (np.column_stack([start, end]) * _WIDTH / length).astype(int)
            distinct, shown = np.unique(places, axis=0, return_index=True)
            spans[kind] = [
                (a, max(b - a, 3), clock(t)) for (a, b), t in zip(distinct.tolist(), start[shown])
            ]
            counts[kind] = len(start)
        name = images.get('video')[rows[0]]
        lines.append(dict(name=name, end=clock(length), spans=spans, counts=counts))
    return lines
