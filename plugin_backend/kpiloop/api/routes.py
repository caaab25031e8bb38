"""The API under /v1."""

from contextlib import suppress

from kpiloop.api import messages
from kpiloop.api.routing import call, v1
from kpiloop.domain.digest import digest
from kpiloop.domain.errors import InvalidInput, KpiloopError, NotFound
from kpiloop.domain.works import Works
from kpiloop.learning.rationales import parser
from kpiloop.loop.publish.annotations import unclear
from kpiloop.loop.review import (
    charts,
    details,
    diagnosis,
    learnt,
    notes,
    queue,
    submit,
    summary,
    verdicts,
    views,
    works,
)
from kpiloop.loop.review.progress import progress as learning_progress
from kpiloop.service import status
from kpiloop.store import monitors
from kpiloop.store.filters import Filter

__all__ = ["v1"]
LISTED_ENTITIES = 100


@v1.get("/session", responses={200: messages.Session})
def session() -> messages.Session:
    """Who is calling, and which monitors there are."""
    return messages.Session(
        login=call.caller.login,
        can_review="review" not in call.caller.lacks,
        can_administer="administer" not in call.caller.lacks,
        simulated=bool(call.sandbox and call.sandbox.simulated),
        can_advance=bool(call.sandbox and call.sandbox.can_advance),
        now=call.loop.clock(),
        store=call.loop.store.identity,
        monitors=[status.describe(call.loop, name) for name in call.loop.monitors],
    )


@v1.get("/queue", responses={200: views.Queue})
def list_incidents(query: Filter) -> views.Queue:
    """Incidents in the order in which to review them."""
    return queue.queue(call.loop, query)


@v1.get("/incidents/<int:number>", responses={200: views.Detail})
def incident(path: messages.Numbered) -> views.Detail:
    """One incident. The id of one that was merged gives the incident that holds it now."""
    return details.detail(call.loop, path.number)


@v1.get("/incidents/<int:number>/diagnosis", responses={200: views.Diagnosis})
def diagnose(path: messages.Numbered, query: messages.DiagnosisQuery) -> views.Diagnosis:
    """What else moved with an incident, in a sentence and in charts of the given times."""
    return diagnosis.diagnose(call.loop, path.number, query.anomaly, query.start, query.end)


@v1.post("/incidents/<int:number>/notes", responses={200: views.NoteView})
def add_note(path: messages.Numbered, body: messages.NewNote) -> views.NoteView:
    """Add a note or ticket link. It shows on the incident's annotations too."""
    return notes.add(call.loop, path.number, call.caller.login, body.text)


@v1.post("/notes/<int:number>/remove", responses={200: messages.Done})
def remove_note(path: messages.Numbered) -> messages.Done:
    """Remove a note. Removing it twice is harmless."""
    notes.remove(call.loop, path.number)
    return messages.Done()


@v1.get("/summary", responses={200: views.Summary})
def summarise(query: messages.SummaryQuery) -> views.Summary:
    """The entities with the most impact in a range, by default the last seven days, and totals by week."""
    return summary.summarise(call.loop, query.monitor, query.start, query.end)


@v1.get("/incidents/<int:number>/like", responses={200: messages.Items})
def like(path: messages.Numbered) -> messages.Items:
    """The alerts that wait for review and resemble this incident."""
    return messages.Items(items=learnt.like(call.loop, path.number))


@v1.get("/chart", responses={200: views.Chart})
def chart(query: messages.ChartQuery) -> views.Chart:
    """A series against its expected behaviour. With no times, its latest samples."""
    scorer = call.loop.scorers[query.monitor]
    return charts.chart(scorer, query.entity, query.variable, query.start, query.end, query.points)


@v1.get("/entities", responses={200: messages.Entities})
def entities(query: messages.EntityQuery) -> messages.Entities:
    """Entities whose name holds some text."""
    with call.loop.store.read() as db:
        found = monitors.all_entities(
            db, call.loop.monitors[query.monitor].name, query.search, LISTED_ENTITIES, query.in_tags
        )
    return messages.Entities(entities=[views.EntityView.of(one) for one in found])


@v1.post("/verdicts", responses={200: messages.Recorded})
def give_verdicts(body: messages.Opinions) -> messages.Recorded:
    """Store verdicts, all or none."""
    recorded, ranked = submit.submit(call.loop, body.verdicts, call.caller.login), None
    with suppress(KpiloopError):  # they are stored, and the reply must say so
        ranked = body.queue and queue.queue(call.loop, body.queue)
    return messages.Recorded(verdicts=[details.verdict_view(verdict) for verdict in recorded], queue=ranked)


@v1.post("/verdicts/<int:number>/undo", responses={200: views.VerdictView})
def undo(path: messages.Numbered) -> views.VerdictView:
    """Undo a verdict. The one before it applies again."""
    return details.verdict_view(verdicts.undo(call.loop, path.number, call.caller.login), undone=True)


@v1.get("/rationale", responses={200: views.Understood})
def rationale(query: messages.RationaleQuery) -> views.Understood:
    """What a rationale would teach."""
    variables = [variable.name for variable in status.describe(call.loop, query.monitor).variables]
    parsed = parser.parse(query.text, variables)
    return views.Understood(clauses=[str(clause) for clause in parsed.clauses], comment=parsed.comment)


@v1.get("/progress", responses={200: views.Progress})
def progress(query: messages.OfMonitor) -> views.Progress:
    """Verdict counts, model versions and misses found."""
    return learning_progress(call.loop, query.monitor)


@v1.get("/learnt", responses={200: messages.Learnt})
def list_learnt(query: messages.OfMonitor) -> messages.Learnt:
    """What the model version in use has learnt, in words."""
    return messages.Learnt(items=learnt.learnt(call.loop, query.monitor))


@v1.post("/updates", responses={200: views.Progress})
def update(body: messages.OfMonitor) -> views.Progress:
    """Learn from the new verdicts now."""
    call.loop.updaters[body.monitor].update(call.caller.login)
    return learning_progress(call.loop, body.monitor)


@v1.post("/rollback", responses={200: views.Progress})
def rollback(body: messages.Rollback) -> views.Progress:
    """Go back to an earlier model version. This takes the Admin role."""
    call.caller.require("administer")
    call.loop.updaters[body.monitor].rollback(body.version, call.caller.login)
    return learning_progress(call.loop, body.monitor)


@v1.get("/status", responses={200: views.Health})
def health() -> views.Health:
    """Each monitor's last cycle, the series that are not scored, and the deliveries."""
    return status.health(call.loop)


@v1.get("/works", responses={200: messages.WorksList})
def list_works(query: messages.WorksQuery) -> messages.WorksList:
    """Planned works that are to come or ended in the last 30 days, and the last 100 that were entered."""
    loop = call.loop
    chosen = [loop.monitors[query.monitor]] if query.monitor else loop.monitors.values()
    with loop.store.read() as db:
        return messages.WorksList(works=[one for x in chosen for one in works.listed(db, x, loop.clock())])


@v1.post("/works", responses={200: views.WorksView})
def plan_works(body: messages.NewWorks) -> views.WorksView:
    """Mute entities, or one KPI of them, for a time. The same works sent twice count once."""
    if body.start == body.end:
        raise InvalidInput("the end must be after the start")
    planned = Works(body.tags, body.start, body.end, body.note, call.caller.login, variable=body.variable)
    key = digest(
        body.monitor, sorted(body.tags.items()), body.start, body.end, *filter(None, [body.variable])
    )
    with call.loop.store.write() as db:
        return works.plan(db, call.loop.monitors[body.monitor], key, planned, call.loop.clock())


@v1.post("/works/<int:number>/cancel", responses={200: messages.Done})
def cancel_works(path: messages.Numbered) -> messages.Done:
    """Stop muting."""
    with call.loop.store.write() as db:
        works.cancel(db, path.number, call.loop.clock())
    return messages.Done()


@v1.get("/doubts", responses={200: messages.Doubts})
def list_doubts() -> messages.Doubts:
    """Tagged annotations that cannot be read as a verdict without asking."""
    return messages.Doubts(doubts=unclear.doubts(call.loop))


@v1.post("/doubts/<int:number>", responses={200: messages.Done})
def resolve_doubt(path: messages.Numbered, body: messages.Resolution) -> messages.Done:
    """Say what an annotation meant."""
    unclear.resolve(call.loop, path.number, body.verdict, call.caller.login)
    return messages.Done()


@v1.post("/advance", responses={200: messages.Done})
def advance() -> messages.Done:
    """In a demo or a review of files: learn from the verdicts, and move on a day."""
    if call.sandbox is None:
        raise NotFound("only `kpiloop demo` and `kpiloop review` can advance a day")
    call.sandbox.advance(call.caller.login)
    return messages.Done()
