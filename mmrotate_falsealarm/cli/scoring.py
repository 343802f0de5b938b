"""From the files of the command line to a result or a comparison."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..api import compared, model_names
from ..crosscheck import about_quads, gaps, other_reading
from ..data.selection import needs_pixels
from ..files.source import Source, for_input
from ..formats.loading import Inputs, Purpose, load_models
from ..messages import InputError, Note, warning
from ..options import DECLARATIONS, Options
from ..reading_flags import READING_FLAGS, ReadingFlags
from ..report.record import Origin, short_names
from ..report.results import AnyResult, Comparison, Result
from ..report.text import format_comparison, format_table
from ..stats.evaluation import Evaluation
from .names import default_names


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
    origin = _origin(args, flags, sources) if args.json or args.report else Origin()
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
    for name, inputs, evaluation in zip(names, models, (pairs[0].a, *(pair.b for pair in pairs))):
        for gap in gaps(evaluation, inputs.absent_classes):
            notes.append(warning('of_class', name=name, text=gap))
    passes = all(pair.b.limits_met and not pair.objections(args.fail_if_worse) for pair in pairs)
    text = format_comparison(pairs, notes, args.fail_if_worse)
    return Scored(Comparison(pairs, origin), text, notes, passes, models[-1])


def _origin(args: Namespace, flags: ReadingFlags, sources: list[Source]) -> Origin:
    """The command and its files, by their names alone."""
    inputs = [path for path in (args.ground_truth, *args.predictions) if path]
    typed = {name: v for name, v in {**args.options, **args.reading}.items() if v is not None}
    files = {name: path for name, value in typed.items() if (path := _file_in(name, value))}
    names = short_names([*inputs, *files.values()])
    stated = {name: typed[name] for name in READING_FLAGS if name in typed}
    stated.update({name: names[path] for name, path in files.items()})
    for name in {'columns', 'encoding'} & stated.keys():
        by_input = {short: for_input(stated[name], path) for path, short in names.items()}
        stated[name] = {key: v for key, v in {'*': stated[name].get('*'), **by_input}.items() if v}
    if getattr(args, 'fail_if_worse', False):
        stated['fail_if_worse'] = True
    by_path = {source.path: source for source in sources}
    by_path.update(
        {Path(p): Source(p, flags.encoding) for p in files.values() if os.path.isfile(p)}
    )
    digests = [(name, by_path[Path(p)].sha256()) for p, name in names.items() if Path(p) in by_path]
    words = [names[path] for path in inputs]
    for place, name in enumerate(args.typed_names, len(inputs) - len(args.predictions)):
        words[place] = f'{name}={words[place]}' if name else words[place]
    dataset = args.ground_truth and default_names([args.ground_truth])[0]
    return Origin(['falsealarm', args.command, *words], stated, digests, args.names[0], dataset)


def _file_in(name: str, value: Any) -> str | None:
    """The file or folder that a flag names, if it does."""
    path = value[0] if isinstance(value, list) and len(value) == 1 else value
    if name in DECLARATIONS:
        option_type = DECLARATIONS[name].option_type
        return (
            path if option_type.load and isinstance(option_type.check(name, value), str) else None
        )
    is_path = name in ('images', 'image_list') or (name == 'classes' and os.path.isfile(str(path)))
    return path if is_path else None
