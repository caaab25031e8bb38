"""Monitors that have another name in the config than they had in the store."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, func, inspect, select, update

from kpiloop.domain.digest import digest
from kpiloop.domain.monitor import Monitor
from kpiloop.store import monitors
from kpiloop.store.annotations import annotations
from kpiloop.store.tables import incidents, verdicts
from kpiloop.store.tables import monitors as stored


def follow(db: Connection, configured: Sequence[Monitor]) -> list[tuple[str, str]]:
    """A new monitor takes over all of one that has left the config, if the two alone read the same series.

    Gives each old name with its new one.
    """
    sources = {
        one.name: digest(one.kind, one.measurement, one.flux, one.where, one.entity) for one in configured
    }
    before = {row.name: row.source for row in db.execute(select(stored.c.name, stored.c.source))}
    renamed = []
    for source in set(sources.values()):
        gone = [name for name, own in before.items() if own == source and name not in sources]
        new = [name for name, own in sources.items() if own == source and not before.get(name)]
        if len(gone) == len(new) == 1 and not (new[0] in before and monitors.state(db, new[0]).version):
            _rename(db, gone[0], new[0])
            renamed.append((gone[0], new[0]))
    for name, source in sources.items():
        monitors.note(db, name, source=source)
    return renamed


def _rename(db: Connection, old: str, new: str) -> None:
    for table in annotations.metadata.tables.values():
        if "monitor" in table.c:
            db.execute(update(table).filter_by(monitor=old).values(monitor=new))
    # Their annotations name the monitor.
    db.execute(update(incidents).filter_by(monitor=new, alerted=True).values(unpublished=1))
    state = monitors.state(db, old)._asdict()
    monitors.note(db, new, **{key: value for key, value in state.items() if key != "name"})
    monitors.note(db, old, **{key: None for key in state if key != "name"})  # its pages are still to resolve


def unused_verdicts(db: Connection, configured: Collection[str]) -> list[str]:
    """A warning for each monitor that has verdicts and is not in the config."""
    if not inspect(db).has_table(verdicts.name):
        return []
    counts = select(verdicts.c.monitor, func.count()).where(verdicts.c.monitor.not_in(configured))
    return [
        f"the store has {count:,} verdicts of the monitor {name}, which is not in the config, so they are "
        f"not shown or learnt from. To use them, call the monitor {name} again. A new name keeps them only "
        "if kind, measurement, where and entity stay the same, and the store has never had that name"
        for name, count in db.execute(counts.where(verdicts.c.kind != "undo").group_by(verdicts.c.monitor))
    ]
