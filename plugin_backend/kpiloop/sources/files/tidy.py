"""A file's cells made into a sheet: one row for each entity and time."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from kpiloop.domain.arrays import Ints
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import HOUR, format_duration
from kpiloop.domain.words import counted, words
from kpiloop.sources.files import columns, entities, labels, rows, spacing, times, values
from kpiloop.sources.files.errors import NotATable, Unrelated, listed, quoted
from kpiloop.sources.files.formats.cells import LINE, MAX_CELLS, MAX_COLUMNS, Cells, literal
from kpiloop.sources.files.options import FileOptions
from kpiloop.sources.files.paths import EXTENSIONS
from kpiloop.sources.files.sheet import KEYS, NAME, SERIES, Sheet
from kpiloop.sources.variables import Variables


def tidy(path: Path, name: str, cells: Cells, options: FileOptions) -> Sheet:
    """`name` is the entity's, unless a column names them."""
    schema, skipped = cells.schema, list(cells.skipped)
    options = columns.with_variable_tag(cells.frame, options)
    cells = _selected(path, cells, options, skipped)
    written, time_columns = columns.time_of(cells.frame, schema.time if schema else options.time_column)
    roles = columns.roles(cells.frame, time_columns, options, schema)

    keys = pl.DataFrame({"entity": entities.named(cells.frame, roles.entity, name, bool(schema))})
    for key, column in (("variable", roles.variable), ("group", roles.group)):
        keys = keys.with_columns(**{key: entities.text(cells.frame[column])} if column else {})
    clock = times.parse(written, options)
    keys = keys.with_columns(time=times.to_utc(clock, keys.get_columns(), options.zone))
    valid = rows.valid(cells, keys.drop("group", strict=False), written, skipped)
    if roles.label:
        keys = keys.with_columns(label=labels.read(cells.frame[roles.label]))
    rest = cells.frame.select(roles.rest)
    if not valid.all():
        keys, rest = keys.filter(valid), rest.filter(valid)
    (keys,) = entities.with_groups([keys])

    found = values.read(keys, rest, roles, options, cells.separator)
    if not any(one.count() for one in found.frame):
        error = Unrelated if options.monitor else NotATable
        raise error(f"has no column of numbers among {columns.listing(cells.frame, 8)}")
    skipped += found.skipped
    frame = _one_row_each(found, bool(roles.entity), options, skipped)
    own = schema.period if schema and schema.period else spacing.own_step(frame)
    step = spacing.step_of(own, options)
    if step and (isolated := spacing.isolated(frame["time"], step)) is not None:
        skipped.append(f"{counted(int(isolated.sum()), 'row')} with a date far from the others")
        frame = frame.filter(~isolated)

    frame = frame.select(*(key for key in KEYS if key in frame), pl.exclude(KEYS))
    headings = columns.shown(time_columns)
    how = [
        cells.how + (", decimal commas" if found.decimal_comma else ""),
        f"time from {listed(headings) if headings else 'a column with no heading'}"
        + clock.described(options.zone)
        + (f", every {format_duration(step)}" if step else ""),
        *_contents(frame, roles, options),
        *found.units,
        *([f"skipped {', '.join(skipped)}"] if skipped else []),
    ]
    return Sheet(
        path,
        frame,
        step or HOUR,
        "; ".join(how),
        entity_columns=roles.entity,
        group_tag=roles.group,
        timezone=options.zone,
        date_order=clock.order,
        own_step=own,
        schema=schema,
        text_columns=found.others.columns,
        text_fields=found.text_fields,
    )


def _selected(path: Path, cells: Cells, options: FileOptions, skipped: list[str]) -> Cells:
    """The rows and columns that the options and the monitor ask for."""
    frame, monitor = cells.frame, options.monitor
    asked = [name for names in options.key_columns for name in names.split(",")]
    origin = {
        "file": EXTENSIONS.sub("", path.name),
        "folder": path.absolute().parent.name,
        "worksheet": cells.worksheet,
    }
    for name, value in origin.items():
        if name in asked and not columns.present(frame, name):
            frame = frame.with_columns(pl.lit(value, pl.String).alias(name))
    if monitor is None:
        return replace(cells, frame=frame)
    is_long = any(columns.VARIABLE.fullmatch(words(name)) for name in frame.columns)
    if monitor.variables and not (is_long or options.variable_column):
        wanted = {*options.fields, *Variables(monitor, dict.fromkeys(frame.columns)).fields}
        if wanted.isdisjoint(frame.columns):
            has = columns.listing(frame)
            raise Unrelated(f"has none of the fields of the monitor {monitor.name}; it has {has}")
    for tag, value in monitor.where.items():
        if column := columns.present(frame, tag):
            frame = frame if LINE in frame else frame.with_row_index(LINE, cells.first_line)
            frame = frame.filter(entities.text(frame[column]) == value)
            skipped.append(f"rows in which {quoted(column)} is not {quoted(value)}")
            if frame.is_empty():
                raise Unrelated(f"has no row in which {quoted(column)} is {quoted(value)}; check `where`")
    return replace(cells, frame=frame)


def _one_row_each(
    found: values.Values, by_column: bool, options: FileOptions, skipped: list[str]
) -> pl.DataFrame:
    keys, frame, others = found.keys, found.frame, found.others
    if options.monitor and options.aggregates:
        fields = keys["variable"].unique() if "variable" in keys else frame.columns
        merge = not Variables(options.monitor, dict.fromkeys(fields)).unmergeable
        keys = keys.with_columns(
            rows.series(keys, others if merge else others.drop(others.columns)).alias(SERIES)
        )
        others = others.drop(others.columns) if merge else others
    if "variable" in keys:  # as numbers, which are far quicker to sort and count
        keys = keys.with_columns(spacing.ranked(keys["variable"]))
    kept = rows.deduplicated(keys, frame, others, options, skipped)
    numbered = [
        x for x in frame if columns.MAYBE_ENTITY.fullmatch(words(x.name)) and x.name not in options.fields
    ]
    entities.refuse_staggered(keys, [*others, *numbered], by_column, options)
    if kept is not None:
        keys, frame = _gathered(keys, kept), _gathered(frame, kept)
    keys = keys.set_sorted("entity")  # Polars then counts and groups entities without hashing them
    if "variable" in keys:
        frame = _widened(keys, frame)
        return columns.without_clocks(frame, frame, {*KEYS, *options.fields}, skipped)
    return keys.hstack(frame.rename(_variable_name))


def _gathered(frame: pl.DataFrame, rows: Ints) -> pl.DataFrame:
    """Several times quicker from columns in one piece. A few at a time, those reuse the same memory."""
    index, few = pl.Series(rows.astype(np.uint32)), pl.thread_pool_size()
    parts = (frame[:, first : first + few].rechunk()[index] for first in range(0, frame.width, few))
    return pl.DataFrame([column for part in parts for column in part])


def _contents(frame: pl.DataFrame, roles: columns.Roles, options: FileOptions) -> list[str]:
    found = (
        [f"{counted(frame['entity'].n_unique(), 'entity')} from {listed(roles.entity)}"]
        if roles.entity
        else []
    )
    if NAME in frame:
        found.append(f"names that repeat in {quoted(roles.group)} are written as GROUP/NAME")
    if options.monitor and options.monitor.group and not roles.group:
        found.append(f"no column {quoted(options.monitor.group)}, so no groups")
    variables = counted(len(set(frame.columns) - set(KEYS)), "variable")
    variables += f" from {quoted(roles.variable)}" if roles.variable else ""
    return [*found, variables, counted(len(frame), "row")]


def _variable_name(name: str) -> str:
    return f"{name} (2)" if name in KEYS else literal(name)


def _widened(keys: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """A long file's rows, which are in order of entity and time, as one column for each variable."""
    variable = spacing.ranked(keys["variable"])
    names, column = variable.unique().sort().cast(pl.String), variable.to_physical().to_numpy()
    row = (
        keys.select(pl.struct(x for x in ("entity", "time", SERIES) if x in keys).rle_id())
        .to_series()
        .to_numpy()
    )
    frame = keys.drop("variable")[np.flatnonzero(np.diff(row, append=row[-1] + 1))]
    if len(names) > MAX_COLUMNS or len(names) * len(frame) > MAX_CELLS:
        raise InvalidInput(f"has too many variables ({len(names):,}); check --variable-column")
    if "label" in keys:
        frame = frame.with_columns(label=np.bincount(row, keys["label"].to_numpy()) > 0)
    wide = np.full((len(names), len(frame)), np.nan)
    wide[column, row] = cells.to_series().to_numpy()
    added = {name: pl.Series(numbers, nan_to_null=True) for name, numbers in zip(names, wide, strict=True)}
    for states in cells.get_columns()[1:]:
        for index in np.unique(column[(is_text := states.is_not_null().to_numpy())]):
            own = np.flatnonzero(is_text & (column == index))
            if not added[name := names[int(index)]].count():
                added[name] = states.clear(len(frame)).scatter(row[own], states[own])
    marked = [name for name, one in added.items() if labels.is_label(one.alias(name))]
    if label := labels.best(marked):
        frame = frame.with_columns(label=labels.read(added[label]))
    return frame.hstack(
        [one.alias(_variable_name(name)) for name, one in added.items() if name not in marked]
    )
