import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from kdesample._cli import main

pytest.register_assert_rewrite("truth")
settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("repeatable")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run the command in an empty folder, check its status, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        try:
            result = main(line.split() if isinstance(line, str) else line)
        except SystemExit as stop:
            result = stop.code
        captured = capfd.readouterr()
        assert result == status, captured.err
        return captured

    return run


@pytest.fixture
def run_python(tmp_path):
    """Run a script in a fresh interpreter with extra environment variables, and return what it printed."""

    def run(source, **variables):
        script = tmp_path / "script.py"
        script.write_text("import numpy as np\nimport kdesample as ks\n" + textwrap.dedent(source))
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        done = subprocess.run(
            [sys.executable, script],
            env=environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
