"""The peer of `ferry run`: `opencv_loop.py MODEL FOLDER`, as the tutorials write it.

It prints its own time, from loading the model on, which leaves out Python's start-up.
"""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(1, 3, 1, 1)
STD = np.array([0.229, 0.224, 0.225], np.float32).reshape(1, 3, 1, 1)


def main(model: str, folder: str) -> None:
    start = time.perf_counter()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    answers = []
    for path in sorted(Path(folder).iterdir()):
        tensor = cv2.dnn.blobFromImage(cv2.imread(str(path)), 1 / 255, (224, 224), swapRB=True)
        [logits] = session.run(None, {"input": (tensor - MEAN) / STD})
        answers.append(int(logits.argmax()))
    print(json.dumps({"seconds": time.perf_counter() - start, "answers": answers}))


if __name__ == "__main__":
    main(*sys.argv[1:])
