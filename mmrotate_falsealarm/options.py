"""Each option of an evaluation, declared once. The hosts and the command use the same ones."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any, Dict, Mapping, NamedTuple, Union

from . import option_types as t
from .catalogue import LANGUAGES
from .files.attributes import Attributes
from .files.sheets import column_key
from .files.source import Encodings
from .messages import InputError, suggestion

Limit = Union[float, Dict[str, float], None]
BOX_PROPERTIES = ('size', 'aspect', 'angle')
BUILT_IN_BREAKDOWNS = (*BOX_PROPERTIES, 'density')


class Declaration(NamedTuple):
    option_type: t.OptionType
    group: str  # The heading in the command's help.
    help: str


def option(default: Any, option_type: t.OptionType, group: str, help: str) -> Any:
    return field(default=default, metadata={'declaration': Declaration(option_type, group, help)})


def _limit(option_type: t.OptionType, help: str) -> Any:
    example = f'{option_type.example} or ship={option_type.example}'
    return option(None, t.per_class(option_type, example, option_type), _LIMITS, help)


_SCORING, _PARTS, _LIMITS = 'scoring', 'what to score, and breakdowns', 'limits'
_ONE_SCORE_THR = t.number(
    "a number, 'best_f1', 'lowest_cost', 'target' or a dict (in --cfg-options, key by key: "
    'score_thr.ship=0.4)',
    math.isfinite,
    '0.3',
    'best_f1',
    'lowest_cost',
    'target',
)


@dataclass(frozen=True)
class Options:
    """Checked options, made by :func:`parse_options`. ``docs/options.md`` explains each."""

    iou_thrs: tuple[float, ...] = option(
        (0.5,), t.IOU_THRS, _SCORING, 'the IoU a match needs (0.5)'
    )
    score_thr: float | str | dict[str, float] | None = option(
        None,
        t.per_class(t.SCORE, '0.3, ship=0.4, best_f1, lowest_cost or target', _ONE_SCORE_THR),
        _SCORING,
        'the lowest score that is kept (keep all)',
    )
    miss_cost: Limit = option(
        None,
        t.per_class(t.COST, '10 or ship=10', t.COST),
        _SCORING,
        'how many false alarms a miss is worth',
    )
    class_iou_thrs: dict[str, float] | None = option(
        None, t.per_class(t.IOU, 'vehicle=0.35'), _SCORING, 'the IoU that some classes need'
    )
    protocol: str | None = option(
        None, t.one_of('coco', 'dota'), _SCORING, "score by a benchmark's own rules"
    )
    iou_type: str | None = option(
        None, t.one_of('bbox', 'segm'), _SCORING, 'score boxes, or masks (boxes, if there are any)'
    )
    max_dets: int = option(
        100, t.WHOLE_NUMBER, _SCORING, "COCO's cap on the detections of an image and class (100)"
    )
    eval_mode: str = option(
        '11points', t.one_of('11points', 'area'), _SCORING, 'how AP is computed (11points)'
    )
    matching: str = option(
        'voc', t.one_of('voc', 'coco'), _SCORING, 'the matching rule (voc, as in MMRotate)'
    )
    criterion: str | dict[str, str] = option(
        'iou',
        t.per_class(t.CRITERION, 'centre, distance:5 or scratch=cover:0.5', t.CRITERION),
        _SCORING,
        'when a detection fits an object (iou)',
    )
    ignore_duplicates: bool = option(
        False, t.FLAG, _SCORING, 'a further detection on a found object is no false alarm'
    )
    use_legacy_coordinate: bool = option(False, t.FLAG, _SCORING, "VOC's +1 pixel")
    merge_patches: bool = option(False, t.FLAG, _SCORING, 'join patches into whole scenes')
    iou_thr: float = option(
        0.1, t.SHARE._replace(example='0.1'), _SCORING, 'the NMS threshold of merging (0.1)'
    )
    level: str | None = option(
        None, t.one_of('image', 'scene'), _SCORING, 'also judge each image or scene as a whole'
    )
    gsd: float | str | None = option(
        None,
        t.number(
            "metres per pixel, or 'labels'", lambda x: 0 < x < math.inf, '10 or labels', 'labels'
        ),
        _SCORING,
        'metres per pixel, for false alarms per square kilometre',
    )

    only_images: tuple[str, ...] | None = option(
        None, t.NAMES_OR_FILE, _PARTS, 'score these images alone'
    )
    only_classes: tuple[str, ...] | None = option(
        None, t.NAMES_OR_FILE, _PARTS, 'score these classes alone'
    )
    ignore_classes: tuple[str, ...] = option(
        (), t.NAMES, _PARTS, 'classes whose objects are regions to ignore'
    )
    class_groups: dict[str, tuple[str, ...]] | None = option(
        None, t.GROUPS, _PARTS, 'score several classes as one'
    )
    scene_pattern: str | None = option(
        None, t.PATTERN, _PARTS, "a regular expression whose group names an image's scene"
    )
    attributes: Attributes | None = option(None, t.ATTRIBUTES, _PARTS, 'columns about each image')
    by: tuple[str, ...] = option(
        (),
        t.NAMES._replace(example='size,shore'),
        _PARTS,
        'break the figures down by size, aspect, angle, density or an attribute',
    )
    scale_ranges: tuple[tuple[float, float], ...] = option(
        (), t.RANGES, _PARTS, 'figures for ranges of size'
    )
    classwise: bool = option(False, t.FLAG, _PARTS, 'keys for each class too')

    max_miss_rate: Limit = _limit(t.SHARE, 'the highest miss rate allowed')
    max_false_alarm_rate: Limit = _limit(t.SHARE, 'the highest false alarm rate allowed')
    max_fppi: Limit = _limit(t.AMOUNT, 'the most false alarms per image')
    max_fp_per_km2: Limit = _limit(t.AMOUNT, 'the most false alarms per square kilometre')
    max_escape_rate: Limit = _limit(t.SHARE, 'the highest share of bad parts that may pass')
    max_overkill_rate: Limit = _limit(t.SHARE, 'the highest share of good parts that may fail')
    min_map: float | None = option(
        None, t.SHARE._replace(example='0.7'), _LIMITS, 'the lowest mAP allowed'
    )
    tolerance: float | None = option(
        None, t.SHARE._replace(example='0.02'), _LIMITS, 'in compare, how much worse B may be'
    )
    confidence: float | None = option(
        None,
        t.number('above 0.5 and below 1, such as 0.95', lambda x: 0.5 < x < 1, '0.95'),
        _LIMITS,
        'the upper bounds at this confidence must meet the limits',
    )

    trust_inputs: bool = option(False, t.FLAG, 'reading', 'score even what looks like a misread')
    name: tuple[str, ...] | None = option(
        None, t.MODEL_NAMES, 'writing', 'of the model, in tables, figures and the JSON'
    )
    dataset: str | None = option(None, t.TITLE, 'writing', 'the name of the data set, likewise')
    lang: str = option('en', t.one_of(*LANGUAGES), 'writing', 'of the report and tables (en)')

    # What a host's proposal_nums says beside max_dets: further caps for recall, and that of mAP.
    recall_caps: tuple[int, ...] = ()
    map_cap: int | None = None

    @property
    def limits(self) -> dict[str, float | dict[str, float]]:
        """The limits that are set, by the name of the rate."""
        names = DECLARATIONS.keys() - {'max_dets'}
        given = {k[4:]: v for k, v in vars(self).items() if k in names and k.startswith('max_')}
        return {rate: limit for rate, limit in given.items() if limit not in (None, {})}

    @property
    def has_requirements(self) -> bool:
        return bool(self.limits) or self.min_map is not None

    @property
    def criteria(self) -> set[str]:
        """The kinds of criterion that may be in use."""
        given = self.criterion if isinstance(self.criterion, dict) else {'*': self.criterion}
        return {t.split_criterion(text)[0] for text in {'*': 'iou', **given}.values()}

    @property
    def columns(self) -> list[str]:
        """The names of the attributes."""
        return list(self.attributes.columns) if self.attributes else []


def declarations(declaring: type) -> dict[str, Declaration]:
    return {
        entry.name: entry.metadata['declaration'] for entry in fields(declaring) if entry.metadata
    }


DECLARATIONS = declarations(Options)

_PLAIN_IOU = {'criterion': 'iou', 'ignore_duplicates': False}
_PROTOCOLS: dict[str, dict[str, Any]] = {  # The options that each one settles.
    'dota': {'eval_mode': '11points', 'matching': 'voc', **_PLAIN_IOU},
    'coco': {
        'iou_thrs': t.COCO_IOU_THRS,
        'class_iou_thrs': None,
        'eval_mode': '101points',
        'matching': 'coco',
        'use_legacy_coordinate': False,
        **_PLAIN_IOU,
    },
}


def checked_values(given: Mapping[str, Any], declared: Mapping[str, Declaration]) -> dict[str, Any]:
    """Less those that are None, which stands for the default."""
    for name in given:
        if name not in declared:
            raise InputError(f'unknown option {name!r}{suggestion(name, list(declared))}')
    return {k: declared[k].option_type.check(k, v) for k, v in given.items() if v is not None}


def parse_options(
    given: Mapping[str, Any], encoding: Encodings = 'utf-8', compares: bool = False
) -> Options:
    """Check options as a user wrote them, and read the files that they name."""
    checked = checked_values(given, DECLARATIONS)
    if 'tolerance' in checked and not compares:
        raise InputError('tolerance is for compare. For one model, set limits such as min_map.')
    if len(checked.get('name', ())) > 1 and not compares:
        raise InputError(f'name must be one name, found {given["name"]!r}')
    for name, value in checked.items():
        if (load := DECLARATIONS[name].option_type.load) and isinstance(value, str):
            checked[name] = load(value, encoding)
    options = Options(**_under_protocol(checked))
    _check_together(options, checked)
    return replace(options, by=tuple(dict.fromkeys(_breakdown(k, options) for k in options.by)))


def contradictions(given: Mapping[str, Any], protocol: str) -> list[str]:
    """The options that are set to something else than a protocol settles."""
    stated = {name: value for name, value in given.items() if value is not None}
    if 'iou_thrs' in stated:
        stated['iou_thrs'] = tuple(round(thr, 6) for thr in stated['iou_thrs'])
    return [
        name for name, value in _PROTOCOLS[protocol].items() if stated.get(name, value) != value
    ]


def settled_by(protocol: str | None) -> Mapping[str, Any]:
    return _PROTOCOLS[protocol] if protocol else {}


def _under_protocol(given: dict[str, Any]) -> dict[str, Any]:
    if (protocol := given.get('protocol')) is None:
        return given
    for name in contradictions(given, protocol):
        raise InputError(
            f'{name}={given[name]!r} contradicts protocol={protocol!r}, which settles it. '
            'Remove the option, or set protocol to None.'
        )
    return {**given, **_PROTOCOLS[protocol]}


def check_fit_for_masks(options: Options) -> None:
    unfit = {
        'merge_patches': options.merge_patches,
        'use_legacy_coordinate': options.use_legacy_coordinate,
        "protocol='dota'": options.protocol == 'dota',
        "by='aspect' or 'angle'": {'aspect', 'angle'} & set(options.by) - set(options.columns),
    }
    for name in filter(unfit.get, unfit):
        raise InputError(f"{name} is for boxes, not masks: remove it, or set iou_type to 'bbox'")


def _check_together(options: Options, given: Mapping[str, Any]) -> None:
    limits = options.limits
    if options.iou_type == 'segm':
        check_fit_for_masks(options)
    if 'iou_thr' in given and not options.merge_patches:
        raise InputError(
            'iou_thr is the NMS threshold of merge_patches, which is off. For the IoU that a match '
            'needs, set iou_thrs.'
        )
    if 'max_dets' in given and options.protocol != 'coco':
        raise InputError("max_dets is the cap of COCO's figures: set protocol to 'coco'")
    if options.class_iou_thrs and len(options.iou_thrs) > 1:
        raise InputError('class_iou_thrs overrides a single iou_thrs, but several are given')
    if 'iou' not in options.criteria and (options.iou_thrs != (0.5,) or options.class_iou_thrs):
        raise InputError('an IoU threshold is set, but the criterion does not use IoU')
    set_one = 'set max_miss_rate or another max_ option'
    if options.confidence and not limits:
        raise InputError(f'confidence applies to a limit: {set_one}')
    if options.score_thr == 'target' and not limits:
        raise InputError(f"score_thr='target' is the threshold that meets the limits: {set_one}")
    if options.score_thr == 'lowest_cost' and options.miss_cost is None:
        raise InputError(
            "score_thr='lowest_cost' needs miss_cost, the false alarms a miss is worth"
        )
    if {'escape_rate', 'overkill_rate'} & set(limits) and not options.level:
        raise InputError(
            'max_escape_rate and max_overkill_rate judge whole parts: '
            "set level to 'image' or 'scene'"
        )
    if 'fp_per_km2' in limits and not (options.gsd or 'gsd' in options.columns):
        raise InputError(
            'max_fp_per_km2 needs the area: set gsd, or give attributes with a gsd column'
        )


def _breakdown(name: str, options: Options) -> str:
    """A name in ``by``, spelled as its column is. A column comes before a built-in of its name."""
    known = [*options.columns, *BUILT_IN_BREAKDOWNS]
    for column in known:
        if column_key(column) == column_key(name):
            return column
    raise InputError(f'by: {name!r} is not a column of attributes{suggestion(name, known)}')
