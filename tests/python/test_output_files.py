"""No command loses a file: not its inputs, not on a full disk, and not when it is killed."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import ferry
from export_helpers import export, small_cnn
from serving import FERRY, wait_until
from simplify_helpers import model_of, normal
from stand_ins import library_from

X = normal(1, 8, 8, 8)
LOSSY = [
    ["quantize", "--target", "aarch64"],
    ["optimize", "--fp16"],
    ["prune", "--speedup", 1.1, "--measure", "flops", "--curve-points", 1],
]


def network():
    body = "a = Conv(x, w); s = Mul(a, two); r = Relu(s); y = Conv(r, v)"
    return model_of("float[1,8,8,8] x", body, w=normal(64, 8, 3, 3), v=normal(8, 64, 1, 1), two=2.0)


def answer(path):
    return onnxruntime.InferenceSession(path).run(None, {"x": X})[0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(network(), "m.onnx")
    np.save("x.npy", normal(16, 8, 8, 8))
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(cli, folder, *arguments):
    before = contents(folder)
    error = cli(*arguments, status=2).stderr
    assert contents(folder) == before
    return error


@pytest.mark.parametrize("command", [*LOSSY, ["simplify"], ["optimize"]], ids=str)
def test_an_output_replaces_neither_data_nor_weights_under_any_name(cli, folder, command):
    onnx.save(network(), "split.onnx", save_as_external_data=True, location="out.onnx.data")
    (folder / "link").symlink_to("x.npy")
    os.link("x.npy", "twin")
    for output in ("x.npy", "link", "twin", "out.onnx.data", "out.onnx"):
        error = assert_refused(cli, folder, *command, "split.onnx", "--data", "x.npy", "-o", output)
        assert "name another" in error


@pytest.mark.parametrize("command", LOSSY, ids=str)
def test_a_lossy_step_does_not_work_in_place(cli, folder, command):
    assert "is the model" in assert_refused(
        cli, folder, *command, "m.onnx", "--data", "x.npy", "-o", "./m.onnx"
    )


def test_convert_spares_weights_that_are_named_as_its_bin(cli, folder):
    onnx.save(network(), "m.onnx", save_as_external_data=True, location="m.bin")
    assert "m.bin" in assert_refused(cli, folder, "convert", "m.onnx")


def test_export_spares_weights_that_only_the_models_code_loads(cli, folder):
    torch.save(small_cnn().state_dict(), "best.pth")
    before = contents(folder)
    with pytest.raises(ferry.Error, match="holds PyTorch weights"):
        export(small_cnn(), torch.randn(1, 3, 8, 8), "best.pth")
    with pytest.raises(ferry.Error, match="name another"):
        export(small_cnn(), torch.randn(1, 3, 8, 8), "x.npy", data=folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    "write",
    [
        lambda path: ferry.simplify("m.onnx", path),
        lambda path: ferry.optimize("m.onnx", path),
        lambda path: export(small_cnn(), torch.randn(1, 3, 8, 8), path),
    ],
    ids=["simplify", "optimize", "export"],
)
def test_links_and_modes_are_kept(folder, write):
    (folder / "v1.onnx").write_text("old")
    (folder / "v1.onnx").chmod(0o600)
    (folder / "current.onnx").symlink_to("v1.onnx")
    write("current.onnx")
    assert (folder / "current.onnx").is_symlink() and onnx.load("v1.onnx").graph.node
    assert (folder / "v1.onnx").stat().st_mode & 0o777 == 0o600


KILLER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
int rename(const char* from, const char* to) {
  static int count;
  if (++count == atoi(getenv("KILL_AT"))) raise(SIGKILL);
  return ((int (*)(const char*, const char*))dlsym(RTLD_NEXT, "rename"))(from, to);
}
"""


def test_a_kill_between_any_two_renames_leaves_a_whole_model(folder):
    killer = library_from(KILLER)
    expected, statuses = answer("m.onnx"), []
    while 0 not in statuses:
        model = folder / str(len(statuses)) / "m.onnx"
        model.parent.mkdir()
        onnx.save(network(), model, save_as_external_data=True, location="m.onnx.data")
        env = os.environ | {"LD_PRELOAD": killer, "KILL_AT": str(len(statuses) + 1)}
        statuses.append(subprocess.run([FERRY, "simplify", model, "-o", model], env=env).returncode)
        np.testing.assert_allclose(answer(model), expected, atol=1e-3)
    assert len(statuses) > 2 and set(statuses) == {-signal.SIGKILL, 0}


def on_a_full_disk(*arguments, room=1000, **options):
    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([FERRY, *arguments], preexec_fn=fill, restore_signals=False, **options)


@pytest.mark.parametrize("command", ["simplify", "convert", "deploy"])
def test_a_full_disk_is_reported_as_that_and_leaves_what_was_there(folder, command):
    before = contents(folder)
    result = on_a_full_disk(command, "m.onnx", "-o", "m.onnx" if command == "simplify" else "out")
    assert result.returncode == 1 and "File too large" in result.stderr
    assert not {"differs", "skipped", "unchecked"} & set(result.stdout.split())
    assert contents(folder) == before


def test_a_full_disk_is_not_put_down_to_an_exporter(folder):
    (folder / "net.py").write_text("import torch\nnet = torch.nn.Linear(512, 512)\n")
    result = on_a_full_disk(
        "export", "net.py:net", "--shape", "n,512", "-o", "n.onnx", room=1 << 19
    )
    assert result.returncode == 1 and "no exporter" not in result.stderr
    assert "File too large" in result.stderr


@pytest.mark.parametrize(
    "command",
    [["inspect"], ["verify"], ["run", "x.npy"], ["bench", "--runs=1"], ["simplify", "-os.onnx"]],
    ids=str,
)
def test_a_report_that_cannot_be_written_is_an_error(command):
    with Path("/dev/full").open("w") as full:
        arguments = [FERRY, command[0], "m.onnx", *command[1:], "--json"]
        result = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode != 0 and "No space left" in result.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("command", ["deploy", "export"])
def test_an_interrupt_leaves_no_temporary_file(folder, command, stop):
    (folder / "tmp").mkdir()
    (folder / "net.py").write_text("import time\ndef net(): time.sleep(600)\n")
    before = contents(folder)
    source = ["m.onnx", "--seconds", "600"] if command == "deploy" else ["net.py:net"]
    with subprocess.Popen(
        [FERRY, command, *source, "-o", "out"],
        env=os.environ | {"TMPDIR": str(folder / "tmp")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: list(folder.glob("tmp/ferry*" + "/**/*.onnx" * (command == "deploy"))))
        process.send_signal(stop)
        assert process.wait() == -stop
    wait_until(lambda: not list(folder.glob("tmp/ferry*")))
    assert contents(folder) == before
