"""The figures of the hosts' COCO evaluators, under the names that those give them."""

from __future__ import annotations

import math
from typing import Sequence

from ..stats.evaluation import Evaluation

SIZE_ITEMS = {
    **{'mAP': 'mAP', 'mAP_50': 'AP50', 'mAP_75': 'AP75'},
    **{f'mAP_{size}': f'AP{size}' for size in 'sml'},
}
# Whatever their names say, the first three are at the first, second and third of proposal_nums.
RECALL_ITEMS = ('AR@100', 'AR@300', 'AR@1000', 'AR_s@1000', 'AR_m@1000', 'AR_l@1000')


def coco_keys(evaluation: Evaluation, metric_items: Sequence[str]) -> dict[str, float]:
    if evaluation.coco is None:
        return {}
    figures, options = evaluation.coco.figures, evaluation.options
    kind = 'segm' if evaluation.data.has_masks else 'bbox'
    keys = {f'{kind}_{item}': figures[name] for item, name in SIZE_ITEMS.items()}
    by_cap = (f'AR{cap}' for cap in options.recall_caps or (1, 10, options.max_dets))
    names = {**dict(zip(RECALL_ITEMS[:3], by_cap)), **{f'AR_{s}@1000': f'AR{s}' for s in 'sml'}}
    for item in (item for item in metric_items if item in RECALL_ITEMS):
        keys[f'{kind}_{item}'] = figures.get(names.get(item, ''), math.nan)
    if options.classwise:
        class_aps = evaluation.coco.ap.mean(axis=0).tolist()
        keys.update({f'{name}_precision': ap for name, ap in zip(evaluation.classes, class_aps)})
    return keys
