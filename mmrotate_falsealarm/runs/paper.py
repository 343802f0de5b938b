"""The tables of a study: which figures they show, in what form, and with which quoted rows."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from itertools import chain
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..catalogue import words
from ..data.names import class_key
from ..files.sheets import column_key
from ..messages import InputError, Note, at, note, some, suggestion
from ..stats.figures import FIGURES, MAIN_RATES
from ..text import wording
from ..text.tables import Shown, Table
from .quoted import Quoted
from .study import Run, Study, best_of

_SHOWN = ('mAP', *(name for name, figure in FIGURES.items() if figure.is_rate))
_BY_CLASS = ('AP', *MAIN_RATES)
_DOTA = {  # In the order and with the short names of the papers on DOTA.
    **{'plane': 'PL', 'baseball diamond': 'BD', 'bridge': 'BR', 'ground track field': 'GTF'},
    **{'small vehicle': 'SV', 'large vehicle': 'LV', 'ship': 'SH', 'tennis court': 'TC'},
    **{'basketball court': 'BC', 'storage tank': 'ST', 'soccer ball field': 'SBF'},
    **{'roundabout': 'RA', 'harbor': 'HA', 'swimming pool': 'SP', 'helicopter': 'HC'},
    **{'container crane': 'CC', 'airport': 'Air', 'helipad': 'Heli'},
}
_IS_AP = re.compile(r'(.*/)?((bbox|segm)_)?(m?AP|AR|(best_)?f1$)')
_IS_SHARE = re.compile(r'_rate(_[\d.]+)?$|(precision|recall|lamr)$')
_HAS_NO_BEST = re.compile(r'(score_thr|detections|ground_truths|^events)$')
DAGGER = '†'


class Column(NamedTuple):
    group: str
    heading: Any
    dataset: str
    key: str  # Of the figures, or class/figure.


class Value(NamedTuple):
    mean: float
    sd: float = math.nan
    digits: int | None = None  # After the point, of a quoted one as a share.


def _figures_of(run: Run) -> dict[str, float]:
    by_class = {f'{name}/{k}': v for name, row in run.by_class.items() for k, v in row.items()}
    return {**run.figures, **by_class}


class Paper:
    """
    Args:
        layout: Whether the columns are 'datasets' or 'classes'.
        figures: Their keys, in order. Without any, the usual ones.
    """

    def __init__(
        self,
        study: Study,
        layout: str = 'datasets',
        figures: Sequence[str] = (),
        quoted: Sequence[Quoted] = (),
        percent: bool = False,
    ) -> None:
        self._study, self._layout, self._percent = study, layout, percent
        self._values: dict[tuple[str, str], dict[str, Value]] = {}
        for pair, seeds in study.seeds.items():
            rows = list(map(_figures_of, seeds))
            self._values[pair] = {
                k: _spread([row.get(k, math.nan) for row in rows]) for k in rows[0]
            }
        self._keys = list(dict.fromkeys(chain.from_iterable(self._values.values())))
        self._figures = [self._known(key) for key in figures]
        self._texts: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
        self.names, self.notes = list(study.names), list(study.notes)
        self._quote(quoted)

    def _known(self, typed: str) -> str:
        keys = self._keys
        if self._layout == 'classes':
            first = next(iter(self._study.runs.values()))[0]
            keys = list(dict.fromkeys(['mAP', *chain.from_iterable(first.by_class.values())]))
        for key in keys:
            if typed == key or (typed not in keys and column_key(typed) == column_key(key)):
                return 'AP' if (key, self._layout) == ('mAP', 'classes') else key
        raise InputError(f'--figures: the runs have no {typed!r}{suggestion(typed, keys)}')

    def _classes(self, dataset: str) -> dict[str, str]:
        """Each with its heading."""
        names = list(
            dict.fromkeys(name for run in self._study.runs[dataset] for name in run.by_class)
        )
        if len(names) < 10 or not set(map(class_key, names)) <= _DOTA.keys():
            return dict(zip(names, names))
        names.sort(key=lambda name: list(_DOTA).index(class_key(name)))
        return {name: _DOTA[class_key(name)] for name in names}

    # ---- Quoted rows

    def _quote(self, rows: Sequence[Quoted]) -> None:
        own, datasets = {class_key(name): name for name in self.names}, list(self._study.runs)
        numbers = []
        literature: list[str] = []
        for row in rows:
            named = [
                key
                for key in datasets
                if not row.dataset or class_key(key) == class_key(row.dataset)
            ]
            is_ours = class_key(row.name) in own
            if not named or (len(named) > 1 and not is_ours):
                raise InputError(f'{row.place}: expected one of the data sets {some(datasets)}')
            name, keys = own.get(class_key(row.name), row.name + DAGGER), self._headings(named[0])
            if not is_ours:
                if (name, named[0]) in self._values:  # Such as one method with two backbones.
                    name += ' ' * sum(other.rstrip() == name for other in set(literature))
                literature.append(name)
                self._values[name, named[0]] = {}
            for heading, cell in row.cells.items():
                if (key := keys.get(column_key(heading))) is None:
                    self._texts[heading][name][cell] = None
                elif is_ours:
                    raise InputError(
                        f'{row.place}: {row.name!r} is a run, so leave its {heading} empty'
                    )
                else:
                    numbers.append((row, self._values[name, named[0]], key, cell))
        _read_numbers(numbers)
        self.names[:0] = dict.fromkeys(literature)
        if literature:
            self.notes.append(note('quoted_mark'))

    def _headings(self, dataset: str) -> dict[str, str]:
        """The key that each heading of a figure stands for. A class alone stands for its AP."""
        headings = {column_key(key): key for key in (*_SHOWN, *self._keys)}
        for name, short in self._classes(dataset).items():
            of_class = {k.rpartition('/')[2]: k for k in self._keys if k.startswith(f'{name}/')}
            headings.update({column_key(short + k): key for k, key in of_class.items()})
            headings.update(dict.fromkeys(map(column_key, (name, short)), f'{name}/AP'))
        return headings

    # ---- Tables

    def tables(self) -> list[Table]:
        if self._layout == 'classes':
            figures = self._figures or _BY_CLASS
            return [self._by_class(key, figure) for key in self._study.runs for figure in figures]
        columns = [
            Column(dataset, _heading(key), dataset, key)
            for dataset in self._study.runs
            for key in self._figures or _SHOWN
            if self._figures or key in _SHOWN[:3] or self._is_defined(dataset, key)
        ]
        return [self._table(columns)]

    def _is_defined(self, dataset: str, key: str) -> bool:
        rows = (row for (_, own), row in self._values.items() if own == dataset and key in row)
        return any(not math.isnan(row[key].mean) for row in rows)

    def _by_class(self, dataset: str, figure: str) -> Table:
        group = (f'{dataset}: ' if dataset else '') + str(_heading(figure))
        keys: list[tuple[Any, str]] = [
            (short, f'{k}/{figure}') for k, short in self._classes(dataset).items()
        ]
        if figure == 'AP':
            keys.append((note('mAP'), 'mAP'))
        else:
            totals = (note('class_mean'), f'mean_{figure}'), (note('all'), figure)
            keys += [(heading, key) for heading, key in totals if key in self._keys]
        return self._table([Column(group, heading, dataset, key) for heading, key in keys])

    def _table(self, columns: list[Column]) -> Table:
        datasets = {column.dataset for column in columns}
        names = [
            name for name in self.names if any((name, key) in self._values for key in datasets)
        ]
        texts = [
            [' / '.join(cells.get(name, ())) for name in names] for cells in self._texts.values()
        ]
        rows = list(map(list, zip(names, *texts, *(self._cells(names, own) for own in columns))))
        headings = [note('name'), *self._texts, *(column.heading for column in columns)]
        groups = [''] * (1 + len(texts)) + [column.group for column in columns]
        keys = ['name', *self._texts, *(column.key for column in columns)]
        title = note('title_runs', name='')
        return Table(title, keys, rows, names=headings, groups=groups if any(groups) else ())

    def _cells(self, names: list[str], column: Column) -> list[Shown | None]:
        values = [self._values.get((name, column.dataset), {}).get(column.key) for name in names]
        means = [value.mean for value in values if value]
        best = self._text(column.key, best_of(column.key.rpartition('/')[2], means))
        cells: list[Shown | None] = []
        for value in values:
            if value is None:
                cells.append(Shown(None, '-'))
                continue
            text = self._text(column.key, value.mean, value.digits)
            if not math.isnan(value.sd):
                text = f'{str(text).rstrip("%")} ± {self._text(column.key, value.sd)}'
            is_best = self._text(column.key, value.mean) == best and not math.isnan(value.mean)
            cells.append(
                Shown(
                    value.mean,
                    text,
                    is_best and len(means) > 1 and not _HAS_NO_BEST.search(column.key),
                )
            )
        return cells

    def _text(self, key: str, value: float, digits: int | None = None) -> str | Note:
        """A quoted figure keeps its own digits."""
        is_ap, is_share = _IS_AP.match(key), _IS_SHARE.search(key)
        if math.isnan(value) or not (is_ap or is_share or digits is not None):
            return wording.figure(key.rpartition('/')[2], float(f'{value:.6g}'))
        if is_share or (is_ap and self._percent):
            places = 2 if digits is None else max(digits - 2, 0)
            return f'{value * 100:.{places}f}' + ('%' if is_share else '')
        return f'{value:.{3 if digits is None else digits}f}'

    def flat(self) -> Table:
        """For a spreadsheet: a row for each model and data set."""
        usual = [
            k for k in (*_SHOWN, 'lamr', *(f'mean_{r}' for r in MAIN_RATES)) if k in self._keys
        ]
        keys = self._figures if self._figures and self._layout != 'classes' else usual
        if self._layout == 'classes':
            names = dict.fromkeys(chain.from_iterable(map(self._classes, self._study.runs)))
            keys = keys + [f'{name}/{k}' for name in names for k in self._figures or _BY_CLASS]
        rows = []
        for (name, dataset), values in self._values.items():
            spreads = (values.get(key, Value(math.nan))[:2] for key in keys)
            texts = (' / '.join(cells.get(name, ())) for cells in self._texts.values())
            runs = len(self._study.seeds.get((name, dataset), ()))
            rows.append([name.rstrip(), dataset, runs, *chain.from_iterable(spreads), *texts])
        columns = ['name', 'dataset', 'runs', *(key + end for key in keys for end in ('', '_sd'))]
        return Table(note('title_runs', name=''), [*columns, *self._texts], rows)


def _heading(key: str) -> Any:
    return (
        note(key)
        if key in words('en') and key in (*FIGURES, 'mAP', 'best_f1', 'median_delay')
        else key
    )


def _spread(values: list[float]) -> Value:
    """Undefined if the figure of any seed is."""
    return Value(float(np.mean(values)), float(np.std(values, ddof=1)) if values[1:] else math.nan)


def _read_numbers(cells: list[tuple[Quoted, dict[str, Value], str, str]]) -> None:
    """Shares are in per cent if they have the sign, or if any bare one in the file is above 1."""
    read, bare = [], defaultdict(list)
    for row, _, key, cell in cells:
        with at(f'{row.place}, {key}'):
            read.append(row.number(cell.rstrip('%％ ')))
            is_share = _IS_AP.match(key) or _IS_SHARE.search(key)
            if not 0 <= read[-1] <= (100 if is_share else 1e300) or (
                cell[-1] in '%％' and not is_share
            ):
                raise ValueError(f'{cell} is no value for it')
        if is_share and cell[-1] not in '%％':
            bare[row.place].append(read[-1])
            bare[f'{row.place.rpartition(",")[0]}, column {key.rpartition("/")[2]}'].append(
                read[-1]
            )
    in_percent = any(max(values) > 1 for values in bare.values())
    for place, values in bare.items():
        if in_percent and 0 < max(values) <= 1:
            raise InputError(
                f'{place}: {max(values):g} could be a share or a percentage, since other figures '
                'are above 1. Write it with a % sign.'
            )
    for (_, into, key, cell), value in zip(cells, read):
        is_share = _IS_AP.match(key) or _IS_SHARE.search(key)
        shift = 2 * bool(is_share and (in_percent or cell[-1] in '%％'))
        digits = len(re.sub(r'^\d*[.,]?|\D', '', cell))
        into[key] = Value(value / 10**shift, digits=digits + shift)
