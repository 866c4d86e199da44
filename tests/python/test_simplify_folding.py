"""Constant folding: what it computes, and what it leaves alone."""

import numpy as np
import pytest

import ferry
from simplify_helpers import is_kept, model_of, normal, ops, ops_after, simplified


@pytest.mark.parametrize(
    "attribute",
    ["value = float[2] {1, 2}", "value_float = 2.0", "value_floats = [1.0, 2.0]", "value_int = 3"],
)
def test_constants_of_every_form_fold(attribute):
    body = f"c = Constant<{attribute}>(); f = Cast<to = 1>(c); e = Exp(f); y = Add(x, e)"
    assert ops_after("float[n,2] x", body) == "Add"


def test_a_node_with_several_outputs_folds():
    body = "a, b = Split(w); t = Add(x, a); y = Pow(b, t)"
    assert ops_after("float[2] x", body, w=[1.0, 2.0, 3.0, 4.0]) == "Add Pow"


def test_a_result_whose_size_depends_on_the_values_folds():
    body = "i = NonZero(w); y = Gather(x, i)"
    assert ops_after("float[4] x", body, w=[1.0, 0.0, 3.0, 4.0]) == "Gather"


def test_a_constant_output_keeps_its_name():
    assert ops_after("float[2] x", "y = Neg(w); z = Relu(x)", "y,z", w=[1.0, 2.0]) == "Relu"


def test_a_large_weight_is_transposed_unless_it_would_then_be_stored_twice():
    w = normal(100, 100)
    assert ops_after("float[100,100] x", "t = Transpose(w); y = Max(x, t)", w=w) == "Max"
    assert is_kept("float[100,100] x", "t = Transpose(w); y = Max(x, t, w)", w=w)


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ("t = Tile(w, s)", {"w": normal(2, 3), "s": [100, 100]}),
        ("t = Expand(w, s)", {"w": normal(300), "s": [200, 300]}),
        ("t = ConstantOfShape<value = float[1] {2}>(s)", {"s": [200, 300]}),
        ("t = Add(a, b)", {"a": normal(200, 1), "b": normal(300)}),
        ("t = MatMul(a, b)", {"a": normal(200, 2), "b": normal(2, 300)}),
        ("t = Cast<to = 1>(w)", {"w": normal(200, 300, dtype=np.float16)}),
        ("t = Range(a, b, c)", {"a": 0.0, "b": 60000.0, "c": 1.0}),
    ],
)
def test_nothing_that_swells_the_file_is_folded(body, constants):
    assert is_kept("float[1] x", f"{body}; y = Max(x, t)", **constants)


def test_many_small_growths_do_not_add_up():
    body = ";".join(f"t{i} = Tile(w{i}, s)" for i in range(100))
    names = ", ".join(f"t{i}" for i in range(100))
    weights = {f"w{i}": normal(2, seed=i) for i in range(100)}
    model = model_of("float[1] x", f"{body}; y = Max(x, {names})", s=[500], **weights)
    assert simplified(model).ByteSize() < model.ByteSize() + 12000


def test_a_small_result_folds_through_a_large_one():
    body = "t = Tile(w, s); u = Abs(t); m = ReduceMax(u); y = Add(x, m)"
    assert ops_after("float[n,1] x", body, w=normal(2, 3), s=[300, 300]) == "Add"


def test_an_absurd_constant_is_never_computed():
    branches = (
        "then_branch = a () => (float[1] r) { t = ConstantOfShape(s); r = ReduceMax(t) },"
        " else_branch = b () => (float[1] r) { r = Neg(x) }"
    )
    body = f"c = IsNaN(x); y = If(c) <{branches}>"
    result = ferry.simplify(model_of("float[1] x", body, s=[2**50])).model
    assert "ConstantOfShape" in str(result)


@pytest.mark.parametrize(
    "node",
    ["RandomNormalLike(w)", "RandomUniformLike(w)", "Bernoulli(w)", "Dropout(w, ratio, training)"],
)
def test_random_operators_are_not_folded(node):
    constants = {"w": [0.5, 0.5], "ratio": 0.5, "training": True}
    model = model_of("float[2] x", f"t = {node}; y = Add(x, t)", **constants)
    assert ops(ferry.simplify(model).model) == ops(model)


def test_quantized_operators_are_not_folded():
    body = "q = QuantizeLinear(w, scale); t = DequantizeLinear(q, scale); y = Max(x, t)"
    assert is_kept("float[2] x", body, w=[1.0, 2.0], scale=0.3)


def test_a_mutable_initializer_is_not_a_constant():
    model = model_of("float[2] x, float[2] w", "t = Neg(w); y = Max(x, t)", w=[1.0, 2.0])
    assert ops(simplified(model, mutable_initializers=True)) == "Neg Max"


def test_a_node_that_fails_is_left_and_the_rest_folds():
    body = "t = Gather(w, i); u = Exp(w); y = Max(x, t, u)"
    report = ferry.simplify(model_of("float[2] x", body, "float[2] y", w=[1.0, 2.0], i=[5]))
    assert (ops(report.model), report.checked) == ("Gather Max", False)


def test_thousands_of_nodes_fold():
    body = ";".join(f"t{i + 1} = {'Sin' if i % 2 else 'Cos'}(t{i})" for i in range(3000))
    assert ops_after("float[2] x", f"{body}; y = Add(x, t3000)", t0=[1.0, 2.0]) == "Add"
