"""Detectors take and return arrays, and do no I/O. The rest of the loop knows none by name."""

from importlib.metadata import EntryPoint, entry_points

from pydantic import ValidationError

from kpiloop.detectors.contract import Detector
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import DetectorChoice, Monitor, Settings
from kpiloop.domain.time import format_duration
from kpiloop.domain.validation import explain

GROUP = "kpiloop.detectors"
# Named, not imported: a run loads only the detector that it uses.
BUILT_IN = {
    "robust": "kpiloop.detectors.kpi.robust:Robust",
    "paper": "kpiloop.detectors.kpi.paper:Paper",
    "residual": "kpiloop.detectors.telemetry.residuals:Residuals",
    "ims": "kpiloop.detectors.telemetry.ims:ImsMms",
    "sklearn": "kpiloop.detectors.telemetry.outlier:Outlier",
}
DEFAULTS = {"kpi": "robust", "telemetry": "residual"}


def choice_of(monitor: Monitor) -> DetectorChoice:
    return monitor.detector or DetectorChoice(name=DEFAULTS[monitor.kind])


def find(name: str) -> type[Detector]:
    if name in BUILT_IN:
        entry = EntryPoint(name, BUILT_IN[name], GROUP)
    else:
        installed = entry_points(group=GROUP)
        if name not in installed.names:
            raise InvalidInput(
                f"no detector is called {name!r}; use {', '.join([*BUILT_IN, *installed.names])}"
            )
        entry = installed[name]
    found: type[Detector] = entry.load()
    return found


def options_of(monitor: Monitor) -> Settings:
    choice = choice_of(monitor)
    detector = find(choice.name)
    if detector.kind != monitor.kind:
        raise InvalidInput(
            f"{monitor.name}: the detector {choice.name} needs a monitor of kind {detector.kind}"
        )
    try:
        return detector.Options.model_validate(choice.options)
    except ValidationError as error:
        raise InvalidInput(explain(error, detector.Options, f"{monitor.name}.detector")) from None


def trains_by_default(monitor: Monitor) -> bool:
    """Whether it is a telemetry stream that trains on its first samples, for a time that nobody has set."""
    choice = choice_of(monitor)
    stream = monitor.kind == "telemetry" and not (monitor.runs or monitor.nominal)
    return stream and "training" in find(choice.name).Options.model_fields.keys() - choice.options.keys()


def keeps_learning(monitor: Monitor) -> bool:
    """Whether its baselines follow its latest samples."""
    return not (monitor.runs or monitor.nominal) and getattr(options_of(monitor), "retrain", True)


def with_training(monitor: Monitor, training: int) -> Monitor:
    choice = choice_of(monitor).model_copy(update={"training": format_duration(training)})
    return monitor.model_copy(update={"detector": choice})


def build(monitor: Monitor, variables: tuple[str, ...]) -> Detector:
    return find(choice_of(monitor).name)(monitor.step, variables, options_of(monitor))


def with_harm(monitor: Monitor, variables: tuple[str, ...]) -> Detector:
    """The monitor's detector as the loop runs it."""
    from kpiloop.detectors.kpi.harm import Harm

    detector = build(monitor, variables)
    return Harm(detector, monitor) if monitor.kind == "kpi" else detector
