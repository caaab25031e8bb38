"""Harm that shows only over days: slides, and cells that are chronically far worse than their like."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kpiloop.detectors.kpi.harm.kernel import DISCOUNT, HARMFUL_FAILURES
from kpiloop.detectors.kpi.harm.trends import times_worse
from kpiloop.domain.anomalies import Anomaly, Cause
from kpiloop.domain.arrays import Flags, Floats, Records, runs_of
from kpiloop.domain.calendar import Clock
from kpiloop.domain.grid import Grid
from kpiloop.domain.impact import HIGH, UNUSUAL, WORSE_DAILY, severity_of
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR
from kpiloop.domain.works import Works, under_works
from kpiloop.loop.detect.findings import Finding
from kpiloop.loop.detect.fleet import Fleet
from kpiloop.loop.detect.impact import amount, failures_of

# A cell is chronic from so many times worse than the median one, until it is under so many.
CHRONIC, RECOVERED = 3.0, 2.0


@dataclass(frozen=True)
class Days:
    """The trends of a scan's days."""

    monitor: Monitor
    grid: Grid
    numbers: list[int]
    starts: list[int]
    trends: Records  # days x entities x variables
    fleet: Fleet

    @staticmethod
    def of(monitor: Monitor, grid: Grid, clock: Clock, trends: Mapping[int, Records], fleet: Fleet) -> "Days":
        numbers, first = np.unique(clock.day, return_index=True)
        starts = grid.start + (first - clock.slot[first]) * grid.step
        stacked = np.stack([trends[day] for day in numbers.tolist()])
        return Days(monitor, grid, numbers.tolist(), starts.tolist(), stacked, fleet)

    def slides(self, works: Sequence[Works]) -> Iterator[Finding]:
        for _, last, row, column in _runs(self.trends["alarm"] > 0):
            trend, name = self.trends[last, row, column], self.grid.variables[column]
            variable, step = self.monitor.variable(name), self.grid.step
            start, raised = (
                self.starts[last] - int(days) * DAY for days in (trend["worse"], trend["alarm"] - 1)
            )
            found = self._anomaly("slide", start, last, row, column, trend["reference"], trend["latest"])
            known_bad = variable.bad != "both" or trend["counted"]
            if not known_bad:
                found.end = found.reach = raised
                found.open, found.ending = False, "level_changed"
            entity, newest = self.grid.entities[row], self.grid.end - step
            muting = [x.start for x in works if under_works([x], [entity], newest, 1, [name]).any()]
            if found.open and muting:
                found.end = found.reach = max(newest - ((newest - min(muting)) // step + 1) * step, start)
                found.open, found.ending = False, "muted"
            cost = float(trend["cost"]) * self._size(last, row, column)
            found.impact = cost if known_bad else _below_high(DISCOUNT * cost)
            if trend["counted"]:
                found.loss, found.measure = float(trend["loss"]), failures_of(name)
            else:
                hours = step / HOUR
                lost = float(trend["loss"]) / hours * -float(trend["side"])
                found.loss, found.measure = amount(name, variable, lost, hours, float(trend["full"]) or 1)
                found.measure = found.measure if found.loss > 0 else UNUSUAL
            if found.measure == UNUSUAL:
                found.loss = 24 * float(trend["worse"])
            found.severity = severity_of(found.impact)
            if found.end >= self.grid.start:
                yield Finding(
                    found, [(raised, True), *([] if found.open else [(found.end + step, False)])], start
                )

    def chronic(self) -> Iterator[Finding]:
        """It calls for a ticket and not for a page, so its alert is never on. Its impact is one day's."""
        trends, week = self.trends, self.trends["week"]
        if not self.fleet.days or np.isnan(week).all():
            return
        typical = np.array([self.fleet.typical(day)[1] for day in self.numbers], np.float32)
        times, change = times_worse(trends, typical), np.abs(week - typical[:, None])
        with np.errstate(all="ignore"):
            failures = np.where(trends["counted"], change / trends["full"] * trends["size"], np.nan)
        failures *= DAY / self.grid.step
        times[failures < HARMFUL_FAILURES] = 1
        times[change < [self.monitor.variable(name).min_change for name in self.grid.variables]] = 1
        for first, last, row, column in _runs(times >= RECOVERED):
            at, usual = (last, row, column), typical[last, column]
            found = self._anomaly("chronic", self.starts[first], *at, usual, week[at])
            found.alerted = bool(times[first : last + 1, row, column].max() >= CHRONIC)
            lost = change[at] / (trends[at]["full"] or max(abs(usual), abs(week[at])))
            known_bad = self.monitor.variable(found.variable).bad != "both" or trends[at]["counted"]
            cost = 24 * float(lost) * self._size(*at) * (1 if known_bad else DISCOUNT)
            found.impact = _below_high(cost)  # a standing item is never urgent
            found.severity = severity_of(found.impact)
            found.loss, found.measure = (
                (float(failures[at]), "more failures a day than similar ones")
                if trends[at]["counted"]
                else (0, WORSE_DAILY)
            )
            yield Finding(found, (), found.start - self.grid.step)  # so that it meets an earlier scan's

    def _anomaly(
        self, cause: Cause, start: int, last: int, row: int, column: int, expected: Floats, observed: Floats
    ) -> Anomaly:
        still = last == len(self.starts) - 1
        end = (self.grid.end if still else self.starts[last + 1]) - self.grid.step
        series = self.grid.entities[row].name, self.grid.variables[column]
        found = Anomaly(*series, cause, start, end, 0, 0, float(expected), float(observed), True, still)
        found.ending = None if still else "recovered"
        return found

    def _size(self, day: int, row: int, column: int) -> float:
        size = self.trends["size"][day, row, [column]]
        return float(self.fleet.relative(size, np.array([self.numbers[day]]), np.array([column]))[0])


def _below_high(cost: float) -> float:
    return HIGH * cost / (HIGH + cost)


def _runs(flags: Flags) -> Iterator[tuple[int, int, int, int]]:
    """The first and last day, the entity and the variable of each run of days."""
    series, firsts, afters = runs_of(flags.reshape(len(flags), -1).T)
    rows, columns = np.divmod(series, flags.shape[2])
    return zip(firsts.tolist(), (afters - 1).tolist(), rows.tolist(), columns.tolist(), strict=True)
