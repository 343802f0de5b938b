import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import (
    CLASSES,
    assert_figures,
    counts,
    found,
    random_set,
    ship,
    truth,
    write,
    write_dota,
)

from mmrotate_falsealarm import __version__, evaluate
from mmrotate_falsealarm.files import whole

DATA = random_set(6, images=30, ignored=False, dtype=np.float64)
PATHS = 'labels', 'results'


@pytest.fixture(autouse=True)
def files(here):
    write_dota(*DATA)


@pytest.mark.parametrize(
    ('words', 'options'),
    [
        ('--score-thr 0.3', dict(score_thr=0.3)),
        ('--score-thr Ship=0.4 --score-thr 0.2', dict(score_thr={'ship': 0.4, '*': 0.2})),
        ("--score-thr {'ship': 0.4, 'plane': 0.1}", dict(score_thr={'ship': 0.4, 'plane': 0.1})),
        ('--iou-thrs 0.5 0.75 --eval-mode area', dict(iou_thrs=[0.5, 0.75], eval_mode='area')),
        (
            '--class-iou-thrs ship=0.2 --classwise',
            dict(class_iou_thrs={'ship': 0.2}, classwise=True),
        ),
        ('--scale-ranges 0,25 25,inf', dict(scale_ranges=[(0, 25), (25, None)])),
        ('--matching coco', dict(matching='coco')),
        ('--merge-patches --iou-thr 0.3', dict(merge_patches=True, iou_thr=0.3)),
        ('--max-fppi 2 --confidence 0.9', dict(max_fppi=2, confidence=0.9)),
    ],
)
def test_options_mean_what_they_mean_in_python(command, words, options):
    result = evaluate(*DATA, CLASSES, **options)
    assert_figures(command.json(*PATHS, *words.split())['metrics'], result.metrics, 1e-12)
    assert command(*words.split(), *PATHS).out.endswith(f'{result}\n')


def test_the_json_file(command):
    write('results/Task1_harbor.txt', '')
    assert command(*PATHS, '--json', 'new/figures.json', '--score-thr', 0.3).status == 0
    document = json.loads(Path('new/figures.json').read_text())
    assert (document['format_version'], document['options']['score_thr']) == (1, 0.3)
    assert document['inputs']['images'] == 30
    assert document['inputs']['detections'] == sum(len(own['scores']) for own in DATA[0])
    assert document['per_class']['harbor']['miss_rate'] is None
    assert (
        document['per_class']['ship'] == evaluate(*DATA, CLASSES, score_thr=0.3).per_class['ship']
    )


def test_a_limit_that_cannot_be_met_gives_status_1(command):
    assert command(*PATHS, '--max-miss-rate', 0.9).status == 0
    done = command(*PATHS, '--max-miss-rate', 0.01, '--json', '-')
    assert (done.status, json.loads(done.out)['metrics']['target_score_thr']) == (1, None)
    assert 'No threshold meets the limits' in done.err


def test_predictions_on_images_without_labels(command):
    os.remove('labels/P000.txt')
    message = command.error(*PATHS)
    for words in (
        '1 image(s) without labels: P000',
        '--unlabelled skip',
        '--unlabelled background',
    ):
        assert words in message
    predictions, truths = DATA
    for choice, data in (
        ('skip', (predictions[1:], truths[1:])),
        ('background', (predictions, [truth([], img_id='P000'), *truths[1:]])),
    ):
        metrics = command.json(*PATHS, '--unlabelled', choice)['metrics']
        assert metrics == evaluate(*data, CLASSES).metrics


def test_patch_ids_against_scene_labels(command):
    patch = found([ship(50)], [0.9], img_id='S__1024__824___0')
    write_dota([patch], [truth([ship(874)], img_id='S')])
    assert '--merge-patches' in command.error(*PATHS, '--unlabelled', 'skip')
    assert counts(command.json(*PATHS, '--merge-patches')['metrics'])[:2] == (1, 0)


@pytest.mark.parametrize(
    ('words', 'message'),
    [
        ('results labels', 'swapped'),
        ('labels labels', 'holds labels'),
        ('results', 'holds no ground truth'),
        ('labels nowhere', 'nowhere: no such file'),
        ('labels results --iou-thr 0.5', 'iou_thrs'),
        ('labels results --score-thr high', '--score-thr: expected'),
        ('labels results --score-thr boat=0.3', "'boat' is not a class"),
        ('labels results --classes ship', 'is not among the classes'),
        ('labels results --encoding klingon', 'unknown text encoding'),
        ('labels results --json labels', 'is a folder'),
        ('labels results --errors e.xlsx', 'name a .csv file'),
        ('labels results --json out --errors out', 'the same file'),
    ],
)
def test_bad_usage(command, words, message):
    assert message in command.error(*words.split())


def test_an_output_never_replaces_an_input(command):
    label = Path('labels/P000.txt')
    before = label.read_bytes()
    os.symlink(label, 'link.csv')
    for path in (label, 'link.csv'):
        assert 'is one of the inputs' in command.error(*PATHS, '--errors', path)
    assert label.read_bytes() == before


def test_an_interrupted_write_leaves_the_old_file():
    path = write('out/figures.json', 'old')
    with pytest.raises(KeyboardInterrupt), whole(path) as draft:
        draft.write_text('half')
        raise KeyboardInterrupt
    assert (os.listdir('out'), path.read_text()) == (['figures.json'], 'old')


def test_as_a_module():
    def run(*words):
        command = [sys.executable, '-m', 'mmrotate_falsealarm', *words]
        return subprocess.run(command, capture_output=True, text=True)

    assert run('--version').stdout == f'falsealarm {__version__}\n'
    assert 'examples:' in run('eval', '--help').stdout
    refused = run('eval', 'results', 'labels')
    assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)


@pytest.mark.parametrize(
    ('change', 'words', 'hint'),
    [
        (lambda own: own, '', None),
        (lambda own: own, '--score-thr 30', 'score_thr keeps nothing'),
        (lambda own: {**own, 'labels': (own['labels'] + 1) % 3}, '', 'under another class'),
        (lambda own: {**own, 'bboxes': own['bboxes'] / 100}, '', 'Few detections fit'),
        (lambda own: {**own, 'img_id': max(own['img_id'], 'P001')}, '', 'never name 1 labelled'),
    ],
)
def test_a_likely_slip_is_pointed_out(command, change, words, hint):
    predictions = [own for own in DATA[0] if len(own['scores'])]
    for own in DATA[1]:
        os.remove(f'labels/{own["img_id"]}.txt')
    named = {own['img_id'] for own in predictions}
    write_dota(list(map(change, predictions)), [own for own in DATA[1] if own['img_id'] in named])
    notes = command(*PATHS, *words.split()).out.split('\n\n')[0]
    assert hint in notes if hint else len(notes.splitlines()) == 3
