"""Results go to standard output; progress and remarks to standard error. Users' text stays text in both."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from time import gmtime, monotonic
from typing import TextIO

import orjson

from kpiloop.domain.words import figure

QUIET_SECONDS = 3.0  # between lines of progress where there is no terminal
ROWS_AT_ONCE = 10_000
FORMULA = r"^[-=+@\t\r]"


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
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(doing, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    said = monotonic()

    def report(done: int, total: int) -> None:
        nonlocal said
        if done < total and monotonic() - said > QUIET_SECONDS:
            remark(f"{doing}: {done / total:.0%}")
            said = monotonic()

    yield report


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in header:
        table.add_column(name, justify="right" if name in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 400).print(table)


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    import polars as pl  # several times quicker than the csv module

    def texts(cells: Sequence[object]) -> pl.Series:
        column = pl.Series([x if x is None or type(x) is str else str(x) for x in cells], dtype=pl.String)
        formulas = [at for at in column.str.contains(FORMULA).arg_true() if isinstance(cells[at], str)]
        return column.scatter(formulas, "'" + column[formulas]).replace("", None)

    lines = chain([header], rows)
    while block := list(islice(lines, ROWS_AT_ONCE)):
        file.write(pl.DataFrame(list(map(texts, zip(*block, strict=True)))).write_csv(include_header=False))


def write_json(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    records = [dict(zip(header, row, strict=True)) for row in rows]
    file.write(orjson.dumps(records, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode())


WRITERS = {"csv": write_csv, "json": write_json}


def start_logging() -> None:
    logging.Formatter.converter = gmtime
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ")
    logging.getLogger("kpiloop").setLevel(logging.INFO)
