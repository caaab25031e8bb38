"""KPI exports as people save them: `read` makes tidy sheets of files, and `grids` makes grids of sheets."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.sources.files import formats, spacing
from kpiloop.sources.files.sheet import FileOptions, NotATable, Sheet, listed
from kpiloop.sources.files.tables import Table, grids
from kpiloop.sources.files.tidy import tidy
from kpiloop.sources.files.times import AmbiguousDates

__all__ = ["FileOptions", "Sheet", "Table", "grids", "read"]

MAX_FILES = 100_000
IN_FOLDERS = re.compile(r"(?i)\.(?:csv|tsv|xlsx|xlsm|parquet|pq)(?:\.gz)?$")
EXTENSIONS = re.compile(r"(?i)(?<=.)(?:\.(?:csv|tsv|txt|dat|xlsx|xlsm|parquet|pq|gz))+$")


def read(
    paths: Iterable[Path | str], options: FileOptions, progress: Callable[[int, int], None] | None = None
) -> list[Sheet]:
    """Every table in these files and folders. `progress` is told the files done and their number."""
    names = _entity_names(_files(map(Path, paths)))

    def attempt(path: Path) -> list[Sheet] | AmbiguousDates:
        try:
            return _sheets(path, names[path], options)
        except AmbiguousDates as error:
            return error

    results = []
    with ThreadPoolExecutor(min(pl.thread_pool_size(), 8)) as pool:
        for result in pool.map(attempt, names):
            results.append(result)
            if progress:
                progress(len(results), len(names))

    # An export of one file a day shows its date order only from the 13th on.
    orders = {one.date_order for result in results if isinstance(result, list) for one in result} - {None}
    sheets = []
    for path, result in zip(names, results, strict=True):
        if isinstance(result, list):
            sheets += result
        elif len(orders) == 1:
            sheets += _sheets(path, names[path], replace(options, date_order=next(iter(orders))))
        else:
            raise result
    return sheets if options.step else spacing.with_shared_step(sheets)


def _files(paths: Iterable[Path]) -> list[Path]:
    files: dict[str, Path] = {}
    for path in paths:
        found = _in_folder(path) if path.is_dir() else [path]
        if not found:
            raise InvalidInput(f"{path}: the folder has no CSV, XLSX or Parquet file; check the path")
        for one in found:
            files.setdefault(os.path.abspath(one), one)  # noqa: PTH100 - a link keeps its own name
    return list(files.values())


def _in_folder(path: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InvalidInput(f"{error.filename}: cannot be read: {error.strerror}")

    found: list[Path] = []
    for folder, inner, names in os.walk(path, onerror=refuse):
        inner[:] = [name for name in inner if not name.startswith((".", "__MACOSX"))]
        found += [
            Path(folder, one) for one in names if IN_FOLDERS.search(one) and not one.startswith((".", "~$"))
        ]
        if len(found) > MAX_FILES:
            raise InvalidInput(f"{path}: is over the limit of {MAX_FILES:,} files; read fewer at a time")
    return sorted(found)


def _entity_names(files: list[Path]) -> dict[Path, str]:
    """Each file's name without extensions, with enough of its path to make it unique."""
    same_name = defaultdict(list)
    for path in files:
        same_name[EXTENSIONS.sub("", path.name)].append(path)
    names: dict[Path, str] = {}
    for stem, paths in same_name.items():
        root = os.path.commonpath([path.absolute().parent for path in paths])
        whole = [path.absolute().relative_to(root).as_posix() for path in paths]
        short = [EXTENSIONS.sub("", one) for one in whole] if len(paths) > 1 else [stem]
        names.update(zip(paths, short if len(set(short)) == len(paths) else whole, strict=True))
    return {path: os.fsencode(names[path]).decode(errors="backslashreplace") for path in files}


def _sheets(path: Path, name: str, options: FileOptions) -> list[Sheet]:
    try:
        tables, unused = formats.load(path, options)
        found, refusals = [], []
        for cells in tables:
            entity = f"{name}/{cells.worksheet}" if len(tables) > 1 else name
            try:
                found.append(tidy(path, entity, cells, options))
            except NotATable as error:
                refusals.append(error)
                unused.append(cells.worksheet or "")
        if not found:
            raise refusals[0]
        if len(found) == 1 < len(tables) and found[0].frame["entity"][0].startswith(f"{name}/"):
            found = [replace(found[0], frame=found[0].frame.with_columns(entity=pl.lit(name)))]
    except InvalidInput as error:
        raise type(error)(f"{path}: {error}") from None
    if unused:
        found[0] = replace(found[0], note=f"{found[0].note}; no samples in worksheet {listed(unused)}")
    return found
