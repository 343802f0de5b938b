"""The shipped MMDetection configs in a real Runner, on a small VOC set and a small COCO set."""

import numpy as np
import pytest
from PIL import Image
from support import ROOT, assert_figures, needs, write

from mmrotate_falsealarm import InputError, passes_threshold

needs('mmdet.evaluation')
BOXES = [[8, 8, 40, 40], [24, 40, 56, 72], [50, 10, 90, 50]]  # The last is ignored.
IDS = ['000001', '000002', '000003']


def voc_set():
    tags = 'xmin', 'ymin', 'xmax', 'ymax'
    objects = ''.join(
        f'<object><name>boat</name><difficult>{int(box is BOXES[-1])}</difficult><bndbox>'
        + ''.join(f'<{tag}>{value}</{tag}>' for tag, value in zip(tags, box))
        + '</bndbox></object>'
        for box in BOXES
    )
    for name in IDS:
        write(
            f'data/VOCdevkit/VOC2007/Annotations/{name}.xml', f'<annotation>{objects}</annotation>'
        )
    write('data/VOCdevkit/VOC2007/ImageSets/Main/test.txt', '\n'.join(IDS))
    return 'data/VOCdevkit/VOC2007/JPEGImages'


def coco_set():
    rows = [
        dict(image_id=k, bbox=[x, y, x2 - x, y2 - y], iscrowd=int(x == 50), category_id=1, area=9)
        for k in range(3)
        for x, y, x2, y2 in BOXES
    ]
    labels = dict(
        images=[dict(id=k, file_name=f'{n}.jpg', width=96, height=96) for k, n in enumerate(IDS)],
        categories=[dict(id=1, name='person')],
        annotations=[dict(row, id=k) for k, row in enumerate(rows)],
    )
    write('data/coco/annotations/instances_val2017.json', labels)
    return 'data/coco/val2017'


@pytest.mark.parametrize('kind', ['voc', 'coco'])
def test_a_horizontal_detector(here, command, kind):
    import torch
    from mmengine import Config
    from mmengine.evaluator import DumpResults
    from mmengine.runner import Runner

    folder, rng = {'voc': voc_set, 'coco': coco_set}[kind](), np.random.default_rng(0)
    for name in IDS:
        noise = rng.integers(0, 255, (96, 96, 3), np.uint8)
        Image.fromarray(noise).save(write(f'{folder}/{name}.jpg', ''))
    config = Config.fromfile(ROOT / f'configs/mmdet/retinanet_{kind}.py')
    config.merge_from_dict(
        {
            'work_dir': 'work',
            'randomness.seed': 0,
            'model.backbone': dict(depth=18, init_cfg=None),
            'model.neck.in_channels': [64, 128, 256, 512],
            'model.test_cfg.score_thr': 0,
            'test_dataloader': dict(num_workers=0, persistent_workers=False),
            'test_dataloader.dataset.pipeline.1.scale': (128, 128),
        }
    )
    if kind == 'voc':
        both = config.test_evaluator, dict(type='VOCMetric')
        config.test_evaluator = dict(metrics=[dict(own, iou_thrs=0.3) for own in both])
    runner = Runner.from_cfg(config)
    runner.test_evaluator.metrics.append(DumpResults('results.pkl'))
    # Untrained, it reports its anchors: make them all of the class in the data.
    label, head = {'voc': 3, 'coco': 0}[kind], runner.model.bbox_head
    with torch.no_grad():
        head.retina_cls.bias.view(-1, head.num_classes)[:, label] += 4
    metrics = runner.test()

    found = runner.model.test_step(next(iter(runner.test_dataloader)))[0].pred_instances
    classes, middle = (
        runner.test_dataloader.dataset.metainfo['classes'],
        found.scores.median().item(),
    )
    kept = found[
        passes_threshold(found.scores, found.labels, {classes[label]: middle, '*': 2}, classes)
    ]
    assert len(found) > len(kept) == ((found.scores >= middle) & (found.labels == label)).sum() > 0
    config.model.test_cfg.score_thr = {classes[label]: middle}
    with pytest.raises(InputError, match='put the dict into the evaluator'):
        Runner.from_cfg(config).test()

    assert metrics['falsealarm/tp'] > 0
    assert metrics['falsealarm/tp'] + metrics['falsealarm/fn'] == 6
    if kind == 'voc':
        assert metrics['falsealarm/mAP'] == pytest.approx(metrics['pascal_voc/mAP'], abs=1e-6)
    else:
        labels = 'data/coco/annotations/instances_val2017.json'
        words = '--protocol', 'coco'
        again = command.json(labels, 'results.pkl', *words)['metrics']
        assert_figures(metrics, {f'falsealarm/{key}': value for key, value in again.items()}, 0)
