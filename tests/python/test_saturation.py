"""ferry on a CPU without VNNI, where ONNX Runtime adds pairs of 8-bit products in 16 bits.

Valgrind presents such a CPU on any x86-64 machine.
"""

import json
import platform
import subprocess

import numpy as np
import onnx
import pytest

from serving import FERRY
from simplify_helpers import model_of

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 saturates"),
]

X = np.full((4, 32), 254, np.uint8)
CONSTANTS = {"one": 1.0, "step": 32.0 * 127, "z": np.uint8(0), "wz": np.int8(0)}
PRODUCTS = {
    "MatMulInteger": ("y = MatMulInteger(x, w, z, wz)", 254 * 127 * 32),
    "QLinearMatMul": ("y = QLinearMatMul(x, one, z, w, one, wz, step, z)", 254),
    "QDQ": (
        """a = DequantizeLinear(x, one, z); b = DequantizeLinear(w, one, wz); c = MatMul(a, b)
        y = QuantizeLinear(c, step, z)""",
        254,
    ),
}


def without_vnni(folder, *command, status=0):
    command = ["valgrind", "--tool=none", "--quiet", *command]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


def save(folder, name, opset=17, level="all"):
    model = model_of(
        "uint8[4,32] x",
        PRODUCTS[name][0],
        opset=opset,
        w=np.full((32, 16), 127, np.int8),
        **CONSTANTS,
    )
    limits = json.dumps({"version": 1, "optimization": level})
    onnx.helper.set_model_props(model, {"ferry.limits": limits})
    onnx.save(model, folder / "m.onnx")
    np.save(folder / "x.npy", X)


def test_stock_onnx_runtime_does_saturate_there(tmp_path):
    save(tmp_path, "MatMulInteger")
    code = """import numpy, onnxruntime
print(onnxruntime.InferenceSession("m.onnx").run(None, {"x": numpy.load("x.npy")})[0].max())"""
    assert int(without_vnni(tmp_path, "python", "-c", code).stdout) == 16 * 32767


@pytest.mark.parametrize("name", PRODUCTS)
@pytest.mark.parametrize(("opset", "level"), [(17, "all"), (21, "all"), (17, "none")])
def test_ferry_does_not(tmp_path, name, opset, level):
    save(tmp_path, name, opset, level)
    options = ["--provider", "cpu", "--threads", "1", "--save", "out"]
    assert without_vnni(tmp_path, FERRY, "run", "m.onnx", "x.npy", *options).stderr == ""
    assert (np.load(tmp_path / "out" / "x.npy") == PRODUCTS[name][1]).all()
