"""Thresholds for every series, and the two rules by which verdicts move them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import copysign, exp
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from kpiloop.domain.arrays import Flags, Floats
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.traces import ALARM, Series, Traces
from kpiloop.domain.verdicts import Example

# Steps are in logarithms, so about shares of the line.
STEP = 0.1  # the most that one update moves a monitor's thresholds; a refinement moves half as far
MISTAKE = 0.05  # the most that one verdict moves them
MARGIN = 0.03  # how far past the mistakes to go, where no verdict lies beyond them
FLOOR = 0.25  # whatever lies lower counts as this share of the line
EDGE = 0.25  # of a modified verdict's weight, for each way in which its times can differ
MEMORY = 500  # earlier verdicts that say where to stop
EVIDENCE = 3  # verdicts that a variable's or an entity's own line must mend
REFINED = 2.0  # their factors stay between this and its inverse


class ThresholdTable(BaseModel):
    """A series' thresholds are the monitor's, times its variable's factor, times its entity's."""

    model_config = ConfigDict(frozen=True)

    monitor: Thresholds
    variables: dict[str, float] = {}
    entities: dict[str, float] = {}

    def lookup(self, entities: Sequence[str], variables: Sequence[str]) -> Floats:
        """float32, entities x variables x (low, medium, high)."""
        by_variable = np.outer(_factors(self.variables, variables), self.monitor).astype(np.float32)
        return _factors(self.entities, entities).astype(np.float32)[:, None, None] * by_variable

    def lows(self, series: Sequence[Series]) -> Floats:
        """The alert threshold of each series."""
        entities = _factors(self.entities, [one.entity for one in series])
        return self.monitor.low * entities * _factors(self.variables, [one.variable for one in series])

    def raises(self, traces: Traces) -> Flags:
        """Which rows would start an alarm under these thresholds, whichever ones they were scored with."""
        return triggers(traces) > self.lows(traces.series)[traces.owner]


def triggers(traces: Traces) -> Floats:
    """For each row, the alert threshold below which it starts an alarm. That is its score, unless the
    detector asks for more than a high score and says so in a signal called `trigger`."""
    own = traces.column("trigger")
    return np.where(np.isnan(own), traces.column("score"), own)


def _factors(known: Mapping[str, float], names: Sequence[str]) -> Floats:
    return np.array([known.get(name, 1.0) for name in names]) if known else np.ones(len(names))


def _scaled(thresholds: Thresholds, factor: float) -> Thresholds:
    """Kept where float32 holds them and scores can be divided by them."""
    return Thresholds(*(min(max(one * factor, 1e-6), 1e6) for one in thresholds))


def printed_step(table: ThresholdTable, examples: Sequence[Example]) -> ThresholdTable:
    """The LTE paper's equations 1 and 2, over every verdict so far. They are unstable: dismissals
    lower the thresholds, which raises more false alarms, and agreement doubles them."""
    count = Counter(example.kind for example in examples)
    update = (count["confirmed"] - count["dismissed"] + count["added"]) / max(len(examples), 1)
    return table.model_copy(update={"monitor": _scaled(table.monitor, 1 + update)})


class Vote(NamedTuple):
    """The expert wants what had this trigger to lie above its series' line, or below."""

    series: Series
    trigger: float
    above: bool
    weight: float
    urgent: bool  # the expert saw a miss or a false alarm, and no step has been taken on it


def bounded_step(
    table: ThresholdTable, new: Sequence[Example], earlier: Sequence[Example] = ()
) -> ThresholdTable:
    """One small step: up for false alarms, down for misses, and none where the expert agrees.

    Only new verdicts start a step. With the earlier ones they say where it stops: at the line that
    agrees with most of them.
    """
    votes = [vote for example in new for vote in _votes(example)]
    votes += [vote._replace(urgent=False) for example in earlier[-MEMORY:] for vote in _votes(example)]
    if not votes:
        return table
    series = [vote.series for vote in votes]
    trigger, above, weight, urgent = map(np.array, zip(*(vote[1:] for vote in votes), strict=True))
    height = np.log(np.maximum(trigger / table.lows(series), FLOOR))

    step, goal = _move(height, above, weight, urgent, STEP, 0)
    height -= goal  # refinements answer for what the monitor's line cannot mend
    refined = []
    for factors, names in (
        (table.variables, [one.variable for one in series]),
        (table.entities, [one.entity for one in series]),
    ):
        groups: defaultdict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(names):
            groups[name].append(index)
        moved = dict(factors)
        for name, own in groups.items():
            if len(own) >= EVIDENCE:
                shift, goal = _move(height[own], above[own], weight[own], urgent[own], STEP / 2, EVIDENCE)
                if shift:
                    moved[name] = min(max(factors.get(name, 1) * exp(shift), 1 / REFINED), REFINED)
                    height[own] -= goal
        refined.append(moved)
    return ThresholdTable(
        monitor=_scaled(table.monitor, exp(step)), variables=refined[0], entities=refined[1]
    )


def _move(
    height: Floats, above: Flags, weight: Floats, urgent: Flags, limit: float, least: float
) -> tuple[float, float]:
    """The step for a line that lies at height zero, and the goal that it is a step toward."""
    # The farther a mistake lies from the line, the less a step can do about it.
    wrong = urgent & (above != (height > 0))
    pull = float((np.where(above, -weight, weight) * np.exp(-np.abs(height)))[wrong].sum())
    if not pull:
        return 0, 0
    ahead = height > 0 if pull > 0 else height <= 0
    distances, position = np.unique(np.abs(height[ahead]), return_inverse=True)
    fixed = np.bincount(position, np.where(above == (pull < 0), weight, -weight)[ahead]).cumsum()
    best = int(fixed.argmax())
    if fixed[best] <= 0 or fixed[best] < least:
        return 0, 0
    room = np.diff(distances, append=np.inf)[best]
    goal = float(distances[best] + min(room / 2, MARGIN))
    return copysign(min(goal, limit, MISTAKE * abs(pull)), pull), copysign(goal, pull)


def _votes(example: Example) -> list[Vote]:
    """An incident is alerted if any member is, so the member with the highest trigger stands for it."""
    traces = example.instance.traces
    values = triggers(traces)
    if example.reason or np.isnan(values).all():
        return []
    top = int(np.nanargmax(values))
    member = int(traces.owner[top])
    series, alerted = traces.series[member], any(example.instance.alerted)
    edges = []
    alarms = (traces.owner == member) & (traces.column("level") == ALARM)
    if example.kind == "modified" and example.window and alarms.any():
        inside = (example.window.start <= traces.times) & (traces.times <= example.window.end)
        first, last = traces.times[alarms][[0, -1]]
        if (alarms & ~inside).any():
            edges.append(Vote(series, float(values[alarms & ~inside].max()), False, EDGE, True))
        if example.window.start < first or last < example.window.end:
            left_out = (traces.owner == member) & inside & ((traces.times < first) | (last < traces.times))
            edges.append(Vote(series, float(values[left_out].max(initial=0)), True, EDGE, True))
    weight = 1 - EDGE * len(edges)
    return [
        Vote(series, float(values[top]), example.significant, weight, alerted != example.significant),
        *edges,
    ]
