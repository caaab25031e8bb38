"""Which column is which: the time, the entity, other identifiers, and the names and values of a long file."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import DAY
from kpiloop.domain.words import words
from kpiloop.sources.files import labels, times
from kpiloop.sources.files.errors import NotATable, listed, quoted
from kpiloop.sources.files.options import FileOptions
from kpiloop.sources.files.sheet import FIELD, NAMELESS, TEXT, VALUE, Schema

ELEMENT = (
    r"(?:local|n?r|e?utran|lte)? ?(?:cell|site|sector|[eg] ?node ?b|[eg]nb|node ?b?|bts|bsc|rnc|ne|host"
    r"|server|device|machine|flight|run|entity|object|station|carrier|region|cluster)"
)
IDENTIFIER = re.compile(
    rf"(?:.* )?(?:id|identity|identifier|uuid|name)|{ELEMENT} ?(?:id|no|nr|num|number|code|index|key)?"
    r"|pci|tac|lac|[en]?ci|[en]?cgi|plmn|mcc|mnc|(?:dl |ul )?[eu]?arfcn|index|row|no|nr|s no|unnamed \d+"
    r"|(?:granularity|period)(?: period)?(?: min| minutes?| s)?|table"
)
ENTITY = re.compile(rf"{ELEMENT} ?(?:id|identity|name|no|nr|num|number|code)?")
# These name entities too, but may as well hold a reading or a state.
MAYBE_ENTITY = re.compile(
    r"(?:sensor|probe|agent|link|router|switch|ip|address|interface|port|instance|pod|asset|meter|unit"
    r"|vehicle|drone|uav|location)(?: id| name| no| number| address)?"
)
CALENDAR = re.compile(
    r"year|month|week|week ?day|day|hour|minute|dow|hod|(?:is )?weekend"
    r"|(?:hour|time|day|week) ?of ?(?:the )?(?:day|week|month|year)"
)
SHORT_HOUR = re.compile(r"h|hr|hh|hora|heure|stunde|(?:utc|local) hour|hour (?:utc|local)")
CLOCK = re.compile(
    r"time|stamp|epoch|clock|elapsed|boot|unix|\b(?:t|ts|i?tow|gms|utc|millis|micros|ticks?|secs?|seconds)\b"
)
ROW_NUMBER = re.compile(
    r"(?:.* )?(?:row|line|record|sample|frame|serial|seq|sequence|iteration|step|sr|sl|obs)"
    r" ?(?:no|nr|num|number|id|index)?|n|i|idx|sn"
)
VARIABLE = re.compile(
    r"(?:kpi|variable|metric|counter|indicator|field|measure|parameter|channel)(?: name| id)?"
)
VALUE_NAME = re.compile(r"(?:(?:kpi|metric|counter) )?(?:value|val|reading)")
SECONDARY_TIME = re.compile(r"\b(?:end|stop|export|creat|updat|load|insert)")
PLAIN_TIME = re.compile(
    r"(?:(?:date|up|elapsed|boot|flight) ?)?time(?: ?stamp)?|date|t|ts|stamp|elapsed|clock"
)
HOURS, MINUTES = ("hour", "hr", "hh", "hour id", "time"), ("minute", "min")
MIDNIGHT = r"[T ]0?0:00(?::00(?:\.0+)?)?$"
PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|")


@dataclass(frozen=True)
class Roles:
    entity: list[str]
    group: str | None
    label: str | None
    variable: str | None  # in a long file, with `value`
    value: str | None
    rest: list[str]  # those that may hold numbers
    tags: list[str] | None = None  # those that do not, if the format says


def shown(names: list[str]) -> list[str]:
    return [name for name in names if not name.startswith(NAMELESS)]


def listing(frame: pl.DataFrame, most: int = 30) -> str:
    """Its headings, for a message."""
    return listed(shown(frame.columns), most)


def present(frame: pl.DataFrame, name: str) -> str | None:
    """The column of this name, in any case and spacing."""
    tidy = " ".join(name.split())
    return (
        tidy if tidy in frame else next((x for x in frame.columns if x.casefold() == tidy.casefold()), None)
    )


def find(frame: pl.DataFrame, name: str, option: str) -> str:
    """The column that an option names."""
    if (found := present(frame, name)) is None:
        raise NotATable(f"has no column {quoted(name)} for {option}; it has {listing(frame)}")
    return found


def _entity_and_group(
    frame: pl.DataFrame, options: FileOptions, usual: list[str]
) -> tuple[list[str], str | None]:
    """An option's columns must be there. A monitor's tags need not be: its files may be one for each cell."""
    monitor, given = options.monitor, options.entity_column
    tags = [present(frame, tag) for tag in monitor.entity] if monitor else []
    entity = [one for one in tags if one] if tags and all(tags) else usual
    if given:
        names = [given] if given in frame else given.split(",")
        entity = [find(frame, one, "--entity-column") for one in names if one]
    if options.group_column:
        return entity, find(frame, options.group_column, "--group-column")
    return entity, present(frame, monitor.group) if monitor and monitor.group else None


def roles(frame: pl.DataFrame, time_columns: list[str], options: FileOptions, schema: Schema | None) -> Roles:
    entity, group = _entity_and_group(
        frame, options, schema.entity if schema else ["entity"] * ("entity" in frame)
    )
    rest = [name for name in frame.columns if name not in (*time_columns, *entity, group)]
    if schema and FIELD in frame:
        tags = [name for name in rest if name in schema.tags]
        return Roles(entity, group, None, FIELD, VALUE, [*tags, VALUE, TEXT], tags)
    marked = [name for name in rest if name not in options.fields and labels.is_label(frame[name])]
    label = labels.best([name for name in marked if not options.excludes(name)])
    if schema:
        return Roles(entity, group, label, None, None, [x for x in rest if x not in marked], schema.tags)

    def long_column(given: str | None, option: str, pattern: re.Pattern[str]) -> str | None:
        usual = (name for name in rest if pattern.fullmatch(words(name)))
        return find(frame.select(rest), given, option) if given else next(usual, None)

    variable = long_column(options.variable_column, "--variable-column", VARIABLE)
    value = long_column(options.value_column, "--value-column", VALUE_NAME)
    told = options.variable_column or options.value_column
    if told and not (variable and value and variable != value):
        raise InvalidInput("pass both --variable-column and --value-column, with different columns")
    if not told and not (variable and value and _holds_names(frame[variable])):
        variable = value = None
    return Roles(entity, group, label, variable, value, [x for x in rest if x not in (*marked, variable)])


def with_variable_tag(frame: pl.DataFrame, options: FileOptions) -> FileOptions:
    """A monitor's `variable_tag` names a column if there is one. Its files may be wide as well."""
    tag = options.monitor and options.monitor.variable_tag
    column = present(frame, tag) if tag and not options.variable_column else None
    return replace(options, variable_column=column) if column else options


def names_entity(name: str) -> bool:
    return bool(ENTITY.fullmatch(words(name)))


def is_calendar(name: str) -> bool:
    plain = words(name)
    return bool(CALENDAR.fullmatch(plain) or SHORT_HOUR.fullmatch(plain) or times.NAME.search(name))


def without_clocks(
    frame: pl.DataFrame, keys: pl.DataFrame, named: Container[str], skipped: list[str]
) -> pl.DataFrame:
    clocks = [one.name for one in frame if one.name not in named and one.count() and _is_clock(one, keys)]
    skipped += [f"{listed(clocks)} (times or row numbers)"] if clocks else []
    return frame.drop(clocks)


def _is_clock(cells: pl.Series, keys: pl.DataFrame) -> bool:
    """A second clock, the hour of the day or a row number: it says when, and measures nothing."""
    name, head = words(cells.name), cells.head(2000)
    if head.dtype == pl.String:
        head = head.str.strip_chars().str.replace(",", ".", literal=True)
    numbers = head.cast(pl.Float64, strict=False).to_numpy()
    known = np.isfinite(numbers)
    numbers, moments = numbers[known], keys["time"].head(2000).to_numpy()[known]
    if not len(numbers):
        return False
    if CALENDAR.fullmatch(name) or (SHORT_HOUR.fullmatch(name) and np.isin(numbers, range(25)).all()):
        return True
    if ROW_NUMBER.fullmatch(name) and len(numbers) > 2 and np.mean(np.abs(np.diff(numbers)) == 1) > 0.8:
        return True
    if moments[0] > times.EARLIEST and any(
        abs(numbers[0] * unit - moments[0]) < DAY and (np.abs(numbers * unit - moments) < DAY).all()
        for unit in times.UNITS.values()
    ):
        return True
    if not (CLOCK.search(name) or ROW_NUMBER.fullmatch(name)):
        return False
    # It keeps pace with the time. A total of time spent on something does not.
    entity = keys["entity"].head(2000).filter(known).rank("dense").to_numpy()
    order = np.lexsort((moments, entity))
    elapsed, counted = np.diff(moments[order]), np.diff(numbers[order])
    steps = (np.diff(entity[order]) == 0) & (elapsed > 0)
    pace = counted[steps] / elapsed[steps]
    return len(pace) > 2 and bool(np.mean(np.abs(pace - np.median(pace)) < 0.2 * np.median(pace)) > 0.8)


def _holds_names(cells: pl.Series) -> bool:
    return is_identifier(cells) or not _mostly(_head(cells), r"[-\d.,]+$")


def is_plain_number(name: str, head: Sequence[str], options: FileOptions) -> bool:
    """Whether a column can be read straight into numbers, because nothing will need its text."""
    plain = words(name)
    return (
        all(map(PLAIN_NUMBER.fullmatch, head))
        and any(head)
        and not (
            IDENTIFIER.fullmatch(plain)
            or CALENDAR.fullmatch(plain)
            or VARIABLE.fullmatch(plain)
            or times.NAME.search(name)
        )
        and plain not in (*HOURS, *MINUTES)
        and not any(plain in words(one) for one in options.key_columns)
    )


def is_identifier(cells: pl.Series) -> bool:
    """Digits that name something: under such a heading, or padded with zeros. Fractions never do."""
    if cells.name.startswith(NAMELESS) or cells.dtype.is_temporal():
        return True
    if cells.name == "#" or IDENTIFIER.fullmatch(words(cells.name)):
        return not (cells.cast(pl.Float64, strict=False).fill_nan(None) % 1 != 0).any()
    head = _head(cells) if cells.dtype == pl.String else []
    return all(map(str.isdecimal, head)) and any(one[0] == "0" and one != "0" for one in head)


def time_of(frame: pl.DataFrame, given: str | None) -> tuple[pl.Series, list[str]]:
    """The times, with a date and a time of day joined if they are apart, and the columns that held them."""
    heads = {one.name: _head(one) for one in frame if not one.dtype.is_float() or _is_time_name(one.name)}
    clocks = [name for name, head in heads.items() if _mostly(head, times.CLOCK)]
    name = find(frame, given, "--time-column") if given else None
    if name in clocks:
        clocks, name = [name], None
    name = name or _time_column(heads)
    if name is None:
        raise NotATable(f"found no column of dates among {listing(frame, 8)}; name it with --time-column")
    dates = [re.sub(MIDNIGHT, "", one) for one in _head(frame[name])]
    hours = [one for one in heads if words(one) in HOURS and _mostly(heads[one], r"(?:[01]?\d|2[0-4])$")]
    is_count = _mostly(dates, r"[\d.,]+$") and not _mostly(dates, r"(?:[3-6]\d{4}|(?:19|20)\d{6})(?:\.0)?$")
    if (
        not clocks + hours
        or name in hours
        or any(":" in one for one in dates)
        or (is_count and not _mostly(dates, times.DATE))
    ):
        return frame[name], [name]
    clock = min(clocks + hours, key=lambda one: bool(SECONDARY_TIME.search(words(one))))
    minute = [one for one in heads if words(one) in MINUTES and clock in hours][:1]
    date, *rest = (pl.col(one).cast(pl.String).str.strip_chars() for one in (name, clock, *minute))
    date = date.str.replace(MIDNIGHT, "").str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3")
    joined = date + " " + pl.concat_str(rest, separator=":").str.replace(times.CLOCK.pattern, "$1")
    return frame.select(joined).to_series(), [name, clock, *minute]


def _is_time_name(name: str) -> bool:
    return bool(times.NAME.search(name) or PLAIN_TIME.fullmatch(times.without_unit(name)))


def _head(cells: pl.Series) -> list[str]:
    return [text for one in cells.head(60).to_list() if one is not None and (text := str(one).strip())]


def _mostly(head: list[str], pattern: re.Pattern[str] | str) -> bool:
    return sum(map(bool, map(re.compile(pattern).match, head))) > len(head) / 2


def _time_column(heads: dict[str, list[str]]) -> str | None:
    """A start before an end, a column that moves before one that does not, and dates before numbers."""
    ranks = {}
    for name, head in heads.items():
        named = bool(times.NAME.search(name))
        dated = _mostly(head, times.DATE) or (named and _mostly(head, times.COMPACT))
        epoch = named and _mostly(head, r"\d{9}|\d[.,]\d+[eE]\+?(?:0?9|1\d)$")
        if dated or epoch or (PLAIN_TIME.fullmatch(times.without_unit(name)) and _mostly(head, r"[\d.,]+$")):
            secondary = bool(SECONDARY_TIME.search(words(name)))
            ranks[name] = (not (dated or epoch), secondary, len(set(head)) == 1, not dated)
    return min(ranks, key=ranks.__getitem__, default=None)
