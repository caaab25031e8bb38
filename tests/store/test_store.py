"""Opening, sharing and backing up the store."""

from contextlib import closing
from threading import Thread

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, text

import kpiloop.service.wiring  # noqa: F401 - every table is declared once the service is imported
from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.store.database import FILE, Store, counter, set_counter
from kpiloop.store.tables import metadata
from tests.waiting import eventually


def test_the_migrations_give_the_tables_that_the_code_uses(tmp_path, store_url):
    with closing(Store(tmp_path, store_url)) as store, store.read() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []


def test_a_store_from_a_newer_version_is_refused_untouched(tmp_path):
    with closing(Store(tmp_path)) as store, store.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    before = (tmp_path / FILE).read_bytes()
    with pytest.raises(InvalidInput, match="from a newer kpiloop"):
        Store(tmp_path)
    assert (tmp_path / FILE).read_bytes() == before


def test_a_file_that_is_no_store_is_named_as_the_cause(tmp_path):
    (tmp_path / FILE).write_text("not a database, " * 100)
    with pytest.raises(Unavailable, match="not a database"):
        Store(tmp_path)


def test_one_process_runs_the_jobs_and_another_takes_over(tmp_path, store_url):
    first, second = Store(tmp_path, store_url), Store(tmp_path, store_url)
    assert [first.lead(), second.lead(), first.lead()] == [True, False, True]
    first.close()
    assert any(second.lead() for _ in range(1000))  # PostgreSQL ends the first's session a moment later
    second.close()


def test_a_password_appears_in_no_error(tmp_path, postgres):
    url = postgres().replace("kpiloop:", "kpiloop:hunter2")
    with pytest.raises(Unavailable, match="authentication failed") as failure:
        Store(tmp_path, url)
    assert "hunter2" not in str(failure.value)


def test_a_long_write_commits_and_makes_way_for_a_thread_that_waits(tmp_path):
    with closing(Store(tmp_path)) as store:
        waiter, seen = Thread(target=store.remember, args=("verdict", 1)), []

        def work(db, number):
            if number == 1:
                waiter.start()
                eventually(store._turnstile.locked, 20)
            seen.append((store.recall("done", -1), counter(db, "verdict")))
            set_counter(db, "done", number)

        store.write_each(range(4), work)
        assert seen[2] == (1, 1)
        assert store.recall("done", -1) == 3


def test_a_full_disk_refuses_the_verdict_and_loses_nothing(network):
    net = network().run()
    net.add("c0", "users", (-9, -8))

    def fill(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")  # no page beyond those that the file has

    event.listen(net.store.writer, "checkout", fill)
    kept = 1
    with pytest.raises(Unavailable, match="disk is full"):  # noqa: PT012 - until the last page is used
        for hour in range(20, 400):
            net.add("c1", "users", (-hour, -hour), rationale="x" * 4000)
            kept += 1
    net.restart()
    assert len(net.queue(view="reviewed", limit=500)) == kept


def test_a_backup_taken_while_running_restores_the_verdicts(network, tmp_path):
    net = network().run()
    net.scale(0.2, 0, range(8), "traffic")
    net.give("confirmed", net.run(2).alerts()[0])
    net.store.back_up(tmp_path / "backup.db")
    net.give("dismissed", net.run(9, each=9).alerts()[0])
    net.restart()
    net.store.close()
    (tmp_path / "backup.db").replace(net.folder / FILE)
    net.open()

    (alert,) = net.run().alerts()
    assert (alert.status, alert.firing) == ("confirmed", False)
    assert alert.end >= net.at(net.hour - 4)
