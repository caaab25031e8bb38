"""Kill -9 the service many times under a stream of verdicts, on a real InfluxDB and Grafana's stand-in.

python -m benchmarks.crashes [KILLS]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import report
from tests.servers.influxdb import InfluxServer
from tests.service.drill import drill

if __name__ == "__main__":
    kills = int(sys.argv[1]) if sys.argv[1:] else 100
    with TemporaryDirectory() as folder, InfluxServer(Path(folder, "influxdb")) as server:
        outcome = drill(Path(folder), server.database(), kills, cells=130)
    faults = outcome.lost + outcome.doubled + outcome.doubled_annotations + outcome.missing_annotations
    measured = ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in outcome._asdict().items())
    report(f"{kills} kills", measured, "nothing lost or doubled", not faults)
