"""Numbers as files write them: with either decimal mark, thousands separators and percent signs."""

from dataclasses import dataclass

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.words import counted
from kpiloop.sources.files.errors import quoted
from kpiloop.sources.files.options import Mark

MISSING = (
    r"(?i)^(?:nil|null|none|undefined|nan|n/?a|n\.a\.?|\\n|/0|#.*"
    r"|[-–—?/*.]*|missing|no ?data|-?inf(?:inity)?|<na>)$"  # noqa: RUF001
)
FORMATTING = r"""['\u2019\p{Sc}]|%$|^="|"$"""
AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # a thousand and something, or one and something
WRITTEN_WITH: dict[Mark, str] = {
    ".": r"^[-+]?(?:\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?(?:[eE][-+]?\d+)?$",
    ",": r"^[-+]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?(?:[eE][-+]?\d+)?$",
}


@dataclass(frozen=True)
class Numbers:
    columns: dict[str, pl.Series]  # those that hold numbers, as Float64 with null for missing
    unreadable: list[str]  # in words: their cells that are neither a number nor a usual word for none
    decimal_comma: bool


@dataclass(frozen=True)
class _Column:
    numbers: pl.Series
    unreadable: pl.Series
    marks: set[Mark]  # the decimal marks that it shows
    ambiguous: pl.Series | None = None  # its cells, if they must be read again once the decimal mark is known


def parse(frame: pl.DataFrame, decimal: Mark | None, separator: str | None) -> Numbers:
    """A cell such as 1,234 follows the option, else the rest of its column, else the rest of the file."""
    found = {cells.name: column for cells in frame if (column := _first_reading(cells, decimal))}
    in_file = {decimal} if decimal else {mark for column in found.values() for mark in column.marks}
    if not decimal and any(column.ambiguous is not None for column in found.values()):
        typed = (cells.head(1000) for cells in frame if cells.dtype.is_float())
        in_file = in_file.union(*(_marks(one.filter(one % 1 != 0).cast(pl.String)) for one in typed))
    numbers = pl.DataFrame(
        {
            name: column.numbers
            if column.ambiguous is None
            else _resolved(column.ambiguous, in_file if decimal else column.marks or in_file, separator)
            for name, column in found.items()
        }
    )
    lost = [
        f"{counted(len(column.unreadable), 'cell')} of {quoted(name)} such as {quoted(column.unreadable[0])}"
        for name, column in found.items()
        if len(column.unreadable)
    ]
    if len(lost) > 3:
        lost[3:] = [f"cells of {counted(len(lost) - 3, 'more column')}"]
    finite = numbers.select(pl.when(pl.all().is_finite()).then(pl.all()))
    return Numbers(finite.to_dict(), lost, in_file == {","})


def _first_reading(cells: pl.Series, decimal: Mark | None) -> _Column | None:
    """None for a column of text. Patterns are slow, so they see only what a plain reading leaves over."""
    if cells.dtype != pl.String:
        return _Column(cells.cast(pl.Float64), cells.clear(), set())
    used = {mark for mark in WRITTEN_WITH if cells.str.contains(mark, literal=True).any()}
    marks = {decimal} if decimal else _marks(cells.head(1000))
    clear = len(used) < 2 and used <= marks
    pointed = cells.str.replace(",", ".", literal=True) if clear and "," in used else cells
    numbers = pointed.cast(pl.Float64, strict=False)

    odd = cells.filter(numbers.is_null()).drop_nulls()
    distinct = odd.unique()
    distinct = distinct.filter(~distinct.str.strip_chars().str.contains(MISSING))
    bare = _unformatted(distinct)
    readable = bare.str.contains("|".join(WRITTEN_WITH.values())) & ~bare.str.contains(
        "^[eE]"
    )  # E1 is a name
    formatted, unreadable = (
        odd.filter(odd.is_in(distinct.filter(one).implode())) for one in (readable, ~readable)
    )
    if len(unreadable) > numbers.count() + len(formatted):
        return None
    if clear and formatted.is_empty():
        return _Column(numbers, unreadable, marks)
    plain = _unformatted(cells)
    return _Column(numbers, unreadable, _marks(plain), plain)


def _resolved(cells: pl.Series, marks: set[Mark], separator: str | None) -> pl.Series:
    if len(marks) != 1:
        # Where commas part the columns, or a spreadsheet holds numbers, a point is a decimal point.
        either = cells.filter(cells.str.contains(AMBIGUOUS) & (cells.str.contains(",") | (separator == ";")))
        if len(either):
            raise InvalidInput(
                f"{quoted(either[0])} in {quoted(cells.name)} can be a decimal or a number of thousands; "
                "give the decimal mark with --decimal . or --decimal ,"
            )
    point, comma = _read(cells, "."), _read(cells, ",")
    return comma.fill_null(point) if marks == {","} else point.fill_null(comma)


def _unformatted(cells: pl.Series) -> pl.Series:
    plain = cells.str.normalize("NFKC").str.replace_all(r"\s", "").str.replace_all(FORMATTING, "")
    plain = plain.str.replace("\u2212", "-", literal=True)
    return plain.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-$1$2")


def _marks(cells: pl.Series) -> set[Mark]:
    """The decimal marks shown by cells that can be read in only one way."""
    fits = {mark: cells.str.contains(pattern) for mark, pattern in WRITTEN_WITH.items()}
    unclear = fits["."] & fits[","]
    return {mark for mark, fit in fits.items() if (fit & ~unclear).any()}


def _read(cells: pl.Series, mark: Mark) -> pl.Series:
    digits = cells.str.replace_all("." if mark == "," else ",", "", literal=True)
    numbers = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return pl.select(pl.when(cells.str.contains(WRITTEN_WITH[mark])).then(numbers)).to_series()
