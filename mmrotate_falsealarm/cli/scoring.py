"""From the files of the command line to a result or a comparison."""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ..api import compared, model_names
from ..caveats import about_quads, gaps
from ..crosscheck import other_reading
from ..data.selection import needs_pixels
from ..formats.loading import Inputs, Purpose, load_models
from ..messages import InputError, Note, warning
from ..options import Options
from ..reading_flags import ReadingFlags
from ..report.record import Origin
from ..report.results import AnyResult, Comparison, Result
from ..report.text import format_comparison, format_table
from ..stats.evaluation import Evaluation
from .origin import origin_of


class Scored(NamedTuple):
    result: AnyResult
    text: str
    notes: list[Note]
    passes: bool
    inputs: Inputs  # Of the last model.


def score(args: Namespace, options: Options, flags: ReadingFlags) -> Scored:
    pixels = needs_pixels(options) or bool(args.labelme or args.hard_negatives)
    purpose = Purpose(
        options.merge_patches,
        options.protocol,
        pixels,
        options.trust_inputs,
        options.class_groups,
        options.iou_type,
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
    origin = origin_of(args, flags, sources) if args.json or args.report else Origin()
    files = sources[0].files if models[0].truth.edited_as == 'labelme' else ()
    texts = {file.stem: partial(sources[0].text, file) for file in files}
    origin = replace(origin, images=flags.images, labelme=texts)
    if len(models) == 1:
        evaluation = Evaluation(datasets[0], options)
        notes += gaps(evaluation, models[0].absent_classes)
        notes += [] if flags.as_in_training else about_quads(evaluation, 'quads_matter')
        text = format_table(evaluation, notes)
        return Scored(Result(evaluation, origin), text, notes, evaluation.limits_met, models[-1])

    pairs = compared(datasets, names := model_names(options, args.names), options)
    for pair in pairs:
        pair.shows_progress = sys.stderr.isatty()
    for name, inputs, evaluation in zip(names, models, (pairs[0].a, *(pair.b for pair in pairs))):
        for gap in gaps(evaluation, inputs.absent_classes):
            notes.append(warning('of_class', name=name, text=gap))
    passes = all(pair.b.limits_met and not pair.objections(args.fail_if_worse) for pair in pairs)
    text = format_comparison(pairs, notes, args.fail_if_worse)
    return Scored(Comparison(pairs, origin), text, notes, passes, models[-1])
