"""Counts, values and names as people read them."""

import re


def counted(count: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith(("ty", "ly")) else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def figure(value: float, spelt_out_below: float = 1e9) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < spelt_out_below else f"{value:.4g}"


def some(names: list[str], most: int = 20) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest or "none"


def words(name: str) -> str:
    """`eNodeBId` and `cell_id` as lower-case words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=Id$)", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))
