"""Kill -9 the backend at random moments, under a stream of panel and tag verdicts."""

import random
import re
import threading
import time
from collections import Counter
from contextlib import closing
from http.client import HTTPException
from itertools import count
from typing import NamedTuple

from kpiloop.domain.time import HOUR, now
from kpiloop.store import incidents, verdicts
from kpiloop.store.database import Store
from kpiloop.store.tables import incidents as table
from tests.servers.grafana_stand_in import StandIn
from tests.service.process import Service
from tests.waiting import eventually


class Outcome(NamedTuple):
    panel_verdicts: int
    tag_verdicts: int
    lost: int
    doubled: int
    annotations: int
    doubled_annotations: int
    missing_annotations: int


def drill(folder, influxdb, kills, cells, seed=0):
    chance, stop, acknowledged, tagged = random.Random(seed), threading.Event(), [], set()
    with StandIn() as grafana, Service(folder, influxdb, grafana, cells) as service:
        grid = service.network.grid

        def from_the_panel():
            """Each is sent again, under its key, until it is acknowledged. None overlaps a detection."""
            for number in count():
                place, hour = divmod(number, 20)
                entity, variable = divmod(place, len(grid.variables))
                at = grid.start + hour * 2 * HOUR
                opinion = {
                    "key": f"panel-{number}",
                    "kind": "added",
                    "monitor": "cells",
                    "window": {"start": at, "end": at},
                }
                opinion |= {"entity": grid.entities[entity].name, "variable": grid.variables[variable]}
                while opinion["key"] not in acknowledged[-1:]:
                    if stop.wait(0.05):
                        return
                    try:
                        service.call("/verdicts", {"verdicts": [opinion]})
                        acknowledged.append(opinion["key"])
                    except (OSError, HTTPException, ValueError):
                        pass

        def by_tags():
            while not stop.wait(0.4):
                for row in list(grafana.rows.values()):
                    if "status:unreviewed" in row["tags"] and (incident := incident_of(row)) not in tagged:
                        tagged.add(incident)
                        edit = row | {"tags": [*row["tags"], "confirmed"]}
                        grafana.answer("PUT", f"/api/annotations/{row['id']}", {}, edit, grafana.token())
                        break

        people = [threading.Thread(target=work) for work in (from_the_panel, by_tags)]
        for person in people:
            person.start()
        try:
            for _ in range(kills):
                service.start()
                eventually(lambda: service.call("/session"))
                time.sleep(chance.uniform(0, 2.5))
                service.kill()
            service.start()
            eventually(lambda: tagged and acknowledged)
        finally:
            stop.set()
            for person in people:
                person.join()
        eventually(
            lambda: (
                service.delivered_since(0) and service.status()["annotations"]["last_success"] > now() - 500
            )
        )
        eventually(lambda: not any("confirmed" in row["tags"] for row in list(grafana.rows.values())))
        settled = now()
        eventually(
            lambda: (
                service.delivered_since(0)
                and service.status()["annotations"]["last_success"] > settled + 2000
            )
        )
        service.kill()
        shown = Counter(
            (row["time"], *sorted(tag for tag in row["tags"] if tag.startswith(("cell:", "kpi:"))))
            for row in grafana.rows.values()
        )

    with closing(Store(folder / "kpiloop-data")) as store, store.read() as db:
        log, found = verdicts.where(db), incidents.where(db, table.c.view != "gone")
    by_key, by_tag = Counter(x.key for x in log), Counter(x.incident for x in log if x.kind == "confirmed")
    times = [*(by_key[key] for key in acknowledged), *(by_tag[incident] for incident in tagged)]
    wanted = {
        (member.start, f"cell:{member.entity}", f"kpi:{member.variable}")
        for incident in found
        for member in incident.members
        if member.alerted or incident.status == "added"
    }
    doubled = sum(one > 1 for one in shown.values())
    return Outcome(
        len(acknowledged),
        len(tagged),
        times.count(0),
        sum(x > 1 for x in times),
        len(shown),
        doubled,
        len(wanted - set(shown)),
    )


def incident_of(annotation):
    return int(re.search(r"incident=(\d+)", annotation["text"])[1])
