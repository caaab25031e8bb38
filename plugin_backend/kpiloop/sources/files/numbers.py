"""Numbers as files write them: with either decimal mark, thousands separators and percent signs."""

from dataclasses import dataclass

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.sources.files.sheet import Mark, count, quoted

MISSING = (
    r"(?i)^(?:nil|null|none|nan|n/?a|n\.a\.?|\\n|/0|#.*|[-–—?/*.]*|missing|no ?data|-?inf(?:inity)?|<na>)$"  # noqa: RUF001
)
ORNAMENT = r"""['\u2019]|%$|^="|"$"""
EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # a thousand and something, or one and something
WRITTEN_WITH: dict[Mark, str] = {
    ".": r"^[-+]?(?:\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?(?:[eE][-+]?\d+)?$",
    ",": r"^[-+]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?(?:[eE][-+]?\d+)?$",
}


@dataclass(frozen=True)
class Numbers:
    columns: dict[str, pl.Series]  # those that hold numbers, as Float64 with null for missing
    unreadable: list[str]  # in words: their cells that are neither a number nor a usual word for none
    decimal_comma: bool


def parse(frame: pl.DataFrame, decimal: Mark | None, separator: str | None) -> Numbers:
    """A cell such as 1,234 follows the option, else the rest of its column, else the rest of the file."""
    plain = frame.select(pl.all().cast(pl.Float64, strict=False))
    doubtful = decimal == "," or (decimal is None and separator == ";")
    texts = [one for one in frame if one.dtype == pl.String]
    odd = {
        one.name: one.filter(plain[one.name].is_null()).drop_nulls()
        for one in texts
        if plain[one.name].null_count() > one.null_count()
    }
    unreadable = {}
    for name, cells in list(odd.items()):
        bare = _bare(cells)
        known = ~cells.str.strip_chars().str.contains(MISSING)
        readable = known & (bare.str.contains(WRITTEN_WITH["."]) | bare.str.contains(WRITTEN_WITH[","]))
        unreadable[name] = cells.filter(known & ~readable)
        if len(unreadable[name]) > plain[name].count() + readable.sum():
            plain = plain.drop(name)
            del odd[name], unreadable[name]
        elif not readable.any():
            del odd[name]
        elif decimal is None and bare.filter(readable).str.contains(",", literal=True).any():
            doubtful = True

    bares = {one.name: _bare(one) for one in texts if one.name in odd or (doubtful and one.name in plain)}
    marks = {name: _marks(cells) if doubtful else {"."} for name, cells in bares.items()}
    in_file = set().union(*marks.values())
    columns = plain.to_dict()
    for name, cells in bares.items():
        mark = {decimal} if decimal else marks[name] or in_file
        if len(mark) != 1 and len(either := cells.filter(cells.str.contains(EITHER))):
            if separator == ";" or either.str.contains(",", literal=True).any():
                raise InvalidInput(
                    f"{quoted(either[0])} in {quoted(name)} could hold a decimal mark or a thousands "
                    "separator; pass --decimal . or --decimal ,"
                )
            mark = {"."}
        first, second = (",", ".") if mark == {","} else (".", ",")
        columns[name] = _read(cells, first).fill_null(_read(cells, second))  # type: ignore[arg-type]
    finite = pl.DataFrame(columns).select(pl.when(pl.all().is_finite()).then(pl.all()))
    lost = [
        f"{count(len(cells), 'cell')} of {quoted(name)} such as {quoted(cells[0])}"
        for name, cells in unreadable.items()
        if len(cells)
    ]
    if len(lost) > 3:
        lost[3:] = [f"cells of {count(len(lost) - 3, 'more column')}"]
    return Numbers(finite.to_dict(), lost, decimal == "," or in_file == {","})


def _bare(cells: pl.Series) -> pl.Series:
    bare = cells.str.normalize("NFKC").str.replace_all(r"\s", "").str.replace_all(ORNAMENT, "")
    bare = bare.str.replace("\u2212", "-", literal=True)
    return bare.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-$1$2")


def _marks(cells: pl.Series) -> set[str]:
    """The decimal marks shown by cells that can be read in only one way."""
    point, comma = (cells.str.contains(pattern) for pattern in WRITTEN_WITH.values())
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _read(cells: pl.Series, mark: Mark) -> pl.Series:
    digits = cells.str.replace_all("." if mark == "," else ",", "", literal=True)
    numbers = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return pl.select(pl.when(cells.str.contains(WRITTEN_WITH[mark])).then(numbers)).to_series()
