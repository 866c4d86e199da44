"""What the plugin takes and leaves, its options, and its errors."""

import json
import os
import subprocess

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node

from provider_support import decibels, make_model, reference, regions, session

FREE = ["n", 8, "h", "w"]


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def conv(source="x", result="y", **attributes):
    return make_node("Conv", [source, "w"], [result], f"conv {result}", **attributes)


def conv_model(*nodes, inputs=None, outputs=("y",), **weights):
    weights = {"w": noise(8, 8, 3, 3), **weights}
    return make_model(list(nodes) or [conv()], inputs or {"x": FREE}, outputs, weights)


def assert_agrees(model, ours, **feeds):
    for wanted, actual in zip(
        reference(model).run(None, feeds), ours.run(None, feeds), strict=True
    ):
        assert decibels(wanted, actual) > 100


def test_the_plugin_needs_no_library_but_the_system_s(build):
    plugin = build / "lib" / "libferry_cpu.so"
    report = subprocess.check_output(["ldd", plugin], text=True, env={"PATH": os.environ["PATH"]})
    needed = {line.split()[0].split("/")[-1].split(".so")[0] for line in report.splitlines()}
    system = {"libc", "libm", "libdl", "libpthread", "librt", "linux-vdso", "ld-linux-x86-64"}
    assert needed <= system


def test_nodes_stored_out_of_order():
    model = conv_model(make_node("Relu", ["b"], ["y"]), conv("a", "b"), conv("x", "a"))
    ours = session(model, optimize=False)
    assert [sorted(region) for region in regions(ours)] == [["Conv", "Conv", "Relu"]]
    assert_agrees(model, ours, x=noise(1, 8, 9, 9))


def test_a_weight_that_another_provider_also_reads():
    model = conv_model(conv(), make_node("Max", ["w", "v"], ["z"]), outputs=("y", "z"))
    model.graph.input.append(helper.make_tensor_value_info("v", TensorProto.FLOAT, [1]))
    ours = session(model)
    assert regions(ours) == [["Conv"]]
    assert_agrees(model, ours, x=noise(1, 8, 5, 5), v=noise(1))


def test_a_weight_that_the_caller_may_replace_is_not_packed():
    model = conv_model()
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [8, 8, 3, 3]))
    ours = session(model)
    assert regions(ours) == []
    assert_agrees(model, ours, x=noise(1, 8, 5, 5), w=noise(8, 8, 3, 3) + 1)


def test_a_value_that_only_a_subgraph_reads():
    def branch(op):
        result = helper.make_tensor_value_info(op, TensorProto.FLOAT, None)
        nodes = [conv("a", f"in {op}", pads=[1] * 4), make_node(op, [f"in {op}"], [op])]
        return helper.make_graph(nodes, op, [], [result])

    model = conv_model(
        conv("x", "a"),
        make_node("If", ["flag"], ["b"], then_branch=branch("Abs"), else_branch=branch("Neg")),
        make_node("Add", ["a", "b"], ["c"]),
        conv("c", "y"),
    )
    model.graph.input.append(helper.make_tensor_value_info("flag", TensorProto.BOOL, []))
    ours = session(model)
    assert len(regions(ours)) == 2
    for flag in (True, False):
        assert_agrees(model, ours, x=noise(1, 8, 9, 9), flag=np.array(flag))


def test_a_flattened_image_keeps_onnx_s_order():
    nodes = [
        conv("x", "a"),
        make_node("Flatten", ["a"], ["b"]),
        make_node("MatMul", ["b", "m"], ["y"]),
    ]
    model = conv_model(*nodes, m=noise(8 * 3 * 5, 7))
    ours = session(model)
    assert regions(ours) == [["Conv", "Flatten", "MatMul"]]
    assert_agrees(model, ours, x=noise(3, 8, 5, 7))


def test_an_empty_batch():
    assert session(conv_model()).run(None, {"x": noise(0, 8, 5, 6)})[0].shape == (0, 8, 3, 4)


def test_a_nan_is_not_lost_and_stays_in_its_image():
    model = conv_model(conv("x", "a"), make_node("Relu", ["a"], ["y"]))
    x = noise(2, 8, 20, 20)
    x[0, 3, 10, 10] = np.nan
    [y] = session(model).run(None, {"x": x})
    assert np.isnan(y[0, :, 8:11, 8:11]).all()
    assert not np.isnan(y[1]).any()


def test_the_caller_s_floating_point_mode_is_restored():
    session(conv_model(), threads=1).run(None, {"x": noise(1, 8, 5, 5)})
    assert (np.float32(1e-30) * np.float32(1e-10)).view(np.uint32) != 0


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((1, 8, 2, 9), 'Conv node "conv y": an input of size 2 is too small for a window of 3'),
        ((1, 5, 9, 9), "the weights take 8 channels, but the input has 5"),
        ((1, 8, 9), 'Conv node "conv y": the input has 3 axes; expected 4'),
    ],
)
def test_an_input_that_does_not_fit_is_named_and_costs_only_that_run(shape, message):
    model = conv_model(inputs={"x": None})
    ours = session(model)
    with pytest.raises(Exception, match=message):
        ours.run(None, {"x": noise(*shape)})
    assert_agrees(model, ours, x=noise(1, 8, 4, 4))


def test_shapes_that_do_not_broadcast():
    nodes = [conv("x", "a"), make_node("Add", ["a", "x"], ["y"], "sum")]
    with pytest.raises(Exception, match='Add node "sum": the inputs have sizes 3 and 5'):
        session(conv_model(*nodes)).run(None, {"x": noise(1, 8, 5, 5)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "f8"}, 'precision is "f8"; expected f32'),
        ({"threads": "-1"}, "a whole number"),
        ({"thread": "2"}, 'no option "thread"'),
        ({"profile": "/no/such/folder/p"}, "cannot be written"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(Exception, match=message):
        session(conv_model(), options=options)


def test_a_wrong_instruction_set_is_named(monkeypatch):
    monkeypatch.setenv("FERRY_ISA", "avx3")
    with pytest.raises(Exception, match='FERRY_ISA is "avx3"; expected one of'):
        session(conv_model())


def test_the_profile_has_a_row_for_each_layer(tmp_path):
    model = conv_model(conv("x", "a"), make_node("Relu", ["a"], ["y"]))
    ours = session(model, options={"profile": str(tmp_path / "profile")})
    for _ in range(3):
        ours.run(None, {"x": noise(1, 8, 6, 6)})
    del ours
    rows = [json.loads(line) for line in (tmp_path / "profile").read_text().splitlines()]
    assert [row["op"] for row in rows] == ["input", "Conv+Relu", "output"]
    assert (rows[1]["name"], rows[1]["calls"]) == ("conv a", 3)
    assert rows[1]["flops"] == 2 * 4 * 4 * 8 * 8 * 9
