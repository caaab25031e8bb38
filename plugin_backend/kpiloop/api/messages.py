"""The requests and replies that only the API needs."""

from typing import Annotated

from pydantic import Field, StringConstraints

from kpiloop.domain.verdicts import Id, Name, Opinion, Prose, Request, Time, Window
from kpiloop.loop.review.views import (
    Doubt,
    EntityView,
    Item,
    LearntView,
    MonitorView,
    Queue,
    VerdictView,
    View,
    WorksView,
)
from kpiloop.store.filters import Filter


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
    store: str = Field(
        description="Send it as the header X-Kpiloop-Store, and another store refuses with 412"
    )
    monitors: list[MonitorView]


class Numbered(Request):
    number: int = Field(ge=0, lt=2**53)


class OfMonitor(Request):
    monitor: Name


class Range(Request):
    start: Time | None = None
    end: Time | None = None


class SummaryQuery(Range, OfMonitor):
    pass


class DiagnosisQuery(Range):
    anomaly: Id | None = Field(None, description="By default, the incident's strongest")


class NewNote(Request):
    text: Annotated[Prose, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class ChartQuery(Range, OfMonitor):
    entity: Name
    variable: Name
    points: int = Field(1500, ge=10, le=200_000)


class EntityQuery(OfMonitor):
    search: Name = ""
    in_tags: bool = Field(False, description="Search the values of their tags too")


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
    variable: Name = Field("", description="Mute only this KPI")
    note: Prose = ""


class Learnt(View):
    items: list[LearntView]


class Items(View):
    items: list[Item]


class WorksList(View):
    works: list[WorksView]


class Doubts(View):
    doubts: list[Doubt]


class Resolution(Request):
    verdict: Opinion | None = Field(description="Null if the annotation is no verdict after all")
