"""Which of a file's rows are samples. What is left out is added to `skipped`, for the note."""

import numpy as np
import polars as pl
import polars.selectors as cs

from kpiloop.domain.arrays import Flags, Ints
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.words import counted
from kpiloop.sources.files import columns
from kpiloop.sources.files.errors import NotATable, SeveralEntities, quoted
from kpiloop.sources.files.formats.cells import EXTRA_FIELDS, LINE, Cells
from kpiloop.sources.files.options import FileOptions
from kpiloop.sources.files.sheet import SERIES
from kpiloop.sources.files.spacing import are_events, ranked

MAX_BAD_SHARE = 1 / 20  # of a file's rows; more means that the file is read wrongly
MIN_DOUBLED = 10  # times


def valid(cells: Cells, keys: pl.DataFrame, written: pl.Series, skipped: list[str]) -> pl.Series:
    """The rows with a time and a name. A few without are footers; many are a mistake."""
    known = keys.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    if EXTRA_FIELDS in cells.frame and cells.frame[EXTRA_FIELDS].count():
        too_long = (known & (cells.frame[EXTRA_FIELDS].str.strip_chars() != "")).arg_true()
        if len(too_long):
            raise InvalidInput(
                f"line {cells.line(too_long[0])} has more fields than the header; "
                f"put quotation marks around values that hold {cells.separator!r}"
            )
    if len(known) and known.all():
        return known
    lost = (~known).arg_true()
    has_text = pl.any_horizontal(pl.all().cast(pl.String).str.strip_chars() != "")
    lost = lost.filter(cells.frame.drop(LINE, strict=False)[lost].select(has_text).to_series())
    # Totals and repeated headers have words where the time should be.
    is_text = written[lost].cast(pl.String).str.contains(r"^\s*[^\d\s]").fill_null(False)
    invalid = lost.filter(~is_text) if len(lost) < known.sum() else lost
    if len(invalid) > max(3, MAX_BAD_SHARE * (len(known) - len(lost))) or (len(invalid) and not known.any()):
        row = invalid[0]
        problem = "no " + next(
            one.name for one in keys.select("time", pl.exclude("time")) if one[row] is None
        )
        if problem == "no time" and written[row] is not None:
            problem = (
                f"the time {quoted(written[row])}, which is not valid; check --time-column and --timezone"
            )
        raise InvalidInput(
            f"{counted(len(invalid), 'row')} cannot be read: line {cells.line(row)} has {problem}"
        )
    if not known.any():
        raise NotATable("has no rows under its header")
    if len(lost):
        first = cells.line(lost[0])
        skipped.append(f"{counted(len(lost), 'row')} with no valid time or name (from line {first})")
    return known


def deduplicated(
    keys: pl.DataFrame, values: pl.DataFrame, others: pl.DataFrame, options: FileOptions, skipped: list[str]
) -> Ints | None:
    """The rows to keep, by entity and time and with the last of each repeat; None for all as they stand."""
    any_value = values.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    filled = (any_value | keys["label"] if "label" in keys else any_value).to_numpy()
    times, identity = keys["time"].to_numpy(), _identity(keys)
    # An empty row among the samples shows their step. One outside them is a dated footer.
    within = filled if filled.all() else (times >= times[filled].min()) & (times <= times[filled].max())
    if within.all() and (identity[1:] > identity[:-1]).all():
        return None
    rows: Ints = np.argsort(identity * 2 + filled, kind="stable")
    if not within.all():
        rows = rows[within[rows]]
        skipped.append(f"{counted(len(within) - len(rows), 'row')} with no values")
    last = np.append(np.diff(identity[rows]) > 0, True)
    if repeats := len(rows) - int(last.sum()):
        doubled = repeats >= MIN_DOUBLED and _is_doubled(keys["entity"][rows], last, values[rows])
        if doubled or repeats >= max(2, MAX_BAD_SHARE * len(rows)):
            rest = [one[rows] for one in others]
            _refuse_mixed(pl.Series(identity[rows]), repeats, doubled, values[rows], rest, options)
        skipped.append(f"{counted(repeats, 'repeated row')} (the last is kept)")
        rows = rows.compress(last)
    return rows


def series(keys: pl.DataFrame, tags: pl.DataFrame) -> pl.Series:
    """For rows that a monitor aggregates: a number that repeats at one time only where a row is corrected."""
    tags = tags.select(one.name for one in tags if one.n_unique() <= len(one) / 2)
    number = tags.hash_rows() // 2 if tags.width else pl.zeros(len(keys), pl.UInt64, eager=True)
    if not are_events(keys.select("entity", "time").sort("entity", "time")):
        return number
    same = [name for name in ("entity", "time", "variable") if name in keys]
    earlier = pl.int_range(pl.len(), dtype=pl.UInt64).over(*same, SERIES)  # two calls may share a second
    return number + keys.with_columns(number.alias(SERIES)).select(earlier).to_series()


def _identity(keys: pl.DataFrame) -> Ints:
    """A number for each row that sorts by entity, time and variable, and is the same only for repeats."""
    identity, times = _ranks(keys["entity"]), keys["time"].to_numpy()
    variable = _ranks(keys["variable"]) if "variable" in keys else np.zeros(1, np.int64)
    if SERIES in keys:
        nth = keys.select(pl.col(SERIES).rank("dense").over("entity", "time")).to_series().to_numpy()
        variable = nth.astype(np.int64) * (variable.max() + 1) + variable
    if (int(identity.max()) + 1) * (int(np.ptp(times)) + 1) * (int(variable.max()) + 1) >= 1 << 61:
        times = np.unique(times, return_inverse=True)[1]
    for part in (times, variable):  # in place, as a long file has a row for each value
        identity *= np.ptp(part) + 1
        identity += part
        identity -= part.min()
    return identity


def _ranks(names: pl.Series) -> Ints:
    return ranked(names).to_physical().to_numpy().astype(np.int64)


def _is_doubled(entity: pl.Series, last: Flags, values: pl.DataFrame) -> bool:
    """Whether some entity has other values too at nearly all of its times: two cells with one name."""
    hashes = values.hash_rows().to_numpy()
    # Zeros are what an export holds before its period is counted.
    has_value = values.select(pl.any_horizontal(False, cs.float().fill_null(0) != 0)).to_series().to_numpy()
    differs = ~last & has_value & (hashes != np.roll(hashes, -1))
    counts = pl.DataFrame({"entity": entity, "times": last, "differs": differs}).group_by("entity").sum()
    return bool(((counts["differs"] >= MIN_DOUBLED) & (counts["differs"] > 0.8 * counts["times"])).any())


def _refuse_mixed(
    identity: pl.Series,
    repeats: int,
    doubled: bool,
    values: pl.DataFrame,
    others: list[pl.Series],
    options: FileOptions,
) -> None:
    """Times that repeat because the rows are of different things are not corrections of one another."""
    total = len(identity)

    def separated(*cells: pl.Series) -> int:
        parts = {str(index): one for index, one in enumerate((identity, *cells))}
        return pl.DataFrame(parts).n_unique() - (total - repeats)

    likely = {one.name: separated(one) for one in others if 1 < one.n_unique() <= total / 2}
    if repeats > total / 3:  # numbers may name them too
        most = identity.unique_counts().max()
        likely |= {
            one.name: repeats for one in values if one.n_unique() == most and separated(one) == repeats
        }
    names = [name for name in likely if likely[name] >= repeats / 2]
    names = names or [name for name in likely if doubled and likely[name] and columns.names_entity(name)]
    names.sort(key=lambda name: (-likely[name], not columns.names_entity(name), "name" not in name.lower()))
    if not names and not doubled and separated(*values) <= total * 0.6:
        return
    raise SeveralEntities(
        f"{repeats:,} of {total:,} rows repeat a time, so the file seems to hold several cells or hosts; "
        "name their column with --entity-column"
        + (f": likely {' or '.join(map(quoted, names[:5]))}" if names else "")
        + (" (separate several columns with commas)" if options.entity_column else "")
        + (
            "; if it names variables, use --variable-column and --value-column"
            if values.width == 1 and not options.variable_column
            else ""
        ),
        names[0] if names else None,
    )
