"""Which incidents a list holds: search and filters, as SQL that stays quick on a million anomalies."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import Field
from sqlalchemy import ColumnElement, CompoundSelect, Connection, Select, exists, func, or_, select, union_all

from kpiloop.domain.anomalies import FEED
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.thresholds import SEVERITIES, Severity
from kpiloop.domain.verdicts import Name, Request, Time
from kpiloop.store import monitors
from kpiloop.store.tables import anomalies, entities, entity_tags, incidents

Many = Annotated[list[Name], Field(max_length=1000)]
Sort = Literal["impact", "time"]
Condition = ColumnElement[bool]

MOST_WORDS = 10
# Up to these, looking up each candidate beats walking a list's index until a page is full.
FEW_GROUPS, FEW_INCIDENTS = 1000, 10_000


class Filter(Request):
    monitor: Many = Field([], description="None means all")
    view: Literal["open", "queue", "held_back", "reviewed", "all"] = Field(
        "queue", description="`open` has every incident that has not ended, reviewed or not"
    )
    start: Time | None = None
    end: Time | None = None
    tag: Many = Field([], description="key:value. Values of one key are alternatives.")
    variable: Many = []
    search: Name = Field(
        "",
        description="Each word must be in an entity's name, its tags or the KPI. Quote a whole name.",
    )
    severity: list[Severity] = Field([], max_length=10)
    sort: Sort | None = Field(None, description="Worst or newest first. By default, the view's own order.")
    limit: int = Field(50, ge=1, le=500)
    offset: int = Field(0, ge=0, le=100_000)


class _Test(NamedTuple):
    """An anomaly passes if its entity meets a condition, or its variable is one of some."""

    entity: Condition | None = None
    variables: Sequence[str] = ()


class Matching(NamedTuple):
    conditions: list[Condition]
    few: bool = False  # they are looked up one by one, and not found along an index
    costly: bool = False  # the anomalies of each incident in a list must be read to tell if it matches


def matching(db: Connection, monitor: Monitor, wanted: Filter, tags: Sequence[str]) -> Matching:
    """Filters that do not apply to the monitor, such as cells to a fleet of drones, are passed over."""
    found = overlapping(wanted.start, wanted.end)
    if wanted.severity:
        found.append(incidents.c.severity.in_([SEVERITIES.index(one) for one in wanted.severity]))
    tests = list(_tests(db, monitor, wanted, tags))
    if not tests:
        return Matching(found)
    has_member = exists(anomalies.c.incident).where(
        anomalies.c.incident == incidents.c.id,
        ~anomalies.c.withdrawn,
        *(_passes(monitor.name, test) for test in tests),
    )
    # A dead feed is about every entity and KPI, but nobody searches for it by their names.
    found.append(has_member if wanted.search.strip() else or_(has_member, incidents.c.cause == "dead_feed"))
    for test in tests:
        ids = _candidates(db, monitor.name, test)
        if ids is not None and db.execute(counting(ids, FEW_INCIDENTS)).scalar_one() < FEW_INCIDENTS:
            return Matching([*found, incidents.c.id.in_(ids)], few=True)
    return Matching(found, costly=True)


def overlapping(start: int | None, end: int | None) -> list[Condition]:
    since = (
        [] if start is None else [incidents.c.seen >= start, incidents.c.end >= start]
    )  # `seen` is indexed
    return since if end is None else [*since, incidents.c.start <= end]


def counting(rows: Select[int] | CompoundSelect[int], most: int) -> Select[int]:
    return select(func.count()).select_from(rows.limit(most).subquery())


def _tests(db: Connection, monitor: Monitor, wanted: Filter, tags: Sequence[str]) -> Iterator[_Test]:
    for key in tags:
        if values := [tag.removeprefix(f"{key}:") for tag in wanted.tag if tag.startswith(f"{key}:")]:
            tagged = select(entity_tags.c.entity).filter_by(monitor=monitor.name, tag=key)
            yield _Test(entities.c.name.in_(tagged.where(entity_tags.c.value.in_(values))))
    words = re.findall(r'"([^"]+)"|([^\s"]+)', wanted.search.casefold())
    if len(words) > MOST_WORDS:
        raise InvalidInput(f"search: it has over {MOST_WORDS} words; use fewer")
    known = words and monitor.kind == "kpi" and monitors.state(db, monitor.name).variables
    for whole, part in words:
        text = part or f"\n{whole}\n"
        variables = [name for name in known or () if text in f"\n{name.casefold()}\n"]
        yield _Test(entities.c.words.contains(text, autoescape=True), variables)
    if wanted.variable and monitor.kind == "kpi":
        yield _Test(None, [*wanted.variable, ""])  # missing data is about every KPI


def _passes(monitor: str, test: _Test) -> Condition:
    ways: list[Condition] = [anomalies.c.variable.in_(test.variables)] if test.variables else []
    if test.entity is not None:
        ways.append(
            exists().where(entities.c.monitor == monitor, entities.c.name == anomalies.c.entity, test.entity)
        )
    return or_(*ways)


def _candidates(db: Connection, monitor: str, test: _Test) -> CompoundSelect[int] | None:
    """The incidents that could pass, from indexes alone. None if too many groups could."""
    groups = [FEED]
    if test.entity is not None:
        named = select(entities.c.group).where(entities.c.monitor == monitor, test.entity)
        groups += db.scalars(named.distinct().limit(FEW_GROUPS))
    if len(groups) > FEW_GROUPS:
        return None
    incident, anomaly = incidents.alias(), anomalies.alias()
    by_group = select(incident.c.id).where(incident.c.monitor == monitor, incident.c.group.in_(groups))
    by_variable = select(anomaly.c.incident).where(anomaly.c.variable.in_(test.variables))
    return union_all(by_group, *([by_variable] if test.variables else []))
