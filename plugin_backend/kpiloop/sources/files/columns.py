"""Which column is which: the time, the entity, other identifiers, and the names and values of a long file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.words import words
from kpiloop.sources.files import times
from kpiloop.sources.files.sheet import NAMELESS, FileOptions, NotATable, listed, quoted

ELEMENT = (
    r"(?:local|n?r|e?utran|lte)? ?(?:cell|site|sector|[eg] ?node ?b|[eg]nb|node ?b?|bts|bsc|rnc|ne|host"
    r"|server|device|machine|flight|run|entity|object|station|carrier|region|cluster)"
)
IDENTIFIER = re.compile(
    rf"(?:.* )?(?:id|identity|identifier|uuid|name)|{ELEMENT} ?(?:id|no|nr|num|number|code|index|key)?"
    r"|pci|tac|lac|[en]?ci|[en]?cgi|plmn|mcc|mnc|(?:dl |ul )?[eu]?arfcn|index|row|no|nr|s no|unnamed \d+"
    r"|(?:granularity|period)(?: period)?(?: min| minutes?| s)?|year|month|week|weekday|day|hour"
)
VARIABLE = re.compile(
    r"(?:kpi|variable|metric|counter|indicator|field|measure|parameter|channel)(?: name| id)?"
)
VALUE = re.compile(r"(?:(?:kpi|metric|counter) )?(?:value|val|reading)")
SECONDARY_TIME = re.compile(r"\b(?:end|stop|export|creat|updat|load|insert)")
PLAIN_TIME = re.compile(r"(?:date ?)?time(?: ?stamp| s)?|date|t|ts")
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


def shown(names: list[str]) -> list[str]:
    return [name for name in names if not name.startswith(NAMELESS)]


def find(frame: pl.DataFrame, name: str, option: str) -> str:
    """The column that an option names, in any case and spacing."""
    tidy = " ".join(name.split())
    found = [one for one in frame.columns if one == tidy] or [
        one for one in frame.columns if one.casefold() == tidy.casefold()
    ]
    if not found:
        raise NotATable(
            f"has no column {quoted(name)} for {option}; it has {listed(shown(frame.columns), 30)}"
        )
    return found[0]


def roles(frame: pl.DataFrame, time_columns: list[str], options: FileOptions) -> Roles:
    given = options.entity_column or ("entity" if "entity" in frame else "")
    entity = [
        find(frame, one, "--entity-column")
        for one in ([given] if given in frame else given.split(","))
        if one
    ]
    group = find(frame, options.group_column, "--group-column") if options.group_column else None
    rest = [name for name in frame.columns if name not in (*time_columns, *entity, group)]
    label = next((name for name in rest if name.lower() == "label"), None)

    def long_column(given: str | None, option: str, pattern: re.Pattern[str]) -> str | None:
        usual = (name for name in rest if pattern.fullmatch(words(name)))
        return find(frame.select(rest), given, option) if given else next(usual, None)

    variable = long_column(options.variable_column, "--variable-column", VARIABLE)
    value = long_column(options.value_column, "--value-column", VALUE)
    told = options.variable_column or options.value_column
    if told and not (variable and value and variable != value):
        raise InvalidInput("pass both --variable-column and --value-column, with different columns")
    if not told and not (variable and value and _holds_names(frame[variable])):
        variable = value = None
    return Roles(entity, group, label, variable, value, [one for one in rest if one not in (label, variable)])


def _holds_names(cells: pl.Series) -> bool:
    return is_identifier(cells) or not _mostly(_head(cells), r"[-\d.,]+$")


def is_plain_number(name: str, head: Sequence[str], options: FileOptions) -> bool:
    """Whether a column can be read straight into numbers, because nothing will need its text."""
    plain = words(name)
    return (
        all(map(PLAIN_NUMBER.fullmatch, head))
        and any(head)
        and not (IDENTIFIER.fullmatch(plain) or VARIABLE.fullmatch(plain) or times.NAME.search(name))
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
    heads = {one.name: _head(one) for one in frame if not one.dtype.is_float() or times.NAME.search(one.name)}
    clocks = [name for name, head in heads.items() if _mostly(head, times.CLOCK)]
    name = find(frame, given, "--time-column") if given else None
    if name in clocks:
        clocks, name = [name], None
    name = name or _time_column(heads)
    if name is None:
        raise NotATable(
            f"found no column of dates among {listed(shown(frame.columns))}; name it with --time-column"
        )
    dates = [re.sub(MIDNIGHT, "", one) for one in _head(frame[name])]
    hours = [one for one in heads if words(one) in HOURS and _mostly(heads[one], r"(?:[01]?\d|2[0-4])$")]
    if not clocks + hours or name in hours or any(":" in one for one in dates) or _mostly(dates, r"\d{9}"):
        return frame[name], [name]
    clock = min(clocks + hours, key=lambda one: bool(SECONDARY_TIME.search(words(one))))
    minute = [one for one in heads if words(one) in MINUTES and clock in hours][:1]
    date, *rest = (pl.col(one).cast(pl.String).str.strip_chars() for one in (name, clock, *minute))
    date = date.str.replace(MIDNIGHT, "").str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3")
    joined = date + " " + pl.concat_str(rest, separator=":").str.replace(times.CLOCK.pattern, "$1")
    return frame.select(joined).to_series(), [name, clock, *minute]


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
        if dated or epoch or (PLAIN_TIME.fullmatch(words(name)) and _mostly(head, r"[\d.,]+$")):
            secondary = bool(SECONDARY_TIME.search(words(name)))
            ranks[name] = (not (dated or epoch), secondary, len(set(head)) == 1, not dated)
    return min(ranks, key=ranks.__getitem__, default=None)
