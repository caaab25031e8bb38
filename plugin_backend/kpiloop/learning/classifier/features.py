"""What the classifier sees of an anomaly at each sample, from that sample and earlier ones alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np

from kpiloop.domain.arrays import Flags, Floats, Ints, kernel
from kpiloop.domain.traces import ALARM, ALMOST_NOTHING, HARMFUL, Traces

Direction = Literal["falls", "rises", "falls to zero"]
WIDESPREAD = 10  # samples of harm that one counts for, if most other entities have an anomaly too
# Values in a series' own units do not compare between series, and `siblings` depends on the other KPIs.
NOT_SIGNALS = (
    *("score", "level", "level_changed", "folded", "siblings"),
    *("observed", "expected", "spread", "harm", "cost", "size", "failures"),
)


class Pattern(NamedTuple):
    """What moved, where and which way. For telemetry, the variable is the one that contributes most."""

    entity: str  # empty for every entity
    variable: str
    direction: Direction

    @property
    def widest(self) -> "Pattern":
        """On every entity. But cells that sleep say nothing about another's outage."""
        return self if self.direction == "falls to zero" else self._replace(entity="")

    def __str__(self) -> str:
        return f"{self.direction} of {self.variable}" + (f" at {self.entity}" if self.entity else "")


@dataclass(frozen=True)
class Features:
    """Every array has a row for each row of the traces."""

    traces: Traces

    @cached_property
    def alarm(self) -> Flags:
        return np.asarray(self.traces.column("level") == ALARM)

    @cached_property
    def score(self) -> Floats:
        return np.nan_to_num(self.traces.column("score")).clip(1e-9, 1e9).astype(float)

    @cached_property
    def harm(self) -> Floats:
        """The samples of harm so far. A score does not tell a blip from a fault that goes on."""
        traces = self.traces
        # Where the config names no bad direction, a sample counts by the share of the service that is lost.
        samples = np.fmax(traces.column("harm") == HARMFUL, traces.column("cost").clip(0, 1))
        if self._lead[0]:  # telemetry has no measure of harm but its time in alarm
            samples = self.alarm.astype(np.float32)
        samples *= 1 + np.nan_to_num(traces.column("folded"))
        samples *= np.where(traces.column("peers") > 0.5, WIDESPREAD, 1)
        total = np.cumsum(samples, dtype=float)
        # Rounded, so that the traces before it do not tip a comparison.
        return np.asarray(total - (total - samples)[traces.first][traces.owner]).round(3)

    @cached_property
    def _lead(self) -> tuple[Sequence[str], Ints, Floats, Floats]:
        """Telemetry's variables, each row's leading one, and its observed and expected value."""
        variables, shares = self.traces.per_variable("share")
        rows = np.arange(len(shares))
        lead = np.nan_to_num(shares).argmax(axis=1) if variables else 0 * rows
        observed, expected = (
            np.column_stack([self.traces.column(f"{part}:{name}") for name in variables])[rows, lead]
            if variables
            else self.traces.column(part)
            for part in ("observed", "expected")
        )
        return variables, lead, np.nan_to_num(observed).astype(float), np.nan_to_num(expected).astype(float)

    @cached_property
    def remaining(self) -> Floats:
        """The deviation as a share of its greatest so far: in its own units, or against the expected value
        if that is more, as at night. Telemetry's variables share no unit, so it goes by the score."""
        variables, _, observed, expected = self._lead
        gap, usual = (np.log(np.abs(one) + 1e-30) for one in (observed - expected, expected))
        sizes = [np.log(self.score)] if variables else [gap, gap - usual]
        return np.asarray(np.exp(np.max([size - running_peak(self.traces, size) for size in sizes], axis=0)))

    @cached_property
    def patterns(self) -> tuple[list[Pattern], Ints]:
        """The distinct patterns, and each row's."""
        variables, lead, observed, expected = self._lead
        zero = (observed >= 0) & (observed < ALMOST_NOTHING * expected) & (not variables)
        numbers = {one: at for at, one in enumerate(dict.fromkeys(self.traces.series))}
        series, shape = list(numbers), (len(numbers), max(len(variables), 1), len(get_args(Direction)))
        owner = np.array([numbers[one] for one in self.traces.series])[self.traces.owner]
        codes = np.ravel_multi_index((owner, lead, (observed > expected) + 2 * zero), shape)
        distinct, position = np.unique(codes, return_inverse=True)
        return [
            Pattern(
                series[one].entity,
                variables[name] if variables else series[one].variable,
                get_args(Direction)[way],
            )
            for one, name, way in zip(*np.unravel_index(distinct, shape), strict=True)
        ], position


def signals(traces: Traces) -> tuple[str, ...]:
    """The columns that compare between series."""
    return tuple(name for name in traces.columns if name.partition(":")[0] not in NOT_SIGNALS)


def squashed(values: Floats) -> Floats:
    """Of a like size, however wild they were. NaN stays unknown."""
    return np.arcsinh(np.minimum(np.abs(values), 1e4))


def running_peak(traces: Traces, values: Floats | Flags | Ints) -> Floats:
    """For each row, the greatest of its trace's values so far."""
    return _running_peak(values.astype(float), traces.offsets.astype(np.int64))


def latest(traces: Traces, flags: Flags) -> Floats:
    """For each row, the number of its trace's latest flagged row so far, counted from one; or else zero."""
    return running_peak(traces, np.arange(1, len(flags) + 1) * flags)


@kernel
def _running_peak(peaks: Floats, offsets: Ints) -> Floats:
    for trace in range(len(offsets) - 1):
        for row in range(offsets[trace] + 1, offsets[trace + 1]):
            peaks[row] = np.fmax(peaks[row], peaks[row - 1])
    return peaks
