"""The report, in a real browser."""

import hashlib
import json
import re
import shutil
import subprocess
from datetime import date
from pathlib import Path

import pytest
from support import (
    CLASSES,
    as_samples,
    found,
    free_port,
    needs,
    peak_memory,
    random_set,
    run_metric,
    ship,
    spread_set,
    truth,
    write,
    write_dota,
    write_image,
)

from mmrotate_falsealarm import __version__, compare, evaluate, report
from mmrotate_falsealarm.messages import say

pytestmark = pytest.mark.usefixtures('here')
DATA = random_set(9, images=12)
ODD_NAMES = ['</script><u>x', '=1+1', '舰船 {fp} >= $a$']
KEYS = 'detections', 'tp', 'fp', 'fn', 'miss_rate', 'false_alarm_rate'
languages = pytest.mark.parametrize('lang', ['en', 'zh'])


def with_images(truths):
    return [{**own, 'img_path': write_image(f'images/{own["img_id"]}.png')} for own in truths]


@pytest.fixture(scope='module')
def browser():
    playwright, program = needs('playwright.sync_api'), shutil.which('chromium')
    if not program:
        pytest.skip('chromium is not installed')
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def open_report(browser, here):
    """Opens a report. Afterwards: no console error, and no request for anything."""
    page, troubles = browser.new_page(viewport=dict(width=1280, height=720)), []
    page.on('console', lambda message: troubles.append(message.text))
    page.on('pageerror', lambda error: troubles.append(error))
    page.on('request', lambda request: request.is_navigation_request() or troubles.append(request))

    def show(result, **options):
        if not isinstance(result, Path):
            report.write_report(result, 'report.html', **options)
        page.goto((here / (result if isinstance(result, Path) else 'report.html')).as_uri())
        return page

    yield show
    page.close()
    assert troubles == []


def printed(page):
    """The text of each page on A4."""
    if not shutil.which('pdftotext'):
        pytest.skip('pdftotext is not installed')
    page.pdf(path='report.pdf', prefer_css_page_size=True)
    return subprocess.check_output(['pdftotext', '-layout', 'report.pdf', '-'], text=True).split(
        '\f'
    )


def assert_shows(page, result):
    """The cards and the class table hold what the text table of this result would."""
    rows = page.locator('#classes tr[data-label]').all()
    pooled = {
        **result.metrics,
        'detections': sum(own['detections'] for own in result.per_class.values()),
    }
    assert len(rows) == len(result.per_class) + 1
    for row, own in zip(rows, [*result.per_class.values(), pooled]):
        expected = [
            f'{own[k]:.2%}'.replace('nan%', 'n/a') if 'rate' in k else f'{own[k]:.0f}' for k in KEYS
        ]
        assert row.locator('td').all_text_contents()[1:7] == expected
    assert page.locator('.card .big').all_inner_texts()[:2] == expected[-2:]
    assert f'{pooled["fppi"]:.3f}' in page.inner_text('.card:last-child')


def slide_to(page, thr):
    page.locator('#threshold').fill(str(page.evaluate(f'data.slider.stops.indexOf({thr})')))


@languages
@pytest.mark.parametrize('start', [None, 0.1983, {'ship': 0.7, '*': 0.2}, 'best_f1'])
def test_the_slider_starts_at_the_reports_threshold_and_moves_the_figures(open_report, start, lang):
    result = evaluate(*DATA, CLASSES, score_thr=start, lang=lang)
    page = open_report(result)
    label, dot = page.inner_text('#threshold-value'), page.locator('.marks circle').first
    assert_shows(page, result)
    assert start != 0.1983 or label.endswith('≥ 0.1983')
    places = {dot.get_attribute('cy')}
    for thr in (0.35, 0.701):
        slide_to(page, thr)
        assert page.inner_text('#threshold-value').endswith(f'≥ {thr}')
        assert_shows(page, evaluate(*DATA, CLASSES, score_thr=thr))
        places.add(dot.get_attribute('cy'))
    assert len(places) > 1
    assert (
        label.lower() in page.inner_text('#causes h2').lower()
    )  # It does not follow, and says so.
    page.click('#reset')
    assert_shows(page, result)


def test_the_slider_rounds_a_tie_as_the_table_does(open_report):
    boxes = [ship(50 * k) for k in range(32)]
    result = evaluate([found(boxes[1:], [0.9] * 31)], [truth(boxes)], ['ship'])
    assert open_report(result).inner_text('.card.miss .big') == f'{1 / 32:.2%}' == '3.12%'


def test_the_dots_lie_on_the_curves(open_report):
    page = open_report(evaluate(*spread_set(0, clutter=3), CLASSES, score_thr=0.55))
    gaps = page.evaluate(
        """[...document.querySelectorAll('.marks circle')].map((dot) => {
          const lines = [...dot.ownerSVGElement.querySelectorAll('path[clip-path]')]
            .filter((path) => path.getAttribute('d').split('L').length > 5);
          return Math.min(...lines.flatMap((line) => Array.from({length: 900}, (_, k) => {
            const point = line.getPointAtLength(line.getTotalLength() * k / 899);
            return Math.hypot(point.x - dot.cx.baseVal.value, point.y - dot.cy.baseVal.value);
          })));
        })"""
    )
    assert len(gaps) == 5
    assert max(gaps) < 2


@languages
def test_the_page_is_in_step_after_back(open_report, here, lang):
    page = open_report(evaluate(DATA[0], with_images(DATA[1]), CLASSES, score_thr=0.3, lang=lang))
    slide_to(page, 0.7)
    page.select_option('#class-filter', label='ship')
    page.goto((here / write('other.html', '<p>other')).as_uri())
    page.go_back()
    page.wait_for_timeout(200)
    thr = page.evaluate("data.slider.stops[document.getElementById('threshold').value]")
    assert page.inner_text('#threshold-value').endswith(f'≥ {thr}')
    assert_shows(page, evaluate(*DATA, CLASSES, score_thr=thr))
    shown = set(page.locator('.gallery figure:visible b').all_inner_texts())
    assert shown == ({'ship'} if page.input_value('#class-filter') else set(CLASSES))


def test_classes_are_sorted_and_brought_forward(open_report):
    result = evaluate(*DATA, CLASSES)
    page = open_report(result)
    worst_first = sorted(CLASSES, key=lambda name: -result.per_class[name]['miss_rate'])
    for expected in (worst_first, worst_first[::-1]):
        page.click('#classes th[data-key=miss_rate] button')
        assert page.locator('#classes tbody:first-of-type th').all_inner_texts() == expected
    assert page.locator('.marks polyline').count() == 0
    page.click('#classes tr[data-label="1"]')
    assert (page.inner_text('#chosen'), page.locator('.marks polyline').count()) == ('ship', 5)


@languages
def test_the_crops_and_their_counts_follow_the_filters(open_report, lang):
    result = evaluate(DATA[0], with_images(DATA[1]), CLASSES, lang=lang)
    page = open_report(result)
    shown = page.locator('.gallery figure:visible')
    assert shown.count() == len(result.errors)
    page.select_option('#class-filter', label='ship')
    page.select_option('#cause-filter', 'poor_overlap')
    wanted = [
        e['kind'] for e in result.errors if (e['class'], e['cause']) == ('ship', 'poor_overlap')
    ]
    assert 0 < shown.count() == len(wanted)
    counts = [
        say('crops_shown', lang, shown=n, total=n)
        for n in map(wanted.count, ('false_alarm', 'miss'))
    ]
    assert page.locator('.shown').all_inner_texts() == counts
    cells = page.locator('#causes-false_alarm tr:has-text("ship") td[data-key=poor_overlap]')
    assert cells.inner_text() == str(wanted.count('false_alarm'))


def test_a_crop_says_where_it_is_shows_what_it_quotes_and_enlarges(open_report):
    objects = truth([ship(50, 70)], img_id=7, img_path=write_image('val/harbour.png'))
    page = open_report(
        evaluate([found([ship(52, 70)], [0.2], img_id=7)], [objects], ['ship'], score_thr=0.5)
    )
    crop = page.locator('.gallery figure')
    assert (
        ' '.join(crop.inner_text().split())
        == 'ship 0.200 low score, IoU 0.81 harbour.png x 50, y 70'
    )
    assert crop.locator('polygon.partner').count() == 1
    crop.click()
    assert page.locator('dialog .crop').bounding_box()['width'] > 3 * crop.bounding_box()['width']


def test_the_worst_images_and_slices_come_first(open_report):
    predictions, truths = spread_set(0, images=120, recall=1, clutter=0)
    for own in predictions[:20]:
        own['bboxes'] = own['bboxes'] + [0, 5000, 0, 0, 0]
    attributes = {
        own['img_id']: {'sea': 'rough' if k < 20 else 'calm'} for k, own in enumerate(truths)
    }
    page = open_report(
        evaluate(predictions, with_images(truths), CLASSES, attributes=attributes, by='sea')
    )
    assert page.locator('#worse li').first.text_content().startswith('sea rough: miss rate 100.00%')
    assert page.locator('#breakdowns h3').all_inner_texts() == [
        f'By {n}' for n in ('sea', 'size', 'aspect', 'angle', 'density')
    ]
    most = sorted((len(own['labels']) for own in truths[:20]), reverse=True)
    assert page.locator('#worst td:last-child').all_inner_texts() == list(map(str, most[:10]))
    assert (
        page.locator('.overviews figcaption').all_inner_texts()
        == page.locator('#worst tbody th').all_inner_texts()[:6]
    )


def test_names_and_ids_stay_text(open_report):
    sides = [[{**own, 'img_id': '"><u>' + own['img_id']} for own in s] for s in (DATA[0], DATA[1])]
    sides[1] = [{**own, 'img_path': write_image(f'<u>{k}.png')} for k, own in enumerate(sides[1])]
    attributes = {own['img_id']: {'<u>': '<u>'} for own in sides[1]}
    options = dict(
        score_thr={ODD_NAMES[0]: 0.2}, max_fppi={ODD_NAMES[0]: 1}, attributes=attributes, by='<u>'
    )
    page = open_report(evaluate(*sides, ODD_NAMES, **options), title='<u>', notes=['<u>'])
    page.click('#classes tr[data-label="0"]')
    assert page.locator('u').count() == 0
    assert page.locator('#classes tbody:first-of-type th').all_inner_texts() == ODD_NAMES
    assert (
        open_report(compare(sides[0], *sides, ODD_NAMES, **options), title='<u>')
        .locator('u')
        .count()
        == 0
    )


@languages
@pytest.mark.parametrize(('objects', 'code'), [([], 'no_objects'), ([ship(50)], 'no_detections')])
def test_a_run_with_nothing_in_it_says_what_is_missing(open_report, objects, code, lang):
    page = open_report(evaluate([], [truth(objects)], ['ship'], max_miss_rate=0.1, lang=lang))
    assert page.inner_text('.card.false_alarm .big') == say('undefined', lang)
    assert (page.inner_text('.missing'), page.locator('.plots svg').count()) == (say(code, lang), 0)
    assert say(code, lang) in page.inner_text('.card:last-child')


def many_classes(count=15):
    predictions, truths = spread_set(0, images=150)
    for k, own in enumerate((*predictions, *truths)):
        own['labels'] = own['labels'] + 3 * (k % 150 % (count // 3))
    return predictions, truths, ['x' * 100, *(f'ground-track-field-{k}' for k in range(1, count))]


@languages
def test_on_a_phone_the_rates_stand_beside_their_class(open_report, lang):
    page = open_report(
        evaluate(*many_classes(), score_thr=0.3, max_miss_rate=0.3, confidence=0.95, lang=lang)
    )
    page.set_viewport_size(dict(width=390, height=844))
    assert page.evaluate('document.documentElement.scrollWidth') == 390
    cells = page.locator('td[data-key$=rate], td[data-key=verdict], #classes tbody th').all()
    edges = [box['x'] + box['width'] for cell in cells if (box := cell.bounding_box())]
    assert len(edges) == len(cells) > 80
    assert max(edges) <= 390


@languages
def test_on_a4_nothing_is_cut_off_or_repeated(open_report, lang):
    result = evaluate(*many_classes(60), max_miss_rate=0.3, lang=lang)
    page = open_report(result)
    text = '\n'.join(printed(page))
    counts, metrics = result.target.counts, {**result.metrics, 'tp': result.target.counts.tp}
    last = rf'{counts.false_alarm_rate:.2%} +{counts.fppi:.3f} +{say("is_met", lang, of="pass")}'
    assert re.search(last, text)
    total = rf'{say("all", lang)} +{result.curve.objects} +\d+ +{metrics["tp"]:.0f} '
    total += rf'.*{metrics["mAP"]:.3f}'
    assert len(re.findall(total, text)) == 1
    page.emulate_media(media='print')
    page.set_viewport_size(dict(width=703, height=1000))  # A4, less its margins.
    assert (
        page.evaluate(
            "Math.max(...[...document.querySelectorAll('table')].map((t) => "
            't.getBoundingClientRect().right))'
        )
        <= 704
    )


@languages
def test_the_acceptance_fills_the_first_screen_and_the_first_page(open_report, command, lang):
    predictions, truths = spread_set(0, images=80, recall=0.95)
    write_dota(predictions, [*truths, truth([ship(50)], img_id='untested')])
    results = Path(shutil.make_archive('results', 'zip', 'results')).name
    words = '--score-thr', 0.45, '--max-miss-rate', 0.15, '--confidence', 0.95, '--lang', lang
    done = command(
        'labels', results, *words, '--title', 'Harbour 7', '--report', 'r.html', '--json', '-'
    )
    row = json.loads(done.out)['verdict']['requirements'][0]
    page = open_report(Path('r.html'))
    assert (
        page.locator('.warnings').bounding_box()['y']
        < page.locator('#requirements').bounding_box()['y']
    )
    assert page.locator('.signatures').bounding_box()['y'] < 720
    first, second, *_ = printed(page)
    assert re.search(
        rf'15% +{row["measured"]:.2%} +{row["bound"]:.2%} +81 +{say("unproven", lang)}', first
    )
    digest = hashlib.sha256(Path(results).read_bytes()).hexdigest()
    for words in (
        'Harbour 7',
        digest,
        __version__,
        'falsealarm eval labels results.zip --score-thr 0.45',
        date.today().isoformat(),
        say('accepted_by', lang),
    ):
        assert words in first
    assert say('title_figures', lang) in second


def test_the_whole_page_takes_the_records_threshold(open_report):
    result = evaluate(*spread_set(0), CLASSES, max_fppi=0.3)
    page, counts = open_report(result), result.target.counts
    assert counts.fp < result.metrics['fp']
    assert page.inner_text('.card.false_alarm .big') == f'{counts.false_alarm_rate:.2%}'
    assert page.inner_text('#causes .false_alarm h3 span') == str(counts.fp)
    assert say('all_scores') not in page.inner_text('#breakdowns')


@pytest.mark.parametrize(
    ('options', 'words'),
    [
        (dict(max_miss_rate=0.01), 'No threshold meets'),
        (dict(max_miss_rate=0.5, score_thr=0.95), 'would meet the limits'),
    ],
)
def test_the_first_screen_says_which_threshold_would_serve(open_report, options, words):
    page = open_report(evaluate(*spread_set(0), CLASSES, max_fppi=9, **options))
    assert words in page.inner_text('.status')
    rows = page.locator('#requirements tbody').all()
    washes = [row.evaluate('(row) => getComputedStyle(row).backgroundColor') for row in rows]
    assert [row.get_attribute('class') for row in rows] == ['fail', 'pass']
    assert washes[0] != washes[1]
    assert 'beyond the limit' in rows[0].inner_text()


def test_a_factorys_record_speaks_of_parts_and_not_of_iou(open_report):
    truths = [truth([ship(50)] * (k < 100), img_id=k) for k in range(150)]
    predictions = [found([ship(300)], [0.9], img_id=k) for k in range(2, 101)]
    limits = dict(max_escape_rate=0.05, max_overkill_rate=0.05, level='image')
    text = open_report(evaluate(predictions, truths, ['dent'], **limits)).inner_text('#acceptance')
    assert '2 of 100 bad parts were not flagged' in text
    assert '1 of 50 good parts were flagged' in text
    assert 'IoU' not in text


@languages
@pytest.mark.parametrize('rate', ['fp_per_km2', 'fppi'])
def test_on_a_phone_the_limited_figure_and_the_verdict_show(open_report, rate, lang):
    predictions, truths = spread_set(0)
    truths = [dict(record, width=1000, height=1000) for record in truths]
    limit = {f'max_{rate}': 0.3}
    page = open_report(evaluate(predictions, truths, CLASSES, gsd=10, lang=lang, **limit))
    page.set_viewport_size(dict(width=390, height=844))
    for key in (rate, 'met', 'measured', 'verdict'):
        cells = page.locator(f':is(#targets, #requirements) td[data-key={key}]').all()
        assert 0 < max(box['x'] + box['width'] for box in (c.bounding_box() for c in cells)) <= 390
    if (rate, lang) == ('fp_per_km2', 'en'):
        assert 'over 4,000 km² at 10 m per pixel' in page.inner_text('#requirements')


def test_each_sheet_has_the_title_its_number_and_the_headings_of_its_table(open_report):
    title = 'Pier "7" </style>'
    *sheets, _ = printed(open_report(evaluate(*many_classes(150), max_fppi=9), title=title))
    for number, sheet in enumerate(sheets, 1):
        assert title in sheet and f'{number} / {len(sheets)}' in sheet
    with_classes = [s for s in sheets if re.search(r'field-\d+ +\d+ +\d+ +\d+ +\d+ +\d+ .*%', s)]
    assert len(with_classes) > 2
    assert all(re.search('TP +FP +FN', sheet) for sheet in with_classes)


def test_links_lead_to_the_parts_and_long_tables_keep_their_headings(open_report):
    page = open_report(evaluate(*many_classes(60), score_thr=0.3))
    page.click(f'nav a:text("{say("title_why")}")')
    assert 0 <= page.locator('#causes').bounding_box()['y'] < 100
    page.locator('#classes tbody th').nth(55).scroll_into_view_if_needed()
    frame, heading = (page.locator(name).first.bounding_box() for name in ('.long', '#classes th'))
    assert heading['y'] == pytest.approx(frame['y'], abs=2)
    cells = page.locator('.matrix tbody td').all_inner_texts()
    assert say('further_classes') in page.inner_text('.matrix')
    assert (
        sum(map(int, filter(None, cells)))
        == evaluate(*many_classes(60), score_thr=0.3).confusion_matrix.sum()
    )


def test_after_the_slider_the_table_is_sorted_and_no_control_has_moved(open_report):
    page = open_report(evaluate(*many_classes(), score_thr=0.3))
    page.click('#classes th[data-key=fn] button')
    place = page.locator('#threshold').bounding_box()
    page.locator('#threshold').fill(str(int(page.get_attribute('#threshold', 'max')) * 3 // 4))
    misses = list(
        map(int, page.locator('#classes tbody:first-of-type [data-key=fn]').all_inner_texts())
    )
    assert misses == sorted(misses, reverse=True)
    now = page.locator('#threshold').bounding_box()
    assert (now['x'], now['width']) == (place['x'], place['width'])


def test_pictures_can_be_filtered_by_slice_and_leafed_through(open_report):
    truths = [*with_images(DATA[1][:6]), *DATA[1][6:]]
    shores = {t['img_id']: {'shore': ('in', "o'ff")[k % 2]} for k, t in enumerate(truths)}
    page = open_report(result := evaluate(DATA[0], truths, CLASSES, attributes=shores, by='shore'))
    page.select_option('#slice-filter', "shore: o'ff")
    crops = page.locator('[data-name=miss] figure:visible')
    assert all(
        "shore: o'ff" in text for text in page.locator('[data-slices]:visible').all_inner_texts()
    )
    misses = result.metrics['shore_o_ff/fn']
    assert page.inner_text('[data-name=miss] .shown') == f'{crops.count()} of {misses:.0f} shown'
    assert page.is_visible('[data-name=miss] .rest')
    for figure in (page.locator('.overviews figure:visible').first, crops.first):
        figure.press('Enter')
        assert page.evaluate("(({scrollHeight: a, clientHeight: b}) => a <= b)(one('#enlarged'))")
        page.click('#enlarged button:last-child')
    crops.first.click()
    page.keyboard.press('ArrowRight')
    assert page.inner_text('#enlarged figcaption') == crops.nth(1).inner_text().strip()
    page.click('#enlarged [data-step="-1"]')
    assert page.inner_text('#enlarged figcaption') == crops.first.inner_text().strip()
    assert not page.is_visible('#enlarged .wide')
    page.click('#wider')
    assert page.is_visible('#enlarged .wide')
    page.click('#enlarged button:last-child')
    assert not page.is_visible('#enlarged')


def test_a_miss_shows_another_classs_score_beside_that_class(open_report):
    labels = with_images([truth([ship(50)])])
    page = open_report(evaluate([found([ship(50)], [0.75], [1])], labels, ['ship', 'plane']))
    assert page.inner_text('[data-name=miss] figcaption').startswith(
        'ship\nwrong class (plane 0.750)'
    )


def test_a_chinese_record_has_no_english_and_no_python(open_report, command):
    write_dota(*DATA)
    words = '--max-miss-rate', 'ship=0.9', '--ignore-difficult', '--lang', 'zh'
    command('labels', 'results', *words, '--report', 'r.html')
    text = open_report(Path('r.html')).inner_text('body')
    assert not re.search(r"n/a|files|True|\{'", text)


def test_a_chinese_page_has_no_english_words(open_report):
    options = dict(
        lang='zh',
        score_thr='target',
        max_miss_rate=0.9,
        confidence=0.9,
        level='image',
        iou_thrs=[0.5, 0.7],
    )
    data = DATA[0], with_images(DATA[1]), ['飞机', '舰船', '车辆']
    for result in (evaluate(*data, **options), compare(DATA[0], *data, **options)):
        page = open_report(result)
        page.evaluate(
            "document.querySelectorAll('code, style, script').forEach((own) => own.remove())"
        )
        words = set(
            re.findall(
                '[A-Za-z]{3,}', re.sub('<.*?>|&nbsp;', ' ', page.inner_html('body'), flags=re.S)
            )
        )
        assert words <= {'mAP', 'IoU', 'voc', 'png', 'SHA', 'mmrotate', 'falsealarm'}


@languages
def test_the_report_of_the_metric(open_report, here, lang):
    needs('mmengine.logging').MMLogger.get_instance(here.name, log_file=str(here / 'run.log'))
    samples = [
        {**sample, 'img_path': own['img_path']}
        for sample, own in zip(as_samples(*DATA), with_images(DATA[1]))
    ]
    options = dict(score_thr=0.3, max_miss_rate=0.9, lang=lang)
    run_metric(
        needs('mmrotate_falsealarm.metric').FalseAlarmMetric(report=True, **options), samples
    )
    page = open_report(next(Path().glob('falsealarm_*.html')))
    slide_to(page, 0.5)
    assert_shows(page, evaluate(*DATA, CLASSES, score_thr=0.5))
    assert page.locator('.gallery figure').count() == len(
        evaluate(*DATA, CLASSES, **options).errors
    )
    assert re.search(r'[0-9a-f]{64}', printed(page)[0])


@languages
def test_a_comparison_shows_both_curves_and_what_was_lost_and_gained(open_report, lang):
    a, truths = spread_set(0)
    b = [{**own, 'bboxes': own['bboxes'] + [0, 300 * (k < 3), 0, 0, 0]} for k, own in enumerate(a)]
    a = [{**own, 'bboxes': own['bboxes'] + [0, 300 * (k > 38), 0, 0, 0]} for k, own in enumerate(a)]
    comparison = compare(a, b, with_images(truths), CLASSES, score_thr=0.4, lang=lang)
    page = open_report(comparison)
    assert {'A', 'B'} <= {
        text.split()[-1]
        for text in page.locator('.plots svg').first.locator('text').all_text_contents()
    }
    assert f'{comparison.differences["miss_rate"]["difference"] * 100:+.2f}' in page.inner_text(
        '#differences'
    )
    for name in ('lost', 'gained'):
        assert (
            page.locator(f'[data-name={name}] figure').count()
            == len(getattr(comparison, name)['class'])
            > 0
        )


def test_a_report_on_very_many_classes_stays_small():
    with peak_memory() as peak:
        report.write_report(evaluate(*DATA, [f'class {k}' for k in range(20_000)]), 'report.html')
    assert (peak() < 200e6, Path('report.html').stat().st_size < 2e6) == (True, True)


LONG_NAMES = [f'rotated-rtmdet-large_3x_dota-ms_batch8_seed42_{end}' for end in ('a', 'b', 'c')]
# What each browser must show, as JavaScript.
SHOWN = """[
  [...document.querySelectorAll('#models tbody th')].map((cell) => cell.innerText.trim()),
  [...document.querySelectorAll('.block')].filter((own) => own.dataset.pair && own.offsetHeight)
    .map((own) => own.lastElementChild.innerText.match(/Lost: (\\d+).*Gained: (\\d+)/).slice(1)),
  document.querySelector('.status').classList.contains('fail'),
  document.documentElement.scrollWidth <= innerWidth,
]"""


def three_models(command):
    """Of 40 ships, each in a scene of its own, they find 0 to 29, 0 to 35, and 20 to 31."""
    ships = [truth([ship(50)], img_id=f'P{k}') for k in range(40)]
    for name, finds in zip('abc', (range(30), range(36), range(20, 32))):
        write_dota([found([ship(50)], [0.9], img_id=f'P{k}') for k in finds], ships, ['ship'])
        shutil.move('results', name)
    models = (f'{name}={name[-1]}' for name in LONG_NAMES)
    assert command.compare('labels', *models, '--fail-if-worse', '--report', 'r.html').status == 1
    return Path('r.html')


@pytest.mark.parametrize('width', [1280, 390])
def test_three_models_and_the_choice_of_a_pair(command, open_report, width):
    page = open_report(three_models(command))
    page.set_viewport_size(dict(width=width, height=720))
    assert page.evaluate(SHOWN) == [LONG_NAMES, [['0', '6']], True, True]
    assert page.locator('#models td[data-key=found_alone]').all_text_contents() == ['0', '4', '0']
    page.select_option('#pair', '2')
    assert page.evaluate(SHOWN)[1] == [['24', '0']]


def test_three_models_in_firefox(command, here):
    driver, program = needs('marionette_driver.marionette'), shutil.which('firefox-esr')
    if not program:
        pytest.skip('firefox-esr is not installed')
    address = (here / three_models(command)).as_uri()
    firefox = driver.Marionette(bin=program, headless=True, port=free_port())
    try:
        firefox.start_session()
        firefox.navigate(address)
        assert firefox.execute_script(f'return {SHOWN}') == [LONG_NAMES, [['0', '6']], True, True]
        firefox.find_element('css selector', '#pair option[value="2"]').click()
        assert firefox.execute_script(f'return {SHOWN}')[1] == [['24', '0']]
    finally:
        firefox.cleanup()


def test_a_table_that_is_cut_says_so(open_report):
    boxes, labels = [ship(50 * k) for k in range(310)], range(310)
    data = [found(boxes, [0.9] * 310, labels)], [truth(boxes, labels)], [f'c{k}' for k in labels]
    assert 'Not shown: 10 further rows' in open_report(evaluate(*data)).inner_text('body')
