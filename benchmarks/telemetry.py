"""IMS and MMS on real servers and real flights, through the replay, and their speed.

    python -m benchmarks.telemetry DATA [--peers] [--seeds N]

DATA is a folder that holds telemetry/asd, telemetry/smd and telemetry/alfa-uav.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from statistics import fmean
from time import process_time

import numpy as np

from kpiloop import detectors
from kpiloop.detectors.contract import Samples, State
from kpiloop.domain.arrays import Flags, Floats
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR, SECOND, format_duration
from kpiloop.evaluation.metrics import Quality
from kpiloop.evaluation.replay import Labelled, replay
from kpiloop.sources import files

WARMUPS = {"asd": 30 * DAY, "smd": 17 * DAY}
BUDGET = 10
VARIANTS = {"retrain": "false", "distance": "nearest", "persistence": "2"}
# The class, its options, and whether values are standardised on the warm-up. These sets come scaled
# to 0..1 by their whole range, which a live monitor cannot know.
PEERS: dict[str, tuple[str, dict[str, int], bool]] = {
    "IForest": ("IForest", {"random_state": 0}, False),
    "KNN, standardised": ("KNN", {}, True),
    "KNN, as scaled by the authors": ("KNN", {}, False),
}
CUTS = 1 - np.geomspace(
    0.3, 1e-4, 200
)  # the quantiles of its scores among which a peer's threshold is chosen


def load(folder: Path) -> list[Labelled]:
    """One for each entity, from its first sample to its last."""
    found = []
    for table in files.grids(files.read([folder], files.FileOptions())):
        assert table.labels is not None, f"{folder} has no labels"
        for row, entity in enumerate(table.grid.entities):
            first, last = np.flatnonzero(~np.isnan(table.grid.values[row]).all(axis=1))[[0, -1]].tolist()
            part = np.s_[row : row + 1, first : last + 1]
            start = table.grid.start + first * table.grid.step
            grid = replace(table.grid, entities=[entity], start=start, values=table.grid.values[part])
            found.append(Labelled(grid, table.labels[part]))
    return found


def together(data: Sequence[Labelled]) -> Labelled:
    """Entities that start at the same time, on one grid."""
    length = max(grid.length for grid, _ in data)
    values = np.full((len(data), length, len(data[0].grid.variables)), np.nan, np.float32)
    labels = np.zeros(values.shape[:2], bool)
    for row, (grid, own) in enumerate(data):
        values[row, : grid.length], labels[row, : grid.length] = grid.values[0], own[0]
    return Labelled(
        replace(data[0].grid, entities=[grid.entities[0] for grid, _ in data], values=values), labels
    )


def monitor_of(grid: Grid, **settings: object) -> Monitor:
    keys = {"name": "benchmark", "kind": "telemetry", "step": format_duration(grid.step)}
    return Monitor.model_validate(keys | settings)


def hindsight(peer: str, data: Sequence[Labelled], warmup: int) -> tuple[Quality, float]:
    """A PyOD model for each entity, at the one threshold that the labels show to be best; and its speed."""
    name, options, standardised = PEERS[peer]
    scored: list[tuple[Floats, Flags]] = []
    seconds = 0.0
    for grid, labels in data:
        values, cut = grid.values[0], warmup // grid.step
        if standardised:
            deviation = values[:cut].std(axis=0)
            values = (values - values[:cut].mean(axis=0)) / np.where(deviation > 1e-6, deviation, 1)
        model = getattr(import_module(f"pyod.models.{name.lower()}"), name)(**options).fit(values[:cut])
        began = process_time()
        scored.append((model.decision_function(values[cut:]), labels[0, cut:]))
        seconds += process_time() - began
    pooled = np.concatenate([scores for scores, _ in scored])
    tried = (
        Quality.total(Quality.of(scores > line, labels) for scores, labels in scored)
        for line in np.quantile(pooled, CUTS)
    )
    return max(tried, key=lambda quality: quality.composite_f1), len(pooled) / seconds


def speeds(grid: Grid, warmup: int) -> dict[str, float]:
    """Vectors a second of CPU after the warm-up: the best of three."""
    monitor = monitor_of(grid, detector={"name": "ims", "training": format_duration(warmup)})
    detector, cut = detectors.build(monitor, grid.variables), warmup // grid.step + 1
    thresholds = np.tile(np.array(detector.thresholds, np.float32), (len(grid.entities), 1, 1))

    def speed(state: State, part: slice) -> float:
        values = np.ascontiguousarray(grid.values[:, part])
        samples = Samples(
            values, np.zeros(values.shape, np.uint8), monitor.calendar.clock(grid.times[part], grid.step)
        )
        began = process_time()
        scores = detector.score(state, samples, thresholds)
        return int((scores.score >= 0).sum()) / (process_time() - began)

    trained = detector.fresh(len(grid.entities))
    speed(trained, slice(cut))
    starts: dict[str, Callable[[], State]] = {
        "IMS + MMS, scoring": lambda: detector.rewound(trained),
        "IMS + MMS, scoring and training again daily": lambda: {
            key: one.copy() for key, one in trained.items()
        },
    }
    return {name: max(speed(start(), slice(cut, None)) for _ in range(3)) for name, start in starts.items()}


def flights(data: Sequence[Labelled], without: str | None) -> Quality:
    """Faulty flights are judged against all nominal ones, and each nominal one against the others."""
    variables = [name for name in data[0].grid.variables if name != without]
    columns = [data[0].grid.variables.index(name) for name in variables]
    named = {
        grid.entities[0].name: Labelled(
            replace(grid, variables=tuple(variables), values=grid.values[..., columns]), labels
        )
        for grid, labels in data
    }
    nominal = [name for name, flight in named.items() if not flight.labels.any()]

    def judge(judged: Sequence[str]) -> Iterator[Quality]:
        training = [name for name in nominal if name not in judged]
        monitor = monitor_of(data[0].grid, runs=True, nominal_runs=training)
        result = replay(monitor, [named[name] for name in (*training, *judged)], warmup=0, budget=0)
        return map(result.quality, judged)

    groups = [[name for name in named if name not in nominal], *([name] for name in nominal)]
    return Quality.total(quality for group in groups for quality in judge(group))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(
        *(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)),
        "",
        sep="\n",
        flush=True,
    )


def print_servers(name: str, data: Sequence[Labelled], seeds: int, peers: bool) -> None:
    whole, warmup = together(data), WARMUPS[name]
    monitor, rates = monitor_of(whole.grid), speeds(whole.grid, warmup)
    rows = {
        "IMS + MMS alone": [replay(monitor, [whole], warmup, 0).quality()],
        f"{BUDGET} actions a day": [
            replay(monitor, [whole], warmup, BUDGET, seed).quality() for seed in range(seeds)
        ],
    }
    for option, value in VARIANTS.items():
        variant = monitor_of(whole.grid, detector={"name": "ims", option: value})
        rows[f"Alone, {option}: {value}"] = [replay(variant, [whole], warmup, 0).quality()]
    for peer in PEERS if peers else ():
        quality, rates[f"PyOD {peer}, scoring"] = hindsight(peer, data, warmup)
        rows[f"PyOD {peer}, hindsight"] = [quality]
    columns: dict[str, Callable[[Quality], float]] = {
        "Composite F1": lambda quality: quality.composite_f1,
        "Sample F1": lambda quality: quality.sample_f1,
        "Event recall": lambda quality: quality.event_recall,
        "False alarms": lambda quality: quality.false_alarms,
        "Median delay, samples": lambda quality: quality.median_delay or 0,
    }
    print_table(
        [name, *columns],
        [
            [row, *(f"{fmean(map(read, found)):.3g}" for read in columns.values())]
            for row, found in rows.items()
        ],
    )
    print_table([name, "Vectors a second of CPU"], [[row, f"{rate:,.0f}"] for row, rate in rates.items()])


def print_flights(data: Sequence[Labelled]) -> None:
    rows, step = [], data[0].grid.step
    for row, without in ("All variables", None), ("Without throttle", "throttle"):
        quality = flights(data, without)
        hours = (quality.false_positives + quality.true_negatives) * step / HOUR
        rows.append(
            [
                row,
                f"{len(quality.delays)} of {quality.events}",
                f"{(quality.median_delay or 0) * step / SECOND:.1f} s",
                f"{quality.false_alarms} in {hours * 60:.0f} min",
                f"{quality.false_positive_rate:.1%}",
            ]
        )
    print_table(["alfa-uav", "Faults found", "Median delay", "False alarms", "Normal flight in alarm"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", action="store_true", help="run PyOD's IForest and KNN too, which is slow")
    parser.add_argument(
        "--seeds", type=int, default=3, help="replays with learning, of which the mean is shown"
    )
    arguments = parser.parse_args()
    for name in WARMUPS:
        print_servers(
            name, load(arguments.data / "telemetry" / name), max(arguments.seeds, 1), arguments.peers
        )
    print_flights(load(arguments.data / "telemetry" / "alfa-uav"))


if __name__ == "__main__":
    main()
