"""The docs' console examples are run, and their links are followed."""

import doctest
import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from draw_demo_data import draw_split
from support import CLASSES, ROOT, spread_set, write

from mmrotate_falsealarm import compare
from mmrotate_falsealarm.options import DECLARATIONS

PAGES = sorted([*ROOT.glob('*.md'), *ROOT.glob('docs/*.md')])


def without_code(page):
    return re.sub(r'^```.*?^```', '', page.read_text('utf-8'), flags=re.M | re.S)


@pytest.mark.parametrize('name', ['thresholds.md', 'compare.md', 'papers.md'])
def test_the_console_examples_print_what_the_page_shows(name, here):
    with zipfile.ZipFile(ROOT / 'tests/cases/demo-results.zip') as archive:
        archive.extractall()  # The pickles of the trainings that the pages describe.
    draw_split(here / 'data/demo/val', 200, seed=1)
    path = f'{Path(sys.executable).parent}{os.pathsep}{os.environ["PATH"]}'
    text = (ROOT / 'docs' / name).read_text('utf-8')
    examples = re.findall(r'^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ |```).*\n)*)', text, re.M)
    assert len(examples) >= 2
    for line, shown in examples:
        printed = subprocess.check_output(line, shell=True, env={**os.environ, 'PATH': path})
        assert doctest.OutputChecker().check_output(shown, printed.decode(), doctest.ELLIPSIS), line


def _write_what_the_commands_name(folder):
    draw_split(folder / 'val', 12, seed=1)
    for results, shift in (('results', 0), ('old_results', 3)):
        rows = {}
        for path in sorted(folder.glob('val/labelTxt/*')):
            for *corners, name, _ in map(str.split, path.read_text().splitlines()):
                moved = ' '.join(str(float(value) + shift) for value in corners)
                rows.setdefault(name, []).append(f'{path.stem} 0.9 {moved}\n')
        for name, lines in rows.items():
            write(f'{results}/Task1_{name}.txt', ''.join(lines))


@pytest.mark.parametrize(
    'name',
    [
        'command',
        'compare',
        'criteria',
        'errors',
        'evaluators',
        'formats',
        'places',
        'report',
        'thresholds',
    ],
)
def test_a_page_starts_with_commands_that_work(name, here, command):
    _write_what_the_commands_name(here)
    text = (ROOT / f'docs/{name}.md').read_text('utf-8')
    for line in re.match(r'# .+\n\n```bash\n((?:falsealarm .+\n)+)```', text)[1].splitlines():
        _, verb, *words = shlex.split(line, comments=True)
        done = command(*words, verb=verb)
        assert (done.status, 'miss rate' in done.out) == (0, True), done.err


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r'\]\(([^)#]*)#?([^)]*)\)', without_code(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r'^#+ (.+)', without_code(target), re.M)
            assert anchor in [re.sub(r'[^\w -]', '', h).lower().replace(' ', '-') for h in headings]


def test_every_option_is_in_the_docs():
    text = (ROOT / 'docs/options.md').read_text('utf-8')
    assert [name for name in DECLARATIONS if f'`{name}`' not in text] == []


def test_both_readmes_show_the_same_lines_for_a_config():
    english, chinese = (
        re.findall(r'^```(?:python|text)\n.*?^```', (ROOT / name).read_text('utf-8'), re.M | re.S)
        for name in ('README.md', 'README_zh-CN.md')
    )
    assert len(english) >= 3
    assert english == chinese


def test_a_result_and_a_comparison_show_only_what_the_docs_name():
    predictions, truths = spread_set(0, images=3)
    comparison = compare(predictions, predictions, truths, CLASSES)
    text = (ROOT / 'docs/python.md').read_text('utf-8')
    for heading, shown in (('result', comparison.a), ('comparison', comparison)):
        table = text.split(f'| On the {heading} |')[1].split('\n\n')[0]
        cells = ' '.join(re.findall(r'^\| (.+?) \|', table, re.M))
        named = set(re.findall(r'`(\w+)(?:\[\w+\])?`', cells))
        assert {name for name in dir(shown) if not name.startswith('_')} == named
