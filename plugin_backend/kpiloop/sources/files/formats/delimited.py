"""CSV, with any of the usual separators."""

import csv
import io
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.words import counted
from kpiloop.sources.files import columns, times
from kpiloop.sources.files.errors import NotATable, check_limit
from kpiloop.sources.files.formats.cells import (
    EXTRA_FIELDS,
    HEAD_ROWS,
    MAX_CELLS,
    NO_TABLE,
    Cells,
    column_names,
    csv_rows,
    head_of,
    header_row,
    occurrences,
)
from kpiloop.sources.files.options import FileOptions

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


@dataclass(frozen=True)
class _Layout:
    """The top of a CSV file, as it reads under one separator."""

    separator: str
    heads: dict[str, tuple[str, ...]]  # each column's first cells
    above: int  # lines before the header
    below: int  # lines up to its end

    def score(self) -> tuple[bool, int]:
        dated = any(times.DATE.match(cell) for cells in self.heads.values() for cell in cells[:5])
        return dated, len(self.heads)


def load(content: bytes, options: FileOptions) -> Cells:
    """`content` is UTF-8."""
    head = head_of(content, 1 << 20)
    ending = "\n" if "\n" in head else "\r"
    lines = list(islice(io.StringIO(head, newline=ending), HEAD_ROWS))
    layouts = [layout for separator in SEPARATORS if (layout := _layout(lines, separator))]
    if not layouts:
        raise NotATable(NO_TABLE)
    layout = max(layouts, key=_Layout.score)
    check_limit(occurrences(content, ending) * len(layout.heads), MAX_CELLS, "cells")
    how = f"CSV with {SEPARATORS[layout.separator]}"
    if layout.above:
        how += f", under {counted(layout.above, 'title line')}"

    # Clean numbers are read as numbers at once. If one turns out not to be, all is read again as text.
    pointed = options.decimal == "." or (options.decimal is None and layout.separator == ",")
    measures = {
        name: pl.Float64
        for name, cells in layout.heads.items()
        if pointed and columns.is_plain_number(name, cells, options)
    }
    for types in (measures, {}) if measures else ({},):
        with suppress(pl.exceptions.PolarsError):
            every = {name: types.get(name, pl.String) for name in (*layout.heads, EXTRA_FIELDS)}
            frame = csv_rows(content, every, layout.separator, skip_lines=layout.below, eol_char=ending)
            return Cells(frame, how, layout.below + 1, layout.separator)
    odd = (number for number, line in enumerate(content.split(ending.encode()), 1) if line.count(b'"') % 2)
    raise InvalidInput(f"a quotation mark is not closed, on line {next(odd, layout.below)}; fix that line")


def _layout(lines: list[str], separator: str) -> _Layout | None:
    if not any(separator in line for line in lines):
        return None
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    except csv.Error:
        return None
    header = header_row(rows)
    if header is None:
        return None
    heads = (cells[1:] for cells in zip_longest(*rows[header:], fillvalue=""))
    named = dict(zip(column_names(rows[header]), heads, strict=False))
    return _Layout(separator, named, ends[header - 1] if header else 0, ends[header])
