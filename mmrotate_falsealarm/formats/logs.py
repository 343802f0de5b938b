"""The JSON logs of a training: mmengine's ``scalars.json``, and mmcv's ``.log.json``."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any, Dict, NamedTuple

from ..files.source import single_file
from ..messages import InputError
from ..report.history import History

_ALWAYS = 'best_f1_score_thr'  # A key that only this evaluator logs, and only once.
Steps = Dict[int, Dict[str, Any]]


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
    lines, trained, validations = source.text(file).split('\n'), [], []
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line) if line.strip() else {}
            is_training = row.get('mode', 'train' if 'iter' in row else 'val') == 'train'
        except (ValueError, AttributeError):
            if number == len(lines):  # The run is still writing it, or was stopped.
                break
            raise file.error(number, 'expected one JSON object on each line of a log') from None
        if is_training:
            trained.append(row)
        elif any(key.endswith(_ALWAYS) for key in row) and isinstance(
            row.get('step', row.get('epoch')), int
        ):
            validations.append((row, trained[-1].get('iter') if trained else None))
    steps = [row.get('step', row.get('epoch')) for row, _ in validations]
    is_by_epoch = all('epoch' in row for row in trained)
    if len(set(steps)) < len(steps) and trained and 'mode' in trained[0]:
        is_by_epoch, steps = False, [step for _, step in validations]  # mmcv logs no other step.
    unit = 'epoch' if is_by_epoch else 'iter'
    start = trained[0].get(unit, 0) if trained else math.inf
    return _Log(unit, start, {step or 0: row for step, (row, _) in zip(steps, validations)})
