"""Parquet."""

import io

import polars as pl
import polars.selectors as cs

from kpiloop.sources.files.errors import check_limit
from kpiloop.sources.files.formats.cells import MAX_CELLS, Cells, column_names


def load(content: bytes) -> Cells:
    scan = pl.scan_parquet(io.BytesIO(content))
    check_limit(scan.select(pl.len()).collect().item() * len(scan.collect_schema()), MAX_CELLS, "cells")
    frame = scan.select(~(cs.nested() | cs.binary() | cs.duration())).collect()
    frame.columns = column_names(frame.columns)
    return Cells(frame.with_columns((~(cs.numeric() | cs.datetime())).cast(pl.String)), "Parquet")
