"""From a source's fields to a monitor's variables. InfluxDB and files both come through here."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.formula import Formula
from kpiloop.domain.monitor import Aggregate, Monitor, matches
from kpiloop.domain.words import some
from kpiloop.sources.grid import place

MOST_STATES = 20
LABEL = "label"

Fields = Mapping[str, Sequence[str] | None]  # a string field's states; None for numbers and booleans


def field_name(prefixes: Sequence[str], key: str, numeric: Collection[str]) -> str:
    """A field's name where its measurement, its `variable_tag` or both name the KPI.

    `numeric` holds the measurement's numeric fields. The only one, or one called `value`, adds nothing.
    """
    implied = key == "value" or [*numeric] == [key]
    return ".".join(prefixes if prefixes and implied else [*prefixes, key])


@dataclass(frozen=True)
class Samples:
    """Points that have the same fields, in any order."""

    rows: Ints  # each point's entity
    periods: Ints
    times: Ints
    frame: pl.DataFrame  # a column for each field: numbers, booleans or strings
    merged: Mapping[str, Flags] = field(default_factory=dict)  # a field's points that overlap another series


class _Input(NamedTuple):
    """One field over one period, as a variable uses it."""

    name: str  # the field, or one of its states
    aggregate: Aggregate
    beside: tuple[str, ...] = ()  # points that lack one of these fields are left out
    may_merge: bool = True


class Variables:
    def __init__(
        self, monitor: Monitor, fields: Fields, unreadable: Collection[str] = (), names: Sequence[str] = ()
    ) -> None:
        """The fields in `unreadable` have points that the source skips, so none is no sign of a zero."""
        self._unreadable = unreadable
        self.monitor, self._known = monitor, fields
        listed = names or [name for key in monitor.variables or ["*"] for name in self._expanded(key)]
        self.names = tuple(name for name in dict.fromkeys(listed) if not self._is_excluded(name))
        self._formulas = {name: monitor.variable(name).expression or Formula(name) for name in self.names}
        self._inputs = {name: self._inputs_of(name) for name in self.names}
        self._volumes = {
            name: _Input(volume, "sum")
            for name in self.names
            if (volume := monitor.variable(name).volume) and volume not in self.names
        }
        inputs = [one for of in self._inputs.values() for one in of.values()]
        self._all = tuple(dict.fromkeys([*inputs, *self._volumes.values()]))
        self.fields = tuple(dict.fromkeys(self._field(one.name) for one in self._all))  # those to read
        # Fields of variables that do not say how several series are to be merged.
        self.unmergeable = {self._field(one.name) for one in self._all if not one.may_merge}
        self.summed = {  # fields that are added up for their own sake, and not for a ratio
            one
            for name, formula in self._formulas.items()
            if monitor.variable(name).aggregate == "sum" and not formula.is_ratio
            for one in formula.fields
        }
        self.has_sums = any(self._is_sum(name) for name in self.names)

    def only(self, name: str) -> "Variables":
        """With its volume. A sum is zero where any other field has a point, so sums need them all."""
        if self.has_sums or name not in self.names:
            return self
        wanted = name, self.monitor.variable(name).volume
        return Variables(self.monitor, self._known, self._unreadable, [x for x in self.names if x in wanted])

    @cached_property
    def counters(self) -> dict[str, bool | None]:
        """Whether the config calls each numeric field a running total; None if its history is to tell."""
        declared: dict[str, bool | None] = {}
        for name, inputs in self._inputs.items():
            one = self.monitor.variable(name)
            limited = one.alert_below is not None or one.alert_above is not None
            # A limit on a field that only grows, such as a disk's use, is a limit on the field itself.
            as_it_is = (
                self.monitor.kind != "kpi" or one.aggregate == "count" or (limited and not one.expression)
            )
            for key in [*inputs, *([self._volumes[name].name] if name in self._volumes else [])]:
                if key in inputs and one.counter is not None:
                    declared[key] = one.counter
                elif declared.get(key) is None:
                    declared[key] = False if as_it_is and key in inputs else None
        return {key: one for key, one in declared.items() if self._known.get(key, ()) is None}

    def _expanded(self, key: str) -> list[str]:
        variable = self.monitor.variable(key)
        if key not in self.monitor.variables or key in self.monitor.patterns:
            numeric = [name for name, states in self._known.items() if states is None and name != LABEL]
            return [name for name in numeric if matches(name, key)]
        if (states := self._known.get(key)) is None or variable.expression or variable.aggregate == "count":
            return [key]
        return [f"{key}={state}" for state in sorted(states)] if len(states) <= MOST_STATES else []

    def _is_excluded(self, name: str) -> bool:
        return any(
            matches(one, pattern) for pattern in self.monitor.exclude for one in (name, self._field(name))
        )

    def _field(self, name: str) -> str:
        """The field behind a name, which may be a state such as `mode=locked`."""
        key = name.partition("=")[0]
        return key if name not in self._known and self._known.get(key) is not None else name

    def _inputs_of(self, name: str) -> dict[str, _Input]:
        formula, aggregate = self._formulas[name], self.monitor.variable(name).aggregate
        # A count of one field is not narrowed to the points that have the others: `errors / calls`.
        beside = formula.fields if len(formula.fields) > 1 and aggregate != "count" else ()
        how: Aggregate = aggregate or ("sum" if formula.is_ratio else "mean")
        return {one: _Input(one, how, beside, bool(aggregate) or formula.is_ratio) for one in formula.fields}

    def _is_sum(self, name: str) -> bool:
        return self.monitor.variable(name).aggregate in ("sum", "count")

    @property
    def problems(self) -> list[str]:
        """What the config names and the source cannot give."""
        known, found = self._known, []
        there_are = f"the fields are {some(sorted(known))}"
        for name in dict.fromkeys(one.name for one in self._all if self._field(one.name) not in known):
            found.append(f"there is no field {name!r}; {there_are}")
        for name in dict.fromkeys(one.name for one in self._all if self._is_text(one)):
            found.append(f'the field {name!r} holds text, not numbers; name one state, as in "{name}=STATE"')
        for key in self.monitor.variables:
            if key in self.monitor.patterns and not self._expanded(key):
                found.append(f"no numeric field matches {key!r}; {there_are}")
            elif not self._expanded(key) and known[key]:
                found.append(
                    f"the field {key!r} holds over {MOST_STATES} different texts, so it is skipped; "
                    f'write numbers to it, or name one state, as in "{key}=STATE"'
                )
        return found

    @property
    def left_out(self) -> list[str]:
        return [name for name in self._known if name not in self.fields]

    def _is_text(self, one: _Input) -> bool:
        return self._known.get(one.name) is not None and one.aggregate != "count"

    def place(
        self, tables: Sequence[Samples], shape: tuple[int, int], live: Flags | None = None
    ) -> tuple[Floats, Floats | None]:
        """A grid's values and volumes. A field is in one table at most.

        `live` is entities x time, or just time. Where it is true, a sum or count of no points is zero.
        """
        placed: dict[_Input, Floats] = dict.fromkeys(self._all, np.full(shape, np.nan, np.float32))
        for table in tables:
            inputs = [one for one in self._all if self._field(one.name) in table.frame]
            if not inputs:
                continue
            block = self._placed(table, inputs, shape)
            if [one.name for one in inputs] == [*self.names] and self._are_plain:
                return block, None  # the usual monitor needs no copy
            placed |= {one: block[..., index] for index, one in enumerate(inputs)}

        values = np.empty((*shape, len(self.names)), np.float32)
        volumes: dict[str, Floats] = {name: placed[one] for name, one in self._volumes.items()}
        for index, (name, formula) in enumerate(self._formulas.items()):
            fields = {key: placed[one] for key, one in self._inputs[name].items()}
            if live is not None and self._is_sum(name):
                fields = {key: self._with_zeros(key, one, live) for key, one in fields.items()}
            with np.errstate(over="ignore"):
                values[..., index] = formula.evaluate(fields.__getitem__)
            if formula.is_ratio:  # a product of ratios is as uncertain as its smallest count
                counts = np.minimum.reduce([one.evaluate(fields.__getitem__) for one in formula.divisors])
                # A KPI's detector weighs small counts itself, and telemetry detectors do not see them.
                least = self.monitor.variable(name).min_volume if self.monitor.kind == "telemetry" else 0
                values[(counts <= 0) | (counts < least), index] = np.nan
                volumes.setdefault(name, counts)
        values[np.isinf(values)] = np.nan
        for name in self.names:
            if (volume := self.monitor.variable(name).volume) in self.names:
                volumes[name] = values[..., self.names.index(volume)]
        if not volumes:
            return values, None
        none = np.full(shape, np.nan, np.float32)
        return values, np.stack([volumes.get(name, none) for name in self.names], -1, dtype=np.float32)

    @property
    def _are_plain(self) -> bool:
        settings = map(self.monitor.variable, self.names)
        return not (self.has_sums or any(one.expression or one.volume for one in settings))

    def _with_zeros(self, name: str, sums: Floats, live: Flags) -> Floats:
        """Not for a field that may be a typing mistake, or whose points may have been skipped."""
        counted = self._field(name) in self._known and name not in self._unreadable
        return np.where(np.isnan(sums) & live, 0, sums) if counted else sums

    def _placed(self, table: Samples, inputs: Sequence[_Input], shape: tuple[int, int]) -> Floats:
        columns = []
        for index, one in enumerate(inputs):
            column = (
                self._column(table.frame, one.name) if not self._is_text(one) else pl.repeat(None, pl.len())
            )
            others = [
                self._column(table.frame, x).is_finite() for x in one.beside if self._field(x) in table.frame
            ]
            if not one.may_merge and (merged := table.merged.get(self._field(one.name))) is not None:
                others.append(pl.lit(pl.Series(~merged)))
            columns.append(
                (pl.when(others).then(column) if others else column).cast(pl.Float32).alias(str(index))
            )
        aggregates = [one.aggregate for one in inputs]
        order = np.argsort(table.times, kind="stable") if "last" in aggregates else slice(None)
        samples = table.frame.select(columns)
        return place(table.rows[order], table.periods[order], samples[order], shape, aggregates)

    def _column(self, frame: pl.DataFrame, name: str) -> pl.Expr:
        """As numbers: a state is 1 or 0, and other text is 1, to be counted."""
        key = self._field(name)
        column = pl.nth(frame.get_column_index(key))  # pl.col would read some names as patterns
        if self._known.get(key) is not None:
            column = column == (column if key == name else name[len(key) + 1 :])
        return column.cast(pl.Float32)
