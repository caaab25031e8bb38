"""Numbered model versions. None is ever changed or removed."""

from dataclasses import asdict, dataclass, fields
from typing import Literal

from sqlalchemy import Connection, func, select

from kpiloop.domain.errors import NotFound
from kpiloop.store import monitors
from kpiloop.store.tables import versions

Outcome = Literal["initial", "adopted", "unproven", "rejected", "unchanged", "restored"]


@dataclass(frozen=True)
class Version:
    at: int
    author: str
    outcome: Outcome
    why: str
    thresholds: list[float]
    layout: str
    since: int = 0
    through: int = 0
    verdicts: int = 0
    number: int = 0


SUMMARIES = select(*(versions.c[field.name] for field in fields(Version)))


def add(db: Connection, monitor: str, version: Version, model: str) -> int:
    """Unless it was rejected, it is in force from now on."""
    number = (db.scalar(select(func.max(versions.c.number)).where(versions.c.monitor == monitor)) or 0) + 1
    db.execute(versions.insert(), asdict(version) | {"monitor": monitor, "number": number, "model": model})
    if version.outcome != "rejected":
        monitors.note(db, monitor, version=number)
    return number


def get(db: Connection, monitor: str, number: int) -> tuple[Version, str]:
    """With its model as JSON."""
    query = SUMMARIES.add_columns(versions.c.model).where(
        versions.c.monitor == monitor, versions.c.number == number
    )
    row = db.execute(query).first()
    if row is None:
        raise NotFound(f"the monitor {monitor} has no model version {number}")
    return Version(*row[:-1]), row.model


def history(db: Connection, monitor: str) -> list[Version]:
    query = SUMMARIES.where(versions.c.monitor == monitor).order_by(versions.c.number.desc())
    return [Version(*row) for row in db.execute(query)]
