"""Past tickets as verdicts on the incidents that they overlap. None replaces a verdict that stands."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic import ValidationError
from sqlalchemy import Connection

from kpiloop.domain.anomalies import Anomaly, Incident
from kpiloop.domain.digest import digest
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import iso
from kpiloop.domain.verdicts import LONGEST_PROSE, Opinion, Ticket, Window
from kpiloop.domain.words import some
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.verdicts import record_in
from kpiloop.store import incidents, monitors, verdicts

Hit = tuple[Incident, Anomaly]


@dataclass
class Outcome:
    given: Counter[str] = field(default_factory=Counter)  # new verdicts, by kind
    new: set[int] = field(default_factory=set)  # the lines behind them
    known: set[int] = field(default_factory=set)  # lines that the store agreed with already
    problems: dict[int, str] = field(default_factory=dict)

    @contextmanager
    def about(self, tickets: Sequence[Ticket]) -> Iterator[None]:
        """One row's mistake does not stop the others."""
        try:
            yield
        except (InvalidInput, ValidationError) as error:
            why = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
            for ticket in tickets:
                self.problems.setdefault(ticket.line, why.removeprefix("Value error, "))


def take(loop: Loop, tickets: Sequence[Ticket], author: str, only: str | None = None) -> Outcome:
    """Each ticket goes to the monitor that it or `only` names, or else to all that have its entity."""
    outcome, names = Outcome(), [loop.monitors[only].name] if only else list(loop.monitors)
    placed: set[int] = set()
    for name in names:
        own = [one for one in tickets if only or one.monitor == name or one.monitor not in loop.monitors]
        placed |= _Import(loop, loop.scorers[name], author, outcome).run(own)
    for one in tickets:
        if one.line not in placed:
            outcome.problems[one.line] = f"{some(names)} has no entity or site called {one.entity!r}"
    outcome.known -= outcome.new
    fitted = outcome.new | outcome.known
    outcome.problems = {line: why for line, why in outcome.problems.items() if line not in fitted}
    return outcome


class _Import:
    def __init__(self, loop: Loop, scorer: Scorer, author: str, outcome: Outcome) -> None:
        self.loop, self.scorer, self.author, self.outcome = loop, scorer, author, outcome
        self.monitor = scorer.monitor
        self.hits: dict[str, list[Hit]] = defaultdict(list)  # by entity
        # Many rows may be about one incident, and give it one verdict. Keyed by id and whether it is real.
        self.claims: dict[tuple[int, bool], list[tuple[Ticket, Hit]]] = defaultdict(list)
        self.missed: list[tuple[Ticket, str, str]] = []

    def run(self, tickets: Sequence[Ticket]) -> set[int]:
        """Returns the lines whose entity the monitor has."""
        with self.loop.store.read() as db:
            directory = self._directory(db)
            places = {x: directory.get(x.entity) or directory.get(x.entity.casefold(), []) for x in tickets}
            entities = {name for names in places.values() for name in names}
            for incident in incidents.involving(db, self.monitor.name, sorted(entities)):
                for member in incident.core:
                    self.hits[member.entity].append((incident, member))
            variables = monitors.state(db, self.monitor.name).variables or []
            for ticket, names in places.items():
                with self.outcome.about([ticket]):
                    if names:
                        self._match(db, ticket, names, variables)
        for number, real in sorted(self.claims, key=lambda key: key[::-1]):  # dismissals split off first
            self._judge(number, real)
        for ticket, entity, variable in self.missed:
            self._add(ticket, entity, variable)
        return {ticket.line for ticket, names in places.items() if names}

    def _directory(self, db: Connection) -> dict[str, list[str]]:
        """The entities that a name stands for: its own, else a site's, else the only one with such a tag."""
        found = monitors.all_entities(db, self.monitor.name)
        sites, tagged = defaultdict(list), defaultdict(list)
        for one in found:
            sites[self.monitor.group_of(one).casefold()].append(one.name)
            for word in {text.casefold() for text in (one.name, *one.tags.values())}:
                tagged[word].append(one.name)
        alone = {word: names for word, names in tagged.items() if len(names) == 1}
        return alone | sites | {one.name: [one.name] for one in found}

    def _match(self, db: Connection, ticket: Ticket, names: list[str], variables: list[str]) -> None:
        variable, real = self._variable(ticket, variables), ticket.kind != "dismissed"
        hits = [
            (incident, member)
            for name in names
            for incident, member in self.hits[name]
            if (not variable or member.variable in (variable, ""))
            and self._overlaps(ticket, member if incident.window_start is None else incident)
        ]
        # An exported label is about its own anomaly, and not about a longer one around it.
        place = variable, ticket.start, ticket.end
        hits = [hit for hit in hits if (hit[1].variable, hit[1].start, hit[1].end) == place] or hits
        judged = [incident for incident, _ in hits if incident.verdict]
        alerts = [hit for hit in hits if hit[0].alerted and not hit[0].verdict]
        can_add = real and (variable or self.monitor.kind == "telemetry" or len(variables) == 1)
        if not alerts and judged:
            if all((one.status != "dismissed") != real for one in judged):
                raise InvalidInput(f"incident {judged[0].id} is already {judged[0].status}, and stays so")
            self.outcome.known.add(ticket.line)
        elif alerts or (hits and not (can_add and ticket.kind in (None, "added"))):
            for hit in alerts or [max(hits, key=lambda hit: hit[1].strength)]:
                self.claims[hit[0].id, real].append((ticket, hit))
        else:
            self._check_watched(db, ticket, names[0])
            if not can_add or names[1:]:
                remedy = "; to add it as missed, name one entity and its KPI" if real else ""
                raise InvalidInput(f"nothing was found on {ticket.entity} at that time{remedy}")
            self.missed.append((ticket, names[0], variable or variables[0]))

    def _variable(self, ticket: Ticket, variables: list[str]) -> str:
        if not ticket.variable or self.monitor.kind == "telemetry":
            return ""
        alike = (one for one in variables if one.casefold() == ticket.variable.casefold())
        if found := ticket.variable if ticket.variable in variables else next(alike, None):
            return found
        raise InvalidInput(f"there is no KPI called {ticket.variable!r}; the KPIs are {some(variables, 8)}")

    def _overlaps(self, ticket: Ticket, span: Anomaly | Incident) -> bool:
        return span.start <= ticket.end and ticket.start < span.end + self.monitor.step

    def _check_watched(self, db: Connection, ticket: Ticket, entity: str) -> None:
        row = monitors.entity(db, self.monitor.name, entity)
        last = row.last if self.monitor.runs else self.loop.clock()
        if ticket.end < row.first or ticket.start >= last:
            raise InvalidInput(f"it is outside the data of {entity}, {iso(row.first)} to {iso(last)}")

    def _judge(self, number: int, real: bool) -> None:
        """A ticket confirms the whole incident. A dismissal covers only the anomalies that it overlaps."""
        claims = self.claims[number, real]
        if not real:
            confirmed = {member.id for _, (_, member) in self.claims.get((number, True), ())}
            for ticket in (ticket for ticket, (_, member) in claims if member.id in confirmed):
                self.outcome.problems.setdefault(ticket.line, f"another row confirms incident {number}")
            if not (claims := [one for one in claims if one[1][1].id not in confirmed]):
                return
        tickets, incident = list(dict.fromkeys(ticket for ticket, _ in claims)), claims[0][1][0]
        members = sorted({member.id for _, (_, member) in claims})
        timed = [one for one in tickets if one.kind == "modified"]
        kind = "modified" if timed else "confirmed" if real else "dismissed"
        with self.outcome.about(tickets):
            window = timed and Window(start=min(x.start for x in timed), end=max(x.end for x in timed))
            self._give(
                tickets,
                key=digest(kind, members[0]),
                kind=kind,
                incident=number,
                members=[] if real or len(members) == len(incident.core) else members,
                window=window or None,
                reason=tickets[0].reason,
            )

    def _add(self, ticket: Ticket, entity: str, variable: str) -> None:
        with self.outcome.about([ticket]):
            self._give(
                [ticket],
                key=digest(self.monitor.name, entity, variable, ticket.start, ticket.end),
                kind="added",
                monitor=self.monitor.name,
                entity=entity,
                variable=variable,
                window=Window(start=ticket.start, end=ticket.end),
            )

    def _give(self, tickets: Sequence[Ticket], key: str, **fields: object) -> None:
        """The key follows from what is judged, so a verdict that was undone is not given again."""
        notes = "\n".join(dict.fromkeys(one.note for one in tickets if one.note))[:LONGEST_PROSE]
        opinion = Opinion.model_validate({"key": f"import-{key}", "rationale": notes, **fields})
        with self.loop.store.write() as db:
            if not (known := verdicts.by_key(db, opinion.key)):
                record_in(db, self.loop, opinion, self.author)
        self.outcome.given[opinion.kind] += not known
        (self.outcome.known if known else self.outcome.new).update(one.line for one in tickets)
