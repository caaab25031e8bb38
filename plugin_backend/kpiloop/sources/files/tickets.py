"""Past tickets, or kpiloop's own exported labels, from a table as people save it."""

import re
from pathlib import Path

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import DAY
from kpiloop.domain.verdicts import Reason, Ticket, VerdictKind
from kpiloop.domain.words import words
from kpiloop.sources.files import columns, entities, formats, times
from kpiloop.sources.files.errors import in_file, quoted
from kpiloop.sources.files.formats.cells import EXTRA_FIELDS, Cells
from kpiloop.sources.files.options import FileOptions
from kpiloop.sources.files.paths import File

_WHEN = r"(?: (?:at|on|date|time|timestamp|utc))*"
HEADINGS = {  # for each, the first pattern that some column fits
    "entity": ("entity", "cell(?: name| id)?", columns.ENTITY.pattern, "element"),
    "start": (rf"(?:.* )?(?:start|started|begin){_WHEN}", times.OPENED.pattern),
    "end": (rf"(?:.* )?(?:end|ended|stop){_WHEN}", rf"(?:to|until|cleared|resolved|closed){_WHEN}"),
    "variable": (columns.VARIABLE.pattern,),
    "kind": ("kind|verdict", "label"),
    "note": ("notes?|rationale", "comments?|description|summary|title"),
    "reason": ("reason",),
    "state": ("state",),
    "monitor": ("monitor",),
}
KINDS: dict[str, tuple[VerdictKind | None, Reason | None]] = {
    **dict.fromkeys(("", "1", "true", "yes"), (None, None)),
    **dict.fromkeys(("confirmed", "confirm"), ("confirmed", None)),
    **dict.fromkeys(("dismissed", "dismiss", "false alarm", "0", "false", "no"), ("dismissed", None)),
    "modified": ("modified", None),
    "added": ("added", None),
    "expected": ("dismissed", "expected"),
    "new normal": ("dismissed", "new_normal"),
}
ESCAPED_FORMULA = r"^'([-=+@])"  # as `kpiloop export` writes it


def read(path: Path, options: FileOptions) -> tuple[list[Ticket], dict[int, str]]:
    """The rows that can be read, and by line what is wrong with the others."""
    with in_file(path):
        cells = max(formats.load(File(path, True).content(), options)[0], key=lambda x: len(_found(x)))
        frame = _texts(cells, options)
        both = pl.concat([frame["start"], frame["end"]]).replace("", None)  # one order of day and month
        each = pl.int_range(len(both), eager=True)
        moments = times.to_utc(times.parse(both, options), [each], options.zone).to_list()
    tickets, problems = [], {}
    for row, start, end in zip(frame.iter_rows(named=True), moments, moments[len(frame) :], strict=False):
        if not any(row[key] for key in HEADINGS) or row["state"] in ("revised", "undone"):
            continue
        try:
            tickets.append(_ticket(row, start, end))
        except InvalidInput as error:
            problems[int(row["line"])] = str(error)
    return tickets, problems


def _found(cells: Cells) -> dict[str, list[str]]:
    found = {}
    for key, patterns in HEADINGS.items():
        fits = ([name for name in cells.frame.columns if re.fullmatch(one, words(name))] for one in patterns)
        if names := next(filter(None, fits), None):
            found[key] = names
    return found


def _texts(cells: Cells, options: FileOptions) -> pl.DataFrame:
    """A column of text for each heading, and the line on which each row starts."""
    frame, found = cells.frame, _found(cells)
    written = {key: frame[names[0]] for key, names in found.items()}
    if options.entity_column:
        names = [columns.find(frame, one, "--entity-column") for one in options.entity_column.split(",")]
        written["entity"] = entities.named(frame, names, "", True)
    if missing := [key for key in ("entity", "start", "end") if key not in written]:
        has = columns.listing(frame)
        raise InvalidInput(f"needs a column called {' and one called '.join(missing)}; it has {has}")
    if "impact_text" in frame and "status" in frame:  # or every unreviewed incident would be confirmed
        raise InvalidInput("lists incidents, not verdicts; import what `kpiloop export labels` writes")
    for key in ("start", "end"):
        if found[key][1:]:  # a date and a time of day
            written[key] = columns.time_of(frame.select(found[key]), None)[0]
    written |= {"extra": frame[EXTRA_FIELDS]} if EXTRA_FIELDS in frame else {}
    texts = {
        key: entities.text(one).str.replace(ESCAPED_FORMULA, "$1").fill_null("")
        for key, one in written.items()
    }
    breaks = pl.sum_horizontal(pl.all().cast(pl.String).str.count_matches("\n")) * bool(cells.separator)
    lines = pl.int_range(pl.len()) + cells.first_line + breaks.cum_sum() - breaks
    absent = {key: pl.lit("") for key in (*HEADINGS, "extra") if key not in texts}
    return frame.select(line=lines).with_columns(**texts, **absent)


def _ticket(row: dict[str, str], start: int | None, end: int | None) -> Ticket:
    if row["extra"]:
        raise InvalidInput("it has more fields than the header; put quotation marks around the note")
    if not row["entity"]:
        raise InvalidInput("it names no entity")
    if start is None or end is None:
        key = "start" if start is None else "end"
        raise InvalidInput(f"its {key} {quoted(row[key])} is not a time" if row[key] else f"it has no {key}")
    if (date := times.DATE.match(row["end"])) and not date["hour"]:
        end += DAY - 1  # a date alone means the whole day
    if end < start:
        raise InvalidInput("it ends before it starts")
    if (word := words(row["kind"].lower().removesuffix(".0"))) not in KINDS:
        raise InvalidInput(
            f"its kind {quoted(row['kind'])} is not confirmed, dismissed, modified, added, expected "
            "or new normal"
        )
    kind, reason = KINDS[word]
    if kind == "dismissed":
        reason = reason or KINDS.get(words(row["reason"]), KINDS[""])[1]
    place = row["monitor"], row["entity"], row["variable"]
    return Ticket(int(row["line"]), *place, start, end, kind, reason, row["note"])
