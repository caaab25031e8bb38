"""Keeping the raw samples around each verdict, so that it teaches even after InfluxDB has dropped them.

This follows the verdict, and never holds it up: the source may be slow or down.
"""

from dataclasses import replace

import numpy as np

from kpiloop.domain.grid import Grid
from kpiloop.domain.traces import Series, Traces
from kpiloop.loop.detect import columns
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.detect.history import history, locate, scores_of
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.store import incidents, verdicts
from kpiloop.store.blobs import pack_grids, pack_traces, unpack_grids
from kpiloop.store.verdicts import Verdict

BATCH = 100  # verdicts
MEMBERS = 3
CONTEXT_VALUES = 20_000  # for each member
LONGEST, LEAST_MARGIN, WIDEST_MARGIN = 1000, 12, 120  # steps


def gather(scorer: Scorer, keep_samples: bool) -> None:
    """For new verdicts, and for all of them after the detector has changed."""
    while not scorer.stopping.is_set():
        with scorer.store.read() as db:
            layout = scorer.models.current(db).layout
            lacking = verdicts.lacking_evidence(db, scorer.name, layout, BATCH)
        for verdict, context, traced in lacking:
            _gather(scorer, verdict, context, layout, verdict.kind == "added" or not traced, keep_samples)
        if len(lacking) < BATCH:  # chasing the verdicts that came meanwhile could hold up an update for ever
            return


def _gather(
    scorer: Scorer, verdict: Verdict, context: bytes | None, layout: str, score: bool, keep: bool
) -> None:
    """A verdict that froze its traces teaches by those, so its samples need no `score`."""
    step, kept = scorer.monitor.step, unpack_grids(context) if context else []
    members = [member for member in verdict.frozen if (score or keep) and member.cause == "deviation"]
    if scorer.monitor.kind == "telemetry":
        members = [member._replace(variable="") for member in members]
    else:  # a verdict from when the monitor was of the other kind names no variable
        members = [member for member in members if member.variable]
    grids, around = [], []
    for index, member in enumerate(list({member.series: member for member in members}.values())[:MEMBERS]):
        entity, feed = locate(scorer, member.entity)
        start = min(member.start, verdict.start or member.start)
        end = min(max(member.end, verdict.end or member.end) + step, start + LONGEST * step)
        margin = min(max(end - start, LEAST_MARGIN * step), WIDEST_MARGIN * step)
        # Nothing later than the expert could see.
        grid = history(
            scorer, feed, entity, member.variable, start - margin, min(end + margin, verdict.at + feed.offset)
        )
        if index < len(kept) and _fits(kept[index], grid) and _known(kept[index]) > _known(grid):
            grid = replace(kept[index], entities=[entity])
        grids.append(grid.between(grid.end - CONTEXT_VALUES // len(grid.variables) * step, grid.end))
        if score and grid.length and len(trace := _trace(scorer, feed, grid, member.series, start - margin)):
            around.append(trace)
    with scorer.store.write(durable=False) as db:
        context = context or (pack_grids(grids) if keep and any(map(_known, grids)) else None)
        verdicts.save_evidence(
            db, verdict, layout, context, pack_traces(Traces.join(around)) if around else None
        )
        if verdict.kind != "added":
            return
        _, incident = incidents.get(db, verdict.incident)
        # An added anomaly had no means until now.
        for anomaly, trace in zip(incident.present, around, strict=False):
            inside = trace.keep((anomaly.start <= trace.times) & (trace.times <= anomaly.end))
            if anomaly.observed is None and anomaly.variable and len(inside):
                anomaly.expected, anomaly.observed = (
                    float(inside.mean(inside.column(x))[0]) for x in ("expected", "observed")
                )
                incident.summarise()
                incidents.save(db, scorer.name, [incident], [anomaly])


def _fits(kept: Grid, wanted: Grid) -> bool:
    return (kept.step, kept.variables) == (wanted.step, wanted.variables)


def _known(grid: Grid) -> int:
    return int((~np.isnan(grid.values)).sum())


def _trace(scorer: Scorer, feed: Feed, grid: Grid, series: Series, since: int) -> Traces:
    scores = scores_of(scorer, feed, grid)
    (time,) = np.nonzero(~np.isnan(scores.score[0, :, 0]) & (grid.times >= since))
    if not len(time):
        return Traces.join([])
    rows = columns.gather(grid.values, scores, time)
    rows[:, columns.PEERS] = np.nan  # unknown, as one entity was scored alone
    return Traces([series], np.array([0, len(time)]), grid.times[time], columns.names(scorer.detector), rows)
