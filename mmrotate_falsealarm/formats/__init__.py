"""Readers for label and result files. :func:`load` recognises both and pairs them."""

from .coco import read_coco_labels
from .contents import Contents
from .dota import read_dota_labels
from .json_results import read_coco_results
from .loading import Inputs, load
from .pickles import read_pickle
from .tasks import read_dota_results
from .yolo import read_yolo

__all__ = [
    'Contents',
    'Inputs',
    'load',
    'read_coco_labels',
    'read_coco_results',
    'read_dota_labels',
    'read_dota_results',
    'read_pickle',
    'read_yolo',
]
