"""Temporal's real development server, started by the project's own script."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


class DevServer:
    def __init__(self, folder):
        self._folder = folder

    def up(self):
        self.address = json.loads(self._script("up", "--json"))["TEMPORAL_ADDRESS"]

    def crash(self):
        self._script("down", "--crash")

    def _script(self, action, flag):
        command = [sys.executable, ROOT / "scripts/cluster", action, "temporal", flag, "--data", self._folder]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    pytest.importorskip("temporalio")
    if not (ROOT / ".cluster/env/bin/temporal").exists():
        pytest.skip("Temporal is not installed: run scripts/cluster install")
    server = DevServer(tmp_path_factory.mktemp("temporal"))
    try:
        server.up()
        yield server
    finally:
        server.crash()


@pytest.fixture(autouse=True)
def no_profile(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(tmp_path / "temporal.toml"))
