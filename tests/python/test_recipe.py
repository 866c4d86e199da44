import json
import re
from pathlib import Path

import pytest
import yaml

import ferry
from ferry import _core
from images import MEAN, STD

NAMES = ["tench, Tinca tinca", "crème brûlée", "猫 🐈", '"quoted"', "007"]
LINES = "\n".join(NAMES)


def load_recipe(preset_or_path):
    return _core.Recipe.load(preset_or_path).to_json()


def check_recipe(text):
    return _core.Recipe.from_json(text).to_json()


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "file.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


def test_every_field_survives():
    recipe = {
        "version": 2,
        "depth": 12,
        "window": {
            "rule": "size",
            "width": 9,
            "height": 7,
            "anchor": "top_left",
            "x": 3,
            "fill": 1,
        },
        "outputs": {"answer": "a", "boxes": "b", "classes": "c", "masks": "d"},
        "scores": "logits",
        "boxes": {"form": "yxyx", "units": "fractions"},
        "orientation": "stored",
        "transparency": "drop",
        "color": "bgr",
        "resize": {
            "rule": "short_side",
            "size": 800,
            "max_size": 1333,
            "filter": "bicubic",
            "antialias": False,
            "arithmetic": "torch",
        },
        "crop": {"width": 3, "height": 4, "rounding": "down"},
        "scale": 1 / 127.5,
        "mean": MEAN,
        "std": STD,
        "layout": "nhwc",
        "element_type": "float16",
        "task": "embed",
        "labels": [*NAMES, "\n\x00\x1b"],
    }
    assert json.loads(check_recipe(json.dumps(recipe))) == recipe


def test_the_example_in_the_docs_is_a_recipe():
    page = (Path(__file__).resolve().parents[2] / "docs" / "recipe.md").read_text()
    example = re.search(r"```json(.*?)```", page, re.DOTALL)[1]
    assert json.loads(check_recipe(example))["labels"] == ["cat", "dog"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_file_as_windows_saves_it(encoding, file):
    preset = load_recipe("imagenet")
    assert load_recipe(file(preset.replace("\n", "\r\n").encode(encoding))) == preset


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(ferry.Error, match=r"imagnet: .*imagenet, imagenet-stretch and yolo"):
        load_recipe("imagnet")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"version": 3, "new": 1}, "version 3.*upgrade ferry"),
        ({"version": None}, '"version" is null; expected 1'),
        ({"colour": "rgb"}, '"colour".*expected one of version, .*color'),
        ({"color": "RGB"}, '"color" is "RGB"; expected one of rgb, bgr, grey'),
        ({"resize": 224}, '"resize" is 224; expected an object'),
        ({"resize": {}}, '"resize.size" is missing'),
        ({"resize": {"size": "224"}}, '"resize.size" is "224"; expected a whole number'),
        ({"resize": {"size": 22.4}}, "expected a whole number"),
        ({"resize": {"size": 0}}, "expected 1 to 16384"),
        ({"resize": {"size": 2**32 + 224}}, "smaller"),
        ({"resize": {"size": 8, "width": 8}}, '"resize.width"'),
        ({"resize": {"size": 8, "max_size": 4}}, "expected 8 to"),
        ({"resize": {"size": 8, "antialias": False}}, "expected true with pillow"),
        ({"resize": {"size": 8, "filter": "area", "arithmetic": "torch"}}, "only nearest, bil"),
        ({"depth": 17}, "expected 8 to 16"),
        ({"resize": {"rule": "keep"}}, '"resize.multiple" is missing'),
        ({"outputs": {"answer": 0}}, "a name in quotes"),
        ({"input": "arrays", "mean": 0}, '"mean", which means nothing there'),
        ({"crop": {"width": 1, "height": 1}, "letterbox": {"width": 1, "height": 1}}, "both"),
        ({"letterbox": {"width": 1, "height": 1, "fill": 256}}, "expected 0 to 255"),
        ({"mean": [1, 2]}, "one number or three"),
        ({"mean": MEAN, "color": "grey"}, "one number, as the color is grey"),
        ({"mean": 1e300}, "cannot hold"),
        ({"std": [1, 0, 1]}, '"std" has 0'),
        ({"scale": 0}, '"scale" is 0'),
        ({"element_type": "uint8"}, 'from 0 to 1, which uint8 cannot hold.*"scale": 1'),
        ({"element_type": "bool"}, "expected float32"),
        ({"labels": ["a", 2]}, "class 1 is 2"),
    ],
)
def test_a_wrong_field_is_named(fields, message, file):
    with pytest.raises(ferry.Error, match=rf"file\.txt: .*{message}"):
        load_recipe(file(json.dumps({"version": 1, **fields})))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 1,\n}', "not valid JSON.*line 2"),
        ('{"version": 1, "scale": 1, "scale": 2}', '"scale" twice'),
        ("[" * 100_000, "nested"),
        ("[1]", "expected an object"),
    ],
    ids=range(4),
)
def test_wrong_json(text, message):
    with pytest.raises(ferry.Error, match=message):
        check_recipe(text)


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES + "\n\n \n",
        LINES.replace("\n", "\r\n").encode("utf-8-sig"),
        LINES.replace("\n", "\r"),
        LINES.replace("\n", "\r\r\n"),
        LINES.replace("\n", " \t\n\xa0 "),
        ("\ufeff" + LINES).encode("utf-16-le"),
        ("\ufeff" + LINES).encode("utf-16-be"),
        json.dumps(NAMES, indent=2),
        json.dumps(dict(reversed(list(enumerate(NAMES))))),
        json.dumps({name: number for number, name in enumerate(NAMES)}),
        json.dumps({"hidden_size": 8, "id2label": dict(enumerate(NAMES))}),
    ],
    ids=range(12),
)
def test_labels_as_people_save_them(content, file):
    assert _core.read_labels(file(content)) == NAMES


BIRDS = ["cat", "no", "sea bird, gull"]


@pytest.mark.parametrize(
    "content",
    [
        "2 sea bird, gull\n0 cat\n1 no",
        "sea bird, gull 2\ncat 0\nno 1\n",
        "0: cat\n\n1: no\n2:sea bird, gull",
        "# classes\n00\tcat\n01\tno\n02\tsea bird, gull",
        'id,name\r\n0,cat\r\n2,"sea bird, gull"\r\n1,no\r\n',
        '"cat";"0"\n"no";"1"\n"sea bird, gull";"2"',
        "sep=;\nid;name;\n0.0;cat;\n;;\n1.0;no;\n2.0;sea bird, gull;",
        "2.sea bird, gull\n0.cat\n1.no",
        "Id Name\n[1] no\n[0] cat\n[2] sea bird, gull",
        "class 2: sea bird, gull\nclass 0: cat\nclass 1: no",
        "sea bird, gull - 2\ncat - 0\nno - 1",
        "0. cat\n1. no\n2. sea bird, gull",
        "0: 'cat',\n1: 'no',\n2: 'sea bird, gull'",
        "{0: 'cat',\n 1: 'no',\n 2: \"sea bird, gull\"}",
        str(BIRDS),
        "n02123045 cat\nn00000001 no\nn02041246 sea bird, gull",
        json.dumps({n: [f"n0000000{n}", name] for n, name in enumerate(BIRDS)}),
        "train: images\nnc: 3\nnames: ['cat', no, 'sea bird, gull']  # classes",
        yaml.dump({"path": "../data", "names": dict(enumerate(BIRDS)), "download": "a\nb"}),
        yaml.dump({"names": BIRDS, "kpt_shape": [17, 3]}).encode("utf-16"),
    ],
    ids=range(20),
)
def test_numbered_lists_synsets_and_yaml(content, file):
    assert _core.read_labels(file(content)) == BIRDS


def test_numbered_names_may_repeat(file):
    assert _core.read_labels(file("2 bad\n0 ok\n1 bad\n3 ok")) == ["ok", "bad", "bad", "ok"]


def test_a_class_that_a_numbered_list_skips_is_called_by_its_number(file):
    assert _core.read_labels(file("0  person\n1  car\n3  stop sign")) == [
        "person",
        "car",
        "2",
        "stop sign",
    ]


@pytest.mark.parametrize(
    "names",
    [
        ["[PAD]", "a"],
        ["7"],
        ["0", "1"],
        ["crane", "crane"],
        ["<unk>", "<s>"],
        ["grade 1", "grade 0", "grade 2"],
        ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"],
        ["30 zone", "50 limit"],
        ["0", "180"],
        ["0 - 2", "3 - 9", "10 - 19"],
        ["001.Albatross", "002.Auklet"],
        ["0_normal", "1_crack"],
        ["ok", "1 crack", "2 holes"],
        ["M6", "M8", "2x4"],
    ],
)
def test_names_that_look_like_something_else(names, file):
    assert _core.read_labels(file("\n".join(names))) == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no names"),
        ("[]", "has no names"),
        ("cat\r\n\r\ndog", "line 2 is blank"),
        ("\ncat", "line 1 is blank"),
        ("cat\ncrème".encode("cp1252"), "line 2 is not valid UTF-8"),
        (b"cat\n\xed\xa0\x80", "line 2 is not valid UTF-8"),
        ("cat\ndog".encode("utf-16")[:-1], "line 2 is not valid UTF-16"),
        ("cat\ndog".encode("utf-16-le"), "no byte order mark"),
        ("1 cat\n2 dog", "read in two ways, since its numbers start at 1"),
        ("cat,2\ndog,1", "read in two ways, since its numbers start at 1"),
        ("0 cat 1\n1 dog 0", "read in two ways.*first or the last"),
        ("0: cat\n1: dog\n1: hen", "lines 2 and 3 are both class 1"),
        ("2 hen\n0 cat\ndog\n3 owl", "line 3 has no class number"),
        ("1 dog\n0 cat\n1 hen", "lines 1 and 3 are both class 1"),
        ("0: cat\n1: dog\nhen", "line 3 has no class number"),
        ("0: cat\n1: dog\n999999999: hen", "line 3 is class 999999999"),
        ("index,mid,name\n0,/m/09,speech\n1,/m/05,song", "more than two columns"),
        ("item {\n  id: 1\n  name: 'cat'\n}", "TensorFlow label map"),
        ("nc: 3\nnames: [cat, dog]", "has 2 names, but its nc is"),
        ("names: data/coco.names", "expected a list"),
        ("names:\n  0: cat\n  0: dog", "line 3: the key .0. is there twice"),
        ("names: [cat, dog", "not valid YAML: line 2"),
        ("names: " + "[" * 100_000, "nested"),
        ('["cat",\n"dog"', "not valid JSON"),
        ('{"1": "cat", "2": "dog"}', "from 0 to 1"),
        ('{"cat": 0, "dog": 0}', "from 0 to 1"),
        ("<!DOCTYPE html>\n<html>", "HTML page"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_doubtful_labels_are_refused(content, message, file):
    with pytest.raises(ferry.Error, match=rf"file\.txt: .*{message}"):
        _core.read_labels(file(content))
