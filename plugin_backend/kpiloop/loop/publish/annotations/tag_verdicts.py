"""What the tags that a person typed on an annotation ask for. Nothing is guessed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import Connection

from kpiloop.domain.anomalies import Incident
from kpiloop.domain.grid import Entity
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, LATEST
from kpiloop.domain.verdicts import LONGEST_WINDOW, Opinion, Window
from kpiloop.domain.works import Works
from kpiloop.grafana import tags
from kpiloop.grafana.annotations import Annotation
from kpiloop.grafana.tags import tag
from kpiloop.loop.monitors import Loop
from kpiloop.loop.publish.annotations.content import LARGER
from kpiloop.loop.review.views import TagProblem
from kpiloop.store import annotations, incidents, monitors, verdicts
from kpiloop.store.annotations import Entry

MOST_CHOICES = 20
# Each set of words that makes sense together, with its kind and its reason.
VERDICT_WORDS: dict[frozenset[str], tuple[str, str | None]] = {
    **{frozenset({x}): (x, None) for x in ("confirmed", "dismissed", "modified", "added", "works")},
    **{frozenset({x, "confirmed"}): (x, None) for x in ("modified", "added")},
    **{frozenset({x, y}): ("dismissed", x) for x in ("expected", "new_normal") for y in (x, "dismissed")},
}


@dataclass
class Unclear(Exception):
    problem: TagProblem
    message: str
    monitor: str | None = None
    choices: Sequence[int] = ()


class Named(NamedTuple):
    """What an annotation's tags leave of one monitor."""

    monitor: Monitor
    entities: list[Entity]
    variables: list[str]


class Directory:
    """Finds series by their tags. It reads the entities once, and only if a drawn region needs them."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop

    @cached_property
    def _entities(self) -> dict[str, list[tuple[Entity, set[str]]]]:
        with self.loop.store.read() as db:
            found = {name: monitors.all_entities(db, name) for name in self.loop.monitors}
        return {
            name: [(x, {tag("entity", x.name), *tags.entity_tags(x)}) for x in some]
            for name, some in found.items()
        }

    @cached_property
    def _keys(self) -> set[str]:
        return {tags.split(x)[0] for some in self._entities.values() for _, own in some for x in own}

    def naming(self, found: Annotation) -> dict[str, set[str]]:
        """Its tags that name a monitor, a variable or entities. Keys may be typed in any case."""
        keys = {key.lower(): key for key in (*sorted(self._keys), "monitor", "kpi")}
        named = defaultdict(set)
        for typed, value in map(tags.split, found.tags):
            if value and (key := typed if typed in self._keys else keys.get(typed.lower())):
                named[key if key in ("monitor", "kpi") else "entity"].add(f"{key}:{value}")
        return named

    def named(self, db: Connection, found: Annotation) -> list[Named]:
        naming, fitting = self.naming(found), []
        for name, monitor in self.loop.monitors.items():
            entities = [entity for entity, own in self._entities[name] if naming["entity"] <= own]
            variables = [
                x for x in monitors.state(db, name).variables or [] if naming["kpi"] <= {tag("kpi", x)}
            ]
            if entities and variables and naming["monitor"] <= {tag("monitor", name)}:
                fitting.append(Named(monitor, entities, variables))
        return fitting


@dataclass(frozen=True)
class Edit:
    """One save of an annotation, less what was read from it before."""

    db: Connection
    directory: Directory
    entry: Entry
    found: Annotation
    words: frozenset[str]
    rationale: str

    def request(self) -> Opinion | list[tuple[Monitor, Works]] | None:
        """None if the store says so already. Raises Unclear."""
        if tags.SUMMARY in self.entry.tags:
            raise Unclear(
                "conflict",
                "This annotation is a summary of many incidents. Give verdicts on them in the panel.",
            )
        number = annotations.incident_of(self.db, self.entry.anomaly)
        monitor, incident = incidents.get(self.db, number) if number else (None, None)
        if self.words not in VERDICT_WORDS:
            fits = [incident.id] if incident else self._detections()
            listed = " and ".join(sorted(self.words))
            raise Unclear("conflict", f"The tags {listed} contradict each other.", monitor, fits)
        kind, reason = VERDICT_WORDS[self.words]
        if kind == "works":
            return self._works()
        if kind == "added" and (incident is None or incident.view == "gone"):
            return self._added()
        if incident is None:
            monitor, incident = incidents.get(self.db, self._detection(kind))
        elif kind == incident.status and kind in ("added", "modified") and self.entry.made is None:
            return None  # the region that was drawn, saved again
        elif kind == "added" or (kind == "modified" and not self.entry.drawn):
            advice = f"Ctrl-drag a new region and tag that {kind}, or judge this detection as it is."
            raise Unclear(
                "conflict", f"Grafana cannot change an annotation's times. {advice}", monitor, [incident.id]
            )
        if kind != "modified" and self._stands(incident, kind, reason):
            return None
        window = self._window(self.directory.loop.monitors[monitor or ""]) if kind == "modified" else None
        return self._opinion(kind=kind, incident=incident.id, reason=reason, window=window)

    def _opinion(self, **fields: object) -> Opinion:
        if self.entry.anomaly and "?incident=" in self.found.text and LARGER not in self.found.text:
            fields["shown"] = [self.entry.anomaly]  # its text, as the person read it, showed it alone
        key = f"annotation:{self.entry.key}:{self.found.updated}:{'+'.join(sorted(self.words))}"
        return Opinion.model_validate({"key": key, "rationale": self.rationale, **fields})

    def _stands(self, incident: Incident, kind: str, reason: str | None) -> bool:
        standing = verdicts.by_id(self.db, incident.verdict or 0)
        if standing is None or incident.disputed:
            return False
        return (standing.kind, standing.reason) == (kind, reason) and self.rationale in (
            "",
            standing.rationale,
        )

    def _window(self, monitor: Monitor) -> Window:
        # A panel draws each sample at its stamp, and we go by the start of its period.
        lag = monitor.step if monitor.stamped == "end" else 0
        start, end = self.found.start - lag, self.found.end - lag
        if not 0 <= start <= end <= min(start + LONGEST_WINDOW, LATEST):
            raise Unclear(
                "conflict", f"A region may last at most {LONGEST_WINDOW // DAY} days.", monitor.name
            )
        return Window(start=start, end=end)

    def _detections(self) -> list[int]:
        fits: dict[int, None] = {}
        for monitor, entities, variables in self.directory.named(self.db, self.found):
            names, since = {entity.name for entity in entities}, self.found.start - monitor.step + 1
            for number, entity, variable in annotations.shown(self.db, monitor.name, since, self.found.end):
                if entity in names and variable in ("", *variables):
                    fits[number] = None
        return list(fits)[:MOST_CHOICES]

    def _detection(self, kind: str) -> int:
        fits = self._detections()
        if not fits:
            raise Unclear("which_series", f"The region is tagged {kind}, but it lies over no detection.")
        if len(fits) > 1:
            problem: TagProblem = "which_detection" if kind == "modified" else "conflict"
            raise Unclear(problem, f"Several detections fit the region. Which one is {kind}?", None, fits)
        return fits[0]

    def _added(self) -> Opinion:
        named = self.directory.named(self.db, self.found)
        if not named:
            raise Unclear("which_series", f"No series has the tags {self._naming()}. Which one is meant?")
        monitor, entities, variables = named[0]
        if len(named) > 1 or len(entities) > 1 or (len(variables) > 1 and monitor.kind == "kpi"):
            only = monitor.name if len(named) == 1 else None
            raise Unclear("which_series", "The region's tags fit several series. Which one is meant?", only)
        series = {"monitor": monitor.name, "entity": entities[0].name, "variable": variables[0]}
        return self._opinion(kind="added", window=self._window(monitor), **series)

    def _works(self) -> list[tuple[Monitor, Works]]:
        naming, named = self.directory.naming(self.found), self.directory.named(self.db, self.found)
        # A forgotten or mistyped tag must not mute the whole network.
        if not named or not (naming["entity"] or naming["monitor"]):
            advice = "Tag the region in Grafana with a cell or a site, or with monitor: for all of one."
            raise Unclear("conflict", f"The tags of these planned works match no known entity. {advice}")
        if self.found.start == self.found.end:
            raise Unclear("conflict", "Planned works need a start and an end: Ctrl-drag a region.")
        planned = []
        for monitor, entities, _ in named:
            self._window(monitor)
            whole = tag("entity", entities[0].name) in naming["entity"]
            own = {
                k: v
                for k, v in entities[0].tags.items()
                if (whole and k in (monitor.entity or (k,))) or tags.entity_tag(k, v) in naming["entity"]
            }
            planned.append((monitor, Works(own, self.found.start, self.found.end, self.rationale)))
        return planned

    def _naming(self) -> str:
        return ", ".join(sorted(x for some in self.directory.naming(self.found).values() for x in some))
