"""Interface II: from scored samples to judged anomalies."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpiloop.domain.anomalies import Anomaly
from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.impact import HIGH, MEDIUM
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.traces import ALARM, BREACH, Traces
from kpiloop.learning.model import Model
from kpiloop.loop.detect.columns import PEERS, SIBLINGS, harmful
from kpiloop.loop.detect.feedback import Reviewed
from kpiloop.loop.detect.impact import costs
from kpiloop.loop.detect.shard import RESUMES, STARTS, Rows

STRONGER, MUCH_STRONGER = 1.25, 2.0


class Finding(NamedTuple):
    anomaly: Anomaly
    switches: Sequence[tuple[int, bool]]  # when the model turns its alert on and off
    onset: int  # the first sample of its trace
    trace: int | None = None  # if it has one


@dataclass(frozen=True)
class Scan:
    """Every anomaly that reaches into a stretch of time, whole."""

    start: int
    end: int
    settled: int  # samples before this time will not be scored again
    traces: Traces
    reach: Ints  # for each trace
    ongoing: Flags  # for each trace
    endings: NDArray[np.object_]  # for each trace
    thresholds: Floats  # for each trace
    untraced: Sequence[Finding]  # missing data, slides and chronic cells
    absent: Flags  # entities x settled times: no sample came
    lacking: Flags  # series x settled times: entities reported, but none with this variable

    def findings(self, model: Model, monitor: Monitor, held_back: bool = True) -> list[Finding]:
        traces = self.traces
        untraced = [one for one in self.untraced if held_back or one.anomaly.alerted]
        if not len(traces):
            return untraced
        alert, score = model.judge(traces).alert, traces.column("score")
        peak, alerted = traces.peak(score), np.logical_or.reduceat(alert, traces.first)
        start, end, inside = self._extent(
            alert | (score >= np.fmin(self.thresholds[:, 0], peak / 2)[traces.owner])
        )
        expected, observed = (
            traces.mean(np.where(inside, traces.column(x), np.nan)) for x in ("expected", "observed")
        )
        impact, loss, measure = costs(monitor, traces, inside, self.thresholds)
        severity = np.searchsorted([MEDIUM, HIGH], impact, "right")
        chosen = np.arange(len(traces)) if held_back else np.flatnonzero(alerted)
        means = _known(expected), _known(observed)
        facts = start, end, severity, np.nan_to_num(peak), *means, alerted, self.ongoing, self.reach
        indices = chosen.tolist()
        series = [traces.series[index] for index in indices]
        names = [one.entity for one in series], [one.variable for one in series], repeat("deviation")
        columns = (x[chosen].tolist() for x in (*facts, impact, loss, measure))
        anomalies = list(map(Anomaly, *names, *columns))
        for anomaly, ending in zip(anomalies, self.endings[chosen].tolist(), strict=True):
            anomaly.ending = ending
        onsets = traces.times[traces.first[chosen]].tolist()
        return [
            *map(Finding, anomalies, self._switches(alert, monitor.step, chosen), onsets, indices),
            *untraced,
        ]

    def _extent(self, notable: Flags) -> tuple[Ints, Ints, Flags]:
        """From each trace's first notable sample to its last: a faint lead-in or tail blurs the means."""
        traces = self.traces
        notable = notable | ~np.logical_or.reduceat(notable, traces.first)[traces.owner]
        start = np.minimum.reduceat(np.where(notable, traces.times, traces.times.max()), traces.first)
        end = np.maximum.reduceat(np.where(notable, traces.times, traces.times.min()), traces.first)
        return start, end, (start[traces.owner] <= traces.times) & (traces.times <= end[traces.owner])

    def _switches(self, alert: Flags, step: int, chosen: Ints) -> list[list[tuple[int, bool]]]:
        traces = self.traces
        before = np.roll(alert, 1)
        before[traces.first] = False
        # An alert that is on at the last row of a trace that has ended goes off a step later.
        changes, ends = np.flatnonzero(alert != before), traces.last[alert[traces.last] & ~self.ongoing]
        order = np.argsort(rows := np.append(changes, ends), kind="stable")
        rows, after = rows[order], order >= len(changes)
        every = list(
            zip((traces.times[rows] + step * after).tolist(), (alert[rows] & ~after).tolist(), strict=True)
        )
        edges = np.searchsorted(rows, traces.offsets).tolist()
        return [every[edges[index] : edges[index + 1]] for index in chosen.tolist()]


def _known(means: Floats) -> NDArray[np.object_]:
    return np.where(np.isfinite(means), means, np.array(None))


def concatenate(parts: Sequence[Rows]) -> Rows:
    return Rows(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


def count_peers(rows: Rows, entities: int, series: int) -> None:
    """Fill in how many other entities, and other variables, had an anomaly at the same time."""
    entity, variable = np.divmod(rows.key, series)
    _, moment = np.unique(rows.times, return_inverse=True)
    for column, shared, others in (
        (PEERS, moment * series + variable, entities),
        (SIBLINGS, moment * entities + entity, series),
    ):
        rows.values[:, column] = (np.bincount(shared)[shared] - 1) / max(others - 1, 1)


def in_order(rows: Rows) -> Rows:
    """By series. Each series' rows already come in the order of time."""
    return rows.at(np.argsort(rows.key, kind="stable"))


def starts(rows: Rows, reviewed: Sequence[tuple[int, Reviewed]], columns: Sequence[str]) -> Ints:
    """The rows at which anomalies start.

    A reviewed one that grows much stronger starts another. So does a dismissed candidate that becomes an
    alarm, a fresh alarm after the end that a modification gave, and a limit that is breached after a
    dismissal. The expert saw none of these.
    """
    begins = rows.joins == STARTS
    begins[1:] |= (rows.joins[1:] == RESUMES) & ~harmful(rows.values[:-1], columns)
    begins[1:] |= rows.key[1:] != rows.key[:-1]
    begins[:1] = True
    score, alarm = rows.values[:, 0], rows.values[:, 1] == ALARM
    breach = rows.values[:, columns.index("harm")] == BREACH if "harm" in columns else np.zeros_like(alarm)
    if reviewed and "observed" in columns:  # a period with no attempts stands as the one before it did
        measured = ~np.isnan(rows.values[:, columns.index("observed")])
        latest = np.maximum.accumulate(np.arange(len(alarm)) * (measured | begins))
        alarm, breach = alarm[latest], breach[latest]
    for key, review in sorted(reviewed):
        first, last = np.searchsorted(rows.key, [key, key + 1])
        later = first + np.searchsorted(rows.times[first:last], review.end, "right")
        if first < later < last:
            onset = first + np.flatnonzero(begins[first:later])[-1]
            faint = review.dismissed and not alarm[onset:later].any()
            again = review.over & ~alarm[later - 1 : last - 1]
            # An update may turn a candidate into an alarm, but its expert has seen one that is no stronger.
            line = (STRONGER if faint else MUCH_STRONGER) * review.peak
            stronger = alarm[later:last] & (again | (score[later:last] > line))
            stronger |= review.dismissed & breach[later:last] & ~breach[later - 1 : last - 1]
            stronger &= np.cumsum(begins[later:last]) == 0
            if stronger.any():
                begins[later + stronger.argmax()] = True
    return np.flatnonzero(begins)
