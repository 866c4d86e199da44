"""`ferry bundle` and the self-test, with an install of this build as the runtime.

test_target.py tests the runtimes that `./dev build --target` makes.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnxruntime.tools.convert_onnx_models_to_ort import (
    OptimizationStyle,
    convert_onnx_models_to_ort,
)
from onnxruntime.tools.reduced_build_config_parser import parse_config

import detectors
import ferry
import tiny_models as tiny
from bundle_support import RECIPE, compile_library, reference, run, save_network

TARGET = os.uname().machine
OLDEST_ORT = Path(sys.prefix) / "lib" / "libonnxruntime.so.1"
ORT = "lib/ferry/libonnxruntime.so"
BRANCHES = """(float[2] x) => (float[2] y) {
    sum = ReduceSum<keepdims = 0>(x)
    flag = Cast<to = 9>(sum)
    y = If(flag) <then_branch = a () => (float[2] s) { s = Sin(x) },
                  else_branch = b () => (float[2] c) { c = Cos(x) }>
}"""


@pytest.fixture(scope="module")
def runtime(build, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("runtime")
    subprocess.run(["cmake", "--install", build, "--strip", "--prefix", prefix], check=True)
    yield prefix
    shutil.rmtree(prefix)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_network(tmp_path_factory.mktemp("model") / "net.onnx")


@pytest.fixture(scope="module")
def made(runtime, model, tmp_path_factory):
    """A bundle that has been moved since it was written."""
    parent = tmp_path_factory.mktemp("made")
    report = ferry.bundle(model, parent / "first", target=TARGET, runtime=runtime, minimal=True)
    assert (report.tested, report.samples, report.warnings) == (True, 1, [])
    assert report.onnxruntime == ort.__version__ and report.system_libraries == []
    folder = (parent / "first").rename(parent / "on the board")
    sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
    assert report.model_bytes + report.runtime_bytes == sum(sizes)
    yield folder
    shutil.rmtree(parent)


@pytest.fixture
def bundle(cli, runtime, model, tmp_path):
    """Runs the command. Whatever it does, it leaves no temporary folder."""

    def write(*options, source=model, runtime=runtime, target=TARGET, status=0):
        arguments = ["--target", target, "--runtime", runtime, "-o", tmp_path / "out", *options]
        result = cli("bundle", source, *arguments, status=status)
        assert not list(tmp_path.glob(".ferry-*"))
        return result

    yield write
    shutil.rmtree(tmp_path / "out", ignore_errors=True)


def linked_copy(folder, destination):
    """Its files must be replaced, and not changed."""
    return Path(shutil.copytree(folder, destination, copy_function=os.link))


def replace(path, contents):
    path.unlink()
    path.write_bytes(contents)


def self_test(folder, *options, status=0):
    result = run(folder / "self-test", "--threads", 1, "--json", *options, status=status)
    return json.loads(result.stdout)


def test_holds_all_that_is_promised(made, model):
    for name in ("bin/ferry", "include/ferry/ferry.h", "share/ferry/examples/classify.cpp", ORT):
        assert (made / name).is_file()
    assert (made / "model.onnx").read_bytes() == model.read_bytes()
    assert "MIT" in (made / "share/ferry/licenses/onnxruntime/LICENSE").read_text()
    assert not [path for path in made.rglob("*") if path.is_symlink()]
    listed = json.loads((made / "bundle.json").read_text())["files"]
    assert listed["model.onnx"]["crc32"] == zlib.crc32(model.read_bytes())


def test_self_test_checks_and_ranks_both_models_on_both_providers(made):
    report = self_test(made, "--seconds", 0.01)
    assert report["passed"] and report["faults"] == []
    assert {(each["model"], each["provider"]) for each in report["results"]} == {
        (model, provider) for model in ("model.onnx", "model.ort") for provider in ("ferry", "cpu")
    }
    times = [each["p50_ms"] for each in report["results"]]
    assert times == sorted(times) and all(each["snr_db"] > 100 for each in report["results"])
    assert "The self-test passed." in run("./self-test", "--no-timing", cwd=made).stdout


def test_stored_answer_is_onnx_runtimes(made, model):
    answers = made / "share/ferry/self-test"
    pixels = ferry.preprocess(answers / "input-0.picture", RECIPE)
    assert pixels.std() > 0.05
    stored = np.load(answers / "outputs-0.npz")["y"]
    np.testing.assert_allclose(stored, reference(model, {"x": pixels}), rtol=1e-5)


def test_self_test_names_each_missing_or_damaged_file(made, tmp_path):
    copy = linked_copy(made, tmp_path / "copy")
    (copy / "lib/libferry_cpu.so").unlink()
    replace(copy / ORT, b"cut off")
    replace(copy / "model.onnx", (made / "model.onnx").read_bytes().replace(b"Relu", b"Tanh"))
    assert self_test(copy, status=1)["faults"] == [
        f"{ORT} has 7 bytes, expected {(made / ORT).stat().st_size}",
        "lib/libferry_cpu.so is missing",
        "model.onnx has changed",
    ]
    for contents, message in [(b"[" * 100000, "damaged"), (b'{"version": 2}', "has version 2")]:
        replace(copy / "bundle.json", contents)
        assert message in run(copy / "self-test", status=2).stderr
    (copy / "bundle.json").unlink()
    assert "bundle.json is missing" in run(copy / "self-test", status=2).stderr
    (copy / "lib/libferry_runtime.so").unlink()
    error = run(copy / "self-test", status=2).stderr
    assert "libferry_runtime.so" in error and "the whole of this folder" in error


def test_self_test_fails_on_a_wrong_answer(made, tmp_path):
    copy = linked_copy(made, tmp_path / "copy")
    name = "share/ferry/self-test/outputs-0.npz"
    (copy / name).unlink()
    np.savez(copy / name, y=np.load(made / name)["y"] * np.float32(1.01))
    manifest = json.loads((made / "bundle.json").read_text())
    del manifest["files"][name]
    replace(copy / "bundle.json", json.dumps(manifest).encode())
    results = self_test(copy, status=1)["results"]
    assert len(results) == 4 and all("is wrong" in each["error"] for each in results)


def test_self_test_lets_a_detector_reorder_its_rows_but_not_move_its_boxes(bundle, tmp_path):
    rows = np.float32([[[8, 8, 40, 40, 0.9, 0], [50, 9, 90, 60, 0.9, 1], [1, 2, 3, 4, 0.01, 0]]])
    bundle(source=detectors.save_constant(tmp_path / "m.onnx", detectors.STRETCH, {"y": rows}))
    out, name = tmp_path / "out", "share/ferry/self-test/outputs-0.npz"
    manifest = json.loads((out / "bundle.json").read_text())
    del manifest["files"][name]
    replace(out / "bundle.json", json.dumps(manifest).encode())
    np.savez(out / name, y=rows[:, ::-1])
    assert self_test(out, "--no-timing")["passed"]
    np.savez(out / name, y=rows[:, ::-1] + np.float32([1, 0, 0, 0, 0, 0]))
    assert not self_test(out, "--no-timing", status=1)["passed"]


def test_takes_an_archive_data_external_weights_and_a_recipe(bundle, runtime, tmp_path):
    archive = tmp_path / "runtime.zip"
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("lib/../../escaped", "")
        for path in runtime.rglob("*"):
            file.write(path, path.relative_to(runtime))
    source = save_network(tmp_path / "net.onnx", recipe=None)
    onnx.save(onnx.load(source), source, save_as_external_data=True, location="weights")
    (tmp_path / "recipe.json").write_text(json.dumps(RECIPE))
    for colour in tiny.COLOURS:
        tiny.save_image(tmp_path / "photos" / f"{colour}.jpg", colour)

    options = ["--recipe", tmp_path / "recipe.json", "--data", tmp_path / "photos", "--json"]
    report = json.loads(bundle(*options, source=source, runtime=archive).stdout)
    assert report["samples"] == 3 and report["tested"]
    assert not list(tmp_path.rglob("escaped"))
    (tmp_path / "weights").unlink()
    archive.unlink()
    run(tmp_path / "out/bin/ferry", "run", tmp_path / "out/model.onnx", tmp_path / "photos")


def test_replaces_an_earlier_bundle_and_nothing_else(bundle, made, tmp_path):
    out = linked_copy(made, tmp_path / "out")
    (out / "lib" / "notes.txt").write_text("mine")
    assert "holds lib/notes.txt" in bundle(status=2).stderr
    (out / "lib" / "notes.txt").unlink()
    bundle("--data", tmp_path / "nowhere", status=2)
    assert (out / "model.ort").exists()
    assert "Its self-test passed" in bundle(source=out / "model.onnx").stdout
    assert not (out / "model.ort").exists()


def test_a_random_model_is_run_and_not_compared(bundle, tmp_path):
    graph = "(float[n] x) => (float[n] y) { y = RandomNormalLike(x) }"
    assert "random" in bundle(source=tiny.save(tmp_path / "m.onnx", graph)).stderr
    assert [each["snr_db"] for each in self_test(tmp_path / "out", "--no-timing")["results"]] == [
        None,
        None,
    ]


def test_a_runtime_that_is_absent_wrong_or_incomplete(bundle, runtime, model, tmp_path):
    arguments = ["bundle", model, "--target", "aarch64", "-o", tmp_path / "out"]
    error = run(runtime / "bin/ferry", *arguments, status=2).stderr
    assert "./dev build --target aarch64" in error and "--runtime" in error
    assert "expected aarch64" in bundle(target="mips", status=2).stderr
    assert "give ferry-runtime-armv7-standalone.zip" in bundle(target="armv7", status=2).stderr
    assert f"{runtime}: bin/ferry: is built for x86_64" in bundle(target="aarch64", status=2).stderr
    assert "is not a .zip file" in bundle(runtime=model, status=2).stderr
    copy = linked_copy(runtime, tmp_path / "copy")
    (copy / "lib/ferry/libstdc++.so.6").unlink()
    assert "libstdc++.so.6 is missing" in bundle(runtime=copy, status=2).stderr
    assert not (tmp_path / "out").exists()


def test_an_onnx_runtime_that_cannot_serve(bundle, cli, model, tmp_path):
    (tmp_path / "versions").write_text("VERS_1.14.1 { global: OrtGetApiBase; };")
    flag = f"-Wl,--version-script={tmp_path / 'versions'}"
    old = compile_library(tmp_path / "old.so", 'extern "C" void OrtGetApiBase() {}', flag)
    contents = old.read_bytes()
    (tmp_path / "arm.so").write_bytes(contents[:18] + bytes([183, 0]) + contents[20:])
    (tmp_path / "cut.so").write_bytes(contents[:5000])
    for library, message in [
        (old, "1.14.1, which is too old"),
        (tmp_path / "arm.so", "is built for aarch64"),
        (tmp_path / "cut.so", "is cut off"),
        (OLDEST_ORT.with_name("libz.so.1"), "is not ONNX Runtime"),
        (model, "is not a program or a library"),
    ]:
        error = bundle("--ort-library", library, status=2).stderr
        assert f"{library}: " in error and message in error
    for name, message in [("arm.so", "is built for aarch64"), ("cut.so", "is cut off")]:
        env = {"FERRY_ORT_LIBRARY": str(tmp_path / name)}
        assert message in cli("bench", model, env=env, status=2).stderr


def test_another_onnx_runtime_brings_its_providers_and_what_they_need(bundle, runtime, tmp_path):
    theirs = tmp_path / "theirs"
    needed = [
        compile_library(folder / name, "", f"-Wl,-soname,{name}")
        for folder, name in [
            (theirs, "libnpu.so.2"),
            (theirs, "libcuda.so.1"),
            (tmp_path, "libx.so"),
        ]
    ]
    compile_library(theirs / "libonnxruntime_providers_npu.so", "", "-Wl,--no-as-needed", *needed)
    (theirs / "libunrelated.so").touch()
    (theirs / "libonnxruntime.so").symlink_to(runtime / ORT)
    report = json.loads(bundle("--ort-library", theirs / "libonnxruntime.so", "--json").stdout)
    assert report["system_libraries"] == ["libcuda.so.1", "libx.so"]
    bundled = (tmp_path / "out/lib/ferry").iterdir()
    added = {path.name for path in bundled if not (runtime / "lib/ferry" / path.name).exists()}
    assert added == {"libonnxruntime_providers_npu.so", "libnpu.so.2"}


def test_the_oldest_onnx_runtime_runs_a_model_or_names_what_it_lacks(bundle, tmp_path):
    report = json.loads(bundle("--ort-library", OLDEST_ORT, "--json").stdout)
    assert report["onnxruntime"].startswith("1.24.") and report["tested"]
    newer = tiny.make("(int32[2] x) => (float[2] y) { y = BitCast<to = 1>(x) }")
    newer.opset_import[0].version = 26
    onnx.save(newer, tmp_path / "newer.onnx")
    error = bundle("--ort-library", OLDEST_ORT, source=tmp_path / "newer.onnx", status=2).stderr
    assert "1.24" in error and "opset 26" in error


def test_an_operator_that_the_runtime_lacks(bundle, tmp_path):
    custom = tiny.make("(float[2] x) => (float[2] y) { y = acme.Warp(x) }")
    custom.opset_import.add(domain="acme", version=1)
    onnx.save(custom, tmp_path / "m.onnx")
    error = bundle(source=tmp_path / "m.onnx", status=2).stderr
    assert "Warp" in error and "--ort-library" in error


def converters_operators(model, folder):
    convert_onnx_models_to_ort(model, folder, [OptimizationStyle.Fixed])
    return parse_config(str(next(folder.glob("*.config"))))[0]


def test_config_is_that_of_onnx_runtimes_converter(made, bundle, model, tmp_path):
    ours = parse_config(str(made / "required_operators.config"))[0]
    assert ours == converters_operators(model, tmp_path / "net")
    assert ours["com.microsoft"] == {1: {"FusedConv"}}
    branching = tiny.save(tmp_path / "if.onnx", BRANCHES)
    bundle("--minimal", source=branching)
    ours = parse_config(str(tmp_path / "out/required_operators.config"))[0]
    assert ours == converters_operators(branching, tmp_path / "if")
    assert {"Sin", "Cos"} <= set().union(*ours["ai.onnx"].values())


def test_ort_file_keeps_the_interface_the_recipe_and_the_answers(made, model, tmp_path):
    x = np.random.default_rng(0).random((3, 3, 16, 16), np.float32)
    np.testing.assert_allclose(
        reference(made / "model.ort", {"x": x}), reference(model, {"x": x}), rtol=1e-4
    )
    original = ferry.Model(model, threads=1)
    picture = tiny.save_image(tmp_path / "red.png", "red")
    for path in (made / "model.ort", shutil.copy(made / "model.ort", tmp_path / "renamed.onnx")):
        converted = ferry.Model(path, threads=1)
        assert (converted.inputs, converted.outputs) == (original.inputs, original.outputs)
        found, wanted = converted.classify(picture)[0], original.classify(picture)[0]
        assert found.label == wanted.label
        assert found.probability == pytest.approx(wanted.probability, rel=1e-4)
    with pytest.raises(ferry.Error, match=r"give the \.onnx file"):
        ferry.simplify(made / "model.ort", tmp_path / "out.onnx")


def test_a_damaged_ort_file_is_refused_or_read(made, build, tmp_path):
    whole = (made / "model.ort").read_bytes()
    picture = tiny.save_image(tmp_path / "red.png", "red")
    generator = random.Random(0)
    statuses = set()
    for _ in range(40):
        damaged = bytearray(
            whole[: generator.choice([len(whole), generator.randrange(8, len(whole))])]
        )
        for _ in range(30):
            damaged[generator.randrange(len(damaged))] = generator.choice([0, 1, 127, 255])
        (tmp_path / "m.ort").write_bytes(damaged)
        command = [build / "bin/ferry", "preprocess", "m.ort", picture, "-o", "x.npy"]
        statuses.add(subprocess.run(command, cwd=tmp_path, capture_output=True).returncode)
    assert {2} <= statuses <= {0, 2}


def test_script_builds_with_the_config_and_its_result_is_held_to_it(
    made, bundle, runtime, tmp_path
):
    source = tmp_path / "onnx runtime"
    output = source / "build" / f"ferry-{TARGET}" / "MinSizeRel"
    output.mkdir(parents=True)
    (source / "build.sh").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (source / "build.sh").chmod(0o755)
    (source / "VERSION_NUMBER").write_text("1.24.2\n")
    script = made / "build-onnxruntime.sh"
    assert f"check out v{ort.__version__}" in run(script, source, status=2).stderr
    (source / "VERSION_NUMBER").write_text(f"{ort.__version__}\n")
    flags = run(script, source, "--use_xnnpack").stdout.splitlines()
    assert {"--minimal_build", "--build_shared_lib", "--use_xnnpack"} <= set(flags)
    assert flags[flags.index("--include_ops_by_config") + 1] == str(
        made / "required_operators.config"
    )

    # A full build stands in for the result, with the message that only a minimal one holds.
    library = output / "libonnxruntime.so"
    mark = b"ONNX format model is not supported in this build."
    library.write_bytes((runtime / ORT).read_bytes() + mark)
    bundle("--ort-library", library)
    assert {each["model"] for each in self_test(tmp_path / "out", "--no-timing")["results"]} == {
        "model.ort"
    }
    other = tiny.save_convolution(tmp_path / "other.onnx")
    assert (
        "needs Sin (ai.onnx 7), which"
        in bundle("--ort-library", library, source=other, status=2).stderr
    )
    library.unlink()
