"""The wheel and `pip install git+...`, in environments that know nothing of ours."""

import os
import shutil
import sys
import tarfile
import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest
import skimage

import tiny_models as tiny
from installs import BARE, ENVIRONMENT, ROOT, on_oldest_glibc, run, run_paths, shared_symbols, tool
from text_models import save_text_model

pytestmark = pytest.mark.full

PHOTO = Path(skimage.data_dir) / "rocket.jpg"
FOR_PIP = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

# Each step uses its library, and the last ones go through ferry's exceptions and C++ streams.
NEIGHBOURS = """if True:
    import importlib, io, os, sys
    model, photo, flags, *order = sys.argv[1:]
    sys.setdlopenflags(os.RTLD_NOW | getattr(os, flags))
    modules = {name.partition(".")[0]: importlib.import_module(name) for name in order}
    import numpy as np, ferry, onnx, onnxruntime, cv2, PIL.Image
    assert "site-packages" in ferry.__file__
    pixels = ferry.read_image(photo)
    assert (pixels == np.asarray(PIL.Image.open(photo))).all()
    assert (pixels == cv2.imread(photo)[..., ::-1]).all()
    ferry.simplify(model, model + ".small")
    onnx.checker.check_model(onnx.load(model + ".small"), full_check=True)
    ferry.register()
    inputs = {"x": np.random.default_rng(0).random((1, 8, 12, 12), np.float32)}
    [expected] = onnxruntime.InferenceSession(model).run(None, inputs)
    theirs = onnxruntime.InferenceSession(model, providers=["FerryCpuExecutionProvider"])
    for result in theirs.run(None, inputs)[0], ferry.Model(model).run(inputs)["y"]:
        np.testing.assert_allclose(result, expected, atol=1e-3)
    for fails, error in [
        (lambda: ferry.simplify(photo, model + ".small"), ferry.Error),
        (lambda: onnx.parser.parse_model("<"), onnx.parser.ParseError),
        (lambda: cv2.resize(pixels, (0, 0)), cv2.error),
    ]:
        try:
            fails()
        except error:
            continue
        sys.exit("no error")
    if torch := modules.get("torch"):
        assert ferry.export(torch.nn.Linear(3, 2), torch.ones(1, 3), model + ".net").check.checked
"""


def make_venv(folder, *packages):
    """Of the system's Python if that is of our version, since conda's finds conda's libraries."""
    name = "python{}.{}".format(*sys.version_info)
    python = shutil.which(name, path=BARE["PATH"]) or sys.executable
    run(python, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    run(*pip, "install", "--no-compile", *packages, env=FOR_PIP)
    return folder


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """`./dev wheel` has auditwheel check it."""
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "dev", "wheel", folder, env=os.environ)
    [path] = folder.glob("onnx_ferry-*-manylinux_2_28_x86_64.whl")
    return path


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    return make_venv(tmp_path_factory.mktemp("a venv"), wheel)


def assert_works(venv, cli, folder):
    ferry, python = venv / "bin" / "ferry", venv / "bin" / "python"
    model = tiny.save_classifier(folder / "m.onnx")
    assert run(ferry, "--version").startswith(cli("--version").stdout.splitlines()[0])
    assert run(ferry, "run", model, PHOTO, "--provider", "ferry") == cli("run", model, PHOTO).stdout
    assert "agrees" in run(ferry, "simplify", model, "-o", folder / "small.onnx")
    code = "import sys, ferry; print(ferry.Model(sys.argv[1]).classify(sys.argv[2])[0].label)"
    assert run(python, "-c", code, folder / "small.onnx", PHOTO) == "blue\n"
    error = run(ferry, "export", "timm:resnet18", "-o", folder / "net.onnx", status=2)
    assert "needs torch, which is not installed" in error and f"{venv}/bin/python" in error


def test_a_bare_venv_classifies_and_simplifies(venv, cli, tmp_path):
    assert_works(venv, cli, tmp_path)


def test_its_example_builds_with_the_runtime_that_it_carries(venv, tmp_path):
    model, out = tiny.save_classifier(tmp_path / "m.onnx"), tmp_path / "out"
    run(venv / "bin/ferry", "deploy", model, "-o", out, "--seconds", 0.01)
    env = {"PATH": f"{ENVIRONMENT}/bin:{BARE['PATH']}", "CXX": str(tool("g++"))}
    run("cmake", "-G", "Ninja", "-B", "build", env=env, cwd=out)
    run("cmake", "--build", "build", env=env, cwd=out)
    assert "blue" in run(out / "build" / "example", PHOTO)


@pytest.mark.parametrize("flags", [[], ["--standalone"]])
def test_it_bundles_a_text_model_for_this_machine(venv, tmp_path, flags):
    model = save_text_model(tmp_path / "m.onnx", "classify", labels=tiny.COLOURS)
    run(venv / "bin/ferry", "bundle", model, "--target", "x86_64", *flags, "-o", tmp_path / "out")
    said = run(
        tmp_path / "out/bin/ferry", "run", tmp_path / "out", "--text", "the BLUE", "--top", 1
    )
    assert said.split()[-1] == "blue"


def test_it_needs_only_glibc_2_28(venv, tmp_path):
    [package] = venv.glob("lib/*/site-packages/ferry")
    assert all(entry.startswith("$ORIGIN") for entry in run_paths(package))
    assert shared_symbols(package / "_native" / "lib" / "ferry") == set()
    # ONNX Runtime takes the system's libstdc++, and all take its libgcc_s.
    loader, option, folders, ferry = on_oldest_glibc(package / "_native" / "bin" / "ferry")
    command = [loader, option, f"{folders}:{ENVIRONMENT}/lib", ferry]
    assert "blue" in run(*command, "run", tiny.save_classifier(tmp_path / "m.onnx"), PHOTO)


def test_what_it_holds_and_asks_for(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = message_from_bytes(archive.read(next(n for n in names if "/METADATA" in n)))
    tops = {name.partition("/")[0] for name in names if "dist-info" not in name}
    assert tops == {"ferry", "_ferry_command.py"}
    assert {"ferry/py.typed", "ferry/_core.pyi", "ferry/_native/lib/libferry_cpu.so"} <= set(names)
    assert "ferry/_native/share/ferry/licenses/onnxruntime/LICENSE" in names
    assert sorted(metadata.get_all("Provides-Extra")) == ["export", "ncnn", "ray", "webgpu"]
    needs = metadata.get_all("Requires-Dist")
    assert [each for each in needs if "extra" not in each or "onnxruntime>" in each] == ["numpy"]


def test_a_users_type_checker_sees_its_types(venv, tmp_path):
    (tmp_path / "use.py").write_text('import ferry\nreveal_type(ferry.Model("m").classify("a")[0])')
    command = [sys.executable, "-m", "mypy", "--strict", "--python-executable", venv / "bin/python"]
    assert ".Prediction" in run(*command, "use.py", cwd=tmp_path)


def assert_gets_along(python, order, flags, folder, env=BARE):
    model = tiny.save_convolution(folder / "m.onnx")
    run(python, "-c", NEIGHBOURS, model, PHOTO, flags, *order.split(), env=env)


@pytest.fixture(scope="module")
def crowded(wheel, tmp_path_factory):
    packages = ["onnxruntime", "onnx", "pillow", "opencv-python-headless"]
    return make_venv(tmp_path_factory.mktemp("crowded"), wheel, *packages)


@pytest.mark.parametrize(
    "order", ["ferry onnxruntime onnx PIL.Image cv2", "cv2 PIL.Image onnx onnxruntime ferry"]
)
def test_beside_other_wheels(crowded, order, tmp_path):
    assert_gets_along(crowded / "bin" / "python", order, "RTLD_LOCAL", tmp_path)


@pytest.mark.parametrize("order", ["ferry torch onnx", "onnx torch ferry"])
def test_beside_pytorch_and_the_originals_of_its_libraries(venv, order, tmp_path):
    """conda's packages load the very libjpeg, protobuf and libstdc++ that the wheel copied."""
    [package] = venv.glob("lib/*/site-packages/ferry")
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "ferry").symlink_to(package)
    env = {**BARE, "PYTHONPATH": str(tmp_path / "site-packages")}
    assert_gets_along(sys.executable, order, "RTLD_GLOBAL", tmp_path, env)


def test_from_git(cli, tmp_path):
    """What is committed, built with ./dev's toolchain and so from its compiler cache."""
    assert_works(make_venv(tmp_path / "venv", f"git+{ROOT.as_uri()}"), cli, tmp_path)


def test_the_source_archive_has_every_tracked_file(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=ROOT)
    with tarfile.open(next(tmp_path.iterdir())) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert set(run("git", "ls-files", cwd=ROOT, env=os.environ).splitlines()) <= names
    assert not any(name.startswith(("build/", ".environment/")) for name in names)
