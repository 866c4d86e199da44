"""The runtime that `./dev build --target` left, on a machine that has glibc 2.28 and nothing else.

`./dev test --target` runs this. aarch64 runs under qemu.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnxruntime.tools.convert_onnx_models_to_ort import (
    OptimizationStyle,
    convert_onnx_models_to_ort,
)
from onnxruntime.tools.reduced_build_config_parser import parse_config
from PIL import Image

import ferry
import tiny_models as tiny
from boards import PHOTO, ROOT, board, squeezenet  # noqa: F401
from bundle_support import reference, run, save_network

PICTURES = [PHOTO, *sorted((ROOT / "tests/data/pictures").glob("*.*"))]
CORES = {"aarch64": ["cortex-a72", "cortex-a76", "max"], "x86_64": ["native"]}


def pytest_generate_tests(metafunc):
    target = metafunc.config.getoption("--target")
    if "core" in metafunc.fixturenames:
        metafunc.parametrize("core", CORES[target])


@pytest.fixture(scope="module")
def bundle(board, squeezenet, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle") / "squeezenet"
    report = ferry.bundle(squeezenet[0], folder, target=board.target, minimal=True)
    assert report.warnings == [] and report.system_libraries == []
    assert report.glibc == "2.28"
    return folder


def test_it_reads_webp(cli, board, bundle, tmp_path):
    Image.open(PHOTO).save(tmp_path / "a.webp")
    words = ["preprocess", bundle / "model.onnx", tmp_path / "a.webp", "-o"]
    cli(*words, tmp_path / "here.npy")
    board.run(bundle / "bin/ferry", *words, tmp_path / "there.npy")
    assert (tmp_path / "there.npy").read_bytes() == (tmp_path / "here.npy").read_bytes()


def test_is_small_stripped_and_has_only_the_runtimes_commands(board, bundle):
    files = [path for path in bundle.rglob("*") if path.is_file()]
    ours = [bundle / "bin/ferry", *bundle.glob("lib/libferry_*")]
    assert sum(path.stat().st_size for path in files if path.stem != "model") < 45e6
    assert sum(path.stat().st_size for path in ours) < 5e6
    for binary in [*ours, *bundle.glob("lib/ferry/*")]:
        headers = run(board.tool("readelf"), "--sections", "--dynamic", binary).stdout
        assert ".symtab" not in headers or binary.name == "libonnxruntime.so"
        assert not re.search(r"path: \[(.*:)?/", headers)
    commands = set(re.findall(r"^  ([a-z][\w-]+) ", board.run(ours[0], "--help").stdout, re.M))
    assert {"run", "preprocess", "serve", "bench", "doctor", "self-test"} <= commands
    assert not {"export", "simplify", "bundle"} & commands


def test_the_archive_holds_the_same_runtime(board, bundle, squeezenet, tmp_path):
    archive = ROOT / "dist" / f"ferry-runtime-{board.target}.zip"
    ferry.bundle(squeezenet[0], tmp_path / "b", target=board.target, runtime=archive)
    unpacked, placed = (
        json.loads((f / "bundle.json").read_text()) for f in (tmp_path / "b", bundle)
    )
    assert unpacked["files"].items() <= placed["files"].items()


def test_self_test_passes_on_onnx_and_ort_with_both_providers(board, bundle, core):
    command = [bundle / "bin/ferry", "self-test", "--no-timing", "--json"]
    report = json.loads(board.run(*command, core=core).stdout)
    assert len(report["results"]) == 4
    assert all(each["snr_db"] > 100 for each in report["results"])


def test_int8_passes_its_self_test(board, squeezenet, core, tmp_path):
    quantized = squeezenet[0].with_name("int8.onnx")
    if not quantized.exists():
        photos = [PHOTO.with_name(name) for name in ("chelsea.png", "coffee.png", "astronaut.png")]
        ferry.quantize(squeezenet[0], quantized, data=[PHOTO, *photos], force=True)
    ferry.bundle(quantized, tmp_path / "b", target=board.target, minimal=True)
    board.run(tmp_path / "b/bin/ferry", "self-test", "--no-timing", core=core)


def test_classifies_as_pytorch_does_with_only_its_own_libraries(board, bundle, squeezenet):
    command = [bundle / "bin/ferry", "run", bundle / "model.onnx", PHOTO, "--provider", "ferry"]
    result = board.run(
        *command, "--provider-option", "backend=plugin", "--json", variable="LD_DEBUG=libs"
    )
    top, expected = json.loads(result.stdout)["top"], squeezenet[1]
    assert [each["class"] for each in top] == list(np.argsort(-expected)[:5])
    assert top[0]["probability"] == pytest.approx(expected.max(), rel=1e-3)
    loaded = re.findall(r"calling init: (\S+)", result.stderr)
    foreign = {Path(path).name for path in loaded if not path.startswith(str(bundle))}
    assert any("libstdc++" in path for path in loaded)
    assert all(re.match(r"ld-|lib(c|m|dl|rt|pthread)\.so", name) for name in foreign), foreign


def test_config_is_that_of_onnx_runtimes_converter(board, bundle, squeezenet, tmp_path):
    platform = "arm" if board.target == "aarch64" else None
    convert_onnx_models_to_ort(
        squeezenet[0], tmp_path, [OptimizationStyle.Fixed], target_platform=platform
    )
    theirs = parse_config(str(next(tmp_path.glob("*.config"))))[0]
    assert parse_config(str(bundle / "required_operators.config"))[0] == theirs


RESIZES = [
    {"filter": "bilinear"},
    {"filter": "bicubic"},
    {"filter": "lanczos"},
    {"filter": "nearest"},
    {"arithmetic": "opencv", "antialias": False},
    {"arithmetic": "torch", "filter": "bicubic"},
    {"arithmetic": "torch_float", "filter": "bicubic"},
    {"arithmetic": "torch_float", "antialias": False},
]
VALUES = [
    {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]},
    {"element_type": "float16", "layout": "nhwc", "color": "bgr"},
    {"element_type": "int8", "scale": 0.5, "mean": 60},
    {"element_type": "float64", "color": "grey"},
]


def test_images_become_the_very_bits_that_they_do_here(board, bundle, tmp_path):
    cases = [(PHOTO, resize) for resize in RESIZES] + list(zip(PICTURES, RESIZES, strict=True))
    for i, (picture, resize) in enumerate(cases):
        recipe = {"version": 1, "resize": {"size": 101, **resize}, **VALUES[i % len(VALUES)]}
        expected = ferry.preprocess(picture, recipe)
        kind = {"float32": "float", "float64": "double"}.get(
            expected.dtype.name, expected.dtype.name
        )
        graph = f"({kind}[1,?,?,?] x) => ({kind}[1,?,?,?] y) {{ y = Identity(x) }}"
        model = tiny.save(tmp_path / "m.onnx", graph, recipe)
        command = [bundle / "bin/ferry", "preprocess", model, picture, "-o", tmp_path / "x.npy"]
        if board.target == "x86_64" and picture.suffix == ".tiff":
            assert "convert it to PNG" in board.run(*command, status=2).stderr
            continue
        board.run(*command)
        assert np.load(tmp_path / "x.npy").tobytes() == expected.tobytes(), (picture, recipe)


def test_the_example_builds_with_cmake_and_as_the_readme_says(board, tmp_path):
    bundle = tmp_path / "b"
    model = save_network(tmp_path / "m.onnx")
    ferry.bundle(model, bundle, target=board.target)
    command = re.findall(r"  g\+\+( -std.*\n.*)", (bundle / "README.txt").read_text())[0]
    run("sh", "-c", f'"$0"{command}', board.tool("g++"), cwd=bundle)

    toolchain = f"-DCMAKE_CXX_COMPILER={board.tool('g++')}"
    if board.target == "aarch64":
        toolchain = f"--toolchain={bundle}/share/ferry/aarch64-linux.cmake"
    examples, out = bundle / "share/ferry/examples", tmp_path / "out"
    options = ["-GNinja", toolchain, f"-DCMAKE_PREFIX_PATH={bundle}"]
    subprocess.run(["cmake", "-S", examples, "-B", out, *options], check=True)
    subprocess.run(["cmake", "--build", out, "--target", "classify"], check=True)

    scores = reference(model, {"x": ferry.preprocess(PHOTO, ferry.Model(model).recipe)})[0]
    for program in (bundle / "classify", out / "classify"):
        label, probability = board.run(program, model, PHOTO).stdout.splitlines()[1].split()
        assert label == "abcde"[scores.argmax()]
        assert float(probability) == pytest.approx(scores.max(), rel=1e-3)


def test_on_big_little_the_threads_are_the_big_cores(board, bundle, tmp_path):
    """qemu shows a program the files under its sysroot in place of this machine's."""
    for entry in board.sysroot.iterdir():
        (tmp_path / entry.name).symlink_to(entry)
    cpus = sorted(os.sched_getaffinity(0))
    for cpu in cpus:
        folder = tmp_path / f"sys/devices/system/cpu/cpu{cpu}"
        folder.mkdir(parents=True)
        (folder / "cpu_capacity").write_text("1024\n" if cpu == cpus[-1] else "414\n")
    model = tiny.save_classifier(tmp_path / "m.onnx")
    command = [bundle / "bin/ferry", "bench", model, "--provider", "cpu", "--runs", 1, "--json"]
    report = json.loads(board.run(*command, sysroot=tmp_path).stdout)
    assert report["results"][0]["threads"] == (1 if board.target == "aarch64" else report["cpus"])


def test_doctor_names_the_cores_features_and_kernels(board, bundle, core):
    report = json.loads(board.run(bundle / "bin/ferry", "doctor", "--json", core=core).stdout)
    assert report["system"]["architecture"] == board.target and report["healthy"]
    if board.target == "aarch64":
        has_dot_product = core != "cortex-a72"
        assert ("asimddp" in report["cpu"]["features"]) == has_dot_product
        assert ("sve" in report["cpu"]["features"]) == (core == "max")
        best = {"cortex-a72": "neon", "cortex-a76": "neon_dot", "max": "neon_i8mm"}
        assert report["cpu"]["isa"] == best[core]
        assert core == "max" or report["board"]["cores"][0]["name"].lower() == core
