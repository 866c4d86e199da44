"""`ferry simplify`, `ferry.simplify`, and what onnxsim's users type."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper

import ferry
import ferry.onnxsim
from simplify_helpers import (
    assert_same,
    batch_norm,
    inputs_for,
    model_of,
    normal,
    ops,
    run,
    shape_of,
    simplified,
)

ALL_GONE = "Conv Relu Shape Sin"


def network():
    body = """w = Neg(v); t = Conv(x, w); a = BatchNormalization(t, gamma, beta, mean, variance)
              b = Identity(a); y = Relu(b); size = Shape(x); z = Sin(other)"""
    inputs = "float[n,3,h,8] x, float[n,2] other"
    return model_of(inputs, body, "y,size,z", v=normal(4, 3, 3, 3), **batch_norm(4))


@pytest.fixture
def source(tmp_path):
    onnx.save(network(), tmp_path / "in.onnx")
    return tmp_path / "in.onnx"


@pytest.fixture
def simplify(cli, source):
    """Runs the command as onnxsim's is run, and gives the result and the report."""

    def call(*flags):
        output = source.with_name("out.onnx")
        report = json.loads(cli("simplify", "--json", source, output, *flags).stdout)
        return onnx.load(output), report

    return call


def test_it_prints_operators_and_size_before_and_after(cli, source):
    output = source.with_name("out.onnx")
    result = cli("simplify", source, "-o", output, "-v")
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["BatchNormalization", "1", "0"] in rows
    assert ["all", "nodes", "7", "4"] in rows
    assert any(row[:1] == ["size"] for row in rows)
    assert [row[0] for row in rows[-2:]] == ["agrees", "wrote"]
    assert "fuse_batch_norm on BatchNormalization" in result.stderr


def test_the_report_and_a_second_run(simplify, source):
    model, report = simplify()
    assert ops(model) == ALL_GONE
    assert report["after"]["bytes"] == source.with_name("out.onnx").stat().st_size
    assert report["before"]["bytes"] == source.stat().st_size
    assert report["rewrites"]["fuse_batch_norm"] == 1
    assert len(set(report["check"]["samples"])) > 1
    again = ferry.simplify(model)
    assert (again.rewrites, again.model) == ({}, model)


def test_it_may_write_over_its_input(cli, source):
    cli("simplify", source, "-o", source)
    assert ops(onnx.load(source)) == ALL_GONE


@pytest.mark.parametrize("flag", ["--shape", "--overwrite-input-shape", "--input-shape"])
def test_shape_fixes_an_axis_in_every_input(simplify, flag):
    model, _ = simplify(flag, "x:2,3,9,8")
    assert [shape_of(value) for value in model.graph.input] == [[2, 3, 9, 8], [2, 2]]
    assert shape_of(model.graph.output[0]) == [2, 4, 7, 6]
    assert "Shape" not in ops(model)


def test_shape_frees_renames_and_changes_axes(simplify):
    model, _ = simplify("--shape", "x:batch,-1,-1,width")
    assert shape_of(model.graph.input[0]) == ["batch", 3, "h", "width"]
    assert shape_of(model.graph.output[2]) == ["batch", 2]
    model, _ = simplify("--overwrite-input-shape", "x:1,3,5,20", "other:4,2")
    assert [shape_of(value) for value in model.graph.output] == [[1, 4, 3, 18], [4], [4, 2]]


@pytest.mark.parametrize("opset", [11, 13, 21])
def test_opset_converts(simplify, source, opset):
    model, report = simplify("--opset", opset)
    assert model.opset_import[0].version == report["after"]["opset"] == opset
    inputs = inputs_for(model, 7)
    assert_same(run(model, inputs), run(network(), inputs))


@pytest.mark.parametrize("opset", [11, 13, 17, 19])
def test_opset_goes_down_past_operators_that_are_newer(opset):
    body = """a = LayerNormalization<axis=2>(x, g, b); c = Gelu(a); d = Gelu<approximate="tanh">(c)
              e = HardSwish(d); f = Resize<mode="linear">(e, , scales); h = Softmax(f)
              i, j = Split<axis=1, num_outputs=2>(h); k = Add(i, j); y = ReduceMean(k, axes)"""
    constants = {"g": normal(3, 5), "b": normal(5), "scales": [1.0, 1.0, 2.0, 2.0], "axes": [2]}
    model = model_of("float[n,4,3,5] x", body, opset=20, **constants)
    assert simplified(model, opset=opset).opset_import[0].version == opset


def test_opset_names_what_an_older_one_cannot_say():
    model = model_of("float[n,m] x", "[size] y = Shape<start=1>(x)")
    with pytest.raises(ferry.Error, match='Shape "size" sets start, which came with opset 15'):
        ferry.simplify(model, opset=13)


def test_outputs_cuts_the_graph(simplify):
    model, _ = simplify("--outputs", "a,t")
    onnx.checker.check_model(model, full_check=True)
    assert [value.name for value in model.graph.output] == ["a", "t"]
    assert [value.name for value in model.graph.input] == ["x"]
    assert ops(model) == "Conv BatchNormalization"


def test_a_cut_at_a_value_of_unknown_type_is_warned_of():
    model = model_of("float[2] x", "a = custom.Op(x); y = Neg(a)", "float[2] y")
    assert 'type of output "a"' in ferry.simplify(model, outputs=["a"]).warnings[0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--shape", "image:1,3,8,8"], 'the inputs are "x", "other"'),
        (["--shape", "1,3,8,8"], "say which input"),
        (["--shape", "x:1,3,8"], "3 axes were given"),
        (["--shape", "x:1,3,8,8.5"], "is not a size"),
        (["--shape", "x:1,5,8,8"], "not with the shapes given"),
        (["--outputs", "nothing"], 'no value "nothing"'),
        (["--unused-output", "t"], 'no output "t"'),
        (["--unused-output", "y", "size", "z"], "no output would be left"),
        (["--input-data-path", "x:missing.npy"], "missing.npy"),
        (["--no-large-tensor", "big"], "is not a size"),
        (["--opset", "98"], "98"),
        (["second.onnx"], "both"),
    ],
)
def test_wrong_usage_is_named_and_nothing_is_written(cli, source, flags, message):
    output = source.with_name("out.onnx")
    output.write_text("as it was")
    assert message in cli("simplify", source, "-o", output, *flags, status=2).stderr
    assert output.read_text() == "as it was"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--skip-fuse-bn"], "Conv BatchNormalization Relu Shape Sin"),
        (
            ["--skip-optimization", "fuse_bn_into_conv", "remove_identity"],
            "Conv BatchNormalization Identity Relu Shape Sin",
        ),
        (["--skip-optimization"], "Conv BatchNormalization Identity Relu Shape Sin"),
        (["--skip-constant-folding"], "Neg Conv BatchNormalization Relu Shape Sin"),
        (["--unused-output", "size", "z"], "Conv Relu"),
        (["--no-large-tensor", "--include-subgraph", "--dynamic-input-shape"], ALL_GONE),
        (["--no-large-tensor", "10KB"], ALL_GONE),
        (["--dynamic-input-shape", "--input-shape", "x:1,3,8,8"], ALL_GONE),
    ],
)
def test_onnxsim_flags(simplify, flags, expected):
    model, report = simplify(*flags)
    assert (ops(model), report["warnings"]) == (expected, [])


def test_onnxsim_flags_for_the_check(simplify, tmp_path):
    assert len(simplify(9)[1]["check"]["samples"]) >= 9
    model, report = simplify(1, "--test-input-shape", "x:5,3,41,8", "other:5,2")
    assert shape_of(model.graph.input[0]) == ["n", 3, "h", 8]
    assert any("41" in title for title in report["check"]["samples"])
    np.save(tmp_path / "x.npy", normal(1, 3, 43, 8))
    _, report = simplify("--input-data-path", f"x:{tmp_path / 'x.npy'}")
    assert any("43" in title for title in report["check"]["samples"])


def test_skipping_shape_inference_or_an_unknown_rule(simplify):
    assert simplify()[0].graph.value_info
    model, report = simplify("--skip-shape-inference", "--skip-optimization", "no_such_pass")
    assert not model.graph.value_info
    assert "no_such_pass" in report["warnings"][0]


def test_no_large_tensor(simplify, source):
    onnx.save(model_of("float[1] x", "t = Tile(w, n); y = Add(x, t)", w=normal(8), n=[64]), source)
    assert ops(simplify()[0]) == ops(simplify("--no-large-tensor", "2kb")[0]) == "Add"
    assert ops(simplify("--no-large-tensor")[0]) == "Tile Add"


def test_save_as_external_data(simplify, source):
    onnx.save(model_of("float[2,64] x", "y = MatMul(x, w)", w=normal(64, 64)), source)
    simplify("--save-as-external-data")
    assert source.with_name("out.onnx.data").stat().st_size >= 64 * 64 * 4
    assert source.with_name("out.onnx").stat().st_size < 1000


def test_initializers_leave_the_inputs_unless_they_are_mutable(simplify, source):
    model = network()
    for tensor in model.graph.initializer:
        model.graph.input.append(helper.make_tensor_value_info(tensor.name, 1, tensor.dims))
    onnx.save(model, source)
    result, _ = simplify()
    assert (ops(result), len(result.graph.input)) == (ALL_GONE, 2)
    result, _ = simplify("--mutable-initializer")
    assert result.graph.input == model.graph.input
    inputs = {**inputs_for(model, 7), "gamma": normal(4), "v": normal(4, 3, 3, 3, seed=9)}
    assert_same(run(result, inputs), run(model, inputs))


def rounding_model(count):
    """Adding 1.5 * 2^23 and taking it away rounds to whole numbers, unless both go into a bias."""
    body = "".join(
        f"t{i} = Conv<dilations=[{i + 1}]>(x, w); u{i} = Add(t{i}, big); "
        f"[round{i}] v{i} = Sub(u{i}, big); k{i} = Identity(v{i}); y{i} = Neg(k{i});"
        for i in range(count)
    )
    outputs = ",".join(f"y{i}" for i in range(count))
    return model_of("float[1,1,64] x", body, outputs, w=[[[0.0, 1.0]]], big=12582912.0)


def test_the_rewrite_at_fault_is_found_and_left_out(cli, source):
    onnx.save(rounding_model(1), source)
    output = source.with_name("out.onnx")
    assert 'left out fuse_bias on Sub "round0"' in cli("simplify", source, "-o", output).stdout
    result = onnx.load(output)
    assert ops(result) == "Conv Sub Neg"
    inputs = inputs_for(result, 7)
    assert_same(run(result, inputs), run(rounding_model(1), inputs))


def test_a_rule_that_is_often_at_fault_is_left_out_everywhere():
    model = rounding_model(6)
    report = ferry.simplify(model, threads=1)
    nodes = [fault["node"] for fault in report.left_out]
    assert nodes == ['Sub "round0"', 'Sub "round1"', 'Sub "round2"', ""]
    assert "Identity" not in ops(report.model)
    inputs = inputs_for(model, 7)
    assert_same(run(report.model, inputs), run(model, inputs))


def test_a_long_chain_collapses_in_few_sweeps():
    steps = ["Transpose<perm=[1,2,0]>", "Identity", "Cast<to=1>"] * 900
    body = "".join(f"t{i + 1} = {step}(t{i});" for i, step in enumerate(steps))
    assert ops(simplified(model_of("float[2,3,4] t0", f"{body} y = Exp(t{len(steps)})"))) == "Exp"


def test_python_takes_a_path_or_a_model_and_alters_neither(source, tmp_path):
    model = network()
    report = ferry.simplify(
        model, shapes={"x": [1, 3, None, 8]}, data=inputs_for(model, 1) | {"x": normal(1, 3, 9, 8)}
    )
    assert model == network()
    assert (report.before.nodes, report.after.nodes, report.checked) == (7, 4, True)
    assert "BatchNormalization" in str(report)
    assert ferry.simplify(source, tmp_path / "out.onnx").model is None
    assert ops(onnx.load(tmp_path / "out.onnx")) == ALL_GONE
    with pytest.raises(ferry.Error, match=r"a path or an onnx\.ModelProto, got int"):
        ferry.simplify(3)


def test_onnxsim_function(source):
    model, ok = ferry.onnxsim.simplify(str(source), 3)
    assert (ops(model), ok) == (ALL_GONE, True)
    model, ok = ferry.onnxsim.simplify(
        network(),
        skip_fuse_bn=True,
        overwrite_input_shapes={"x": [1, 3, 8, 8]},
        input_data={"x": normal(1, 3, 8, 8)},
        unused_output=["z"],
        skipped_optimizers=["eliminate_identity"],
        tensor_size_threshold="1KB",
    )
    assert (ops(model), ok) == ("Conv BatchNormalization Identity Relu", True)


def test_onnxsim_function_warns_of_an_unchecked_result():
    model = model_of("float[2] x", "t = Identity(x); y = custom.Op(t)", "float[2] y")
    with pytest.warns(UserWarning, match="unchecked"):
        result, ok = ferry.onnxsim.simplify(model, input_shapes={None: [2]})
    assert (ops(result), ok) == ("Op", True)
