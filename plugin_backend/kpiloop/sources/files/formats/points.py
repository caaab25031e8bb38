"""InfluxDB's points, from either of its exports, as a long table with a monitor's names for variables."""

import re

import polars as pl

from kpiloop.domain.words import words
from kpiloop.sources.files import columns
from kpiloop.sources.files.errors import Unrelated, listed
from kpiloop.sources.files.formats.cells import LINE, Cells
from kpiloop.sources.files.options import FileOptions
from kpiloop.sources.files.sheet import FIELD, TEXT, VALUE, Schema, Sheet
from kpiloop.sources.variables import field_name

TIME, MEASUREMENT = "_time", "_measurement"
TRUE, FALSE = ("t", "T", "true", "True", "TRUE"), ("f", "F", "false", "False", "FALSE")
BOOLEANS = dict.fromkeys(TRUE, "1") | dict.fromkeys(FALSE, "0")
VERSION = re.compile(r"\b(?:version|ver|sw|fw|software|firmware|release|build)\b")  # changes with an upgrade


def cells(frame: pl.DataFrame, how: str, options: FileOptions, separator: str | None = None) -> Cells:
    """`frame` has a row for each value: a number in VALUE, or a string in TEXT."""
    wanted = options.monitor.measurements if options.monitor else ()
    found = frame[MEASUREMENT].unique().drop_nulls().sort().to_list() if MEASUREMENT in frame else []
    if wanted and found:
        if set(wanted).isdisjoint(found):
            raise Unrelated(f"has no measurement {listed(wanted)}; it has {listed(found)}")
        frame = frame.filter(pl.col(MEASUREMENT).is_in(wanted))
    tags = [name for name in frame.columns if name not in (TIME, MEASUREMENT, FIELD, VALUE, TEXT, LINE)]
    frame = frame.filter(pl.col(FIELD).is_not_null()) if frame[FIELD].has_nulls() else frame
    series = frame.group_by(pl.exclude(TIME, VALUE, TEXT, LINE)).agg(pl.col(VALUE).count())

    given = columns.with_variable_tag(frame, options).variable_column
    given = None if given == FIELD else given
    usual = [tag for tag in tags if columns.VARIABLE.fullmatch(words(tag))]
    prefixes = [columns.find(frame, given, "--variable-column")] if given else usual[:1]
    only_value = not (wanted or prefixes) and set(series[FIELD]) == {"value"}
    if found and (len(wanted or options.measurements or found) > 1 or only_value):
        prefixes.insert(0, MEASUREMENT)
    if prefixes:
        frame, series = _renamed(series, prefixes, frame), _renamed(series, prefixes, series)
    tags = [tag for tag in tags if tag not in prefixes]
    entity = entity_tags(series, [tag for tag in tags if tag != options.group_column], options.group_column)
    variable_tag = next((x for x in prefixes if x != MEASUREMENT), None)
    schema = Schema(TIME, tags, entity, None, found, variable_tag, series.select(FIELD, *tags))
    return Cells(frame, how, separator=separator, schema=schema)


def shared_entity(sheets: list[Sheet], group: str | None) -> list[str]:
    """The tags that name entities in all these exports together. One file alone may need fewer."""
    series = [
        x.schema.series
        for x in sheets
        if x.schema and x.schema.series is not None and x.entity_columns == x.schema.entity
    ]
    if len(series) < 2:
        return []
    together = pl.concat(series, how="diagonal").unique()
    return entity_tags(together, [tag for tag in together.columns if tag not in (FIELD, group)], group)


def _renamed(series: pl.DataFrame, prefixes: list[str], frame: pl.DataFrame) -> pl.DataFrame:
    numeric: dict[str | None, set[str]] = {}
    for row in series.filter(pl.col(VALUE) > 0).iter_rows(named=True):
        numeric.setdefault(row.get(MEASUREMENT), set()).add(row[FIELD])
    keys = list(dict.fromkeys([*prefixes, FIELD, *([MEASUREMENT] if MEASUREMENT in frame else [])]))
    distinct = series.select(keys).unique()
    names = [
        field_name(
            [row[one] for one in prefixes if row[one]], row[FIELD], numeric.get(row.get(MEASUREMENT), ())
        )
        for row in distinct.iter_rows(named=True)
    ]
    distinct = distinct.with_columns(pl.Series("\0name", names, pl.String))
    renamed = frame.select(keys).join(distinct, keys, "left", nulls_equal=True, maintain_order="left")
    return frame.with_columns(renamed["\0name"].alias(FIELD))


def entity_tags(series: pl.DataFrame, tags: list[str], group: str | None) -> list[str]:
    """The fewest tags that keep the series apart and give each a name. Tags such as `cell` go last."""

    def rank(tag: str) -> tuple[bool, bool, int]:
        return "cell" in words(tag), columns.names_entity(tag), series[tag].n_unique()

    def coverage(chosen: list[str]) -> tuple[int, int]:
        named = series.select(pl.any_horizontal(pl.col(chosen).is_not_null()).sum()).item() if chosen else 0
        return named, series.select(
            FIELD, *chosen, *([group] if group and group in series else [])
        ).n_unique()

    chosen = sorted((tag for tag in tags if not VERSION.search(words(tag))), key=rank)
    whole = coverage(chosen)
    for tag in list(chosen):
        if coverage(fewer := [one for one in chosen if one != tag]) == whole:
            chosen = fewer
    return chosen
