"""Pages and heartbeats in InfluxDB, where alert rules read them: Grafana takes no alerts from outside."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kpiloop.domain.time import DAY, HOUR, MINUTE, WEEK
from kpiloop.sources.influxdb.client import InfluxClient, identifier
from kpiloop.sources.influxdb.line_protocol import line, restored, stored_measurement

PAGES, HEARTBEATS = "kpiloop_pages", "kpiloop_heartbeats"
KEPT = {PAGES: DAY, HEARTBEATS: WEEK}
LOOKBACK = HOUR  # a page that has not been written for this long is gone
TICK = MINUTE


class Labels(NamedTuple):
    """What tells one alert from another in Grafana. A change would page again."""

    monitor: str
    group: str
    incident: str
    severity: str


class Words(NamedTuple):
    """What an alert says. Rules can read text only from tags, so each wording is a series of its own."""

    summary: str
    description: str
    similar: str = ""


@dataclass(frozen=True)
class Page:
    labels: Labels
    words: Words
    firing: bool
    since: int
    written: int


def read_pages(client: InfluxClient, now: int) -> dict[Labels, Page]:
    fields = ", ".join(f'last("{name}") AS "{name}"' for name in ("current", "firing", "since", "written"))
    # What was written while the clock was ahead is not in force.
    since, until = ((now + shift) * 1_000_000 for shift in (-LOOKBACK, 5 * MINUTE))
    pages = {}
    for series in client.query(
        f'SELECT {fields} FROM "{PAGES}" WHERE time > {since} AND time < {until} GROUP BY *',
        client.settings.alerts_database,
    ):
        row = dict(zip(series["columns"], series["values"][0], strict=True))
        if row["current"]:
            tags = {key: restored(value or "") for key, value in series["tags"].items()}
            labels = Labels(*(tags.get(key, "") for key in Labels._fields))
            words = Words(*(tags.get(key, "") for key in Words._fields))
            pages[labels] = Page(labels, words, bool(row["firing"]), row["since"], row["written"])
    return pages


def page_lines(page: Page, before: Page | None) -> Iterator[str]:
    def tags(one: Page) -> dict[str, str]:
        return {key: text for key, text in (one.labels._asdict() | one.words._asdict()).items() if text}

    at = max(page.written, before.written + 1) if before else page.written  # even if the clock steps back
    if before and before.words != page.words:
        yield line(PAGES, tags(before), {"current": 0}, at)
    fields = {"current": 1, "firing": int(page.firing), "since": page.since, "written": at}
    yield line(PAGES, tags(page), fields, at)


def heartbeat_lines(monitor: str, now: int, deadline: int, last: int = 1) -> Iterator[str]:
    """A dead man's switch: a rule reads the latest point that is not in the future.

    Every minute up to the deadline says 0 and the next says 1, unless a later call writes over it.
    So the rule needs to know neither the monitors nor their timing.
    """
    ticks = range(now - now % TICK, max(now, deadline) + TICK, TICK)
    return (
        line(HEARTBEATS, {"monitor": monitor}, {"quiet": last if at >= deadline else 0}, at) for at in ticks
    )


def expected_measurement(monitor: str) -> str:
    return f"kpiloop_expected_{monitor}"


def prune(client: InfluxClient, measurement: str, before: int) -> None:
    """By deleting, because the database and its retention policy may be the admin's."""
    delete = f"DELETE FROM {identifier(stored_measurement(measurement))} WHERE time < {before * 1_000_000}"
    # To that alone InfluxDB 2 sends an empty reply, which looks cut off.
    client.query(f"{delete}; SHOW MEASUREMENTS LIMIT 1", client.settings.alerts_database)
