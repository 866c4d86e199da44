"""`ferry eval`, against scikit-learn and pycocotools."""

import csv
import io
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn import metrics

import ferry
import tiny_models as tiny
from detectors import HEIGHT, STRETCH, WIDTH, random_rows
from text_models import save_text_model

NAMES = ["red", "green", "blue", "<b>dark</b>", "=pale", "odd", "never"]


def save_linear(path, task="classify", seed=0, labels=NAMES):
    """A linear map of an image's mean colour."""
    weights = np.random.default_rng(seed).normal(size=(3, len(labels))).astype(np.float32)
    tiny.save(
        path,
        f"""(float[n,3,8,8] x) => (float[n,{len(labels)}] y) {{
            means = GlobalAveragePool(x)
            flat = Flatten(means)
            y = MatMul(flat, w)
        }}""",
        tiny.RECIPE
        | {"version": 2, "task": task, "labels": labels, "mean": 0.5, "scores": "logits"},
        w=weights,
    )
    return lambda colours: (colours / 255 - 0.5) @ weights


@pytest.fixture
def colours(tmp_path):
    values = np.random.default_rng(1).integers(0, 256, (60, 3))
    for number, colour in enumerate(values):
        tiny.save_image(tmp_path / "data" / f"{number:02}.png", tuple(colour))
    return values


@pytest.fixture
def evaluate(cli, tmp_path):
    def run(*words, status=0):
        return json.loads(cli("eval", *words, "--json", status=status, cwd=tmp_path).stdout)

    return run


def write_table(folder, header, rows, **dialect):
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8-sig") as file:
        numbered = ([f"{number:02}.png", *row] for number, row in enumerate(rows))
        csv.writer(file, **dialect).writerows([["file", *header], *numbered])


def assert_classes(report, truth, answer, **options):
    figures = metrics.precision_recall_fscore_support(truth, answer, zero_division=0, **options)
    for key, expected in zip(("precision", "recall", "f1", "count"), figures, strict=True):
        assert [each[key] for each in report["classes"]] == pytest.approx(expected)


def test_a_classifier_and_a_second_beside_it(evaluate, cli, tmp_path, colours):
    logits, others = (save_linear(tmp_path / f"{n}.onnx", seed=n)(colours) for n in (0, 1))
    truth = (logits + np.random.default_rng(2).normal(0, 0.4, logits.shape))[:, :6].argmax(1)
    write_table(tmp_path / "data", ["label"], [[NAMES[each]] for each in truth])
    report = evaluate("0.onnx", "1.onnx", "data", "--html", "r.html", "--csv", "r.csv")
    labels = range(len(NAMES))
    for own, scores in ((report, logits), (report["second"], others)):
        answer = scores.argmax(1)
        assert own["samples"] == 60 and own["top1"] == metrics.accuracy_score(truth, answer)
        assert own["top5"] == metrics.top_k_accuracy_score(truth, scores, k=5, labels=labels)
        assert own["macro_f1"] == pytest.approx(metrics.f1_score(truth, answer, average="macro"))
        assert own["confusion"] == metrics.confusion_matrix(truth, answer, labels=labels).tolist()
        assert_classes(own, truth, answer, labels=labels)
    sureness = [
        tiny.softmax(row).max() * (row.argmax() != t) for row, t in zip(logits, truth, strict=True)
    ]
    assert report["mistakes"][0]["sample"] == f"data/{np.argmax(sureness):02}.png"
    assert len(report["changes"]) == (logits.argmax(1) != others.argmax(1)).sum()

    page = (tmp_path / "r.html").read_text()
    assert "<b>dark" not in page and "&#60;b&#62;dark" in page and "data:image/webp" in page
    rows = list(csv.DictReader(io.StringIO((tmp_path / "r.csv").read_text("utf-8-sig"))))
    assert [row["label"] for row in rows[3:5]] == ["<b>dark</b>", "'=pale"] and len(rows) == 14
    assert f"{100 * report['top1']:.1f}%" in cli("eval", "0.onnx", "data", cwd=tmp_path).stdout
    assert ferry.evaluate(tmp_path / "0.onnx", data=tmp_path / "data").top1 == report["top1"]
    assert (
        "the data's labels"
        in cli("eval", "0.onnx", "data", "--csv", "data/labels.csv", status=2, cwd=tmp_path).stderr
    )


def test_deploy_reports_the_accuracy_that_eval_does(evaluate, cli, tmp_path, colours):
    truth = save_linear(tmp_path / "m.onnx")(colours).argmax(1)
    truth[::5] = 0
    write_table(tmp_path / "data", ["label"], truth[:, None])
    words = ["deploy", "m.onnx", "-o", "out", "--data", "data", "--seconds", 0.01, "--json"]
    candidates = json.loads(cli(*words, cwd=tmp_path).stdout)["candidates"]
    figures = [each["accuracy"]["top1"] for each in candidates]
    assert {each["before"] for each in figures} - {None} == {evaluate("m.onnx", "data")["top1"]}
    kept = next(each for each in candidates if each["kept"])["accuracy"]["top1"]
    assert (kept["labelled"], kept["after"]) == (60, evaluate("out", "data")["top1"])


def test_an_absent_or_damaged_image_costs_only_itself(evaluate, tmp_path, colours):
    truth = save_linear(tmp_path / "m.onnx")(colours).argmax(1)
    write_table(tmp_path / "data", ["label"], truth[:-1, None], delimiter=";")
    (tmp_path / "data/00.png").unlink()
    (tmp_path / "data/07.png").write_bytes(b"\x89PNG")
    report = evaluate("m.onnx", "data", status=1)
    assert (report["samples"], report["top1"]) == (57, 1)
    assert report["failures"][0].startswith("data/07.png: ")
    assert report["warnings"] == [
        "1 of 59 samples have no label and are left out, such as data/59.png",
        "data/labels.csv: line 2: there is no image 00.png",
    ]


def test_folders_tables_of_texts_and_arrays(evaluate, cli, tmp_path):
    tiny.save_classifier(tmp_path / "m.onnx")
    for folder, colour in (("red", "red"), ("blue", "blue"), ("blue", "lime")):
        tiny.save_image(tmp_path / "data" / folder / f"{colour}.png", colour)
    expected = [[1, 0, 0], [0, 0, 0], [0, 1, 1]]
    assert evaluate("m.onnx", "data")["confusion"] == expected
    assert (
        "none of the 1 samples has a label"
        in cli("eval", "m.onnx", "data/red", status=2, cwd=tmp_path).stderr
    )

    np.savez(
        tmp_path / "d.npz",
        x=np.eye(3, dtype="f")[..., None, None] + np.zeros((8, 8), "f"),
        labels=[0, 2, 2],
    )
    assert evaluate("m.onnx", "d.npz")["confusion"] == expected

    save_text_model(tmp_path / "t.onnx", "classify", labels=tiny.COLOURS)
    (tmp_path / "t.csv").write_text(
        'id,Text,Label\n1,"the, red",RED\n2,blue,2\n3,green,blue\n4,,red\n'
    )
    report = evaluate("t.onnx", "t.csv", status=1)
    assert report["confusion"] == expected and report["failures"] == ["t.csv:5: the text is empty"]


@pytest.mark.parametrize("is_listed", [False, True])
def test_multilabel(evaluate, tmp_path, colours, is_listed):
    logits = save_linear(tmp_path / "m.onnx", "multilabel")(colours)
    truth = logits + np.random.default_rng(2).normal(0, 0.2, logits.shape) > 0
    if is_listed:
        write_table(
            tmp_path / "data", ["labels"], [[" ".join(np.array(NAMES)[row])] for row in truth]
        )
    else:
        write_table(tmp_path / "data", NAMES[::-1], truth[:, ::-1].astype(int))
    report = evaluate("m.onnx", "data")
    assert_classes(report, truth, logits > 0)
    assert report["exact_match"] == metrics.accuracy_score(truth, logits > 0)
    for average in ("micro", "macro"):
        assert report[f"{average}_f1"] == pytest.approx(
            metrics.f1_score(truth, logits > 0, average=average)
        )


def test_regression_from_a_german_spreadsheet(evaluate, tmp_path, colours):
    values = save_linear(tmp_path / "m.onnx", "regress", labels=["age", "size"])(colours)
    truth = values + np.random.default_rng(2).normal(0, 0.2, values.shape)
    rows = [["x", *(str(each).replace(".", ",") for each in row[::-1])] for row in truth]
    write_table(tmp_path / "data", ["note", "Size", "Age"], rows, delimiter=";")
    report = evaluate("m.onnx", "data")
    measures = {
        "mae": metrics.mean_absolute_error,
        "rmse": metrics.root_mean_squared_error,
        "r2": metrics.r2_score,
    }
    for key, measure in measures.items():
        assert report[key] == pytest.approx(measure(truth, values), abs=1e-6)
        each = measure(truth, values, multioutput="raw_values")
        assert [value[key] for value in report["classes"]] == pytest.approx(each, abs=1e-6)


@pytest.mark.parametrize("form", ["grey", "palette", "black and white"])
def test_segmentation(evaluate, tmp_path, form):
    count, rng = (2 if form == "black and white" else 3), np.random.default_rng(0)
    recipe = {"version": 2, "task": "segment", "scores": "logits", "labels": tiny.COLOURS[:count]}
    graph = f"(float[1,3,h,w] x) => (float[1,{count},h,w] y) {{ y = Gather<axis = 1>(x, planes) }}"
    tiny.save(tmp_path / "m.onnx", graph, recipe, planes=np.arange(count))
    answer = rng.integers(0, count, (3, 20, 30))
    truth = np.where(rng.random(answer.shape) < 0.3, rng.integers(0, count, answer.shape), answer)
    stored = 255 * truth if count == 2 else np.where(rng.random(answer.shape) < 0.1, 255, truth)
    for folder in ("images", "masks"):
        (tmp_path / "data" / folder).mkdir(parents=True)
    for number, classes in enumerate(answer):
        Image.fromarray(255 * np.eye(3, dtype=np.uint8)[classes]).save(
            tmp_path / f"data/images/{number}.bmp"
        )
        mask = Image.fromarray(stored[number].astype(np.uint8))
        if form == "palette":
            mask.putpalette(rng.bytes(768))
        mask.save(tmp_path / f"data/masks/{number}.png")
    mask.save(tmp_path / "data/masks/lost.png")
    report, counts = evaluate("m.onnx", "data"), (stored != 255) | (count == 2)
    assert report["confusion"] == metrics.confusion_matrix(truth[counts], answer[counts]).tolist()
    assert report["mean_iou"] == pytest.approx(
        metrics.jaccard_score(truth[counts], answer[counts], average="macro")
    )
    assert report["pixel_accuracy"] == metrics.accuracy_score(truth[counts], answer[counts])
    assert report["warnings"] == [f"{tmp_path}/data/masks/lost.png: there is no image for it"]
    mask.resize((9, 9)).save(tmp_path / "data/masks/1.png")
    assert (
        "1.png: is not a whole PNG of its image's size"
        in evaluate("m.onnx", "data", status=1)["failures"][0]
    )


def labelled_boxes(folder, has_crowds):
    """A detector that answers by an image's grey level, COCO's labels near its boxes, and those."""
    rows = np.stack([random_rows(seed, 900, 3).T for seed in range(12)])
    rows[:, 2:4] /= 2
    graph = f"""(float[1,3,{HEIGHT},{WIDTH}] x) => (float[1,7,900] y) {{
        level = ReduceMax<keepdims = 0>(x)
        number = Cast<to = 7>(level)
        own = Gather(rows, number)
        y = Identity(own)
    }}"""
    recipe = {"version": 2, "task": "detect", "head": "yolov8", "scale": 1, "labels": tiny.COLOURS}
    model = ferry.Model(tiny.save(folder / "m.onnx", graph, recipe | STRETCH, rows=rows[:, None]))
    rng, images, truths, answers = np.random.default_rng(0), [], [], []
    for number in range(12):
        image = tiny.save_image(folder / f"data/images/{number}.png", (number,) * 3, (192, 100))
        images.append({"id": 50 - number, "file_name": image.name, "width": 192, "height": 100})
        for each in model.detect(image, threshold=0.001):
            box = np.array([*each.box[:2], *np.subtract(each.box[2:], each.box[:2])])
            place = {"image_id": 50 - number, "category_id": 9 - each.index}
            answers.append(place | {"bbox": box.tolist(), "score": each.score})
            if number > 0 and rng.random() < 0.2 * each.score**4:
                near = (box + rng.normal(0, 1.5, 4)).clip(0.5)
                crowd = int(has_crowds and rng.random() < 0.1)
                truths.append(
                    place
                    | {"id": len(truths) + 1, "bbox": near.tolist(), "area": 9, "iscrowd": crowd}
                )
    categories = [{"id": 9 - index, "name": name} for index, name in enumerate(tiny.COLOURS)]
    (folder / "coco.json").write_text(
        json.dumps({"images": images, "annotations": truths, "categories": categories})
    )
    return truths, answers


@pytest.mark.parametrize("form", ["coco", "yolo"])
def test_map_is_that_of_pycocotools(evaluate, tmp_path, form):
    truths, answers = labelled_boxes(tmp_path, has_crowds=form == "coco")
    coco = COCO(tmp_path / "coco.json")
    judge = COCOeval(coco, coco.loadRes(answers), "bbox")
    for step in (judge.evaluate, judge.accumulate, judge.summarize):
        step()
    (tmp_path / "data/labels").mkdir()
    for each in truths:
        x, y, w, h = each["bbox"] / np.array([192, 100, 192, 100])
        with (tmp_path / f"data/labels/{50 - each['image_id']}.txt").open(
            "a", newline="\r\n"
        ) as file:
            print(9 - each["category_id"], x + w / 2, y + h / 2, w, h, file=file)
    report = evaluate("m.onnx", "data", *(["--labels", "coco.json"] if form == "coco" else []))
    assert report["samples"] == 12 and 0.01 < report["map"] < report["map50"]
    assert [report[key] for key in ("map", "map50", "map75")] == pytest.approx(
        judge.stats[:3], abs=1e-9
    )
    by_class = judge.eval["precision"][:, :, ::-1, 0, -1].mean((0, 1))
    assert [each["ap"] for each in report["classes"]] == pytest.approx(by_class, abs=1e-9)

    (tmp_path / "data/labels/3.txt").write_text("0 20 30 5 5")
    assert "3.txt: line 1: is in pixels" in evaluate("m.onnx", "data", status=1)["failures"][0]


@pytest.mark.parametrize("notes", ["", "sep=;\n", "Reviews, March\n\n"])
def test_a_table_of_texts_with_notes_above_and_other_columns(evaluate, tmp_path, notes):
    save_text_model(tmp_path / "t.onnx", "classify", labels=tiny.COLOURS)
    (tmp_path / "t.csv").write_text(
        notes + "text_id;Text;label\nblue;red;red\nred;text, blue;blue\n"
    )
    assert evaluate("t.onnx", "t.csv")["confusion"] == [[1, 0, 0], [0, 0, 0], [0, 0, 1]]
