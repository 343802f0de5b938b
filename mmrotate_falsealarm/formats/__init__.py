"""Readers for label and result files. :func:`load` recognises both and pairs them."""

from .loading import load as load
from .single_readers import read_coco_labels as read_coco_labels
from .single_readers import read_coco_results as read_coco_results
from .single_readers import read_dota_labels as read_dota_labels
from .single_readers import read_dota_results as read_dota_results
from .single_readers import read_pickle as read_pickle
from .single_readers import read_yolo as read_yolo
