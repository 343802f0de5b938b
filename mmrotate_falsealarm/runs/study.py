"""Many saved runs: several models on several data sets, each with its seeds."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Any, Iterable, Mapping, NamedTuple, Sequence

from ..messages import InputError, Note, note, some, warning
from ..option_types import percent_name
from ..options import DECLARATIONS, Options
from ..provenance import stated
from ..stats.counts import defined_mean
from ..stats.figures import MAIN_RATES

_USUAL = {**stated(Options()), 'iou_thrs': [0.5]}  # For an option that an older file lacks.
_OF_THRESHOLD = ('score_thr', 'miss_cost')
_OF_MATCHING = [
    name
    for name, declared in DECLARATIONS.items()
    if declared.group == 'scoring'
    and name not in (*_OF_THRESHOLD, 'level', 'iou_type')  # Masks show in the labels' digest.
]
_IS_BAD = re.compile(r'_rate|(\b|_)(fp|fn|fppi|lamr|cost)(\b|_)|false_alarms|missed|delay')
_OF_LEVEL = ('level', 'fps', 'confirm', 'cooldown', 'deadline')
_LIMITS = [name for name, declared in DECLARATIONS.items() if declared.group == 'limits']
# Their trials do not depend on the model, and do on more than the labels.
_EXPOSED = ('fp_per_km2', 'false_alarms_per_hour', 'escape_rate', 'overkill_rate')


class Run(NamedTuple):
    """One model's figures on one data set."""

    name: str
    dataset: str
    source: str  # For messages.
    figures: dict[str, float]
    by_class: dict[str, dict[str, float]]
    options: Mapping[str, Any]
    counts: tuple[int, int]  # Of the images and the objects.
    digests: Mapping[str, str]  # Empty in files of 0.2.0 and before.
    trials: Mapping[str, float]  # Of the rates in _EXPOSED that it has.
    scenes: int | None
    is_named: bool  # By the user, and not by default.

    @classmethod
    def of(cls, document: Mapping[str, Any], name: str, source: str, is_named: bool = True) -> Run:
        """From what ``--json`` writes."""
        by_class = {key: _numbers(row) for key, row in document['per_class'].items()}
        first_iou = document['options'].get('iou_thrs', [0.5])[0]
        for row in by_class.values():  # With several IoU thresholds, mAP is the mean of these.
            row.setdefault(f'AP{percent_name(first_iou)}', row['AP'])
            row['AP'] = row.get('mAP', row['AP'])
        figures, inputs = _numbers(document['metrics']), document['inputs']
        for rate in MAIN_RATES:
            figures[f'mean_{rate}'] = defined_mean([row[rate] for row in by_class.values()])
        counts, dataset = (inputs['images'], inputs['ground_truths']), document.get('dataset')
        options, digests = {**_USUAL, **document['options']}, document.get('digests', {})
        trials = {
            k: v['trials']
            for k, v in document.get('counts', {}).items()
            if k in _EXPOSED and v['trials']
        }
        about = options, counts, digests, trials, inputs.get('scenes'), is_named
        return cls(name, str(dataset or ''), source, figures, by_class, *about)

    @property
    def threshold(self) -> list[Any]:
        """The options that its score threshold follows from."""
        aim = self.options['score_thr']
        names = _LIMITS if aim == 'target' else ['miss_cost'] if aim == 'lowest_cost' else []
        return [aim, *(self.options[name] for name in names)]


def _numbers(figures: Mapping[str, Any]) -> dict[str, float]:
    return {key: math.nan if value is None else float(value) for key, value in figures.items()}


def best_of(figure: str, values: Iterable[float]) -> float:
    """The lowest rate or count of errors, or else the highest figure; NaN if none is defined."""
    return (min if _IS_BAD.search(figure) else max)((v for v in values if v == v), default=math.nan)


class Study:
    """Runs with the same given name and data set are seeds. What is not comparable is refused."""

    def __init__(self, runs: Sequence[Run], notes: Sequence[Note] = ()) -> None:
        self.notes, runs = list(notes), list(runs)
        if apart := _told_apart(runs):
            self.notes.append(warning('runs_apart', names=some(apart)))
        repeated: list[Run] = []
        self.seeds: dict[tuple[str, str], list[Run]] = defaultdict(list)
        for run in runs:
            seeds = self.seeds[run.name, run.dataset]
            if seeds and seeds[0].threshold != run.threshold:
                problem = 'their score_thr differs', seeds[0].threshold[0], run.threshold[0]
                raise _refusal(seeds[0], run, *problem, 'Give each model a --name of its own')
            is_repeat = any(run.digests and run.digests == other.digests for other in seeds)
            (repeated if is_repeat else seeds).append(run)
        self.names = list(dict.fromkeys(run.name for run in runs))
        self.runs = {key: [run for run in runs if run.dataset == key] for _, key in self.seeds}
        for dataset, together in self.runs.items():
            _check_comparable(together)
            scenes = {(run.scenes, run.options['scene_pattern']) for run in together if run.scenes}
            if len(scenes) > 1:
                counts = [f'{run.name} ({run.scenes})' for run in together if run.scenes]
                self.notes.append(warning('runs_scenes', names=some(list(dict.fromkeys(counts)))))
            thresholds = {run.name: run.options['score_thr'] for run in together}
            if len(set(map(repr, thresholds.values()))) > 1:
                shown = {k: note('all_scores') if v is None else v for k, v in thresholds.items()}
                names = some([f'{name} ({thr})' for name, thr in shown.items()])
                lead = f'{dataset}: ' if dataset else ''
                self.notes.append(warning('runs_thresholds', dataset=lead, names=names))
        unproven = [run for run in runs if not run.digests and len(self.runs[run.dataset]) > 1]
        for code, listed in (('runs_repeated', repeated), ('runs_unproven', unproven)):
            if listed:
                self.notes.append(warning(code, names=some([run.source for run in listed])))
        if any(len(seeds) > 1 for seeds in self.seeds.values()):
            self.notes.append(note('about_seeds'))

    def averaged(self) -> list[Note]:
        """Which runs were taken for seeds."""
        groups = [seeds for seeds in self.seeds.values() if len(seeds) > 1]
        sources = (some([run.source for run in seeds]) for seeds in groups)
        return [
            note('runs_averaged', name=s[0].name, names=names) for s, names in zip(groups, sources)
        ]


def _told_apart(runs: list[Run]) -> list[str]:
    """Rename the runs that share a name which nobody gave them, and return those names.

    Two models may well have one config or one name of a file, so such runs are no seeds.
    """
    groups = defaultdict(list)
    for number, run in enumerate(runs):
        groups[run.name, run.dataset].append(number)
    shared = []
    for (name, _), numbers in groups.items():
        kinds = [tuple(runs[k].digests.values()) or k for k in numbers]
        if len(set(kinds)) == 1 or all(runs[k].is_named for k in numbers):
            continue
        shared.append(name)
        paths = [Path(runs[k].source).absolute().with_suffix('').parts for k in numbers]
        words = [
            next((parts[k] for parts in zip(*paths) if len(set(parts)) > 1), '')
            for k in range(len(paths))
        ]
        for place, k in enumerate(numbers):
            first = kinds.index(kinds[place])
            word = words[first] if len(set(words)) == len(words) else first + 1
            runs[k] = runs[k] if runs[k].is_named else runs[k]._replace(name=f'{name} ({word})')
    return shared


def _check_comparable(runs: list[Run]) -> None:
    first = next((run for run in runs if run.digests), runs[0])
    remedy = 'Score them alike, or give each data set a --dataset of its own'
    for run in runs:
        for name in _OF_MATCHING:
            if (first.options[name] or None) != (run.options[name] or None):
                values = first.options[name], run.options[name]
                raise _refusal(first, run, f'their {name} differs', *values, remedy)
        has_other_labels = run.digests and run.digests['labels'] != first.digests['labels']
        if has_other_labels or run.counts != first.counts:
            sizes = ('{} images with {} objects'.format(*one.counts) for one in (first, run))
            raise _refusal(first, run, 'their labels differ', next(sizes), next(sizes), remedy)
    for rate in _EXPOSED:
        counted = [run for run in runs if rate in run.trials]
        for run in counted:
            values = counted[0].trials[rate], run.trials[rate]
            if not math.isclose(*values, rel_tol=1e-6):
                problem = f'their {note(rate)} is out of other amounts'
                one, other = (f'{value:.6g}' for value in values)
                raise _refusal(counted[0], run, problem, one, other, remedy)
    judged = [run for run in runs if run.options['level']]
    for run, name in product(judged, _OF_LEVEL):
        if run.options[name] != judged[0].options[name]:
            values = judged[0].options[name], run.options[name]
            raise _refusal(judged[0], run, f'their {name} differs', *values, remedy)


def _refusal(one: Run, other: Run, problem: str, a: Any, b: Any, remedy: str) -> InputError:
    return InputError(
        f'{one.source} and {other.source} cannot stand together: {problem} '
        f'({a}, and {b}). {remedy}.'
    )
