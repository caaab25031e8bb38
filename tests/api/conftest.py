import pytest

from kpiloop.api.access import Access
from kpiloop.api.app import create_app

TOKEN = "a-token-of-some-length"


class Api:
    """Calls that must end in the given status."""

    def __init__(self, loop, sandbox=None):
        self.client = create_app(loop, Access(TOKEN), sandbox).test_client()

    def call(self, method, path, status, headers=None, **request):
        headers = {"Authorization": f"Bearer {TOKEN}"} | (headers or {})
        reply = self.client.open(f"/v1{path}", method=method, headers=headers, **request)
        assert reply.status_code == status, reply.text
        return reply.json

    def get(self, path, status=200, **query):
        return self.call("GET", path, status, query_string=query)

    def post(self, path, status=200, headers=None, **body):
        return self.call("POST", path, status, headers, json=body)

    def listed(self, **query):
        return [item["entity"] for item in self.get("/queue", **query)["items"]]


@pytest.fixture
def api_of():
    return Api
