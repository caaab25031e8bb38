"""Opening the store, and its transactions. SQLite and PostgreSQL behave alike: one writer at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from secrets import randbits
from threading import Lock
from time import monotonic
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from filelock import FileLock, Timeout
from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Executable,
    Table,
    bindparam,
    create_engine,
    event,
    func,
    make_url,
    select,
    update,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError, ProgrammingError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.sql.compiler import SQLCompiler

from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.store.tables import counters

FILE = "kpiloop.db"
MIGRATIONS = Path(__file__).parent / "migrations"
WRITER, SCHEDULER = 0x6B70_6901, 0x6B70_6902  # PostgreSQL's advisory locks
COUNTER = select(counters.c.value).where(counters.c.name == bindparam("name"))
COUNT_ON = (
    update(counters)
    .where(counters.c.name == bindparam("counter"))
    .values(value=counters.c.value + bindparam("count"))
    .returning(counters.c.value)
)
CACHE = 40_000  # KB
LONGEST_TURN = 1.0  # seconds
Item = TypeVar("Item")


class Store:
    def __init__(
        self, data_dir: Path, url: str | None = None, durable: bool = True, read_only: bool = False
    ) -> None:
        """A store that is not durable skips the wait for the disk, and suits a replay.

        One that is read-only is left in the format that it has.
        """
        self.data_dir, self._durable = data_dir, durable
        try:
            if not read_only:
                data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidInput(f"cannot use {data_dir} for data: {error.strerror}") from None
        self.sqlite = url is None
        # Parameters are users' text, and stay out of errors and logs.
        shared: dict[str, Any] = {"hide_parameters": True, "pool_size": 8, "max_overflow": 24}
        if url is None:
            address = URL.create("sqlite", database=str(data_dir / FILE))
            shared["connect_args"] = {"timeout": 30, "isolation_level": None}
            # Writes have a connection of their own, as SQLite drops a cache whenever another one writes.
            self.engine, self.writer = (create_engine(address, **shared) for _ in range(2))
            event.listen(self.writer, "connect", lambda db, _: db.execute(f"PRAGMA cache_size=-{CACHE}"))
        else:
            try:
                self.engine = self.writer = create_engine(
                    _postgres(url), pool_pre_ping=True, connect_args={"connect_timeout": 10}, **shared
                )
            except ImportError:
                raise InvalidInput("store: PostgreSQL needs kpiloop's postgres extra; install it") from None
        self._writing, self._turnstile = Lock(), Lock()  # our threads queue here, and do not poll
        self._electing, self._leader = Lock(), FileLock(data_dir / "jobs.lock", thread_local=False)
        self._session: Connection | None = None
        if read_only:
            return
        self._migrate()
        self.remember("identity", randbits(52), replace=False)
        self.identity = f"{self.recall('identity', 0):x}"

    def remember(self, name: str, value: int, replace: bool = True) -> None:
        with self.write() as db:
            set_counter(db, name, value, replace)

    def recall(self, name: str, default: int) -> int:
        with self.read() as db:
            return counter(db, name, default)

    def read(self) -> AbstractContextManager[Connection]:
        return self._connected(self.engine)

    @contextmanager
    def _connected(self, engine: Engine) -> Iterator[Connection]:
        try:
            with engine.connect() as db:
                yield db
        except (IntegrityError, ProgrammingError):
            raise  # our own mistakes
        except DBAPIError as error:
            raise Unavailable(f"the store failed: {str(error.orig).strip()}") from error
        except PoolTimeout as error:
            raise Unavailable("the store is too busy") from error

    @contextmanager
    def write(self, durable: bool = True) -> Iterator[Connection]:
        """All of it is stored when this returns, or none of it.

        What the next cycle would write again need not be `durable`, and skips the wait for the disk.
        """
        # Whoever waits holds the turnstile, so a cycle cannot take the lock back before a verdict has had it.
        with self._turnstile:
            self._writing.acquire()
        try:
            with self._connected(self.writer) as db, db.begin():
                if self.sqlite:
                    wait = "OFF" if not self._durable else "FULL" if durable else "NORMAL"
                    db.exec_driver_sql(f"PRAGMA synchronous={wait}")
                    db.exec_driver_sql("BEGIN IMMEDIATE")
                else:
                    db.execute(select(func.pg_advisory_xact_lock(WRITER)))
                yield db
        finally:
            self._writing.release()

    def write_each(self, items: Iterable[Item], work: Callable[[Connection, Item], None]) -> None:
        """Each whole or not at all, and none durably. A commit writes many pages of each index, so items
        share one for as long as no other thread waits. On PostgreSQL those that wait are other processes."""
        left = deque(items)
        while left:
            with self.write(durable=False) as db:
                until = monotonic() + LONGEST_TURN * self.sqlite
                work(db, left.popleft())
                while left and monotonic() < until and not self._turnstile.locked():
                    work(db, left.popleft())

    def lead(self) -> bool:
        """Whether this process runs the jobs. Of those that share a store, one does, until it ends."""
        with self._electing:
            if self.sqlite:
                with suppress(Timeout):
                    return self._leader.is_locked or bool(self._leader.acquire(blocking=False))
                return False
            try:
                self._session = self._session or self.engine.connect().execution_options(
                    isolation_level="AUTOCOMMIT"
                )
                return bool(self._session.scalar(select(func.pg_try_advisory_lock(SCHEDULER))))
            except DBAPIError:
                self._resign()
                return False

    def _resign(self) -> None:
        self._leader.release()
        if self._session is not None:
            self._session.invalidate()  # the lock lasts as long as the session
            self._session.close()
            self._session = None

    def back_up(self, path: Path) -> None:
        """A consistent copy, taken while the service runs."""
        if not self.sqlite:
            raise InvalidInput("this store is in PostgreSQL; back it up with pg_dump")
        if path.exists():
            raise InvalidInput(f"{path} exists already; name a new file")
        with self.read() as db:
            db.exec_driver_sql("VACUUM INTO ?", (str(path),))

    def close(self) -> None:
        self._resign()
        self.engine.dispose()
        self.writer.dispose()

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        with self.read() as db:
            found = MigrationContext.configure(db).get_current_revision()
            if found and found not in known:
                raise InvalidInput(
                    f"the store has format {found}, from a newer kpiloop; upgrade kpiloop to open it"
                )
            if self.sqlite:
                db.exec_driver_sql("PRAGMA journal_mode=WAL")
        with self.write() as db:
            config.attributes["connection"] = db
            command.upgrade(config, "head")


def _postgres(url: str) -> URL:
    try:
        address = make_url(url)
    except (ArgumentError, ValueError):
        address = None
    if address is None or address.get_backend_name() not in ("postgres", "postgresql"):
        raise InvalidInput("store: write a URL such as postgresql://kpiloop:${PASSWORD}@localhost/kpiloop")
    return address.set(drivername="postgresql+psycopg")


def counter(db: Connection, name: str, default: int = 0) -> int:
    value: int | None = db.scalar(COUNTER, {"name": name})
    return default if value is None else value


def set_counter(db: Connection, name: str, value: int, replace: bool = True) -> None:
    upsert(db, counters, [{"name": name, "value": value}], replace)


def new_ids(db: Connection, table: Table, count: int) -> range:
    if not count:
        return range(0)
    last = db.scalar(COUNT_ON, {"counter": table.name, "count": count})
    if last is None:
        db.execute(counters.insert().values(name=table.name, value=(last := count)))
    return range(last - count + 1, last + 1)


_upserts: dict[object, tuple[Executable, SQLCompiler]] = {}  # building one costs more than running it


def _upsert(
    db: Connection, table: Table, names: tuple[str, ...], replace: bool, changes: dict[str, Any]
) -> tuple[Executable, SQLCompiler]:
    shape = db.dialect.name, table.name, names, replace
    if shape not in _upserts:
        insert = (sqlite if db.dialect.name == "sqlite" else postgresql).insert(table)
        keys = [column.name for column in table.primary_key]
        changes = {name: insert.excluded[name] for name in names if name not in keys} | changes
        statement = (
            insert.on_conflict_do_update(index_elements=keys, set_=changes)
            if replace and changes
            else insert.on_conflict_do_nothing()
        )
        _upserts[shape] = statement, statement.compile(dialect=db.dialect, column_keys=list(names))
    return _upserts[shape]


def upsert(
    db: Connection, table: Table, rows: Sequence[dict[str, Any]], replace: bool = True, **changes: Any
) -> None:
    """Insert rows. Where one exists already, set the given columns, or leave it be."""
    if rows:
        db.execute(_upsert(db, table, tuple(rows[0]), replace, changes)[0], rows)


def upsert_plain(
    db: Connection, table: Table, rows: list[tuple[Any, ...]], replace: bool = True, **changes: Any
) -> None:
    """The same for whole rows of plain values. SQLAlchemy's work on a row costs more than the database's."""
    if rows:
        names = tuple(table.c.keys())
        compiled = _upsert(db, table, names, replace, changes)[1]
        given = rows if compiled.positional else [dict(zip(names, row, strict=True)) for row in rows]
        db.exec_driver_sql(compiled.string, given)


def batches(items: Sequence[Item], size: int = 5000) -> Iterator[Sequence[Item]]:
    """Both databases limit how many parameters a statement has."""
    return (items[first : first + size] for first in range(0, len(items), size))
