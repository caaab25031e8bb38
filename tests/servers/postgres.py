"""A real PostgreSQL on loopback."""

import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from tests.servers.influxdb import free_port


def find_programs():
    """Debian keeps the server's programs off PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).parent if found else None


@pytest.fixture(scope="session")
def postgres():
    """Gives a function that makes an empty database and returns its URL."""
    programs = find_programs()
    if programs is None:
        pytest.skip("needs PostgreSQL: put initdb on PATH")
    # The server refuses to run as root.
    user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="kpiloop-postgres-") as folder:
        port, password = free_port(), secrets.token_hex(8)
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "kpiloop", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-sync")
        settings = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "-o", settings, "-l", "log", "-w", "start")
        server = f"postgresql://kpiloop:{password}@127.0.0.1:{port}"

        def database():
            name = f"store_{secrets.token_hex(4)}"
            with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"{server}/{name}"

        try:
            yield database
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")
