"""Writing files for Grafana without losing an admin's edits."""

import os
from hashlib import sha256
from pathlib import Path

import orjson

from kpiloop.grafana.provisioning import Json

MANIFEST = ".kpiloop-staged"


def as_json(document: Json) -> bytes:
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def write_file(path: Path, content: bytes, mode: int) -> None:
    """Whole or not at all, and never readable by more people than the mode says."""
    temporary = path.with_name(f".{path.name}.temporary")
    temporary.unlink(missing_ok=True)
    with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
    temporary.replace(path)


def write_all(out: Path, files: dict[str, bytes], private: str) -> list[Path]:
    """Only a file that is as we last wrote it is replaced or removed. Gives the others."""

    def digest(content: bytes) -> str:
        return sha256(content).hexdigest()

    try:
        written = dict(orjson.loads((out / MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        written = {}
    kept = []
    for name in dict.fromkeys([*files, *written]):
        path, wanted = out / name, files.get(name)
        found = path.read_bytes() if path.is_file() else None
        if found is not None and found != wanted and digest(found) != written.get(name):
            kept += [] if wanted is None else [path]
        elif wanted is None:
            path.unlink(missing_ok=True)
            del written[name]
        else:
            if found != wanted:
                path.parent.mkdir(parents=True, exist_ok=True)
                write_file(path, wanted, 0o600 if name == private else 0o644)
            written[name] = digest(wanted)
    write_file(out / MANIFEST, as_json(written), 0o600)
    return kept
