"""Microsoft's real WebGPU plugin, on Mesa's software Vulkan driver."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import tiny_models as tiny
from conformance import open_session
from downloads import from_pip, software_vulkan
from stand_ins import BUILD, Machine

X = np.random.default_rng(0).random((1, 8, 12, 12), np.float32)
ALLOW = "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"


@pytest.fixture
def machine(tmp_path):
    np.save(tmp_path / "x.npy", X)
    tiny.save_convolution(tmp_path / "m.onnx", "n,8,12,12")
    machine = Machine(tmp_path)
    packages = f"{from_pip('onnxruntime-ep-webgpu')}:{BUILD}/python"
    machine.env |= software_vulkan() | {
        ALLOW: "1",
        "PYTHONPATH": packages,
        "MESA_SHADER_CACHE_DIR": str(BUILD / "shaders"),
    }
    return machine


def run(machine, *options, status=0, atol=1e-4, model="m.onnx", **env):
    result = machine.ferry("run", model, "x.npy", "--save=out", *options, status=status, **env)
    if status == 0:
        expected = open_session(onnx.load(machine.root / "m.onnx")).run(None, {"x": X})[0]
        np.testing.assert_allclose(np.load(machine.root / "out" / "x.npy"), expected, atol=atol)
    return result.stderr


def test_it_takes_a_whole_model_in_float32_and_in_float16(machine):
    assert "on the webgpu provider" in run(
        machine, "--provider=webgpu", "--strict", "--device=0", "-v"
    )
    machine.ferry("optimize", "m.onnx", "-o", "half.onnx", "--fp16", "--force")
    run(machine, "--provider=webgpu", "--strict", model="half.onnx", atol=0.1)


def test_auto_takes_no_software_adapter(machine):
    log = run(machine, "-v")
    assert "on the ferry provider" in log and "auto takes no software adapter" in log


@pytest.mark.parametrize(
    ("env", "said"),
    [
        ({"PYTHONPATH": ""}, "pip install onnxruntime-ep-webgpu"),
        ({"LD_LIBRARY_PATH": ""}, "libvulkan.so.1 is missing; install"),
        ({"VK_DRIVER_FILES": "/none.json"}, "Vulkan finds no GPU"),
        ({ALLOW: "0"}, "only a software adapter"),
    ],
)
def test_what_is_missing_is_named(machine, env, said):
    assert said in run(machine, "--provider=webgpu", status=2, **env)
    assert run(machine, **env) == ""


def test_strict_refuses_nodes_on_the_cpu_but_for_shape_arithmetic(machine):
    graph = """(float[n,8,12,12] x) => (float[?,?] y) {{
        sizes = Shape(x)
        batch = Gather(sizes, first)
        shape = Concat<axis = 0>(batch, rest)
        [middle] r = {}(x)
        y = Reshape(r, shape)
    }}"""
    for op, status in [("Relu", 0), ("Det", 1)]:
        tiny.save(
            machine.root / "m.onnx", graph.format(op), first=np.array([0]), rest=np.array([-1])
        )
        log = run(machine, "--provider=webgpu", "--strict", status=status)
        assert ("leaves to the cpu provider 1 node: Det (middle)" in log) == bool(status)


def test_doctor_bench_and_deploy_know_it(machine):
    report = machine.doctor("--provider", "webgpu")
    assert {each["name"]: each["result"] for each in report["providers"]}["webgpu"] == "works"
    assert report["auto"]["provider"] == "ferry"
    results = json.loads(machine.ferry("bench", "m.onnx", "--runs=2", "--json").stdout)["results"]
    assert {each["provider"]: each["snr_db"] for each in results}["webgpu"] > 90
    words = ["deploy", "m.onnx", "-o", "out", "--provider=webgpu", "--seconds=0.01", "--json"]
    candidates = json.loads(machine.ferry(*words).stdout)["candidates"]
    assert [each["precision"] for each in candidates if each["provider"] == "webgpu"] == [
        "fp32",
        "fp16",
    ]


def in_python(machine, code, *arguments):
    machine.start(
        sys.executable, "-c", f"import sys, numpy as np, pytest, ferry\nif True:{code}", *arguments
    )


def test_buffers_follow_sizes_and_values_from_many_threads(machine):
    tiny.save(
        machine.root / "m.onnx",
        "(float[n] x) => (float[n] y, int64[1,?] places) { y = Neg(x) places = NonZero(x) }",
    )
    code = """
        from concurrent.futures import ThreadPoolExecutor
        models = [ferry.Model("m.onnx", provider="webgpu") for _ in range(2)]
        lists = [[1, 0], [1, 2], [0, 0], [], *([i, i % 2, 7] for i in range(60))]
        inputs = list(map(np.float32, lists))
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(lambda i: models[i // 4 % 2].run({"x": inputs[i]}), range(64)))
        for x, result in zip(inputs, results):
            np.testing.assert_array_equal(result["y"], -x)
            np.testing.assert_array_equal(result["places"], np.nonzero(x))"""
    in_python(machine, code)


@pytest.mark.parametrize(
    ("provider", "memory"), [("webgpu", "webgpu"), ("cuda", "cuda:0"), ("ferry", "cpu")]
)
def test_tensors_stay_on_the_device_between_models(machine, provider, memory):
    """CUDA is a stand-in."""
    if provider == "cuda":
        machine.complete()
    tiny.save(machine.root / "m.onnx", "(float[n] x) => (float[n] y) { y = Add(x, x) }")
    code = """
        first, second = (ferry.Model("m.onnx", provider=sys.argv[1]) for _ in range(2))
        x = first.to_device(np.float32([1, 2, 3]))
        assert (x.memory, x.dtype, x.shape) == (sys.argv[2], "float32", (3,))
        kept = [first.run_on_device({"x": x})["y"]]
        del first
        for _ in range(2):
            kept.append(second.run_on_device({"x": kept[-1]})["y"])
        own = ferry.DeviceTensor.view(x.memory, "float32", [3], x.address)
        kept.append(second.run_on_device({"x": own})["y"])
        for y, n in zip(kept, (2, 4, 8, 2)):
            assert second.to_host(y).tolist() == [n, 2 * n, 3 * n]
        with pytest.raises(ferry.Error, match='it is in the memory "cuda:7", expected'):
            second.run_on_device({"x": ferry.DeviceTensor.view("cuda:7", "float32", [3], 64)})
        with pytest.raises(ferry.Error, match="expected a DeviceTensor"):
            second.run_on_device({"x": np.float32([1])})
        with pytest.raises(ferry.Error, match="int32"):
            second.run_on_device({"x": second.to_device(np.int32([1]))})"""
    in_python(machine, code, provider, memory)


def test_a_captured_graph_sees_new_inputs(machine):
    tiny.save(machine.root / "m.onnx", "(float[4] x) => (float[4] y) { r = Relu(x) y = Add(r, x) }")
    code = """
        model = ferry.Model("m.onnx", provider="webgpu", provider_options={"enableGraphCapture": 1})
        for n in range(5):
            assert model.run({"x": np.full(4, n, "f")})["y"].tolist() == 4 * [2 * n]"""
    in_python(machine, code)


def test_ncnn_is_checked_on_vulkan_when_asked(machine):
    words = ["convert", "m.onnx", "--vulkan", "--json"]
    assert (
        "ncnn finds no Vulkan device"
        in machine.ferry(
            *words, status=1, FERRY_PYTHON=sys.executable, VK_DRIVER_FILES="/none.json"
        ).stderr
    )
    assert not (machine.root / "m.param").exists()
    check = json.loads(machine.ferry(*words, FERRY_PYTHON=sys.executable).stdout)["vulkan_check"]
    assert check["verdict"] == "agrees" and "llvmpipe" in check["notes"][0]


@pytest.mark.full
def test_the_operator_suite(machine):
    suite = Path(__file__).with_name("test_conformance.py")
    machine.start(
        sys.executable,
        "-m",
        "pytest",
        suite,
        "--full",
        "--provider=webgpu",
        "-p",
        "no:cacheprovider",
    )


@pytest.mark.full
def test_a_bundle_carries_the_plugin(machine, build):
    machine.start(
        "cmake", "--install", build, "--prefix", "runtime", PATH=f"{sys.prefix}/bin:/usr/bin"
    )
    words = [
        "bundle",
        "m.onnx",
        "--target=x86_64",
        "--runtime=runtime",
        "--provider=webgpu",
        "-o",
        "bundle",
    ]
    assert (
        "no package onnxruntime_ep_webgpu for x86_64"
        in machine.ferry(*words, status=2, PYTHONPATH="").stderr
    )
    machine.ferry(*words, PATH="/usr/bin")
    assert list((machine.root / "bundle/share/ferry/licenses/onnxruntime_ep_webgpu").iterdir())
    machine.start(
        "bundle/self-test", "--provider=webgpu", "--no-timing", PYTHONPATH="", PATH="/usr/bin"
    )
