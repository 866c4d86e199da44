"""A detector's layout is stated, or it is the only one that fits both the shapes and the values."""

import numpy as np
import pytest
import torch
from torchvision import ops

import ferry
import tiny_models as tiny
from detectors import HEIGHT, STRETCH, WIDTH, blank, save_constant

NAMES = ["background", "face", "hand"]
SIZE = np.float32([WIDTH, HEIGHT] * 2)
BOX = np.float32([12, 16, 36, 48])


@pytest.fixture
def find(tmp_path):
    def run(outputs, labels=NAMES, recipe=None, **options):
        outputs = {
            name: np.float32(each) if np.asarray(each).dtype.kind == "f" else np.asarray(each)
            for name, each in outputs.items()
        }
        path = save_constant(
            tmp_path / "m.onnx", STRETCH | {"labels": labels} | (recipe or {}), outputs
        )
        found = ferry.Model(path, threads=1, provider="cpu", **options).detect(blank(WIDTH, HEIGHT))
        return [
            (each.index, round(each.score, 3), np.round(each.box, 2).tolist()) for each in found
        ]

    return run


def anchors(scores, box, rest, rows=1200):
    """Seeded corners, with one object among them."""
    random = np.random.default_rng(0)
    starts = random.uniform(0, 0.7, (rows, 2))
    boxes = np.hstack([starts, starts + random.uniform(0.05, 0.3, (rows, 2))])
    table = np.tile(np.float64(rest), (rows, 1))
    table[7], boxes[7] = scores, box / SIZE
    return table[None], boxes[None]


def grid(scores, rest, units=1):
    table, boxes = anchors(scores, BOX, rest)
    middles = ops.box_convert(torch.tensor(boxes), "xyxy", "cxcywh").numpy()
    return np.concatenate([middles * SIZE / units, table], 2)


SSD_SCORES, SSD_BOXES = anchors([0.05, 0.9, 0.05], BOX, [0.98, 0.01, 0.01])
DENSE_SCORES = anchors([0, 0.9, 0.2], BOX, [0.001] * 3)[0]
FACE = [(1, 0.9, BOX.tolist())]

CLEAR = {
    "ssd": {"scores": SSD_SCORES, "boxes": SSD_BOXES},
    "ssd, unnamed and in pixels": {"a": SSD_BOXES * SIZE, "b": SSD_SCORES},
    "ssd's logits": {"scores": np.log(SSD_SCORES), "boxes": SSD_BOXES},
    "sigmoids beside corners": {"scores": DENSE_SCORES, "boxes": SSD_BOXES * SIZE},
    "yolov8 from 0 to 1": {"y": grid([0, 0.9, 0], [0, 0, 0], SIZE).transpose(0, 2, 1)},
    "yolov8 upright": {"y": grid([0, 0.9, 0], [1e-5] * 3)},
    "yolov5 from 0 to 1": {"y": grid([1, 0, 0.9, 0], [1e-4, 0.3, 0.2, 0.1], SIZE)},
    "sparse yolov5": {"y": grid([1, 0, 0.9, 0], [0] * 4)},
    "yolov7": {"y": [[0, *BOX, 1, 0.9], [1, *BOX, 2, 0.9]]},
    "detection_output": {"y": [[[[0, 1, 0.9, *BOX / SIZE], [-1, 0, 0, 0, 0, 0, 0], [0] * 7]]]},
    "yolo_nas": {"y": [[0, *BOX, 0.9, 1]]},
    "yolox": {"y": [[[*BOX, 0.9375, 0.96, 1], [*BOX, 0.2, 0.9, 0]]]},
    "paddle": {"y": [[1, 0.9, *BOX]]},
    "boxes for tensorrt": {"confs": DENSE_SCORES, "boxes": (SSD_BOXES * SIZE)[:, :, None]},
    "dets": {"dets": [[[*BOX, 0.9], [0] * 5]], "labels": [[1, -1]]},
}


@pytest.mark.parametrize("labels", [NAMES, []], ids=["labels", "none"])
@pytest.mark.parametrize("outputs", CLEAR.values(), ids=CLEAR)
def test_the_only_layout_that_fits(find, outputs, labels):
    assert find(outputs, labels) == FACE


def test_ssds_labels_may_leave_out_the_background(find):
    assert find(CLEAR["ssd"], NAMES[1:]) == [(0, 0.9, BOX.tolist())]


def test_ssd_is_suppressed_as_torchvision_does_it(find):
    random = np.random.default_rng(1)
    scores = torch.tensor(random.normal(0, 2, (1200, 3)) + np.array([3, 0, 0])).softmax(1)
    best, classes = scores[:, 1:].max(1)
    passed = best > 0.5
    boxes = torch.tensor(SSD_BOXES[0] * SIZE)[passed]
    kept = ops.batched_nms(boxes, best[passed], classes[passed], 0.45)
    found = find({"scores": scores[None].numpy(), "boxes": SSD_BOXES})
    assert 20 < len(found) == len(kept) < passed.sum()
    np.testing.assert_allclose([box for *_, box in found], boxes[kept], atol=0.01)


TENSORFLOW = {"boxes": [[(BOX / SIZE)[[1, 0, 3, 2]]]], "scores": [[0.9]], "classes": [[1.0]]}


@pytest.mark.parametrize(
    ("outputs", "wrong", "right"),
    [
        (TENSORFLOW, "lists,xyxy,fractions", "lists,yxyx,fractions"),
        ({"y": [[[*BOX / SIZE, 0.9, 1]]]}, "rtdetr,cxcywh,fractions", "rows,xyxy,fractions"),
        (
            {"scores": DENSE_SCORES, "boxes": SSD_BOXES},
            "dense,yxyx,fractions",
            "dense,xyxy,fractions",
        ),
    ],
)
def test_where_several_fit_the_error_lists_them(find, outputs, wrong, right):
    with pytest.raises(ferry.Error, match="can be read in 2 ways") as caught:
        find(outputs)
    assert f"--head {wrong}" in str(caught.value) and f"--head {right}" in str(caught.value)
    assert find(outputs, head=right) == FACE != find(outputs, head=wrong)


def test_an_empty_image_is_not_ambiguous(find):
    assert find(TENSORFLOW | {"scores": [[0.1]]}) == []


def test_the_recipe_states_outputs_form_and_units(find):
    outputs = {"a": [[[12.0, 16, 24, 32]]], "b": [[0.0]], "c": [[2.1972246]], "d": [[1.0]]}
    recipe = {"version": 2, "head": "lists", "boxes": {"form": "xywh", "units": "pixels"}}
    recipe |= {"scores": "logits", "outputs": {"boxes": "a", "answer": "c", "classes": "d"}}
    assert find(outputs, recipe=recipe) == FACE


OFFSETS = np.random.default_rng(0).normal(size=(1, 1200, 4))


UNDECODED = {
    "retinaface": {"conf": SSD_SCORES, "loc": OFFSETS},
    "yolox": {"y": np.concatenate([OFFSETS, SSD_SCORES], 2)},
    "logarithms of sizes": {"scores": DENSE_SCORES, "boxes": 0.2 * OFFSETS + [0.5, 0.5, 2, 2]},
    "a pair for each scale": CLEAR["ssd"]
    | {"scores_16": SSD_SCORES[:, :300], "boxes_16": SSD_BOXES[:, :300]},
}


@pytest.mark.parametrize("outputs", UNDECODED.values(), ids=UNDECODED)
def test_offsets_from_anchors_are_not_taken_for_boxes(find, outputs):
    with pytest.raises(ferry.Error, match=r"export .* with its decoding step"):
        find(outputs, [])


def test_rows_of_seven_go_to_their_own_image(tmp_path):
    """Each image of the batch has two rows, or none if it is dark."""
    graph = """(float[2,3,64,96] x) => (float[?,7] y) {
        means = ReduceMean<keepdims = 0>(x, axes)
        is_lit = Greater(means, least)
        twice = Gather(is_lit, owners)
        y = Compress<axis = 0>(rows, twice)
    }"""
    rows = np.float32([[picture, *BOX, 1, 0.9] for picture in (0, 0, 1, 1)])
    weights = {
        "axes": np.int64([1, 2, 3]),
        "least": np.float32([0.1]),
        "owners": np.int64([0, 0, 1, 1]),
    }
    recipe = {"version": 2, "task": "detect"} | STRETCH
    model = ferry.Model(tiny.save(tmp_path / "m.onnx", graph, recipe, rows=rows, **weights))
    assert [len(found) for found in model.detect([blank(9, 9), blank(9, 9) * 0])] == [2, 0]


def test_boxes_come_back_through_a_window_and_one_sided_padding(tmp_path):
    recipe = {
        "window": {"width": 96, "height": 128, "anchor": "top_left", "x": 10, "y": 20},
        "resize": {"rule": "fit", "width": WIDTH, "height": HEIGHT},
        "letterbox": {"width": WIDTH, "height": HEIGHT, "anchor": "top_right"},
    }
    path = save_constant(
        tmp_path / "m.onnx", recipe, {"y": np.float32([[[50, 4, 90, 60, 0.9, 0]]])}
    )
    assert ferry.Model(path).detect(blank(300, 200))[0].box == (14, 28, 94, 140)


def test_a_lone_speck_in_the_corner_is_in_pixels(find):
    outputs = {"boxes": [[0.0, 0.0, 2.0, 3.0]], "scores": [0.9], "labels": np.int64([1])}
    assert find(outputs) == [(1, 0.9, [0, 0, 2, 3])]
