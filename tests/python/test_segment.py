"""The classes of pixels, against PyTorch's interpolation."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional

import ferry
import tiny_models as tiny
from detectors import FRAME, HEIGHT, LETTERBOX, STRETCH, WIDTH, blank, from_runs, save_constant

NAMES = ["background", "cat", "dog", "hen", "owl"]
LOGITS = np.random.default_rng(0).normal(0, 2, (1, 5, 8, 12)).astype(np.float32)


@pytest.fixture
def load(tmp_path):
    def make(recipe, shape=(1, 3, HEIGHT, WIDTH), **outputs):
        path = save_constant(
            tmp_path / "m.onnx", recipe | {"task": "segment"}, outputs, None, shape
        )
        return ferry.Model(path, threads=1, provider="cpu")

    return make


def resized(planes, width, height, mode="bilinear"):
    return functional.interpolate(torch.tensor(planes), (height, width), mode=mode)[0]


def assert_classes(found, expected):
    """Where two scores tie, rounding decides."""
    assert found.classes.shape == expected.shape and len(np.unique(expected)) > 1
    assert (found.classes != np.asarray(expected)).sum() <= 1


@pytest.mark.parametrize("size", [(301, 173), (12, 8), (5, 40), (7, 3)])
def test_scores_are_resized_and_then_compared(load, size):
    found = load(STRETCH | {"labels": NAMES}, aux=-LOGITS, out=LOGITS).segment(blank(*size))
    assert_classes(found, resized(LOGITS, *size).argmax(0))
    counts = [each.pixels for each in found.segments]
    assert counts == sorted(counts, reverse=True) and sum(counts) == found.classes.size
    for each in found.segments:
        rows, columns = np.nonzero(found.classes == each.index)
        assert (each.label, each.pixels) == (NAMES[each.index], len(rows))
        assert each.box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)


def test_channels_last(load):
    model = load(
        STRETCH | {"layout": "nhwc"}, (1, HEIGHT, WIDTH, 3), y=LOGITS.transpose(0, 2, 3, 1)
    )
    assert_classes(model.segment(blank(50, 31)), resized(LOGITS, 50, 31).argmax(0))


def test_a_letterbox_is_taken_off(load):
    found = load(LETTERBOX, y=LOGITS).segment(blank(96, 192))
    assert_classes(found, resized(LOGITS, 288, 192).argmax(0)[:, 96:192])


def test_what_a_crop_leaves_out_has_no_class(load):
    found = load({"crop": FRAME}, y=LOGITS).segment(blank(WIDTH + 10, HEIGHT))
    seen = resized(LOGITS, WIDTH, HEIGHT).argmax(0)
    assert_classes(found, functional.pad(seen, (5, 5), value=-1))


def test_a_threshold_leaves_out_unsure_pixels(load):
    best, classes = resized(LOGITS, 90, 70).softmax(0).max(0)
    found = load(STRETCH, y=LOGITS).segment(blank(90, 70), threshold=0.6)
    assert_classes(found, classes.where(best > 0.6, -1))


@pytest.mark.parametrize("shape", [(1, 8, 12), (1, 1, 8, 12)])
def test_class_numbers_are_never_blended(load, shape):
    classes = LOGITS.argmax(1)
    found = load(STRETCH | {"labels": NAMES}, y=classes.reshape(shape)).segment(blank(101, 67))
    assert_classes(found, resized(np.float32(classes[None]), 101, 67, "nearest-exact")[0])


@pytest.mark.parametrize("ending", ["Identity", "Sigmoid"])
def test_one_channel_is_the_foreground(tmp_path, ending):
    graph = f"(float[1,1,1,5] x) => (float[1,1,1,5] y) {{ y = {ending}(x) }}"
    recipe = {"version": 1, "task": "segment", "color": "grey", "scale": 0.02, "mean": 2}
    model = ferry.Model(tiny.save(tmp_path / "m.onnx", graph, recipe), labels=["road"])
    picture = np.uint8([[0, 90, 110, 150, 250]])  # Logits of -2, -0.2, 0.2, 1 and 3.
    found = model.segment(picture)
    assert found.classes.tolist() == [[0, 0, 1, 1, 1]]
    assert [each.label for each in found.segments] == ["road", "background"]
    assert model.segment(picture, threshold=0.8).classes.tolist() == [[0, 0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (LOGITS[:, 0, 0], r"float32 \[1,12\], which fits no segmentation layout"),
        (LOGITS[:, :3], "3 classes, but there are 5 labels"),
        (np.full((1, 8, 8), 9), "the class 9, but there are 5 labels"),
        (np.full((1, 8, 8), 70000), "past the limit of 32767"),
        (LOGITS * np.nan, "holds NaN"),
    ],
)
def test_outputs_that_will_not_do(load, output, message):
    with pytest.raises(ferry.Error, match=f"m.onnx: .*{message}"):
        load(STRETCH | {"labels": NAMES}, y=output).segment(blank(9, 9))


def test_mask_queries_are_not_taken_for_classes(load):
    with pytest.raises(ferry.Error, match=r"masks_queries_logits.*does not decode"):
        model = load(STRETCH, class_queries_logits=LOGITS[..., 0], masks_queries_logits=LOGITS)
        model.segment(blank(9, 9))


def test_run_prints_and_draws_the_masks(load, cli, tmp_path):
    logits = np.zeros((1, 5, 8, 12), np.float32)
    logits[:, 0], logits[:, 1, :4, :4], logits[:, 2, 4:, 6:] = 1, 2, 2
    found = load(STRETCH | {"labels": NAMES}, y=logits).segment(blank(600, 400))
    Image.fromarray(blank(600, 400)).save(tmp_path / "p.bmp")
    arguments = ["run", tmp_path / "m.onnx", tmp_path / "p.bmp"]
    printed = json.loads(cli(*arguments, "--json", "--save", tmp_path / "out").stdout)
    assert [each["label"] for each in printed["segments"]] == ["background", "dog", "cat"]
    for each in printed["segments"]:
        assert (from_runs(each["mask"]) == (found.classes == each["class"])).all()
    assert "pixels within [300, 200, 600, 400]" in cli(*arguments).stdout

    drawn = np.asarray(Image.open(printed["saved"]))
    assert ((drawn != 128).any(axis=2) == (found.classes > 0)).mean() > 0.999
    assert (drawn[20, 20] != drawn[380, 580]).any()
