"""InfluxDB's annotated CSV, the result of a Flux query: several tables, each with its own header."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.sources.files import entities
from kpiloop.sources.files.errors import NotATable, check_limit, quoted
from kpiloop.sources.files.formats import points
from kpiloop.sources.files.formats.cells import LINE, MAX_CELLS, Cells, column_names, csv_rows, occurrences
from kpiloop.sources.files.options import FileOptions
from kpiloop.sources.files.sheet import FIELD, NAMELESS, TEXT, VALUE

# A header, which a spreadsheet may have given quotes and another separator, and a script fewer columns.
SIGNATURE = re.compile(
    r'\A(?:.*+\n)*?(?:.{0,4}result["\s]*[,;\t|]["\s]*table\b'
    r"|(?=.*_time)(?=.*\b_time\b)(?=.*\b_field\b).*\b_value\b)"  # the first test is 15 times as quick
)
SEPARATOR = re.compile(r"[,;\t|]")
ANNOTATION = re.compile(r"#(group|datatype|default)\b")
ERROR = re.compile(rb'\n[,;\t|]"?error\W+reference\W+(.*)')
NUMBER = r"^\s*[-+(]?[\d.,][\d.,\s'eE+)%-]*$"
NOT_TAGS = ("table", "_start", "_stop", "result", points.TIME, points.MEASUREMENT, FIELD, VALUE)

Heading = tuple[str, ...]  # a table's annotations and header, as lines
Body = tuple[bytes, range]  # the lines under a header, and their numbers


def load(content: bytes, options: FileOptions) -> Cells:
    if b"reference" in content and (failed := ERROR.search(content)):
        raise InvalidInput(f"is cut short by InfluxDB's error {quoted(failed[1].decode())}; export it again")
    tables: dict[Heading, list[Body]] = defaultdict(list)
    for heading, body in _split(content if content.endswith(b"\n") else content + b"\n"):
        tables[heading].append(body)
    separator = (SEPARATOR.findall(next(iter(tables))[-1]) or ",")[0]
    check_limit(occurrences(content, separator), MAX_CELLS, "cells")
    frame = pl.concat((_table(*one, separator) for one in tables.items()), how="diagonal_relaxed")
    if frame.is_empty():
        raise NotATable("has no rows under its header; check the query's time range")
    frame = frame.with_columns(entities.text(frame[x]) for x in (points.MEASUREMENT, FIELD) if x in frame)
    numbers = frame[VALUE].cast(pl.Float64, strict=False)
    if separator == "," and options.decimal != "," and numbers.count() == frame[VALUE].count():
        frame = frame.with_columns(numbers)
    else:  # with no annotations, only all the values of a field tell its type
        frame, value = (
            frame.with_columns(pl.col(VALUE).str.strip_chars().replace(points.BOOLEANS)),
            pl.col(VALUE),
        )
        is_text = ~value.str.contains(NUMBER).any().over(FIELD)
        frame = frame.with_columns(
            pl.when(~is_text).then(value), pl.col(TEXT).fill_null(pl.when(is_text).then(value))
        )
    # A query may yield a field twice, as its mean and its maximum.
    if "result" in frame and frame["result"].n_unique() > 1:
        twice = pl.col("result").n_unique().over(FIELD, *{points.MEASUREMENT} & {*frame.columns}) > 1
        named = pl.when(twice).then(pl.col(FIELD) + "." + pl.col("result"))
        frame = frame.with_columns(named.fill_null(pl.col(FIELD)).alias(FIELD))
    return points.cells(frame.drop("result", strict=False), "InfluxDB annotated CSV", options, separator)


def _split(content: bytes) -> Iterator[tuple[Heading, Body]]:
    """Looks for words and not at each line, which would take as long as parsing it."""
    starts = set()
    for word in (b"table", FIELD.encode()):
        at = 0
        while (at := content.find(word, at)) >= 0:
            start, at = content.rfind(b"\n", 0, at) + 1, content.find(b"\n", at)
            if SIGNATURE.match(content[start:at].decode()):
                starts.add(start)
    first, *others = sorted(starts)
    before, line = content[:first], content.count(b"\n", 0, first) + 1
    for start, end in zip([first, *others], [*others, len(content)], strict=True):
        below = content.find(b"\n", start) + 1
        above = filter(ANNOTATION.search, map(bytes.decode, before.rsplit(b"\n", 4)[-4:]))
        heading, before = (*above, content[start : below - 1].decode()), content[below:end]
        lines = range(line + 1, line := line + 1 + occurrences(before, "\n"))
        yield heading, (before, lines)


def _table(heading: Heading, bodies: list[Body], separator: str) -> pl.DataFrame:
    """A row for each value."""
    *above, header = csv.reader(heading, delimiter=separator, skipinitialspace=True)
    names = column_names(header)
    # The annotations are named in the column with no heading, which is the first unless it has been moved.
    marks = next((name for name in names if name.startswith(NAMELESS)), names[0])
    rows = [dict(zip(names, row, strict=False)) for row in above]
    annotations = {row.pop(marks, ""): row for row in rows}
    content = b"".join(body for body, _ in bodies)
    frame = csv_rows(content, dict.fromkeys(names, pl.String), separator, raise_if_empty=False)
    lines = np.concatenate([np.arange(one.start, one.stop, dtype=np.uint32) for _, one in bodies])
    is_note = pl.col(marks).str.starts_with("#").fill_null(False)
    is_row = frame.select(pl.any_horizontal(pl.col(names).str.len_bytes() > 0) & ~is_note).to_series()
    if len(frame) == len(lines):  # else a value holds a line break
        frame = frame.with_columns(pl.Series(LINE, lines))
    frame = frame.filter(is_row).drop(name for name, x in zip(names, header, strict=True) if not x.strip())
    defaults, types = annotations.get("#default", {}), annotations.get("#datatype", {})
    frame = frame.with_columns(pl.col(name).fill_null(one) for name, one in defaults.items() if one)
    if points.TIME not in frame:
        raise InvalidInput(f"the table {quoted(heading[-1])} has no _time column; keep it in the query")
    is_text = pl.lit(types.get(VALUE) == "string")
    if VALUE not in frame and FIELD in frame:
        raise InvalidInput(f"the table {quoted(heading[-1])} has no _value column; keep it in the query")
    if VALUE not in frame:
        fields = _pivoted(frame.drop(*NOT_TAGS, LINE, strict=False), types, annotations.get("#group", {}))
        rest = [name for name in frame.columns if name not in fields]
        frame = frame.unpivot(fields, index=rest, variable_name=FIELD, value_name=VALUE)
        is_text = pl.col(FIELD).is_in([name for name in fields if types.get(name) == "string"])
    elif FIELD not in frame:
        frame = frame.with_columns(pl.lit("value").alias(FIELD))
    frame = frame.with_columns(pl.when(~is_text).then(VALUE), pl.when(is_text).then(VALUE).alias(TEXT))
    return frame.drop(NOT_TAGS[:3], strict=False)


def _pivoted(frame: pl.DataFrame, types: dict[str, str], groups: dict[str, str]) -> list[str]:
    """The columns that are fields. Tags are the group key; if a query has cleared it, they are the text."""
    if tags := [name for name in frame.columns if groups.get(name, "").lower() == "true"]:
        return [name for name in frame.columns if name not in tags]
    return [
        one.name
        for one in frame
        if (types[one.name] != "string" if one.name in types else one.str.contains(r"^-?[\d.,]+$").any())
    ]
