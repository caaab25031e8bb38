"""What can be wrong with a file, and how messages quote it."""

import csv
import gzip
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.words import some


class NotATable(InvalidInput):
    """Not the samples that were asked for. A workbook may hold such worksheets beside its data."""


class SeveralEntities(InvalidInput):
    """Rows of different cells would be merged."""

    def __init__(self, message: str, column: str | None) -> None:
        super().__init__(message)
        self.column = column  # the likeliest to tell them apart


class Unrelated(NotATable):
    """A file about something else. A folder may hold such files beside its data."""


def check_limit(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InvalidInput(f"is over the limit of {limit:,} {unit}; split it into smaller files")


@contextmanager
def in_file(path: Path) -> Iterator[None]:
    """Name the file in any error about it."""
    try:
        yield
    except InvalidInput as error:
        error.args = (f"{path}: {error}",)
        raise


@contextmanager
def damaged() -> Iterator[None]:
    """Explain the errors of the libraries that open files."""
    unpacking = (
        gzip.BadGzipFile,
        zlib.error,
        EOFError,
        zipfile.BadZipFile,
        csv.Error,
        RuntimeError,
        ValueError,
    )
    try:
        yield
    except (*unpacking, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InvalidInput(f"is damaged or incomplete ({quoted(error)}); copy or export it again") from None
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}") from None


def quoted(text: object) -> str:
    """A file's own words, kept to one short line and free of terminal controls."""
    return repr(text if len(text := str(text)) <= 60 else text[:57] + "...")


def listed(names: Sequence[str], most: int = 8) -> str:
    return some(list(map(quoted, names)), most)
