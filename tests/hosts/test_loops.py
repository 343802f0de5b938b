"""Detectors that are right by construction, in mmengine's real test loop, under many pipelines."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from support import (
    CLASSES,
    assert_figures,
    counts,
    needs,
    quad,
    spread_set,
    write,
    write_dota,
    write_image,
)

from mmrotate_falsealarm import InputError

torch = needs('torch')
needs('mmdet.evaluation')
from mmcv.transforms import BaseTransform  # noqa: E402
from mmdet.registry import MODELS, TRANSFORMS  # noqa: E402
from mmengine.config import Config  # noqa: E402
from mmengine.model import BaseModel  # noqa: E402
from mmengine.runner import Runner  # noqa: E402
from mmengine.structures import InstanceData  # noqa: E402

pytestmark = pytest.mark.usefixtures('here')
NAME = 'mmrotate_falsealarm.FalseAlarmMetric'
SIZE = 1000, 940
TRUTHS = spread_set(0, images=3, width=4)[1]
OBJECTS = sum(len(own['labels']) for own in TRUTHS)
RUNS = itertools.count()
ANSWERS = {}  # By the image's file: what the model reports.


@MODELS.register_module(force=True)
class Oracle(BaseModel):
    """Like a real detector, it undoes the resize, and reports a flipped view as it sees it."""

    def __init__(self):
        super().__init__(dict(type='mmdet.DetDataPreprocessor'))

    def forward(self, inputs, data_samples, mode):
        for sample in data_samples:
            own = ANSWERS[sample.img_path.rsplit('/', 1)[-1][:-4]]
            boxes = torch.tensor(own['bboxes'], dtype=torch.float32)
            if sample.get('flip') and boxes.shape[1] == 5:
                boxes[:, 0], boxes[:, 4] = sample.ori_shape[1] - boxes[:, 0], -boxes[:, 4]
            elif sample.get('flip'):
                width = sample.ori_shape[1]
                boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
            scores = torch.tensor(own.get('scores', [0.9] * len(boxes)))
            sample.pred_instances = InstanceData(
                bboxes=boxes, scores=scores, labels=torch.tensor(own['labels'])
            )
        return data_samples


@TRANSFORMS.register_module(force=True)
class Nudge(BaseTransform):
    def __init__(self, pixels):
        self.pixels = pixels

    def transform(self, results):
        results['gt_bboxes'].translate_([self.pixels, 0])
        return results


READ, LOAD = dict(type='LoadImageFromFile'), dict(type='mmdet.LoadAnnotations')
RESIZE = dict(type='mmdet.Resize', scale=(256, 256), keep_ratio=True)
STRETCH = dict(type='mmdet.Resize', scale=(256, 128), keep_ratio=False)
PAD = dict(type='mmdet.Pad', size=(320, 320))
FLIP, NO_FLIP = (dict(type='mmdet.RandomFlip', prob=prob) for prob in (1.0, 0.0))
KEYS = 'img_id', 'img_path', 'ori_shape', 'img_shape', 'scale_factor'
PACK = dict(type='mmdet.PackDetInputs', meta_keys=KEYS)
PACK_FLIP = dict(PACK, meta_keys=(*KEYS, 'flip', 'flip_direction'))


def tta(*steps):
    return dict(
        type='TestTimeAug', transforms=[[FLIP, NO_FLIP], *([step] for step in (*steps, PACK_FLIP))]
    )


def coco_set(names=('car', 'bus', 'person'), crowds=()):
    """The file lists car, bus and person, so those are the labels 0, 1 and 2."""
    rows = [
        (k, box, label, 0)
        for k, own in enumerate(TRUTHS)
        for box, label in zip(own['bboxes'].tolist(), own['labels'].tolist())
    ]
    annotations = [
        dict(
            id=n,
            image_id=k,
            category_id=10 + label,
            bbox=[x, y, x2 - x, y2 - y],
            area=(x2 - x) * (y2 - y),
            iscrowd=crowd,
        )
        for n, (k, (x, y, x2, y2), label, crowd) in enumerate([*rows, *crowds], 1)
    ]
    images = [
        dict(
            id=k, file_name=write_image(f'{own["img_id"]}.png', SIZE), width=SIZE[0], height=SIZE[1]
        )
        for k, own in enumerate(TRUTHS)
    ]
    categories = [dict(id=10 + k, name=name) for k, name in enumerate(['car', 'bus', 'person'])]
    write('gt.json', dict(info={}, images=images, annotations=annotations, categories=categories))
    ANSWERS.update({own['img_id']: own for own in TRUTHS})
    return dict(
        type='mmdet.CocoDataset',
        ann_file='gt.json',
        data_prefix=dict(img=''),
        metainfo=dict(classes=names),
    )


def run(dataset, pipeline, evaluator, scope='mmdet'):
    model = dict(type='mmdet.Oracle')
    if pipeline[-1]['type'] == 'TestTimeAug':
        merging = dict(nms=dict(type='nms', iou_threshold=0.5), max_per_img=100)
        model = dict(type='DetTTAModel', module=model, tta_cfg=merging)
    loader = dict(
        dataset=dict(dataset, pipeline=pipeline, test_mode=True),
        sampler=dict(type='DefaultSampler', shuffle=False),
    )
    evaluator = evaluator if isinstance(evaluator, list) else dict(type=NAME, **evaluator)
    config = dict(
        experiment_name=f'loop{next(RUNS)}',  # mmengine keeps its scope and log by this name.
        model=model,
        work_dir='work',
        default_scope=scope,
        test_cfg={},
        test_dataloader=loader,
        test_evaluator=evaluator,
    )
    return {
        key.replace('falsealarm/', ''): value
        for key, value in Runner.from_cfg(Config(config)).test().items()
    }


PIPELINES = {
    'loaded after the resize': [RESIZE, LOAD, PACK],
    'loaded before the resize': [LOAD, RESIZE, PAD, PACK],
    'stretched': [LOAD, STRETCH, NO_FLIP, PACK],
    'flipped': [LOAD, RESIZE, FLIP, PAD, PACK_FLIP],
    'flipped before the resize': [LOAD, FLIP, STRETCH, PACK_FLIP],
    'flipped before loading': [RESIZE, FLIP, LOAD, PACK_FLIP],
    "the default of test.py's --tta": [RESIZE, LOAD, tta()],
    'the same, loaded first': [LOAD, RESIZE, tta()],
    "a config's own TTA": [RESIZE, tta(LOAD)],
    'a harmless unknown step': [RESIZE, LOAD, dict(type='Nudge', pixels=0), PACK],
}


@pytest.mark.parametrize('pipeline', PIPELINES)
@pytest.mark.parametrize(
    'options', [dict(iou_thrs=0.95), dict(ann_file='gt.json')], ids=['loader', 'file']
)
def test_a_perfect_detector_misses_nothing(pipeline, options):
    metrics = run(coco_set(), [READ, *PIPELINES[pipeline]], options)
    assert (*counts(metrics), metrics['mAP']) == (OBJECTS, 0, 0, 1)


@pytest.mark.parametrize(
    'resize', [dict(RESIZE, scale=(1024, 1024)), STRETCH], ids=['1024', 'stretched']
)
@pytest.mark.parametrize('place', [0, 2])
def test_a_perfect_rotated_detector_misses_nothing(resize, place):
    needs('mmrotate.evaluation')
    truths = spread_set(0, images=3)[1]
    write_dota([], truths)
    for own in truths:
        write_image(f'images/{own["img_id"]}.png', SIZE)
        ANSWERS[own['img_id']] = own
    dataset = dict(
        type='DOTADataset',
        ann_file='labels',
        data_prefix=dict(img_path='images'),
        metainfo=dict(classes=CLASSES),
    )
    steps = [
        dict(LOAD, box_type='qbox'),
        dict(type='ConvertBoxType', box_type_mapping=dict(gt_bboxes='rbox')),
    ]
    pipeline = [READ, *steps[:place], resize, *steps[place:], PACK]
    assert counts(run(dataset, pipeline, dict(iou_thrs=0.99), 'mmrotate')) == (OBJECTS, 0, 0)
    for flipped in ([*pipeline[:-1], FLIP, PACK_FLIP], [READ, resize, FLIP, *steps, PACK_FLIP]):
        assert counts(run(dataset, flipped, dict(iou_thrs=0.99), 'mmrotate')) == (OBJECTS, 0, 0)

    write('labels/P000.txt', ' '.join(map(str, quad(truths[0]['bboxes'][0]))) + ' plane 1\n')
    with pytest.raises(InputError, match='Set diff_thr=0'):
        run(dataset, pipeline, dict(protocol='dota'), 'mmrotate')
    by_loader = run(dict(dataset, diff_thr=0), pipeline, dict(protocol='dota'), 'mmrotate')
    assert by_loader == run(dataset, pipeline, dict(protocol='dota', ann_file='labels'), 'mmrotate')
    assert by_loader['tp'] + by_loader['fn'] == OBJECTS - len(truths[0]['labels'])


@pytest.mark.parametrize(
    'step', [dict(type='RandomCrop', crop_size=(99, 99)), dict(type='Nudge', pixels=5)]
)
def test_a_transform_that_cannot_be_undone_stops_the_run_before_inference(step):
    dataset = coco_set()
    ANSWERS.clear()  # Inference would fail with another error.
    with pytest.raises(InputError, match=f'{step["type"]} after LoadAnnotations'):
        run(dataset, [READ, LOAD, step, RESIZE, PACK], {})


@pytest.mark.parametrize('options', [{}, dict(ann_file='gt.json')], ids=['loader', 'file'])
def test_class_names_follow_the_file_and_crowds_absorb_detections(options):
    dataset = coco_set(['person', 'car', 'bus'], crowds=[(0, [900, 0, 1000, 900], 0, 1)])
    own = TRUTHS[0]
    ANSWERS['P000'] = dict(
        bboxes=np.vstack([own['bboxes'], [950, 50, 960, 60]]), labels=[*own['labels'], 0]
    )
    metrics = run(dataset, [READ, RESIZE, LOAD, PACK], dict(options, classwise=True))
    objects = np.bincount(np.concatenate([own['labels'] for own in TRUTHS]), minlength=3)
    assert len(set(objects)) == 3
    assert [metrics[f'{name}/tp'] for name in ('car', 'bus', 'person')] == objects.tolist()
    assert metrics['fp'] == 0


def test_it_stands_in_for_cocometric(capfd):
    dataset = coco_set(['person', 'car'], crowds=[(0, [0, 0, 500, 500], 0, 1)])
    for own in spread_set(0, images=3, width=4, clutter=1)[0]:
        ANSWERS[own['img_id']] = {
            **own,
            'labels': own['labels'] // 2,
            'scores': own['scores'].tolist(),
        }
    stock = dict(ann_file='gt.json', format_only=False, backend_args=None)
    ours = dict(
        stock,
        type=NAME,
        metric=['bbox', 'proposal'],
        proposal_nums=(100, 1, 10),
        outfile_prefix='ours',
    )
    metrics = run(
        dataset,
        [READ, RESIZE, PACK],
        [ours, dict(stock, type='CocoMetric', outfile_prefix='theirs')],
    )
    keys = {'bbox_mAP': '', 'AP50': '_50', 'AP75': '_75', 'APm': '_m'}
    assert_figures(
        metrics, {key: metrics[f'coco/bbox_mAP{end}'] for key, end in keys.items()}, 5.1e-4
    )
    assert 0.1 < metrics['mAP'] < 0.9
    assert 'keep CocoMetric beside this metric' in capfd.readouterr().out
    written = [json.loads(Path(f'{name}.bbox.json').read_text()) for name in ('ours', 'theirs')]
    assert written[0] == [
        pytest.approx(dict(own, bbox=pytest.approx(own['bbox']))) for own in written[1]
    ]


def test_patches_with_numeric_ids_are_merged_by_their_file_names():
    dataset = coco_set()
    labels = json.loads(Path('gt.json').read_text())
    for k, image in enumerate(labels['images']):
        image['file_name'] = write_image(f'S__1024__{824 * k}___0.png')
        ANSWERS[image['file_name'][:-4]] = dict(
            bboxes=[[1700 - 824 * k, 0, 1720 - 824 * k, 9]], labels=[0]
        )
    write('gt.json', labels)
    run(
        dataset,
        [READ, RESIZE, PACK],
        dict(merge_patches=True, format_only=True, outfile_prefix='out'),
    )
    assert (
        Path('out/Task1_car.txt').read_text()
        == 'S 0.9 1700.000 0.000 1720.000 0.000 1720.000 9.000 1700.000 9.000\n'
    )


@pytest.mark.parametrize(
    'options', [dict(scene_pattern='(x)'), dict(only_images=['x'], ann_file='gt.json')]
)
def test_an_option_that_fits_no_image_stops_the_run_before_inference(options):
    dataset = coco_set()
    ANSWERS.clear()
    with pytest.raises(InputError, match=next(iter(options))):
        run(dataset, [READ, RESIZE, LOAD, PACK], options)


def test_the_options_for_surveillance_and_inspection():
    options = dict(
        criterion=dict(car='centre', bus='cover:0.5'), level='image', gsd=1000, by='size'
    )
    dataset = coco_set()
    ANSWERS['P000'] = dict(bboxes=[[990, 0, 999, 9]], labels=[0])
    metrics = run(dataset, [READ, RESIZE, LOAD, PACK], options)
    assert_figures(
        metrics, {'fp_per_km2': 1 / (3 * 1000 * 940), 'escape_rate': 0, 'size_0_16/fp': 1}, 1e-12
    )


def test_a_rotation_beside_bbox_changes_nothing_as_in_cocometric():
    dataset, labels = coco_set(), json.loads(Path('gt.json').read_text())
    for entry in labels['annotations']:
        entry['attributes'] = dict(rotation=45.0)
    write('gt.json', labels)
    evaluators = [dict(type=kind, ann_file='gt.json') for kind in (NAME, 'CocoMetric')]
    metrics = run(dataset, [READ, RESIZE, PACK], evaluators)
    assert metrics['bbox_mAP'] == metrics['coco/bbox_mAP'] == 1


def test_the_annotation_with_id_0_is_found_though_not_for_pycocotools():
    dataset, labels = coco_set(), json.loads(Path('gt.json').read_text())
    labels['annotations'][0]['id'] = 0
    write('gt.json', labels)
    evaluators = [dict(type=kind, ann_file='gt.json') for kind in (NAME, 'CocoMetric')]
    metrics = run(dataset, [READ, RESIZE, PACK], evaluators)
    assert metrics['coco/bbox_mAP'] < metrics['bbox_mAP'] == 1


def test_level_scene_without_scenes_stops_the_run_before_inference():
    dataset = coco_set()
    ANSWERS.clear()
    with pytest.raises(InputError, match='set scene_pattern'):
        run(dataset, [READ, RESIZE, LOAD, PACK], dict(level='scene'))
