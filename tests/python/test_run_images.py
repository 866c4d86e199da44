"""`ferry run` on images and folders."""

import os
import pty
import subprocess
import time

import numpy as np
import pytest

import tiny_models as tiny


@pytest.fixture
def model(tmp_path):
    return tiny.save_classifier(tmp_path / "m.onnx")


def labels_of(lines):
    return [line["top"][0]["label"] if "top" in line else "error" for line in lines]


def test_text_and_json(cli, model, tmp_path):
    tiny.save_image(tmp_path / "a.png", (255, 102, 0))
    expected = tiny.softmax([1, 0.4, 0])
    result = cli("run", model, "a.png", "--top", 2, "--json", cwd=tmp_path)
    top = [
        {"class": i, "label": tiny.COLOURS[i], "probability": pytest.approx(expected[i])}
        for i in range(2)
    ]
    assert tiny.json_lines(result) == [{"input": "a.png", "top": top}]
    result = cli("run", model, "a.png", "--threshold", 0.25, cwd=tmp_path)
    assert result.stdout == f"a.png\n   {expected[0]:.1%}  red\n   {expected[1]:.1%}  green\n"
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("shape", "options"),
    [("n", "--threads 1"), ("n", "--threads 5 --batch 7"), ("n", ""), ("4", "--threads 2")],
)
def test_results_keep_their_order_and_a_bad_image_costs_only_itself(cli, tmp_path, shape, options):
    model = tiny.save_classifier(tmp_path / "m.onnx", shape=f"{shape},3,8,8")
    expected = list(np.random.default_rng(0).choice([*tiny.COLOURS, "error"], 301))
    files = [tmp_path / "photos" / f"{i:03}.png" for i in range(len(expected))]
    for file, colour in zip(files, expected, strict=True):
        tiny.save_image(file, "white" if colour == "error" else colour)
        if colour == "error":
            file.write_bytes(file.read_bytes()[:45])
    result = cli("run", model, tmp_path / "photos", "--json", *options.split(), status=1)
    lines = tiny.json_lines(result)
    assert [line["input"] for line in lines] == list(map(str, files))
    assert labels_of(lines) == expected
    assert f"{expected.count('error')} of 301 inputs failed" in result.stderr


def test_a_few_images_share_many_threads_in_lanes(cli, model, tmp_path):
    files = [tiny.save_image(tmp_path / f"{colour}.png", colour) for colour in tiny.COLOURS]
    result = cli("run", model, *files, "--json", "--threads", 13)
    assert labels_of(tiny.json_lines(result)) == list(tiny.COLOURS)


def test_what_is_taken_from_a_folder(cli, model, tmp_path):
    folder = tmp_path / "photos"
    taken = ["B.JPG", "a/deep/z.webp", "a/no extension", "c.png"]
    for name in [*taken, ".hidden.png", ".cache/x.png"]:
        tiny.save_image(folder / name, "red", format="PNG")
    (folder / "labels.csv").write_text("name,label\n")
    np.save(folder / "saved.npy", np.zeros(3))
    (folder / "a" / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.png")
    lines = tiny.json_lines(cli("run", model, "photos/", "photos/c.png", "--json", cwd=tmp_path))
    assert [line["input"] for line in lines] == [f"photos/{name}" for name in [*taken, "c.png"]]


def test_inputs_that_are_not_there_or_not_images(cli, model, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "page.jpg").write_text("<!DOCTYPE html><html></html>")
    tiny.save_image(tmp_path / "a.png", "blue")
    names = ["gone.jpg", "empty", "page.jpg", "a.png"]
    lines = tiny.json_lines(cli("run", model, *names, "--json", cwd=tmp_path, status=1))
    assert labels_of(lines) == ["error", "error", "error", "blue"]
    for line, message in zip(lines, ["No such file", "no images", "HTML"], strict=False):
        assert line["error"].startswith(line["input"]) and message in line["error"]


def test_names_stay_text(cli, tmp_path):
    labels = ['"\x1b[2J', "b\\", "caf\xe9"]
    model = tiny.save_classifier(tmp_path / "m.onnx", recipe={**tiny.RECIPE, "labels": labels})
    tiny.save_image(tmp_path / "in" / "a\n\x1b.png", "red")
    assert "\x1b" not in cli("run", model, tmp_path / "in").stdout
    tiny.save_image(tmp_path / "in" / "caf\udce9.png", "blue")
    lines = tiny.json_lines(cli("run", model, "in", "--json", cwd=tmp_path))
    assert [line["input"] for line in lines] == ["in/a\n\x1b.png", "in/caf\ufffd.png"]
    assert labels_of(lines) == [labels[0], labels[2]]


def test_save_gives_every_image_its_own_file(cli, model, tmp_path):
    colours = {"x/a.bmp": "red", "x/a.png": "lime", "x/sub/a.png": "blue", "y/a.png": "white"}
    for name, colour in colours.items():
        tiny.save_image(tmp_path / name, colour)
    result = cli("run", model, "x", "y", "--save", "out", "--batch", 4, "--json", cwd=tmp_path)
    saved = [line["saved"] for line in tiny.json_lines(result)]
    assert saved == ["out/a.npy", "out/a-2.npy", "out/sub/a.npy", "out/a-3.npy"]
    outputs = np.concatenate([np.load(tmp_path / name) for name in saved])
    np.testing.assert_allclose(outputs, [*np.eye(3), [1, 1, 1]], atol=1e-6)


def test_a_model_that_is_no_classifier_gives_its_outputs(cli, tmp_path):
    model = tiny.save_classifier(tmp_path / "m.onnx", recipe={**tiny.RECIPE, "task": "embed"})
    (line,) = tiny.json_lines(
        cli("run", model, tiny.save_image(tmp_path / "a.png", "red"), "--json")
    )
    assert "top" not in line and line["outputs"][0]["values"] == pytest.approx([1, 0, 0])


def test_recipe_and_labels(cli, tmp_path):
    model = tiny.save_classifier(tmp_path / "m.onnx", shape="n,3,h,w", recipe=None)
    picture = tiny.save_image(tmp_path / "a.png", "blue")
    result = cli("run", model, picture, status=2)
    assert "has no recipe" in result.stderr and "--recipe" in result.stderr and not result.stdout
    arguments = ["run", model, picture, "--recipe", "imagenet", "--json"]
    assert labels_of(tiny.json_lines(cli(*arguments))) == ["2"]
    labels = tmp_path / "labels.txt"
    labels.write_bytes(b"\xef\xbb\xbfr\r\ng\r\nb\r\n")
    top = tiny.json_lines(cli(*arguments, "--labels", labels))[0]["top"]
    assert sorted(each["label"] for each in top) == ["b", "g", "r"]
    labels.write_text("background\nr\ng\nb\n")
    assert (
        "3 classes, but there are 4 labels" in cli(*arguments, "--labels", labels, status=2).stderr
    )


def test_the_default_thread_count_follows_affinity(cli, model, tmp_path):
    picture = tiny.save_image(tmp_path / "a.png", "red")
    assert "with 3 intra-op threads" in cli("run", model, picture, "-v", "--threads", 3).stderr
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    try:
        assert "with 1 intra-op thread:" in cli("run", model, picture, "-v").stderr
    finally:
        os.sched_setaffinity(0, cpus)


def test_a_full_disk_is_an_error(build, model, tmp_path):
    command = [build / "bin" / "ferry", "run", model, tiny.save_image(tmp_path / "a.png", "red")]
    with open("/dev/full", "w") as full:  # noqa: PTH123
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "cannot be written" in result.stderr


def test_a_terminal_gets_a_progress_bar(build, model, tmp_path):
    picture = tiny.save_image(tmp_path / "a.png", "red")
    os.mkfifo(slow := tmp_path / "slow.png")
    ours, theirs = pty.openpty()
    command = [build / "bin" / "ferry", "run", model, slow, picture, "--threads", "1"]
    env = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env=env) as process:
        with slow.open("wb") as pipe:
            time.sleep(0.3)
            pipe.write(picture.read_bytes())
        assert process.wait(30) == 0
    os.write(theirs, b"$")
    screen = b""
    while not screen.endswith(b"$"):
        screen += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"] 1/2 inputs" in screen and screen.endswith(b"\r\x1b[K$")
