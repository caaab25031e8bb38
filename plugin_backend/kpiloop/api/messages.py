"""The requests and replies that only the API needs."""

from pydantic import Field

from kpiloop.domain.verdicts import Id, Name, Opinion, Prose, Request, Time, Window
from kpiloop.loop.review.views import Doubt, EntityView, MonitorView, Queue, VerdictView, View, WorksView
from kpiloop.store.listing import Filter


class Problem(View):
    message: str


class Done(View):
    pass


class Session(View):
    login: str
    can_review: bool
    can_administer: bool
    simulated: bool
    can_advance: bool
    now: int
    store: str = Field(description="Differs between stores, so that an unsent verdict never reaches another")
    monitors: list[MonitorView]


class Numbered(Request):
    number: int = Field(ge=0, lt=2**53)


class OfMonitor(Request):
    monitor: Name


class ChartQuery(OfMonitor):
    entity: Name
    variable: Name
    start: Time | None = None
    end: Time | None = None
    points: int = Field(1500, ge=10, le=200_000)


class EntityQuery(OfMonitor):
    search: Name = ""


class Entities(View):
    entities: list[EntityView] = Field(description="The first 100, by name")


class Opinions(Request):
    verdicts: list[Opinion] = Field(min_length=1, max_length=500)
    queue: Filter | None = Field(None, description="Which queue to send back, re-ranked by these verdicts")


class Recorded(View):
    verdicts: list[VerdictView]
    queue: Queue | None


class RationaleQuery(OfMonitor):
    text: Prose


class Rollback(OfMonitor):
    version: Id


class WorksQuery(Request):
    monitor: Name | None = None


class NewWorks(OfMonitor, Window):
    tags: dict[Name, Name] = Field(
        max_length=20,
        description="Empty means every entity",
        json_schema_extra={"additionalProperties": {"type": "string"}},  # the spec drops patternProperties
    )
    note: Prose = ""


class WorksList(View):
    works: list[WorksView]


class Doubts(View):
    doubts: list[Doubt]


class Resolution(Request):
    verdict: Opinion | None = Field(description="Null if the annotation is no verdict after all")
