"""A stream on disk, so that a restart does not read its history again. It can always be rebuilt."""

import logging
import os
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import orjson

from kpiloop.detectors.contract import State
from kpiloop.domain.errors import Unavailable
from kpiloop.domain.grid import Entity
from kpiloop.loop.detect.feedback import Applied
from kpiloop.loop.detect.shard import Shard
from kpiloop.loop.detect.silence import Silence
from kpiloop.loop.detect.stream import Stream
from kpiloop.store.blobs import pack_traces, unpack_traces

log = logging.getLogger(__name__)
FORMAT = 3  # a checkpoint of another format is rebuilt from history


def save(path: Path, fingerprint: str, stream: Stream, shared: State) -> None:
    header = {
        "fingerprint": fingerprint,
        "settled": stream.settled,
        "applied": stream.applied,
        "entities": [(one.name, one.tags) for one in stream.entities],
        "shards": [shard.names for shard in stream.shards],
    }
    arrays: dict[str, Any] = {
        "header": np.frombuffer(orjson.dumps(header), np.uint8),
        "carried": np.frombuffer(pack_traces(stream.carried), np.uint8),
    }
    groups = {"silence": stream.silence.state, "shared": shared}
    for number, shard in enumerate(stream.shards):
        arrays[f"latest{number}"], groups[str(number)] = shard.latest, shard.state
    arrays |= {f"{group}/{name}": array for group, state in groups.items() for name, array in state.items()}
    unfinished = path.with_suffix(".partial")
    try:
        with unfinished.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    except OSError as error:
        unfinished.unlink(missing_ok=True)
        raise Unavailable(f"cannot write the checkpoint {path}: {error.strerror}") from None


def restore(path: Path, fingerprint: str, stream: Stream, latest: int) -> State | None:
    """If the checkpoint fits the config and the store, fill a new stream and give what runs share."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            header = orjson.loads(saved["header"].tobytes())
            if header["fingerprint"] != fingerprint or header["settled"] > latest:
                return None
            arrays = dict(saved)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        log.warning("the checkpoint %s cannot be read (%s), so kpiloop reads the history again", path, error)
        return None
    groups: dict[str, State] = {}
    for key, array in arrays.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = array
    stream.settled = stream.frontier = header["settled"]
    stream.applied = Applied(**header["applied"])
    stream.applied.ongoing = [(incident, anomaly) for incident, anomaly in stream.applied.ongoing]
    stream.silence = Silence(groups["silence"])
    stream.carried = unpack_traces(arrays["carried"].tobytes())
    shards = [Shard(names, groups[str(n)], arrays[f"latest{n}"]) for n, names in enumerate(header["shards"])]
    stream.arrange(shards, [Entity(*entity) for entity in header["entities"]])
    return groups.get("shared", {})
