"""A comparison of nothing is no pass, and a right result is not refused."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import ferry
from ferry.onnxsim import simplify
from ncnn_helpers import layers_of
from simplify_helpers import model_of, normal, positive

PICTURE = "float[1,8,8,8] x"
WEIGHTS = {"w": normal(64, 8, 3, 3) / 8, "v": normal(8, 64, 1, 1) / 8}
LAYERS = "a = Conv(x, w); r = Relu(a); c = Conv(r, v);"
BLANKS = {
    "zero": "y = Mul(c, zero)",
    "the same": "z = Mul(c, zero); y = Exp(z)",
    "NaN": "z = Mul(c, zero); y = Div(z, z)",
}
COMMANDS = {
    "convert": [],
    "deploy": ["--seconds", 0.001],
    "optimize": ["--fp16"],
    "quantize": ["--data", "x.npy", "--target", "aarch64"],
    "prune": ["--data", "x.npy", "--speedup", 1.1, "--measure", "flops", "--curve-points", 1],
}


@pytest.fixture
def save(tmp_path):
    np.save(tmp_path / "x.npy", normal(16, 8, 8, 8))

    def write(body, name="m.onnx", inputs=PICTURE, **constants):
        onnx.save(model_of(inputs, body, **WEIGHTS, zero=0.0, **constants), tmp_path / name)
        return tmp_path / name

    return write


@pytest.mark.parametrize("state", BLANKS)
def test_verify_does_not_pass_blank_outputs(cli, save, state):
    model = save(LAYERS + BLANKS[state])
    assert f'unchecked: output "y" was {state}' in cli("verify", model, model, status=1).stdout
    assert "unchecked" in cli("verify", model, model, "--force").stdout
    assert not ferry.verify(model, model)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_step_then_writes_nothing_unless_forced(cli, save, tmp_path, command):
    arguments = [command, save(LAYERS + BLANKS["zero"]), "-o", "result", *COMMANDS[command]]
    error = cli(*arguments, status=1, cwd=tmp_path).stderr
    assert "on every input" in error and "--force" in error
    assert not list(tmp_path.glob("result*"))
    cli(*arguments, "--force", cwd=tmp_path)
    assert list(tmp_path.glob("result*"))


def test_simplify_writes_and_says_so(cli, save, tmp_path):
    model = save(LAYERS + BLANKS["zero"])
    assert "unchecked" in cli("simplify", model, "-o", tmp_path / "simple.onnx").stdout
    assert (tmp_path / "simple.onnx").exists()
    assert simplify(str(model), check_n=1)[1] is False


@pytest.mark.parametrize(("shift", "scale"), [(-100.0, 1.0), (-5000.0, 1.0), (-100.0, -1.0)])
def test_other_scales_are_tried_first(save, shift, scale):
    body = "s = Mul(x, scale); t = Add(s, shift); r = Relu(t); y = Mul(r, factor)"
    first, second = (
        save(body, f"{factor}.onnx", shift=shift, scale=scale, factor=factor)
        for factor in (1.5, -7.0)
    )
    assert ferry.verify(first, first)
    assert ferry.verify(first, second).verdict == "differs"


@pytest.mark.parametrize("bias", [-14.0, -10.0])
def test_a_detector_that_sees_nothing_in_noise_converts(save, tmp_path, bias):
    """Near 0, ONNX Runtime's Sigmoid is off by more than its value."""
    model = save(
        LAYERS + "d = Div(c, fifty); s = Add(d, bias); y = Sigmoid(s)", bias=bias, fifty=50.0
    )
    assert ferry.convert(model, tmp_path / "net").checked


def test_an_output_of_maps_is_left_out_by_name(cli, tmp_path):
    model = model_of("float[n,16] x", "s = MatMul(x, w); y = Softmax(s)", w=normal(16, 3))
    classes = {"domain": "ai.onnx.ml", "classlabels_int64s": [0, 1, 2]}
    model.graph.node.append(helper.make_node("ZipMap", ["y"], ["chances"], **classes))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    row = helper.make_map_type_proto(TensorProto.INT64, helper.make_tensor_type_proto(1, []))
    model.graph.output.append(
        helper.make_value_info("chances", helper.make_sequence_type_proto(row))
    )
    onnx.save(model, tmp_path / "m.onnx")
    report = json.loads(cli("verify", "m.onnx", "m.onnx", "--json", cwd=tmp_path).stdout)
    assert report["verdict"] == "agrees" and '"chances"' in report["notes"][0]
    cli("deploy", "m.onnx", "-o", "out", "--seconds", 0.001, cwd=tmp_path)


def test_layers_that_overflow_16_bits_stay_float32_on_a_phone(save, tmp_path):
    report = ferry.convert(save(LAYERS + "y = Tanh(c)"), tmp_path / "plain")
    assert report.phone_check["verdict"] == "agrees" and report.float32_layers == []
    assert report.allows_fp16_arithmetic and "31=" not in str(layers_of(report))

    # It passes, but with no room for sums in 16 bits.
    report = ferry.convert(save(LAYERS + "s = Mul(c, k); y = Sin(s)", k=4.0), tmp_path / "near")
    assert not report.allows_fp16_arithmetic and report.float32_layers == []
    assert all(line[-1] == "31=1" for line in layers_of(report)[1:])

    body = LAYERS + "[up] u = Conv(c, huge); t = Abs(u); [down] d = Conv(t, tiny); y = Sin(d)"
    model = save(body, huge=normal(8, 8, 1, 1) * 1e5, tiny=positive(8, 8, 1, 1) * 1e-7)
    report = ferry.convert(model, tmp_path / "wide")
    lines = layers_of(report)
    masked = [line for line in lines if line[-1] == "31=23"]
    assert report.phone_check["verdict"] == "agrees"
    assert [line[1] for line in masked] == report.float32_layers
    assert {"up", "down"} <= set(report.float32_layers) and len(masked) < 5
    # On ARM, ncnn would hand such a layer a 16-bit blob as it is.
    wide = {line[5] for line in lines if line in masked or line[0] == "DeepCopy"}
    assert all(line[4] in wide for line in masked)
