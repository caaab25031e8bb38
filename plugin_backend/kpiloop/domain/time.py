"""Every time and duration is a whole number of milliseconds, and every time is UTC, as in Grafana."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
LATEST = 7_258_118_400_000  # 2200-01-01, which InfluxDB's nanoseconds still reach

UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Now = Callable[[], int]  # a clock: the real one, or a simulated one


def now() -> int:
    return time.time_ns() // 1_000_000


def parse_duration(text: object) -> int:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d|w)", str(text).strip())
    if not found:
        raise ValueError(f"{text!r} is not a duration; write a number and a unit, such as 15m, 1h or 7d")
    return round(float(found[1]) * UNITS[found[2]])


def format_duration(duration: int) -> str:
    return next(
        f"{duration // size}{unit}" for unit, size in UNITS.items() if unit != "w" and not duration % size
    )


def roughly(duration: int) -> str:
    """An estimate of the time left, which is never none."""
    unit = MINUTE if duration > 90 * SECOND else SECOND
    return format_duration(max(round(duration / unit), 1) * unit)


def to_datetime(moment: int) -> datetime:
    return EPOCH + timedelta(milliseconds=int(moment))


def from_datetime(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(milliseconds=1)


@lru_cache(4096)  # a list of anomalies repeats few times
def iso(moment: int) -> str:
    precision = "milliseconds" if moment % SECOND else "seconds"
    return to_datetime(moment).isoformat(timespec=precision).replace("+00:00", "Z")
