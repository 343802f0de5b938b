"""The record of a result."""

import html
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import CLASSES, found, random_set, ship, truth, write, write_dota, write_image

from mmrotate_falsealarm import evaluate
from mmrotate_falsealarm.options import DECLARATIONS
from mmrotate_falsealarm.reading_flags import READING_FLAGS

pytestmark = pytest.mark.usefixtures('here')
DATA = random_set(3, images=12)
EVENTS = '--level event --fps 5 --scene-pattern (P)'
# The words that each flag needs beside it, and its own.
CHANGES = {
    'iou_thrs': '0.3 0.6',
    'score_thr': '0.2 ship=0.4',
    'miss_cost': '3',
    'class_iou_thrs': 'ship=0.3',
    'protocol': 'coco',
    'max_dets': '--protocol coco | 5',
    'eval_mode': 'area',
    'matching': 'coco',
    'criterion': 'distance:5',
    'iou_thr': '--merge-patches | 0.3',
    'level': 'image',
    'gsd': '--images {in}/images | 10',
    'only_images': '{in}/some.txt',
    'only_classes': 'ship plane',
    'ignore_classes': 'plane',
    'ignore_where': 'box_height<20',
    'only_within': '{in}/zone.json',
    'ignore_within': '{in}/zones',
    'class_groups': 'craft=ship,plane',
    'scene_pattern': '(P0.)',
    'attributes': '{in}/shore.csv',
    'by': 'size angle',
    'scale_ranges': '0,32 32,',
    'max_miss_rate': 'all=0.9 *=0.95',
    'max_fppi': '3',
    'max_fp_per_km2': '--images {in}/images --gsd 10 | 5',
    'max_escape_rate': '--level image | 0.5',
    'max_overkill_rate': '--level image | 0.5',
    'max_false_alarm_rate': '--max-fppi 9 | 0.8',
    'min_map': '0.1',
    'confidence': '0.9',
    'fps': '25',
    'confirm': f'{EVENTS} | 2/3',
    'cooldown': f'{EVENTS} | 0',
    'deadline': f'{EVENTS} | 2',
    'frame_step': f'{EVENTS} | 1',
    'frame_offset': f'{EVENTS} | 0',
    'max_event_miss_rate': f'{EVENTS} | 0.5',
    'max_false_alarms_per_hour': f'{EVENTS} | 5',
    'lang': 'zh',
    'iou_type': 'bbox',
    'name': 'ours',
    'dataset': 'sea',
    'classes': '{in}/names.txt',
    'category_ids': 'names',
    'angles': 'degrees',
    'images': '{in}/images',
    'split': 'test',
    'format': '{in}/labels=dota',
    'unlabelled': 'skip',
    'encoding': '{in}/labels=gbk',
    'columns': '{in}/labels=x1,y1,x2,y2,x3,y3,x4,y4,class,difficult',
}
OF_OTHER_RUNS = {'tolerance', 'image_list', 'mask_values', 'mask_thr'}


@pytest.fixture
def folder(here, monkeypatch):
    (here / 'private').mkdir()
    monkeypatch.chdir('private')
    write_dota(*DATA)
    write('some.txt', 'P000\nP001\nP002\n')
    zone = dict(shapes=[dict(points=[[0, 0], [600, 0], [0, 600]])])
    write('zone.json', zone), write('zones/P000.json', zone)
    write('names.txt', '\n'.join(CLASSES))
    write('shore.csv', 'image,shore\nP000,in\nP001,off\n')
    for record in DATA[1]:
        write_image(f'images/{record["img_id"]}.png')
    return here / 'private'


def saved(command, *words):
    done = command(*words, '--json', '-')
    assert done.status in (0, 1), done.err
    return json.loads(done.out)


@pytest.mark.parametrize('name', sorted({*DECLARATIONS, *READING_FLAGS} - OF_OTHER_RUNS))
def test_each_flag_changes_the_record_and_its_command_repeats_the_result(command, folder, name):
    if name == 'use_legacy_coordinate':
        shutil.rmtree('results')
        write('results/Task2_ship.txt', 'P000 0.9 10 10 30 30\n')
    beside, _, words = CHANGES.get(name, '').replace('{in}', str(folder)).rpartition('|')
    base = [folder / 'labels', folder / 'results', *beside.split()]
    base += [] if name == 'max_false_alarm_rate' else ['--max-false-alarm-rate', 0.9]
    changed = saved(command, *base, '--' + name.replace('_', '-'), *words.split())
    assert changed['command'] != saved(command, *base)['command']
    assert 'private' not in json.dumps(changed)
    assert saved(command, *shlex.split(changed['command'])[2:]) == changed


def test_a_comparison_has_its_gate_in_the_record(command, folder):
    words = 'labels results results --tolerance 0.5 --fail-if-worse'
    document = json.loads(command.compare(*words.split(), '--json', '-').out)
    assert document['command'] == f'falsealarm compare {words}'
    assert document['within_tolerance'] is True


@pytest.mark.parametrize(
    ('path', 'old', 'new'), [('some.txt', 'P002', 'P003'), ('shore.csv', 'off', 'in')]
)
def test_the_page_has_the_command_and_a_digest_of_each_file(command, folder, path, old, new):
    def record():
        words = '--only-images', folder / 'some.txt', '--attributes', folder / 'shore.csv'
        command(folder / 'labels', 'results', *words, '--max-fppi', 9, '--report', 'r.html')
        page = Path('r.html').read_text('utf-8')
        assert 'private' not in page
        line = html.unescape(
            re.sub('</?span>', '', re.search('id="command">(.*?)</code>', page)[1])
        )
        assert line.startswith('falsealarm eval labels results --only-images some.txt')
        return {name: digest for digest, name in re.findall(r'<code>(\w{64})</code> (.*?)<', page)}

    before = record()
    write(path, Path(path).read_text().replace(old, new))
    changed = {name for name, digest in record().items() if digest != before[name]}
    assert changed == {path, 'the data as it was scored'}


def test_rounding_never_hides_why_a_requirement_fails():
    boxes = [ship(50 * k) for k in range(2000 + 247)]
    data = [found(boxes[200:], [0.9] * 2047)], [truth(boxes)], ['ship']
    text = str(evaluate(*data, max_miss_rate=0.089, score_thr=0.5))
    assert re.search(r'<= 8.9% +8.901% +fail', text)
