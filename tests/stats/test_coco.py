"""COCO's twelve figures, against pycocotools."""

import numpy as np
import pytest
from support import needs, write

from mmrotate_falsealarm import evaluate, formats

KEYS = 'mAP', 'AP50', 'AP75', 'APs', 'APm', 'APl', 'AR1', 'AR10', 'AR100', 'ARs', 'ARm', 'ARl'


def random_coco(seed):
    """Crowds, tied scores, over 100 detections in an image, and boxes on a grid, whose IoUs tie."""
    rng = np.random.default_rng(seed)
    step = [1, 8, 0.01][seed % 3]
    annotations, results = [], []
    for image in rng.permutation(12).tolist():
        count = rng.integers(0, 12)
        boxes = np.hstack(
            [
                rng.uniform(0, 150, (count, 2)),
                rng.choice([16, 32, 96, 130], (count, 1)) * rng.choice([1, 1, 0.75], (count, 2)),
            ]
        )
        boxes, labels = (boxes / step).round() * step, rng.choice([1, 1, 3, 7], count)
        for box, label in zip(boxes.tolist(), labels.tolist()):
            flags = dict(iscrowd=int(rng.random() < 0.15), ignore=int(rng.random() < 0.1))
            area = box[2] * box[3] * rng.choice([1, 0.6])
            annotations.append(
                dict(
                    id=len(annotations) + 1,
                    image_id=image,
                    category_id=label,
                    bbox=box,
                    area=area,
                    **flags,
                )
            )
        for k in rng.integers(0, count, rng.choice([5, 30, 260])) if count else ():
            box = boxes[k] + (rng.normal(0, 0.12, 4) * boxes[k, [2, 3, 2, 3]] / step).round() * step
            label = int(labels[k] if rng.random() < 0.9 else 3)
            results.append(
                dict(
                    image_id=image,
                    category_id=label,
                    bbox=abs(box).tolist(),
                    score=round(rng.random(), 1),
                )
            )
    images = [dict(id=k, file_name=f'{k}.jpg') for k in rng.permutation(13).tolist()]
    categories = [dict(id=k, name=f'kind {k}') for k in (7, 1, 3, 9)]
    return dict(info={}, images=images, categories=categories, annotations=annotations), results


@pytest.mark.parametrize('seed', range(12))
def test_the_twelve_figures(here, command, seed):
    coco, cocoeval = needs('pycocotools.coco'), needs('pycocotools.cocoeval')
    labels, results = (
        write(name, own) for name, own in zip(['gt.json', 'r.json'], random_coco(seed))
    )
    index = coco.COCO(str(labels))
    run = cocoeval.COCOeval(index, index.loadRes(str(results)), 'bbox')
    run.evaluate()
    run.accumulate()
    run.summarize()
    loaded = formats.load(labels, results)
    for metrics in (
        command.json(labels, results, '--protocol', 'coco')['metrics'],
        evaluate(loaded.predictions, loaded.ground_truths, loaded.classes, protocol='coco').metrics,
    ):
        np.testing.assert_allclose([metrics[key] for key in KEYS], run.stats, rtol=0, atol=1e-6)


def test_the_rates_are_never_capped():
    boxes = [[20 * k, 0, 20 * k + 10, 10] for k in range(150)]
    record = dict(img_id=0, bboxes=boxes, labels=[0] * 150, scores=[0.5] * 150)
    metrics = evaluate([record], [record], ['ship'], protocol='coco').metrics
    assert (metrics['miss_rate'], metrics['AR100']) == (0, pytest.approx(100 / 150))
    assert np.isnan(metrics['APl'])
