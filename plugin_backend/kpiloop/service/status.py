"""How the monitors are doing, and how learning is going."""

from collections import Counter, defaultdict

from kpiloop.domain.time import DAY
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.details import tag_keys
from kpiloop.loop.review.views import (
    DayCounts,
    Delivery,
    Health,
    MonitorStatus,
    MonitorView,
    Progress,
    Unscored,
    VariableView,
    VersionView,
)
from kpiloop.store import listing, monitors, verdicts, versions

LATELY = 30 * DAY


def describe(loop: Loop, name: str) -> MonitorView:
    monitor = loop.monitors[name]
    with loop.store.read() as db:
        state, tags = monitors.state(db, name), tag_keys(db, monitor)
    variables = [VariableView(name=one, unit=monitor.variable(one).unit) for one in state.variables or ()]
    return MonitorView(
        name=name,
        kind=monitor.kind,
        step=monitor.step,
        tags=tags,
        variables=variables,
        newest=state.newest,
    )


def health(loop: Loop) -> Health:
    listed = []
    with loop.store.read() as db:
        for name in loop.monitors:
            state = monitors.state(db, name)
            unscored = [Unscored(entity=x[0], variable=x[1], why=x[2]) for x in monitors.unscored(db, name)]
            listed.append(
                MonitorStatus(
                    name=name,
                    last_cycle=state.cycled,
                    seconds=state.seconds,
                    newest=state.newest,
                    progress=state.progress,
                    error=state.error or "",
                    series=state.series or 0,
                    unscored_count=state.unscored_count or 0,
                    unscored=unscored,
                )
            )
        deliveries = [Delivery.model_validate(row._asdict()) for row in monitors.all_deliveries(db)]
    return Health(monitors=listed, deliveries=deliveries)


def progress(loop: Loop, name: str) -> Progress:
    """Live recall cannot be known, so it shows the misses that were found."""
    updater = loop.updaters[name]
    with loop.store.read() as db:
        state, history = monitors.state(db, name), versions.history(db, name)
        tally, due = verdicts.tally(db, name, DAY), updater.next_update(db)
        pending = len(verdicts.ids_after(db, name, state.learnt or 0))
        alerts = listing.alerts_by_period(db, name, listing.newest(db, name, "queue") - LATELY, DAY)
    days: dict[int, Counter[str]] = defaultdict(Counter)
    lately: Counter[tuple[bool, bool]] = Counter()  # by alerted, and significant
    for row in tally:
        days[row.period][row.kind] += row.verdicts
        if row.period > loop.clock() - LATELY - DAY:
            lately[bool(row.alerted), row.kind != "dismissed"] += row.verdicts
    reviewed = lately[True, True] + lately[True, False]
    kinds = DayCounts.model_fields.keys() - {"day"}
    return Progress(
        days=[DayCounts(day=day, **{kind: counts[kind] for kind in kinds}) for day, counts in days.items()],
        versions=[
            VersionView.model_validate(
                vars(version)
                | dict(zip(("low", "medium", "high"), version.thresholds, strict=True))
                | {"current": version.number == state.version}
            )
            for version in history
        ],
        precision=lately[True, True] / reviewed if reviewed else None,
        reviewed_alerts=reviewed,
        misses_found=lately[False, True],
        pending=pending,
        next_update=due,
        alerts_by_day=alerts,
    )
