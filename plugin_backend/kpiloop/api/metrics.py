"""Prometheus metrics. They hold counts and times, and nothing of the data."""

from collections.abc import Iterator
from functools import partial

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kpiloop.domain.time import SECOND
from kpiloop.loop.monitors import Loop
from kpiloop.service.status import health


class Metrics(Collector):
    def __init__(self, loop: Loop) -> None:
        self.loop, self.registry = loop, CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def text(self) -> bytes:
        return generate_latest(self.registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now, state = self.loop.clock(), health(self.loop)

        def age(moment: int | None) -> float | None:
            return None if moment is None else (now - moment) / SECOND

        gauges: dict[str, GaugeMetricFamily] = {}

        def show(label: str, owner: str, name: str, value: float | None, meaning: str) -> None:
            gauge = gauges.setdefault(name, GaugeMetricFamily(f"kpiloop_{name}", meaning, labels=[label]))
            if value is not None:
                gauge.add_metric([owner], float(value))

        for monitor in state.monitors:
            add = partial(show, "monitor", monitor.name)
            add("cycle_lag_seconds", age(monitor.last_cycle), "Since the last successful cycle")
            add("cycle_duration_seconds", monitor.seconds, "Of the last successful cycle")
            add("cycle_failing", bool(monitor.error), "1 if the last cycle failed")
            add("data_lag_seconds", age(monitor.newest), "Since the end of the newest scored period")
            add("feed_stale", monitor.stale, "1 while it has no fresh data, or none at all")
            add(
                "too_late_samples", monitor.too_late_samples, "Samples so far that came too late to be scored"
            )
            add("series", monitor.series, "Known series")
            add("unscored_series", monitor.unscored_count, "Series with no recent score")
            add("workers", len(monitor.workers), "Dask workers at the last cycle")
            shares = [one.memory / one.memory_limit for one in monitor.workers if one.memory_limit]
            add("worker_memory_ratio", max(shares, default=None), "The fullest worker's memory, of its limit")
        for delivery in state.deliveries:
            add = partial(show, "delivery", delivery.name)
            add("delivery_backlog", delivery.backlog, "Changes that wait to be delivered")
            add("delivery_lag_seconds", age(delivery.last_success), "Since the last successful delivery")
            add("delivery_failing", bool(delivery.error), "1 if the last delivery failed")
        yield from gauges.values()
