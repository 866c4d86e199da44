import os
import subprocess
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ROOT = Path(__file__).resolve().parents[2]


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the slow tests")
    parser.addoption("--provider", default="ferry", help="for test_conformance.py")
    parser.addoption("--target", help="test the runtime that `./dev build --target` left")


def pytest_ignore_collect(collection_path, config):
    name, target = collection_path.name, config.getoption("--target")
    if name.startswith("test_target") and not target:
        return True
    return None


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[item for item in items if "full" in item.keywords])
        items[:] = [item for item in items if "full" not in item.keywords]


@pytest.fixture(scope="session")
def build():
    """The build folder."""
    return ROOT / "build"


@pytest.fixture(scope="session")
def cli(build):
    """Runs the ferry command and checks its exit status."""

    def run(*arguments, status=0, env=None, cwd=None):
        result = subprocess.run(
            [build / "bin" / "ferry", *map(str, arguments)],
            capture_output=True,
            env={**os.environ, **(env or {})},
            cwd=cwd,
        )
        # A message gives a file's name as it is, and that need not be UTF-8.
        result.stdout, result.stderr = result.stdout.decode(), os.fsdecode(result.stderr)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def out(tmp_path):
    return tmp_path / "net.onnx"
