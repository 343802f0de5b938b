"""Several models in a comparison, a table and a figure, and the history of a training."""

import csv
import json
import re
import shlex
import shutil
import statistics
import subprocess
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from support import CLASSES, ROOT, found, ship, spread_set, truth, write, write_dota

from mmrotate_falsealarm import compare, evaluate, report
from mmrotate_falsealarm.formats.classes import CLASS_LISTS

pytestmark = pytest.mark.usefixtures('here')
ODD = '=R_1 & <b>|$x$*'


def model(folder, recall, seed=0, images=30):
    write_dota(*spread_set(seed, images, recall=recall))
    Path(folder).mkdir(parents=True)
    return shutil.move('results', f'{folder}/results')


def save(command, name, recall, *words, dataset='sea', seed=0):
    results = model(f'm{len(list(Path().glob("m*")))}', recall, seed)
    path = f'runs/{Path(results).parent.name}.json'
    words = f'--name={name}', '--dataset', dataset, '--json', path, *words
    assert command('labels', results, *words).status == 0
    return json.loads(Path(path).read_text())


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text('utf-8-sig').splitlines()))


def test_each_later_model_is_compared_with_the_first(command):
    paths = [model(f'run{k}', recall) for k, recall in enumerate((0.7, 0.95, 0.3))]
    two = command.compare('labels', *paths[:2], '--json', '-')
    words = shlex.split('--json - --report r.html --title T --table t.md --plots p --fail-if-worse')
    three = command.compare('labels', f'base={paths[0]}', f'ours={paths[1]}', paths[2], *words)
    of_two, of_three = json.loads(two.out), json.loads(three.out)
    assert [entry['name'] for entry in of_two['models']] == ['run0', 'run1']
    assert [entry['name'] for entry in of_three['models']] == ['base', 'ours', 'run2']
    assert of_two['differences'] == of_two['models'][1]['differences']
    narrow, wide = (d['models'][1]['differences']['miss_rate'] for d in (of_two, of_three))
    assert wide['low'] < narrow['low'] < narrow['difference'] == wide['difference'] < 0
    assert f'ours differs from that of base by {wide["difference"] * 100:+.1f}' in three.err
    assert three.status == 1 and 'run2 does not pass' in three.err
    for text in (three.err, Path('t.md').read_text(), Path('r.html').read_text('utf-8')):
        assert 'ours - base' in text and 'run2 - base' in text and 'B - A' not in text


def test_seeds_give_their_mean_and_sd(command):
    seeds = [save(command, ODD, recall) for recall in (0.6, 0.7, 0.75)]
    best = save(command, 'ours', 0.95)
    save(command, 'ours', 0.9, dataset='land', seed=1)
    for suffix in ('csv', 'md', 'tex'):
        assert command('runs', '--table', f't.{suffix}', verb='table').status == 0
    rates, (first, *others) = [s['metrics']['miss_rate'] for s in seeds], rows_of('t.csv')
    assert (first['name'], first['dataset'], first['runs'], len(others)) == (
        f"'{ODD}",
        'sea',
        '3',
        2,
    )
    assert float(first['miss_rate']) == pytest.approx(statistics.mean(rates))
    assert float(first['miss_rate_sd']) == pytest.approx(statistics.stdev(rates))
    markdown, latex = Path('t.md').read_text('utf-8'), Path('t.tex').read_text('utf-8')
    assert f'**{best["metrics"]["miss_rate"]:.2%}**' in markdown and '<b>' not in markdown
    assert f'{statistics.mean(rates) * 100:.2f} $\\pm$ {statistics.stdev(rates) * 100:.2f}' in latex
    assert r'R\_1 \& ' in latex and r'\multicolumn{4}{c}{land}' in latex
    shown = command('runs', '--layout', 'classes', verb='table').out
    assert all(f'{best["per_class"][name]["AP"]:.3f}' in shown for name in CLASSES)
    assert f'{best["class_means"]["miss_rate"]:.2%}' in shown


@pytest.mark.parametrize(
    ('name', 'words', 'seed', 'message'),
    [
        ('other', ['--iou-thrs', 0.7], 0, 'iou_thrs differs'),
        ('other', [], 1, 'labels differ'),
        ('base', ['--score-thr', 0.3], 0, 'score_thr differs'),
    ],
)
def test_runs_that_are_not_comparable_are_refused(command, name, words, seed, message):
    save(command, 'base', 0.7)
    save(command, name, 0.8, *words, seed=seed)
    done = command('runs', verb='table')
    assert done.status == 2 and message in done.err


def test_the_order_of_the_classes_and_a_repeated_test_change_nothing(command):
    save(command, 'base', 0.7)
    save(command, 'base', 0.7)
    save(command, 'ours', 0.8, '--classes', *CLASSES[::-1])
    assert 'count once' in command('runs', '--table', 't.csv', verb='table').out
    assert [row['runs'] for row in rows_of('t.csv')] == ['1', '1']


def test_two_models_whose_files_are_called_results_are_no_seeds(command):
    for name, recall in (('old', 0.6), ('new', 0.9)):
        command('labels', model(name, recall), '--json', f'{name}.json')
    command('old.json', 'new.json', '--table', 't.csv', verb='table')
    assert [row['name'] for row in rows_of('t.csv')] == ['old', 'new']


@pytest.mark.parametrize('version', ['0.1.0', '0.2.0'])
def test_the_files_of_earlier_versions_open(command, version):
    path = ROOT / f'tests/cases/eval-{version}.json'
    done = command(path, f'copy={path}', '--table', 't.csv', verb='table')
    assert 'cannot show that the runs are comparable' in ' '.join(done.out.split())
    saved = json.loads(path.read_text())['metrics']
    assert [float(row['miss_rate']) for row in rows_of('t.csv')] == [saved['miss_rate']] * 2


def test_other_thresholds_are_pointed_out_in_words(command):
    for name, score_thr in (('x', 0.3), ('y', None)):
        result = evaluate(*spread_set(0), CLASSES, name=name, score_thr=score_thr)
        report.write_json(result, f'{name}.json')
    told = 'The rates are at different score thresholds: x (0.3), y (all scores).'
    assert told in command('x.json', 'y.json', verb='table').out.splitlines()


def test_python_takes_results_by_name():
    results = {
        name: evaluate(*spread_set(0, recall=r), CLASSES) for name, r in (('x', 0.6), ('_y', 0.9))
    }
    report.write_table(results, 't.csv')
    assert [float(row['mAP']) for row in rows_of('t.csv')] == [
        r.metrics['mAP'] for r in results.values()
    ]
    together, apart = Figure().add_subplot(), Figure().add_subplot()
    report.plot_miss_rate_fppi(results, together)
    for name, recall in (('x', 0.6), ('_y', 0.9)):
        report.plot_miss_rate_fppi(
            evaluate(*spread_set(0, recall=recall), CLASSES, name=name), apart
        )
    for ax in (together, apart):
        legend = [text.get_text() for text in ax.get_legend().get_texts()]
        assert legend == [f'{r.metrics["lamr"]:.2%} {name}' for name, r in results.items()]
        assert len({line.get_color() for line in ax.lines}) == 2
        assert len({line.get_linestyle() for line in ax.lines}) == len(ax.lines) == 2
    data = spread_set(0)
    assert 'new - old' in str(compare(data[0], *data, CLASSES, name=['old', 'new']))


def test_the_axis_reaches_the_lowest_miss_rate():
    boxes = [ship(50 * k) for k in range(51)]
    scores = [0.9] * 49 + [0.1, 0.5]
    result = evaluate([found(boxes, scores)], [truth(boxes[:50])], ['ship'])
    assert report.plot_miss_rate_fppi(result, Figure().add_subplot()).get_ylim()[0] < 0.02


def test_the_class_means_of_dota(real_data, command):
    paths = real_data / 'dota-val/labelTxt-458.zip', real_data / 'dota-val/pred/gliding-vertex'
    document = command.json(*paths, '--classwise')
    for rate in ('miss_rate', 'false_alarm_rate'):
        mean = statistics.mean(row[rate] for row in document['per_class'].values())
        assert (
            document['metrics'][f'mean_{rate}'] == pytest.approx(mean) != document['metrics'][rate]
        )


def log(path, epochs, prefix='falsealarm/', rate=0.5):
    rows = []
    for epoch in epochs:
        figures = {prefix + key: rate / epoch for key in ('miss_rate', 'mAP', 'best_f1_score_thr')}
        rows += [dict(epoch=epoch, iter=9 * epoch, step=9 * epoch), dict(figures, step=epoch)]
        rows.append(dict(loss=1, step=epoch))
    write(path, '\n'.join(map(json.dumps, rows)) + '\n{"lr": 0.0')


def test_a_later_log_replaces_what_it_trained_again(command):
    log('run/20260101_000000/vis_data/scalars.json', [1, 2, 3, 4])
    log('run/20260102_000000/vis_data/scalars.json', [2, 3], rate=0.6)
    done = command('run', '--table', 't.csv', '--plots', 'p', verb='history')
    assert [float(row['miss_rate']) for row in rows_of('t.csv')] == [0.5, 0.6 / 2, 0.6 / 3]
    assert re.search(r'^3 .*\*20.00%', done.out, re.M) and Path('p/history.pdf').exists()


def test_a_log_without_the_rates_says_what_to_add(command):
    write('run/a.log.json', '{"mode": "val", "epoch": 1, "mAP": 0.5}\n')
    done = command('run', verb='history')
    assert done.status == 2 and 'FalseAlarmMetric' in done.err


def test_runs_that_share_a_default_name_are_never_averaged(command):
    for folder, recall in (('x', 0.6), ('y', 0.9)):
        Path(model(folder, recall)).rename(f'{folder}/retinanet')
        command('labels', f'{folder}/retinanet', '--json', f'{folder}.json')
    assert 'not averaged' in ' '.join(
        command('x.json', 'y.json', '--table', 't.csv', verb='table').out.split()
    )
    assert [row['name'] for row in rows_of('t.csv')] == ['retinanet (x)', 'retinanet (y)']
    command('r=x.json', 'r=y.json', '--table', 't.csv', verb='table')
    assert [row['runs'] for row in rows_of('t.csv')] == ['2']


def test_other_areas_are_refused_and_other_scenes_are_named(command):
    for name, gsd, pattern in (('a', 1, None), ('b', 2, None), ('c', 1, '(P0.)')):
        attributes = {f'P{k:03}': dict(gsd=gsd, width=9, height=9) for k in range(40)}
        result = evaluate(
            *spread_set(0), CLASSES, name=name, attributes=attributes, scene_pattern=pattern
        )
        report.write_json(result, f'{name}.json')
    assert 'FP per km² is out of other amounts' in command('a.json', 'b.json', verb='table').err
    assert 'different scenes: a (40), c (4)' in command('a.json', 'c.json', verb='table').out


@pytest.fixture
def dota_runs(command):
    names, rng = CLASS_LISTS['dota-v1.0'], np.random.default_rng(0)
    for name, recall in (('Base', 0.6), ('Base + FPN', 0.7), ('Ours', 0.8)):
        sides = [
            [dict(own, labels=own['labels'] + 3 * (k % 5)) for k, own in enumerate(side)]
            for side in spread_set(0, 99, recall)
        ]
        report.write_json(
            evaluate(*sides, names[::-1], name=name, dataset='DOTA'), f'runs/{name}.json'
        )
    short = [
        'PL',
        'BD',
        'BR',
        'GTF',
        'SV',
        'LV',
        'SH',
        'TC',
        'BC',
        'ST',
        'SBF',
        'RA',
        'HA',
        'SP',
        'HC',
    ]
    rows = [
        f'R$^3$Det & {k};dota;R-101;'
        + ';'.join(f'{v:.2f}' for v in rng.uniform(40, 70, 15))
        + f';9{k},5'
        for k in range(5)
    ]
    rows = [row.replace('.', ',') for row in rows]
    return write(
        'q.csv', '\n'.join([f'Name;Dataset;Backbone;{";".join(short)};mAP', *rows, 'ours;;R-50'])
    )


def test_figures_quoted_rows_and_percent(command, dota_runs):
    words = '--quoted', dota_runs, '--percent', '--figures', 'f1', 'map', 'runs'
    lines = [line.split() for line in command(*words, verb='table').out.splitlines()]
    saved = json.loads(Path('runs/Ours.json').read_text())
    assert lines[1] == ['model', 'Backbone', 'F1', 'mAP']
    assert lines[7] == ['R$^3$Det', '&', '4†', 'R-101', '-', '*94.5']
    f1, mean_ap = (f'{saved["metrics"][key] * 100:.2f}' for key in ('f1', 'mAP'))
    assert lines[10] == ['Ours', 'R-50', f'*{f1}', mean_ap]
    shown = command(
        'runs', '--layout', 'classes', '--figures', 'precision', 'recall', verb='table'
    ).out
    row = (
        next(line for line in shown.splitlines() if line.startswith('Ours'))
        .replace('*', '')
        .split()
    )
    assert row[1:3] == [
        f'{saved["per_class"][k]["precision"]:.2%}' for k in ('plane', 'baseball-diamond')
    ]
    assert shown.count(' PL ') == 2


@pytest.mark.parametrize(
    ('rows', 'cause'),
    [
        ('name,mAP\nx,75.8\ny,0.76', 'line 3: 0.76 could be a share'),
        ('name,mAP,miss_rate\nx,75.8,0.8', 'column miss_rate: 0.8 could be'),
        ('name,mAP\nours,75.8', "line 2: 'ours' is a run"),
        ('name,dataset,mAP\nx,HRSC,75.8', 'line 2: expected one of the data sets DOTA'),
        ('name,mAP\nx,75.8*', 'line 2, mAP: expected a number'),
    ],
)
def test_a_doubtful_quote_is_refused(command, dota_runs, rows, cause):
    assert cause in command('runs', '--quoted', write(dota_runs, rows), verb='table').err


@pytest.mark.skipif(not shutil.which('pdflatex'), reason='pdflatex is absent')
@pytest.mark.parametrize(('layout', 'place'), [('classes', 'table*'), ('datasets', 'table')])
def test_the_latex_fits_a_page_of_two_columns(command, dota_runs, layout, place):
    figures = ['--figures', 'AP'] if layout == 'classes' else []
    command(
        'runs',
        '--quoted',
        dota_runs,
        '--percent',
        '--layout',
        layout,
        '--table',
        't.tex',
        *figures,
        verb='table',
    )
    body = rf'\begin{{{place}}}\centering\input{{t}}\end{{{place}}} \input{{t}}'
    head = r'\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}'
    write('paper.tex', rf'{head}\begin{{document}}{body}\end{{document}}')
    log = subprocess.check_output(['pdflatex', '-halt-on-error', 'paper.tex'], text=True)
    assert ('Output written' in log, 'Overfull' in log) == (True, False)
