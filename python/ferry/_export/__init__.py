"""Exports PyTorch models. Nothing here imports PyTorch until an export begins."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ferry._images import Task

from .errors import require
from .report import ExportReport
from .request import PathLike, Request, Shapes

__all__ = ["ExportReport", "export"]


def export(
    model: Any,
    example: Any = None,
    output: PathLike | None = None,
    *,
    checkpoint: PathLike | None = None,
    weights: str | None = None,
    transform: Any = None,
    depth: int | None = None,
    task: Task | None = None,
    answer: str | None = None,
    scores: str | None = None,
    head: str | None = None,
    labels: PathLike | Sequence[str] | None = None,
    recipe: PathLike | Mapping[str, Any] | None = None,
    opset: int | None = None,
    shapes: Shapes = (),
    input_names: Sequence[str] = (),
    output_names: Sequence[str] = (),
    keep_initializers_as_inputs: bool = False,
    data: PathLike | Sequence[PathLike] = (),
    verbose: bool = False,
) -> ExportReport:
    """Writes a PyTorch model as one ONNX file, after checking the file against the model.

        ferry.export(net, example, "net.onnx", transform=val_transform, labels=names,
                     task="classify")
        ferry.export("timm:resnet18.a1_in1k", "resnet18.onnx")

    Args:
        model: An nn.Module, an ExportedProgram, or a source as `ferry export` takes it.
        example: What the model is called with: a tensor, a tuple of arguments, or a dict of
            keyword arguments. A named source, a transform or `shapes` can stand in for it.
        output: The file to write.
        checkpoint: Weights to export in place of the model's own.
        weights: Which set of weights, in a checkpoint that has several.
        transform: The validation transform, image processor or function that prepares an image.
            The recipe is read from it.
        depth: How many bits of a 16-bit image are used.
        task: What the outputs mean. It is needed with labels, unless something proves it.
        answer: The output that holds the answer, if several could.
        scores: "logits", "probabilities" or "log_probabilities", if the graph does not show which.
        head: A detector's layout, its boxes' form, or their units, as in "lists,yxyx,fractions".
        labels: Class names in class order, or a file of them.
        recipe: A preset's name, a JSON file or a dict.
        opset: 11 or later. The default is 17, or 18 for a model that needs it.
        shapes: As in `{"input": ("batch", 3, 224, 224)}`, where a word is a dynamic axis.
            By default only the batch is dynamic.
        input_names: Names for the inputs, in order.
        output_names: Names for the outputs, in order.
        keep_initializers_as_inputs: List the weights as inputs too.
        data: Images, .npy or .npz files, or test_data_set_N folders, to check on as well.
        verbose: Show each step and the exporters' own messages.

    Raises:
        ferry.Error: The model cannot be exported, or the check failed. Nothing is written.
    """
    if output is None and isinstance(example, str | os.PathLike):
        example, output = None, example
    if output is None:
        raise TypeError('export() needs the file to write, as in output="net.onnx"')
    report = run(
        Request(
            model=model,
            example=example,
            output=output,
            checkpoint=checkpoint,
            weights=weights,
            transform=transform,
            depth=depth,
            task=task,
            answer=answer,
            scores=scores,
            head=head,
            labels=labels,
            recipe=recipe,
            opset=opset,
            shapes=shapes,
            input_names=input_names,
            output_names=output_names,
            keep_initializers_as_inputs=keep_initializers_as_inputs,
            data=data,
            verbose=verbose,
        )
    )
    for warning in report.warnings:
        warnings.warn(warning, stacklevel=2)
    return report


def run(request: Request) -> ExportReport:
    request.validate()
    require("torch")
    require("onnx")
    from .pipeline import run_pipeline

    return run_pipeline(request)
