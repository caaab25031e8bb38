"""A monitor's samples in InfluxDB, as a grid. InfluxQL and Flux differ only in how they fetch points."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from threading import Lock
from typing import Literal, NamedTuple, get_args

import numpy as np
import polars as pl

from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR, now
from kpiloop.domain.words import some
from kpiloop.sources import counters
from kpiloop.sources.grid import check_size
from kpiloop.sources.influxdb.client import InfluxClient, in_slices
from kpiloop.sources.influxdb.line_protocol import ESCAPE, restored
from kpiloop.sources.influxdb.schema import Catalog, Location, Schema
from kpiloop.sources.influxdb.totals import Totals, with_rates
from kpiloop.sources.points import Gridder, Points
from kpiloop.sources.variables import Variables

MOST_FILTERED = 100  # values of variable_tag in one query; with more, all are fetched

Edge = Literal["first", "last"]
Where = Mapping[str, Sequence[str]]  # each tag has one of these values


class Request(NamedTuple):
    measurement: str
    fields: Sequence[str]
    text: bool  # the fields are strings, and not numbers or booleans
    tags: Sequence[str]  # that tell series apart
    where: Where
    mixed: Collection[str]  # the fields that have several types
    edge: Edge | None = None  # only this point of each series is needed
    exact: bool = False  # a running total's increase can be less than float32 resolves

    @property
    def number(self) -> type[pl.DataType]:
        return pl.Float64 if self.exact else pl.Float32


class Plan(NamedTuple):
    schema: Schema
    variables: Variables
    totals: frozenset[str] = frozenset()  # the fields that are running totals


class InfluxSource(ABC):
    def __init__(
        self, monitor: Monitor, client: InfluxClient, stored: Iterable[tuple[Entity, int]] = ()
    ) -> None:
        self.monitor, self.client = monitor, client
        self.gridder, self.lock = Gridder(monitor, stored), Lock()
        self.received = 0  # values so far, counted while long replies arrive
        self._plan: Plan | None = None
        self._on_utc: bool | None = None  # unknown until there are points

    @abstractmethod
    def fetch(self, request: Request, start: int, end: int) -> list[Points]:
        """The raw points from `start` up to `end`, with their columns in the request's order."""

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.monitor, self.client)

    @cached_property
    def _totals(self) -> Totals:
        return Totals(self.monitor, self.catalog)

    def variables(self) -> tuple[str, ...]:
        """Each call looks for new fields, which the reads after it include."""
        return self._new_plan().variables.names

    @property
    def plan(self) -> Plan:
        return self._plan or self._new_plan()

    def _new_plan(self) -> Plan:
        schema = self.catalog.schema()
        plan = Plan(schema, Variables(self.monitor, schema.states, schema.partly_text))
        if not plan.variables.names:
            left = f"no variable is left to monitor among the fields {some([*schema.states])}"
            raise Unavailable(next(self._mismatches(plan), f"{left}; check variables and exclude"))
        said = plan.variables.counters
        if totals := self._totals.among(said, partial(self._raw, plan._replace(totals=frozenset(said)))):
            plan = Plan(
                schema, Variables(self.monitor, schema.states, {*schema.partly_text, *totals}), totals
            )
        self._plan = plan
        return plan

    def problems(self) -> list[str]:
        """What the config asks for and is not scored, as of the latest read."""
        return [*self._mismatches(self.plan), *filter(None, [self.gridder.problem])]

    def _mismatches(self, plan: Plan) -> Iterator[str]:
        schema, variables, _ = plan
        monitor, database = self.monitor, self.client.settings.database
        for name in schema.empty:
            yield f"found no points in {name or 'the Flux query'} of {database}; check both names"
        if len(schema.empty) == len(schema.tags):
            return
        for key in dict.fromkeys([*monitor.entity, monitor.group, monitor.variable_tag, *monitor.where]):
            if key and key not in schema.all_tags:
                yield f"there is no tag {key!r}; the tags are {some(schema.all_tags)}"
        yield from variables.problems
        for name in filter(schema.now_text.__contains__, variables.fields):
            yield f"the field {name!r} now holds text, so it is skipped; make its collector write numbers"

    def left_out(self) -> list[str]:
        """The fields that no variable uses."""
        schema, variables, _ = self.plan
        return [name + " (text)" * (schema.states[name] is not None) for name in variables.left_out]

    @cached_property
    def _stamp_offset(self) -> int:
        """How much later than a period its stamps lie. A stamp on the hour ends the hour before."""
        if self.monitor.stamped == "start":
            return 0
        winter, summer = self.monitor.calendar.seasons
        # Periods keep summer time, so in winter the local midnight that ends one comes an hour late.
        return 1 + (summer - winter if self.monitor.step > HOUR else 0)

    def floor(self, moment: int) -> int:
        """The start of the period that holds this time.

        In a half-hour zone, hours follow the stamps, which may be on the local hour or on the UTC hour.
        """
        step, local = self.monitor.step, self.monitor.floor(moment)
        if step > HOUR or not local % step:
            return local
        if self._on_utc is None:
            plan, end = self.plan, now()
            requests = [one._replace(edge="last") for one in self._requests(plan, {})]
            if tables := self._points(plan, requests, end - DAY, end) or self._points(plan, requests, 0, end):
                times = np.concatenate([table.times for table in tables]) + self._stamp_offset
                # Stamps may lie a little after the hour, and events at any time.
                self._on_utc = bool(np.mean(times % step < step / 6) > 0.75)
        return moment - moment % step if self._on_utc else local

    def read(self, start: int, end: int, entity: Entity | None = None) -> Grid:
        return self.read_where(self.plan, self._tags_of(entity) if entity else {}, start, end, entity)

    def read_variable(self, start: int, end: int, entity: Entity, variable: str) -> Grid:
        """The grid may have other variables too."""
        plan = self.plan._replace(variables=self.plan.variables.only(variable))
        return self.read_where(plan, self._tags_of(entity), start, end, entity)

    def _tags_of(self, entity: Entity) -> Where:
        return {key: [entity.tags[key]] for key in self.monitor.entity if key in entity.tags}

    def read_where(self, plan: Plan, tags: Where, start: int, end: int, entity: Entity | None = None) -> Grid:
        length = max(end - start, 0) // self.monitor.step
        check_size(1, length, len(plan.variables.fields))
        step, end = self.monitor.step, start + length * self.monitor.step
        lead = (2 * counters.reach(step) // step + 2) * step if plan.totals else 0
        tables = self._raw(plan, tags, start - lead, end) if length else []
        if lead:
            rates = (with_rates(one, plan.totals, start, step).between(start, end) for one in tables)
            tables = [one for one in rates if len(one.times)]
        with self.lock:
            return self.gridder.grid(plan.variables, tables, start, length, entity)

    def earliest(self, start: int, end: int, entity: Entity) -> int:
        """The first period with a point, or else the end. Asking about all entities takes as long where
        they have none, so they are asked only about the time before this one's first point."""
        plan, step = self.plan, self.monitor.step
        for tags in self._tags_of(entity), {}:
            requests = [request._replace(edge="first") for request in self._requests(plan, tags)]
            tables = self._points(plan, requests, start, end) if start < end else []
            first = min((int(table.times.min()) for table in tables), default=end)
            end = first - (first - start) % step
        return end

    def spans(self, start: int, end: int) -> dict[Entity, tuple[int, int]]:
        plan = self.plan
        requests = self._requests(plan, {})
        edges = [request._replace(edge=edge) for request in requests for edge in get_args(Edge)]
        tables = self._points(plan, edges, start, end)
        with self.lock:
            return self.gridder.spans(tables, start)

    def _raw(self, plan: Plan, tags: Where, start: int, end: int) -> list[Points]:
        return self._points(plan, self._requests(plan, tags) if all(tags.values()) else (), start, end)

    def _points(self, plan: Plan, requests: Iterable[Request], start: int, end: int) -> list[Points]:
        tables: list[Points] = []
        offset, entity = self._stamp_offset, self.monitor.entity
        for request in requests:
            if parts := in_slices(partial(self.fetch, request), start + offset, end + offset):
                points = Points.joined(parts)
                points = replace(points, times=points.times - offset).between(start, end)
                tables += self._named(plan, request, points)
        if tables and entity and {*entity}.isdisjoint(tags := plan.schema.all_tags):
            raise InvalidInput(
                f"entity: no series has the tag {' or '.join(entity)}; the tags are {some(tags)}"
            )
        return tables

    def _requests(self, plan: Plan, own: Where) -> Iterator[Request]:
        """One for the numbers of each measurement, and one for its strings."""
        (schema, variables, totals), tag = plan, self.monitor.variable_tag
        wanted = defaultdict(list)
        for name in filter(schema.locations.__contains__, variables.fields):
            wanted[schema.locations[name].measurement, schema.states[name] is not None].append(name)
        for (measurement, text), names in wanted.items():
            keys = list(dict.fromkeys(schema.locations[name].key for name in names))
            kpis = list(dict.fromkeys(schema.locations[name].kpi for name in names))
            # A tag may have a value for each event, so others are fetched only if they must not be merged.
            exact = not totals.isdisjoint(names)
            others = schema.tags[measurement] if exact or variables.unmergeable.intersection(names) else []
            tags = list(dict.fromkeys([*self.gridder.entities.keys, *filter(None, [tag]), *others]))
            chosen = {tag: kpis} if tag and len(kpis) <= MOST_FILTERED else {}
            where = {**chosen, **{key: [value] for key, value in self.monitor.where.items()}, **own}
            mixed = {schema.locations[name].key for name in schema.mixed.intersection(names)}
            yield Request(measurement, keys, text, tags or ["none"], where, mixed, exact=exact)

    def _named(self, plan: Plan, request: Request, points: Points) -> Iterator[Points]:
        """The points of each KPI, under the monitor's names for their tags and fields."""
        tags = [_restored(one).alias(key) for key, one in zip(request.tags, points.tags, strict=True)]
        points, tag = replace(points, tags=pl.DataFrame(tags)), self.monitor.variable_tag
        names = {plan.schema.locations.get(name): name for name in plan.variables.fields}
        for kpi, part in points.split(tag) if tag else [("", points)]:
            wanted = (names.get(Location(request.measurement, kpi, key)) for key in request.fields)
            fields = [column.alias(name) for name, column in zip(wanted, part.fields, strict=True) if name]
            if fields:
                yield replace(part, fields=pl.DataFrame(fields))


def _restored(values: pl.Series) -> pl.Series:
    """A chart asks for one series, and each query of Polars' would wait for a core."""
    values = values.fill_null("") if values.has_nulls() else values
    escaped = list({one for one in values.to_list() if ESCAPE in one})
    return values.replace(escaped, [restored(one) for one in escaped]) if escaped else values
