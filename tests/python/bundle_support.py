"""What the tests of bundles share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort

import tiny_models as tiny

COMPILER = Path(sys.prefix) / "bin" / f"{os.uname().machine}-conda-linux-gnu-g++"
RECIPE = {"version": 1, "resize": {"rule": "stretch", "width": 16, "height": 16}}


def save_network(path, recipe=RECIPE | {"labels": list("abcde")}):
    """A classifier that the optimizer changes, and whose first layers ferry's kernels take."""
    random = np.random.default_rng(0)
    shapes = {"w": (16, 3, 3, 3), "v": (16, 16, 3, 3), "scale": 16, "shift": 16, "dense": (16, 5)}
    weights = {
        name: random.standard_normal(shape, np.float32) / 4 for name, shape in shapes.items()
    }
    graph = """(float[n,3,16,16] x) => (float[n,5] y) {
        a = Conv<pads = [1,1,1,1]>(x, w)
        b = BatchNormalization(a, scale, shift, shift, variance)
        c = Relu(b)
        d = Conv(c, v)
        e = Relu(d)
        f = GlobalAveragePool(e)
        g = Flatten(f)
        logits = MatMul(g, dense)
        y = Softmax(logits)
    }"""
    return tiny.save(path, graph, recipe, variance=np.ones(16, np.float32), **weights)


def reference(model, inputs):
    """The first output, from PyPI's ONNX Runtime with its optimizer off."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model, options).run(None, dict(inputs))[0]


def run(*command, status=0, env=None, cwd="/"):
    """With nothing of ferry's environment."""
    bare = {"PATH": "/usr/bin:/bin", **(env or {})}
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, env=bare, cwd=cwd)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def compile_library(path, source, *flags):
    path.parent.mkdir(exist_ok=True)
    command = [COMPILER, "-shared", "-fPIC", "-xc++", "-", "-xnone", "-o", path, *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def check_notices(folder):
    """What GCC's and libjpeg's licences ask of whoever passes their code on."""
    readme = (folder / "README.txt").read_text()
    assert "based in part on the work of the Independent JPEG Group" in readme
    assert "gcc.gnu.org" in readme
    assert "GCC RUNTIME LIBRARY" in (folder / "libstdcxx/RUNTIME.LIBRARY.EXCEPTION").read_text()
    assert "Version 3, 29 June 2007" in (folder / "libstdcxx/COPYING3").read_text()
