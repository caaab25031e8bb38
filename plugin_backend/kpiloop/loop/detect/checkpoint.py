"""A stream on disk, so that a restart does not read its history again. It can always be rebuilt."""

import logging
import os
import zipfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from time import monotonic

import numpy as np
import orjson

from kpiloop.detectors.contract import State
from kpiloop.domain.digest import digest
from kpiloop.domain.errors import KpiloopError, Unavailable
from kpiloop.domain.grid import Entity
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.detect.shard import Shard
from kpiloop.loop.detect.stream import Stream
from kpiloop.store import rescoring
from kpiloop.store.blobs import pack_traces, unpack_traces

log = logging.getLogger(__name__)
FORMAT = 13  # a checkpoint of another format is rebuilt from history
# All of the state changes in every cycle, so checkpoints are kept cheap by being rare. An old one costs only
# that more samples are read again after a crash.
SHARE_OF_TIME = 0.001
SHORTEST_INTERVAL, LONGEST_INTERVAL = 300, 6 * 3600  # seconds


def save_checkpoints(scorer: Scorer, when_due: bool = False) -> None:
    """Recordings need none: they are quick to score again."""
    for name, stream in scorer.streams.items():
        (settled, due), began = stream.saved, monotonic()
        wanted = stream.settled != settled and (began >= due or not when_due)
        if wanted and scorer.feeds[name].extent is None and not stream.shards.lost:
            _save(scorer.checkpoint, _fingerprint(scorer), stream, scorer.nominal.shared)
            stream.saved = stream.settled, _next_due(began)
            with scorer.store.write() as db:
                rescoring.checkpoint_saved(db, scorer.name)


def _next_due(began: float) -> float:
    ended = monotonic()
    return ended + min(max((ended - began) / SHARE_OF_TIME, SHORTEST_INTERVAL), LONGEST_INTERVAL)


def restore(scorer: Scorer, feed: Feed, latest: int) -> Stream | None:
    """If the checkpoint fits the config, and is no further on than the store."""
    try:
        stream = _load(scorer, feed, latest)
    except FileNotFoundError:
        return None
    except KpiloopError:  # from the cluster
        raise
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
    return digest(code, scorer.store.identity, settings, detector.variables, scorer.totals, origins)


def _save(path: Path, fingerprint: str, stream: Stream, shared: State) -> None:
    """An .npz file, written shard by shard."""
    unfinished = path.with_suffix(".partial")

    def write(group: str, arrays: State) -> None:
        for name, array in arrays.items():
            with archive.open(f"{group}/{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)

    header = {
        "fingerprint": fingerprint,
        "placement": stream.shards.placement,
        "settled": stream.settled,
        "ongoing": stream.ongoing,
        "fleet": [(day, typical.tolist()) for day, typical in stream.fleet.days.items()],
        "entities": [(one.name, one.tags) for one in stream.entities],
    }
    try:
        with unfinished.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                names = []
                for number, shard in enumerate(stream.shards):
                    write(str(number), shard.state)
                    names.append(shard.names)
                blobs = {
                    "header": orjson.dumps(header | {"shards": names}),
                    "carried": pack_traces(stream.carried),
                }
                write("stream", {name: np.frombuffer(blob, np.uint8) for name, blob in blobs.items()})
                write("stream", {"latest": stream.latest_settled, "last_samples": stream.last_samples})
                write("silence", stream.silence.state)
                write("shared", shared)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    except OSError as error:
        raise Unavailable(f"cannot write the checkpoint {path}: {error.strerror}") from None
    finally:
        unfinished.unlink(missing_ok=True)


def _load(scorer: Scorer, feed: Feed, latest: int) -> Stream | None:
    began, shards = monotonic(), feed.shards()
    with scorer.checkpoint.open("rb") as file, np.load(file, allow_pickle=False) as saved:
        header = orjson.loads(saved["stream/header"].tobytes()) if "stream/header" in saved else {}
        fits = header.get("fingerprint") == _fingerprint(scorer) and header["settled"] <= latest
        if not fits or (header["placement"] is None) != (shards.placement is None):
            return None
        names: dict[str, list[str]] = {}
        for group, _, name in (key.partition("/") for key in saved):
            names.setdefault(group, []).append(name)

        def read(group: str) -> State:
            return {name: saved[f"{group}/{name}"] for name in names.get(group, ())}

        stream = Stream(scorer.monitor, scorer.detector, header["settled"], scorer.nominal.begin, shards)
        stream.arrange([Entity(*entity) for entity in header["entities"]])
        stream.latest = stream.latest_settled = saved["stream/latest"]
        stream.last_samples = saved["stream/last_samples"]
        stream.carried = unpack_traces(saved["stream/carried"].tobytes())
        stream.silence.state, shared = read("silence"), read("shared")

        def each() -> Iterator[Shard]:
            for number, own in enumerate(header["shards"]):
                yield Shard(own, read(str(number)), stream.latest[[stream.rows[name] for name in own]])

        shards.restore(each(), header["placement"])
    stream.saved = stream.settled, _next_due(began)
    stream.ongoing = [(incident, anomaly) for incident, anomaly in header["ongoing"]]
    stream.fleet.days = {day: np.array(typical, np.float32) for day, typical in header["fleet"]}
    scorer.nominal.shared = shared
    return stream
