"""kpiloop check"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from kpiloop.cli.options import CONFIG, ConfigFile
from kpiloop.cli.provision import Admin, as_admin
from kpiloop.domain.words import counted

USUAL_INI = Path("/etc/grafana/grafana.ini")


def check(
    config: ConfigFile = CONFIG,
    grafana_ini: Annotated[
        Path | None,
        typer.Option(help=f"Check what Grafana will read at its next start. Default: {USUAL_INI}, if there."),
    ] = None,
    admin: Admin = None,
) -> None:
    """Say what is wrong with the config, InfluxDB or Grafana, and how to fix it. Changes nothing."""
    import os
    from collections import Counter

    from kpiloop.cli.output import plain
    from kpiloop.config import load
    from kpiloop.service.check import findings

    settings, levels = load(config), Counter[str]()
    ini = grafana_ini or (USUAL_INI if os.access(USUAL_INI, os.R_OK) else None)
    for finding in findings(settings, ini, as_admin(settings, admin) if admin else None):
        levels[finding.level] += 1
        print(f"{finding.level:8} {finding.topic}: {plain(finding.text)}", flush=True)
    print(f"{counted(levels['problem'], 'problem')}, {counted(levels['warning'], 'warning')}.")
    if levels["problem"]:
        sys.exit(1)
