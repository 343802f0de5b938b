"""A real Mask R-CNN in the test loop of MMDetection 3.x or 2.x, with the README's lines."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from stock_data import assert_same_keys, readme_lines
from support import needs, write

torch, mmdet, coco_mask = needs('torch'), needs('mmdet'), needs('pycocotools.mask')
CONFIGS, LABELS = (
    Path(mmdet.__file__).parent / '.mim/configs/mask_rcnn',
    'data/coco/annotations/instances_val2017.json',
)
SMALL = {
    'model.backbone': dict(depth=18, init_cfg=None),
    'model.neck.in_channels': [64, 128, 256, 512],
    'model.test_cfg.rpn.max_per_img': 30,
    'model.test_cfg.rcnn': dict(score_thr=0, max_per_img=10, mask_thr_binary=0.3),
}


def write_labels(results=()):
    """Untrained, the model finds nothing real. So half of its own masks become the objects."""
    objects = []
    for k, entry in enumerate(results[::2]):
        pixels = np.asfortranarray(np.roll(coco_mask.decode(entry['segmentation']), k % 3, 0))
        mask = coco_mask.encode(pixels)
        facts = dict(id=k + 1, iscrowd=int(k == 4), area=int(pixels.sum()))
        objects.append(
            dict(entry, **facts, segmentation=dict(mask, counts=mask['counts'].decode()))
        )
    images = [dict(id=k, file_name=f'{k}.jpg', width=96, height=80) for k in range(3)]
    names = mmdet.datasets.CocoDataset
    names = getattr(names, 'CLASSES', None) or names.METAINFO['classes']
    categories = [dict(id=k + 1, name=name) for k, name in enumerate(names)]
    write(LABELS, dict(info={}, images=images, annotations=objects, categories=categories))


def run_3x(with_lines):
    from mmengine import Config
    from mmengine.runner import Runner

    base = f'_base_ = {str(CONFIGS / "mask-rcnn_r50_fpn_1x_coco.py")!r}\n'
    config = Config.fromfile(
        write(f'{with_lines}.py', base + readme_lines('val_evaluator') * with_lines)
    )
    loader = {
        'test_dataloader': dict(num_workers=0, persistent_workers=False),
        'test_dataloader.dataset.pipeline.1.scale': (128, 128),
    }
    config.merge_from_dict(
        {
            **SMALL,
            **loader,
            'work_dir': 'work',
            'randomness.seed': 0,
            'test_evaluator.outfile_prefix': str(with_lines),
        }
    )
    return {key.partition('/')[2]: value for key, value in Runner.from_cfg(config).test().items()}


def run_2x(with_lines):
    from mmcv import Config
    from mmcv.parallel import MMDataParallel
    from mmdet.apis import single_gpu_test
    from mmdet.datasets import build_dataloader, build_dataset
    from mmdet.models import build_detector

    base = str(CONFIGS / 'mask_rcnn_r50_fpn_1x_coco.py')
    lines = readme_lines('_base_').replace('./your_config.py', base)
    config = Config.fromfile(str(write('new.py', lines)) if with_lines else base)
    config.merge_from_dict({**SMALL, 'data.test.pipeline.1.img_scale': (128, 128)})
    dataset = build_dataset(config.data.test, dict(test_mode=True))
    torch.manual_seed(0)
    model = MMDataParallel(build_detector(config.model))
    results = single_gpu_test(model, build_dataloader(dataset, 1, 0, dist=False, shuffle=False))
    options = {k: v for k, v in config.evaluation.items() if k != 'interval'}
    return dataset.evaluate(results, jsonfile_prefix=str(with_lines), **options)


def test_every_key_of_cocos_evaluator_and_the_rates_of_both_kinds(here):
    needs('mmdet.datasets')
    run = run_2x if mmdet.__version__.startswith('2') else run_3x
    for k, noise in enumerate(np.random.default_rng(0).integers(0, 255, (3, 80, 96, 3), np.uint8)):
        Image.fromarray(noise).save(write(f'data/coco/val2017/{k}.jpg', ''))
    write_labels()
    run(True)
    write_labels(json.loads(Path('True.segm.json').read_text()))
    expected, metrics = run(False), run(True)
    assert 0.05 < expected['segm_mAP'] != expected['bbox_mAP']
    assert_same_keys(expected, metrics)
    assert metrics['segm/mAP'] == pytest.approx(expected['segm_mAP'], abs=6e-4)
    assert {'miss_rate', 'segm/miss_rate', 'segm/false_pixel_rate'} <= metrics.keys()
    written = (json.loads(Path(f'{name}.segm.json').read_text()) for name in (True, False))
    ours, theirs = (
        {(e['category_id'], e['segmentation']['counts']) for e in entries} for entries in written
    )
    assert ours == theirs
