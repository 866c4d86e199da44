"""Runs without a network: exports one of Ultralytics' models, and saves its predictor's answers.

Its weights are seeded, with the batch statistics of the photos, so that its answers vary.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from ultralytics import YOLO
from ultralytics.data.augment import LetterBox

name, nms, *photos = sys.argv[1:]
torch.manual_seed(0)
model = YOLO(f"{name}.yaml")
for layer in model.model.modules():
    if isinstance(layer, torch.nn.BatchNorm2d):
        layer.momentum = 1
    if isinstance(layer, torch.nn.Conv2d) and layer.bias is not None:
        layer.bias.data.fill_(
            3 if layer.out_channels == 4 else 0
        )  # YOLO26's distances to the sides.
fit = LetterBox(320)
batch = np.stack([fit(image=cv2.imread(photo))[..., ::-1] for photo in photos])
with torch.no_grad():
    model.model.train()(torch.from_numpy(batch).permute(0, 3, 1, 2) / 255)
model.model.eval()
file = model.export(format="onnx", imgsz=320, simplify=False, nms=json.loads(nms))
Path(file).rename("model.onnx")

answers = []
for photo in photos:
    (result,) = YOLO("model.onnx", task=model.task)(photo, imgsz=320)
    found = result.obb if model.task == "obb" else result.boxes
    places = found.xyxyxyxy if model.task == "obb" else result.keypoints.data
    answers.append(
        list(zip(*(each.tolist() for each in (found.cls, found.conf, places)), strict=True))
    )
Path("answers.json").write_text(json.dumps(answers))
