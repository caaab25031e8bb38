"""The API under /v1."""

from contextlib import suppress

from kpiloop.api import messages
from kpiloop.api.routing import ROUTES, Call, route
from kpiloop.domain.anomalies import Works
from kpiloop.domain.digest import digest
from kpiloop.domain.errors import InvalidInput, KpiloopError, NotFound
from kpiloop.learning.rationales import parser
from kpiloop.loop.detect import works
from kpiloop.loop.publish.annotations import unclear
from kpiloop.loop.review import charts, details, queue, verdicts, views
from kpiloop.loop.update import versions
from kpiloop.service import status
from kpiloop.store import monitors
from kpiloop.store.listing import Filter

__all__ = ["ROUTES"]
LISTED_ENTITIES = 100


@route("get", "/session")
def session(call: Call) -> messages.Session:
    """Who is calling, and which monitors there are."""
    return messages.Session(
        login=call.caller.login,
        can_review="review" in call.caller.rights,
        can_administer="administer" in call.caller.rights,
        simulated=bool(call.sandbox and call.sandbox.simulated),
        can_advance=bool(call.sandbox and call.sandbox.can_advance),
        now=call.loop.clock(),
        store=call.loop.store.identity,
        monitors=[status.describe(watch) for watch in call.loop.watches.values()],
    )


@route("get", "/queue")
def list_incidents(call: Call, given: Filter) -> views.Queue:
    """Incidents in the order in which to review them."""
    return queue.queue(call.loop, given)


@route("get", "/incidents/{number}")
def incident(call: Call, number: int) -> views.Detail:
    """One incident. The id of one that was merged gives the incident that holds it now."""
    return details.detail(call.loop, number)


@route("get", "/chart")
def chart(call: Call, given: messages.ChartQuery) -> views.Chart:
    """A series against its expected behaviour. With no times, its latest stretch."""
    watch = call.loop.watch(given.monitor)
    return charts.chart(watch, given.entity, given.variable, given.start, given.end, given.points)


@route("get", "/entities")
def entities(call: Call, given: messages.EntityQuery) -> messages.Entities:
    """Entities whose name holds some text."""
    with call.loop.store.read() as db:
        found = monitors.all_entities(db, call.loop.watch(given.monitor).name, given.search, LISTED_ENTITIES)
    return messages.Entities(entities=[views.EntityView(name=one.name, tags=dict(one.tags)) for one in found])


@route("post", "/verdicts", "review")
def give_verdicts(call: Call, given: messages.Opinions) -> messages.Recorded:
    """Store verdicts, all or none."""
    recorded, ranked = verdicts.record(call.loop, given.verdicts, call.caller.login), None
    with suppress(KpiloopError):  # they are stored, and the reply must say so
        ranked = given.queue and queue.queue(call.loop, given.queue)
    return messages.Recorded(verdicts=[details.verdict_view(verdict) for verdict in recorded], queue=ranked)


@route("post", "/verdicts/{number}/undo", "review")
def undo(call: Call, number: int) -> views.VerdictView:
    """Take a verdict back. The opinion before it stands again."""
    return details.verdict_view(verdicts.undo(call.loop, number, call.caller.login), undone=True)


@route("get", "/rationale")
def rationale(call: Call, given: messages.RationaleQuery) -> views.Understood:
    """What a rationale would teach."""
    variables = [variable.name for variable in status.describe(call.loop.watch(given.monitor)).variables]
    parsed = parser.parse(given.text, variables)
    return views.Understood(clauses=[str(clause) for clause in parsed.clauses], comment=parsed.comment)


@route("get", "/progress")
def progress(call: Call, given: messages.OfMonitor) -> views.Progress:
    """Verdict counts, model versions and misses found."""
    return status.progress(call.loop.watch(given.monitor))


@route("post", "/updates", "review")
def update(call: Call, given: messages.OfMonitor) -> views.Progress:
    """Learn from the new verdicts now."""
    versions.update(call.loop.watch(given.monitor), call.caller.login)
    return progress(call, given)


@route("post", "/rollback", "administer")
def rollback(call: Call, given: messages.Rollback) -> views.Progress:
    """Put an earlier model version back in force."""
    versions.rollback(call.loop.watch(given.monitor), given.version, call.caller.login)
    return progress(call, given)


@route("get", "/status")
def health(call: Call) -> views.Health:
    """Each monitor's last cycle, the series that are not scored, and the deliveries."""
    return status.health(call.loop)


@route("get", "/works")
def list_works(call: Call, given: messages.WorksQuery) -> messages.WorksList:
    """Planned works that are to come, or ended in the last 30 days."""
    watches = [call.loop.watch(given.monitor)] if given.monitor else call.loop.watches.values()
    return messages.WorksList(works=[one for watch in watches for one in works.listed(watch)])


@route("post", "/works", "review")
def plan_works(call: Call, given: messages.NewWorks) -> views.WorksView:
    """Mute entities for a time. The same works sent twice count once."""
    if given.start == given.end:
        raise InvalidInput("the end must be after the start")
    planned = Works(given.tags, given.start, given.end, given.note, call.caller.login)
    key = digest(given.monitor, sorted(given.tags.items()), given.start, given.end)
    with call.loop.store.write() as db:
        return works.plan(db, call.loop.watch(given.monitor), key, planned)


@route("post", "/works/{number}/cancel", "review")
def cancel_works(call: Call, number: int) -> messages.Done:
    """Stop muting."""
    with call.loop.store.write() as db:
        monitors.cancel_works(db, number)
    return messages.Done()


@route("get", "/doubts")
def list_doubts(call: Call) -> messages.Doubts:
    """Tagged annotations that cannot be read as a verdict without asking."""
    return messages.Doubts(doubts=unclear.doubts(call.loop))


@route("post", "/doubts/{number}", "review")
def resolve_doubt(call: Call, number: int, given: messages.Resolution) -> messages.Done:
    """Say what an annotation meant."""
    unclear.resolve(call.loop, number, given.verdict, call.caller.login)
    return messages.Done()


@route("post", "/advance", "review")
def advance(call: Call) -> messages.Done:
    """In a demo or a review of files: learn from the verdicts, and move on a day."""
    if call.sandbox is None:
        raise NotFound("only a demo or a review of files can be advanced")
    call.sandbox.advance(call.caller.login)
    return messages.Done()
