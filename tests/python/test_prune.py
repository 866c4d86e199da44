"""`ferry prune`. Stock ONNX Runtime runs the results, and arithmetic is counted, so that no timing
decides."""

import json
from dataclasses import dataclass

import numpy as np
import onnx
import pytest

import ferry
from quantize_helpers import decibels, samples_of, weights
from simplify_helpers import batch_norm, model_of, normal, ops, run

PICTURE = "float[N,8,H,W] x"
# The 16 of 64 channels that matter: at random, and as 4 whole groups of 16.
SCATTERED = np.random.default_rng(0).permutation(64) < 16
GROUPED = np.repeat(np.random.default_rng(1).permutation(16) < 4, 4)


@dataclass
class Result:
    original: onnx.ModelProto
    model: onnx.ModelProto
    report: ferry.PruneReport

    def snr(self, *shape):
        """On samples that it was not fitted to."""
        samples = samples_of(*shape, count=4, seed=7)
        return decibels(*([run(m, x)[0] for x in samples] for m in (self.original, self.model)))

    def widths(self):
        return {layer["name"]: layer["channels_after"] for layer in self.report.layers}


def pruned(folder, model, data, **options):
    """By default as far as it goes, which is to a quarter."""
    onnx.save(model, folder / "in.onnx")
    options = {"speedup": 1000, "measure": "flops", "curve_points": 1, "force": True, **options}
    report = ferry.prune(folder / "in.onnx", folder / "out.onnx", data=data, threads=1, **options)
    result = onnx.load(folder / "out.onnx")
    onnx.checker.check_model(result, full_check=True)
    assert result.graph.input == model.graph.input
    assert [o.name for o in result.graph.output] == [o.name for o in model.graph.output]
    return Result(model, result, report)


def reading(used, outputs=4, size=3, seed=0):
    """The weights of a convolution that ignores all channels but those that are `used`."""
    return weights(outputs, len(used), size, size, seed=seed) * np.float32(used)[:, None, None]


def around(body, used=SCATTERED, opset=17, **constants):
    """64 channels `a`, then the body, and a layer that reads its `z`."""
    return model_of(
        PICTURE,
        f"c = Conv<pads=[1,1,1,1]>(x, w0, b0); a = Relu(c); {body}; y = Conv(z, w1)",
        opset=opset,
        w0=weights(64, 8, 3, 3),
        b0=normal(64) / 4,
        w1=reading(used),
        **constants,
    )


NORM = {"gamma": normal(64, seed=1), "beta": normal(64, seed=2)}
HALVES = np.tile(np.random.default_rng(2).permutation(32) < 8, 2)
BODIES = {
    "pools": around(
        """p = MaxPool<kernel_shape=[2,2]>(a); q = Pad<mode="reflect">(p, pads)
        z = AveragePool<kernel_shape=[2,2]>(q)""",
        pads=[0, 0, 1, 1, 0, 0, 1, 1],
    ),
    "constants": around(
        "p = Sub(a, shift); z = PRelu(p, slope)", shift=normal(1, 64, 1, 1), slope=normal(64, 1, 1)
    ),
    "residual": around(
        """b = Conv(a, w2); r = Relu(b); d = Conv(r, w3); z = Add(d, a)""",
        w2=reading(SCATTERED, 64, 1),
        w3=reading(GROUPED, 64, 1, seed=1),
    ),
    "concat": around(
        "b = Conv(x, w2); z = Concat<axis=1>(b, x, a)",
        np.concatenate([GROUPED, [True] * 8, SCATTERED]),
        w2=weights(64, 8, 1, 1),
    ),
    "concat of rows": around("b = Conv(x, w2); z = Concat<axis=2>(a, b)", w2=weights(64, 8, 1, 1)),
    "depthwise": around(
        "z = Conv<group=64>(a, w2, b2)",
        np.repeat(SCATTERED, 2),
        w2=weights(128, 1, 3, 3),
        b2=normal(128),
    ),
    "many groups": around("z = Conv<group=16>(a, w2)", GROUPED, w2=weights(64, 4, 3, 3)),
    "two groups": around("z = Conv<group=2>(a, w2)", HALVES[::-1], w2=reading(HALVES[:32], 64)),
    "transposed": around(
        "z = ConvTranspose<strides=[2,2]>(a, w2, b2)",
        GROUPED,
        w2=reading(SCATTERED, 64, 2).transpose(1, 0, 2, 3),
        b2=normal(64),
    ),
    "batch norm": around(
        "n = BatchNormalization(a, gamma, beta, mean, variance); z = Tanh(n)", **batch_norm(64)
    ),
    "instance norm": around("z = InstanceNormalization(a, gamma, beta)", **NORM),
    "group norm": around(
        "z = GroupNormalization<num_groups=16>(a, gamma, beta)", GROUPED, opset=21, **NORM
    ),
    "PyTorch's group norm": around(
        """g = Reshape(a, groups); n = InstanceNormalization(g, ones, zeros); s = Shape(a)
        r = Reshape(n, s); z = Mul(r, scale)""",
        GROUPED,
        groups=[0, 16, -1],
        ones=np.ones(16, np.float32),
        zeros=np.zeros(16, np.float32),
        scale=normal(64, 1, 1),
    ),
    "squeeze and excite": around(
        """m = ReduceMean<axes=[2,3], keepdims=0>(a); f = Gemm<transB=1>(m, w2); r = Relu(f)
        e = Gemm<transB=1>(r, w3); s = Sigmoid(e); u = Reshape(s, shape); z = Mul(a, u)""",
        w2=reading(SCATTERED, 8, 1)[:, :, 0, 0],
        w3=weights(64, 8),
        shape=[-1, 64, 1, 1],
    ),
    "channels last": around(
        """t = Transpose<perm=[0,2,3,1]>(a); m = MatMul(t, w2); b = Add(m, b2); r = Relu(b)
        z = Transpose<perm=[0,3,1,2]>(r)""",
        GROUPED,
        w2=reading(SCATTERED, 64, 1)[:, :, 0, 0].T,
        b2=normal(64),
    ),
    "resize to a computed size": around(
        """s = Shape(a); sizes = Mul(s, factors); z = Resize(a, "", "", sizes)""",
        factors=[1, 1, 2, 2],
    ),
    "a count that is read": around(
        """s = Shape(a); f = Cast<to=1>(s); total = ReduceSum(f); z = Div(a, total)"""
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_channels_that_do_not_matter_go_and_the_answers_stay(tmp_path, name):
    result = pruned(tmp_path, BODIES[name], samples_of(2, 8, 10, 10))
    assert result.widths()["c"] == 16
    assert result.report.parameters_after < result.report.parameters_before / 3
    assert result.snr(3, 8, 9, 12) > 80


@pytest.mark.parametrize(
    ("parting", "opset"),
    [
        ("p, q = Split<axis=1>(a)", 11),
        ("p, q = Split<axis=1, num_outputs=2>(a)", 18),
        ("p = Slice(a, zero, back, one); q = Slice(a, back, end, one)", 17),
    ],
)
def test_each_part_of_a_split_is_cut_by_itself(tmp_path, parting, opset):
    model = model_of(
        PICTURE,
        f"a = Conv(x, w0); {parting}; r = Relu(p); t = Tanh(q); z = Concat<axis=1>(t, r); "
        "y = Conv(z, w1)",
        opset=opset,
        w0=weights(128, 8, 3, 3),
        w1=reading(np.concatenate([SCATTERED, GROUPED])),
        **{"zero": [0], "one": [1], "back": [-64], "end": [1000]},
    )
    result = pruned(tmp_path, model, samples_of(2, 8, 10, 10))
    assert result.widths()["a"] == 32
    assert result.snr(1, 8, 9, 12) > 80


def test_channels_are_followed_into_a_flattened_layer(tmp_path):
    model = model_of(
        "float[N,8,6,6] x",
        "c = Conv(x, w0); r = Relu(c); f = Flatten(r); y = Gemm<transB=1>(f, w1)",
        w0=weights(64, 8, 3, 3),
        w1=reading(SCATTERED, 10, 4).reshape(10, -1),
    )
    result = pruned(tmp_path, model, samples_of(4, 8, 6, 6))
    assert result.widths() == {"c": 16, "y": 10}
    assert result.snr(3, 8, 6, 6) > 80


def test_attention_loses_whole_heads(tmp_path):
    heads = "; ".join(
        f"{n} = MatMul(x, w{n}); {n}r = Reshape({n}, split); {n}t = Transpose<perm={perm}>({n}r)"
        for n, perm in {"q": [0, 2, 1, 3], "k": [0, 2, 3, 1], "v": [0, 2, 1, 3]}.items()
    )
    model = model_of(
        "float[N,T,8] x",
        f"""{heads}; s = MatMul(qt, kt); p = Softmax(s); o = MatMul(p, vt)
        t = Transpose<perm=[0,2,1,3]>(o); m = Reshape(t, merge); y = MatMul(m, w)""",
        **{f"w{n}": weights(64, 8, seed=i).T for i, n in enumerate("qkv")},
        w=reading(GROUPED, 8, 1)[:, :, 0, 0].T,
        split=[0, 0, 16, 4],
        merge=[0, 0, 64],
    )
    result = pruned(tmp_path, model, samples_of(2, 20, 8))
    assert result.widths() == {"q": 16, "k": 16, "v": 16, "y": 8}
    assert result.snr(3, 7, 8) > 80


def two_layers(w0, w1, between="Relu(h)", **constants):
    return model_of(
        f"float[1,T,{len(w0)}] x",
        f"h = MatMul(x, w0); r = {between}; m = MatMul(r, w1); y = Add(m, bias)",
        w0=w0,
        w1=w1,
        bias=normal(w1.shape[1]) / 10,
        **constants,
    )


@pytest.mark.parametrize("between", ["Relu(h)", "LayerNormalization(h, gamma, beta)"])
def test_the_weights_are_those_of_least_squares(tmp_path, between):
    model = two_layers(weights(64, 48).T, weights(4, 64).T, between, **NORM)
    data = samples_of(1, 500, 48, count=16)
    result = pruned(tmp_path, model, data)
    assert result.widths()["h"] == 16
    inputs = {"x": np.concatenate([sample["x"] for sample in data[::2]], axis=1)}
    result.model.graph.output.add(name="r")
    (wanted,), (actual, kept) = run(model, inputs), run(result.model, inputs)
    terms = np.column_stack([kept[0], np.ones(4000)])
    best = terms @ np.linalg.lstsq(terms, wanted[0], rcond=1e-5)[0]
    assert decibels(best, actual[0]) > 50
    assert decibels(wanted[0], best) < 20


def test_wide_layers_are_solved_too(tmp_path):
    """They take several panels of the factorization. Each channel has a twin, twice as large."""
    half = weights(160, 200)
    model = two_layers(np.concatenate([half, 2 * half]).T, weights(8, 320).T)
    result = pruned(tmp_path, model, samples_of(1, 1000, 200), speedup=1.99)
    assert result.widths()["h"] == 160
    assert result.snr(1, 50, 200) > 40


def branches(loudness):
    """Two branches of one size, whose errors reach the output at different strengths."""
    return model_of(
        "float[N,8,12,12] x",
        """left = Conv(x, w0); a = Relu(left); b = Conv(a, w1); t = Tanh(b); m = Mul(t, loudness)
        right = Conv(x, w2); c = Relu(right); d = Conv(c, w3); u = Tanh(d); y = Add(m, u)""",
        w0=weights(64, 8, 3, 3),
        w1=weights(8, 64, 3, 3),
        w2=weights(64, 8, 3, 3, seed=1),
        w3=weights(8, 64, 3, 3, seed=1),
        loudness=loudness,
    )


@pytest.mark.parametrize(("loudness", "widths"), [(0.05, (32, 64)), (20.0, (64, 32))])
def test_the_cut_falls_where_it_harms_least_and_stops_at_the_speedup(tmp_path, loudness, widths):
    result = pruned(tmp_path, branches(loudness), samples_of(2, 8, 12, 12), speedup=1.3)
    assert (result.widths()["left"], result.widths()["right"]) == widths
    assert result.report.speedup == pytest.approx(4 / 3)
    before, after = (ferry.inspect(tmp_path / name).flops for name in ("in.onnx", "out.onnx"))
    assert before / after == pytest.approx(4 / 3, rel=0.01)


def test_the_cut_falls_where_it_saves_most(tmp_path):
    model = model_of(
        "float[N,8,16,16] x",
        """p = MaxPool<kernel_shape=[4,4], strides=[4,4]>(x); small = Conv(p, w0); a = Abs(small)
        b = Conv(a, w1); up = Resize(b, "", scales); large = Conv(x, w2); c = Abs(large)
        d = Conv(c, w3); y = Add(up, d)""",
        **{f"w{i}": weights(64, 8, 1, 1, seed=i) for i in (0, 2)},
        **{f"w{i}": weights(8, 64, 1, 1, seed=i) for i in (1, 3)},
        scales=[1.0, 1.0, 4.0, 4.0],
    )
    widths = pruned(tmp_path, model, samples_of(8, 8, 16, 16), speedup=1.2).widths()
    assert (widths["small"], widths["large"]) == (64, 48)


OBSTACLES = {
    "z = LRN<size=3>(a)": "its channels reach LRN",
    "z = Softmax<axis=1>(a)": "its channels reach Softmax",
    "m = ReduceMax<axes=[1]>(a); z = Mul(a, m)": "its channels reach ReduceMax",
    "t = Tile(x, times); z = Add(a, t)": "ties its channels to some that no layer makes",
    """g = Reshape(a, apart); t = Transpose<perm=[0,2,1,3]>(g); f = Reshape(t, joined)
    z = Unsqueeze(f, one_more)""": "its channels reach Reshape",
    """s = ReduceSum<keepdims=0>(x); b = Cast<to=9>(s)
    z = If<then_branch = t () => (float[] p) { p = Neg(a) },
           else_branch = e () => (float[] q) { q = Abs(a) }>(b)""": "its channels reach",
}


@pytest.mark.parametrize("body", OBSTACLES)
def test_channels_that_cannot_be_followed_stay(tmp_path, body):
    model = model_of(
        "float[1,8,6,6] x",
        f"a = Conv(x, w0); {body}; h = Conv(z, w1); r = Relu(h); y = Conv(r, w2)",
        w0=weights(64, 8, 1, 1),
        w1=weights(64, 64, 1, 1),
        w2=reading(SCATTERED, size=1),
        **{"times": [1, 8, 1, 1], "apart": [1, 2, 32, 36], "joined": [1, 64, 36], "one_more": [3]},
    )
    result = pruned(tmp_path, model, samples_of(1, 8, 6, 6))
    assert result.widths() == {"a": 64, "h": 16, "y": 4}
    assert OBSTACLES[body] in result.report.layers[0]["obstacle"]
    assert result.snr(1, 8, 6, 6) > 80


def test_a_shared_weight_is_cut_for_each_layer(tmp_path):
    model = model_of(
        PICTURE,
        """a = Conv(x, w0); r = Relu(a); p = Conv(r, w1); n = Neg(x); b = Conv(n, w0); t = Tanh(b)
        q = Conv(t, w2); y = Mul(p, q)""",
        w0=weights(64, 8, 3, 3),
        w1=reading(SCATTERED),
        w2=reading(GROUPED),
    )
    assert pruned(tmp_path, model, samples_of(2, 8, 10, 10)).snr(1, 8, 9, 9) > 80


@pytest.fixture
def command(cli, tmp_path):
    model = branches(0.05)
    onnx.helper.set_model_props(model, {"author": "someone"})
    onnx.save(model, tmp_path / "net.onnx")
    np.save(tmp_path / "x.npy", normal(16, 8, 12, 12))

    def prune(*options, model="net.onnx", data=("--data", "x.npy"), measure="flops", status=0):
        arguments = [model, "-o", "p.onnx", "--threads", 1, "--measure", measure, *data, *options]
        (tmp_path / "p.onnx").unlink(missing_ok=True)
        result = cli("prune", *arguments, status=status, cwd=tmp_path)
        assert (tmp_path / "p.onnx").exists() == (status == 0)
        return result

    return prune


def test_the_report_has_the_curve_and_the_model_keeps_its_metadata(command, tmp_path):
    report = json.loads(command("--speedup", 4, "--curve-points", 4, "--force", "--json").stdout)
    speedups = [point["speedup"] for point in report["curve"]]
    decibels_left = [point["accuracy"]["snr_db"] for point in report["curve"]]
    assert speedups == pytest.approx([2, 8 / 3, 4])
    assert decibels_left == sorted(decibels_left, reverse=True)
    assert speedups[-1] == report["speedup"]
    assert report["bytes_after"] == (tmp_path / "p.onnx").stat().st_size < report["bytes_before"]
    result = onnx.load(tmp_path / "p.onnx")
    assert [(each.key, each.value) for each in result.metadata_props] == [("author", "someone")]
    assert sorted(ops(result).split()) == sorted(ops(branches(0.05)).split())


def test_a_result_past_the_budget_is_declined_unless_forced(command, tmp_path):
    declined = command("--speedup", 2, "--curve-points", 4, status=1).stdout
    assert "declined    it is past the budget" in declined
    assert "ask for 1.60, where the budget held" in declined
    command("--speedup", 1.6)
    assert "forced      it is past the budget" in command("--speedup", 2, "--force").stdout
    with pytest.raises(ferry.DeclinedError) as raised:
        pruned(tmp_path, branches(1.0), samples_of(2, 8, 12, 12), speedup=2, force=False)
    assert not raised.value.report.accuracy["within_budget"]


def test_a_speedup_out_of_reach_is_refused_with_the_most_that_there_is(command):
    assert "out of reach: the deepest cut gives 4.00" in command("--speedup", 5, status=1).stderr
    assert "forced      a speed-up of 5 is out" in command("--speedup", 5, "--force").stdout


def test_timing_gives_a_sound_model_whatever_the_clock_says(command, tmp_path):
    report = json.loads(command("--speedup", 1.3, "--force", "--json", measure="time").stdout)
    assert report["speedup"] == report["timing"]["before_ms"] / report["timing"]["after_ms"]
    assert (report["speedup"] < 1.3) == any("out of reach" in o for o in report["objections"])
    assert report["parameters_after"] < report["parameters_before"]
    inputs = {"x": np.load(tmp_path / "x.npy")}
    answers = (run(onnx.load(tmp_path / name), inputs)[0] for name in ("net.onnx", "p.onnx"))
    assert decibels(*answers) == pytest.approx(report["accuracy"]["snr_db"], abs=0.1)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Relu(x)", "it has no Conv, ConvTranspose, Gemm or MatMul"),
        ("y = Conv(x, wide)", '"y" cannot because its channels reach the output "y"'),
        ("a = Conv(x, w); r = Relu(a); y = Conv(r, w)", "no cut of its 8 channels leaves"),
    ],
)
def test_a_model_with_nothing_to_prune_says_what_it_has(command, tmp_path, body, message):
    model = model_of(PICTURE, body, wide=weights(64, 8, 1, 1), w=weights(8, 8, 1, 1))
    onnx.save(model, tmp_path / "other.onnx")
    said = command("--speedup", 1.2, model="other.onnx", status=1).stderr
    assert "other.onnx: has nothing to prune" in said
    assert message in said


def test_bad_input_is_refused(command, tmp_path):
    for speedup in (1, 0.5, "nan", "inf"):
        assert "expected a factor above 1" in command("--speedup", speedup, status=2).stderr
    assert "time and flops" in command("--speedup", 2, measure="watts", status=2).stderr
    assert "expected 1 to 20" in command("--speedup", 2, "--curve-points", 0, status=2).stderr
    assert "give some with --data" in command("--speedup", 2, data=(), status=2).stderr
    files = (tmp_path / "net.onnx", tmp_path / "int8.onnx")
    ferry.quantize(*files, data=tmp_path / "x.npy", force=True, threads=1)
    assert "prune the float model" in command("--speedup", 2, model="int8.onnx", status=2).stderr
