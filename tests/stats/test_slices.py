import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CLASSES, assert_figures, counts, found, random_set, seeds, ship, truth

from mmrotate_falsealarm import InputError, evaluate
from mmrotate_falsealarm.report.exports import to_json

KEYS = 'mAP', 'miss_rate', 'false_alarm_rate', 'fppi', 'lamr', 'tp', 'fp', 'fn'
option_sets = st.sampled_from(
    [{}, dict(score_thr=0.4, iou_thrs=[0.5, 0.7]), dict(protocol='coco'), dict(criterion='centre')]
)


@given(seeds, option_sets)
def test_a_slice_equals_evaluating_its_images_alone(seed, options):
    data = random_set(seed, images=9, ties=True)
    attributes = {
        own['img_id']: {'sea': ['calm', 'rough', None][k % 3]} for k, own in enumerate(data[1])
    }
    result = evaluate(*data, CLASSES, attributes=attributes, by=['sea'], **options)
    slices = json.loads(to_json(result))['breakdowns']['sea']
    for k, name in enumerate(['calm', 'rough', 'unknown']):
        alone = evaluate(*(side[k::3] for side in data), CLASSES, **options)
        assert_figures(
            result.metrics, {f'sea_{name}/{key}': alone.metrics[key] for key in KEYS}, 1e-12
        )
        for rate, ends in alone.intervals.items():
            np.testing.assert_allclose(
                np.array(slices[f'sea_{name}']['intervals'][rate], float), ends
            )


@given(seeds, option_sets, st.sampled_from([4, 5, 8]))
def test_the_slices_add_up_to_the_whole(seed, options, width):
    names = ['size', 'aspect', 'angle', 'density']
    metrics = evaluate(*random_set(seed, width=width), CLASSES, by=names, **options).metrics
    for name in names:
        slices = [key[:-2] for key in metrics if key.startswith(name) and key.endswith('/tp')]
        assert tuple(np.sum([counts(metrics, own) for own in slices], axis=0)) == counts(metrics)


def test_a_box_lies_in_the_slices_of_its_shape():
    objects = [truth([[50, 50, 64, 16, np.pi / 6]]), truth([], img_id='b')]
    hit, alarm = (
        [50, 50, 60, 15, 0.5],
        [500, 50, 10, 19, 0],
    )  # The hit counts where its object does.
    metrics = evaluate(
        [found([hit, alarm], [0.9, 0.8])],
        objects,
        ['ship'],
        by=['size', 'aspect', 'angle', 'density'],
    ).metrics
    assert [key for key, value in metrics.items() if key.endswith(('/tp', '/fp')) and value] == [
        *('size_0_16/fp', 'size_32_64/tp', 'aspect_1_2/fp', 'aspect_3_5/tp'),
        *('angle_30_60/tp', 'angle_90_120/fp', 'density_1_10/tp', 'density_1_10/fp'),
    ]


@pytest.mark.parametrize(
    ('values', 'expected'),
    [
        (range(1, 10), {'1_3': 2, '3_5': 2, '5_7': 2, '7_9': 3}),
        ([0, 0, 0, 0, 0, 0, 0, 1, None], {'0': 7, '1': 1, 'unknown': 1}),
    ],
)
def test_a_numeric_column_is_cut_at_its_quartiles(values, expected):
    truths = [truth([ship(50)], img_id=k) for k in range(9)]
    attributes = {k: {'wind': value} for k, value in enumerate(values)}
    metrics = evaluate([], truths, ['ship'], attributes=attributes, by='wind').metrics
    assert {key[5:-3]: value for key, value in metrics.items() if key.endswith('/fn')} == expected


def test_a_column_with_too_many_values_is_refused():
    truths = [truth([], img_id=k) for k in range(1001)]
    with pytest.raises(InputError, match='limit is 1,000'):
        evaluate([], truths, ['ship'], attributes={k: {'n': f'n{k}'} for k in range(1001)}, by='n')


def test_ignored_objects_do_not_count_for_density():
    crowded = truth([ship(50)], bboxes_ignore=[ship(90)] * 12, labels_ignore=[0] * 12)
    metrics = evaluate([], [crowded], ['ship'], by='density').metrics
    assert (metrics['density_1_10/fn'], metrics['density_10_100/fn']) == (1, 0)
