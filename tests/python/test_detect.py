"""Boxes and their masks, against torchvision's operators and transformers' processors."""

import json
import pickle
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import skimage.data
import torch
import transformers
from PIL import Image
from torch.nn import functional
from torchvision import ops

import ferry
import tiny_models as tiny
from detectors import (
    FRAME,
    HEIGHT,
    LETTERBOX,
    STRETCH,
    WIDTH,
    blank,
    from_runs,
    random_rows,
    save_constant,
)

NAMES = ["cat", "dog", "hen"]
ONE_ROW = np.float32([[[10, 20, 50, 60, 0.9, 1]]])


@pytest.fixture
def load(tmp_path):
    def make(recipe, metadata=None, shape=(1, 3, HEIGHT, WIDTH), **outputs):
        path = save_constant(tmp_path / "m.onnx", recipe, outputs, metadata, shape)
        return ferry.Model(path, threads=1, provider="cpu")

    return make


def assert_finds(found, boxes, scores, classes):
    assert len(classes) > 0 and [each.index for each in found] == classes.tolist()
    np.testing.assert_allclose([each.score for each in found], scores, atol=1e-6)
    np.testing.assert_allclose([each.box for each in found], boxes, atol=2e-3)


def by_torchvision(rows, scores, threshold, iou):
    """The rows that are kept, best first, with their boxes, scores and classes."""
    boxes = ops.box_convert(torch.tensor(rows[:, :4]), "cxcywh", "xyxy")
    best, classes = torch.tensor(scores).max(1)
    passed = (best > threshold).nonzero()[:, 0]
    # In float64, so that batched_nms loses nothing by moving each class's boxes apart.
    kept = ops.batched_nms(boxes[passed].double(), best[passed].double(), classes[passed], iou)
    assert 0 < len(kept) < len(passed)
    # torchvision leaves the order of equal scores open, and ferry keeps that of the rows.
    kept = torch.tensor(sorted(passed[kept].tolist(), key=lambda row: (-best[row].item(), row)))
    return kept, boxes[kept], best[kept], classes[kept]


def out_of_letterbox(boxes, width, height):
    gain = min(WIDTH / width, HEIGHT / height)
    fitted = torch.tensor([round(width * gain), round(height * gain)] * 2)
    margins = (torch.tensor([WIDTH, HEIGHT] * 2) - fitted) // 2
    scaled = (boxes - margins) * torch.tensor([width, height] * 2) / fitted
    return ops.clip_boxes_to_image(scaled, (height, width))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("version", [5, 8])
def test_yolo_agrees_with_torchvision(load, version, seed):
    random = np.random.default_rng(seed)
    classes, (width, height) = (1, 2, 3, 80)[seed % 4], random.integers(20, 700, 2).tolist()
    rows = random_rows(seed, 1200, classes + (version == 5))
    scores = rows[:, 5:] * rows[:, 4:5] if version == 5 else rows[:, 4:]
    labels = [f"name {n}" for n in range(classes)] if seed % 3 else []
    model = load(LETTERBOX | {"labels": labels}, y=(rows if version == 5 else rows.T)[None])
    options = {"threshold": random.uniform(0, 0.5), "iou": random.uniform(0.1, 0.7), "top": 2000}
    if seed < 4:
        options = {}
    usual_iou = 0.45 if version == 5 else 0.7
    kept = by_torchvision(
        rows, scores, options.get("threshold", 0.25), options.get("iou", usual_iou)
    )
    _, boxes, best, indices = (part[: options.get("top", 300)] for part in kept)
    found = model.detect(blank(width, height), **options)
    assert_finds(found, out_of_letterbox(boxes, width, height), best, indices)
    assert found[0].label == (labels[indices[0]] if labels else str(found[0].index))
    assert found[0].mask is None


@pytest.mark.parametrize("version", [5, 8])
def test_yolo_masks(load, cli, tmp_path, version):
    rows = random_rows(1, 1200, 3 + (version == 5), coefficients=4)
    scores = rows[:, 5:8] * rows[:, 4:5] if version == 5 else rows[:, 4:7]
    prototypes = np.random.default_rng(2).normal(size=(1, 4, 16, 24)).astype(np.float32)
    table = (rows if version == 5 else rows.T)[None]
    model = load(LETTERBOX | {"labels": NAMES}, output0=table, output1=prototypes)
    # The image is five times the size, and fills all but 8 rows at the top and at the bottom.
    found = model.detect(blank(480, 240), iou=0.3, top=12)
    kept, boxes, _, _ = by_torchvision(rows, scores, 0.25, 0.3)
    planes = torch.einsum(
        "nc,chw->nhw", torch.tensor(rows[kept[:12], -4:]), torch.tensor(prototypes[0])
    )
    masks = functional.interpolate(planes[None], (320, 480), mode="bilinear")[0, :, 40:280] > 0
    for mask, box in zip(masks, out_of_letterbox(boxes, 480, 240), strict=False):
        x0, y0, x1, y1 = box.ceil().int()
        mask[:y0], mask[y1:], mask[:, :x0], mask[:, x1:] = False, False, False, False
    masks = [mask.numpy() for mask in masks if mask.any()]
    assert len(masks) > 8
    for each, mask in zip(found, masks, strict=True):
        assert (each.mask != mask).sum() <= 1  # A score of nearly 0 may round either way.

    painted = np.full((240, 480), -1)
    for each in reversed(found):
        painted[each.mask] = each.index
    assert (model.segment(blank(480, 240), iou=0.3, top=12).classes == painted).all()
    assert (pickle.loads(pickle.dumps(found[0])).mask == found[0].mask).all()

    picture = tiny.save_image(tmp_path / "p.png", "grey", (480, 240))
    result = cli("run", tmp_path / "m.onnx", picture, "--iou", 0.3, "--top", 12, "--json")
    for printed, each in zip(json.loads(result.stdout)["detections"], found, strict=True):
        assert (from_runs(printed["mask"]) == each.mask).all()


@pytest.mark.parametrize(
    ("processor", "columns"),
    [("DetrImageProcessor", 4), ("ConditionalDetrImageProcessor", 3)],
)
def test_detr_agrees_with_transformers(load, processor, columns):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (1, 30, columns)).astype(np.float32)
    boxes = random.uniform(0, 1, (1, 30, 4)).astype(np.float32)
    model = load(STRETCH | {"labels": NAMES}, logits=logits, pred_boxes=boxes)
    outputs = SimpleNamespace(logits=torch.tensor(logits), pred_boxes=torch.tensor(boxes))
    decode = getattr(transformers, processor)().post_process_object_detection
    for options in ({}, {"threshold": 0.8}):
        theirs = decode(outputs, target_sizes=[(333, 517)], **options)[0]
        order = theirs["scores"].argsort(descending=True)
        expected = (theirs[key][order] for key in ("boxes", "scores", "labels"))
        assert_finds(model.detect(blank(517, 333), **options), *expected)


def test_detrs_rounding_gives_the_sizes_that_transformers_does():
    size_of = transformers.image_transforms.get_size_with_aspect_ratio
    recipe = {"version": 1, "resize": {"size": 80, "max_size": 133, "rounding": "detr"}}
    sizes = [*np.random.default_rng(0).integers(8, 400, (500, 2)).tolist(), (80, 133), (134, 79)]
    for width, height in sizes:
        ours = ferry.preprocess(blank(width, height), recipe).shape[2:]
        assert ours == size_of((height, width), 80, 133), (width, height)


def test_finished_rows_are_sorted_and_not_suppressed(load):
    rows = np.float32([[[8, 8, 40, 40, 0.6, 2], [8, 8, 40, 41, 0.9, 2], [0, 0, 0, 0, 0, -1]]])
    found = load(STRETCH | {"labels": NAMES}, y=rows.astype(np.float16)).detect(blank(192, 64))
    assert [(each.label, each.box) for each in found] == [
        ("hen", (16, 8, 80, 41)),
        ("hen", (16, 8, 80, 40)),
    ]


@pytest.mark.parametrize("count", [0, 1, 4])
def test_lists_as_torchvision_gives_them(load, count):
    masks = np.zeros((count, 1, HEIGHT, WIDTH), np.float32)
    masks[:, :, 3:9, 5:20] = 0.8
    model = load(
        {"labels": NAMES},
        boxes=np.float32([[5, 3, 20, 9]] * count).reshape(-1, 4),
        labels=np.int64([2, 1, 0, 0][:count]),
        scores=np.float32([0.9, 0.7, 0.4, 0.1][:count]),
        masks=masks,
    )
    found = model.detect(blank(WIDTH, HEIGHT))
    assert [each.label for each in found] == ["hen", "dog"][:count]
    assert all(
        each.box == (5, 3, 20, 9) and (each.mask == (masks[0, 0] > 0)).all() for each in found
    )


def test_boxes_come_back_through_a_crop(load):
    found = load({"crop": FRAME}, y=ONE_ROW).detect(blank(WIDTH + 20, HEIGHT + 100))
    assert found[0].box == (20, 70, 60, 110)


def test_a_batch_keeps_each_images_own_size_and_order(tmp_path):
    # The class is the image's brightest channel.
    graph = """(float[n,3,64,96] x) => (float[n,7,8] y) {
        means = GlobalAveragePool(x)
        column = Reshape(means, sizes)
        padded = Pad(column, pads)
        y = Add(padded, boxes)
    }"""
    boxes = np.zeros((7, 8), np.float32)
    boxes[:4] = [[48], [32], [48], [32]]
    constants = {"sizes": np.int64([-1, 3, 1]), "pads": np.int64([0, 4, 0, 0, 0, 0])}
    recipe = {"version": 1, "task": "detect", "labels": tiny.COLOURS} | STRETCH
    model = ferry.Model(tiny.save(tmp_path / "m.onnx", graph, recipe, boxes=boxes, **constants))
    colours = tiny.COLOURS * 3
    pictures = [Image.new("RGB", (40 * n, 80), colour) for n, colour in enumerate(colours, 1)]
    assert [[(each.label, each.box) for each in row] for row in model.detect(pictures)] == [
        [(colour, (10 * n, 20, 30 * n, 60))] for n, colour in enumerate(colours, 1)
    ]


ODD_NAMES = ['it\'s "so"', "back\\slash", "crème\xa0\t猫\u200b"]
METADATA = {"stride": "32", "task": "detect", "imgsz": "[64, 96]"}
METADATA |= {"names": str(dict(enumerate(ODD_NAMES)))}


@pytest.mark.parametrize("metadata", [METADATA, {"stride": "32", "names": str(ODD_NAMES)}])
def test_an_ultralytics_export_works_as_it_is(load, tmp_path, metadata):
    table = random_rows(0, 126, 3).T[None]
    model = load(None, metadata, output0=table)
    assert model.recipe["labels"] == ODD_NAMES and model.recipe["resize"]["arithmetic"] == "opencv"
    report = ferry.inspect(tmp_path / "m.onnx")
    assert report.recipe == model.recipe and "--recipe" not in str(report)
    stated = load(LETTERBOX | {"labels": ODD_NAMES}, output0=table)
    assert model.detect(blank(300, 100)) == stated.detect(blank(300, 100)) != []


def test_an_ultralytics_export_with_free_sides_is_padded_only_to_its_stride(load):
    model = load(None, METADATA, ("n", 3, "h", "w"), output0=ONE_ROW)
    assert ferry.preprocess(blank(960, 200), model.recipe).shape == (1, 3, 32, 96)
    assert model.detect(blank(960, 200))[0].box == (100, 140, 500, 200)


@pytest.mark.parametrize("ending", [[0.9, 1], [0.1, 0.9, 0.2]])
@pytest.mark.parametrize(
    "sign", [{"head": "RTDETRDecoder"}, {"description": "Ultralytics rt-detr-l model"}], ids=str
)
def test_ultralytics_rtdetr_is_stretched(load, ending, sign):
    rows = np.float32([[[0.5, 0.5, 0.25, 0.5, *ending]]])
    (found,) = load(None, METADATA | sign, y=rows).detect(blank(800, 100))
    assert (found.index, found.box) == (1, (300, 25, 500, 75))


def test_an_ultralytics_nms_that_was_unrolled_for_one_image_gets_one_at_a_time(tmp_path):
    """As in their export with dynamic=True, the rows of later images stay zero."""
    graph = """(float[n,3,h,w] images) => (float[n,1,6] output0) {
        batch = Shape<end = 1>(images)
        later = Sub(batch, one)
        pads = Concat<axis = 0>(before, later, after)
        output0 = Pad(row, pads)
    }"""
    lists = {"one": [1], "before": [0, 0, 0], "after": [0, 0]}
    model = tiny.make(graph, row=ONE_ROW, **{name: np.int64(each) for name, each in lists.items()})
    onnx.helper.set_model_props(model, METADATA | {"batch": "1", "args": "{'nms': True}"})
    loaded = ferry.Model(model.SerializeToString(), threads=1)
    assert [len(found) for found in loaded.detect([blank(96, 64)] * 4)] == [1] * 4
    rows = loaded.run({"images": np.zeros((4, 3, 64, 96), np.float32)})["output0"]
    np.testing.assert_array_equal(rows, ONE_ROW.repeat(4, 0))


def test_an_ultralytics_classifier(load):
    scores = np.float32([[0.1, 0.7, 0.2]])
    model = load(None, METADATA | {"task": "classify"}, (1, 3, 32, 32), y=scores)
    assert model.classify(blank(50, 40))[0].label == ODD_NAMES[1]
    assert model.recipe["resize"]["size"] == model.recipe["crop"]["width"] == 32


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task": "depth"}, 'for the task "depth"'),
        ({"task": "pose"}, "kpt_shape"),
        ({"names": "{0: 'cat', 2: 'dog'}"}, '"names" has no class 1'),
        ({"names": "{0: 'cat"}, "expected a closing quote"),
        ({"names": ""}, "expected '['"),
    ],
)
def test_ultralytics_metadata_that_will_not_do(cli, tmp_path, change, message):
    model = save_constant(tmp_path / "m.onnx", None, {"y": ONE_ROW}, METADATA | change)
    picture = tiny.save_image(tmp_path / "p.png", "red")
    assert message in cli("run", model, picture, status=2).stderr


def zeros(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize(
    ("recipe", "outputs", "message"),
    [
        ({}, {"y": zeros(1, 1000)}, r'"y" float32 \[1,1000\], which fits no detector layout'),
        ({}, {"a": zeros(1, 255, 8, 8), "b": zeros(1, 255, 4, 4)}, r'"b" float32.*fits no'),
        ({"head": "detr"}, {"y": zeros(1, 84, 100)}, "does not fit the recipe's head, detr"),
        ({"labels": NAMES}, {"y": zeros(1, 84, 100)}, "80 classes, but there are 3 labels"),
        ({"labels": NAMES}, {"a": zeros(1, 9, 92), "b": zeros(1, 9, 4)}, "91 classes, but"),
        ({"labels": ["cat"]}, {"y": ONE_ROW}, "the class 1, but there are 1 labels"),
        ({}, {"y": zeros(1, 84, 100) + 7}, "hold 7 where that has a score from 0 to 1"),
        ({}, {"y": ONE_ROW * np.float32(0.5)}, "hold 0.5 where that has a class's number"),
        (
            {"head": "detr_sigmoid"},
            {"s": zeros(1, 9, 1) + 1, "b": zeros(1, 9, 4) + 99},
            "a box from 0 to 1",
        ),
        ({}, {"y": zeros(1, 84, 100) + np.nan}, "holds NaN"),
        ({"task": "classify"}, {"y": zeros(1, 3)}, "task is classify, not detect; use classify"),
        ({"task": "segment"}, {"y": zeros(1, 3, 8, 8)}, "no objects; use segment"),
    ],
)
def test_outputs_that_fit_no_layout(load, recipe, outputs, message):
    with pytest.raises(ferry.Error, match=f"m.onnx: .*{message}"):
        load(STRETCH | recipe, **outputs).detect(blank(9, 9))


def test_wrong_calls(load):
    model = load(STRETCH, y=ONE_ROW)
    for options in ({"threshold": 25}, {"iou": float("nan")}, {"top": 0}):
        with pytest.raises(ferry.Error, match=f"{next(iter(options))} is .*, expected"):
            model.detect(blank(9, 9), **options)
    with pytest.raises(ferry.Error, match="task is detect, not classify; use detect"):
        model.classify(blank(9, 9))
    with pytest.raises(ferry.Error, match="no masks; use detect"):
        model.segment(blank(9, 9))


def test_run_prints_boxes_in_the_upright_images_pixels(cli, tmp_path):
    model = save_constant(tmp_path / "m.onnx", STRETCH | {"labels": NAMES}, {"y": ONE_ROW})
    exif = Image.Exif()
    exif[0x0112] = 6
    picture = tiny.save_image(tmp_path / "turned.jpg", "red", (128, 192), exif=exif)
    assert tiny.json_lines(cli("run", model, picture, "--json")) == [
        {
            "input": str(picture),
            "detections": [{"class": 1, "label": "dog", "score": 0.9, "box": [20, 40, 100, 120]}],
        }
    ]
    assert " 90.0%  dog " in (text := cli("run", model, picture).stdout)
    assert "[20, 40, 100, 120]" in text
    assert "no object passes" in cli("run", model, picture, "--threshold", 0.95).stdout
    assert '"detections":[]' in cli("run", model, picture, "--threshold", 0.95, "--json").stdout


def test_run_refuses_an_unknown_layout_and_offers_the_raw_outputs(cli, tmp_path):
    model = save_constant(tmp_path / "m.onnx", STRETCH, {"y": zeros(1, 10)})
    picture = tiny.save_image(tmp_path / "p.png", "red")
    error = cli("run", model, picture, status=2).stderr
    assert "fits no detector layout" in error and "--raw" in error
    assert "y: float32 [1,10]" in cli("run", model, picture, "--raw", "--save", tmp_path).stdout
    assert np.load(tmp_path / "p.npy").shape == (1, 10)


@pytest.mark.parametrize("label", ["dog", "собака", "犬", "\x1b[2J", "long " * 1000])
def test_save_draws_the_box_and_its_label_and_spares_the_input(cli, tmp_path, label):
    model = save_constant(tmp_path / "m.onnx", STRETCH | {"labels": ["", label]}, {"y": ONE_ROW})
    picture = tmp_path / "p.png"
    Image.fromarray(blank(960, 640)).save(picture)
    tiny.save_image(tmp_path / "dot.png", "red", (1, 1))
    result = cli("run", model, picture, tmp_path / "dot.png", "--save", tmp_path)
    assert "p-2.png" in result.stdout and "\x1b" not in result.stdout
    assert (np.asarray(Image.open(picture)) == 128).all()
    drawn = np.asarray(Image.open(tmp_path / "p-2.png"))
    changed = (drawn != 128).any(axis=2)
    assert changed[200:600, [100, 499]].all() and changed[[200, 599], 100:500].all()
    assert not changed[210:590, 110:490].any() and not changed[200:, 500:].any()
    assert not changed[:170].any() and len(np.unique(drawn[180:200, 100:160, 1])) > 10


@pytest.mark.full
def test_detr_finds_what_transformers_pipeline_does(cli, tmp_path):
    repo, model = "facebook/detr-resnet-50", tmp_path / "detr.onnx"
    assert "warning" not in cli("export", f"hf:{repo}", "-o", model).stderr
    pipeline = transformers.pipeline("object-detection", repo, device="cpu")
    photos = [
        skimage.data.coffee(),
        skimage.data.astronaut()[:, 90:331],
        skimage.data.chelsea()[60:217],
    ]
    for photo in photos:
        Image.fromarray(photo).save(tmp_path / "photo.png")
        ours = json.loads(cli("run", model, tmp_path / "photo.png", "--json").stdout)["detections"]
        theirs = sorted(pipeline(Image.fromarray(photo)), key=lambda each: -each["score"])
        assert [each["label"] for each in ours] == [each["label"] for each in theirs] != []
        boxes = [list(each["box"].values()) for each in theirs]
        np.testing.assert_allclose([each["box"] for each in ours], boxes, rtol=0, atol=2)
