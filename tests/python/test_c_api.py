"""The C interface, called from ctypes and from C, and the C++ layer over it as C++17."""

import ctypes as c
import json
import re
import subprocess
import threading

import numpy as np
import pytest
from PIL import Image

import c_api as api
import detectors
import tiny_models as tiny
from bundle_support import COMPILER, reference, run, save_network
from installs import ROOT

ORANGE = (255, 102, 0)
MEANS = np.array(ORANGE) / 255


@pytest.fixture(scope="module")
def library(build):
    return api.Library(build / "lib" / "libferry_runtime.so")


@pytest.fixture
def picture(tmp_path):
    return tiny.save_image(tmp_path / "橙色.png", ORANGE)


def file(path):
    return api.Image(path=str(path).encode())


def model_for(library, tmp_path, task):
    recipe = tiny.RECIPE | {"version": 2, "task": task}
    return library.open(tiny.save_classifier(tmp_path / "模型.onnx", recipe=recipe))


def test_a_path_bytes_and_pixels_give_one_answer(library, tmp_path, picture):
    bgr = np.full((10, 20, 3), ORANGE[::-1], np.uint8)
    bgr[:, 12:] = 7  # Outside the view.
    images = [
        file(picture),
        api.Image(encoded=picture.read_bytes(), encoded_size=picture.stat().st_size),
        api.Image(pixels=bgr.ctypes.data, width=12, height=10, format=api.BGR, stride=60),
    ]
    model = model_for(library, tmp_path, "classify")
    for answer in library.predict(model, 0, images, api.TaskOptions(top=2)):
        found = [(each.index, each.label, each.value) for each in api.items_of(answer)]
        red, green, _ = map(pytest.approx, tiny.softmax(MEANS))
        assert found == [(0, b"red", red), (1, b"green", green)]
        assert (answer.width, answer.height) == (12, 10)
        library.raw.ferry_answer_release(c.byref(answer))
    library.raw.ferry_model_release(model)


def test_the_tasks_of_one_row(library, tmp_path, picture):
    def answer(name, task, **options):
        model = model_for(library, tmp_path, name)
        return library.predict(model, task, [file(picture)], api.TaskOptions(**options))[0]

    values = [each.value for each in api.items_of(answer("regress", api.REGRESS))]
    np.testing.assert_allclose(values, MEANS, 1e-6)
    vector = answer("embed", api.EMBED)
    np.testing.assert_allclose(vector.embedding[: vector.embedding_size], MEANS, 1e-6)
    flags = answer("multilabel", api.MULTILABEL, has_threshold=1, threshold=0.55)
    assert [each.label for each in api.items_of(flags)] == [b"red", b"green"]
    with pytest.raises(api.CallError, match="task is embed, not classify"):
        answer("embed", api.CLASSIFY)


def test_boxes_and_the_classes_of_pixels(library, out, tmp_path):
    picture = file(tiny.save_image(tmp_path / "a.png", "red", (192, 128)))
    rows = np.array([[[10, 20, 30, 40, 0.9, 1], [0, 0, 5, 5, 0.3, 0]]], np.float32)
    recipe = detectors.STRETCH | {"head": "rows", "labels": ["a", "b"]}
    model = library.open(detectors.save_constant(out, recipe, {"rows": rows}))
    options = api.TaskOptions(has_threshold=1, threshold=0.5)
    [found] = api.items_of(library.predict(model, api.DETECT, [picture], options)[0])
    assert (found.label, list(found.box), found.has_mask) == (b"b", [20, 40, 60, 80], 0)

    scores = np.zeros((1, 2, 64, 96), np.float32)
    scores[0, 0, :16], scores[0, 1, 16:] = 1, 1
    recipe = detectors.STRETCH | {"task": "segment"}
    model = library.open(detectors.save_constant(out, recipe, {"scores": scores}))
    [answer] = library.predict(model, api.SEGMENT, [picture])
    classes = np.ctypeslib.as_array(answer.classes, (answer.height, answer.width))
    np.testing.assert_array_equal(classes.sum(1), [0] * 32 + [192] * 96)
    assert [(each.index, each.value) for each in api.items_of(answer)] == [(1, 18432), (0, 6144)]


def test_tensors_run_and_outlive_a_model_from_memory(library, out):
    data = save_network(out).read_bytes()
    options = c.byref(api.Options(provider=b"cpu", threads=1))
    model = library.make(c.c_void_p, "model_from_memory", data, c.c_size_t(len(data)), options)
    info = library.raw.ferry_model_describe(model).contents
    port = info.inputs[0].contents
    assert (info.provider, info.input_count, info.output_count) == (b"cpu", 1, 1)
    assert (port.name, port.shape[: port.rank], port.axis_names[0]) == (b"x", [-1, 3, 16, 16], b"n")

    x = np.random.default_rng(0).standard_normal((2, 3, 16, 16), np.float32)
    shape = (c.c_int64 * 4)(*x.shape)
    tensor = api.Tensor(name=b"x", type=api.FLOAT32, rank=4, shape=shape, data=x.ctypes.data)
    output, one = c.POINTER(api.Tensor)(), c.c_size_t(1)
    library.call("run", model, c.byref(tensor), one, c.byref(output), one)
    library.raw.ferry_model_release(model)
    y = np.ctypeslib.as_array(c.cast(output.contents.data, c.POINTER(c.c_float)), (2, 5))
    assert (output.contents.name, output.contents.shape[:2]) == (b"y", [2, 5])
    np.testing.assert_allclose(y, reference(out, {"x": x}), 1e-4)
    library.raw.ferry_tensor_release(output)


def test_a_recipe_is_edited_by_field_and_followed(library, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    recipe = library.make(c.c_void_p, "recipe_load", b"imagenet-stretch")
    for field, number in {b"resize.width": 8, b"resize.height": 6, b"mean.0": 0}.items():
        library.call("recipe_set_number", recipe, field, c.c_double(number))
    text = library.make(c.POINTER(api.Texts), "recipe_to_json", recipe).contents.texts[0]
    assert json.loads(text)["resize"]["width"] == 8

    image = c.byref(file(tmp_path / "a.png"))
    tensor = library.make(c.POINTER(api.Tensor), "preprocess", image, recipe).contents
    red = np.ctypeslib.as_array(c.cast(tensor.data, c.POINTER(c.c_float)), (6, 8))
    expected = np.array(Image.fromarray(pixels).resize((8, 6), Image.BILINEAR))[..., 0]
    np.testing.assert_allclose(red, expected / 255 / 0.229, 1e-6)
    decoded = library.make(c.POINTER(api.Image), "decode", image, None).contents
    assert c.string_at(decoded.pixels, pixels.size) == pixels.tobytes()
    for field, number in {b"resize.filter": 9, b"crop.width": 1, b"resize.size": 0.5}.items():
        with pytest.raises(api.CallError, match=field.decode()):
            library.call("recipe_set_number", recipe, field, c.c_double(number))


def test_every_member_of_a_recipe_crosses():
    def members(text):
        return re.findall(r"^ +(?! |static|return)[\w:<>, ]+ (\w+)(?: = [^=\n]*)?;", text, re.M)

    headers = ROOT / "include" / "ferry"
    struct = (headers / "recipe.h").read_text().split("\n};")[0]
    listed = re.findall(r'visit\("([\w.]+)"', (headers / "detail" / "recipe_fields.h").read_text())
    words = [word for name in listed for word in name.split(".")]
    assert len(members(struct)) > 50
    assert [
        name for name in members(struct) if words.count(name) < members(struct).count(name)
    ] == []


def test_wrong_calls_get_a_status_and_a_message(library, tmp_path, picture):
    model = model_for(library, tmp_path, "classify")
    Newer = api.struct(**dict(api.TaskOptions._fields_[1:]), later=c.c_int64)
    assert library.predict(model, 0, [file(picture)], Newer(top=1))[0].item_count == 1
    one, place = c.c_size_t(1), c.byref(c.c_void_p())
    pixels = {"pixels": c.addressof(one), "width": 1, "height": 1}
    calls = {
        "gone.onnx: cannot be read": lambda: library.open("gone.onnx"),
        "path is NULL": lambda: library.call("model_open", None, None, place),
        "the place for the result is NULL": lambda: library.call("recipe_create", None),
        "model is NULL": lambda: library.predict(None, 0, [file(picture)]),
        "struct_size of images is 0": lambda: library.predict(model, 0, [api.Image(struct_size=0)]),
        "upgrade ferry": lambda: library.predict(model, 0, [file(picture)], Newer(later=1)),
        "task is 99": lambda: library.predict(model, 99, [file(picture)]),
        "format is 9": lambda: library.predict(model, 0, [api.Image(**pixels, format=9)]),
        "set only one": lambda: library.predict(model, 0, [api.Image(**pixels, path=b"a")]),
        "pixels": lambda: library.predict(model, 0, [api.Image(width=1, height=1)]),
        "output_count is 0": lambda: library.call("run", model, None, one, None, c.c_size_t(0)),
        "inputs is NULL": lambda: library.call("run", model, None, one, place, one),
    }
    for message, call in calls.items():
        with pytest.raises(api.CallError, match=message) as raised:
            call()
        assert raised.value.args[0] == api.BAD_INPUT

    other = threading.Thread(target=library.raw.ferry_recipe_create, args=[None])
    other.start()
    other.join()
    assert library.raw.ferry_last_error() == b"inputs is NULL"


def test_messages_go_to_the_callback(library, tmp_path, capfd):
    heard = []
    callback = api.LOG(lambda context, level, text: heard.append((context, level, text)))
    library.raw.ferry_set_log(callback, c.c_void_p(42), 1)
    try:
        model_for(library, tmp_path, "classify")
    finally:
        library.raw.ferry_set_log(None, None, 0)
    model_for(library, tmp_path, "classify")
    [(context, level, text)] = heard
    assert (context, level) == (42, 1) and "模型.onnx: on the ferry provider" in text.decode()
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("source", "flags"), [("classify.c", "-xc -std=c99"), ("classify.cpp", "-std=c++17")]
)
def test_the_examples_are_standard_and_call_only_c(build, out, picture, tmp_path, source, flags):
    program, lib = tmp_path / "classify", build / "lib"
    compiler = str(COMPILER).replace("g++", "gcc") if "-xc" in flags else COMPILER
    strict = ["-Wall", "-Wextra", "-pedantic-errors", "-Werror", f"-I{ROOT}/include"]
    linking = [f"-L{lib}", "-lferry_runtime", f"-Wl,-rpath,{lib}", "-Wl,--allow-shlib-undefined"]
    command = [compiler, *flags.split(), *strict, ROOT / "examples" / source, *linking]
    subprocess.run([*command, "-o", program], check=True)
    assert (
        "red 0.52"
        in subprocess.check_output([program, tiny.save_classifier(out), picture]).decode()
    )
    imports = subprocess.check_output(["nm", "-DCu", program], text=True)
    assert "ferry_predict" in imports and "ferry::" not in imports


def test_the_csharp_example_classifies(build, out, picture, tmp_path):
    program, library = tmp_path / "Classify.exe", build / "lib" / "libferry_runtime.so"
    run("mcs", "-warnaserror", f"-out:{program}", ROOT / "examples" / "Classify.cs")
    mapping = f'<configuration><dllmap dll="ferry" target="{library}"/></configuration>'
    program.with_suffix(".exe.config").write_text(mapping)
    tiny.save_classifier(out, recipe=tiny.RECIPE | {"labels": ["红", "绿", "蓝"]})
    locale = {"LC_ALL": "C.UTF-8"}
    words = run("mono", program, out, picture, env=locale).stdout.split()
    assert words[::2] == ["红", "绿", "蓝"]
    assert list(map(float, words[1::2])) == pytest.approx(tiny.softmax(MEANS), rel=1e-5)
    assert "橙色.png" in run("mono", program, picture, picture, env=locale, status=1).stderr


def test_the_library_does_not_call_its_own_headers_layer():
    layer = re.compile(
        r"(?<![\w.>\"])(read_image|decode_image|read_labels|preprocess)\(|Recipe::(load|from_json)\(|ferry/model\.h"
    )
    sources = [path for path in (ROOT / "src").rglob("*") if path.suffix in (".h", ".cpp")]
    assert [path for path in sources if layer.search(path.read_text())] == []
