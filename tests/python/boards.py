"""The machine that `--target` names, and a model for it. ARM runs under qemu."""

import os
import sys
from pathlib import Path

import pytest
import skimage

import ferry
from bundle_support import run

ROOT = Path(__file__).parents[2]
PHOTO = Path(skimage.data_dir) / "rocket.jpg"


class Board:
    """Runs a program with the toolchain's glibc, and none of this machine's libraries."""

    def __init__(self, target):
        self.target = target
        home = Path(os.environ["FERRY_TOOLCHAIN"] if target == "aarch64" else sys.prefix)
        self.tools = home / "bin"
        self.sysroot = home / f"{target}-conda-linux-gnu" / "sysroot"

    def tool(self, name):
        if self.target == "armv7":
            return f"arm-linux-gnueabihf-{name}"
        return self.tools / f"{self.target}-conda-linux-gnu-{name}"

    def run(self, *command, core="cortex-a72", sysroot=None, variable="LC_ALL=C", **options):
        libraries = self.sysroot / "lib64"
        loader = [libraries / "ld-2.28.so", "--inhibit-cache", "--library-path", libraries]
        launcher = ["env", variable, *loader]
        if self.target == "aarch64":
            qemu = self.tools / "qemu-execve-aarch64"
            launcher = [qemu, "-cpu", core, "-L", sysroot or self.sysroot, "-E", variable]
        if self.target == "armv7":
            launcher = ["qemu-arm", "-cpu", "cortex-a7", "-L", "/usr/arm-linux-gnueabihf"]
        return run(*launcher, *command, **options)


@pytest.fixture(scope="module")
def board(request):
    return Board(request.config.getoption("--target"))


@pytest.fixture(scope="module")
def squeezenet(request, tmp_path_factory):
    """The model, and PyTorch's probabilities for the photo."""
    import torch
    import torchvision
    from PIL import Image
    from torchvision import transforms

    size = 224 if request.config.getoption("--full") else 64
    torch.manual_seed(0)
    net = torchvision.models.squeezenet1_1(num_classes=20).eval()
    steps = [transforms.Resize(size + 8), transforms.CenterCrop(size), transforms.ToTensor()]
    transform = transforms.Compose([*steps, transforms.Normalize([0.5] * 3, [0.05] * 3)])
    path = tmp_path_factory.mktemp("export") / "squeezenet.onnx"
    ferry.export(net, torch.rand(1, 3, size, size), path, transform=transform, task="classify")
    with torch.no_grad():
        return path, net(transform(Image.open(PHOTO))[None]).softmax(1)[0].numpy()
