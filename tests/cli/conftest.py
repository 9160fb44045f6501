import logging
import sys

import pytest

from flowtool.cli.dispatch import main


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """A function that runs the CLI in this process and returns (exit code, stdout, stderr)."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["flowtool", *map(str, arguments)])
        monkeypatch.setattr(logging.getLogger("flowtool"), "handlers", [])
        with pytest.raises(SystemExit) as exit_info:
            main()
        stdout, stderr = capsys.readouterr()
        exit_code = exit_info.value.code
        return (1, stdout, stderr + exit_code) if isinstance(exit_code, str) else (exit_code or 0, stdout, stderr)

    return run
