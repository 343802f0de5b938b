"""Inputs of the command in every format. The boxes need ``write_dota(*DATA)`` beside them."""

import writers
from support import CLASSES, cases, spread_set

DATA = spread_set(0, images=6)
NAMES = '--classes', ','.join(CLASSES)
FORMATS = {
    **{w.__name__: lambda w=w: (w(DATA[1]), 'results', *NAMES) for w in writers.LABELS},
    **{k: lambda w=w: ('labels', w(DATA[0]), *NAMES) for k, w in writers.RESULTS.items()},
    **{
        w.__name__: lambda w=w: (w(DATA[1], 'gt'), w(DATA[0], 'pred'), '--trust-inputs')
        for w in (writers.named_rows, writers.kitti, writers.visdrone)
    },
    'yolo': lambda: (writers.data_yaml(DATA[1]), writers.yolo_files(DATA[0], 'runs/val/labels')),
}
SCORED = [
    case
    for name in ('files', 'reading', 'masks', 'places', 'video')
    for case in cases(name)
    if 'gives' in case and 'refuses' not in case
]
