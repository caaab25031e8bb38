"""The telemetry detectors on real servers, a real rig and real flights, through the replay.

    python -m benchmarks.telemetry DATA [--half tuning|unseen|both] [--ablate] [--peers]

DATA holds telemetry/asd, smd, skab and alfa-uav. The halves are those of benchmarks.quality.
"""

import argparse
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.quality import HALVES, SETS
from kpiloop.detectors.telemetry import fitting, residuals
from kpiloop.domain.arrays import Flags, Floats
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import SECOND, format_duration
from kpiloop.evaluation.metrics import Quality
from kpiloop.evaluation.replay import Labelled, replay
from kpiloop.sources import files

WARMUPS = {"asd": SETS["asd"][1], "smd": SETS["smd"][1], "skab": 400 * SECOND}
NEVER = 1e9
# The constants that switch each part of the default detector off.
PARTS: dict[str, tuple[str, float]] = {
    "sudden changes": ("calm", NEVER),
    "offsets": ("offset", NEVER),
    "relations": ("relation", NEVER),
    "frozen values": ("FROZEN_SCORE", 1 / NEVER),
    "the time of day": ("DAILY", NEVER**2),
    "the changes lately": ("lately", NEVER),
    "the way back from a jump": ("jump", NEVER),
    "commanded steps": ("command", NEVER),
    "wider scales for what wanders": ("wander", 0),
    "the least scale of an offset": ("least", 0),
    "holding an alarm": ("hold", 1),
    "the end when values are back": ("back", -NEVER),
    "the end as a change of level": ("patience", NEVER),
}
# The class, its options, and whether values are standardised on the warm-up. These sets come scaled
# to 0..1 by their whole range, which a live monitor cannot know.
PEERS: dict[str, tuple[str, dict[str, int], bool]] = {
    "IForest": ("IForest", {"random_state": 0}, False),
    "KNN, standardised": ("KNN", {}, True),
    "KNN, as scaled by the authors": ("KNN", {}, False),
}
CUTS = 1 - np.geomspace(0.3, 1e-4, 200)  # the quantiles of its scores among which a peer's threshold lies


def load(folder: Path) -> list[Labelled]:
    """One for each file, from its first sample to its last."""
    found = []
    for path in sorted(folder.glob("*.csv*")):
        (table,) = files.grids(files.read([path], files.FileOptions()))
        assert table.labels is not None, f"{path} has no labels"
        found.append(Labelled(table.grid, table.labels))
    return found


def monitor_of(data: Sequence[Labelled], detector: str, **settings: object) -> Monitor:
    keys = {"name": "benchmark", "kind": "telemetry", "step": format_duration(data[0].grid.step)}
    return Monitor.model_validate(keys | {"detector": detector} | settings)


def hindsight(peer: str, data: Sequence[Labelled], warmup: int) -> Quality:
    """A PyOD model for each entity, at the one threshold that the labels show to be best."""
    name, options, standardised = PEERS[peer]
    scored: list[tuple[Floats, Flags]] = []
    for grid, labels in data:
        values, cut = grid.values[0], warmup // grid.step
        if standardised:
            deviation = values[:cut].std(axis=0)
            values = (values - values[:cut].mean(axis=0)) / np.where(deviation > 1e-6, deviation, 1)
        model = getattr(import_module(f"pyod.models.{name.lower()}"), name)(**options).fit(values[:cut])
        scored.append((model.decision_function(values[cut:]), labels[0, cut:]))
    pooled = np.concatenate([scores for scores, _ in scored])
    tried = (
        Quality.total(Quality.of(scores > line, labels) for scores, labels in scored)
        for line in np.quantile(pooled, CUTS)
    )
    return max(tried, key=lambda quality: quality.composite_f1)


def flights(data: Sequence[Labelled], half: slice, detector: str, without: str | None = None) -> Quality:
    """Faulty flights are judged against all nominal ones, and each nominal one against the others."""
    variables = tuple(name for name in data[0].grid.variables if name != without)
    columns = [data[0].grid.variables.index(name) for name in variables]
    named = {
        grid.entities[0].name: Labelled(
            replace(grid, variables=variables, values=grid.values[..., columns]), labels
        )
        for grid, labels in data
    }
    nominal, wanted = [name for name, flight in named.items() if not flight.labels.any()], list(named)[half]
    found: list[Quality] = []
    for judged in [name for name in wanted if name not in nominal], *([x] for x in wanted if x in nominal):
        training = [name for name in nominal if name not in judged]
        monitor = monitor_of(data, detector, runs=True, nominal_runs=training)
        found += map(replay(monitor, [named[name] for name in (*training, *judged)], 0, 0).quality, judged)
    return Quality.total(found)


def switched(name: str, value: float) -> AbstractContextManager[object]:
    if name in residuals.TUNING._fields:
        return patch.object(residuals, "TUNING", residuals.TUNING._replace(**{name: value}))
    return patch.object(residuals if hasattr(residuals, name) else fitting, name, value)


def of_servers(quality: Quality) -> str:
    return f"{quality.composite_f1:.2f} / {quality.event_f1:.2f} / {quality.false_alarms}"


def of_flights(quality: Quality) -> str:
    return f"{len(quality.delays)} of {quality.events} / {quality.false_alarms}"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def measure(title: str, sets: Mapping[str, list[Labelled]], half: slice, detector: str = "residual") -> None:
    """With no verdicts; benchmarks.quality gives the servers' figures with them."""
    asd, smd, rig = (
        replay(monitor_of(sets[name], detector), sets[name][half], warmup, 0).quality()
        for name, warmup in WARMUPS.items()
    )
    flown = flights(sets["alfa-uav"], half, detector)
    delay = (flown.median_delay or 0) * sets["alfa-uav"][0].grid.step / SECOND
    print_row(
        title,
        *map(of_servers, (asd, smd)),
        f"{rig.sample_f1:.2f} / {rig.false_positive_rate:.0%}",
        f"{of_flights(flown)} / {delay:.1f} s",
        of_flights(flights(sets["alfa-uav"], half, detector, "throttle")),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=HALVES, default="tuning")
    parser.add_argument("--ablate", action="store_true", help="leave each part of the default out in turn")
    parser.add_argument("--peers", action="store_true", help="run PyOD's IForest and KNN too, which is slow")
    given = parser.parse_args()
    sets, half = {x: load(given.data / "telemetry" / x) for x in (*WARMUPS, "alfa-uav")}, HALVES[given.half]
    print("Servers: composite F1 / event F1 / false alarms. The rig: sample F1 / normal samples alerted.")
    print("Flights: faults found / false alarms / median delay.\n")
    print_row("", *sets, "without throttle")
    for detector in "residual", "ims":
        measure(detector, sets, half, detector)
    for peer in PEERS if given.peers else ():
        print_row(peer, *(of_servers(hindsight(peer, sets[x][half], WARMUPS[x])) for x in ("asd", "smd")))
    for part, change in PARTS.items() if given.ablate else ():
        with switched(*change):
            measure(f"without {part}", sets, half)


if __name__ == "__main__":
    main()
