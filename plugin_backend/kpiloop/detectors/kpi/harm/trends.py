"""Each series from day to day: whether it slides, and how it did over the last week.

A baseline follows a slow slide, so no sample of one is unusual. Here each whole day is compared with a
reference that follows only the days that are not worse.
"""

import numpy as np

from kpiloop.detectors.kpi.harm.kernel import FAILING, NOISE, WORSE
from kpiloop.domain.arrays import Flags, Floats, Records, record_type

TOLD = (
    *("side", "full", "counted", "size"),  # how the series is read, and how much service it stands for
    "week",  # the median of its last seven days, if it is compared with other entities
    *("worse", "alarm"),  # days since it first was worse than the reference, and since that was a slide
    *("reference", "latest", "cost", "loss"),  # of those days
)
TREND = record_type(*TOLD)
HALVES = ("workday", "day_off")
STATE = record_type(
    *TOLD,
    *("lasted", "covered"),  # days in a row past the line; hours that a whole day has samples for
    *(f"{half} {part}" for half in HALVES for part in ("usual", "noise", "days")),
)

FALL = 1.35  # an amount that is this many times less is past the line; anything else must be WORSE
LASTING, MEMORY = 3, 14.0  # days past the line that make a slide; days that the reference remembers
WHOLE = 0.85  # of a day's usual hours


def advance(s: Records, weeks: Floats, rules: Records, day: Records) -> Records:
    """Take in the day that has just closed, where one has, and give the trends."""
    closed = day["closed"] > 0
    if closed.any():
        with np.errstate(all="ignore"):
            _advance(s, weeks, rules, day, closed)
    return s[list(TOLD)].astype(TREND)


def _advance(s: Records, weeks: Floats, rules: Records, day: Records, closed: Flags) -> None:
    declared = (rules["declared"] > 0) | (day["counted"] > 0)
    # Without a declared direction a slide is a mere change, and is told once.
    forgotten = closed & ((day["reset"] > 0) | (~declared & ((s["alarm"] > 0) | (day["alarmed"] > 0))))
    for name in ("worse", "alarm", "lasted", "cost", "loss", *(f"{half} days" for half in HALVES)):
        s[name][forgotten] = 0
    weeks[day["reset"] > 0] = np.nan
    for name in ("side", "full", "counted", "size"):
        np.copyto(s[name], day[name], where=closed)
    for name in ("worse", "alarm"):
        s[name] += closed & (s[name] > 0)

    share, mean = day["full"] > 0, day["total"] / day["weight"]
    covered = np.where(s["covered"] > 0, s["covered"], 24)
    whole = np.isfinite(mean) & ~forgotten & (day["hours"] >= np.where(share, 6, WHOLE * covered))
    np.copyto(s["covered"], np.maximum(day["hours"], WHOLE * covered), where=day["hours"] > 0)
    off = (day["day_off"] > 0) & ~share
    usual, noise, days = (
        np.where(off, s[f"day_off {x}"], s[f"workday {x}"]) for x in ("usual", "noise", "days")
    )
    worse = np.where(days > 0, np.nan_to_num(worsening(day, mean, usual)), 0)
    line = np.maximum(np.log(np.where(share | (day["side"] > 0), WORSE, FALL)), NOISE * noise)
    known = whole & (days >= LASTING) & ((rules["side"] != 0) | declared)
    suspect = known & (worse > line / 2) & (np.abs(mean - usual) >= rules["min_change"])

    # A day that is in alarm has its anomaly already. A quiet day off does not end a slide.
    past = suspect & (worse > line) & (day["alarmed"] < day["hours"] / 2)
    np.copyto(s["lasted"], np.where(past, s["lasted"] + 1, 0), where=known & (past | ~off))
    s["worse"][suspect & (s["worse"] == 0)] = 1
    s["alarm"][(s["lasted"] >= LASTING) & (s["alarm"] == 0)] = 1
    change = np.abs(mean - usual)
    cost = np.where(share, np.sqrt(change / day["full"]), change / np.maximum(np.abs(mean), np.abs(usual)))
    loss = change * np.where(day["counted"], day["weight"] / day["full"], day["hours"])
    given = {
        "reference": usual,
        "latest": mean,
        "cost": s["cost"] + cost * day["hours"],
        "loss": s["loss"] + loss,
    }
    for name, value in given.items():
        np.copyto(s[name], value, where=suspect)
    for name in ("worse", "alarm", "cost", "loss"):
        s[name][known & ~suspect & ~off] = 0

    learnt = whole & ~suspect & (day["excluded"] == 0) & ~(declared & (day["alarmed"] >= day["hours"] / 2))
    limit = np.where(days >= LASTING, np.log(FALL), np.inf)
    pace = np.minimum(limit / np.abs(worse), 1) / np.minimum(days + 1, MEMORY)
    learning = {
        "usual": np.where(days > 0, usual + pace * (mean - usual), mean),
        "noise": noise + (np.minimum(np.abs(worse), 2 * limit) - noise) / np.clip(days, 1, MEMORY),
        "days": days + 1,
    }
    for half, where in zip(HALVES, (learnt & ~off, learnt & off), strict=True):
        for part, value in learning.items():
            np.copyto(s[f"{half} {part}"], value, where=where)

    kept = whole & ~suspect & (day["alarmed"] < day["hours"] / 2) & (rules["compared"] > 0)
    weeks[kept] = np.column_stack([weeks[kept][:, 1:], mean[kept]])
    s["week"][closed & np.isnan(weeks[..., 0])] = np.nan
    s["week"][kept] = np.median(weeks[kept], axis=1)


def worsening(reading: Records, value: Floats, usual: Floats) -> Floats:
    """The logarithm of how many times worse. A share is read by the part of it that fails."""
    side, full = reading["side"], reading["full"]
    failing, before = (
        np.maximum(np.where(side > 0, x, full - x) / full, 0) + FAILING for x in (value, usual)
    )
    floor = 0.01 * np.abs(usual)
    ratio = side * np.log((np.maximum(value, 0) + floor) / (usual + floor))
    return np.asarray(np.where(full > 0, np.log(failing / before), ratio))
