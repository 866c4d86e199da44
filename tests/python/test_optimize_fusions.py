"""Each fusion fires on other spellings, declines its near misses, and keeps the numbers."""

import json

import numpy as np
import onnx
import pytest

import ferry
from optimize_helpers import fused, optimized
from quantize_helpers import residual_net
from simplify_helpers import inputs_for, model_of, normal, positive

SCORES = "s = MatMul(qh, kh)"
MIXING = "o = MatMul(p, vh); t = Transpose<perm=[0,2,1,3]>(o); y = Reshape(t, merged)"


def attention(middle, more_inputs="", outputs="y", last=MIXING, opset=17, **constants):
    """Three heads, of 4 for the queries and the keys and of 2 for the values."""
    return model_of(
        "float[B,S,12] q, float[B,T,12] k, float[B,T,6] v" + more_inputs,
        f"""q4 = Reshape(q, split); k4 = Reshape(k, split); v4 = Reshape(v, split)
        qh = Transpose<perm=[0,2,1,3]>(q4); kh = Transpose<perm=[0,2,3,1]>(k4)
        vh = Transpose<perm=[0,2,1,3]>(v4); {middle}; {last}""",
        outputs,
        opset,
        split=[0, 0, 3, -1],
        merged=[0, 0, -1],
        **constants,
    )


@pytest.mark.parametrize(
    ("middle", "more_inputs", "constants"),
    [
        ("m = Div(s, c)", "", {"c": 2.0}),
        ("a = Add(pad, s); m = Mul(a, c)", ", float[B,1,1,T] pad", {"c": 0.3}),
        ("a = Sub(s, b); m = Add(a, pad)", ", float[1,3,S,T] b, float[T] pad", {}),
        ("m = Where(seen, s, c)", ", bool[S,T] seen", {"c": -1e4}),
        ("m = Where(pad, c, s)", ", bool[B,1,1,T] pad", {"c": -1e9}),
        (
            "h = Shape(s); e = Expand(pad, h); m = Where(e, c, s)",
            ", bool[B,1,1,T] pad",
            {"c": -3e38},
        ),
        (
            "a = Where(seen, s, c); m = Add(a, b)",
            ", bool[S,T] seen, float[B,1,1,T] b",
            {"c": -3e38},
        ),
    ],
)
def test_scales_and_masks(tmp_path, middle, more_inputs, constants):
    result = fused(
        tmp_path, attention(f"{SCORES}; {middle}; p = Softmax(m)", more_inputs, **constants)
    )
    assert result.ops["MultiHeadAttention"] == 1
    assert not result.ops.keys() & {"Transpose", "MatMul", "Softmax"}


@pytest.mark.parametrize("opset", [14, 18])
@pytest.mark.parametrize("heads", [1, 3])
def test_a_query_that_sees_no_key_gives_zeros(tmp_path, opset, heads):
    middle = f"{SCORES}; m = Where(seen, s, c); w = Softmax(m); n = IsNaN(w); p = Where(n, zero, w)"
    model = attention(middle, f", bool[B,{heads},S,T] seen", opset=opset, c=-np.inf, zero=0.0)
    result = fused(tmp_path, model)
    inputs = inputs_for(model, 4)
    inputs["seen"][1, -1, 2] = False
    assert result.ops["MultiHeadAttention"] == 1 and result.snr(inputs) > 90


@pytest.mark.parametrize(
    ("equation", "fires"),
    [
        ("b h i d, b h j d -> b h i j", True),
        ("...id,...jd->...ij", True),
        ("bhid,bhjd->bhji", False),
    ],
)
def test_einsum(tmp_path, equation, fires):
    middle = f'''kt = Transpose<perm=[0,2,1,3]>(k4); s = Einsum<equation="{equation}">(qh, kt)
        p = Softmax(s)'''
    last = MIXING.replace("MatMul", 'Einsum<equation="bhij,bhjd->bhid">')
    model = attention(middle, last=last)
    for value in model.graph.input:
        value.type.tensor_type.shape.dim[1].dim_param = "S"
    assert fused(tmp_path, model).ops["MultiHeadAttention"] == fires


def test_heads_that_are_interleaved_keep_their_order(tmp_path):
    model = model_of(
        "float[B,S,16] x",
        """a = Reshape(x, split); q = Transpose<perm=[0,3,1,2]>(a); k = Transpose<perm=[0,3,2,1]>(a)
        v = Transpose<perm=[0,2,1,3]>(a); s = MatMul(q, k); p = Softmax(s); y = MatMul(p, v)""",
        split=[0, 0, 4, 4],
    )
    assert fused(tmp_path, model).ops["MultiHeadAttention"] == 1


def test_heads_that_are_folded_into_the_batch(tmp_path):
    model = model_of(
        "float[B,7,12] x, float[B,1,1,7] pad",
        """a = Reshape(x, split); b = Transpose<perm=[0,2,1,3]>(a); q = Reshape(b, folded)
        k = Transpose<perm=[0,2,1]>(q); s = MatMul(q, k); u = Reshape(s, apart); m = Add(u, pad)
        n = Reshape(m, square); p = Softmax(n); o = MatMul(p, q); e = Reshape(o, back)
        t = Transpose<perm=[0,2,1,3]>(e); y = Reshape(t, merged)""",
        split=[0, 0, 3, 4],
        folded=[-1, 7, 4],
        apart=[-1, 3, 7, 7],
        square=[-1, 7, 7],
        back=[-1, 3, 7, 4],
        merged=[0, 0, 12],
    )
    result = fused(tmp_path, model)
    assert result.ops["MultiHeadAttention"] == 1 and not result.ops["Transpose"]


@pytest.mark.parametrize(
    ("middle", "options", "reason"),
    [
        ("p = Softmax(s)", {"outputs": "y,p"}, "weights are an output"),
        ("p = Softmax(s)", {"outputs": "y,s"}, "scores are also used"),
        ("p = Softmax<axis=2>(s)", {}, "not over the keys"),
        ("m = Tanh(s); p = Softmax(m)", {}, "go through Tanh"),
        ("w = Softmax(s); p = Mul(w, g)", {"g": normal(3, 1, 1)}, "weights go to Mul"),
        (
            "m = Where(seen, s, c); p = Softmax(m)",
            {"more_inputs": ", bool[S,T] seen", "c": -5.0},
            "do not hide them",
        ),
        (
            "p = Softmax(s); one = ReduceMean<axes=[1]>(vh)",
            {"last": "y = MatMul(p, one)"},
            "count of heads",
        ),
    ],
)
def test_it_says_why_a_block_is_left_alone(tmp_path, middle, options, reason):
    result = fused(tmp_path, attention(f"{SCORES}; {middle}", **options))
    [entry] = result.report.left_alone
    assert (
        entry["fusion"] == "attention" and "Softmax" in entry["node"] and reason in entry["reason"]
    )
    assert "0 of 1 attention" in str(result.report) and reason in str(result.report)


def test_the_check_undoes_a_fusion_that_changes_the_answers(tmp_path):
    """A score of minus infinity is made by an overflow here, which no mask shows."""
    middle = f"{SCORES}; m = Mul(s, c); w = Softmax(m); n = IsNaN(w); p = Where(n, zero, w)"
    onnx.save(attention(middle, c=3e38, zero=0.0), tmp_path / "m.onnx")
    report = ferry.optimize(tmp_path / "m.onnx", tmp_path / "o.onnx", threads=1)
    assert not report.fused and "changed the answers" in report.left_alone[0]["reason"]


ERF = "u = Div(x, root); e = Erf(u); g = Add(e, one)"
GELU = {"root": 2**0.5, "one": 1.0, "half": 0.5, "a": 0.7978845608, "b": 0.044715, "three": 3.0}


@pytest.mark.parametrize("opset", [13, 20])
@pytest.mark.parametrize(
    ("body", "fires"),
    [
        (f"{ERF}; p = Mul(x, g); y = Mul(p, half)", True),
        (f"{ERF}; p = Mul(half, x); y = Mul(g, p)", True),
        ("u = Div(x, root); e = Erf(u); h = Mul(e, half); g = Add(half, h); y = Mul(g, x)", True),
        (
            """c = Pow(x, three); d = Mul(c, b); s = Add(x, d); u = Mul(s, a); t = Tanh(u)
            g = Add(t, one); h = Mul(x, half); y = Mul(h, g)""",
            True,
        ),
        (
            """c = Mul(x, b); d = Mul(c, x); s = Add(d, one); r = Mul(x, a); u = Mul(r, s)
            t = Tanh(u); g = Add(t, one); h = Mul(g, half); y = Mul(x, h)""",
            True,
        ),
        (f"{ERF}; p = Mul(x, g); y = Mul(p, a)", False),
        ("u = Mul(x, a); e = Erf(u); g = Add(e, one); p = Mul(x, g); y = Mul(p, half)", False),
        ("u = Div(x, root); e = Erf(u); g = Add(e, a); p = Mul(x, g); y = Mul(p, half)", False),
    ],
)
def test_gelu(tmp_path, opset, body, fires):
    model = model_of(
        "float[N,6] z", f"x = Add(z, bias); {body}", opset=opset, bias=normal(6), **GELU
    )
    result = fused(tmp_path, model)
    assert result.report.fused == ({"gelu": 1, "bias_gelu": 1} if fires else {})
    assert (result.ops.total() == 1) == fires


def norm(tail, axes="-1", **constants):
    return model_of(
        "float[N,5,6] x",
        f"""m = ReduceMean<axes=[{axes}]>(x); c = Sub(x, m); q = Mul(c, c)
        v = ReduceMean<axes=[{axes}]>(q); w = Add(v, epsilon); d = Sqrt(w); {tail}""",
        opset=13,
        epsilon=0.01,
        **constants,
    )


@pytest.mark.parametrize(
    ("tail", "axes", "shape", "nodes"),
    [
        ("y = Div(c, d)", "2", (), 1),
        ("r = Reciprocal(d); n = Mul(r, c); s = Mul(g, n); y = Add(s, b)", "-1", (1, 1, 6), 1),
        ("n = Div(c, d); s = Mul(n, g); y = Add(s, b)", "2,1", (5, 6), 1),
        ("n = Div(c, d); s = Mul(n, g); y = Add(s, b)", "-1", (5, 1), 3),
    ],
)
def test_layer_norm(tmp_path, tail, axes, shape, nodes):
    result = fused(tmp_path, norm(tail, axes, g=positive(*shape), b=normal(*shape)))
    assert result.ops["LayerNormalization"] == 1 and result.ops.total() == nodes


def test_a_norm_of_channels_is_left_alone(tmp_path):
    result = fused(tmp_path, norm("y = Div(c, d)", "1"))
    assert not result.report.fused and "axis -2" in result.reasons()


@pytest.mark.parametrize(
    ("inputs", "outputs", "reason"),
    [
        ("float[B,S,6] a, float[B,S,6] x", "y", ""),
        ("float[B,6] a, float[B,6] x", "y,s", ""),
        ("float[B,S,6] a, float[B,1,6] x", "y", "differ in shape"),
        ("float[B,2,2,6] a, float[B,2,2,6] x", "y", "4 axes"),
    ],
)
def test_residual_layer_norm(tmp_path, inputs, outputs, reason):
    body = "t = Add(a, bias); s = Add(x, t); y = LayerNormalization<epsilon=0.1>(s, g)"
    result = fused(tmp_path, model_of(inputs, body, outputs, bias=normal(6), g=positive(6)))
    assert reason in result.reasons()
    assert (list(result.ops) == ["SkipLayerNormalization"]) == (not reason)


@pytest.mark.parametrize(("places", "fires"), [("S", True), ("B,S", True), ("B,1", False)])
def test_embedding_layer_norm(tmp_path, places, fires):
    body = """p = Gather(places, position_ids); w = Gather(words, ids); s = Add(p, w)
        y = LayerNormalization(s, g)"""
    tables = {"words": normal(9, 6), "places": normal(40, 6), "g": positive(6)}
    result = optimized(
        tmp_path, model_of(f"int32[B,S] ids, int64[{places}] position_ids", body, **tables)
    )
    assert result.ops["EmbedLayerNormalization"] == fires
    random = np.random.default_rng(0)
    shape = {"S": 7, "B,S": (3, 7), "B,1": (3, 1)}[places]
    ids = {"ids": random.integers(9, size=(3, 7), dtype="i4")}
    assert result.snr(ids | {"position_ids": random.integers(40, size=shape)}) > 90


def test_a_model_with_nothing_to_fuse_is_simplified_and_told_so(cli, tmp_path):
    model = residual_net()
    onnx.helper.set_model_props(model, {"mine": "kept"})
    onnx.save(model, tmp_path / "m.onnx")
    text = cli("optimize", tmp_path / "m.onnx", "-o", tmp_path / "o.onnx", "--threads", 1).stdout
    assert "found no attention, layer normalization or GELU" in text and "(3 Conv, 3 Relu" in text
    assert onnx.load(tmp_path / "o.onnx").metadata_props == model.metadata_props


@pytest.mark.parametrize("level", ["basic", "extended", "all"])
def test_a_level_saves_the_runtimes_own_graph(tmp_path, level):
    model = residual_net()
    onnx.helper.set_model_props(model, {"mine": "kept"})
    result = fused(tmp_path, model, level=level)
    assert bool(result.ops["Relu"] < 3) == (level != "basic")
    assert model.metadata_props[0] in result.model.metadata_props


def test_the_command(cli, tmp_path):
    source, output = tmp_path / "m.onnx", tmp_path / "o.onnx"
    onnx.save(attention(f"{SCORES}; p = Softmax(s)"), source)

    def optimize(*arguments, **more):
        return cli("optimize", source, "-o", output, "--threads", 1, *arguments, **more)

    for arguments, message in [
        (["--target", "npu"], "cpu, cuda, tensorrt"),
        (["--skip", "softmax"], "attention, layer_norm"),
        (["--level", "3"], "basic, extended or all"),
        (["--level", "all", "--fp16"], "use --level basic"),
        (["--keep-float", "s"], "is for --fp16"),
        (["--fp16", "--keep-float", "nowhere"], '"nowhere"'),
    ]:
        assert message in optimize(*arguments, status=2).stderr and not output.exists()
    report = json.loads(optimize("--force", "--json").stdout)
    assert report["fused"] == {"attention": 1} and report["bytes_after"] == output.stat().st_size
    assert report["timing"]["before_ms"] > 0 and report["check"]["verdict"] == "agrees"
    assert json.loads(optimize("--skip", "attention", "--json").stdout)["fused"] == {}
