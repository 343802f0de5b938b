"""Do the bounds on the rates of events keep their confidence?

Draws sets of videos from a known population, scores each with ``evaluate``, and prints how often
the upper bound was at or above the population's own rate.
"""

from __future__ import annotations

import argparse
from typing import Any

import numpy as np

from mmrotate_falsealarm import evaluate

RATES = ('event_miss_rate', 'false_alarms_per_hour')
FRAMES, FPS, POPULATION = 18_000, 5, 3000  # An hour each.
RULE: dict[str, Any] = dict(level='event', fps=FPS, confirm='2/3', score_thr=0.5, frame_step=1)
Video = tuple  # Of the records of its predictions and of its ground truth, without its name.


def draw_video(rng: np.random.Generator, sigma: float) -> Video:
    """A hard video has more events, lower scores and more bursts of clutter."""
    hardness = sigma * rng.normal()
    found: dict[int, list[tuple[int, float]]] = {}  # The place and the score of each detection.
    truths = {}
    events = min(rng.poisson(3 * np.exp(hardness / 2)), 100)
    for track, start in enumerate(rng.choice(FRAMES // 10, events, replace=False) * 10):
        quality = rng.normal(0.72 - 0.1 * hardness, 0.15)
        for frame in range(start + 1, start + 5):
            truths[frame] = dict(bboxes=[[0, 0, 9, 9]], labels=[0], track=[track])
            found.setdefault(frame, []).append((0, rng.normal(quality, 0.1)))
    for start in rng.integers(1, FRAMES - 200, rng.poisson(2 * np.exp(hardness))):
        for frame in range(start, start + min(rng.geometric(0.2), 200)):
            found.setdefault(frame, []).append((50, rng.normal(0.55, 0.1)))
    predictions = {
        frame: dict(
            bboxes=[[x, 0, x + 9, 9] for x, _ in own],
            scores=[score for _, score in own],
            labels=[0] * len(own),
        )
        for frame, own in found.items()
    }
    return predictions, truths or {1: dict(bboxes=[], labels=[], track=[])}


def findings(videos: list[Video]) -> list[Any]:
    sides = (
        [
            dict(own, video=k, frame=f)
            for k, video in enumerate(videos)
            for f, own in video[side].items()
        ]
        for side in (0, 1)
    )
    lengths = {str(k): dict(frames=FRAMES) for k in range(len(videos))}
    limits: dict[str, Any] = {f'max_{rate}': 1 for rate in RATES}
    predictions, truths = sides
    result = evaluate(
        predictions, truths, ['person'], attributes=lengths, confidence=0.95, **limits, **RULE
    )
    return result.verdict.findings if result.verdict else []


def coverage(sigma: float, sizes: list[int], repeats: int, population: int = POPULATION) -> Any:
    """For each size and each rate: how often the bound held, and its median over the rate."""
    rng = np.random.default_rng(0)
    videos = [draw_video(rng, sigma) for _ in range(population)]
    true = np.array([finding.measured for finding in findings(videos)])
    for size in sizes:
        sets = ([videos[k] for k in rng.integers(0, population, size)] for _ in range(repeats))
        bounds = np.array([[finding.bound for finding in findings(own)] for own in sets])
        yield 1 - (bounds < true).mean(axis=0), np.nanmedian(bounds, axis=0) / true


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--repeats', type=int, default=500, help='sets of videos for each row')
    repeats, sizes = parser.parse_args().repeats, [5, 20, 100]
    print('| Sigma | Videos | Event miss rate | False alarms per hour |\n|--:|--:|--:|--:|')
    for sigma in (0.0, 0.7, 1.2):
        for size, (held, ratios) in zip(sizes, coverage(sigma, sizes, repeats)):
            cells = ' | '.join(f'{share:.1%} / {ratio:.2f}' for share, ratio in zip(held, ratios))
            print(f'| {sigma} | {size} | {cells} |', flush=True)


if __name__ == '__main__':
    main()
