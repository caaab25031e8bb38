"""The service account with which kpiloop writes annotations. Grafana cannot provision one from files."""

from contextlib import closing
from pathlib import Path
from secrets import token_hex

from kpiloop.config import GRAFANA_TOKEN, Config, grafana_of
from kpiloop.domain.errors import InvalidInput
from kpiloop.grafana.client import GrafanaClient, Refused
from kpiloop.grafana.provisioning.output import write_file

NAME = "kpiloop"


def has_token(config: Config) -> bool:
    """False if there is no token, or only a kept one that Grafana no longer knows."""
    grafana, path = grafana_of(config), config.data_dir / GRAFANA_TOKEN
    if grafana.token is None:
        return False
    try:
        with closing(GrafanaClient(grafana)) as client:
            client.api.organization.get_current_organization()
    except Refused as error:
        if error.status != 401:
            raise
        if not path.exists() or path.read_text().strip() != grafana.token.get_secret_value():
            raise InvalidInput("Grafana refuses grafana.token; remove that key and run this again") from None
        return False
    return True


def create(config: Config, admin: GrafanaClient) -> Path:
    """The account, unless it exists, and a token. Says where that is kept for the config to find."""
    found = admin.api.serviceaccount.search_all(NAME)
    account = next((one for one in found if one["name"] == NAME), None)
    if account and (account["isDisabled"] or account["role"] not in ("Editor", "Admin")):
        raise InvalidInput(f"the service account {NAME} is disabled or not an Editor; change that in Grafana")
    account = account or admin.api.serviceaccount.create({"name": NAME, "role": "Editor"})
    config.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    made = admin.api.serviceaccount.create_token(account["id"], {"name": f"{NAME}-{token_hex(4)}"})
    write_file(config.data_dir / GRAFANA_TOKEN, made["key"].encode(), 0o600)
    return config.data_dir / GRAFANA_TOKEN
