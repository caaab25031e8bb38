"""A stream on disk, so that a restart does not read its history again. It can always be rebuilt."""

import logging
import os
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import orjson

from kpiloop.detectors.contract import State
from kpiloop.domain.digest import digest
from kpiloop.domain.errors import Unavailable
from kpiloop.domain.grid import Entity
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.detect.shard import Shard
from kpiloop.loop.detect.stream import Stream
from kpiloop.store import rescoring
from kpiloop.store.blobs import pack_traces, unpack_traces

log = logging.getLogger(__name__)
FORMAT = 6  # a checkpoint of another format is rebuilt from history


def save_checkpoints(scorer: Scorer, interval: float = 0) -> None:
    """Recordings need none: they are quick to score again."""
    for name, stream in scorer.streams.items():
        settled, when = stream.saved
        if scorer.feeds[name].extent is None and stream.settled != settled and monotonic() - when >= interval:
            _save(scorer.checkpoint, _fingerprint(scorer), stream, scorer.nominal.shared)
            stream.saved = stream.settled, monotonic()
            with scorer.store.write() as db:
                rescoring.checkpoint_saved(db, scorer.name)


def restore(scorer: Scorer, latest: int) -> Stream | None:
    """If the checkpoint fits the config, and is no further on than the store."""
    try:
        stream = _load(scorer, latest)
    except FileNotFoundError:
        return None
    except Exception as error:  # damage can make zipfile, zlib or NumPy raise almost anything
        log.warning(
            "the checkpoint %s is damaged (%s), so kpiloop reads the history again", scorer.checkpoint, error
        )
        return None
    if stream:
        with scorer.store.write() as db:
            rescoring.checkpoint_restored(db, scorer.name)
    return stream


def _fingerprint(scorer: Scorer) -> str:
    """Of all that must be the same for a checkpoint to be used."""
    monitor, detector = scorer.monitor, scorer.detector
    settings = monitor.model_dump_json(exclude={"learning", "works", "history", "holidays"})
    state = [(name, array.shape, array.dtype.str) for name, array in detector.fresh(0).items()]
    code = version("kpiloop"), FORMAT, state, detector.signals
    origins = [feed.floor(monitor, 0) for feed in scorer.feeds.values()]
    return digest(code, scorer.store.identity, settings, detector.variables, origins)


def _save(path: Path, fingerprint: str, stream: Stream, shared: State) -> None:
    header = {
        "fingerprint": fingerprint,
        "settled": stream.settled,
        "ongoing": stream.ongoing,
        "fleet": [(day, typical.tolist()) for day, typical in stream.fleet.days.items()],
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


def _load(scorer: Scorer, latest: int) -> Stream | None:
    with scorer.checkpoint.open("rb") as file, np.load(file, allow_pickle=False) as saved:
        header = orjson.loads(saved["header"].tobytes())
        if header["fingerprint"] != _fingerprint(scorer) or header["settled"] > latest:
            return None
        arrays = dict(saved)
    groups: dict[str, State] = {}
    for key, array in arrays.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = array
    stream = Stream(scorer.monitor, scorer.detector, header["settled"], scorer.nominal.begin)
    stream.saved = stream.settled, monotonic()
    stream.ongoing = [(incident, anomaly) for incident, anomaly in header["ongoing"]]
    stream.fleet.days = {day: np.array(typical, np.float32) for day, typical in header["fleet"]}
    stream.silence.state = groups["silence"]
    stream.carried = unpack_traces(arrays["carried"].tobytes())
    shards = [Shard(names, groups[str(n)], arrays[f"latest{n}"]) for n, names in enumerate(header["shards"])]
    stream.arrange(shards, [Entity(*entity) for entity in header["entities"]])
    scorer.nominal.shared = groups.get("shared", {})
    return stream
