"""Rockchip's real toolkit and simulator, and a stand-in for the board's runtime."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ferry
import tiny_models as tiny
from downloads import from_pip
from installs import ROOT, run
from loopback import on_loopback_only
from serving import serving
from stand_ins import compiled

PINS = [
    "rknn-toolkit2==2.5.0",
    "psutil",
    "ruamel.yaml",
    "fast-histogram",
    "onnx==1.18.0",
    "protobuf==4.25.4",
]


@pytest.fixture
def board(tmp_path, monkeypatch):
    """The description is version 1's, and the model only what it has the checksum of."""
    monkeypatch.setenv("FERRY_RKNN_LIBRARY", str(compiled("librknnrt.so", "rknnrt.c")))
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests/data/means.rknn.json", "m.rknn.json")
    (tmp_path / "m.rknn").write_bytes(b"RKNN")
    tiny.save_image(tmp_path / "blue.png", "blue")


def test_a_board_classifies_with_the_recipe_beside_the_file(cli, board, build):
    model = ferry.Model("m.rknn", provider_options={"core_mask": 7})
    assert (model.provider, model.inputs[0].shape) == ("rknn", (1, 3, 8, 8))
    x = np.random.default_rng(0).random((1, 3, 8, 8), np.float32)
    assert model.run({"x": x})["y"] == pytest.approx(x.mean((2, 3)), abs=1e-6)
    assert [row[0].label for row in model.classify(["blue.png"] * 3)] == ["blue"] * 3
    assert (
        run(build / "examples/classify", "m.rknn", "blue.png", env=os.environ, cwd=".").split()[1]
        == "blue"
    )
    assert cli("run", "m.rknn", ".", "--top", 1).stdout.split()[-1] == "blue"
    [result] = json.loads(cli("bench", "m.rknn", "--runs=2", "--json").stdout)["results"]
    assert (result["provider"], result["snr_db"]) == ("rknn", None)
    with serving("m.rknn") as server:
        assert server.post("m", Path("blue.png").read_bytes())["top"][0]["label"] == "blue"


def test_what_a_board_cannot_run_is_named(cli, board, tmp_path):
    def said(*words, **env):
        return cli("run", "m.rknn", "blue.png", *words, status=2, env=env).stderr

    assert "compiled for the rk3588, and this board has another chip" in said(RKNN_STATUS="-13")
    assert "the board's --soc" in said(RKNN_STATUS="-6")
    assert "runs only on a Rockchip board" in said(FERRY_RKNN_LIBRARY="")
    assert "for cpu, give the ONNX model" in said("--provider=cpu")
    assert "can only be run" in cli("simplify", "m.rknn", "-o", "x.onnx", status=2).stderr
    (tmp_path / "m.rknn").write_bytes(b"RKNN, anew")
    assert "describes another file" in said()
    (tmp_path / "m.rknn.json").write_text('{"version": 1')
    assert "m.rknn.json: is damaged" in said()
    (tmp_path / "m.rknn.json").unlink()
    assert "m.rknn.json is missing" in said()


def test_what_cannot_be_converted_is_refused_before_the_toolkit_starts(cli, tmp_path):
    fixed, free = (tiny.save_convolution(tmp_path / f"{n}.onnx", f"n,8,{n},9") for n in ("9", "h"))
    for words, said in [
        ([fixed], "as in --soc rk3588"),
        ([fixed, "--soc=rk3588", "--int8"], "give some with --data"),
        ([free, "--soc=rk3588"], "only fixed shapes; give them with --shape x:"),
        ([fixed, "--soc=rk3588"], "pip install rknn-toolkit2"),
    ]:
        assert said in cli("convert", "--to=rknn", *words, status=2).stderr
    assert (
        "FERRY_RKNN_PYTHON"
        in cli("deploy", fixed, "--target=rk3588", "-o", tmp_path / "out", status=2).stderr
    )
    assert {path.name for path in tmp_path.iterdir()} == {"9.onnx", "h.onnx"}


@pytest.fixture
def with_toolkit(build, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{from_pip(*PINS)}" exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    tiny.save_classifier(tmp_path / "m.onnx", shape="n,3,8,8")
    random = np.random.default_rng(0)
    for number in range(40):
        colour = random.integers(0, 90, 3) + 150 * np.eye(3)[number % 3]
        (tmp_path / "photos").mkdir(exist_ok=True)
        Image.fromarray(np.full((8, 8, 3), colour, np.uint8)).save(
            tmp_path / "photos" / f"{number}.png"
        )

    def ferry_command(*words, status=0):
        env = os.environ | {"FERRY_RKNN_PYTHON": str(python)}
        return run(
            *on_loopback_only(build / "bin/ferry", *words), status=status, env=env, cwd=tmp_path
        )

    return ferry_command


@pytest.mark.full
@pytest.mark.parametrize(
    ("flags", "precision", "least_db"),
    [([], "fp16", 55), (["--int8", "--data=photos"], "int8", 30)],
)
def test_the_simulator_judges_what_is_written(with_toolkit, board, flags, precision, least_db):
    report = json.loads(
        with_toolkit("convert", "m.onnx", "--to=rknn", "--soc=rk3588", *flags, "--json")
    )
    assert (
        report["precision"] == precision and least_db < report["accuracy"]["snr_db"] < least_db + 35
    )
    assert report["files"] == ["m.rknn", "m.rknn.json"]
    assert ferry.Model("m.rknn").classify("blue.png")[0].label == "blue"


@pytest.mark.full
def test_nothing_is_written_that_the_board_could_not_run_rightly(with_toolkit, tmp_path):
    def said(*flags, status=1):
        return with_toolkit("convert", "m.onnx", "--to=rknn", *flags, status=status)

    assert "refuses the chip" in said("--soc=rk9999", status=2)
    tiny.save(
        tmp_path / "m.onnx", "(float[1,3,8,8] x) => (float[1,3,8,8] y) { r = Relu(x) y = Atan(r) }"
    )
    assert "has an operator for 1 Atan; cut the model" in said("--soc=rk3588")
    graph = (
        "(float[1,3,8,8] x) => (float[1,3,8,8] y) { a = Add(x, far) b = Relu(a) y = Sub(b, far) }"
    )
    tiny.save(tmp_path / "m.onnx", graph, far=np.float32(8000))
    assert "fp16 is past the budget" in said("--soc=rk3588")
    assert not list(tmp_path.glob("*.rknn*"))


@pytest.mark.full
@pytest.mark.parametrize(("flags", "precision"), [([], "int8"), (["--precision=fp16"], "fp16")])
def test_deploy_writes_an_example_that_loads_it(with_toolkit, board, tmp_path, flags, precision):
    with_toolkit(
        "deploy",
        "m.onnx",
        "--target=rk3588",
        "--data=photos",
        "-o",
        "out",
        "--seconds=0.01",
        *flags,
    )
    assert (
        f"model.rknn is {precision}"
        in json.loads((tmp_path / "out/report.json").read_text())["reason"]
    )
    assert "/model.rknn" in (tmp_path / "out/CMakeLists.txt").read_text()
    assert ferry.Model("out/model.rknn").classify("blue.png")[0].label == "blue"
