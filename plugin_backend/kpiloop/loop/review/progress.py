"""How a monitor's learning is going."""

from collections import Counter, defaultdict

from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.time import DAY
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.views import DayCounts, Progress, VersionView
from kpiloop.store import listing, monitors, verdicts, versions

LATELY = 30 * DAY


def progress(loop: Loop, name: str) -> Progress:
    """Live recall cannot be known, so it shows the misses that were found."""
    updater = loop.updaters[name]
    with loop.store.read() as db:
        state, history = monitors.state(db, name), versions.history(db, name)
        tally, due = verdicts.tally(db, name, DAY), updater.next_update(db)
        learnt = state.learnt or 0
        pending = verdicts.count_standing(db, name, learnt, verdicts.latest(db))
        undone = sum(number <= learnt for number in verdicts.undone(db, name, learnt))
        alerts = listing.alerts_by_period(db, name, listing.newest(db, name, "queue") - LATELY, DAY)
    days: dict[int, Counter[str]] = defaultdict(Counter)
    lately: Counter[tuple[bool, bool]] = Counter()  # by alerted, and significant
    for row in tally:
        days[row.period][row.kind] += row.verdicts
        # A dismissal with a reason is of a real change, so it counts neither for nor against.
        if row.period > loop.clock() - LATELY - DAY and not row.reason:
            lately[bool(row.alerted), row.kind != "dismissed"] += row.verdicts
    reviewed = lately[True, True] + lately[True, False]
    kinds = DayCounts.model_fields.keys() - {"day"}
    return Progress(
        days=[DayCounts(day=day, **{kind: counts[kind] for kind in kinds}) for day, counts in days.items()],
        versions=[
            VersionView.of(x, **Thresholds(*x.thresholds)._asdict(), current=x.number == state.version)
            for x in history
        ],
        precision=lately[True, True] / reviewed if reviewed else None,
        reviewed_alerts=reviewed,
        misses_found=lately[False, True],
        pending=pending,
        undone=undone,
        next_update=due,
        alerts_by_day=alerts,
    )
