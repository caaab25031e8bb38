"""kpiloop provision"""

import os
import shlex
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kpiloop.cli.options import CONFIG, ConfigFile
from kpiloop.domain.errors import InvalidInput

if TYPE_CHECKING:
    from kpiloop.config import Config
    from kpiloop.grafana.client import GrafanaClient

PASSWORD = "GRAFANA_ADMIN_PASSWORD"
Admin = Annotated[
    str | None,
    typer.Option(
        metavar="LOGIN", help=f"A Grafana admin. The password is asked for, or read from {PASSWORD}."
    ),
]


def provision(
    config: ConfigFile = CONFIG,
    out: Annotated[Path, typer.Option(help="Where to stage the files.")] = Path("kpiloop-grafana"),
    grafana_provisioning: Annotated[
        Path, typer.Option(help="Grafana's provisioning folder, as Grafana sees it.")
    ] = Path("/etc/grafana/provisioning"),
    service_account: Annotated[
        bool, typer.Option("--service-account", help="Only create the service account and keep its token.")
    ] = False,
    admin: Admin = None,
    dashboard: Annotated[
        str | None, typer.Option(metavar="UID|FILE", help="Only add the annotation layers to this dashboard.")
    ] = None,
    monitor: Annotated[
        str | None, typer.Option(help="With --dashboard: the monitor to show or remove.")
    ] = None,
    panel: Annotated[
        bool, typer.Option("--panel", help="With --dashboard: add the review panel too.")
    ] = False,
    remove: Annotated[bool, typer.Option("--remove", help="With --dashboard: remove kpiloop.")] = False,
    apply: Annotated[bool, typer.Option("--apply", help="With --dashboard: save. Default: preview.")] = False,
) -> None:
    """Stage the plugin and Grafana's files, create the service account, or add kpiloop to a dashboard."""
    from kpiloop.config import load

    if dashboard is None and (monitor or panel or remove or apply):
        raise InvalidInput("--monitor, --panel, --remove and --apply need --dashboard")
    if dashboard is not None and service_account:
        raise InvalidInput("use --service-account and --dashboard in separate commands")
    settings = load(config)
    if service_account:
        _create_account(settings, admin or "admin")
    elif dashboard is not None:
        _edit_dashboard(settings, admin, dashboard, monitor, panel, remove, apply)
    else:
        _stage(settings, out, grafana_provisioning.absolute())


def as_admin(config: "Config", login: str) -> "GrafanaClient":
    from kpiloop.config import grafana_of
    from kpiloop.grafana.client import GrafanaClient

    grafana = grafana_of(config)
    password = os.environ.get(PASSWORD) or typer.prompt(
        f"Grafana password of {login}", hide_input=True, err=True
    )
    return GrafanaClient(grafana, login=(login, password))


def _stage(config: "Config", out: Path, provisioning: Path) -> None:
    from kpiloop.config import grafana_of
    from kpiloop.grafana.provisioning import APP, PLUGINS, credentials
    from kpiloop.grafana.provisioning.stage import SECRETS, influx_facts, plugin_files, stage
    from kpiloop.service.wiring import api_token

    plugin_files()  # so that nothing is created in InfluxDB for an install that cannot go on
    grafana, token = grafana_of(config), api_token(config)
    if (found := credentials.existing(config, token)) is None:
        found, what = credentials.create(config)
        print(f"Created a read-only InfluxDB {what} for Grafana's data sources.")
    elif found.relayed:
        print("Grafana will read InfluxDB 3 through `kpiloop serve`, so it gets no InfluxDB token.")
    elif not found.secret:
        print(f"Warning: {credentials.NO_LOGIN}.")
    kept, staged = stage(config, influx_facts(config, found), token, out, provisioning), shlex.quote(str(out))
    print(f"Staged the plugin and Grafana's files in {out}. Grafana itself is unchanged.")
    for path in kept:
        print(f"Kept {path}, because it was edited. Delete it to get a new one.")
    steps = [
        f"Copy them to Grafana:\n     cp -R {staged}/plugins/{APP} /var/lib/grafana/plugins/",
        "Allow the unsigned plugins in grafana.ini, beside any ids that are listed already:\n"
        f"     [plugins]\n     allow_loading_unsigned_plugins = {','.join(PLUGINS)}",
        f"Start Grafana with the variables in {out / SECRETS}, which are secrets. With its Debian package:\n"
        "     chmod 640 /etc/default/grafana-server\n"
        "     sed -i '/^KPILOOP_/d' /etc/default/grafana-server\n"
        f"     cat {staged}/{SECRETS} >> /etc/default/grafana-server",
        "Start `kpiloop serve`, run `kpiloop check` on Grafana's machine, and then restart Grafana.",
    ]
    if (out / "provisioning").absolute() != provisioning:
        steps[0] += f"\n     cp -R {staged}/provisioning/. {shlex.quote(str(provisioning))}/"
    if grafana.token is None:
        steps.insert(0, "Create the service account: kpiloop provision --service-account")
    print("\nNext steps:")
    for number, step in enumerate(steps, 1):
        print(f"{number}. {step}")


def _create_account(config: "Config", admin: str) -> None:
    from kpiloop.grafana.provisioning import account

    if account.has_token(config):
        print("The service account's token works. Nothing was changed.")
        return
    with closing(as_admin(config, admin)) as client:
        path = account.create(config, client)
    print(f"The service account {account.NAME} has a new token in {path}, for `kpiloop serve` to read.")


def _edit_dashboard(
    config: "Config",
    admin: str | None,
    name: str,
    monitor: str | None,
    panel: bool,
    remove: bool,
    apply: bool,
) -> None:
    from kpiloop.cli.output import plain
    from kpiloop.grafana.client import GrafanaClient
    from kpiloop.grafana.provisioning import existing, layers

    warnings: list[str] = []
    if Path(name).is_file() or not existing.UID.fullmatch(name):
        found = existing.from_file(Path(name))
    else:
        from kpiloop.config import grafana_of
        from kpiloop.grafana.check import obstacles

        account = GrafanaClient(grafana_of(config))
        client = as_admin(config, admin) if admin else account
        found = existing.Dashboards(client).get(name)
        if found.file:
            raise InvalidInput(
                f"Grafana reads {name} from the file {found.file}; give that file, not the UID"
            )
        warnings = [] if remove else list(obstacles(account, client, name))
    if remove:
        edit = layers.without_kpiloop(found.model, monitor)
    else:
        edit = existing.with_monitors(found, existing.monitors_for(config, found, monitor), panel)
    changed = edit.model != found.model
    if changed and apply:
        found.save(edit.model)
    outcome = "needs no change" if not changed else "is saved" if apply else "would be changed"
    print(f"The dashboard {plain(found.model.get('title', name))} {outcome}.")
    for line in (*(f"- {note}" for note in edit.notes), *(f"Warning: {one}." for one in warnings)):
        print(plain(line))
    if changed:
        print(found.undo_hint if apply else "Nothing was saved. Add --apply to save it.")
