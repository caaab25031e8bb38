"""CSV, XLSX and Parquet, each opened as named columns of cells."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import polars as pl
import polars.selectors as cs

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.words import counted
from kpiloop.sources.files import columns, times
from kpiloop.sources.files.sheet import NAMELESS, FileOptions, NotATable, quoted

MAX_BYTES = 1 << 30  # of one file, once unpacked
MAX_WORKBOOK_BYTES = 512 << 20
MAX_CELLS = 250_000_000
MAX_WORKSHEET_CELLS = 30_000_000
MAX_COLUMNS = 10_000
HEAD_ROWS = 80  # the header is looked for among these

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
EXTRA_FIELDS = NAMELESS + "extra"  # what a CSV line holds past its last column
NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?")
NO_TABLE = "has no header row with rows of times and numbers under it; check that it is a KPI export"

UNPACK_ERRORS = gzip.BadGzipFile, zlib.error, EOFError, zipfile.BadZipFile, RuntimeError, ValueError
PARSE_ERRORS = *UNPACK_ERRORS, pl.exceptions.PolarsError, pl.exceptions.PanicException

Rows = Sequence[Sequence[str | None]]


@dataclass(frozen=True)
class Cells:
    """The rows under a header. Cells are text, except where the format has types of its own."""

    frame: pl.DataFrame
    how: str
    first_line: int = 1
    separator: str | None = None
    worksheet: str | None = None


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


def load(path: Path, options: FileOptions) -> tuple[list[Cells], list[str]]:
    """The tables in a file, and the worksheets that hold none. The format is told from the content."""
    try:
        content = _content(path)
        if content.startswith(b"PK\x03\x04"):
            return _workbook(content)
        if content.startswith(b"PAR1"):
            return [_parquet(content)], []
        if content.startswith(b"\xd0\xcf\x11\xe0"):
            raise InvalidInput("is an old or password-protected Excel file; save it as XLSX or CSV")
        return [_delimited(content, options)], []
    except PARSE_ERRORS as error:
        raise InvalidInput(f"is damaged or incomplete ({quoted(error)}); copy or export it again") from None
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}") from None


def _check(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InvalidInput(f"is over the limit of {limit:,} {unit}; split it into smaller files")


def _content(path: Path) -> bytes:
    size = path.stat().st_size
    _check(size, MAX_BYTES, "bytes")
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        blocks, total = [], 0
        while block := stream.read(max(size, 1 << 22)):
            _check(total := total + len(block), MAX_BYTES, "bytes")
            blocks.append(block)
    if not blocks:
        raise InvalidInput("is empty")
    return b"".join(blocks)


def _delimited(content: bytes, options: FileOptions) -> Cells:
    try:
        text = content.decode(options.encoding or "utf-8-sig").removeprefix("\ufeff")
    except UnicodeError:
        text = None
    if text is None or "\0" in text[:10]:
        raise InvalidInput(
            f"is not {options.encoding or 'UTF-8'} text; name its encoding with --encoding, "
            "such as cp1252 or utf-16"
        )
    head = text[: 1 << 20]
    ending = "\n" if "\n" in head else "\r"
    lines = list(islice(io.StringIO(head, newline=ending), HEAD_ROWS))
    layouts = [layout for separator in SEPARATORS if (layout := _layout(lines, separator))]
    if not layouts:
        raise NotATable(NO_TABLE)
    layout = max(layouts, key=_Layout.score)
    _check(text.count(ending) * len(layout.heads), MAX_CELLS, "cells")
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
            frame = pl.read_csv(
                text.encode() if options.encoding else content,
                has_header=False,
                skip_lines=layout.below,
                separator=layout.separator,
                eol_char=ending,
                schema={name: types.get(name, pl.String) for name in (*layout.heads, EXTRA_FIELDS)},
                truncate_ragged_lines=True,
                missing_columns="insert",
                extra_columns="ignore",
            )
            return Cells(frame, how, layout.below + 1, layout.separator)
    odd = (number for number, line in enumerate(text.split(ending), 1) if line.count('"') % 2)
    raise InvalidInput(f"a quotation mark is not closed, on line {next(odd, layout.below)}; fix that line")


def _layout(lines: list[str], separator: str) -> _Layout | None:
    if not any(separator in line for line in lines):
        return None
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    except csv.Error:
        return None
    header = _header(rows)
    if header is None:
        return None
    heads = (cells[1:] for cells in zip_longest(*rows[header:], fillvalue=""))
    named = dict(zip(_names(rows[header]), heads, strict=False))
    return _Layout(separator, named, ends[header - 1] if header else 0, ends[header])


def _header(head: Rows) -> int | None:
    """The fullest row above the samples. Titles may stand above it, and units below."""
    rows = {index: [(cell or "").strip() for cell in row] for index, row in enumerate(head)}
    rows = {index: row for index, row in rows.items() if any(row)}

    def rows_with(pattern: re.Pattern[str]) -> tuple[int, set[int]]:
        """The column that most often holds such a cell, and the rows in which it does."""
        hits = [
            (column, index)
            for index, row in rows.items()
            for column, cell in enumerate(row[:40])
            if pattern.fullmatch(cell)
        ]
        best = Counter(column for column, _ in hits).most_common(1)[0][0] if hits else 0
        return best, {index for column, index in hits if column == best}

    column, samples = rows_with(times.DATE)
    if len(samples) < len(rows) / 2:
        column, samples = max((column, samples), rows_with(NUMBER), key=lambda one: len(one[1]))
    kinds = "".join("s" if index in samples else "-" for index in rows)
    above = list(rows)[: kinds.find("s" * 5) if "s" * 5 in kinds else max(kinds.rfind("s"), 0)]

    def score(index: int) -> tuple[float, int]:
        row = rows[index]
        names_time = column < len(row) and times.NAME.search(row[column])
        return len(set(row) - {""}) + (1.5 if names_time else 0), index

    candidates = [index for index in above if index not in samples and len(rows[index]) > 1]
    best = max(candidates, key=score, default=None)
    return None if best is None else next(index for index in candidates if rows[index] == rows[best])


def literal(name: str) -> str:
    """A name that Polars will not take for a pattern."""
    return f"({name})" if re.fullmatch(r"\*|\^.*\$", name) else name


def _names(header: Sequence[str | None]) -> list[str]:
    _check(len(header), MAX_COLUMNS, "columns")
    names: dict[str, None] = {}
    for index, cell in enumerate(header):
        name = first = literal(" ".join((cell or "").split())) or f"{NAMELESS}{index}"
        repeat = 1
        while name in names:
            name = f"{first} ({(repeat := repeat + 1)})"
        names[name] = None
    return list(names)


def _parquet(content: bytes) -> Cells:
    scan = pl.scan_parquet(io.BytesIO(content))
    _check(scan.select(pl.len()).collect().item() * len(scan.collect_schema()), MAX_CELLS, "cells")
    frame = scan.select(~(cs.nested() | cs.binary() | cs.duration())).collect()
    frame.columns = _names(frame.columns)
    return Cells(frame.with_columns((~(cs.numeric() | cs.datetime())).cast(pl.String)), "Parquet")


def _workbook(content: bytes) -> tuple[list[Cells], list[str]]:
    import fastexcel

    _check_workbook(content)
    tables, others = [], []
    try:
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            text = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            header = _header(text.head(HEAD_ROWS).rows())
            if header is None:
                others.append(name)
                continue
            # As text, a number is rounded to nine decimals.
            exact = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
            frame = text.select(
                pl.when(pl.col(one.name).cast(pl.Float64, strict=False) != one)
                .then(one.cast(pl.String))
                .otherwise(pl.col(one.name))
                .alias(named)
                for one, named in zip(exact, _names(text.row(header)), strict=True)
            )
            how = f"worksheet {quoted(name)}" + (f", under {counted(header, 'title row')}" if header else "")
            tables.append(Cells(frame[header + 1 :], how, header + 2, worksheet=name))
    except fastexcel.FastExcelError as error:
        raise InvalidInput(f"cannot be read as XLSX: {quoted(error)}") from None
    if not tables:
        raise NotATable(NO_TABLE)
    return tables, others


def _check_workbook(content: bytes) -> None:
    """The reader holds every cell up to the furthest in use, so a small file can ask for any memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InvalidInput("is an archive, not an XLSX workbook; unpack it, or save it as XLSX or CSV")
        _check(sum(part.file_size for part in archive.infolist()), MAX_WORKBOOK_BYTES, "bytes unpacked")
        for part in archive.infolist():
            xml = archive.read(part)
            rows = max(map(int, set(re.findall(rb"r=[\"'][A-Z]{1,3}(\d{1,9})", xml))), default=0)
            letters = set(re.findall(rb"r=[\"']([A-Z]{1,3})\d", xml))
            widths = (sum(26**at * (letter - 64) for at, letter in enumerate(one[::-1])) for one in letters)
            _check(rows * max(widths, default=0), MAX_WORKSHEET_CELLS, "cells in a worksheet")
