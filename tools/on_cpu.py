"""Run a script of MMRotate 0.3.x or MMDetection 2.x without a GPU, which those scripts expect.

python tools/on_cpu.py path/to/mmrotate/tools/train.py CONFIG [flags]
"""

import os
import runpy
import sys
from functools import partialmethod

import mmcv.parallel
import mmcv.runner  # It derives classes from those that are replaced below.
import torch

torch.nn.Module.cuda = lambda self, *_: self
by_iteration = mmcv.runner.IterBasedRunner
by_iteration.resume = partialmethod(by_iteration.resume, map_location='cpu')
if 'RANK' in os.environ:  # One of several processes.
    torch.cuda.set_device = torch.cuda.current_device = lambda *_: 0
    torch.cuda.device_count = lambda: 1
    one_process = mmcv.parallel.MMDataParallel
    mmcv.parallel.MMDistributedDataParallel = lambda model, **_: one_process(model, device_ids=[])

if __name__ == '__main__':
    runpy.run_path(sys.argv.pop(1), run_name='__main__')
