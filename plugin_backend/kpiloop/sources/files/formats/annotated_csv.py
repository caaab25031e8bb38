"""InfluxDB's annotated CSV, the result of a Flux query: several tables, each with its own header."""

import csv
import re
from collections import defaultdict

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.sources.files import entities
from kpiloop.sources.files.formats import points
from kpiloop.sources.files.formats.cells import LINE, MAX_CELLS, Cells, check_limit, column_names
from kpiloop.sources.files.sheet import FIELD, TEXT, VALUE, FileOptions, NotATable, quoted

# A header, under its annotations if it has any. A spreadsheet may have added quotes and another separator.
SIGNATURE = re.compile(r'(?m)^.{0,4}result["\s]*([,;\t|])["\s]*table\b.*$')
ANNOTATION = re.compile(r'"?#(group|datatype|default)\b')
ERROR = re.compile(r'\n[,;\t|]"?error\W+reference\W+(.*)')
NUMBER = r"^\s*[-+(]?[\d.,][\d.,\s'eE+)%-]*$"
NOT_TAGS = ("table", "_start", "_stop", "result", points.TIME, points.MEASUREMENT, FIELD, VALUE)

Heading = tuple[str, ...]  # a table's annotations and header, as lines


def load(text: str, options: FileOptions) -> Cells:
    if failed := ERROR.search(text):
        raise InvalidInput(f"is cut short by InfluxDB's error {quoted(failed[1])}; export it again")
    lines = pl.Series(text.split("\n"))
    headers = lines.str.contains(SIGNATURE.pattern).arg_true().to_list()
    separator = SIGNATURE.findall(lines[headers[0]])[0]
    check_limit(text.count(separator), MAX_CELLS, "cells")
    numbered = lines.to_frame("text").with_row_index(LINE, 1)
    tables: dict[Heading, list[pl.DataFrame]] = defaultdict(list)
    for first, end in zip(headers, [*headers[1:], len(lines)], strict=True):
        above = filter(ANNOTATION.match, lines[max(first - 3, 0) : first])
        tables[*above, lines[first]].append(numbered[first + 1 : end])
    frames = [_table(heading, pl.concat(parts), separator) for heading, parts in tables.items()]
    frame = pl.concat(frames, how="diagonal_relaxed")
    if frame.is_empty():
        raise NotATable("has no rows under its header; check the query's time range")
    # Only now, since a field's values may be spread over several tables.
    value = pl.col(VALUE)
    is_text = ~value.str.contains(NUMBER).any().over(FIELD)
    frame = frame.with_columns(value.replace(points.BOOLEANS))
    frame = frame.with_columns(pl.when(~is_text).then(value), pl.when(is_text).then(value).alias(TEXT))
    frame = frame.with_columns(entities.text(frame[x]) for x in (points.MEASUREMENT, FIELD) if x in frame)
    if (
        "result" in frame and frame["result"].n_unique() > 1
    ):  # a query may yield a field twice, as its mean and its maximum
        twice = pl.col("result").n_unique().over(FIELD, *{points.MEASUREMENT} & {*frame.columns}) > 1
        named = pl.when(twice).then(pl.col(FIELD) + "." + pl.col("result"))
        frame = frame.with_columns(named.fill_null(pl.col(FIELD)).alias(FIELD))
    return points.cells(frame.drop("result", strict=False), "InfluxDB annotated CSV", options, separator)


def _table(heading: Heading, rows: pl.DataFrame, separator: str) -> pl.DataFrame:
    """A row for each value."""
    *above, header = csv.reader(heading, delimiter=separator, skipinitialspace=True)
    names = column_names(header)
    annotations = {row[0]: dict(zip(names[1:], row[1:], strict=False)) for row in above}
    rows = rows.filter(~pl.col("text").str.contains(r'^"?#|^[\s",;|]*$'))
    frame = pl.read_csv(
        rows["text"].str.join("\n").item().encode(),
        has_header=False,
        separator=separator,
        schema=dict.fromkeys(names, pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
    )
    frame = frame.select(name for name, cell in zip(names, header, strict=True) if cell.strip())
    if len(frame) == len(rows):  # else a value holds a line break
        frame = frame.with_columns(rows[LINE])
    defaults = annotations.get("#default", {})
    frame = frame.with_columns(pl.col(name).fill_null(one) for name, one in defaults.items() if one)
    if points.TIME not in frame:
        raise InvalidInput(f"the table {quoted(heading[-1])} has no _time column; keep it in the query")
    if VALUE not in frame:  # the query has pivoted the fields into columns
        types, keys = annotations.get("#datatype", {}), annotations.get("#group", {})
        fields = [
            one.name
            for one in frame.drop(*NOT_TAGS, LINE, strict=False)
            if keys.get(one.name, "").lower() != "true"
            and (types[one.name] != "string" if one.name in types else one.str.contains(r"^-?[\d.,]+$").any())
        ]
        rest = [name for name in frame.columns if name not in fields]
        frame = frame.unpivot(fields, index=rest, variable_name=FIELD, value_name=VALUE)
    elif FIELD not in frame:
        frame = frame.with_columns(pl.lit("value").alias(FIELD))
    return frame.drop(NOT_TAGS[:3], strict=False)
