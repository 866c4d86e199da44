"""Loads the model that the user named or gave."""

import copy
import inspect
import os
from pathlib import Path
from typing import Any

import torch

from .checkpoint import Checkpoint
from .checkpoint_file import file_kind
from .errors import refuse, summary
from .from_huggingface import from_huggingface, note_huggingface_task
from .from_timm import from_timm
from .from_torchvision import from_torchvision, note_torchvision_task
from .network import Call
from .request import Shape
from .source import Source
from .user_code import UserCode, is_reference, required_parameters, running

_LIBRARIES = {"timm": from_timm, "torchvision": from_torchvision, "hf": from_huggingface}
_WRAPPERS = (
    torch.nn.DataParallel,
    torch.nn.parallel.DistributedDataParallel,
    torch.optim.swa_utils.AveragedModel,
)
_FORMS = "timm:NAME, torchvision:NAME, hf:REPO, FILE.py:NAME, or a TorchScript or .pt2 file"


def load_source(model: Any, checkpoint: Checkpoint | None, code: UserCode) -> Source:
    if isinstance(model, str | os.PathLike):
        text = os.fspath(model)
        library, colon, name = text.partition(":")
        if colon and library in _LIBRARIES:
            return _LIBRARIES[library](name, checkpoint)
        if is_reference(text):
            return _with_task_of_its_class(_from_code(text, checkpoint, code))
        if (Path(text) / "config.json").is_file():
            return from_huggingface(text, checkpoint)
        source = _from_file(Path(text))
    elif isinstance(model, torch.export.ExportedProgram):
        source = _from_program(model, "ExportedProgram")
    elif isinstance(model, torch.nn.Module):
        module = _unwrapped(model)
        source = _with_task_of_its_class(Source(module, type(module).__name__))
    else:
        refuse(f"cannot export a {type(model).__name__}; expected an nn.Module, or {_FORMS}")
    if isinstance(source.module, torch.jit.ScriptModule):
        _refuse_training_trace(source)
    if checkpoint:
        source.module = _copy_of(source.module)
        checkpoint.load_into(source.module)
    return source


def _copy_of(module: torch.nn.Module) -> torch.nn.Module:
    """deepcopy takes neither a lazy layer's buffers, nor the weight that weight_norm computes."""
    lazy = [each for each in module.buffers() if torch.nn.parameter.is_lazy(each)]
    copies: dict[int, Any] = {id(each): type(each)() for each in lazy}
    for value in (value for part in module.modules() for value in vars(part).values()):
        if isinstance(value, torch.Tensor) and not value.is_leaf:
            copies[id(value)] = value.detach().clone()
    return copy.deepcopy(module, copies)


def _with_task_of_its_class(source: Source) -> Source:
    note_torchvision_task(source)
    note_huggingface_task(source, is_retrained=True)
    return source


def _unwrapped(module: torch.nn.Module) -> torch.nn.Module:
    if isinstance(module, _WRAPPERS):
        return _unwrapped(module.module)
    return _unwrapped(module._orig_mod) if hasattr(module, "_orig_mod") else module


def _from_code(reference: str, checkpoint: Checkpoint | None, code: UserCode) -> Source:
    """NAME is a module, a (module, example) pair, or a class or function that makes either."""
    found = code.find(reference)
    is_maker = callable(found) and not isinstance(found, torch.nn.Module)
    counted = inspect.signature(found).parameters.get("num_classes") if is_maker else None
    examples = []

    def make(classes: int | None = None) -> torch.nn.Module:
        made = found
        if is_maker:
            options = {} if classes is None else {"num_classes": classes}
            if lacking := [name for name in required_parameters(found) if name not in options]:
                refuse(
                    f"{reference}: needs arguments ({', '.join(lacking)}); "
                    "name a function that builds the model with none"
                )
            with running(reference):
                made = found(**options)
        module, example = made if isinstance(made, tuple) and len(made) == 2 else (made, None)
        if not isinstance(module, torch.nn.Module):
            refuse(f"{reference}: gives a {type(module).__name__}; expected an nn.Module")
        examples.append(example)
        return _unwrapped(module)

    if checkpoint and counted:
        has_default = isinstance(counted.default, int)
        module = checkpoint.build(
            make, counted.default if has_default else checkpoint.likely_classes()
        )
    else:
        module = make()
        if checkpoint:
            checkpoint.load_into(module)
    return Source(module, reference, example=examples[-1])


def _from_file(path: Path) -> Source:
    if not path.is_file():
        found = "is a folder with no config.json" if path.is_dir() else "no such file"
        refuse(f"{path}: {found}; expected {_FORMS}")
    kind = file_kind(path)
    if kind in ("pickle", "safetensors"):
        refuse(
            f"{path}: is a checkpoint, which does not say how the model computes; name the "
            f"architecture too, as in: ferry export torchvision:resnet18 --checkpoint {path}"
        )
    if kind == "unknown":
        refuse(f"{path}: is not a PyTorch model; expected {_FORMS}")
    try:
        with path.open("rb") as file:
            if kind == "torchscript":
                return Source(torch.jit.load(file, map_location="cpu"), str(path))
            program = torch.export.load(file)
    except Exception as error:
        refuse(f"{path}: PyTorch {torch.__version__} cannot load it: {summary(error)}")
    return _from_program(program, str(path))


def _refuse_training_trace(source: Source) -> None:
    """A trace has its mode as a constant, which eval() does not reach."""
    graph = source.module.inlined_graph
    for operator, flag in (("aten::batch_norm", 5), ("aten::dropout", 2)):
        if any(node.inputsAt(flag).toIValue() for node in graph.findAllNodes(operator)):
            refuse(
                f"{source.name}: was traced in training mode ({operator}); "
                "call model.eval() before torch.jit.trace"
            )


def _from_program(program: Any, name: str) -> Source:
    """An ExportedProgram keeps the mode and the dynamic axes that it was captured with."""
    if program.example_inputs is None:
        refuse(f"{name}: was saved without its example inputs; save it again with them")
    for node in program.graph.nodes:
        parameters = getattr(getattr(node.target, "_schema", None), "arguments", ())
        for parameter, value in zip(parameters, node.args, strict=False):
            if parameter.name in ("train", "training") and value is True:
                refuse(
                    f"{name}: was captured in training mode ({node.target}); "
                    "call model.eval() before torch.export.export"
                )

    words: dict[str, str] = {}
    shapes: list[Shape] = []
    for node in program.graph.nodes:
        value = node.meta.get("val")
        if node.name in program.graph_signature.user_inputs and isinstance(value, torch.Tensor):
            for axis, size in enumerate(value.shape):
                if not isinstance(size, int):
                    is_batch = axis == 0 and not shapes
                    words.setdefault(str(size), "batch" if is_batch else f"{node.name}_{axis}")
            shapes.append(tuple(words.get(str(size), size) for size in value.shape))
    source = Source(program.module(), name, example=Call(*program.example_inputs), shapes=shapes)
    if not words:
        source.warnings.append(
            f"{name}: was captured with fixed shapes, so the batch is fixed in the file; "
            "give torch.export.export its dynamic_shapes to free it"
        )
    return source
