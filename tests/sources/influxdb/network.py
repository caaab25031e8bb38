"""A database on a real server, and a monitor that reads it."""

from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import HOUR
from kpiloop.sources import open_source
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.line_protocol import line

START = 1_704_067_200_000  # 2024-01-01
A, B = {"cell": "a"}, {"cell": "b"}


class Network:
    def __init__(self, settings, flux):
        self.settings, self.flux, self.client = settings, flux, InfluxClient(settings)

    def write(self, *points, measurement="kpi"):
        self.client.write(line(measurement, tags, fields, START + at) for tags, at, fields in points)

    def source(self, stored=(), **keys):
        keys = {
            "name": "lte",
            "step": "1h",
            "measurement": "kpi",
            "entity": "cell",
            "flux": self.flux,
            **keys,
        }
        return open_source(Monitor(**keys), self.settings, stored)

    def read(self, hours=3, **keys):
        return self.source(**keys).read(START, START + hours * HOUR)
