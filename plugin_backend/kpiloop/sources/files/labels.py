"""A file's own marks on its anomalous samples. They are never read as a variable."""

import re

import polars as pl

from kpiloop.domain.words import words

LABEL = re.compile(
    r"(?:is ?|has |true |normal )?(?:anomal(?:y|ies|ous)|abnormal|outlier|attack|change ?point|ground ?truth)"
    r"(?: label| flag| gt)?|is (?:fault|failure|incident)|(?:\w+ )?labels?|gt|class"
)
YES = ("true", "yes", "y", "t", "anomaly", "anomalous", "abnormal", "outlier", "attack")
BINARY = {*YES, "false", "no", "n", "f", "normal", "", "0", "1", "-1", "0.0", "1.0", "-1.0", "0,0", "1,0"}


def is_label(cells: pl.Series) -> bool:
    """Under a heading such as `anomaly`, a score or a count is a variable like any other."""
    return cells.name.lower() == "label" or (
        bool(LABEL.fullmatch(words(cells.name)))
        and cells.cast(pl.String).str.strip_chars().str.to_lowercase().is_in(BINARY).not_().sum()
        <= len(cells) / 20
    )


def best(names: list[str]) -> str | None:
    """A change point marks only the edge of an anomaly."""
    return min(names, key=lambda x: (x.lower() != "label", "anomal" not in x.lower()), default=None)


def read(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric():
        marks = cells.cast(pl.Float64).fill_nan(None)
        # Tools disagree on which of 1 and -1 is the anomaly. It is the rarer one.
        normal = marks.drop_nulls().mode().max() if set(marks.drop_nulls().unique()) == {-1, 1} else 0
        return (marks != normal).fill_null(False)
    text = cells.cast(pl.String).str.strip_chars().str.to_lowercase()
    marks = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return read(marks) | text.is_in(YES).fill_null(False)
