"""A first look at files or at a database: the monitors that would read them, with no variables yet."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import HOUR, MINUTE, format_duration
from kpiloop.domain.words import some, words
from kpiloop.sources.files import FileOptions, Sheet, columns, fields_of, spacing
from kpiloop.sources.files.errors import SeveralEntities
from kpiloop.sources.files.formats import points
from kpiloop.sources.files.sheet import FIELD
from kpiloop.sources.influxdb.client import InfluxClient, selection, source_name
from kpiloop.sources.influxdb.line_protocol import restored
from kpiloop.sources.influxdb.schema import Catalog

MAX_MEASUREMENTS = 200
MAX_ENTITY_COLUMNS = 4
SAMPLE_POINTS = 20_000
EVENTS_A_PERIOD = 20  # fewer are mostly noise
SITE = re.compile(r"(?:site|[eg] ?node ?b|[eg]nb|bts|(?:managed )?element|station)(?: name| id| code)?")


@dataclass(frozen=True)
class Survey:
    monitor: Monitor
    numbers: list[str]  # its fields
    texts: list[str]
    events: bool  # there is a point for each event, not for each period


def _survey(name: str, step: int | None, events: bool, **keys: Any) -> Survey:
    if events:
        step = next(
            (x for x in (MINUTE, 5 * MINUTE, 15 * MINUTE) if x >= EVENTS_A_PERIOD * (step or HOUR)), HOUR
        )
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("_.-")[:60] or "kpis"
    given = {key: value for key, value in keys.items() if value}
    return Survey(
        Monitor.model_validate({"name": name, "step": format_duration(step or HOUR), **given}), [], [], events
    )


def _site_among(names: Sequence[str]) -> str | None:
    """A name before an ID, since people read it."""
    sites = (name for name in names if SITE.fullmatch(words(name)))
    return min(sites, key=lambda name: words(name).endswith("id"), default=None)


def of_files(read: Callable[[FileOptions], list[Sheet]], options: FileOptions) -> tuple[Survey, list[Sheet]]:
    """Takes the entity columns that the reader would only suggest."""
    for _ in range(MAX_ENTITY_COLUMNS):
        try:
            sheets = read(options)
            break
        except SeveralEntities as error:
            if error.column is None:
                raise
            options = replace(
                options, entity_column=",".join(filter(None, [options.entity_column, error.column]))
            )
    else:
        sheets = read(options)
    first, schemas = sheets[0], [sheet.schema for sheet in sheets if sheet.schema]
    measurements = sorted({name for schema in schemas for name in schema.measurements})
    entity = first.entity_columns
    events = spacing.are_events(first.frame) and not options.step
    found = _survey(
        measurements[0] if len(measurements) == 1 else "kpis",
        max(sheet.step for sheet in sheets),
        events,
        measurement=measurements[0] if len(measurements) == 1 else measurements,
        entity=entity or "entity",  # the tag that `ingest` gives to a file's name
        exclude=options.exclude,
        group=first.group_tag or _site_among([*first.text_columns, *entity[:-1]]),
        variable_tag=options.variable_column or next((x.variable_tag for x in schemas), None),
        timezone=options.timezone,
    )
    if measurements or found.monitor.group != first.group_tag:  # these change the names
        sheets = read(replace(options, monitor=found.monitor))
    return replace(found, numbers=list(fields_of(sheets)), texts=list(first.text_fields)), sheets


def only_database(client: InfluxClient, alerts_database: str) -> str:
    names = [name for name in _names(client, "SHOW DATABASES") if name[0] != "_" and name != alerts_database]
    if len(names) != 1:
        raise InvalidInput(f"choose a database with --database; the databases are {some(names)}")
    return names[0]


def _names(client: InfluxClient, statement: str) -> list[str]:
    return [restored(row[0]) for series in client.query(statement) for row in series.get("values", ())]


def of_influxdb(client: InfluxClient, wanted: Sequence[str], timezone: str | None) -> list[Survey]:
    """A monitor for each measurement. Measurements that are one KPI each, of the same entities, share one."""
    known, database = _names(client, "SHOW MEASUREMENTS"), client.settings.database
    if missing := [name for name in wanted if name not in known]:
        raise InvalidInput(
            f"{database} has no measurement {some(missing)}; its measurements are {some(known)}"
        )
    if len(wanted or known) > MAX_MEASUREMENTS:
        raise InvalidInput(
            f"{database} has too many measurements; choose some with --measurement: {some(known)}"
        )
    alike: dict[object, list[Survey]] = {}
    for name in wanted or known:
        if found := _of_measurement(client, name, timezone):
            one, is_kpi = found.monitor, len(client.field_keys(name)) == 1 and not found.events
            key = (one.entity, one.group, one.step) if is_kpi and not one.variable_tag else name
            alike.setdefault(key, []).append(found)
    surveys: list[Survey] = []
    for first, *others in alike.values():
        monitor = first.monitor
        if others:
            names = tuple(x.monitor.measurements[0] for x in (first, *others))
            monitor = monitor.model_copy(update={"name": "kpis", "measurement": names})
        if any(monitor.name == one.monitor.name for one in surveys):
            monitor = monitor.model_copy(update={"name": f"{monitor.name[:58]}-{len(surveys) + 1}"})
        fields = Catalog(monitor, client).schema().states
        numbers, texts = (
            [name for name in fields if (fields[name] is None) == kind] for kind in (True, False)
        )
        if numbers or first.events:
            surveys.append(Survey(monitor, [x for x in numbers if x != "label"], texts, first.events))
    if not surveys:
        raise InvalidInput(
            f"{database} has no points with numbers; load some first, as with `kpiloop ingest`"
        )
    return surveys


def _of_measurement(client: InfluxClient, name: str, timezone: str | None) -> Survey | None:
    tags = client.tag_keys(name)

    def newest(where: dict[str, list[str]], count: int) -> pl.DataFrame:
        """The times and tags of the newest points."""
        statement = f"SELECT * FROM {source_name(name)}{selection(where)} ORDER BY time DESC LIMIT {count}"
        types = {"time": pl.Int64} | dict.fromkeys(tags, pl.String)
        rows = [
            dict(zip(map(restored, series["columns"]), row, strict=True))
            for series in client.query(statement)
            for row in series.get("values", ())
        ]
        return pl.from_dicts(rows, types)

    sample = newest({}, SAMPLE_POINTS)
    if sample.is_empty():
        return None
    variable_tag = next((tag for tag in tags if columns.VARIABLE.fullmatch(words(tag))), None)
    series = sample.select(*tags, pl.lit("").alias(FIELD)).unique()
    series = series.with_columns(pl.col(variable_tag).alias(FIELD)) if variable_tag else series
    entity = points.entity_tags(series, [tag for tag in tags if tag != variable_tag], None)
    own = {tag: [restored(value)] for tag in tags if (value := sample[tag][0])}
    times = newest(own, 500).select(pl.col("time").sort(), entity=pl.lit(""))
    return _survey(
        name,
        spacing.own_step(times),
        spacing.are_events(times),
        measurement=name,
        entity=entity,
        group=_site_among([tag for tag in tags if tag not in entity[-1:]]),
        variable_tag=variable_tag,
        timezone=timezone,
    )
