import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import numpy_helper

import ferry
from onnx_text import write_model

PICTURES = Path(__file__).parents[1] / "data" / "pictures"
NET = """(float[batch,8] x) => (float[batch,5] y) {
    [first] a = MatMul(x, w1)
    [bend] b = Relu(a)
    [second] c = MatMul(b, w2)
    [last] y = Tanh(c)
}"""
WEIGHTS = {"w1": (8, 6), "w2": (6, 5)}


@pytest.fixture
def make(tmp_path):
    names = (tmp_path / f"model{i}.onnx" for i in range(100))
    return lambda text, **weights: write_model(next(names), text, **weights)


def run(path, **inputs):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(path, options).run(None, inputs)[0].astype(np.float64)


def rows(count, width=8):
    return np.random.default_rng(0).standard_normal((count, width), np.float32)


def test_equal_models_agree_at_two_sizes(cli, make):
    text = cli("verify", make(NET, **WEIGHTS), make(NET, **WEIGHTS)).stdout
    assert "x [1,8]" in text and "x [2,8]" in text
    assert "agrees exactly on 4 samples" in text


def test_the_figures_are_numpys(make):
    a, b = make(NET, **WEIGHTS), make(NET.replace("Relu", "Abs"), **WEIGHTS)
    x = rows(16)
    wanted, got = run(a, x=x), run(b, x=x)
    report = ferry.verify(a, b, data={"x": x})
    assert not report
    (output,) = report.outputs
    assert output.largest_error == pytest.approx(np.abs(wanted - got).max())
    assert output.snr_db == pytest.approx(
        10 * np.log10((wanted**2).sum() / ((wanted - got) ** 2).sum())
    )
    assert 0 < output.top1_agreement == (wanted.argmax(1) == got.argmax(1)).mean() < 1


def test_a_mismatch_exits_1_and_names_the_node(cli, make):
    a, b = make(NET, **WEIGHTS), make(NET.replace("Relu", "Abs"), **WEIGHTS)
    assert 'first node that differs: Abs "bend"' in cli("verify", a, b, status=1).stdout
    report = json.loads(cli("verify", a, b, "--json", status=1).stdout)
    assert (report["verdict"], report["first_difference"]["value"]) == ("differs", "b")


def test_the_node_is_found_when_every_name_has_changed(make):
    other = """(float[n,8] input) => (float[n,5] output) {
        [n0] v0 = MatMul(input, w1)
        [n1] v1 = Relu(v0)
        [n2] v2 = MatMul(v1, wrong)
        [n3] output = Tanh(v2)
    }"""
    report = ferry.verify(make(NET, **WEIGHTS), make(other, w1=(8, 6), wrong=(6, 5)))
    assert report.first_difference.node == "n2"
    assert any('"input" of the second model stands for "x"' in note for note in report.notes)


def test_a_name_that_a_fusion_has_left_to_another_value_is_not_blamed(make):
    plain = NET.replace("Relu(a)", "Relu(twice)").replace("[bend]", "twice = Add(a, a) [bend]")
    w1 = rows(8, 6)
    fused = make(NET.replace("Tanh", "Sigmoid"), w1=2 * w1, w2=(6, 5))
    assert ferry.verify(make(plain, w1=w1, w2=(6, 5)), fused).first_difference.node == "last"


def test_one_model_agrees_on_two_providers(cli, make):
    model = make(
        "(float[n,16,h,w] x) => (float[n,16,h,w] y) { c = Conv<pads=[1,1,1,1]>(x, k) y = Relu(c) }",
        k=(16, 16, 3, 3),
    )
    report = ferry.verify(model)
    assert report and 0 < report.largest_error < 1e-2
    assert (report.first["provider"], report.second["provider"]) == ("reference", "ferry")
    assert " on cpu" in cli("verify", model, "--provider", "cpu,ferry").stdout
    assert "no provider" in cli("verify", model, "--provider", "abacus", status=2).stderr


def test_a_providers_fault_is_traced_to_its_node(make):
    """Winograd rounds otherwise than a direct convolution, which is a fault if none is allowed."""
    text = """(float[1,16,24,24] x) => (float[1,16,24,24] y) {
        a = Neg(x) b = Abs(a) [conv] c = Conv<pads=[1,1,1,1]>(b, k) d = Neg(c) e = Abs(d) y = Neg(e)
    }"""
    report = ferry.verify(make(text, k=(16, 16, 3, 3)), providers="ferry", min_snr_db=250)
    assert report.first_difference.node == "conv"


@pytest.mark.parametrize(
    "body",
    [
        "h = Cast<to=10>(x) y = Cast<to=1>(h)",
        "r = Sqrt(x) y = Mul(r, r)",  # NaN where the first has a number.
        "y = Mul(x, one_wrong)",
        "y = Transpose(x)",
    ],
)
def test_small_faults_are_found_in_float32(make, body):
    one_wrong = np.ones(100_000, np.float32)
    one_wrong[7] = 1.02
    ends = "(float[1,100000] x) => (float[?,?] y)"
    a, b = make(ends + "{ y = Identity(x) }"), make(ends + f"{{ {body} }}", one_wrong=one_wrong)
    x = np.sign(rows(1, 100_000)) + rows(1, 100_000) / 3
    assert ferry.verify(a, b, data={"x": x}).verdict == "differs"


def test_large_integers_must_be_equal(make):
    text = "(int64[4] x) => (int64[4] y) { y = Add(x, k) }"
    report = ferry.verify(make(text, k=np.int64(2**60)), make(text, k=np.int64(2**60 + 1)))
    assert "4 of 4 elements differ" in report.reason


def test_the_tolerance_suits_the_precision(make):
    w = rows(8, 50)
    text = "(float[n,8] x) => (float[n,50] y) { y = MatMul(x, w) }"
    full = make(text, w=w)
    half = ferry.verify(full, make(text.replace("float", "float16"), w=w.astype(np.float16)))
    assert half and half.precision == "float16" and half.snr_db < 80

    quantized = make(
        text.replace("y = ", "w = DequantizeLinear(q, scale) y = "),
        q=np.round(w * 25).astype(np.int8),
        scale=np.float32(0.04),
    )
    report = ferry.verify(full, quantized)
    assert report and report.precision == "int8"
    assert not ferry.verify(full, quantized, min_snr_db=60)
    assert not ferry.verify(full, make(text.replace("float", "float16"), w=np.float16(w * 1.1)))


def test_an_output_that_is_only_rounding_error_is_no_fault(make):
    ends = "(float[64] x) => (float[64] y)"
    report = ferry.verify(
        make(ends + "{ a = Mul(x, k) b = Div(a, k) y = Sub(b, x) }", k=np.float32(3.3)),
        make(ends + "{ a = Div(x, k) b = Mul(a, k) y = Sub(b, x) }", k=np.float32(3.3)),
    )
    assert report and "rounding the inputs" in report.notes[0]


def test_token_ids_cover_their_table_and_masks_have_padding(make):
    text = """(int64[batch,length] words, int64[batch,length] attention_mask) => (float[?,?] y) {
        e = Gather(table, words) m = Cast<to=1>(attention_mask) y = Mul(e, m)
    }"""
    table = rows(1, 7)[0]
    a = make(text, table=table)
    assert ferry.verify(a, a)
    assert not ferry.verify(a, make(text, table=table + (np.arange(7) > 3).astype(np.float32)))
    assert not ferry.verify(a, make(text.replace("Mul(e, m)", "Identity(e)"), table=table))


@pytest.mark.parametrize(
    ("inputs", "body", "weights"),
    [
        ("float[n] x", "y = Reshape(x, to)", {"to": np.int64([-1, 4])}),
        ("float[n,a] x, float[n,b] z", "y = Add(x, z)", {}),
        ("float[n,3,h,w] x", "y = SpaceToDepth<blocksize=32>(x)", {}),
        ("float[n,1,samples] x", "y = Conv(x, k)", {"k": (1, 1, 400)}),
        ("float[] x", "y = Conv(x, k)", {"k": (2, 3, 1, 1)}),
        (
            'float[1,past] x, float[1,new] z, float[1,"past + new"] mask',
            "c = Concat<axis=1>(x, z) y = Add(c, mask)",
            {},
        ),
    ],
)
def test_sizes_are_found_that_the_model_accepts(make, inputs, body, weights):
    model = make(f"({inputs}) => (float[] y) {{ {body} }}", **weights)
    report = ferry.verify(model, model)
    assert report and len(set(report.samples)) >= 2


def test_a_fault_at_only_one_size_is_found(make):
    text = "(float[n,length] x) => (float[?,?] y) { y = Reshape(x, to) }"
    assert not ferry.verify(make(text, to=np.int64([0, -1])), make(text, to=np.int64([1, -1])))


def test_a_batch_that_is_free_only_in_name_is_noted(make):
    model = make("(float[n,6] x) => (float[2,3] y) { y = Reshape(x, to) }", to=np.int64([2, 3]))
    assert '"n" is declared dynamic' in ferry.verify(model, model).notes[0]


@pytest.mark.parametrize("pads", [[1, 1, 1, 1], [0, 0, 1, 0], [1, 0, 0, 0]])
def test_zero_padding_is_told_from_a_pools_own(make, pads):
    ends = "(float[1,1,8,8] x) => (float[1,1,?,?] y)"
    pool = "y = MaxPool<kernel_shape=[3,3]"
    widths = np.int64([0, 0, *pads[:2], 0, 0, *pads[2:]])
    padded = make(f"{ends} {{ p = Pad(x, widths) {pool}>(p) }}", widths=widths)
    assert not ferry.verify(padded, make(f"{ends} {{ {pool}, pads={pads}>(x) }}"))


def test_an_upper_bound_is_reached(make):
    text = "(float[64] x) => (float[64] y) { y = Clip(x, , top) }"
    assert not ferry.verify(make(text, top=np.float32(6)), make(text, top=np.float32(100)))


def test_nan_does_not_hide_a_fault(make):
    ends = "(float[64] x) => (float y)"
    a = make(ends + "{ l = Log(x) y = ReduceSum<keepdims=0>(l) }")
    assert not ferry.verify(a, make(ends + "{ l = Log(x) y = ReduceMean<keepdims=0>(l) }"))


@pytest.mark.parametrize("op", ["Abs", "Neg"])
def test_both_branches_are_taken(make, op):
    text = """(bool flag, float[8] x) => (float[8] y) { y = If(flag) <
        then_branch = t () => (float[8] a) { a = Abs(x) },
        else_branch = e () => (float[8] b) { b = Neg(x) }> }"""
    assert ferry.verify(make(text), make(text.replace(op, "Exp"))).first_difference.op == "If"


def test_random_operators_hide_no_fault_and_make_none(make):
    text = "(float[n,8] x) => (float[n,8] y) { r = RandomNormalLike(x) y = Add(x, r) }"
    assert ferry.verify(make(text), make(text.replace(" r", " noise")))
    assert not ferry.verify(make(text), make(text.replace("Add", "Sub")))


def test_sizes_come_from_the_second_model_or_from_shape(cli, make):
    a = make(NET, **WEIGHTS)
    report = ferry.verify(a, make(NET.replace("batch", "7"), **WEIGHTS))
    assert report and set(report.samples) == {"generated x [7,8]"}
    assert "x [9,8]" in cli("verify", a, a, "--shape", "x:9,8").stdout


def test_a_lost_output_differs_and_unlike_inputs_are_refused(cli, make):
    both = make(NET.replace(" y)", " y, float[batch,6] b)", 1), **WEIGHTS)
    assert 'no output "b"' in ferry.verify(both, make(NET, **WEIGHTS)).reason
    wide = make(NET.replace("batch,8", "batch,9"), w1=(9, 6), w2=(6, 5))
    assert "no sample suits both" in cli("verify", both, wide, status=2).stderr


def test_a_model_that_cannot_run_is_unchecked_or_differs(cli, make):
    good, custom = make(NET, **WEIGHTS), make(NET.replace("Relu", "custom.Bend"), **WEIGHTS)
    assert "unchecked: " in cli("verify", custom, good, status=1).stdout
    assert "unchecked: " in cli("verify", custom, good, "--force").stdout
    assert not ferry.verify(custom, good)
    assert "Bend" in cli("verify", good, custom, status=1).stdout


def test_stacks_of_arrays_are_cut_to_the_batch(make, tmp_path):
    fixed = make(NET.replace("batch", "2"), **WEIGHTS)
    np.save(tmp_path / "stack.npy", rows(6).astype(np.float64))
    assert len(ferry.verify(fixed, fixed, data=tmp_path / "stack.npy").samples) == 3
    free = make(NET, **WEIGHTS)
    np.save(tmp_path / "one.npy", rows(1)[0])
    np.savez(tmp_path / "labelled.npz", x=rows(40), labels=np.arange(40))
    assert len(ferry.verify(free, free, data=tmp_path).samples) == 3 + 1 + 1
    timed = make(NET.replace("batch", "time"), **WEIGHTS)
    assert len(ferry.verify(timed, timed, data=tmp_path / "labelled.npz").samples) == 1


def test_several_inputs_come_by_name_or_in_order(make, tmp_path):
    text = "(float[n,8] p, float[n,3] q) => (float[n,11] y) { y = Concat<axis=1>(p, q) }"
    model = make(text)
    np.savez(tmp_path / "ordered.npz", rows(2), rows(2, 3))
    np.save(tmp_path / "p.npy", rows(2))
    np.save(tmp_path / "q.npy", rows(2, 3))
    for number in (2, 10):
        folder = tmp_path / "sets" / f"test_data_set_{number}"
        folder.mkdir(parents=True)
        onnx.save_tensor(numpy_helper.from_array(rows(number)), folder / "input_0.pb")
        onnx.save_tensor(numpy_helper.from_array(rows(number, 3), "q"), folder / "input_1.pb")
    data = [tmp_path / name for name in ("sets", "ordered.npz", "q.npy", "p.npy")]
    report = ferry.verify(model, model, data=data)
    assert report and len(report.samples) == 4
    assert report.samples[1].endswith("test_data_set_10")


def test_images_need_a_recipe_and_a_bad_one_costs_only_itself(cli, make, tmp_path):
    model = make("(float[n,3,224,224] x) => (float[n,3,1,1] y) { y = GlobalAveragePool(x) }")
    for name in ("cats/cmyk.jpg", "dogs/alpha.png"):
        (tmp_path / "photos" / name).parent.mkdir(parents=True)
        shutil.copy(PICTURES / Path(name).name, tmp_path / "photos" / name)
    (tmp_path / "photos" / "labels.csv").write_text("file,class\n")
    (tmp_path / "photos" / "broken.jpg").write_bytes(b"")
    arguments = ["verify", model, "--data", tmp_path / "photos"]
    assert "has no recipe" in cli(*arguments, status=2).stderr
    report = json.loads(cli(*arguments, "--recipe", "imagenet", "--json").stdout)
    assert len(report["samples"]) == 2 and "broken.jpg" in report["notes"][0]
    assert report["outputs"][0]["top1_agreement"] == 1


def test_bad_arguments_exit_2(cli, make, tmp_path):
    model = make(NET, **WEIGHTS)
    np.save(tmp_path / "wide.npy", rows(2, 9))
    (tmp_path / "cut.onnx").write_bytes(model.read_bytes()[:100])
    (tmp_path / "empty").mkdir()
    for arguments, message in [
        (["--data", tmp_path / "wide.npy"], 'wide.npy: input "x" takes float32 [batch,8]'),
        (["--data", tmp_path / "missing"], "missing"),
        (["--data", tmp_path / "empty"], "holds no"),
        (["--shape", "z:1,8"], 'no input "z"'),
        ([tmp_path / "cut.onnx"], "cut.onnx"),
    ]:
        assert message in cli("verify", model, *arguments, status=2).stderr


def test_names_cannot_drive_the_terminal(cli, make):
    a, b = make(NET, **WEIGHTS), make(NET.replace("Relu", "Abs"), **WEIGHTS)
    b.write_bytes(b.read_bytes().replace(b"bend", b"\x1b[2J"))
    assert "\x1b" not in cli("verify", a, b, status=1).stdout


@pytest.mark.parametrize(("number", "dtype"), [(24, "float8_e8m0"), (25, "uint2"), (26, "int2")])
def test_types_that_onnx_runtime_numbers_otherwise_keep_their_meaning(make, number, dtype):
    text = f"(float[4] x) => (float[4] y) {{ y = Cast<to={number}>(x) }}"
    models = []
    for body in (text, text.replace("y = ", "n = Neg(x) y = ").replace(">(x)", ">(n)")):
        models.append(make(body, opset=25, ir_version=13))
        model = onnx.load(models[-1])
        model.graph.output[0].type.tensor_type.elem_type = number
        onnx.save(model, models[-1])
    if dtype == "float8_e8m0":  # It has no sign.
        assert ferry.verify(models[0], providers="cpu", data={"x": np.float32([1, 2, 4, 8])})
    else:
        report = ferry.verify(*models, providers="cpu", data={"x": np.float32([0, 1, 1, 0])})
        assert report.largest_error == 2 and (" -1," in report.reason) == (dtype == "int2")
