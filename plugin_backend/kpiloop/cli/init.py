"""kpiloop init"""

import os
import shlex
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kpiloop.cli.options import CONFIG, option, reads_files
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.words import counted

if TYPE_CHECKING:
    from kpiloop.sources.files import FileOptions
    from kpiloop.sources.survey import Survey

SECRETS = {"token": "INFLUXDB_TOKEN", "username": "INFLUXDB_USERNAME", "password": "INFLUXDB_PASSWORD"}
IN_CONFIG = ("entity_column", "group_column", "variable_column", "timezone", "step", "exclude", "monitor")


@reads_files
def init(
    paths: Annotated[list[Path] | None, typer.Argument(help="Files or folders.", metavar="[PATH]...")] = None,
    url: Annotated[str | None, option("The address of InfluxDB. Secrets: see above.")] = None,
    database: Annotated[str | None, option("The database or bucket, if there are several.")] = None,
    measurement: Annotated[list[str] | None, option("Only this measurement. Default: all.")] = None,
    kind: Annotated[Literal["kpi", "telemetry"], option("The kind of monitor to write.")] = "kpi",
    config: Annotated[Path, option("The file to write, or - to print it.")] = CONFIG,
    *,
    files: "FileOptions",
) -> None:
    """Write a starter config from files, or from InfluxDB with --url.

    It takes INFLUXDB_TOKEN, or INFLUXDB_USERNAME and INFLUXDB_PASSWORD, from the environment.
    """
    from kpiloop.cli.output import plain, remark
    from kpiloop.cli.starter import config_text

    printed = str(config) == "-"
    if config.exists() and not printed:
        raise InvalidInput(
            f"{config} exists already; name a new file with --config, or print with --config -"
        )
    server = {"url": url or "${INFLUXDB_URL:-http://localhost:8086}", "database": database or "kpis"}
    server |= {key: f"${{{name}}}" for key, name in SECRETS.items() if os.environ.get(name)}
    if url and ("@" in url or "?" in url):
        raise InvalidInput("--url: remove credentials from the address; set INFLUXDB_TOKEN instead")
    if paths:
        surveys, arguments = (
            [_from_files(paths, files)],
            ["detect", *map(str, paths), *_reading_options(files)],
        )
    elif url:
        surveys, server["database"] = _from_influxdb(url, database, measurement or [], files.timezone)
        arguments = ["check"]
    else:
        raise InvalidInput(
            "name some KPI files, or pass InfluxDB's address, as in --url http://localhost:8086"
        )
    surveys = [replace(one, numbers=[x for x in one.numbers if not files.excludes(x)]) for one in surveys]
    next_step = plain(shlex.join(["kpiloop", *arguments, "--config", str(CONFIG if printed else config)]))
    text = config_text(surveys, server, kind, next_step)
    if printed:
        print(text, end="")
        return
    with config.open("x", encoding="utf-8") as file:
        file.write(text)
    remark(
        f"Wrote {counted(len(surveys), 'monitor')} to {config}. Check the lines that are marked as proposals."
    )
    remark(f"Next: {next_step}")


def _from_files(paths: list[Path], options: "FileOptions") -> "Survey":
    from kpiloop.cli.files import describe
    from kpiloop.cli.output import progress
    from kpiloop.sources import survey
    from kpiloop.sources.files import read

    with progress("Reading") as report:
        found, sheets = survey.of_files(lambda tried: read(paths, tried, report), options)
    describe(sheets)
    return found


def _reading_options(options: "FileOptions") -> list[str]:
    """Those that a config cannot hold, and that the next command needs again."""
    given = {one.name: getattr(options, one.name) for one in fields(options) if one.name not in IN_CONFIG}
    return [f"--{name.replace('_', '-')}={value}" for name, value in given.items() if value]


def _from_influxdb(
    url: str, database: str | None, measurements: list[str], timezone: str | None
) -> tuple[list["Survey"], str]:
    from pydantic import ValidationError

    from kpiloop.config import InfluxDB
    from kpiloop.domain.validation import explain
    from kpiloop.sources import survey
    from kpiloop.sources.influxdb.client import InfluxClient

    secrets = {key: os.environ.get(name) or None for key, name in SECRETS.items()}
    try:  # listing the databases needs none
        settings = InfluxDB.model_validate({"url": url, "database": database or "_internal", **secrets})
    except ValidationError as error:
        raise InvalidInput(f"--{explain(error, InfluxDB)}") from None
    database = database or survey.only_database(InfluxClient(settings), settings.alerts_database)
    client = InfluxClient(settings.model_copy(update={"database": database}))
    return survey.of_influxdb(client, measurements, timezone), database
