"""What the user asked for, and the mistakes in it that show before PyTorch is loaded."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ferry._core import Meaning, OutputWriter
from ferry._images import meaning_of

from .errors import refuse

PathLike = str | os.PathLike[str]
Shape = tuple[int | str, ...]
Shapes = str | Sequence[str] | Mapping[str, Sequence[int | str]]

OLDEST_OPSET = 11


@dataclass(frozen=True)
class Request:
    """The arguments of `ferry.export`."""

    model: Any
    output: PathLike
    example: Any = None
    checkpoint: PathLike | None = None
    weights: str | None = None
    transform: Any = None
    depth: int | None = None
    task: str | None = None
    answer: str | None = None
    scores: str | None = None
    head: str | None = None
    label_tables: Sequence[PathLike] = ()
    labels: PathLike | Sequence[str] | None = None
    recipe: PathLike | Mapping[str, Any] | None = None
    opset: int | None = None
    shapes: Shapes = ()
    input_names: Sequence[str] = ()
    output_names: Sequence[str] = ()
    keep_initializers_as_inputs: bool = False
    data: PathLike | Sequence[PathLike] = ()
    verbose: bool = False
    shows_steps: bool = False

    @property
    def data_paths(self) -> list[Path]:
        paths = [self.data] if isinstance(self.data, str | os.PathLike) else self.data
        return [Path(path) for path in paths]

    @property
    def named_shapes(self) -> list[tuple[str, Shape]]:
        """Each shape with its input's name, which is empty if it was left out."""
        if isinstance(self.shapes, Mapping):
            texts = [f"{name}:{','.join(map(str, axes))}" for name, axes in self.shapes.items()]
        else:
            texts = [self.shapes] if isinstance(self.shapes, str) else list(self.shapes)
        return [_parse_shape(text) for text in texts]

    def meaning(self) -> Meaning:
        return meaning_of(self.task, self.head, self.answer, self.scores)

    def validate(self) -> None:
        self.meaning()
        if self.weights is not None and self.checkpoint is None:
            refuse("--weights names a set of weights in a checkpoint; give that with --checkpoint")
        if self.opset is not None and self.opset < OLDEST_OPSET:
            refuse(f"opset {self.opset} is too old; ask for {OLDEST_OPSET} or later")
        for names in (self.input_names, self.output_names):
            if isinstance(names, str) or not all(names):
                refuse(f"names must be a list of strings that are not empty, got {names!r}")
        shaped = [name for name, _ in self.named_shapes if name]
        if len(set(shaped)) < len(shaped):
            refuse(f"--shape names an input twice: {', '.join(shaped)}")
        for path in (self.checkpoint, *self.data_paths):
            if path is not None and not Path(path).exists():
                refuse(f"{path}: no such file or folder")
        if Path(self.output).exists() and not Path(self.output).is_file():
            refuse(f"{self.output}: is not a file; name the file to write, such as model.onnx")
        self.writer().check(self.output)

    def writer(self) -> OutputWriter:
        """One that protects every file that is named."""
        writer = OutputWriter()
        writer.protect_data(self.data_paths)
        for role in ("model", "checkpoint", "transform", "labels", "recipe"):
            if isinstance(value := getattr(self, role), str | os.PathLike):
                # It may be a saved folder, or FILE.py:NAME.
                inside = [each for each in Path(value).glob("*") if ".onnx" not in each.suffixes]
                for path in (value, str(value).rpartition(":")[0], *inside):
                    writer.protect(path, f"the {role}")
        return writer


def _parse_shape(text: str) -> tuple[str, Shape]:
    name, _, axes = str(text).rpartition(":")
    shape: list[int | str] = []
    for axis in map(str.strip, axes.split(",")):
        if axis.isdecimal() and int(axis) > 0:
            shape.append(int(axis))
        elif axis.isidentifier():
            shape.append(axis)
        else:
            refuse(
                f'shape "{text}": "{axis}" is neither a size nor a word; '
                "write it as in input:batch,3,224,224, where a word is a dynamic axis"
            )
    return name, tuple(shape)
