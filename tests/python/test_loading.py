"""Loading models, ONNX Runtime and the plugin, and using the library from other programs."""

import importlib.metadata
import os
import pickle
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import ferry
import tiny_models as tiny
from stand_ins import library_from

OLDEST_ORT = Path(sys.prefix) / "lib" / "libonnxruntime.so.1"
PLUGIN = ["--provider-option", "backend=plugin"]
OWN_COMPILER = Path(sys.prefix) / "bin" / f"{os.uname().machine}-conda-linux-gnu-g++"


@pytest.fixture
def model(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((1, 8, 12, 12), np.float32))
    return tiny.save_convolution(tmp_path / "m.onnx")


def python(code, *arguments, env=None):
    command = [sys.executable, "-W", "error", "-c", code, *arguments]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0 and not result.stderr, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:12\nsize 3\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><html>Sign in</html>", "HTML page"),
        (pickle.dumps({"fc.weight": 1}, protocol=2), "PyTorch checkpoint"),
        (b'\x10\0\0\0\0\0\0\0{"fc.weight":{}}', "PyTorch checkpoint"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "is not an ONNX model"),
    ],
)
def test_files_that_are_not_models(cli, model, contents, message):
    model.write_bytes(contents)
    for command in (["run", model, model.with_name("x.npy")], ["bench", model]):
        error = cli(*command, status=2).stderr
        assert error.startswith(f"ferry: error: {model}: ") and message in error


def test_a_checkpoint_a_folder_and_nothing(tmp_path):
    with zipfile.ZipFile(tmp_path / "best.pth", "w") as archive:
        archive.writestr("best/data.pkl", pickle.dumps({}))
    for name, message in [("best.pth", "ferry export"), (".", "is a folder"), ("no", "No such")]:
        with pytest.raises(ferry.Error, match=message):
            ferry.Model(tmp_path / name)


def test_a_model_that_is_cut_off_anywhere(model):
    contents = model.read_bytes()
    for size in [*range(1, 200), *range(len(contents) - 200, len(contents))]:
        with pytest.raises(ferry.Error, match="is cut off"):
            ferry.Model(contents[:size])


def test_an_unknown_operator_is_named(cli, model):
    graph = onnx.load(model)
    graph.graph.node[1].op_type = "Frobnicate"
    onnx.save(graph, model)
    error = cli("run", model, model.with_name("x.npy"), status=2).stderr
    assert "Frobnicate" in error and error.count("ferry: ") == 1


@pytest.mark.parametrize(
    "command", ["simplify m.onnx -o out.onnx", "run m.onnx x.npy --provider cpu"]
)
def test_a_model_that_crashes_onnx_runtime_gets_a_message(cli, tmp_path, command):
    """The oldest release divides by the zero that the model makes, which x86 traps."""
    graph = "(int32[1] x) => (int32[1] y) { zero = Sub(x, x) \n y = Mod(x, zero) }"
    tiny.save(tmp_path / "m.onnx", graph)
    np.save(tmp_path / "x.npy", np.ones(1, np.int32))
    env = {"FERRY_ORT_LIBRARY": str(OLDEST_ORT)}
    error = cli(*command.split(), env=env, cwd=tmp_path, status=1).stderr
    assert error.startswith("ferry: error: ONNX Runtime crashed") and "arithmetic fault" in error
    assert not (tmp_path / "out.onnx").exists()


def test_a_model_from_a_pipe(build, model):
    command = [build / "bin" / "ferry", "run", "/dev/stdin", model.with_name("x.npy")]
    result = subprocess.run(command, input=model.read_bytes(), capture_output=True, check=True)
    assert b"y: float32 [1,16,12,12]" in result.stdout


@pytest.mark.parametrize("provider", ["ferry", "cpu"])
def test_the_oldest_onnx_runtime_gives_the_same(cli, model, tmp_path, provider):
    arguments = ["run", model, "x.npy", "--provider", provider, "--save", "out", "-v"]
    arguments += PLUGIN if provider == "ferry" else []
    result = cli(*arguments, env={"FERRY_ORT_LIBRARY": str(OLDEST_ORT)}, cwd=tmp_path)
    assert "ONNX Runtime 1.24." in result.stderr
    expected = ferry.Model(model, provider="cpu").run({"x": np.load(tmp_path / "x.npy")})["y"]
    np.testing.assert_allclose(np.load(tmp_path / "out" / "x.npy"), expected, atol=1e-3)


def test_an_onnx_runtime_that_is_missing_or_wrong_or_too_old(cli, model, tmp_path):
    source = """
        static const void* api(unsigned) { return nullptr; }
        static const char* version() { return "1.15.1"; }
        static struct { const void* (*a)(unsigned); const char* (*v)(); } base = {api, version};
        extern "C" void* OrtGetApiBase() { return &base; }"""
    command = [OWN_COMPILER, "-shared", "-fPIC", "-xc++", "-", "-o", tmp_path / "old.so"]
    subprocess.run(command, input=source, text=True, check=True)
    for library, message in [
        (tmp_path / "gone.so", "No such file"),
        (model, "cannot be loaded"),
        (OLDEST_ORT.with_name("libz.so.1"), "is not ONNX Runtime"),
        ("old.so", "1.15.1, which is too old"),
    ]:
        env = {"FERRY_ORT_LIBRARY": str(library)}
        error = cli("run", model, "x.npy", *PLUGIN, env=env, cwd=tmp_path, status=2).stderr
        assert f"{library}: " in error and message in error
        assert "FERRY_ORT_LIBRARY" in error and "1.16 or later" in error


def test_without_the_plugin_auto_falls_back_and_ferry_is_an_error(cli, build, tmp_path):
    model = tiny.save(tmp_path / "m.onnx", "(float[2] x) => (float[2] y) { y = Hardmax(x) }")
    np.save(tmp_path / "x.npy", np.ones(2, np.float32))
    assert "on the ferry provider" in cli("run", model, "x.npy", "-v", cwd=tmp_path).stderr
    (tmp_path / "bin").mkdir()
    shutil.copy(build / "bin" / "ferry", tmp_path / "bin")
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "ferry").symlink_to(build / "lib" / "ferry")
    for library in (build / "lib").glob("libferry_*.so"):
        if library.name != "libferry_cpu.so":
            shutil.copy(library, tmp_path / "lib")

    def run(*options):
        command = [tmp_path / "bin" / "ferry", "run", model, "x.npy", *options]
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        return result.returncode, result.stderr

    assert run() == (0, "")
    assert "libferry_cpu.so is missing" in (log := run("-v")[1]) and "on the cpu provider" in log
    status, error = run("--provider", "ferry")
    assert status == 2 and "the ferry provider is not available" in error


def test_telemetry_is_off_unless_the_user_chose(model):
    code = """if True:
        import ctypes, sys, ferry
        try:
            ferry.Model(sys.argv[1], provider="cpu")
        except ferry.Error:
            getenv = ctypes.CDLL(None).getenv
            getenv.restype = ctypes.c_char_p
            print(getenv(b"ORT_DISABLE_TELEMETRY").decode())"""
    # No ONNX Runtime is there to load, so none ever runs with its telemetry on.
    env = {**os.environ, "FERRY_ORT_LIBRARY": str(model)}
    assert python(code, model, env={**env, "ORT_DISABLE_TELEMETRY": "0"}) == "0\n"
    del env["ORT_DISABLE_TELEMETRY"]
    assert python(code, model, env=env) == "1\n"


@pytest.mark.parametrize("knows_plugins_by_name", [True, False])
def test_register_puts_the_plugin_in_a_stock_onnxruntime(model, knows_plugins_by_name):
    code = f"""if True:
        import sys, numpy as np, onnxruntime as ort, ferry
        if not {knows_plugins_by_name}:  # As in release 1.24.
            ort.get_available_providers = lambda: ["CPUExecutionProvider"]
        ours = ferry.Model(sys.argv[1], provider="ferry")
        assert len(ferry.register()) == len(ferry.register()) == 1
        options = ort.SessionOptions()
        options.log_severity_level = 3  # It warns that the sine is left to its own provider.
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        theirs = ort.InferenceSession(sys.argv[1], options, ["FerryCpuExecutionProvider"])
        print([part.ep_name for part in theirs.get_provider_graph_assignment_info()])
        inputs = {{"x": np.load(sys.argv[2])}}
        np.testing.assert_allclose(theirs.run(None, inputs)[0], ours.run(inputs)["y"], atol=1e-6)
        assert ort.InferenceSession(sys.argv[1]).get_providers() == ["CPUExecutionProvider"]"""
    assert "FerryCpuExecutionProvider" in python(code, model, model.with_name("x.npy"))


def test_the_version_names_ferry_onnx_runtime_and_the_instruction_set(cli, model):
    assert cli("--version", env={"FERRY_ISA": "sse2"}).stdout.splitlines() == [
        f"ferry {ferry.__version__}",
        f"ONNX Runtime {importlib.metadata.version('onnxruntime')}",
        "instruction set sse2",
    ]
    oldest = cli("--version", env={"FERRY_ORT_LIBRARY": str(OLDEST_ORT)}).stdout
    assert "\nONNX Runtime 1.24." in oldest
    broken = cli("--version", env={"FERRY_ORT_LIBRARY": str(model), "FERRY_ISA": "mmx"}).stdout
    assert f"ONNX Runtime unknown ({model}: " in broken and 'FERRY_ISA is "mmx"' in broken


def test_a_crash_in_our_own_kernels_is_not_put_down_to_onnx_runtime(cli, tmp_path):
    saboteur = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <signal.h>
        #include <string.h>
        typedef void* Map(void*, size_t, int, int, int, long);
        void* mmap(void* at, size_t size, int rights, int flags, int file, long offset) {
          Dl_info caller;
          dladdr(__builtin_return_address(0), &caller);
          if (strstr(caller.dli_fname, "libferry_cpu")) raise(SIGSEGV);
          return ((Map*)dlsym(RTLD_NEXT, "mmap"))(at, size, rights, flags, file, offset);
        }"""
    np.save(tmp_path / "x.npy", np.ones((1, 8, 32, 32), np.float32))
    command = ["run", tiny.save_convolution(tmp_path / "m.onnx"), "x.npy", "--provider", "ferry"]
    env = {"LD_PRELOAD": library_from(saboteur)}
    error = cli(*command, *PLUGIN, env=env, cwd=tmp_path, status=-signal.SIGSEGV).stderr
    assert "its CPU kernels crashed" in error and "ONNX Runtime crashed" not in error


def test_a_model_gives_memory_back_after_a_large_input(tmp_path):
    code = """if True:
        import numpy as np, ferry
        resident = lambda: int(open("/proc/self/statm").read().split()[1]) // 256
        model = ferry.Model("m.onnx", threads=1)
        model.run({"x": np.ones((1, 8, 32, 32), np.float32)})
        before = resident()
        for side in (1500, 1500, 32, 32, 32, 32):
            model.run({"x": np.ones((1, 8, side, side), np.float32)})
        print(resident() - before)"""
    tiny.save_convolution(tmp_path / "m.onnx")
    assert (
        int(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)) < 50
    )  # Of 400 MB.
