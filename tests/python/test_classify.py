"""ferry.Model.classify: images in, classes out."""

import io
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import ferry
import tiny_models as tiny

SAMPLES = Path(__file__).parents[1] / "data" / "pictures"
ORANGE = np.full((5, 7, 3), (255, 102, 0), np.uint8)
LOGITS = np.array([1, 0.4, 0])
SIGMOID = 1 / (1 + np.exp(-LOGITS))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.onnx"


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("y = Identity(logits)", tiny.softmax(LOGITS)),
        ("y = Softmax(logits)", tiny.softmax(LOGITS)),
        ("p = Softmax<axis = 1>(means) y = Flatten(p)", tiny.softmax(LOGITS)),
        ("y = LogSoftmax(logits)", tiny.softmax(LOGITS)),
        ("p = Softmax(logits) y = Log(p)", tiny.softmax(LOGITS)),
        ("p = Softmax(logits) y = Mean(p, p)", tiny.softmax(LOGITS)),
        ("e = Exp(logits) total = ReduceSum(e) y = Div(e, total)", tiny.softmax(LOGITS)),
        ("y = Mul(logits, logits)", tiny.softmax(LOGITS**2)),
        ("p = Softmax(logits) y = Add(p, logits)", tiny.softmax(tiny.softmax(LOGITS) + LOGITS)),
        ("y = Sigmoid(logits)", SIGMOID),
    ],
)
def test_softmax_is_applied_only_where_the_model_has_none(path, ending, expected):
    top = ferry.Model(tiny.save_classifier(path, ending)).classify(ORANGE)
    assert [(each.index, each.label) for each in top] == list(enumerate(tiny.COLOURS))
    np.testing.assert_allclose([each.probability for each in top], expected, rtol=1e-5)


def test_logits_that_happen_to_sum_to_one_are_still_logits(path):
    top = ferry.Model(tiny.save_classifier(path)).classify(np.uint8([[[255, 0, 0]]]))
    assert top[0].probability == pytest.approx(tiny.softmax([1, 0, 0])[0])


def test_labels_that_came_without_a_recipe_are_used(path, cli, tmp_path):
    model = onnx.load(tiny.save_classifier(path, recipe=None))
    onnx.helper.set_model_props(
        model, {"ferry.labels": '{"version": 1, "labels": ["rot", "grün", "blau"]}'}
    )
    onnx.save(model, path)
    recipe = {**tiny.RECIPE, "labels": None}
    assert ferry.Model(path, recipe=recipe).classify(ORANGE)[1].label == "grün"
    np.save(tmp_path / "x.npy", ferry.preprocess(ORANGE, recipe))
    [line] = tiny.json_lines(cli("run", path, tmp_path / "x.npy", "--top", 1, "--json"))
    assert line["top"][0]["label"] == "rot"


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ('{"version": 2, "labels": ["rot", "grün", "blau"]}', "has version 2"),
        ('["rot", "grün", "blau"]', "is not JSON of the form"),
        ('{"version": "1", "labels": ["rot", "grün", "blau"]}', "is not JSON of the form"),
        ('{"version": 1, "labels": ["rot", ', "is not JSON of the form"),
    ],
)
def test_labels_that_cannot_be_read_are_left_out(path, cli, tmp_path, stored, message):
    model = onnx.load(tiny.save_classifier(path, recipe=None))
    onnx.helper.set_model_props(model, {"ferry.labels": stored})
    onnx.save(model, path)
    np.save(tmp_path / "x.npy", np.zeros((1, 3, 8, 8), np.float32))
    result = cli("run", path, tmp_path / "x.npy", "--top", 1)
    assert "rot" not in result.stdout and result.stderr.count(message) == 1


def test_a_lone_logit_gets_a_sigmoid(path):
    graph = "(float[1,3,8,8] x) => (float[1,1,1,1] y) { y = ReduceMax(x) }"
    model = ferry.Model(tiny.save(path, graph, {**tiny.RECIPE, "labels": None}))
    assert model.classify(ORANGE) == [ferry.Prediction(0, "0", pytest.approx(SIGMOID[0]))]


def test_finds_the_scores_among_several_outputs(path):
    graph = """(float[n,3,8,8] x) => (float[n,192] features, float[n,3,1,1] y) {
        features = Flatten(x)
        y = GlobalAveragePool(x)
    }"""
    assert ferry.Model(tiny.save(path, graph, tiny.RECIPE)).classify(ORANGE)[0].label == "red"


def test_every_form_of_image(path, tmp_path):
    model = ferry.Model(tiny.save_classifier(path))
    file = tmp_path / "orange.png"
    Image.fromarray(ORANGE).save(file)
    contents = file.read_bytes()
    pictures = [file, str(file), contents, bytearray(contents), Image.open(io.BytesIO(contents))]
    pictures += [ORANGE, ORANGE[::-1], Image.fromarray(ORANGE).quantize(2)]
    expected = model.classify(ORANGE, top=2)
    assert len(expected) == 2
    assert [model.classify(picture, top=2) for picture in pictures] == [expected] * 8
    assert model.classify(pictures * 3, top=2) == [expected] * 24
    assert model.classify([]) == []


@pytest.mark.parametrize("name", ["alpha.png", "cmyk.jpg", "exif-6.jpg", "grey-16-bit.png"])
@pytest.mark.parametrize("decoding", [{}, {"orientation": "stored", "transparency": "drop"}])
def test_a_pil_image_gives_what_its_file_does(name, decoding):
    recipe = {"version": 1, **decoding}
    expected = ferry.preprocess(SAMPLES / name, recipe)
    np.testing.assert_array_equal(ferry.preprocess(Image.open(SAMPLES / name), recipe), expected)
    pixels = ferry.read_image(SAMPLES / name, recipe)
    np.testing.assert_array_equal(ferry.preprocess(pixels, recipe), expected)


def test_files_are_decoded_as_the_recipe_says(cli, path, tmp_path):
    file = tmp_path / "clear.png"
    Image.new("RGBA", (4, 4), (0, 0, 255, 0)).save(file)
    tiny.save_classifier(path, recipe={**tiny.RECIPE, "transparency": "drop"})
    assert ferry.Model(path).classify(file)[0].label == "blue"
    assert tiny.json_lines(cli("run", path, file, "--json"))[0]["top"][0]["label"] == "blue"


@pytest.mark.parametrize("shape", ["1,3,8,8", "3,3,8,8", "n,3,8,8", "n,3,h,w"])
def test_any_batch_axis_gives_each_image_its_own_answer(path, shape):
    recipe = {**tiny.RECIPE, "resize": None} if "h" in shape else tiny.RECIPE
    model = ferry.Model(tiny.save_classifier(path, shape=shape, recipe=recipe))
    colours = [tiny.COLOURS[i * i % 5 % 3] for i in range(11)]
    pictures = [Image.new("RGB", (4 + i // 3, 4), colour) for i, colour in enumerate(colours)]
    assert [top[0].label for top in model.classify(pictures)] == colours


def test_a_batch_axis_that_is_not_as_free_as_it_says(path):
    ending = "shape = Constant<value_ints = [1, 3]>() y = Reshape(logits, shape)"
    model = ferry.Model(tiny.save_classifier(path, ending))
    pictures = [Image.new("RGB", (4, 4), colour) for colour in tiny.COLOURS]
    assert [top[0].label for top in model.classify(pictures)] == tiny.COLOURS


def test_a_model_without_a_batch_axis(path):
    graph = """(float[3,8,8] x) => (float[3] y) {
        axes = Constant<value_ints = [1, 2]>()
        y = ReduceMean<keepdims = 0>(x, axes)
    }"""
    rows = ferry.Model(tiny.save(path, graph, tiny.RECIPE)).classify([ORANGE, ORANGE[..., ::-1]])
    assert [top[0].label for top in rows] == ["red", "blue"]


def test_recipe_and_labels_can_be_replaced(path):
    tiny.save_classifier(path)
    assert ferry.Model(path, labels=["r", "g", "b"]).classify(ORANGE)[0].label == "r"
    model = ferry.Model(path, recipe={**tiny.RECIPE, "color": "bgr", "labels": None})
    assert model.classify(ORANGE)[0].label == "blue"
    assert model.recipe["labels"] == tiny.COLOURS


def test_explains_why_it_cannot_classify(path):
    with pytest.raises(ferry.Error, match="has no recipe"):
        ferry.Model(tiny.save_classifier(path, recipe=None)).classify(ORANGE)
    with pytest.raises(ferry.Error, match=r"\[n,3,8,8\], but the recipe makes .*\[1,3,224,224\]"):
        ferry.Model(path, recipe="imagenet")
    with pytest.raises(ferry.Error, match="3 classes, but there are 2 labels"):
        ferry.Model(path, recipe=tiny.RECIPE, labels=["a", "b"])
    with pytest.raises(ferry.Error, match="task is embed"):
        ferry.Model(path, recipe={**tiny.RECIPE, "task": "embed"}).classify(ORANGE)
    with pytest.raises(ferry.Error, match=r"an image is a uint8 or uint16 array.*got float64"):
        ferry.Model(path, recipe=tiny.RECIPE).classify(ORANGE / 255)
    with pytest.raises(ferry.Error, match=r"caf\\xe9.jpg: cannot be read"):
        ferry.Model(path, recipe=tiny.RECIPE).classify("caf\udce9.jpg")
    with pytest.raises(ferry.Error, match="NaN"):
        ferry.Model(tiny.save_classifier(path, "y = Div(logits, logits)")).classify(ORANGE)
    with pytest.raises(ferry.Error, match="expected class scores"):
        graph = "(float[n,3,8,8] x) => (float[n,3,8,8] y) { y = Neg(x) }"
        ferry.Model(tiny.save(path, graph, tiny.RECIPE)).classify(ORANGE)
