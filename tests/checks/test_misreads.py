"""A misread is refused with the flag that mends it, and a bad model never is."""

import pickle
import re
import shlex

import mixes
import numpy as np
import pytest
import writers
from hypothesis import given
from hypothesis import strategies as st
from support import (
    CLASSES,
    as_samples,
    assert_figures,
    quad,
    seeds,
    spread_set,
    write,
    write_dota,
    write_image,
)

from mmrotate_falsealarm import InputError, evaluate
from mmrotate_falsealarm.checks.misreads import other_reading
from mmrotate_falsealarm.data.sides import Doubts
from mmrotate_falsealarm.options import Options
from mmrotate_falsealarm.results import evaluation_of

pytestmark = pytest.mark.usefixtures('here')
DATA = spread_set(2)
EXPECTED = evaluate(*DATA, CLASSES).metrics
NAMES = '--classes', ','.join(CLASSES)


def as_json(change=list, shift=0, records=DATA[0]):
    write_dota(*DATA)
    entries = [
        dict(
            image_id=own['img_id'],
            category_id=int(label) + shift,
            bbox=change(box.tolist()),
            score=score,
        )
        for own in records
        for box, label, score in zip(own['bboxes'], own['labels'], own['scores'])
    ]
    return 'labels', write('r.json', entries), *NAMES


@pytest.mark.parametrize(
    ('change', 'shift', 'remedy'),
    [
        (list, 1, '--category-ids from-1'),
        (lambda box: [*box[:4], np.degrees(box[4])], 0, '--angles degrees'),
        (lambda box: [*box[:4], -np.degrees(box[4])], 0, '--angles degrees-ccw'),
        (lambda box: (np.array(quad(box)) / 1000).tolist(), 0, '--normalised'),
    ],
)
def test_the_flag_that_is_named_gives_the_right_figures(command, change, shift, remedy):
    paths = as_json(change, shift)
    for own in DATA[1]:
        write_image(f'images/{own["img_id"]}.png', (1000, 1000))
    assert re.search(f'{remedy}[.,]', command.error(*paths))
    assert command.json(*paths, '--trust-inputs')['metrics']['tp'] < EXPECTED['tp'] / 2
    assert_figures(command.json(*paths, *remedy.split(), '--images', 'images')['metrics'], EXPECTED)


@pytest.mark.parametrize(
    ('change', 'more', 'words'),
    [
        (list, ['--angles', 'degrees'], '--angles radians'),
        (lambda box: [*box[:4], -box[4]], [], 'counter-clockwise'),
        (writers.upright, [], 'seems to be x1 y1 x2 y2'),
    ],
)
def test_other_misreads(command, change, more, words):
    assert words in command.error(*as_json(change), *more)


@pytest.mark.parametrize('side', ['labels', 'predictions'])
@pytest.mark.parametrize('far', [100, 20])  # Near the corner, most are found even when misread.
def test_rows_with_a_size_that_could_pass_for_a_corner(command, side, far):
    """Large parts near the image's top left corner have w > x and h > y."""
    for k, (x, y) in enumerate(np.random.default_rng(0).integers(far - 10, far, (12, 2))):
        box = {True: f'{x} {y} 120 130', False: f'{x} {y} {x + 120} {y + 130}'}
        write(f'gt/{k}.txt', f'part {box[side == "labels"]}\n')
        write(f'found/{k}.txt', f'part 0.9 {box[side == "predictions"]}\n')
    remedy = rf'The boxes of the {side} seem to be x y w h. Add --columns (\S+)\. '
    roles = (
        re.search(remedy, command.error('gt', 'found'))[1]
        if side == 'labels'
        else 'class,score,xmin,ymin,w,h'
    )
    assert command.json('gt', 'found', '--columns', roles)['metrics']['tp'] == 12


def test_two_of_three_classes_in_each_others_place(command):
    assert 'ship -> plane' in command.error(*as_json()[:2], '--classes', 'ship,plane,small-vehicle')


def test_swapped_names_are_only_pointed_out(command):
    write_dota([{**own, 'labels': (own['labels'] + 1) % 3} for own in DATA[0]], DATA[1])
    assert 'Check the names' in ' '.join(command.json('labels', 'results')['notes'])


def test_another_order_of_the_images(command):
    write_dota(*DATA)
    rows = [np.column_stack([own['bboxes'], own['scores']]) for own in DATA[0]]
    results = [[r[own['labels'] == k] for k in range(3)] for r, own in zip(rows, DATA[0])]
    paths = 'labels', write('r.pkl', pickle.dumps(results)), *NAMES, '--image-list'
    ids = [own['img_id'] for own in DATA[0]]
    assert_figures(command.json(*paths, write('right.txt', '\n'.join(ids)))['metrics'], EXPECTED)
    shuffled = np.random.default_rng(0).permutation(ids)
    assert '--image-list' in command.error(*paths, write('wrong.txt', '\n'.join(shuffled)))


@pytest.mark.parametrize('order', ['sorted', 'shifted'])
def test_another_order_of_small_images_on_which_any_box_fits_something(real_data, command, order):
    folder = real_data / 'mmrotate-pickles'
    ids = (folder / '0.x/image-order.txt').read_text().split()
    wrong = write('wrong.txt', '\n'.join(sorted(ids) if order == 'sorted' else ids[1:] + ids[:1]))
    words = '--classes', 'plane,ship,small-vehicle', '--image-list', wrong
    assert 'order' in command.error(folder / 'labelTxt', folder / '0.x/results.pkl', *words)


@pytest.mark.parametrize('factor', [1.024, 1.005, 0.5])
def test_a_pickle_with_resized_ground_truth_gives_no_figures(command, factor):
    write_dota(*DATA)
    samples = [{**own, 'scale_factor': (factor, factor)} for own in as_samples(*DATA)]
    assert_figures(command.json(write('r.pkl', pickle.dumps(samples)))['metrics'], EXPECTED)
    for own in samples:
        own['gt_instances']['bboxes'][:, :4] *= factor
    assert 'Give the label files' in command.error(write('r.pkl', pickle.dumps(samples)))
    assert_figures(command.json('labels', 'r.pkl', *NAMES)['metrics'], EXPECTED)


FAULTS = {
    'blind': lambda own, rng: {'bboxes': own['bboxes'] + [*rng.uniform(-400, 400, 2), 0, 0, 0]},
    'sloppy': lambda own, rng: {
        'bboxes': abs(own['bboxes'] + rng.normal(0, [6, 6, 9, 4, 0], own['bboxes'].shape))
    },
    'no angles': lambda own, rng: {
        'bboxes': own['bboxes'] + np.outer(rng.normal(size=len(own['labels'])), [0, 0, 0, 0, 1])
    },
    'any class': lambda own, rng: {'labels': rng.integers(0, 3, len(own['labels']))},
    'one class': lambda own, rng: {'labels': own['labels'] * 0},
    'one box': lambda own, rng: {'bboxes': own['bboxes'] * 0 + [480, 480, 70, 20, 0]},
}


@pytest.mark.parametrize('fault', FAULTS)
@given(seed=seeds, images=st.sampled_from([8, 40, 150]))
def test_a_bad_model_is_never_refused(fault, seed, images):
    (predictions, truths), rng = spread_set(seed, images), np.random.default_rng(seed)
    data = evaluation_of(
        evaluate([{**own, **FAULTS[fault](own, rng)} for own in predictions], truths, CLASSES)
    ).data
    factors = {own['img_id']: (1.024, 1.024) for own in truths}
    doubts = Doubts(True, True, {'detections': 'radians'}, {'detections': 'xywh'}, factors)
    assert other_reading(data, Options(), doubts) is None


def test_corners_as_the_bbox_of_both_sides_are_refused(command):
    predictions, truths = spread_set(2, width=4)
    truths = [dict(own, width=1000, height=1000) for own in truths]
    mixes.write_files(predictions, truths)
    assert command('gt.json', 'found.json').status == 0
    for own in (*predictions, *truths):
        own['bboxes'] = own['bboxes'] + np.pad(own['bboxes'][:, :2], ((0, 0), (2, 0)))
    mixes.write_files(predictions, truths)
    assert 'of the labels and the predictions' in command.error('gt.json', 'found.json')


def test_text_rows_that_may_hold_sizes_are_refused_until_a_flag_says(command):
    for k in range(12):
        write(f'gt/{k}.txt', f'ship {10 + k} 10 {60 + k} 60')
        write(f'pred/{k}.txt', f'ship 0.9 {25 + k} 10 {52 + k} 52')
    message = ' '.join(command.error('gt', 'pred').split())
    sizes, corners = re.search(r'add (--columns .*?)\. For corners, add (.*?)\. ', message).groups()
    assert command.json('gt', 'pred', *shlex.split(sizes))['metrics']['tp'] == 12
    assert command.json('gt', 'pred', *shlex.split(corners))['metrics']['tp'] == 0


def test_a_stated_size_must_be_that_of_the_file(command):
    predictions, truths = spread_set(2, images=3, width=4)
    mixes.write_files(predictions, [dict(own, width=1000, height=1000) for own in truths])
    for own, side in zip(truths, (1000, 500, 1000)):
        write_image(f'images/{own["img_id"]}.png', (1000, side))
    words = 'gt.json', 'found.json', '--images', 'images'
    assert re.search('P001.* 1000 x 1000 .* 1000 x 500', command.error(*words))
    assert command(*words, '--trust-inputs').status == 0


def test_detections_that_are_all_of_no_class_give_no_figures():
    predictions, truths = spread_set(0)
    predictions = [dict(own, labels=own['labels'] + 7) for own in predictions]
    truths = [dict(own, labels=own['labels'] * 0) for own in truths]
    with pytest.raises(InputError, match='detections have a label outside the class list'):
        evaluate(predictions, truths, ['plane'])
