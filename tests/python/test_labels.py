"""Data with labels. The model names an image's colour, and one label in six is wrong."""

import json
import re
from functools import partial

import numpy as np
import pytest

import ferry
import tiny_models as tiny

NAMES = ["Rød, scarlet", "light green", "blue"]
PICTURES = [(f"img {n}.png", n % 3, (n + (n % 6 == 5)) % 3) for n in range(12)]
QUICK = ["--precision", "fp32", "--provider", "cpu", "--threads", 1, "--seconds", 0.001, "--json"]


@pytest.fixture
def judged(cli, tmp_path):
    """Gives the counted top-1 and the warnings, or the error. Test data is judged whole."""

    def run(*arguments, labels=NAMES, status=0, flag="--test-data"):
        model = tiny.save_classifier(tmp_path / "m.onnx", recipe=tiny.RECIPE | {"labels": labels})
        data = [flag, tmp_path / "data", *arguments]
        result = cli("deploy", model, "-o", tmp_path / "out", *data, *QUICK, status=status)
        if status:
            return result.stderr
        report = json.loads(result.stdout)
        top1 = report["candidates"][0]["accuracy"]["top1"]
        return top1["labelled"], top1["before"], "\n".join(report["warnings"])

    return run


@pytest.fixture
def data(tmp_path):
    for name, colour, _ in PICTURES:
        tiny.save_image(tmp_path / "data" / "val" / name, tiny.COLOURS[colour])
    return tmp_path / "data"


def table(row, head="file,class\n", end="\n"):
    rows = [
        row.format(file=name, stem=name[:-4], n=label, name=NAMES[label], i=i)
        for i, (name, _, label) in enumerate(PICTURES)
    ]
    return head + end.join(rows) + end


ALL_LABELLED = (12, pytest.approx(10 / 12), "")
TABLES = {
    "plain": table("val/{file},{n}").encode(),
    "no header": table("{file},{n}", head="").encode(),
    "excel": table("val\\{file};{n},0", "sep=;\r\nFile;Class\r\n", "\r\n").encode("utf-8-sig"),
    "unicode text": table("{file}\t{name}", "a\tb\r\n", "\r\n").encode("utf-16"),
    "title": table('"{file}","{name}"', "My photos, 2024\n,\nfile,class\n").encode(),
    "upper case": table('{file}, "{name}"').upper().replace("T G", "T_G").encode(),
    "bare commas": table("{file},{name}").encode(),
    "class first": table("{n}|./val/{file}", head="").encode(),
    "pandas": table("{i},{file},0,{n}", ",path,fold,label\n").encode(),
    "number and name": table('{file},{n},"{name}"', "file,label_id,label\n").encode(),
    "no extension": table("{stem},{n}", "id,label\n").encode(),
    "another machine": table("C:\\Users\\me\\val\\{file},{n}").encode(),
    "other folders too": (table("train/{file},0") + table("val/{file},{n}", "")).encode(),
    "spaces": table('"{file}"  {n}', head="").encode(),
}


@pytest.mark.parametrize("form", TABLES)
def test_tables_as_people_save_them(judged, data, form):
    (data / "labels.csv").write_bytes(TABLES[form])
    assert judged() == ALL_LABELLED


def test_a_table_outside_the_folder_counts_only_when_named(judged, data):
    (data.parent / "labels.csv").write_text(table('data/val/{file},"{name}"'))
    (data.parent / "names.txt").write_text("\n".join(NAMES))
    assert judged() == (0, None, "")
    named = ["--labels", data.parent / "labels.csv"]
    assert judged(*named) == ALL_LABELLED
    assert judged(*named, "--labels", data.parent / "names.txt", labels=[]) == ALL_LABELLED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("img 0.png,0\nimg 1.png,purple", 'line 2: the model has no class "purple"'),
        ("img 0.png,3", "numbered from 0 to 2"),
        ("img 0.png,0\nimg 0.png,1", "lines 1 and 2"),
        ("img 0.png,0,1\nimg 1.png,1,2", "columns 2 and 3"),
        ("other.png,0", "gives none of the images a class"),
    ],
)
def test_a_table_that_is_unclear_is_refused(judged, data, text, message):
    (data.parent / "t.csv").write_text(text)
    error = judged("--labels", data.parent / "t.csv", status=2)
    assert "t.csv" in error and message in error


def test_missing_and_senseless_labels_are_reported(judged, data):
    (data / "labels.csv").write_text("img 0.png,0\nimg 1.png,\nimg 2.png,2\n")
    labelled, _, warnings = judged()
    assert labelled == 2 and "10 of 12 images" in warnings
    (data / "labels.csv").write_text("".join(f"{n},{(c + 1) % 3}\n" for n, c, _ in PICTURES))
    labelled, _, warnings = judged()
    assert labelled == 0 and "agrees with only 0 of 12" in warnings


@pytest.mark.parametrize(
    ("folders", "labelled", "warning"),
    [
        (["scarlet", "Light_Green", "blue"], 12, ""),
        (["0", "1", "002"], 12, ""),
        (["scarlet/more", "light-green/more", "blue/more"], 12, ""),
        (["day", "night", "night"], 0, "unlabelled"),
    ],
)
def test_class_folders(judged, tmp_path, folders, labelled, warning):
    sort_into(tmp_path, folders)
    count, before, warnings = judged()
    assert (count, before) == (labelled, pytest.approx(10 / 12) if labelled else None)
    assert warning in warnings if warning else not warnings


def sort_into(folder, names):
    for name, colour, label in PICTURES:
        tiny.save_image(folder / "data" / names[label] / name, tiny.COLOURS[colour])


@pytest.mark.parametrize("folders", [["n01", "n02", "n03"], ["scarlet", "gren", "blue"]])
def test_folders_that_the_model_does_not_know_are_refused(judged, tmp_path, folders):
    sort_into(tmp_path, folders)
    assert re.search('the model has no class "(n01|gren)".*--labels', judged(status=2))


def test_a_model_with_no_names_takes_and_keeps_those_of_the_folders(judged, tmp_path):
    sort_into(tmp_path, ["apple", "lime", "plum"])
    labelled, _, warnings = judged(labels=[])
    assert labelled == 12 and "taken from the data in sorted order" in warnings
    best = ferry.Model(tmp_path / "out" / "model.onnx").classify(np.uint8([[[0, 200, 0]]]))[0]
    assert best.label == "lime"


def test_names_in_an_order_that_the_model_denies_are_not_kept(judged, tmp_path):
    sort_into(tmp_path, ["apple", "pear", "berry"])
    labelled, _, warnings = judged(labels=[])
    assert labelled == 0 and "model's order with --labels" in warnings
    assert ferry.Model(tmp_path / "out" / "model.onnx").recipe["labels"] == []


@pytest.mark.parametrize(
    ("name", "text", "folders"),
    [
        (
            "synsets.txt",
            "n00000009 r\nn00000005 g\nn00000007 b",
            ["n00000009", "n00000005", "n00000007"],
        ),
        ("classes.csv", "2,b\n0,r\n1,g\n", "rgb"),
        ("data.yaml", "val: a.jpg\nnames: [r, g, b]", "rgb"),
    ],
)
def test_a_file_of_names_matches_the_folders(judged, tmp_path, name, text, folders):
    sort_into(tmp_path, folders)
    (tmp_path / name).write_text(text)
    assert judged("--labels", tmp_path / name) == (12, pytest.approx(10 / 12), "")
    assert ferry.Model(tmp_path / "out" / "model.onnx").recipe["labels"] == list("rgb")


def test_labels_beside_arrays(judged, tmp_path):
    (tmp_path / "data").mkdir()
    colours = np.eye(3)[[colour for _, colour, _ in PICTURES] * 2]
    x = np.broadcast_to(colours[:, :, None, None], (24, 3, 8, 8))
    np.savez(tmp_path / "data" / "all.npz", x=x, labels=[label for *_, label in PICTURES] * 2)
    assert judged() == (24, pytest.approx(10 / 12), "")


def test_unreadable_images_cost_only_themselves(judged, data):
    (data / "labels.csv").write_bytes(TABLES["plain"])
    (data / "val" / "img 0.png").write_bytes(b"")
    (data / "val" / "img 1.png").write_bytes((data / "val" / "img 1.png").read_bytes()[:40])
    labelled, before, warnings = judged()
    assert (labelled, before) == (10, pytest.approx(0.8))
    assert "img 0.png" in warnings and "img 1.png" in warnings


def test_top1_is_counted_on_all_the_data_though_half_is_held_out(judged, data):
    (data / "labels.csv").write_bytes(TABLES["plain"])
    assert judged(flag="--data") == (12, pytest.approx(10 / 12), "")


def test_data_of_no_use_is_refused(judged, tmp_path):
    judged = partial(judged, flag="--data")
    data = tmp_path / "data"
    data.mkdir()
    assert "holds no images" in judged(status=2)
    np.save(data / "x.npy", np.zeros((4, 8, 8, 3), np.float32))
    assert "transpose to NCHW" in judged(status=2)
    np.save(data / "x.npy", np.full((4, 3, 8, 8), np.nan, np.float32))
    assert "NaN" in judged(status=2)
    (data / "cat.jpg").write_text("<html>Not found</html>")
    assert "cat.jpg" in judged(status=2)
    assert not (tmp_path / "out").exists()
