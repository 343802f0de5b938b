"""Time the evaluator against DOTAMetric, CocoMetric and its peers, and print Markdown tables."""

from __future__ import annotations

import argparse
import compileall
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import benchmark_cases as cases
import benchmark_data as made
from benchmark_cases import IOU_THRS, Measured

import mmrotate_falsealarm

MAP_TOLERANCE = 1e-6

_FALSEALARM = Path(sys.executable).with_name('falsealarm')
_PEERS = 'hotcoco', 'ultrafast_pycocotools'  # The latter has no rotated boxes.
_PEER_SCRIPT = """
import sys
peer = __import__(sys.argv[4])
labels = peer.COCO(sys.argv[1])
run = peer.COCOeval(labels, labels.loadRes(sys.argv[2]), sys.argv[3])
run.evaluate(), run.accumulate(), run.summarize()
"""
_TRACKEVAL_SCRIPT = """
import sys, trackeval
config = dict(GT_FOLDER=sys.argv[1] + '/gt', TRACKERS_FOLDER=sys.argv[1], SKIP_SPLIT_FOL=True,
              OUTPUT_FOLDER=sys.argv[1] + '/out',
              TRACKERS_TO_EVAL=['results'], TRACKER_SUB_FOLDER='', SEQ_INFO=dict.fromkeys('abcd'))
metrics = [getattr(trackeval.metrics, name)() for name in sys.argv[2:]]
data = trackeval.datasets.MotChallenge2DBox(config)
trackeval.Evaluator(dict(PLOT_CURVES=False)).evaluate([data], metrics)
"""


def run(*listed: tuple[Any, ...], rounds: int = 5) -> list[Measured]:
    """Each case's median round. Cases take turns, so that a busy machine slows them alike."""
    measured: list[list[Measured]] = [[] for _ in listed]
    for _ in range(rounds):
        for own, (case, *arguments) in zip(measured, listed):
            print(case.__name__, *arguments, file=sys.stderr)
            command = [sys.executable, cases.__file__, json.dumps([case.__name__, *arguments])]
            own.append(json.loads(subprocess.check_output(command).splitlines()[-1]))
    return [sorted(own, key=lambda one: one['seconds'])[rounds // 2] for own in measured]


def processes(*commands: list[Any], rounds: int = 9) -> list[Measured]:
    """The median time of each whole process. They take turns too."""
    seconds: list[list[float]] = [[] for _ in commands]
    for _ in range(rounds):
        for own, command in zip(seconds, commands):
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            own.append(time.perf_counter() - start)
    return [{'seconds': statistics.median(own), 'mib': ''} for own in seconds]


def table(title: str, *rows: tuple[str, Measured, str]) -> None:
    print(f'\n| {title} | Seconds | Ratio | Peak MiB |\n|---|--:|---|--:|')
    for name, case, ratio in rows:
        print(f'| {name} | {case["seconds"]:.3f} | {ratio} | {case["mib"]} |', flush=True)


def over(one: Measured, other: Measured) -> str:
    ratio = one['seconds'] / other['seconds']
    return f'{ratio:.2f}' if ratio < 3 else f'{ratio:.1f}'


def as_fast(ours: Measured, *others: Measured) -> str:
    return f'{" and ".join(over(other, ours) for other in others)} times as fast as those'


def as_long(ours: Measured, *others: Measured) -> str:
    ratios = ' and '.join(over(ours, other) for other in others)
    return f'{ratios} times {"those" if others[1:] else "that"}'


def same_map(reference: Measured, *ours: Measured) -> str:
    gap = max(abs(case['value'] - reference['value']) for case in ours)
    if not gap <= MAP_TOLERANCE:
        sys.exit(f'Our mAP differs from the reference, {reference["value"]}, by {gap}')
    return f'mAP {reference["value"]:.6f}, ours within {gap:.0e}'


def dota(folder: Path) -> None:
    for thresholds, title in ((1, 'One IoU threshold'), (10, 'Ten IoU thresholds')):
        stock, metric, idle, plain, rust = run(
            *((cases.metric, thresholds, name) for name in ('dota', 'ours', 'idle')),
            (cases.evaluate, {'iou_thrs': IOU_THRS[thresholds]}),
            (cases.hotcoco_rotated, thresholds),
            rounds=5 if thresholds == 1 else 1,  # DOTAMetric takes minutes for ten.
        )
        table(
            f'{title}; {same_map(stock, metric, plain)}',
            ('DOTAMetric', stock, ''),
            ('FalseAlarmMetric', metric, f'{over(stock, metric)} times as fast as DOTAMetric'),
            ('A metric that does nothing', idle, ''),
            (f'hotcoco (its own mAP: {rust["value"]:.3f})', rust, ''),
            ('`evaluate()`', plain, f'{over(rust, plain)} times as fast as hotcoco'),
        )


def coco(folder: Path) -> None:
    made.write_json(folder)
    where = str(folder)
    rust, ultra, arrays, metric = run(
        *((cases.coco_peer, where, name) for name in _PEERS),
        (cases.coco_arrays,),
        (cases.coco_metric, where, 'ours'),
    )
    (stock,) = run((cases.coco_metric, where, 'stock'), rounds=1)
    table(
        f"COCO's size; {same_map(rust, arrays, metric)}",
        ('hotcoco on loaded data', rust, ''),
        ('ultrafast-pycocotools on loaded data', ultra, ''),
        ("`evaluate(protocol='coco')`", arrays, as_fast(arrays, rust, ultra)),
        ('CocoMetric', stock, ''),
        ('FalseAlarmMetric', metric, f'{over(stock, metric)} times as fast as CocoMetric'),
    )


def command(folder: Path) -> None:
    """Whole processes. pip compiles the modules that it installs, so that is done here too."""
    compileall.compile_dir(Path(mmrotate_falsealarm.__file__).parent, quiet=1)
    rows, paths = [], [folder / 'labels.json', folder / 'results.json']
    for name, kind in (("COCO's size", 'bbox'), ('the rotated set', 'obb'), ('the masks', 'segm')):
        made.write_masks(folder) if kind == 'segm' else made.write_json(folder, kind == 'obb')
        peers = _PEERS[:1] if kind == 'obb' else _PEERS
        *theirs, ours = processes(
            *([sys.executable, '-c', _PEER_SCRIPT, *paths, kind, peer] for peer in peers),
            [_FALSEALARM, 'eval', *paths, '--protocol', 'coco'],
        )
        rows += [
            (f'{peer.replace("_", "-")} on {name}', own, '') for peer, own in zip(peers, theirs)
        ]
        rows.append((f'`falsealarm eval` on {name}', ours, as_long(ours, *theirs)))
    made.write_json(folder, rotated=True, images=200)
    small = [_FALSEALARM, 'eval', *paths]
    fresh = ['sh', '-c', f'NUMBA_CACHE_DIR=$(mktemp -d -p {shlex.quote(str(folder))}) "$@"', '-']
    warm, cold = processes(small, [*fresh, *small], rounds=5)
    rows.append(('`falsealarm eval` on 200 images of the rotated set', warm, ''))
    rows.append(('The same as the very first run', cold, f'{over(cold, warm)} later runs'))
    table('The command on JSON', *rows)


def loop(folder: Path) -> None:
    rust, ours = run((cases.in_batches, 'hotcoco'), (cases.in_batches, 'ours'), rounds=3)
    (slow,) = run((cases.in_batches, 'torchmetrics'), rounds=1)
    table(
        f"COCO's size in batches of 16; {same_map(rust, ours)}",
        ("TorchMetrics' `MeanAveragePrecision`", slow, ''),
        ("hotcoco's `StreamingEval`", rust, ''),
        ('`Evaluator`', ours, as_fast(ours, slow, rust)),
    )


def masks(folder: Path) -> None:
    made.write_masks(folder)
    rust, ultra, ours = run(*((cases.masks, str(folder), name) for name in (*_PEERS, 'ours')))
    (stock,) = run((cases.masks, str(folder), 'pycocotools'), rounds=1)
    table(
        f"Masks at COCO's size; {same_map(stock, ours)}",
        ('pycocotools, as CocoMetric runs it', stock, f'{over(stock, ours)} times ours'),
        ('hotcoco', rust, ''),
        ('ultrafast-pycocotools', ultra, ''),
        ('`evaluate()`', ours, as_long(ours, rust, ultra)),
    )


def mask_images(folder: Path) -> None:
    where, small, large = (str(folder / name) for name in ('pairs', 'small', 'large'))
    made.write_mask_images(Path(where), 1000, 512, 5)
    made.write_mask_images(Path(small), 1, 2000, 1000)
    made.write_mask_images(Path(large), 1, 6325, 10_000)
    scoring = 'eval labels results'
    decoded, at_best, ours, few, many = run(
        (cases.decoded, where, False),
        (cases.decoded, where, True),
        (cases.command, where, scoring),
        *((cases.command, own, f'{scoring} --images labels --draw out') for own in (small, large)),
    )
    table(
        'Masks in image files',
        ('Pillow decodes 1,000 pairs of 512 × 512 pixels', decoded, ''),
        ('The same, in a process that reuses its memory', at_best, ''),
        ('`falsealarm eval` on them', ours, as_long(ours, decoded, at_best)),
        ('`--draw`, a scene of 10,000 objects', many, f'{over(many, few)} times a tenth of it'),
    )


def writing(folder: Path) -> None:
    sets = [str(folder / name) for name in ('small', 'large')]
    for where, objects in zip(sets, (2000, 20_000)):
        made.write_training_set(Path(where), objects)
    mining = 'eval labels results --images . --hard-negatives out --patch-size 256'
    few, many, few_cut, many_cut = run(
        *((cases.mend, where) for where in sets),
        *((cases.command, where, mining) for where in sets),
        rounds=3,
    )
    table(
        'A scene of 20,000 objects and 2,000 false alarms',
        ('`mend`', many, f'{over(many, few)} times a tenth of it'),
        ('`--hard-negatives`', many_cut, f'{over(many_cut, few_cut)} times a tenth of it'),
    )


def places(folder: Path) -> None:
    plain, columns, scene, coast = run(
        (cases.columns, False), (cases.columns, True), (cases.coast, 0), (cases.coast, 100_000)
    )
    sets = [folder / name for name in ('small', 'large')]
    for where, count in zip(sets, (10_000, 100_000)):
        where.mkdir()
        made.write_buildings(where, count)
    words = 'eval labels.geojson results.geojson'
    few, many, joined = run(
        *((cases.command, str(where), words, 2) for where in sets),
        (cases.geopandas_join, str(sets[1])),
        rounds=3,
    )
    table(
        'Columns, zones and maps',
        ('Five columns and one condition', columns, f'{over(columns, plain)} times plain'),
        (
            'A coast of 100,000 corners, on 500,000 detections',
            coast,
            f'{over(coast, scene)} times plain',
        ),
        ('GeoPandas reads, joins and intersects 100,000 polygons a side', joined, ''),
        ('`falsealarm eval` on them', many, f'{over(joined, many)} times as fast as GeoPandas'),
        ('The same on a tenth of them', few, f'{over(many, few)} times as fast as on all'),
    )


def video(folder: Path) -> None:
    made.write_day(folder)
    made.write_mot(folder)
    words = 'eval labels.csv results.csv --score-thr 0.5'
    plain, events = run(
        (cases.command, str(folder / 'images'), words, 1),
        (
            cases.command,
            str(folder / 'frames'),
            f'{words} --attributes videos.csv --level event --confirm 3/5',
            1,
        ),
        rounds=3,
    )
    # Its requirements would replace this environment's NumPy, with which it runs all the same.
    install = [sys.executable, '-m', 'pip', 'install', '-q', '--no-deps', 'trackeval==1.3.0']
    subprocess.run([*install, '--target', folder / 'peer'], check=True)
    peer = ['env', f'PYTHONPATH={folder / "peer"}', sys.executable, '-c', _TRACKEVAL_SCRIPT, folder]
    ours, usual, clear = processes(
        [_FALSEALARM, 'eval', folder / 'gt', folder / 'results', '--level', 'event'],
        [*peer, 'HOTA', 'CLEAR', 'Identity'],
        [*peer, 'CLEAR'],
        rounds=3,
    )
    table(
        'Video',
        ('A million detections, as images', plain, ''),
        ("The same as a day's frames, with events", events, f'{over(events, plain)} times that'),
        ("`falsealarm eval --level event` on MOT20's size", ours, ''),
        (
            'TrackEval, with its usual HOTA, CLEAR and Identity',
            usual,
            f'{over(usual, ours)} times ours',
        ),
        ('TrackEval, with CLEAR alone', clear, f'{over(clear, ours)} times ours'),
    )


def options(folder: Path) -> None:
    named: dict[str, dict[str, Any]] = {
        'Ten IoU thresholds': {'iou_thrs': IOU_THRS[10]},
        'Without the cross-check (`trust_inputs`)': {'trust_inputs': True},
        'All four built-in breakdowns': {'by': ['size', 'aspect', 'angle', 'density']},
        **{f"`'{own}'`": {'criterion': own} for own in ('centre', 'distance:10', 'cover:0.5')},
    }
    plain, *others, same, moved, compared = run(
        (cases.evaluate, {}),
        *((cases.evaluate, own) for own in named.values()),
        (cases.agree, 0.1),
        (cases.agree, 30),
        (cases.compare, 1000),
    )
    (longer,) = run((cases.compare, 4000), rounds=1)
    (of_classes,) = run((cases.compare_many_classes,), rounds=1)
    rows = [
        *zip(named, others),
        ('`agree` at a score of 0.3, on a sound export', same),
        ('The same, on one whose fault it has to name', moved),
        (f'`compare`, 1,000 resamples (allocates {compared["value"]:.0f} MiB)', compared),
        (f'`compare`, 4,000 resamples (allocates {longer["value"]:.0f} MiB)', longer),
    ]
    table(
        'Options',
        ('Plain `evaluate()`', plain, ''),
        *((name, case, f'{over(case, plain)} times plain') for name, case in rows),
        (
            "`compare` at COCO's size with 1,200 classes and `max_miss_rate={'*': 0.3}`",
            of_classes,
            '',
        ),
    )


def growth(folder: Path) -> None:
    one, many = run((cases.evaluate, {}), (cases.evaluate, {}, 10), rounds=3)
    rows = [('Ten times the images', many, f'{over(many, one)} times the set')]
    for layout, name in {
        'spread': 'One scene: 100,000 objects, 500,000 detections',
        'huge': 'The same, with a box that covers it',
        'row': 'The same, all in one row',
        'merge': 'The same, merged from patches',
        'points': "The same, as points under `'distance:5'`",
    }.items():
        small, large = run((cases.scene, 10_000, layout), (cases.scene, 100_000, layout), rounds=3)
        rows.append((name, large, f'{over(large, small)} times a tenth of it'))
    table('Growth of `evaluate()`', *rows)


def files(folder: Path) -> None:
    made.write_text(folder)
    where = str(folder)
    (sliced,) = run((cases.many_slices, where), rounds=1)
    loadtxt, ours, page = run(
        (cases.files, where, 'loadtxt'), (cases.files, where, 'command'), (cases.report, where)
    )
    table(
        'Files',
        ('`numpy.loadtxt`, the numbers of a million `Task1` lines', loadtxt, ''),
        ('`falsealarm eval` on them', ours, f'{over(ours, loadtxt)} times `loadtxt`'),
        (f'The report on the set, without pictures ({page["value"] / 1e6:.1f} MB)', page, ''),
        (
            '1,000 slices of 50,000 images, with `--level`, `--json`, `--matches` and `--report`',
            sliced,
            '',
        ),
    )


def main() -> None:
    listed = [dota, coco, command, loop, masks, mask_images, writing, places, video]
    listed += [options, growth, files]
    parts = {part.__name__: part for part in listed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--only', nargs='+', choices=parts, default=parts, help='parts to run')
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == '__main__':
    main()
