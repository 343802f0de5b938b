"""Each tool's shapes become the pixels that the tool gives them."""

import base64
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from support import counts, needs, seeds, write, write_mask

from mmrotate_falsealarm import Evaluator, InputError, evaluate, formats
from mmrotate_falsealarm.geometry import masks

coco_mask = needs('pycocotools.mask')
pytestmark = pytest.mark.usefixtures('here')
WIDTH, HEIGHT = 90, 70


def pixels_of(record):
    return [coco_mask.decode(masks.encoded(m, (HEIGHT, WIDTH))) > 0 for m in record['masks']]


def labelled(path):
    write_mask('p/a.png', (WIDTH, HEIGHT), [[1, 1, 2, 2, 255]])
    return pixels_of(formats.load(path, 'p', trust_inputs=True).ground_truths[0])


def patch(rng):
    """Random pixels, their place, and the whole image. They may reach beyond it."""
    part, (left, top) = rng.random(rng.integers(1, 30, 2)) < 0.5, rng.integers(-5, 65, 2).tolist()
    whole = Image.new('1', (WIDTH, HEIGHT))
    whole.paste(Image.fromarray(part), (left, top))
    return part, left, top, np.array(whole)


@given(seeds, st.sampled_from(['polygon', 'rectangle', 'circle', 'line', 'linestrip']))
def test_labelmes_shapes_are_drawn_as_on_the_whole_image(seed, kind):
    count = 5 if kind in ('polygon', 'linestrip') else 2
    rng = np.random.default_rng(seed)
    points = rng.uniform(-10, 60, 2) + rng.uniform(0, 40, (count, 2))
    whole, xy = Image.new('1', (WIDTH, HEIGHT)), list(map(tuple, points.tolist()))
    pen, radius = ImageDraw.Draw(whole), np.hypot(*(points[0] - points[1]))
    if kind == 'polygon':
        pen.polygon(xy, 1, 1)
    elif kind == 'rectangle':
        pen.rectangle([*points.min(axis=0), *points.max(axis=0)], 1, 1)
    elif kind == 'circle':
        pen.ellipse([*(points[0] - radius), *(points[0] + radius)], 1, 1)
    else:
        pen.line(xy, 1, 10, 'curve')
    write('gt/a.json', dict(shapes=[dict(label='x', shape_type=kind, points=points.tolist())]))
    assert (labelled('gt')[0] != np.array(whole)).sum() <= 1  # Pillow rounds in single precision.


@given(seeds)
def test_the_masks_of_labelme_and_cvat_lie_where_their_boxes_do(seed):
    part, left, top, whole = patch(np.random.default_rng(seed))
    (height, width), stream = part.shape, io.BytesIO()
    Image.fromarray(part.astype(np.uint8)).save(stream, 'PNG')
    points = [[left, top], [left + width - 1, top + height - 1]]
    text = base64.b64encode(stream.getvalue()).decode()
    write('gt/a.json', dict(shapes=[dict(label='x', shape_type='mask', points=points, mask=text)]))
    edges = np.flatnonzero(np.diff(part.ravel(), prepend=False))
    runs = ', '.join(map(str, np.diff([0, *edges, part.size])))
    box = f'left="{left}" top="{top}" width="{width}" height="{height}"'
    shape = f'<mask label="x" rle="{runs}" {box}/>'
    write('gt.xml', f'<annotations><image name="a.png">{shape}</image></annotations>')
    assert (labelled('gt')[0] == whole).all() and (labelled('gt.xml')[0] == whole).all()


@given(seeds)
def test_the_contours_of_ultralytics_give_back_their_pixels(seed):
    cv2, rng = needs('cv2'), np.random.default_rng(seed)
    blobs = cv2.blur(rng.random((HEIGHT, WIDTH)), (3, 3)) > 0.62
    contours = cv2.findContours(blobs.astype('u1'), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    rows = (' '.join(f'{v:g}' for v in (0, *(c / (WIDTH, HEIGHT)).ravel(), 0.9)) for c in contours)
    write('run/a.txt', '\n'.join(rows)), write_mask('gt/a.png', (WIDTH, HEIGHT), [[1, 1, 2, 2, 1]])
    loaded = formats.load('gt', 'run', iou_type='segm', format={'run': 'yolo'})
    filled = [cv2.fillPoly(np.zeros((HEIGHT, WIDTH), 'u1'), [c], 1) > 0 for c in contours]
    assert np.array_equal(pixels_of(loaded.predictions[0]), filled)


@given(seeds)
def test_slanted_sides_are_nearly_those_of_opencv(seed):
    cv2, rng = needs('cv2'), np.random.default_rng(seed)
    corners = rng.integers(0, HEIGHT, (3, 2)).astype(np.int32)
    write('gt/a.txt', ' '.join(map(str, (0, *(corners / (WIDTH, HEIGHT)).ravel()))))
    filled = cv2.fillPoly(np.zeros((HEIGHT, WIDTH), 'u1'), [corners], 1) > 0
    assert (labelled('gt')[0] != filled).mean() <= 0.02 * filled.mean()


@given(seeds)
def test_the_outlines_of_a_mask_enclose_its_pixels(seed):
    whole = patch(np.random.default_rng(seed))[3]
    rle = coco_mask.encode(np.asfortranarray(whole, np.uint8))
    points = np.vstack([np.empty((0, 2)), *masks.outlines(rle)])
    padded = np.pad(whole, 1)
    across = np.argwhere(padded[:, 1:] != padded[:, :-1])[:, ::-1] + (0, -0.5)
    down = np.argwhere(padded[1:] != padded[:-1])[:, ::-1] + (-0.5, 0)
    assert set(map(tuple, points)) == set(map(tuple, np.vstack([across, down])))


def square(left):
    return [left, 10, left + 20, 10, left + 20, 20, left + 20, 30, left, 30]


@pytest.mark.parametrize('outline', [None, [], [[]], [[50, 10, 70, 30]]])
def test_a_box_stands_in_for_an_outline_that_is_missing(command, outline):
    about = dict(image_id=1, category_id=1, score=0.9)
    whole = [dict(about, bbox=[x, 10, 20, 20], segmentation=[square(x)]) for x in (10, 50)]
    lacking = [whole[0], dict(whole[1], segmentation=outline)]
    for labels, results in (whole, lacking), (lacking, whole):
        images, categories = [dict(id=1, width=WIDTH, height=HEIGHT)], [dict(id=1, name='x')]
        write('gt.json', dict(images=images, categories=categories, annotations=labels))
        words = 'gt.json', write('p.json', results), '--iou-type', 'segm', '--iou-thrs', 1
        document = command.json(*words)
        assert counts(document['metrics']) == (2, 0, 0)
        assert 'without an outline' in str(document['notes'])
    write('gt.json', dict(images=images, categories=categories, annotations=lacking[1:]))
    assert 'no masks in the ground truth' in command.error(*words)


def test_the_masks_of_the_inferencer(command):
    write_mask('gt/a.png', (WIDTH, HEIGHT), [[10, 10, 20, 20, 1]])
    (rle,) = coco_mask.frPyObjects([square(10)], HEIGHT, WIDTH)
    found = dict(labels=[0], scores=[0.9], masks=[dict(rle, counts=rle['counts'].decode())])
    write('preds/a.json', dict(found, bboxes=[[50, 10, 70, 30]]))
    assert command.json('gt', 'preds', '--iou-type', 'segm')['metrics']['tp'] == 1
    assert command.json('gt', 'preds')['metrics']['tp'] == 0


@pytest.mark.parametrize('iou_type', [None, 'bbox', 'segm'])
def test_boxes_of_zeros_are_no_boxes(iou_type):
    planes, boxes = np.zeros((4, 40, 40), bool), [[10 * k, 0, 10 * k + 9, 9] for k in range(4)]
    for plane, (left, top, right, bottom) in zip(planes, boxes):
        plane[top:bottom, left:right] = True
    truth = dict(img_id=0, masks=planes, bboxes=boxes, labels=[0] * 4)
    found = dict(truth, bboxes=np.zeros((4, 4)), scores=[0.9] * 4)
    evaluator = Evaluator(['x'], iou_type=iou_type)
    evaluator.update([found], [truth])
    for result in evaluate([found], [truth], ['x'], iou_type=iou_type), evaluator.compute():
        assert counts(result.metrics) == (4, 0, 0)
    del found['masks']
    with pytest.raises(InputError, match='boxes are zeros'):
        evaluate([found], [truth], ['x'])
