"""What a file is read with, and what it is read into."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from zoneinfo import available_timezones

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import DAY

DateOrder = Literal["dmy", "mdy"]
Mark = Literal[".", ","]
NAMELESS = "\0"  # starts the name given to a column that has none
KEYS = ("time", "entity", "group", "label")  # a sheet's columns that are not variables


@dataclass(frozen=True)
class FileOptions:
    """What cannot always be told from a file. Each is a command-line option of the same name."""

    time_column: str | None = None
    entity_column: str | None = None  # or several, with commas between
    group_column: str | None = None
    timezone: str = "UTC"  # of times that name none
    encoding: str | None = None
    date_order: DateOrder | None = None
    decimal: Mark | None = None
    step: int | None = None
    variable_column: str | None = None  # of a long file
    value_column: str | None = None

    @property
    def key_columns(self) -> list[str]:
        """The columns named as saying when or what a row is."""
        named = (self.time_column, self.entity_column, self.group_column, self.variable_column)
        return [one for one in named if one]

    def __post_init__(self) -> None:
        if self.timezone != "UTC" and self.timezone not in available_timezones():
            raise InvalidInput(f"--timezone: {self.timezone!r} is unknown; use a name such as Europe/Madrid")
        if self.step is not None and (self.step <= 0 or DAY % self.step):
            raise InvalidInput("--step must divide a day evenly; use 100ms, 5m, 15m, 1h or 1d, for example")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InvalidInput(f"--encoding: {self.encoding!r} is unknown; try cp1252 or utf-16") from None


@dataclass(frozen=True)
class Sheet:
    """One table of one file.

    The frame has one row for each entity and time, in that order: `time` (Int64, as the file stamps it),
    `entity`, perhaps `group` and a Boolean `label`, and the variables (Float64, null where missing).
    """

    path: Path
    frame: pl.DataFrame
    step: int
    note: str  # how it was read and what was skipped, in one line
    entity_tag: str = "entity"
    group_tag: str | None = None
    timezone: str = "UTC"
    date_order: DateOrder | None = None  # if its dates needed one

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(name for name in self.frame.columns if name not in KEYS)


class NotATable(InvalidInput):
    """Not the samples that were asked for. A workbook may hold such worksheets beside its data."""


def quoted(text: object) -> str:
    """A file's own words, kept to one short line and free of terminal controls."""
    return repr(text if len(text := str(text)) <= 60 else text[:57] + "...")


def listed(names: list[str], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(quoted(name) for name in names[:most]) + rest
