"""The worst entities of a range, and its weeks in figures."""

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import WEEK
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.learnt import learnt
from kpiloop.loop.review.views import Summary, Week, Worst
from kpiloop.store import summary

MOST_WORST, FEWEST_WEEKS, MOST_WEEKS, QUOTED = 20, 4, 13, 3


def summarise(loop: Loop, name: str, start: int | None, end: int | None) -> Summary:
    """By default, of the last seven days. The weeks count back from the end."""
    monitor, end = loop.monitors[name], loop.clock() if end is None else end
    start = end - WEEK if start is None else start
    if end < start:
        raise InvalidInput("the end must not be before the start")
    count = min(max(-((start - end) // WEEK), FEWEST_WEEKS), MOST_WEEKS)
    changes = learnt(loop, name)
    with loop.store.read() as db:
        worst = [Worst.model_validate(row) for row in summary.worst(db, monitor, start, end, MOST_WORST)]
        weeks = []
        for last in range(end, end - count * WEEK, -WEEK):
            learning = [x.text for x in changes if last - WEEK < max(v.at for v in x.verdicts) <= last]
            totals = summary.began(db, monitor, last - WEEK, last)
            weeks.append(Week.of(totals, end=last, learning=learning[:QUOTED]))
    return Summary(worst=worst, weeks=weeks)
