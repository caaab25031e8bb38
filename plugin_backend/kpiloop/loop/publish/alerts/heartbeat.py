"""Telling Grafana until when each monitor counts as alive."""

from dataclasses import dataclass, field

from kpiloop.domain.time import HOUR, MINUTE
from kpiloop.grafana.alert_state import heartbeat_lines
from kpiloop.loop.monitors import Loop
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.store import monitors


@dataclass
class Heartbeat:
    started: int
    progress: dict[str, tuple[float, int]] = field(default_factory=dict)  # with when it last moved
    retired: set[str] = field(default_factory=set)

    def beat(self, loop: Loop, client: InfluxClient, name: str, now: int) -> None:
        database = client.settings.alerts_database
        if name not in loop.monitors:
            if name not in self.retired:  # it has left the config: write over its last deadline
                client.write(heartbeat_lines(name, now, now + HOUR, last=0), database)
                self.retired.add(name)
            return
        with loop.store.read() as db:
            state = monitors.state(db, name)
        done, moved = self.progress.get(name, (None, 0))
        if state.progress not in (None, done):  # a long read of history is alive as long as it moves
            done, moved = self.progress[name] = state.progress, now
        monitor = loop.monitors[name]
        # A cycle that finds no samples at all is no sign of life, and no dead feed would say so.
        cycled = state.cycled if state.newest or monitor.runs else None
        # The clock may have gone back.
        alive = [at for at in (cycled or self.started, moved) if at <= now + MINUTE]
        deadline = max(alive, default=now) + monitor.cycle_timeout
        client.write(heartbeat_lines(name, now, deadline), database)
