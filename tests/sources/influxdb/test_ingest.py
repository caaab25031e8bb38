"""Files and lines written to real servers."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import HOUR
from kpiloop.sources import open_source
from kpiloop.sources.files import FileOptions, grids, read
from kpiloop.sources.influxdb import line_protocol
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.ingest import ingest
from kpiloop.sources.influxdb.line_protocol import line, restored, stored
from tests.servers.influxdb import InfluxServer

START = 1_704_067_200_000  # 2024-01-01
EXPORT = """time,cell,site,rate (%),users,label
2024-01-01 00:00,"a, ""b""\\",s 1,0.1234567890123456,3,1
2024-01-01 01:00,"a, ""b""\\",s 1,,4,0
2024-01-01 02:00,"a, ""b""\\",s 1,,,1
2024-01-01 00:00,z,,1e300,5,0
"""
awkward = st.text(st.sampled_from(list('ab0A5C\\,= "#\n\t基' + line_protocol.ESCAPE)), max_size=6)


@pytest.fixture(params=["influxdb", "influxdb_v2", "influxdb_v3"])
def client(request):
    return InfluxClient(request.getfixturevalue(request.param))


@pytest.fixture
def sheets(tmp_path):
    (tmp_path / "a.csv").write_text(EXPORT)
    return read([tmp_path], FileOptions(entity_column="cell", group_column="site"))


def test_ingesting_twice_stores_each_value_once_with_every_digit_and_no_label(client, sheets):
    told = []
    for _ in range(2):
        assert ingest(sheets, client, "kpi", "cell", "site", lambda *done: told.append(done)) == 3
    (series,) = client.query('SELECT * FROM "kpi"')
    assert series["columns"] == ["time", "cell", "rate (%)", "site", "users"]
    assert [row[2:] for row in series["values"]] == [
        [0.1234567890123456, "s 1", 3],
        [1e300, None, 5],
        [None, "s 1", 4],
    ]
    assert told[-1] == (4, 4)


@pytest.mark.parametrize(("stamped", "start"), [("start", START), ("end", START - HOUR)])
def test_a_monitor_reads_the_grid_of_the_file(client, sheets, stamped, start):
    ingest(sheets, client, "kpi", "cell", "site")
    monitor = Monitor(name="m", step="1h", measurement="kpi", entity="cell", group="site", stamped=stamped)
    grid, (table,) = open_source(monitor, client.settings).read(start, start + 3 * HOUR), grids(sheets)
    assert [one.tags for one in grid.entities] == [one.tags for one in table.grid.entities]
    assert_array_equal(grid.values, table.grid.values)


def test_with_a_variable_tag_each_variable_is_a_series_of_one_field(client, sheets):
    ingest(sheets, client, "kpi", "cell", variable_tag="name")
    monitor = Monitor(name="m", step="1h", measurement="kpi", entity="cell", variable_tag="name")
    grid, (table,) = open_source(monitor, client.settings).read(START, START + 3 * HOUR), grids(sheets)
    assert (client.field_keys("kpi"), grid.variables) == ([("value", "float")], table.grid.variables)
    assert_array_equal(grid.values, table.grid.values)


def test_whole_numbers_go_into_an_integer_field(client, sheets):
    client.write([line("kpi", {"cell": "old"}, {"users": 1}, START)])
    ingest(sheets, client, "kpi", "cell")
    assert client.query('SELECT sum("users") FROM "kpi"')[0]["values"] == [[0, 13]]
    assert dict(client.field_keys("kpi"))["users"] == "integer"


@pytest.mark.parametrize(("value", "kind"), [(1, "integer"), ("up", "string")])
def test_a_field_that_cannot_hold_the_values_is_refused_before_any_write(client, sheets, value, kind):
    client.write([line("kpi", {"cell": "old"}, {"rate (%)": value}, START)])
    with pytest.raises(InvalidInput, match=f"already has the type {kind}, which cannot hold 0.123"):
        ingest(sheets, client, "kpi", "cell")
    assert len(client.query('SELECT * FROM "kpi"')[0]["values"]) == 1


def test_a_refused_write_gives_the_servers_reason(client):
    client.write([line("kpi", {}, {"x": 1}, START)])
    with pytest.raises(Unavailable, match="field type conflict"):
        client.write([line("kpi", {}, {"x": 1.5}, START)])


def test_a_database_is_made_once_and_holds_any_text(client):
    name, text = client.settings.alerts_database, 'a "b",\n=c\\'
    with pytest.raises(Unavailable, match="404"):
        client.write(["m x=1 1"], name)
    for at in (START, START + 1):
        client.ensure_database(name)
        client.write([line("m", {}, {"note": text, "on": True, "gone": None}, at)], name)
    assert client.query("SELECT * FROM m", name)[0]["values"] == [
        [START, text, True],
        [START + 1, text, True],
    ]


def test_a_plain_user_of_version_1_may_use_a_database_but_not_make_one(influxdb1, tmp_path):
    with InfluxServer(tmp_path, auth=True) as server:
        admin = InfluxClient(server.database())
        name = admin.settings.database
        admin.query(f"CREATE USER noc WITH PASSWORD 'päss:word'; GRANT WRITE ON {name} TO noc")
        user = InfluxClient(server.settings(name, username="noc", password="päss:word"))
        user.ensure_database(name)
        with pytest.raises(Unavailable, match=r"other does not exist and could not be created.*admin"):
            user.ensure_database("other")
        with pytest.raises(Unavailable, match="401"):
            InfluxClient(server.settings(name, password="wrong")).query("SHOW MEASUREMENTS")


def test_a_bucket_token_of_version_2_may_use_its_bucket_but_not_make_one(influxdb2, influxdb_v2):
    name = influxdb_v2.database
    with InfluxClient(influxdb_v2).transport.api() as api:
        bucket = api.buckets_api().find_bucket_by_name(name)
    resource = {"type": "buckets", "id": bucket.id, "orgID": bucket.org_id}
    rights = [{"action": action, "resource": resource} for action in ("read", "write")]
    token = influxdb2.post("/api/v2/authorizations", {"orgID": bucket.org_id, "permissions": rights})["token"]
    user = InfluxClient(influxdb2.settings(name, token=token, org=None))
    user.ensure_database(name)
    user.write(["m x=1 1"])
    assert b",x,m" in user.flux(f'from(bucket: "{name}") |> range(start: 0)')
    with pytest.raises(Unavailable, match="other does not exist and could not be created"):
        user.ensure_database("other")


@given(awkward)
@settings(derandomize=True, max_examples=500, database=None)
def test_a_stored_name_gives_back_the_name_so_no_two_share_one(name):
    assert restored(stored(name)) == name
    assert stored(name).isprintable()


def test_servers_keep_any_names_apart(client):
    names = set()
    settings(derandomize=True, max_examples=300, database=None)(
        given(awkward)(lambda name: names.add(name))
    )()
    client.write(line("m", {"a": name, "z": name}, {"x": name}, START) for name in names)
    found = client.query("SELECT x FROM m GROUP BY *")
    assert {(*map(restored, one["tags"].values()), one["values"][0][1]) for one in found} == {
        (name, name, name) for name in names
    }


def test_columns_are_written_as_single_points_are():
    fields = pl.DataFrame({"a b": [0.1, float("nan"), None], "n": [1, 2, None]})
    keys = pl.Series([line_protocol.series_key("m", {"cell": "x,y"})] * 3)
    assert line_protocol.lines(keys, fields, pl.Series([5, 6, 7])) == [
        line("m", {"cell": "x,y"}, row, at) for at, row in zip((5, 6), fields.to_dicts(), strict=False)
    ]
