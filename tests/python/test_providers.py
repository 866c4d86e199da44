"""Choosing, finding and setting up providers, with stand-ins for those that need other hardware."""

import fcntl
import json
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import ferry
import tiny_models as tiny
from conformance import open_session
from serving import wait_until
from stand_ins import BUILD, Machine

PLUGIN = BUILD / "lib" / "libferry_cpu.so"
X = np.random.default_rng(0).random((2, 8, 12, 12), np.float32)
WEIGHTS = np.random.default_rng(1).standard_normal((16, 8, 3, 3), np.float32)


@pytest.fixture
def machine(tmp_path):
    np.save(tmp_path / "x.npy", X)
    tiny.save_convolution(tmp_path / "m.onnx", "n,8,12,12")
    return Machine(tmp_path)


@pytest.fixture
def tensorrt(machine):
    machine.complete().tensorrt()
    return lambda *options, **settings: run(machine, "--provider", "tensorrt", *options, **settings)


def run(machine, *options, status=0, **env):
    """Gives what it printed on stderr, after checking the numbers of a run that succeeds."""
    command = ["run", "m.onnx", "x.npy", "--save", "out", "--threads", 1, *options]
    result = machine.ferry(*command, status=status, **env)
    if status == 0:
        expected = open_session(onnx.load(machine.root / "m.onnx")).run(None, {"x": X})[0]
        np.testing.assert_allclose(np.load(machine.root / "out" / "x.npy"), expected, atol=1e-3)
    return result.stderr


def options(**settings):
    return [f"--provider-option={key}={value}" for key, value in settings.items()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["--provider=cdua"],
            "auto, cuda, tensorrt, webgpu, directml, openvino, qnn, cann, rknpu, vsinpu, dnnl",
        ),
        (["--provider=cuda", *options(tf32=1)], 'no option "tf32"; it has gpu_mem_limit, '),
        (["--provider=tensorrt", *options(fp16=1)], "it has trt_fp16_enable, "),
        (options(nope=1), 'no option "nope"; it has precision'),
        (["--provider-option", "claim"], "expected KEY=VALUE"),
        (
            ["--provider=cuda", "--device=first"],
            "expected a number from 0, or one of cpu, gpu, npu",
        ),
        (["--provider=cuda", "--device=npu"], "it runs on the gpu"),
        (["--provider=ferry", "--device=1"], "has no device 1"),
        (["--device=gpu"], "this machine has no NVIDIA GPU"),
        (["--provider=cuda"], "install onnxruntime-gpu"),
        (["--provider=openvino"], "pip install onnxruntime-ep-openvino"),
        (["--provider=xnnpack"], "--use_xnnpack"),
        (["--provider=./gone.so"], "gone.so is missing"),
        (["--provider=./m.onnx"], "m.onnx: is not a library"),
        ([f"--provider={sys.prefix}/lib/libz.so.1"], "CreateEpFactories"),
        ([f"--provider={PLUGIN}", "--device=gpu"], "no device gpu here, only 0 (cpu)"),
    ],
)
def test_what_cannot_be_had_is_refused(machine, arguments, message):
    assert message in run(machine, *arguments, status=2)


def test_a_plugin_by_its_path_or_its_package(machine):
    assert "1 node: Sin (sine)" in run(machine, "--provider", PLUGIN, "--device", "CPU")
    package = machine.packages / "onnxruntime_ep_example"
    package.mkdir()
    shutil.copy(PLUGIN, package / "libonnxruntime_providers_example.so")
    assert "on the example provider" in run(machine, "--provider", "example", "-v")
    assert "cpu, example" in run(machine, "--provider", "other", status=2)
    command = ["bench", "m.onnx", "--runs", 2, "--threads", 1, "--json"]
    results = json.loads(machine.ferry(*command).stdout)["results"]
    left = {each["provider"]: each["cpu_nodes"] for each in results}
    assert left == {"example": ["Sin (sine)"], "ferry": [], "cpu": []}


def test_every_missing_library_is_named(machine):
    machine.onnxruntime_gpu()
    missing = "libcublasLt.so.13, libcublas.so.13, libcudart.so.13, libcuda.so.1, libcudnn.so.9"
    assert f"{missing} are missing" in run(machine, "--provider", "cuda", status=2)
    error = run(machine, "--provider", "tensorrt", status=2)
    assert f"{missing}, libnvinfer.so.10, libnvonnxparser.so.10 are missing" in error
    assert run(machine) == ""


@pytest.mark.parametrize("place", ["pip", "conda", "toolkit", "system", "CUDA_HOME"])
def test_libraries_are_found_without_a_library_path(machine, place):
    machine.gpu()
    machine.onnxruntime_gpu()
    machine.write("conda/conda-meta/history")
    folders = {"conda": "conda/lib", "toolkit": "usr/local/cuda-13.0/lib64", "system": "usr/lib64"}
    folder = (folders | {"CUDA_HOME": "opt/cuda/lib64"}).get(place)
    loaded = [machine.cuda(folder=folder), machine.cudnn(folder=folder)]
    env = {"CONDA_PREFIX": f"{machine.root}/conda", "CUDA_HOME": f"{machine.root}/opt/cuda"}
    log = run(machine, "--provider", "cuda", "-v", **env)
    assert all(f"loading {library}\n" in log for library in loaded)


def test_auto_says_which_provider_and_why(machine):
    assert "no NVIDIA GPU" in run(machine, "-v")
    machine.gpu()
    assert "install onnxruntime-gpu" in (log := run(machine)) and "using ferry instead" in log
    machine.complete().cudnn().unlink()
    assert "libcudnn.so.9 is missing" in (log := run(machine)) and "using ferry instead" in log
    machine.cudnn()
    assert "on the cuda provider" in (log := run(machine)) and "best that works" in log
    assert "warning: m.onnx: the cuda provider leaves to the cpu provider 1 node: Sin (sine)" in log
    assert run(machine, "--device", "cpu") == ""
    assert "sees no GPU; using ferry" in run(machine, CUDA_VISIBLE_DEVICES="")


@pytest.mark.parametrize("named", [True, False])
def test_strict_reads_the_log_of_a_release_that_tells_no_placement(machine, named):
    machine.gpu()
    machine.cuda()
    machine.cudnn()
    machine.onnxruntime_gpu("1.22.0")
    for ending, status in [("y = Relu(c)", 0), ("f = Cast<to=11>(c)\n y = Cast<to=1>(f)", 1)]:
        model = tiny.make(
            f"""(float[n,8,12,12] x) => (float[n,16,10,10] y, float[1] count) {{
                c = Conv(x, w)
                {ending}
                sizes = Shape(x)
                batch = Gather(sizes, first)
                count = Cast<to = 1>(batch)
            }}""",
            w=WEIGHTS,
            first=np.array([0]),
        )
        for node in model.graph.node:
            node.name = node.output[0] if named else ""
        onnx.save(model, machine.root / "m.onnx")
        command = ["run", "m.onnx", "x.npy", "--provider", "cuda", "--strict"]
        log = machine.ferry(*command, status=status).stderr
        assert "--strict refuses it" in log and "Cast" in log if status else log == ""
        assert "Shape" not in log and "Gather" not in log


def test_python_has_the_same_options(machine):
    path = machine.root / "m.onnx"
    model = ferry.Model(path, provider=PLUGIN, device=0)
    assert model.placement == ferry.Placement("it was asked for", ["Sin (sine)"])
    assert ferry.Model(path, provider="cpu", strict=True).placement.cpu_nodes == []
    with pytest.raises(ferry.Error, match=r"Sin \(sine\)"):
        ferry.Model(path, provider="ferry", provider_options={"backend": "plugin"}, strict=True)
    with pytest.raises(ferry.Error, match='"image"'):
        ferry.Model(path, largest_shapes={"image": [1, 8, 12, 12]})
    with pytest.raises(ferry.Error, match="has no option"):
        ferry.verify(path, providers="cpu", provider_options={"nope": 1})


def test_the_options_that_cuda_gets(machine):
    run(machine.complete(), "--provider", "cuda")
    assert dict(machine.calls("CUDA")) == {"use_tf32": "0"}
    tiny.save_convolution(machine.root / "m.onnx", "n,8,h,w")
    given = options(gpu_mem_limit="1.5GB", use_tf32=1, **{"ort.new": "a=b"})
    run(machine, "--provider", "cuda", "--device", 1, *given)
    assert dict(machine.calls("CUDA")) == {
        "cudnn_conv_algo_search": "HEURISTIC",
        "device_id": "1",
        "gpu_mem_limit": str(3 << 29),
        "new": "a=b",
        "use_tf32": "1",
    }
    assert "not a size" in run(machine, "--provider=cuda", *options(gpu_mem_limit="x"), status=2)


@pytest.mark.parametrize(
    ("name", "device", "call", "expected"),
    [
        ("openvino", "npu", "OpenVINO", {"device_type": "NPU"}),
        ("cann", "2", "CANN", {"device_id": "2"}),
        ("dnnl", "cpu", "Dnnl", {}),
        ("xnnpack", "0", "XNNPACK", {"intra_op_num_threads": "1"}),
    ],
)
def test_the_other_providers(machine, name, device, call, expected):
    library = machine.onnxruntime_gpu(others=["openvino", "cann", "dnnl"])
    run(machine, "--provider", name, "--device", device, FERRY_ORT_LIBRARY=str(library))
    assert machine.calls("provider") == [(call, "")]
    assert expected.items() <= dict(machine.calls(call)).items()


def test_buffers_on_the_gpu_are_reused(machine):
    tiny.save(
        machine.root / "m.onnx",
        "(float[n] x) => (float[n] y, int64[1,?] places) { y = Neg(x) places = NonZero(x) }",
    )
    code = """if True:
        import sys, numpy as np, ferry
        from concurrent.futures import ThreadPoolExecutor
        ferry.Model("m.onnx", provider="cpu")  # Another ONNX Runtime is in the process already.
        model = ferry.Model("m.onnx", provider="cuda", threads=1)
        inputs = [np.array(x, np.float32) for x in eval(sys.argv[1])]
        with ThreadPoolExecutor(int(sys.argv[2])) as pool:
            results = list(pool.map(lambda x: model.run({"x": x}), inputs))
        for x, result in zip(inputs, results):
            np.testing.assert_array_equal(result["y"], -x)
            np.testing.assert_array_equal(result["places"], np.nonzero(x))"""

    def buffers_made(inputs, threads=1):
        machine.start(sys.executable, "-c", code, inputs, threads, PYTHONPATH=f"{BUILD}/python")
        return [kind for kind, _ in machine.calls("buffer")]

    once = ["input", "output", "output"]
    machine.complete()
    assert buffers_made([[1, 2], [3, 4], [5, 6], [1, 2, 3], [4, 5, 6]]) == 2 * once
    buffers_made([[1, 0], [1, 2], [0, 0], [], *([i, i % 2, 7] for i in range(200))], threads=3)


RUN_AT_SIZES = """if True:
    import sys, numpy as np, ferry
    model = ferry.Model("m.onnx", provider=sys.argv[1], provider_options=eval(sys.argv[2]))
    for size in eval(sys.argv[3]):
        x = np.arange(size, dtype=np.float32)
        np.testing.assert_array_equal(model.run({"x": x})["y"], -x)"""


def run_at_sizes(machine, provider, settings, sizes=(2, 3, 2), status=0):
    tiny.save(machine.root / "m.onnx", "(float[n] x) => (float[n] y) { y = Neg(x) }")
    command = sys.executable, "-c", RUN_AT_SIZES, provider, settings, sizes
    return machine.start(*command, status=status, PYTHONPATH=f"{BUILD}/python").stderr


def test_an_output_buffer_is_not_reused_where_a_misfit_would_go_unseen(machine):
    machine.gpu(), machine.cuda(), machine.cudnn(), machine.onnxruntime_gpu("1.24.4")
    run_at_sizes(machine, "cuda", {}, sizes=(2, 2, 2))
    assert [kind for kind, _ in machine.calls("buffer")] == ["input", *3 * ["output"]]


def test_each_shape_gets_a_cuda_graph_of_its_own_or_is_refused(machine):
    machine.complete().tensorrt()
    run_at_sizes(machine, "cuda", {"enable_cuda_graph": "1"})
    assert [value for key, value in machine.calls("run") if key == "gpu_graph_id"] == [
        "0",
        "1",
        "0",
    ]
    error = run_at_sizes(machine, "tensorrt", {"trt_cuda_graph_enable": "1"}, status=1)
    assert "recorded for inputs of other shapes" in error


def test_tensorrt_has_a_profile_and_cuda_behind_it(machine, tensorrt):
    def profile():
        given = dict(machine.calls("TensorRT"))
        return [given.get(f"trt_profile_{part}_shapes") for part in ["min", "opt", "max"]]

    tensorrt(*options(trt_fp16_enable=1, trt_max_workspace_size="1KB", gpu_mem_limit=5))
    assert [name for name, _ in machine.calls("provider")] == ["TensorRT", "CUDA"]
    assert dict(machine.calls("CUDA")) == {"gpu_mem_limit": "5", "use_tf32": "0"}
    given = dict(machine.calls("TensorRT"))
    assert (given["trt_fp16_enable"], given["trt_max_workspace_size"]) == ("1", "1024")
    assert profile() == ["x:1x8x12x12", "x:1x8x12x12", "x:8x8x12x12"]
    tensorrt("--batch", 32)
    assert profile() == ["x:1x8x12x12", "x:32x8x12x12", "x:32x8x12x12"]
    tensorrt(SPLITS="1")
    assert [name for name, _ in machine.calls("provider")] == 2 * ["TensorRT", "CUDA"]
    assert "or none" in tensorrt(*options(trt_profile_max_shapes="x:1x8x12x12"), status=2)

    tiny.save_convolution(machine.root / "m.onnx", "n,8,h,w")
    tensorrt()
    assert profile() == [None] * 3
    bench = ["bench", "m.onnx", "--provider", "tensorrt,cpu", "--runs", 2, "--batch", 3]
    machine.ferry(*bench, "--shape", "x:n,8,20,24", *options(trt_fp16_enable=1))
    assert profile() == ["x:1x8x20x24", "x:3x8x20x24", "x:3x8x20x24"]
    graph = "(int64[b,t] ids, int64[b,t] mask) => (int64[b,t] y) { y = Mul(ids, mask) }"
    tiny.save(machine.root / "m.onnx", graph)
    machine.ferry(*bench)
    assert profile() == ["ids:1x1,mask:1x1"] + 2 * ["ids:3x128,mask:3x128"]


def test_tensorrt_takes_int8_scales_from_the_model(machine, tensorrt):
    assert "ferry quantize" in tensorrt(*options(trt_int8_enable=1), status=2)
    graph = """(float[n,8,12,12] x) => (float[n,8,12,12] y) {
        q = QuantizeLinear(x, scale, zero)
        y = DequantizeLinear(q, scale, zero)
    }"""
    tiny.save(machine.root / "m.onnx", graph, scale=np.float32(0.01), zero=np.int8(0))
    tensorrt()
    assert dict(machine.calls("TensorRT"))["trt_int8_enable"] == "1"
    assert "own scales" in tensorrt(*options(trt_int8_calibration_table_name="t"), status=2)


def test_engines_are_kept_by_model_versions_and_gpu(machine, tensorrt):
    def engine(*arguments):
        tensorrt(*arguments)
        return machine.calls("engine")[0][0]

    assert [engine(), engine()] == ["built", "reused"]
    given = dict(machine.calls("TensorRT"))
    for cache in ["trt_engine_cache", "trt_timing_cache"]:
        assert given[f"{cache}_enable"] == "1"
        assert Path(given[f"{cache}_path"]).is_relative_to(machine.root / "home/.cache/ferry")
    assert engine(*options(trt_fp16_enable=1)) == "built"
    assert (
        dict(machine.calls("TensorRT"))["trt_timing_cache_path"] == given["trt_timing_cache_path"]
    )
    for change in [
        lambda: machine.gpu(capability=90),
        lambda: machine.tensorrt(101500),
        lambda: machine.cuda(13010),
        lambda: machine.onnxruntime_gpu("1.29.0"),
        lambda: tiny.save_convolution(machine.root / "m.onnx", "b,8,12,12"),
    ]:
        change()
        assert engine() == "built"
    assert "no GPU 1" in tensorrt("--device", 1, status=2)
    assert "built anew each time" in tensorrt(FERRY_CACHE_DIR="x.npy")


def test_sessions_take_turns_with_the_cache(machine, tensorrt):
    """An engine that is still being written is not to be taken for a damaged one."""
    tensorrt()
    [(_, engine)] = machine.calls("engine")
    [lock] = (machine.root / "home").rglob(".lock")
    with ThreadPoolExecutor() as pool, lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        Path(engine).write_text("eng")
        waiting = pool.submit(tensorrt)
        wait_until(
            lambda: re.search(rf"-> FLOCK.*:{lock.stat().st_ino} ", Path("/proc/locks").read_text())
        )
        Path(engine).write_text("engine")
    assert "damaged" not in waiting.result() and machine.calls("engine") == [("reused", engine)]


def test_what_tensorrt_needs_of_each_release(machine, tensorrt):
    plugins = machine.library(machine.packages / "tensorrt_libs", "libnvinfer_plugin.so.10")
    assert f"loading {plugins}" in tensorrt("-v")
    assert (
        "WeightBiasQuantization"
        in dict(machine.calls("session"))["optimization.disable_specified_optimizers"]
    )
    shutil.rmtree(machine.packages / "onnxruntime")
    machine.onnxruntime_gpu("1.16.3")
    tensorrt()
    assert "trt_timing_cache_path" not in dict(machine.calls("TensorRT"))


@pytest.mark.parametrize(
    ("device", "folder"), [("dxg", "usr/lib64"), ("nvidiactl", "usr/local/nvidia/lib64")]
)
def test_auto_finds_the_gpu_in_docker_on_wsl_and_on_gke(machine, device, folder):
    driver = machine.complete().gpu()
    machine.write(".dockerenv")
    (machine.root / "dev/nvidiactl").rename(machine.root / "dev" / device)
    (machine.root / folder).mkdir(parents=True)
    driver.rename(machine.root / folder / driver.name)
    assert "on the cuda provider" in run(machine)


def test_deploy_tries_tensorrts_own_float16_and_int8(machine, tensorrt):
    np.save(machine.root / "data.npy", np.random.default_rng(0).random((32, 8, 12, 12), np.float32))
    words = [
        "deploy",
        "m.onnx",
        "-o",
        "out",
        "--data=data.npy",
        "--seconds=0.01",
        "--max-drop=50",
        "--json",
    ]
    report = json.loads(machine.ferry(*words).stdout)
    tried = [
        (x["precision"], x["provider_options"])
        for x in report["candidates"]
        if x["provider"] == "tensorrt"
    ]
    assert tried == [("fp32", {}), ("fp16", {}), ("fp16", {"trt_fp16_enable": "1"}), ("int8", {})]
    assert report["steps"][-1]["result"].startswith("for TensorRT, static int8")


def test_a_damaged_engine_is_built_again(machine, tensorrt):
    tensorrt()
    [(_, engine)] = machine.calls("engine")
    Path(engine).write_text("engime")
    assert "is damaged" in tensorrt() and machine.calls("engine") == [("built", engine)]
    assert "damaged" not in tensorrt() and machine.calls("engine") == [("reused", engine)]
    assert "cannot read" in tensorrt(REJECTS="1") and machine.calls("engine") == [("built", engine)]


@pytest.mark.parametrize("shares_zero_point", [False, True])
def test_int8_does_not_saturate(cli, tmp_path, shares_zero_point):
    """Pairs of 255 x 127 pass 16 bits."""
    layers = "".join(
        f"""f{i} = DequantizeLinear(w{i}, one, zero{0 if shares_zero_point else i})
            d{i} = DequantizeLinear(x, one, unsigned)
            c{i} = Conv(d{i}, f{i})
            y{i} = QuantizeLinear(c{i}, step, unsigned)\n"""
        for i in range(2)
    )
    constants = {"one": np.float32(1), "step": np.float32(127 * 32), "unsigned": np.uint8(0)}
    for i in range(2):
        constants |= {f"w{i}": np.full((16, 16, 1, 1), 127 - i, np.int8), f"zero{i}": np.int8(0)}
    graph = f"(uint8[1,16,4,4] x) => (uint8[1,16,4,4] y0, uint8[1,16,4,4] y1) {{ {layers} }}"
    path = tiny.save(tmp_path / "m.onnx", graph, **constants)
    outputs = ferry.Model(path, provider="cpu").run({"x": np.full((1, 16, 4, 4), 254, np.uint8)})
    assert (outputs["y0"] == 127).all() and (outputs["y1"] == 126).all()
    report = json.loads(cli("bench", path, "--provider=cpu", "--runs=1", "--json").stdout)
    flags = Path("/proc/cpuinfo").read_text()
    assert report["exact_int8_mode"] == ("sse2" in flags and "_vnni" not in flags)


def test_the_gpu_suite_fails_without_a_gpu(machine):
    script = BUILD.parent / "scripts" / "test_gpu.py"
    assert "no NVIDIA GPU" in machine.start(sys.executable, script, status=1).stdout
