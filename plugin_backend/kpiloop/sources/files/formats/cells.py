"""What every format is opened into: named columns of cells."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from kpiloop.sources.files import times
from kpiloop.sources.files.errors import check_limit
from kpiloop.sources.files.sheet import NAMELESS, Schema

MAX_CELLS = 250_000_000
MAX_COLUMNS = 10_000
HEAD_ROWS = 80  # the header is looked for among these

EXTRA_FIELDS = NAMELESS + "extra"  # what a CSV line holds past its last column
LINE = NAMELESS + "line"  # each row's line in the file, where rows are not one to a line
NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?")
NO_TABLE = "has no header row with rows of times and numbers under it; check that it is a KPI export"

Rows = Sequence[Sequence[str | None]]


@dataclass(frozen=True)
class Cells:
    """The rows under a header. Cells are text, except where the format has types of its own."""

    frame: pl.DataFrame
    how: str
    first_line: int = 1
    separator: str | None = None
    worksheet: str | None = None
    schema: Schema | None = None
    skipped: Sequence[str] = ()  # in words

    def line(self, row: int) -> int:
        return int(self.frame[LINE][row]) if LINE in self.frame else self.first_line + row


def head_of(content: bytes, size: int) -> str:
    """The start of some UTF-8, with no letter that is cut in two."""
    return content[:size].decode(errors="ignore")


def occurrences(content: bytes, character: str) -> int:
    """Four times as quick as `bytes.count`, and other threads run meanwhile."""
    blocks = np.array_split(np.frombuffer(content, np.uint8), len(content) // 500_000 + 1)
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def csv_rows(
    content: bytes, types: Mapping[str, type[pl.DataType]], separator: str, **how: Any
) -> pl.DataFrame:
    """Lines with no header, each filled up or cut off to fit these columns."""
    return pl.read_csv(
        content,
        has_header=False,
        separator=separator,
        schema=types,
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        **how,
    )


def header_row(head: Rows) -> int | None:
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
        names_time = column < len(row) and any(x.search(row[column]) for x in (times.NAME, times.OPENED))
        return len(set(row) - {""}) + (1.5 if names_time else 0), index

    candidates = [index for index in above if index not in samples and len(rows[index]) > 1]
    best = max(candidates, key=score, default=None)
    return None if best is None else next(index for index in candidates if rows[index] == rows[best])


def literal(name: str) -> str:
    """A name that Polars will not take for a pattern."""
    return f"({name})" if re.fullmatch(r"\*|\^.*\$", name) else name


def column_names(header: Sequence[str | None]) -> list[str]:
    check_limit(len(header), MAX_COLUMNS, "columns")
    names: dict[str, None] = {}
    for index, cell in enumerate(header):
        name = first = literal(" ".join((cell or "").split())) or f"{NAMELESS}{index}"
        repeat = 1
        while name in names:
            name = f"{first} ({(repeat := repeat + 1)})"
        names[name] = None
    return list(names)
