import collections
import collections.abc
import importlib
import json
import os
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from mmrotate_falsealarm.cli import main

# The models of mmrotate 1.0.0rc1 import Sequence from where Python 3.10 no longer has it.
vars(collections).setdefault('Sequence', collections.abc.Sequence)

settings.register_profile(
    'seeded',
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile('seeded')


@pytest.fixture(scope='session')
def real_data():
    """Public data sets whose terms keep them out of the repository."""
    beside = Path(__file__).resolve().parents[2] / 'shared' / 'data'
    folder = Path(os.environ.get('FALSEALARM_TEST_DATA', beside))
    if not (folder / 'expected.json').exists():
        pytest.skip('the real data sets are absent; set FALSEALARM_TEST_DATA')
    return folder


@pytest.fixture
def forked_pools(monkeypatch):
    """MMRotate spawns processes for every mAP, which takes seconds each time."""
    for name in ('mmrotate.core.evaluation.eval_map', 'mmrotate.evaluation.functional.mean_ap'):
        with suppress(ImportError):
            module = importlib.import_module(name)
            monkeypatch.setattr(module, 'get_context', lambda _: get_context('fork'), raising=False)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(capsys):
    """Runs ``falsealarm eval``. ``.json(…)`` expects success; ``.error(…)`` expects a refusal."""

    def run(*words, verb='eval'):
        capsys.readouterr()
        try:
            status = main([verb, *map(str, words)])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    def as_json(*words):
        done = run(*words, '--json', '-')
        assert done.status == 0, done.err
        return json.loads(done.out)

    def error(*words):
        done = run(*words)
        assert (done.status, done.out) == (2, '')
        return done.err

    run.json, run.error, run.compare = as_json, error, partial(run, verb='compare')
    return run
