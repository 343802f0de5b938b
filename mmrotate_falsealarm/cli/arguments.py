"""The command line's grammar and help. It imports nothing slow."""

from __future__ import annotations

import argparse
import sys
from typing import Any, NoReturn, Sequence

from .. import __version__
from ..catalogue import LANGUAGES
from ..files.patterns import is_input
from ..messages import printable
from ..option_types import NAMES
from ..options import AGREEMENT_OPTIONS, DECLARATIONS, FILE_OPTIONS, Declaration
from ..reading_flags import READING_FLAGS, ReadingFlags, parse_flags
from .names import default_names, split_name
from .outputs import OUTPUTS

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
  falsealarm compare val/labelTxt base=run1/ ours=run2/ small=run3/ --plots plots

exit status: 0 done, 1 B is worse or misses a limit, 2 bad input or usage, 3 any other failure
"""
_DECLARED = {**DECLARATIONS, **READING_FLAGS, **AGREEMENT_OPTIONS}
_OF_LABELS = ('split', 'unlabelled', 'ignore_difficult', 'as_in_training', 'frame_offset')
_FORCE = 'replace output files that someone has changed'
_MOST_USED = (
    *('score_thr', 'iou_thrs', 'protocol', 'by'),
    *('max_miss_rate', 'max_false_alarm_rate', 'confidence'),
    *('classes', 'images', 'json', 'report', 'verbose', 'help_all'),
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def _add_command(
    commands: Any, name: str, paths: str, summary: str, examples: str, shows_all: bool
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
    groups: dict[str, Any] = {'': parser}

    def add(title: str, option: str, **how: Any) -> None:
        if not shows_all:
            title, how['help'] = '', how['help'] if option in _MOST_USED else argparse.SUPPRESS
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        groups[title].add_argument(_flag(option), **how)

    add('', 'help_all', action='help', help='show every flag')
    for option, declared in {**DECLARATIONS, **READING_FLAGS}.items():
        add(declared.group, option, **_as_argument(declared))
    for option, output in OUTPUTS.items():
        add('writing', option, metavar=output.metavar, help=output.help)
    add(
        'writing',
        'verbose',
        action='store_true',
        help='also print definitions, and how files were read',
    )
    add('writing', 'force', action='store_true', help=_FORCE)
    add('writing', 'title', metavar='TEXT', help='of the report')
    add('writing', 'patch_size', type=int, default=1024, metavar='N', help='of the patches (1024)')
    add('writing', 'rotation_shapes', action='store_true', help="X-AnyLabeling's, in --labelme")
    return parser


def _as_argument(declared: Declaration) -> dict[str, Any]:
    option_type, _, text = declared
    if not option_type.from_words:
        return {'action': 'store_true', 'default': None, 'help': text}
    words: dict[str, Any] = {'nargs': '+', 'action': 'extend'} if option_type.many else {'nargs': 1}
    if '|' in option_type.example:  # A choice.
        return {**words, 'metavar': option_type.example, 'help': text}
    return {**words, 'metavar': 'X', 'help': f'{text}, such as {option_type.example}'}


def _flag(option: str) -> str:
    return '--' + option.replace('_', '-')


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Parse the command line. ``options`` and ``reading`` get the values that Python takes."""
    parser = _Parser(
        prog='falsealarm', description='Miss rate, false alarm rate and mAP from files.'
    )
    parser.add_argument('--version', action='version', version=f'falsealarm {__version__}')
    commands = parser.add_subparsers(dest='command', required=True, metavar='COMMAND')
    words = list(sys.argv[1:] if argv is None else argv)
    shows_all = '--help-all' in words
    _add_command(commands, 'eval', 'PRED', 'score one model', _EVAL_EXAMPLES, shows_all)
    summary = 'say whether model B, and each after it, is better than A'
    compare = _add_command(commands, 'compare', 'A B', summary, _COMPARE_EXAMPLES, shows_all)
    text = 'exit with 1 if B is worse, or if nothing can tell'
    compare.add_argument('--fail-if-worse', action='store_true', help=text)

    _add_agree(commands)
    _add_many_runs(commands)
    _add_mend(commands)
    _add_verify(commands)

    args, rest = parser.parse_known_args(words)
    if unknown := [word for word in rest if word.startswith('-')]:
        more = '--help-all' if args.command in ('eval', 'compare') else '--help'
        args.error(f'unknown option {unknown[0]}; see falsealarm {args.command} {more}')
    if args.command == 'verify':
        return args
    if args.command in ('table', 'history'):
        return _with_runs(args, rest, words)
    if args.command == 'agree':
        if len(paths := _paths(args, [*args.paths, *rest], words)) != 2:
            args.error(f'expected two paths, found {len(paths)}')
        args.predictions = paths
    elif args.command != 'mend':
        _settle_paths(args, _paths(args, [*args.paths, *rest], words))
    elif rest:
        args.error(f'expected three paths, and found {rest[0]} too')
    for name, (option_type, _, _) in _DECLARED.items():
        try:
            if (typed := vars(args).setdefault(name, None)) and option_type.from_words:
                setattr(args, name, option_type.from_words(typed))
        except (ValueError, SyntaxError, TypeError, ZeroDivisionError, OverflowError):
            expected = f'expected something like {option_type.example}'
            args.error(f'{_flag(name)}: {expected}, found {" ".join(typed)}')
    args.options = {name: getattr(args, name) for name in DECLARATIONS}
    args.reading = {name: getattr(args, name) for name in READING_FLAGS}
    return args


def flags_of(args: argparse.Namespace) -> ReadingFlags:
    """``INPUT=`` may name any file that the command reads."""
    named = [args.options[name] for name in FILE_OPTIONS]
    return parse_flags(
        args.reading, [getattr(args, 'ground_truth', None), *args.predictions, *named]
    )


def _with_runs(args: argparse.Namespace, rest: list[str], words: list[str]) -> argparse.Namespace:
    figures, paths = getattr(args, 'figures', None) or [], [*args.paths, *rest]
    while figures[1:] and is_input(split_name(figures[-1])[1]):  # The flag has swallowed it.
        paths.append(figures.pop())
    if not paths:
        args.error('expected one or more runs')
    args.paths = list(map(split_name, sorted(paths, key=words.index)))
    return args


def _settle_paths(args: argparse.Namespace, paths: list[str]) -> None:
    if len(paths) < args.models or (args.command == 'eval' and len(paths) > 2):
        more = 'or 2' if args.command == 'eval' else 'or more'
        hint = '. Put an input with a * in quotes' if len(paths) > 2 else ''
        args.error(f'expected {args.models} {more} paths, found {len(paths)}{hint}')
    is_model = split_name(paths[0])[0] or all(
        p.lower().endswith(('.pkl', '.pickle')) for p in paths
    )
    has_labels = len(paths) > args.models and not (is_model and args.command == 'compare')
    args.ground_truth = paths.pop(0) if has_labels else None
    args.typed_names, args.predictions = map(list, zip(*map(split_name, paths)))
    defaults = default_names(args.predictions)
    args.names = [typed or default for typed, default in zip(args.typed_names, defaults)]


def _add_agree(commands: Any) -> None:
    summary = "say whether an export's results B are those of its model, A. It needs no labels"
    usage = 'falsealarm agree A B [options]'
    parser = commands.add_parser(
        'agree', usage=usage, help=summary, description=summary, allow_abbrev=False
    )
    parser.add_argument('paths', nargs='*', help=argparse.SUPPRESS)
    for name, declared in {**AGREEMENT_OPTIONS, **READING_FLAGS}.items():
        if name not in _OF_LABELS:
            parser.add_argument(_flag(name), **_as_argument(declared))
    parser.add_argument('--json', metavar='FILE.json', help=OUTPUTS['json'].help)
    parser.add_argument('--verbose', action='store_true', help='also print how files were read')
    parser.set_defaults(error=parser.error, models=1)


def _add_verify(commands: Any) -> None:
    summary = "check that a record's inputs are unchanged, and give its figures"
    parser = commands.add_parser('verify', help=summary, description=summary, allow_abbrev=False)
    parser.add_argument('record', metavar='RECORD', help='a report, or a --json file')
    text = 'its inputs, or a folder with them, if they are not beside it'
    parser.add_argument('inputs', nargs='*', metavar='[NAME=]INPUT', help=text)
    parser.set_defaults(error=parser.error)


def _add_mend(commands: Any) -> None:
    summary = 'bring the edits in a --labelme folder into a new set of your labels'
    parser = commands.add_parser('mend', help=summary, description=summary, allow_abbrev=False)
    parser.add_argument('labels', metavar='GT', help='DOTA, YOLO, COCO, VOC or LabelMe labels')
    parser.add_argument('corrections', metavar='CORRECTIONS', help='the folder of --labelme')
    parser.add_argument('out', metavar='OUT', help='a new folder')
    for name in ('classes', 'format', 'encoding', 'split', 'angles'):
        parser.add_argument(_flag(name), **_as_argument(READING_FLAGS[name]))
    parser.set_defaults(error=parser.error)


def _add_many_runs(commands: Any) -> None:
    runs = {
        'table': ("build a paper's table from saved runs", '--json files, or folders of tests'),
        'history': ('show the rates by epoch', 'the folders of trainings, or their JSON logs'),
    }
    for name, (summary, paths) in runs.items():
        parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        parser.add_argument('paths', nargs='*', metavar='[NAME=]RUN', help=paths)
        parser.add_argument('--table', metavar=OUTPUTS['table'].metavar, help='write the table')
        parser.add_argument('--force', action='store_true', help=_FORCE)
        parser.add_argument('--lang', choices=LANGUAGES, default='en', help='of the files (en)')
        parser.set_defaults(error=parser.error)
        if name == 'table':
            layouts, text = ('datasets', 'classes'), 'what the columns are (datasets)'
            parser.add_argument('--layout', choices=layouts, default=layouts[0], help=text)
            text = 'the columns, such as mAP miss_rate f1; with --layout classes, a table each'
            parser.add_argument('--figures', nargs='+', action='extend', metavar='KEY', help=text)
            text = 'rows from the literature, and further columns such as backbone'
            parser.add_argument('--quoted', metavar='FILE.csv', help=text)
            parser.add_argument('--encoding', default='utf-8', help='of that file (utf-8)')
            parser.add_argument('--percent', action='store_true', help='AP as 75.87')
        else:
            parser.add_argument('--plots', metavar='DIR', help='the plot as PNG and PDF')


def _paths(args: argparse.Namespace, paths: list[str], words: list[str]) -> list[str]:
    """A flag that takes several words swallows the paths after it. Take those back."""
    taken: list[str] = []
    for name, (option_type, _, _) in _DECLARED.items():
        holds_names = name == 'classes' or option_type.from_words is NAMES.from_words
        if not option_type.many or (holds_names and paths):  # A class may be named as a folder is.
            continue
        values = getattr(args, name, None) or []
        is_open = args.command == 'compare' and not paths  # Then it may have taken any number.
        while (
            values[1:]
            and (is_open or len(paths) + len(taken) <= args.models)
            and is_input(split_name(values[-1])[1])
        ):
            taken.insert(0, values.pop())
    return sorted([*paths, *taken], key=words.index) if taken else paths
