"""Tickets and labels in, incidents out."""

import csv
import io
from contextlib import closing
from pathlib import Path

import pytest

from kpiloop.domain.grid import Grid
from kpiloop.domain.time import HOUR
from kpiloop.service.sandbox import Sandbox
from kpiloop.store.database import Store
from tests.network import Network

TICKETS = """Ticket;Cell;Opened;Closed;KPI;Kind;Note
1;C0;15.06.2026 10:20;15.06.2026 12:40;;;"Power cut;
see the log"
2;c1;15.06.2026 10:00;15.06.2026 12:00;traffic;;=same cause
3;s1;17.06.2026;17.06.2026;;false alarm;
4;c2;19.06.2026 08:00;19.06.2026 09:00;Users;;missed

5;c9;15.06.2026 10:00;15.06.2026 12:00;;;
6;c2;soon;19.06.2026 09:00;;;
7;c2;20.06.2026 08:00;20.06.2026 09:00;;;
8;c2;20.06.2026 08:00;20.06.2026 09:00;speed;;
9;c2;20.06.2025 08:00;20.06.2025 09:00;users;;
10;c2;20.06.2024 08:00;20.06.2024 07:00;users;;
11;c0;15.06.2026 10:00;15.06.2026 12:00;users;dismissed;
"""
REPORTED = {
    8: "no entity or site called 'c9'",
    9: "start 'soon' is not a time",
    10: "nothing was found on c2",
    11: "no KPI called 'speed'",
    12: "outside the data",
    13: "ends before it starts",
    14: "another row confirms",
}


@pytest.fixture
def review(tmp_path):
    """Makes a review's store, with an outage on two cells of s0 and one on a cell of s1."""
    network = Network(tmp_path / "unused", days=21, hour=0)
    network.store.close()
    network.scale(0, [0, 1], range(14 * 24 + 10, 14 * 24 + 13))
    network.scale(0, [4], range(16 * 24 + 10, 16 * 24 + 13))
    grid = Grid(network.entities, network.kpis, network.start, HOUR, network.values)

    def make(name):
        with closing(Store(tmp_path / name, durable=False)) as store:
            Sandbox(store, [(network.monitor, [grid])], 0).catch_up()
        return "--data-dir", name

    return make


def exported(kpiloop, what, store, *columns):
    rows = csv.DictReader(io.StringIO(kpiloop("export", what, *store)))
    return sorted(tuple(row[name] for name in columns) for row in rows)


def test_tickets_become_verdicts_once_and_other_rows_are_reported_by_line(kpiloop, review):
    store = review("a")
    Path("t.csv").write_text(TICKETS)
    assert "4 rows gave 3 verdicts" in kpiloop("import", "t.csv", *store)
    said = dict(line.removeprefix("t.csv, line ").split(": ", 1) for line in kpiloop.errors.splitlines())
    assert {int(line): REPORTED[int(line)] in why for line, why in said.items()} == dict.fromkeys(
        REPORTED, True
    )
    assert exported(kpiloop, "incidents", store, "start", "group", "status", "rationale") == [
        ("2026-06-15T10:00:00Z", "s0", "confirmed", "Power cut;\nsee the log\n=same cause"),
        ("2026-06-17T10:00:00Z", "s1", "dismissed", ""),
        ("2026-06-19T08:00:00Z", "s0", "added", "missed"),
    ]
    assert "0 verdicts. Known already: 4." in kpiloop("import", "t.csv", *store)
    assert "is already confirmed" in kpiloop.errors
    assert len(exported(kpiloop, "verdicts", store, "id")) == 3


def test_exported_labels_give_another_store_the_same_labels(kpiloop, review):
    first, second = review("a"), review("b")
    rows = "c0,2026-06-15T10:00Z,2026-06-15T12:00Z,drops,0\nc1,2026-06-15T10:00Z,2026-06-15T12:00Z,,1\n"
    Path("t.csv").write_text(f"entity,start,end,variable,label\n{rows}c2,2026-06-19,2026-06-19,users,1\n")
    kpiloop("import", "t.csv", *first)
    Path("labels.csv").write_text(kpiloop("export", "labels", *first))
    assert "7 rows gave 3 verdicts" in kpiloop("import", "labels.csv", *second)
    columns = "entity", "variable", "start", "end", "label", "kind"
    assert exported(kpiloop, "labels", second, *columns) == exported(kpiloop, "labels", first, *columns)
    Path("incidents.csv").write_text(kpiloop("export", "incidents", *first))
    with pytest.raises(SystemExit, match="lists incidents, not verdicts"):
        kpiloop("import", "incidents.csv", *second)
