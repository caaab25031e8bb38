import pytest

from tests.sources.influxdb.network import Network


@pytest.fixture(params=["influxql on 1", "influxql on 2", "flux on 2", "influxql on 3"])
def network(request):
    settings = request.getfixturevalue(
        {"1": "influxdb", "2": "influxdb_v2", "3": "influxdb_v3"}[request.param[-1]]
    )
    return Network(settings, request.param.startswith("flux"))


@pytest.fixture
def flux(influxdb_v2):
    return Network(influxdb_v2, True)
