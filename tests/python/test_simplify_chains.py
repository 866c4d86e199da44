"""The rules that drop nodes and merge chains: each fires, declines its near misses, and keeps the
numbers."""

import itertools

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto

import ferry
from simplify_helpers import END, is_kept, model_of, normal, ops, ops_after, simplified

X = "float[n,4,6] x"


@pytest.mark.parametrize(
    ("node", "constants"),
    [
        ("t = Identity(x)", {}),
        ("t, mask = Dropout(x, c)", {"c": 0.5}),
        ("t = Dropout(x, c, training)", {"c": 0.5, "training": False}),
        ("t = Tile(x, c)", {"c": [1, 1, 1]}),
        ("t = Pad(x, c)", {"c": [0] * 6}),
        ("t, i = MaxPool<kernel_shape=[1]>(x)", {}),
        ("t = Split(x)", {}),
        ("t = Concat<axis=1>(x, c)", {"c": normal(1, 0, 6)}),
        ("a, b = Split<axis=2>(x); t = Concat<axis=-1>(a, b)", {}),
        ("t = Sum(x)", {}),
        ("a = Neg(x); t = Neg(a)", {}),
        ("t = Where(c, k, x)", {"c": [False] * 6, "k": 2.0}),
        ("t = Add(c, x)", {"c": [0.0] * 6}),
        ("t = Div(x, c)", {"c": 1.0}),
        ("t = Pow(x, c)", {"c": 1}),
        ("t = Cast<to=1>(x)", {}),
        ("t = CastLike(x, c)", {"c": 1.0}),
        ("t = Transpose<perm=[0,1,2]>(x)", {}),
        ("t = Slice(x, s, e)", {"s": [0, -4], "e": [END, 9]}),
        ("t = Relu(x)", {}),
        ("t = Neg(x); dead = Exp(t); t2 = Log(dead)", None),
    ],
)
def test_no_ops_and_dead_nodes_go(node, constants):
    result = ops_after("float[1,4,6] x", f"{node}; y = Relu(t)", **constants or {})
    assert result == ("Neg Relu" if constants is None else "Relu")


@pytest.mark.parametrize(
    ("node", "constants"),
    [
        ("t, y = Dropout(x)", {}),
        ("y = Tile(x, c)", {"c": [1, 2, 1]}),
        ("y = MaxPool<kernel_shape=[1], strides=[2]>(x)", {}),
        ("a, b = Split<axis=2>(x); y = Concat<axis=1>(a, b)", {}),
        ("a, b = Split<axis=2>(x); y = Concat<axis=2>(b, a)", {}),
        ("y = Where(c, x, k)", {"c": True, "k": normal(2, 1, 1, 1)}),
        ("y = Add(x, c)", {"c": np.zeros((1, 1, 1, 1), np.float32)}),
        ("y = Sub(c, x)", {"c": 0.0}),
        ("y = Div(c, x)", {"c": 1.0}),
        ("y = Mul(x, c)", {"c": 0.0}),
        ("y = Mul(x, c)", {"c": [1.0] * 5 + [2.0]}),
        ("t = Add(x, c); y = Sub(t, c)", {"c": 12582912.0}),
        ("t = Mul(x, c); y = Mul(t, c)", {"c": 1e-30}),
        ("y = Slice(x, s, e)", {"s": [0], "e": [8]}),
        ("y = Slice(x, s, e, a, d)", {"s": [0], "e": [END], "a": [1], "d": [2]}),
    ],
)
def test_what_only_looks_like_a_no_op_stays(node, constants):
    assert is_kept(X, node, **constants)


def test_scales_merge():
    assert ops_after(X, "t = Mul(a, x); y = Div(t, b)", a=normal(4, 1), b=3.0) == "Mul"
    assert is_kept(X, "t = Mul(a, x); y = Mul(t, b)", a=normal(4, 1), b=normal(6))


def as_run(model, tmp_path):
    """The operators that are left once ONNX Runtime has optimized the model."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return ops(model.FromString((tmp_path / "optimized.onnx").read_bytes()))


def test_onnx_runtime_still_finds_its_own_fusions(tmp_path):
    body = """m = ReduceMean<axes=[-1]>(x); d = Sub(x, m); p = Pow(d, two)
              v = ReduceMean<axes=[-1]>(p); e = Add(v, epsilon); s = Sqrt(e); q = Div(d, s)
              g = Mul(q, ones); t = Add(g, zeros)
              a = Div(t, root); b = Erf(a); c = Add(b, one); h = Mul(t, c); k = Mul(h, half)
              y = Mul(k, two)"""
    numbers = {"two": 2.0, "epsilon": 1e-5, "root": 2**0.5, "one": 1.0, "half": 0.5}
    model = model_of(X, body, opset=14, ones=[1.0] * 6, zeros=[0.0] * 6, **numbers)

    expected = "LayerNormalization Gelu Mul"
    assert as_run(simplified(model), tmp_path) == as_run(model, tmp_path) == expected


def test_declared_shapes_do_not_switch_on_a_slower_fusion(tmp_path):
    body = """r = Reshape(x, flat); t = Tanh(r); u = Reshape(t, deep)
              s = Add(x, u); y = LayerNormalization(s, g, b)"""
    model = model_of(X, body, flat=[-1, 24], deep=[-1, 4, 6], g=normal(6), b=normal(6, seed=1))
    assert as_run(simplified(model), tmp_path) == as_run(model, tmp_path)


def test_duplicate_nodes_and_weights_merge():
    body = "a = Add(x, v); b = Add(w, x); c = Exp(a); d = Exp(b); y = Sub(c, d)"
    result = simplified(model_of(X, body, v=normal(6), w=normal(6)))
    assert (ops(result), len(result.graph.initializer)) == ("Add Exp Sub", 1)
    assert ops_after(X, "y = Exp(x); z = Exp(x)", "y,z") == "Exp Identity"


def test_what_only_looks_like_a_duplicate_stays():
    assert is_kept(X, "a = Softmax<axis=1>(x); b = Softmax<axis=2>(x); y = Sub(a, b)")
    assert is_kept(X, "y = Sub(x, c); z = Sub(c, x)", "y,z", c=2.0)
    assert is_kept(X, "y = Div(x, a); z = Div(x, b)", "y,z", a=0.0, b=-0.0)
    same_bytes = {"a": normal(4).reshape(4, 1), "b": normal(4).reshape(4, 1, 1, 1)}
    assert is_kept(X, "y = Add(x, a); z = Add(x, b)", "y,z", **same_bytes)


@pytest.mark.parametrize(
    "node",
    ["RandomUniformLike(x)", "Bernoulli(x)", "Dropout(x, ratio, training)", "custom.Noise(x)"],
)
def test_nodes_that_may_be_random_never_merge(node):
    body = f"a = {node}; b = {node}; y = Sub(a, b)"
    model = model_of(X, body, "float[n,4,6] y", ratio=0.5, training=True)
    report = ferry.simplify(model)
    assert (ops(report.model), report.left_out) == (ops(model), [])


CAST_TYPES = ["bool", "int8", "uint8", "int32", "int64", "float16", "float", "double"]
HOLDS = {
    "bool": CAST_TYPES,
    "int8": ["int32", "int64", "float16", "float", "double"],
    "uint8": ["int32", "int64", "float16", "float", "double"],
    "int32": ["int64", "double"],
    "float16": ["float", "double"],
    "float": ["double"],
}


@pytest.mark.parametrize(("source", "via"), list(itertools.permutations(CAST_TYPES, 2)))
def test_a_round_trip_of_casts_goes_only_if_it_loses_nothing(source, via):
    there, back = (getattr(TensorProto, name.upper()) for name in (via, source))
    body = f"a = Cast<to={there}>(x); b = Cast<to={back}>(a); y = Concat<axis=0>(b, x)"
    kept = ops(ferry.simplify(model_of(f"{source}[8] x", body), threads=1).model)
    assert kept == ("Concat" if via in HOLDS.get(source, []) else "Cast Cast Concat")


def test_casts_merge():
    assert ops_after("int8[9] x", "t = Cast<to=7>(x); y = Cast<to=1>(t)") == "Cast"
    assert is_kept("int16[9] x", "t = Cast<to=1>(x); y = Cast<to=3>(t)")
    assert ops_after("int8[9] x, float[1] z", "t = Exp(z); y = CastLike(x, t)") == "Cast"


def test_transposes_merge():
    first = "t = Transpose<perm=[1,2,0]>(x)"
    assert ops_after(X, f"{first}; y = Transpose<perm=[0,2,1]>(t)") == "Transpose"
    assert ops_after(X, f"{first}; y = Transpose(t)") == "Transpose"
    back = "y = Transpose<perm=[2,0,1]>(b)"
    assert ops_after(X, f"{first}; a = Relu(t); b = Mul(a, c); {back}", c=2.0) == "Relu Mul"
    assert is_kept(X, f"{first}; b = Softmax(t); {back}")
    assert is_kept(X, f"{first}; b = Mul(t, c); {back}", c=normal(6, 1))
    both = f"{first}; u = Transpose<perm=[1,2,0]>(z); b = Sub(t, u); {back}"
    assert ops_after("float[2,4,6] x, float[1,4,6] z", both) == "Sub"


RANGES = [(1, END, 1), (1, 9, 2), (-6, -1, 1), (3, 2, 1), (0, 5, 3), (-2, -END, -1)]


@pytest.mark.parametrize("size", ["n", "9"])
@pytest.mark.parametrize("first", RANGES)
def test_slices_of_one_axis_merge_where_they_count_from_the_front(size, first):
    for second in RANGES:
        constants = {name: [n] for name, n in zip("abcdef", first + second, strict=True)}
        body = "t = Slice(x, a, b, i, c); u = Slice(t, d, e, j, f); y = Exp(u)"
        result = ops_after(f"float[2,{size}] x", body, i=[1], j=[-1], **constants)
        if min(first + second) >= 0 or (size == "9" and first[2] > 0 and second[2] > 0):
            assert result.count("Slice") <= 1


def test_slices_of_different_axes_merge():
    body = "t = Slice(x, a, b, i, c); y = Slice(t, c, b, j, c)"
    assert ops_after(X, body, a=[-2], b=[-END], c=[-1], i=[0], j=[2]) == "Slice"
    first = "t = Slice<starts=[1], ends=[-1]>(x)"
    second = "y = Slice<starts=[2], ends=[5], axes=[2]>(t)"
    assert ops_after(X, f"{first}; {second}", opset=9) == "Slice"
    assert is_kept(X, f"{first}; {second}", "y,t", opset=9)


@pytest.mark.parametrize("opset", [11, 13, 18])
def test_slices_that_cover_an_axis_become_a_split(opset):
    body = "z = Slice(x, b, e, i); t = Exp(z); y = Slice(x, a, c, i)"
    constants = {"a": [0], "b": [-4], "e": [END], "i": [2]}
    assert ops_after(X, body, "y,t", opset, c=[2], **constants) == "Split Exp"
    assert is_kept(X, body, "y,t", opset, c=[3], **constants)


def test_concats_merge_along_one_axis():
    body = "t = Concat<axis={}>(x, z); y = Concat<axis=1>(z, t)"
    inputs = "float[2,4] x, float[2,4] z"
    assert ops_after(inputs, body.format(-1)) == "Concat"
    assert is_kept(inputs, body.format(1), "y,t")
    assert is_kept(inputs, "t = Concat<axis=0>(x, z); y = Concat<axis=1>(t, t)")


def test_a_reduction_takes_in_its_unsqueeze():
    body = "t = ReduceSum<keepdims=0>(x, a); y = Unsqueeze(t, b)"
    assert ops_after(X, body, a=[-1, 1], b=[1, 2]) == "ReduceSum"
    assert is_kept(X, body, a=[1], b=[2])
    assert ops_after(X, "t = ArgMax<axis=1>(x); y = Squeeze<axes=[1]>(t)", opset=11) == "ArgMax"


def test_sequences_are_taken_apart():
    body = "e = Exp(x); s = SequenceConstruct(x, e); y = SequenceAt(s, i)"
    assert ops_after(X, body, i=-1) == "Exp"
    assert (
        ops_after(X, "s = SequenceConstruct(x, x); y = ConcatFromSequence<axis=1>(s)") == "Concat"
    )
    split = "s = SplitToSequence<axis=2>(x, size); y = SequenceAt(s, i)"
    assert ops_after(X, f"{split}; z = SequenceAt(s, j)", "y,z", size=4, i=0, j=-1) == "Split"
    assert is_kept(X, split.replace("axis=2", "axis=0"), size=4, i=0)


def test_where_takes_in_a_negation():
    assert ops_after(f"{X}, bool[6] c", "d = Not(c); y = Where(d, x, k)", k=2.0) == "Where"


def branches(then_body, else_body, name="r"):
    output = f"() => (float[n,4,6] {name})"
    then_branch, else_branch = (f"g {output} {{ {body} }}" for body in (then_body, else_body))
    return f"If<then_branch = {then_branch}, else_branch = {else_branch}>"


@pytest.mark.parametrize(("condition", "expected"), [(True, "Exp Neg"), ([False], "Neg")])
def test_if_on_a_constant_becomes_its_branch(condition, expected):
    inner = branches("q = Exp(x)", "q = Abs(x)", "q")
    body = f"t = {branches(f'r = {inner}(c)', 'r = Identity(x)')}(c); y = Neg(t)"
    assert ops_after(X, body, c=condition) == expected


def test_inlined_branches_may_use_the_same_names():
    choice = branches("t = Exp(x); r = Mul(t, x)", "t = Sin(x); r = Mul(t, x)")
    assert ops_after(X, f"y = {choice}(a); z = {choice}(b)", "y,z", a=True, b=False) == (
        "Exp Mul Sin Mul"
    )


def test_rules_apply_inside_branches_without_mixing_them():
    then_body = "t = Conv(x, w); u = Mul(t, s); v = Exp(x); k = Sin(x); r = Sum(u, v, k)"
    else_body = "t = Transpose(x); u = Transpose(t); r = Sin(u)"
    body = f"e = Exp(x); y = {branches(then_body, else_body)}(c)"
    result = simplified(model_of(f"{X}, bool c", body, "y,e", w=normal(4, 4, 1), s=2.0))
    inside = {attribute.name: ops(attribute.g) for attribute in result.graph.node[1].attribute}
    assert inside == {"then_branch": "Conv Sin Sum", "else_branch": "Sin"}


def test_rules_apply_inside_a_loop_and_move_no_work_into_it():
    body = """p = MatMul(x, w)
        y = Loop<body = b (int64 i, bool go, float[3,4] h) => (bool on, float[3,4] next) {
          on = Identity(go); a = Identity(h); m = MatMul(a, w); k = Add(m, bias); next = Add(k, p)
        }>(count, yes, x)"""
    model = model_of(
        "float[3,4] x", body, "float[3,4] y", w=normal(4, 4), bias=normal(4), count=3, yes=True
    )
    result = simplified(model)
    assert ops(result) == "MatMul Loop"
    assert ops(result.graph.node[1].attribute[0].g) == "Identity Gemm Add"
