"""From the files of the command line to a result or a comparison."""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import replace
from typing import NamedTuple

from ..api import check_same_images
from ..crosscheck import about_quads, gaps, other_reading
from ..data.selection import needs_pixels
from ..files.source import Source
from ..formats.loading import Purpose, load_models
from ..messages import InputError, Note, warning
from ..options import Options
from ..reading_flags import ReadingFlags
from ..report.results import AnyResult, Comparison, Result
from ..report.text import format_comparison, format_table
from ..stats.evaluation import Evaluation
from ..stats.paired import PairedEvaluation


class Scored(NamedTuple):
    result: AnyResult
    evaluation: Evaluation  # Of the last model.
    text: str
    notes: list[Note]
    sources: list[Source]
    is_worse: bool = False


def score(args: Namespace, options: Options, flags: ReadingFlags) -> Scored:
    pixels = needs_pixels(options) or bool(args.labelme)
    purpose = Purpose(
        options.merge_patches, options.protocol, pixels, options.trust_inputs, options.class_groups
    )
    models = load_models(args.ground_truth, args.predictions, flags, purpose, sys.stderr.isatty())
    is_voc = models[0].truth.is_voc and all(inputs.model.boxes.is_horizontal for inputs in models)
    if flags.as_in_training and is_voc and options.protocol is None and options.criteria == {'iou'}:
        options = replace(options, use_legacy_coordinate=True)  # As the log of a VOC data set has.
    datasets, notes = [inputs.dataset(options) for inputs in models], list(models[0].notes)
    for inputs, data, path in zip(models, datasets, args.predictions):
        if not options.trust_inputs and (doubt := other_reading(data, options, inputs.doubts)):
            if doubt.code != 'classes_swapped':
                remedy = 'If the files are right as they are, add --trust-inputs.'
                raise InputError(f'{path}: {doubt} {remedy}')
            notes.append(doubt)
    sources = list(dict.fromkeys(source for inputs in models for source in inputs.sources))
    if len(models) == 1:
        evaluation = Evaluation(datasets[0], options)
        notes += gaps(evaluation, models[0].absent_classes)
        notes += [] if flags.as_in_training else about_quads(evaluation, 'quads_matter')
        return Scored(
            Result(evaluation), evaluation, format_table(evaluation, notes), notes, sources
        )

    paired = PairedEvaluation(datasets[0], datasets[1], options)
    check_same_images(paired)
    for name, inputs, evaluation in zip('AB', models, (paired.a, paired.b)):
        for gap in gaps(evaluation, inputs.absent_classes):
            notes.append(warning('of_class', name=name, text=gap))
    is_worse = any(row['verdict'] == 'worse' for row in paired.differences.values())
    text = format_comparison(paired, notes)
    return Scored(Comparison(paired), paired.b, text, notes, sources, is_worse)
