import os

import pytest

# The tests run side by side, so a library's own threads would only get in each other's way.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")

pytest_plugins = [
    "tests.servers.influxdb",
    "tests.servers.grafana",
    "tests.servers.postgres",
    "tests.loop.publish.annotated",
]


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request):
    """Runs a test on each kind of store."""
    return request.getfixturevalue("postgres")() if request.param == "postgres" else None


@pytest.fixture
def network(tmp_path, request):
    """Makes small live networks: on SQLite, or on each kind of store if the test also takes `store_url`."""
    from tests.network import Network

    url = request.getfixturevalue("store_url") if "store_url" in request.fixturenames else None
    made = []

    def make(**settings):
        made.append(Network(tmp_path / f"network{len(made)}", url, **settings))
        return made[-1]

    yield make
    for one in made:
        one.store.close()
