"""Faults, and the replies of InfluxDB 3 as its source gives them, from a local stand-in."""

import json
import re
import shutil
import ssl
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import msgpack
import pytest

from kpiloop.config import InfluxDB
from kpiloop.domain.errors import Unavailable
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import HOUR
from kpiloop.sources import open_source
from kpiloop.sources.influxdb import transport
from kpiloop.sources.influxdb.client import InfluxClient

TOKEN = "s3cret-token"
FLUX = "from(bucket: b) |> range(start: v.timeRangeStart, stop: v.timeRangeStop)"
CSV = (
    "#datatype,string,long,dateTime:RFC3339,double,string,string\r\n#group,false,false,false,false,true,true\r\n"
    "#default,_result,,,,,\r\n,result,table,_time,_value,_field,cell\r\n,,0,1970-01-01T00:00:00Z,1.5,x,a\r\n"
)
CSV_ERROR = (
    "\r\n#datatype,string,string\r\n#group,true,true\r\n#default,,\r\n,error,reference\r\n,out of memory,\r\n"
)


def document(cell="a", at=0, **more):
    series = {"name": "kpi", "tags": {"cell": cell}, "columns": ["time", "x"], "values": [[at, 1.5]]}
    return json.dumps({"results": [{"statement_id": 0, "series": [series], **more}]}, separators=(",", ":"))


def reply(body="", status=200, kind="application/json", headers="", ending="0\r\n\r\n"):
    chunk = f"{len(body):x}\r\n{body}\r\n" if body else ""
    head = (
        f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n"
    )
    return f"{head}{headers}\r\n{chunk}{ending}"


def packed(*documents, cut=None, status=200):
    body = b"".join(msgpack.packb(json.loads(one)) for one in documents)[:cut]
    return reply(body.decode("latin-1"), status, "application/x-msgpack")


class StandIn(ThreadingHTTPServer):
    """Gives its replies in turn, the last for ever. One may be a function of the query, or None to hang."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies, self.asked, self.version, self.done = [], [], "1.8.10", threading.Event()

    def settings(self, scheme="http", **others):
        url = f"{scheme}://127.0.0.1:{self.server_port}/influx"
        return InfluxDB(**{"url": url, "database": "kpis", "org": "o", "token": TOKEN, **others})

    def read(self, *replies, flux=False, hours=1, **settings):
        self.replies = list(replies)
        plain = {"x": {"counter": False}}  # so that nothing but the read is asked
        monitor = Monitor(name="m", step="1h", measurement="kpi", entity="cell", variables=plain, flux=flux)
        source = open_source(monitor, self.settings(**settings))
        source.client.field_keys, source.client.tag_keys = lambda _: [("x", "float")], lambda _: ["cell"]
        if flux:
            source.catalog.field_keys, source.catalog.tag_keys = (
                source.client.field_keys,
                source.client.tag_keys,
            )
            source.catalog._sample = list
        return source.read(0, hours * HOUR)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        version = self.server.version
        self.wfile.write(
            reply("{}", 200 if version else 403, headers=f"X-Influxdb-Version: {version}\r\n").encode()
        )

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        server.asked.append((self.path, self.headers["Authorization"]))
        answer = server.replies.pop(0) if len(server.replies) > 1 else server.replies[0]
        if answer is None:
            server.done.wait()
            return
        with suppress(OSError):
            self.wfile.write(
                (answer(parse_qs(body)["q"][0]) if callable(answer) else answer).encode("latin-1")
            )


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(transport, "LONGEST_WAIT", 0)
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.done.set()
        server.shutdown()


FAULTS = {
    "401": (reply(f'{{"error":"bad token {TOKEN}"}}', 401), "401 .*influxdb.token", 1),
    "429": (reply("", 429, headers="Retry-After: 86400\r\n"), "429 .*too many requests", 3),
    "500": (reply('{"message":"engine is closed"}', 500), "500: engine is closed", 3),
    "502": (reply("<html>Bad gateway</html>", 502, "text/html"), "502: a web page", 3),
    "login page": (reply("<html>Sign in</html>", kind="text/html"), "web page", 1),
    "redirect": (reply("", 302, headers="Location: /login\r\n"), "redirect", 1),
    "hang": (None, "did not answer within 200ms", 1),
    "hang-up": ("", "incomplete reply", 3),
}


@pytest.mark.parametrize("flux", [False, FLUX], ids=["influxql", "flux"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_without_the_secret_after_bounded_tries(server, fault, flux):
    answer, message, tries = FAULTS[fault]
    with pytest.raises(Unavailable, match=message) as raised:
        server.read(answer, flux=flux, timeout="200ms" if answer is None else "30s")
    assert TOKEN not in str(raised.value)
    assert [(TOKEN in path, path[:8], header) for path, header in server.asked] == [
        (False, "/influx/", f"Token {TOKEN}")
    ] * tries


MORE = document(partial=True) + "\n"
PARTIAL = {
    "no last chunk": (reply(document(), ending=""), False, "incomplete reply"),
    "more was promised": (reply(MORE), False, "incomplete reply"),
    "half a line": (reply(MORE + document()[:-9]), False, "incomplete reply"),
    "short of its length": (
        f"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n{document()}",
        False,
        "incomplete",
    ),
    "nothing": (reply(), False, "incomplete reply"),
    "a damaged line": (reply(MORE[:-9] + "\n" + document()), False, "cannot be read"),
    "late error": (reply(MORE + '{"results":[{"error":"max-select-point"}]}'), False, "max-select-point"),
    "late error of version 3": (reply(MORE.strip() + '{"error":"unsupported"}'), False, "unsupported"),
    "packed, more was promised": (packed(MORE), False, "incomplete reply"),
    "packed, half a document": (packed(document(), document(), cut=-9), False, "incomplete reply"),
    "packed, late error": (packed(MORE, '{"results":[{"error":"max-select"}]}'), False, "max-select"),
    "packed refusal": (packed('{"error":"no such user"}', status=401), False, r"\): no such user$"),
    "a short row": (reply(document().replace("[0,1.5]", "[0]")), False, "cannot be read"),
    "another service": (reply('{"status":"ok"}'), False, "check influxdb.url"),
    "flux with no last chunk": (reply(CSV, kind="text/csv", ending=""), FLUX, "incomplete reply"),
    "flux with half a line": (reply(CSV[:-5], kind="text/csv"), FLUX, "incomplete reply"),
    "flux with a late error": (reply(CSV + CSV_ERROR, kind="text/csv"), FLUX, "out of memory"),
}


@pytest.mark.parametrize("fault", PARTIAL)
def test_part_of_a_reply_is_never_a_grid(server, fault):
    answer, flux, message = PARTIAL[fault]
    with pytest.raises(Unavailable, match=message):
        server.read(answer, flux=flux)


def test_a_retry_starts_afresh(server):
    grid = server.read(reply(document("ghost", partial=True)), reply("", 503), reply(document()))
    assert ([entity.name for entity in grid.entities], grid.values.tolist()) == (["a"], [[[1.5]]])


def test_a_reply_that_goes_on_too_long_is_given_up(server, monkeypatch):
    monkeypatch.setattr(transport, "MOST_TIMEOUTS", 0)
    with pytest.raises(Unavailable, match="took over 0 times"):
        server.read(reply(document()))


@pytest.mark.parametrize("flux", [False, FLUX], ids=["influxql", "flux"])
def test_a_server_that_is_down_is_named(server, flux):
    server.shutdown()
    server.server_close()
    with pytest.raises(Unavailable, match="could not be reached: Connection refused"):
        server.read(flux=flux)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
@pytest.mark.parametrize("flux", [False, FLUX], ids=["influxql", "flux"])
def test_a_private_certificate_is_trusted_only_through_ca_file(server, tmp_path, flux):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out ca "
    command += "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca", tmp_path / "key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    answer = reply(CSV, kind="text/csv") if flux else reply(document())
    with pytest.raises(Unavailable, match=r"untrusted.*influxdb\.ca_file"):
        server.read(answer, flux=flux, scheme="https")
    assert not server.asked
    for scheme in "https", "HTTPS":
        assert server.read(answer, flux=flux, scheme=scheme, ca_file=tmp_path / "ca").values.item() == 1.5


def test_version_3_is_read_without_newlines_in_slices_under_its_file_limit(server, monkeypatch):
    def answer(query):
        start, end = (int(one) // 10**6 for one in re.findall(r"time [<>=]+ (\d+)", query))
        if end - start > 2 * HOUR:
            return reply(
                '{"results":[{"error":"Query would scan 432 Parquet files, exceeding the file limit."}]}'
            )
        return reply(document("a", start, partial=True) + document("b", start) if start < 4 * HOUR else "")

    server.version = "3.10.1"
    monkeypatch.setattr(transport, "READ_SIZE", 7)
    grid = server.read(answer, hours=8)
    assert (grid.values[..., 0] == 1.5).tolist() == [
        [True, False, True, False, False, False, False, False]
    ] * 2


def test_a_token_that_may_not_ping_version_3_enterprise_still_reads_a_name_with_a_slash(server):
    server.version = None
    assert server.read(reply(), database="ran/week").values.shape == (0, 1, 1)
    assert "db=ran%2Fweek&epoch" in server.asked[0][0]


def test_version_3_gets_its_database_before_the_first_query(server):
    server.version = "3.6.0"
    server.replies = [reply('{"error":"query error: database not found: kpiloop"}', 404), reply()]
    InfluxClient(server.settings()).ensure_database("kpiloop")
    assert server.asked[-1][0].startswith("/influx/api/v3/configure/database")


def test_writes_use_the_v2_api_until_it_proves_not_to_know_the_database(server):
    client, written = InfluxClient(server.settings()), reply(status=204, ending="")
    server.replies = [written, reply('{"message":"bucket not found"}', 404), written]
    for _ in range(3):
        client.write(["m x=1 1"])
    paths = [path.partition("?")[0] for path, _ in server.asked]
    assert paths == ["/influx/api/v2/write"] * 2 + ["/influx/write"] * 2
    assert {header for _, header in server.asked} == {f"Token {TOKEN}"}
