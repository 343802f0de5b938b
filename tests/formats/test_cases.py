"""Inputs that once gave wrong figures. Each must now give the right ones, or be refused."""

from pathlib import Path

import pytest
from support import assert_figures, cases, write, write_image, write_mask


@pytest.mark.parametrize(
    'case', cases('files') + cases('reading') + cases('masks'), ids=lambda case: case['name']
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
    done = command(*case['args'])
    if done.status or 'gives' not in case:
        assert (done.status, done.out) == (2, '')
        assert all(words in done.err for words in case['refuses']), done.err
    else:
        assert_figures(command.json(*case['args'])['metrics'], case['gives'])
    if 'remedy' in case:
        assert_figures(command.json(*case['args'], *case['remedy'])['metrics'], case['gives'])
