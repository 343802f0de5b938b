"""Nothing of the user's is lost, and outputs behave as files and streams should."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from support import as_samples, random_set, write, write_dota, write_image

from mmrotate_falsealarm.files.outputs import atomic

DATA = random_set(6, images=5)
PATHS = 'labels', 'results'
COMMAND = f'{sys.executable} -m mmrotate_falsealarm eval labels results'
OUTPUTS = {
    '--json': 'a.json',
    '--errors': 'a.csv',
    '--matches': 'a.csv',
    '--report': 'a.html',
    '--table': 'a.tex',
}


@pytest.fixture(autouse=True)
def files(here):
    write_dota(*DATA)


@pytest.mark.parametrize(
    ('flag', 'name'), [*OUTPUTS.items(), ('--table', 'a.md'), ('--table', 'a.csv')]
)
def test_only_an_empty_file_or_our_own_is_replaced_and_it_keeps_its_mode(command, flag, name):
    path = write(name, '{"images": []}')
    assert 'is not replaced' in command.error(*PATHS, flag, name)
    assert path.read_text() == '{"images": []}'
    write(name, '').chmod(0o640)
    assert command(*PATHS, flag, name).status == 0
    first = path.read_bytes()
    assert command(*PATHS, flag, name, '--score-thr', 0.5).status == 0
    assert (path.read_bytes() != first, path.stat().st_mode & 0o777) == (True, 0o640)


@pytest.mark.parametrize('flag', ['--errors', '--matches'])
def test_a_list_with_a_column_of_the_users_is_not_replaced(command, flag):
    command(*PATHS, flag, 'a.csv')
    write('a.csv', Path('a.csv').read_text('utf-8').replace('y4', 'y4,comment'))
    assert 'is not replaced' in command.error(*PATHS, flag, 'a.csv')


def test_one_of_our_files_of_another_kind_is_not_replaced(command):
    assert command(*PATHS, '--errors', 'a.csv').status == 0
    assert 'is not replaced' in command.error(*PATHS, '--matches', 'a.csv')


@pytest.mark.parametrize(
    'words', ['--report a.pkl', '--json a.csv', '--errors a.json', '--table a.html', '--table a']
)
def test_a_suffix_of_another_format_is_refused(command, words):
    assert 'name a .' in command.error(*PATHS, *words.split())


def test_a_forgotten_argument_does_not_cost_the_labels(command):
    labels = write('labels.json', {'images': [], 'annotations': []})
    assert 'labels.json' in command.error(
        '--json', labels, write('r.pkl', pickle.dumps(as_samples(*DATA)))
    )
    assert json.loads(labels.read_text()) == {'images': [], 'annotations': []}


def test_an_output_never_replaces_a_label_file_even_an_empty_one(command):
    label = write('labels/empty.txt', '')
    os.symlink(label, 'link.csv')
    for path in (label, 'link.csv'):
        assert 'is one of the inputs' in command.error(*PATHS, '--errors', path)


def test_plots_replace_only_our_plots(command):
    assert [command(*PATHS, '--plots', 'plots').status for _ in range(2)] == [0, 0]
    assert (
        sorted(path.read_bytes()[1:4] for path in Path('plots').iterdir())
        == [b'PDF'] * 4 + [b'PNG'] * 4
    )
    write_image('plots/precision_recall.png')
    assert 'is not replaced' in command.error(*PATHS, '--plots', 'plots')


def test_an_interrupted_write_leaves_the_old_file():
    path = write('out/figures.json', 'old')
    with pytest.raises(KeyboardInterrupt), atomic(path) as draft:
        draft.write_text('half')
        raise KeyboardInterrupt
    assert (os.listdir('out'), path.read_text()) == (['figures.json'], 'old')


def test_a_stream_is_written_as_a_stream():
    log = write('log', 'earlier\n')
    subprocess.run(f'{COMMAND} --json /dev/stdout >> log', shell=True, check=True)
    earlier, document = log.read_text().split('\n', 1)
    assert (earlier, json.loads(document)['format_version']) == ('earlier', 1)


def test_files_are_written_when_the_reader_has_gone():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        f'{COMMAND} --json a.json', shell=True, stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (done.returncode, done.stderr, Path('a.json').exists()) == (0, b'', True)


def test_a_damaged_numba_cache_is_named(here):
    environment = {**os.environ, 'NUMBA_CACHE_DIR': str(here / 'cache')}
    code = 'from mmrotate_falsealarm.geometry.shapes import *; corners(np.ones((1, 4)))'
    subprocess.run([sys.executable, '-c', code], env=environment, check=True)
    for path in here.rglob('*.nbi'):
        path.write_bytes(path.read_bytes()[:20])
    done = subprocess.run(COMMAND, shell=True, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count('\n')) == (3, 2)  # One says that it compiles.
    assert f'Delete the .nbi and .nbc files under {here}/cache' in done.stderr


EDITED = [
    '--table t.md',
    '--table t.tex',
    '--table t.csv',
    '--errors e.csv',
    '--matches m.csv',
    '--report r.html',
]


@pytest.mark.parametrize('words', EDITED)
def test_an_edited_file_is_replaced_only_with_force(command, words):
    run, path = [*PATHS, *words.split()], Path(words.split()[1])
    assert command(*run).status == 0
    written = path.read_bytes()
    for edited in (written.replace(b'ship', b'boat', 1), written + b'my remark\n'):
        path.write_bytes(edited)
        assert '--force' in command.error(*run)
        assert path.read_bytes() == edited
    assert command(*run, '--force').status == 0
    assert path.read_bytes() == written


@pytest.mark.parametrize('words', EDITED)
def test_a_file_that_git_has_checked_out_is_still_ours(command, words):
    run, path = [*PATHS, *words.split()], Path(words.split()[1])
    command(*run)
    first = path.read_bytes()
    assert command(*run, '--score-thr', 0.5).status == 0
    path.unlink()  # An earlier version, at another time and with the line ends of Windows.
    path.write_bytes(first.replace(b'\r\n', b'\n').replace(b'\n', b'\r\n'))
    assert command(*run, '--score-thr', 0.7).status == 0


@pytest.mark.parametrize('words', EDITED)
def test_the_same_content_is_never_refused(command, words):
    flag, name = words.split()
    command(*PATHS, flag, name)
    lines = Path(name).read_bytes().splitlines(keepends=True)
    copy = write(f'clone/{name}', b''.join(line for line in lines if b'checksum' not in line))
    assert 'was changed' in command.error(*PATHS, flag, copy, '--score-thr', 0.5)
    assert command(*PATHS, flag, copy).status == 0


def test_a_page_of_the_users_with_our_table_in_it_is_not_replaced(command):
    command(*PATHS, '--table', 't.md')
    page = write('mine.html', f'<h1>Mine</h1>{Path("t.md").read_text("utf-8")}')
    assert 'is not replaced' in command.error(*PATHS, '--report', page)


@pytest.mark.parametrize(
    'words',
    [
        'gt.csv results --errors gt.csv',
        'labels one --errors one/found.csv',
        'labels results --attributes shore.csv --table shore.csv',
        'labels results --classes names.txt --errors names.txt',
        'set/data.yaml results --errors set/labels/P000.txt',
    ],
)
def test_force_never_costs_an_input(command, words):
    write('gt.csv', 'image,class,x,y\nP000,ship,1,2\n')
    write('one/found.csv', 'image,class,score,x,y\nP000,ship,1,1,2\n')
    write('shore.csv', 'image,shore\nP000,in\n')
    write('names.txt', 'plane\nship\nsmall-vehicle\n')
    write('set/data.yaml', 'val: images\nnames: [plane, ship, small-vehicle]\n')
    write('set/labels/P000.txt', '0 0.5 0.5 0.1 0.1\n')
    write_image('set/images/P000.png')
    more = ['--force', '--unlabelled', 'skip']
    assert 'is one of the inputs' in command.error(*words.split(), *more)
