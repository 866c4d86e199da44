"""Rules that stand on symbolic shapes. Dynamic axes stay free, and only what is proved is used."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import ferry
from simplify_helpers import (
    END,
    assert_same,
    is_kept,
    model_of,
    normal,
    ops,
    ops_after,
    run,
    shape_of,
    simplified,
)

NUMBERS = {"zero": [0], "one": [1], "two": [2], "three": [3], "rest": [-1], "end": [END]}
SIZES = "s = Shape(x); n = Gather(s, zero); c = Gather(s, one); h = Gather(s, two)"


def target_of(model):
    name = model.graph.node[-1].input[1]
    tensor = next(each for each in model.graph.initializer if each.name == name)
    return np.frombuffer(tensor.raw_data, np.int64).tolist()


@pytest.mark.parametrize(
    ("more", "target"),
    [
        ("half = Div(c, two); t = Concat<axis = 0>(n, two, half, h)", [0, 2, 3, -1]),
        ("all = Mul(c, h); t = Concat<axis = 0>(n, all)", [0, -1]),
        ("all = Mul(n, h); t = Concat<axis = 0>(all, c)", [-1, 6]),
        ("t = Concat<axis = 0>(n, one, h, rest)", [0, 1, 0, 6]),
        ("a = Slice(s, zero, one); t = Concat<axis = 0>(a, rest, three)", [0, -1, 3]),
    ],
)
def test_a_computed_target_becomes_constant(more, target):
    model = model_of("float[n,6,h] x", f"{SIZES}; {more}; y = Reshape(x, t)", **NUMBERS)
    result = simplified(model)
    assert (ops(result), target_of(result)) == ("Reshape", target)
    assert shape_of(result.graph.input[0]) == ["n", 6, "h"]


def test_two_free_axes_that_move_need_the_shape():
    body = f"{SIZES}; t = Concat<axis = 0>(h, c, n); y = Reshape(x, t)"
    assert ops_after("float[n,6,h] x", body, **NUMBERS) == "Shape Gather Reshape"


def test_a_size_that_may_be_zero_is_not_put_beside_minus_one():
    body = (
        "i = NonZero(x); j = Transpose(i); f = Cast<to = 1>(j); u = Unsqueeze(f, two);"
        "v = Mul(u, x); s = Shape(v); k = Gather(s, zero); n = Gather(s, two);"
        "t = Concat<axis = 0>(k, n, one); y = Reshape<allowzero = 1>(v, t)"
    )
    model = model_of("float[n] x", body, "float[k,n,1] y", **NUMBERS)
    nothing = {"x": np.zeros(3, np.float32)}
    assert_same(run(simplified(model), nothing), run(model, nothing))


def test_axes_of_one_name_are_not_taken_to_be_equal():
    body = "s = Shape(z); y = Reshape(x, s)"
    model = model_of("float[d,d] x, float[d,d] z", body)
    inputs = {"x": normal(2, 6), "z": normal(3, 4)}
    assert run(simplified(model), inputs)[0].shape == (3, 4)


def test_stale_declared_shapes_are_not_believed():
    model = model_of("float[n,3] x", "t = Relu(x); y = Shape(t)", "int64[2] y")
    model.graph.value_info.append(helper.make_tensor_value_info("t", 1, [1, 3]))
    assert run(ferry.simplify(model).model, {"x": normal(5, 3)})[0].tolist() == [5, 3]


def test_a_loops_body_is_not_held_to_its_declared_shapes():
    body = """y, sizes = Loop(turns, go, x) <body = b (int64 i, bool c, float[1] a)
        => (bool d, float[m] more, int64 size) {
        d = Identity(c); more = Concat<axis = 0>(a, a); size = Size(a) }>"""
    model = model_of("float[1] x", body, "float[k] y, int64[3] sizes", turns=3, go=True)
    assert run(ferry.simplify(model).model, {"x": normal(1)})[1].tolist() == [1, 2, 4]


LAYERS = [
    "Conv<strides = [2], pads = [1, 1]>(x, w)",
    "Conv<strides = [3], dilations = [2]>(x, w)",
    'Conv<strides = [2], auto_pad = "SAME_UPPER">(x, w)',
    "ConvTranspose<strides = [2], pads = [1, 0], output_padding = [1]>(x, w)",
    "MaxPool<kernel_shape = [3], strides = [2], ceil_mode = 1>(x)",
    "AveragePool<kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1>(x)",
    "Resize(x, , doubling)",
    "Resize(x, , odd_scales)",
    "Slice(x, one, end, two, two)",
    "Slice(x, back, rest, two)",
    "Slice(x, rest, front, two, back)",
    "Slice(x, zero, nine, two)",
    "Pad(x, pads)",
    "Tile(x, repeats)",
    "Concat<axis = 2>(x, x)",
    "Flatten<axis = 2>(x)",
]


@pytest.mark.parametrize("layer", LAYERS)
def test_inferred_sizes_are_those_of_the_runtime(layer):
    constants = {
        "w": normal(2, 2, 3), "doubling": [1.0, 1.0, 2.0], "odd_scales": [1.0, 1.0, 0.7],
        "back": [-3], "front": [-END], "nine": [9], "pads": [0, 0, 2, 0, 0, -1],
        "repeats": [1, 2, 3], **NUMBERS,
    }  # fmt: skip
    for size in (7, 8, 9, 10):
        body = f"t = {layer}; y = Shape(t)"
        model = model_of(f"float[1,2,{size}] x", body, "int64[r] y", opset=22, **constants)
        # For 10 * 0.7, ONNX Runtime's optimizer infers 6 and its kernel makes 7.
        result = simplified(model, warnings=int("odd" in layer and size == 10))
        assert ops(result) == "" or layer.startswith(("AveragePool", "Resize(x, , odd"))


def test_sizes_reached_by_different_roads_are_known_to_be_equal():
    body = (
        "a = Conv<strides = [2], pads = [1, 1]>(x, w);"
        "b = Conv<strides = [2], pads = [1, 1]>(a, w);"
        "c = Slice(x, zero, end, two, four); s = Shape(c); y = Reshape(b, s)"
    )
    assert ops_after("float[n,2,h] x", body, w=normal(2, 2, 3), four=[4], **NUMBERS) == "Conv Conv"


def test_a_shape_is_read_once():
    body = (
        "a = Relu(x); b = Tanh(a); sa = Shape(a); sb = Shape(b);"
        "u = Expand(z, sa); v = ConstantOfShape(sb); y = Concat<axis = 0>(u, v, b)"
    )
    assert ops_after("float[n,m] x, float[1] z", body).count("Shape ") == 2  # With ConstantOfShape.


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("t = Reshape(x, same); y = Relu(t)", "Relu"),
        ("t = Unsqueeze(x, one); u = Squeeze(t, one); y = Relu(u)", "Relu"),
        ("t = Unsqueeze(x, zero); y = Unsqueeze(t, zero)", "Unsqueeze"),
        ("t = Unsqueeze(x, one); u = Flatten(t); y = Reshape(u, rest)", "Reshape"),
        ("t = Unsqueeze(x, zero); y = Flatten<axis = 3>(t)", "Flatten"),
        ("t = Expand(x, one); y = Relu(t)", "Relu"),
        ("s = Shape(x); m = ReduceMax(x); t = Expand(m, s); y = Sub(x, t)", "ReduceMax Sub"),
        ("s = Shape(x); t = Concat<axis = 0>(two, s); y = Expand(x, t)", "Expand"),
    ],
)
def test_reshaping_chains(body, expected):
    assert ops_after("float[n,m,k] x", body, same=[0, 0, -1], **NUMBERS) == expected


def test_an_expand_that_decides_the_shape_stays():
    assert is_kept("float[1,3] x, float[3] z", "t = Expand(x, s); y = Add(t, z)", s=[4, 3])


def test_old_opsets_get_axes_as_an_attribute():
    body = "t = Unsqueeze<axes = [0]>(x); y = Unsqueeze<axes = [3]>(t)"
    assert ops_after("float[n,m] x", body, opset=11) == "Unsqueeze"


def test_inference_survives_an_empty_constant_where_a_number_belongs():
    model = model_of("int64[2] x", "y = OneHot(x, d, v)", "float[2,k] y", d=normal(0), v=[0.0, 1.0])
    assert ops(ferry.simplify(model).model) == "OneHot"


def shape_probe(folder):
    """One of ONNX's operator tests, made to give its outputs' shapes, with those shapes."""
    model = onnx.load(folder / "model.onnx")
    graph, data = model.graph, folder / "test_data_set_0"
    if not all(each.type.HasField("tensor_type") for each in [*graph.input, *graph.output]):
        return None
    for i, each in enumerate(graph.input[1:], 1):
        graph.initializer.append(onnx.load_tensor(data / f"input_{i}.pb"))
        graph.initializer[-1].name = each.name
    del graph.input[1:]
    model.ir_version = max(model.ir_version, 4)
    shapes = {}
    for i, each in enumerate(graph.output):
        graph.node.append(helper.make_node("Shape", [each.name], [f"shape {i}"]))
        shapes[f"shape {i}"] = list(onnx.load_tensor(data / f"output_{i}.pb").dims)
        each.CopyFrom(helper.make_tensor_value_info(f"shape {i}", onnx.TensorProto.INT64, None))
    return model, shapes


@pytest.mark.parametrize("every", [16, pytest.param(1, marks=pytest.mark.full)])
def test_inferred_shapes_are_those_of_the_operator_tests(every):
    suite = sorted((Path(onnx.__file__).parent / "backend" / "test" / "data" / "node").iterdir())
    folders = [folder for folder in suite if "expanded" not in folder.name][::every]
    inferred, faults = 0, []
    for folder in folders:
        if probe := shape_probe(folder):
            report = ferry.simplify(probe[0], threads=1)
            found = {t.name: numpy_helper.to_array(t) for t in report.model.graph.initializer}
            shapes = {name: found[name].tolist() for name in probe[1] if name in found}
            inferred += shapes == probe[1]
            if report.left_out or any(shapes[name] != probe[1][name] for name in shapes):
                faults.append((folder.name, shapes, probe[1], report.left_out))
    assert not faults
    assert inferred > 0.85 * len(folders)
