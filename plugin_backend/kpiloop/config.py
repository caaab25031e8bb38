"""kpiloop.yaml: one file of monitors, with secrets from the environment."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

import yaml
from pydantic import AfterValidator, Field, FilePath, SecretStr, ValidationError, model_validator

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Duration, Monitor, Settings
from kpiloop.domain.time import DAY, SECOND
from kpiloop.domain.validation import explain

Role = Literal["Viewer", "Editor", "Admin"]
MAX_BYTES = 1_000_000
GRAFANA_TOKEN = "grafana-token"  # in data_dir, where `kpiloop provision --service-account` puts it


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write a full address, such as http://localhost:8086")
    if "@" in parts.netloc or parts.query:
        raise ValueError(
            "remove credentials from the address, which is logged; use token, or username and password"
        )
    return url.rstrip("/")


Url = Annotated[str, AfterValidator(_web_address)]


class Service(Settings):
    url: Url
    token: SecretStr | None = None
    ca_file: FilePath | None = None
    timeout: Duration = Field(30 * SECOND, gt=0)


class InfluxDB(Service):
    database: str  # on 2.x, the bucket
    username: str | None = None
    password: SecretStr | None = None
    org: str | None = None  # on 2.x
    alerts_database: str = "kpiloop"  # all that kpiloop writes goes here
    write_expected: bool = False


class Paging(Settings):
    max_pages: int = Field(20, ge=1)  # firing at once, for each monitor
    escalate: bool = True  # page again, under the new severity, when an incident's severity rises


class Grafana(Paging, Service):
    public_url: Url | None = None  # where browsers reach Grafana, for links
    backend_url: Url | None = None  # where Grafana reaches kpiloop
    influxdb_url: Url | None = None  # where Grafana reaches InfluxDB
    # A read-only credential for Grafana's data sources. If absent, `kpiloop provision` creates one.
    influxdb_token: SecretStr | None = None
    influxdb_username: str | None = None
    influxdb_password: SecretStr | None = None
    org_id: int = Field(1, ge=1)
    poll: Duration = Field(10 * SECOND, gt=0)
    max_annotations: int = Field(200, ge=1)  # new ones an hour, for each monitor

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if (self.influxdb_username is None) != (self.influxdb_password is None):
            raise ValueError("give influxdb_username and influxdb_password together")
        return self


class Server(Settings):
    host: str = "127.0.0.1"
    port: int = Field(8765, ge=0, le=65535)
    token: SecretStr | None = Field(None, min_length=16)  # if absent, one is made and kept in data_dir
    reviewers: Role = "Editor"  # the least Grafana role that may give verdicts


def _scheduler_address(address: str) -> str:
    parts = urlsplit(address)
    if parts.scheme not in ("tcp", "tls") or not parts.hostname or not parts.port or "@" in parts.netloc:
        raise ValueError(
            "write a Dask scheduler's address, such as tcp://127.0.0.1:8786 or tls://scheduler:8786"
        )
    return f"{parts.scheme}://{parts.netloc}"


class Cluster(Settings):
    address: Annotated[str, AfterValidator(_scheduler_address)]
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None

    @model_validator(mode="before")
    @classmethod
    def _address_alone(cls, given: object) -> object:
        return {"address": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _no_unused_certificate(self) -> Self:
        if self.address.startswith("tcp:") and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError("a tcp:// address is not encrypted; write tls:// to use the certificates")
        return self


class Monitors(Settings):
    monitors: tuple[Monitor, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = [monitor.name for monitor in self.monitors]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise ValueError(f"monitors[{index}].name: {name} is used twice; rename one")
        return self

    def chosen(self, name: str | None) -> Monitor:
        """The one that --monitor names, or the only one."""
        found = [monitor for monitor in self.monitors if name in (None, monitor.name)]
        if len(found) != 1:
            raise InvalidInput(f"choose a monitor with --monitor: {', '.join(x.name for x in self.monitors)}")
        return found[0]


Section = TypeVar("Section", bound=Monitors)


class Config(Monitors):
    influxdb: InfluxDB
    grafana: Grafana | None = None
    server: Server = Server()
    cluster: Cluster | None = None  # of Dask workers; if absent, this process scores all
    data_dir: Path = Path("kpiloop-data")
    store: SecretStr | None = None  # a PostgreSQL URL; if absent, SQLite in data_dir
    retention: Duration = Field(90 * DAY, ge=DAY)  # of unreviewed anomalies

    @property
    def alerts_retention(self) -> int | None:
        """How long a new alerts database keeps points. There is no limit if it holds the KPIs too."""
        shared = self.influxdb.alerts_database == self.influxdb.database
        return None if shared else max(self.retention, 7 * DAY)

    @model_validator(mode="after")
    def _usable_monitors(self) -> Self:
        for index, monitor in enumerate(self.monitors):
            if not monitor.measurements and not isinstance(monitor.flux, str):
                raise ValueError(f"monitors[{index}].measurement: required, unless `flux` is a query")
            if monitor.runs and monitor.nominal is None:
                raise ValueError(
                    f"monitors[{index}].nominal: required with runs; give the period of the nominal runs"
                )
        return self


def grafana_of(config: Config) -> Grafana:
    if config.grafana is None:
        raise InvalidInput("grafana.url: required; add a grafana section to the config")
    return config.grafana


class _Loader(yaml.BaseLoader):
    """Leaves every value as text for the models to read, so that `country: NO` and `cell: 007` survive."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"the key {key.value} is repeated; remove one", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_scalar(self, node: Any) -> Any:
        text = str(super().construct_scalar(node))
        if node.style is None:
            words = {"true": True, "false": False, "null": None, "~": None, "": None}
            if text.lower() in words:
                return words[text.lower()]

        def from_environment(found: re.Match[str]) -> str:
            value = os.environ.get(found[1]) or found[2]
            if value is None:
                problem = f"the environment variable {found[1]} is not set"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
            return value

        return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", from_environment, text) or None


def _read(path: Path, model: type[Section], unread: Collection[str] = ()) -> Section:
    """The sections in `unread` are not looked at, so their secrets need not be in the environment."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InvalidInput(f"{path} is over the limit of {MAX_BYTES:,} bytes; is it the config?")
        loader = _Loader(path.read_text("utf-8-sig"))
        root = loader.get_single_node()
        if isinstance(root, yaml.MappingNode):
            root.value = [(key, value) for key, value in root.value if str(key.value) not in unread]
        return model.model_validate((loader.construct_document(root) if root else None) or {})
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}; name the config with --config") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8; save it as UTF-8") from None
    except RecursionError:
        raise InvalidInput(f"{path} is nested too deeply") from None
    except yaml.MarkedYAMLError as error:
        # Not the error's own text, which quotes the line and so could show a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidInput(f"{path}, line {line}: {error.problem}") from None
    except yaml.YAMLError:
        raise InvalidInput(f"{path} holds characters that YAML does not allow; save it as UTF-8") from None
    except ValidationError as error:
        raise InvalidInput(f"{path}: {explain(error, model)}") from None


def load_monitors(path: Path) -> Monitors:
    """For files, which need no servers."""
    return _read(path, Monitors, Config.model_fields.keys() - Monitors.model_fields.keys())


def load(path: Path) -> Config:
    config = _read(path, Config)
    # Relative to the file, so that the store is the same from any working directory.
    data_dir, grafana = path.parent / config.data_dir.expanduser(), config.grafana
    if grafana and grafana.token is None and (data_dir / GRAFANA_TOKEN).is_file():
        grafana = grafana.model_copy(
            update={"token": SecretStr((data_dir / GRAFANA_TOKEN).read_text("utf-8").strip())}
        )
    return config.model_copy(update={"data_dir": data_dir, "grafana": grafana})
