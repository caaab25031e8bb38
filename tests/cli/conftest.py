import sys

import pytest

from kpiloop.cli import main


@pytest.fixture
def kpiloop(monkeypatch, capsys, tmp_path):
    """Gives the output of a command that succeeds. One that fails raises SystemExit with its message."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["kpiloop", *map(str, arguments)])
        try:
            main()
        except SystemExit as ended:
            if ended.code:
                raise
        output, run.errors = capsys.readouterr()
        return output

    return run
