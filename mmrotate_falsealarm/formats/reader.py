"""What a reader is told, and what it returns, in the same shape whatever the format."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from ..data.names import class_key
from ..data.sides import Side
from ..files.sheets import column_key
from ..files.source import File, Source
from ..messages import InputError, Note
from ..options import Options

LABELS, RESULTS, EITHER = 'labels', 'results', 'either'


@dataclass(frozen=True)
class Reading:
    """What the user, and the other side, say about an input."""

    holds: str = LABELS
    classes: Sequence[str] | None = None  # In label order.
    angles: str = 'radians'  # Of five-number boxes, where the format does not say.
    only_large_angles: bool = False  # `angles` applies only if some go beyond a full turn.
    horizontal: bool = False  # The predictions are, so only the box around an outline matters.
    as_pycocotools: bool = False  # Then such predictions meet each `bbox`, and no other field.
    known_classes: Sequence[str] = ()  # These settle whether a name such as `type 2` is one.
    known_ids: Sequence[str] = ()
    image_list: Sequence[str] | None = None
    split: str = 'val'
    keypoints: int = 0  # That follow each box in YOLO's rows.
    masks: bool | None = False  # Whether they are wanted. None, for results, leaves it to those.
    scores_masks: bool = False  # It is known that they, and no boxes, will be scored.
    mask_values: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)  # By input.
    mask_thr: float | None = None
    named_columns: frozenset[str] = frozenset()  # Of the objects, by the options.
    # The keys of the results' own columns, and whether each varies within one image.
    other_columns: Mapping[str, bool] = field(default_factory=dict)
    regions: frozenset[str] = frozenset()  # The keys of the classes that mark regions to ignore.
    events: bool = False  # They are counted, so a table of frames is a video.

    def names(self, column: str) -> bool:
        """Whether an option does."""
        return column_key(column) in map(column_key, self.named_columns)


def reading_for(options: Options) -> Reading:
    regions = frozenset(map(class_key, options.ignore_classes))
    return Reading(
        named_columns=frozenset(options.named_columns),
        regions=regions,
        events=options.level == 'event',
    )


@dataclass(frozen=True)
class ParsedInput(Side):
    """One input. ``.labelled_as(classes).records()`` gives a list for ``evaluate``."""

    angles: str | None = None  # The unit that was assumed, where the file does not say.
    box_format: str | None = None  # That was assumed for four numbers, where files often differ.
    is_voc: bool = False  # Every box is a <bndbox> of PASCAL VOC.
    edited_as: str | None = None  # That of its format.
    keypoints: int = 0  # That follow each box in YOLO's rows.
    has_lines: bool = False  # LabelMe's lines are objects.
    is_on_map: bool = False  # Points and polygons are in degrees, until `maps.py` has seen them.
    own_columns: dict[str, bool] = field(default_factory=dict)  # As in `other_columns`.
    # About the images:
    is_one_image: bool = False  # It is a layer that names no image.
    is_one_video: bool = False  # Nor does it name its video.
    omits_empty: bool = False  # The tool saves nothing for an image without objects.
    may_omit_empty: bool = False  # Some tools that write this format do, and some do not.
    lists_tested: bool = False  # Predictions that name every image that the model ran on.
    by_order: bool = False  # The ids come from a list that the user gave.
    scale_factors: dict[Any, Any] = field(default_factory=dict)
    # About the classes:
    first_number: int | None = 0  # Of the first class, without `classes`; None if not known.
    may_be_names: bool = False  # The numbers stand in a column that also takes names.
    is_one_class: bool = False  # It tells no classes apart.
    names_no_class: bool = False  # Results that are about the one class of the labels.
    is_in_images: bool = False  # Masks in image files.
    mask_value: Any = None  # Of such masks that have one, to which nobody gave a name.
    is_filled: bool = False  # Of such masks: the objects take up most of their images.
    from_ultralytics: bool = False
    in_label_order: bool = False  # `classes` is the list that a model would be trained with.
    categories: dict[Any, str] = field(default_factory=dict)  # COCO's, by id, in the file's order.
    truth: ParsedInput | None = None  # The labels that a file of predictions holds too.

    @property
    def has_rotated_rows(self) -> bool:
        return len(self.boxes) > 0 and self.boxes.coords.shape[1] != 4


class Format(NamedTuple):
    title: str | Note  # For the user to read. Nothing else may depend on it.
    names: tuple[str, ...]  # For --format. One name covers a tool's labels and its results.
    side: str | None  # What --format may read it as; None if it must be recognised all the same.
    suffixes: tuple[str, ...]  # The usual one comes first.
    holds: Callable[[Source], str | None]  # LABELS, RESULTS or EITHER; None for another format.
    read: Callable[[Source, Reading], ParsedInput]
    hint: str = ''  # For a user who gave these labels where predictions belong.
    in_folders: bool = True  # Otherwise the user has to name the file itself.
    hints: Callable[[Source], dict[str, Any]] = lambda _: {}  # For the Reading of both sides.
    edited_as: str | None = None  # Its name in `writers`, if it is written.
    has_masks: bool = False  # Of labels: whether it can hold them.


def one_for_each_image(source: Source) -> list[File]:
    """The files of a format that names each of them after its image."""
    files: dict[str, File] = {}
    for file in source.files:
        if files.setdefault(file.stem, file) is not file:
            raise InputError(
                f'{files[file.stem].name} and {file.name} are both for the image {file.stem!r}'
            )
    return list(files.values())
