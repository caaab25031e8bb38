"""The connection to a Dask cluster. Whatever goes wrong with it is raised as Unavailable."""

import logging
import platform
import re
import ssl
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from threading import Lock, Semaphore
from typing import Any
from zlib import crc32

from distributed import Client, Future, KilledWorker, Security
from distributed.client import ClosedClientError
from distributed.comm.core import FatalCommClosedError

import kpiloop
from kpiloop import config
from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.domain.workers import Worker

TIMEOUT = 10.0  # seconds, for the scheduler to answer


def _versions() -> dict[str, str]:
    """What must be the same everywhere. A checksum tells apart two commits with one version number."""
    root = Path(kpiloop.__file__).parent
    code = crc32(b"".join(path.read_bytes() for path in sorted(root.rglob("*.py"))))
    libraries = "dask", "distributed", "numpy", "numba", "pydantic", "scikit-learn"
    return {
        "kpiloop": f"{version('kpiloop')} ({code:08x})",
        "Python": ".".join(platform.python_version_tuple()[:2]),
        **{name: version(name) for name in libraries},
    }


VERSIONS = _versions()  # of what this process has loaded, whatever is installed later


def versions() -> dict[str, str]:
    return VERSIONS


class Cluster:
    """Connects when it is first used, and again after the scheduler has been away."""

    def __init__(self, settings: config.Cluster) -> None:
        self.settings, self.name = settings, f"the Dask scheduler at {settings.address}"
        self.workers: list[Worker] = []  # as they were last seen
        self._client: Client | None = None
        self._checked: set[str] = set()  # the addresses of those with our versions
        self._lock = Lock()
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # a failed cycle names the cause

    @contextmanager
    def client(self) -> Iterator[Client]:
        try:
            with self._lock:
                if self._client is None or self._client.status != "running":
                    self.close()
                    self._client = self._connect()
                client = self._client
            yield client
        except KilledWorker as error:
            raise Unavailable(
                f"a shard has ended several Dask workers, the last {error.last_worker.address}; "
                "see its log, and give the workers more memory"
            ) from None
        except (CancelledError, ClosedClientError):
            raise Unavailable(
                f"{self.name} has lost a worker, or its connection. "
                "The next cycle goes on from the checkpoint."
            ) from None
        except (OSError, FatalCommClosedError) as error:
            self.workers = []
            cause = str(error.__cause__ or error).rpartition(">: ")[2]  # Dask puts an object's repr first
            raise Unavailable(f"{self.name} could not be reached: {cause or 'no answer'}") from None

    def _connect(self) -> Client:
        settings = self.settings
        files = {
            "tls_ca_file": settings.ca_file,
            "tls_client_cert": settings.cert_file,
            "tls_client_key": settings.key_file,
        }
        security = Security(**{key: str(path) for key, path in files.items() if path})
        try:
            context = security.get_connection_args("client")["ssl_context"]
        except (ssl.SSLError, OSError):
            raise InvalidInput("cluster: ca_file, cert_file or key_file is not a readable PEM file") from None
        if settings.address.startswith("tls:") and context is None:
            raise InvalidInput("cluster: a tls:// address needs ca_file, cert_file and key_file")
        return Client(settings.address, timeout=TIMEOUT, security=security, set_as_default=False)

    def close(self) -> None:
        client, self._client, self._checked = self._client, None, set()
        if client:
            with suppress(OSError):
                client.close(TIMEOUT)

    def check(self, only_new: bool = False) -> list[Worker]:
        """The workers, if there are any and all run what this process does."""
        with self.client() as client:
            found = self._workers(client)
            self.workers = [
                Worker(
                    str(one["name"]), one["nthreads"], one["metrics"]["memory"], one["memory_limit"] or None
                )
                for _, one in sorted(found.items())
            ]
            for address in (self.settings.address, *found):
                if not (only_new and address in self._checked):
                    self._compare(client, address)
            self._checked &= {self.settings.address, *found}
        if not found:
            raise Unavailable(
                f"{self.name} has no workers; start one with `dask worker {self.settings.address}`"
            )
        return self.workers

    def _workers(self, client: Client) -> dict[str, Any]:
        """Not `scheduler_info`, which gives its last answer when the scheduler is gone."""
        if (scheduler := client.scheduler) is None:
            raise CancelledError
        return dict(client.sync(scheduler.identity, n_workers=-1, callback_timeout=TIMEOUT)["workers"])

    def _compare(self, client: Client, address: str) -> None:
        is_scheduler = address == self.settings.address
        who = self.name if is_scheduler else f"the Dask worker at {address}"
        try:
            theirs = (
                client.run_on_scheduler(versions)
                if is_scheduler
                else client.run(versions, workers=[address])[address]
            )
        except OSError:
            if is_scheduler:
                raise
            raise CancelledError from None
        except Exception as error:  # Dask gives only the text of a failure to unpickle
            if not re.search("ModuleNotFoundError|ImportError|AttributeError", repr(error)):
                raise
            theirs = {}
        for name, ours in VERSIONS.items():
            if theirs.get(name) != ours:
                has = f"{name} {theirs[name]}" if name in theirs else "no kpiloop[cluster], or an older one"
                raise Unavailable(
                    f"{who} has {has}, and this service {name} {ours}; install the same on both"
                )
        self._checked.add(address)

    def gather(self, futures: Sequence[Future[Any]]) -> list[Any]:
        """Dask would wait for ever for a worker, and would use one that has joined with other code."""
        done = Semaphore(0)
        with self.client() as client:
            for future in futures:
                future.add_done_callback(lambda _: done.release())
            for _ in futures:
                while not done.acquire(timeout=1):
                    self.check(only_new=True)
            self.check(only_new=True)
            return list(client.gather(futures))

    def holds(self, futures: Sequence[Future[Any]]) -> bool:
        """Whether their values are still there, or on their way."""
        return all(one.client is self._client and one.status in ("finished", "pending") for one in futures)
