"""The README's lines on each data set and evaluation of MMRotate 0.3.x and MMDetection 2.x."""

import json
import logging
import re
from pathlib import Path

import numpy as np
import pytest
import stock_data
from stock_data import assert_same_keys, readme_lines
from support import needs, write

from mmrotate_falsealarm import InputError

needs('mmcv.runner')
from mmcv import Config  # noqa: E402
from mmdet.core import encode_mask_results  # noqa: E402
from mmdet.datasets import DATASETS, CocoDataset  # noqa: E402
from mmrotate.datasets import build_dataset  # noqa: E402

CONFIGS = {
    host: Path(needs(host).__file__).parent / '.mim/configs' for host in ('mmrotate', 'mmdet')
}
pytestmark = pytest.mark.usefixtures('forked_pools')
OF_THE_HOOK = {'interval', 'save_best', 'dynamic_intervals'}
OTHER_RULES = 'LVIS|OpenImages|Panoptic'


def distinct(host):
    found = {}
    for path in sorted(CONFIGS[host].rglob('*.py'), key=lambda path: '_base_' in path.parts):
        if re.search(r'^(evaluation|dataset_type|data)\b', path.read_text('utf-8'), re.M):
            try:
                config = Config.fromfile(str(path), import_custom_modules=False)
                settings, options = config.data.val, evaluation_of(config)
                key = [settings.type, settings.get('version'), settings.get('classes'), options]
            except (ImportError, FileNotFoundError, AttributeError):  # Not a whole config.
                continue
            found.setdefault(json.dumps(key), (path, config))
    return list(found.values())


def evaluation_of(config):
    return {k: v for k, v in config.get('evaluation', {}).items() if k not in OF_THE_HOOK}


def with_lines(path):
    lines = readme_lines('_base_').replace('./your_config.py', str(path))
    return Config.fromfile(str(write('new.py', lines)))


def write_data(settings, rotated):
    kind = DATASETS.get(settings['type'])
    classes = settings.get('classes') or ('ship',) * ('HRSC' in kind.__name__) or kind.CLASSES
    classes = [classes] if isinstance(classes, str) else list(dict.fromkeys(classes))
    made = stock_data.scenes(len(classes), rotated)
    ann_file = Path(settings.get('data_root', ''), settings['ann_file'])
    if issubclass(kind, CocoDataset):
        stock_data.write_coco(ann_file, made, classes, crowds=True)
    elif kind.__name__ in ('DOTADataset', 'SARDataset'):
        stock_data.write_dota(ann_file, made, classes)
    else:
        folder = Path(settings.get('img_prefix', ''), settings.get('ann_subdir', 'Annotations'))
        stock_data.write_xml(folder, ann_file, made, classes, 'hrsc' if rotated else 'voc')
    return made, len(classes)


def results_on(dataset, made, classes, with_masks=False):
    """As a model gives them, in the data set's order."""
    results = []
    for part in getattr(dataset, 'datasets', [dataset]):
        for info in part.data_infos:
            detections = made[Path(info['filename']).stem][1]
            rows = np.column_stack([detections['bboxes'], detections['scores']])
            results.append([rows[detections['labels'] == label] for label in range(classes)])
            if with_masks:
                masks = stock_data.masks_of(detections)
                by_class = [masks[detections['labels'] == label] for label in range(classes)]
                results[-1] = results[-1], encode_mask_results(by_class)
    return results


def keys_of(config, made, classes, **more):
    dataset = build_dataset(config.data.val, dict(test_mode=True))
    options = {**evaluation_of(config), **more}
    results = results_on(dataset, made, classes, 'segm' in options.get('metric', ()))
    return dataset.evaluate(results, **options)


@pytest.mark.parametrize('host', CONFIGS)
def test_every_key_equals_the_stock_data_sets(host, tmp_path, monkeypatch):
    tried = set()
    for number, (path, stock) in enumerate(distinct(host)):
        metric = evaluation_of(stock).get('metric', 'mAP')
        if re.search(OTHER_RULES, stock.data.val.type) or metric == 'proposal_fast':
            continue
        print(path)
        (tmp_path / str(number)).mkdir()
        monkeypatch.chdir(tmp_path / str(number))
        ours, data = with_lines(path), write_data(stock.data.val, host == 'mmrotate')
        assert ours.data.train == stock.data.train
        wrapper = dict(type='FalseAlarmDataset', dataset_type=stock.data.test.type)
        assert ours.data.test == {**stock.data.test, **wrapper}
        expected = keys_of(stock, *data)
        metrics = keys_of(ours, *data)
        assert_same_keys(expected, metrics)
        assert 0 < metrics['miss_rate'] < 1
        tried.add(stock.data.val.type)
    rotated = {'DOTADataset', 'SARDataset', 'HRSCDataset'}
    upright = {'CocoDataset', 'VOCDataset', 'CityscapesDataset', 'WIDERFaceDataset'}
    assert tried >= (rotated if host == 'mmrotate' else upright)


def joined(form, separate_eval):
    parts = [dict(type='SARDataset', ann_file=name, pipeline=[], version='le90') for name in 'ab']
    if form == 'list':
        return dict(parts[0], ann_file=['a', 'b'], separate_eval=separate_eval)
    return dict(type='ConcatDataset', datasets=parts, separate_eval=separate_eval)


@pytest.mark.parametrize('separate_eval', [True, False])
@pytest.mark.parametrize('form', ['list', 'ConcatDataset'])
def test_joined_data_sets(here, form, separate_eval):
    settings, made = joined(form, separate_eval), stock_data.scenes(1, True)
    stock_data.write_dota('a', made, ['ship'])
    stock_data.write_dota('b', dict(list(made.items())[2:]), ['ship'])
    path = write('stock.py', f'data = dict(val={settings}, test={settings})')
    expected = keys_of(Config.fromfile(str(path)), made, 1)
    assert len(expected) == 1 + separate_eval
    assert_same_keys(expected, keys_of(with_lines(path.resolve()), made, 1))


def test_the_log_says_what_the_stock_map_is_without_the_empty_images(here, caplog):
    path = CONFIGS['mmrotate'] / '_base_/datasets/ssdd.py'
    stock = Config.fromfile(str(path))
    data = write_data(stock.data.val, True)
    write(Path(stock.data.val.ann_file, '000002.txt'), '')
    caplog.set_level(logging.INFO)
    ours = keys_of(with_lines(path), *data, logger=logging.getLogger('test'))['mAP']
    expected = keys_of(stock, *data)['mAP']
    assert ours < expected - 0.001
    assert (
        f'mAP {ours:.4f}. The stock SARDataset leaves them out and gives {expected:.4f}'
        in caplog.text
    )


def test_results_with_fewer_classes_than_the_data_set_are_refused(here):
    needs('mmrotate_falsealarm.mmdet2')
    made = stock_data.scenes(1, True)
    stock_data.write_dota('labels', made, ['ship'])
    settings = dict(type='FalseAlarmDataset', dataset_type='DOTADataset', ann_file='labels')
    dataset = build_dataset(dict(settings, pipeline=[], test_mode=True))
    with pytest.raises(InputError, match=r'model has 1 class.*data set has 15'):
        dataset.evaluate(results_on(dataset, made, 1))


def test_only_a_script_that_will_evaluate_needs_labels(here):
    def script(validate):
        cfg = with_lines(CONFIGS['mmrotate'] / '_base_/datasets/dotav1.py')
        return build_dataset(cfg.data.test, dict(test_mode=True))

    assert len(script(validate=False)) == 0  # As MMRotate's benchmark.py.
    with pytest.raises(InputError, match=r'ann_file: data/.*images/ does not exist'):
        script(validate=True)


def test_open_images_is_refused_by_name(here):
    write('labels.csv', 'header\n')
    write('classes.csv', '/m/1,ship\n')
    settings = dict(ann_file='labels.csv', label_file='classes.csv', load_from_file=False)
    settings.update(type='FalseAlarmDataset', dataset_type='OpenImagesDataset', pipeline=[])
    dataset = build_dataset(dict(settings, get_supercategory=False, test_mode=True))
    with pytest.raises(InputError, match='Open Images is scored by rules of its own'):
        dataset.evaluate([])
