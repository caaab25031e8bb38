"""What a file is read with, and what it is read into."""

import csv
import gzip
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal
from zoneinfo import available_timezones

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Monitor, matches
from kpiloop.domain.time import DAY
from kpiloop.sources.variables import Variables

DateOrder = Literal["dmy", "mdy"]
Mark = Literal[".", ","]
TimeUnit = Literal["s", "ms", "us", "ns"]
NAMELESS = "\0"  # starts the name given to a column that has none
NAME = NAMELESS + "name"  # an entity's name as written, where its group has been put before it
SERIES = NAMELESS + "series"  # tells apart the rows of one entity and time that are to be aggregated
KEYS = ("time", "entity", "group", "label", NAME, SERIES)  # a sheet's columns that are not variables
FIELD, VALUE, TEXT = "_field", "_value", NAMELESS + "text"  # of InfluxDB's points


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


@dataclass(frozen=True)
class Schema:
    """What a format itself says about its columns. In a plain table, all this is guessed."""

    time: str
    tags: list[str]
    entity: list[str]  # the tags that name an entity, unless an option names others
    period: int | None = None  # given if each time is the end of a period this long
    measurements: Sequence[str] = ()
    variable_tag: str | None = None
    series: pl.DataFrame | None = None  # of InfluxDB's points: a row for each field and set of tags


@dataclass(frozen=True)
class Sheet:
    """One table of one file.

    The frame has one row for each entity and time, in that order: `time` (Int64, as the file stamps it),
    `entity`, perhaps `group` and a Boolean `label`, and the variables (Float64, null where missing).
    A column of text that a monitor names stays text.
    """

    path: Path
    frame: pl.DataFrame
    step: int
    note: str  # how it was read and what was skipped, in one line
    entity_columns: Sequence[str] = ()
    group_tag: str | None = None
    timezone: str = "UTC"
    date_order: DateOrder | None = None  # if its dates needed one
    own_step: int | None = None  # the usual time between its rows, if it shows one
    schema: Schema | None = None
    text_columns: Sequence[str] = ()  # that were skipped
    text_fields: Sequence[str] = ()  # the same, among the variables of a long file

    @property
    def entity_tag(self) -> str:
        return "/".join(self.entity_columns) or "entity"

    @property
    def stamped_end(self) -> bool:
        """Whether its format says that times are the ends of periods."""
        return bool(self.schema and self.schema.period)

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(name for name in self.frame.columns if name not in KEYS)

    def for_influxdb(self, stamped_end: bool, with_group: bool) -> "Sheet":
        """With the times that a monitor expects, and names as written if a tag will hold their group."""
        frame = self.frame.with_columns(entity=NAME) if with_group and NAME in self.frame else self.frame
        shift = (self.own_step or 0) if self.stamped_end and not stamped_end else 0
        time = pl.col("time") - shift
        if SERIES in frame:
            # InfluxDB keeps one point of a series and time, so such rows go 1 ms apart, inside their period.
            nth = pl.int_range(pl.len())
            apart = (time - nth).cum_min(reverse=True) if stamped_end else (time - nth).cum_max()
            time = (apart + nth).over("entity")
        return replace(self, frame=frame.with_columns(time))

    def noting(self, more: str) -> "Sheet":
        return replace(self, note=f"{self.note}; {more}")


class NotATable(InvalidInput):
    """Not the samples that were asked for. A workbook may hold such worksheets beside its data."""


class SeveralEntities(InvalidInput):
    """Rows of different cells would be merged."""

    def __init__(self, message: str, column: str | None) -> None:
        super().__init__(message)
        self.column = column  # the likeliest to tell them apart


class Unrelated(NotATable):
    """A file about something else. A folder may hold such files beside its data."""


@contextmanager
def in_file(path: Path) -> Iterator[None]:
    """Name the file in any error about it."""
    try:
        yield
    except InvalidInput as error:
        error.args = (f"{path}: {error}",)
        raise


@contextmanager
def damaged() -> Iterator[None]:
    """Explain the errors of the libraries that open files."""
    unpacking = (
        gzip.BadGzipFile,
        zlib.error,
        EOFError,
        zipfile.BadZipFile,
        csv.Error,
        RuntimeError,
        ValueError,
    )
    try:
        yield
    except (*unpacking, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InvalidInput(f"is damaged or incomplete ({quoted(error)}); copy or export it again") from None
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}") from None


def quoted(text: object) -> str:
    """A file's own words, kept to one short line and free of terminal controls."""
    return repr(text if len(text := str(text)) <= 60 else text[:57] + "...")


def listed(names: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(quoted(name) for name in names[:most]) + rest
