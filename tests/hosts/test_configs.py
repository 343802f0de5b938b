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


@pytest.mark.parametrize('path', sorted(ROOT.glob('configs/**/*.py')), ids=lambda path: path.stem)
def test_a_shipped_config_gives_the_keys_that_it_relies_on(path, here):
    horizontal = path.parent.name == 'mmdet'
    needs('mmdet.evaluation' if horizontal else 'mmrotate.evaluation')
    config, data = Config.fromfile(path), random_set(0, width=4 if horizontal else 5)
    for own in data[1]:
        write(f'data/DOTA/val/labelTxt/{own["img_id"]}.txt', '')
    best = config.default_hooks.checkpoint.get('save_best', 'falsealarm/mAP')
    for given in (config.val_evaluator, config.test_evaluator):
        with DefaultScope.overwrite_default_scope(config.default_scope):
            metrics = Evaluator(given.get('metrics', given)).metrics
        (ours,) = (metric for metric in metrics if isinstance(metric, FalseAlarmMetric))
        ours.report = False
        assert best in run_metric(ours, as_samples(*data), CLASSES)
