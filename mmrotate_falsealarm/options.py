"""Each option of an evaluation, declared once. The hosts and the command use the same ones."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, Callable, Dict, Mapping, NamedTuple, Sequence, Union

from . import option_types as t
from .catalogue import LANGUAGES
from .files.attributes import Attributes, attributes_from_dict, read_attributes
from .files.sheets import column_key
from .files.source import Encodings, read_lines
from .files.zones import Zones, read_zones, zones_from_list
from .messages import InputError, some, suggestion

Limit = Union[float, Dict[str, float], None]
BOX_PROPERTIES = ('size', 'aspect', 'angle', 'box_width', 'box_height')


class Declaration(NamedTuple):
    option_type: t.OptionType
    group: str  # The heading in the command's help.
    help: str


class Gate(NamedTuple):
    """What ``agree`` asks for."""

    max_changed: float
    confidence: float | None


def option(group: str, default: Any, option_type: t.OptionType, help: str) -> Any:
    return field(default=default, metadata={'declaration': Declaration(option_type, group, help)})


def _limit(option_type: t.OptionType, help: str) -> Any:
    example = f'{option_type.example} or ship={option_type.example}'
    return _gate(None, t.per_class(option_type, example, option_type), help)


_scoring, _part = partial(option, 'scoring'), partial(option, 'what to score, and breakdowns')
_gate, _writing = partial(option, 'limits'), partial(option, 'writing')
_video = partial(option, 'video')
_GSD = t.number(
    "metres per pixel, or 'labels'", lambda x: 0 < x < math.inf, '10 or labels', 'labels'
)
_CONFIDENCE = t.number('above 0.5 and below 1, such as 0.95', lambda x: 0.5 < x < 1, '0.95')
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

    iou_thrs: tuple[float, ...] = _scoring((0.5,), t.IOU_THRS, 'the IoU a match needs (0.5)')
    score_thr: float | str | dict[str, float] | None = _scoring(
        None,
        t.per_class(t.SCORE, '0.3, ship=0.4, best_f1, lowest_cost or target', _ONE_SCORE_THR),
        'the lowest score that is kept (keep all)',
    )
    miss_cost: Limit = _scoring(
        None, t.per_class(t.COST, '10 or ship=10', t.COST), 'how many false alarms a miss is worth'
    )
    class_iou_thrs: dict[str, float] | None = _scoring(
        None, t.per_class(t.IOU, 'vehicle=0.35'), 'the IoU that some classes need'
    )
    protocol: str | None = _scoring(
        None, t.one_of('coco', 'dota'), "score by a benchmark's own rules"
    )
    iou_type: str | None = _scoring(
        None, t.one_of('bbox', 'segm'), 'score boxes, or masks (boxes, if there are any)'
    )
    max_dets: int = _scoring(
        100, t.WHOLE_NUMBER, "COCO's cap on the detections of an image and class (100)"
    )
    eval_mode: str = _scoring(
        '11points', t.one_of('11points', 'area'), 'how AP is computed (11points)'
    )
    matching: str = _scoring(
        'voc', t.one_of('voc', 'coco'), 'the matching rule (voc, as in MMRotate)'
    )
    criterion: str | dict[str, str] = _scoring(
        'iou',
        t.per_class(t.CRITERION, 'centre, distance:5 or scratch=cover:0.5', t.CRITERION),
        'when a detection fits an object (iou)',
    )
    ignore_duplicates: bool = _scoring(
        False, t.FLAG, 'a further detection on a found object is no false alarm'
    )
    use_legacy_coordinate: bool = _scoring(False, t.FLAG, "VOC's +1 pixel")
    merge_patches: bool = _scoring(False, t.FLAG, 'join patches into whole scenes')
    iou_thr: float = _scoring(
        0.1, t.SHARE._replace(example='0.1'), 'the NMS threshold of merging (0.1)'
    )
    level: str | None = _scoring(
        None, t.one_of('image', 'scene', 'event'), 'also judge whole images, scenes or events'
    )
    gsd: float | str | None = _scoring(
        None, _GSD, 'metres per pixel, for false alarms per square kilometre'
    )

    fps: float | None = _video(None, t.FPS, 'frames a second (as the files say)')
    confirm: str = _video('1/1', t.CONFIRM, 'M of the last N frames must have a detection (1/1)')
    cooldown: float = _video(10.0, t.SECONDS, 'seconds until a source raises another alarm (10)')
    deadline: float | None = _video(None, t.SECONDS, 'seconds within which an event must be found')
    frame_step: int | None = _video(
        None, t.WHOLE_NUMBER._replace(example='5'), 'only every Nth frame was scored or labelled'
    )

    only_images: tuple[str, ...] | None = _part(None, t.NAMES_OR_FILE, 'score these images alone')
    only_classes: tuple[str, ...] | None = _part(None, t.NAMES_OR_FILE, 'score these classes alone')
    ignore_classes: tuple[str, ...] = _part(
        (), t.NAMES, 'classes whose objects are regions to ignore'
    )
    ignore_where: tuple[str, ...] = _part((), t.CONDITIONS, 'ignore the objects that meet one')
    only_within: Zones | None = _part(None, t.ZONES, 'polygons inside which things count')
    ignore_within: Zones | None = _part(None, t.ZONES, 'polygons inside which nothing counts')
    class_groups: dict[str, tuple[str, ...]] | None = _part(
        None, t.GROUPS, 'score several classes as one'
    )
    scene_pattern: str | None = _part(
        None, t.PATTERN, "a regular expression whose group names an image's scene"
    )
    attributes: Attributes | None = _part(None, t.ATTRIBUTES, 'columns about each image')
    by: tuple[str, ...] = _part(
        (),
        t.NAMES._replace(example='size,shore'),
        'break the figures down by size, aspect, angle, density or a column',
    )
    scale_ranges: tuple[tuple[float, float], ...] = _part(
        (), t.RANGES, 'figures for ranges of size'
    )
    classwise: bool = _part(False, t.FLAG, 'keys for each class too')

    max_miss_rate: Limit = _limit(t.SHARE, 'the highest miss rate allowed')
    max_false_alarm_rate: Limit = _limit(t.SHARE, 'the highest false alarm rate allowed')
    max_fppi: Limit = _limit(t.AMOUNT, 'the most false alarms per image')
    max_fp_per_km2: Limit = _limit(t.AMOUNT, 'the most false alarms per square kilometre')
    max_escape_rate: Limit = _limit(t.SHARE, 'the highest share of bad parts that may pass')
    max_overkill_rate: Limit = _limit(t.SHARE, 'the highest share of good parts that may fail')
    max_event_miss_rate: Limit = _limit(t.SHARE, 'the highest share of events that may be missed')
    max_false_alarms_per_hour: Limit = _limit(t.AMOUNT, 'the most raised false alarms an hour')
    min_map: float | None = _gate(None, t.SHARE._replace(example='0.7'), 'the lowest mAP allowed')
    tolerance: float | None = _gate(
        None, t.SHARE._replace(example='0.02'), 'in compare, how much worse B may be'
    )
    confidence: float | None = _gate(
        None, _CONFIDENCE, 'the upper bounds at this confidence must meet the limits'
    )

    trust_inputs: bool = option('reading', False, t.FLAG, 'score even what looks like a misread')
    name: tuple[str, ...] | None = _writing(
        None, t.MODEL_NAMES, 'of the model, in tables, figures and the JSON'
    )
    dataset: str | None = _writing(None, t.TITLE, 'the name of the data set, likewise')
    lang: str = _writing('en', t.one_of(*LANGUAGES), 'of the report and tables (en)')

    # What a host's proposal_nums says beside max_dets: further caps for recall, and that of mAP.
    recall_caps: tuple[int, ...] = ()
    map_cap: int | None = None
    given: frozenset[str] = field(default=frozenset(), compare=False)  # Those that the user set.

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

    @property
    def zones(self) -> dict[str, Zones]:
        """Those that are set, by their option."""
        return {name: zones for name in ZONE_OPTIONS if (zones := getattr(self, name))}

    @property
    def named_columns(self) -> set[str]:
        """Of the objects, as far as they are not among the attributes, and as they were typed."""
        keys = (key for limit in self.limits.values() if isinstance(limit, dict) for key in limit)
        names = {*self.by, *(key.partition(':')[0] for key in keys if ':' in key)}
        of_images = set(map(column_key, self.columns))
        tested = {t.split_condition(condition)[0] for condition in self.ignore_where}
        return tested | {name for name in names if column_key(name) not in of_images}

    def measures(self, *properties: str) -> bool:
        """Whether an option names one of these properties of a box."""
        return bool(set(map(column_key, self.named_columns)) & set(map(column_key, properties)))


def declarations(declaring: type) -> dict[str, Declaration]:
    return {
        entry.name: entry.metadata['declaration'] for entry in fields(declaring) if entry.metadata
    }


DECLARATIONS = declarations(Options)
_TO_AGREE = """score_thr confidence iou_thrs class_iou_thrs iou_type matching criterion only_images
only_classes class_groups scene_pattern attributes"""
AGREEMENT_OPTIONS = {
    'max_changed': Declaration(
        t.SHARE._replace(example='0.01'), 'limits', 'the highest share that may change (0.01)'
    ),
    **{name: DECLARATIONS[name] for name in _TO_AGREE.split()},
}
ZONE_OPTIONS = ('only_within', 'ignore_within')
# Those that may name a file, and its reader.
FILE_OPTIONS: dict[str, Callable[[str, Encodings], Any]] = {
    'only_images': read_lines,
    'only_classes': read_lines,
    'attributes': read_attributes,
    **dict.fromkeys(ZONE_OPTIONS, read_zones),
}

_OF_EVENTS = 'confirm', 'cooldown', 'deadline', 'max_event_miss_rate', 'max_false_alarms_per_hour'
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
    for name in FILE_OPTIONS:
        if isinstance(value := checked.get(name), str):
            checked[name] = FILE_OPTIONS[name](value, encoding)
    if isinstance(checked.get('attributes'), Mapping):
        checked['attributes'] = attributes_from_dict(checked['attributes'])
    for name in ZONE_OPTIONS:
        if name in checked and not isinstance(checked[name], Zones):
            checked[name] = zones_from_list(name, checked[name])
    options = Options(**_under_protocol(checked), given=frozenset(checked))
    _check_together(options)
    return options


def parse_agreement(
    given: Mapping[str, Any], encoding: Encodings = 'utf-8'
) -> tuple[Options, Gate]:
    """The options of ``agree``."""
    rest = checked_values(given, AGREEMENT_OPTIONS)
    gate = Gate(rest.pop('max_changed', 0.01), rest.pop('confidence', None))
    if isinstance(rest.get('score_thr'), str) or len(rest.get('iou_thrs', ())) > 1:
        raise InputError('agree takes one IoU threshold, and numbers as score_thr')
    return parse_options({name: given[name] for name in rest}, encoding), gate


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
    if names := contradictions(given, protocol):
        raise InputError(
            f'{names[0]}={given[names[0]]!r} contradicts protocol={protocol!r}, which settles it. '
            'Remove the option, or set protocol to None.'
        )
    return {**given, **_PROTOCOLS[protocol]}


def check_fit_for_masks(options: Options) -> None:
    unfit = {
        'merge_patches': options.merge_patches,
        'use_legacy_coordinate': options.use_legacy_coordinate,
        "protocol='dota'": options.protocol == 'dota',
        "by='aspect' or 'angle'": options.measures('aspect', 'angle'),
    }
    if name := next(filter(unfit.get, unfit), None):
        raise InputError(f"{name} is for boxes, not masks: remove it, or set iou_type to 'bbox'")


def _check_together(options: Options) -> None:
    limits, given = options.limits, options.given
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
    if {'escape_rate', 'overkill_rate'} & set(limits) and options.level not in ('image', 'scene'):
        raise InputError(
            'max_escape_rate and max_overkill_rate judge whole parts: '
            "set level to 'image' or 'scene'"
        )
    if (unused := given.intersection(_OF_EVENTS)) and options.level != 'event':
        raise InputError(f"{min(unused)} is about events: set level to 'event' (--level event)")


def model_names(options: Options, defaults: Sequence[str]) -> list[str]:
    """The option ``name`` is a list, or has commas between the names."""
    given = options.name or defaults
    names = list(given) if len(given) > 1 else [name.strip() for name in given[0].split(',')]
    if not len(set(names)) == len(names) == len(defaults):
        raise InputError(f'expected {len(defaults)} different names of models, found {some(names)}')
    return names


def check_all_labels_kept(options: Options, are_edited: bool, has_masks: bool = False) -> None:
    if are_edited and (has_masks or options.iou_type == 'segm'):
        raise InputError("labels are written for boxes: set iou_type to 'bbox' for them")
    if are_edited and (options.ignore_where or options.zones):
        raise InputError(
            'the files would mark the objects that ignore_where or a zone ignores, and mend would '
            'keep those marks. Write them in a run without these options.'
        )
    if options.only_classes or options.class_groups or options.ignore_classes:
        raise InputError(
            'the files would lack the objects that only_classes, class_groups or '
            'ignore_classes change. Write them in a run without these options.'
        )
