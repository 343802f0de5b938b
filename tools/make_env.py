"""Create one of the tested environments under .envs/, with or without a conda program."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVS = ROOT / '.envs'

# mmcv's compiled operators come from conda-forge, which has CPU builds of them.
ENVIRONMENTS = {  # name: (from conda-forge, then from PyPI)
    'mmrotate': (
        'python=3.11 mmcv=2.0.1=cpu* numpy<2 torchvision setuptools<70',
        'mmdet==3.1.0 mmrotate==1.0.0rc1 numpy<2 opencv-python-headless<4.12',
    ),
    'mmrotate0': (
        'python=3.10 mmcv-full=1.7.1=cpu* numpy<1.24 torchvision',
        'mmdet==2.28.2 mmrotate==0.3.4 setuptools<70 yapf==0.40.1 numpy<1.24 tensorboard',
    ),
    'onedl': (
        'python=3.11 mmcv=2.2.0=cpu_py311*_10 torchvision',
        # mmengine 0.10.7 cannot load its own checkpoints under this torch.
        'onedl-mmrotate==1.2.1 onedl-mmdetection==3.5.1 onedl-mmengine==0.10.12 '
        # Only this environment has the libraries whose objects and loops Evaluator serves.
        'opencv-python-headless lightning supervision ultralytics transformers '
        'mlflow-skinny tensorboard',
    ),
    'mmdet': (
        'python=3.10 mmcv=2.1.0=cpu* numpy<2 torchvision=0.16 setuptools<70',
        'mmdet==3.3.0 numpy<2 opencv-python-headless<4.12',
    ),
    'py38': ('python=3.8 pytorch=*=cpu* mmengine', ''),
}

_FETCH_MICROMAMBA = """
import asyncio, sys
from rattler import VirtualPackage, install, solve

async def main():
    records = await solve(['conda-forge'], ['micromamba'], virtual_packages=VirtualPackage.detect())
    await install(records, sys.argv[1], show_progress=False)

asyncio.run(main())
"""


def run(*command: str | Path, **environment: str) -> None:
    print('+', *(word for word in command if '\n' not in str(word)), flush=True)
    subprocess.run(list(map(str, command)), check=True, env={**os.environ, **environment})


def conda_program() -> str | Path:
    """One that is installed, or a micromamba fetched into .envs/ by py-rattler."""
    for name in ('micromamba', 'mamba', 'conda'):
        if found := shutil.which(name):
            return found
    prefix, rattler = ENVS / '.micromamba', ENVS / '.rattler'
    if not (prefix / 'bin' / 'micromamba').exists():
        run(
            sys.executable,
            '-m',
            'pip',
            'install',
            '-q',
            '--upgrade',
            '--target',
            rattler,
            'py-rattler',
        )
        run(sys.executable, '-c', _FETCH_MICROMAMBA, prefix, PYTHONPATH=str(rattler))
    return prefix / 'bin' / 'micromamba'


def make(name: str) -> None:
    from_conda, from_pypi = ENVIRONMENTS[name]
    prefix = ENVS / name
    recipe = prefix / '.recipe'
    if not recipe.exists() or recipe.read_text() != from_conda:
        shutil.rmtree(prefix, ignore_errors=True)
        channel = '--override-channels', '-c', 'conda-forge'
        run(
            conda_program(),
            'create',
            '-q',
            '-y',
            '-p',
            prefix,
            *channel,
            'pip',
            *from_conda.split(),
        )
        recipe.write_text(from_conda)
    install = prefix / 'bin' / 'python', '-m', 'pip', 'install', '-q'
    if from_pypi:
        run(*install, *from_pypi.split())
    # As the README has it: the project goes into an environment that already works, and must
    # leave its NumPy and torch as they are.
    before = versions(prefix)
    project = f'{ROOT}[test,dev]' if name == 'mmrotate' else f'{ROOT}[test]'
    run(*install, '-e', project, f'numpy=={before[0]}')
    if versions(prefix) != before:
        sys.exit(f'Installing changed NumPy and torch from {before} to {versions(prefix)}')


def versions(prefix: Path) -> list[str]:
    code = "from importlib.metadata import version; print(version('numpy'), version('torch'))"
    return subprocess.check_output([prefix / 'bin' / 'python', '-c', code], text=True).split()


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('name', choices=ENVIRONMENTS)
    make(parser.parse_args().name)
