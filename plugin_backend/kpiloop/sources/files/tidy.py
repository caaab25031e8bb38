"""A file's cells made into a sheet: one row for each entity and time."""

from pathlib import Path

import numpy as np
import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import HOUR, format_duration
from kpiloop.domain.words import counted
from kpiloop.sources.files import columns, numbers, rows, spacing, times
from kpiloop.sources.files.formats import MAX_CELLS, MAX_COLUMNS, Cells, literal
from kpiloop.sources.files.sheet import KEYS, NAMELESS, FileOptions, NotATable, Sheet, listed, quoted

YES = ("true", "yes", "y", "t", "anomaly", "anomalous", "abnormal")


def tidy(path: Path, name: str, cells: Cells, options: FileOptions) -> Sheet:
    """`name` is the entity's, unless a column names them."""
    written, time_columns = columns.time_of(cells.frame, options.time_column)
    roles = columns.roles(cells.frame, time_columns, options)
    skipped: list[str] = []

    keys = pl.DataFrame({"entity": _entities(cells.frame, roles.entity, name)})
    if roles.variable:
        keys = keys.with_columns(variable=_text(cells.frame[roles.variable]))
    clock = times.parse(written, options)
    keys = keys.with_columns(time=times.to_utc(clock, keys.get_columns(), options.timezone))
    valid = rows.valid(cells, keys, written, skipped)
    if roles.group:
        keys = keys.with_columns(group=_text(cells.frame[roles.group]))
    if roles.label:
        keys = keys.with_columns(label=_labels(cells.frame[roles.label]))
    rest = cells.frame.select(roles.rest)
    if not valid.all():
        keys, rest = keys.filter(valid), rest.filter(valid)

    measures = [roles.value] if roles.value else [one.name for one in rest if not columns.is_identifier(one)]
    parsed = numbers.parse(rest.select(measures), options.decimal, cells.separator)
    if not any(one.count() for one in parsed.columns.values()):
        raise NotATable(f"has no column of numbers among {listed(columns.shown(cells.frame.columns))}")
    values = pl.DataFrame({_variable_name(one): column for one, column in parsed.columns.items()})
    others = [one for one in columns.shown(roles.rest) if one not in parsed.columns]
    if others:
        skipped.append(f"{listed(others)} (text or IDs)")
    skipped += parsed.unreadable

    kept = rows.deduplicated(keys, values, rest.select(others), options, skipped)
    if kept is not None:
        keys, values = keys.rechunk()[kept], values.rechunk()[kept]  # several times quicker in one piece
    frame = _widened(keys, values.to_series()) if roles.variable else keys.hstack(values)
    step = spacing.step_of(frame, options.step)
    if step and (isolated := spacing.isolated(frame["time"], step)) is not None:
        skipped.append(f"{counted(int(isolated.sum()), 'row')} with a date far from the others")
        frame = frame.filter(~isolated)

    frame = frame.select(*(key for key in KEYS if key in frame), pl.exclude(KEYS))
    how = [
        cells.how + (", decimal commas" if parsed.decimal_comma else ""),
        f"time from {listed(columns.shown(time_columns)) or 'a column with no heading'}"
        + clock.described(options.timezone)
        + (f", every {format_duration(step)}" if step else ""),
        *_contents(frame, roles),
        *([f"skipped {', '.join(skipped)}"] if skipped else []),
    ]
    tag = "/".join(roles.entity) or "entity"
    return Sheet(path, frame, step or HOUR, "; ".join(how), tag, roles.group, options.timezone, clock.order)


def _contents(frame: pl.DataFrame, roles: columns.Roles) -> list[str]:
    entities = f"{counted(frame['entity'].n_unique(), 'entity')} from {listed(roles.entity)}"
    variables = counted(len(set(frame.columns) - set(KEYS)), "variable")
    variables += f" from {quoted(roles.variable)}" if roles.variable else ""
    return [*([entities] if roles.entity else []), variables, counted(len(frame), "row")]


def _variable_name(name: str) -> str:
    return f"{name} (2)" if name in KEYS else literal(name)


def _text(cells: pl.Series) -> pl.Series:
    """Names that look the same made the same. There are few, so each is tidied once."""
    cells = cells.cast(pl.String)
    names = cells.unique().drop_nulls()
    tidied = names.str.replace_all("\N{NO-BREAK SPACE}", " ").str.normalize("NFC").str.strip_chars()
    tidied = tidied.replace("", None)
    return cells if tidied.equals(names) else cells.replace(names, tidied)


def _labels(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric():
        return (cells.cast(pl.Float64).fill_nan(0) != 0).fill_null(False)
    text = _text(cells).str.to_lowercase()
    marks = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return _labels(marks) | text.is_in(YES).fill_null(False)


def _entities(frame: pl.DataFrame, names: list[str], otherwise: str) -> pl.Series:
    if len(names) < 2:
        return _text(frame[names[0]]) if names else pl.repeat(otherwise, len(frame), eager=True)
    parts = [_text(frame[one]).str.replace_many(["%", "/"], ["%25", "%2F"]) for one in names]
    return pl.select(pl.concat_str(parts, separator="/")).to_series()


def _widened(keys: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    """A long file's rows, which are in order of entity and time, as one column for each variable."""
    names = keys["variable"].unique().sort()
    row = keys.select(pl.struct("entity", "time").rle_id()).to_series().alias(NAMELESS)
    frame = keys.group_by(row, maintain_order=True).agg(
        pl.exclude("variable", "label").last(), pl.col("^label$").any()
    )
    if len(names) > MAX_COLUMNS or len(names) * len(frame) > MAX_CELLS:
        raise InvalidInput(f"has too many variables ({len(names):,}); check --variable-column")
    wide = np.full((len(names), len(frame)), np.nan)
    wide[spacing.ranks(keys["variable"]), row.to_numpy()] = values.to_numpy()
    added = [
        _labels(pl.Series("label", column))
        if name.lower() == "label"
        else pl.Series(_variable_name(name), column, nan_to_null=True)
        for name, column in zip(names, wide, strict=True)
    ]
    return frame.drop(NAMELESS).with_columns(**{one.name: one for one in added})
