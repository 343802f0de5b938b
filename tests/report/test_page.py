import base64
import csv
import io
import re
import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from support import CLASSES, counts, found, needs, random_set, ship, truth, write, write_dota
from wcwidth import wcswidth

from mmrotate_falsealarm import evaluate, report

pytestmark = pytest.mark.usefixtures('here')
DATA = random_set(9, images=12, ties=True)
ODD_NAMES = ['</script><u>x', '=1+1', '舰船 $a$']


def with_images(truths):
    for own in truths:
        Image.new('RGB', (120, 120), 'teal').save(write(f'images/{own["img_id"]}.png', ''))
    return [{**own, 'img_path': f'images/{own["img_id"]}.png'} for own in truths]


def crops_in(result, here):
    report.write_report(result, 'report.html')
    found = re.findall(r'base64,([^"]+)', (here / 'report.html').read_text('utf-8'))
    return [Image.open(io.BytesIO(base64.b64decode(text))) for text in found]


@pytest.fixture(scope='module')
def browser():
    playwright, program = needs('playwright.sync_api'), shutil.which('chromium')
    if not program:
        pytest.skip('chromium is not installed')
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def open_report(browser, here):
    """Opens a result's report. Afterwards: no console error, and no request for anything."""
    page, troubles = browser.new_page(), []
    page.on('console', lambda message: troubles.append(message.text))
    page.on('pageerror', lambda error: troubles.append(error))
    page.on('request', lambda request: request.is_navigation_request() or troubles.append(request))

    def show(result, **options):
        report.write_report(result, 'report.html', **options)
        page.goto((here / 'report.html').as_uri())
        return page

    yield show
    assert troubles == []


def test_the_table_fits_and_lines_up_with_chinese_names():
    names = ['舰船', 'plane', '很长的名字' * 7]
    options = dict(iou_thrs=[0.5, 0.7], scale_ranges=[(0, 32)], max_fppi=2, score_thr=0.3)
    result = evaluate(*DATA, names, **options)
    text = str(result)
    lines = text.splitlines()
    assert max(map(wcswidth, lines)) <= 100
    assert len({wcswidth(line) for line in lines[1:6]}) == 1
    for words in ('IoU >= 0.5', 'score >= 0.3', 'FN / (TP + FN)', 'FP / (TP + FP)', '95% interval'):
        assert words in text
    own = result.per_class['舰船']
    cells = [f'{own[key]:.0f}' for key in ('ground_truths', 'detections', 'tp', 'fp', 'fn')]
    rates = [f'{own["miss_rate"]:.2%}', f'{own["false_alarm_rate"]:.2%}', f'{own["AP"]:.3f}']
    assert lines[3].split() == ['舰船', *cells, *rates]


def test_the_csv_opens_in_excel_and_holds_no_formula(here):
    result = evaluate(
        [found([ship(50)], [0.9], [1], '@a')], [truth([ship(50)], [2], '@a')], ODD_NAMES
    )
    report.write_errors(result, 'errors.csv')
    text = (here / 'errors.csv').read_text('utf-8')
    header, alarm, miss = csv.reader(text.splitlines())
    assert (
        ','.join(header)
        == '\ufeffkind,cause,img_id,class,score,iou,other_class,x1,y1,x2,y2,x3,y3,x4,y4'
    )
    assert alarm[:9] == [
        'false_alarm',
        'wrong_class',
        "'@a",
        "'=1+1",
        '0.9',
        '1.0',
        '舰船 $a$',
        '40.0',
        '45.0',
    ]
    assert (miss[0], miss[3], miss[6]) == ('miss', '舰船 $a$', "'=1+1")


def test_the_slider_shows_the_counts_of_evaluate(open_report):
    page = open_report(evaluate(*DATA, CLASSES, score_thr=0.3))
    slider = page.locator('#threshold')
    for move in (None, '0.7', 'ArrowRight', '0', '0.35', '1'):
        if move:
            slider.press(move) if move == 'ArrowRight' else slider.fill(move)
        thr = float(page.inner_text('#threshold-value'))
        assert thr == {None: 0.3, 'ArrowRight': 0.701}.get(move) or thr == float(move)
        result = evaluate(*DATA, CLASSES, score_thr=thr)
        rows = page.locator('#live tbody tr').all()
        assert len(rows) == 4
        for row, own in zip(rows, [result.metrics, *result.per_class.values()]):
            cells = row.locator('td').all_inner_texts()
            assert tuple(map(int, cells[:3])) == counts(own)
            shown = [float(cell.replace('n/a', 'nan').rstrip('%')) / 100 for cell in cells[3:5]]
            np.testing.assert_allclose(
                shown, [own['miss_rate'], own['false_alarm_rate']], atol=6e-5
            )


def test_the_gallery_is_filtered_by_class_and_cause(open_report):
    result = evaluate(DATA[0], with_images(DATA[1]), CLASSES)
    page = open_report(result)
    shown = page.locator('.gallery figure:visible')
    assert shown.count() == len(result.errors)
    page.select_option('#class-filter', 'ship')
    page.select_option('#cause-filter', 'poor_overlap')
    wanted = [e for e in result.errors if (e['class'], e['cause']) == ('ship', 'poor_overlap')]
    assert 0 < shown.count() == len(wanted)


def test_names_and_ids_stay_text(open_report):
    truths = with_images(DATA[1])
    sides = [[{**own, 'img_id': '"><u>' + own['img_id']} for own in s] for s in (DATA[0], truths)]
    options = dict(score_thr={ODD_NAMES[0]: 0.2}, max_fppi=1)
    page = open_report(evaluate(*sides, ODD_NAMES, **options), title='<u>', notes=['<u>'])
    assert page.locator('u').count() == 0
    assert page.locator('#classes tbody th').all_inner_texts() == ODD_NAMES
    assert set(ODD_NAMES) <= set(page.locator('svg text').all_text_contents())


@pytest.mark.parametrize('objects', [[], [ship(50)]])
def test_a_report_without_detections(open_report, objects):
    page = open_report(evaluate([], [truth(objects)], ['ship'], max_miss_rate=0.1))
    assert page.inner_text('.card.false_alarm .big') == 'n/a'


def test_an_image_is_decoded_once_and_a_missing_one_costs_its_crops(here, monkeypatch):
    truths, opened, real_open = with_images(DATA[1]), [], Image.open
    (here / 'images/P000.png').unlink()
    write('images/P001.png', 'damaged')
    result = evaluate(DATA[0], truths, CLASSES)
    monkeypatch.setattr(Image, 'open', lambda f: opened.append(f) or real_open(f))
    crops = crops_in(result, here)
    assert len(crops) == sum(error['img_id'] > 'P001' for error in result.errors) > 0
    assert len(opened) == len(set(opened))


def test_a_scene_of_20000_pixels(here):
    scene = Image.new('1', (20_000, 20_000))
    scene.paste(1, (19_000, 19_000, 19_200, 19_200))
    scene.save('scene.png', compress_level=1)
    result = evaluate([], [truth([ship(19_100, 19_100)], img_path='scene.png')], ['ship'])
    (crop,) = crops_in(result, here)
    assert np.min(crop) > 250


def test_a_plot_draws_the_curve_on_the_axis_given():
    result, axis = evaluate(*DATA, CLASSES), Figure().add_subplot()
    assert report.plot_precision_recall(result, axis) is axis
    drawn = np.column_stack([result.curve.recall, result.curve.precision])
    np.testing.assert_array_equal(axis.lines[-1].get_xydata(), drawn)
    assert [text.get_text() for text in axis.get_legend().get_texts()] == ['all classes', *CLASSES]


def test_the_command_writes_every_output(command, here):
    write_dota(*DATA)
    with_images(DATA[1])
    outputs = '--errors', 'e.csv', '--report', 'r.html', '--plots', 'plots', '--images', 'images'
    _, fp, fn = counts(command.json('labels', 'results', *outputs)['metrics'])
    assert len((here / 'e.csv').read_text('utf-8').splitlines()) == 1 + fp + fn
    assert (here / 'r.html').read_text('utf-8').count('data:image/jpeg') == fp + fn
    starts = [path.read_bytes()[1:4] for path in (here / 'plots').iterdir()]
    assert sorted(starts) == [b'PDF'] * 4 + [b'PNG'] * 4
