"""The four checks on each sample, and the one alarm that they raise."""

from typing import Any, NamedTuple

import numpy as np

from kpiloop.detectors.contract import Scores, State
from kpiloop.detectors.telemetry.changes import STOPPED, Changes
from kpiloop.detectors.telemetry.rules import Rules, Spans
from kpiloop.domain.arrays import Flags, Floats, kernel, record_type
from kpiloop.domain.traces import ALARM, CANDIDATE, NORMAL

CHECKS = ("offset", "relation", "frozen", "sudden")
OFFSET, RELATION, FROZEN, SUDDEN = range(len(CHECKS))
PERIODS = 21  # whose greatest changes are kept
LONGEST = 12  # times the patience: no alarm lasts longer, unless it is confirmed or an outage

MEANS = record_type(
    *("smooth", "count"),  # a variable's mean over the smoothing, and of how many samples
    *("run", "run_count"),  # the mean of that over a whole run
    dtype=float,
)
ALARM_STATE = record_type(
    "length",
    *("offset", "relation"),  # their heights at the sample before
    "back",  # for how many samples the values have been back
    "accept",  # whether the next sample's residuals are accepted
    "changed",  # whether any were during this anomaly
    dtype=float,
)


class Model(NamedTuple):
    profile: Floats  # slots of the day x variables
    centre: Floats  # from which relations are measured; NaN where a run's own mean is
    scale: Floats  # in which they are
    relations: Floats  # variables x variables: from deviations to what the others leave unexplained
    doubt: Floats  # 0 to 1: how little a variable's relations are trusted beyond its usual range
    units: Floats  # OFFSET and RELATION x variables
    usual: Floats  # for each check: the median norm,
    edges: Floats  # and how far beyond it the edge lies
    spread: Floats
    greatest: Floats  # sudden change: periods x blocks of a period
    learnt: Floats  # how many samples those have seen


def blank_model(variables: int, slots: int, blocks: int) -> State:
    row, square, checks, past = (variables,), (variables, variables), (len(CHECKS),), (PERIODS, blocks)
    shapes = (slots, variables), row, row, square, row, (2, variables), checks, checks, row, past
    arrays: list[Floats] = [*(np.zeros(shape, np.float32) for shape in shapes), np.zeros(1)]
    return dict(zip(Model._fields, arrays, strict=True))


def blank_recent(variables: int) -> State:
    return {
        "means": np.zeros((variables, len(MEANS))),
        "slack": np.zeros((SUDDEN, variables), np.float32),  # how much of each residual has been accepted
        "alarm": np.zeros(len(ALARM_STATE)),
    }


def accept(own: State) -> None:
    own["means"].view(MEANS)["count"], own["alarm"].view(ALARM_STATE)["accept"] = 0, 1


def judge(
    own: State,
    changes: Changes,
    days: Floats,
    marks: tuple[Flags, Flags],
    weights: Floats,
    line: float,
    constants: tuple[Rules, Spans],
    out: Scores,
) -> Floats:
    """Fill in the scores, once trained, and give the vectors: smoothed values, sudden change, time of day.

    `marks` say which samples are excluded, and which may be learnt from.
    """
    vectors = np.full((len(days), len(weights) + 2), np.nan, np.float32)
    model = Model(*(own[name] for name in Model._fields))
    state = own["means"].view(MEANS)[:, 0], own["slack"], own["alarm"].view(ALARM_STATE)
    scores = vectors, out.score, out.level, out.signals, out.expected, out.shares, out.level_changed
    _judge(changes, days, marks, weights, line, constants, model, state, scores)
    out.spread[:] = own["spread"]
    return vectors


@kernel
def _judge(
    changes: Changes,
    days: Floats,
    marks: tuple[Flags, Flags],
    weights: Floats,
    line: float,
    constants: tuple[Rules, Spans],
    model: Model,
    state: Any,
    out: Any,
) -> None:
    (excluded, learning), (rules, spans), (means, slack, alarms) = marks, constants, state
    vectors, score, level, signals, expected, shares, level_changed = out
    width, alarm = len(weights), alarms[0]
    residuals, raw, sizes = np.zeros((3, len(CHECKS), width), np.float32)
    baseline, centre, smooth, units = np.zeros((4, width), np.float32)
    for at in range(len(days)):
        seen = False
        for column in range(width):
            known = changes.sudden[at, column] == changes.sudden[at, column]
            sizes[SUDDEN, column] = weights[column] * changes.sudden[at, column] if known else 0
            seen = seen or known
        if not seen:
            continue
        sudden, values = _norm(sizes[SUDDEN]), changes.level[at]
        if learning[at]:
            _keep_greatest(sudden, model, spans)
        # Means would trail an event long after it has ended, so they start again once the values are back.
        over = alarm.back >= spans.smoothing / 4
        _smooth(values, changes.apart[at], over, means, spans, smooth, vectors[at])
        vectors[at, -2], vectors[at, -1] = sudden, days[at] % 1
        if not model.edges[SUDDEN]:
            continue

        _baseline(vectors[at, -1], model.profile, baseline)
        _centre(smooth, vectors[at], alarm.length > 0, means, model, spans, centre)
        for column in range(width):
            residuals[FROZEN, column] = changes.frozen[at, column]
        _residuals(smooth, baseline, centre, model, rules, residuals)
        for check in range(SUDDEN):
            _less_slack(residuals[check], slack[check], alarm.accept > 0, rules, spans, sizes[check])
        _in_units(smooth, centre, means, weights, model, rules, spans, units, sizes)
        offset = _height(_norm(sizes[OFFSET]), OFFSET, model)
        relation = _height(_norm(sizes[RELATION]), RELATION, model)

        back, lasting = False, OFFSET if offset > relation else RELATION
        if max(offset, relation) > rules.hold * line:
            _residuals(values, baseline, centre, model, rules, raw)
            back = _remaining(raw[lasting], residuals[lasting], sizes[lasting]) < rules.back
        alarm.back = alarm.back + 1 if back else 0
        if alarm.accept:
            alarm.length = alarm.accept = 0
        heights = signals[at, 0]
        # One spike lifts a mean too, but it is the sudden check's to judge.
        heights[OFFSET] = offset if alarm.length else 0 if back else min(offset, alarm.offset)
        early = back or changes.stepping[at]  # what follows a command lags behind it
        heights[RELATION] = relation if alarm.length else 0 if early else min(relation, alarm.relation)
        heights[FROZEN] = min(_norm(sizes[FROZEN]), 1) / model.edges[FROZEN]
        heights[SUDDEN] = _height(sudden, SUDDEN, model)
        alarm.offset, alarm.relation, lead = offset, relation, SUDDEN
        for check in range(SUDDEN):
            lead = check if heights[check] > heights[lead] else lead

        score[at, 0] = height = heights[lead]
        notable = height > rules.hold * line
        alarm.length = alarm.length + 1 if height > line or (notable and alarm.length) else 0
        level[at, 0] = ALARM if alarm.length else CANDIDATE if notable else NORMAL
        patience = spans.patience * min(max(height / line, 1) ** 2, LONGEST)
        stopped = _has_stopped(changes.frozen[at], sizes[FROZEN])
        alarm.length = min(alarm.length, 1) if stopped else alarm.length  # an outage uses up no patience
        alarm.accept = alarm.length >= patience and not excluded[at]
        alarm.changed = level_changed[at, 0] = notable and (alarm.accept > 0 or alarm.changed > 0)

        if lead == RELATION and offset > rules.hold * line:  # a relation cannot say which side is at fault
            lead = OFFSET
        total = _norm(sizes[lead]) ** 2
        for column in range(width):
            shares[at, column] = sizes[lead, column] ** 2 / total if total else 1 / width
            usual = baseline[column]
            if notable and lead == RELATION:
                usual = smooth[column] - residuals[RELATION, column] * model.scale[column]
            if (notable and lead == SUDDEN) or not np.isfinite(usual + smooth[column]):
                usual = changes.reference[at, column]
            expected[at, column] = usual
        if stopped:  # an outage is never trained on
            for column in range(width + 2):
                vectors[at, column] = np.nan


@kernel
def _has_stopped(frozen: Floats, sizes: Floats) -> bool:
    """A variable has no size once it has been accepted as the new normal."""
    stopped = False
    for column in range(len(sizes)):
        stopped = stopped or (frozen[column] == STOPPED and sizes[column] > 0)
    return stopped


@kernel
def _norm(sizes: Floats) -> float:
    total = 0.0
    for size in sizes:
        total += size * size
    return float(np.sqrt(total))


@kernel
def _height(norm: float, check: int, model: Model) -> float:
    """Without the usual norm, or the noise of many variables would always lie near the edge."""
    return float(np.sqrt(max(norm**2 - model.usual[check] ** 2, 0)) / model.edges[check])


@kernel
def _keep_greatest(sudden: float, model: Model, spans: Spans) -> None:
    blocks = model.greatest.shape[1]
    block, into = divmod(model.learnt[0] * blocks, spans.period)
    at = int(block) // blocks % PERIODS, int(block) % blocks
    model.greatest[at] = max(model.greatest[at] if into >= blocks else 0, sudden)
    model.learnt[0] += 1


@kernel
def _smooth(
    values: Floats, apart: Flags, again: bool, means: Any, spans: Spans, smooth: Floats, vector: Floats
) -> None:
    """Only a mean that has all of its samples goes into the vector, to be trained on."""
    for column in range(len(values)):
        mean, value = means[column], values[column]
        if value != value:
            smooth[column] = np.nan
            continue
        mean.count = 1 if again or apart[column] else min(mean.count + 1, 2 * spans.smoothing - 1)
        over = min(mean.count, spans.smoothing)
        mean.smooth = value if over == 1 else mean.smooth + (value - mean.smooth) / over
        smooth[column] = mean.smooth
        if over == spans.smoothing:
            vector[column] = mean.smooth


@kernel
def _baseline(time: float, profile: Floats, out: Floats) -> None:
    early, into = divmod((time if time == time else 0.0) * len(profile) - 0.5, 1.0)
    before, after = profile[int(early)], profile[int(early + 1) % len(profile)]
    for column in range(len(out)):
        out[column] = before[column] + (after[column] - before[column]) * np.float32(into)


@kernel
def _centre(
    smooth: Floats, vector: Floats, alarmed: bool, means: Any, model: Model, spans: Spans, out: Floats
) -> None:
    """An alarm is kept out of a run's own mean, unless that is too young to be trusted."""
    for column in range(len(out)):
        mean, fixed = means[column], model.centre[column]
        if np.isfinite(vector[column]) and (not alarmed or mean.run_count < 2 * spans.smoothing):
            mean.run_count += 1
            mean.run += (mean.smooth - mean.run) / mean.run_count
        out[column] = fixed if fixed == fixed else mean.run if mean.run_count else smooth[column]


@kernel
def _residuals(
    values: Floats, baseline: Floats, centre: Floats, model: Model, rules: Rules, out: Floats
) -> None:
    relations, left = model.relations, out[RELATION]
    for column in range(len(values)):
        out[OFFSET, column], left[column] = values[column] - baseline[column], values[column] * 0
    for column in range(len(values)):
        if values[column] == values[column]:
            off = (values[column] - centre[column]) / model.scale[column]
            bounded = np.float32(min(max(off, -rules.most), rules.most))
            for other in range(len(values)):
                left[other] += bounded * relations[column, other]


@kernel
def _in_units(
    smooth: Floats,
    centre: Floats,
    means: Any,
    weights: Floats,
    model: Model,
    rules: Rules,
    spans: Spans,
    units: Floats,
    sizes: Floats,
) -> None:
    """A mean of few samples is noisier, and counts for less. What it would explain of the other variables
    widens their units. So does what a missing one would, or one that has wandered beyond its range."""
    for column in range(len(smooth)):
        units[column] = model.units[RELATION, column]
    for column in range(len(smooth)):
        unsure = 1.0
        if smooth[column] == smooth[column]:
            off = min(abs(smooth[column] - centre[column]) / model.scale[column], rules.most)
            unsure += max(off - rules.noise, 0) * model.doubt[column] - _sure(means[column], spans)
        if unsure:
            for other in range(len(smooth)):
                units[other] += unsure * abs(model.relations[column, other]) * (other != column)
    for column in range(len(smooth)):
        weight = weights[column] * _sure(means[column], spans)
        sizes[OFFSET, column] = weight * min(sizes[OFFSET, column] / model.units[OFFSET, column], rules.most)
        sizes[RELATION, column] = weight * min(sizes[RELATION, column] / units[column], rules.most)
        sizes[FROZEN, column] *= weight > 0


@kernel
def _sure(mean: Any, spans: Spans) -> float:
    return float(np.sqrt(mean.count / (2 * spans.smoothing - 1)))


@kernel
def _less_slack(
    residuals: Floats, slack: Floats, accept: bool, rules: Rules, spans: Spans, out: Floats
) -> None:
    """Slack stays while its residual does, and then fades over a period."""
    fading = 1 - 1 / spans.period
    for column in range(len(out)):
        size, out[column] = abs(residuals[column]), 0
        if size == size:
            wanted = rules.slack * size if accept else min(slack[column], rules.slack * size)
            slack[column] = max(slack[column] * fading, wanted) if size else 0
            out[column] = max(size - slack[column], 0)


@kernel
def _remaining(raw: Floats, smoothed: Floats, sizes: Floats) -> float:
    """How much of the smoothed residuals the latest values show, with each variable by its contribution."""
    shown = total = 0.0
    for column in range(len(sizes)):
        if sizes[column]:
            shown += sizes[column] ** 2 * raw[column] / smoothed[column]
            total += sizes[column] ** 2
    return shown / total
