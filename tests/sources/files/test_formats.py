"""InfluxDB's exports, values with units and 3GPP files read as the same table as a clean CSV."""

import gzip
import random
import zipfile

import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import HOUR, MINUTE, iso
from kpiloop.sources.files import FileOptions, grids, read
from kpiloop.sources.files.formats import three_gpp

START = 1_704_067_200_000
ROWS = [
    (START + hour * HOUR, cell, 500.0 * hour + 20, 750_000.0 * hour)
    for cell in ("a 1,=", "b")
    for hour in range(4)
]
CLEAN = pl.DataFrame(ROWS, ["time", "entity", "delay", "rate"], orient="row")


@pytest.fixture
def sheets(tmp_path):
    def of(content, name="export", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read([tmp_path / name], FileOptions(**options))

    return of


def lines(pattern, unit=10**6):
    escape = str.maketrans({mark: "\\" + mark for mark in " ,="})
    return "".join(
        pattern.format(cell=cell.translate(escape), delay=int(delay), rate=rate, time=int(at * unit)) + "\n"
        for at, cell, delay, rate in ROWS
    )


def flux(annotated=True, separator=","):
    text = ""
    for column, extra in ((2, []), (3, ["band"])):
        table = [
            ["#group", "false", "false", "false", "false", "true", "true", *["true"] * len(extra)],
            [
                "#datatype",
                "string",
                "long",
                "dateTime",
                "double",
                "string",
                "string",
                *["string"] * len(extra),
            ],
            ["#default", "_result", "", "", "", CLEAN.columns[column], "", *[""] * len(extra)],
        ][: 3 * annotated]
        table.append(["", "result", "table", "_time", "_value", "_field", "cell", *extra])
        field = "" if annotated else CLEAN.columns[column]
        table += [["", "", "0", iso(x[0]), str(x[column]), field, f'"{x[1]}"', *extra] for x in ROWS]
        text += "".join(separator.join(row) + "\r\n" for row in table) + "\r\n"
    return text


PIVOTED = (
    "#datatype,string,long,dateTime:RFC3339,string,double,long\n,result,table,_time,cell,delay,rate\n"
    + "".join(f',,0,{iso(at)},"{cell}",{delay},{rate}\n' for at, cell, delay, rate in ROWS)
)
POINT = "lte,cell={cell},site=s delay={delay}i,rate={rate} {time}"
SAME_AS_CLEAN = {
    "line protocol": lines(POINT),
    "in seconds, with CRLF": "\ufeff" + lines(POINT, 1e-3).replace("\n", "\r\n"),
    "with text": lines('lte,cell={cell} note="a, \\"b\\" c=1\nd",delay={delay}u,rate={rate}  {time}'),
    "influx_inspect": "# DDL\nCREATE DATABASE ran WITH NAME autogen\n# DML\n"
    + lines("lte,cell={cell} delay={delay} {time}")
    + lines("lte,cell={cell} rate={rate} {time}"),
    "a measurement for each KPI": lines(
        "delay,cell={cell} value={delay} {time}\nrate,cell={cell} v={rate} {time}"
    ),
    "the KPI in a tag": lines(
        "m,cell={cell},kpi=delay v={delay} {time}\nm,cell={cell},kpi=rate v={rate} {time}"
    ),
    "annotated CSV": flux(),
    "without annotations": flux(annotated=False),
    "saved by a spreadsheet": flux(separator=";").replace(".0;", ",0;").replace("\r\n", ";;\r\n"),
    "pivoted": PIVOTED,
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_an_export_of_influxdb_reads_as_the_clean_table(sheets, form):
    (sheet,) = sheets(SAME_AS_CLEAN[form])
    assert_frame_equal(sheet.frame, CLEAN, check_exact=True)


def test_series_stay_apart_unless_one_tag_is_enough(sheets):
    text = "".join(f"m,cell={c},site={s},host=h up={c == 1} {START}\n" for s in "xy" for c in (1, 2))
    assert sheets(text)[0].frame.select("entity", "up").rows() == [
        ("x/1", 1),
        ("x/2", 0),
        ("y/1", 1),
        ("y/2", 0),
    ]
    with pytest.raises(InvalidInput, match="likely 'site'"):
        sheets(text, entity_column="cell")


def test_entities_are_named_alike_in_all_files(tmp_path):
    for day, sites in enumerate(("e", "ew")):
        points = (f"m,cell={c},site={s} x=1 {START + day * HOUR}\n" for s in sites for c in (1, 2))
        (tmp_path / f"{day}.lp").write_text("".join(points))
    (table,) = grids(read([tmp_path], FileOptions()))
    assert [entity.name for entity in table.grid.entities] == ["e/1", "e/2", "w/1", "w/2"]


def test_a_field_that_a_query_yields_twice_is_two_variables(sheets):
    (sheet,) = sheets(flux().replace("_result", "mean") + flux().replace("_result", "max"))
    assert sheet.variables == ("delay.max", "delay.mean", "rate.max", "rate.mean")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("42 ms|1.5 s|2 mins|250 µs|0", [42, 1500, 120_000, 0.25, 0]),
        ("870 kb/s|1.14 Mb/s|3 b/s|2 Gbps", [870_000, 1_140_000, 3, 2e9]),
        ("512 B|1.5 KiB|2 MB", [512, 1536, 2e6]),
        ("950|1.2 K|3 Mil", [950, 1200, 3e6]),
        ("950 k|1.2 M|3 G", [950_000, 1_200_000, 3e9]),
        ("12 req/s|1.2K req/s", [12, 1200]),
        ("-95 dBm|-101.5 dBm|NaN", [-95, -101.5, None]),
        ("21,5 °C|22°C", [21.5, 22]),
        ("5 ms|6 ms|7 kB|8", [5, 6, None, None]),
    ],
)
def test_units_and_prefixes_give_numbers_in_one_unit(sheets, written, expected):
    rows = [f'{iso(START + index * HOUR)},"{one}",4G,1' for index, one in enumerate(written.split("|"))]
    (sheet,) = sheets("\n".join(["Time,x,tech,y", *rows]))
    assert (sheet.variables, sheet.frame["x"].to_list()) == (("x", "y"), expected)


def test_each_variable_of_a_long_file_has_its_own_unit(sheets):
    text = "time,kpi,value\n2024-01-01,a,1 s\n2024-01-01,b,2 kB\n2024-01-02,a,5 ms\n2024-01-02,b,7 B\n"
    assert sheets(text)[0].frame.select("a", "b").rows() == [(1000, 2000), (5, 7)]


def measurements(quarter, element="ME=1", listed=False, suspect=False):
    def results(a, b):
        return f"<measResults>{a} {b}</measResults>" if listed else f'<r p="7">{b}</r>\n<r p="1">{a}</r>'

    types = '<measType p="1">att</measType><measType p="7">succ</measType>'
    period = f'<granPeriod duration="PT15M" endTime="{iso(START + (quarter + 1) * 15 * MINUTE)}"/>'
    return f"""<?xml version="1.0"?><measCollecFile xmlns="urn:example">
    <measData><managedElement localDn="{element}"/>
    <measInfo>{period}{"<measTypes>att succ</measTypes>" if listed else types}
    <measValue measObjLdn="Cell=1">{results(quarter, "NIL")}<suspect>{int(suspect)}</suspect></measValue>
    </measInfo><measInfo>{period}<measType p="1">users</measType><measType p="2">histogram</measType>
    <measValue measObjLdn="Cell=1"><r p="1">9</r><r p="2">1,2</r></measValue></measInfo>
    </measData></measCollecFile>"""


@pytest.mark.parametrize("packing", ["folder", "gzip", "zip", "large"])
def test_3gpp_files_join_into_one_grid_of_period_starts(tmp_path, packing, monkeypatch):
    files = {
        f"{element}/{quarter}.xml": measurements(quarter, element, element == "ME=2", quarter == 1).encode()
        for element in ("ME=1", "ME=2")
        for quarter in range(3)
    }
    files["settings.xml"] = b"<settings><a/></settings>"
    monkeypatch.setattr(three_gpp, "STREAM_FROM", 0 if packing == "large" else 10**6)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(
                name + ".gz" * (packing == "gzip"), gzip.compress(content) if packing == "gzip" else content
            )
        archive.extractall(tmp_path / "folder")
    found = read([tmp_path / ("all.zip" if packing == "zip" else "folder")], FileOptions())
    (table,) = grids(found)
    assert [entity.name for entity in table.grid.entities] == ["ME=1/Cell=1", "ME=2/Cell=1"]
    assert (table.grid.start, table.grid.step, table.grid.variables) == (START, 15 * MINUTE, ("att", "users"))
    assert_array_equal(table.grid.values, [[[0, 9], [nan, 9], [2, 9]]] * 2)
    assert "2 results marked suspect" in found[0].note
    assert "settings.xml" in found[0].note


ENTITY = '<!DOCTYPE a [<!ENTITY e "text">]>'
REFUSED = [
    (lines(POINT) + "lte,cell=b rate=1\n", "line 9.*does not end with a time"),
    (lines(POINT).replace("rate=0.0", "rate=oops", 1), "line 1.*not a number"),
    (flux().replace("_time", "when"), "no _time column"),
    (flux() + ",error,reference\n,out of memory,576\n", "cut short.*out of memory"),
    (measurements(0)[:-30], "incomplete XML at line"),
    (measurements(0).replace("?>", "?>" + ENTITY), "XML entities"),
    (measurements(0, listed=True).replace("0 NIL", "0"), "1 results for 2 counters"),
    (measurements(0).replace("PT15M", "soon"), "granPeriod"),
    ('[{"time": 1}]', "is JSON.*convert it to CSV"),
    (b"\xd0\xcf\x11\xe0", r"\.xls.*save it as XLSX"),
    (b"ULog\x01\x12\x35", "PX4 ULog.*ulog2csv"),
    ('<?xml version="1.0"?>\n<mdc><mfh/></mdc>', "TS 32.401"),
    ("<html><table></table></html>", "HTML"),
    (b"7z\xbc\xaf\x27\x1c", "7-Zip.*unpack"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[one[1] for one in REFUSED])
def test_what_is_not_read_is_refused_by_name(sheets, content, message):
    with pytest.raises(InvalidInput, match=f"export: .*{message}"):
        sheets(content)


def test_a_3gpp_counter_called_label_is_the_label(sheets):
    sheet, _ = sheets(measurements(1).replace(">succ<", ">label<").replace("NIL", "1"))
    assert (sheet.variables, sheet.frame["label"].to_list()) == (("att",), [True])


def test_elements_with_one_local_name_are_told_apart_by_their_prefix(tmp_path):
    for site in "ab":
        header = f'<fileHeader dnPrefix="MeContext={site}"><fileSender/></fileHeader><measData>'
        (tmp_path / f"{site}.xml").write_text(measurements(0).replace("<measData>", header))
    (table,) = grids(read([tmp_path], FileOptions()))
    assert [x.name for x in table.grid.entities] == ["MeContext=a,ME=1/Cell=1", "MeContext=b,ME=1/Cell=1"]


@pytest.mark.parametrize(
    ("header", "element"),
    [
        ('<fileSender localDn="MeContext={}"/>', 'localDn="ME=1"'),
        ("<fileSender/>", 'localDn="ME=1" userLabel="{}"'),
    ],
)
def test_elements_under_one_subnetwork_stay_apart(tmp_path, header, element):
    for site in "ab":
        top = f'<fileHeader dnPrefix="SubNetwork=RAN">{header}</fileHeader><measData>'
        text = measurements(0).replace('localDn="ME=1"', element).replace("<measData>", top)
        (tmp_path / f"{site}.xml").write_text(text.format(site))
    assert len(grids(read([tmp_path], FileOptions()))[0].grid.entities) == 2


def test_a_counter_of_two_measinfos_is_two_variables(sheets):
    text = measurements(1).replace(">users<", ">att<")
    for name in ("rrc", "erab"):
        text = text.replace("<measInfo>", f'<measInfo measInfoId="{name}">', 1)
    grid = grids(sheets(text))[0].grid
    assert (grid.variables, grid.values.tolist()) == (("rrc.att", "erab.att"), [[[1, 9]]])


@pytest.mark.parametrize(("step", "sums"), [("15m", [0, nan, 2, 3]), ("30m", [nan, 5])])
def test_a_suspect_result_makes_its_sum_missing(tmp_path, step, sums):
    for quarter in range(4):
        (tmp_path / f"{quarter}.xml").write_text(measurements(quarter, suspect=quarter == 1))
    monitor = Monitor.model_validate({"name": "m", "step": step, "variables": {"att": {"aggregate": "sum"}}})
    (table,) = grids(read([tmp_path], FileOptions(monitor=monitor, step=monitor.step)), monitor=monitor)
    assert_array_equal(table.grid.values[0, :, 0], sums)


PIVOTED = """#group,false,false,false,true,false,false
#datatype,string,long,dateTime,string,double,string
,result,table,_time,cell,users,mode
"""
HOURS = [(hour, START + hour * HOUR) for hour in range(6)]
ONE_CELL = {
    "an upgrade": "".join(f"m,cell=a,sw_version={n // 3} users={n} {at}\n" for n, at in HOURS),
    "clocks": "".join(f"m,cell=a users={n},hour={n}i,sent={at + 9}i {at}\n" for n, at in HOURS),
    "saved as CSV": "".join(f'"m,cell=a users={n},mode=""a,b"" {at}",,\r\n' for n, at in HOURS),
    "a pivoted state": PIVOTED + "".join(f",,0,{iso(at)},a,{n},{n % 2}\n" for n, at in HOURS),
    "moved columns": "".join(
        ",".join(line.split(",")[::-1]) + "\n"
        for n, at in HOURS
        for line in ["#datatype,dateTime,string,long", ",_time,_field,_value", f",{iso(at)},users,{n}"]
    ),
    "no result column": "_time,_field,_value,cell\n" + "".join(f"{iso(at)},users,{n},a\n" for n, at in HOURS),
}


@pytest.mark.parametrize("kind", ONE_CELL)
def test_these_points_are_one_series(sheets, kind):
    grid = grids(sheets(ONE_CELL[kind]))[0].grid
    assert (grid.variables, grid.values.tolist()) == (("users",), [[[n] for n in range(6)]])


def test_a_bad_row_of_a_later_table_is_named_by_its_line(sheets):
    rows = [f",,0,{iso(at)},a,{n},ok\n" for n, at in HOURS]
    assert (
        "from line 15" in sheets(f"{PIVOTED}{''.join(rows)}\n{PIVOTED}{rows[0]},,0,1 o'clock,a,1,\n")[0].note
    )


def test_a_file_for_each_measurement_gives_a_variable_for_each(tmp_path):
    for name, value in (("rx", 1), ("tx", 2)):
        (tmp_path / f"{name}.lp").write_text("".join(f"{name},cell=a mean={value} {at}\n" for _, at in HOURS))
    grid = grids(read([tmp_path], FileOptions()))[0].grid
    assert (grid.variables, grid.values[0, 0].tolist()) == (("rx", "tx"), [1, 2])


def test_amounts_of_money_are_numbers(sheets):
    text = "time,cost\n" + "".join(
        f"{iso(at)},{x}\n" for (_, at), x in zip(HOURS, ["$900", "$1.2K"], strict=False)
    )
    assert sheets(text)[0].frame["cost"].to_list() == [900, 1200]


def hourly(heading, row):
    return f"time,x,{heading}\n" + "".join(f"{iso(START + n * HOUR)},{n % 7},{row(n)}\n" for n in range(30))


@pytest.mark.parametrize(
    ("heading", "normal", "marked"),
    [
        ("changepoint,anomaly", "0,0", "0,1"),
        ("anomaly", "1", "-1"),
        ("outlier", "-1", "1"),
        ("Normal/Attack", "Normal", "Attack"),
        ("true_label", "0", "1"),
    ],
)
def test_labels_as_other_tools_write_them(sheets, heading, normal, marked):
    (sheet,) = sheets(hourly(heading, lambda n: marked if n == 4 else normal))
    assert (sheet.variables, sheet.frame["label"].arg_true().to_list()) == (("x",), [4])


@pytest.mark.parametrize(("first", "gap"), [(35_000, 0.1), (900_000_000, 500)])
def test_a_clock_since_boot_is_no_excel_day_and_no_date_in_1998(sheets, first, gap):
    with pytest.raises(InvalidInput, match="--time-unit"):
        sheets("time,x\n" + "".join(f"{first + n * gap},1\n" for n in range(30)))


@pytest.mark.parametrize(("heading", "names", "jitter"), [("sensor", "123", 0), ("where", "abc", 150)])
def test_entities_that_take_turns_are_not_merged(sheets, heading, names, jitter):
    rng = random.Random(0)
    times = [START + (n // 3 * 300 + n % 3 + rng.randint(0, jitter)) * 1000 for n in range(150)]
    rows = "".join(f"{iso(at)},{names[n % 3]},{rng.random()}\n" for n, at in enumerate(times))
    with pytest.raises(InvalidInput, match=f"--entity-column '{heading}'"):
        sheets(f"time,{heading},x\n{rows}")
