"""Which rows are of which entity. Different cells are never merged into one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import DAY, iso
from kpiloop.domain.words import counted, words
from kpiloop.sources.files import columns
from kpiloop.sources.files.errors import SeveralEntities, quoted
from kpiloop.sources.files.options import FileOptions
from kpiloop.sources.files.sheet import NAME, SERIES, Sheet
from kpiloop.sources.files.spacing import SAMPLE_ROWS

MAX_MOVES = 6  # a name that changes its group more often is several cells that report in turn
PART, FIRST, LAST = "\0part", "\0first", "\0last"


def text(cells: pl.Series) -> pl.Series:
    """Names that look the same made the same. There are few, so each is tidied once."""
    cells = cells.cast(pl.String)
    names = cells.unique().drop_nulls()
    tidied = names.str.replace_all("\N{NO-BREAK SPACE}", " ").str.normalize("NFC").str.strip_chars()
    tidied = tidied.replace("", None)
    return cells if tidied.equals(names) else cells.replace(names, tidied)


def _escaped(names: pl.Series) -> pl.Series:
    return names.str.replace_many(["%", "/"], ["%25", "%2F"])


def named(frame: pl.DataFrame, names: list[str], file_name: str, optional: bool) -> pl.Series:
    """Each row's entity. Tags are `optional`: a point need not have them all."""
    if not names:
        return pl.repeat(file_name, len(frame), eager=True)
    parts = [text(frame[one]) for one in names]
    joined = (
        pl.concat_str(map(_escaped, parts), separator="/", ignore_nulls=optional) if parts[1:] else parts[0]
    )
    found = pl.select(joined).to_series()
    return found.replace("", None).fill_null(file_name) if optional else found


def tags_of(name: str, keys: Sequence[str]) -> dict[str, str]:
    """A name taken apart again, if several tags make it."""
    return dict(zip(keys, map(unquote, name.split("/")) if keys[1:] else [name], strict=False))


def with_groups(frames: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """A name that two groups use at the same time becomes GROUP/NAME. A cell that moves keeps its name."""
    grouped = {
        index: frame if NAME in frame else frame.with_columns(pl.col("entity").alias(NAME))
        for index, frame in enumerate(frames)
        if "group" in frame
    }
    if not grouped:
        return frames
    rows = pl.concat(frame.select(NAME, "group", "time") for frame in grouped.values())
    rows = rows.filter(
        pl.col(NAME).is_in(_overlapping(rows.drop_nulls(), NAME, "group").implode())
    ).drop_nulls()
    moves = pl.col("group").sort_by("time").rle_id().max()
    at_once = pl.struct("time", "group").n_unique() > pl.n_unique("time")
    shared = rows.group_by(NAME).agg(shared=at_once | (moves > MAX_MOVES)).filter("shared")[NAME]
    frames = list(frames)
    for index, frame in grouped.items():
        if (clash := frame[NAME].is_in(shared.implode()) & frame["group"].is_not_null()).any():
            longer = _escaped(frame["group"]) + "/" + frame[NAME]
            frames[index] = frame.with_columns(entity=longer.zip_with(clash, frame["entity"]))
    return frames


def _overlapping(rows: pl.DataFrame, name: str, part: str) -> pl.Series:
    """The names whose times in one part overlap their times in another."""
    spans = rows.group_by(name, part).agg(pl.min("time").alias(FIRST), pl.max("time").alias(LAST))
    overlaps = pl.col(FIRST) <= pl.col(LAST).cum_max().shift().over(name)
    return spans.sort(FIRST).filter(overlaps)[name].unique()


def refuse_staggered(
    keys: pl.DataFrame, others: list[pl.Series], by_column: bool, options: FileOptions
) -> None:
    """Cells that report in turn repeat no time, so only another column shows that there are several."""
    keys, entities = keys[:SAMPLE_ROWS], keys["entity"].n_unique()
    for cells in others:
        is_name = columns.names_entity(cells.name)
        whole_file, is_text = is_name and not by_column, cells.dtype == pl.String
        if columns.is_calendar(cells.name) or (cells := text(cells)).drop_nulls().n_unique() < 2:
            continue
        rows = (
            keys.select("entity", "time", part=cells[:SAMPLE_ROWS])
            .drop_nulls()
            .unique()
            .sort("entity", "time")
        )
        gap, part = pl.col("time").diff().over("entity", "part"), pl.col("part")
        merged = pl.col("time").diff().over("entity")
        series, changes, usual, steady, roughly, in_step = rows.select(
            series=pl.struct("entity", "part").n_unique(),
            changes=(part != part.shift().over("entity")).sum(),
            usual=gap.median(),
            steady=_share_near_median(gap, 0.2),
            roughly=_share_near_median(gap, 0.5),
            in_step=_share_near_median(merged.filter(merged > 0), 0.2),
        ).row(0)
        in_turn = series > min(entities, rows["entity"].n_unique()) and changes > max(
            2 * series, len(rows) / 4
        )
        # A state, such as ok or busy, changes often too, but keeps no schedule.
        scheduled = in_turn and usual < DAY and (steady > 0.8 or (roughly > 0.8 and (in_step or 0) < 0.5))
        is_name |= is_text and bool(columns.MAYBE_ENTITY.fullmatch(words(cells.name)))
        if whole_file or (in_turn and is_name) or scheduled:
            both = ",".join(filter(None, [options.entity_column, cells.name]))
            raise SeveralEntities(
                f"the column {quoted(cells.name)} seems to name different cells or hosts; "
                f"pass --entity-column {quoted(both)}; if they are one, --exclude {quoted(cells.name)}",
                cells.name,
            )


def _share_near_median(gaps: pl.Expr, tolerance: float) -> pl.Expr:
    return ((gaps / gaps.median() - 1).abs() < tolerance).mean()


def across_files(sheets: list[Sheet]) -> list[Sheet]:
    """Keeps groups apart, and stops where files give one name to different cells."""
    if len(sheets) < 2:
        return sheets
    sheets = [
        sheet
        if frame is sheet.frame
        else replace(sheet, frame=frame.sort("entity", "time", maintain_order=True))
        for sheet, frame in zip(sheets, with_groups([sheet.frame for sheet in sheets]), strict=True)
    ]
    holders: dict[tuple[int, str], list[int]] = defaultdict(list)
    for index, sheet in enumerate(sheets):
        for name in sheet.variables:
            holders[sheet.step, name].append(index)
    shared: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for (_, name), indices in holders.items():
        shared[*indices].append(name)
    counts = [
        _replaced([sheets[x] for x in indices], names) for indices, names in shared.items() if indices[1:]
    ]
    if replaced := max(counts, default=0):
        sheets[-1] = sheets[-1].noting(
            f"later files replace the values of {counted(replaced, 'earlier row')}"
        )
    return sheets


def _replaced(sheets: list[Sheet], variables: list[str]) -> int:
    """How many rows a later file corrects. If most of an entity's rows differ, they are no corrections."""
    step = min(sheet.own_step or 1 if SERIES not in sheet.frame else 1 for sheet in sheets)
    rows = pl.concat(
        sheet.frame.select("entity", (pl.col("time") + step // 2) // step * step, pl.lit(index).alias(PART))
        for index, sheet in enumerate(sheets)
    )
    wanted = rows["entity"].is_in(_overlapping(rows, "entity", PART).implode())
    if not wanted.any():
        return 0
    values = pl.concat((sheet.frame.select(variables) for sheet in sheets), how="vertical_relaxed")
    rows = rows.hstack(values).filter(wanted).unique(["entity", "time", PART], maintain_order=True)
    keys, column = ("entity", "time"), pl.col(variables)
    differs = pl.any_horizontal((column.min() != column.max()).over(keys)).fill_null(False)
    rows = rows.select(*keys, PART, differs=differs)
    different = rows.filter("differs")
    count = len(different) - different.n_unique(keys)
    mostly = rows.filter("differs", pl.mean("differs").over("entity", PART) > 0.5)
    if count >= 3 and len(mostly):
        entity, time = mostly.row(0)[:2]
        one, other = (sheets[index] for index in different.filter(entity=entity, time=time)[PART][:2])
        way = (
            "folder"
            if one.path.parent != other.path.parent
            else "worksheet"
            if one.path == other.path
            else "file"
        )
        raise InvalidInput(
            f"{one.path} and {other.path} give different values for {quoted(entity)} at {iso(time)}, and "
            f"{counted(count, 'row')} would be lost. If they are different cells with one name, pass "
            f"--group-column {way}, or name their site's column. "
            "If one file corrects the other, remove the older one"
        )
    return count
