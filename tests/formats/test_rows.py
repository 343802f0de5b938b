"""Text as people save it is read like clean text, and a damaged row is never passed over."""

import re
import zipfile

import pytest
from support import counts, write

from mmrotate_falsealarm.files import source

pytestmark = pytest.mark.usefixtures('here')
LABELS = """\
10.0 10.0 30.0 10.0 30.0 20.0 10.0 20.0 small-vehicle 0
50.5 10.0 70.5 10.0 70.5 20.0 50.5 20.0 small-vehicle 0
90.0 10.0 99.0 10.0 99.0 20.0 90.0 20.0 small-vehicle 0
"""
RESULTS = """\
007 0.9 10.0 10.0 30.0 10.0 30.0 20.0 10.0 20.0
007 0.8 10.0 50.0 30.0 50.0 30.0 60.0 10.0 60.0
007 0.7 50.5 10.0 70.5 10.0 70.5 20.0 50.5 20.0
"""
YOLO_LABELS = '0 0.1 0.1 0.3 0.1 0.3 0.2 0.1 0.2\n0 0.5 0.1 0.7 0.1 0.7 0.2 0.5 0.2\n'
YOLO_RESULTS = '0 0.1 0.1 0.3 0.1 0.3 0.2 0.1 0.2 0.9\n0 0.1 0.5 0.3 0.5 0.3 0.6 0.1 0.6 0.8\n'
WAYS = {
    'dota header': lambda text: 'imagesource:GoogleEarth\ngsd:0.1157\n' + text,
    'title': lambda text: 'Results of 2024\n\nx1 y1 x2 y2 x3 y3 x4 y4 class\n' + text,
    'comment': lambda text: '# exported\n' + text,
    'bom': lambda text: '\ufeff' + text,
    'crlf': lambda text: text.replace('\n', '\r\n'),
    'crcrlf': lambda text: text.replace('\n', '\r\r\n'),
    'cr': lambda text: text.replace('\n', '\r'),
    'no last line end': str.rstrip,
    'empty rows': lambda text: '\n' + text.replace('\n', '\n \n,,,\n'),
    'tabs': lambda text: text.replace(' ', '\t'),
    'commas': lambda text: text.replace(' ', ', '),
    'semicolons': lambda text: text.replace(' ', ';'),
    'quoted': lambda text: re.sub(r'\S+', r'"\g<0>"', text).replace(' ', ','),
    'padded': lambda text: text.replace(' ', '   ').replace('\n', '  \n  '),
    'scientific': lambda text: re.sub(r'\d+\.\d+', lambda m: f'{float(m[0]):E}', text),
    'no difficulty': lambda text: text.replace('vehicle 0', 'vehicle'),
    'space in the name': lambda text: text.replace('small-', 'small '),
    'underscore in the name': lambda text: text.replace('small-', 'small_'),
    'letter case': lambda text: text.replace('small-v', 'Small-V', 1),
    'lost zeros': lambda text: text.replace('007', '7'),
    'image extension': lambda text: text.replace('007', '007.png'),
}


def files(labels=LABELS, results=RESULTS, name='small-vehicle', encoding='utf-8'):
    write('labels/007.txt', labels.encode(encoding))
    write('labels/008.txt', '')
    write(f'results/Task1_{name}.txt', results.encode(encoding))
    return 'labels', 'results'


def assert_right(document):
    metrics = document['metrics']
    assert (*counts(metrics), metrics['fppi']) == (2, 1, 1, 0.5)
    assert metrics['mAP'] == pytest.approx(6 / 11)


@pytest.mark.parametrize('block', [7, source._BLOCK])
@pytest.mark.parametrize('way', WAYS)
def test_dota_files(command, monkeypatch, way, block):
    monkeypatch.setattr(source, '_BLOCK', block)  # Small blocks end at every place in a line.
    assert_right(command.json(*files(WAYS[way](LABELS), WAYS[way](RESULTS))))


@pytest.mark.parametrize('way', WAYS)
def test_yolo_files(command, way):
    write('labels/a.txt', WAYS[way](YOLO_LABELS))
    write('results/a.txt', WAYS[way](YOLO_RESULTS))
    assert counts(command.json('labels', 'results')['metrics']) == (1, 1, 1)


@pytest.mark.parametrize('name', ['舰船', 'storage tank', '3_wheeler', 'Boeing 737', 'type 2', '7'])
@pytest.mark.parametrize('difficulty', [' 0', ''])
def test_class_names(command, name, difficulty):
    document = command.json(*files(LABELS.replace('small-vehicle 0', name + difficulty), name=name))
    assert_right(document)
    assert list(document['per_class']) == [name]


@pytest.mark.parametrize('encoding', ['gbk', 'utf-16'])
def test_another_encoding_is_named_and_never_guessed(command, encoding):
    paths = files(LABELS.replace('small-vehicle', '舰船'), name='舰船', encoding=encoding)
    assert re.search(r'007\.txt, line 1: .*--encoding', command.error(*paths))
    assert_right(command.json(*paths, '--encoding', encoding))


def test_ids_that_differ_in_their_zeros_stay_apart(command):
    paths = files()
    write('labels/7.txt', '')
    assert counts(command.json(*paths)['metrics']) == (2, 1, 1)


DAMAGE = {
    'a number lost': lambda row: re.sub(r' \d+\.0 ', ' ', row, count=1),
    'a number more': lambda row: row.replace(' 10.0 ', ' 10.0 10.0 ', 1),
    'a letter': lambda row: row.replace(' 10.0 ', ' 1O.0 ', 1),
    'nan': lambda row: row.replace(' 10.0 ', ' nan ', 1),
    'decimal commas': lambda row: row.replace('.', ','),
    'cut short': lambda row: row[:12],
}


@pytest.mark.parametrize('line', [1, 3])
@pytest.mark.parametrize('damage', DAMAGE)
@pytest.mark.parametrize('side', ['labels', 'results'])
def test_a_damaged_row_is_named(command, side, damage, line):
    rows = {'labels': LABELS, 'results': RESULTS}[side].splitlines()
    rows[line - 1] = DAMAGE[damage](rows[line - 1])
    message = command.error(*files(**{side: '\r\r\n'.join(rows)}))
    assert re.search(rf'{side}/\S+\.txt, line {line}: expected', message)


def test_words_among_the_rows_are_no_title(command):
    assert 'line 4' in command.error(*files(results=RESULTS + 'and some more\n'))


def test_a_long_line_is_refused(command):
    assert 'line 4: longer than the limit' in command.error(*files(LABELS + '1 ' * 6000))


def test_a_zip_is_refused_by_its_unpacked_size(command):
    with zipfile.ZipFile('big.zip', 'w') as archive:
        archive.writestr('Task1_ship.txt', RESULTS)
        archive.filelist[0].file_size = 3 << 30
    assert '3.0 GiB unpacked is over the limit' in command.error(files()[0], 'big.zip')
