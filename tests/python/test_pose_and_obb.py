"""Keypoints and oriented boxes."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage
from PIL import Image

import ferry
import tiny_models as tiny
from detectors import HEIGHT, WIDTH, blank, save_ultralytics
from downloads import from_pip
from installs import run
from loopback import on_loopback_only
from serving import serving

PHOTOS = [Path(skimage.data_dir) / name for name in ("astronaut.png", "chelsea.png", "rocket.jpg")]


@pytest.mark.parametrize("is_finished", [False, True])
@pytest.mark.parametrize("values", [2, 3])
def test_keypoints_are_in_the_images_pixels(tmp_path, is_finished, values):
    box = [30, 20, 50, 40, 0.9, 1] if is_finished else [40, 30, 20, 20, 0.1, 0.9]
    points = [*[35, 25, 0.75][:values], *[200, 10, 0.25][:values]]
    path = save_ultralytics(
        tmp_path / "m.onnx", "pose", [box + points], is_finished, kpt_shape=f"[2, {values}]"
    )
    image = blank(2 * WIDTH, HEIGHT)  # Halved, and 16 rows down.
    (pose,) = ferry.Model(path).pose(image)
    assert (pose.label, pose.box) == ("b", (60, 8, 100, 48))
    assert pose.keypoints == [
        (70, 18, 0.75 if values == 3 else 1),
        (192, 0, 0.25 if values == 3 else 1),
    ]
    assert ferry.Model(path).detect(image)[0].box == pose.box
    with pytest.raises(ferry.Error, match="its recipe's task is pose, not obb"):
        ferry.Model(path).obb(image)


def test_crossed_boxes_both_stay_and_are_drawn_and_served(cli, tmp_path):
    lying, turned = [48, 32, 40, 6], np.pi / 2
    rows = [[*lying, 0.9, 0, 0], [*lying, 0.8, 0, 0.02], [*lying, 0.7, 0, turned]]
    path, image = (
        save_ultralytics(tmp_path / "m.onnx", "obb", rows),
        tiny.save_image(tmp_path / "a.png", "black", (192, 128)),
    )
    first, second = ferry.Model(path).obb(image)
    assert (first.center, first.size, first.angle) == ((96, 64), (80, 12), 0)
    assert np.array(second.corners) == pytest.approx(
        np.array([[90, 104], [102, 104], [102, 24], [90, 24]]), abs=1e-3
    )
    (line,) = tiny.json_lines(cli("run", path, image, "--json", "--save", tmp_path / "out"))
    assert line["detections"][1]["corners"][0] == [90, 104]
    drawn = np.asarray(Image.open(line["saved"]))
    assert drawn[90, 90].any() and not drawn[90, 96].any()
    with serving(path) as server:
        assert server.post("m", image.read_bytes())["detections"] == line["detections"]


@pytest.mark.parametrize(("task", "figure"), [("pose", "keypoint_similarity"), ("obb", "overlap")])
def test_the_budget_sees_keypoints_and_angles(cli, tmp_path, task, figure):
    """Float16 cannot hold the offset that these last columns are computed through."""
    rows = np.zeros((1, 200, 9 if task == "pose" else 7), np.float32)
    rows[0, 0] = [40, 30, 30, 6, 0.9, 0, 40.9, 30.9, 1][: rows.shape[2]]
    rows[0, 0, -1] = 1 if task == "pose" else 0.12
    offsets = np.zeros((1, rows.shape[2], 1), np.float32)
    offsets[0, 6:8] = 3000 if task == "pose" else 300
    graph = f"""(float[1,3,{HEIGHT},{WIDTH}] x) => (float[1,{rows.shape[2]},200] y) {{
        least = ReduceMin<keepdims = 0>(x)
        shifts = Mul(offsets, least)
        up = Add(rows, shifts)
        y = Sub(up, shifts)
    }}"""
    recipe = {
        "version": 2,
        "task": task,
        "head": "yolov8",
        "keypoints": {"count": 1},
        "labels": ["a", "b"],
    }
    tiny.save(tmp_path / "m.onnx", graph, recipe, rows=rows.mT.copy(), offsets=offsets)
    image = tiny.save_image(tmp_path / "a.png", "white", (WIDTH, HEIGHT))
    words = ["optimize", tmp_path / "m.onnx", "-o", tmp_path / "h.onnx", "--fp16", "--data", image]
    words += ["--force", "--json"]
    boxes = json.loads(cli(*words).stdout)["fp16"]["accuracy"]["boxes"]
    assert boxes["agreement"] == 1 and 0.3 < boxes[figure] < 0.9


@pytest.mark.full
@pytest.mark.parametrize("task", ["pose", "obb"])
@pytest.mark.parametrize(
    ("family", "nms"), [("yolo11n", "null"), ("yolo11n", "true"), ("yolo26n", "false")]
)
def test_within_a_tenth_of_a_pixel_of_ultralytics(tmp_path, task, family, nms):
    # Without its dependencies, which would replace our OpenCV.
    ultralytics = from_pip("ultralytics", "ultralytics-thop", "psutil")
    env = os.environ | {
        "PYTHONPATH": str(ultralytics),
        "YOLO_CONFIG_DIR": str(tmp_path),
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
    }
    job = Path(__file__).with_name("ultralytics_job.py")
    run(
        *on_loopback_only(sys.executable, job, f"{family}-{task}", nms, *PHOTOS),
        env=env,
        cwd=tmp_path,
    )
    model = ferry.Model(tmp_path / "model.onnx", provider_options={"backend": "native"})
    answers = json.loads((tmp_path / "answers.json").read_text())
    for ours, theirs in zip(getattr(model, task)(PHOTOS), answers, strict=True):
        assert len(ours) == len(theirs) > 10
        # Scores that round alike may change places, also across the limit of 300.
        for index, score, places in theirs[:280]:
            errors = [
                np.abs(np.subtract(each.corners if task == "obb" else each.keypoints, places)).max()
                for each in ours
                if each.index == index and abs(each.score - score) < 1e-3
            ]
            assert min(errors) < 0.1
