"""Which column is which: the time, the identifiers, and the names and values of a long file."""

import re

import polars as pl

from kpiloop.sources.files import times
from kpiloop.sources.files.formats import NAMELESS
from kpiloop.sources.files.sheet import NotATable, listed, quoted

THING = (
    r"(?:local|n?r|e?utran|lte)? ?(?:cell|site|sector|[eg] ?node ?b|[eg]nb|node ?b?|bts|bsc|rnc|ne|host"
    r"|server|device|machine|flight|run|entity|object|station|carrier|region|cluster)"
)
IDENTIFIER = re.compile(
    rf"(?:.* )?(?:id|identity|identifier|uuid|name)|{THING} ?(?:id|no|nr|num|number|code|index|key)?"
    r"|pci|tac|lac|[en]?ci|[en]?cgi|plmn|mcc|mnc|(?:dl |ul )?[eu]?arfcn|index|row|no|nr|s no|unnamed \d+|"
    r"|(?:granularity|period)(?: period)?(?: min| minutes?| s)?|year|month|week|weekday|day|hour"
)
VARIABLE = re.compile(
    r"(?:kpi|variable|metric|counter|indicator|field|measure|parameter|channel)(?: name| id)?"
)
VALUE = re.compile(r"(?:(?:kpi|metric|counter) )?(?:value|val|reading)")
LESSER_TIME = re.compile(r"\b(?:end|stop|export|creat|updat|load|insert)")
EARLIEST_EPOCH = 3e8  # 1979 in seconds


def words(name: str) -> str:
    """`eNodeBId` and `cell_id` as lower-case words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=Id$)", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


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


def named_like(frame: pl.DataFrame, pattern: re.Pattern[str]) -> str | None:
    return next((name for name in frame.columns if pattern.fullmatch(words(name))), None)


def is_identifier(cells: pl.Series) -> bool:
    """Digits that name something: under such a heading, or padded with zeros. Fractions never do."""
    head = cells.head(1000).drop_nulls()
    if cells.name.startswith(NAMELESS) or cells.dtype.is_temporal():
        return True
    if head.dtype == pl.String and len(head) and head.str.contains(r"^0\d+$").any():
        return bool(head.str.contains(r"^\d+$").all())
    named = IDENTIFIER.fullmatch(words(cells.name))
    return bool(named) and not (head.cast(pl.Float64, strict=False) % 1 != 0).any()


def time_of(frame: pl.DataFrame, given: str | None) -> tuple[pl.Series, list[str]]:
    """The times, with a date and a time of day joined if they are apart, and the columns that held them."""
    head = frame.head(200).select(pl.all().cast(pl.String).str.strip_chars())
    clocks = [one.name for one in head if _mostly(one, times.CLOCK.pattern)]
    name = find(frame, given, "--time-column") if given else None
    if name in clocks:
        clocks, name = [name], None
    name = name or _time_column(head.drop(clocks))
    midnight = r"[T ]0?0:00(?::00(?:\.0+)?)?$"
    if _mostly(head[name].filter(~head[name].str.contains(midnight)), ":"):
        return frame[name], [name]
    hours = [one for one in head.columns if words(one) in ("hour", "hr", "hh", "hour id", "time")]
    hours = [one for one in hours if one != name and _mostly(head[one], r"^(?:[01]?\d|2[0-4])$")]
    if not clocks + hours or _mostly(head[name], r"^\d{9,}"):
        return frame[name], [name]
    clock = min(clocks + hours, key=lambda one: bool(LESSER_TIME.search(words(one))))
    minute = [one for one in head.columns if words(one) in ("minute", "min") and clock in hours][:1]
    date, *rest = (pl.col(one).cast(pl.String).str.strip_chars() for one in (name, clock, *minute))
    date = date.str.replace(midnight, "").str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3")
    joined = date + " " + pl.concat_str(rest, separator=":").str.replace(times.CLOCK.pattern, "$1")
    return frame.select(joined).to_series(), [name, clock, *minute]


def _mostly(cells: pl.Series, pattern: str) -> bool:
    return bool(cells.str.contains(pattern).sum() > cells.count() / 2)


def _time_column(head: pl.DataFrame) -> str:
    """Dates before numbers, a column that moves before one that does not, and a start before an end."""
    ranked = []
    for position, cells in enumerate(head):
        named = bool(times.NAME.search(cells.name))
        typical = cells.str.replace(",", ".").cast(pl.Float64, strict=False).quantile(0.5)
        if _mostly(cells, times.DATE.pattern) or (named and _mostly(cells, times.COMPACT)):
            kind = 0
        elif named and typical is not None and typical > EARLIEST_EPOCH:
            kind = 1
        elif typical is not None and re.fullmatch(
            r"(?:date ?)?time(?: ?stamp| s)?|date|t|ts", words(cells.name)
        ):
            kind = 2
        else:
            continue
        lesser = bool(LESSER_TIME.search(words(cells.name)))
        ranked.append((kind == 2, lesser, cells.n_unique() == 1, kind, -cells.n_unique(), position))
    if not ranked:
        raise NotATable(
            f"found no column of times among {listed(shown(head.columns))}; name it with --time-column"
        )
    return head.columns[min(ranked)[-1]]
