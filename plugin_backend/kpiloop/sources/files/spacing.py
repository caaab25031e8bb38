"""How a sheet's rows lie in time: their step, their periods, and the isolated ones."""

from dataclasses import replace

import numpy as np
import polars as pl

from kpiloop.domain.arrays import Flags, Ints
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR, MINUTE, SECOND, format_duration
from kpiloop.sources.files.options import FileOptions
from kpiloop.sources.files.sheet import Sheet

SIXTY = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)
USUAL_STEPS = (
    *(1, 2, 4, 5, 8, 10, 20, 25, 40, 50, 100, 125, 200, 250, 400, 500),
    *(unit * number for unit in (SECOND, MINUTE) for number in SIXTY),
    *(HOUR * number for number in (1, 2, 3, 4, 6, 8, 12, 24)),
)
MAX_SPARSITY = 10  # periods for each sample, in a segment that is kept whole
MAX_SHORT_GAP = 10_000  # empty periods
SAMPLE_ROWS = 200_000  # rows to judge spacing by


def ranked(names: pl.Series) -> pl.Series:
    """The names, each held as its place among the distinct ones in order."""
    return names.cast(pl.Enum(names.unique().cast(pl.String).sort()))


def _mode(numbers: Ints) -> tuple[int, float]:
    distinct, counts = np.unique(numbers, return_counts=True)
    return int(distinct[counts.argmax()]), float(counts.max() / len(numbers))


def _gaps(frame: pl.DataFrame) -> Ints:
    gap = pl.col("time").diff()
    gaps = frame.select(gap.filter(gap > 0, entity=pl.col("entity").shift())).to_series().to_numpy()
    return gaps[:: len(gaps) // SAMPLE_ROWS + 1]


def are_events(frame: pl.DataFrame) -> bool:
    """Whether the rows come at any time, and not once a period."""
    gaps = _gaps(frame)
    return len(gaps) > 0 and bool(np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.2) < 0.5)


def own_step(frame: pl.DataFrame) -> int | None:
    """The usual time between an entity's rows, made to divide a day."""
    if not len(gaps := _gaps(frame)):
        return None
    gap, share = _mode(gaps)
    if share > 0.5 and DAY % gap == 0:
        return gap
    typical = gap if share > 0.2 else np.median(gaps)
    return next((step for step in USUAL_STEPS if step >= 0.92 * typical), DAY)


def step_of(own: int | None, options: FileOptions) -> int | None:
    if options.step and own and own >= MAX_SPARSITY * options.step and not options.aggregates:
        key, remedy = ("the step", "set a longer one") if options.monitor else ("--step", "remove it")
        raise InvalidInput(f"{key} is too short for rows that are {format_duration(own)} apart; {remedy}")
    return options.step or own


def with_shared_step(sheets: list[Sheet], given: int | None) -> list[Sheet]:
    """An export of one file a period shows its step only between the files."""
    if all(sheet.own_step for sheet in sheets):
        return sheets
    rows = pl.concat(sheet.frame.select("entity", "time") for sheet in sheets)
    own = own_step(rows.unique().sort("entity", "time"))
    return [x if x.own_step else replace(x, step=given or own or HOUR, own_step=own) for x in sheets]


def periods(sheet: Sheet, monitor: Monitor | None) -> Ints:
    """The start of each row's period.

    Rows at the sheet's own step go to the nearest tick of their most common phase, so jitter leaves no
    holes. Finer rows, and a monitor's events, are gathered into periods that count from local midnight.
    """
    times, step = sheet.frame["time"].to_numpy(), sheet.step
    at_end = sheet.stamped_end or (monitor is not None and monitor.stamped == "end")
    if step > (sheet.own_step or step) or (monitor and are_events(sheet.frame)):
        local = Monitor.model_validate({"name": "file", "step": f"{step}ms", "timezone": sheet.timezone})
        return _floor(times - at_end, step, local.floor(0))
    offsets = times[:: len(times) // SAMPLE_ROWS + 1] % step
    phase, share = _mode(offsets)
    if share < 0.4:
        turn = np.angle(np.exp(2j * np.pi * offsets / step).mean()) / (2 * np.pi)
        phase = round(turn * 4) * step // 4
    return _floor(times + step // 2, step, phase) - at_end * (sheet.own_step or step)


def _floor(times: Ints, step: int, phase: int) -> Ints:
    return (times - phase) // step * step + phase  # several times quicker than a remainder


def split_points(times: Ints, step: int) -> Ints:
    """Where sorted times must be cut, at their longest gaps, so that no segment is nearly all empty."""
    excess = (times[-1] - times[0]) // step - MAX_SPARSITY * len(times) - MAX_SHORT_GAP
    if excess <= 0:
        return np.empty(0, np.int64)
    gaps = np.diff(times) // step
    longest = np.argsort(-gaps, kind="stable")
    return np.sort(longest[: np.searchsorted(np.cumsum(gaps[longest]), excess) + 1]) + 1


def isolated(times: pl.Series, step: int) -> Flags | None:
    """Rows at one or two times far from all others, as an unset clock gives; None if there are none."""
    moments = times.to_numpy()
    if np.ptp(moments) // step <= MAX_SHORT_GAP:
        return None
    distinct = times.unique().sort().to_numpy()
    segments = np.split(distinct, split_points(distinct, step))
    lone = [one for one in segments if len(one) <= 2]
    if not lone or sum(map(len, lone)) > len(distinct) / 10:
        return None
    return np.isin(moments, np.concatenate(lone))
