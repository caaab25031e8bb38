"""The NASA paper's experiment, on simulated search missions and on real detections.

    python -m benchmarks.nasa_paper [DATA]

DATA is a folder that holds telemetry/asd and telemetry/smd. Without it, only the missions are run.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import StratifiedGroupKFold

from kpiloop import detectors
from kpiloop.detectors.contract import Detector, Samples, State
from kpiloop.domain.arrays import Flags, Floats
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Learning, Monitor
from kpiloop.domain.time import DAY
from kpiloop.domain.traces import ALARM, NORMAL, Series, Traces
from kpiloop.domain.verdicts import Example, Instance
from kpiloop.evaluation.metrics import runs
from kpiloop.learning.active.queries import Table, ask
from kpiloop.learning.model import Model
from kpiloop.learning.rationales.cues import greatest
from kpiloop.learning.update import update
from kpiloop.loop.detect import columns
from kpiloop.simulation.flights import simulate_flights
from kpiloop.sources.files import FileOptions, grids, read

LABELS = 33  # the bootstrap's 15 included
SIZES = range(15, LABELS + 1, 3)
FALSE_RATES = np.linspace(0, 1, 101)
STRATEGIES = {"dynamic": "Dynamic", "uncertain": "Most uncertain", "mlp": "MLP", "random": "Random"}
RATIONALES = {
    "Dynamic, no window": {"window": None},
    "Dynamic, no rationale": {"window": None, "rationale": ""},
}
WARMUP_DAYS = {"asd": 30, "smd": 17}

Figures = dict[str, Floats]


@dataclass(frozen=True)
class Task:
    """Anomalies to ask about and to be tested on, each with the verdict that it would get."""

    model: Model
    training: Sequence[Example]
    testing: Sequence[Example]

    @property
    def truth(self) -> Flags:
        return np.array([answer.significant for answer in self.testing])


def scored(monitor: Monitor, detector: Detector, state: State, grid: Grid) -> Traces:
    """Every sample of one entity, as one trace."""
    values = np.ascontiguousarray(grid.values)
    samples = Samples(values, np.zeros(values.shape, np.uint8), monitor.calendar.clock(grid.times, grid.step))
    scores = detector.score(state, samples, np.array([[detector.thresholds]], np.float32))
    time = np.arange(grid.length)
    rows = columns.gather(values, scores, time)
    series, offsets = [Series(grid.entities[0].name, "")], np.array([0, grid.length])
    return Traces(series, offsets, grid.times, columns.names(detector), rows)


def missions(seed: int) -> Task:
    """As in the paper, an anomaly is a whole flight: every sample of it that the detector remarks on."""
    training = simulate_flights(382, 92, 2 * seed, end=10_000 * DAY)
    testing = simulate_flights(204, 102, 2 * seed + 1, nominal=1, end=10_001 * DAY)
    detector = detectors.build(training.monitor, tuple(training.monitor.variables))
    state = detector.trained([flight.grid.values[0] for flight in training.nominal])
    answers = []
    for number, flight in enumerate([*training.flights, *testing.flights], 1):
        own = {name: array.copy() for name, array in state.items()}
        trace = scored(training.monitor, detector, own, flight.grid)
        score = trace.column("score")
        instance = Instance(
            number, trace.keep((trace.column("level") != NORMAL) | (score == score.max())), (True,)
        )
        if flight.significant:
            answers.append(Example(0, "confirmed", 0, instance, flight.window, rationale=flight.rationale))
        else:
            answers.append(Example(0, "dismissed", 0, instance))
    return Task(Model(thresholds=detector.thresholds), answers[:382], answers[382:])


def detections(folder: Path) -> tuple[Model, list[Example]]:
    """Every anomaly after the warm-up, alerted or held back. One that touches a label is significant."""
    warmup, answers = WARMUP_DAYS[folder.name], []
    for table in grids(read([folder], FileOptions())):
        choice = {"name": "ims", "training": f"{warmup}d"}
        monitor = Monitor(name=folder.name, kind="telemetry", step=f"{table.grid.step}ms", detector=choice)
        detector = detectors.build(monitor, table.grid.variables)
        for row, entity in enumerate(table.grid.entities):
            grid = replace(table.grid, entities=[entity], values=table.grid.values[row : row + 1])
            whole = scored(monitor, detector, detector.fresh(1), grid)
            for first, last in runs(
                (whole.column("level") != NORMAL) & (grid.times >= grid.start + warmup * DAY)
            ):
                offsets, part = np.array([0, last - first]), slice(first, last)
                trace = replace(whole, offsets=offsets, times=whole.times[part], rows=whole.rows[part])
                alerted = bool((trace.column("level") == ALARM).any())
                instance = Instance(len(answers) + 1, trace, (alerted,))
                answers.append(
                    Example(0, "confirmed" if table.labels[row, part].any() else "dismissed", 0, instance)
                )
    return Model(thresholds=detector.thresholds), answers


def split(model: Model, answers: Sequence[Example], seed: int) -> Task:
    """A third for testing. A server's day stays on one side, as the pieces of one event look alike."""
    days = [
        f"{one.instance.traces.series[0].entity} {one.instance.traces.times[-1] // DAY}" for one in answers
    ]
    folds = StratifiedGroupKFold(3, shuffle=True, random_state=seed)
    training, testing = next(folds.split(answers, [one.significant for one in answers], days))
    return Task(model, [answers[at] for at in training], [answers[at] for at in testing])


def labelling(task: Task, strategy: str, seed: int) -> list[Example]:
    """The product asks, and the simulated expert answers."""
    settings = Learning(strategy=strategy, seed=seed)
    waiting = {answer.instance.incident: answer for answer in task.training}
    examples: list[Example] = []
    for _ in range(LABELS):
        [question] = ask(task.model, [answer.instance for answer in waiting.values()], examples, settings, 1)
        examples.append(
            replace(waiting.pop(question.incident), verdict=len(examples) + 1, asked=question.strategy)
        )
    return examples


def by_score(task: Task) -> Floats:
    """On the scale of a margin: the alert threshold is at zero."""
    peaks = np.array([answer.instance.traces.column("score").max() for answer in task.testing])
    return peaks - task.model.thresholds.low


def by_svm(task: Task, examples: Sequence[Example]) -> Floats:
    """The SVM that is retrained after each answer, and judges whole anomalies."""
    margins = Table.of(examples, [answer.instance for answer in task.testing]).margins()
    return by_score(task) if margins is None else margins


def by_updates(task: Task, examples: Sequence[Example], classifier: str) -> Floats:
    """The model that decides on alerts, sample by sample, after a guarded update for each day's verdicts."""
    model, settings = task.model, Learning(classifier=classifier)
    for since in range(0, len(examples), settings.budget):
        model = update(model, examples[: since + settings.budget], settings).model
    return greatest(
        [answer.instance for answer in task.testing], lambda traces: model.judge(traces).probability
    )


def auc(task: Task, ranking: Floats) -> float:
    return float(roc_auc_score(task.truth, ranking))


def measured(task: Task, strategy: str, seed: int) -> Figures:
    examples = labelling(task, strategy, seed)
    margins = np.array([by_svm(task, examples[:size]) for size in SIZES])
    hits = ((margins > 0) & task.truth).sum(axis=1)
    figures = {
        "ROC": np.interp(FALSE_RATES, *roc_curve(task.truth, margins[-1], drop_intermediate=False)[:2]),
        "AUC": np.array([auc(task, one) for one in margins]),
        "Precision": hits / np.maximum((margins > 0).sum(axis=1), 1),
        "Recall": hits / task.truth.sum(),
        "Significant of those asked": [sum(example.significant for example in examples)],
    }
    for name in ("svm", "default"):
        figures[f"AUC, `classifier: {name}`"] = [auc(task, by_updates(task, examples, name))]
    return figures


def compare(title: str, tasks: Iterable[Task], rationales: bool = False) -> dict[str, Figures]:
    """Prints a table of the figures at the last label, and returns all of them with a row for each seed."""
    found: dict[str, list[Figures]] = defaultdict(list)
    bounds = []
    for seed, task in enumerate(tasks):
        for strategy, name in STRATEGIES.items():
            found[name].append(measured(task, strategy, seed))
        for name, change in RATIONALES.items() if rationales else ():
            plainer = replace(task, training=[replace(answer, **change) for answer in task.training])
            found[name].append(measured(plainer, "dynamic", seed))
        bounds.append([auc(task, by_score(task)), auc(task, by_svm(task, task.training))])
    results = {
        name: {key: np.array([one[key] for one in seeds]) for key in seeds[0]}
        for name, seeds in found.items()
    }

    keys = [key for key in results["Dynamic"] if key != "ROC"]
    rows = [[name, *(spread(figures[key][:, -1]) for key in keys)] for name, figures in results.items()]
    for row in ([title, *keys], ["---"] * (len(keys) + 1), *rows):
        print(f"| {' | '.join(row)} |")
    print("\nAUC less the dynamic strategy's on the same seed, with its standard error:")
    for name in list(results)[1:]:
        gaps = (results[name][key][:, -1] - results["Dynamic"][key][:, -1] for key in ("AUC", keys[-1]))
        svm, default = (f"{gap.mean():+.3f} ± {gap.std(ddof=1) / len(gap) ** 0.5:.3f}" for gap in gaps)
        print(f"- {name}: SVM {svm}, default classifier {default}")
    raw, every = map(spread, np.transpose(bounds))
    print(
        f"\nAUC of the detector's score: {raw}. Of the SVM with every training label: {every}.\n", flush=True
    )
    return results


def spread(values: Floats) -> str:
    """The mean and the standard deviation over the seeds."""
    digits = 3 if values.max() <= 1 else 1
    return f"{values.mean():.{digits}f} ± {values.std(ddof=1):.{digits}f}"


def draw(rows: dict[str, dict[str, Figures]], path: Path) -> None:
    """The paper's figures 4 to 8: the SVM's ROC and learning curves, as mean and standard deviation."""
    figure = Figure(figsize=(11, 2.8 * len(rows)), layout="constrained")
    for part, (title, results) in zip(figure.subfigures(len(rows)), rows.items(), strict=True):
        for axes, key in zip(part.subplots(1, 4), ("ROC", "AUC", "Precision", "Recall"), strict=True):
            x = FALSE_RATES if key == "ROC" else SIZES
            for name, figures in results.items():
                colour = f"C{[*STRATEGIES.values(), *RATIONALES].index(name)}"
                mean, deviation = figures[key].mean(axis=0), figures[key].std(axis=0, ddof=1)
                axes.plot(x, mean, color=colour, label=name)
                axes.fill_between(
                    x, *np.clip([mean - deviation, mean + deviation], 0, 1), color=colour, alpha=0.1, lw=0
                )
            if key == "ROC":
                axes.set(xlabel="False positive rate", ylabel=f"Recall at {LABELS} labels", ylim=(0, 1.02))
            else:
                axes.set(xlabel="Labels", ylabel=key, xticks=SIZES[::2])
            axes.spines[["top", "right"]].set_visible(False)
        part.axes[0].legend(frameon=False, fontsize="x-small", loc="lower right")
        part.suptitle(title)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, nargs="?", help="the folder that holds telemetry/asd and telemetry/smd"
    )
    parser.add_argument("--figures", type=Path, default=Path(__file__).parents[1] / "docs" / "figures")
    parser.add_argument("--seeds", type=int, default=20, choices=range(2, 101), metavar="N")
    arguments = parser.parse_args()
    seeds = range(arguments.seeds)
    real = (
        {name: detections(arguments.data / "telemetry" / name) for name in WARMUP_DAYS}
        if arguments.data
        else {}
    )

    results = compare("Simulated missions", map(missions, seeds), rationales=True)
    rows = {
        "Simulated missions, by strategy": {name: results[name] for name in STRATEGIES.values()},
        "Simulated missions, by rationale": {name: results[name] for name in ("Dynamic", *RATIONALES)},
    }
    draw(rows, arguments.figures / "nasa-missions.png")

    rows = {}
    for name, (model, answers) in real.items():
        title = f"{name}: {len(answers)} detections, {sum(one.significant for one in answers)} significant"
        rows[title] = compare(title, (split(model, answers, seed) for seed in seeds))
    if rows:
        draw(rows, arguments.figures / "nasa-detections.png")


if __name__ == "__main__":
    main()
