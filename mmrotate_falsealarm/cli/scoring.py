"""From the inputs of the command line to a result or a comparison."""

from __future__ import annotations

from argparse import Namespace

from .. import pipeline
from ..formats.loading import Inputs
from ..options import Options, model_names
from ..progress import is_watched
from ..reading_flags import ReadingFlags
from ..results import Comparison, Result
from ..text.console import format_comparison, format_result
from .origin import origin_of
from .outputs import Scored, refuse_inputs


def score(args: Namespace, options: Options, flags: ReadingFlags, models: list[Inputs]) -> Scored:
    if args.force:  # A data.yaml or a pattern leads to files elsewhere.
        refuse_inputs(args, [f.name for m in models for source in m.sources for f in source.files])
    origin = origin_of(args, flags, models)
    if len(models) == 1:
        evaluation = pipeline.evaluate(models[0].truth, models[0].model, options)
        result, title = Result(evaluation, origin), (options.name or args.names)[0]
        text = format_result(evaluation, args.verbose)
        return Scored(result, result, args.title or title, text, evaluation.limits_met, models[0])

    sides = [(inputs.truth, inputs.model) for inputs in models]
    names = model_names(options, args.names)
    pairs = pipeline.compare(dict(zip(names, sides)), options)
    contest = pairs[0].contest
    contest.shows_progress, contest.fail_if_worse = is_watched(), args.fail_if_worse
    passes = all(pair.passes for pair in pairs)
    comparison = Comparison(pairs, origin)
    text = format_comparison(pairs, args.verbose)
    return Scored(
        comparison, comparison.b, args.title or ', '.join(names), text, passes, models[-1]
    )
