"""``falsealarm verify``."""

import json
import shutil
from functools import partial
from pathlib import Path

import pytest
import writers
from every_format import DATA, FORMATS, SCORED
from support import ROOT, spread_set, write, write_case, write_dota

pytestmark = pytest.mark.usefixtures('here')
records = pytest.mark.parametrize('record', ['r.json', 'r.html'])


@pytest.fixture
def verify(command):
    return partial(command, verb='verify')


@pytest.fixture
def handed_over(command, verify, here, monkeypatch):
    """Scores in one folder, and verifies it under another name and from elsewhere."""
    (here / 'ours').mkdir()
    monkeypatch.chdir('ours')

    def run(*words):
        assert command(*words, '--json', 'r.json').status in (0, 1)
        monkeypatch.chdir(here)
        shutil.move('ours', 'theirs')
        before = {path: path.stat().st_mtime_ns for path in here.rglob('*')}
        done = verify('theirs/r.json')
        assert {path: path.stat().st_mtime_ns for path in here.rglob('*')} == before
        return done

    return run


def write_records(command):
    write_dota(*DATA)
    command('labels', 'results', '--max-fppi', 9, '--json', 'r.json', '--report', 'r.html')


def replace_in(path, old, new):
    text = Path(path).read_text('utf-8')
    assert old in text
    write(path, text.replace(old, new))


@pytest.mark.parametrize('name', FORMATS)
def test_a_record_of_each_format_of_boxes_holds_elsewhere(handed_over, name):
    write_dota(*DATA)
    done = handed_over(*FORMATS[name]())
    assert done.status == 0, done.out + done.err


@pytest.mark.parametrize('case', SCORED, ids=lambda case: case['name'])
def test_a_record_of_masks_maps_videos_and_odd_files_holds_elsewhere(handed_over, case):
    write_case(case)
    done = handed_over(*case['args'])
    assert done.status == 0, done.out + done.err


@records
def test_the_input_that_changed_is_named(command, verify, record):
    write_records(command)
    assert verify(record).status == 0
    replace_in('results/Task1_ship.txt', ' 0.', ' 0.9')
    done = verify(record)
    assert done.status == 1
    assert 'labels: the same' in done.out and 'results: CHANGED' in done.out


@pytest.mark.parametrize(
    ('record', 'before'), [('r.json', '"miss_rate": 0.'), ('r.html', 'data-key="fn">')]
)
def test_a_figure_that_was_changed_is_found(command, verify, record, before):
    write_records(command)
    replace_in(record, before, before + '1')
    done = verify(record)
    assert done.status == 1 and 'the record has' in done.out and 'CHANGED' not in done.out


@records
def test_a_record_that_is_cut_short_is_an_error(command, verify, record):
    write_records(command)
    write(record, Path(record).read_bytes()[:900])
    done = verify(record)
    assert done.status == 2 and f'{record}: the record is damaged' in done.err


@pytest.mark.parametrize(
    'line',
    [
        'falsealarm eval labels results --errors new.csv',
        'falsealarm eval labels results --no-such-flag',
        'falsealarm eval ../labels results',
        'touch new.csv',
    ],
)
def test_a_command_that_we_would_not_record_is_refused(command, verify, line):
    write_records(command)
    write('r.json', {**json.loads(Path('r.json').read_text('utf-8')), 'command': line})
    assert verify('r.json').status == 2
    assert not Path('new.csv').exists()


@records
def test_a_comparison_of_three_models(command, verify, record):
    write_dota(*DATA)
    inputs = 'labels', 'a=results', 'b=results', f'c={writers.RESULTS["csv"](DATA[0])}'
    command.compare(*inputs, '--json', 'r.json', '--report', 'r.html')
    assert verify(record).status == 0


@records
def test_a_record_of_0_3_0(verify, record):
    shutil.unpack_archive(ROOT / 'tests/cases/record-0.3.0.zip')
    done = verify(record)
    assert done.status == 0 and 'version 0.3.0' in done.out
    Path('labels/P000.txt').write_text('')
    assert 'labels: CHANGED' in verify(record).out


def test_a_changed_figure_in_a_record_of_0_3_0_is_found(verify):
    shutil.unpack_archive(ROOT / 'tests/cases/record-0.3.0.zip')
    replace_in('r.json', '"miss_rate": 0.', '"miss_rate": 0.1')
    assert verify('r.json').status == 1


@pytest.mark.parametrize(
    ('old', 'new'), [('≤ 9', '≤ 8'), ('IoU ≥ 0.5', 'IoU ≥ 0.75'), ('6 scenes', '60 scenes')]
)
def test_what_a_customer_signs_for_is_checked(command, verify, old, new):
    write_records(command)
    replace_in('r.html', old, new)
    assert verify('r.html').status == 1


@pytest.mark.parametrize(
    ('record', 'old', 'new'),
    [('r.html', '>unclear<', '>better<'), ('r.json', '"name": "run2"', '"name": "run1"')],
)
def test_the_names_and_verdicts_of_a_comparison_are_checked(command, verify, record, old, new):
    write_dota(*spread_set(0))
    folders = [shutil.copytree('results', f'runs/run{k}/test/results') for k in range(3)]
    command.compare('labels', *folders, '--json', 'r.json', '--report', 'r.html')
    assert verify(record).status == 0
    replace_in(record, old, new)
    assert verify(record).status == 1


@pytest.mark.parametrize('others', [[], ['results']])
def test_a_folder_with_an_equals_sign_in_its_name(command, verify, others):
    write_dota(*DATA)
    shutil.copytree('results', 'runs/lr=0.1')
    verb = 'compare' if others else 'eval'
    command('labels', 'runs/lr=0.1', *others, '--report', 'r.html', verb=verb)
    assert verify('r.html').status == 0
