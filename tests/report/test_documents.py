"""The text table, and the tables and lists that are written to files."""

import csv
import re

import pytest
from support import CLASSES, found, random_set, ship, truth
from wcwidth import wcswidth

from mmrotate_falsealarm import evaluate, report
from mmrotate_falsealarm.results import evaluation_of
from mmrotate_falsealarm.text.console import BRIEF, FULL, format_figures

pytestmark = pytest.mark.usefixtures('here')
DATA = random_set(9, images=12, ties=True)
ODD_NAMES = ['</script><u>x', '=1+1', '舰船 $a$']
OPTIONS = dict(iou_thrs=[0.5, 0.75], by='size', score_thr=0.3, max_fppi=9)


def written(name, classes=CLASSES, **options):
    result = evaluate(*DATA, classes, **OPTIONS, **options)
    report.write_table(result, name)
    with open(name, encoding='utf-8-sig') as file:
        return result, file.read()


def test_markdown_has_each_classes_ap_at_every_threshold():
    result, text = written('t.md', ['a|b', '<u>*c*', 'small_vehicle'])
    rows = [
        [cell.strip() for cell in re.split(r'(?<!\\)\|', line)[1:-1]]
        for line in text.splitlines()
        if line[:1] == '|'
    ]
    own = result.per_class['a|b']
    assert rows[0][-3:] == ['AP50', 'AP75', 'mAP']
    assert [rows[2][0], *rows[2][-3:]] == [r'a\|b', *(f'{own[key]:.3f}' for key in rows[0][-3:])]
    assert [row[0] for row in rows[3:5]] == [r'&lt;u>\*c\*', 'small_vehicle']
    assert {'size', '16 to 32', 'FPPI <= 9'} <= {row[0] for row in rows}


def test_latex_has_booktabs_rules_and_escaped_names():
    _, text = written('t.tex', ['a_b & 5%', r'\input{x}', '[c]'])
    assert re.findall(r'\\\w+rule', text)[:4] == [
        r'\toprule',
        r'\midrule',
        r'\midrule',
        r'\bottomrule',
    ]
    for name in (r'a\_b \& 5\%', r'\textbackslash{}input\{x\}', '{[}c]'):
        assert f' {name} ' in text
    assert not re.search(r'\d%', text.split('\n', 2)[2])


def test_csv_has_unrounded_numbers_under_english_keys():
    result, text = written('t.csv', ODD_NAMES, lang='zh')
    rows = list(csv.DictReader(text.split('\n\n')[0].splitlines()))
    assert [row['class'] for row in rows[:4]] == [ODD_NAMES[0], "'=1+1", ODD_NAMES[2], '全部']
    assert float(rows[3]['miss_rate']) == result.metrics['miss_rate']


def test_a_chinese_table_has_no_english_heading():
    _, text = written('t.md', ['飞机', '舰船', '车辆'], lang='zh')
    assert set(re.findall('[a-zA-Z]{3,}', re.sub('<!--.*?-->', '', text))) == {'mAP', 'IoU', 'voc'}


def test_the_log_of_an_epoch_is_short():
    result = evaluate(*DATA, CLASSES)
    brief = format_figures(evaluation_of(result), BRIEF).splitlines()
    best = result.curve.at(result.metrics['best_f1_score_thr'])
    full = format_figures(evaluation_of(result), FULL).splitlines()
    whole = [line for line in full if not line.startswith('class mean')]
    assert brief[:-1] == whole[: len(brief) - 1]
    assert brief[-1].endswith(
        f'miss rate {best.miss_rate:.2%}, false alarm rate {best.false_alarm_rate:.2%}'
    )
    assert len(brief) == 11


def test_the_table_fits_and_lines_up_with_chinese_names():
    names = ['舰船', 'plane', '很长的名字' * 7]
    options = dict(iou_thrs=[0.5, 0.7], scale_ranges=[(0, 32)], max_fppi=2, score_thr=0.3)
    result = evaluate(*DATA, names, **options)
    text = format_figures(evaluation_of(result), FULL)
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
