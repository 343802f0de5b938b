"""Masks, against pycocotools and against plain arithmetic on pixels."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import assert_figures, needs, seeds, write, write_image

from mmrotate_falsealarm import Evaluator, InputError, compare, evaluate, formats, report
from mmrotate_falsealarm.geometry import masks

coco_mask = needs('pycocotools.mask')
pytestmark = pytest.mark.usefixtures('here')
KEYS = 'mAP', 'AP50', 'AP75', 'APs', 'APm', 'APl', 'AR1', 'AR10', 'AR100', 'ARs', 'ARm', 'ARl'
TRIANGLE, OTHER_HALF = (
    [10, 10, 50, 10, 30, 30, 10, 50, 10, 30],
    [50, 50, 10, 50, 30, 30, 50, 10, 50, 30],
)


def rle(pixels):
    encoded = coco_mask.encode(np.asfortranarray(pixels, np.uint8))
    return dict(encoded, counts=encoded['counts'].decode())


def blobs(rng, count, shape=(40, 30)):
    y, x = np.mgrid[: shape[0], : shape[1]]
    a, b, r = rng.uniform([0, 0, 0], [*shape, shape[0] / 2], (count, 3)).T[:, :, None, None]
    distance = np.hypot(y - a, x - b)
    return (distance < r) & (distance >= r * rng.choice([0, 0, 0.6], (count, 1, 1)))


@given(seeds)
def test_the_measures_are_those_of_the_pixels(seed):
    planes = [*blobs(np.random.default_rng(seed), 5), np.ones((40, 30)), np.zeros((40, 30))]
    for pixels, row in zip(planes, masks.measures(list(map(rle, planes)))):
        y, x = np.nonzero(pixels)
        expected = (
            [x.min(), y.min(), x.max() + 1, y.max() + 1, len(x), x.mean() + 0.5, y.mean() + 0.5]
            if len(x)
            else [0] * 7
        )
        assert row.tolist() == pytest.approx(expected)


@given(seeds, st.integers(0, 60), st.integers(0, 60))
def test_chosen_pairs_have_the_iou_of_their_pixels(seed, found, labelled):
    rng = np.random.default_rng(seed)
    a, b = blobs(rng, found), blobs(rng, labelled)
    in_a, in_b = rng.permutation(np.argwhere(rng.random((found, labelled)) < 0.1)).T
    sides = (np.array(list(map(rle, planes)), object) for planes in (a, b))
    shared, either = (how(a[in_a], b[in_b]).sum(axis=(1, 2)) for how in (np.minimum, np.maximum))
    measured = masks.ious(*sides, in_a, in_b)
    assert measured == pytest.approx(shared / either.clip(1))


@given(seeds, st.integers(0, 40), st.text(max_size=8), st.integers(0, 3))
def test_a_damaged_rle_is_refused_or_is_still_a_mask(seed, place, text, lost):
    sound = rle(blobs(np.random.default_rng(seed), 1)[0])
    damaged = dict(sound, counts=sound['counts'][:place] + text + sound['counts'][place + lost :])
    sides = ([dict(img_id='p7', masks=[mask], labels=[0], scores=[1])] for mask in (damaged, sound))
    try:
        evaluate(*sides, ['x']).metrics  # noqa: B018
    except InputError as error:
        assert "image 'p7', predictions masks[0]" in str(error)
    else:
        assert masks.measures([damaged])[0, 4] == coco_mask.decode(damaged).sum()


@pytest.mark.parametrize(
    ('mask', 'message'),
    [
        (np.ones((9, 8), bool), 'is 8 x 9 pixels, and its image 9 x 9'),
        (dict(size=[9, 9], counts=[3, 4]), 'do not add up'),
        (dict(counts='1'), 'size'),
        ([[0, 0, 1e9, 0, 5, 5]], 'near the image'),
        (np.full((9, 9), 7.5), 'apply a threshold'),
        (np.eye(9, dtype=int) * 200 + 3, 'apply a threshold'),
        (None, 'no mask here'),
    ],
)
def test_a_faulty_mask_names_its_image(mask, message):
    truth = dict(img_id='p7', masks=[np.eye(9)], labels=[0], width=9, height=9)
    with pytest.raises(InputError, match=f"image 'p7'.*{message}"):
        evaluate([dict(img_id='p7', masks=[mask], labels=[0], scores=[1])], [truth], ['x'])


@pytest.mark.parametrize('seed', range(6))
def test_the_twelve_figures_are_those_of_pycocotools(command, seed):
    rng, annotations, results = np.random.default_rng(seed), [], []
    for image in range(8):
        for pixels in blobs(rng, rng.integers(0, 6), (150, 160)):
            about = dict(image_id=image, category_id=int(rng.integers(1, 3)))
            is_crowd, polygon = rng.random() < 0.2, rng.uniform(0, 150, (1, 10)).tolist()
            mask = polygon if rng.random() < 0.2 else rle(pixels)
            facts = dict(id=len(annotations) + 1, iscrowd=int(is_crowd), area=int(pixels.sum()))
            annotations.append(dict(about, **facts, segmentation=mask, bbox=[0, 0, 9, 9]))
            for _ in range(rng.integers(0, 5)):
                moved = np.roll(pixels, rng.integers(-6, 7, 2), (0, 1))
                results.append(dict(about, segmentation=rle(moved), score=round(rng.random(), 1)))
    images = [dict(id=k, file_name=f'{k}.jpg', width=160, height=150) for k in range(8)]
    categories = [dict(id=k, name=f'kind {k}') for k in (1, 2)]
    write('gt.json', dict(info={}, images=images, annotations=annotations, categories=categories))
    index = needs('pycocotools.coco').COCO('gt.json')
    run = needs('pycocotools.cocoeval').COCOeval(
        index, index.loadRes(str(write('r.json', results))), 'segm'
    )
    run.evaluate(), run.accumulate(), run.summarize()
    loaded = formats.load('gt.json', 'r.json')
    for metrics in (
        command.json('gt.json', 'r.json', '--protocol', 'coco')['metrics'],
        evaluate(loaded.predictions, loaded.ground_truths, loaded.classes, protocol='coco').metrics,
    ):
        ours = np.nan_to_num(np.array([metrics[key] for key in KEYS], float), nan=-1)
        np.testing.assert_allclose(ours, run.stats, rtol=0, atol=1e-6)


def test_cocos_own_example(real_data, command):
    (case,) = json.loads((real_data / 'expected-masks.json').read_text())
    paths = real_data / case['ground_truth'], real_data / case['predictions']
    document = command.json(*paths, '--protocol', 'coco', '--iou-type', 'segm')
    assert_figures(document['metrics'], case['expected'])


@given(seeds, st.sampled_from(['iou', 'centre', 'distance:9', 'cover:0.4']))
def test_each_criterion_is_that_of_the_pixels(seed, criterion):
    objects, (found,) = (blobs(np.random.default_rng([seed, k]), k) for k in (3, 1))

    def centroid(pixels):
        return np.mean(np.nonzero(pixels), axis=1) + 0.5

    def fits(pixels):
        shared, centre = (pixels & found).sum(), centroid(found)
        return {
            'iou': shared >= 0.5 * (pixels | found).sum(),
            'centre': pixels[tuple(centre.astype(int))],
            'distance:9': np.hypot(*(centre - centroid(pixels))) < 9,
            'cover:0.4': shared >= 0.4 * found.sum(),
        }[criterion]

    hits = int(found.any() and any(fits(pixels) for pixels in objects if pixels.any()))
    evaluator = Evaluator(['x'], criterion=criterion, trust_inputs=True)
    evaluator.update(
        [dict(masks=found[None], labels=[0], scores=[1])], [dict(masks=objects, labels=[0] * 3)]
    )
    metrics = pickle.loads(pickle.dumps(evaluator)).compute().metrics
    assert (metrics['tp'], metrics['false_pixel_rate']) == (hits, (1 - hits) * found.sum() / 1200)


def png(path, *spots, value=255):
    pixels = np.zeros((20, 30), np.uint8)
    for k, (x, y) in enumerate(spots):
        pixels[y, x] = pixels[y + 1, x + 1] = np.resize(value, len(spots))[k]
    Image.fromarray(pixels).save(write(path, ''))


def test_png_masks_give_pd_and_fa(command):
    png('gt/a.png', (3, 3), (20, 10)), png('gt/b.png')
    png('found/a.png', (4, 5), (10, 15), value=1), png('found/b.png', (28, 18), value=1)
    metrics = command.json('gt', 'found', '--criterion', 'distance:3')['metrics']
    assert (metrics['recall'], metrics['fp'], metrics['false_pixel_rate']) == (0.5, 2, 4 / 1200)
    png('gt/a.png', (3, 3), (20, 10), value=[1, 2])
    assert 'list the classes with --classes' in command.error('gt', 'found')
    classes = command.json('gt', 'found', '--classes', 'x,y', '--criterion', 'distance:3')[
        'per_class'
    ]
    assert [(row['tp'], row['fn']) for row in classes.values()] == [(1, 0), (0, 1)]


def test_png_results_are_compared_as_they_are(command):
    (
        png('gt/a.png', (3, 3), (20, 10)),
        png('old/a.png', (3, 3)),
        png('new/a.png', (3, 3), (20, 10), (9, 9)),
    )
    document = json.loads(command.compare('gt', 'old', 'new', '--json', '-').out)
    assert document['differences']['miss_rate']['difference'] == -0.5


def test_a_model_whose_masks_are_all_empty_misses_everything():
    truth = dict(img_id=0, masks=[np.pad(np.eye(5), (30, 0))], labels=[0])
    assert (
        evaluate([dict(truth, masks=np.zeros((1, 35, 35)), scores=[1])], [truth], ['x']).metrics[
            'fn'
        ]
        == 1
    )


@pytest.mark.parametrize('scale', [1, 2])
def test_the_padded_masks_of_ultralytics_keep_their_pixels(here, monkeypatch, scale):
    monkeypatch.setenv('YOLO_OFFLINE', 'true')
    monkeypatch.setenv('YOLO_CONFIG_DIR', str(here))
    make, planes = needs('ultralytics.engine.results').Results, blobs(np.random.default_rng(1), 1)
    padded = np.pad(planes.repeat(scale, 1).repeat(scale, 2), ((0, 0), (0, 0), (5, 5)))
    results = make(
        np.zeros((40, 30, 3), np.uint8), 'a.jpg', {0: 'x'}, np.array([[0, 0, 9, 9, 0.9, 0]]), padded
    )
    assert (
        evaluate(
            [results], [dict(masks=planes, labels=[0])], ['x'], iou_type='segm', iou_thrs=1
        ).metrics['tp']
        == 1
    )


def in_format(kind, folder, polygon, score=None):
    if kind == 'yolo':
        write(f'{folder}/a.txt', ' '.join(map(str, [0, *np.divide(polygon, 120), score or ''])))
    elif kind == 'labelme':
        shape = dict(label='x', points=np.reshape(polygon, (-1, 2)).tolist(), score=score)
        write(f'{folder}/a.json', dict(shapes=[shape], imageWidth=120, imageHeight=120))
    else:
        mask = coco_mask.frPyObjects([polygon], 120, 120)
        found = dict(
            bboxes=np.array([[10.0, 10, 50, 50]]),
            labels=np.array([0]),
            scores=np.array([score]),
            masks=mask,
        )
        write(f'{folder}/r.pkl', pickle.dumps([dict(img_id='a', pred_instances=found)]))
    return folder


@pytest.mark.parametrize('labels', ['yolo', 'labelme'])
@pytest.mark.parametrize('results', ['yolo', 'labelme', 'pickle'])
@pytest.mark.parametrize(('polygon', 'hits'), [(TRIANGLE, 1), (OTHER_HALF, 0)])
def test_polygons_in_each_format(command, labels, results, polygon, hits):
    write_image('images/a.png')
    words = in_format(labels, 'gt', TRIANGLE), in_format(results, 'found', polygon, 0.9)
    words += '--images', 'images', '--classes', 'x'
    assert command.json(*words, '--iou-type', 'segm')['metrics']['tp'] == hits
    assert command.json(*words, '--iou-type', 'bbox')['metrics']['tp'] == 1
    unsaid = command.json(*words)
    assert unsaid['metrics']['tp'] == (1 if results == 'pickle' else hits)
    assert ('have masks too' in str(unsaid['notes'])) == (results == 'pickle')


def test_masks_against_boxes_are_scored_by_the_boxes_around_them():
    found = dict(img_id=0, masks=[np.eye(9)], labels=[0], scores=[1])
    result = evaluate(
        [found], [dict(img_id=0, bboxes=[[0, 0, 9, 9]], labels=[0])], ['x'], iou_thrs=1
    )
    assert result.metrics['tp'] == 1 and 'boxes around' in str(result)


def test_pictures_show_the_outline_and_a_comparison_runs():
    about = dict(img_id='a', labels=[0], width=120, height=120, img_path=write_image('a.png'))
    found, truths = (
        [dict(about, masks=[[OTHER_HALF]], scores=[1])],
        [dict(about, masks=[[TRIANGLE]])],
    )
    result = evaluate(found, truths, ['x'])
    report.draw_errors(result, 'drawn'), report.write_report(result, 'r.html')
    before, after = (
        np.asarray(Image.open(path).convert('RGB'), int) for path in ('a.png', 'drawn/a.jpg')
    )
    assert abs(after - before)[29:32, 29:32].max() > 60  # On the slanted side, in the box's middle.
    outline = (
        Path('r.html').read_text('utf-8').split('<polygon class="miss" points="')[1].split('"')[0]
    )
    assert outline.count(',') > 20
    assert compare(found, [dict(truths[0], scores=[1])], truths, ['x']).gained[
        'img_id'
    ].tolist() == ['a']


def test_boxes_load_no_pycocotools_and_its_lack_is_named():
    code = """
import sys
from mmrotate_falsealarm import evaluate
sys.modules['pycocotools'] = None
record = dict(img_id=0, bboxes=[[0, 0, 9, 9]], labels=[0], scores=[1], width=9, height=9)
record['masks'] = [[[0, 0, 9, 0, 9, 9]]]
print(evaluate([record], [record], ['x']).metrics['tp'])
evaluate([record], [record], ['x'], iou_type='segm')
"""
    done = subprocess.run([sys.executable, '-c', code], capture_output=True, text=True)
    assert done.stdout == '1.0\n' and 'mmrotate_falsealarm[masks]' in done.stderr


def square(left, side, top=0):
    pixels = np.zeros((60, 100), bool)
    pixels[top : top + side, left : left + side] = True
    return pixels


def test_masks_are_kept_by_their_own_scores():
    labels = [dict(img_id='a', masks=[square(0, 20)], labels=[0])]
    scores = dict(scores=[0.9, 0.2], mask_scores=[0.3, 0.8])
    found = [dict(img_id='a', masks=[square(50, 20), square(0, 20)], labels=[0, 0], **scores)]
    assert_figures(evaluate(found, labels, ['x'], score_thr=0.5).metrics, dict(tp=1, fp=0, mAP=1))


def test_false_pixels_are_those_of_kept_masks():
    labels = [dict(img_id='a', masks=[square(0, 20)], labels=[0])]
    found = [
        dict(img_id='a', masks=[square(30, 10), square(50, 20)], labels=[0, 0], scores=[0.9, 0.2])
    ]
    assert evaluate(found, labels, ['x'], score_thr=0.5).metrics['false_pixel_rate'] == 100 / 6000


def test_a_speck_inside_a_large_mask_is_aimed_at_it():
    labels = [dict(img_id='a', masks=[square(0, 50)], labels=[0])]
    found = [dict(img_id='a', masks=[square(20, 2, 20)], labels=[0], scores=[0.9])]
    assert [error['cause'] for error in evaluate(found, labels, ['x']).errors] == [
        'poor_overlap'
    ] * 2


@pytest.mark.parametrize(
    ('side', 'none'),
    [('results', {}), ('results', {'bbox': [0, 0, 0, 0]}), ('labels', {}), ('crowds', {})],
)
@pytest.mark.parametrize('iou_type', [None, 'bbox'])
def test_a_mask_without_a_box_among_boxes_gets_the_box_around_it(command, none, side, iou_type):
    def entries(has_gaps, **more):
        for k in range(4):
            pixels = np.zeros((40, 40), bool)
            pixels[5:15, 10 * k : 10 * k + 8] = True
            box = none if has_gaps and k == 3 else {'bbox': [10 * k, 5, 8, 10]}
            about = dict(image_id=k // 2, category_id=1, iscrowd=int(side == 'crowds' and k == 3))
            yield dict(about, segmentation=rle(pixels), **box, **more)

    images = [dict(id=k, width=40, height=40) for k in range(2)]
    labels = dict(images=images, categories=[dict(id=1, name='a')])
    write('gt.json', json.dumps(dict(labels, annotations=list(entries(side != 'results')))))
    write('found.json', json.dumps(list(entries(side == 'results', score=0.9))))
    inputs = formats.load('gt.json', 'found.json', iou_type=iou_type)
    evaluator = Evaluator(inputs.classes, iou_type=iou_type)
    evaluator.update(inputs.predictions, inputs.ground_truths)
    result = evaluate(inputs.predictions, inputs.ground_truths, inputs.classes, iou_type=iou_type)
    flags = ['--iou-type', iou_type] if iou_type else []
    printed = command.json('gt.json', 'found.json', *flags)['metrics']
    for metrics in (printed, result.metrics, evaluator.compute().metrics):
        assert [metrics[key] for key in ('tp', 'fp', 'fn')] == [4 - (side == 'crowds'), 0, 0]
    is_told = any('has only a mask' in str(text) for text in result.notes)
    assert is_told == (side == 'results' and not iou_type)


def test_a_mark_in_one_record_leaves_what_another_shows_by_its_form():
    pixels, box = np.zeros((1, 40, 40), bool), [[5, 5, 15, 15]]
    pixels[0, 5:15, 5:15] = True
    found = [dict(img_id=k, bboxes=box, labels=[0], scores=[0.9]) for k in 'ab']
    marked = dict(img_id='a', bboxes=[[0] * 4], masks=pixels, labels=[0], is_mask_only=[True])
    labels = [marked, dict(img_id='b', masks=pixels, labels=[0])]
    assert evaluate(found, labels, ['a']).metrics['tp'] == 2
