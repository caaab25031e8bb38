"""What a page says, as plain text."""

from collections import Counter
from collections.abc import Sequence

from kpiloop.domain.anomalies import ENDINGS, Incident
from kpiloop.domain.impact import scope_text
from kpiloop.domain.thresholds import SEVERITIES
from kpiloop.domain.time import iso
from kpiloop.domain.words import figure, some
from kpiloop.grafana.alert_state import Words
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.details import detail
from kpiloop.loop.review.views import Contribution, Detail, Item, Similar

LONGEST = 600  # characters in each part
NAMED = 5


def of_incident(loop: Loop, number: int) -> Words:
    found = detail(loop, number)
    item = found.item
    description = f"{item.severity.capitalize()} severity, since {iso(item.start)}."
    scope = scope_text(item.cause, item.episodes, item.extent, loop.monitors[item.monitor].group)
    if cost := ", ".join(filter(None, [item.impact_text, scope])):
        description += f" Impact: {cost}."
    if item.members > 1:
        entities = _some([member.entity for member in found.members])
        variables = [member.variable for member in found.members if member.variable]
        which = f", in {_some(variables)}" if variables else ""
        description += f" {item.members} anomalies on {entities}{which}."
    if item.cause != "deviation":
        description += f" {found.why}"
    return _plain(_summary(found), description, _resemblance(found.similar[0]) if found.similar else "")


def at_end(words: Words, incident: Incident | None) -> Words:
    """Grafana calls every end of an alert "resolved", so its summary says what happened."""
    if incident is None:
        return words
    how = "Still open, under another alert or in the queue" if incident.open else ENDINGS[incident.ending]
    return _plain(f"{how}. {words.summary}", *words[1:])


def of_storm(monitor: str, waiting: Sequence[Incident]) -> Words:
    counts = Counter(incident.severity for incident in waiting)
    by_severity = ", ".join(
        f"{counts[grade]:,} {SEVERITIES[grade]}" for grade in sorted(counts, reverse=True)
    )
    more = "1 more incident has" if len(waiting) == 1 else f"{len(waiting):,} more incidents have"
    return _plain(
        f"A storm on {monitor}: {more} no page",
        f"By severity: {by_severity}. On {_some([one.group for one in waiting])}. See the review queue.",
    )


def _summary(found: Detail) -> str:
    item = found.item
    if item.cause == "dead_feed":
        return f"The feed of {item.monitor} has stopped"
    if item.cause == "silent":
        return f"{item.entity} has gone silent"
    lead = next((one for member in found.members[:1] for one in member.contributions), item)
    if not lead.variable:
        return f"An anomaly on {item.entity}"
    means = [
        f"{name} {_amount(value, lead)}"
        for name, value in (("observed", lead.observed), ("expected", lead.expected))
        if value is not None
    ]
    return f"{lead.variable} on {item.entity}: {', '.join(means) or 'an anomaly'}"


def _amount(value: float, of: Item | Contribution) -> str:
    return f"{figure(value)} {of.unit}".strip()


def _resemblance(similar: Similar) -> str:
    item, verdict = similar.item, similar.verdict
    what = f"{item.variable} on {item.entity}" if item.variable else item.entity
    reason = f" ({verdict.reason.replace('_', ' ')})" if verdict.reason else ""
    judged = f"{verdict.kind}{reason}{f' by {verdict.author}' if verdict.author else ''}"
    return (
        f"Like {what} at {iso(item.start)}, {judged}{f': {verdict.rationale}' if verdict.rationale else '.'}"
    )


def _some(names: Sequence[str]) -> str:
    return some(list(dict.fromkeys(names)), NAMED)


def _plain(*parts: str) -> Words:
    """Each on one line."""
    lines = (" ".join("".join(x if x.isprintable() else " " for x in part).split()) for part in parts)
    return Words(*(line if len(line) <= LONGEST else line[: LONGEST - 1] + "…" for line in lines))
