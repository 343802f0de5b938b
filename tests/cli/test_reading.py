"""The command reads large inputs in a second process, and shows its progress."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from every_format import DATA, FORMATS, SCORED
from support import run_script, write, write_case, write_dota

from mmrotate_falsealarm import progress
from mmrotate_falsealarm.cli import reading
from mmrotate_falsealarm.compiled import core_count
from mmrotate_falsealarm.formats import loading
from mmrotate_falsealarm.messages import say

pytestmark = pytest.mark.usefixtures('here')
PATHS = 'labels', 'results'
COUNTING_FORKS = """
import os, sys
from mmrotate_falsealarm import cli
os.register_at_fork(before=lambda: print('forks', flush=True))
sys.exit(cli.main(['eval', 'labels.json', 'results.json', '--json', 'r.json', '--force']))
"""


@pytest.fixture
def both_ways(command, monkeypatch):
    """Asserts that the output is the same, and returns its status and how often we read."""

    def run(*words, in_second=lambda: None, verb='eval'):
        plain = command(*words, '--json', '-', verb=verb)
        first, reads = os.getpid(), []

        def load_models(*arguments):
            reads.append(1) if os.getpid() == first else in_second()
            return loading.load_models(*arguments)

        monkeypatch.setattr(reading, '_pays_to_fork', lambda _: True)
        monkeypatch.setattr(reading, 'load_models', load_models)
        forked = command(*words, '--json', '-', verb=verb)
        assert (forked.status, forked.out) == (plain.status, plain.out)
        assert len({run.err.replace(say('compiling') + '\n', '') for run in (forked, plain)}) == 1
        return plain.status, len(reads)

    return run


def write_json(detections, **more):
    box = dict(image_id=1, category_id=1, bbox=[0, 0, 10, 10])
    about = dict(images=[dict(id=1)], categories=[dict(id=1, name='ship')])
    write('labels.json', json.dumps(dict(about, annotations=[box])))
    write('results.json', json.dumps([dict(box, score=0.5, **more)] * detections))


@pytest.mark.parametrize('name', FORMATS)
def test_each_format_of_boxes_gives_the_same(both_ways, name):
    write_dota(*DATA)
    assert both_ways(*FORMATS[name]()) == (0, 0)


@pytest.mark.parametrize('case', SCORED, ids=lambda case: case['name'])
def test_masks_maps_videos_and_odd_files_give_the_same(both_ways, case):
    write_case(case)
    assert both_ways(*case['args'])[1] == 0


def test_a_comparison_of_a_zip_gives_the_same(both_ways):
    write_dota(*DATA)
    shutil.make_archive('packed', 'zip', 'results')
    assert both_ways(*PATHS, 'packed.zip', verb='compare') == (0, 0)


def test_bad_input_is_read_once_and_gives_the_same_error(both_ways):
    write_dota(*DATA)
    write('results/Task1_ship.txt', Path('results/Task1_ship.txt').read_text() + 'P000 0.5 1 2\n')
    assert both_ways(*PATHS) == (2, 0)


@pytest.mark.parametrize('stop', [lambda: 1 / 0, lambda: os.kill(os.getpid(), signal.SIGKILL)])
def test_the_first_process_reads_if_the_second_fails(both_ways, stop):
    write_dota(*DATA)
    assert both_ways(*PATHS, in_second=stop) == (0, 1)


@pytest.mark.parametrize(
    ('detections', 'more', 'forks'),
    [(40_000, {}, True), (400, {}, False), (40_000, {'segmentation': []}, False)],
)
def test_only_many_boxes_get_a_second_process(here, detections, more, forks):
    write_json(detections, **more)
    printed = run_script(here, '-c', COUNTING_FORKS)
    assert printed.count('forks') == (forks and core_count() > 1)
    assert json.loads(Path('r.json').read_text())['metrics']['fp'] == detections - 1


def test_the_readers_load_without_numba(here):
    code = 'import sys, mmrotate_falsealarm.{}; print("numba" in sys.modules)'
    loaded = [run_script(here, '-c', code.format(name)) for name in ('cli.reading', 'evaluator')]
    assert loaded == ['False\n', 'True\n']


def test_the_bar_moves_through_one_large_file_and_counts_each_byte_once(command, monkeypatch):
    from tqdm import tqdm

    write_json(40_000)
    places, update = [], tqdm.update
    monkeypatch.setattr(progress, 'DELAY', 0)
    monkeypatch.setattr(sys.stderr, 'isatty', lambda: True)
    monkeypatch.setattr(tqdm, 'update', lambda bar, n: (update(bar, n), places.append(bar.n)))
    assert 'Reading' in command('labels.json', 'results.json').err
    blocks, rest = divmod(Path('results.json').stat().st_size, 1 << 18)
    assert len(set(places)) == blocks + 2
    assert places[-1] - sorted(set(places))[-2] == rest


def test_the_second_process_ends_when_the_first_is_killed(here):
    code = """
import os, signal, time
from mmrotate_falsealarm.cli import reading
with reading._in_second_process(lambda: time.sleep(120)):
    os.kill(os.getpid(), signal.SIGKILL)
"""
    # The pipe stays open, and this waits, for as long as either process lives.
    done = subprocess.run([sys.executable, '-c', code], capture_output=True, timeout=60)
    assert done.returncode == -signal.SIGKILL


def test_a_service_without_standard_error_gets_its_figures(command, monkeypatch):
    write_json(3)
    monkeypatch.setattr(sys, 'stderr', None)
    assert command('labels.json', 'results.json', '--json', 'r.json').status == 0
    assert json.loads(Path('r.json').read_text())['metrics']['fp'] == 2
