"""MMRotate 0.3.x and MMDetection 2.x: real data sets, and training through the stock scripts."""

import json
import logging
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import mixes
import numpy as np
import pytest
import writers
from draw_demo_data import draw_split
from support import (
    CLASSES,
    ROOT,
    assert_figures,
    free_port,
    needs,
    run_script,
    spread_set,
    write,
    write_dota,
    write_image,
)

from mmrotate_falsealarm import InputError, evaluate

needs('mmcv.runner')
from mmdet.datasets import DATASETS  # noqa: E402
from mmrotate.datasets import DOTADataset, build_dataset  # noqa: E402

import mmrotate_falsealarm.mmdet2  # noqa: E402, F401

pytestmark = pytest.mark.usefixtures('forked_pools')
TOOLS = Path(needs('mmrotate').__file__).parent / '.mim/tools'
ON_CPU = ROOT / 'tools/on_cpu.py'
CONFIG = f"""
_base_ = {str(ROOT / 'configs/mmrotate0/tiny_fcos.py')!r}
runner = dict(max_epochs=4)
evaluation = dict(interval=2, iou_thr=0.3, report=True)
log_config = dict(hooks=[dict(type='TextLoggerHook'), dict(type='TensorboardLoggerHook')])
"""


@DATASETS.register_module(force=True)
class OwnDataset(DOTADataset):
    CLASSES = tuple(CLASSES)


def by_class(dataset, predictions, classes=3):
    """Results as a model gives them, in the data set's order."""
    by_id = {own['img_id']: own for own in predictions}
    ordered = [by_id[Path(info['filename']).stem] for info in dataset.data_infos]
    rows = [np.column_stack([own['bboxes'], own['scores']]).astype(np.float32) for own in ordered]
    return [
        [r[own['labels'] % classes == k] for k in range(classes)] for r, own in zip(rows, ordered)
    ]


def dota(kind='DOTADataset', truths=None, **more):
    write_dota([], truths or spread_set(0)[1])
    return dict(type=kind, ann_file='labels', classes=CLASSES, version='le90', **more)


def hrsc():
    truths = spread_set(0)[1]
    for own in truths:
        keys = [f'mbox_{key}' for key in ('cx', 'cy', 'w', 'h', 'ang')]
        ships = [
            dict(zip(keys, box), Class_ID=100000001, header_x=0, header_y=0)
            for box in own['bboxes']
        ]
        objects = ''.join(writers.tags(HRSC_Object=writers.tags(**ship)) for ship in ships)
        content = writers.tags(Img_SizeWidth=1000, Img_SizeHeight=1000, HRSC_Objects=objects)
        write(f'hrsc/Annotations/{own["img_id"]}.xml', writers.tags(HRSC_Image=content))
    ids = write('ids.txt', '\n'.join(own['img_id'] for own in truths))
    return dict(type='HRSCDataset', ann_file=str(ids), img_prefix='hrsc', version='le90')


def voc(year):
    truths = spread_set(0, width=4)[1]
    writers.xml_files(
        truths,
        lambda box: writers.tags(
            bndbox=writers.tags(**dict(zip(['xmin', 'ymin', 'xmax', 'ymax'], box)))
        ),
    )
    os.renames('gt', f'VOC{year}/Annotations')
    ids = write('ids.txt', '\n'.join(own['img_id'] for own in truths))
    return dict(type='VOCDataset', ann_file=str(ids), img_prefix=f'VOC{year}/', classes=CLASSES)


def coco():
    boxes = [{**own, 'bboxes': own['bboxes'] * [1, 1, 1, 1, 0]} for own in spread_set(0)[1]]
    labels = json.loads(writers.coco_from_cvat(boxes).read_text())
    for k, entry in enumerate(labels['annotations']):
        entry.update(id=k + 1, area=entry['bbox'][2] * entry['bbox'][3], iscrowd=int(k % 9 == 0))
    for image in labels['images']:
        image.update(width=1000, height=1000)
    return dict(
        type='CocoDataset',
        ann_file=str(write('gt.json', dict(labels, info={}))),
        classes=CLASSES[::-1],
    )


def both(settings):
    settings = dict(settings, pipeline=[], test_mode=True)
    return build_dataset(settings), build_dataset(
        dict(settings, type='FalseAlarmDataset', dataset_type=settings['type'])
    )


@pytest.mark.parametrize(
    ('settings', 'width', 'classes', 'key'),
    [
        (dota, 5, 3, 'mAP'),
        (lambda: dota('SARDataset'), 5, 3, 'mAP'),
        (lambda: {**dota('OwnDataset'), 'classes': None}, 5, 3, 'mAP'),
        (hrsc, 5, 1, 'mAP'),
        (lambda: voc(2007), 4, 3, 'mAP'),
        (lambda: voc(2012), 4, 3, 'mAP'),
        (coco, 4, 3, 'bbox_mAP'),
    ],
    ids=['dota', 'sar', 'own', 'hrsc', 'voc07', 'voc12', 'coco'],
)
def test_map_equals_the_stock_data_sets(here, settings, width, classes, key):
    stock, ours = both(settings())
    results = by_class(ours, spread_set(0, width=width)[0], classes)
    expected = stock.evaluate(results, **({'nproc': 1} if width == 5 else {}))[key]
    tolerance = 5.1e-4 if key == 'bbox_mAP' else 1e-6  # CocoDataset rounds.
    assert (
        0.3 < ours.evaluate(results, logger='silent')[key] == pytest.approx(expected, abs=tolerance)
    )


def test_the_options_are_the_metrics(here):
    predictions, truths = spread_set(0)
    options = dict(
        score_thr={'ship': 0.5},
        criterion={'plane': 'centre'},
        level='image',
        by='size',
        max_fppi=2,
        classwise=True,
    )
    ours = pickle.loads(pickle.dumps(both(dota())[1]))  # As a spawned worker gets it.
    metrics = ours.evaluate(
        by_class(ours, predictions), metric=['mAP'], iou_thr=0.7, by_epoch=True, nproc=2, **options
    )
    expected = evaluate(predictions, truths, CLASSES, iou_thrs=0.7, **options).metrics
    assert list(metrics) == list(expected)
    assert_figures(metrics, expected)


def test_columns_and_zones(here):
    predictions, truths = spread_set(0, width=4)
    for own in truths:
        own.update(width=1000, height=1000)
        own['attributes'] = dict(grade=np.arange(len(own['labels'])) % 3)
    mixes.write_files(predictions, truths)
    ours = both(voc(2012))[1]
    zone = [[0, 0], [900, 0], [0, 900]]
    options = dict(ignore_where='grade=2', only_within=[zone], by='grade')
    with pytest.raises(InputError, match='not a column'):
        ours.evaluate(by_class(ours, predictions), **options)
    metrics = ours.evaluate(
        by_class(ours, predictions), ann_file='gt.json', protocol=None, **options
    )
    expected = evaluate(predictions, truths, CLASSES, **options).metrics
    assert_figures(metrics, {k: v for k, v in expected.items() if k.endswith(('tp', 'fp', 'fn'))})
    assert 0 < metrics['grade_1/tp'] < metrics['tp']


def test_empty_images_count_unless_the_config_says_otherwise(here, caplog):
    predictions, truths = spread_set(0)
    truths[0] = dict(img_id='P000', bboxes=[], labels=[])
    logger, fp = logging.getLogger('test'), []
    caplog.set_level(logging.INFO)
    for more in ({}, dict(filter_empty_gt=True)):
        ours = both(dota(truths=truths, **more))[1]
        fp.append(ours.evaluate(by_class(ours, predictions), logger=logger)['fp'])
    assert fp[0] - fp[1] >= len(predictions[0]['scores']) - 1 > 0
    assert '1 of the 40 images are empty' in caplog.text


def test_whole_scenes_and_the_dota_protocol(here):
    write('labels/S__1024__824___0.txt', '')
    write('scenes/S.txt', '890 45 910 45 910 55 890 55 plane 0\n0 0 9 0 9 9 0 9 plane 1\n')
    ours = both(dict(type='DOTADataset', ann_file='labels', classes=['plane']))[1]
    results = [[np.float32([[76, 50, 20, 10, 0, 0.9]])]]
    metrics = ours.evaluate(
        results, merge_patches=True, merge_iou_thr=0.3, scene_ann_dir='scenes', protocol='dota'
    )
    assert (metrics['tp'], metrics['fp'], metrics['fn']) == (1, 0, 0)
    with pytest.raises(InputError, match="Set the evaluator's ann_file"):
        ours.evaluate(results, protocol='dota')


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp('mmrotate0')
    draw_split(folder / 'data/demo/train', 160, seed=0)
    draw_split(folder / 'data/demo/val', 21, seed=1)
    write(folder / 'config.py', CONFIG)
    return folder


@pytest.fixture(scope='module')
def validations(folder):
    words = '--work-dir train --seed 0 --cfg-options data.val_dataloader.workers_per_gpu=2'
    run_script(folder, ON_CPU, TOOLS / 'train.py', 'config.py', *words.split())
    (path,) = folder.glob('train/*.log.json')
    return [
        own for own in map(json.loads, path.read_text().splitlines()) if own.get('mode') == 'val'
    ]


def run_test(folder, name, *words, launch=()):
    script = ON_CPU, TOOLS / 'test.py', 'config.py', 'train/epoch_4.pth'
    run_script(folder, *launch, *script, '--work-dir', name, '--eval', 'mAP', *words)
    (path,) = folder.glob(f'{name}/eval_*.json')
    return json.loads(path.read_text())['metric']


def test_training_logs_the_rates_and_keeps_the_best_checkpoint(folder, validations):
    assert [own['epoch'] for own in validations] == [2, 4]
    best = min(validations, key=lambda own: own['miss_rate'])
    assert best['miss_rate'] < 1
    kept = [path.name for path in folder.glob('train/best*')]
    assert kept == [f'best_miss_rate_epoch_{best["epoch"]}.pth']
    assert sorted(path.name for path in folder.glob('train/*.html')) == [
        'falsealarm_epoch_2.html',
        'falsealarm_epoch_4.html',
    ]
    log = next(folder.glob('train/*.log')).read_text()
    assert len(re.findall(r'Best F1 .* miss rate', log)) == 2
    assert 'FP / (TP + FP)' not in log


def test_the_history_has_the_logged_figures(folder, validations, command):
    shown = command(folder / 'train', verb='history').out
    for row in validations:
        assert re.search(
            rf'^{row["epoch"]} .*{row["mAP"]:.3f} .*{row["miss_rate"]:.2%}', shown, re.M
        )


def test_the_rates_reach_tensorboard(folder, validations):
    reader = needs('tensorboard.backend.event_processing.event_accumulator').EventAccumulator
    events = reader(str(folder / 'train/tf_logs')).Reload().Scalars('val/miss_rate')
    expected = [own['miss_rate'] for own in validations]
    assert [event.value for event in events] == pytest.approx(expected, abs=1e-5)


def test_testing_with_spawned_workers_gives_the_stock_map(folder, validations, command):
    spawned = 'mp_start_method=spawn', 'data.test_dataloader.workers_per_gpu=1'
    words = '--out r.pkl --eval-options score_thr=0.2 --cfg-options'
    metrics = run_test(folder, 'test', *words.split(), *spawned)
    assert 0.1 < metrics['mAP'] == pytest.approx(validations[1]['mAP'], abs=1e-5)
    assert 'score_thr' not in metrics
    assert re.search(
        rf'^config +{metrics["mAP"]:.3f} ', command(folder / 'test', verb='table').out, re.M
    )
    assert 'data:image/jpeg' in (folder / 'test/falsealarm_test.html').read_text('utf-8')
    labels = str(folder / 'data/demo/val/labelTxt')
    stock = both(
        dict(
            type='DOTADataset',
            ann_file=labels,
            classes=['plane', 'ship', 'vehicle'],
            version='le90',
            filter_empty_gt=False,
        )
    )[0]
    results = pickle.loads((folder / 'r.pkl').read_bytes())
    expected = stock.evaluate(results, iou_thr=0.3, nproc=1)['mAP']
    assert metrics['mAP'] == pytest.approx(expected, abs=1e-6)


def test_two_processes(folder, validations):
    launch = '-m torch.distributed.run --nproc_per_node=2 --master_addr=127.0.0.1 --master_port'
    words = '--launcher pytorch --tmpdir parts --cfg-options dist_params.backend=gloo'
    metrics = run_test(folder, 'two', *words.split(), launch=[*launch.split(), free_port()])
    assert_figures(metrics, {key: validations[1][key] for key in ('mAP', 'tp', 'fp', 'fn')}, 1e-5)


def test_format_only_is_the_wrapped_data_sets(folder, validations):
    write_image(folder / 'patches/S__128__64___0.png', (128, 128))
    paths = 'data.test.ann_file=patches', 'data.test.img_prefix=patches'
    words = [
        *['--format-only', '--eval-options', 'submission_dir=out', 'nproc=1', '--cfg-options'],
        *paths,
    ]
    run_script(folder, ON_CPU, TOOLS / 'test.py', 'config.py', 'train/epoch_4.pth', *words)
    assert (folder / 'out/Task1_ship.txt').exists()


def test_a_wrong_option_fails_before_the_first_epoch(folder):
    words = 'config.py --work-dir wrong --cfg-options evaluation.score_thresh=0.3'
    command = [sys.executable, ON_CPU, TOOLS / 'train.py', *words.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert "did you mean 'score_thr'" in done.stderr
    assert not list(folder.glob('wrong/*.pth'))


BY_ITERATION = """
_base_ = './config.py'
runner = dict(_delete_=True, type='IterBasedRunner', max_iters=21)
checkpoint_config = dict(by_epoch=False, interval=7, max_keep_ckpts=-1)
evaluation, log_config = dict(interval=7), dict(interval=5)
"""


def test_the_history_of_a_resumed_training_that_counts_iterations(folder, command):
    train = ON_CPU, TOOLS / 'train.py', write(folder / 'iters.py', BY_ITERATION)
    for more in ((), ('--resume-from', 'iters/iter_14.pth')):
        run_script(folder, *train, '--work-dir', 'iters', *more)
        shown = command(folder / 'iters', verb='history').out
        assert re.findall(r'^(\d+) ', shown, re.M) == ['7', '14', '21']
    assert (folder / 'iters/falsealarm_iter_21.html').exists()
