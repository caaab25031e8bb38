"""What files are read with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from zoneinfo import available_timezones

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Monitor, matches
from kpiloop.domain.time import DAY
from kpiloop.sources.variables import Variables

DateOrder = Literal["dmy", "mdy"]
Mark = Literal[".", ","]
TimeUnit = Literal["s", "ms", "us", "ns"]


@dataclass(frozen=True)
class FileOptions:
    """What cannot always be told from a file. All but the last two are command-line options."""

    time_column: str | None = None
    entity_column: str | None = None  # or several, with commas between
    group_column: str | None = None
    timezone: str | None = None  # of times that name none; if absent, the monitor's or UTC
    encoding: str | None = None
    date_order: DateOrder | None = None
    decimal: Mark | None = None
    step: int | None = None
    variable_column: str | None = None  # of a long file
    value_column: str | None = None
    time_unit: TimeUnit | None = None
    exclude: Sequence[str] = ()  # patterns of columns
    monitor: Monitor | None = None  # whose source the files stand in for
    measurements: Sequence[str] = ()  # of all the files that are read together

    @property
    def zone(self) -> str:
        return self.timezone or (self.monitor.timezone if self.monitor else "UTC")

    @cached_property
    def fields(self) -> frozenset[str]:
        """The columns that the monitor names. They are read even if they hold text or look like IDs."""
        named = Variables(self.monitor, {}).fields if self.monitor else ()
        return frozenset([*named, *(name.partition("=")[0] for name in named)])

    @cached_property
    def aggregates(self) -> frozenset[str]:
        """Those that the monitor's variables ask for."""
        variables = self.monitor.variables.values() if self.monitor else ()
        return frozenset(one.aggregate for one in variables if one.aggregate)

    def excludes(self, name: str) -> bool:
        return name not in self.fields and any(matches(name.lower(), one.lower()) for one in self.exclude)

    @property
    def key_columns(self) -> list[str]:
        """The columns named as saying when or what a row is."""
        named = (self.time_column, self.entity_column, self.group_column, self.variable_column)
        monitor = self.monitor
        tags = (*monitor.entity, monitor.group, monitor.variable_tag, *monitor.where) if monitor else ()
        return [one for one in (*named, *tags) if one]

    def __post_init__(self) -> None:
        if self.timezone not in (None, "UTC") and self.timezone not in available_timezones():
            raise InvalidInput(f"--timezone: {self.timezone!r} is unknown; use a name such as Europe/Madrid")
        if self.step is not None and (self.step <= 0 or DAY % self.step):
            raise InvalidInput("--step must divide a day evenly; use 100ms, 5m, 15m, 1h or 1d, for example")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InvalidInput(f"--encoding: {self.encoding!r} is unknown; try cp1252 or utf-16") from None
