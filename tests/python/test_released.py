"""What the first release wrote still opens, and what its docs showed still runs."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import ferry

RELEASED = Path(__file__).parents[1] / "data" / "released"
ANSWERS = json.loads((RELEASED / "answers.json").read_text())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "released")


def assert_holds(actual, expected):
    """Fields may have been added."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(actual[key], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_holds(*pair)
    else:
        assert actual == (
            pytest.approx(expected, abs=1e-5) if type(expected) is float else expected
        )


@pytest.mark.parametrize("arguments", ANSWERS)
def test_its_models_give_their_answers(cli, arguments):
    result = cli("run", *arguments.split(), "--json", cwd=RELEASED)
    assert_holds(json.loads(result.stdout), ANSWERS[arguments])
    assert result.stderr == ""


def test_its_program_runs(folder):
    subprocess.run([sys.executable, "program.py"], cwd=folder, check=True)


@pytest.mark.parametrize("name", ["classifier", "int8", "labels-only"])
def test_a_recipe_and_labels_come_whole_through_a_step(folder, name):
    ferry.simplify(folder / f"{name}.onnx", folder / "simple.onnx")
    before, after = (onnx.load(folder / f"{each}.onnx").metadata_props for each in (name, "simple"))
    assert after == before and any("apple" in entry.value for entry in after)


def test_its_deployed_folder_is_deployed_into_again(cli, folder):
    before = json.loads((folder / "deployed" / "report.json").read_text())
    edited = (folder / "deployed" / "CMakeLists.txt").read_text()
    cli("deploy", "classifier.onnx", "-o", "deployed", "--seconds", 0.01, cwd=folder)
    after = json.loads((folder / "deployed" / "report.json").read_text())
    assert after["version"] == before["version"] and after.keys() >= before.keys()
    for part in ("steps", "candidates", "slowest_layers"):
        assert after[part][0].keys() >= before[part][0].keys()
    assert (folder / "deployed" / "CMakeLists.txt").read_text() == edited
    assert "takes images" in cli("serve", "deployed", "--check", cwd=folder).stdout
