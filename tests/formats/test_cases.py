"""Inputs that once gave wrong figures. Each must now give the right ones, or be refused."""

import json
from pathlib import Path

import pytest
from support import assert_figures, cases, write, write_image, write_mask


@pytest.mark.parametrize(
    'case',
    [case for name in ('files', 'reading', 'masks', 'places', 'video') for case in cases(name)],
    ids=lambda case: case['name'],
)
def test_small_cases(here, command, case):
    for name, content in case['files'].items():
        if name.endswith('/'):
            Path(name).mkdir()
        elif isinstance(content, dict) and content.keys() == {'text', 'encoding'}:
            write(name, content['text'].encode(content['encoding']))
        elif isinstance(content, dict) and name.endswith('.png'):
            write_mask(name, **content)
        else:
            write_image(name, tuple(content)) if name.endswith('.png') else write(name, content)
    done = command(*case['args'], '--json', '-')
    if done.status == 2 or 'gives' not in case:
        assert (done.status, done.out) == (2, '')
        assert all(words in done.err for words in case['refuses']), done.err
    else:
        assert done.status == case.get('status', 0), done.err
        assert_figures(json.loads(done.out)['metrics'], case['gives'])
    if 'remedy' in case:
        assert_figures(command.json(*case['args'], *case['remedy'])['metrics'], case['gives'])
