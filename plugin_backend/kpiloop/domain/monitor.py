"""A monitor: what to read, how to judge it and how to learn. These are the keys of kpiloop.yaml."""

import operator
import re
from datetime import date, datetime
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from kpiloop.domain.calendar import Calendar
from kpiloop.domain.formula import Formula, Operation
from kpiloop.domain.grid import Entity
from kpiloop.domain.time import DAY, HOUR, MINUTE, SECOND, from_datetime, parse_duration

Duration = Annotated[int, BeforeValidator(parse_duration)]
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]
Kind = Literal["kpi", "telemetry"]
Aggregate = Literal["mean", "sum", "count", "min", "max", "last"]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True
    )


class Variable(Settings):
    """A KPI or channel: a field of that name, the ratio of two, or a formula over several."""

    bad: Literal["up", "down", "both"] = "both"
    unit: str = ""
    formula: str | None = None
    aggregate: Aggregate | None = None  # if absent, the mean of one series; a ratio's fields are summed
    counter: bool | None = None  # its fields are running totals; if absent, their history tells
    numerator: str | None = None
    denominator: str | None = None
    min_volume: float = Field(20, ge=0)  # a period with fewer attempts is not judged alone
    volume: str | None = None  # the variable or field that counts the traffic behind a ready-made rate
    min_change: float = Field(0, ge=0, allow_inf_nan=False)  # the least change worth an alert
    alert_below: float | None = Field(None, allow_inf_nan=False)  # hard limits
    alert_above: float | None = Field(None, allow_inf_nan=False)

    @model_validator(mode="after")
    def _room_between_limits(self) -> Self:
        if (
            self.alert_below is not None
            and self.alert_above is not None
            and self.alert_below > self.alert_above
        ):
            raise ValueError("alert_below is over alert_above, so every value would alert; swap them")
        return self

    @model_validator(mode="after")
    def _whole_ratio(self) -> Self:
        if (self.numerator is None) != (self.denominator is None):
            raise ValueError("a ratio needs both a numerator and a denominator")
        if self.formula is not None and self.numerator is not None:
            raise ValueError("give either a formula, or a numerator and a denominator")
        return self

    @field_validator("formula")
    @classmethod
    def _readable_formula(cls, text: str | None) -> str | None:
        if text is not None:
            Formula.parse(text)
        return text

    @cached_property
    def expression(self) -> Formula | None:
        """The formula or the ratio, if it has one."""
        if self.numerator and self.denominator:
            return Formula(Operation("/", self.numerator, self.denominator))
        return Formula.parse(self.formula) if self.formula else None


class Period(Settings):
    """Times without a zone are in the monitor's."""

    start: datetime
    end: datetime

    def span(self, timezone: str) -> tuple[int, int]:
        start, end = (
            at if at.tzinfo else at.replace(tzinfo=ZoneInfo(timezone)) for at in (self.start, self.end)
        )
        return from_datetime(start), from_datetime(end)


class PlannedWorks(Period):
    tags: dict[str, str] = {}  # none means every entity
    note: str = ""


class DetectorChoice(Settings):
    """A detector's name, with its own options beside it."""

    model_config = ConfigDict(extra="allow")
    name: str

    @property
    def options(self) -> dict[str, Any]:
        return self.model_extra or {}


class Learning(Settings):
    update: Literal["bounded", "paper"] = "bounded"
    classifier: Literal["default", "svm", "none"] = "default"
    strategy: Literal["dynamic", "uncertain", "mlp", "random"] = "uncertain"
    bootstrap: Literal["clusters_and_outliers", "clusters", "outliers"] = "clusters_and_outliers"
    bootstrap_size: int = Field(15, ge=0, le=200)
    budget: int = Field(10, ge=0, le=200)  # questions a day
    every: Duration = Field(DAY, gt=0)
    seed: int = Field(0, ge=0)


class Monitor(Settings):
    name: str
    kind: Kind = "kpi"
    step: Duration = Field(gt=0, le=DAY)

    measurement: str | tuple[str, ...] | None = None
    flux: bool | str = False  # read through Flux: true, or a query of one's own
    where: dict[str, str] = {}
    entity: Names = ()  # the tags that tell entities apart
    group: str | None = None  # entities that share this tag share incidents
    variable_tag: str | None = None  # the tag that names the KPI
    variables: dict[str, Variable] = {}  # names or patterns; none means every numeric and boolean field
    exclude: Names = ()  # patterns
    stamped: Literal["start", "end"] = "start"
    late: Duration | None = None
    history: Duration | None = None

    timezone: str = "UTC"
    country: str | None = None
    holidays: frozenset[date] = frozenset()
    works: tuple[PlannedWorks, ...] = ()

    detector: DetectorChoice | None = None
    runs: bool = False  # each entity is a separate run, judged against the nominal runs
    nominal: Period | None = None
    nominal_runs: Names = ()
    anomalous_runs: Names = ()  # known faults, by which the detector adjusts its alert line
    learning: Learning = Learning()

    @field_validator("variables", mode="before")
    @classmethod
    def _names_alone(cls, given: object) -> object:
        if isinstance(given, dict):
            return {name: settings or {} for name, settings in given.items()}
        return {str(name): {} for name in given} if isinstance(given, list | tuple) else given

    @field_validator("detector", mode="before")
    @classmethod
    def _name_alone(cls, given: object) -> object:
        return {"name": given} if isinstance(given, str) else given

    @field_validator("name")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        """It names files, measurements and dashboards."""
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}", name):
            raise ValueError("use up to 63 ASCII letters, digits, _ . and -, starting with a letter or digit")
        return name

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name != "UTC" and name not in available_timezones():
            raise ValueError(f"{name!r} is not a time zone; use an IANA name, such as Europe/Madrid")
        return name

    @field_validator("country")
    @classmethod
    def _known_country(cls, code: str | None) -> str | None:
        if code is not None:
            from holidays import list_supported_countries

            country, _, region = code.partition("-")
            regions = list_supported_countries().get(country)
            if regions is None or (region and region not in regions):
                raise ValueError(
                    f"{code!r} has no holiday calendar; use an ISO 3166 code, such as ES or DE-BY"
                )
        return code

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if DAY % self.step:
            raise ValueError("step must divide a day evenly; use 100ms, 5m, 15m, 1h or 1d, for example")
        if self.kind == "kpi" and (self.runs or self.nominal or self.nominal_runs):
            raise ValueError("runs, nominal and nominal_runs need kind: telemetry")
        for name, variable in self.variables.items() if self.kind == "telemetry" else ():
            if variable.min_change or (variable.alert_below, variable.alert_above) != (None, None):
                raise ValueError(
                    f"variables.{name}: alert_below, alert_above and min_change need kind: kpi; "
                    "add such a monitor on the same measurement"
                )
        for key in ("nominal_runs", "anomalous_runs"):
            if getattr(self, key) and not self.runs:
                raise ValueError(f"{key} needs runs: true")
        if self.variable_tag in (*self.entity, self.group or ""):
            raise ValueError(
                f"variable_tag: {self.variable_tag} is also the entity or group; use another tag"
            )
        for index, period in enumerate((self.nominal, *self.works), -1):
            if period and operator.ge(*period.span(self.timezone)):
                key = "nominal" if index < 0 else f"works[{index}]"
                raise ValueError(f"{key}: the end must be after the start")
        return self

    @property
    def measurements(self) -> tuple[str, ...]:
        return (self.measurement,) if isinstance(self.measurement, str) else self.measurement or ()

    @cached_property
    def calendar(self) -> Calendar:
        return Calendar(self.timezone, self.country, self.holidays)

    @property
    def late_window(self) -> int:
        """How far back samples may still arrive or change, in whole steps."""
        wanted = self.late
        if wanted is None:  # at least a minute, for collectors that write in batches
            wanted = max(min(3 * HOUR, 60 * self.step), self.step, MINUTE)
        return -(-wanted // self.step) * self.step

    @property
    def gap(self) -> int:
        """Missing samples for longer than this end an anomaly."""
        return self.late_window + 2 * self.step

    @property
    def cycle_interval(self) -> int:
        """Several times a step, because a period's samples arrive some time after it closes."""
        return min(max(self.step // 4, 5 * SECOND), 5 * MINUTE)

    @property
    def cycle_timeout(self) -> int:
        """How long it may go without a successful cycle: three of them, and a restart."""
        return 3 * self.cycle_interval + MINUTE

    def floor(self, moment: int) -> int:
        """The start of the period that holds this time. Periods count from local midnight in summer,
        so that a daily sample stamped at midnight falls in its own day all year."""
        return moment - (moment + self.calendar.seasons[1]) % self.step

    def variable(self, name: str) -> Variable:
        """Its own settings, else its field's if it is a state such as `mode=locked`, else a pattern's."""
        for key in (name, name.partition("=")[0]):
            if key in self.variables:
                return self.variables[key]
        return next((self.variables[key] for key in self.patterns if matches(name, key)), PLAIN)

    @cached_property
    def patterns(self) -> tuple[str, ...]:
        """The keys of `variables` that stand for several fields."""
        return tuple(key for key, one in self.variables.items() if {"*", "?"} & {*key} and not one.expression)

    def entity_of(self, tags: dict[str, str], with_group: bool = False) -> Entity:
        """The entity with these source tags. Different tag values never give one name."""
        keys = (self.group or "", *self.entity) if with_group else self.entity
        values = [tags.get(key, "") for key in keys]
        if len(values) > 1:
            values = [value.replace("%", "%25").replace("/", "%2F") for value in values]
        return Entity(
            "/".join(values) if values else self.name, {key: one for key, one in tags.items() if one}
        )

    def is_nominal(self, entity: Entity) -> bool:
        """A run that is trained on, and so not judged."""
        return any(fnmatchcase(entity.name, pattern) for pattern in self.nominal_runs)

    def group_of(self, entity: Entity) -> str:
        """What an entity's incidents and pages go by: its group, else itself."""
        return entity.tags.get(self.group or "", entity.name)


PLAIN = Variable()


def matches(name: str, pattern: str) -> bool:
    """Only * and ? are wildcards, since a KPI may be called `Throughput [Mbps]`."""
    return fnmatchcase(name, pattern.replace("[", "[[]"))
