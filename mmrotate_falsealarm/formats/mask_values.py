"""What the values in masks stand for: a class, the background, or a region to ignore."""

from __future__ import annotations

import shlex
from typing import Any, Mapping, NamedTuple, Sequence

from ..data.names import class_key
from ..files.mask_planes import BIT, Spelling, Value
from ..files.source import Source, for_input
from ..messages import InputError
from .reader import RESULTS, Reading

BACKGROUND, IGNORE = 'background', 'ignore'
WHITES = (255, 65535, BIT)
AS_PROBABILITY = 'If grey is a probability or a blurred edge, add --mask-thr 0.5.'
AS_NUMBERS = 'If the value k is the k-th class, list the classes with --classes.'
_NO_CLASSES = (BACKGROUND, IGNORE, 'bg', '背景', 'unlabeled', 'unlabelled', 'void')


class Unexplained(InputError):
    """Values that nobody has named, and that a threshold might settle."""


class Seen(NamedTuple):
    value: Value
    file: str  # The first that has it.


def leading_background(classes: Sequence[str]) -> int:
    """How many names at the start of a class list stand for no object. LabelMe's has two.

    >>> leading_background(['__ignore__', '_background_', 'crack']), leading_background(['crack'])
    (2, 0)
    """
    keys = [class_key(name) for name in classes[:3]]
    count = next((k for k, key in enumerate(keys) if key not in _NO_CLASSES), 0)
    return count if count and keys[count - 1] != IGNORE else 0


class Legend:
    """For one input. A value's *meaning* is the name that the user gave it, or else its code."""

    def __init__(self, source: Source, reading: Reading) -> None:
        self._source, self._reading = source, reading
        own = for_input(reading.mask_values, source.path) or {}
        self.is_own = bool(own)  # The user has said what this very input holds.
        self._names: dict[Spelling, str] = {
            spelling: name.lower() if name.lower() in (BACKGROUND, IGNORE) else name
            for spelling, name in {**reading.mask_values.get('*', {}), **own}.items()
        }
        classes = reading.classes or ()
        self._labels = range(leading_background(classes), len(classes))  # Of the values 1, 2, …
        self.has_several_classes = len(self._labels) > 1
        self.is_of_labels = reading.holds != RESULTS
        self.most_values = max(len(self._labels) + len(self._names) + 2, 16)

    def meaning(self, value: Value) -> Any:
        named = (self._names[s] for s in value.spellings if s in self._names)
        return next(named, BACKGROUND if value.code == 0 else value.code)

    def labels(self, seen: Sequence[Seen]) -> tuple[dict[Any, Any], list[str] | None]:
        """The label of each meaning, or IGNORE, and the classes if the labels number names.

        Args:
            seen: All values that the files of the input hold.
        """
        self._refuse_shuffled_palettes(seen)
        meanings = {self.meaning(entry.value): entry for entry in seen}
        unnamed = {code: entry for code, entry in meanings.items() if not isinstance(code, str)}
        if meanings.keys() - {BACKGROUND, IGNORE, *unnamed}:
            if unnamed:
                raise self._unexplained(list(unnamed.values()), seen)
            names = dict.fromkeys(self._names.values())
            classes = [name for name in names if name not in (BACKGROUND, IGNORE)]
            return {IGNORE: IGNORE, **{name: k for k, name in enumerate(classes)}}, classes
        if not (unnamed or self.is_own):
            self._refuse_loss(seen)
        return {IGNORE: IGNORE, **self._numbered(unnamed, seen)}, None

    def _numbered(self, unnamed: Mapping[Any, Seen], seen: Sequence[Seen]) -> dict[Any, Any]:
        if not self.has_several_classes and len(unnamed.keys() - {BIT}) < 2:
            return dict.fromkeys(unnamed, self._labels.start)
        classes = self._reading.classes or ()
        labels: dict[Any, Any] = {
            number: label
            for number, label in enumerate(self._labels, 1)
            if class_key(classes[label]) != BACKGROUND
        }
        if len(labels) > 1 and unnamed.keys() - {255, BIT}:
            labels = {255: IGNORE, **labels}
        if 255 not in unnamed and len(unnamed) > 1:
            labels[BIT] = labels.get(1)
        if any(labels.get(code) is None for code in unnamed):
            last_known = sorted(unnamed, key=lambda code: labels.get(code) is not None)
            raise self._unexplained([unnamed[code] for code in last_known], seen)
        return labels

    def _refuse_shuffled_palettes(self, seen: Sequence[Seen]) -> None:
        """A program that packs files orders each palette anew, so that only the colours count."""
        indices = [entry for entry in seen if entry.value.is_index]
        colours = {_colour_of(entry.value): entry for entry in indices}
        have_one_palette = len({entry.value.code for entry in indices}) == len(indices)
        for value, file in () if have_one_palette else indices:
            other = colours[_colour_of(value)]
            if self.meaning(value) != self.meaning(other.value):
                names = {_text(c): self.example if any(c) else BACKGROUND for c in colours}
                raise Unexplained(
                    f'{file} and {other.file} have the colour {_text(_colour_of(value))} at '
                    'different places in their palettes. Say what each colour is (a class, '
                    f'background or ignore) with {self.flag(names, own=False)}'
                )

    def _refuse_loss(self, seen: Sequence[Seen]) -> None:
        """A name that was meant for the other side must not take all objects from this one."""
        if len(seen) > 1 and (lost := [entry for entry in seen if entry.value.code != 0]):
            value, file = lost[0]
            raise InputError(
                f'{file}: --mask-values makes {self.meaning(value)} of {spelled(value)}, which '
                f'leaves no object in {self._source.path}. Say what the values of that input '
                f'are, as in {self.flag({spelled(value): self.example})}'
            )

    @property
    def example(self) -> str:
        """A name for a flag that is shown."""
        classes = self._reading.classes or ()
        return classes[self._labels.start] if len(self._labels) == 1 else 'NAME'

    def flag(self, names: Mapping[str, str], own: bool = True) -> str:
        start = f'{self._source.path}=' if own else ''
        words = [shlex.quote(f'{start}{value}={name}') for value, name in names.items()]
        return f'--mask-values {" ".join(words)}'

    def maybe_inverted(self, filling: Seen, seen: Sequence[Seen]) -> InputError:
        light = spelled(filling.value)
        dark = next((spelled(entry.value) for entry in seen if entry.value.code == 0), '0')
        return InputError(
            f'{filling.file}: in most masks the value {light} fills the image, as a background '
            f'does. If the objects are {dark}, add '
            f'{self.flag({light: BACKGROUND, dark: self.example})}. If they are {light}, add '
            f'{self.flag({light: self.example})}'
        )

    def _unexplained(self, unnamed: Sequence[Seen], seen: Sequence[Seen]) -> Unexplained:
        """The file of the first is named, unless that is only white."""
        file = next((s.file for s in unnamed if s.value.code not in WHITES), unnamed[-1].file)
        zeros = [s for s in seen if s.value.code == 0 and any(_colour_of(s.value))]
        texts = sorted({spelled(s.value) for s in (*zeros, *unnamed)}, key=lambda t: (len(t), t))
        shown = '; '.join(texts[:8]) + '; ...' * (len(texts) > 8)
        listed = f', and --classes names {len(self._labels)}' if self._labels else ''
        ways = [f'{file}: the masks have these values beside black: {shown}{listed}.']
        if not any(',' in text for text in texts) and self._reading.mask_thr is None:
            ways.append(AS_PROBABILITY)
        if not any(isinstance(s.value.code, tuple) for s in unnamed):
            ways.append(AS_NUMBERS)
        ways.append(  # White may well mean something else on the other side.
            'To say what each value is (a class, background or ignore), add '
            + self.flag(dict.fromkeys(texts[:16], 'NAME'), own='255' in texts)
        )
        return Unexplained(' '.join(ways))


def spelled(value: Value) -> str:
    return _text(value.spellings[0])


def _text(spelling: Spelling) -> str:
    return ','.join(map(str, spelling)) if isinstance(spelling, tuple) else f'{spelling:g}'


def _colour_of(value: Value) -> tuple[int, ...]:
    return next(spelling for spelling in value.spellings if isinstance(spelling, tuple))
