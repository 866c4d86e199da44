"""The standalone runtime that `./dev build --target` left. `./dev test --target` runs this."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import ferry
import tiny_models as tiny
from boards import PHOTO, ROOT, board, squeezenet  # noqa: F401
from bundle_support import check_notices, reference, run, save_network
from operator_tests import NODE_TESTS, expected_of, outcome_of, tensors

MOST_LIBRARY_BYTES = {"aarch64": 3e6, "armv7": 3e6, "x86_64": 5e6}


@pytest.fixture(scope="module")
def bundle(board, squeezenet, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle") / "squeezenet"
    report = ferry.bundle(squeezenet[0], folder, target=board.target, standalone=True)
    assert (report.warnings, report.system_libraries, report.standalone) == ([], [], True)
    return folder


def test_its_libraries_are_small_and_show_only_the_c_interface(board, bundle):
    libraries = list(bundle.rglob("*.so*"))
    assert sum(path.stat().st_size for path in libraries) < MOST_LIBRARY_BYTES[board.target]
    assert not any(
        b"OrtGetApiBase" in path.read_bytes() for path in [*libraries, bundle / "bin/ferry"]
    )
    symbols = run(
        board.tool("nm"), "-D", "--defined-only", bundle / "lib/libferry_runtime.so"
    ).stdout
    declared = re.findall(r"\b(ferry_\w+)\(", (bundle / "include/ferry/c_api.h").read_text())
    assert set(symbols.split()[2::3]) == set(declared)


def test_it_carries_its_notices(bundle):
    check_notices(bundle / "share/ferry/licenses")


def test_its_self_test_passes(board, bundle):
    report = json.loads(
        board.run(bundle / "bin/ferry", "self-test", "--no-timing", "--json").stdout
    )
    assert [(each["provider"], each["snr_db"] > 100) for each in report["results"]] == [
        ("ferry", True)
    ]


def test_it_classifies_as_pytorch_does_and_times_itself(board, bundle, squeezenet):
    program, model = bundle / "bin/ferry", bundle / "model.onnx"
    top = json.loads(board.run(program, "run", model, PHOTO, "--json").stdout)["top"]
    assert [each["class"] for each in top] == list(np.argsort(-squeezenet[1])[:5])
    assert top[0]["probability"] == pytest.approx(squeezenet[1].max(), rel=1e-3)
    report = json.loads(board.run(program, "bench", model, "--runs", 1, "--json").stdout)
    assert [each["provider"] for each in report["results"]] == ["ferry"]
    refusal = board.run(program, "run", model, PHOTO, "--provider", "cpu", status=2).stderr
    assert "needs ONNX Runtime" in refusal


def test_int8_passes_its_self_test_when_deployed(board, squeezenet, tmp_path):
    names = ["astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "moon", "page"]
    for copy in "ab":
        for name in names:
            (tmp_path / f"{name}-{copy}.png").write_bytes(
                PHOTO.with_name(f"{name}.png").read_bytes()
            )
    photos = sorted(tmp_path.iterdir())
    options = {"precisions": ["int8"], "force": True, "seconds": 0.05, "data": photos}
    report = ferry.deploy(
        squeezenet[0], tmp_path / "b", target=board.target, standalone=True, **options
    )
    assert report.precision == "int8" and not list(tmp_path.rglob("*onnxruntime*"))
    board.run(tmp_path / "b/bin/ferry", "self-test", "--no-timing")


def test_images_become_the_very_bits_that_they_do_here(board, bundle, tmp_path):
    pictures = [PHOTO, *sorted((ROOT / "tests/data/pictures").glob("*.*"))]
    for picture in pictures:
        command = [bundle / "bin/ferry", "preprocess", bundle / "model.onnx", picture]
        command += ["-o", tmp_path / "x.npy"]
        if picture.suffix in (".tiff", ".webp"):
            assert "convert it to PNG" in board.run(*command, status=2).stderr
            continue
        board.run(*command)
        expected = ferry.preprocess(picture, ferry.Model(bundle / "model.onnx").recipe)
        assert np.load(tmp_path / "x.npy").tobytes() == expected.tobytes(), picture


def test_the_examples_build_as_the_readme_says_and_in_a_c_project(board, tmp_path):
    bundle, model = tmp_path / "b", save_network(tmp_path / "m.onnx")
    ferry.bundle(model, bundle, target=board.target, standalone=True)
    scores = reference(model, {"x": ferry.preprocess(PHOTO, ferry.Model(model).recipe)})[0]

    def check(program):
        words = board.run(program, model, PHOTO).stdout.replace(str(PHOTO), "").split()
        assert words[0] == "abcde"[scores.argmax()]
        assert float(words[1]) == pytest.approx(scores.max(), rel=1e-3)

    commands = re.findall(r"  (gcc|g\+\+)( -std.*\n.*)", (bundle / "README.txt").read_text())
    assert len(commands) == 2
    for compiler, command in commands:
        run("sh", "-c", f'"$0"{command}', board.tool(compiler), cwd=bundle)
        check(bundle / "classify")

    (tmp_path / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.16)
        project(app C)
        find_package(ferry REQUIRED)
        add_executable(app {bundle}/share/ferry/examples/classify.c)
        target_link_libraries(app PRIVATE ferry::runtime)""")
    options = [
        "-GNinja",
        f"-DCMAKE_C_COMPILER={board.tool('gcc')}",
        f"-DCMAKE_PREFIX_PATH={bundle}",
    ]
    options += [f"--toolchain={path}" for path in bundle.glob("share/ferry/*.cmake")]
    subprocess.run(["cmake", "-S", tmp_path, "-B", tmp_path / "out", *options], check=True)
    subprocess.run(["cmake", "--build", tmp_path / "out"], check=True)
    check(tmp_path / "out/app")


def test_a_size_past_the_address_space_is_an_error(board, bundle, tmp_path):
    graph = "(float[1] x, int64[2] size) => (float[?,?] y) { y = Expand(x, size) }"
    np.savez(tmp_path / "x.npz", x=np.ones(1, np.float32), size=np.array([2**32 + 1, 2**20]))
    command = [
        bundle / "bin/ferry",
        "run",
        tiny.save(tmp_path / "m.onnx", graph),
        tmp_path / "x.npz",
    ]
    assert re.search("Expand.*memory", board.run(*command, status=1).stderr)


def test_onnxs_operator_tests_pass_as_they_do_here(board, bundle, tmp_path, request):
    step = 1 if request.config.getoption("--full") else 5
    cases = [case for case in sorted(NODE_TESTS.iterdir())[::step] if outcome_of(case) == "passed"]

    def fault_in(case):
        graph, folder = onnx.load(case / "model.onnx").graph, tmp_path / case.name
        inputs = tensors(case / "test_data_set_0", "input", graph.input)
        if not inputs:
            return None
        folder.mkdir()
        np.savez(folder / "in.npz", **inputs)
        try:
            command = [bundle / "bin/ferry", "run", case / "model.onnx", folder / "in.npz"]
            board.run(*command, "--save", folder / "out")
            outputs = np.load(next((folder / "out").iterdir()))
            for name, wanted in expected_of(case, inputs).items():
                actual = outputs if isinstance(outputs, np.ndarray) else outputs[name]
                np.testing.assert_allclose(actual, wanted, rtol=1e-3, atol=1e-6, strict=True)
        except AssertionError as error:
            return f"{case.name}: {' '.join(str(error).split())[:200]}"
        return None

    with ThreadPoolExecutor(2) as pool:
        assert list(filter(None, pool.map(fault_in, cases))) == []
    assert len(cases) > 200
