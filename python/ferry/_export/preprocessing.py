"""Decides which recipe and labels a model carries, and makes sure that they fit it."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ferry._core import Error, read_labels
from ferry._pictures import recipe_json

from .errors import fail, refuse
from .journal import Journal
from .network import Array
from .read_compose import read_compose
from .read_processor import is_processor, read_processor
from .recipe import NoEquivalentError, Reading, Recipe, canonical, shape_of
from .recipe_check import compare_with_transform
from .report import RecipeReport, format_shape
from .request import Request, Shape
from .signature import Input
from .source import Source
from .user_code import UserCode, required_parameters, running


@dataclass
class Preprocessing:
    recipe: Recipe
    report: RecipeReport
    is_inherited: bool = False
    """It came with the model, and the user did not ask for it."""


def choose_recipe(
    request: Request, source: Source, code: UserCode, journal: Journal
) -> Preprocessing | None:
    stated = None
    if isinstance(request.recipe, Mapping):
        stated = canonical({"version": 1, **request.recipe})
    elif request.recipe is not None:
        stated = json.loads(recipe_json(request.recipe))

    is_inherited = request.transform is None
    if is_inherited and stated:
        origin = "a dict" if isinstance(request.recipe, Mapping) else str(request.recipe)
        return Preprocessing(stated, RecipeReport(origin, checked=False))
    if is_inherited and source.transform is None:
        return None
    reading, name = _read_transform(request, source, code)
    try:
        if reading.random_steps:
            raise NoEquivalentError(
                f"{', '.join(reading.random_steps)} is random, as in a transform for training"
            )
        recipe = stated or _completed(reading, _channels(request, source))
        error = compare_with_transform(recipe, reading)
    except NoEquivalentError as fault:
        steps = "" if stated else ", ".join(reading.unknown_steps)
        found = f"{steps} has no equivalent in a recipe, and {fault}" if steps else str(fault)
        if not is_inherited:
            fail(f"{name}: {found}; give the validation transform, or --recipe in its place")
        journal.warn(f"{name}: {found}; the file has no recipe, so give one with --recipe")
        return None
    if reading.unknown_steps and not stated:
        journal.warn(
            f"{name}: {', '.join(reading.unknown_steps)} has no equivalent in a recipe, "
            "and is left out because it changed nothing in the sample pictures"
        )
    for caveat in reading.caveats:
        journal.warn(f"{name}: {caveat}")
    return Preprocessing(recipe, RecipeReport(name, True, error), is_inherited)


def fit_recipe(
    chosen: Preprocessing, inputs: Sequence[Input], journal: Journal
) -> Preprocessing | None:
    made, picture = shape_of(chosen.recipe), inputs[0]
    pairs = list(zip(made[1:], picture.shape[1:], strict=False))
    clashes = any(type(ours) is type(theirs) is int and ours != theirs for ours, theirs in pairs)
    if clashes or len(picture.shape) != len(made):
        found = f"{chosen.report.origin} makes {format_shape(made)}, but {picture}"
        if not chosen.is_inherited:
            refuse(f"{found}; change the example or --shape to match")
        journal.warn(f"{found}; the file has no recipe, so give one with --transform or --recipe")
        return None
    if any(isinstance(ours, str) and isinstance(theirs, int) for ours, theirs in pairs):
        journal.warn(
            f"{chosen.report.origin} makes pictures of many sizes, but {picture}; "
            "free its axes with --shape to take them all"
        )
    chosen.recipe = canonical(chosen.recipe | {"element_type": str(picture.example.dtype)})
    return chosen


def choose_labels(
    request: Request, source: Source, recipe: Recipe | None, task: str, output: Array
) -> list[str]:
    origin = "the labels"
    if isinstance(request.labels, str | os.PathLike):
        labels, origin = read_labels(request.labels), str(request.labels)
    elif isinstance(request.labels, Mapping | set | frozenset):
        refuse("labels must be a list in class order, such as dataset.classes, or a file")
    elif request.labels is not None:
        labels = [str(label) for label in request.labels]
    else:
        labels = (recipe or {}).get("labels") or []
        if not labels:
            return source.labels

    allowed = _label_counts(source, task, output)
    if allowed and len(labels) not in allowed:
        refuse(
            f"{origin}: {len(labels)} names, but {source.name} has {allowed[0]} classes; "
            "give one name for each class, in class order"
        )
    return list(labels)


def _label_counts(source: Source, task: str, output: Array) -> list[int]:
    """Empty where the first output does not tell. Running a picture checks those."""
    if task == "detect":
        return [source.class_count, output.shape[-1]] if source.class_count else []
    if output.dtype.kind != "f" or (task == "segment" and output.ndim != 4):
        return []
    classes = output.shape[1 if output.ndim == 4 else -1] if output.ndim > 1 else 1
    return [1, 2] if task == "segment" and classes == 1 else [classes]


def choose_head(source: Source, output: Array) -> Recipe:
    """The outputs do not say whether the last logit is a class, or stands for no object."""
    if source.class_count is None:
        return {}
    heads = {source.class_count: "detr_sigmoid", source.class_count + 1: "detr"}
    return {"head": heads.get(output.shape[-1], "auto")}


def choose_task(
    request: Request, source: Source, recipe: Recipe | None, output: Array, names: Sequence[str]
) -> str:
    stated: str | None = recipe["task"] if recipe and request.recipe is not None else None
    # "classify" is what a recipe says when nobody chose, so the source knows better.
    if source.task and stated in (None, "classify"):
        return source.task
    if stated:
        return stated
    if any(name.endswith("boxes") for name in names):
        return "detect"
    if output.ndim == 3 and output.dtype.kind in "iub":
        return "segment"
    if output.ndim == 4 and output.shape[2:] != (1, 1):
        return "segment"
    return "embed" if output.ndim == 3 else "classify"


def _read_transform(request: Request, source: Source, code: UserCode) -> tuple[Reading, str]:
    transform, name = request.transform, "the transform"
    if transform is None:
        transform, name = source.transform, source.transform_name
        size = _asked_shape(request, source)[1:]
        if source.transform_for and size and all(isinstance(side, int) for side in size):
            transform = source.transform_for(size)
    elif isinstance(transform, str):
        transform, name = code.find(transform), transform
        is_function = callable(transform) and hasattr(transform, "__name__")
        if is_function and not required_parameters(transform):
            with running(name):
                transform = transform()
    transform = getattr(transform, "image_processor", transform)
    if not callable(transform):
        refuse(f"{name}: is a {type(transform).__name__}; expected a Compose or a processor")
    return read_processor(transform) if is_processor(transform) else read_compose(transform), name


def _asked_shape(request: Request, source: Source) -> Shape:
    """The picture input's shape, if the user has said it."""
    example = source.example if request.example is None else request.example
    shape = next((shape for _, shape in request.named_shapes), getattr(example, "shape", ()))
    return tuple(shape) if len(shape) == 4 else ()


def _channels(request: Request, source: Source) -> int | str | None:
    if shape := _asked_shape(request, source):
        return shape[1]
    first = next((weight for weight in source.module.parameters() if weight.ndim == 4), None)
    return None if first is None else int(first.shape[1])


def _completed(reading: Reading, channels: int | str | None) -> Recipe:
    # A data set of grey pictures, such as MNIST, needs no step to make them grey.
    recipe = reading.recipe | ({"color": "grey"} if channels == 1 else {})
    try:
        return canonical(recipe)
    except Error as error:
        raise NoEquivalentError(f"it cannot be written as a recipe ({error})") from None
