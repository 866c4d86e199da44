"""The wheel for Windows, installed by pip into a Windows Python under wine, and the tools in it."""

import json
import shutil
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
import pytest

import ferry
import tiny_models as tiny
from boards import PHOTO, ROOT
from bundle_support import check_notices, reference, save_network
from wine import TARGETS, started, temporary_files, wine

# Wine's own UCRT lacks functions that NumPy needs, and its propsys one that Python 3.12 calls.
NATIVE = {"WINEDLLOVERRIDES": "mscoree,mshtml=;winedbg.exe=d;ucrtbase=n,b;propsys="}
NATIVE["KMP_AFFINITY"] = "disabled"  # PyTorch's OpenMP would ask for NUMA nodes, which wine lacks.


def fetch(python, *packages):
    """Windows' packages, by this machine's pip, which knows how to reach the registry."""
    folder = TARGETS / f"windows-python-{python}" / "packages" / packages[0].partition("=")[0]
    if not folder.exists():
        command = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-compile",
            "--no-warn-conflicts",
            *packages,
        ]
        command += ["--platform=win_amd64", f"--python-version={python}", "--only-binary=:all:"]
        subprocess.run([*command, "--target", folder], check=True)
    return folder


def tidily(*command, **options):
    before = temporary_files()
    result = wine(*command, **options)
    assert temporary_files() == before
    return result


class Installed:
    def __init__(self, python, folder):
        self.version, self.folder = python, folder / "环境 1"
        self.python = self.folder / "Scripts" / "python.exe"
        self.native = self.folder / "Lib/site-packages/ferry/_native"
        base = TARGETS / f"windows-python-{python}" / "python.exe"
        wine(base, "-m", "venv", self.folder, env=NATIVE)
        [wheel] = (ROOT / "dist").glob("*-win_amd64.whl")
        self.run("-m", "pip", "install", "--no-index", "--no-deps", "--no-compile", wheel)
        self.add("numpy")

    def add(self, *packages):
        folder = "Z:" + str(fetch(self.version, *packages))
        (self.native.parents[1] / f"{Path(folder).name}.pth").write_text(folder)

    def run(self, *arguments, env=None, **options):
        return tidily(self.python, *arguments, env=NATIVE | (env or {}), **options)

    def ferry(self, *arguments, **options):
        return tidily(self.python.with_name("ferry.exe"), *arguments, env=NATIVE, **options)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installed("3.11", tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def model(tmp_path):
    return save_network(tmp_path / "网络.onnx")


@pytest.fixture
def photos(tmp_path):
    for name in ["astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "moon"]:
        (tmp_path / "照片").mkdir(exist_ok=True)
        shutil.copy(PHOTO.with_name(f"{name}.png"), tmp_path / "照片")
    return tmp_path / "照片"


def pinned(*names):
    return [f"{name}=={version(name).partition('+')[0]}" for name in names]


def add_onnxruntime(installed):
    installed.add(*pinned("onnxruntime", "onnx"), "pytest", "colorama", "pillow")


def add_pytorch(installed):
    add_onnxruntime(installed)
    # pip would take PyTorch's needs on Linux for its needs on Windows.
    installed.add(*pinned("torch"), "--no-deps")
    installed.add(*pinned("onnxscript", "transformers"), "sympy", "networkx", "jinja2", "fsspec")


def scores_of(model):
    return reference(model, {"x": ferry.preprocess(PHOTO, ferry.Model(model).recipe)})[0]


@pytest.mark.parametrize("python", ["3.11", "3.12"])
def test_it_classifies_and_simplifies(installed, model, tmp_path, python):
    script = """if True:
        import ferry, json, sys
        best = ferry.Model(sys.argv[1]).classify(sys.argv[2])[0]
        ferry.simplify(sys.argv[1], sys.argv[3])
        print(json.dumps([best.label, best.probability]))"""
    home = installed if python == installed.version else Installed(python, tmp_path)
    label, probability = json.loads(
        home.run("-c", script, model, PHOTO, tmp_path / "简.onnx").stdout
    )
    scores = scores_of(model)
    assert (label, probability) == ("abcde"[scores.argmax()], pytest.approx(scores.max(), 1e-4))
    simple = onnx.load(tmp_path / "简.onnx")
    assert "BatchNormalization" not in [node.op_type for node in simple.graph.node]
    np.testing.assert_allclose(scores_of(tmp_path / "简.onnx"), scores, atol=1e-5)
    check_notices(home.native / "share/ferry/licenses")


@pytest.mark.parametrize(
    "step", [["simplify"], ["simplify", "--opset", "17"], ["optimize"], ["optimize", "--fp16"]]
)
def test_a_step_writes_the_file_that_it_does_on_linux(cli, installed, model, tmp_path, step):
    cli(*step, model, "-o", tmp_path / "linux.onnx")
    installed.ferry(*step, model, "-o", tmp_path / "windows.onnx")
    assert (tmp_path / "windows.onnx").read_bytes() == (tmp_path / "linux.onnx").read_bytes()


def test_it_inspects_quantizes_and_verifies(cli, installed, model, photos, tmp_path):
    there, here = (run("inspect", model, "--json").stdout for run in (installed.ferry, cli))
    assert json.loads(there)["operators"] == json.loads(here)["operators"]
    installed.ferry(
        "quantize", model, "--data", photos / "*.png", "--force", "-o", tmp_path / "q.onnx"
    )
    assert "QuantizeLinear" in [node.op_type for node in onnx.load(tmp_path / "q.onnx").graph.node]
    np.testing.assert_allclose(scores_of(tmp_path / "q.onnx"), scores_of(model), atol=0.05)
    installed.ferry("verify", model, "--provider", "cpu", "--provider", "ferry", "--data", photos)
    other = tiny.save_classifier(tmp_path / "other.onnx", "y = Neg(logits)")
    installed.ferry("verify", tiny.save_classifier(tmp_path / "one.onnx"), other, status=1)


def test_a_mapped_model_with_its_weights_is_simplified_in_place(installed, model, tmp_path):
    scores = scores_of(model)
    onnx.save(onnx.load(model), model, save_as_external_data=True, size_threshold=0)
    installed.ferry("simplify", model, "-o", model)
    np.testing.assert_allclose(scores_of(model), scores, atol=1e-5)
    assert list(tmp_path.glob(".*")) == []


def test_ncnn_checks_a_conversion_in_a_child_process(installed, model, tmp_path):
    installed.add(*pinned("ncnn"), "--no-deps")
    report = json.loads(
        installed.ferry("convert", model, "--to", "ncnn", "-o", tmp_path / "网", "--json").stdout
    )
    assert report["check"]["verdict"] == "agrees"
    installed.ferry("onnx2ncnn", model, tmp_path / "a.param", tmp_path / "a.bin")
    assert (tmp_path / "a.param").read_text().startswith("7767517")


@pytest.mark.parametrize(
    "options", [[], ["--target", "windows", "--standalone"], ["--target", "windows"]]
)
def test_it_deploys_twice_into_one_folder(installed, model, photos, tmp_path, options):
    folder = tmp_path / "部署"
    for _ in range(2):
        command = ["deploy", model, "-o", folder, "--data", photos, "--seconds", 0.05, "--json"]
        report = json.loads(installed.ferry(*command, *options).stdout)
        assert not [each for each in report["warnings"] if "C++ library" in each]
    assert "\\" not in (folder / ".ferry-deploy").read_text()
    if options:
        wine(folder / "bin/ferry.exe", "self-test", "--no-timing")


def test_it_bundles_and_tests_the_bundle(installed, model, tmp_path):
    for _ in range(2):
        command = ["bundle", model, "--target", "windows", "--standalone", "-o", tmp_path / "包"]
        assert json.loads(installed.ferry(*command, "--json").stdout)["tested"]
    assert "bin/ferry.dll" in json.loads((tmp_path / "包/bundle.json").read_text())["files"]


def test_ctrl_c_removes_temporary_files(installed, model, photos, tmp_path):
    command = ["deploy", model, "-o", tmp_path / "d", "--data", photos, "--seconds", 600]
    before = temporary_files()
    program = installed.native / "bin/ferry.exe"
    with started(program, *command, env=NATIVE, stderr=subprocess.PIPE) as process:
        assert any(b"timing the candidates" in line for line in process.stderr)
        assert temporary_files() > before
        process.send_signal(signal.SIGINT)
        assert process.wait(60) != 0
    assert temporary_files() == before and not (tmp_path / "d").exists()


def test_onnxruntime_works_from_folders_that_the_code_page_cannot_name(installed, model, tmp_path):
    script = """if True:
        import ferry, json, onnxruntime, sys
        plugin = {"provider": "ferry", "provider_options": {"backend": "plugin"}}
        options = [{"provider": "cpu"}, plugin]
        found = [ferry.Model(sys.argv[1], **each).classify(sys.argv[2])[0] for each in options]
        ferry.optimize(sys.argv[1], sys.argv[3], level="extended", force=True)
        assert ferry.register()
        print(json.dumps([each.probability for each in found]))"""
    add_onnxruntime(installed)
    best = scores_of(model).max()
    (folder := tmp_path / "权重").mkdir()
    onnx.save(onnx.load(model), folder / model.name, save_as_external_data=True, size_threshold=0)
    result = installed.run("-c", script, folder / model.name, PHOTO, folder / "优.onnx")
    assert json.loads(result.stdout) == pytest.approx([best, best], 1e-4)


def test_the_real_directml_loads_and_finds_no_gpu(installed, model, tmp_path):
    env = {"PYTHONPATH": fetch(installed.version, "onnxruntime-directml", "--no-deps")}
    command = ["run", model, PHOTO, "--provider", "directml"]
    result = wine(installed.native / "bin/ferry.exe", *command, env=env, status=2)
    assert "there is no GPU 0 with DirectX 12" in result.stderr

    library = env["PYTHONPATH"] / "onnxruntime/capi/onnxruntime.dll"
    report = ferry.bundle(model, tmp_path / "b", target="windows", ort_library=library)
    assert list(env["PYTHONPATH"].glob(f"onnxruntime_directml-{report.onnxruntime}.*"))
    assert (tmp_path / "b/bin/ferry.libs/DirectML.dll").exists()


def test_the_provider_tests_pass_in_microsofts_onnxruntime(installed, request):
    add_onnxruntime(installed)
    suites = sorted((ROOT / "tests/python").glob("test_provider_*.py"))
    if request.config.getoption("--full"):
        add_pytorch(installed)
    else:
        suites = [suite for suite in suites if "import torch" not in suite.read_text()]
    # The test that is left out reads an ELF file.
    env = {"FERRY_TEST_PLUGIN": ROOT / "build/windows-tools/bin/ferry_cpu.dll", "PYTHONUTF8": "1"}
    result = installed.run(
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        "--tb=line",
        "-k",
        "not needs_no_library",
        *suites,
        env=env,
        cwd=ROOT,
    )
    print(result.stdout)


@pytest.mark.full
def test_it_exports_through_the_users_python(installed, tmp_path):
    add_pytorch(installed)
    script = "import torch\ndef make():\n    print('好')\n    return torch.nn.Conv2d(3, 4, 3)\n"
    (tmp_path / "网络.py").write_text(script)
    command = ["export", "网络.py:make", "--shape", "1,3,8,8", "-o", "卷积.onnx"]
    assert "好" in installed.ferry(*command, cwd=tmp_path).stderr
    assert [node.op_type for node in onnx.load(tmp_path / "卷积.onnx").graph.node] == ["Conv"]
