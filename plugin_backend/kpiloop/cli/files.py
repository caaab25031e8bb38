"""From files to monitors, for the commands that need no config."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from kpiloop.cli.output import progress, remark
from kpiloop.config import explain
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import format_duration
from kpiloop.domain.words import counted
from kpiloop.sources.files import FileOptions, Sheet, Table, grids, read

MAX_NOTES = 100


def read_sheets(paths: Sequence[Path], options: FileOptions) -> list[Sheet]:
    """Says how each file was read; files that were read alike share a line."""
    with progress("Reading") as report:
        sheets = read(paths, options, report)
    alike = Counter(sheet.note for sheet in sheets)
    first = {sheet.note: sheet.path for sheet in reversed(sheets)}
    for note, count in list(alike.items())[:MAX_NOTES]:
        remark(f"{first[note]}{f' and {count - 1} more' if count > 1 else ''}: {note}")
    if len(alike) > MAX_NOTES:
        remark(f"... and {counted(len(alike) - MAX_NOTES, 'more line')} like these")
    return sheets


def read_monitors(
    paths: Sequence[Path],
    options: FileOptions,
    align: bool = False,
    nominal_runs: list[str] | None = None,
    **settings: object,
) -> list[tuple[Monitor, list[Table]]]:
    """A monitor for each step and set of variables that the files have."""
    sheets = read_sheets(paths, options)
    by_shape: dict[tuple[int, tuple[str, ...]], list[Table]] = {}
    for table in grids(sheets, align):
        by_shape.setdefault((table.grid.step, table.grid.variables), []).append(table)
    # Nothing arrives late in a file.
    shared = {"timezone": options.timezone, "group": sheets[0].group_tag, "late": "0s"} | settings
    if nominal_runs:
        shared |= {"kind": "telemetry", "runs": True, "nominal_runs": nominal_runs}
    monitors = []
    for number, ((step, _), tables) in enumerate(by_shape.items(), 1):
        name = "files" if number == 1 else f"files-{number}"
        try:
            monitors.append(
                (Monitor.model_validate({"name": name, "step": format_duration(step), **shared}), tables)
            )
        except ValidationError as error:
            raise InvalidInput(explain(error, Monitor)) from None
    return monitors
