"""Time the evaluator against DOTAMetric, hotcoco and numpy.loadtxt, and print Markdown tables.

Each case runs in a process of its own, so that its peak memory is its own. Our times include all
the default output: the figures and the text of the table, with intervals and causes.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

import benchmark_data as made
import numpy as np
from benchmark_data import CLASSES, Data

from mmrotate_falsealarm import evaluate

IOU_THRS = {1: [0.5], 10: [round(0.5 + 0.05 * k, 2) for k in range(10)]}
MAP_TOLERANCE = 1e-6

_FIRST_CALL = """
import time
from mmrotate_falsealarm import evaluate
import scipy.special
box = dict(bboxes=[[5, 5, 4, 2, 0]], labels=[0], scores=[1])
start = time.perf_counter()
str(evaluate([dict(box, img_id=0)], [dict(box, img_id=k) for k in (0, 1)], ['ship']))
print(time.perf_counter() - start)
"""


def timed(job: Callable[[], Any], runs: int, warm: bool = True) -> dict[str, Any]:
    """The median time, and what the job returned."""
    seconds = []
    for _ in range(warm + runs):
        start = time.perf_counter()
        value = job()
        seconds.append(time.perf_counter() - start)
    return {'seconds': statistics.median(seconds[warm:]), 'value': value}


def ours(data: Data, runs: int, **options: Any) -> dict[str, Any]:
    def job() -> float:
        result = evaluate(*data, CLASSES, **options)
        str(result)
        return result.metrics['mAP']

    return timed(job, runs)


def case_evaluate(thresholds: int, times: int) -> dict[str, Any]:
    data = made.without_ties(made.patches(times))
    return ours(data, 15 if times == 1 else 5, iou_thrs=IOU_THRS[thresholds])


def case_scene(objects: int, layout: str) -> dict[str, Any]:
    if layout == 'merge':
        return ours(made.cut(made.scene(objects)), 7, merge_patches=True)
    return ours(made.scene(objects, layout), 7)


def case_metric(thresholds: int, name: str) -> dict[str, Any]:
    """Through mmengine's Evaluator, one DetDataSample at a time, as a Runner does."""
    import torch
    from mmdet.structures import DetDataSample
    from mmengine.evaluator import BaseMetric, Evaluator
    from mmengine.structures import InstanceData
    from mmrotate.evaluation import DOTAMetric

    from mmrotate_falsealarm import FalseAlarmMetric

    class Idle(BaseMetric):
        default_prefix = 'idle'

        def process(self, data_batch: Any, data_samples: Any) -> None:
            self.results.append(None)

        def compute_metrics(self, results: Any) -> dict[str, float]:
            return {'mAP': 0.0}

    def instances(record: dict[str, Any], rows: slice = slice(None)) -> InstanceData:
        fields = {k: torch.from_numpy(v[rows]) for k, v in record.items() if k != 'img_id'}
        return InstanceData(**fields)

    samples = [
        DetDataSample(
            metainfo={'img_id': truth['img_id'], 'scale_factor': (1.0, 1.0)},
            pred_instances=instances(prediction),
            gt_instances=instances(truth),
            ignored_instances=instances(truth, slice(0)),
        )
        for prediction, truth in zip(*made.without_ties(made.patches()))
    ]
    kind = {'dota': DOTAMetric, 'ours': FalseAlarmMetric}.get(name)
    evaluator = Evaluator(kind(iou_thrs=IOU_THRS[thresholds]) if kind else Idle())
    evaluator.dataset_meta = {'classes': CLASSES}

    def job() -> float:
        for sample in samples:
            evaluator.process([sample])
        return float(next(iter(evaluator.evaluate(len(samples)).values())))

    if name == 'dota':
        return timed(job, 1, warm=False)
    return timed(job, 15)


def case_hotcoco(thresholds: int) -> dict[str, Any]:
    """``evaluate`` and ``accumulate`` on loaded data, with one area range and no cap."""
    import hotcoco

    def entries(records: made.Records) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        for image, record in enumerate(records, 1):
            scores = record['scores' if 'scores' in record else 'labels'].tolist()
            for box, label, score in zip(
                record['bboxes'].tolist(), record['labels'].tolist(), scores
            ):
                row = {'id': len(rows) + 1, 'image_id': image, 'category_id': label + 1, 'obb': box}
                rows.append({**row, 'score': score, 'area': box[2] * box[3], 'iscrowd': 0})
        return rows

    predictions, truths = made.without_ties(made.patches())
    labels = hotcoco.COCO(
        {
            'images': [{'id': k + 1, 'width': 1024, 'height': 1024} for k in range(len(truths))],
            'categories': [{'id': k + 1, 'name': name} for k, name in enumerate(CLASSES)],
            'annotations': entries(truths),
        }
    )
    results = labels.load_res(entries(predictions))
    runs = []
    for _ in range(7):
        run = hotcoco.COCOeval(labels, results, 'obb')
        run.params.iou_thrs, run.params.max_dets = IOU_THRS[thresholds], [1_000_000]
        run.params.area_rng, run.params.area_rng_lbl = [[0, 1e10]], ['all']
        start = time.perf_counter()
        run.evaluate()
        run.accumulate()
        runs.append(time.perf_counter() - start)
    precision = (run.eval or {})['precision']
    return {'seconds': statistics.median(runs), 'value': float(np.mean(precision))}


def case_files(folder: str, reader: str) -> dict[str, Any]:
    from mmrotate_falsealarm.cli import main

    labels, results = Path(folder, 'labelTxt'), Path(folder, 'Task1')
    if reader == 'command':
        return timed(lambda: main(['eval', str(labels), str(results)]), 5)
    files = list(results.iterdir())
    return timed(lambda: sum(len(np.loadtxt(file, usecols=range(1, 10))) for file in files), 5)


def case_report(folder: str) -> dict[str, Any]:
    from mmrotate_falsealarm import report

    data, path = made.patches(), Path(folder, 'report.html')
    measured = timed(lambda: report.write_report(evaluate(*data, CLASSES), path), 1, warm=False)
    return {**measured, 'value': path.stat().st_size}


def run(*cases: tuple[Any, ...], rounds: int = 5) -> list[dict[str, Any]]:
    """Each case's median round. Cases take turns, so that a busy machine slows them alike."""
    measured: list[list[dict[str, Any]]] = [[] for _ in cases]
    for _ in range(rounds):
        for own, (case, *arguments) in zip(measured, cases):
            print(case.__name__, *arguments, file=sys.stderr)
            command = [sys.executable, __file__, '--case', json.dumps([case.__name__, *arguments])]
            own.append(json.loads(subprocess.check_output(command).splitlines()[-1]))
    return [sorted(own, key=lambda one: one['seconds'])[rounds // 2] for own in measured]


def table(title: str, *rows: tuple[str, dict[str, Any], str]) -> None:
    print(f'\n| {title} | Seconds | Ratio | Peak MiB |\n|---|--:|---|--:|')
    for name, case, ratio in rows:
        print(f'| {name} | {case["seconds"]:.3f} | {ratio} | {case["mib"]} |', flush=True)


def over(one: dict[str, Any], other: dict[str, Any]) -> str:
    return f'{one["seconds"] / other["seconds"]:.1f}'


def compare(thresholds: int) -> None:
    dota, metric, idle, plain, rust = run(
        *((case_metric, thresholds, name) for name in ('dota', 'ours', 'idle')),
        (case_evaluate, thresholds, 1),
        (case_hotcoco, thresholds),
        rounds=5 if thresholds == 1 else 1,  # DOTAMetric takes minutes for ten.
    )
    gap = max(abs(case['value'] - dota['value']) for case in (metric, plain))
    if not gap <= MAP_TOLERANCE:
        sys.exit(f"Our mAP differs from DOTAMetric's {dota['value']} by {gap}")
    title = 'One IoU threshold' if thresholds == 1 else 'Ten IoU thresholds'
    table(
        f'{title}; mAP {dota["value"]:.6f}, ours within {gap:.0e}',
        ('DOTAMetric', dota, ''),
        ('FalseAlarmMetric', metric, f'{over(dota, metric)} times as fast as DOTAMetric'),
        ('A metric that does nothing', idle, f'{over(dota, idle)} times as fast as DOTAMetric'),
        (f'hotcoco (its own mAP: {rust["value"]:.3f})', rust, ''),
        ('`evaluate()`', plain, f'{over(rust, plain)} times as fast as hotcoco'),
    )


def main() -> None:
    predictions, truths = made.patches()
    sizes = [sum(len(record['labels']) for record in side) for side in (truths, predictions)]
    print(
        f'{len(truths)} images, {sizes[0]} objects, {sizes[1]} detections, {os.cpu_count()} cores'
    )
    compare(1)
    compare(10)
    one, ten, many = run((case_evaluate, 1, 1), (case_evaluate, 10, 1), (case_evaluate, 1, 10))
    rows = [
        ('Ten IoU thresholds', ten, f'{over(ten, one)} times one threshold'),
        ('Ten times the images', many, f'{over(many, one)} times the set'),
    ]
    for layout, name in {
        'spread': 'One scene: 100,000 objects, 500,000 detections',
        'huge': 'The same, with a box that covers it',
        'row': 'The same, all in one row',
        'merge': 'The same, merged from patches',
    }.items():
        small, large = run((case_scene, 10_000, layout), (case_scene, 100_000, layout))
        rows.append((name, large, f'{over(large, small)} times a tenth of it'))
    table('Growth of `evaluate()`', *rows)

    with tempfile.TemporaryDirectory() as folder:
        made.write_text(Path(folder))
        loadtxt, command = run((case_files, folder, 'loadtxt'), (case_files, folder, 'command'))
        (page,) = run((case_report, folder))
        table(
            'Files',
            ('`numpy.loadtxt`, the numbers of a million `Task1` lines', loadtxt, ''),
            ('`falsealarm eval` on them', command, f'{over(command, loadtxt)} times `loadtxt`'),
            (f'The report on the set, without crops ({page["value"] / 1e6:.1f} MB)', page, ''),
        )
        fresh = {**os.environ, 'NUMBA_CACHE_DIR': str(Path(folder, 'cache'))}
        first_call = [sys.executable, '-c', _FIRST_CALL]
        cold, *warm = (float(subprocess.check_output(first_call, env=fresh)) for _ in range(4))
    print(f'\nFirst call: {cold:.1f} s to compile, {statistics.median(warm):.2f} s from the cache.')


def one_case(name: str, *arguments: Any) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        measured = globals()[name](*arguments)
    # Not getrusage, whose peak is inherited from the parent process.
    peak = re.findall(r'VmHWM:\s*(\d+)', Path('/proc/self/status').read_text())[0]
    print(json.dumps({**measured, 'mib': int(peak) // 1024}))


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--case', type=json.loads, help=argparse.SUPPRESS)
    chosen = parser.parse_args().case
    one_case(*chosen) if chosen else main()
