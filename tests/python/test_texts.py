"""Texts in the command, Python, C, C++ and the server."""

import ctypes as c
import json
import os
import random

import numpy as np
import pytest

import c_api
import ferry
import tiny_models as tiny
from installs import run
from serving import serving
from text_models import WORDS, expected_row, save_text_model, tiny_tokenizer

SENTENCES = ["The RED", "blueish green 猫 " * 9, "green", "red blue the the", "qwerty"]


def close_to(texts, **options):
    rows = [expected_row(*((t,) if isinstance(t, str) else t), **options) for t in texts]
    return pytest.approx(np.array(rows), abs=1e-4)


@pytest.fixture
def model(tmp_path):
    return save_text_model(tmp_path / "m.onnx")


@pytest.mark.parametrize("provider", ["ferry", "cpu"])
@pytest.mark.parametrize(("shape", "length"), [("n,t", 16), ("3,t", 16), ("n,8", 8), ("1,20", 16)])
def test_batches_come_back_in_order_and_cut_to_length(tmp_path, provider, shape, length):
    rng = random.Random(0)
    texts = [" ".join(rng.choices(WORDS[4:7], k=rng.randint(1, 20))) for _ in range(150)]
    model = ferry.Model(save_text_model(tmp_path / "m.onnx", shape=shape), provider=provider)
    assert model.embed(texts) == close_to(texts, max_length=length)
    assert model.embed(texts[0])[None] == close_to(texts[:1], max_length=length)


def test_classes_and_scores_of_texts_and_pairs(tmp_path):
    colours = ferry.Model(save_text_model(tmp_path / "c.onnx", "classify", labels=tiny.COLOURS))
    assert colours.classify("the blue")[0].label == "blue"
    assert [row[0].label for row in colours.classify([("red", "green"), ("blue", "the")])] == [
        "green",
        "blue",
    ]
    pairs = [("red", "blue"), ("green", "red red")]
    scores = ferry.Model(save_text_model(tmp_path / "r.onnx", "regress", values=1)).score(pairs)
    assert scores == pytest.approx([expected_row(*pair)[0] for pair in pairs], abs=1e-4)


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ("", "is empty"),
        ("a" * (2**20 + 1), "past the limit of 1048576"),
        ("a\udcffb", "not valid UTF-8 at byte 2"),
    ],
    ids=["empty", "huge", "invalid"],
)
def test_a_bad_text_is_named(model, bad, said):
    with pytest.raises(ferry.Error, match=f"text 1: the text .*{said}"):
        ferry.Model(model).embed(["red", bad])


def test_each_kind_of_model_refuses_the_other_input(cli, model, tmp_path):
    image = tiny.save_image(tmp_path / "red.png", "red")
    assert "takes texts, not images" in cli("run", model, image, status=2).stderr
    pictures = tiny.save_classifier(tmp_path / "p.onnx")
    assert "has no tokenizer" in cli("run", pictures, "--text", "red", status=2).stderr
    with pytest.raises(ferry.Error, match="takes texts, and got PosixPath"):
        ferry.Model(model).embed(image)


def embeddings(result):
    return np.array([row["embedding"] for row in tiny.json_lines(result) if "error" not in row])


def test_the_command_takes_texts_pairs_and_a_deploy_folder(cli, tmp_path):
    save_text_model(tmp_path / "model.onnx")
    result = cli("run", tmp_path, "--text", "red", "--text", "blue 猫", "--json")
    assert embeddings(result) == close_to(["red", "blue 猫"])
    assert embeddings(
        cli("run", tmp_path, "--query", "red", "--text", "blue", "--json")
    ) == close_to([("red", "blue")])
    (tmp_path / "pairs.tsv").write_text("red\tgreen\nblue\n")
    result = cli("run", tmp_path, tmp_path / "pairs.tsv", "--json", status=1)
    assert embeddings(result) == close_to([("red", "green")])
    assert "pairs.tsv:2: the second text is empty" in result.stderr
    assert json.loads(cli("bench", tmp_path, "--runs", 1, "--json").stdout)["results"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("joint", "ending"), [("\n", ""), ("\r\n", "\r\n\r\n"), ("\r", "\r")])
def test_a_file_as_people_save_it(cli, model, tmp_path, encoding, joint, ending):
    (tmp_path / "a.TXT").write_bytes((joint.join(SENTENCES) + ending).encode(encoding))
    assert embeddings(cli("run", model, tmp_path / "a.TXT", "--json")) == close_to(SENTENCES)


def test_a_bad_line_costs_only_itself_and_the_rest_make_one_matrix(cli, model, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"red\n\ncaf\xe9\n" + b"a" * 2**21 + b"\nblue\n")
    said = cli("run", model, "a.txt", "--save", "a.npy", status=1, cwd=tmp_path).stderr
    for line in (
        "2: the text is empty",
        "3: the text is not valid UTF-8",
        "4: the text has 2097152",
    ):
        assert f"a.txt:{line}" in said
    assert np.load(tmp_path / "a.npy") == close_to(["red", "blue"])
    assert (tmp_path / "a.names.txt").read_text() == "a.txt:1\na.txt:5\n"


def test_a_folder_of_images_makes_one_matrix(cli, tmp_path):
    model = tiny.save_classifier(tmp_path / "m.onnx")
    for colour in ("red", "blue"):
        tiny.save_image(tmp_path / "photos" / f"{colour}.png", colour)
    words = ["run", model, "photos", "--save", "v.npy"]
    assert "is for embeddings" in cli(*words, status=2, cwd=tmp_path).stderr
    cli(*words, "--task", "embed", cwd=tmp_path)
    assert np.load(tmp_path / "v.npy").tolist() == [[0, 0, 1], [1, 0, 0]]
    assert (tmp_path / "v.names.txt").read_text().split() == ["photos/blue.png", "photos/red.png"]


def test_a_recipe_names_its_tokenizer_and_a_step_stores_it(cli, model, tmp_path):
    tiny_tokenizer().save(str(tmp_path / "tokenizer.json"))
    recipe = {
        "version": 2,
        "input": "text",
        "tokenizer": "tokenizer.json",
        "max_length": 5,
        "prefix": "blue ",
    }
    (tmp_path / "recipe.json").write_text(json.dumps(recipe))
    (tmp_path / "data.txt").write_text("\n".join(SENTENCES * 4))
    options = [
        "--recipe",
        tmp_path / "recipe.json",
        "--data",
        tmp_path / "data.txt",
        "--seconds",
        0.01,
    ]
    report = json.loads(
        cli("deploy", model, "-o", tmp_path / "out", "--batch", 3, *options, "--json").stdout
    )
    assert report["timed_shapes"]["input_ids"][0] == 3
    assert not report["candidates"][0]["accuracy"]["generated"]
    (tmp_path / "tokenizer.json").unlink()
    assert ferry.Model(tmp_path / "out").embed(["red red red"]) == close_to(["blue red red"])

    run(
        "cmake",
        "-S",
        "out",
        "-B",
        "built",
        "-GNinja",
        "-DCMAKE_CXX_STANDARD=17",
        env=os.environ,
        cwd=tmp_path,
    )
    run("cmake", "--build", "built", env=os.environ, cwd=tmp_path)
    said = run(tmp_path / "built" / "example", "red")
    assert float(said.split()[-1]) == pytest.approx(expected_row("blue red")[0], abs=0.1)


def test_from_c(build, model):
    library = c_api.Library(build / "lib" / "libferry_runtime.so")
    handle, answers = library.open(model), (c.POINTER(c_api.Answer) * 2)()

    def listed(*texts):
        return c.byref(c_api.Texts(count=len(texts), texts=(c.c_char_p * len(texts))(*texts)))

    library.call(
        "predict_texts", handle, 0, listed(b"red", b"the"), listed(b"blue", b"green"), None, answers
    )
    rows = np.array([each.contents.embedding[:3] for each in answers])
    assert rows == close_to([("red", "blue"), ("the", "green")])
    with pytest.raises(c_api.CallError, match="there are 2 texts and 1 seconds"):
        library.call(
            "predict_texts", handle, 0, listed(b"red", b"the"), listed(b"a"), None, answers
        )


def test_the_server_takes_a_text_or_a_list(model):
    with serving(model) as server:
        assert np.array([server.post("m", "blue 猫".encode())["embedding"]]) == close_to(
            ["blue 猫"]
        )
        reply = server.post("m", b"[red]", {"Content-Type": "text/plain"}, query="?query=green")
        assert np.array([reply["embedding"]]) == close_to([("green", "[red]")])
        assert "not valid UTF-8" in server.post("m", b"caf\xe9", status=400)["error"]
        assert "texts may take" in server.post("m", b"a" * 2**21, status=413)["error"]

        def post_list(request):
            reply = server.call("POST", "/v2/models/m/texts", json.dumps(request))
            return reply.status, json.loads(reply.body)

        bad, *good = post_list({"texts": ["", *SENTENCES]})[1]["results"]
        assert bad == {"error": "text 0: the text is empty"}
        assert np.array([each["embedding"] for each in good]) == close_to(SENTENCES)
        assert post_list({"texts": []}) == (200, {"model_name": "m", "results": []})
        for request in ({"texts": "red"}, {"texts": [1]}, {"texts": [], "qeury": "a"}, []):
            assert post_list(request)[0] == 400
