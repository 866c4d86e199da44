"""Kinds of fault that users have reported against other simplifiers. See each expect.txt."""

import json
from pathlib import Path

import onnx
import pytest
from onnx import numpy_helper

from simplify_helpers import assert_same, ops, run, shape_of

CASES = Path(__file__).parents[1] / "data" / "simplify"


def arrays(folder, kind):
    return [numpy_helper.to_array(onnx.load_tensor(f)) for f in sorted(folder.glob(f"{kind}_*"))]


def weight_behind(model, node, index):
    name = node.input[index]
    return next(tensor for tensor in model.graph.initializer if tensor.name == name)


def cast_round_trip(before, after):
    assert ops(after) == ops(before)


def custom_op(before, after):
    assert ops(after) == "Conv WarpPlugin Sharpen"
    _, old_warp, _, old_sharpen = before.graph.node
    _, warp, sharpen = after.graph.node
    assert (warp.attribute, sharpen.attribute) == (old_warp.attribute, old_sharpen.attribute)
    assert weight_behind(after, warp, 1) == weight_behind(before, old_warp, 1)
    assert (sharpen.domain, sharpen.input) == ("org.example", warp.output)
    assert after.opset_import == before.opset_import


def dynamic_dims(before, after):
    assert shape_of(after.graph.input[0]) == ["batch", 3, "height", "width"]
    assert shape_of(after.graph.output[0]) == ["batch", 4, "height", "width"]
    assert len(after.graph.node) <= 5


def local_functions(before, after):
    assert ops(after) == "Conv Sigmoid Mul Add"


def matmul_wide_bias(before, after):
    assert ops(after) == "MatMul Add"


def metadata_kept(before, after):
    for field in ("metadata_props", "model_version", "domain", "doc_string"):
        assert getattr(after, field) == getattr(before, field)
    for field in ("doc_string", "input", "output"):
        assert getattr(after.graph, field) == getattr(before.graph, field)


def output_names(before, after):
    assert sorted(ops(after).split()) == ["Conv", "Identity", "Identity", "Relu"]


def pad_maxpool(before, after):
    assert ops(after) == "Pad MaxPool"


def qdq_weights_kept(before, after):
    assert ops(after) == ops(before)
    assert weight_behind(after, after.graph.node[2], 0).data_type == onnx.TensorProto.INT8


def random_ops(before, after):
    assert ops(after) == ops(before)


def reshape_zero_copy(before, after):
    assert ops(after) == "Reshape Relu"


def shared_conv_weights(before, after):
    assert ops(after) == "Conv Conv Relu Conv"


def tile_growth(before, after):
    assert after.ByteSize() < 100_000


@pytest.mark.parametrize("case", sorted(path.name for path in CASES.iterdir()))
def test_case(case, cli, tmp_path):
    folder, output = CASES / case, tmp_path / "out.onnx"
    report = json.loads(cli("simplify", folder / "model.onnx", "-o", output, "--json").stdout)
    assert report["left_out"] == []
    # Random operators get one seed, so the difference of two is always zero.
    is_unchecked = case in ("custom-op", "random-ops")
    assert report["check"]["verdict"] == ("unchecked" if is_unchecked else "agrees")

    before, after = onnx.load(folder / "model.onnx"), onnx.load(output)
    assert [o.name for o in after.graph.output] == [o.name for o in before.graph.output]
    globals()[case.replace("-", "_")](before, after)
    for data in folder.glob("test_data_set_*"):
        if expected := arrays(data, "output"):
            assert_same(run(after, {"x": arrays(data, "input")[0]}), expected)
