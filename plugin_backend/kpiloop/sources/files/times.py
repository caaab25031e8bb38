"""Times as files write them, read into milliseconds. Each reading is settled from the whole column."""

import re
from dataclasses import dataclass

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import DAY, HOUR, LATEST, MINUTE, SECOND, now
from kpiloop.domain.words import words
from kpiloop.sources.files.errors import quoted
from kpiloop.sources.files.options import DateOrder, FileOptions, TimeUnit
from kpiloop.sources.files.spacing import USUAL_STEPS

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*"
_CLOCK = (
    r"(?P<hour>\d{1,2})(?:[:.h](?P<minute>\d\d?)(?:[:.](?P<second>\d\d?(?:[.,]\d+)?))?)?"
    r"\s*(?:(?P<half>[ap])\.?\s?m\.?)?"
)
_ZONE = r"\s*(?P<zone>[a-z]{1,5})?\s*(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?:\[.*\])?"
DATE = re.compile(
    rf"(?i)^'?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?(?P<a>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?"
    rf"(?P<mark>[-/.\s年])\s*(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/.,\s月]\s*(?P<c>\d{{4}}|\d\d?)[日.]?"
    rf"(?:(?:[t_:]|,?\s+(?:at\s)?){_CLOCK}{_ZONE})?$"
)
# A time of day in a column of its own. Excel puts it on its day zero; a range stands for its start.
CLOCK = re.compile(r"(?i)^(?:1899-12-3\d |1900-01-00 )?(\d\d?:\d\d.*?)(?:\s*[-~]\s*\d\d?:\d\d)?$")
NAME = re.compile(r"(?i)time|date|stamp|epoch|period|^(?:t|ts|ds|dt|day|index|start|begin|fecha|datum)$")
OPENED = re.compile(r"(?i)(?:from|opened|raised|occurred|created)(?: (?:at|on|date|time|utc))*")
COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)[T _]?([0-2]\d)?:?([0-5]\d)?:?([0-5]\d)?(Z?)$"
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d{3})?(Z?)")
UNITS: dict[TimeUnit, float] = {"s": 1e3, "ms": 1, "us": 1e-3, "ns": 1e-6}  # in milliseconds
UNIT_WORDS: dict[TimeUnit, str] = {
    "s": "seconds|s|secs?",
    "ms": "milliseconds|ms|msecs?|millis(?:econd)?",
    "us": "microseconds|[uµμ]s|[uµμ]secs?|micros(?:econd)?",
    "ns": "nanoseconds|ns|nsecs?|nanos(?:econd)?",
}
EARLIEST, FURTHEST = 631_152_000_000, 4_102_444_800_000  # 1990 and 2100: other numbers are taken for no date
RECENT = 1_262_304_000_000  # 2010
EXCEL_1970 = 25_569


class AmbiguousDates(InvalidInput):
    """Day and month could be either way round. Another file of the same export may settle it."""


@dataclass(frozen=True)
class Times:
    moments: pl.Series  # null where unreadable
    local: pl.Series | bool  # whether a moment is still on the wall clock
    how: str = ""
    order: DateOrder | None = None

    def described(self, timezone: str) -> str:
        local = self.local if isinstance(self.local, bool) else self.local.any()
        parts = [part for part in (self.how, local and timezone) if part]
        return f" ({', '.join(parts)})" if parts else ""


def parse(cells: pl.Series, options: FileOptions) -> Times:
    if isinstance(cells.dtype, pl.Datetime):
        return Times(cells.dt.epoch("ms"), cells.dtype.time_zone is None)
    if cells.dtype == pl.String and (shape := ISO.fullmatch(cells.first() or "")):  # type: ignore[arg-type]
        layout = f"%Y-%m-%d{shape[1]}%H:%M:%S{'%.3f' if shape[2] else ''}{shape[3]}"
        moments = cells.str.to_datetime(layout, time_unit="ms", strict=False, cache=False)
        if moments.null_count() == cells.null_count():
            return Times(moments.dt.epoch("ms"), not shape[3])
    if cells.dtype.is_integer() and not cells.head(1000).cast(pl.String).str.contains(COMPACT).all():
        return _from_numbers(cells, options)
    text = cells.cast(pl.String).str.strip_chars()
    head = text.drop_nulls().head(1000)
    numbers = head.str.contains(r"^\d+([.,]\d+)?([eE]\+?\d+)?$").sum()
    compact = head.str.contains(COMPACT).sum()
    if compact and compact >= numbers and not (options.time_unit or _unit_in(cells.name)):
        text = text.str.replace(COMPACT, "$1-$2-$3 0$4:0$5:0$6$7").str.replace_all(r"([ :])0(\d\d)", "$1$2")
    elif numbers > len(head) / 2:
        if text.str.contains(r"^\d[.,]\d{1,5}E\+\d+$").any():
            raise InvalidInput("a spreadsheet has rounded the times to a few digits; export the file again")
        return _from_numbers(text.str.replace(",", ".", literal=True), options)
    return _from_text(text, options)


def _unit_in(heading: str) -> TimeUnit | None:
    return next(
        (unit for unit, word in UNIT_WORDS.items() if re.search(rf"\b(?:{word})$", words(heading))), None
    )


def without_unit(heading: str) -> str:
    """`time_boot_ms` as `time`. A unit alone, such as `seconds`, is a time too."""
    plain = re.sub(
        rf"(?: since)?(?: boot| start)?(?: in)?(?:^| )(?:{'|'.join(UNIT_WORDS.values())})$",
        "",
        words(heading),
    )
    return plain or ("time" if len(heading) > 2 and _unit_in(heading) else "")


def _from_numbers(cells: pl.Series, options: FileOptions) -> Times:
    numbers = cells.cast(pl.Float64, strict=False)
    some = numbers.gather_every(len(numbers) // 100_000 + 1)
    low, typical, high = (some.quantile(share) or 0 for share in (0.05, 0.5, 0.95))
    gaps = numbers.head(100_000).unique().sort().diff()
    gap = gaps.quantile(0.5) or 0
    steady = len(gaps) > 10 and ((gaps - gap).abs() < gap / 10).sum() > 0.8 * len(gaps)
    unit = options.time_unit or _unit_in(cells.name)
    if unit is None and low > 30_000 and high < 55_000 and (_is_usual(gap * DAY) or (gap < 1 and not steady)):
        seconds = ((numbers - EXCEL_1970) * (DAY / SECOND)).round()
        return Times(seconds.cast(pl.Int64, strict=False) * SECOND, True, "Excel day numbers")
    unit = unit or next(
        (x for x, size in UNITS.items() if _are_dates(low * size, high * size, gap * size, steady)), None
    )
    if unit is None:
        raise InvalidInput(
            f"cannot tell the unit of the times in {quoted(cells.name)}, such as {typical:.15g}; "
            "pass --time-unit s, ms, us or ns"
        )
    word, moments = UNIT_WORDS[unit].partition("|")[0], (numbers * UNITS[unit]).round()
    how = f"epoch {word}" if typical * UNITS[unit] > EARLIEST else f"{word} from zero, shown as 1970-01-01"
    return Times(moments.cast(pl.Int64, strict=False), False, how)


def _are_dates(first: float, last: float, gap: float, steady: bool) -> bool:
    """Half an hour after boot, microseconds look like epoch seconds: years of them, at a strange step."""
    recent = first > RECENT and last < now() + 366 * DAY
    brief = last - first < 90 * DAY and not (steady and gap % (15 * MINUTE))
    return (
        first > EARLIEST and last < FURTHEST and (_is_usual(gap) or (recent and (brief or gap < 10 * MINUTE)))
    )


def _is_usual(gap: float) -> bool:
    return any(abs(gap / step - 1) < 0.02 for step in (*USUAL_STEPS, 7 * DAY, 30.5 * DAY))


def _from_text(text: pl.Series, options: FileOptions) -> Times:
    distinct = text.drop_nulls().unique(maintain_order=True)
    parts = distinct.str.to_lowercase().str.extract_groups(DATE.pattern).struct.unnest()
    parts = parts.with_columns(text=distinct).filter(pl.col("a").is_not_null())
    a, b, c = (pl.col(name).cast(pl.Int32, strict=False) for name in "abc")
    order = _order(parts.filter(a < 100, b.is_not_null()).with_columns(a, b, c), options.date_order)
    names = parts.filter(~pl.col("zone").is_in(["z", "utc", "gmt"]), pl.col("sign").is_null())
    if len(names) and options.zone == "UTC":
        raise InvalidInput(
            f"the zone in {quoted(names['text'][0])} is an abbreviation with several meanings; "
            "name it with --timezone, such as Europe/Madrid"
        )

    def month_in(name: str) -> pl.Expr:
        return pl.col(name).str.head(3).replace_strict(MONTHS, range(1, 13), default=None)

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_null(0)

    year_first = a >= 100
    month_first = a.is_null() | (b.is_not_null() & ~year_first & (order == "mdy"))
    year = pl.when(year_first).then(a).when(c >= 100).then(c).otherwise((c + 30) % 100 + 1970)
    month = pl.when(month_first).then(pl.coalesce(a, month_in("a"))).otherwise(pl.coalesce(b, month_in("b")))
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
    afternoon = (pl.col("half") == "p").cast(pl.Int32) * 12
    hour = pl.coalesce(number("hour") % 12 + afternoon, number("hour"))
    clock = hour * HOUR + number("minute") * MINUTE + number("second") * SECOND
    offset = number("hours") * HOUR + number("minutes") * MINUTE
    moment = date.dt.epoch("ms") + (clock + pl.when(sign="-").then(offset).otherwise(-offset)).round()
    parts = parts.select(
        "text",
        moment=pl.when(clock <= DAY, number("minute") < 60).then(moment.cast(pl.Int64, strict=False)),
        local=pl.col("sign").is_null() & ~pl.col("zone").is_in(["z", "utc", "gmt"]).fill_null(False),
    )
    read = text.to_frame("text").join(parts, "text", "left", maintain_order="left")
    how = {"dmy": "day first", "mdy": "month first", None: ""}[order]
    return Times(read["moment"], read["local"], how, order)


def _order(dates: pl.DataFrame, given: DateOrder | None) -> DateOrder | None:
    """Whether the day or the month comes first, among dates that start with neither a year nor a name."""
    if dates.is_empty():
        return None
    day_first, month_first = (dates.filter(pl.col(name) > 12)["text"] for name in "ab")
    if len(day_first) and len(month_first):
        raise InvalidInput(
            f"{quoted(day_first[0])} has the day first, but {quoted(month_first[0])} has the month first; "
            "write all dates in one format"
        )
    if (dates["c"] < 100).all() and dates["c"].n_unique() > max(
        dates["a"].n_unique(), dates["b"].n_unique(), 2
    ):
        raise InvalidInput(f"{quoted(dates['text'][0])} seems to start with the year; use four-digit years")
    shown: DateOrder | None = "dmy" if len(day_first) else "mdy" if len(month_first) else None
    if given and shown and given != shown:
        example = pl.concat([day_first, month_first])[0]
        raise InvalidInput(f"{quoted(example)} does not fit --date-order {given}; remove the option")
    if shown or given:
        return shown or given
    if (dates["mark"] == ".").all():
        return "dmy"  # nobody writes the month first with points
    unclear = dates.filter(pl.col("a") != pl.col("b"))["text"]
    if len(unclear):
        raise AmbiguousDates(
            f"cannot tell the day from the month in dates such as {quoted(unclear[0])}; "
            "pass --date-order dmy or --date-order mdy"
        )
    return None


def to_utc(times: Times, series: list[pl.Series], timezone: str) -> pl.Series:
    """Of an hour that the clocks repeat, a series' first pass is summer time and its last is winter time.

    An hour that they skip is null, as is any time before 1970 or after 2200.
    """
    moments = pl.select(pl.when(times.moments.is_between(0, LATEST)).then(times.moments)).to_series()
    if timezone == "UTC" or times.local is False:
        return moments

    def zoned(choice: str) -> pl.Expr:
        wall = pl.col("wall").cast(pl.Datetime("ms")).dt
        return wall.replace_time_zone(timezone, ambiguous=pl.lit(choice), non_existent="null").dt.epoch("ms")

    keys = {f"key{index}": one for index, one in enumerate(series)}
    frame = pl.DataFrame({"wall": moments, **keys}).with_columns(
        summer=zoned("earliest"), winter=zoned("latest"), local=times.local
    )
    utc = frame.select(pl.when("local").then("summer").otherwise("wall")).to_series()
    twice = frame.with_row_index().filter("local", pl.col("summer") != pl.col("winter"))
    steps = moments.drop_nulls().diff()
    if (steps < 0).sum() > (steps > 0).sum():
        twice = twice.reverse()  # the newest row comes first
    passes = pl.struct("wall", *keys)
    second = twice.filter(passes.is_last_distinct() & ~passes.is_first_distinct()).sort("index")
    return utc.scatter(second["index"], second["winter"])
