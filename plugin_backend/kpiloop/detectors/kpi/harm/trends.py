"""Each series from day to day: whether it slides, and how it did over the last week.

A baseline follows a slow slide, so no sample of one is unusual. Here each whole day is compared with a
reference that follows only the days that are not worse.
"""

from math import isnan, log, sqrt

import numpy as np

from kpiloop.detectors.kpi.harm.kernel import FAILING, HARMFUL_FAILURES, NOISE, WORSE, Record
from kpiloop.domain.arrays import Floats, inlined, kernel, record_type

TREND = record_type(
    *("side", "full", "counted", "size"),  # how the series is read, and how much service it stands for
    "week",  # the median of its last seven days, if it is compared with other entities
    *("worse", "alarm"),  # days since it first was worse than the reference, and since that was a slide
    *("reference", "latest", "cost", "loss"),  # of those days
    *("lasted", "covered"),  # days in a row past the threshold; hours that a whole day has samples for
)
REFERENCE = record_type("usual", "noise", "days")  # one for working days, and one for days off

FALL = 1.35  # an amount that is this many times less is past the threshold; anything else must be WORSE
LASTING, MEMORY = 3, 14.0  # days past the threshold that make a slide; days that the reference remembers
WHOLE = 0.85  # of a day's usual hours


@inlined
def _worsening(reading: Record, value: float, usual: float) -> float:
    """The logarithm of how many times worse. A share is read by the part of it that fails."""
    if reading.full:
        if reading.side < 0:
            value, usual = reading.full - value, reading.full - usual
        return log((max(value / reading.full, 0.0) + FAILING) / (max(usual / reading.full, 0.0) + FAILING))
    if not usual > 0:
        return 0.0
    return float(reading.side * log((max(value, 0.0) + usual / 100) / (usual + usual / 100)))


@kernel
def times_worse(trends: Record, typical: Floats) -> Floats:
    """Each series' week against the typical one of its day and variable; NaN if either is not known."""
    times = np.full(trends.shape, np.nan, np.float32)
    for day, entity, variable in np.ndindex(trends.shape):
        trend, usual = trends[day, entity, variable], float(typical[day, variable])
        if not isnan(trend.week + usual):
            times[day, entity, variable] = np.exp(_worsening(trend, trend.week, usual))
    return times


@inlined
def _follow(s: Record, day: Record, mean: float, usual: float) -> None:
    """Add a day that is worse to the slide, or to what may become one."""
    change = abs(mean - usual)
    s.worse, s.reference, s.latest = max(s.worse, 1), usual, mean
    s.cost += day.hours * (sqrt(change / day.full) if day.full else change / max(abs(mean), abs(usual)))
    s.loss += change * (day.weight / day.full if day.counted else day.hours)
    if s.lasted >= LASTING and (s.loss >= HARMFUL_FAILURES or not day.counted):
        s.alarm = max(s.alarm, 1)


@inlined
def _learn(reference: Record, mean: float, worse: float) -> None:
    days, limit = reference.days, log(FALL) if reference.days >= LASTING else np.inf
    alpha = (limit / abs(worse) if abs(worse) > limit else 1.0) / min(days + 1, MEMORY)
    reference.usual = reference.usual + alpha * (mean - reference.usual) if days else mean
    reference.noise += (min(abs(worse), 2 * limit) - reference.noise) / min(max(days, 1), MEMORY)
    reference.days += 1


@inlined
def _median(week: Floats) -> float:
    """NumPy's would allocate, for each series and day."""
    median = -np.inf
    for value in week:
        smaller = 0
        for other in week:
            smaller += other < value
        median = max(median, value) if smaller <= 3 else median
    return median


@inlined
def _close(s: Record, references: Record, week: Floats, rule: Record, day: Record) -> None:
    declared, alarmed = rule.declared or day.counted, day.alarmed >= day.hours / 2
    s.side, s.full, s.counted, s.size = day.side, day.full, day.counted, day.size
    s.worse, s.alarm = s.worse + (s.worse > 0), s.alarm + (s.alarm > 0)
    whole = day.weight > 0 and day.hours >= (6 if day.full else WHOLE * (s.covered or 24))
    s.covered = max(day.hours, WHOLE * (s.covered or 24)) if day.hours else s.covered
    if day.reset:
        week[:] = np.nan
    if isnan(week[0]):
        s.week = np.nan
    # Without a declared direction a slide is a mere change, and alerts once.
    if day.reset or (not declared and (s.alarm or day.alarmed)):
        s.worse = s.alarm = s.lasted = s.cost = s.loss = references[0].days = references[1].days = 0
        return
    if not whole:
        return

    off, mean = day.day_off and not day.full, day.total / day.weight
    reference, suspect = references[1 if off else 0], False
    worse = _worsening(day, mean, reference.usual) if reference.days else 0.0
    if reference.days >= LASTING and (rule.side or declared):
        threshold = max(log(WORSE if day.full or day.side > 0 else FALL), NOISE * reference.noise)
        suspect = worse > threshold / 2 and abs(mean - reference.usual) >= rule.min_change
        # A day in alarm has its anomaly already, and one bad hour spoils a whole day's share.
        # A quiet day off does not end a slide.
        if suspect and worse > threshold and not (day.alarmed if day.full else alarmed):
            s.lasted += 1
        elif not off:
            s.lasted = 0
        if suspect:
            _follow(s, day, mean, reference.usual)
        elif not off:
            s.worse = s.alarm = s.cost = s.loss = 0
    if not (suspect or day.excluded or (declared and alarmed)):
        _learn(reference, mean, worse)
    if rule.compared and not (suspect or alarmed):
        for at in range(7):
            week[at] = week[at + 1] if at < 6 else mean
        s.week = np.nan if isnan(week[0]) else _median(week)


@kernel
def advance(rules: Record, days: Record, state: tuple[Record, Record, Floats]) -> Record:
    """Take in the days that have closed, and give the trends as they stood after each."""
    trends, references, weeks = state
    daily = np.empty(days.shape, trends.dtype)
    for day, e, v in np.ndindex(days.shape):
        if days[day, e, v].closed:
            _close(trends[e, v], references[e, v], weeks[e, v], rules[v], days[day, e, v])
        daily[day, e, v] = trends[e, v]
    return daily
