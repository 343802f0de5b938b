"""The figures of one training, from mmengine's ``scalars.json`` or mmcv's ``.log.json``."""

from __future__ import annotations

import json
import math
import re
from itertools import count, islice
from operator import ge
from pathlib import Path
from typing import Any, Dict, NamedTuple

from ..files.source import single_file
from ..messages import InputError, Note, note
from ..text import wording
from ..text.tables import Shown, Table
from .study import best_of

_SHOWN = (
    *('mAP', 'miss_rate', 'false_alarm_rate', 'fppi', 'escape_rate', 'overkill_rate'),
    *('fp_per_km2', 'best_f1', 'score_thr'),
)
_ALWAYS = 'best_f1_score_thr'  # A key that only this evaluator logs, and only once.
Steps = Dict[int, Dict[str, Any]]


class History(NamedTuple):
    name: str
    unit: str  # 'epoch' or 'iter'
    steps: dict[int, dict[str, float]]  # The logged figures, in the order of the steps.

    def values(self, figure: str) -> list[float]:
        return [figures.get(figure, math.nan) for figures in self.steps.values()]

    def best(self, figure: str) -> int | None:
        """The earliest step with the best value."""
        values = self.values(figure)
        best = best_of(figure, values)
        return None if math.isnan(best) else list(self.steps)[values.index(best)]

    def table(self, named: bool = False) -> Table:
        names = [name for name in _SHOWN if any(name in figures for figures in self.steps.values())]
        columns: list[list[Any]] = [list(self.steps)]
        for name in names:
            best = None if name == 'score_thr' else self.best(name)
            style = 'f1' if name == 'best_f1' else name
            pairs = zip(self.steps, self.values(name))
            columns.append([Shown(v, wording.figure(style, v), step == best) for step, v in pairs])
        keys = [self.unit, *names]
        if named:
            keys.append('name')
            columns.append([self.name] * len(self.steps))
        return Table(note('title_runs', name=self.name), keys, list(map(list, zip(*columns))))

    def summary(self) -> list[Note]:
        if (step := self.best('miss_rate')) is None:
            return []
        value = wording.figure('miss_rate', self.steps[step]['miss_rate'])
        return [note('best_at', value=value, unit=note(self.unit), step=step)]


class _Log(NamedTuple):
    unit: str
    start: float  # The step in which its training began; infinity if it trained nothing.
    steps: Steps


def read_histories(name: str, path: str) -> list[History]:
    """One for each evaluator of the run. A later log replaces what it trained again."""
    logs = list(map(_read, _logs_in(Path(path))))
    logs = [log for log in logs if log.start < math.inf] or logs
    steps: Steps = {}
    for log in (log for log in logs if log.steps):
        steps = {**{k: row for k, row in steps.items() if k < log.start}, **log.steps}
    prefixes = dict.fromkeys(
        k[: -len(_ALWAYS)] for row in steps.values() for k in row if k.endswith(_ALWAYS)
    )
    if not prefixes:
        raise InputError(
            f'{path}: the log has no validation with a miss rate. Add the lines of the README to '
            "the config: val_evaluator = dict(type='mmrotate_falsealarm.FalseAlarmMetric') or, in "
            "MMRotate 0.3.x and MMDetection 2.x, type='FalseAlarmDataset' in data.val."
        )
    histories = []
    for prefix in prefixes:
        rows = {
            k: _figures(steps[k], prefix) for k in sorted(steps) if prefix + _ALWAYS in steps[k]
        }
        title = name if len(prefixes) == 1 else f'{name} {prefix.rstrip("/")}'
        histories.append(History(title, logs[-1].unit, rows))
    return histories


def _figures(row: dict[str, Any], prefix: str) -> dict[str, float]:
    pairs = ((key[len(prefix) :], value) for key, value in row.items() if key.startswith(prefix))
    return {key: float(value) for key, value in pairs if isinstance(value, (int, float))}


def _logs_in(place: Path) -> list[Path]:
    """Oldest first: both hosts put the time into the path."""
    if not place.exists():
        raise InputError(f'{place}: no such file or folder')
    if place.suffix == '.json' and place.is_file():
        return [place]
    patterns = 'scalars.json', 'vis_data/scalars.json', '*/vis_data/scalars.json', '*.log.json'
    found = [path for pattern in patterns for path in sorted(place.glob(pattern))]
    if not found:
        raise InputError(
            f'{place}: holds no JSON log of a training (vis_data/scalars.json, or a .log.json). '
            "Name a run's own folder. mmengine writes this log through LocalVisBackend."
        )
    return found


def _read(path: Path) -> _Log:
    source, file = single_file(path, 'utf-8')
    lines, trained, validations, config = source.text(file).split('\n'), [], [], ''
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line) if line.strip() else {}
            is_training = row.get('mode', 'train' if 'iter' in row else 'val') == 'train'
        except (ValueError, AttributeError):
            if number == len(lines):  # The run is still writing it, or was stopped.
                break
            raise file.error(number, 'expected one JSON object on each line of a log') from None
        config = str(row.get('config', config))  # mmcv's first line has it.
        if is_training:
            trained.append(row)
        elif any(key.endswith(_ALWAYS) for key in row):
            validations.append((row, trained[-1] if trained else {}))
    if (beside := path.with_name('config.py')).is_file():
        config = beside.read_text('utf-8', 'replace')
    unit, steps = _steps(validations, trained, config)
    start = min([trained[0].get(unit, math.inf), *steps]) if trained else math.inf
    return _Log(unit, start, {step: row for step, (row, _) in zip(steps, validations)})


def _steps(
    validations: list[tuple[Any, Any]], trained: list[Any], config: str
) -> tuple[str, list[int]]:
    """Of each validation, which comes with the last line of the training before it."""
    steps = [int(row.get('step', row.get('epoch', 0))) for row, _ in validations]
    logged = [before.get('iter', 0) for _, before in validations]
    is_mmcv = any('mode' in row for row, _ in validations)
    if is_mmcv and 'IterBasedRunner' not in config and len(set(steps)) == len(steps):
        return 'epoch', steps
    if trained and (is_mmcv or not any(steps)):  # Neither host logs the iteration.
        return 'iter', _iterations(logged, trained[0].get('iter', 0), config)
    are_epochs = [step == before.get('epoch') for step, (_, before) in zip(steps, validations)]
    is_by_iter = any(logged) and all(map(ge, steps, logged)) and not any(are_epochs)
    return 'iter' if is_by_iter else 'epoch', steps


def _iterations(logged: list[int], first_logged: int, config: str) -> list[int]:
    """Each validation took place when the config made the next one due."""
    usual = re.search(r'(?:val_interval|^evaluation\b[^)]*?\binterval)=(\d+)', config, re.M)
    last = re.search(r'\bmax_iters=(\d+)', config)
    later = re.search(r'dynamic_intervals=\[(.*?)\]', config, re.S)
    numbers = [
        0,
        int(usual[1]) if usual else 1,
        *map(int, re.findall(r'\d+', later[1] if later else '')),
    ]
    intervals = list(zip(numbers[::2], numbers[1::2]))

    def is_due(step: int) -> bool:
        interval = [interval for start, interval in intervals if start <= max(step, 0) + 1][-1]
        return step % max(interval, 1) == 0 or bool(last and step == int(last[1]))

    # Those before the training's first line are counted back from it.
    steps = sorted(islice(filter(is_due, count(first_logged - 1, -1)), logged.count(0)))
    for before in filter(None, logged):
        steps.append(next(filter(is_due, count(max(before, steps[-1] + 1 if steps else 0)))))
    return steps
