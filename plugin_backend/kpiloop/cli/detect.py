"""kpiloop detect"""

import gc
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Literal

from kpiloop.cli.options import MonitorOptions, Paths, option, reads_files
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.impact import impact_text, scope_text
from kpiloop.domain.thresholds import SEVERITIES
from kpiloop.domain.time import format_duration, iso
from kpiloop.domain.words import counted

if TYPE_CHECKING:
    from kpiloop.domain.anomalies import Incident
    from kpiloop.domain.monitor import Monitor
    from kpiloop.loop.detect.recordings import Contributors, Detection
    from kpiloop.sources.files import FileOptions, Table

COLUMNS = (
    *("entity", "variable", "start", "end", "severity", "expected", "observed", "cause", "incident"),
    *("impact", "impact_text", "core", "contributors"),
)
SHOWN = 20


@reads_files
def detect(
    paths: Paths,
    scoring: MonitorOptions,
    files: "FileOptions",
    format: Annotated[Literal["table", "csv", "json"], option("csv and json list every anomaly.")] = "table",
) -> None:
    """Find anomalies in files."""
    from kpiloop.cli.files import fit_training, read_monitors
    from kpiloop.cli.output import WRITERS

    gc.set_threshold(1_000_000)  # nearly every object lives until the end
    with ThreadPoolExecutor(1) as meanwhile:  # reading leaves Python idle, and Numba is slow to import
        meanwhile.submit(import_module, "kpiloop.loop.detect.recordings")
        monitors = read_monitors(paths, files, scoring=scoring)
    found = _scored(monitors := fit_training(monitors))
    scored = _say_what_was_not_scored(found, monitors[0][0])
    incidents = sorted((one for part in found for one in part.incidents), key=attrgetter("start", "group"))
    named = {place: names for part in found for place, names in part.contributors.items()}
    if format == "table":
        _summarise(incidents, scored, monitors[0][0].group, named)
    else:
        WRITERS[format](sys.stdout, COLUMNS, _rows(incidents, named))


def _scored(monitors: Sequence[tuple["Monitor", list["Table"]]]) -> list["Detection"]:
    from kpiloop.cli.output import progress
    from kpiloop.loop.detect import recordings

    total, done = sum(table.grid.values.size for _, tables in monitors for table in tables), 0
    with progress("Scoring") as report:

        def advance(values: int) -> None:
            nonlocal done
            report(done := done + values, total)

        return [
            recordings.detect(monitor, [table.grid for table in tables], advance)
            for monitor, tables in monitors
        ]


def _rows(incidents: Sequence["Incident"], named: "Contributors") -> Iterator[tuple[object, ...]]:
    order = attrgetter("start", "entity", "variable")
    for number, incident in enumerate(incidents, 1):
        core = set(map(id, incident.core))
        for x in sorted(incident.members, key=order):
            yield (
                x.entity,
                x.variable,
                iso(x.start),
                iso(x.end),
                SEVERITIES[x.severity],
                _short(x.expected),
                _short(x.observed),
                x.cause,
                number,
                float(f"{x.impact:.3g}"),
                impact_text(x),
                id(x) in core,
                named.get((x.entity, x.start)),
            )


def _short(value: float | None) -> float | None:
    """Samples have seven digits."""
    return None if value is None else float(f"{value:.7g}")


def _say_what_was_not_scored(found: Sequence["Detection"], monitor: "Monitor") -> int:
    """Returns the number of series that were scored."""
    from kpiloop.cli.output import remark
    from kpiloop.loop.detect.coverage import runs_hint

    series, missed = sum(part.series for part in found), sum(part.never_scored for part in found)
    examples: dict[str, str] = {}
    for entity, variable, why in (reason for part in found for reason in part.reasons):
        examples.setdefault(why, f"{entity} {variable}".strip())
    reasons = "; ".join(f"{why} (such as {example})" for why, example in examples.items())
    if missed == series:
        raise InvalidInput(
            f"nothing could be scored: {reasons or 'the files hold no samples'}{runs_hint(monitor)}"
        )
    if missed:
        remark(f"{missed:,} of {series:,} series were not scored: {reasons}")
    if gaps := [gap for part in found for gap in part.gaps]:
        longest = format_duration(max(gaps))
        remark(f"The data has {counted(len(gaps), 'gap')} with no sample at all; the longest is {longest}.")
    return series - missed


def _contributors(incident: "Incident", named: "Contributors") -> str:
    strongest = max(incident.members, key=lambda member: member.strength)
    return named.get((strongest.entity, strongest.start), "no data")


def _summarise(
    incidents: Sequence["Incident"], series: int, group: str | None, named: "Contributors"
) -> None:
    from kpiloop.cli.output import number, plain, print_table

    members = [member for incident in incidents for member in incident.members]
    grades = Counter(SEVERITIES[incident.severity] for incident in incidents)
    found = f"{counted(len(members), 'anomaly')} in {counted(len(incidents), 'incident')}"
    print(f"{found}, on {series:,} scored series.")
    if not incidents:
        return
    print("By severity:", ", ".join(f"{grades[grade]:,} {grade}" for grade in reversed(SEVERITIES)))
    for title, names in (
        ("Most incidents", (x.group for x in incidents)),
        ("Most anomalies", (x.variable for x in members)),
    ):
        if common := Counter(filter(None, names)).most_common(5):
            print(f"{title}:", ", ".join(f"{plain(name)} ({count:,})" for name, count in common))
    print("\nBy impact, with +N more anomalies in the same incident. --format csv lists them all.\n")
    print_table(
        ("Entity", "Variable", "Start (UTC)", "End (UTC)", "Severity", "Expected", "Observed", "Impact"),
        [
            (
                one.entity,
                (one.variable or _contributors(one, named)) + (f" +{one.size - 1}" if one.size > 1 else ""),
                *(
                    iso(at).replace("T", " ").removesuffix("Z").removesuffix(":00")
                    for at in (one.start, one.end)
                ),
                SEVERITIES[one.severity],
                number(one.expected),
                number(one.observed),
                ", ".join(
                    filter(None, [impact_text(one), scope_text(one.cause, one.episodes, one.extent, group)])
                ),
            )
            for one in sorted(incidents, key=lambda one: -one.impact)[:SHOWN]
        ],
        right=("Expected", "Observed"),
    )
