"""Prometheus metrics. They hold counts and times, and nothing of the data."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kpiloop.domain.time import SECOND
from kpiloop.loop.status import health
from kpiloop.loop.watch import Loop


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

        monitors, deliveries = state.monitors, state.deliveries
        gauges = [
            (
                "cycle_lag_seconds",
                "Since the last successful cycle",
                "monitor",
                {x.name: age(x.last_cycle) for x in monitors},
            ),
            (
                "cycle_duration_seconds",
                "Of the last successful cycle",
                "monitor",
                {x.name: x.seconds for x in monitors},
            ),
            (
                "cycle_failing",
                "1 if the last cycle failed",
                "monitor",
                {x.name: bool(x.error) for x in monitors},
            ),
            (
                "data_lag_seconds",
                "Since the end of the newest scored period",
                "monitor",
                {x.name: age(x.newest) for x in monitors},
            ),
            ("series", "Known series", "monitor", {x.name: x.series for x in monitors}),
            (
                "unscored_series",
                "Series with no recent score",
                "monitor",
                {x.name: x.unscored_count for x in monitors},
            ),
            (
                "delivery_backlog",
                "Changes that wait to be delivered",
                "delivery",
                {x.name: x.backlog for x in deliveries},
            ),
            (
                "delivery_lag_seconds",
                "Since the last successful delivery",
                "delivery",
                {x.name: age(x.last_success) for x in deliveries},
            ),
            (
                "delivery_failing",
                "1 if the last delivery failed",
                "delivery",
                {x.name: bool(x.error) for x in deliveries},
            ),
        ]
        for name, meaning, label, values in gauges:
            gauge = GaugeMetricFamily(f"kpiloop_{name}", meaning, labels=[label])
            for owner, value in values.items():  # type: ignore[attr-defined]
                if value is not None:
                    gauge.add_metric([owner], float(value))
            yield gauge
