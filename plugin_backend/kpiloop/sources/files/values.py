"""A table's variables: which of its columns hold measurements, and what they hold."""

from dataclasses import dataclass

import polars as pl

from kpiloop.sources.files import columns, entities, numbers, units
from kpiloop.sources.files.errors import listed, quoted
from kpiloop.sources.files.options import FileOptions
from kpiloop.sources.files.sheet import TEXT

BOOLEANS = {"true": 1.0, "false": 0.0}
MAX_LISTED_UNITS = 5


@dataclass(frozen=True)
class Values:
    keys: pl.DataFrame
    frame: pl.DataFrame  # the variables; in a long file the numbers, and then any text that a monitor names
    others: pl.DataFrame  # text and IDs, which may show that the rows are of several entities
    text_fields: list[str]  # of a long file, that are left out
    decimal_comma: bool
    units: list[str]  # in words, like the next
    skipped: list[str]


def read(
    keys: pl.DataFrame, rest: pl.DataFrame, roles: columns.Roles, options: FileOptions, separator: str | None
) -> Values:
    excluded = [
        name for name in columns.shown(rest.columns) if options.excludes(name) and name != roles.value
    ]
    rest, text, skipped = rest.drop(excluded), [], list[str]()
    if roles.value:
        names = keys["variable"].unique().sort().to_list()
        excluded += filter(options.excludes, names)
        if TEXT in rest and rest[TEXT].count():
            strings = set(keys["variable"].filter(rest[TEXT].is_not_null()).unique())
            text = sorted(
                strings - options.fields - set(keys["variable"].filter(rest[roles.value].is_not_null()))
            )
        if excluded or text:
            wanted = ~keys["variable"].is_in([*excluded, *text])
            keys, rest = keys.filter(wanted), rest.filter(wanted)
        measures = [roles.value]
    elif roles.tags is not None:
        measures = [one.name for one in rest if one.dtype.is_float() and one.count()]
    else:
        rest = columns.without_clocks(rest, keys, options.fields, skipped)
        measures = [one.name for one in rest if one.name in options.fields or not columns.is_identifier(one)]

    split = {name: one for name in measures if (one := _without_units(rest[name], keys, roles, options))}
    written = rest.select(measures).with_columns(one.numbers.alias(name) for name, one in split.items())
    parsed = numbers.parse(written, options.decimal, separator)
    found = {
        name: one * split[name].factors if name in split else one for name, one in parsed.columns.items()
    }
    found = {name: one.round_sig_figs(15) if name in split else one for name, one in found.items()}
    found |= {name: _states(rest[name]) for name in measures if name in options.fields and name not in found}
    if TEXT in rest and rest[TEXT].count() and roles.value:
        found = {
            roles.value: found.get(roles.value, rest[TEXT].cast(pl.Float64, strict=False)),
            TEXT: rest[TEXT],
        }

    others = [one for one in columns.shown(rest.columns) if one not in found]
    what = "text or IDs" if roles.tags is None or roles.value else "empty, lists or IDs"
    skipped += [f"{listed([*others, *text])} ({what})"] if others or text else []
    skipped += [f"{listed(excluded)} (excluded)"] if excluded else []
    converted = [f"{quoted(name)} in {one.unit}" for name, one in split.items() if one.unit and name in found]
    in_units = (
        [", ".join(converted[:MAX_LISTED_UNITS]) + " ..." * (len(converted) > MAX_LISTED_UNITS)]
        if converted
        else []
    )
    return Values(
        keys,
        pl.DataFrame(found),
        rest.select(others),
        text,
        parsed.decimal_comma,
        in_units,
        skipped + parsed.unreadable,
    )


def _without_units(
    cells: pl.Series, keys: pl.DataFrame, roles: columns.Roles, options: FileOptions
) -> units.Split | None:
    def split(name: str, part: pl.Series) -> units.Split | None:
        return units.split(part, options.monitor.variable(name).unit if options.monitor else "")

    if cells.dtype != pl.String:
        return None
    odd = cells.filter(cells.cast(pl.Float64, strict=False).is_null()).drop_nulls().head(1000).unique()
    if not odd.str.strip_chars().str.extract(units.WITH_UNIT, 2).count():
        return None
    if not roles.value:
        return split(cells.name, cells)
    # Each variable of a long file has a unit of its own.
    plain, factors = cells.clone(), pl.ones(len(cells), eager=True)
    for name, rows in keys.with_row_index().group_by("variable").agg("index").iter_rows():
        if one := split(name, cells[rows]):
            plain, factors = plain.scatter(rows, one.numbers), factors.scatter(rows, one.factors)
    return units.Split(plain, factors, "")


def _states(cells: pl.Series) -> pl.Series:
    """A column of text that a monitor names. True and false are numbers."""
    text = entities.text(cells)
    flags = text.str.to_lowercase().replace_strict(BOOLEANS, default=None)
    return flags if flags.count() == text.count() else text
