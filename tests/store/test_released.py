"""What kpiloop 0.1.0 stored still opens, whole.

The archive holds that release's store (as SQL), its checkpoint, and the simulated samples that it had read.
Never write it again with newer code.
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from kpiloop.loop.review.details import detail
from kpiloop.loop.review.progress import progress
from tests.network import Network

HOUR_SAVED = 422
KEPT = "verdicts", "works", "versions", "annotations"
RENAMED = {'"gist"': '"digest"'}


def rows(folder, columns):
    """Of each table, by the columns that it had in the release."""
    with closing(sqlite3.connect(folder / "kpiloop.db")) as db:
        return {table: set(db.execute(f"SELECT {names} FROM {table}")) for table, names in columns.items()}


@pytest.fixture
def released(tmp_path):
    with ZipFile(Path(__file__).with_name("released-0.1.0.zip")) as archive:
        archive.extractall(tmp_path)
    with closing(sqlite3.connect(tmp_path / "kpiloop.db")) as db:
        db.executescript((tmp_path / "store.sql").read_text(encoding="utf-8"))
        columns = {x: ", ".join(f'"{row[1]}"' for row in db.execute(f"PRAGMA table_info({x})")) for x in KEPT}
    before = rows(tmp_path, columns)
    for old, new in RENAMED.items():
        columns = {table: names.replace(old, new) for table, names in columns.items()}
    net = Network(tmp_path, hour=HOUR_SAVED)
    net.values = np.load(tmp_path / "samples.npy")
    yield net, before, lambda: rows(tmp_path, columns)
    net.store.close()


def test_everything_in_it_is_found(released):
    net, before, now = released
    assert all(before.values())
    assert now() == before
    reviewed = net.queue(view="reviewed")
    assert sorted(item.status for item in reviewed) == [
        "added",
        *["confirmed"] * 2,
        *["dismissed"] * 3,
        "modified",
    ]
    assert {one.ending for one in net.incidents()} == {None, "dismissed", "new_normal"}
    details = [detail(net.loop, incident.id) for incident in net.incidents()]
    given = [verdict for one in details for verdict in one.verdicts]
    assert len(given) == 10
    assert sum(verdict.undone for verdict in given) == 1
    assert {verdict.reason for verdict in given} == {None, "expected", "new_normal"}
    assert "traffic falls" in {verdict.rationale for verdict in given}
    assert [one.number for one in progress(net.loop, "cells").versions] == [5, 4, 3, 2, 1]


def test_it_takes_a_cycle_an_update_and_a_rollback(released):
    net, before, now = released
    (outage,) = net.firing()
    net.scale(0.05, 5, range(3), "users")
    assert {one.entity for one in net.run(2, each=2).firing()} == {outage.entity, "c5"}

    net.updater.update()
    learnt, *older = progress(net.loop, "cells").versions
    assert learnt.current
    assert learnt.verdicts >= 7
    assert any("Version 5 was made by another release" in one.why for one in (learnt, *older))

    net.updater.rollback(2, "admin")
    restored = progress(net.loop, "cells").versions[0]
    assert (restored.current, restored.outcome) == (True, "restored")
    assert "learnt again" in restored.why
    assert outage.id in {one.id for one in net.run(1).firing()}
    assert all(before[table] <= now()[table] for table in ("verdicts", "works", "versions"))
