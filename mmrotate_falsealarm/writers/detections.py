"""Detections as a JSON list, and as a submission for DOTA's server."""

from __future__ import annotations

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ..data.sides import Dataset
from ..files.outputs import PathLike, atomic
from ..geometry.shapes import corners, to_xywh


def write_results(data: Dataset, path: PathLike, category_ids: dict[str, Any] | None) -> None:
    """Write detections, with horizontal boxes as COCO's ``x y w h``, and with any masks.

    Args:
        category_ids: Of the classes in a COCO file. Without them, ``category_id`` is the label, as
            DOTAMetric writes it, and horizontal boxes get a ``category_name`` too.
    """
    detections, entries = data.detections, []
    boxes, horizontal = detections.coords, detections.coords.shape[1] == 4
    if horizontal:
        boxes = to_xywh(boxes)
    ids = {name: k for k, name in enumerate(data.classes)} if category_ids is None else category_ids
    columns = detections.image, boxes, detections.scores, detections.label, detections.masks
    for image, box, score, label, mask in zip(*(column.tolist() for column in columns)):
        if 0 <= label < len(data.classes) and (name := data.classes[label]) in ids:
            entry = {'image_id': data.images.ids[image], 'bbox': box, 'score': score}
            named = {'category_name': name} if horizontal and category_ids is None else {}
            if mask:
                counts = mask['counts']
                text = counts.decode() if isinstance(counts, bytes) else counts
                entry['segmentation'] = {'size': list(map(int, mask['size'])), 'counts': text}
            entries.append({**entry, 'category_id': ids[name], **named})
    with atomic(path) as draft:
        draft.write_text(json.dumps(entries), 'utf-8')


def write_submission(data: Dataset, folder: Path) -> Path:
    """Write a new folder of ``Task1_<class>.txt`` files with their zip, and return the zip."""
    detections = data.detections
    # The shortest digits that give each score back: rounding would create ties, which change AP.
    quads, digits = corners(detections.coords), detections.scores.astype(str)
    row = '%s %s' + ' %.3f' * 8 + '\n'
    with atomic(folder) as draft:
        draft.mkdir()
        with zipfile.ZipFile(draft / f'{folder.name}.zip', 'w', zipfile.ZIP_DEFLATED) as archive:
            for label, name in enumerate(data.classes):
                rows = np.flatnonzero(detections.label == label)
                ids = [data.images.ids[k] for k in detections.image[rows].tolist()]
                columns = zip(ids, digits[rows].tolist(), *quads[rows].T.tolist())
                text = ''.join(row % cells for cells in columns)
                path = draft / f'Task1_{name.replace("/", "_")}.txt'
                path.write_bytes(text.encode())
                archive.write(path, path.name)
    return folder / f'{folder.name}.zip'
