"""The append-only log of verdicts, and the evidence that is kept beside each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, bindparam, func, or_, select

from kpiloop.domain.traces import Series
from kpiloop.domain.verdicts import Reason, VerdictKind, Window
from kpiloop.store.database import batches, counter, new_ids, upsert
from kpiloop.store.tables import evidence, incidents, verdicts


class Frozen(NamedTuple):
    """A member as it stood when the verdict was given."""

    id: int
    entity: str
    variable: str
    cause: str
    start: int
    end: int
    alerted: bool
    open: bool
    peak: float | None = None  # this and the next are absent from the oldest verdicts
    incident: int = 0  # the one that it was in before the verdict

    @property
    def series(self) -> Series:
        return Series(self.entity, self.variable)


@dataclass(frozen=True, slots=True)
class Verdict:
    key: str
    monitor: str
    incident: int
    kind: VerdictKind | Literal["undo"]
    author: str
    at: int
    reason: Reason | None = None
    start: int | None = None
    end: int | None = None
    rationale: str = ""
    asked: str = ""
    alerted: bool = False
    layout: str = ""
    members: Sequence[Sequence[Any]] = ()  # strongest first
    undoes: int | None = None
    id: int = 0

    @property
    def window(self) -> Window | None:
        return None if self.start is None or self.end is None else Window(start=self.start, end=self.end)

    @property
    def frozen(self) -> list[Frozen]:
        return [Frozen(*member) for member in self.members]


NAMES = [field.name for field in fields(Verdict)]
LOG = select(*(verdicts.c[name] for name in NAMES)).order_by(verdicts.c.id)
BY_ID = LOG.where(verdicts.c.id == bindparam("id"))
BY_KEY = LOG.where(verdicts.c.key == bindparam("key"))
OF_INCIDENT = LOG.where(verdicts.c.incident == bindparam("incident"))
WITH_TRACES = (
    LOG.add_columns(verdicts.c.traces, evidence.c.around)
    .join(evidence, evidence.c.verdict == verdicts.c.id)
    .where(verdicts.c.id.in_(bindparam("ids", expanding=True)))
)
APPEND = verdicts.insert()
IS_STANDING = (incidents.c.id == verdicts.c.incident) & (incidents.c.verdict == verdicts.c.id)
STANDING = (
    select(verdicts.c.id, evidence.c.layout)
    .select_from(verdicts.join(incidents, IS_STANDING).join(evidence, evidence.c.verdict == verdicts.c.id))
    .where(verdicts.c.monitor == bindparam("monitor"))
    .order_by(verdicts.c.at.desc(), verdicts.c.id.desc())
    .limit(bindparam("most"))
)
ANSWERED = (
    select(verdicts.c.asked)
    .join(incidents, IS_STANDING)
    .where(verdicts.c.monitor == bindparam("monitor"), verdicts.c.at > bindparam("since"))
    .where(verdicts.c.asked != "")
)


def append(db: Connection, verdict: Verdict, traces: bytes | None = None) -> int:
    (number,) = new_ids(db, verdicts, 1)
    row = {name: getattr(verdict, name) for name in NAMES} | {"id": number, "traces": traces}
    db.execute(APPEND, row)
    if verdict.kind != "undo":
        upsert(db, evidence, [{"verdict": number, "monitor": verdict.monitor, "layout": ""}])
    return number


def where(db: Connection, *conditions: ColumnElement[bool]) -> list[Verdict]:
    return [Verdict(*row) for row in db.execute(LOG.where(*conditions))]


def opinions_of(log: Sequence[Verdict]) -> list[Verdict]:
    """Those entries that are verdicts and have not been undone."""
    undone = {entry.undoes for entry in log}
    return [entry for entry in log if entry.kind != "undo" and entry.id not in undone]


def by_key(db: Connection, key: str) -> Verdict | None:
    row = db.execute(BY_KEY, {"key": key}).first()
    return Verdict(*row) if row else None


def by_id(db: Connection, number: int) -> Verdict | None:
    row = db.execute(BY_ID, {"id": number}).first()
    return Verdict(*row) if row else None


def of_incident(db: Connection, incident: int) -> list[Verdict]:
    return [Verdict(*row) for row in db.execute(OF_INCIDENT, {"incident": incident})]


def by_ids(db: Connection, ids: Sequence[int]) -> list[Verdict]:
    return [verdict for some in batches(ids, 1000) for verdict in where(db, verdicts.c.id.in_(some))]


def undone(db: Connection, monitor: str, after: int = 0) -> set[int]:
    """The verdicts that were undone by entries after this one."""
    undos = verdicts.c.monitor == monitor, verdicts.c.id > after, verdicts.c.kind == "undo"
    return set(db.scalars(select(verdicts.c.undoes).where(*undos)))


def count_standing(db: Connection, monitor: str, after: int, through: int) -> int:
    """Of the verdicts between these ids, those that are neither undone nor replaced."""
    between = verdicts.c.id > after, verdicts.c.id <= through
    query = select(func.count()).select_from(verdicts.join(incidents, IS_STANDING))
    return db.scalar(query.where(verdicts.c.monitor == monitor, *between)) or 0


def latest(db: Connection) -> int:
    """The id of the last entry of any monitor."""
    return counter(db, verdicts.name)


def standing(db: Connection, monitor: str, most: int) -> dict[int, str]:
    """The latest standing verdicts, oldest first, each with the layout of its evidence."""
    return dict(map(tuple, reversed(db.execute(STANDING, {"monitor": monitor, "most": most}).all())))


def with_traces(db: Connection, ids: Sequence[int]) -> Iterator[tuple[Verdict, bytes | None, bytes | None]]:
    """Each verdict with its frozen traces and the traces around it."""
    for some in batches(ids, 1000):
        for *row, traces, around in db.execute(WITH_TRACES, {"ids": some}).all():
            yield Verdict(*row), traces, around


def lacking_evidence(
    db: Connection, monitor: str, layout: str, most: int
) -> list[tuple[Verdict, bytes | None, bool]]:
    """Verdicts with no evidence from this layout of detector, each with its raw context if that was kept,
    and whether it froze traces of this layout."""
    # Two ranges, which the index serves, in place of one inequality, which it does not.
    lacking = or_(
        *(
            (evidence.c.monitor == monitor) & side
            for side in (evidence.c.layout < layout, evidence.c.layout > layout)
        )
    )
    ids = db.scalars(select(evidence.c.verdict).where(lacking).limit(most)).all()
    if not ids:
        return []
    traced = (verdicts.c.layout == layout) & verdicts.c.traces.is_not(None)
    query = LOG.add_columns(evidence.c.context, traced).join(evidence, evidence.c.verdict == verdicts.c.id)
    rows = db.execute(query.where(verdicts.c.id.in_(ids)))
    return [(Verdict(*row), context, bool(frozen)) for *row, context, frozen in rows]


def save_evidence(
    db: Connection, verdict: Verdict, layout: str, context: bytes | None, around: bytes | None
) -> None:
    row = {"verdict": verdict.id, "monitor": verdict.monitor, "layout": layout}
    upsert(db, evidence, [row | {"context": context, "around": around}])


def answered(db: Connection, monitor: str, since: int) -> Sequence[str]:
    """The strategy of each question that has a standing answer from after this time."""
    return db.scalars(ANSWERED, {"monitor": monitor, "since": since}).all()


def tally(db: Connection, monitor: str, period: int) -> Sequence[Row[Any]]:
    """How many standing verdicts there are of each period, kind, reason, and alerted or not."""
    listed = (
        select(
            (verdicts.c.at - verdicts.c.at % period).label("period"),
            verdicts.c.kind,
            verdicts.c.reason,
            verdicts.c.alerted,
        )
        .join(incidents, IS_STANDING)
        .where(verdicts.c.monitor == monitor)
        .subquery()
    )
    return db.execute(
        select(listed, func.count().label("verdicts")).group_by(*listed.c).order_by(listed.c.period)
    ).all()
