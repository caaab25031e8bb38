"""Results go to standard output; progress and remarks to standard error. Users' text stays text in both."""

import csv
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import gmtime, monotonic
from typing import TextIO

import orjson
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from kpiloop.domain.words import figure

QUIET_SECONDS = 3.0  # between lines of progress where there is no terminal
FORMULA = ("=", "+", "-", "@", "\t", "\r")


def plain(text: object) -> str:
    """Free of what would steer a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))


def remark(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def number(value: float | None) -> str:
    return "" if value is None else figure(value)


@contextmanager
def progress(doing: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function that is told how much is done, and of what total."""
    console, said = Console(stderr=True), monotonic()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(doing, total=None)

        def report(done: int, total: int) -> None:
            nonlocal said
            bar.update(task, completed=done, total=total)
            if not console.is_terminal and done < total and monotonic() - said > QUIET_SECONDS:
                remark(f"{doing}: {done / total:.0%}")
                said = monotonic()

        yield report


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in header:
        table.add_column(name, justify="right" if name in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 400).print(table)


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(
        [f"'{x}" if isinstance(x, str) and x.startswith(FORMULA) else x for x in row] for row in rows
    )


def write_json(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    records = [dict(zip(header, row, strict=True)) for row in rows]
    file.write(orjson.dumps(records, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode())


WRITERS = {"csv": write_csv, "json": write_json}


def start_logging() -> None:
    logging.Formatter.converter = gmtime
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ")
    logging.getLogger("kpiloop").setLevel(logging.INFO)
