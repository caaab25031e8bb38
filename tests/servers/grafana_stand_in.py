"""A stand-in for Grafana's annotation API, which can also be made to fail.

tests/grafana/test_contract.py holds it to what the real server does.
"""

import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, islice
from urllib.parse import parse_qs, urlsplit

from kpiloop.config import Grafana

TOKENS = {"Editor": "glsa_stand_in_editor", "Viewer": "glsa_stand_in_viewer"}
TOO_LONG = 400, {"message": "Tags length exceeds the maximum allowed."}


def pairs(tags):
    split = (tuple(part.strip(" ") for part in f"{tag}:".split(":")[:2]) for tag in tags)
    return list(dict.fromkeys(pair for pair in split if pair[0]))


class StandIn:
    """`fault(method, path)` may return a status, "hang", "login page", "redirect", "cut off" or "drop"."""

    def __init__(self, prefix="", certificate=None):
        self.rows, self.index, self.requests, self.prefix = {}, {}, [], prefix
        self.fault = lambda method, path: None
        self.stopped, self._lock, self._ids, self._moment = threading.Event(), threading.Lock(), count(1), 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in, self._server.handle_error = self, lambda *_: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self._server.server_port}{prefix}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def token(self, role="Editor"):
        return TOKENS[role]

    def settings(self, **others):
        return Grafana(**{"url": self.url, "token": self.token(), **others})

    def dashboard(self):
        return "noc"

    def answer(self, method, path, query, body, token):
        if token not in TOKENS.values():
            return 401, {"message": "Invalid API key"}
        if method != "GET" and token != TOKENS["Editor"]:
            return 403, {"message": "You'll need additional permissions to perform this action."}
        collection, _, number = path.removeprefix(f"{self.prefix}/api/").partition("/")
        if collection != "annotations":
            return 404, {"message": "Not found"}
        with self._lock:
            if not number:
                return self.create(body) if method == "POST" else (200, self._find(query))
            if method == "DELETE":
                self.rows.pop(int(number), None)
                return 200, {"message": "Annotation deleted"}
            if (row := self.rows.get(int(number))) is None:
                return 404, {"message": "Annotation not found"}
            if method == "GET":
                return 200, row
            given = {key: value for key, value in body.items() if value or value == []}
            return self._save(row | ({"text": "", "tags": []} if method == "PUT" else {}) | given)

    def create(self, body):
        if not body.get("text"):
            return 400, {"message": "Failed to save annotation"}
        tags = [f"{key}:{value}" if value else key for key, value in pairs(body.get("tags") or [])]
        start = body.get("time") or self._now()
        times = {"time": start, "timeEnd": body.get("timeEnd") or start, "created": self._now()}
        return self._save(body | times | {"id": next(self._ids), "tags": tags})

    def _save(self, row):
        if 1 + sum(len(tag.encode()) + 3 for tag in row.get("tags", [])) > 500:
            return TOO_LONG
        row["time"], row["timeEnd"] = sorted((row["time"], row["timeEnd"]))
        self.rows[row["id"]] = {key: value for key, value in row.items() if value} | {"updated": self._now()}
        # As in Grafana 12, a tag that is taken off stays in the index.
        self.index[row["id"]] = {*self.index.get(row["id"], ()), *pairs(row.get("tags", []))}
        return 200, {"id": row["id"], "message": "Annotation saved"}

    def _find(self, query):
        since, until, limit = (int(query.get(key, [0])[0]) for key in ("from", "to", "limit"))
        wanted = set(pairs(query.get("tags", [])))

        def fits(row):
            if since > 0 and until > 0 and (row["time"] > until or row["timeEnd"] < since):
                return False
            matches = sum(pair in wanted or (pair[0], "") in wanted for pair in self.index[row["id"]])
            return not wanted or (
                matches > 0 if query.get("matchAny") == ["true"] else matches == len(wanted)
            )

        latest = sorted(self.rows.values(), key=lambda row: (row["timeEnd"], row["time"]), reverse=True)
        return list(islice(filter(fits, latest), limit or 100))

    def _now(self):
        self._moment = max(self._moment + 1, time.time_ns() // 1_000_000)
        return self._moment


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        stand_in, address = self.server.stand_in, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        stand_in.requests.append((self.command, address.path))
        match fault := stand_in.fault(self.command, address.path):
            case int():
                self.reply(fault, json.dumps({"message": f"no service for {token}"}))
            case "hang" | "drop":
                stand_in.stopped.wait(5 if fault == "hang" else 0)
                self.close_connection = True
            case "login page":
                self.reply(200, "<html><title>Sign in</title></html>", kind="text/html")
            case "redirect":
                self.reply(302, "", Location=f"{stand_in.url}/login")
            case "cut off":
                self.reply(200, '[{"id": 1, "te', length=100)
                self.close_connection = True
            case _:
                status, reply = stand_in.answer(
                    self.command, address.path, parse_qs(address.query), body, token
                )
                self.reply(status, json.dumps(reply))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any

    def reply(self, status, text, kind="application/json", length=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": length or len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
