"""Quality in replay, on entities and sets that the settings were not chosen on.

    python -m benchmarks.quality DATA [--half tuning|unseen|both] [--quick] [--only SET ...] [--vary N=V ...]

Each set's entities are sorted by name and dealt into two halves. Make every choice on the tuning half,
and look at the unseen half only at the end.

`--vary kpiloop.learning.guard.WINDOW=50` replays again with that constant changed; join several with `;`.
Each set is then also scored with the variant that did best on the other sets. A name with no dot is a
constant of the default KPI detector, such as `gain=2.2`. Numba's kernels do not see other changed constants.
"""

import argparse
from ast import literal_eval
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from statistics import fmean
from time import process_time
from typing import NamedTuple
from unittest.mock import patch

from kpiloop.cli.files import read_monitors
from kpiloop.cli.options import MonitorOptions
from kpiloop.detectors.kpi.robust_state import Tuning
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, WEEK
from kpiloop.evaluation.metrics import Quality
from kpiloop.evaluation.replay import Labelled, replay
from kpiloop.sources.files import FileOptions

SETS = {  # kind and warm-up
    "huawei-core-kpi": ("kpi", WEEK),
    "microsoft-cloud": ("kpi", WEEK),
    "aiops2018": ("kpi", WEEK),
    "wsd": ("kpi", WEEK),
    "asd": ("telemetry", 30 * DAY),
    "smd": ("telemetry", 17 * DAY),
}
HALVES = {"tuning": slice(0, None, 2), "unseen": slice(1, None, 2), "both": slice(None)}
QUICK_SAMPLES = 60_000  # of each entity
ALONE, DEFAULT = "No verdicts", "10 actions a day"


class Figures(NamedTuple):
    composite_f1: float
    event_f1: float
    sample_f1: float
    event_recall: float
    false_alarms: float
    median_delay: float

    @classmethod
    def mean(cls, runs: Sequence["Quality | Figures"]) -> "Figures":
        return cls(*(fmean(getattr(run, name) or 0 for run in runs) for name in cls._fields))

    def row(self, title: str) -> str:
        return "{:48.48} {:9.3f} {:8.3f} {:9.3f} {:7.3f} {:7.0f} {:6.1f}".format(title, *self)


def heading(title: str) -> str:
    return f"\n{title:48} composite event F1 sample F1  recall   false  delay"


def load(data: Path, name: str, half: str = "both", quick: bool = False) -> tuple[Monitor, list[Labelled]]:
    kind = SETS[name][0]
    paths = sorted((data / kind / name).glob("*.csv*"))[HALVES[half]]
    ((monitor, tables),) = read_monitors(paths, FileOptions(), True, MonitorOptions(kind=kind), on_time=False)
    most = QUICK_SAMPLES if quick else max(table.grid.length for table in tables)
    return monitor, [
        Labelled(
            one.grid.between(one.grid.start, min(one.grid.start + most * one.grid.step, one.grid.end)),
            one.labels[:, :most],
        )
        for one in tables
    ]


def changed(constant: str, value: str) -> AbstractContextManager[object]:
    if "." in constant:
        return patch(constant, literal_eval(value))
    tuning = Tuning.at
    return patch.object(Tuning, "at", lambda step: tuning(step)._replace(**{constant: literal_eval(value)}))


def measure(data: Path, name: str, given: argparse.Namespace) -> dict[str, Figures]:
    monitor, labelled = load(data, name, given.half, given.quick)
    print(heading(name), " CPU s")
    found = {}
    for variant in (ALONE, DEFAULT, *given.vary):
        budget, seeds = (0, 1) if variant == ALONE else (10, given.seeds)
        began = process_time()
        with ExitStack() as changes:
            for change in variant.split(";") if variant in given.vary else ():
                changes.enter_context(changed(*change.split("=")))
            runs = [
                replay(monitor, labelled, SETS[name][1], budget, seed, given.mistakes)
                for seed in range(seeds)
            ]
        found[variant] = Figures.mean([run.quality() for run in runs])
        print(found[variant].row(variant[-48:]), f"{process_time() - began:6.0f}", flush=True)
    return found


def left_out(sets: Mapping[str, Mapping[str, Figures]]) -> Figures:
    """Each set's figures under the variant that is best on the other sets."""
    scored = []
    for name, own in sets.items():
        others = [found for other, found in sets.items() if other != name]
        variants = [variant for variant in own if variant != ALONE]
        best = max(variants, key=lambda one: sum(x[one].composite_f1 + x[one].event_f1 for x in others))
        scored.append(own[best])
    return Figures.mean(scored)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds kpi/ and telemetry/")
    parser.add_argument("--half", choices=HALVES, default="tuning")
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--quick", action="store_true", help=f"each entity's first {QUICK_SAMPLES:,} samples")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--mistakes", type=float, default=0, help="the share of verdicts that are wrong")
    parser.add_argument("--vary", nargs="+", default=[], metavar="NAME=VALUE")
    given = parser.parse_args()
    for kind in ("kpi", "telemetry"):
        sets = {name: measure(given.data, name, given) for name in given.only if SETS[name][0] == kind}
        if len(sets) > 1:
            print(heading(f"Mean of the {kind} sets"))
            for variant in (ALONE, DEFAULT, *given.vary):
                print(Figures.mean([found[variant] for found in sets.values()]).row(variant[-48:]))
            if given.vary:
                print(left_out(sets).row("Chosen with the scored set left out"))


if __name__ == "__main__":
    main()
