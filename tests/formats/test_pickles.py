import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    CLASSES,
    as_samples,
    assert_figures,
    counts,
    found,
    needs,
    random_set,
    ship,
    truth,
    write,
    write_dota,
)

from mmrotate_falsealarm import InputError, evaluate
from mmrotate_falsealarm.formats import read_pickle

pytestmark = pytest.mark.usefixtures('here')
DATA = random_set(5, images=8)
NAMES = '--classes', ','.join(CLASSES)


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def dump(content, protocol=2):
    return write('results.pkl', pickle.dumps(content, protocol))


def by_class(predictions):
    """As 0.3.4 saves them."""
    rows = [np.column_stack([own['bboxes'], own['scores']]) for own in predictions]
    return [[r[own['labels'] == k] for k in range(3)] for r, own in zip(rows, predictions)]


@pytest.mark.parametrize('protocol', [2, 4, 5])
def test_a_pickle_that_holds_its_ground_truth(command, protocol):
    samples = as_samples(*DATA)
    for sample in samples:  # Views into a wider tensor, as detectors return them.
        own = sample['pred_instances']
        wide = needs('torch').column_stack([own['bboxes'], own['scores']])
        own['bboxes'], own['scores'] = wide[:, :5], wide[:, 5]
    metrics = command.json(dump(samples, protocol), *NAMES, '--score-thr', 0.3)['metrics']
    assert metrics == evaluate(*DATA, CLASSES, score_thr=0.3).metrics


@pytest.mark.parametrize('dtype', ['float16', 'bfloat16'])
def test_half_precision_scores_pass_their_own_decimal(command, dtype):
    data = [found([ship(50), ship(90)], [0.7, 0.69])], [truth([ship(50)])]
    path = dump(as_samples(*data, getattr(needs('torch'), dtype)))
    assert counts(command.json(path, '--score-thr', 0.7)['metrics']) == (1, 0, 0)


def test_a_pickle_stripped_of_its_ground_truth(command):
    write_dota(*DATA)
    path = dump([{k: own[k] for k in ('img_id', 'pred_instances')} for own in as_samples(*DATA)])
    assert 'holds no ground truth' in command.error(path)
    metrics = command.json('labels', path, *NAMES, '--ignore-difficult')['metrics']
    assert_figures(metrics, evaluate(*DATA, CLASSES).metrics)


@pytest.mark.parametrize('protocol', [2, 4, 5])
def test_the_order_of_a_034_pickle_is_never_guessed(command, protocol):
    write_dota(*DATA)
    write('labels/untested.txt', '')
    paths = 'labels', dump(by_class(DATA[0][::-1]), protocol), *NAMES, '--ignore-difficult'
    assert '--image-list' in command.error(*paths)
    assert 'holds 8 images' in command.error(*paths, '--image-list', write('short.txt', 'P000'))
    order = write('order.txt', ''.join(f'{own["img_id"]}.png\n' for own in DATA[0][::-1]))
    metrics = command.json(*paths, '--image-list', order)['metrics']
    assert_figures(metrics, evaluate(*DATA, CLASSES).metrics)


def test_code_is_refused_by_name_and_never_runs(command):
    payload = Calls(os.mkdir, 'ran')
    in_tensor = Calls(needs('torch').storage._load_from_bytes, pickle.dumps(payload, 2))
    for content in (payload, in_tensor):
        assert 'refused, because it holds posix.mkdir' in command.error(dump([content]))
    assert 'NumPy array of type O' in command.error(dump([np.array([payload], object)]))
    assert not os.path.exists('ran')


def test_a_tensor_cannot_reach_beyond_its_data(command):
    rebuild, (storage, *_, gradient, hooks) = needs('torch').zeros(4).__reduce_ex__(2)
    for offset, shape, strides in ((0, (400,), (1,)), (3, (2,), (1,)), (0, (2,), (-1,))):
        tensor = Calls(rebuild, storage, offset, shape, strides, gradient, hooks)
        assert 'a tensor' in command.error(dump([tensor]))


@pytest.mark.parametrize('content', [{}, [], [1, 2], [{'img_id': 1}], [[np.zeros(3)]], 'text'])
def test_a_pickle_of_something_else(command, content):
    assert 'results.pkl: ' in command.error(dump(content))


@given(st.floats(0, 0.999))
def test_a_pickle_cut_short(share):
    whole = pickle.dumps(by_class(DATA[0]), 2)
    with pytest.raises(InputError, match=r'not a readable pickle|refused'):
        read_pickle(write('cut.pkl', whole[: int(len(whole) * share)]))
