"""Turns what an exporter made into the file that the user gets."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
from onnx import helper

from .cases import Plan
from .report import TensorReport

# Protobuf holds 2 GiB; the rest is room for the graph.
ONE_FILE_LIMIT = 2**31 - 2**26
# These make shapes that depend on values, which a few runs cannot reveal.
_VALUE_SHAPED = {"NonZero", "NonMaxSuppression", "Unique", "Compress", "Loop", "If"}


def opset_of(model: onnx.ModelProto) -> int:
    return next(int(each.version) for each in model.opset_import if each.domain in ("", "ai.onnx"))


def nodes_of(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    for graph in _graphs(model):
        yield from graph.node


def tidy(model: onnx.ModelProto, plan: Plan, keep_initializers_as_inputs: bool) -> None:
    _scrub(model)
    _restore_names(model)
    _declare_shapes(model, plan)
    model.ir_version = helper.find_min_ir_version_for(list(model.opset_import), ignore_unknown=True)
    if keep_initializers_as_inputs:
        for weight in model.graph.initializer:
            info = helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
            model.graph.input.append(info)


def describe(values: Sequence[onnx.ValueInfoProto], names: Sequence[str]) -> list[TensorReport]:
    types = {value.name: value.type.tensor_type for value in values}
    return [
        TensorReport(
            name,
            str(helper.tensor_dtype_to_np_dtype(types[name].elem_type)),
            [axis.dim_param or axis.dim_value for axis in types[name].shape.dim],
        )
        for name in names
        if name in types
    ]


def save(model: onnx.ModelProto, metadata: Mapping[str, str], path: Path) -> None:
    """Past the limit, the weights go to a second file, PATH.data."""
    helper.set_model_props(model, dict(metadata))
    size = sum(
        math.prod(weight.dims) * helper.tensor_dtype_to_np_dtype(weight.data_type).itemsize
        for weight in model.graph.initializer
    )
    onnx.save_model(
        model,
        path,
        format="protobuf",
        save_as_external_data=size > ONE_FILE_LIMIT,
        location=f"{path.name}.data",
    )


def _graphs(model: onnx.ModelProto) -> Iterator[Any]:
    pending: list[Any] = [model.graph, *model.functions]
    while pending:
        graph = pending.pop()
        yield graph
        for node in graph.node:
            pending += [each.g for each in node.attribute if each.HasField("g")]


def _values(graph: Any) -> list[Any]:
    if isinstance(graph, onnx.FunctionProto):
        return []
    return [*graph.input, *graph.output, *graph.initializer]


def _scrub(model: onnx.ModelProto) -> None:
    """The exporters note stack traces, with local paths in them, on every part of a model."""
    model.ClearField("doc_string")
    for graph in _graphs(model):
        graph.ClearField("value_info")
        for part in (graph, *graph.node, *_values(graph)):
            part.ClearField("doc_string")
            part.ClearField("metadata_props")


def _restore_names(model: onnx.ModelProto) -> None:
    """Takes `Network.wrapped` out of the names, so that they are the user's own."""
    taken = {value.name for graph in _graphs(model) for value in _values(graph)}
    taken |= {name for node in nodes_of(model) for name in (node.name, *node.output)}
    kept = {value.name for value in (*model.graph.input, *model.graph.output)}

    def restored(name: str) -> str:
        short = name.removeprefix("/wrapped").removeprefix("wrapped.")
        return name if short in taken or name in kept else short

    for graph in _graphs(model):
        for part in (*graph.node, *_values(graph)):
            part.name = restored(part.name)
        for node in graph.node:
            node.input[:] = map(restored, list(node.input))
            node.output[:] = map(restored, list(node.output))


def _declare_shapes(model: onnx.ModelProto, plan: Plan) -> None:
    """The exporters' own output shapes are often vague, and can be true of the example alone."""
    shapes: dict[str, Sequence[int | str]] = {each.name: each.shape for each in plan.inputs}
    runs = [plan.traced, *plan.cases]
    is_settled = not plan.untried_axes and _VALUE_SHAPED.isdisjoint(
        node.op_type for node in nodes_of(model)
    )
    for index, value in enumerate(model.graph.output[: len(plan.output_names)]):
        rank = plan.traced.expected[index].ndim
        alike = [run for run in runs if [a.ndim for a in run.expected[index : index + 1]] == [rank]]
        axes = value.type.tensor_type.shape.dim
        declared = [axis.dim_value if axis.HasField("dim_value") else None for axis in axes]
        shape: list[int | str] = []
        for axis in range(rank):
            seen = [run.expected[index].shape[axis] for run in alike]
            words = [w for w in plan.traced.sizes if seen == [run.sizes[w] for run in alike]]
            if len(set(seen)) == 1 and (is_settled or declared[axis : axis + 1] == seen[:1]):
                shape.append(seen[0])
            else:
                shape.append(words[0] if words else f"{value.name}_{axis}")
        shapes[value.name] = shape
    for value in (*model.graph.input, *model.graph.output):
        if value.name in shapes and value.type.HasField("tensor_type"):
            element = value.type.tensor_type.elem_type
            value.type.CopyFrom(helper.make_tensor_type_proto(element, shapes[value.name]))
