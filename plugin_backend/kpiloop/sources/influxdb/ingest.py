"""Files loaded into InfluxDB."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.sources.files import Sheet
from kpiloop.sources.files.entities import tags_of
from kpiloop.sources.influxdb import line_protocol
from kpiloop.sources.influxdb.client import InfluxClient

VALUES_AT_ONCE = 200_000
RESERVED = ("time", "_field", "_measurement")
TYPES = ("float", "integer", "unsigned", "string", "boolean")  # of a field that has several, the first counts
WHOLE = {"integer": pl.Int64, "unsigned": pl.UInt64, "boolean": pl.Boolean}


def ingest(
    sheets: Sequence[Sheet],
    client: InfluxClient,
    measurement: str,
    entity_tag: str | Sequence[str],
    group_tag: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    variable_tag: str | None = None,
) -> int:
    """Write the variables, never the labels, and return the number of points.

    A point has the time that its file gives, so `stamped` means for a monitor what it means for the file,
    and a second run overwrites the first. `progress` is told the rows done and their number.
    """
    entity_tags = [entity_tag] if isinstance(entity_tag, str) else list(entity_tag)
    _check_names(sheets, entity_tags, group_tag)
    client.ensure_database(client.settings.database)
    types = dict(sorted(client.field_keys(measurement), key=lambda one: -TYPES.index(one[1])))
    tables = [  # every refusal comes before the first write
        (sheet, fixed, _as_stored(sheet, fields, types))
        for sheet in sheets
        for fixed, fields in _layout(sheet, variable_tag)
    ]
    total, points = sum(len(fields) for *_, fields in tables), 0

    def lines() -> Iterator[str]:
        nonlocal points
        done = 0
        for sheet, fixed, fields in tables:
            keys = _series_keys(sheet.frame, measurement, entity_tags, group_tag, fixed)
            size = max(VALUES_AT_ONCE // fields.width, 1)
            for first in range(0, len(fields), size):
                part = slice(first, first + size)
                yield from (some := line_protocol.lines(keys[part], fields[part], sheet.frame["time"][part]))
                done, points = done + len(keys[part]), points + len(some)
                if progress:
                    progress(done, total)

    client.write(lines())  # small files share a request
    return points


def _layout(sheet: Sheet, variable_tag: str | None) -> list[tuple[dict[str, str], list[pl.Series]]]:
    """Tags to add, with their fields: a field for each variable, or a tag's value for each."""
    columns = [sheet.frame[name] for name in sheet.variables]
    if variable_tag:
        if text := [column.name for column in columns if column.dtype == pl.String]:
            raise InvalidInput(
                f"{sheet.path}: {text[0]!r} holds text, which cannot share the field `value` with numbers; "
                "ingest it for a monitor with no `variable_tag`"
            )
        return [({variable_tag: column.name}, [column.alias("value")]) for column in columns]
    return [({}, columns)]


def _check_names(sheets: Sequence[Sheet], entity_tags: list[str], group_tag: str | None) -> None:
    tags = [*entity_tags, *([group_tag] if group_tag else [])]
    if entity_tags == [group_tag]:
        raise InvalidInput(f"the entity and the group both use the tag {group_tag!r}; give each its own")
    for sheet in sheets:
        if 1 < len(entity_tags) != len(sheet.entity_columns):
            raise InvalidInput(
                f"{sheet.path}: name the columns for {', '.join(entity_tags)} with --entity-column"
            )
        if group_tag and "group" not in sheet.frame:
            raise InvalidInput(f"{sheet.path}: name the column for the tag {group_tag!r} with --group-column")
        for name in (*tags, *sheet.variables):
            if name in RESERVED:
                raise InvalidInput(f"{sheet.path}: the name {name!r} is reserved in InfluxDB; rename it")
            if name in tags and name in sheet.variables:
                raise InvalidInput(f"{sheet.path}: {name!r} would be both a tag and a field; rename one")


def _as_stored(sheet: Sheet, fields: list[pl.Series], types: dict[str, str]) -> pl.DataFrame:
    """The variables in the types that their fields already have. InfluxDB refuses any other."""
    columns = []
    for column in fields:
        name, own = column.name, "string" if column.dtype == pl.String else "float"
        if (kind := types.get(name, own)) != own and column.count():
            fits = own == "float" and kind in WHOLE
            whole = column.cast(WHOLE[kind], strict=False) if fits else column.clear(len(column))
            misfits = column.filter(whole.cast(column.dtype).ne_missing(column))
            if len(misfits):
                raise InvalidInput(
                    f"{sheet.path}: the field {name!r} already has the type {kind}, which cannot hold "
                    f"{misfits[0]}; nothing was written, so use another measurement or rename the column"
                )
            column = whole
        columns.append(column)
    return pl.DataFrame(columns)


def _series_keys(
    frame: pl.DataFrame,
    measurement: str,
    entity_tags: list[str],
    group_tag: str | None,
    fixed: dict[str, str],
) -> pl.Series:
    def key(row: dict[str, str]) -> str:
        group = {group_tag: row["group"]} if group_tag and row["group"] else {}
        return line_protocol.series_key(measurement, group | tags_of(row["entity"], entity_tags) | fixed)

    series = frame.select("entity", *(["group"] if group_tag else [])).to_struct()
    run = series.rle_id()
    return pl.Series([key(row) for row in series.filter(run.is_first_distinct())]).gather(run)
