"""How often does a threshold chosen on a validation set keep its limit on new scenes?

Draws validation sets from a known population, lets ``evaluate`` choose thresholds on each, and
looks up their true rates. Prints a Markdown table.
"""

from __future__ import annotations

import argparse
from typing import Any, NamedTuple

import numpy as np

from mmrotate_falsealarm import evaluate

LIMITS = {'miss_rate': 0.15, 'false_alarm_rate': 0.2, 'fppi': 2.0}
UNEVEN, FEW_LARGE = 1.0, 1.8  # The spread of the logarithm of a scene's object count.


class Scenes(NamedTuple):
    objects: np.ndarray  # For each scene.
    clutter: np.ndarray  # For each scene.
    object_scores: np.ndarray  # Minus infinity for an object that is never detected.
    clutter_scores: np.ndarray


def draw(rng: np.random.Generator, scenes: int, spread: float) -> Scenes:
    """Scenes of about ten objects. A hard one has lower scores and more clutter."""
    objects = np.ceil(rng.lognormal(np.log(9.5) - spread**2 / 2, spread, scenes)).clip(max=3000)
    objects, hardness = objects.astype(int), rng.normal(size=scenes)
    clutter = rng.poisson((4 + 0.6 * objects) * np.exp(0.4 * hardness - 0.08))
    found = rng.normal(1.6 - 0.5 * hardness.repeat(objects), 1.0)
    found[rng.random(len(found)) < 0.02] = -np.inf
    return Scenes(objects, clutter, found, rng.normal(-1 + 0.3 * hardness.repeat(clutter), 1.0))


def records(scenes: Scenes) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Objects in a row, each with its own exact detection, and clutter further along the row."""
    left = 2.0 * np.arange((scenes.objects + scenes.clutter).max())
    row = np.column_stack([left, 0 * left, left + 1, 0 * left + 1])
    zeros = np.zeros(len(row), int)
    hits = np.split(scenes.object_scores, scenes.objects.cumsum()[:-1])
    clutter = np.split(scenes.clutter_scores, scenes.clutter.cumsum()[:-1])
    predictions, truths = [], []
    for k, (own, other) in enumerate(zip(hits, clutter)):
        scores = np.concatenate([own, other])
        rows = np.flatnonzero(scores > -np.inf)
        predictions.append(
            dict(img_id=k, bboxes=row[rows], scores=scores[rows], labels=zeros[rows])
        )
        truths.append(dict(img_id=k, bboxes=row[: len(own)], labels=zeros[: len(own)]))
    return predictions, truths


def true_rates(population: Scenes, figure: str, thresholds: np.ndarray) -> np.ndarray:
    tp, fp = (len(s) - np.sort(s).searchsorted(thresholds) for s in population[2:])
    if figure == 'miss_rate':
        return 1 - tp / len(population.object_scores)
    return fp / (tp + fp if figure == 'false_alarm_rate' else len(population.objects))


def simulate(
    scenes: int, spread: float, confidence: float | None, repeats: int
) -> dict[str, np.ndarray]:
    """For each kind of limit, the true rates of the thresholds that were found."""
    population, rng = draw(np.random.default_rng(0), 500_000, spread), np.random.default_rng(scenes)
    chosen: dict[str, list[float]] = {figure: [] for figure in LIMITS}
    for _ in range(repeats):
        data = records(draw(rng, scenes, spread))
        for figure, limit in LIMITS.items():
            options: dict[str, Any] = {f'max_{figure}': limit, 'confidence': confidence}
            result = evaluate(*data, ['ship'], **options)
            if result.target and result.target.met:
                chosen[figure].append(result.target.score_thr)
    return {figure: true_rates(population, figure, np.array(chosen[figure])) for figure in LIMITS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--repeats', type=int, default=1000, help='validation sets for each row')
    repeats = parser.parse_args().repeats
    print(
        '| Scenes | Object counts | `confidence` | Miss limit kept | False alarm limit kept '
        '| FPPI limit kept | Miss threshold found | Its true miss rate |'
    )
    print('|--:|---|---|--:|--:|--:|--:|--:|')
    cases = [(n, spread, 0.95) for spread in (UNEVEN, FEW_LARGE) for n in (50, 200, 1000)]
    for scenes, spread, confidence in [(200, UNEVEN, None), *cases]:
        rates = simulate(scenes, spread, confidence, repeats)
        kept = ' | '.join(f'{(rates[f] <= limit).mean():.1%}' for f, limit in LIMITS.items())
        counts, misses = 'uneven' if spread == UNEVEN else 'a few very large', rates['miss_rate']
        print(
            f'| {scenes:,} | {counts} | {confidence} | {kept} | {len(misses) / repeats:.0%} '
            f'| {misses.mean():.1%} |',
            flush=True,
        )


if __name__ == '__main__':
    main()
