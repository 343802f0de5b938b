"""What train.py and test.py share: their flags, their processes, and building the runner."""

from __future__ import annotations

import argparse
import collections
import collections.abc
import os
from pathlib import Path

import torch
from mmengine.config import Config, DictAction
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

# The models of mmrotate 1.0.0rc1 import Sequence from where Python 3.10 no longer has it.
vars(collections).setdefault('Sequence', collections.abc.Sequence)


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument('config', help='the config file')
    parser.add_argument('--work-dir', help='where logs and checkpoints go')
    parser.add_argument(
        '--cfg-options', nargs='+', action=DictAction, help='settings to override, as key=value'
    )
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    parser.add_argument('--local_rank', '--local-rank', type=int, default=0)
    return parser


def load_config(args: argparse.Namespace) -> Config:
    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    config = Config.fromfile(args.config)
    config.launcher = args.launcher
    config.merge_from_dict(args.cfg_options or {})
    default = Path('work_dirs', Path(args.config).stem)
    config.work_dir = args.work_dir or config.get('work_dir') or str(default)
    return config


def launched_on_cpu(config: Config) -> bool:
    """Whether several processes were started without a GPU, which mmengine's launchers need."""
    return config.launcher != 'none' and not torch.cuda.is_available()


def leave_process_group() -> None:
    """Stop gloo's threads, which can otherwise abort the process at exit."""
    barrier = torch.distributed.barrier(async_op=True)
    barrier.wait()
    # The barrier owns the tensors of earlier exchanges, so it must outlive the group. Else a gloo
    # thread frees them, and waits for the GIL that this call holds while it waits for that thread.
    torch.distributed.destroy_process_group()


def build_runner(config: Config) -> Runner:
    return RUNNERS.build(config) if 'runner_type' in config else Runner.from_cfg(config)
