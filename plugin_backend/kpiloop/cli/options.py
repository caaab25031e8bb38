"""Options that several commands share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from kpiloop.domain.time import parse_duration

if TYPE_CHECKING:
    from kpiloop.sources.files import FileOptions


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
    list[Path],
    typer.Argument(
        help="Files, folders or zips: CSV, XLSX, Parquet, line protocol, 3GPP XML.", metavar="PATH..."
    ),
]
MonitorName = Annotated[str | None, option("The monitor to use, if the config has several.")]
Encoding = Annotated[str | None, option("The text encoding, such as cp1252. Default: UTF-8.")]
DateOrder = Annotated[Literal["dmy", "mdy"] | None, option("Day first (dmy) or month first.")]
Seed = Annotated[int, typer.Option(min=0, help="The random seed. The same seed gives the same result.")]


def _file_options(
    time_column: Annotated[str | None, option("The column of times. Default: found by itself.")] = None,
    entity_column: Annotated[str | None, option("The column of cell names. Default: the file name.")] = None,
    group_column: Annotated[
        str | None, option("The column of sites. A site's cells share incidents.")
    ] = None,
    variable_column: Annotated[str | None, option("The column of KPI names, with a row per KPI.")] = None,
    value_column: Annotated[str | None, option("The column of values, with a row per KPI.")] = None,
    timezone: Annotated[
        str | None, option("The local time zone, such as Europe/Madrid. Default: the monitor's, or UTC.")
    ] = None,
    encoding: Encoding = None,
    date_order: DateOrder = None,
    decimal: Annotated[Literal[".", ","] | None, option("The decimal mark in numbers.")] = None,
    step: Annotated[
        int | None, duration_option("Average rows into periods of this length, such as 1h.")
    ] = None,
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns"] | None, option("The unit of a clock that starts near 0.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(help="Leave out the columns that match, such as 'prb_*'.", metavar="PATTERN"),
    ] = None,
) -> "FileOptions":
    given = {name: value for name, value in locals().items() if value is not None}
    from kpiloop.sources.files import FileOptions

    return FileOptions(**given)


@dataclass(frozen=True)
class MonitorOptions:
    """How files are scored. What is given here wins over the config."""

    config: Annotated[Path | None, option("Use a monitor of this config, with the files as its source.")] = (
        None
    )
    monitor: MonitorName = None
    kind: Annotated[
        Literal["kpi", "telemetry"] | None,
        option("kpi (default) scores each variable alone; telemetry, together."),
    ] = None
    detector: Annotated[str | None, option("robust or paper (kpi), residual or ims, or a plugin.")] = None
    country: Annotated[str | None, option("The country code for weekends and holidays, such as ES.")] = None
    nominal_runs: Annotated[
        list[str] | None,
        option("Treat entities as runs, and train on those that match, such as 'nominal-*'."),
    ] = None
    training: Annotated[int | None, duration_option("Train on this much of each recording, such as 5m.")] = (
        None
    )


GROUPS: dict[str, Callable[..., object]] = {"scoring": MonitorOptions, "files": _file_options}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's `files` and `scoring` arguments into their groups of options."""
    own = signature(command).parameters
    groups = {name: signature(build).parameters for name, build in GROUPS.items() if name in own}

    @wraps(command)
    def run(**given: Any) -> None:
        built = {name: GROUPS[name](**{key: given.pop(key) for key in keys}) for name, keys in groups.items()}
        command(**built, **given)

    expanded = (one for name in own for one in groups.get(name, {name: own[name]}).values())
    parameters = [one.replace(kind=Parameter.KEYWORD_ONLY) for one in expanded]
    run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run
