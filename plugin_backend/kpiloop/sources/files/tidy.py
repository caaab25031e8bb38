"""A file's cells made into a sheet: one row for each entity and time."""

from pathlib import Path

import numpy as np
import polars as pl

from kpiloop.domain.arrays import Ints
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import format_duration
from kpiloop.sources.files import columns, numbers, spacing, times
from kpiloop.sources.files.formats import BEYOND, MOST_CELLS, MOST_COLUMNS, NAMELESS, Cells, literal
from kpiloop.sources.files.sheet import KEYS, FileOptions, NotATable, Sheet, count, listed, quoted

YES = ("true", "yes", "y", "t", "anomaly", "anomalous", "abnormal")


def tidy(path: Path, name: str, cells: Cells, options: FileOptions) -> Sheet:
    """`name` is the entity's, unless a column names them."""
    frame, skipped = cells.frame, list[str]()
    written, time_columns = columns.time_of(frame, options.time_column)
    entity_columns = _entity_columns(frame, options.entity_column)
    group = columns.find(frame, options.group_column, "--group-column") if options.group_column else None
    label = next((one for one in frame.columns if one.lower() == "label"), None)
    rest = frame.drop(*time_columns, *entity_columns, *filter(None, (group, label)))
    long = _long_columns(rest, options)

    keys = pl.DataFrame({"entity": _entities(frame, entity_columns, name)})
    if long:
        keys = keys.with_columns(variable=_text(frame[long[0]]))
    read = times.parse(written, options)
    keys = keys.with_columns(time=times.to_utc(read, keys.get_columns(), options.timezone))
    usable = _usable(cells, keys, written, skipped)
    if group:
        keys = keys.with_columns(group=_text(frame[group]))
    if label and label not in (*entity_columns, group):
        keys = keys.with_columns(label=_labels(frame[label]))
    if not usable.all():
        keys, rest = keys.filter(usable), rest.filter(usable)

    measured = [long[1]] if long else [one.name for one in rest if not columns.is_identifier(one)]
    parsed = numbers.parse(rest.select(measured), options.decimal, cells.separator)
    values = pl.DataFrame({_variable_name(one): it for one, it in parsed.columns.items()})
    filled = values.select(pl.any_horizontal(pl.all().is_not_null())).to_series() if values.width else None
    if filled is None or not filled.any():
        raise NotATable(f"has no column of numbers among {listed(columns.shown(frame.columns))}")
    others = [one for one in columns.shown(rest.columns) if one not in (*parsed.columns, *(long or ()))]
    if others:
        skipped.append(f"{listed(others)} (not numbers, or identifiers)")
    for column, unreadable in list(parsed.unreadable.items())[:3]:
        skipped.append(
            f"{count(len(unreadable), 'cell')} of {quoted(column)} such as {quoted(unreadable[0])}"
        )

    kept = _kept(keys, filled, values, rest.select(others), options, skipped)
    if kept is not None:
        keys, values = keys[kept], values[kept]
    frame = _widened(keys, values.to_series()) if long else keys.hstack(values)
    step = spacing.step_of(frame, options.step)
    strays = spacing.strays(frame["time"], step)
    if strays is not None:
        skipped.append(f"{count(int(strays.sum()), 'row')} dated far from all the rest")
        frame = frame.filter(~strays)

    variables = [one for one in frame.columns if one not in KEYS]
    clock = [
        read.how,
        options.timezone
        if pl.Series([read.local] if isinstance(read.local, bool) else read.local).any()
        else "",
    ]
    how = [
        cells.how + (", decimal commas" if parsed.decimal_comma else ""),
        f"time from {listed(columns.shown(time_columns)) or 'a nameless column'}"
        + (f" ({', '.join(filter(None, clock))})" if any(clock) else "")
        + f", every {format_duration(step)}",
        f"{count(frame['entity'].n_unique(), 'entity')} from {listed(entity_columns)}"
        if entity_columns
        else "",
        count(len(variables), "variable") + (f" from {quoted(long[0])}" if long else ""),
        count(len(frame), "row"),
        f"skipped {', '.join(skipped)}" if skipped else "",
    ]
    frame = frame.select(one for one in (*KEYS, *variables) if one in frame)
    note, tag = "; ".join(filter(None, how)), "/".join(entity_columns) or "entity"
    return Sheet(path, frame, step, note, tag, group, options.timezone, read.order)


def _variable_name(name: str) -> str:
    return f"{name} (2)" if name in KEYS else literal(name)


def _text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.strip_chars().replace("", None)


def _labels(cells: pl.Series) -> pl.Series:
    text = _text(cells).str.to_lowercase()
    marked = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(0) != 0
    return marked.fill_null(text.is_in(YES)).fill_null(False)


def _entity_columns(frame: pl.DataFrame, given: str | None) -> list[str]:
    if given is None:
        return ["entity"] if "entity" in frame else []
    return [
        columns.find(frame, one, "--entity-column")
        for one in ([given] if given in frame else given.split(","))
    ]


def _entities(frame: pl.DataFrame, names: list[str], otherwise: str) -> pl.Series:
    if len(names) < 2:
        return _text(frame[names[0]]) if names else pl.repeat(otherwise, len(frame), eager=True)
    parts = [_text(frame[one]).str.replace_many(["%", "/"], ["%25", "%2F"]) for one in names]
    return pl.select(pl.concat_str(parts, separator="/")).to_series()


def _long_columns(frame: pl.DataFrame, options: FileOptions) -> tuple[str, str] | None:
    """The column that names each row's variable and the one with its value, if the file is long."""
    variable, value = (
        columns.find(frame, given, option) if given else columns.named_like(frame, pattern)
        for given, option, pattern in (
            (options.variable_column, "--variable-column", columns.VARIABLE),
            (options.value_column, "--value-column", columns.VALUE),
        )
    )
    if variable and value:
        named = (
            options.variable_column or frame[variable].head(100).cast(pl.Float64, strict=False).has_nulls()
        )
        return (variable, value) if named or columns.is_identifier(frame[variable]) else None
    if options.variable_column or options.value_column:
        raise InvalidInput("a long file needs both --variable-column and --value-column")
    return None


def _usable(cells: Cells, keys: pl.DataFrame, written: pl.Series, skipped: list[str]) -> pl.Series:
    """The rows that say when and what they are. A few that do not are footers; many are a mistake."""
    usable = keys.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    if BEYOND in cells.frame and cells.frame[BEYOND].count():
        too_long = (usable & _text(cells.frame[BEYOND]).is_not_null()).arg_true()
        if len(too_long):
            raise InvalidInput(
                f"line {cells.first_line + too_long[0]} has more fields than the header; "
                f"put quotation marks around values that hold {cells.separator!r}"
            )
    rows = (~usable).arg_true()
    if rows.is_empty():
        return usable
    lost = cells.frame[rows].select(pl.all().cast(pl.String).str.strip_chars())
    rows = rows.filter(lost.select(pl.any_horizontal(pl.all() != "").fill_null(False)).to_series())
    # Totals and repeated headers have words where the time should be, and footers come last.
    wordy = written[rows].cast(pl.String).str.contains(r"^\D*[^\d\s]\D*$").fill_null(False)
    within = rows.filter(~wordy & (rows < usable.arg_true().max())) if usable.any() else rows
    if not usable.any() or len(within) > max(2, usable.sum() / 20):
        if within.is_empty():
            raise NotATable("has no rows under its header")
        row = within[0]
        missing = next(one.name for one in keys.select("time", pl.exclude("time")) if one[row] is None)
        problem = f"no {missing}"
        if missing == "time" and written[row] is not None:
            problem = (
                f"the time {quoted(written[row])}, which cannot be read; check --time-column and --timezone"
            )
        raise InvalidInput(
            f"{count(len(within), 'row')} cannot be placed: line {cells.first_line + row} has {problem}"
        )
    if len(rows):
        skipped.append(
            f"{count(len(rows), 'row')} with no valid time or name (from line {cells.first_line + rows[0]})"
        )
    return usable


def _kept(
    keys: pl.DataFrame,
    filled: pl.Series,
    values: pl.DataFrame,
    others: pl.DataFrame,
    options: FileOptions,
    skipped: list[str],
) -> Ints | None:
    """The rows to keep, by entity and time and with the last of each repeat; None for all as they stand."""
    identity = spacing.ranks(keys["entity"]).astype(np.int64)
    for part in ("time", "variable"):
        if part in keys:
            ranks = spacing.ranks(keys[part]) if part == "variable" else keys[part].to_numpy()
            size = int(ranks.max() - ranks.min()) + 1
            if size * (int(identity.max()) + 1) >= 1 << 62:
                identity = np.unique(identity, return_inverse=True)[1]
                ranks, size = np.unique(ranks, return_inverse=True)[1], len(ranks)
            identity = identity * size + (ranks - ranks.min())
    wanted = (filled | keys["label"] if "label" in keys else filled).to_numpy()
    if wanted.all() and (np.diff(identity) > 0).all():
        return None
    rows = np.flatnonzero(wanted)
    if len(rows) < len(wanted):
        skipped.append(f"{count(len(wanted) - len(rows), 'row')} with no values")
    rows = rows[
        pl.Series(identity[rows])
        .to_frame("key")
        .select(pl.arg_sort_by("key", maintain_order=True))
        .to_series()
        .to_numpy()
    ]
    last = np.append(np.diff(identity[rows]) > 0, True)
    if repeats := len(rows) - int(last.sum()):
        _refuse_mixed_entities(
            pl.Series(identity[rows]),
            repeats,
            values[rows],
            others[rows] if others.width else others,
            options,
        )
        skipped.append(f"{count(repeats, 'repeated row')} (the last is kept)")
    return rows[last]


def _refuse_mixed_entities(
    identity: pl.Series, repeats: int, values: pl.DataFrame, others: pl.DataFrame, options: FileOptions
) -> None:
    """Times that repeat because the rows are of different things are not corrections of one another."""
    rows = len(identity)
    if repeats < max(2, rows / 20):
        return

    def told_apart(*cells: pl.Series) -> int:
        parts = {str(index): one for index, one in enumerate((identity, *cells))}
        return pl.DataFrame(parts).n_unique() - (rows - repeats)

    likely = {one.name: told_apart(one) for one in others if 1 < one.n_unique() <= rows / 2}
    if repeats > rows / 3:
        most = identity.unique_counts().max()
        likely |= {
            one.name: repeats for one in values if one.n_unique() == most and told_apart(one) == repeats
        }
    names = sorted((name for name in likely if likely[name] >= repeats / 2), key=lambda name: -likely[name])
    if not names and told_apart(*values) <= rows * 0.6:
        return
    each = "an entity's" if options.entity_column else "the"
    raise InvalidInput(
        f"{each} times repeat in {repeats:,} of {rows:,} rows, as if it held more entities; name the column "
        "that tells them apart with --entity-column"
        + (f": likely {listed(names, 5)}" if names else "")
        + (" (or several, with commas between)" if options.entity_column else "")
        + ("; if it names variables, use --variable-column and --value-column" if values.width == 1 else "")
    )


def _widened(keys: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    """A long file's rows, which are in order of entity and time, as one column for each variable."""
    names = keys["variable"].unique().sort()
    row = keys.select(pl.struct("entity", "time").rle_id()).to_series()
    frame = keys.group_by(row.alias(NAMELESS), maintain_order=True).agg(
        pl.exclude("variable", "label").last(), pl.col("^label$").any()
    )
    if len(names) > MOST_COLUMNS or len(names) * len(frame) > MOST_CELLS:
        raise InvalidInput(f"its {len(names):,} variables are too many; check --variable-column")
    wide = np.full((len(names), len(frame)), np.nan)
    wide[spacing.ranks(keys["variable"]), row.to_numpy()] = values.to_numpy()
    for name, numbers_ in zip(names, wide, strict=True):
        column = pl.Series(numbers_, nan_to_null=True)
        if name.lower() == "label":
            frame = frame.with_columns(label=_labels(column))
        else:
            frame = frame.with_columns(column.alias(_variable_name(name)))
    return frame.drop(NAMELESS)
