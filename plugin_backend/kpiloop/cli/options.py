"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from kpiloop.domain.time import parse_duration


def duration(text: str) -> int:
    try:
        return 0 if text == "0" else parse_duration(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def option(help: str) -> Any:
    return typer.Option(help=help)


def duration_option(help: str) -> Any:
    return typer.Option(help=help, parser=duration, metavar="DURATION")


ConfigFile = Annotated[Path, typer.Option("--config", envvar="KPILOOP_CONFIG", help="The config file.")]
CONFIG = Path("kpiloop.yaml")
Paths = Annotated[
    list[Path], typer.Argument(help="CSV, XLSX or Parquet files, or folders of them.", metavar="PATH...")
]
Kind = Annotated[Literal["kpi", "telemetry"], option("kpi scores each variable alone; telemetry, together.")]
DetectorName = Annotated[str | None, option("robust or paper for kpi, ims for telemetry, or a plugin.")]
Country = Annotated[str | None, option("The country code for weekends and holidays, such as ES.")]
NominalRuns = Annotated[
    list[str] | None, option("Treat entities as runs, and train on those that match, such as 'nominal-*'.")
]
Seed = Annotated[int, typer.Option(min=0, help="The random seed. The same seed gives the same result.")]


def _file_options(
    time_column: Annotated[str | None, option("The column of times. Default: found by itself.")] = None,
    entity_column: Annotated[str | None, option("The column of cell names. Default: the file name.")] = None,
    group_column: Annotated[
        str | None, option("The column of sites. A site's cells share incidents.")
    ] = None,
    variable_column: Annotated[str | None, option("The column of KPI names, with a row per KPI.")] = None,
    value_column: Annotated[str | None, option("The column of values, with a row per KPI.")] = None,
    timezone: Annotated[str, option("The local time zone, such as Europe/Madrid.")] = "UTC",
    encoding: Annotated[str | None, option("The text encoding, such as cp1252. Default: UTF-8.")] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, option("Day first (dmy) or month first.")] = None,
    decimal: Annotated[Literal[".", ","] | None, option("The decimal mark in numbers.")] = None,
    step: Annotated[
        int | None, duration_option("Average rows into periods of this length, such as 1h.")
    ] = None,
) -> None:
    """Only its signature is used."""


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading files, gathered in its `files` argument."""
    shared = signature(_file_options).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        from kpiloop.sources.files import FileOptions

        command(files=FileOptions(**{name: given.pop(name) for name in shared}), **given)

    own = [one for one in signature(command).parameters.values() if one.name != "files"]
    parameters = [one.replace(kind=Parameter.KEYWORD_ONLY) for one in (*own, *shared.values())]
    run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run
