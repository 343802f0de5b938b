"""The command, ``evaluate``, ``Evaluator`` and the metric give one answer about the same data."""

from collections import Counter
from dataclasses import replace

import mixes
import numpy as np
import pytest
from support import (
    CLASSES,
    assert_figures,
    found,
    needs,
    spread_set,
    truth,
    write,
    write_dota,
    write_image,
)

from mmrotate_falsealarm import Evaluator, InputError, evaluate, formats, pipeline
from mmrotate_falsealarm.data.entries import Entries
from mmrotate_falsealarm.options import parse_options

pytestmark = pytest.mark.usefixtures('here')


def assert_same(answer, expected, seed):
    assert answer.refusal == expected.refusal, seed
    if not expected.refusal:
        assert answer.figures.keys() == expected.figures.keys(), seed
        assert_figures(answer.figures, expected.figures, 1e-9)
        assert answer.notes == expected.notes, seed


@pytest.mark.parametrize('first', range(0, 300, 60))
def test_all_doors_agree_in_figures_notes_and_refusals(command, first):
    needs('mmengine')
    seen = Counter()
    for seed in range(first, first + 60):
        predictions, truths, options = mixes.mix(seed)
        if options.get('protocol') == 'coco':  # In a COCO file, `ignore` then means nothing.
            truths = [{k: v for k, v in own.items() if '_ignore' not in k} for own in truths]
        expected = mixes.by_evaluate(predictions, truths, options)
        assert_same(mixes.by_evaluator(predictions, truths, options), expected, seed)
        # A host's labels have come through its loader, so nothing is said about that.
        loaded = {text for text in expected.notes or () if 'no rectangles' not in text}
        assert_same(
            mixes.by_metric(predictions, truths, options), expected._replace(notes=loaded), seed
        )
        # Files cannot name an image without a detection.
        predictions = [own for own in predictions if len(own['labels'])]
        expected = mixes.by_evaluate(predictions, truths, options)
        assert_same(mixes.by_command(command, predictions, truths, options), expected, seed)
        assert_same(mixes.by_load(predictions, truths, options), expected, seed)
        seen.update(
            refused=bool(expected.refusal),
            noted=bool(expected.notes),
            scored=bool(expected.figures),
        )
    assert min(seen.values()) >= 5


def test_normalised_boxes_are_not_measured_as_pixels(command):
    write('gt/a.txt', '0 0.1 0.1 0.05 0.05\n')
    write('found/a.txt', '0 0.9 0.9 0.05 0.05 0.9\n')
    inputs, refusal = (
        formats.load('gt', 'found'),
        command.error('gt', 'found', '--criterion', 'distance:5'),
    )
    for lists in (
        (inputs.predictions, inputs.ground_truths),
        ([*inputs.predictions], [*inputs.ground_truths]),
    ):
        with pytest.raises(InputError) as raised:
            evaluate(*lists, inputs.classes, criterion='distance:5')
        assert refusal == f'falsealarm: error: {raised.value}\n'
    evaluator = Evaluator(inputs.classes, criterion='distance:5')
    evaluator.update(inputs.predictions, inputs.ground_truths)
    with pytest.raises(InputError, match='normalised'):
        evaluator.compute()
    write_image('images/a.png')
    inputs = formats.load('gt', 'found', images='images')
    assert (
        evaluate(inputs.predictions, inputs.ground_truths, ['0'], criterion='distance:5').metrics[
            'tp'
        ]
        == 0
    )


def test_python_gets_the_notes_of_the_command(command):
    predictions, truths = spread_set(0)
    write_dota(predictions[5:], truths, CLASSES)
    write('results/Task1_ship.txt', '').unlink()
    inputs = formats.load('labels', 'results')
    result = evaluate(inputs.predictions, inputs.ground_truths, inputs.classes)
    assert result.notes == command.json('labels', 'results')['notes']
    assert str(result) + '\n' == command('labels', 'results').out
    assert 'never name' in str(result) and 'no results for 1 class (ship)' in str(result)


def test_voc_labels_as_in_training_get_their_pixel_in_python_too(command):
    box = '<bndbox><xmin>11</xmin><ymin>11</ymin><xmax>15</xmax><ymax>15</ymax></bndbox>'
    write('gt/a.xml', f'<annotation><object><name>ship</name>{box}</object></annotation>')
    write('found/Task2_ship.txt', 'a 0.9 10 10 11.8 14\n')  # IoU 0.45, and 0.56 with the pixel.
    inputs = formats.load('gt', 'found', as_in_training=True)
    sides = inputs.predictions, inputs.ground_truths, inputs.classes
    assert (
        evaluate(*sides).metrics['tp']
        == command.json('gt', 'found', '--as-in-training')['metrics']['tp']
        == 1
    )
    assert evaluate(*sides, use_legacy_coordinate=False).metrics['tp'] == 0


def test_any_column_stays_with_its_box_and_its_image():
    boxes = [[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9]]
    truths = [truth(boxes, [0, 1, 2], name, iscrowd=[1, 0, 0]) for name in ('a', 'b')]
    predictions = [
        found(boxes, [0.7, 0.8, 0.9], [0, 1, 2], f'{name}__1024__0___0') for name in 'ab'
    ]
    options = parse_options(dict(only_images=['b'], only_classes=CLASSES[:2], merge_patches=True))
    sides = [
        replace(
            side,
            boxes=side.boxes.with_columns(number=np.arange(6)),
            images=side.images.with_columns(camera=np.array(['left', 'right'])),
        )
        for side in Entries(CLASSES, options).sides(truths, predictions)
    ]
    data = pipeline.evaluate(*sides, options).data
    assert data.objects.get('number').tolist() == [4, 3]  # The crowd comes last.
    assert data.detections.get('number').tolist() == [3, 4]
    assert data.images.get('camera').tolist() == ['right']
