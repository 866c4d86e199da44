"""Running a model."""

from __future__ import annotations

import enum
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ferry import _core
from ferry._found import Detection, OrientedDetection, Pose, Segment, Segmentation
from ferry._images import (
    FileBytes,
    FilePath,
    ImageSource,
    RecipeSource,
    Task,
    meaning_of,
    plain_image,
    recipe_of,
)
from ferry._texts import TextPair, is_pair, utf8, utf8_pair

# Of a long list, this many are held decoded at once, unless the model has a fixed batch.
_IMAGES_AT_ONCE = 8

_Answer = TypeVar("_Answer")
_Choice = TypeVar("_Choice", bound=enum.Enum)


@dataclass(frozen=True)
class TensorInfo:
    """An input or output. A dynamic axis is its name or None. An unknown rank is shape None."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None


@dataclass(frozen=True)
class Prediction:
    """A class's number, its name (or number, without labels), and its probability."""

    index: int
    label: str
    probability: float


@dataclass(frozen=True)
class Measurement:
    """One of a regression model's numbers, with its index and its name."""

    index: int
    label: str
    value: float


@dataclass(frozen=True)
class Placement:
    """Why the provider was chosen, and the nodes left on the CPU, except shape arithmetic."""

    reason: str
    cpu_nodes: list[str]


class Model:
    """A loaded ONNX model. Any number of threads may use it at once, and it releases the GIL.

    Args:
        source: The model's path, a folder from `deploy`, or its file's bytes.
        provider: "ferry" for ferry's CPU kernels, "cpu" for ONNX Runtime's, "cuda", "tensorrt" or
            another of docs/providers.md, a plugin library's path, or "auto" for the best.
        provider_options: Passed on to the provider.
        device: A device number, or "cpu", "gpu" or "npu". By default the provider's first.
        strict: Refuse to leave nodes to the cpu provider, shape arithmetic aside.
        largest_batch: For TensorRT, which compiles a model for a range of sizes. 0 is 8.
        largest_shapes: Likewise, of inputs with other dynamic axes, by name.
        threads: Intra-op threads. 0 is one for each CPU that the process may use.
        inter_op_threads: More than 1 runs independent branches side by side.
        optimization: How far ONNX Runtime rewrites the graph.
        log_level: Of ONNX Runtime's own log.
        profile: Where a trace of every run goes, in Chrome's format, when the model is deleted.
        recipe: A dict, a preset's name or a JSON file, in place of the model's own.
        labels: The class names, or a file of them, in place of the recipe's.
        task: What the outputs mean, in place of what the recipe says.
        answer: The output that holds the answer, if several could.
        scores: "logits", "probabilities" or "log_probabilities", if the graph does not show which.
        head: A detector's layout, its boxes' form, or their units, as in "lists,yxyx,fractions".
    """

    def __init__(
        self,
        source: FilePath | FileBytes,
        *,
        provider: str | PathLike[str] = "auto",
        provider_options: Mapping[str, object] | None = None,
        device: int | str | None = None,
        strict: bool = False,
        largest_batch: int = 0,
        largest_shapes: Mapping[str, Sequence[int]] | None = None,
        threads: int = 0,
        inter_op_threads: int = 1,
        optimization: Literal["none", "basic", "extended", "all"] = "all",
        log_level: Literal["verbose", "info", "warning", "error", "fatal"] = "fatal",
        profile: FilePath | None = None,
        recipe: RecipeSource | None = None,
        labels: Sequence[str] | FilePath | None = None,
        task: Task | None = None,
        answer: str | None = None,
        scores: str | None = None,
        head: str | None = None,
    ) -> None:
        options = _core.Options()
        options.provider = fspath(provider)
        options.provider_options = {k: str(v) for k, v in (provider_options or {}).items()}
        options.device = "" if device is None else str(device)
        options.strict = strict
        options.largest_batch = largest_batch
        options.largest_shapes = {k: list(v) for k, v in (largest_shapes or {}).items()}
        options.threads = threads
        options.inter_op_threads = inter_op_threads
        options.optimization = _choose(_core.Optimization, optimization, "optimization")
        options.log_level = _choose(_core.LogLevel, log_level, "log_level")
        if profile is not None:
            options.profile = Path(profile)
        options.recipe = recipe_of(recipe)
        options.meaning = meaning_of(task, head, answer, scores)
        if isinstance(labels, str | PathLike):
            options.labels = _core.read_labels(labels)
        elif labels is not None:
            options.labels = [str(label) for label in labels]

        if isinstance(source, str | PathLike):
            self._model = _core.Model(source, options)
        elif isinstance(source, FileBytes):
            self._model = _core.Model.from_memory(bytes(source), options)
        else:
            raise _core.Error(
                f"expected an ONNX file's path or bytes, got {type(source).__name__}; "
                "write a PyTorch model out with ferry.export first"
            )
        self._recipe = self.recipe or {}
        self._takes_texts = self._recipe.get("input") == "text"

    @property
    def inputs(self) -> list[TensorInfo]:
        return [_describe(info) for info in self._model.inputs]

    @property
    def outputs(self) -> list[TensorInfo]:
        return [_describe(info) for info in self._model.outputs]

    @property
    def provider(self) -> str:
        """The provider in use; never "auto"."""
        return self._model.provider

    @property
    def placement(self) -> Placement:
        return Placement(self._model.reason, self._model.cpu_nodes)

    @property
    def recipe(self) -> dict[str, Any] | None:
        text = self._model.recipe
        return None if text is None else json.loads(text)

    def to_device(self, array: ArrayLike) -> _core.DeviceTensor:
        """A copy in the memory of the model's GPU. Without one, the device is the CPU."""
        return self._model.to_device(array)

    def to_host(self, tensor: _core.DeviceTensor) -> NDArray[Any]:
        return self._model.to_host(_on_device(tensor))

    def run_on_device(
        self, inputs: Mapping[str, _core.DeviceTensor]
    ) -> dict[str, _core.DeviceTensor]:
        """As `run`, for tensors that stay on the device, as between two models."""
        outputs = self._model.run_on_device({name: _on_device(x) for name, x in inputs.items()})
        return {output.name: outputs[output.name] for output in self._model.outputs}

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        """The outputs by name, in the model's order. Contiguous inputs are not copied."""
        if not isinstance(inputs, Mapping):
            example = ", ".join(f"{info.name!r}: array" for info in self._model.inputs)
            raise _core.Error(f"run takes its inputs by name, as in run({{{example}}})")
        return self._model.run(dict(inputs))

    @overload
    def classify(self, pictures: ImageSource, top: int = 5) -> list[Prediction]: ...
    @overload
    def classify(
        self, pictures: list[Any] | tuple[ImageSource, ...], top: int = 5
    ) -> list[list[Prediction]]: ...
    def classify(self, pictures: Any, top: int = 5) -> list[Prediction] | list[list[Prediction]]:
        """The `top` likeliest classes, best first; for a list of images, a list of those.

        An image is a path, a file's bytes, a PIL image, or an array of RGB or grey pixels. A
        fourth channel is ignored, unless the array is given as `ferry.WithAlpha(array)`. It may be
        a `ferry.Frame` too. For a text model, a str is a text, and a list may be of pairs.
        """
        if self._takes_texts and isinstance(pictures, list | tuple) and any(map(is_pair, pictures)):
            return _predictions(self._model.classify_pairs(list(map(utf8_pair, pictures)), top))
        return self._for_each(
            pictures, lambda group: _predictions(self._model.classify(group, top))
        )

    @overload
    def multilabel(self, pictures: ImageSource, threshold: float = 0.5) -> list[Prediction]: ...
    @overload
    def multilabel(
        self, pictures: list[Any] | tuple[ImageSource, ...], threshold: float = 0.5
    ) -> list[list[Prediction]]: ...
    def multilabel(
        self, pictures: Any, threshold: float = 0.5
    ) -> list[Prediction] | list[list[Prediction]]:
        """Every label whose own probability reaches `threshold`, best first; or a list of those."""
        return self._for_each(
            pictures, lambda group: _predictions(self._model.multilabel(group, threshold))
        )

    @overload
    def regress(self, pictures: ImageSource) -> list[Measurement]: ...
    @overload
    def regress(self, pictures: list[Any] | tuple[ImageSource, ...]) -> list[list[Measurement]]: ...
    def regress(self, pictures: Any) -> list[Measurement] | list[list[Measurement]]:
        """The model's numbers for an image; for a list of images, a list of those."""

        def regress_group(group: list[Any]) -> list[list[Measurement]]:
            rows = self._model.regress(group)
            return [[Measurement(m.index, m.label, m.value) for m in row] for row in rows]

        return self._for_each(pictures, regress_group)

    def embed(
        self, pictures: ImageSource | list[Any] | tuple[ImageSource, ...]
    ) -> NDArray[np.float32]:
        """An image's or a text's vector; for a list of them, a matrix with a row for each."""
        return np.asarray(self._for_each(pictures, self._model.embed), np.float32)

    def score(self, pairs: Sequence[TextPair]) -> NDArray[np.float32]:
        """A reranker's score for each (query, passage), as the model gives it."""
        return np.asarray(self._model.score(list(map(utf8_pair, pairs))), np.float32)

    @overload
    def detect(
        self,
        pictures: ImageSource,
        *,
        threshold: float | None = None,
        iou: float | None = None,
        top: int = 300,
    ) -> list[Detection]: ...
    @overload
    def detect(
        self,
        pictures: list[Any] | tuple[ImageSource, ...],
        *,
        threshold: float | None = None,
        iou: float | None = None,
        top: int = 300,
    ) -> list[list[Detection]]: ...
    def detect(
        self,
        pictures: Any,
        *,
        threshold: float | None = None,
        iou: float | None = None,
        top: int = 300,
    ) -> list[Detection] | list[list[Detection]]:
        """The objects in an image, best first; for a list of images, a list of those.

        Args:
            pictures: As `classify` takes them.
            threshold: Only higher scores are given: by default 0.5, or 0.25 for YOLO.
            iou: Of two of YOLO's boxes that overlap more, one is kept: 0.7, or 0.45 for YOLOv5.
            top: The most objects for one image.
        """

        return self._find(Detection, self._model.detect, pictures, threshold, iou, top)

    @overload
    def pose(
        self,
        pictures: ImageSource,
        *,
        threshold: float | None = None,
        iou: float | None = None,
        top: int = 300,
    ) -> list[Pose]: ...
    @overload
    def pose(
        self,
        pictures: list[Any] | tuple[ImageSource, ...],
        *,
        threshold: float | None = None,
        iou: float | None = None,
        top: int = 300,
    ) -> list[list[Pose]]: ...
    def pose(
        self,
        pictures: Any,
        *,
        threshold: float | None = None,
        iou: float | None = None,
        top: int = 300,
    ) -> list[Pose] | list[list[Pose]]:
        """As `detect`, for objects with keypoints."""
        return self._find(Pose, self._model.pose, pictures, threshold, iou, top)

    @overload
    def obb(
        self,
        pictures: ImageSource,
        *,
        threshold: float | None = None,
        iou: float | None = None,
        top: int = 300,
    ) -> list[OrientedDetection]: ...
    @overload
    def obb(
        self,
        pictures: list[Any] | tuple[ImageSource, ...],
        *,
        threshold: float | None = None,
        iou: float | None = None,
        top: int = 300,
    ) -> list[list[OrientedDetection]]: ...
    def obb(
        self,
        pictures: Any,
        *,
        threshold: float | None = None,
        iou: float | None = None,
        top: int = 300,
    ) -> list[OrientedDetection] | list[list[OrientedDetection]]:
        """As `detect`, for objects in oriented boxes."""
        return self._find(OrientedDetection, self._model.obb, pictures, threshold, iou, top)

    @overload
    def segment(
        self,
        pictures: ImageSource,
        *,
        threshold: float | None = None,
        iou: float | None = None,
        top: int = 300,
    ) -> Segmentation: ...
    @overload
    def segment(
        self,
        pictures: list[Any] | tuple[ImageSource, ...],
        *,
        threshold: float | None = None,
        iou: float | None = None,
        top: int = 300,
    ) -> list[Segmentation]: ...
    def segment(
        self,
        pictures: Any,
        *,
        threshold: float | None = None,
        iou: float | None = None,
        top: int = 300,
    ) -> Segmentation | list[Segmentation]:
        """The class of each pixel of an image; for a list of images, a list of those.

        With a `threshold`, a pixel whose class is no more likely than that has none. A detector
        that gives masks will do too, and then the options are as for `detect`.
        """

        def segment_group(group: list[Any]) -> list[Segmentation]:
            return [
                Segmentation(classes, [Segment(*fields) for fields in segments])
                for classes, segments in self._model.segment(group, threshold, iou, top)
            ]

        return self._for_each(pictures, segment_group)

    def _find(
        self, kind: Callable[..., _Answer], find: Callable[..., Any], pictures: Any, *options: Any
    ) -> list[_Answer] | list[list[_Answer]]:
        def find_in(group: list[Any]) -> list[list[_Answer]]:
            return [[kind(*each) for each in row] for row in find(group, *options)]

        found: list[_Answer] | list[list[_Answer]] = self._for_each(pictures, find_in)
        return found

    def _for_each(
        self, pictures: Any, answer: Callable[[list[Any]], list[_Answer]]
    ) -> _Answer | list[_Answer]:
        if self._takes_texts and isinstance(pictures, str | bytes):
            return answer([utf8(pictures)])[0]
        if self._takes_texts:  # All at once, so that they can be sorted by length.
            return answer(list(map(utf8, pictures if np.iterable(pictures) else [pictures])))
        if not isinstance(pictures, list | tuple):
            return answer([plain_image(pictures, self._recipe)])[0]
        size = self._group_size()
        answers = []
        for start in range(0, len(pictures), size):
            group = pictures[start : start + size]
            answers += answer([plain_image(each, self._recipe) for each in group])
        return answers

    def _group_size(self) -> int:
        shapes = [info.shape for info in self._model.inputs if len(info.shape or ()) == 4]
        return shapes[0][0] if shapes and shapes[0] and shapes[0][0] > 0 else _IMAGES_AT_ONCE


def _predictions(rows: list[list[_core.Prediction]]) -> list[list[Prediction]]:
    return [[Prediction(p.index, p.label, p.probability) for p in row] for row in rows]


def _choose(choices: type[_Choice], word: str, option: str) -> _Choice:
    if word not in choices.__members__:
        raise _core.Error(f"{option} is {word!r}, expected one of {', '.join(choices.__members__)}")
    return choices[word]


def _describe(info: _core.TensorInfo) -> TensorInfo:
    if info.shape is None:
        return TensorInfo(info.name, info.type, None)
    axes = zip(info.shape, info.axis_names, strict=True)
    return TensorInfo(
        info.name, info.type, tuple(n if n >= 0 else name or None for n, name in axes)
    )


def _on_device(value: object) -> _core.DeviceTensor:
    if not isinstance(value, _core.DeviceTensor):
        raise _core.Error(
            f"expected a DeviceTensor, as to_device gives, got {type(value).__name__}"
        )
    return value
