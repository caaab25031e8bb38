"""XLSX."""

import io
import re
import zipfile

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.words import counted
from kpiloop.sources.files.errors import NotATable, check_limit, quoted
from kpiloop.sources.files.formats.cells import HEAD_ROWS, NO_TABLE, Cells, column_names, header_row

MAX_WORKBOOK_BYTES = 512 << 20
MAX_WORKSHEET_CELLS = 30_000_000


def load(content: bytes) -> tuple[list[Cells], list[str]]:
    """The tables, and the worksheets that hold none."""
    import fastexcel

    _check_workbook(content)
    tables, others = [], []
    try:
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            text = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            header = header_row(text.head(HEAD_ROWS).rows())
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
                for one, named in zip(exact, column_names(text.row(header)), strict=True)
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
        check_limit(sum(part.file_size for part in archive.infolist()), MAX_WORKBOOK_BYTES, "bytes unpacked")
        for part in archive.infolist():
            xml = archive.read(part)
            rows = max(map(int, set(re.findall(rb"r=[\"'][A-Z]{1,3}(\d{1,9})", xml))), default=0)
            letters = set(re.findall(rb"r=[\"']([A-Z]{1,3})\d", xml))
            widths = (sum(26**at * (letter - 64) for at, letter in enumerate(one[::-1])) for one in letters)
            check_limit(rows * max(widths, default=0), MAX_WORKSHEET_CELLS, "cells in a worksheet")
