"""A file as people save it gives the result of a clean one, or a message that says what to do."""

import gzip
import zipfile
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import HOUR, MINUTE, from_datetime, iso
from kpiloop.sources.files import FileOptions, paths, read
from kpiloop.sources.files.formats import parquet, workbook

FIRST = datetime(2024, 3, 12, 10)
ROWS = [
    (FIRST + timedelta(hours=hour), cell, 1000.5 + 700 * hour, hour / 8)
    for cell in ("007", "Añil")
    for hour in range(20)
]
CLEAN = pl.DataFrame(ROWS, ["time", "entity", "traffic", "drop"], orient="row").with_columns(
    pl.col("time").dt.epoch("ms")
)


def table(time="%Y-%m-%d %H:%M:%S", number=str, separator=",", header="time,cell,traffic,drop", rows=ROWS):
    def stamp(at):
        return (
            at.strftime(time) if isinstance(time, str) else str(time(from_datetime(at.replace(tzinfo=UTC))))
        )

    lines = [separator.join([stamp(at), cell, *map(number, values)]) for at, cell, *values in rows]
    return "\n".join([header.replace(",", separator), *lines]) + "\n"


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


@pytest.fixture
def sheet(tmp_path):
    def one_sheet(content, name="export.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        (only,) = read([path], FileOptions(**{"entity_column": "cell", **options}))
        return only

    return one_sheet


SAME_AS_CLEAN = {
    "clean": table(),
    "gzipped": gzip.compress(table().encode()),
    "byte-order mark and CRLF": "\ufeff" + table().replace("\n", "\r\n"),
    "CR alone": table().replace("\n", "\r"),
    "titles": "KPI report\nFrom,2024-03-12 10:00\nTo,2024-03-13 06:00\n\n" + table(),
    "units under the header": table().replace("drop\n", "drop\nUTC,-,MB,%\n", 1),
    "footers": table() + "\nTotal,,12345,6\nExported 2024-04-01 by admin\n2024-04-01 09:13,,,\n",
    "empty rows": table().replace("\n2024-03-13", "\n\n,,,\n2024-03-13"),
    "two exports joined": table(rows=ROWS[:25]) + table(rows=ROWS[15:]),
    "unordered": table(rows=ROWS[::-1]),
    "corrected rows": table(rows=[(at, cell, 0, 0) for at, cell, *_ in ROWS] + ROWS),
    "an unset clock": table() + "1970-01-01 00:00:00,007,1,1\n",
    "spaces after commas": table().replace(",", ", "),
    "trailing separators": table().replace("\n", ",\n"),
    "names spelled another way": table().replace("ñ", "n\u0303", 3).replace(",007", ",007\xa0", 3),
    "tabs": table(separator="\t"),
    "semicolons and decimal commas": "sep=;\n" + table("%d.%m.%Y %H:%M", german, ";"),
    "quoted decimal commas": table(number=lambda one: f'"{german(one)}"'),
    "thousands commas": table(number='"{:,}"'.format),
    "thousands spaces": table(number=lambda one: f"{one:,}".replace(",", "\u202f")),
    "percent signs": table(number="{} %".format),
    "day first": table("%d/%m/%Y %H:%M"),
    "month first and AM": table("%m/%d/%y %I:%M:%S %p"),
    "month names": table("%d-%b-%Y %H:%M"),
    "long dates": table('"%A, %B %d, %Y %H:%M"'),
    "compact": table("%Y%m%d%H%M"),
    "compact hours": table("%Y%m%d%H"),
    "ISO with Z": table("%Y-%m-%dT%H:%M:%SZ"),
    "offsets": table(lambda ms: iso(ms + 330 * MINUTE).replace("Z", "+05:30")),
    "epoch seconds": table(lambda ms: ms // 1000),
    "epoch milliseconds": table(lambda ms: ms),
    "epoch nanoseconds": table(lambda ms: ms * 10**6),
    "Excel day numbers": table(lambda ms: round(ms / 86_400_000 + 25_569, 7)),
    "date and time apart": table("%d/%m/%Y,%H:%M", header="Date,Time,cell,traffic,drop"),
    "time before date": table("%H:%M-%H:59,%Y%m%d", header="Time,Date,cell,traffic,drop"),
    "date and hour": table("%Y-%m-%d,%H", header="Date,Hour,cell,traffic,drop"),
    "end before start": table("%Y-%m-%d %H:59,%Y-%m-%d %H:%M", header="End Time,Start,cell,traffic,drop"),
    "identifiers": table(
        "7,%Y-%m-%d %H:%M,2915,0042,LTE", header=",time,eNodeBId,code,tech,cell,traffic,drop"
    ),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_a_saved_form_reads_as_the_clean_file(sheet, form):
    found = sheet(SAME_AS_CLEAN[form])
    assert_frame_equal(found.frame, CLEAN, check_exact=True)
    assert found.step == HOUR


def test_the_note_says_how_the_file_was_read_and_what_was_skipped(sheet):
    content = table("%d/%m/%Y %H:%M;LTE", german, ";", "time,tech,cell,traffic,drop", ROWS + ROWS[:1])
    assert sheet("Report\n" + content.replace("0,125", "oops", 1) + "Total;;;1;2\n").note == (
        "CSV with semicolons, under 1 title line, decimal commas; "
        "time from 'time' (day first, UTC), every 1h; 2 entities from 'cell'; 2 variables; 40 rows; "
        "skipped 1 row with no valid time or name (from line 44), 'tech' (text or IDs), "
        "1 cell of 'drop' such as 'oops', 1 repeated row (the last is kept)"
    )


@pytest.mark.parametrize("word", ["NIL", "/0", "#DIV/0!", "#N/A", "-", "", "NaN", "inf", "null"])
def test_a_word_for_no_value_is_missing_however_common(sheet, word):
    found = sheet(table(number=lambda one: word if one < 2 else str(one)))
    assert found.frame["drop"].to_list()[14:18] == [None, None, 2.0, 2.125]
    assert "skipped" not in found.note


def test_a_word_far_below_clean_numbers_is_missing(sheet):
    rows = [(FIRST + timedelta(hours=hour), "a", 1.5, "NIL" if hour == 300 else 2) for hour in range(301)]
    assert sheet(table(rows=rows)).frame["drop"].to_list()[-2:] == [2, None]


@pytest.mark.parametrize(("row", "expected"), [('"1,234",0.5', 1234), ('"1,234","0,5"', 1.234)])
def test_other_columns_settle_a_number_that_could_be_either(sheet, row, expected):
    assert sheet(f"time,cell,x,y\n2024-01-01,a,{row}\n").frame["x"][0] == expected


def test_labels_and_groups_are_not_variables(sheet):
    found = sheet("time,cell,Site,x,Label\n2024-01-01,a,01,5,0\n2024-01-02,a,01,6,1\n", group_column="site")
    assert (found.variables, found.entity_tag, found.group_tag) == (("x",), "cell", "Site")
    assert found.frame.select("group", "label").rows() == [("01", False), ("01", True)]


def test_columns_keep_apart_whatever_they_are_called(sheet):
    found = sheet("date,cell,x,x,group,*,Id\n2024-01-01 01:00,1.50,1,2,3,4,0.5\n")
    assert found.frame.row(0)[1:] == ("1.50", 1, 2, 3, 4, 0.5)


@pytest.mark.parametrize(
    ("names", "options"),
    [(("KPI Name", "Value"), {}), (("what", "n"), {"variable_column": "what", "value_column": "n"})],
)
def test_a_long_file_reads_as_the_wide_one(sheet, names, options):
    long = CLEAN.rename({"entity": "cell"}).unpivot(
        index=["time", "cell"], variable_name=names[0], value_name=names[1]
    )
    assert_frame_equal(sheet(long.write_csv(), **options).frame, CLEAN, check_column_order=False)


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
def test_parquet_reads_as_the_clean_file(sheet, tmp_path, zone):
    time = pl.col("time").cast(pl.Datetime("ms"))
    time = time.dt.convert_time_zone(zone) if zone else time
    frame = CLEAN.with_columns(time, cell_id=5, extra=pl.lit([1])).rename({"entity": "cell"})
    frame.write_parquet(tmp_path / "a.parquet")
    assert_frame_equal(sheet(None, "a.parquet").frame, CLEAN)


def test_a_workbook_keeps_every_digit_and_passes_over_other_worksheets(sheet, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        book.add_worksheet("About").write_column(0, 0, ["Formulas", "drop = a / b"])
        book.add_worksheet("Empty")
        data = book.add_worksheet("Data")
        data.write("A2", "KPI report")
        data.write_row("B4", ["Date", "Time", "cell", "traffic", "drop"])
        for row, (at, cell, traffic, drop) in enumerate(ROWS, 4):
            data.write_row(row, 1, [at.date(), at.time(), cell, traffic, drop * 1e-11])
        data.write_formula("F5", "=1/0", value="#DIV/0!")
    found = sheet(None, "a.xlsx")
    drop = pl.when(pl.int_range(pl.len()) > 0).then(pl.col("drop") * 1e-11)
    assert_frame_equal(found.frame, CLEAN.with_columns(drop), rel_tol=1e-14, abs_tol=0)
    assert "no samples in worksheet 'About', 'Empty'" in found.note


def test_worksheets_without_an_entity_column_are_entities(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        for name in ("north", "south"):
            data = book.add_worksheet(name)
            data.write_row(0, 0, ["time", "x"])
            data.write_row(1, 0, ["2024-01-01", 1])
    assert [one.frame["entity"][0] for one in read([tmp_path], FileOptions())] == ["a/north", "a/south"]


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(("day", "hours"), [("2024-10-27", (0, 1, 2, 2, 3)), ("2024-03-31", (0, 1, 3, 4, 5))])
def test_local_times_run_on_through_a_change_of_clocks(sheet, day, hours, direction):
    rows = [f"{day} {hour:02}:00,{cell},{value}" for value, hour in enumerate(hours) for cell in "ab"]
    frame = sheet("\n".join(["time,cell,x", *rows[::direction]]), timezone="Europe/Madrid").frame
    assert frame["x"].to_list() == [0, 1, 2, 3, 4] * 2
    assert frame["time"][:5].diff().to_list()[1:] == [HOUR] * 4
    assert iso(frame["time"][0]) in ("2024-10-26T22:00:00Z", "2024-03-30T23:00:00Z")


def test_a_time_with_its_own_zone_ignores_the_option(sheet):
    for form in ("ISO with Z", "offsets", "epoch seconds"):
        assert_frame_equal(sheet(SAME_AS_CLEAN[form], timezone="Asia/Tokyo").frame, CLEAN)


EARLY = table("%d/%m/%Y %H:%M", rows=ROWS[:5])
POINTS = "time;cell;x\n2024-01-01;a;1.234\n2024-01-02;a;987\n"
REFUSED = [
    (EARLY, {}, "'12/03/2024 10:00'.*--date-order dmy or --date-order mdy"),
    (SAME_AS_CLEAN["day first"], {"date_order": "mdy"}, "does not fit --date-order mdy"),
    (SAME_AS_CLEAN["day first"] + "03/14/2024 00:00,a,1,1\n", {}, "has the month first"),
    (POINTS, {}, "'1.234' in 'x'.*--decimal"),
    (table().encode("cp1252"), {}, "--encoding"),
    (table().encode("utf-16"), {}, "--encoding"),
    (table("%Y-%m-%d %H:%M CET"), {}, "--timezone"),
    (table(), {"entity_column": None}, "--entity-column: likely 'cell'"),
    (
        table().replace("cell", "n").replace("007", "7").replace("Añil", "8"),
        {"entity_column": None},
        "likely 'n'",
    ),
    (table("%Y-%m-%d %H:%M,s", header="time,site,cell,x,y"), {"entity_column": "site"}, "likely 'cell'"),
    (table(), {"entity_column": "sector"}, "no column 'sector' for --entity-column; it has 'time', 'cell'"),
    (table(lambda ms: ms, header="n,cell,x,y"), {}, "--time-column"),
    (table(lambda ms: f"{ms:.5E}"), {}, "rounded the times"),
    (table().replace("03-13", "13-13"), {}, "12 rows cannot be read: line 16 has the time '2024-13-13"),
    (table(number=german), {}, "line 2 has more fields than the header"),
    (table().replace(",Añil", ',"Añil', 1), {}, "quotation mark.*line 22"),
    (table(number=lambda _: "up"), {}, "no column of numbers"),
    (table(), {"step": 1000}, "--step is too short for rows that are 1h apart"),
    (table().split("\n", 1)[1], {}, "no header row"),
    ("time,cell,x\n", {}, "no header row with rows"),
    ("", {}, "is empty"),
    (None, {}, "cannot be read: No such file"),
    (gzip.compress(table().encode())[:-20], {}, "incomplete"),
    (b"PAR1 and no more", {}, "damaged"),
    (b"PK\x03\x04 and no more", {}, "damaged"),
]


@pytest.mark.parametrize(("content", "options", "message"), REFUSED, ids=[one[2] for one in REFUSED])
def test_what_cannot_be_told_is_refused_with_the_file_and_the_remedy(sheet, content, options, message):
    with pytest.raises(InvalidInput, match=f"export.csv: .*{message}"):
        sheet(content, **options)


def test_options_settle_what_the_file_cannot(sheet):
    assert iso(sheet(EARLY, date_order="mdy").frame["time"][0]) == "2024-12-03T10:00:00Z"
    assert [sheet(POINTS, decimal=mark).frame["x"][0] for mark in ".,"] == [1.234, 1234]
    for encoding in ("cp1252", "utf-16"):
        assert_frame_equal(sheet(table().encode(encoding), encoding=encoding).frame, CLEAN)
    assert_frame_equal(
        sheet(table(lambda ms: ms, header="n,cell,traffic,drop"), time_column="n").frame, CLEAN
    )
    both = sheet(table("%Y-%m-%d %H:%M,s/1", header="time,site,cell,x,y"), entity_column="site,cell")
    assert both.frame["entity"][0] == "s%2F1/007"


@pytest.mark.parametrize("options", [{"timezone": "Mars"}, {"encoding": "rot13"}, {"step": 7 * MINUTE}])
def test_a_wrong_option_is_named(options):
    with pytest.raises(InvalidInput, match=f"--{next(iter(options)).replace('_', '-')}"):
        FileOptions(**options)


def test_one_file_of_a_folder_settles_the_date_order_for_the_rest(tmp_path):
    (tmp_path / "12.csv").write_text(EARLY)
    (tmp_path / "13.csv").write_text(table("%d/%m/%Y %H:%M", rows=ROWS[15:20]))
    early, _ = read([tmp_path], FileOptions(entity_column="cell"))
    assert_frame_equal(early.frame, CLEAN[:5])


def test_files_are_entities_named_without_extensions_and_namesakes_stay_apart(tmp_path):
    names = ["10.0.0.1.csv.gz", "b.csv", "b.tsv", "east/a.csv", "west/a.CSV", ".hidden.csv", "notes.txt"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("time,x\n2024-01-01,1\n")
    told = []
    sheets = read([tmp_path, tmp_path / "b.csv"], FileOptions(), lambda *done: told.append(done))
    assert [one.frame["entity"][0] for one in sheets] == ["10.0.0.1", "b.csv", "b.tsv", "east/a", "west/a"]
    assert told == [(done, 5) for done in range(1, 6)]


def test_a_small_file_that_unpacks_past_a_limit_is_refused(sheet, tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        data = book.add_worksheet()
        data.write("A1", 1)
        data.write("XFD1048576", 1)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 200_000)
    (tmp_path / "big.gz").write_bytes(gzip.compress(b" " * 200_000))
    pl.DataFrame({"x": [0] * 200_000}).write_parquet(tmp_path / "big.parquet")
    for module, limit in ((paths, "MAX_BYTES"), (workbook, "MAX_WORKBOOK_BYTES"), (parquet, "MAX_CELLS")):
        monkeypatch.setattr(module, limit, 100_000)
    for name in ("far.xlsx", "big.xlsx", "big.gz", "big.parquet"):
        with pytest.raises(InvalidInput, match="over the limit"):
            sheet(None, name)
