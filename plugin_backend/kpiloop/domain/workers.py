"""A process of a cluster that holds and scores shards."""

from typing import NamedTuple


class Worker(NamedTuple):
    name: str
    threads: int
    memory: int  # in use, in bytes
    memory_limit: int | None
