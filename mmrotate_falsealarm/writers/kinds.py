"""The writer of each format."""

from __future__ import annotations

from .coco import CocoWriter
from .labelme import LabelMeWriter
from .labels import Writer
from .rows import DotaWriter, YoloWriter
from .voc import VocWriter

WRITERS: dict[str | None, type[Writer]] = {  # By a format's `edited_as`.
    'dota': DotaWriter,
    'yolo': YoloWriter,
    'coco': CocoWriter,
    'voc': VocWriter,
    'labelme': LabelMeWriter,
}
