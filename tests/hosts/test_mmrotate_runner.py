"""The tiny detector, really trained and tested through the scripts that users run."""

import csv
import json
import re
from importlib.util import find_spec
from pathlib import Path

import pytest
from draw_demo_data import draw_split
from support import ROOT, free_port, needs, run_script, write

needs('mmengine')
mmrotate = needs('mmrotate')
CLASSES = 'plane', 'maritime-ship', 'vehicle'
OPTIONS = 'score_thr=0.2, iou_thrs=0.3, classwise=True'
BACKENDS = ['LocalVisBackend', *['TensorboardVisBackend'] * bool(find_spec('tensorboard'))]
CONFIG = f"""
_base_ = {str(ROOT / 'configs/demo/tiny-retinanet.py')!r}
data = dict(dataset=dict(metainfo=dict(classes={CLASSES})))
train_dataloader = val_dataloader = test_dataloader = data
train_cfg = dict(max_epochs=4, val_interval=2)
val_evaluator = dict(type='mmrotate_falsealarm.FalseAlarmMetric', report=True, {OPTIONS})
test_evaluator = dict(_delete_=True, type='DOTAMetric', iou_thrs=0.3)
visualizer = dict(type='Visualizer', vis_backends=[dict(type=name) for name in {BACKENDS}])
default_hooks = dict(checkpoint=dict(save_best='falsealarm/miss_rate', rule='less'))
"""
BESIDE = f"""
_base_ = './config.py'
custom_imports = dict(imports=['mmrotate_falsealarm'])
test_evaluator = dict(
    _delete_=True,
    metrics=[dict(type='DOTAMetric', iou_thrs=0.3), dict(type='FalseAlarmMetric', {OPTIONS})],
)
"""
NO_EDIT = '--cfg-options', 'test_evaluator.type=mmrotate_falsealarm.FalseAlarmMetric'


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp('runner')
    draw_split(folder / 'data/demo/train', 160, seed=0)
    draw_split(folder / 'data/demo/val', 21, seed=1)
    for path in folder.rglob('*.txt'):
        path.write_text(path.read_text().replace('ship', 'maritime-ship'))
    write(folder / 'config.py', CONFIG)
    write(folder / 'beside.py', BESIDE)
    return folder


@pytest.fixture(scope='module')
def training_log(folder):
    return run_script(folder, ROOT / 'tools/train.py', 'config.py', '--work-dir', 'train')


@pytest.fixture(scope='module')
def validations(folder, training_log):
    (path,) = folder.glob('train/*/vis_data/scalars.json')
    return [own(json.loads(line)) for line in path.read_text().splitlines() if 'falsealarm' in line]


def own(metrics):
    return {key.split('/', 1)[1]: v for key, v in metrics.items() if key.startswith('falsealarm/')}


def run_test(folder, name, *script, config='config.py', flags=NO_EDIT):
    log = run_script(folder, *script, config, 'train/epoch_4.pth', '--work-dir', name, *flags)
    (path,) = folder.glob(f'{name}/*/[0-9]*.json')
    return log, json.loads(path.read_text())


def test_each_validation_logs_its_own_figures(training_log, validations):
    lines = re.findall(r'Epoch\(val\).*falsealarm/.*', training_log)
    assert len(lines) == len(validations) == 2
    assert validations[0]['maritime-ship/fn'] != validations[1]['maritime-ship/fn']
    for line, metrics in zip(lines, validations):
        assert metrics['fn'] == sum(metrics[f'{name}/fn'] for name in CLASSES)
        for key in ('miss_rate', 'false_alarm_rate', 'maritime-ship/fn'):
            assert f'falsealarm/{key}: {metrics[key]:.4f}' in line


def test_the_history_and_the_table_have_the_logged_figures(folder, validations, command):
    assert command(folder / 'train', '--table', folder / 'h.csv', verb='history').status == 0
    rows = list(csv.DictReader((folder / 'h.csv').read_text('utf-8-sig').splitlines()))
    logged = [(str(2 * k), row['miss_rate']) for k, row in enumerate(validations, 1)]
    assert [(row['epoch'], float(row['miss_rate'])) for row in rows] == logged
    _, metrics = run_test(folder, 'saved', ROOT / 'tools/test.py')
    shown = command(folder / 'saved', folder / 'train', verb='table').out
    assert re.search(rf'^config +{metrics["falsealarm/mAP"]:.3f} ', shown, re.M)


def test_the_log_of_a_validation_is_short(training_log):
    assert len(re.findall(r'Best F1 .* miss rate', training_log)) == 2
    assert 'FP / (TP + FP)' not in training_log


def test_the_rates_reach_tensorboard(folder, validations):
    reader = needs('tensorboard.backend.event_processing.event_accumulator').EventAccumulator
    events = reader(str(next(folder.glob('train/*/vis_data')))).Reload()
    values = [event.value for event in events.Scalars('falsealarm/miss_rate')]
    assert values == pytest.approx([own['miss_rate'] for own in validations])


def test_the_checkpoint_that_misses_least_is_kept(folder, validations):
    assert validations[1]['miss_rate'] < validations[0]['miss_rate']
    kept = [path.name for path in folder.glob('train/best*')]
    assert kept == ['best_falsealarm_miss_rate_epoch_4.pth']


def test_each_epoch_has_its_report(folder, training_log):
    reports = sorted(folder.glob('train/*/*.html'))
    assert [path.name for path in reports] == ['falsealarm_epoch_2.html', 'falsealarm_epoch_4.html']
    assert 'data:image/jpeg' in reports[1].read_text('utf-8')


def test_beside_dotametric_and_again_from_the_pickle(folder, validations, command):
    flags = '--out', 'results.pkl'
    log, metrics = run_test(folder, 'out', ROOT / 'tools/test.py', config='beside.py', flags=flags)
    assert 'false alarm rate = FP / (TP + FP)' in log
    assert own(metrics) == validations[1]
    assert 0.1 < metrics['dota/mAP'] == pytest.approx(metrics['falsealarm/mAP'], abs=1e-6)
    words = '--classes', *CLASSES, '--score-thr', 0.2, '--iou-thrs', 0.3, '--classwise'
    assert command.json(folder / 'results.pkl', *words)['metrics'] == own(metrics)


def test_mmrotates_own_script_with_no_edit(folder, validations):
    script = Path(mmrotate.__file__).parent / '.mim/tools/test.py'
    alias = 'import collections.abc as a, collections as c, runpy, sys; c.Sequence = a.Sequence'
    code = f'{alias}; runpy.run_path(sys.argv.pop(1), run_name="__main__")'
    assert (
        run_test(folder, 'stock', '-c', code, script)[1]['falsealarm/mAP'] == validations[1]['mAP']
    )


def test_two_processes_with_an_odd_number_of_images(folder, validations):
    # One image at a time, because a convolution's rounding may depend on its batch.
    flags = *NO_EDIT, 'test_dataloader.batch_size=1'
    launch = '-m', 'torch.distributed.run', '--nproc_per_node=2', '--master_addr=127.0.0.1'
    script = ROOT / 'tools/test.py'
    _, alone = run_test(folder, 'one', script, flags=flags)
    flags = *flags, '--launcher', 'pytorch'
    log, shared = run_test(
        folder, 'two', *launch, f'--master_port={free_port()}', script, flags=flags
    )
    assert re.search(r'Epoch\(test\) \[11/11\]', log)
    assert own(shared) == own(alone)
    assert own(shared)['tp'] > 0


def test_training_resumes(folder, training_log):
    words = '--resume', 'train/epoch_4.pth', '--cfg-options', 'train_cfg.max_epochs=5'
    log = run_script(folder, ROOT / 'tools/train.py', 'config.py', '--work-dir', 'more', *words)
    assert re.findall(r'Epoch\(train\) +\[(\d+)\]', log)[0] == '5'


BY_ITERATION = """
_base_ = './config.py'
train_cfg = dict(_delete_=True, type='IterBasedTrainLoop', max_iters=25, val_interval=7)
train_dataloader = dict(sampler=dict(type='InfiniteSampler'))
param_scheduler, log_processor = [], dict(by_epoch=False)
default_hooks = dict(
    checkpoint=dict(by_epoch=False, interval=7, max_keep_ckpts=-1), logger=dict(interval=5)
)
"""


def test_the_history_of_a_resumed_training_that_counts_iterations(folder, command):
    train = ROOT / 'tools/train.py', write(folder / 'iters.py', BY_ITERATION), '--work-dir', 'iters'
    for more in ((), ('--resume', 'iters/iter_14.pth')):
        run_script(folder, *train, *more)
        shown = command(folder / 'iters', verb='history').out
        assert re.findall(r'^(iter\w*|\d+) ', shown, re.M)[1:] == ['7', '14', '21', '25']
    reports = {path.stem for path in folder.glob('iters/*/*.html')}
    assert reports == {f'falsealarm_iter_{step}' for step in (7, 14, 21, 25)}


DEPLOYED = """
import collections, collections.abc, json, pickle, sys
collections.Sequence = collections.abc.Sequence
import torch
from mmengine import Config
from mmengine.runner import Runner
from mmrotate_falsealarm import passes_threshold

config = Config.fromfile('beside.py')
config.merge_from_dict(dict(work_dir='deployed', load_from='train/epoch_4.pth'))
thresholds = config.test_evaluator.metrics[1].score_thr = dict(plane=0.3, vehicle=0.1)
runner = Runner.from_cfg(config)
metrics = runner.test()
expected = metrics['falsealarm/tp'] + metrics['falsealarm/fp']
classes, kept, sides = runner.test_dataloader.dataset.metainfo['classes'], 0, {}
for precision in ('full', 'half'):
    with torch.no_grad():
        samples = [s for batch in runner.test_dataloader for s in runner.model.test_step(batch)]
    pickle.dump([sample.to_dict() for sample in samples], open(f'{precision}.pkl', 'wb'))
    for sample in samples * (precision == 'full'):
        found = sample.pred_instances
        kept += len(found[passes_threshold(found.scores, found.labels, thresholds, classes)])
    # This torch has no convolution in float16 on the CPU, so each weight and result is rounded.
    runner.model.half().float()
    for layer in runner.model.modules():
        if hasattr(layer, 'weight'):
            layer.register_forward_hook(lambda _, __, out: out.half().float())
print('kept', kept, int(expected))
"""


def test_class_thresholds_are_deployed_and_half_precision_agrees(folder, training_log, command):
    kept, expected = run_script(folder, '-c', DEPLOYED).split()[-2:]
    assert int(kept) == int(expected) > 20
    done = command(
        folder / 'full.pkl', folder / 'half.pkl', '--score-thr', 0.2, '--json', '-', verb='agree'
    )
    assert (done.status, 0.99 < json.loads(done.out)['metrics']['median_iou'] < 1) == (0, True)
