"""Reading a day of simulated 15-minute counters in each format, up to the grid, in CPU time.

python -m benchmarks.formats [ELEMENTS]
"""

import sys
import time
from collections.abc import Iterator
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.measure import peak_memory, report
from kpiloop.domain.time import MINUTE, iso
from kpiloop.sources.files import FileOptions, grids, read

START, STEP, PERIODS, CELLS = 1_767_571_200_000, 15 * MINUTE, 96, 3
COUNTERS = [f"pmCounter{number}" for number in range(20)]
ISO = "%Y-%m-%dT%H:%M:%SZ"
XML = """<?xml version="1.0" encoding="UTF-8"?>
<measCollecFile xmlns="http://www.3gpp.org/ftp/specs/archive/32_series/32.435#measCollec">
<fileHeader fileFormatVersion="32.435 V10.0"><fileSender/><measCollec beginTime="{start}"/></fileHeader>
<measData><managedElement localDn="{element}"/>
<measInfo><granPeriod duration="PT900S" endTime="{end}"/>
{types}
{values}
</measInfo></measData>
<fileFooter><measCollec endTime="{end}"/></fileFooter></measCollecFile>
"""


def simulated(elements: int) -> pl.DataFrame:
    period, element, cell = np.indices((PERIODS, elements, CELLS)).reshape(3, -1)
    counts = np.random.default_rng(0).poisson(900, (len(cell), len(COUNTERS)))
    return pl.DataFrame(counts, COUNTERS, orient="row").select(
        pl.Series("time", START + period * STEP).cast(pl.Datetime("ms")),
        ("site" + pl.Series("site", element).cast(pl.String)).alias("site"),
        ("cell" + pl.Series("cell", element * CELLS + cell).cast(pl.String)).alias("cell"),
        pl.all(),
    )


def write_3gpp(frame: pl.DataFrame, folder: Path) -> None:
    """A file for each element and period, in the positional form."""
    types = "".join(f'<measType p="{p}">{name}</measType>' for p, name in enumerate(COUNTERS, 1))
    results = pl.concat_str(pl.format(f'<r p="{p}">{{}}</r>', name) for p, name in enumerate(COUNTERS, 1))
    value = pl.format('<measValue measObjLdn="{}">{}</measValue>', "cell", results)
    files = frame.group_by(pl.col("time").dt.epoch("ms"), "site").agg(value.str.join("\n").alias("values"))
    folder.mkdir()
    for at, element, values in files.iter_rows():
        text = XML.format(start=iso(at), end=iso(at + STEP), element=element, types=types, values=values)
        (folder / f"{at}_{element}.xml").write_text(text, "utf-8")


def written(frame: pl.DataFrame, folder: Path) -> Iterator[tuple[str, Path]]:
    frame.write_csv(path := folder / "plain.csv", datetime_format=ISO)
    yield "CSV", path
    count = pl.col(COUNTERS)
    units = pl.when(count < 900).then(count.cast(pl.String) + " kb/s")
    frame.with_columns(units.otherwise((count / 1000).cast(pl.String) + " Mb/s")).write_csv(
        path := folder / "units.csv", datetime_format=ISO
    )
    yield "CSV with units", path
    fields = pl.concat_str((pl.format(f"{name}={{}}i", name) for name in COUNTERS), separator=",")
    line = pl.format("lte,cell={},site={} {} {}", "cell", "site", fields, pl.col("time").dt.epoch("ns"))
    frame.select(line).write_csv(path := folder / "points.lp", include_header=False, quote_style="never")
    yield "Line protocol", path
    long = frame.unpivot(index=["time", "site", "cell"], variable_name="_field", value_name="_value")
    long.select(pl.lit(None).alias(""), result=None, table=0, _time="time").hstack(
        long.drop("time")
    ).write_csv(path := folder / "flux.csv", datetime_format=ISO)
    yield "Annotated CSV", path
    write_3gpp(frame, path := folder / "3gpp")
    yield f"3GPP, {len(frame) // CELLS:,} files", path


def measured(path: Path) -> tuple[float, float, int]:
    """CPU time, peak memory and the number of values."""
    began = time.process_time()
    (table,) = grids(read([path], FileOptions(entity_column=None if path.is_dir() else "cell")))
    return time.process_time() - began, peak_memory(), table.grid.values.size


if __name__ == "__main__":
    frame = simulated(int(sys.argv[1]) if sys.argv[1:] else 1000)
    with TemporaryDirectory() as folder:
        for name, path in written(frame, Path(folder)):
            size = sum(one.stat().st_size for one in (path.iterdir() if path.is_dir() else [path])) / 1e6
            with get_context("spawn").Pool(1) as fresh:  # so that the peak is this format's own
                took, memory, values = fresh.apply(measured, [path])
            assert values == len(frame) * len(COUNTERS)
            report(name, f"{size:.0f} MB in {took:.1f} s, {size / took:.0f} MB/s, {memory:.1f} GB")
