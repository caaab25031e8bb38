"""Values with units, as Grafana formats them: `42 ms`, `1.5 s`, `870 kb/s`, `1.2 Mil`."""

import re
from collections import Counter
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

WITH_UNIT = (
    r"^([-+\u2212]?\p{Sc}?\d(?:[\d.,'\u00a0\u202f]*\d)?(?:[eE][-+]?\d+)?)"
    r"(\s*[\p{L}°][\p{L}°²³/ ]{0,20})?$"
)
WORDS = {"K": 1e3, "k": 1e3, "M": 1e6, "Mil": 1e6, "Bil": 1e9, "Tri": 1e12, "Quadr": 1e15}
SPACED = {"G": 1e9, "T": 1e12}  # `4G` is no number
LETTERS = {"K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}  # joined to the number, as in `1.2M req/s`


class Unit(NamedTuple):
    base: str  # with no prefix; any time is in ms. So every file gives the same numbers.
    factor: float


class Split(NamedTuple):
    numbers: pl.Series  # as text; a cell in some other unit is left as it was
    factors: pl.Series
    unit: str


@cache
def _registry() -> Any:
    import pint  # slow to load, and few files need it

    registry: Any = pint.UnitRegistry()
    registry.define("packet = [packet] = p")
    return registry


@lru_cache(1000)
def parse(suffix: str) -> Unit | None:
    """None where it is no unit, as in `4G` or `12a`."""
    first, _, rest = suffix.strip().partition(" ")
    joined = not suffix[:1].isspace()
    if scale := (LETTERS if joined and rest else WORDS if joined else WORDS | SPACED).get(first):
        inner = parse(" " + rest.strip()) or Unit("", 1)
        return Unit(inner.base, inner.factor * scale)
    if not first:
        return Unit("", 1)
    name, slash, per = re.sub(r"(?<=[bBp])ps$", "/s", first).partition("/")
    spelt = re.sub(r"^K(?=[^i])", "k", re.sub(r"^((?:[kKMGTPE]i?)?)b$", r"\1bit", name))
    readings = [] if rest else _registry().parse_unit_name(spelt)
    if not readings or (joined and len(first) < 2 and first != "s"):
        return None if joined and not first.startswith("°") else Unit(suffix.strip(), 1)
    prefix, base, _ = min(readings, key=lambda one: bool(one[0]))  # min is no milli-inch
    if not slash and _registry().get_dimensionality(base) == {"[time]": 1}:
        return Unit("ms", _factor(prefix + base, "ms"))
    return Unit(_registry().get_symbol(base) + slash + per, _factor(prefix + base, base) if prefix else 1)


def _factor(unit: str, base: str) -> float:
    try:
        return float(f"{_registry().convert(1, unit, base):.15g}")
    except (TypeError, ValueError, AttributeError):  # pint's errors, as for a prefix on °C
        return 1


def split(cells: pl.Series, wanted: str = "") -> Split | None:
    """Numbers and their factors, to the `wanted` unit if it fits. None if the column has no units."""
    # Formatted values have few digits, so there are few distinct ones, and each is read once.
    distinct = cells.unique().drop_nulls()
    places, written = cells.cast(pl.Enum(distinct)).to_physical(), distinct.str.strip_chars()
    number, suffix = written.str.extract_groups(WITH_UNIT).struct.unnest()
    suffix = suffix.fill_null("").set(number.is_null(), None)
    zeros = (number.str.contains(r"^0([.,]0*)?$") & (suffix == "")).fill_null(False)  # the same in any unit
    uses = pl.DataFrame({"suffix": suffix, "count": np.bincount(places.drop_nulls())}).filter(~zeros)
    counts = uses.drop_nulls().group_by("suffix").sum().sort("count", "suffix", descending=True)[:100].rows()
    units = {one: unit for one, _ in counts if (unit := parse(one))}
    totals = Counter[str]()
    for one, count in counts:
        if one in units:
            totals[units[one].base] += count
    base = max(totals, key=totals.__getitem__, default="")
    factors = {one: float(unit.factor) for one, unit in units.items() if unit.base == base}
    if not any(factors):
        return None
    target = parse(" " + wanted) if wanted else None
    name, divisor = (wanted, target.factor) if target and target.base == base else (base, 1)
    scale = suffix.replace_strict(factors, default=None, return_dtype=pl.Float64).set(zeros, 1)
    # A number with no unit among others that have one could be in any.
    other = (written + " ?").zip_with(suffix.eq_missing(""), written)
    numbers = number.zip_with(scale.is_not_null(), other)
    return Split(numbers.gather(places), (scale / divisor).gather(places), name)
