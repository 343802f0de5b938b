"""How often does a threshold chosen on a validation set keep its limit on new scenes?

Draws validation sets from a known population, lets ``evaluate`` choose thresholds on each, and
looks up their true rates. Prints a Markdown table.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmrotate_falsealarm import evaluate, formats
from mmrotate_falsealarm.stats import bounds
from mmrotate_falsealarm.stats.counts import Counts

LIMITS = {'miss_rate': 0.15, 'false_alarm_rate': 0.2, 'fppi': 2.0}


class Scenes(NamedTuple):
    objects: np.ndarray  # For each scene.
    clutter: np.ndarray  # For each scene.
    object_scores: np.ndarray  # Minus infinity for an object that is never detected.
    clutter_scores: np.ndarray


class Synthetic:
    """Scenes of about ten objects. A hard one has lower scores and more clutter.

    Args:
        sigma: The spread of the logarithm of a scene's object count.
        correlation: Of that logarithm with how hard the scene is.
    """

    limits = LIMITS

    def __init__(self, sigma: float, correlation: float) -> None:
        self.name = f'sigma {sigma}, correlation {correlation}'
        self._sigma, self._correlation = sigma, correlation

    def everything(self) -> Scenes:
        return self.draw(np.random.default_rng(0), 500_000)

    def draw(self, rng: np.random.Generator, scenes: int) -> Scenes:
        size, own = rng.normal(size=(2, scenes))
        objects = (
            np.ceil(9.5 * np.exp(self._sigma * size - self._sigma**2 / 2))
            .clip(max=3000)
            .astype(int)
        )
        hardness = self._correlation * size + np.sqrt(1 - self._correlation**2) * own
        clutter = rng.poisson((4 + 0.6 * objects) * np.exp(0.4 * hardness - 0.08))
        found = rng.normal(1.6 - 0.5 * hardness.repeat(objects), 1.0)
        found[rng.random(len(found)) < 0.02] = -np.inf
        return Scenes(objects, clutter, found, rng.normal(-1 + 0.3 * hardness.repeat(clutter), 1.0))


class Real:
    """The scenes of a real test set with a real detector's outcomes, drawn with replacement."""

    def __init__(self, name: str, labels: Path, results: Path, limits: dict[str, float]) -> None:
        self.name, self.limits = name, limits
        loaded = formats.load(labels, results, ignore_difficult=True)
        result = evaluate(loaded.predictions, loaded.ground_truths, loaded.classes)
        objects, alarms = result.objects, result.detections
        scores = np.where(objects['verdict'] == 'found', objects['score'], -np.inf)
        ordinary, false = objects['verdict'] != 'ignored', alarms['verdict'] == 'false_alarm'
        self._scenes = [
            (
                scores[ordinary & (objects['img_id'] == own)],
                alarms['score'][false & (alarms['img_id'] == own)],
            )
            for own in (truth['img_id'] for truth in loaded.ground_truths)
        ]

    def everything(self) -> Scenes:
        return self._joined(np.arange(len(self._scenes)))

    def draw(self, rng: np.random.Generator, scenes: int) -> Scenes:
        return self._joined(rng.integers(0, len(self._scenes), scenes))

    def _joined(self, numbers: np.ndarray) -> Scenes:
        found, clutter = zip(*(self._scenes[number] for number in numbers))
        sizes = [np.array(list(map(len, own))) for own in (found, clutter)]
        return Scenes(sizes[0], sizes[1], np.concatenate(found), np.concatenate(clutter))


def real_populations(folder: Path) -> list[Real]:
    dota, ssdd = folder / 'dota-val', folder / 'ssdd'
    return [
        Real(
            'DOTA', dota / 'labelTxt-458.zip', dota / 'pred/gliding-vertex', {**LIMITS, 'fppi': 10}
        ),
        Real(
            'SSDD',
            ssdd / 'test/labelTxt',
            ssdd / 'pred/polar_eclipse',
            {'miss_rate': 0.2, 'false_alarm_rate': 0.1, 'fppi': 0.2},
        ),
    ]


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
    return fp / (
        np.maximum(tp + fp, 1) if figure == 'false_alarm_rate' else len(population.objects)
    )


def simulate(
    population: Synthetic | Real, scenes: int, confidence: float | None, repeats: int
) -> dict[str, np.ndarray]:
    """For each kind of limit, the true rates of the thresholds that were found, over the limit."""
    rng, limits = np.random.default_rng(scenes), population.limits
    chosen: dict[str, list[float]] = {figure: [] for figure in limits}
    for _ in range(repeats):
        data = records(population.draw(rng, scenes))
        for figure, limit in limits.items():
            options: dict[str, Any] = {f'max_{figure}': limit, 'confidence': confidence}
            result = evaluate(*data, ['ship'], **options)
            if result.target and result.target.met:
                chosen[figure].append(result.target.score_thr)
    everything = population.everything()
    return {
        f: true_rates(everything, f, np.array(chosen[f])) / limit for f, limit in limits.items()
    }


def scenes_for_half(population: Synthetic | Real, figure: str, repeats: int) -> list[float]:
    """The number of scenes at which half of the draws pass, and then the median ``scenes_needed``
    of the unproven sets of half that number and of 50 scenes.

    The threshold is the one at which the true rate is three quarters of the limit.
    """
    rng, limit, whole = np.random.default_rng(0), population.limits[figure], population.everything()
    tried = np.quantile(whole.object_scores.clip(-9), np.linspace(0, 1, 500))
    score_thr = tried[abs(true_rates(whole, figure, tried) - 0.75 * limit).argmin()]
    size = len(whole.objects)
    tp, fp = (
        np.bincount(np.arange(size).repeat(counts), scores >= score_thr, size)
        for counts, scores in zip(whole[:2], whole[2:])
    )
    by_scene = Counts(tp, fp, whole.objects, np.ones(size))

    def unproven(scenes: int) -> tuple[int, list[bounds.Evidence]]:
        draws = rng.integers(0, size, (repeats, scenes))
        sets = [bounds.gather_evidence(figure, by_scene[drawn]) for drawn in draws]
        left = [entry for entry in sets if bounds.upper_bound(figure, entry, 0.95) > limit]
        return len(left), [entry for entry in left if entry.errors <= limit * entry.trials]

    def said(scenes: int) -> float:
        needed = (bounds.scenes_needed(figure, e, scenes, 0.95, limit) for e in unproven(scenes)[1])
        return float(np.median([count or np.inf for count in needed]))

    half = 50
    while unproven(half)[0] > repeats / 2:
        half = round(half * 1.2)
    return [half, said(half // 2), said(50)]


def print_scenes_needed(populations: list[Synthetic | Real], repeats: int) -> None:
    print('| Population | Miss rate | False alarm rate | FPPI |\n|---|--:|--:|--:|')
    for population in populations:
        rows = (scenes_for_half(population, figure, repeats) for figure in population.limits)
        cells = ' | '.join(' / '.join(f'{count:,.0f}' for count in row) for row in rows)
        print(f'| {population.name} | {cells} |', flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--repeats', type=int, default=1000, help='validation sets for each row')
    parser.add_argument('--data', type=Path, help='the folder of the public data, for its rows')
    parser.add_argument('--scenes-needed', action='store_true', help='test that estimate instead')
    args = parser.parse_args()
    synthetic = [Synthetic(*shape) for shape in ((1.0, 0), (1.2, 0.5), (1.8, 0.6))]
    real = real_populations(args.data) if args.data else []
    if args.scenes_needed:
        return print_scenes_needed([*synthetic, *real], args.repeats)
    cases: list[tuple[Synthetic | Real, int, float | None]] = [(Synthetic(1.0, 0), 200, None)]
    cases += [(population, n, 0.95) for population in synthetic for n in (50, 100, 200, 1000)]
    cases += [(population, n, 0.95) for population in real for n in (100, 200)]
    print('| Population | Scenes | `confidence` | Miss rate | False alarm rate | FPPI |')
    print('|---|--:|---|--:|--:|--:|')
    for population, scenes, confidence in cases:
        cells = [
            f'{(own <= 1).mean():.1%} / {len(own) / args.repeats:.0%} / {own.mean():.2f}'
            for own in simulate(population, scenes, confidence, args.repeats).values()
        ]
        print(
            f'| {population.name} | {scenes:,} | {confidence} | {" | ".join(cells)} |', flush=True
        )


if __name__ == '__main__':
    main()
