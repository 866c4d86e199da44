"""For Ray Data: photos or texts in, one row each out. It needs `pip install onnx-ferry[ray]`."""

from __future__ import annotations

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from ferry import _core
from ferry._images import FileBytes, FilePath, Frame, preprocess
from ferry._model import Model

try:
    import pyarrow as pa
    import ray.data
except ImportError as error:
    raise ImportError(
        f"ferry.ray needs Ray Data ({error}): pip install 'onnx-ferry[ray]'"
    ) from error

__all__ = ["Predictor", "predict"]

_PHOTOS_IN_A_BLOCK = 64
_IN_THE_RECIPE = ("labels", "task", "answer", "scores", "head")
_FLOATS = pa.list_(pa.float32())


def _list_of(**fields: Any) -> Any:
    return pa.list_(pa.struct({"class": pa.int32(), "label": pa.string(), **fields}))


# By the recipe's task. Types are stated, or a block of bad photos would have a schema of its own.
_COLUMNS = {
    "classify": ("top", _list_of(probability=pa.float32())),
    "multilabel": ("top", _list_of(probability=pa.float32())),
    "regress": (
        "values",
        pa.list_(pa.struct({"index": pa.int32(), "label": pa.string(), "value": pa.float64()})),
    ),
    "detect": ("detections", _list_of(score=pa.float32(), box=_FLOATS)),
    "pose": ("detections", _list_of(score=pa.float32(), box=_FLOATS, keypoints=pa.list_(_FLOATS))),
    "obb": (
        "detections",
        _list_of(
            score=pa.float32(),
            center=_FLOATS,
            size=_FLOATS,
            angle=pa.float32(),
            corners=pa.list_(_FLOATS),
        ),
    ),
    "segment": ("segments", _list_of(pixels=pa.int64(), box=_FLOATS)),
    "embed": ("embedding", _FLOATS),
    "raw": (
        "outputs",
        pa.list_(
            pa.struct(
                {
                    "name": pa.string(),
                    "shape": pa.list_(pa.int64()),
                    "values": pa.list_(pa.float64()),
                }
            )
        ),
    ),
}


def predict(
    model: FilePath,
    photos: FilePath | Sequence[FilePath] | ray.data.Dataset,
    *,
    actors: int | None = None,
    cpus_per_actor: int = 1,
    gpus_per_actor: float = 0,
    **options: Any,
) -> ray.data.Dataset:
    """A lazy dataset with a row for each photo. Call its `write_parquet` or `write_json`.

    Args:
        model: An ONNX file. It is sent to the workers, unless it keeps weights in other files.
        photos: Files and folders that every node can read, or a dataset as `Predictor` takes it,
            such as `ray.data.read_text` gives.
        actors: How many copies of the model run. By default Ray adds them while it has room.
        cpus_per_actor: Each actor gets this many CPUs, and runs as many threads.
        gpus_per_actor: And this many GPUs.
        options: Those of `Predictor`.
    """
    source, options["recipe"] = _check_on_driver(model, options)
    for stated in _IN_THE_RECIPE:  # So the workers need no file.
        options.pop(stated, None)
    if not ray.is_initialized():  # What follows starts it.
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    dataset = photos if isinstance(photos, ray.data.Dataset) else _list_photos(photos)
    return dataset.map_batches(
        Predictor,
        fn_constructor_args=[ray.put(source)],
        fn_constructor_kwargs=options,
        batch_format="pyarrow",
        batch_size=_PHOTOS_IN_A_BLOCK,
        compute=ray.data.ActorPoolStrategy(size=actors),
        num_cpus=cpus_per_actor,
        num_gpus=gpus_per_actor,
    )


class Predictor:
    """One model, for `Dataset.map_batches(Predictor, batch_format="pyarrow", ...)`.

    A photo is in the column `bytes`, or else in the file that `path` names. A text is in `text`,
    and the first of a pair in `query`. The result has the other columns, the answer, and `error`,
    which is null unless the row is bad.

    Args:
        model: An ONNX file's path or bytes.
        top: The most classes or objects for a photo.
        threshold: The least probability or score.
        iou: Of two of YOLO's boxes that overlap more, one is kept.
        frame: If `bytes` holds raw frames, the arguments of `ferry.Frame` but for its data.
        options: Those of `ferry.Model`. `threads` is by default the actor's number of CPUs.
    """

    def __init__(
        self,
        model: FilePath | FileBytes | ray.ObjectRef[Any],
        *,
        top: int | None = None,
        threshold: float | None = None,
        iou: float | None = None,
        frame: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self.threads: int = options.pop("threads", None) or _cpus_of_actor()
        source = ray.get(model) if isinstance(model, ray.ObjectRef) else model
        self._model = Model(source, threads=self.threads, **options)
        if (recipe := self._model.recipe) is None or recipe.get("input") == "arrays":
            raise _core.Error(
                'the model has no recipe for images; give one, as in recipe="imagenet"'
            )
        self._recipe = recipe
        self._task = recipe["task"]
        self._takes_texts = recipe.get("input") == "text"
        self._frame = frame
        if self._takes_texts and self._task == "raw":
            raise _core.Error(
                'the model does not say what its outputs mean; give it a task, as in task="embed"'
            )
        self._top: dict[str, Any] = {} if top is None else {"top": top}
        self._threshold = threshold
        self._finding: dict[str, Any] = {"threshold": threshold, "iou": iou, **self._top}
        # A fault of the model's must stop the job, and not be put down to every photo.
        self._answer(["text" if self._takes_texts else np.zeros((480, 640, 3), np.uint8)])

    def __call__(self, batch: pa.Table) -> pa.Table:
        if not isinstance(batch, pa.Table):
            raise _core.Error(
                'Predictor takes Arrow tables; give map_batches batch_format="pyarrow"'
            )
        photos = _texts_in(batch) if self._takes_texts else _photos_in(batch)
        if self._frame:
            photos = [None if each is None else Frame(each, **self._frame) for each in photos]
        # In small groups, since one bad photo has its whole group run again.
        size = _PHOTOS_IN_A_BLOCK if self._takes_texts else self._model._group_size()
        groups = (photos[start : start + size] for start in range(0, len(photos), size))
        results = [result for group in groups for result in self._answers_or_errors(group)]
        name, kind = _COLUMNS[self._task]
        spent = {"bytes", "_file", "error", name}
        return (
            batch.drop_columns([each for each in batch.column_names if each in spent])
            .append_column(name, pa.array([answer for answer, _ in results], kind))
            .append_column("error", pa.array([error for _, error in results], pa.string()))
        )

    def _answers_or_errors(self, photos: list[Any]) -> list[tuple[Any, str | None]]:
        try:
            if any(photo is None for photo in photos):
                raise _core.Error(f"the row holds no {'text' if self._takes_texts else 'photo'}")
            return [(answer, None) for answer in self._answer(photos)]
        except _core.Error as error:
            if len(photos) == 1:
                return [(None, _as_text(str(error)))]
        return [result for photo in photos for result in self._answers_or_errors([photo])]

    def _answer(self, photos: list[Any]) -> list[Any]:
        model, threshold = self._model, self._threshold
        if self._task == "classify":
            return [
                [
                    (p.index, p.label, p.probability)
                    for p in row
                    if p.probability >= (threshold or 0)
                ]
                for row in model.classify(photos, **self._top)
            ]
        if self._task == "multilabel":
            rows = model.multilabel(photos, 0.5 if threshold is None else threshold)
            return [list(map(astuple, row[: self._top.get("top")])) for row in rows]
        if self._task == "regress" and isinstance(photos[0], tuple):
            return [[(0, "score", float(score))] for score in model.score(photos)]
        if self._task == "regress":
            return [list(map(astuple, row)) for row in model.regress(photos)]
        if self._task == "embed":
            return list(model.embed(photos))
        if self._task == "detect":
            return [
                [(each.index, each.label, each.score, list(each.box)) for each in row]
                for row in model.detect(photos, **self._finding)
            ]
        if self._task in ("pose", "obb"):
            found = getattr(model, self._task)(photos, **self._finding)
            return [list(map(astuple, row)) for row in found]
        if self._task == "segment":
            return [
                [(each.index, each.label, each.pixels, list(each.box)) for each in row.segments]
                for row in (model.segment(p, **self._finding) for p in photos)
            ]
        return [self._outputs(photo) for photo in photos]

    def _outputs(self, photo: Any) -> Any:
        """A fixed batch is filled with copies of the photo."""
        wanted, prepared = self._model.inputs[0], preprocess(photo, self._recipe)
        shape = wanted.shape or (None,)
        copies = shape[0] if len(shape) == 4 and isinstance(shape[0], int) else 1
        batch = prepared[0] if len(shape) == 3 else prepared.repeat(copies, axis=0)
        rows = []
        for name, output in self._model.run({wanted.name: batch}).items():
            own = output[:1] if output.shape[:1] == (copies,) else output
            rows.append((name, list(own.shape), own.astype(np.float64).ravel()))
        return rows


def _cpus_of_actor() -> int:
    """Outside an actor it is 0, which `Model` takes for every CPU."""
    if not ray.is_initialized() or ray.get_runtime_context().get_actor_id() is None:
        return 0
    return max(1, int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1)))


def _check_on_driver(model: FilePath, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Fails at once on bad input. Gives what the workers load, and its recipe with labels."""
    own = {"top", "threshold", "iou", "frame"}
    known = {*inspect.signature(Model).parameters, *own} - {"source"}
    if unknown := sorted(options.keys() - known):
        raise _core.Error(f"there is no option {unknown[0]}; there are {', '.join(sorted(known))}")
    kept = {key: options[key] for key in ("recipe", *_IN_THE_RECIPE, *own) if key in options}
    source: Any
    try:
        source = Path(model).read_bytes()
        predictor = Predictor(source, provider="cpu", **kept)
    except (OSError, _core.Error):  # It has weights in other files, or this names the fault.
        source = Path(model).absolute()
        predictor = Predictor(source, provider="cpu", **kept)
    return source, predictor._recipe


def _list_photos(photos: FilePath | Sequence[FilePath]) -> ray.data.Dataset:
    """The files that `ferry run` would take. `_file` finds one from any folder, UTF-8 or not."""
    named = [photos] if isinstance(photos, str | os.PathLike) else photos
    files = [os.fsdecode(each) for each in _core.list_inputs([Path(each) for each in named])]
    if not files:
        raise _core.Error("no photos were given")
    table = pa.table(
        {
            "path": [_as_text(file) for file in files],
            "_file": [os.fsencode(Path(file).absolute()) for file in files],
        }
    )
    # Ray runs a task for each block, and cannot track millions of them.
    size = max(_PHOTOS_IN_A_BLOCK, len(files) // 10_000)
    return ray.data.from_arrow(
        [table.take(np.arange(i, min(i + size, len(files)))) for i in range(0, len(files), size)]
    )


def _texts_in(batch: pa.Table) -> list[Any]:
    if "text" not in batch.column_names:
        raise _core.Error(f"the dataset has the columns {batch.column_names}, expected text")
    texts = list(batch["text"].to_pylist())
    if "query" not in batch.column_names:
        return texts
    return [
        None if None in pair else pair
        for pair in zip(batch["query"].to_pylist(), texts, strict=True)
    ]


def _photos_in(batch: pa.Table) -> list[Any]:
    if "bytes" in batch.column_names:
        return list(batch["bytes"].to_pylist())
    for column in ("_file", "path"):
        if column in batch.column_names:
            return [file and os.fsdecode(file) for file in batch[column].to_pylist()]
    raise _core.Error(f"the dataset has the columns {batch.column_names}, expected bytes or path")


def _as_text(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
