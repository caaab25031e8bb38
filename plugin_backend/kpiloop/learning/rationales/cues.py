"""Rationales as features. A cue is what an expert said to look for, and how it looked in the marked window.

The window gives a cue its time scale and its size: "altitude falls and throttle above 0.8" comes to mean
a fall that deep and that quick, at the same time as that much throttle.
"""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import NamedTuple, get_args

import numpy as np

from kpiloop.domain.arrays import Floats, Ints, kernel
from kpiloop.domain.traces import Traces
from kpiloop.domain.verdicts import Example, Instance
from kpiloop.learning.rationales.parser import Behaviour, Clause, parse

MOST_CUES = 16
MOST_CLAUSES = 6  # of one rationale
RISES, FALLS, SPIKES, OSCILLATES, FLAT, ABOVE, BELOW = range(7)
STILL = 0.01  # a step below this share of the usual band is no movement


class Cue(NamedTuple):
    clauses: tuple[Clause, ...]  # all at once
    sizes: tuple[float, ...]  # how strongly the window showed each
    span: float  # how long the window was, in milliseconds
    verdicts: tuple[int, ...] = ()  # whose rationales said it
    significant: bool = True  # as the latest of them was

    def __str__(self) -> str:
        return " and ".join(map(str, self.clauses))


def cues(examples: Sequence[Example]) -> tuple[Cue, ...]:
    """The most cited, then the latest. Examples that say the same make one cue, of their median size."""
    said: dict[tuple[Clause, ...], list[Cue]] = {}
    for example in reversed(examples):
        if example.rationale and not example.reason:
            basis = example.rationale, example.window
            for cue in example.instance.cached("cues", basis, partial(_read, example)):
                said.setdefault(cue.clauses, []).append(
                    cue._replace(verdicts=(example.verdict,), significant=example.significant)
                )
    return tuple(
        Cue(
            alike[0].clauses,
            tuple(map(median, zip(*(cue.sizes for cue in alike), strict=True))),
            median(cue.span for cue in alike),
            tuple(sorted(verdict for cue in alike for verdict in cue.verdicts)),
            alike[0].significant,
        )
        for alike in sorted(said.values(), key=len, reverse=True)[:MOST_CUES]
    )


def shown(cues: Sequence[Cue], traces: Traces) -> Floats:
    """Rows x cues, 0 to 1: how fully each trace has shown each cue up to that row."""
    result = np.zeros((len(traces.rows), len(cues)), np.float32)
    for at, cue in enumerate(cues):
        result[:, at] = _shown(cue, traces)
    return result


def shown_by(cues: Sequence[Cue], instances: Sequence[Instance]) -> Floats:
    """Instances x cues: the most that any member has shown."""
    return greatest(instances, partial(shown, cues)) if cues else np.zeros((len(instances), 0), np.float32)


def greatest(instances: Sequence[Instance], measure: Callable[[Traces], Floats]) -> Floats:
    """For each instance, the greatest that any of its rows measures."""
    starts = np.cumsum([0, *(len(instance.traces.rows) for instance in instances[:-1])])
    return np.nan_to_num(
        np.fmax.reduceat(measure(Traces.join([instance.traces for instance in instances])), starts)
    )


def _shown(cue: Cue, traces: Traces) -> Floats:
    parts = [
        _strength(one, cue.span, traces) / size for one, size in zip(cue.clauses, cue.sizes, strict=True)
    ]
    lift = 2.0 * traces.owner  # makes one running maximum start afresh in each trace
    return np.asarray(np.maximum.accumulate(np.minimum(np.min(parts, axis=0), 1) + lift) - lift)


def _read(example: Example) -> list[Cue]:
    """A cue for each clause that the window bears out, and one for those that it shows together."""
    traces = example.instance.traces
    variables = traces.per_variable("observed")[0] or [series.variable for series in traces.series]
    inside = np.ones(len(traces.times), bool)
    if example.window:
        marked = (traces.times >= example.window.start) & (traces.times <= example.window.end)
        inside = marked if marked.any() else inside
    span = max(float(np.ptp(traces.times[inside])), 1.0)

    clauses = sorted(parse(example.rationale, variables).clauses[:MOST_CLAUSES], key=str)
    strengths = {clause: _strength(clause, span, traces)[inside] for clause in clauses}
    sizes = {clause: float(strength.max()) for clause, strength in strengths.items() if strength.any()}
    found = [Cue((clause,), (size,), span) for clause, size in sizes.items()]
    if len(sizes) > 1 and np.all([strengths[clause] for clause in sizes], axis=0).any():
        found.insert(0, Cue(tuple(sizes), tuple(sizes.values()), span))
    return found


def _strength(clause: Clause, span: float, traces: Traces) -> Floats:
    suffix = "" if "observed" in traces.columns else f":{clause.variable}"
    observed, expected, spread = (
        traces.column(name + suffix).astype(np.float64) for name in ("observed", "expected", "spread")
    )
    if not suffix:
        other = np.array([series.variable != clause.variable for series in traces.series], bool)
        observed[other[traces.owner]] = np.nan
    return _follow(
        get_args(Behaviour).index(clause.behaviour),
        clause.value or 0.0,
        float(span),
        traces.offsets.astype(np.int64),
        traces.times.astype(np.int64),
        observed,
        expected,
        spread,
    )


@kernel
def _follow(
    behaviour: int,
    limit: float,
    span: float,
    offsets: Ints,
    times: Ints,
    observed: Floats,
    expected: Floats,
    spread: Floats,
) -> Floats:
    """How strongly each row shows a behaviour, with the past fading over `span`.

    Movements are measured in usual bands, so that they compare between entities; the rest in samples.
    """
    result = np.zeros(len(times))
    sign = -1.0 if behaviour in (FALLS, BELOW) else 1.0  # a fall is a rise, upside down
    for trace in range(len(offsets) - 1):
        before = -1
        strength = trough = swing = last_swing = swing_before = 0.0
        for row in range(offsets[trace], offsets[trace + 1]):
            if not np.isfinite(observed[row]):
                continue
            value = sign * observed[row]
            usual = sign * expected[row] if np.isfinite(expected[row]) else value
            band = spread[row] if spread[row] > 0 else max(0.01 * abs(usual), 1e-9)
            fade = np.exp((times[before] - times[row]) / span) if before >= 0 else 0.0
            step = value - (sign * observed[before] if before >= 0 else usual)
            strength *= fade
            if behaviour in (RISES, FALLS):
                level = max(value, usual)  # coming back from a dip is no rise
                trough = min(level, level + (trough - level) * fade)
                strength = max(strength, (value - min(usual, trough)) / band)
            elif behaviour == SPIKES:
                strength = max(strength, min(step, value - usual + band) / band)
            elif behaviour == OSCILLATES:
                if step * swing < 0:  # it takes three swings, as a lone spike has two
                    strength += min(abs(swing), last_swing, swing_before) / band
                    swing, last_swing, swing_before = 0.0, abs(swing), last_swing
                swing += step
            elif behaviour == FLAT:
                strength += before >= 0 and abs(step) <= STILL * band
            else:
                strength += value > sign * limit
            result[row], before = strength, row
    return result
