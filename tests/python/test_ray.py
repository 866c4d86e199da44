"""ferry.ray on a real local cluster, with Ray in an environment of its own."""

import json
import os
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

from detectors import save_ultralytics
from installs import ROOT, run
from loopback import on_loopback_only
from serving import save_detector
from text_models import save_text_model
from tiny_models import COLOURS, RECIPE, save_classifier, save_image

JOB = Path(__file__).parent / "ray_job"


@pytest.fixture(scope="module")
def ray_python(build):
    """A Python with just what `pip install onnx-ferry[ray]` would bring."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    packages = project["dependencies"] + project["optional-dependencies"]["ray"]
    python = build / "ray-environment" / "bin" / "python"
    if not python.exists():
        run(sys.executable, "-m", "venv", python.parents[1])
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", *packages, env=os.environ)
    return python


def test_without_ray_the_import_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray.data", None)
    with pytest.raises(ImportError, match=r"pip install 'onnx-ferry\[ray\]'"):
        import ferry.ray  # noqa: F401


def test_usage_reports_are_off_before_ferry_starts_ray(tmp_path):
    code = """if True:
        import os, sys
        from unittest.mock import MagicMock
        ray = sys.modules["ray"] = sys.modules["ray.data"] = sys.modules["pyarrow"] = MagicMock()
        ray.is_initialized.return_value = False
        ray.data.Dataset = type("Dataset", (), {})
        ray.data.from_arrow = lambda _: sys.exit(os.environ["RAY_USAGE_STATS_ENABLED"] != "0")
        import ferry.ray
        ferry.ray.Predictor = MagicMock()
        ferry.ray.predict("m.onnx", "red.png")
        sys.exit("Ray was not started")"""
    save_classifier(tmp_path / "m.onnx")
    save_image(tmp_path / "red.png", "red")
    env = {key: value for key, value in os.environ.items() if not key.startswith("RAY_")}
    run(sys.executable, "-c", code, env=env, cwd=tmp_path)


@pytest.mark.full
def test_every_photo_appears_once_though_a_worker_is_killed(ray_python, build, tmp_path):
    expected = {f"photos/{n:03}.png": COLOURS[n % 3] for n in range(600)}
    for name, colour in expected.items():
        save_image(tmp_path / name, colour)
    save_image(tmp_path / os.fsdecode(b"photos/caf\xe9.png"), "red")
    expected["photos/caf\\xe9.png"] = "red"
    (tmp_path / "photos/100.png").write_bytes((tmp_path / "photos/100.png").read_bytes()[:50])
    (tmp_path / "photos/notes.txt").write_text("passed over, as by ferry run")
    (tmp_path / "labels.txt").write_text("\n".join(COLOURS).upper())
    (tmp_path / "actors").mkdir()
    save_classifier(tmp_path / "colours.onnx")
    save_detector(tmp_path / "boxes.onnx")
    save_classifier(tmp_path / "means.onnx", shape="4,3,8,8", recipe={**RECIPE, "task": "embed"})
    save_text_model(tmp_path / "words.onnx", "classify", labels=COLOURS)
    save_ultralytics(
        tmp_path / "pose.onnx",
        "pose",
        [[40, 30, 20, 20, 0.1, 0.9, 35, 25, 0.5]],
        kpt_shape="[1, 3]",
    )
    save_ultralytics(tmp_path / "obb.onnx", "obb", [[48, 32, 40, 6, 0.9, 0, 0.25]])

    with tempfile.TemporaryDirectory() as short:  # A socket's path has a limit.
        env = {
            "PATH": os.environ["PATH"],
            "HOME": short,
            "RAY_TMPDIR": short,
            "PYTHONPATH": f"{JOB}:{build / 'python'}",
            "FERRY_TEST_STRAYS": str(tmp_path / "strays"),
            "ORT_DISABLE_TELEMETRY": "1",
            "RAY_enable_worker_prestart": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, it then keeps to loopback.
        }
        run(*on_loopback_only(ray_python, JOB / "job.py"), env=env, cwd=tmp_path)
    assert not (tmp_path / "strays").exists(), (tmp_path / "strays").read_text()

    assert (tmp_path / "killed").exists()
    assert "2" in {path.read_text() for path in (tmp_path / "actors").iterdir()}
    rows = json.loads((tmp_path / "table.json").read_text())
    assert sorted(row["path"] for row in rows) == sorted(expected)
    for row in rows:
        if row["path"] == "photos/100.png":
            assert row["top"] is None and "100.png: " in row["error"]
        else:
            assert [each["label"] for each in row["top"]] == [expected[row["path"]].upper()]
            assert row["error"] is None

    text = "".join(path.read_text() for path in (tmp_path / "lines").iterdir())
    *good, bad = sorted(map(json.loads, text.splitlines()), key=lambda row: row["id"])
    assert [row["detections"][0]["label"] for row in good] == COLOURS
    assert good[1]["detections"][0]["box"] == [3, 2.5, 9, 7.5]
    assert bad["detections"] is None and "is not an image" in bad["error"]

    assert json.loads((tmp_path / "embeddings.json").read_text()) == [
        {"embedding": [1, 0, 0], "error": None},
        {"embedding": None, "error": "the row holds no photo"},
        {"embedding": [0, 0, 1], "error": None},
    ]
    tasks = json.loads((tmp_path / "tasks.json").read_text())
    assert [each["label"] for each in tasks["multilabel"][0]["top"]] == ["red"]
    assert tasks["regress"][0]["values"][0] == {"index": 0, "label": "red", "value": 1}
    assert tasks["raw"][0]["outputs"] == [{"name": "y", "shape": [1, 3], "values": [1, 0, 0]}]
    others = json.loads((tmp_path / "others.json").read_text())
    for kind, label, error in [("texts", "red", "is empty"), ("frames", "blue", "5 bytes")]:
        good, bad = others[kind]
        assert good["top"][0]["label"] == label and error in bad["error"]
    assert others["pose"][0]["detections"][0]["keypoints"][0][2] == 0.5
    assert others["obb"][0]["detections"][0]["angle"] == 0.25
    assert "no option treshold; there are answer, " in (tmp_path / "refused-treshold").read_text()
    assert "iou is 2, expected 0 to 1" in (tmp_path / "refused-iou").read_text()
