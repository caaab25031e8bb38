"""What Grafana will find in its files at its next start. A mistake there stops it from starting at all."""

import re
from collections.abc import Callable, Mapping
from configparser import ConfigParser, Error
from pathlib import Path

import yaml

from kpiloop.config import Config
from kpiloop.domain.errors import InvalidInput
from kpiloop.grafana.provisioning import APP, NAMES, PLUGINS, Json, Level, Results
from kpiloop.grafana.provisioning.stage import InfluxFacts, provisioning_files

STOPS = "Grafana will not start"
COPY = "run `kpiloop provision` and copy its files"
KINDS = ("plugins", "datasources", "dashboards", "alerting")


def findings(config: Config, facts: InfluxFacts, ini: Path, environment: Mapping[str, str]) -> Results:
    """GF_ variables override the file, as they do for Grafana."""
    settings = _read(ini)

    def setting(section: str, key: str) -> str:
        given = environment.get(f"GF_{section}_{key}".upper()) or settings.get(section, key, fallback="")
        return (given or "").strip("\"'` ")

    # A folder unpacked from the archive keeps its config in conf/, and a package in /etc.
    folder = ini.absolute().parent
    unpacked = folder.name == "conf"
    home = folder.parent if unpacked else Path("/usr/share/grafana")
    provisioning = home / (setting("paths", "provisioning") or folder / "provisioning")
    plugins = home / (
        setting("paths", "plugins") or ("data/plugins" if unpacked else "/var/lib/grafana/plugins")
    )

    wanted = provisioning_files(config, facts, provisioning)
    installed = [provisioning / name for name in wanted if (provisioning / name).exists()]
    found = [
        *_plugin(plugins, setting, enabled=provisioning / "plugins/kpiloop.yaml" in installed),
        *_documents(provisioning),
        *_unreadable(provisioning, [*installed, *(plugins / APP).rglob("*")]),
    ]
    if missing := [name for name in wanted if provisioning / name not in installed]:
        found.append(("warning", f"{provisioning} is missing {', '.join(missing)}; {COPY}"))
    changed = [x for x in wanted if x not in missing and not _is_current(provisioning / x, wanted[x])]
    if changed:
        command = f"kpiloop provision --grafana-provisioning {provisioning}"
        found.append(("warning", f"{', '.join(changed)}: out of date; run `{command}` and copy its files"))
    yield from found or [("ok", f"nothing in {provisioning} or {plugins} should stop it from starting")]


def _is_current(path: Path, wanted: bytes) -> bool:
    """An admin may edit a YAML file. Its first line still says what it was written from."""
    lines = slice(1 if path.suffix == ".yaml" else None)
    return path.read_bytes().splitlines()[lines] == wanted.splitlines()[lines]


def _read(ini: Path) -> ConfigParser:
    settings = ConfigParser(
        interpolation=None, strict=False, allow_no_value=True, inline_comment_prefixes=("#", ";")
    )
    lines = [line.strip() for line in ini.read_text("utf-8-sig", errors="replace").splitlines()]
    try:
        settings.read_string("\n".join(["[top]", *lines]))
    except Error:  # whose text quotes the line, and so perhaps a password
        raise InvalidInput(f"{ini} cannot be read as an INI file") from None
    return settings


def _plugin(plugins: Path, setting: Callable[[str, str], str], enabled: bool) -> Results:
    """Grafana stops if a file holds settings for an app that it has not loaded."""

    def listed(key: str) -> list[str]:
        return re.findall(r"[\w.-]+", setting("plugins", key))

    level: Level = "problem" if enabled else "warning"
    stops = f"{STOPS}: " if enabled else ""
    if not all((plugins / APP / name).is_file() for name in ("plugin.json", "module.js")):
        yield level, f"{stops}the plugin is missing from {plugins / APP}; {COPY}"
    elif not all((plugins / APP / name / "plugin.json").is_file() for name in ("panel", "datasource")):
        yield level, f"the plugin in {plugins / APP} is incomplete or out of date; {COPY}"
    allowed = listed("allow_loading_unsigned_plugins")
    if not (plugins / APP / "MANIFEST.txt").exists() and not {*PLUGINS} <= {*allowed}:
        line = f"allow_loading_unsigned_plugins = {','.join(dict.fromkeys([*allowed, *PLUGINS]))}"
        yield level, f"{'' if APP in allowed else stops}the plugin is unsigned; under [plugins], set {line}"
    if {*PLUGINS} & set(listed("disable_plugins")):
        yield level, f"{stops}disable_plugins lists kpiloop's plugin; remove it from that list"


def _documents(provisioning: Path) -> Results:
    for kind in KINDS:
        for path in sorted((provisioning / kind).glob("*.y*ml")):
            try:
                document = yaml.load(path.read_bytes(), yaml.BaseLoader)
            except yaml.YAMLError as error:
                mark = getattr(error, "problem_mark", None)
                line = f", at line {mark.line + 1}" if mark else ""
                yield "problem", f"{STOPS}: {path} is not valid YAML{line}"
            except PermissionError:
                yield "warning", f"{path} was not checked, as this user may not read it"
            else:
                if kind == "datasources" and path.name != "kpiloop.yaml" and isinstance(document, dict):
                    yield from _clashes(path, document)


def _clashes(path: Path, document: Json) -> Results:
    for source in document.get("datasources") or ():
        if isinstance(source, dict) and (source.get("uid") in NAMES or source.get("name") in NAMES.values()):
            yield "problem", f"{path}: {source.get('name')} has the same name or UID as kpiloop's; change it"


def _unreadable(provisioning: Path, paths: list[Path]) -> Results:
    """As after a copy by root with a strict umask. Grafana's user is known only by what it owns."""
    if not paths:
        return
    usual = provisioning.stat() if provisioning.exists() else paths[0].stat()
    for path in dict.fromkeys([*(path.parent for path in paths), *paths]):
        own = path.stat()
        shared = own.st_mode & 0o004 or (own.st_mode & 0o040 and own.st_gid == usual.st_gid)
        if not shared and (own.st_uid == 0 or own.st_uid != usual.st_uid):
            yield "problem", f"{STOPS} if its user cannot read {path}; run chmod -R a+rX on kpiloop's files"
            return
