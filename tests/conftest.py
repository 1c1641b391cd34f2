import os
import sys
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

# Tests run in parallel processes, where BLAS threads only compete.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@dataclass
class Run:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process: cli("evaluate", "--m", 5)."""
    from momentbounds.cli.app import run

    def invoke(*arguments):
        status = run([str(argument) for argument in arguments])
        return Run(status, *capsys.readouterr())

    return invoke


@pytest.fixture
def shrink(monkeypatch):
    """Makes a bound that `check` uses too small on purpose: shrink("s1", 100)."""
    from momentbounds import statement

    shrunk = {}
    monkeypatch.setattr(
        "momentbounds.checks.theorems.statement",
        lambda name: shrunk.get(name) or statement(name),
    )

    def divide(name, factor):
        terms = {key: term / factor for key, term in statement(name).terms.items()}
        shrunk[name] = replace(statement(name), terms=terms)

    return divide


@pytest.fixture
def slow_terminal(monkeypatch, capsys):
    """Standard error is a terminal, and all work counts as long enough for a progress bar."""

    class AtOnce(threading.Timer):
        def start(self):
            self.interval = 0
            super().start()
            self.join()

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda self: True)
    monkeypatch.setattr(threading, "Timer", AtOnce)
