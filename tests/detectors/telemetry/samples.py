"""A small simulated server, and a telemetry detector run over it."""

import numpy as np

from kpiloop import detectors
from kpiloop.detectors.contract import Samples
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.traces import ALARM

VARIABLES = ("requests", "cpu", "memory")
REQUESTS, CPU, MEMORY = range(3)
DAY = 96  # samples


def monitor(name="ims", **options):
    return Monitor(name="servers", kind="telemetry", step="15m", detector={"name": name, **options})


def build(name="ims", **options):
    return detectors.build(monitor(name, **options), VARIABLES)


def server(days, seed=0):
    """CPU follows the daily cycle of requests. Memory is noise round a level."""
    load = np.sin(2 * np.pi * np.arange(days * DAY) / DAY)
    noise = np.random.default_rng(seed).normal(0, [10, 0.5, 1], (len(load), 3))
    return (np.outer(load, [500, 25, 0]) + noise + [1000, 50, 60]).astype(np.float32)


def run(detector, values, state=None, marks=None):
    marks = np.zeros(values.shape, np.uint8) if marks is None else marks
    clock = monitor().calendar.clock(np.arange(len(values)) * detector.step, detector.step)
    samples, thresholds = Samples(values[None], marks[None], clock), np.float32([[detector.thresholds]])
    return detector.score(detector.fresh(1) if state is None else state, samples, thresholds)


def alarms(scores):
    return scores.level[0, :, 0] == ALARM
