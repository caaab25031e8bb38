"""What a file is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from kpiloop.sources.files.options import DateOrder

NAMELESS = "\0"  # starts the name given to a column that has none
NAME = NAMELESS + "name"  # an entity's name as written, where its group has been put before it
SERIES = NAMELESS + "series"  # tells apart the rows of one entity and time that are to be aggregated
KEYS = ("time", "entity", "group", "label", NAME, SERIES)  # a sheet's columns that are not variables
FIELD, VALUE, TEXT = "_field", "_value", NAMELESS + "text"  # of InfluxDB's points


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
