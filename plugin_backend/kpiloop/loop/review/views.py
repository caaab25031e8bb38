"""What reviewers are shown. The API's spec, and from it the panel's types, are generated from these."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from kpiloop.domain.anomalies import Cause, Ending, Status
from kpiloop.domain.monitor import Kind
from kpiloop.domain.thresholds import Severity
from kpiloop.domain.verdicts import Reason, VerdictKind, Window
from kpiloop.store.versions import Outcome


class View(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    @classmethod
    def of(cls, source: object, **given: object) -> Self:
        """The fields that are not given are the source's attributes of the same names."""
        return cls(**given, **{name: getattr(source, name) for name in cls.model_fields if name not in given})


class VariableView(View):
    name: str
    unit: str


class MonitorView(View):
    name: str
    kind: Kind
    step: int
    tags: list[str] = Field(description="The keys of its entities' tags, which dashboard variables may match")
    variables: list[VariableView]
    newest: int | None = Field(description="The end of the newest period that was scored")


class EntityView(View):
    name: str
    tags: dict[str, str]


class AnomalyView(View):
    id: int
    entity: str
    variable: str = Field(description="Empty for telemetry and for missing data")
    cause: Cause
    unit: str
    start: int
    end: int
    expected: float | None
    observed: float | None
    severity: Severity
    impact: float = Field(description="Comparable between cells and KPIs: hours of a typical cell's service")
    impact_text: str = Field(description="What it cost, in its KPI's own terms. Empty if unknown.")
    alerted: bool = Field(description="False if held back")
    open: bool = Field(description="It has not ended")
    ending: Ending | None = Field(description="How it ended, if it has and that is known")


class VerdictView(View):
    id: int
    key: str
    incident: int
    kind: VerdictKind
    reason: Reason | None
    author: str = Field(description="Empty for a tag verdict: Grafana does not record who edited a tag")
    at: int
    window: Window | None
    rationale: str
    undone: bool


class Item(AnomalyView):
    """An incident in a list. The entity, variable and means are its strongest member's."""

    monitor: str
    group: str
    place: str = Field(description="The entity, or the group if it is about several, or how many groups")
    episodes: int = Field(description="More than one if it is recurring")
    extent: int = Field(description="How many groups, such as sites, it spans")
    members: int
    member_ids: list[int] = Field(description="Up to 1,000, to send back with a dismissal")
    firing: bool = Field(description="Its alert is on now")
    status: Status
    disputed: bool = Field(description="Experts disagree, so it is asked again")
    verdict: VerdictView | None = Field(description="The one that applies")
    why_asked: str = ""


class Queue(View):
    items: list[Item]
    total: int
    more: bool = Field(description="Counting stopped at `total`: at 20,000, or sooner for a wide filter")
    questions_left: int = Field(description="Of today's budget")


class Contribution(View):
    variable: str
    unit: str
    share: float
    expected: float | None
    observed: float | None


class Member(AnomalyView):
    core: bool = Field(description="False for a bystander, which a verdict's labels leave out")
    tags: dict[str, str] = Field(description="Of its entity")
    contributions: list[Contribution] = Field(description="Telemetry only, greatest first")


class Similar(View):
    item: Item
    verdict: VerdictView
    similarity: float


class NoteView(View):
    id: int
    author: str
    at: int
    text: str


class Detail(View):
    item: Item
    members: list[Member] = Field(description="The strongest 200, strongest first")
    why: str = Field(description="Why it was alerted or held back")
    verdicts: list[VerdictView] = Field(description="Every opinion, latest first")
    similar: list[Similar]
    notes: list[NoteView] = Field(description="Oldest first")


class Region(View):
    incident: int
    start: int
    end: int
    status: Status
    alerted: bool


class Chart(View):
    """One series, thinned so that its spikes survive."""

    unit: str
    step: int
    times: list[int]
    observed: list[float | None]
    expected: list[float | None]
    lower: list[float | None]
    upper: list[float | None]
    regions: list[Region]
    note: str = Field(description="Why the chart is incomplete, if it is")


class Related(View):
    entity: str
    variable: str
    change: str = Field(description="What it did during the anomaly, in a few words")
    chart: Chart


class Diagnosis(View):
    summary: str = Field(description="What the data shows, with no full stop. Empty if nothing can be said.")
    since: int | None = Field(description="When it began, if it began on all of a group's entities together")
    related: list[Related] = Field(
        description="The entity's other KPIs that moved, then this KPI on its neighbours"
    )


class Worst(View):
    entity: str
    group: str
    impact: float = Field(description="Within the range, of the incidents that were not dismissed")
    incidents: int
    variable: str = Field(description="The KPI with the most impact")
    chronic: bool
    recurring: bool


class Week(View):
    """Of the alerted incidents that began in the seven days before `end`."""

    end: int
    incidents: int
    time_open: int = Field(description="Of them all together, in milliseconds")
    confirmed: int
    false_alarms: int
    learning: list[str] = Field(
        description="What the model in use learnt from that week's verdicts: the last three"
    )


class Summary(View):
    worst: list[Worst] = Field(description="The worst 20")
    weeks: list[Week] = Field(description="Latest first")


class Understood(View):
    """What a rationale's text teaches. The rest is kept as a comment."""

    clauses: list[str]
    comment: str


class DayCounts(View):
    day: int
    confirmed: int
    dismissed: int
    modified: int
    added: int


class VersionView(View):
    number: int
    at: int
    author: str
    outcome: Outcome
    why: str
    verdicts: int = Field(description="How many new verdicts lie behind it")
    low: float = Field(description="The three thresholds are those of the median KPI")
    medium: float
    high: float
    current: bool


class LearntView(View):
    text: str
    entity: str = Field(description="Empty if it holds for every entity")
    variable: str
    verdicts: list[VerdictView] = Field(description="Undo these and update, to take it back")


class Progress(View):
    days: list[DayCounts]
    versions: list[VersionView] = Field(description="Latest first")
    precision: float | None = Field(description="Significant among the reviewed alerts of the last 30 days")
    reviewed_alerts: int
    misses_found: int = Field(description="Added, or held back and then confirmed, in the last 30 days")
    pending: int = Field(description="Verdicts that the next update will learn from")
    undone: int = Field(description="Undone verdicts that the next update will unlearn")
    next_update: int | None
    alerts_by_day: list[tuple[int, int]]


class Unscored(View):
    entity: str
    variable: str
    why: str


State = Literal["ok", "starting", "training", "idle", "partial", "stale", "failing"]


class WorkerView(View):
    name: str
    threads: int
    memory: int = Field(description="Bytes in use")
    memory_limit: int | None


class MonitorStatus(View):
    name: str
    state: State = Field(description="Only `ok` means that fresh samples of all variables are being scored")
    problem: str = Field(description="Why it is not `ok`, and what to do")
    stale: bool = Field(description="It has no fresh data, or none at all")
    late_samples: int = Field(description="So far: they came after `late`, and were scored without paging")
    too_late_samples: int = Field(description="So far: they came too late to be scored")
    last_cycle: int | None
    seconds: float | None
    newest: int | None
    progress: float | None = Field(description="0 to 1 while history is being read")
    ready: int | None = Field(description="About when that will be done")
    workers: list[WorkerView] = Field(description="Of its cluster, as of the last cycle")
    error: str
    series: int
    unscored_count: int
    unscored: list[Unscored] = Field(description="The first 200")


class Delivery(View):
    name: str
    last_success: int | None
    backlog: int
    error: str


class Health(View):
    monitors: list[MonitorStatus]
    deliveries: list[Delivery]
    warnings: list[str]


class WorksView(View):
    id: int | None = Field(description="None if it comes from the config")
    monitor: str
    tags: dict[str, str]
    start: int
    end: int
    note: str
    author: str
    variable: str = Field(description="Empty means every variable")


TagProblem = Literal["conflict", "which_series", "which_detection"]


class Doubt(View):
    """A tagged annotation that cannot be read as a verdict without asking."""

    annotation: int
    problem: TagProblem
    message: str
    monitor: str | None
    start: int
    end: int
    text: str
    choices: list[Item] = Field(description="The incidents that fit")
