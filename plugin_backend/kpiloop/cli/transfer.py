"""kpiloop ingest, import, export and backup: data in and out."""

import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kpiloop.cli.options import (
    CONFIG,
    ConfigFile,
    DateOrder,
    Encoding,
    MonitorName,
    Paths,
    option,
    reads_files,
)
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.words import counted

if TYPE_CHECKING:
    from kpiloop.config import Config
    from kpiloop.domain.monitor import Monitor
    from kpiloop.sources.files import FileOptions
    from kpiloop.store.database import Store

DataDir = Annotated[Path | None, option("Use the store in this folder (of a demo or a review).")]


def target(settings: "Config", name: str | None) -> "Monitor":
    """The monitor that is to read what is written."""
    monitor = settings.chosen(name)
    if len(monitor.measurements) != 1 or monitor.where:
        raise InvalidInput(f"cannot write for {monitor.name}: give it one measurement, no `where`")
    return monitor


@reads_files
def ingest(
    paths: Paths, files: "FileOptions", config: ConfigFile = CONFIG, monitor: MonitorName = None
) -> None:
    """Load files into InfluxDB, where a monitor will read them. It is safe to run it twice."""
    from kpiloop.cli.files import read_sheets
    from kpiloop.cli.output import progress, remark
    from kpiloop.config import load
    from kpiloop.domain.time import DAY, iso, now
    from kpiloop.sources.files.errors import Unrelated
    from kpiloop.sources.influxdb import ingest as loader
    from kpiloop.sources.influxdb.client import InfluxClient

    settings = load(config)
    chosen = target(settings, monitor)
    try:  # as `detect --config` reads them
        sheets = read_sheets(paths, replace(files, monitor=chosen))
    except Unrelated:  # another measurement's points, or fields that the monitor does not score yet
        for_any = chosen.model_copy(update={"measurement": None, "variables": {}})
        sheets = read_sheets(paths, replace(files, monitor=for_any))
    group = chosen.group if all(sheet.group_tag for sheet in sheets) else None
    sheets = [sheet.for_influxdb(chosen.stamped == "end", bool(group)) for sheet in sheets]
    tags = chosen.entity or sheets[0].entity_tag, group
    with progress("Writing") as report:
        points = loader.ingest(
            sheets,
            InfluxClient(settings.influxdb),
            chosen.measurements[0],
            *tags,
            report,
            chosen.variable_tag,
        )
    print(f"Wrote {counted(points, 'point')} to {chosen.measurement} in {settings.influxdb.database}.")
    times = [sheet.frame["time"].to_numpy() for sheet in sheets]
    oldest, newest = min(one.min() for one in times), max(one.max() for one in times)
    if newest < now() - 7 * DAY and (chosen.history or 0) < now() - oldest:
        days = (now() - oldest) // DAY + 1
        remark(
            f"The data ends at {iso(newest)}. To make the monitor read data this old, "
            f"set history: {days}d before its first start."
        )


def _existing_store(config: Path, data_dir: Path | None) -> "Store":
    from kpiloop.config import load
    from kpiloop.store.database import FILE, Store

    url = None
    if data_dir is None:
        settings = load(config)
        data_dir, url = settings.data_dir, settings.store and settings.store.get_secret_value()
    if not url and not (data_dir / FILE).is_file():
        raise InvalidInput(f"there is no kpiloop store in {data_dir}; check --data-dir or --config")
    return Store(data_dir, url or None)


def import_(
    file: Annotated[
        Path, typer.Argument(help="CSV or XLSX with entity, start, end, and perhaps KPI, kind and note.")
    ],
    config: ConfigFile = CONFIG,
    data_dir: DataDir = None,
    monitor: Annotated[str | None, option("The monitor to use. Default: all that have the entity.")] = None,
    entity_column: Annotated[str | None, option("The column of cells or sites.")] = None,
    timezone: Annotated[
        str | None, option("The zone of times that name none. Default: the monitor's.")
    ] = None,
    encoding: Encoding = None,
    date_order: DateOrder = None,
) -> None:
    """Take past tickets or exported labels as verdicts. It is safe to run it twice."""
    from kpiloop.cli.output import remark
    from kpiloop.config import load
    from kpiloop.loop.review import imports
    from kpiloop.service import reviewed, wiring
    from kpiloop.sources.files import FileOptions, tickets

    with closing(_existing_store(config, data_dir)) as store:
        loop = reviewed.reopen(store) if data_dir else wiring.open_loop(load(config), store)
        zones = {one.timezone for one in ([loop.monitors[monitor]] if monitor else loop.monitors.values())}
        zone = timezone or (zones.pop() if len(zones) == 1 else "UTC")
        options = FileOptions(
            entity_column=entity_column, timezone=zone, encoding=encoding, date_order=date_order
        )
        rows, unread = tickets.read(file, options)
        outcome = imports.take(loop, rows, "import", monitor)
    problems = unread | outcome.problems
    for line in sorted(problems):
        remark(f"{file}, line {line}: {problems[line]}")
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in outcome.given.most_common() if count)
    print(
        f"{counted(len(outcome.new), 'row')} gave {counted(outcome.given.total(), 'verdict')}"
        f"{f' ({kinds})' if kinds else ''}. Known already: {len(outcome.known):,}. "
        f"Not imported: {len(problems):,}. Times that name no zone were read as {zone}."
    )
    if problems and not (outcome.new or outcome.known):
        raise typer.Exit(1)


def export(
    what: Annotated[
        Literal["verdicts", "labels", "incidents"],
        typer.Argument(help="All verdicts, the current labels, or the incidents."),
    ] = "verdicts",
    format: Annotated[Literal["csv", "json"], option("The output format.")] = "csv",
    config: ConfigFile = CONFIG,
    data_dir: DataDir = None,
) -> None:
    """Write the verdicts, the labels that follow from them, or the incidents to standard output."""
    from kpiloop.cli.output import WRITERS
    from kpiloop.loop.review import exports

    columns, rows = {
        "verdicts": (exports.VERDICT_COLUMNS, exports.verdict_rows),
        "labels": (exports.LABEL_COLUMNS, exports.label_rows),
        "incidents": (exports.INCIDENT_COLUMNS, exports.incident_rows),
    }[what]
    with closing(_existing_store(config, data_dir)) as store, store.read() as db:
        WRITERS[format](sys.stdout, columns, rows(db))


def backup(
    file: Annotated[Path, typer.Argument(help="The file to write. It must not exist yet.")],
    config: ConfigFile = CONFIG,
    data_dir: DataDir = None,
) -> None:
    """Copy the store to a file. The service can keep running."""
    with closing(_existing_store(config, data_dir)) as store:
        store.back_up(file)
    print(f"Copied the store to {file}.")
