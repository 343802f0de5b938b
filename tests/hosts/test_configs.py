import pytest
from support import CLASSES, ROOT, as_samples, needs, random_set, run_metric, write

Config = needs('mmengine').Config
Evaluator = needs('mmengine.evaluator').Evaluator
DefaultScope = needs('mmengine.registry').DefaultScope
FalseAlarmMetric = needs('mmrotate_falsealarm.metric').FalseAlarmMetric
NAME = 'mmrotate_falsealarm.FalseAlarmMetric'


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
        ours.settings.report = False
        assert best in run_metric(
            ours, [{**own, 'ori_shape': (99, 99)} for own in as_samples(*data)], classes
        )
