"""Local time for baselines: people's habits follow the wall clock and the holidays, not UTC."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from kpiloop.domain.arrays import Flags, Ints
from kpiloop.domain.time import DAY, MINUTE, now, to_datetime

# Every zone's offset changes on a quarter of an hour.
QUARTER = 15 * MINUTE


@dataclass(frozen=True)
class Clock:
    """Where each sample of a grid falls in local time. A change of DST skips or repeats slots."""

    tick: Ints  # steps since 1970: rises by exactly one each sample
    slot: Ints  # steps since local midnight
    day: Ints  # local days since 1970
    weekday: Ints  # 0 is Monday
    holiday: Flags
    day_off: Flags  # a weekend day or a holiday

    def __getitem__(self, part: slice) -> "Clock":
        return Clock(**{name: column[part] for name, column in vars(self).items()})


@dataclass(frozen=True)
class Calendar:
    timezone: str = "UTC"
    country: str | None = None
    extra_holidays: frozenset[date] = frozenset()

    @cached_property
    def _national(self) -> tuple[Container[date], list[int]]:
        """The country's holidays and the weekdays of its weekend."""
        if self.country is None:
            return (), [5, 6]
        import holidays  # slow to import, and most monitors name no country

        country, _, region = self.country.partition("-")
        found = holidays.country_holidays(country, subdiv=region or None)
        return found, sorted(found.weekend)

    def offset(self, moment: int) -> int:
        local = to_datetime(moment).astimezone(ZoneInfo(self.timezone))
        return (local.utcoffset() or timedelta()) // timedelta(milliseconds=1)

    @cached_property
    def seasons(self) -> tuple[int, int]:
        """The zone's offset in winter and in summer."""
        offsets = [self.offset(now() - days * DAY) for days in (0, 120, 240)]
        return min(offsets), max(offsets)

    def clock(self, times: Ints, step: int) -> Clock:
        # The middle of a period names its slot and day, even where DST shifts a day-long one.
        local = times + step // 2 + self._offsets(times)
        day = local // DAY
        days, position = np.unique(day, return_inverse=True)
        national, weekend = self._national
        dates = [to_datetime(number * DAY).date() for number in days]
        holiday = np.array([one in national or one in self.extra_holidays for one in dates], bool)[position]
        weekday = (day + 3) % 7
        return Clock(
            times // step, local % DAY // step, day, weekday, holiday, holiday | np.isin(weekday, weekend)
        )

    def _offsets(self, times: Ints) -> Ints:
        """Asks the zone once a day, and closely only on the days when its offset changes."""
        days, position = np.unique(times // DAY, return_inverse=True)
        opening = np.array([self.offset(day * DAY) for day in days], np.int64)
        closing = np.array([self.offset((day + 1) * DAY) for day in days], np.int64)
        offsets = opening[position]
        changing = (opening != closing)[position]
        quarters, position = np.unique(times[changing] // QUARTER, return_inverse=True)
        offsets[changing] = np.array([self.offset(one * QUARTER) for one in quarters], np.int64)[position]
        return offsets
