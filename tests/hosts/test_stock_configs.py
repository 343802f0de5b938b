"""The README's lines on each data set and evaluator of MMRotate 1.x or MMDetection 3.x."""

import itertools
import json
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import stock_data
from stock_data import IDS, assert_same_keys, readme_lines
from support import ROOT, needs, quad, write

from mmrotate_falsealarm import InputError

torch = needs('torch')
needs('mmdet.evaluation')
from mmdet.registry import MODELS  # noqa: E402
from mmengine.config import Config  # noqa: E402
from mmengine.model import BaseModel  # noqa: E402
from mmengine.registry import DATASETS, DefaultScope  # noqa: E402
from mmengine.runner import Runner  # noqa: E402
from mmengine.structures import InstanceData  # noqa: E402

HOST = 'mmrotate' if find_spec('mmrotate') else 'mmdet'
CONFIGS = Path(needs(HOST).__file__).parent / '.mim/configs'
REPLACED = {'DOTAMetric', 'RotatedCocoMetric', 'CocoMetric', 'VOCMetric'}
# The fork's own RotatedCocoMetric fails on every input, so there is nothing to compare with.
if HOST == 'mmrotate' and 'COCOeval_faster' in dir(
    needs('mmrotate.evaluation.metrics.rotated_coco_metric')
):
    REPLACED.remove('RotatedCocoMetric')
pytestmark = pytest.mark.usefixtures('forked_pools')
RUNS = itertools.count()
ANSWERS = {}  # By the image's path without its suffix.


@MODELS.register_module(force=True)
class Seeded(BaseModel):
    def __init__(self, quads, masks):
        super().__init__(dict(type='mmdet.DetDataPreprocessor'))
        self.quads, self.masks = quads, masks

    def forward(self, inputs, data_samples, mode):
        for sample in data_samples:
            fields = dict(ANSWERS[Path(sample.img_path).resolve().with_suffix('')])
            if self.masks:
                fields['masks'] = stock_data.masks_of(fields)
            if self.quads:
                fields['bboxes'] = np.float32([quad(box) for box in fields['bboxes']])
            sample.pred_instances = InstanceData(**{k: torch.tensor(v) for k, v in fields.items()})
        return data_samples


def metrics_in(evaluator):
    return evaluator if isinstance(evaluator, list) else evaluator.get('metrics', [evaluator])


def kind_of(metric):
    return metric['type'].rpartition('.')[2]


@pytest.fixture(scope='module')
def distinct():
    """A config for each pair of a data set and an evaluator, with the simplest path."""
    found = {}
    for path in sorted(CONFIGS.rglob('*.py'), key=lambda path: '_base_' not in path.parts):
        if not re.search(r'_evaluator\b|^dataset_type', path.read_text('utf-8'), re.M):
            continue
        try:
            config = Config.fromfile(path, import_custom_modules=False)
            dataset, evaluator = config.val_dataloader.dataset, config.val_evaluator
        except (ImportError, FileNotFoundError, AttributeError):  # Of another project, or a part.
            continue
        varying = {'ann_file', 'backend_args', '_scope_'}
        settings = [{k: m[k] for k in m.keys() - varying} for m in metrics_in(evaluator)[:2]]
        found.setdefault(json.dumps([dataset.type, settings], sort_keys=True), (path, config))
    return list(found.values())


def is_box_detection(config):
    """DSDL's data sets need a package of their own, and bring their labels as the others do."""
    metrics = metrics_in(config.val_evaluator)
    has_boxes = all(
        {'mAP', 'bbox', 'segm'} & set(np.ravel(m.get('metric', 'bbox'))) for m in metrics
    )
    is_known = {kind_of(metric) for metric in metrics} <= REPLACED
    return is_known and has_boxes and 'DSDL' not in config.val_dataloader.dataset.type


def write_data(settings):
    if 'V3Det' in settings['type']:
        write(
            Path(settings.data_root, 'annotations/category_name_13204_v3det_2023_v1.txt'), 'a\nb\nc'
        )
    with DefaultScope.overwrite_default_scope(HOST):
        dataset = DATASETS.build(dict(settings, lazy_init=True, pipeline=[]))
    kinds = {kind.__name__ for kind in type(dataset).__mro__}
    classes = ('ship',) if 'HRSCDataset' in kinds else dataset.metainfo['classes']
    classes = [classes] if isinstance(classes, str) else list(dict.fromkeys(classes))
    made, root = stock_data.scenes(len(classes), HOST == 'mmrotate'), dataset.data_root
    prefix, suffix = (
        dataset.data_prefix.get('img', next(iter(dataset.data_prefix.values()))),
        '.jpg',
    )
    if 'CocoDataset' in kinds:
        stock_data.write_coco(dataset.ann_file, made, classes, crowds=HOST == 'mmdet')
        images = Path(prefix, 'b' if 'Objects365V2Dataset' in kinds else 'a/b')
    elif 'DOTADataset' in kinds:
        stock_data.write_dota(dataset.ann_file, made, classes)
        images, suffix = prefix, '.png'
    elif 'DIORDataset' in kinds:
        images = prefix
        stock_data.write_xml(
            Path(root, dataset.ann_subdir), dataset.ann_file, made, classes, 'dior'
        )
    else:
        kind, suffix = ('hrsc', '.bmp') if 'HRSCDataset' in kinds else ('voc', '.jpg')
        stock_data.write_xml(Path(prefix, 'Annotations'), dataset.ann_file, made, classes, kind)
        images = Path(prefix, 'faces' if 'WIDERFaceDataset' in kinds else dataset.img_subdir)
    stock_data.write_images(images, suffix)
    ANSWERS.update({Path(images, img_id).resolve(): made[img_id][1] for img_id in IDS})


def validate(config, *others):
    """The keys of a real test loop on the validation set, without the evaluators' own prefixes."""
    loader = dict(config.val_dataloader, num_workers=0, persistent_workers=False)
    quads = any(m.get('predict_box_type') == 'qbox' for m in metrics_in(config.val_evaluator))
    settings = dict(
        experiment_name=f'stock{next(RUNS)}',
        model=dict(type='mmdet.Seeded', quads=quads, masks='segm' in str(config.val_evaluator)),
        work_dir='work',
        default_scope=HOST,
        test_cfg={},
        test_dataloader=loader,
        test_evaluator=config.val_evaluator,
        env_cfg=dict(mp_cfg=dict(mp_start_method='fork')),
    )
    runner = Runner.from_cfg(Config(settings))
    runner.test_evaluator.metrics.extend(others)
    prefixes = r'\b(falsealarm|dota|r_coco|coco|pascal_voc)/'
    return {re.sub(prefixes, '', key): value for key, value in runner.test().items()}


def with_lines(path, config):
    evaluator = config.val_evaluator
    lines = readme_lines('ours =' if isinstance(evaluator, list) else 'val_evaluator')
    if 'metrics' in evaluator:
        text = (ROOT / 'docs/training.md').read_text('utf-8')
        (lines,) = re.findall(r'```python\n(ours = [^`]*metrics=[^`]*)```', text)
    return Config.fromfile(write(f'new{next(RUNS)}.py', f'_base_ = {str(path)!r}\n{lines}'))


def buildable(config):
    for metric in metrics_in(config.val_evaluator):
        if kind_of(metric) == 'CocoMetric':  # One stock config inherits this, and does not build.
            metric.pop('eval_mode', None)
    return config


def test_every_key_equals_the_stock_evaluators(distinct, tmp_path, monkeypatch):
    tried = set()
    for number, (path, stock) in enumerate(distinct):
        if not is_box_detection(stock):
            continue
        print(path)
        (tmp_path / str(number)).mkdir()
        monkeypatch.chdir(tmp_path / str(number))
        ours, dataset = with_lines(path, stock), stock.val_dataloader.dataset
        for settings in dataset.get('datasets', [dataset]):
            write_data(settings)
        expected, metrics = validate(buildable(stock)), validate(ours)
        assert_same_keys(expected, metrics)
        assert any(key.endswith('miss_rate') and 0 < value < 1 for key, value in metrics.items())
        tried |= {kind_of(dataset), *map(kind_of, metrics_in(stock.val_evaluator))}
    rotated = {'DOTADataset', 'HRSCDataset', 'DIORDataset', *REPLACED & {'RotatedCocoMetric'}}
    upright = {'VOCMetric', 'CocoMetric', 'WIDERFaceDataset', 'ConcatDataset', 'V3DetDataset'}
    assert tried >= (rotated if HOST == 'mmrotate' else upright)


def test_two_in_a_list_have_keys_of_their_own(here):
    path = CONFIGS / f'_base_/datasets/{"dota" if HOST == "mmrotate" else "voc0712"}.py'
    config = with_lines(path, Config.fromfile(path))
    write_data(config.val_dataloader.dataset)
    config.val_evaluator = [config.val_evaluator, {**config.val_evaluator, 'score_thr': 0.9}]
    logged = validate(config)
    assert logged['falsealarm_2/fn'] > logged['fn']


@pytest.mark.skipif(HOST != 'mmdet', reason="these are MMDetection's configs")
@pytest.mark.parametrize(
    ('name', 'message'),
    [
        ('_base_/datasets/lvis_v1_instance.py', 'LVIS is scored by rules of its own'),
        ('_base_/datasets/openimages_detection.py', 'Open Images is scored'),
        ('_base_/datasets/coco_panoptic.py', 'Panoptic'),
        ('crowddet/crowddet-rcnn_r50_fpn_8xb2-30e_crowdhuman.py', "found .'AP', 'MR', 'JI'"),
    ],
)
def test_other_benchmarks_are_refused_before_inference(name, message, here):
    config = with_lines(CONFIGS / name, Config.fromfile(CONFIGS / name))
    with pytest.raises(InputError, match=message), DefaultScope.overwrite_default_scope(HOST):
        (metric,) = needs('mmengine.evaluator').Evaluator(config.val_evaluator).metrics
        dataset = DATASETS.build(dict(config.val_dataloader.dataset, lazy_init=True))
        metric._set_up(dataset.metainfo, [dataset])


@pytest.mark.parametrize('name', ['dota', 'ssdd'] if HOST == 'mmrotate' else ['voc0712'])
def test_the_command_as_in_training_gives_the_logs_counts(name, here, command):
    path = CONFIGS / f'_base_/datasets/{name}.py'
    config = with_lines(path, Config.fromfile(path))
    settings = config.val_dataloader.dataset
    write_data(settings)
    labels, words = Path(settings.data_root, settings.ann_file), ['--score-thr', 0.3]
    if name == 'voc0712':
        labels = labels.parents[2] / 'Annotations'
    else:  # In real labels, a quad is seldom a rectangle.
        skew(labels)
    words += ['--matching', 'coco'] if name == 'ssdd' else []
    words += (
        ['--classes', *DATASETS.get(f'{HOST}.{settings.type}').METAINFO['classes']]
        if name != 'ssdd'
        else []
    )
    logged = validate(config, needs('mmengine.evaluator').DumpResults('results.pkl'))
    counts = {key: logged[key] for key in ('tp', 'fp', 'fn')}
    plain = command.json(labels, 'results.pkl', *words)
    loaded = command.json(labels, 'results.pkl', *words, '--as-in-training')['metrics']
    assert counts.items() <= loaded.items()
    assert plain['metrics']['tp'] != counts['tp']
    if name == 'voc0712':
        config.val_evaluator.ann_file = str(labels)
        write(labels / 'training.xml', (labels / '000002.xml').read_text())
        assert validate(config) == pytest.approx(logged, nan_ok=True)
    else:
        assert any(f'gives {counts["tp"]:.0f} hits' in text for text in plain['notes'])


def skew(labels):
    def moved(numbers):
        points = np.reshape(np.array(numbers, float), (4, 2))
        points[0] += 0.7 * (points[1] - points[0])
        points[1] += 0.1 * (points[2] - points[1])
        return points.round().ravel().tolist()

    if labels.is_file():
        document = json.loads(labels.read_text())
        for entry in document['annotations']:
            entry['segmentation'] = [moved(entry['segmentation'][0])]
        write(labels, document)
    for file in labels.glob('*.txt'):
        rows = [line.split() for line in file.read_text().splitlines()]
        write(file, ''.join(' '.join(map(str, moved(row[:8]) + row[8:])) + '\n' for row in rows))


@pytest.mark.skipif(HOST != 'mmdet', reason="these are MMDetection's configs")
@pytest.mark.parametrize('has_file', [True, False])
@pytest.mark.parametrize('metric', [['bbox', 'segm'], ['segm', 'bbox']])
def test_masks_and_classwise_keys_equal_cocometrics(metric, has_file, here):
    path = CONFIGS / '_base_/datasets/coco_instance.py'
    stock = Config.fromfile(path)
    write_data(stock.val_dataloader.dataset)
    ours = with_lines(path, stock)
    for config in (stock, ours):
        config.val_evaluator.update(metric=metric, classwise=True)
        config.val_dataloader.dataset.pipeline[-1].meta_keys += ('instances',)  # For CocoMetric.
        config.val_evaluator.ann_file = config.val_evaluator.ann_file if has_file else None
    assert_same_keys(validate(stock), validate(ours))


PURE_BASE = """
from mmcv.transforms import LoadImageFromFile
from mmdet.datasets import CocoDataset
from mmdet.datasets.transforms import LoadAnnotations, PackDetInputs, Resize
from mmdet.evaluation import CocoMetric
from mmengine.dataset import DefaultSampler

steps = [dict(type=LoadImageFromFile), dict(type=Resize, scale=(99, 99), keep_ratio=True)]
dataset = dict(
    type=CocoDataset,
    ann_file='gt.json',
    data_prefix=dict(img='images'),
    test_mode=True,
    pipeline=[*steps, dict(type=LoadAnnotations), dict(type=PackDetInputs)],
)
val_dataloader = dict(dataset=dataset, sampler=dict(type=DefaultSampler, shuffle=False))
test_dataloader, val_cfg = val_dataloader, dict()
val_evaluator = dict(type=CocoMetric, ann_file='gt.json', metric='bbox')
test_evaluator = dict(type=CocoMetric, ann_file='gt.json', metric='bbox')
model = dict(type='mmdet.Seeded', quads=False, masks=False)
test_cfg, work_dir, default_scope = dict(), 'work', 'mmdet'
"""


@pytest.mark.skipif(HOST != 'mmdet', reason='the boxes are horizontal')
def test_a_pure_python_config_keeps_cocos_map_or_stops(here):
    def run(lines):
        start = 'from mmengine.config import read_base\n'
        start += 'with read_base():\n    from .base import *\n'
        name = f'pure{next(RUNS)}'
        text = f'{start}{lines}\nexperiment_name = {name!r}'
        return Runner.from_cfg(Config.fromfile(write(f'{name}.py', text))).test()

    write('base.py', PURE_BASE)
    write_data(dict(type='CocoDataset', ann_file='gt.json', data_prefix=dict(img='images')))
    lines = readme_lines('from mmrotate_falsealarm import FalseAlarmMetric')
    rounded = round(run(lines)['falsealarm/bbox_mAP'], 3)  # As CocoMetric logs it.
    assert rounded == run('')['coco/bbox_mAP'] < 0.9
    assigned = lines.replace('.update(', ' = dict(')
    assert 'falsealarm/mAP' in run(assigned.replace('score_thr=0.3', "metric='mAP'"))
    ANSWERS.clear()  # Inference would fail with another error.
    with pytest.raises(InputError, match=re.escape(lines)):
        run(assigned)
