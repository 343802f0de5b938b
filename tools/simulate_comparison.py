"""How often does ``compare`` tell two models apart, when they are equal and when B is better?

Both models see the same scenes and share most of their luck on each object, as two checkpoints of
one architecture do. Prints a Markdown table.
"""

from __future__ import annotations

import argparse
from typing import NamedTuple

import numpy as np
from simulate_confidence import Scenes, Synthetic, records

from mmrotate_falsealarm import compare, pipeline
from mmrotate_falsealarm.data.entries import Entries
from mmrotate_falsealarm.options import Options

FIGURES = ('miss_rate', 'false_alarm_rate', 'fppi', 'mAP')
OWN_NOISE = 0.5  # Each model's own spread of scores, beside the spread of 1 that they share.


class Shares(NamedTuple):
    """Of the trials."""

    told_apart: dict[str, float]  # With a verdict other than `unclear`, for each figure.
    found: float  # In which B's miss rate is called better.
    separate: float  # In which the two models' own intervals of the miss rate do not overlap.


def model(rng: np.random.Generator, scenes: Scenes, gain: float, squared: bool) -> Scenes:
    def scores(shared: np.ndarray, shift: float) -> np.ndarray:
        own = 1 / (1 + np.exp(-(shared + shift + rng.normal(0, OWN_NOISE, len(shared)))))
        return np.where(np.isfinite(shared), own**2 if squared else own, -np.inf)

    return scenes._replace(
        object_scores=scores(scenes.object_scores, gain),
        clutter_scores=scores(scenes.clutter_scores, 0),
    )


def simulate(scenes: int, gain: float, repeats: int, squared: bool = False) -> Shares:
    rng, rows = np.random.default_rng(scenes), []
    for _ in range(repeats):
        shared = Synthetic(1.0, 0).draw(rng, scenes)
        a, truths = records(model(rng, shared, 0, False))
        b, _ = records(model(rng, shared, gain, squared))
        comparison = compare(a, b, truths, ['ship'])
        verdicts = [comparison.differences[name]['verdict'] for name in FIGURES]
        lows, highs = zip(*(own.intervals['miss_rate'] for own in (comparison.a, comparison.b)))
        rows.append(
            [
                *(own != 'unclear' for own in verdicts),
                verdicts[0] == 'better',
                max(lows) > min(highs),
            ]
        )
    *apart, found, separate = np.mean(rows, axis=0).tolist()
    return Shares(dict(zip(FIGURES, apart)), found, separate)


def any_false_verdict(scenes: int, models: int, repeats: int) -> float:
    """The share of trials in which any of several equal models gets a verdict on its miss rate."""
    rng, options, wrong = np.random.default_rng(scenes), Options(), 0
    for _ in range(repeats):
        shared = Synthetic(1.0, 0).draw(rng, scenes)
        drawn = [records(model(rng, shared, 0, False)) for _ in range(models)]
        entries = Entries(['ship'], options)
        sides = {str(k): entries.sides(drawn[0][1], found) for k, (found, _) in enumerate(drawn)}
        pairs = pipeline.compare(sides, options)
        wrong += any(paired.differences['miss_rate']['verdict'] != 'unclear' for paired in pairs)
    return wrong / repeats


def passes_tolerance(scenes: int, failing: float, repeats: int, tolerance: float = 0.02) -> float:
    """The share of trials in which B passes, if it is A but finds nothing in a share of scenes."""
    rng, passed = np.random.default_rng(scenes), 0
    for _ in range(repeats):
        drawn = model(rng, Synthetic(1.0, 0).draw(rng, scenes), 0, False)
        is_lost = (rng.random(scenes) < failing).repeat(drawn.objects)
        a, truths = records(drawn)
        b, _ = records(
            drawn._replace(object_scores=np.where(is_lost, -np.inf, drawn.object_scores))
        )
        passed += bool(compare(a, b, truths, ['ship'], tolerance=tolerance).within_tolerance)
    return passed / repeats


def print_tolerance(repeats: int) -> None:
    print('| Scenes | Equal | Fails on 3% | Fails on 6% | Fails on 12% |\n|--:|--:|--:|--:|--:|')
    for scenes in (12, 50, 150, 400):
        shares = (passes_tolerance(scenes, failing, repeats) for failing in (0, 0.03, 0.06, 0.12))
        print(f'| {scenes} | {" | ".join(f"{share:.1%}" for share in shares)} |', flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--repeats', type=int, default=400, help='trials for each row')
    parser.add_argument('--models', type=int, help='compare this many equal models instead')
    parser.add_argument('--tolerance', action='store_true', help='try that gate instead')
    args = parser.parse_args()
    repeats = args.repeats
    if args.tolerance:
        return print_tolerance(repeats)
    if args.models:
        return print(f'{any_false_verdict(200, args.models, repeats):.1%} of {repeats} trials')
    print('| Scenes | Model B | Miss rate | False alarm rate | FPPI | mAP | Separate intervals |')
    print('|--:|---|--:|--:|--:|--:|--:|')
    for scenes in (30, 200):
        for name, gain, squared in (
            ('equal', 0, False),
            ('equal, scores squared', 0, True),
            ('better', 0.2, False),
        ):
            shares = simulate(scenes, gain, repeats, squared)
            cells = ' | '.join(
                f'{own:.1%}' for own in (*shares.told_apart.values(), shares.separate)
            )
            print(f'| {scenes} | {name} | {cells} |', flush=True)


if __name__ == '__main__':
    main()
