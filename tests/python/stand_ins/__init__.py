"""A made-up machine, with stand-ins for NVIDIA's libraries and for ONNX Runtime's GPU build."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
BUILD = HERE.parents[2] / "build"
TOOLS = f"{sys.prefix}/bin/{os.uname().machine}-conda-linux-gnu-"
CUDA_13 = ["libcublasLt.so.13", "libcublas.so.13", "libcudart.so.13", "libcuda.so.1"]
TENSORRT = ["libnvinfer.so.10", "libnvonnxparser.so.10", "libcudnn.so.9"]

_compiled = tempfile.TemporaryDirectory()


@functools.cache
def compiled(soname, source="nvidia.c", needs=(), **macros):
    path = Path(tempfile.mkdtemp(dir=_compiled.name)) / soname
    command = [
        TOOLS + "gcc",
        "-shared",
        "-fPIC",
        f"-Wl,-soname,{soname}",
        "-o",
        path,
        HERE / source,
    ]
    command += [f"-I{sys.prefix}/include/onnxruntime/core/session", "-ldl", "-Wl,--no-as-needed"]
    command += [f"-D{name.upper()}={json.dumps(value)}" for name, value in macros.items()]
    subprocess.run([*command, *map(compiled, needs)], check=True)
    return path


def library_from(code):
    """For LD_PRELOAD."""
    source = Path(tempfile.mkdtemp(dir=_compiled.name)) / "preloaded.c"
    source.write_text(code)
    return str(compiled("preloaded.so", source))


class Machine:
    """Has nothing but a Python environment at first. ferry sees nothing of the real one."""

    def __init__(self, root):
        self.root = root
        self.system = root / "usr" / "lib"
        self.packages = root / "my env" / "lib" / "python3.11" / "site-packages"
        self.python = root / "my env" / "bin" / "python3"
        self.packages.mkdir(parents=True)
        self.python.parent.mkdir()
        self.python.symlink_to(sys.executable)
        self.env = {
            "PATH": str(root / "usr" / "bin"),
            "HOME": str(root / "home"),
            "FERRY_SYSROOT": str(root),
            "FERRY_PYTHON": str(self.python),
            "ORT_DISABLE_TELEMETRY": "1",
            "CALLS": str(root / "calls.tsv"),
        }

    def write(self, path, text=""):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def library(self, folder, soname, **settings):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(compiled(soname, **settings), self.root / folder))

    def gpu(self, cuda=13000, release="580.65.06", capability=86, gpus=1, error=0, memory=8 << 30):
        self.write("dev/nvidiactl")
        self.library(self.system, "libnvidia-ml.so.1", release=release, gpus=gpus)
        settings = {"capability": capability, "gpus": gpus, "error": error, "memory": memory}
        return self.library(self.system, "libcuda.so.1", driver=cuda, **settings)

    def cuda(self, version=13000, folder=None, **settings):
        major = version // 1000
        folder = folder or self.packages / "nvidia" / f"cu{major}" / "lib"
        self.library(folder, f"libcublasLt.so.{major}")
        self.library(folder, f"libcublas.so.{major}", needs=(f"libcublasLt.so.{major}",))
        return self.library(folder, f"libcudart.so.{major}", runtime=version, **settings)

    def cudnn(self, version=91900, for_cuda=13000, folder=None, **settings):
        folder = folder or self.packages / "nvidia" / "cudnn" / "lib"
        soname = f"libcudnn.so.{str(version)[0]}"
        return self.library(folder, soname, cudnn=version, for_cuda=for_cuda, **settings)

    def tensorrt(self, version=101401):
        folder = self.packages / "tensorrt_libs"
        self.library(folder, "libnvonnxparser.so.10")
        return self.library(folder, "libnvinfer.so.10", tensorrt=version)

    def onnxruntime_gpu(self, version="1.30.0", others=()):
        folder = self.packages / "onnxruntime" / "capi"
        self.write(self.packages / f"onnxruntime_gpu-{version}.dist-info" / "METADATA")
        needs = {"cuda": CUDA_13, "tensorrt": CUDA_13 + TENSORRT} | dict.fromkeys(others, ())
        for name, libraries in needs.items():
            self.library(folder, f"libonnxruntime_providers_{name}.so", needs=tuple(libraries))
        real = {"real": f"{BUILD}/lib/ferry/libonnxruntime.so"}
        real["plugin"] = f"{BUILD}/lib/libferry_cpu.so"
        return self.library(
            folder, f"libonnxruntime.so.{version}", source="onnxruntime.c", version=version, **real
        )

    def complete(self):
        """Everything that the cuda provider needs."""
        self.gpu()
        self.cuda()
        self.cudnn()
        self.onnxruntime_gpu()
        return self

    def start(self, *command, status=0, **env):
        Path(self.env["CALLS"]).write_text("")
        result = subprocess.run(
            list(map(str, command)),
            capture_output=True,
            text=True,
            env=self.env | env,
            cwd=self.root,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def ferry(self, *arguments, **settings):
        return self.start(BUILD / "bin" / "ferry", *arguments, **settings)

    def doctor(self, *arguments, **settings):
        return json.loads(self.ferry("doctor", *arguments, "--json", **settings).stdout)

    def calls(self, kind):
        """What the stand-in for ONNX Runtime noted during the last command, as pairs."""
        rows = (line.split("\t") for line in Path(self.env["CALLS"]).read_text().splitlines())
        return [(key, value) for call, key, value in rows if call == kind]
