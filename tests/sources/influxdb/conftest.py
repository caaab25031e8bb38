import pytest

from tests.sources.influxdb.network import Network


@pytest.fixture(params=["influxql on 1", "influxql on 2", "flux on 2"])
def network(request):
    settings = request.getfixturevalue("influxdb" if request.param.endswith("1") else "influxdb_v2")
    return Network(settings, request.param.startswith("flux"))


@pytest.fixture
def flux(influxdb_v2):
    return Network(influxdb_v2, True)
