"""What the train and test scripts share."""

from support import ROOT, needs, run_script, write

needs('mmengine.runner')
ROUNDS = 100
REJOIN = f"""
import faulthandler, os, sys
import torch.distributed, torch.multiprocessing
from mmengine.dist import broadcast_object_list

sys.path.insert(0, {str(ROOT / 'tools')!r})
from launch import leave_process_group

def rejoin(rank):
    if hasattr(os, 'sched_setaffinity'):  # On one core, gloo's threads often lag behind.
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for number in range({ROUNDS}):
        faulthandler.dump_traceback_later(60, exit=True)  # Works while the GIL is stuck.
        store = torch.distributed.FileStore(f'store{{number}}', 2)
        torch.distributed.init_process_group('gloo', store=store, rank=rank, world_size=2)
        broadcast_object_list([number])  # As every evaluation ends.
        leave_process_group()
        os.write(1, b'<left>')

if __name__ == '__main__':
    torch.multiprocessing.spawn(rejoin, nprocs=2)
"""


def test_leaving_the_process_group_never_deadlocks(tmp_path):
    script = write(tmp_path / 'rejoin.py', REJOIN)
    assert run_script(tmp_path, script).count('<left>') == 2 * ROUNDS
