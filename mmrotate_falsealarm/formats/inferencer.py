"""What MMDetection's DetInferencer saves: a JSON file for each image."""

# No postponed annotations here: msgspec reads the types of the fields at run time.
from dataclasses import replace
from typing import Any, Dict, List, Optional

import msgspec

from ..files.json_xml import decode_json, has_keys
from ..files.source import Source
from ..messages import at
from .box_rows import numbers_as_labels
from .collector import Collector
from .reader import RESULTS, Format, ParsedInput, Reading, one_for_each_image


class _File(msgspec.Struct):
    labels: List[int]
    scores: List[float]
    bboxes: List[List[float]]
    masks: Optional[List[Dict[str, Any]]] = None


def _holds(source: Source) -> Optional[str]:
    return RESULTS if has_keys(source, 'scores') and has_keys(source, 'labels') else None


def _read(source: Source, reading: Reading) -> ParsedInput:
    source.limit_rows(b'[')
    collector = Collector(reading, ['score'])
    for file in one_for_each_image(source):
        data, image = decode_json(source, file, _File), collector.image(file.stem)
        with at(file.name):
            lists = data.labels, data.scores, data.bboxes, data.masks or data.labels
            if len(set(map(len, lists))) > 1:
                raise ValueError('labels, scores, bboxes and any masks are not equally long')
            for row, mask in enumerate(data.masks or (), len(collector)):
                collector.add_mask(row, mask, bare=False)
            if min(data.labels, default=0) < 0 or max(data.labels, default=0) >= 10**5:
                raise ValueError('labels must be from 0 to 99,999')
            for label, score, box in zip(data.labels, data.scores, data.bboxes):
                if len(box) == 5 and box[4] == score:
                    raise ValueError('a box ends with its score, where an angle is expected')
                collector.add(image, str(label), box, '', score=score)
    parsed = numbers_as_labels(collector.parsed(lists_tested=True))
    return replace(parsed, first_number=0, may_be_names=False)


FORMAT = Format('MMDetection DetInferencer', ('inferencer',), RESULTS, ('.json',), _holds, _read)
