"""InfluxDB's line protocol, as `influx_inspect export` and Telegraf write it. Split in Polars, for speed."""

import csv
import io
import re

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.sources.files.errors import check_limit, quoted
from kpiloop.sources.files.formats import points
from kpiloop.sources.files.formats.cells import LINE, MAX_CELLS, MAX_COLUMNS, Cells, occurrences
from kpiloop.sources.files.options import FileOptions
from kpiloop.sources.files.sheet import FIELD, TEXT, VALUE

_NAME = r"(?:[^\s,=\\]|\\.)+"
SIGNATURE = re.compile(
    rf"\A(?:\s*+(?:#|CREATE DATABASE).*+)*+\s*+"
    rf"(?:[^\s,\\]|\\.)++(?:,{_NAME}=(?:[^\s,\\]|\\.)++)*+ ++{_NAME}=[-+.\dtTfF\"]"
)
# What is escaped or quoted is hidden as a control character while the lines are split.
HIDDEN = {"\\": "\x01", ",": "\x02", " ": "\x03", "=": "\x04", '"': "\x05", "\n": "\x06"}
QUOTED_LINE = re.compile(r'(?m)^"[^"]*=.*\d",*$')
STRING = re.compile(r'="[^"]*"(?=[, \n]|\Z)')


def load(content: bytes, options: FileOptions) -> Cells:
    check_limit(occurrences(content, "="), MAX_CELLS, "cells")
    text = content.decode()
    if QUOTED_LINE.search(text[:65_536]):  # a spreadsheet has saved it as CSV
        text = "\n".join(map(",".join, csv.reader(io.StringIO(text))))
    lines = pl.Series("line", [_hidden(text)]).str.split("\n").explode().str.strip_chars(" \t,")
    rows = lines.to_frame().with_row_index(LINE, 1)
    rows = rows.filter(~pl.col("line").str.contains("^(?:$|#|CREATE DATABASE )"))
    spaced = pl.col("line").str.replace_all(" +", " ") if "  " in text else pl.col("line")
    rows = rows.select(LINE, spaced.str.splitn(" ", 3).struct.rename_fields(["key", "pair", "time"])).unnest(
        "line"
    )
    rows = rows.with_columns(pl.col("time").cast(pl.Int64, strict=False), pl.col("pair").str.split(","))
    _require(
        rows,
        pl.col("time").is_not_null(),
        lines,
        "does not end with a time; export the points with their times",
    )

    pair = pl.col("pair").str.splitn("=", 2).struct.rename_fields([FIELD, "written"])
    rows = rows.explode("pair").with_columns(pair).unnest("pair")
    rows = rows.hstack(_values(rows["written"]))
    readable = pl.col(VALUE).is_not_null() | pl.col(TEXT).is_not_null()
    _require(
        rows, readable, lines, "has a field that is not a number, a boolean or quoted text; fix that line"
    )

    keys = rows["key"].unique(maintain_order=True)
    series = _series(keys)[rows["key"].cast(pl.Enum(keys)).to_physical()]
    fields = _restored(rows[FIELD]) if "\\" in text else rows[FIELD]
    frame = rows.select(LINE, pl.col("time").alias(points.TIME), fields, VALUE, TEXT)
    return points.cells(frame.hstack(series.drop(frame.columns, strict=False)), "line protocol", options)


def _hidden(text: str) -> str:
    for character in '\\, ="' if "\\" in text else "":
        text = text.replace("\\" + character, HIDDEN[character])
    table = str.maketrans({character: HIDDEN[character] for character in ", \n"})
    return STRING.sub(lambda found: found[0].translate(table), text) if '"' in text else text


def _restored(cells: pl.Series) -> pl.Series:
    return cells.str.replace_many(list(HIDDEN.values()), list(HIDDEN))


def _require(rows: pl.DataFrame, condition: pl.Expr, lines: pl.Series, problem: str) -> None:
    if len(wrong := rows.filter(~condition)):
        number = wrong[LINE][0]
        raise InvalidInput(f"line {number}, {quoted(_restored(lines[number - 1 : number])[0])}, {problem}")


def _values(written: pl.Series) -> pl.DataFrame:
    numbers = written.str.strip_chars_end("iu").cast(pl.Float64, strict=False)
    text = written.clear(len(written))
    if numbers.has_nulls():
        numbers = numbers.fill_null(written.replace_strict(points.BOOLEANS, default=None).cast(pl.Float64))
        text = _restored(written.str.extract(r'^"(.*)"$'))
    return pl.DataFrame({VALUE: numbers, TEXT: text})


def _series(keys: pl.Series) -> pl.DataFrame:
    """The measurement and tags in each series key."""
    rows = [
        {name: value for name, _, value in (tag.partition("=") for tag in tags)}
        | {points.MEASUREMENT: measurement}
        for measurement, *tags in keys.str.split(",").to_list()
    ]
    names = list(dict.fromkeys(name for row in rows for name in row))
    check_limit(len(names), MAX_COLUMNS, "tags")
    check_limit(len(names) * len(rows), MAX_CELLS, "cells")
    frame = pl.DataFrame(rows, dict.fromkeys(names, pl.String))
    return pl.DataFrame(dict(zip(_restored(pl.Series(names)), map(_restored, frame), strict=True)))
