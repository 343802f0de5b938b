"""What the benchmark times. ``benchmark.py`` runs each case in a process of its own."""

from __future__ import annotations

import contextlib
import io
import itertools
import json
import os
import re
import shutil
import statistics
import sys
import time
import tracemalloc
from importlib import import_module
from pathlib import Path
from typing import Any, Callable, Dict

import benchmark_data as made
import numpy as np
from benchmark_data import CLASSES, COCO_CLASSES, Data

import mmrotate_falsealarm as falsealarm

Measured = Dict[str, Any]  # `seconds`, and the `value` that the job gave.
IOU_THRS = {1: [0.5], 10: [round(0.5 + 0.05 * k, 2) for k in range(10)]}


def timed(job: Callable[[], Any], runs: int, warm: bool = True) -> Measured:
    """The median time, and what the job returned."""
    seconds = []
    for _ in range(warm + runs):
        start = time.perf_counter()
        value = job()
        seconds.append(time.perf_counter() - start)
    return {'seconds': statistics.median(seconds[warm:]), 'value': value}


def _ours(data: Data, runs: int, **options: Any) -> Measured:
    def job() -> float:
        result = falsealarm.evaluate(*data, CLASSES, **options)
        str(result)
        return result.metrics['mAP']

    return timed(job, runs)


def evaluate(options: dict[str, Any], times: int = 1) -> Measured:
    return _ours(made.without_ties(made.patches(times)), 15 if times == 1 else 5, **options)


def scene(objects: int, layout: str) -> Measured:
    if layout == 'merge':
        return _ours(made.cut(made.scene(objects)), 7, merge_patches=True)
    if layout == 'points':
        return _ours(made.as_points(made.scene(objects)), 7, criterion='distance:5')
    return _ours(made.scene(objects, layout), 7)


def columns(are_used: bool) -> Measured:
    data = made.without_ties(made.patches())
    return (
        _ours(made.with_columns(data), 15, ignore_where='occlusion>1')
        if are_used
        else _ours(data, 15)
    )


def coast(corners: int) -> Measured:
    data = made.scene(100_000, 'spread')
    side = float(data[1][0]['bboxes'][:, :2].max())
    return _ours(data, 7, ignore_within=[made.coastline(side, corners)] if corners else None)


def geopandas_join(folder: str) -> Measured:
    """It finds only the IoU of each pair, and matches nothing."""
    import geopandas

    def job() -> int:
        labels, found = (
            geopandas.read_file(f'{folder}/{k}.geojson') for k in ('labels', 'results')
        )
        pairs = geopandas.sjoin(found, labels)
        a, b = pairs.geometry.values, labels.geometry.values[pairs['index_right'].values]
        shared = a.intersection(b).area
        return int((shared / (a.area + b.area - shared) >= 0.5).sum())

    return timed(job, 1, warm=False)


def compare(resamples: int) -> Measured:
    """The value is the most memory, in MiB, that one comparison allocates."""
    from mmrotate_falsealarm.stats import paired

    paired.RESAMPLES = resamples
    a, truths = made.without_ties(made.patches())
    b = made.second_model(a)

    def job() -> None:
        str(falsealarm.compare(a, b, truths, CLASSES))

    measured = timed(job, 1)
    tracemalloc.start()
    job()
    return {**measured, 'value': tracemalloc.get_traced_memory()[1] / 2**20}


def agree(shift: float) -> Measured:
    """The rotated set against itself, with the noise of a lower precision, and moved."""
    a, rng = made.without_ties(made.patches())[0], np.random.default_rng(0)
    b = [
        {
            **own,
            'bboxes': own['bboxes'] + np.array([shift, 0, 0, 0, 0], np.float32),
            'scores': own['scores'] * rng.normal(1, 1e-3, len(own['scores'])).astype(np.float32),
        }
        for own in a
    ]
    return timed(lambda: len(str(falsealarm.agree(a, b, CLASSES, score_thr=0.3))), 15)


def compare_many_classes() -> Measured:
    a, truths = (
        [{**record, 'labels': record['labels'] * 15 + record['img_id'] % 15} for record in side]
        for side in made.coco_sized()
    )
    models, classes = (
        (a, [{**record, 'scores': record['scores'] ** 2} for record in a]),
        list(map(str, range(1200))),
    )
    limit = {'*': 0.3}
    return timed(
        lambda: len(str(falsealarm.compare(*models, truths, classes, max_miss_rate=limit))),
        1,
        warm=False,
    )


def _through_mmengine(metric: Any, data: Data, classes: list[str], runs: int) -> Measured:
    """One DetDataSample at a time, as a Runner does. The value is the metric's first key."""
    import torch
    from mmdet.structures import DetDataSample
    from mmengine.evaluator import Evaluator
    from mmengine.structures import InstanceData

    def instances(record: dict[str, Any], rows: slice = slice(None)) -> InstanceData:
        fields = {k: torch.from_numpy(v[rows]) for k, v in record.items() if k != 'img_id'}
        return InstanceData(**fields)

    samples = [
        DetDataSample(
            metainfo=dict(img_id=truth['img_id'], scale_factor=(1.0, 1.0), ori_shape=(1024, 1024)),
            pred_instances=instances(prediction),
            gt_instances=instances(truth),
            ignored_instances=instances(truth, slice(0)),
        )
        for prediction, truth in zip(*data)
    ]
    evaluator = Evaluator(metric)
    evaluator.dataset_meta = {'classes': classes}

    def job() -> float:
        for sample in samples:
            evaluator.process([sample])
        return float(next(iter(evaluator.evaluate(len(samples)).values())))

    return timed(job, runs, warm=runs > 1)


def metric(thresholds: int, name: str) -> Measured:
    from mmengine.evaluator import BaseMetric
    from mmrotate.evaluation import DOTAMetric

    class Idle(BaseMetric):
        default_prefix = 'idle'

        def process(self, data_batch: Any, data_samples: Any) -> None:
            self.results.append(None)

        def compute_metrics(self, results: Any) -> dict[str, float]:
            return {'mAP': 0.0}

    kind = {'dota': DOTAMetric, 'ours': falsealarm.FalseAlarmMetric}.get(name)
    built = kind(iou_thrs=IOU_THRS[thresholds]) if kind else Idle()
    runs = 1 if name == 'dota' else 15
    return _through_mmengine(built, made.without_ties(made.patches()), CLASSES, runs)


def hotcoco_rotated(thresholds: int) -> Measured:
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


def coco_arrays() -> Measured:
    data = made.coco_sized()
    return timed(
        lambda: falsealarm.evaluate(*data, COCO_CLASSES, protocol='coco').metrics['mAP'], 7
    )


def coco_peer(folder: str, name: str) -> Measured:
    peer = import_module(name)
    labels = peer.COCO(f'{folder}/labels.json')
    results = labels.loadRes(f'{folder}/results.json')
    fresh = [peer.COCOeval(labels, results, 'bbox') for _ in range(8)]

    def job() -> float:
        run = fresh.pop()
        run.evaluate()
        run.accumulate()
        run.summarize()
        return float(np.asarray(run.stats)[0])

    return timed(job, 7)


def in_batches(name: str) -> Measured:
    """From tensors in batches of 16 to COCO's figures, with the glue that each evaluator needs."""
    import torch

    names = {'bboxes': 'boxes', 'img_id': 'image_id'}
    found, truths = (
        [{names.get(k, k): torch.as_tensor(v) for k, v in record.items()} for record in side]
        for side in made.coco_sized()
    )
    batches = [(found[k : k + 16], truths[k : k + 16]) for k in range(0, len(found), 16)]

    def collected(evaluator: Any) -> Any:
        for batch in batches:
            evaluator.update(*batch)
        return evaluator.compute()

    if name == 'ours':
        make = falsealarm.Evaluator
        return timed(lambda: collected(make(COCO_CLASSES, protocol='coco')).metrics['mAP'], 5)
    if name == 'hotcoco':
        return timed(lambda: _streamed_to_hotcoco(batches), 5)
    from torchmetrics.detection import MeanAveragePrecision

    return timed(lambda: float(collected(MeanAveragePrecision())['map']), 1, warm=False)


def _streamed_to_hotcoco(batches: list[Any]) -> float:
    """The detections go as one array for each batch, which is its fastest way."""
    import hotcoco

    stream = hotcoco.StreamingEval([{'id': k, 'name': n} for k, n in enumerate(COCO_CLASSES)])
    count = itertools.count(1)
    for found, truths in batches:
        ids, objects, rows = [int(truth['image_id']) for truth in truths], [], []
        for img_id, seen, truth in zip(ids, found, truths):
            fields = (truth[key].tolist() for key in ('boxes', 'labels', 'iscrowd'))
            for (x1, y1, x2, y2), label, crowd in zip(*fields):
                box = {'bbox': [x1, y1, x2 - x1, y2 - y1], 'area': (x2 - x1) * (y2 - y1)}
                about = {'id': next(count), 'image_id': img_id, 'category_id': label}
                objects.append({**box, **about, 'iscrowd': int(crowd)})
            columns = [seen[key].numpy() for key in ('boxes', 'scores', 'labels')]
            rows.append(np.column_stack([np.full(len(columns[0]), img_id), *columns]))
        table = np.concatenate(rows)
        table[:, 3:5] -= table[:, 1:3]
        stream.update([{'id': img_id} for img_id in ids], objects, table)
    run = stream.finalize()
    run.accumulate()
    run.summarize()
    return float(np.asarray(run.stats)[0])


def masks(folder: str, name: str) -> Measured:
    """From lists of dicts with RLEs to the twelve figures."""
    labels, found = (
        json.loads(Path(folder, f'{k}.json').read_text()) for k in ('labels', 'results')
    )

    def by_image(entries: list[dict[str, Any]], **fields: str) -> made.Records:
        rows: dict[int, list[Any]] = {image['id']: [] for image in labels['images']}
        for entry in entries:
            rows[entry['image_id']].append(entry)
        fields.update(masks='segmentation', labels='category_id')
        return [
            {'img_id': key, **{k: [entry[v] for entry in some] for k, v in fields.items()}}
            for key, some in rows.items()
        ]

    def ours() -> float:
        sides = by_image(found, scores='score'), by_image(labels['annotations'], iscrowd='iscrowd')
        return falsealarm.evaluate(*sides, COCO_CLASSES, protocol='coco').metrics['mAP']

    def theirs() -> float:
        if name != 'pycocotools':
            index = (peer := import_module(name)).COCO(labels)
            run = peer.COCOeval(index, index.loadRes(found), 'segm')
        else:  # This is the part of CocoMetric that comes after its JSON files.
            from pycocotools import coco, cocoeval

            stock = coco.COCO()
            stock.dataset = labels
            stock.createIndex()
            run = cocoeval.COCOeval(stock, stock.loadRes(found), 'segm')
        run.evaluate()
        run.accumulate()
        run.summarize()
        return float(np.asarray(run.stats)[0])

    # Two of them change the dicts, and so can run only once.
    return timed(ours if name == 'ours' else theirs, 1, warm='pycocotools' not in name)


def coco_metric(folder: str, name: str) -> Measured:
    from mmdet.evaluation import CocoMetric

    kind, runs = (falsealarm.FalseAlarmMetric, 5) if name == 'ours' else (CocoMetric, 1)
    built = kind(ann_file=f'{folder}/labels.json', metric='bbox')
    return _through_mmengine(built, made.coco_sized(), COCO_CLASSES, runs)


def files(folder: str, reader: str) -> Measured:
    from mmrotate_falsealarm import cli

    labels, results = Path(folder, 'labelTxt'), Path(folder, 'Task1')
    if reader == 'command':
        return timed(lambda: cli.main(['eval', str(labels), str(results)]), 5)
    paths = list(results.iterdir())
    return timed(lambda: sum(len(np.loadtxt(file, usecols=range(1, 10))) for file in paths), 5)


def decoded(folder: str, reuses_memory: bool) -> Measured:
    from PIL import Image

    if reuses_memory:  # Until it has freed a large block, malloc asks the system for each image.
        np.ones(2_000_000)
    paths = list(Path(folder).glob('*/*.png'))
    return timed(lambda: sum(np.asarray(Image.open(path)).size for path in paths), 3)


def command(folder: str, words: str, runs: int = 3) -> Measured:
    """Without the start-up. Each run has a folder ``out`` to itself."""
    from mmrotate_falsealarm import cli

    def job() -> None:
        shutil.rmtree('out', ignore_errors=True)
        if cli.main(words.split()):
            sys.exit('The command failed.')

    os.chdir(folder)
    return timed(job, runs, warm=runs > 1)


def mend(folder: str) -> Measured:
    """Every false alarm is made a label."""
    if not (path := Path(folder, 'fixes/scene.json')).exists():
        command(folder, 'eval labels results --labelme fixes', 1)
        path.write_text(path.read_text().replace('"false_alarm": true', '"false_alarm": false'))
    return command(folder, 'mend labels fixes out')


def many_slices(folder: str) -> Measured:
    made.write_lots(Path(folder))
    words = 'eval labels.csv results.csv --attributes lots.csv --by lot --level image'
    return command(folder, f'{words} --json lots.json --matches matches.csv --report lots.html', 1)


def report(folder: str) -> Measured:
    from mmrotate_falsealarm.report import write_report

    data, path = made.patches(), Path(folder, 'report.html')
    measured = timed(lambda: write_report(falsealarm.evaluate(*data, CLASSES), path), 1, warm=False)
    return {**measured, 'value': path.stat().st_size}


def main(name: str, *arguments: Any) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        measured = globals()[name](*arguments)
    # Not getrusage, whose peak is inherited from the parent process.
    peak = re.findall(r'VmHWM:\s*(\d+)', Path('/proc/self/status').read_text())[0]
    print(json.dumps({**measured, 'mib': int(peak) // 1024}))


if __name__ == '__main__':
    main(*json.loads(sys.argv[1]))
