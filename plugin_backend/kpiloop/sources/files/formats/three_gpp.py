"""3GPP TS 32.435 measurement files. There is one for each element and period, so all are joined first."""

import io
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from lxml import etree
from pydantic import TypeAdapter

from kpiloop.domain.arrays import Floats
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import DAY
from kpiloop.domain.words import counted
from kpiloop.sources.files.errors import check_limit, quoted
from kpiloop.sources.files.formats.cells import MAX_CELLS, MAX_COLUMNS, Cells, column_names
from kpiloop.sources.files.sheet import Schema

MAX_XML_BYTES = 256 << 20
STREAM_FROM = 1 << 20  # bytes: a tree takes 30 times the file's size, and streaming twice the time
SIGNATURE = re.compile(rb"<(?:[\w.-]+:)?meas(?:Collec|Data)File\b")  # the second is TS 28.532's, for 5G
TAGS = [f"{{*}}{tag}" for tag in ("fileHeader", "managedElement", "measEntity", "measInfo")]
ELEMENT_IN_NAME = re.compile(r"[A-D]\d{8}\.[^_]*(?:_-[^_]*)?_(.+?)(?:_-_\d+)?(?:\.xml|\.gz)*")  # TS 32.432
NUMBERED = re.compile(r"(?:\w+=)?\d+")
NETWORK = re.compile(r"(?i)(?:^|,)\s*(?:SubNetwork|DC)=[^,]*$")  # a prefix that many elements share
KEYS = TIME, ELEMENT, OBJECT = "endTime", "element", "object"


class Block(NamedTuple):
    """One measInfo: some counters of some objects, for one period."""

    name: str
    counters: str  # one to a line, since very many blocks share them
    period: int
    end: str
    element: str | None
    objects: list[str | None]
    values: Floats  # objects x counters
    suspect: int  # objects that are left out


def matches(content: bytes) -> bool:
    return bool(SIGNATURE.search(content[:4096].replace(b"\0", b"")))


def blocks(content: bytes, file_name: str, encoding: str | None) -> list[Block]:
    check_limit(len(content), MAX_XML_BYTES, "bytes of XML")
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise InvalidInput("declares XML entities, which kpiloop does not expand; remove its DOCTYPE")
    named = ELEMENT_IN_NAME.fullmatch(file_name)
    sender = element = named[1] if named else None
    prefix, found = None, []
    try:
        for node in _nodes(content.lstrip(), encoding):
            if node.tag.endswith("measInfo"):
                found.append(_block(node, element))
            elif node.tag.endswith("fileHeader"):
                prefix = node.get("dnPrefix")
                for one in node.iterchildren("{*}fileSender"):
                    sender = element = _name(one, prefix, sender)
            else:
                element = _name(node, prefix, sender)
    except etree.XMLSyntaxError as error:
        raise InvalidInput(
            f"is damaged or incomplete XML at line {error.lineno} ({quoted(error.msg)}); copy it again"
        ) from None
    return _told_apart(found) if len(found) > 1 else found


def _told_apart(found: list[Block]) -> list[Block]:
    """A counter that two measInfos report for one object is named after them: `rrc.att` and `erab.att`."""
    if not (repeated := _repeated(frozenset((block.name, block.counters) for block in found))):
        return found
    names = defaultdict(set)
    for block in found:
        for key in product(repeated.intersection(block.counters.split("\n")), block.objects):
            names[*key, block.element, block.end, block.period].add(block.name)
    shared = {key[0] for key, own in names.items() if len(own) > 1}

    def renamed(block: Block) -> Block:
        counters = (f"{block.name}.{x}" if x in shared else x for x in block.counters.split("\n"))
        return block._replace(counters=sys.intern("\n".join(counters)))

    return list(map(renamed, found))


@lru_cache(100)
def _repeated(layout: frozenset[tuple[str, str]]) -> frozenset[str]:
    uses = Counter(counter for _, counters in layout for counter in counters.split("\n"))
    return frozenset(counter for counter, count in uses.items() if count > 1)


def _name(node: etree._Element, prefix: str | None, sender: str | None) -> str | None:
    """Many vendors call every element `ManagedElement=1`, and tell them apart by what stands before that."""
    local, label = node.get("localDn"), node.get("userLabel") or node.get("senderName")
    if local and not NUMBERED.fullmatch(local):
        return local
    if not local:
        return label or sender
    own = (label or sender) if not prefix or NETWORK.search(prefix) else None
    # The sender's name may hold some of these parts already.
    return ",".join(dict.fromkeys(part for one in (prefix, own, local) if one for part in one.split(",")))


def _nodes(content: bytes, encoding: str | None) -> Iterator[etree._Element]:
    if len(content) < STREAM_FROM:
        parser = etree.XMLParser(encoding=encoding, resolve_entities=False, no_network=True)
        yield from etree.fromstring(content, parser).iter(*TAGS)
        return
    stream = io.BytesIO(content)
    for _, node in etree.iterparse(
        stream, tag=TAGS, encoding=encoding, resolve_entities=False, no_network=True
    ):
        yield node
        node.clear()


def _block(info: etree._Element, element: str | None) -> Block:
    space = info.tag.removesuffix("measInfo")
    timing = next(info.iterchildren(space + "granPeriod"), None)
    if timing is None or not (period := _duration(timing.get("duration", ""))) or not timing.get(TIME):
        raise InvalidInput(
            f"the measInfo on line {info.sourceline} needs a granPeriod with duration and endTime"
        )
    # The positional form numbers its counters and results. The list form gives each as one text.
    positions = {one.get("p"): (one.text or "").strip() for one in info.iterchildren(space + "measType")}
    counters = [*positions.values()] or _listed(info, space + "measTypes")
    objects, texts, suspect = [], [], 0
    own = f"{element.rpartition(',')[2]}," if element else ""  # an object's name may repeat its element's
    for value in info.iterchildren(space + "measValue"):
        if (flag := next(value.iterchildren(space + "suspect"), None)) is not None and (
            (flag.text or "").strip().lower() in ("true", "1")
        ):
            suspect += 1
            continue
        row: list[str | None]
        if positions and (results := {one.get("p"): one.text for one in value.iterchildren(space + "r")}):
            row = [*map(results.get, positions)]
        else:
            row = [*_listed(value, space + "measResults")] or [None] * len(counters)
        if len(row) != len(counters):
            raise InvalidInput(
                f"line {value.sourceline} has {len(row)} results for {len(counters)} counters; fix it"
            )
        objects.append(value.get("measObjLdn", "").removeprefix(own) or None)
        texts += row
    try:
        values = np.array(texts, np.float64)
    except ValueError:  # NIL, or the list of a histogram
        values = pl.Series(texts).str.strip_chars().cast(pl.Float64, strict=False).to_numpy()
    names, end = sys.intern("\n".join(counters)), sys.intern(timing.get(TIME, ""))
    name, values = sys.intern(info.get("measInfoId", "")), values.reshape(len(objects), len(counters))
    return Block(name, names, period, end, element, objects, values, suspect)


def _listed(parent: etree._Element, tag: str) -> list[str]:
    return [word for one in parent.iterchildren(tag) for word in (one.text or "").split()]


@lru_cache(100)
def _duration(text: str) -> int:
    try:
        return max(TypeAdapter(timedelta).validate_python(text) // timedelta(milliseconds=1), 0)
    except ValueError:
        return 0


def joined(found: Sequence[Block], files: int) -> list[Cells]:
    """A table for each length of period and set of counters."""
    alike: dict[tuple[int, str], list[Block]] = defaultdict(list)
    suspect = 0
    for block in found:
        suspect += block.suspect
        if DAY % block.period:  # cut short by a restart
            suspect += len(block.objects)
        elif block.objects and block.counters:
            alike[block.period, block.counters].append(block)
    skipped = [f"{counted(suspect, 'result')} marked suspect or of an incomplete period"] if suspect else []
    how = f"3GPP measurements in {counted(files, 'file')}"
    return [_table(same, how, [] if index else skipped) for index, same in enumerate(alike.values())]


def _table(same: list[Block], how: str, skipped: list[str]) -> Cells:
    counters, lengths = same[0].counters.split("\n"), [len(block.objects) for block in same]
    check_limit(len(counters), MAX_COLUMNS, "counters")
    check_limit(len(counters) * sum(lengths), MAX_CELLS, "cells")
    keys = pl.DataFrame(
        [(x.end, x.element) for x in same], {TIME: pl.String, ELEMENT: pl.String}, orient="row"
    )
    objects = pl.Series(OBJECT, [name for block in same for name in block.objects], pl.String)
    values = pl.DataFrame(np.concatenate([block.values for block in same]), orient="row", nan_to_null=True)
    frame = keys[np.repeat(np.arange(len(same)), lengths)].hstack([objects, *values])
    frame.columns = column_names([*KEYS, *counters])
    entity = [name for name in (ELEMENT, OBJECT) if frame[name].count()]
    frame = frame.drop({ELEMENT, OBJECT} - {*entity})
    return Cells(frame, how, schema=Schema(TIME, entity, entity, same[0].period), skipped=skipped)
