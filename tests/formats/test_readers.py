"""Each format gives the figures of ``evaluate``, or an error that names the place."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import writers
from PIL import Image
from support import (
    CLASSES,
    assert_figures,
    counts,
    found,
    ship,
    spread_set,
    truth,
    write,
    write_dota,
    write_image,
)

from mmrotate_falsealarm import evaluate, formats
from mmrotate_falsealarm.files import source

pytestmark = pytest.mark.usefixtures('here')
DATA = spread_set(0, images=6)
EXPECTED = evaluate(*DATA, CLASSES).metrics
NAMES = '--classes', ','.join(CLASSES)


@pytest.mark.parametrize('writer', writers.LABELS, ids=lambda own: own.__name__)
def test_labels(command, writer):
    write_dota(*DATA)
    assert_figures(command.json(writer(DATA[1]), 'results')['metrics'], EXPECTED)


@pytest.mark.parametrize('name', writers.RESULTS)
def test_results(command, name):
    write_dota(*DATA)
    assert_figures(
        command.json('labels', writers.RESULTS[name](DATA[0]), *NAMES)['metrics'], EXPECTED
    )


@pytest.mark.parametrize('detect', [False, True])
def test_an_ultralytics_run_needs_only_its_data_yaml(command, detect):
    truths = [*DATA[1], truth(np.empty((0, 5)), img_id='empty')]
    predictions = [
        {**own, 'bboxes': np.array([writers.upright(box) for box in own['bboxes']])}
        for own in DATA[0]
    ]
    expected = evaluate(predictions if detect else DATA[0], truths, CLASSES).metrics
    writers.yolo_files(DATA[0], 'runs/val/labels', detect)
    write('runs/val/results.csv', 'epoch,loss')
    labels = writers.data_yaml(truths, detect)
    assert_figures(command.json(labels, 'runs/val')['metrics'], expected)
    assert '--split: train, val' in command.error(labels, 'runs/val', '--split', 'test')
    write_image('set/images/val/night/P000.png')
    assert 'would fall under one id' in command.error(labels, 'runs/val')


def test_mmrotates_order_is_refused_for_ultralytics(command):
    labels, results = writers.yolo_files(DATA[1], 'gt'), writers.yolo_files(DATA[0], 'pred')
    assert 'data.yaml' in command.error(labels, results, '--classes', 'dota-v1.0')


@pytest.mark.parametrize(
    'writer', [lambda own: writers.yolo_files(own, 'gt'), writers.labelme, writers.table]
)
def test_an_image_without_labels_is_background_and_fppi_needs_them_all(command, writer):
    predictions = [*DATA[0], {**found(np.array([ship(50)]), [0.9], img_id='empty')}]
    labels = writer(DATA[1])
    results = (
        writers.yolo_files(predictions, 'pred')
        if Path('gt/P000.txt').exists()
        else writers.labelme(predictions, 'pred')
    )
    metrics = command.json(labels, results, *NAMES)['metrics']
    assert (metrics['fp'], metrics['fppi'], metrics['lamr']) == (EXPECTED['fp'] + 1, None, None)
    loaded = formats.load(labels, results, classes=CLASSES)
    assert np.isnan(evaluate(loaded.predictions, loaded.ground_truths, CLASSES).metrics['fppi'])
    assert '--images' in command.error(labels, results, *NAMES, '--max-fppi', 1)

    for name in [own['img_id'] for own in predictions] + ['also-empty']:
        write_image(f'images/val/{name}.jpg', writers.SIZE)
    write_image('images/train/other.jpg')
    assert (
        command.json(labels, results, *NAMES, '--images', 'images')['metrics']['fppi']
        == metrics['fp'] / 8
    )


def test_results_for_other_images_are_not_all_background(command):
    strangers = [{**own, 'img_id': 'x' + own['img_id']} for own in DATA[0]]
    assert 'without labels' in command.error(
        writers.yolo_files(DATA[1], 'gt'), writers.yolo_files(strangers, 'pred')
    )


@pytest.mark.parametrize('suffix', ['jpg', 'png', 'tif', 'webp'])
def test_sizes_follow_exif_in_every_format(command, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    write_image(f'images/a.{suffix}', (100, 400), exif=exif.tobytes())
    write('gt/a.txt', '0 0.5 0.5 0.5 0.5')
    write('p.csv', 'image,class,score,xmin,ymin,xmax,ymax\na,0,0.9,100,25,300,75')
    assert command.json('gt', 'p.csv', '--images', 'images', '--iou-thrs', 1)['metrics']['tp'] == 1


def test_voc_files_with_comp4_results_and_difficult_objects(command):
    def entry(x, difficult):
        box = writers.tags(xmin=x, ymin=10, xmax=x + 20, ymax=30)
        return writers.tags(object=writers.tags(name='bus', difficult=difficult, bndbox=box))

    write('gt/000001.xml', writers.tags(annotation=entry(10, 0) + entry(100, 1)))
    paths = (
        'gt',
        write('pred/comp4_det_test_bus.txt', '000001 0.9 10 10 30 30').parent,
        '--iou-thrs',
        1,
    )
    assert [
        counts(command.json(*paths, *more)['metrics']) for more in ([], ['--ignore-difficult'])
    ] == [(1, 0, 1), (1, 0, 0)]


def test_protocol_dota_is_refused_on_labels_without_the_flag(command):
    write_dota(*DATA)
    assert 'labelTxt folder' in command.error(
        writers.coco_from_cvat(DATA[1]), 'results', '--protocol', 'dota'
    )


def test_points_in_tables(command):
    write('gt.csv', 'image,class,x,y\na,pit,10,10\na,pit,50,50\nb,,,\n')
    write('p.csv', 'image;class;score;x;y\na;pit;0,9;11,5;10\nb;pit;0,8;1;1\n')
    assert 'are points' in command.error('gt.csv', 'p.csv')
    metrics = command.json('gt.csv', 'p.csv', '--criterion', 'distance:2')['metrics']
    assert (*counts(metrics), metrics['fppi']) == (1, 1, 1, 0.5)


def test_the_fence_around_a_pasted_table_is_no_image(command):
    write('gt.csv', '```csv\nimage,class,x1,y1,x2,y2\na,pit,0,0,9,9\n```\n')
    write('p.csv', 'image,class,score,x1,y1,x2,y2\na,pit,1,50,50,59,59\n')
    assert command.json('gt.csv', 'p.csv')['metrics']['fppi'] == 1


@pytest.mark.parametrize('name', ['a.xml', 'a.json'])
def test_an_empty_file_among_the_labels_is_named(name, command):
    write(f'gt/{name}', '')
    write(f'gt/b{name}', '')
    write('p.csv', 'image,class,score,x,y\n')
    assert f'{name}: is empty' in command.error('gt', 'p.csv')


def test_fppi_needs_the_images_where_xml_leaves_out_the_empty_ones(command):
    box = writers.tags(xmin=0, ymin=0, xmax=9, ymax=9)
    write(
        'gt/a.xml',
        writers.tags(annotation=writers.tags(object=writers.tags(name='pit', bndbox=box))),
    )
    write('p.csv', 'image,class,score,cx,cy,w,h,angle\nb,pit,1,5,5,9,9,1\n')
    words = 'gt', 'p.csv', '--unlabelled', 'background'
    figures = command.json(*words)
    assert figures['metrics']['fppi'] is None
    assert 'The labels are horizontal' in str(figures['notes'])
    for name in 'abcd':
        write_image(f'images/{name}.png')
    assert command.json(*words, '--images', 'images')['metrics']['fppi'] == 0.25


def shapes(*kinds):
    return dict(
        shapes=[dict(label='a', points=[[0, 0], [9, 9]], shape_type=kind) for kind in kinds]
    )


@pytest.mark.parametrize(
    ('name', 'content', 'message'),
    [
        ('p.csv', 'image,class,score,x,y,w,h\na,b,1,1,1,1,1', 'corner or the centre'),
        ('p.csv', 'image,class,score,x1,y1,x2,y2,angle\na,b,1,1,1,2,2,30', 'needs cx cy w h angle'),
        ('p.csv', 'image,class,score,box\na,b,1,1', 'expected the columns of a box'),
        ('p.csv', 'image,class,x1,y1,x2,y2\na,b,1,1,2,2', 'need a score column'),
        (
            'p.csv',
            'image,class,score,x1,y1,x2,y2\n\na,b,1,1,1,2,x',
            "p.csv, line 3: expected a number, found 'x'",
        ),
        ('p.csv', 'image,class,score,x1,y1,x2,y2\na,b,1,5,5,2,2', 'line 2: the box has a negative'),
        ('p.csv', 'a,ship,0.9,1,1,2,2', 'no header that names.*--columns p.csv='),
        ('p.xlsx', 'PK', 'seems to be a spreadsheet'),
        ('p.json', {'type': 'Topology'}, 'JSON of another kind'),
        ('p.xml', '<kml></kml>', 'XML with <kml>'),
        ('p/ship.txt', 'P000 0.9 1 1 2 1 2 2 1 2', 'must be named Task1_'),
        ('p/a.jpg', '', 'a.jpg: cannot be read as a mask'),
        ('p/a.json', shapes('rectangle'), r'a.json, shapes\[0\]: there is no score'),
        ('gt/a.json', shapes('rectangle', 'line'), r'shapes\[1\]: this .a. is a line'),
        (
            'gt/a.xml',
            '<annotation><object><name>a</name></object></annotation>',
            'a.xml, object 1: there is no <bndbox>',
        ),
        ('gt/a.xml', '<annotation>\n<object></annotation>', 'a.xml, line 2: not valid XML'),
        ('gt/a.xml', '<!DOCTYPE a [<!ENTITY b "c">]><annotation/>', 'entities'),
    ],
)
def test_what_cannot_be_read_is_named(command, name, content, message):
    write_dota(*DATA)
    path = write(name, content).parts[0]
    assert re.search(
        message, command.error(*((path, 'results') if path[0] == 'g' else ('labels', path)))
    )


def test_no_file_is_passed_over_in_silence(command):
    write_dota(*DATA)
    write('labels/P009.txt.bak', '')
    write('results/notes.txt', 'Trained for 12 epochs.')
    notes = ' '.join(command.json('labels', 'results')['notes'])
    assert 'P009.txt.bak' in notes
    assert 'notes.txt' in notes
    write('results/harbor.txt', 'P000 0.9 1 1 2 1 2 2 1 2')
    assert 'harbor.txt seems to hold results' in command.error('labels', 'results')


@pytest.mark.parametrize(
    ('name', 'is_slip'),
    [
        ('ships', True),
        ('shpi', True),
        ('ship - 副本', True),
        ('smallvehicle', True),
        ('large-vehicle', False),
        ('harbor', False),
    ],
)
def test_a_near_miss_of_a_class_name(command, name, is_slip):
    write_dota(*DATA)
    write(f'results/Task1_{name}.txt', 'P000 0.9 1 1 2 1 2 2 1 2')
    done = command('labels', 'results')
    assert (done.status, f'Task1_{name}.txt' in done.err) == (2 * is_slip, is_slip)
    assert command('labels', 'results', '--classes', *CLASSES, name).status == 0


def test_two_labelled_images_of_one_name_are_told_apart_by_their_folders(command):
    rows = 'image,class,x1,y1,x2,y2{0}\nday/a.jpg,ship,0,0,9,9{1}\nnight/a.jpg,ship,20,0,29,9{1}\n'
    paths = (
        write('gt.csv', rows.format('', '')),
        write('p.csv', rows.format(',score', ',1').replace('\nd', '\nval/d')),
    )
    assert counts(command.json(*paths)['metrics']) == (2, 0, 0)
    write('p.csv', 'image,class,x1,y1,x2,y2,score\na,ship,0,0,9,9,1')
    assert "'a' could be any of the images day/a.jpg, night/a.jpg" in command.error(*paths)


@pytest.mark.parametrize('name', ['Task1_ship.txt', 'p.csv', 'p.json'])
def test_too_many_rows_are_refused_before_they_are_read(command, monkeypatch, name):
    write_dota(*DATA)
    monkeypatch.setattr(source, 'MAX_ROWS', 50)
    text = (
        '[' + '{"score": "?"},' * 60
        if name == 'p.json'
        else 'image,class,score,x,y\n' + 'damaged row\n' * 60
    )
    assert 'more than the limit of 50 rows' in command.error('labels', write(name, text))


def each_format():
    write_dota(*DATA)
    yield from ((writer(DATA[1]), 'results', 0) for writer in writers.LABELS)
    yield from (('labels', writer(DATA[0]), 1) for writer in writers.RESULTS.values())
    yield from (('labels', 'results', side) for side in (0, 1))
    yield 'set/data.yaml', writers.yolo_files(DATA[0], 'yolo'), 1


def test_a_file_that_is_cut_short_never_gives_a_traceback(command):
    rng, refusals = np.random.default_rng(0), 0
    for *paths, side in each_format():
        path = min(Path(paths[side]).rglob('*[0nes].[jtx]*'), default=Path(paths[side]))
        whole = path.read_bytes()
        for length in rng.integers(0, len(whole), 12):
            path.write_bytes(whole[:length])
            done = command(*paths, *NAMES)
            assert done.status in (0, 2), (path, length, done.err)
            refusals += done.status == 2
        path.write_bytes(whole)
        for folder in ('gt', 'pred'):
            shutil.rmtree(folder, ignore_errors=True)
    assert refusals > 120


def test_a_cvat_shape_that_is_marked_outside_is_no_object(command):
    box = '<box label="ship" xtl="0" ytl="0" xbr="9" ybr="9" outside="{}"/>'
    image = f'<image name="a.png">{box.format(0)}{box.format(1)}</image>'
    write('gt.xml', f'<annotations>{image}</annotations>')
    write('r.csv', 'image,class,score,x1,y1,x2,y2\na,ship,1,0,0,9,9\n')
    assert command.json('gt.xml', 'r.csv')['inputs']['ground_truths'] == 1
