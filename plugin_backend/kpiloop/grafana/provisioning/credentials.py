"""The credential with which Grafana reads InfluxDB. Every Grafana user can send any query with it."""

import hmac
from dataclasses import dataclass, field
from secrets import token_hex

import orjson

from kpiloop.config import Config, InfluxDB, grafana_of
from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.grafana.provisioning.output import write_file
from kpiloop.sources.influxdb.client import InfluxClient, identifier, string
from kpiloop.sources.influxdb.transport import Failure

KEPT = "influxdb-reader.json"  # in data_dir
RELAY = "/influxdb"  # on kpiloop's own server
NO_LOGIN = (
    "InfluxDB asks for no login, so every Grafana user can change or delete its data through a data source; "
    "turn on its authentication"
)


@dataclass(frozen=True)
class Credential:
    username: str = ""  # with none, the secret is a token
    secret: str = field(default="", repr=False)
    relayed: bool = False  # Grafana sends its queries to kpiloop, which passes on only those that read


def relay_token(api_token: str) -> str:
    """It opens the relay and nothing else."""
    return hmac.new(api_token.encode(), RELAY.encode(), "sha256").hexdigest()


def existing(config: Config, api_token: str) -> Credential | None:
    """The config's, or the one that was created earlier. None if one is needed and there is none."""
    grafana, influxdb = grafana_of(config), config.influxdb
    if secret := grafana.influxdb_token or grafana.influxdb_password:
        credential = Credential(
            "" if grafana.influxdb_token else grafana.influxdb_username or "",
            secret.get_secret_value().strip(),
        )
        if problem := _problem(influxdb, credential):
            key = "influxdb_token" if grafana.influxdb_token else "influxdb_password"
            raise InvalidInput(f"grafana.{key} {problem}. {_instructions(influxdb)}")
        return credential
    if InfluxClient(influxdb).major == 3:  # Core has only admin tokens
        return Credential(secret=relay_token(api_token), relayed=True)
    if (kept := config.data_dir / KEPT).is_file():
        credential = Credential(**orjson.loads(kept.read_bytes()))
        if not _problem(influxdb, credential):
            return credential
    return None if needs_login(influxdb) else Credential()


def needs_login(influxdb: InfluxDB) -> bool:
    return bool(influxdb.token or influxdb.username) and not _may_write(influxdb, Credential())


def create(config: Config) -> tuple[Credential, str]:
    """With kpiloop's own credential, if that is an admin's. Also says what was created."""
    influxdb, client = config.influxdb, InfluxClient(config.influxdb)
    try:
        client.ensure_database(influxdb.alerts_database)
        credential = _create_user(client) if client.major == 1 else _create_token(client)
    except Unavailable as error:
        raise InvalidInput(
            "Grafana needs a read-only InfluxDB credential, because every Grafana user can send queries with "
            f"it. kpiloop could not create one: {error}\n{_instructions(influxdb)}"
        ) from None
    config.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_file(config.data_dir / KEPT, orjson.dumps(credential), 0o600)
    return credential, f"user {credential.username}" if credential.username else "token"


def _create_user(client: InfluxClient) -> Credential:
    # A new name takes over nobody's user.
    credential = Credential(f"kpiloop_grafana_{token_hex(3)}", token_hex(24))
    user = identifier(credential.username)
    client.query(f"CREATE USER {user} WITH PASSWORD {string(credential.secret)}")
    for database in _databases(client.settings):
        client.query(f"GRANT READ ON {identifier(database)} TO {user}")
    return credential


def _create_token(client: InfluxClient) -> Credential:
    from influxdb_client import Authorization, Permission, PermissionResource

    with client.transport.api() as api:
        permissions = []
        for name in dict.fromkeys([client.settings.database, client.settings.alerts_database]):
            if (bucket := api.buckets_api().find_bucket_by_name(name)) is None:
                raise Unavailable(f"it found no bucket {name}")
            resource = PermissionResource(type="buckets", id=bucket.id, org_id=bucket.org_id)
            permissions.append(Permission("read", resource))
        wanted = Authorization(
            org_id=bucket.org_id, permissions=permissions, description="kpiloop: Grafana reads"
        )
        return Credential(secret=api.authorizations_api().create_authorization(authorization=wanted).token)


def _databases(influxdb: InfluxDB) -> list[str]:
    return list(
        dict.fromkeys(name.partition("/")[0] for name in (influxdb.database, influxdb.alerts_database))
    )


def _client(influxdb: InfluxDB, credential: Credential) -> InfluxClient:
    login = {"username": credential.username, "password": credential.secret} if credential.username else {}
    token = {"token": credential.secret} if credential.secret and not login else {}
    return InfluxClient(
        InfluxDB(**influxdb.model_dump(include={"url", "database", "ca_file"}), **login, **token)
    )


def _may_write(influxdb: InfluxDB, credential: Credential) -> bool:
    client = _client(influxdb, credential)
    return any(map(client.may_write, (influxdb.database, influxdb.alerts_database)))


def _problem(influxdb: InfluxDB, credential: Credential) -> str | None:
    if _may_write(influxdb, credential):
        return "can write to InfluxDB, and every Grafana user could use it"
    try:
        _client(influxdb, credential).query("SHOW MEASUREMENTS LIMIT 1")
    except Failure as failure:
        return f"cannot read {influxdb.database}: {failure}"
    return None


def _instructions(influxdb: InfluxDB) -> str:
    major, names = InfluxClient(influxdb).major, _databases(influxdb)
    if major == 3:
        return "On InfluxDB 3, remove that key: Grafana then reads through kpiloop."
    if major == 2:
        buckets = " ".join(f"--read-bucket ID_OF_{name}" for name in names)
        return (
            f"Create a read-only token, and set grafana.influxdb_token to it:\n  influx auth create {buckets}"
        )
    grants = "".join(f"\n  GRANT READ ON {identifier(name)} TO grafana" for name in names)
    return (
        "Create a read-only user, and set grafana.influxdb_username and grafana.influxdb_password:\n"
        f"  CREATE USER grafana WITH PASSWORD '...'{grants}"
    )
