"""Inputs that once gave wrong figures. Each must now give the right ones, or be refused."""

import json

import pytest
from support import assert_figures, cases, write_case


@pytest.mark.parametrize(
    'case',
    [case for name in ('files', 'reading', 'masks', 'places', 'video') for case in cases(name)],
    ids=lambda case: case['name'],
)
def test_small_cases(here, command, case):
    write_case(case)
    done = command(*case['args'], '--json', '-')
    if done.status == 2 or 'gives' not in case:
        assert (done.status, done.out) == (2, '')
        assert all(words in done.err for words in case['refuses']), done.err
    else:
        assert done.status == case.get('status', 0), done.err
        assert_figures(json.loads(done.out)['metrics'], case['gives'])
    if 'remedy' in case:
        assert_figures(command.json(*case['args'], *case['remedy'])['metrics'], case['gives'])
