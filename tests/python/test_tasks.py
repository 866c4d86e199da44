"""The tasks multilabel, regress, embed and raw, and the proof that scores are probabilities."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

import ferry
import tiny_models as tiny

ORANGE = np.full((5, 7, 3), (255, 102, 0), np.uint8)
LOGITS = np.array([2, -0.4, -2])
SIGMOID = 1 / (1 + np.exp(-LOGITS))
NUMBERS = {"zero": 0, "half": 0.5, "one": 1, "two": 2, "four": 4, "hundred": 100}


def recipe_for(task, **more):
    return tiny.RECIPE | {"version": 2, "task": task} | more


def save(path, task, ending="y = Identity(logits)", **more):
    """Its logits are four times the means of red, green and blue, less two."""
    graph = f"""(float[n,3,8,8] x) => (float[n,3] y) {{
        means = GlobalAveragePool(x)
        row = Flatten(means)
        wide = Mul(row, four)
        logits = Sub(wide, two)
        {ending}
    }}"""
    numbers = {name: np.array(number, np.float32) for name, number in NUMBERS.items()}
    return tiny.save(path, graph, recipe_for(task, **more), **numbers)


@pytest.fixture
def picture(tmp_path):
    return tiny.save_image(tmp_path / "orange.png", (255, 102, 0))


def test_each_label_of_a_multilabel_model_has_its_own_probability(out, cli, picture):
    model = ferry.Model(save(out, "multilabel"))
    np.testing.assert_allclose([each.probability for each in model.classify(ORANGE)], SIGMOID, 1e-5)
    assert [each.label for each in model.multilabel(ORANGE)] == ["red"]
    assert [len(row) for row in model.multilabel([ORANGE, ORANGE * 0], threshold=0.3)] == [2, 0]
    [flag] = json.loads(cli("run", out, picture, "--json").stdout)["top"]
    assert flag == {"class": 0, "label": "red", "probability": pytest.approx(SIGMOID[0])}
    assert "no class reaches" in cli("run", out, picture, "--threshold", 0.9).stdout


def test_a_regression_gives_its_values_as_they_are(out, cli, picture):
    model = ferry.Model(save(out, "regress", "y = Mul(logits, hundred)"))
    assert model.regress(ORANGE)[1] == ferry.Measurement(1, "green", pytest.approx(-40))
    assert "  red = 200\n" in cli("run", out, picture).stdout
    np.save(out.with_name("x.npy"), np.zeros((2, 3, 8, 8), np.float32))
    rows = json.loads(cli("run", out, out.with_name("x.npy"), "--json").stdout)["rows"]
    assert [row["values"][2] for row in rows] == [{"index": 2, "label": "blue", "value": -200}] * 2
    with pytest.raises(ferry.Error, match="task is regress, not classify; use regress"):
        model.classify(ORANGE)


def test_an_embedding(out, cli, picture):
    model = ferry.Model(save(out, "embed"))
    np.testing.assert_allclose(model.embed(ORANGE), LOGITS, 1e-5)
    np.testing.assert_allclose(model.embed([ORANGE] * 11), [LOGITS] * 11, 1e-5)
    printed = json.loads(cli("run", out, picture, "--json").stdout)
    np.testing.assert_allclose(printed["embedding"], LOGITS, 1e-5)
    assert printed["outputs"][0]["values"] == printed["embedding"]


def test_raw_outputs_are_given_no_meaning_until_a_task_is(out, cli, picture):
    save(out, None)
    assert json.loads(cli("run", out, picture, "--json").stdout).keys() == {"input", "outputs"}
    assert "--task" in cli("run", out, picture, "--top", 1, status=2).stderr
    assert " 88.1%  red" in cli("run", out, picture, "--task", "multilabel").stdout
    assert ferry.Model(out, task="regress").regress(ORANGE)[0].value == pytest.approx(2)


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("y = Sigmoid(logits)", SIGMOID),
        ("p = Sigmoid(logits) y = Sub(one, p)", 1 - SIGMOID),
        ("p = Sigmoid(logits) y = Log(p)", SIGMOID),
        (
            "p = Sigmoid(logits) q = Sqrt(p) s = Add(p, q) y = Div(s, two)",
            (SIGMOID + SIGMOID**0.5) / 2,
        ),
        ("h = Mul(logits, half) t = Tanh(h) u = Add(t, one) y = Mul(u, half)", SIGMOID),
        ("m = Neg(logits) e = Exp(m) d = Add(e, one) y = Reciprocal(d)", SIGMOID),
        ("e = Exp(logits) d = Add(one, e) y = Div(e, d)", SIGMOID),
        ("y = Clip(logits, zero, one)", [1, 0, 0]),
        ("y = HardSigmoid(logits)", 0.2 * LOGITS + 0.5),
        ("above = Greater(logits, zero) y = Cast<to = 1>(above)", [1, 0, 0]),
        (
            """c = Constant<value = bool {1}>()
            y = If<then_branch = a () => (float[n,3] p) { p = Sigmoid(logits) },
                   else_branch = b () => (float[n,3] q) { q = Softmax(logits) }>(c)""",
            SIGMOID,
        ),
        # These have a Sigmoid near their end, and are logits all the same.
        ("p = Sigmoid(logits) y = Mul(p, logits)", 1 / (1 + np.exp(-LOGITS * SIGMOID))),
        ("p = Sigmoid(logits) y = Sub(p, half)", 1 / (1 + np.exp(0.5 - SIGMOID))),
    ],
)
def test_probabilities_are_told_by_their_range(out, ending, expected):
    top = sorted(
        ferry.Model(save(out, "multilabel", ending)).classify(ORANGE), key=lambda p: p.index
    )
    np.testing.assert_allclose([each.probability for each in top], expected, 1e-5, 1e-7)


@pytest.mark.parametrize(
    "ending",
    ["y = Relu(row)", "p = HardSigmoid<alpha = 1.0, beta = 0.0>(row) s = Add(p, p) y = Sub(s, p)"],
)
def test_scores_that_could_be_either_are_asked_about(out, ending):
    save(out, "multilabel", ending)
    with pytest.raises(ferry.Error, match=r"whether those are logits or probabilities.*--scores"):
        ferry.Model(out).classify(ORANGE)
    assert ferry.Model(out, scores="probabilities").classify(ORANGE)[
        1
    ].probability == pytest.approx(0.4)
    with pytest.raises(ferry.Error, match="holds -2, but its scores are said to be probabilities"):
        ferry.Model(save(out, "multilabel", scores="probabilities")).classify(ORANGE)


def test_classes_that_a_matrix_merges_stay_probabilities(out):
    merge = "m = Constant<value = float[3,3] {1,0,0, 1,0,0, 0,0,1}>()"
    top = ferry.Model(
        save(out, "classify", f"{merge} p = Softmax(logits) y = Gemm(p, m)")
    ).classify(ORANGE)
    assert top[0].probability == pytest.approx(tiny.softmax(LOGITS)[:2].sum())


def test_a_regression_of_points_is_flattened(out):
    graph = "(float[n,3,8,8] x) => (float[n,3,8,1] y) { y = MaxPool<kernel_shape = [1,8]>(x) }"
    model = ferry.Model(tiny.save(out, graph, recipe_for("regress", labels=[])))
    assert [each.value for each in model.regress(ORANGE)] == pytest.approx(
        [1] * 8 + [0.4] * 8 + [0] * 8
    )


def test_a_softmax_in_percent_is_not_put_through_another(out):
    top = ferry.Model(save(out, "classify", "p = Softmax(logits) y = Mul(p, hundred)")).classify(
        ORANGE
    )
    np.testing.assert_allclose([each.probability for each in top], tiny.softmax(LOGITS), 1e-5)


@pytest.mark.parametrize(
    "ending",
    [
        'y = Resize<mode = "linear">(p, , scales)',
        'y = Resize<mode = "cubic">(p, , scales)',
        "y = AveragePool<kernel_shape = [3,3], pads = [1,1,1,1]>(p)",
        "y = Conv<pads = [1,1,1,1]>(p, blur)",
        "q = Mul(p, p) y = Max(p, q)",
        "a = ReduceMin(p) b = ReduceMax(p) c = Sub(p, a) d = Sub(b, a) y = Div(c, d)",
    ],
)
@pytest.mark.parametrize("suffix", [".onnx", ".ort"])
def test_a_mask_stays_probabilities_through_what_follows_its_sigmoid(tmp_path, ending, suffix):
    graph = f"(float[1,1,32,32] x) => (float[1,1,?,?] y) {{ p = Sigmoid(x) {ending} }}"
    weights = {"scales": np.float32([1, 1, 2, 2]), "blur": np.full((1, 1, 3, 3), 1 / 9, np.float32)}
    recipe = {"version": 1, "task": "segment", "color": "grey", "scale": 0.1, "mean": 12}
    path = tiny.save(tmp_path / "m.onnx", graph, recipe, **weights)
    if suffix == ".ort":
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(path.with_suffix(suffix))
        onnxruntime.InferenceSession(path, options)
    picture = np.zeros((32, 32), np.uint8)
    picture[8:24, 8:16] = 255
    found = ferry.Model(path.with_suffix(suffix)).segment(picture)
    assert (found.classes != (picture > 0)).sum() <= 4


def test_version_1_keeps_the_first_of_two_outputs_and_version_2_asks(out, tmp_path):
    graph = """(float[n,3,8,8] x) => (float[n,3,1,1] a, float[n,3,1,1] b) {
        a = GlobalAveragePool(x)
        b = Neg(a)
    }"""
    model = ferry.Model(tiny.save(out, graph, tiny.RECIPE))
    assert model.classify(ORANGE)[0].label == "red" and model.recipe["outputs"] == {"answer": "a"}
    side = (
        graph.replace("a, float", "logits, float")
        .replace("a = G", "logits = G")
        .replace("Neg(a)", "Sigmoid(logits)")
    )
    assert ferry.Model(tiny.save(out, side, tiny.RECIPE)).recipe["outputs"] == {"answer": "logits"}
    tiny.save(out, graph, recipe_for("classify"))
    with pytest.raises(ferry.Error, match=r'"a".*"b".*--answer'):
        ferry.Model(out).classify(ORANGE)
    assert ferry.Model(out, answer="b").classify(ORANGE)[0].label == "blue"
    with pytest.raises(ferry.Error, match='has no output "c"'):
        ferry.Model(out, answer="c").classify(ORANGE)


def save_layers(path, task, bias=0):
    random = np.random.default_rng(0)
    graph = """(float[n,3,8,8] x) => (float[n,3] y) {
        c = Conv(x, w) r = Relu(c) f = Flatten(r) y = Gemm(f, g, b)
    }"""
    weights = {"w": random.normal(size=(64, 3, 3, 3)), "g": random.normal(0, 0.015, (2304, 3))}
    weights = {name: np.float32(each) for name, each in weights.items()}
    recipe = task and recipe_for(task)
    return tiny.save(path, graph, recipe, b=np.full(3, bias, np.float32), **weights)


SAMPLES = {"x": np.random.default_rng(1).normal(size=(60, 3, 8, 8)).astype(np.float32)}


def quantized(tmp_path, task, bias=0, **options):
    """The report, and the two models' answers."""
    before, after = save_layers(tmp_path / "m.onnx", task, bias), tmp_path / "int8.onnx"
    np.savez(tmp_path / "test.npz", **SAMPLES)
    options |= {"data": SAMPLES, "test_data": tmp_path / "test.npz"}
    report = ferry.quantize(before, after, force=True, threads=1, **options)
    return report, *(ferry.Model(each, threads=1).run(SAMPLES)["y"] for each in (before, after))


def test_a_multilabel_model_is_judged_by_the_flags_that_change(tmp_path):
    report, before, after = quantized(tmp_path, "multilabel", max_drop=50)
    flags = report.accuracy["flags"]
    assert report.accuracy["top1"] is None and "flags change" in str(report)
    assert (flags["count"], flags["before"]) == (180, (before >= 0).sum())
    assert flags["lost"] + flags["added"] == ((before >= 0) != (after >= 0)).sum()


def test_a_regression_is_judged_in_its_own_units(tmp_path):
    report, before, after = quantized(tmp_path, "regress", max_error=10)
    assert (
        report.accuracy["within_budget"]
        and "no value moves by more than 10" in report.accuracy["budget"]
    )
    for value, was, error in zip(
        report.accuracy["values"], before.T, (after - before).T, strict=True
    ):
        assert value["rms_error"] == pytest.approx(np.sqrt((error**2).mean()), rel=1e-2)
        assert value["largest_error"] == pytest.approx(np.abs(error).max(), rel=1e-2)
        assert value["spread"] == pytest.approx(was.std(), rel=1e-3)
    with pytest.raises(ferry.Error, match="--max-error is for the task regress"):
        quantized(tmp_path, "classify", max_error=1)


def test_a_large_value_that_varies_little_is_held_to_its_spread(tmp_path):
    before = save_layers(tmp_path / "m.onnx", "regress", bias=20000)
    report = ferry.optimize(before, tmp_path / "half.onnx", fp16=True, data=SAMPLES, force=True)
    accuracy = report.fp16["accuracy"]
    assert accuracy["snr_db"] > 60 and "beside a spread of" in accuracy["reason"]


def test_an_embedding_is_judged_by_its_cosine(tmp_path):
    report, before, after = quantized(tmp_path, "embed")
    cosines = (
        (before * after).sum(1) / np.linalg.norm(before, axis=1) / np.linalg.norm(after, axis=1)
    )
    assert report.accuracy["cosine"] == pytest.approx(cosines.mean(), abs=1e-5)


@pytest.mark.parametrize("step", ["simplify", "optimize", "quantize", "prune"])
def test_every_step_stores_the_recipe_that_it_was_given(tmp_path, step):
    model, result = save_layers(tmp_path / "m.onnx", None), tmp_path / "result.onnx"
    options = {
        "quantize": {"force": True},
        "prune": {"force": True, "speedup": 1.1, "measure": "flops"},
    }
    getattr(ferry, step)(
        model, result, recipe=recipe_for("regress"), data=SAMPLES, **options.get(step, {})
    )
    assert [each.key for each in onnx.load(result).metadata_props] == ["ferry.recipe"]
    assert [each.label for each in ferry.Model(result).regress(ORANGE)] == tiny.COLOURS
