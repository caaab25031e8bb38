"""Telling series that report side by side from one series whose tags changed."""

import polars as pl

from kpiloop.domain.arrays import Flags, Ints


def overlapping(owners: Ints, series: Ints, periods: Ints, times: Ints) -> Flags:
    """The samples in the periods in which several series of one owner report side by side.

    They do if they share a time, or two periods in a row. A tag that changes, such as a software version,
    leaves two series in one period at most, and never at one time.
    """
    samples = pl.DataFrame({"owner": owners, "series": series, "period": periods, "time": times})
    shared = pl.col("shared")
    found = (
        samples.lazy()
        .group_by("owner", "period", "time")
        .agg(low=pl.min("series"), high=pl.max("series"))
        .group_by("owner", "period")
        .agg(shared=pl.min("low") < pl.max("high"), at_once=(pl.col("low") < pl.col("high")).any())
        .sort("owner", "period")
        .with_columns(
            found=pl.col("at_once") | (shared & (shared.shift(1) | shared.shift(-1)).over("owner")),
        )
    )
    joined = samples.lazy().join(found, on=["owner", "period"], how="left", maintain_order="left")
    return joined.select(pl.col("found").fill_null(False)).collect().to_series().to_numpy()
