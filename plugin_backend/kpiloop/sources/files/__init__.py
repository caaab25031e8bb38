"""KPI exports as people save them: `read` makes tidy sheets of files, and `grids` makes grids of sheets."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.words import counted
from kpiloop.sources.files import entities, formats, spacing
from kpiloop.sources.files.errors import NotATable, Unrelated, in_file, listed
from kpiloop.sources.files.formats import Cells, points, three_gpp
from kpiloop.sources.files.options import FileOptions
from kpiloop.sources.files.paths import File, Finder, entity_names
from kpiloop.sources.files.sheet import Sheet
from kpiloop.sources.files.tables import Table, fields_of, grids
from kpiloop.sources.files.tidy import tidy
from kpiloop.sources.files.times import AmbiguousDates

__all__ = ["FileOptions", "Sheet", "Table", "fields_of", "grids", "read"]


@dataclass
class _Opened:
    """What one file gave."""

    file: File
    name: str
    sheets: list[Sheet] = field(default_factory=list)
    blocks: list[three_gpp.Block] = field(default_factory=list)
    error: AmbiguousDates | Unrelated | None = None  # the other files may make it harmless


def read(
    paths: Iterable[Path | str], options: FileOptions, progress: Callable[[int, int], None] | None = None
) -> list[Sheet]:
    """Every table in these files, folders and archives. `progress` is told files done and total."""
    finder = Finder()
    files, opened = finder.files(map(Path, paths)), []
    for one in _open_all(files, options):
        opened.append(one)
        if progress:
            progress(len(opened), len(files))

    # A variable has one name in all files, whichever measurements each of them holds.
    held = [{x for sheet in one.sheets if sheet.schema for x in sheet.schema.measurements} for one in opened]
    if len(every := set().union(*held)) > 1 and not (options.monitor and options.monitor.measurements):
        options = replace(options, measurements=sorted(every))
        opened = [
            _open(x.file, x.name, options) if len(own) == 1 else x
            for x, own in zip(opened, held, strict=True)
        ]
    # An export of one file a day shows its date order only from the 13th on.
    orders = {sheet.date_order for one in opened for sheet in one.sheets} - {None}
    tags = points.shared_entity([sheet for one in opened for sheet in one.sheets], options.group_column)
    sheets, unrelated = [], []
    for one in opened:
        schema = one.sheets[0].schema if one.sheets and not options.entity_column else None
        if schema and (own := [tag for tag in tags if tag in schema.tags]) and own != schema.entity:
            one = _open(one.file, one.name, replace(options, entity_column=",".join(own)))
        if isinstance(one.error, AmbiguousDates) and len(orders) == 1:
            one = _open(one.file, one.name, replace(options, date_order=next(iter(orders))))
        if isinstance(one.error, Unrelated) and not one.file.named:
            unrelated.append(one)
        elif one.error:
            raise one.error
        sheets += one.sheets
    if measured := [one for one in opened if one.blocks]:
        tables = three_gpp.joined([block for one in measured for block in one.blocks], len(measured))
        with in_file(measured[0].file.path):
            sheets += _tidied(measured[0].file.path, measured[0].name, tables, options)[0]
    if not sheets:
        raise next((x.error for x in unrelated if x.error), InvalidInput(f"{files[0].path}: has no samples"))

    sheets = entities.across_files(spacing.with_shared_step(sheets, options.step))
    if others := [path.name for path in (*(one.file.path for one in unrelated), *finder.not_read)]:
        sheets[0] = sheets[0].noting(f"skipped {counted(len(others), 'other file')}: {listed(others, 3)}")
    return sheets


def _open_all(files: list[File], options: FileOptions) -> Iterator[_Opened]:
    named = list(zip(files, entity_names([file.path for file in files]), strict=True))
    size = len(files) // 1000 + 1  # a task for each of very many small files would cost more than reading it
    batches = (named[first : first + size] for first in range(0, len(named), size))
    # Small XML files are read in Python, where threads only get in each other's way.
    threads = 1 if ".xml" in files[0].path.name.lower() else min(pl.thread_pool_size(), 8)
    with ThreadPoolExecutor(threads) as pool:
        for batch in pool.map(lambda batch: [_open(file, name, options) for file, name in batch], batches):
            yield from batch


def _open(file: File, name: str, options: FileOptions) -> _Opened:
    try:
        with in_file(file.path):
            content = file.content()
            if three_gpp.matches(content):
                return _Opened(file, name, blocks=three_gpp.blocks(content, file.path.name, options.encoding))
            tables, empty = formats.load(content, options)
            sheets, unused = _tidied(file.path, name, tables, options)
    except (AmbiguousDates, Unrelated) as error:
        return _Opened(file, name, error=error)
    if len(sheets) == 1 < len(tables) and sheets[0].frame["entity"][0].startswith(f"{name}/"):
        sheets = [replace(sheets[0], frame=sheets[0].frame.with_columns(entity=pl.lit(name)))]
    if empty or unused:
        sheets[0] = sheets[0].noting(f"no samples in worksheet {listed(empty + unused)}")
    return _Opened(file, name, sheets)


def _tidied(
    path: Path, name: str, tables: list[Cells], options: FileOptions
) -> tuple[list[Sheet], list[str]]:
    """The tables that hold samples, and the worksheets that do not."""
    sheets, errors, unused = [], [], []
    for cells in tables:
        entity = f"{name}/{cells.worksheet}" if cells.worksheet and len(tables) > 1 else name
        try:
            sheets.append(tidy(path, entity, cells, options))
        except NotATable as error:
            errors.append(error)
            unused.append(cells.worksheet or "")
    if not sheets:
        raise errors[0] if errors else NotATable("has only results that are marked suspect")
    return sheets, unused
