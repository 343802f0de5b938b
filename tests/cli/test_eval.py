import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import (
    CLASSES,
    assert_figures,
    cases,
    counts,
    found,
    random_set,
    ship,
    spread_set,
    truth,
    write,
    write_dota,
)

from mmrotate_falsealarm import __version__, evaluate, progress
from mmrotate_falsealarm.options import DECLARATIONS
from mmrotate_falsealarm.reading_flags import READING_FLAGS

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
        ('--iou-thrs 0.5:0.95', dict(iou_thrs=np.linspace(0.5, 0.95, 10))),
        ('--iou-thrs 0.5:0.05:0.95', dict(iou_thrs=np.linspace(0.5, 0.95, 10))),
        ('--scale-ranges 0,25 25,None', dict(scale_ranges=[(0, 25), (25, None)])),
        ('--scale-ranges 25, ,25', dict(scale_ranges=[(25, None), (0, 25)])),
        ('--score-thr best_f1 --by size,angle', dict(score_thr='best_f1', by=['size', 'angle'])),
        ('--criterion centre ship=cover:0.5', dict(criterion={'*': 'centre', 'ship': 'cover:0.5'})),
        ('--class-groups craft=plane,ship', dict(class_groups={'craft': ['plane', 'ship']})),
        (
            '--max-miss-rate ship=0.9 --level image',
            dict(max_miss_rate={'ship': 0.9}, level='image'),
        ),
        ('--protocol coco', dict(protocol='coco')),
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
    skipped = command.json(*PATHS, '--unlabelled', 'skip')['metrics']
    assert skipped == evaluate(predictions[1:], truths[1:], CLASSES).metrics
    # Without --images, nothing tells how many empty images have no detection.
    expected = evaluate(predictions, [truth([], img_id='P000'), *truths[1:]], CLASSES).metrics
    expected.update(fppi=None, lamr=None)
    assert command.json(*PATHS, '--unlabelled', 'background')['metrics'] == expected


def test_only_the_run_that_compiles_says_so(here):
    code = """
from mmrotate_falsealarm.compiled import kernel, on_first_compile
@kernel
def double(x): return 2 * x
with on_first_compile(lambda: print('told')): double(1), double(1.5)
"""
    run = [sys.executable, write('script.py', code)]
    assert [subprocess.check_output(run).split() for _ in range(2)] == [[b'told'], []]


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
        ('labels results --iou-thrs 0.5:0.72', '--iou-thrs: expected'),
        ('labels results --colour', 'unknown option --colour'),
        ('labels results --classes ship', 'is not among the classes'),
        ('labels results --encoding klingon', 'unknown text encoding'),
        ('labels results --json labels', 'is a folder'),
        ('labels results --errors e.xlsx', 'name a .csv file'),
        ('labels results --json out --errors out', 'the same file'),
    ],
)
def test_bad_usage(command, words, message):
    assert message in command.error(*words.split())


def test_as_a_module():
    def run(*words):
        command = [sys.executable, '-m', 'mmrotate_falsealarm', *words]
        return subprocess.run(command, capture_output=True, text=True)

    assert run('--version').stdout == f'falsealarm {__version__}\n'
    assert 'examples:' in run('eval', '--help').stdout
    refused = run('eval', 'results', 'labels')
    assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)


def test_a_threshold_that_keeps_nothing_is_pointed_out(command):
    assert 'score_thr keeps nothing' in command(*PATHS, '--score-thr', 30).out


def test_what_the_predictions_never_name_is_weighed_above_the_table(command):
    write('labels/late.txt', '0 0 9 0 9 9 0 9 plane 0\n' * 500)
    os.remove('results/Task1_ship.txt')
    document = command.json(*PATHS)
    misses, ships = document['metrics']['fn'], document['per_class']['ship']['fn']
    above = ' '.join(command(*PATHS).out.split('\n\n')[0].split())
    assert f'1 class (ship). That explains {ships:.0f} misses, {ships / misses:.0%} of all' in above
    explained = re.search(r'never name .*late\)\. That explains (\d+) misses, (\d+)%', above)
    assert int(explained[1]) >= 500
    assert explained[2] + '%' == f'{int(explained[1]) / misses:.0%}'


@pytest.mark.parametrize('flag', ['--score-thr 0.3', '--max-miss-rate 0.9', '--iou-thrs 0.5 0.7'])
def test_a_flag_may_stand_between_the_paths(command, flag):
    assert command('labels', *flag.split(), 'results').out == command(*PATHS, *flag.split()).out


def test_a_stored_json_keeps_its_fields(command):
    """`eval-0.1.0.json` is what version 0.1.0 wrote for these files."""

    def compare(old, new, path):
        if path.startswith('/causes/'):  # The same errors, of which some have another cause now.
            assert (list(new), sum(new.values())) == (list(old), sum(old.values()))
        elif isinstance(old, dict):
            for key in old:
                compare(old[key], new[key], f'{path}/{key}')
        elif not re.search('version$|notes|intervals|class_targets|bounds', path):
            assert new == pytest.approx(old, abs=1e-12), path

    words = '--score-thr', 0.3, '--max-fppi', 9, '--classwise'
    old = cases('eval-0.1.0')
    compare(old, command.json(*PATHS, *words), '')
    assert command(*PATHS, '--json', write('old.json', json.dumps(old, indent=2))).status == 0


def test_control_characters_never_reach_the_terminal(command):
    write('labels/P000.txt', '\x1b]0;title\x07\n0 0 9 0 9 9 0 9 \x1b[2Jcar\x9b 0\n')
    done = command(*PATHS, '--max-fppi', 99)
    refused = command.error(*PATHS, '--classes', 'plane', 'x\x1b[2J')
    assert 'car' in done.out
    assert not re.search('[\x00-\x09\x0b-\x1f\x7f-\x9f]', done.out + refused)


def test_a_file_name_that_is_no_text_is_refused(command):
    with open(b'labels/\xb4\xac.txt', 'w'):
        assert 'file name is not utf-8 text' in command.error(*PATHS)


@pytest.mark.parametrize(
    ('fault', 'status'), [(KeyboardInterrupt, 130), (MemoryError, 3), (ZeroDivisionError, 3)]
)
def test_only_an_unmet_limit_gives_status_1(command, monkeypatch, fault, status):
    def fail(*_):
        raise fault

    monkeypatch.setattr('mmrotate_falsealarm.pipeline.Evaluation', fail)
    done = command(*PATHS)
    assert (done.status, len(done.err.splitlines())) == (status, 1)


@pytest.mark.parametrize('on_terminal', [True, False])
def test_a_long_comparison_shows_a_bar_on_a_terminal(command, monkeypatch, on_terminal):
    monkeypatch.setattr(progress, 'DELAY', 0)
    monkeypatch.setattr(sys.stderr, 'isatty', lambda: on_terminal)
    done = command.compare(*PATHS, 'results')
    assert (done.status, 'Comparing' in done.err, 'Comparing' in done.out) == (
        0,
        on_terminal,
        False,
    )


@pytest.mark.parametrize('words', [[], ['--score-thr', 0.3]])
def test_the_usual_output_is_short_and_verbose_has_the_rest(command, here, words):
    write_dota(*spread_set(0))
    usual, full = (command('labels', 'results', *words, *more) for more in ([], ['--verbose']))
    assert len((usual.out + usual.err).splitlines()) <= 20
    for words in ('Ground truth: ', 'FP / (TP + FP)', 'class mean'):
        assert (words in usual.out, words in full.out) == (False, True)


@pytest.mark.parametrize('verb', ['eval', 'compare'])
def test_the_help_is_short_and_help_all_has_every_flag(command, monkeypatch, verb):
    monkeypatch.setenv('COLUMNS', '80')
    assert len(command('--help', verb=verb).out.splitlines()) <= 50
    everything = command('--help-all', verb=verb).out
    names = {*DECLARATIONS, *READING_FLAGS} - {'tolerance'}
    assert [name for name in names if f'--{name.replace("_", "-")}' not in everything] == []
