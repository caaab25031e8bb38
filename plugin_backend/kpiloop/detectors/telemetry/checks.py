"""The four checks on each sample, and the one alarm that they raise."""

from typing import Any, NamedTuple

import numpy as np

from kpiloop.detectors.contract import Scores, State
from kpiloop.detectors.telemetry.changes import STOPPED, Changes
from kpiloop.detectors.telemetry.tuning import Spans, Tuning
from kpiloop.domain.arrays import Flags, Floats, as_records, inlined, kernel, record_type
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
    *("offset", "relation"),  # their scores at the sample before
    "back",  # for how many samples the values have been back
    "accept",  # whether the next sample's residuals are accepted
    "changed",  # whether any were during this anomaly
    dtype=float,
)


class Fitted(NamedTuple):
    profile: Floats  # slots of the day x variables
    centre: Floats  # from which relations are measured; NaN where a run's own mean is
    dispersion: Floats  # by which deviations from that are divided
    relations: Floats  # variables x variables: from deviations to what the others leave unexplained
    doubt: Floats  # 0 to 1: how little a variable's relations are trusted beyond its usual range
    scales: Floats  # OFFSET and RELATION x variables
    usual: Floats  # for each check: the median norm,
    limits: Floats  # and how far beyond it the limit lies
    spread: Floats
    greatest: Floats  # sudden change: periods x blocks of a period
    learnt: Floats  # how many samples those have seen


def blank_model(variables: int, slots: int, blocks: int) -> State:
    row, square, checks, past = (variables,), (variables, variables), (len(CHECKS),), (PERIODS, blocks)
    shapes = (slots, variables), row, row, square, row, (2, variables), checks, checks, row, past
    arrays: list[Floats] = [*(np.zeros(shape, np.float32) for shape in shapes), np.zeros(1)]
    return dict(zip(Fitted._fields, arrays, strict=True))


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
    constants: tuple[Tuning, Spans],
    out: Scores,
) -> Floats:
    """Fill in the scores, once trained, and give the vectors: smoothed values, sudden change, time of day.

    `marks` say which samples are excluded, and which may be learnt from.
    """
    vectors = np.full((len(days), len(weights) + 2), np.nan, np.float32)
    fitted = Fitted(*(own[name] for name in Fitted._fields))
    state = as_records(own["means"], MEANS), own["slack"], own["alarm"].view(ALARM_STATE)
    results = vectors, out.score, out.level, out.signals, out.expected, out.shares, out.level_changed
    _judge(changes, days, marks, weights, line, constants, fitted, state, results)
    out.spread[:] = own["spread"]
    return vectors


@kernel
def _judge(
    changes: Changes,
    days: Floats,
    marks: tuple[Flags, Flags],
    weights: Floats,
    line: float,
    constants: tuple[Tuning, Spans],
    fitted: Fitted,
    state: Any,
    out: Any,
) -> None:
    (excluded, learning), (tuning, spans), (means, slack, alarms) = marks, constants, state
    vectors, score, level, signals, expected, shares, level_changed = out
    width, alarm = len(weights), alarms[0]
    residuals, raw, sizes = np.zeros((3, len(CHECKS), width), np.float32)
    baseline, centre, smooth, scales = np.zeros((4, width), np.float32)
    for at in range(len(days)):
        if not _weigh(changes.sudden[at], weights, sizes[SUDDEN]):
            continue
        sudden, values = _norm(sizes[SUDDEN]), changes.level[at]
        if learning[at]:
            _keep_greatest(sudden, fitted, spans)
        # Means would trail an event long after it has ended, so they start again once the values are back.
        over = alarm.back >= spans.smoothing / 4
        _smooth(values, changes.apart[at], over, means, spans, smooth, vectors[at])
        vectors[at, -2], vectors[at, -1] = sudden, days[at] % 1
        if not fitted.limits[SUDDEN]:
            continue

        _baseline(vectors[at, -1], fitted.profile, baseline)
        _centre(smooth, vectors[at], alarm.length > 0, means, fitted, spans, centre)
        _residuals(smooth, baseline, centre, fitted, tuning, residuals)
        for check in range(SUDDEN):
            found = changes.frozen[at] if check == FROZEN else residuals[check]
            _less_slack(found, slack[check], alarm.accept > 0, tuning, spans, sizes[check])
        _standardise(smooth, centre, means, weights, fitted, tuning, spans, scales, sizes)
        offset = _normalised(_norm(sizes[OFFSET]), OFFSET, fitted)
        relation = _normalised(_norm(sizes[RELATION]), RELATION, fitted)

        back, lasting, hold = False, OFFSET if offset > relation else RELATION, tuning.hold * line
        if max(offset, relation) > hold:
            _residuals(values, baseline, centre, fitted, tuning, raw)
            back = _remaining(raw[lasting], residuals[lasting], sizes[lasting]) < tuning.back
        scores = signals[at, 0]
        scores[OFFSET], scores[RELATION] = _lasting(offset, relation, back, changes.stepping[at], alarm)
        scores[FROZEN] = min(_norm(sizes[FROZEN]), 1) / fitted.limits[FROZEN]
        scores[SUDDEN] = _normalised(sudden, SUDDEN, fitted)
        lead, stopped = _leading(scores), _has_stopped(changes.frozen[at], sizes[FROZEN])
        score[at, 0] = scores[lead]
        level[at, 0] = _grade(scores[lead], line, stopped, excluded[at], alarm, tuning, spans)
        level_changed[at, 0] = alarm.changed

        if lead == RELATION and offset > hold:  # a relation cannot say which side is at fault
            lead = OFFSET
        _share(sizes[lead], shares[at])
        check = lead if level[at, 0] != NORMAL else OFFSET
        _expect(check, baseline, smooth, residuals[RELATION], changes.reference[at], fitted, expected[at])
        if stopped:  # an outage is never trained on
            for column in range(width + 2):
                vectors[at, column] = np.nan


@inlined
def _weigh(sudden: Floats, weights: Floats, sizes: Floats) -> bool:
    """Says whether any variable has a sample."""
    seen = False
    for column in range(len(weights)):
        known = sudden[column] == sudden[column]
        sizes[column] = weights[column] * sudden[column] if known else 0
        seen = seen or known
    return seen


@inlined
def _lasting(offset: float, relation: float, back: bool, stepping: bool, alarm: Any) -> tuple[float, float]:
    """The scores that count. One spike lifts a mean too, so an alarm needs two samples that are away."""
    alarm.back = alarm.back + 1 if back else 0
    if alarm.accept:
        alarm.length = alarm.accept = 0
    both = min(offset, alarm.offset), min(relation, alarm.relation)
    alarm.offset, alarm.relation = offset, relation
    if alarm.length:
        return offset, relation
    return 0.0 if back else both[0], 0.0 if back or stepping else both[1]  # what follows a command lags


@inlined
def _leading(scores: Floats) -> int:
    lead = SUDDEN
    for check in range(SUDDEN):
        lead = check if scores[check] > scores[lead] else lead
    return lead


@inlined
def _grade(
    score: float, line: float, stopped: bool, excluded: bool, alarm: Any, tuning: Tuning, spans: Spans
) -> int:
    """Move the alarm on, and give the sample's level."""
    notable = score > tuning.hold * line
    alarm.length = alarm.length + 1 if score > line or (notable and alarm.length) else 0
    patience = spans.patience * min(max(score / line, 1) ** 2, LONGEST)
    alarm.length = min(alarm.length, 1) if stopped else alarm.length  # an outage uses up no patience
    alarm.accept = alarm.length >= patience and not excluded
    alarm.changed = notable and (alarm.accept > 0 or alarm.changed > 0)
    return ALARM if alarm.length else CANDIDATE if notable else NORMAL


@inlined
def _share(sizes: Floats, out: Floats) -> None:
    total = _norm(sizes) ** 2
    for column in range(len(sizes)):
        out[column] = sizes[column] ** 2 / total if total else 1 / len(sizes)


@inlined
def _expect(
    check: int,
    baseline: Floats,
    smooth: Floats,
    unexplained: Floats,
    before: Floats,
    fitted: Fitted,
    out: Floats,
) -> None:
    """The values that this check would have found normal."""
    for column in range(len(out)):
        usual = baseline[column]
        if check == RELATION:
            usual = smooth[column] - unexplained[column] * fitted.dispersion[column]
        if check == SUDDEN or not np.isfinite(usual + smooth[column]):
            usual = before[column]
        out[column] = usual


@inlined
def _has_stopped(frozen: Floats, sizes: Floats) -> bool:
    """A variable has no size once it has been accepted as the new normal."""
    stopped = False
    for column in range(len(sizes)):
        stopped = stopped or (frozen[column] == STOPPED and sizes[column] > 0)
    return stopped


@inlined
def _norm(sizes: Floats) -> float:
    total = 0.0
    for size in sizes:
        total += size * size
    return float(np.sqrt(total))


@inlined
def _normalised(norm: float, check: int, fitted: Fitted) -> float:
    """Without the usual norm, or the noise of many variables would always lie near the limit."""
    return float(np.sqrt(max(norm**2 - fitted.usual[check] ** 2, 0)) / fitted.limits[check])


@inlined
def _keep_greatest(sudden: float, fitted: Fitted, spans: Spans) -> None:
    blocks = fitted.greatest.shape[1]
    block, into = divmod(fitted.learnt[0] * blocks, spans.period)
    at = int(block) // blocks % PERIODS, int(block) % blocks
    fitted.greatest[at] = max(fitted.greatest[at] if into >= blocks else 0, sudden)
    fitted.learnt[0] += 1


@inlined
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


@inlined
def _baseline(time: float, profile: Floats, out: Floats) -> None:
    early, into = divmod((time if time == time else 0.0) * len(profile) - 0.5, 1.0)
    before, after = profile[int(early)], profile[int(early + 1) % len(profile)]
    for column in range(len(out)):
        out[column] = before[column] + (after[column] - before[column]) * np.float32(into)


@inlined
def _centre(
    smooth: Floats, vector: Floats, alarmed: bool, means: Any, fitted: Fitted, spans: Spans, out: Floats
) -> None:
    """An alarm is kept out of a run's own mean, unless that is too young to be trusted."""
    for column in range(len(out)):
        mean, fixed = means[column], fitted.centre[column]
        if np.isfinite(vector[column]) and (not alarmed or mean.run_count < 2 * spans.smoothing):
            mean.run_count += 1
            mean.run += (mean.smooth - mean.run) / mean.run_count
        out[column] = fixed if fixed == fixed else mean.run if mean.run_count else smooth[column]


@inlined
def _residuals(
    values: Floats, baseline: Floats, centre: Floats, fitted: Fitted, tuning: Tuning, out: Floats
) -> None:
    relations, left = fitted.relations, out[RELATION]
    for column in range(len(values)):
        out[OFFSET, column], left[column] = values[column] - baseline[column], values[column] * 0
    for column in range(len(values)):
        if values[column] == values[column]:
            off = (values[column] - centre[column]) / fitted.dispersion[column]
            bounded = np.float32(min(max(off, -tuning.most), tuning.most))
            for other in range(len(values)):
                left[other] += bounded * relations[column, other]


@inlined
def _standardise(
    smooth: Floats,
    centre: Floats,
    means: Any,
    weights: Floats,
    fitted: Fitted,
    tuning: Tuning,
    spans: Spans,
    scales: Floats,
    sizes: Floats,
) -> None:
    """A mean of few samples is noisier, and counts for less. What it would explain of the other variables
    widens their scales. So does what a missing one would, or one that has wandered beyond its range."""
    for column in range(len(smooth)):
        scales[column] = fitted.scales[RELATION, column]
    for column in range(len(smooth)):
        unsure = 1.0
        if smooth[column] == smooth[column]:
            off = min(abs(smooth[column] - centre[column]) / fitted.dispersion[column], tuning.most)
            unsure += max(off - tuning.noise, 0) * fitted.doubt[column] - _sure(means[column], spans)
        if unsure:
            for other in range(len(smooth)):
                scales[other] += unsure * abs(fitted.relations[column, other]) * (other != column)
    for column in range(len(smooth)):
        weight = weights[column] * _sure(means[column], spans)
        sizes[OFFSET, column] = weight * min(
            sizes[OFFSET, column] / fitted.scales[OFFSET, column], tuning.most
        )
        sizes[RELATION, column] = weight * min(sizes[RELATION, column] / scales[column], tuning.most)
        sizes[FROZEN, column] *= weight > 0


@inlined
def _sure(mean: Any, spans: Spans) -> float:
    return float(np.sqrt(mean.count / (2 * spans.smoothing - 1)))


@inlined
def _less_slack(
    residuals: Floats, slack: Floats, accept: bool, tuning: Tuning, spans: Spans, out: Floats
) -> None:
    """Slack stays while its residual does, and then fades over a period."""
    fading = 1 - 1 / spans.period
    for column in range(len(out)):
        size, out[column] = abs(residuals[column]), 0
        if size == size:
            wanted = tuning.slack * size if accept else min(slack[column], tuning.slack * size)
            slack[column] = max(slack[column] * fading, wanted) if size else 0
            out[column] = max(size - slack[column], 0)


@inlined
def _remaining(raw: Floats, smoothed: Floats, sizes: Floats) -> float:
    """How much of the smoothed residuals the latest values show, with each variable by its contribution."""
    shown = total = 0.0
    for column in range(len(sizes)):
        if sizes[column]:
            shown += sizes[column] ** 2 * raw[column] / smoothed[column]
            total += sizes[column] ** 2
    return shown / total
