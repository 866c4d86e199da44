"""`ferry export`, and the bridge that carries it to Python."""

import json
import os
import signal
import subprocess
import sys

import pytest
import torch
import torchvision

from export_helpers import assert_computes, metadata

TRAIN = """
import argparse, os
from torchvision import transforms

print("loading the data set")
os.system("echo from a shell")
arguments = argparse.ArgumentParser().parse_args()
val_transform = transforms.Compose(
    [transforms.Resize(40), transforms.CenterCrop(32), transforms.ToTensor()]
)

if __name__ == "__main__":
    raise SystemExit("training began")
"""

WRONG = """
import torch

class Net(torch.nn.Module):
    def forward(self, x):
        return x + (2 if torch.onnx.is_in_onnx_export() else 1)
"""


def test_a_fine_tuned_checkpoint(cli, tmp_path):
    torch.manual_seed(0)
    net = torchvision.models.resnet18(num_classes=2).eval()
    torch.save({"state_dict": torch.nn.DataParallel(net).state_dict()}, tmp_path / "best.pth")
    (tmp_path / "classes.txt").write_text("ant\nbée\n")
    (tmp_path / "train.py").write_text(TRAIN)
    (tmp_path / "onnx.py").write_text("raise SystemExit('hid the real onnx')")
    name = os.fsdecode("né $t".encode() + b"\xff.onnx")
    flags = "--checkpoint best.pth --labels classes.txt --transform train.py:val_transform --json"
    flags += " --task classify"
    more = "--opset 13 --input-names image --output-names scores --shape image:n,3,32,32"
    result = cli(
        *("export", "torchvision:resnet18", "-o", name, *flags.split(), *more.split()),
        cwd=tmp_path,
        env={"PYTHONPATH": "", "PATH": "/usr/bin:/bin"},
    )
    report = json.loads(result.stdout)
    assert sorted(result.stderr.splitlines()) == ["from a shell", "loading the data set"]
    assert report["output"] == "né $t\ufffd.onnx" and report["opset"] == 13
    assert report["inputs"] == [{"name": "image", "type": "float32", "shape": ["n", 3, 32, 32]}]
    assert report["outputs"] == [{"name": "scores", "type": "float32", "shape": ["n", 2]}]
    assert report["check"]["checked"] and report["recipe"]["checked"]
    out = (tmp_path / name).rename(tmp_path / "net.onnx")
    assert metadata(out)["ferry.recipe"]["labels"] == ["ant", "bée"]
    assert_computes(out, net, torch.randn(4, 3, 32, 32))


def test_a_failed_check_exits_1_and_writes_nothing(cli, tmp_path):
    (tmp_path / "net.py").write_text(WRONG)
    result = cli("export", "net.py:Net", "--shape", "x:n,4", "-o", "a.onnx", cwd=tmp_path, status=1)
    assert result.stdout == "" and result.stderr.startswith("ferry: error: net.py:Net: no exporter")
    assert list(tmp_path.iterdir()) == [tmp_path / "net.py"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o absent/a.onnx", "there is no folder absent"),
        ("-o .", "is not a file"),
        ("-o a.onnx --opset 9", "--opset"),
        ("-o a.onnx --shape 1,,3", "neither a size nor a word"),
        ("-o a.onnx --checkpoint absent.pth", "absent.pth: no such file"),
    ],
)
def test_wrong_usage_exits_2(cli, tmp_path, arguments, message):
    result = cli("export", "timm:resnet18", *arguments.split(), cwd=tmp_path, status=2)
    assert message in result.stderr


def test_importing_ferry_does_not_import_torch():
    code = "import sys, ferry; ferry.export; assert not {'torch', 'onnx'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def with_torch(tmp_path, code):
    """An environment in which importing torch runs this code, and so takes no time."""
    (tmp_path / "torch.py").write_text(code)
    return {"PYTHONPATH": str(tmp_path)}


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("raise ModuleNotFoundError(name='torch')", 2, "-m pip install torch"),
        ("import os; os.kill(os.getpid(), 9)", 1, "memory ran out"),
        ("import signal; signal.raise_signal(signal.SIGUSR1)", 1, "killed by signal 10"),
        ("raise KeyboardInterrupt", 1, "was interrupted"),
        ("import os; os._exit(7)", 1, "exited with status 7"),
        ("raise KeyError('odd')", 1, "KeyError: 'odd'"),
    ],
)
def test_reports_how_python_ended(cli, tmp_path, code, status, message):
    env = with_torch(tmp_path, code)
    result = cli("export", "timm:resnet18", "-o", tmp_path / "a.onnx", env=env, status=status)
    assert message in result.stderr and len(result.stderr.splitlines()) == 1


def test_names_an_interpreter_that_is_not_there(cli, tmp_path):
    env = {"FERRY_PYTHON": str(tmp_path / "python")}
    result = cli("export", "timm:resnet18", "-o", tmp_path / "a.onnx", env=env, status=2)
    assert f"{tmp_path}/python: cannot be started" in result.stderr
    assert "FERRY_PYTHON" in result.stderr


def test_python_cleans_up_and_stops_when_the_command_is_killed(build, tmp_path):
    code = "import time\ntry:\n print('waiting', flush=True); time.sleep(50)\nfinally:\n"
    env = with_torch(tmp_path, code + " print('cleaned up', flush=True)")
    command = [build / "bin" / "ferry", "export", "timm:resnet18", "-o", tmp_path / "a.onnx"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | env) as run:
        assert run.stderr.readline() == "waiting\n"
        run.send_signal(signal.SIGKILL)
        assert run.communicate(timeout=30)[1] == "cleaned up\n"
