"""The command line's grammar and help. It imports nothing slow."""

from __future__ import annotations

import argparse
import ast
import os
import re
from typing import Any, Sequence

from . import __version__

_EXAMPLES = """\
examples:
  falsealarm eval val/labelTxt Task1_results.zip --score-thr 0.3
  falsealarm eval results.pkl --classes dota-v1.0 --report report.html
  falsealarm eval val/labelTxt patch_results/ --merge-patches --ignore-difficult
  falsealarm eval labels/val runs/obb/predict/labels --classes data.yaml
  falsealarm eval test.json results.bbox.json --max-miss-rate 0.15 --max-false-alarm-rate 0.2

exit status: 0 done, 1 a limit cannot be met, 2 bad input or usage
"""
_LISTS = ('classes', 'iou_thrs', 'score_thr', 'class_iou_thrs', 'scale_ranges')


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='falsealarm',
        usage='falsealarm eval [GT] PRED [options]',
        description=(
            'Miss rate, false alarm rate and mAP from result files.\n\n'
            '  GT    a DOTA labelTxt folder, YOLO-OBB labels or COCO JSON\n'
            '        (not needed with a pickle that holds its ground truth)\n'
            '  PRED  Task1_*.txt or Task2_*.txt in a folder or zip, a .bbox.json,\n'
            '        YOLO-OBB text with scores, or a results.pkl'
        ),
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # Else --iou-thr could be taken for --iou-thrs.
    )
    parser.add_argument('words', nargs='*', help=argparse.SUPPRESS)
    parser.add_argument('--version', action='version', version=f'falsealarm {__version__}')
    many: dict[str, Any] = {'nargs': '+', 'action': 'extend'}

    add = parser.add_argument_group('scoring').add_argument
    add('--iou-thrs', **many, metavar='IOU', help='the IoU a match needs: one or more (0.5)')
    add('--score-thr', **many, metavar='THR', help='0.3, or ship=0.4 for a class (keep all)')
    add('--class-iou-thrs', **many, metavar='CLASS=IOU', help='such as vehicle=0.35')
    add('--scale-ranges', **many, metavar='LOW,HIGH', help='size ranges, such as 0,32 32,96')
    add('--eval-mode', choices=['11points', 'area'], help='how AP is computed (11points)')
    add('--matching', choices=['voc', 'coco'], help='the matching rule (voc, as in MMRotate)')
    add('--classwise', action='store_true', help='per-class keys in the JSON metrics')
    add('--use-legacy-coordinate', action='store_true', help="VOC's +1 pixel")
    add('--merge-patches', action='store_true', help='join patches into whole scenes')
    add('--iou-thr', type=float, metavar='IOU', help='the NMS threshold of merging (0.1)')

    add = parser.add_argument_group('choosing a score threshold').add_argument
    add('--max-miss-rate', type=float, metavar='RATE', help='such as 0.15')
    add('--max-false-alarm-rate', type=float, metavar='RATE', help='such as 0.2')
    add('--max-fppi', type=float, metavar='N', help='false alarms per image')
    add('--confidence', type=float, metavar='P', help='meet the limits at, say, 0.95')

    add = parser.add_argument_group('reading').add_argument
    add('--classes', **many, metavar='NAME', help='in label order; or a data.yaml, or dota-v1.0')
    add('--images', metavar='DIR', help='for the sizes of YOLO images and crops in the report')
    add('--image-list', metavar='FILE', help='the order of the images in a 0.3.4 pickle')
    add('--unlabelled', choices=['skip', 'background'], help='for images without labels')
    add('--ignore-difficult', action='store_true', help='as the DOTA v1.0 benchmark does')
    add('--encoding', default='utf-8', help='of the text files (utf-8)')

    add = parser.add_argument_group('writing').add_argument
    add('--json', metavar='FILE', help='all figures; - is standard output')
    add('--errors', metavar='FILE.csv', help='every false alarm and miss, with its cause')
    add('--report', metavar='FILE.html', help='one page with plots and crops')
    add('--plots', metavar='DIR', help='the plots as PNG and PDF')
    return parser


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Parse the command line, with the options of ``evaluate`` in the form that it takes."""
    parser = _parser()
    args = parser.parse_intermixed_args(argv)
    if args.words[:1] != ['eval']:
        parser.error('the command is: falsealarm eval [GT] PRED; see falsealarm --help')
    paths = args.words[1:]
    for values in (getattr(args, name) or [] for name in _LISTS if not args.words[1:]):
        while len(values) > 1 and os.path.exists(values[-1]):  # A list took the paths after it.
            paths.insert(0, values.pop())
    if len(paths) not in (1, 2):
        parser.error(f'expected [GT] PRED, found {len(paths)} paths')
    args.ground_truth, args.predictions = [None, *paths][-2:]
    for name, parse, example in (
        ('iou_thrs', _numbers, '0.5 0.75'),
        ('score_thr', _thresholds, '0.3 or ship=0.4'),
        ('class_iou_thrs', _thresholds, 'ship=0.5'),
        ('scale_ranges', _ranges, '0,32 32,96'),
    ):
        if words := getattr(args, name):
            try:
                setattr(args, name, parse(words))
            except (ValueError, SyntaxError, TypeError):
                flag = '--' + name.replace('_', '-')
                parser.error(f'{flag}: expected something like {example}, found {" ".join(words)}')
    return args


def _numbers(words: list[str]) -> list[float]:
    return [float(word) for word in re.findall(r'[^\s,:()\[\]]+', ' '.join(words))]


def _ranges(words: list[str]) -> list[tuple[float, float]]:
    ends = _numbers([word.replace('-', ',') for word in words])
    if len(ends) % 2 or not ends:
        raise ValueError
    return list(zip(ends[::2], ends[1::2]))


def _thresholds(words: list[str]) -> float | dict[str, float]:
    """``0.3``, ``ship=0.4``, both, or the dict that the table prints."""
    if words[0].lstrip().startswith('{'):
        return ast.literal_eval(' '.join(words).strip())
    parts = [part.rpartition('=') for word in words for part in word.split(',') if part]
    values = {name.strip() or '*': float(value) for name, _, value in parts}
    if len(values) < len(parts) or not values:
        raise ValueError
    return values['*'] if list(values) == ['*'] else values
