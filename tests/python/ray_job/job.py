"""Runs in Ray's environment, in the folder that test_ray.py has filled."""

import json
import os
import signal
from pathlib import Path

import pyarrow.parquet
import ray
import ray._private.node

import ferry.ray

HERE = Path.cwd()


class DyingPredictor(ferry.ray.Predictor):
    """The first actor to have worked through a second batch is killed before it can return it."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        (HERE / "actors" / f"{os.getpid()}").write_text(f"{self.threads}")
        self.batches = 0

    def __call__(self, batch):
        rows = super().__call__(batch)
        self.batches += 1
        if self.batches == 2:
            try:
                (HERE / "killed").mkdir()
            except FileExistsError:
                return rows
            os.kill(os.getpid(), signal.SIGKILL)
        return rows


# Even with the dashboard and usage statistics off, this process would ask the clouds' metadata
# addresses where it runs. Nothing here needs it.
assert hasattr(ray._private.node.Node, "start_api_server")
ray._private.node.Node.start_api_server = lambda *_, **__: None
ray.init(
    address="local",
    num_cpus=6,
    num_gpus=0,
    resources={"TPU": 0},  # Looking for TPUs asks a metadata address too.
    include_dashboard=False,
    object_store_memory=200 << 20,
    _node_ip_address="127.0.0.1",
)
try:
    # Bytes in place of paths, as from an object store.
    photos = [{"id": n, "bytes": Path(f"photos/00{n}.png").read_bytes()} for n in range(3)]
    dataset = ray.data.from_items([*photos, {"id": 3, "bytes": b"junk"}], override_num_blocks=1)
    ferry.ray.predict("boxes.onnx", dataset, actors=1).write_json("lines")

    # One actor that takes every CPU, and a model with a fixed batch.
    paths = [{"path": path} for path in ("photos/000.png", None, "photos/002.png")]
    dataset = ray.data.from_items(paths, override_num_blocks=1)
    ferry.ray.predict("means.onnx", dataset, cpus_per_actor=6).write_parquet("means")
    means = pyarrow.parquet.read_table("means", columns=["embedding", "error"])
    Path("embeddings.json").write_text(json.dumps(means.to_pylist()))

    answers = {
        task: ferry.ray.predict("means.onnx", dataset.limit(1), task=task, threshold=0.6).take_all()
        for task in ("multilabel", "regress", "raw")
    }
    Path("tasks.json").write_text(json.dumps(answers))

    texts = ray.data.from_items([{"text": "the RED"}, {"text": ""}], override_num_blocks=1)
    frames = ray.data.from_items(
        [{"bytes": bytes([255, 0, 0, 0] * 64)}, {"bytes": b"short"}], override_num_blocks=1
    )
    frame = {"width": 8, "height": 8, "format": "bgrx"}
    others = {
        "texts": ferry.ray.predict("words.onnx", texts, top=1),
        "frames": ferry.ray.predict("colours.onnx", frames, frame=frame, top=1),
        "pose": ferry.ray.predict("pose.onnx", dataset.limit(1)),
        "obb": ferry.ray.predict("obb.onnx", dataset.limit(1)),
    }
    Path("others.json").write_text(
        json.dumps({name: rows.take_all() for name, rows in others.items()})
    )

    for name, value in {"treshold": 0.5, "iou": 2}.items():
        try:
            ferry.ray.predict("boxes.onnx", "photos", **{name: value})
        except ferry.Error as error:
            Path(f"refused-{name}").write_text(str(error))

    ferry.ray.Predictor = DyingPredictor
    options = {"actors": 2, "cpus_per_actor": 2, "top": 1, "labels": "labels.txt"}
    ferry.ray.predict("colours.onnx", "photos", **options).write_parquet("table")
    Path("table.json").write_text(json.dumps(pyarrow.parquet.read_table("table").to_pylist()))
finally:
    ray.shutdown()
