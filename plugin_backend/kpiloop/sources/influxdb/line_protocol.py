"""Any name and number, written so that InfluxDB 1, 2 and 3 all store the same thing.

influxdb-client's Point does not give every name back: line protocol cannot hold an empty name or a control
character, and the versions disagree about a backslash before a separator. These are stored as a visible
escape, which `restored` undoes.
"""

import re
from collections.abc import Iterable, Mapping

import polars as pl
import polars.selectors as cs
from influxdb_client import Point

ESCAPE = "\N{SYMBOL FOR ESCAPE}"
_UNWRITABLE = re.compile(rf'[\x00-\x1f{ESCAPE}]|\\(?=[\\,= "]|\Z)')
_ESCAPED = re.compile(rf"{ESCAPE}({ESCAPE}|[0-7][0-9A-F])")

Value = float | int | bool | str | None


def stored(name: str) -> str:
    """The name as InfluxDB holds it, which is what a query must ask for. Nearly always the name itself."""
    escaped = _UNWRITABLE.sub(
        lambda one: ESCAPE + (ESCAPE if one[0] == ESCAPE else f"{ord(one[0]):02X}"), name
    )
    return escaped or ESCAPE


def stored_measurement(name: str) -> str:
    return re.sub("^#", f"{ESCAPE}23", stored(name))  # a line that starts with # is a comment


def stored_forms(values: Iterable[str]) -> list[str]:
    """How InfluxDB may hold these tag values: as kpiloop writes them, or as another writer got them in."""
    return list(dict.fromkeys(form for one in values for form in [stored(one), *[one] * one.isprintable()]))


def restored(name: str) -> str:
    if ESCAPE not in name:
        return name
    return (
        ""
        if name == ESCAPE
        else _ESCAPED.sub(lambda one: ESCAPE if one[1] == ESCAPE else chr(int(one[1], 16)), name)
    )


def line(measurement: str, tags: Mapping[str, str], fields: Mapping[str, Value], time: int) -> str:
    """One point. Fields that are None or not finite are left out; with none left, the line is empty."""
    point = {
        "measurement": stored_measurement(measurement),
        "tags": {stored(key): stored(value) for key, value in tags.items()},
        "fields": {stored(name): value for name, value in fields.items()},
        "time": time,
    }
    return str(Point.from_dict(point).to_line_protocol())


def series_key(measurement: str, tags: Mapping[str, str]) -> str:
    """The part of a line before its fields."""
    return line(measurement, tags, {"x": 0}, 0).removesuffix(" x=0i 0")


def _quoted(text: pl.Expr) -> pl.Expr:
    return '"' + text.str.replace_many(["\\", '"', "\n"], ["\\\\", '\\"', " "]) + '"'


def lines(keys: pl.Series, fields: pl.DataFrame, times: pl.Series) -> list[str]:
    """A point for each row that has a value, from its `series_key`. A column's type is its field's type.

    Built in Polars, because influxdb-client's Point takes 13 times as long over a table.
    """
    fields = fields.with_columns(pl.when(cs.float().is_finite()).then(cs.float()))
    written = [
        pl.concat_str(
            pl.lit(re.sub("[,= ]", r"\\\g<0>", stored(name)) + "="),
            _quoted(pl.nth(index)) if kind == pl.String else pl.nth(index).cast(pl.String),
            pl.lit("u" if kind.is_unsigned_integer() else "i" if kind.is_integer() else ""),
        )
        for index, (name, kind) in enumerate(fields.schema.items())
    ]
    joined = fields.select(pl.concat_str(written, separator=",", ignore_nulls=True)).to_series()
    points = pl.DataFrame({"key": keys, "fields": joined, "time": times}).filter(pl.col("fields") != "")
    return points.select(pl.concat_str(pl.all(), separator=" ")).to_series().to_list()
