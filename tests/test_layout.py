"""The package's layers, its catalogue of words, and its one declaration of each option."""

import ast
import re
import string
from collections import Counter

import pytest
from support import ROOT, run_script

from mmrotate_falsealarm import catalogue

PACKAGE = ROOT / 'mmrotate_falsealarm'
LAYERS = [
    *('catalogue', 'messages', 'progress', 'compiled', 'files', 'option_types', 'options'),
    *('reading_flags', 'geometry', 'data', 'tpfp', 'matching', 'checks', 'stats', 'pipeline'),
    *('formats', 'writers', 'text', 'provenance', 'results', 'runs', 'report', 'api', 'evaluator'),
    *('hosts', 'metric', 'mmdet2', 'cli', '__main__'),
]
MODULES = sorted(set(PACKAGE.rglob('*.py')) - {PACKAGE / '__init__.py'})


def parts_of(path):
    return path.relative_to(PACKAGE).with_suffix('').parts


def imports_of(path):
    """The modules of the package that a file imports, at its top or inside a function."""
    for node in ast.walk(ast.parse(path.read_text('utf-8'))):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*parts_of(path)[: -node.level], *(node.module or '').split('.'))
            for alias in node.names:
                for parts in (filter(None, (*base, alias.name)), filter(None, base)):
                    target = PACKAGE.joinpath(*parts)
                    found = [
                        own
                        for own in (target.with_suffix('.py'), target / '__init__.py')
                        if own in MODULES
                    ]
                    if found:
                        yield found[0]
                        break


def test_each_layer_imports_only_those_before_it():
    for path in MODULES:
        for target in imports_of(path):
            assert LAYERS.index(parts_of(target)[0]) <= LAYERS.index(parts_of(path)[0]), (
                path,
                target,
            )


def test_no_modules_import_each_other_in_a_circle():
    left = {path: set(imports_of(path)) for path in MODULES}
    assert sum(map(len, left.values())) > 100
    while free := {path for path, needed in left.items() if not needed & left.keys()}:
        left = {path: needed for path, needed in left.items() if path not in free}
    assert not left


def test_the_layers_are_those_of_the_docs():
    rows = re.findall(
        r'^\| (`.+?) \|',
        (ROOT / 'docs/development.md').read_text('utf-8').split('## Layout')[1],
        re.M,
    )
    assert re.findall(r'`(\w+)(?:\.py|/)`', ' '.join(rows)) == LAYERS[:-1]


@pytest.mark.parametrize('lang', catalogue.LANGUAGES[1:])
def test_the_catalogue_is_complete(lang):
    def fields(text):
        return {name for _, name, _, _ in string.Formatter().parse(text) if name}

    assert catalogue.words(lang).keys() == catalogue.words('en').keys()
    for code, english in catalogue.words('en').items():
        own = catalogue.words(lang)[code]
        if not code.startswith('criterion.'):  # English quotes the option, and Chinese spells it.
            assert fields(own) == fields(english), code
        words = set(re.findall('[a-z]{3,}', re.sub(r'\{.*?\}', '', english)))
        assert not words or own != english, code
        assert '#' not in own, code


def test_every_key_is_written_out_and_is_in_the_catalogue_once():
    keys = re.findall(r'^(\S+) =', (PACKAGE / 'catalogue/en.ini').read_text('utf-8'), re.M)
    assert Counter(keys).most_common(1)[0][1] == 1
    source = ''.join(path.read_text('utf-8') for path in (*MODULES, *PACKAGE.rglob('*.html')))
    used = set(re.findall(r"\b(?:note|warning|say|t)\(\s*'([\w-]+)'\s*[,)]", source))
    codes = {key.partition('.')[0] for key in keys}
    assert len(used) > 100
    assert used - codes == set()
    assert not re.findall(r"(?<![\w.])(?:note|warning|say|t)\(\s*(?:f'|'\w*' ~)", source)
    assert [code for code in codes if f"'{code}'" not in source] == []


def test_the_annotated_rule_loads_little_of_the_package():
    code = 'import sys, mmrotate_falsealarm.tpfp; print(*sys.modules)'
    loaded = re.findall(r'mmrotate_falsealarm\.(\w+)', run_script(ROOT, '-c', code))
    assert set(loaded) == {
        'catalogue',
        'compiled',
        'data',
        'geometry',
        'messages',
        'option_types',
        'tpfp',
    }


def test_no_function_needs_more_than_a_screen():
    for path in MODULES:
        for node in ast.walk(ast.parse(path.read_text('utf-8'))):
            if isinstance(node, ast.FunctionDef):
                assert node.end_lineno - node.lineno < 55, (path, node.name)


def test_the_licence_is_stated_as_every_setuptools_takes_it():
    text = (ROOT / 'pyproject.toml').read_text()
    assert ('License :: OSI Approved :: Apache' in text, '\nlicense =' in text) == (True, False)
