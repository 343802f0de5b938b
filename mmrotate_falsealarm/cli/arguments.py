"""The command line's grammar and help. It imports nothing slow."""

from __future__ import annotations

import argparse
import os
import sys
from typing import Any, NoReturn, Sequence

from .. import __version__
from ..messages import printable
from ..options import DECLARATIONS
from ..values import NAMES

_FILES = """\
  GT    labels: DOTA labelTxt, a YOLO data.yaml or labels folder, COCO JSON, XML (VOC,
        roLabelImg, DIOR-R, HRSC2016, CVAT), LabelMe JSON or CSV. A results.pkl of
        MMRotate 1.x holds its own, so GT may then be left out.
  {results}  results: Task1_*, Task2_* or comp4_det_* files, a JSON list, a YOLO run or its
        text files, CSV, or a results.pkl. A folder may be a zip."""
_EVAL_EXAMPLES = """\
examples:
  falsealarm eval val/labelTxt Task1_results.zip --score-thr 0.3 --report report.html
  falsealarm eval data.yaml runs/detect/val --score-thr best_f1
  falsealarm eval instances_val.json results.bbox.json --protocol coco
  falsealarm eval val/labelTxt results/ --score-thr 0.4 --max-miss-rate 0.15 --confidence 0.95

exit status: 0 done, 1 a limit is not met, 2 bad input or usage, 3 any other failure
"""
_COMPARE_EXAMPLES = """\
examples:
  falsealarm compare val/labelTxt old/ new/ --by size --report comparison.html
  falsealarm compare val/labelTxt old/ new/ --fail-if-worse

exit status: 0 done, 1 B is worse or misses a limit, 2 bad input or usage, 3 any other failure
"""
READING = (
    *('classes', 'category_ids', 'angles', 'normalised', 'images', 'image_list', 'split'),
    *('unlabelled', 'ignore_difficult', 'encoding', 'trust_inputs'),
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def _add_command(
    commands: Any, name: str, paths: str, summary: str, examples: str
) -> argparse.ArgumentParser:
    files = _FILES.format(results=', '.join(paths.split()))
    parser = commands.add_parser(
        name,
        usage=f'falsealarm {name} [GT] {paths} [options]',
        help=summary,
        description=f'{summary[0].upper()}{summary[1:]}.\n\n{files}',
        epilog=examples,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # Else --iou-thr could be taken for --iou-thrs.
    )
    parser.add_argument('paths', nargs='*', help=argparse.SUPPRESS)
    parser.set_defaults(models=len(paths.split()), error=parser.error)
    many: dict[str, Any] = {'nargs': '+', 'action': 'extend'}
    titles = dict.fromkeys([*(own.group for own in DECLARATIONS.values()), 'reading'])
    groups = {
        title: parser.add_argument_group(title) for title in sorted(titles, key='writing'.__eq__)
    }
    for option, (kind, group, text) in DECLARATIONS.items():
        how: dict[str, Any] = {'action': 'store_true', 'default': None}
        if kind.from_words:
            is_choice = '|' in kind.example
            how = {
                **(many if kind.many else {'nargs': 1}),
                'metavar': kind.example if is_choice else 'X',
            }
            text += '' if is_choice else f', such as {kind.example}'
        groups[group].add_argument(_flag(option), help=text, **how)

    add = groups['reading'].add_argument
    add('--classes', **many, metavar='NAME', help='in label order; or a data.yaml, or dota-v1.0')
    add('--category-ids', metavar='coco|from-0|from-1', help="what the results' class numbers are")
    add('--angles', metavar='radians|degrees|degrees-ccw', help='of five-number boxes (radians)')
    add('--normalised', action='store_true', help='small coordinates are shares of the image')
    add('--images', metavar='DIR', help='for sizes, empty images, and pictures of the errors')
    add('--image-list', metavar='FILE', help='the order of the images in a 0.3.x pickle')
    add('--split', default='val', metavar='NAME', help='of a data.yaml (val)')
    add('--unlabelled', metavar='skip|background', help='what to do about images without labels')
    add('--ignore-difficult', action='store_true', help='as the DOTA v1.0 benchmark does')
    add('--encoding', default='utf-8', help='of the text files (utf-8)')
    add('--trust-inputs', action='store_true', help='score even what looks like a misread')

    add = groups['writing'].add_argument
    add('--json', metavar='FILE.json', help='all figures; - is standard output')
    add('--table', metavar='FILE.md|.tex|.csv', help='the tables, for a paper or a spreadsheet')
    add(
        '--errors',
        metavar='FILE.csv',
        help='each error with its cause, or each object that changed',
    )
    add('--report', metavar='FILE.html', help='one page with plots and pictures')
    add('--title', metavar='TEXT', help='of the report')
    add('--plots', metavar='DIR', help='the plots as PNG and PDF')
    of_b = " (B's)" * (name == 'compare')
    add('--matches', metavar='FILE.csv', help=f'the outcome of every object and detection{of_b}')
    add('--draw', metavar='DIR', help=f'a picture of every image with an error{of_b}')
    add('--labelme', metavar='DIR', help=f'a LabelMe file for every image with an error{of_b}')
    return parser


def _flag(option: str) -> str:
    return '--' + option.replace('_', '-')


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Parse the command line. ``options`` gets those of ``evaluate``, in the form that it takes."""
    parser = _Parser(
        prog='falsealarm', description='Miss rate, false alarm rate and mAP from files.'
    )
    parser.add_argument('--version', action='version', version=f'falsealarm {__version__}')
    commands = parser.add_subparsers(dest='command', required=True, metavar='COMMAND')
    _add_command(commands, 'eval', 'PRED', 'score one model', _EVAL_EXAMPLES)
    compare = _add_command(
        commands, 'compare', 'A B', 'say whether model B is better than A', _COMPARE_EXAMPLES
    )
    compare.add_argument('--fail-if-worse', action='store_true', help='exit with 1 if B is worse')

    words = list(sys.argv[1:] if argv is None else argv)
    args, rest = parser.parse_known_args(words)
    if unknown := [word for word in rest if word.startswith('-')]:
        args.error(f'unknown option {unknown[0]}; see falsealarm {args.command} --help')
    paths = _paths(args, [*args.paths, *rest], words)
    if len(paths) - args.models not in (0, 1):
        args.error(f'expected {args.models} or {args.models + 1} paths, found {len(paths)}')
    args.ground_truth, *args.predictions = [None, *paths][-1 - args.models :]
    args.options = {}
    for name, (kind, _, _) in DECLARATIONS.items():
        typed = getattr(args, name)
        try:
            args.options[name] = kind.from_words(typed) if typed and kind.from_words else typed
        except (ValueError, SyntaxError, TypeError, ZeroDivisionError, OverflowError):
            args.error(
                f'{_flag(name)}: expected something like {kind.example}, found {" ".join(typed)}'
            )
    return args


def _paths(args: argparse.Namespace, paths: list[str], words: list[str]) -> list[str]:
    """A flag that takes several words swallows the paths after it. Take those back."""
    lists = {
        name: own.kind.from_words is NAMES.from_words
        for name, own in DECLARATIONS.items()
        if own.kind.many
    }
    taken: list[str] = []
    for name, holds_names in {**lists, 'classes': True}.items():
        values = getattr(args, name) or []
        if holds_names and paths:  # A class may have the name of a folder.
            continue
        while (
            len(values) > 1
            and len(paths) + len(taken) <= args.models
            and os.path.exists(values[-1])
        ):
            taken.insert(0, values.pop())
    return sorted([*paths, *taken], key=words.index) if taken else paths
