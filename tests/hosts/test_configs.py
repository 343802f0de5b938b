import os
import re
from pathlib import Path

import pytest
from support import CLASSES, ROOT, as_samples, needs, random_set, run_metric, write

Config = needs('mmengine').Config
Evaluator = needs('mmengine.evaluator').Evaluator
DefaultScope = needs('mmengine.registry').DefaultScope
FalseAlarmMetric = needs('mmrotate_falsealarm.metric').FalseAlarmMetric
NAME = 'mmrotate_falsealarm.FalseAlarmMetric'


def test_every_stock_evaluator_builds_with_only_its_type_changed():
    stock = Path(needs('mmrotate').__file__).parent / '.mim/configs'
    paths = [p for p in stock.rglob('*.py') if re.search(r'^\w+_evaluator', p.read_text(), re.M)]
    assert {'dota', 'hrsc', 'dior', 'ssdd'} <= {path.stem for path in paths}
    for path in paths:
        config = Config.fromfile(path)
        for given in (config.val_evaluator, config.test_evaluator):
            listed = given if isinstance(given, list) else [given]
            evaluator = Evaluator([{**metric, 'type': NAME} for metric in listed])
            assert all(isinstance(metric, FalseAlarmMetric) for metric in evaluator.metrics)


@pytest.mark.parametrize(
    'path',
    sorted(set(ROOT.glob('configs/**/*.py')) - set(ROOT.glob('configs/mmrotate0/*'))),
    ids=lambda path: path.stem,
)
def test_a_shipped_config_gives_the_keys_that_it_relies_on(path, here):
    horizontal = path.parent.name == 'mmdet'
    needs('mmdet.evaluation' if horizontal else 'mmrotate.evaluation')
    config, data = Config.fromfile(path), random_set(0, width=4 if horizontal else 5)
    data = [[{**own, 'img_id': own['img_id'] + '_cam0'} for own in side] for side in data]
    for own in data[1]:
        write(f'data/DOTA/val/labelTxt/{own["img_id"]}.txt', '')
    classes = config.test_dataloader.dataset.get('metainfo', {}).get('classes', CLASSES)
    data = [
        [{**own, **{k: v % len(classes) for k, v in own.items() if 'labels' in k}} for own in side]
        for side in data
    ]
    images = [dict(id=own['img_id']) for own in data[1]]
    categories = [dict(id=k, name=name) for k, name in enumerate(classes)]
    write(
        'data/coco/annotations/instances_val2017.json', dict(images=images, categories=categories)
    )
    best = config.default_hooks.checkpoint.get('save_best', 'falsealarm/mAP')
    for given in (config.val_evaluator, config.test_evaluator):
        with DefaultScope.overwrite_default_scope(config.default_scope):
            metrics = Evaluator(given.get('metrics', given)).metrics
        (ours,) = (metric for metric in metrics if isinstance(metric, FalseAlarmMetric))
        ours.report = False
        assert best in run_metric(
            ours, [{**own, 'ori_shape': (99, 99)} for own in as_samples(*data)], classes
        )


def test_every_stock_coco_evaluator_builds_with_only_its_type_changed():
    """Parsing all the configs is slow, so FALSEALARM_ALL_CONFIGS=1 asks for that. Otherwise
    only those that set an evaluator themselves are parsed; the others inherit one of these."""
    stock = Path(needs('mmdet').__file__).parent / '.mim/configs'
    pattern = '' if os.environ.get('FALSEALARM_ALL_CONFIGS') else r'_evaluator\b'
    built = 0
    for path in (p for p in stock.rglob('*.py') if re.search(pattern, p.read_text('utf-8'))):
        try:
            config = Config.fromfile(path, import_custom_modules=False)
        except (ImportError, FileNotFoundError):  # It needs another project.
            continue
        for given in (config.get('val_evaluator'), config.get('test_evaluator')):
            for own in (
                given if isinstance(given, list) else (given or {}).get('metrics', [given or {}])
            ):
                if own.get('type') == 'CocoMetric' and 'bbox' in own.get('metric', 'bbox'):
                    (metric,) = Evaluator({**own, 'type': NAME}).metrics
                    assert metric.run.options.protocol == ('coco' if own.get('ann_file') else None)
                    built += 1
    print(built, 'evaluators were built')
    assert built > 40
