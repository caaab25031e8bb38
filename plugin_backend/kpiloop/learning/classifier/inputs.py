"""Traces as the classifier reads them: where each row stands, and what it has in common with others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.traces import ALARM, Traces
from kpiloop.learning.classifier import features
from kpiloop.learning.rationales.cues import Cue, shown
from kpiloop.learning.thresholds import ThresholdTable

# The ways in which rows are grouped, from the widest. A movement is a variable with a direction.
VARIABLE, MOVEMENT, ENTITY, OWN_MOVEMENT, SERIES = range(5)
QUIET = -0.7  # a height of half the alert threshold
SHARES = ("peers", "siblings", "share")


class Deviation(NamedTuple):
    """What moved. For telemetry, the variable is the one that contributes most."""

    entity: str
    variable: str
    rising: bool

    def groups(self) -> tuple[str, ...]:
        movement, entity = f"{'+' if self.rising else '-'}{self.variable}", f"@{self.entity}"
        own = f"{entity}\t{movement}", f"{entity}\t={self.variable}"
        return f"={self.variable}", movement, entity, *own


@dataclass(frozen=True)
class TraceFeatures:
    """Every array has a row for each row of the traces, made from that row and earlier ones alone."""

    traces: Traces
    table: ThresholdTable
    columns: tuple[str, ...]
    cues: Sequence[Cue]

    @cached_property
    def alarm(self) -> Flags:
        return np.asarray(self.traces.column("level") == ALARM)

    @cached_property
    def height(self) -> Floats:
        """The logarithm of the score over its series' alert threshold."""
        ratio = self.traces.column("score") / self.table.lows(self.traces.series)[self.traces.owner]
        return np.asarray(np.log(np.clip(np.nan_to_num(ratio), 0.01, 1e6)))

    @cached_property
    def snapshots(self) -> Floats:
        """Sizes without their signs, which the groups tell apart."""
        shares = [name.partition(":")[0] in SHARES for name in self.columns]
        stretch = np.where([*shares, *shares, False, False, False], 5, 1).astype(np.float32)
        return np.asarray(np.abs(features.snapshots(self.traces, self.columns)) * stretch)

    @cached_property
    def shown(self) -> Floats:
        return shown(self.cues, self.traces)

    @cached_property
    def _lead(self) -> tuple[Sequence[str], Ints, Floats]:
        """Telemetry's variables, each row's leading one, and how far that is from its expected value."""
        traces = self.traces
        variables, shares = traces.per_variable("share")
        if not variables:
            apart = traces.column("observed").astype(float) - traces.column("expected")
            return (), np.zeros(len(apart), np.int64), np.nan_to_num(apart)
        lead, rows = np.nan_to_num(shares).argmax(axis=1), np.arange(len(shares))
        observed, expected = (
            np.column_stack([traces.column(f"{part}:{name}") for name in variables])[rows, lead].astype(float)
            for part in ("observed", "expected")
        )
        return variables, lead, np.nan_to_num(observed - expected)

    @cached_property
    def size(self) -> Floats:
        """The logarithm of the deviation in the variable's own units, which is what people see."""
        return np.asarray(np.log(np.abs(self._lead[2]) + 1e-30))

    @cached_property
    def remaining(self) -> Floats:
        """A KPI's deviation as a share of its greatest so far: in its own units, or against the expected
        value if that is more, as at night. Telemetry's variables share no unit, so it has all ones."""
        variables, _, apart = self._lead
        if variables:
            return np.ones(len(apart))
        expected = np.abs(np.nan_to_num(self.traces.column("expected")))
        sizes = np.abs(apart), np.abs(apart) / (expected + 1e-30)
        shares = [size / (features.running_peak(self.traces, size) + 1e-30) for size in sizes]
        return np.asarray(np.max(shares, axis=0))

    @cached_property
    def rising(self) -> Flags:
        return np.asarray(self._lead[2] > 0)

    @cached_property
    def deviations(self) -> tuple[list[Deviation], Ints]:
        """The distinct deviations, and each row's."""
        variables, lead, _ = self._lead
        numbers = {one: at for at, one in enumerate(dict.fromkeys(self.traces.series))}
        series, width = list(numbers), max(len(variables), 1)
        owner = np.array([numbers[one] for one in self.traces.series])[self.traces.owner]
        codes, position = np.unique((owner * width + lead) * 2 + self.rising, return_inverse=True)
        deviations = []
        for code in codes.tolist():
            entity, variable = series[code // 2 // width]
            deviations.append(
                Deviation(entity, variables[code // 2 % width] if variables else variable, code % 2 > 0)
            )
        return deviations, position

    @cached_property
    def groups(self) -> tuple[Ints, list[str]]:
        """Rows x ways of grouping, as indices into the groups' names."""
        deviations, position = self.deviations
        numbers: dict[str, int] = {}
        own = [[numbers.setdefault(name, len(numbers)) for name in one.groups()] for one in deviations]
        return np.array(own)[position], list(numbers)

    def only(self, traces: Flags) -> "TraceFeatures":
        return replace(self, traces=self.traces.keep(traces[self.traces.owner]))
