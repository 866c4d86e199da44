"""Decides how a model's images are prepared, and makes sure that this fits it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ferry import _core
from ferry._images import recipe_of

from .errors import fail, refuse
from .infer_recipe import infer_recipe
from .journal import Journal
from .read_compose import is_from_library, read_compose
from .read_function import read_function
from .read_processor import is_processor, read_processor
from .recipe import NoEquivalentError, Reading, Recipe, canonical, shape_of
from .recipe_check import compare_with_transform, sample_image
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


def stated_recipe(request: Request) -> _core.Recipe | None:
    given = request.recipe
    return recipe_of({"version": 2, **given} if isinstance(given, Mapping) else given)


def choose_recipe(
    request: Request, stated: Recipe | None, source: Source, code: UserCode, journal: Journal
) -> Preprocessing | None:
    if stated and stated.get("input") in ("arrays", "text"):
        stated = None
    chosen = _choose(request, stated, source, code, journal)
    if request.depth and not chosen:
        refuse("--depth is part of a recipe for images; give --transform or --recipe too")
    if request.depth and chosen:
        chosen.recipe = canonical(chosen.recipe | {"depth": request.depth})
    return chosen


def choose_text_recipe(stated: Recipe | None, source: Source) -> Preprocessing | None:
    if stated and stated.get("input") == "text":
        return Preprocessing(stated, RecipeReport("the given tokenizer", checked=False))
    if stated or not source.text_recipe:
        return None
    origin = f"its tokenizer, cut at {source.text_recipe['max_length']} tokens"
    return Preprocessing(source.text_recipe, RecipeReport(origin, checked=True))


def _choose(
    request: Request, stated: Recipe | None, source: Source, code: UserCode, journal: Journal
) -> Preprocessing | None:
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
        if stated:
            recipe, error = stated, compare_with_transform(stated, reading)
        else:
            recipe, error = _found(reading, _channels(request, source))
        if _asked_shape(request, source)[3:] in ((1,), (3,)) and reading.may_be_channels_last:
            recipe = recipe | {"layout": "nhwc"}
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
            "and is left out because it changed nothing in the sample images"
        )
    for caveat in reading.caveats:
        journal.warn(f"{name}: {caveat}")
    return Preprocessing(recipe, RecipeReport(name, True, error), is_inherited)


def fit_recipe(
    chosen: Preprocessing, inputs: Sequence[Input], journal: Journal
) -> Preprocessing | None:
    made, image = shape_of(chosen.recipe), inputs[0]
    pairs = list(zip(made[1:], image.shape[1:], strict=False))
    clashes = any(type(ours) is type(theirs) is int and ours != theirs for ours, theirs in pairs)
    if clashes or len(image.shape) != len(made):
        found = f"{chosen.report.origin} makes {format_shape(made)}, but {image}"
        if not chosen.is_inherited:
            refuse(f"{found}; change the example or --shape to match")
        journal.warn(f"{found}; the file has no recipe, so give one with --transform or --recipe")
        return None
    if any(isinstance(ours, str) and isinstance(theirs, int) for ours, theirs in pairs):
        journal.warn(
            f"{chosen.report.origin} makes images of many sizes, but {image}; "
            "free its axes with --shape to take them all"
        )
    chosen.recipe = canonical(chosen.recipe | {"element_type": str(image.example.dtype)})
    return chosen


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
    if is_processor(transform):
        return read_processor(transform), name
    if not is_from_library(transform):
        return read_function(transform), name
    reading = read_compose(transform)
    try:
        if reading.unknown_steps and not reading.random_steps:
            reading.run(sample_image(600, 800), is_grey=_channels(request, source) == 1)
    except NoEquivalentError:  # Its first step may take arrays.
        return read_function(transform), name
    return reading, name


def _asked_shape(request: Request, source: Source) -> Shape:
    """The image input's shape, if the user has said it."""
    example = source.example if request.example is None else request.example
    shape = next((shape for _, shape in request.named_shapes), getattr(example, "shape", ()))
    return tuple(shape) if len(shape) == 4 else ()


def _channels(request: Request, source: Source) -> int | str | None:
    if shape := _asked_shape(request, source):
        return shape[3 if shape[3] in (1, 3) and shape[1] not in (1, 3) else 1]
    first = next((weight for weight in source.module.parameters() if weight.ndim == 4), None)
    return None if first is None else int(first.shape[1])


def _found(reading: Reading, channels: int | str | None) -> tuple[Recipe, float]:
    """The recipe that its steps spell out, or else one that does what it does, with its error."""
    # A data set of grey images, such as MNIST, needs no step to make them grey.
    grey = {"color": "grey"} if channels == 1 else {}
    first = None
    try:
        if not reading.is_opaque:
            recipe = _written(reading.recipe | grey)
            return recipe, compare_with_transform(recipe, reading)
    except NoEquivalentError as fault:
        first = fault
    try:
        recipe = _written(infer_recipe(reading, is_grey=channels == 1))
        error = compare_with_transform(recipe, reading, is_inferred=True)
    except NoEquivalentError as fault:
        raise first or fault from None
    if reading.assumes_rgb and recipe["color"] == "bgr":
        raise NoEquivalentError(
            "it takes an array and reverses its channels, so the model may want RGB or BGR; "
            "let it take a path or a PIL image, which shows the order"
        )
    if reading.assumes_rgb and recipe["color"] == "rgb":
        reading.caveats.append(
            "takes an array, and was given RGB; if yours come from cv2.imread, let it take the path"
        )
    reading.unknown_steps.clear()
    return recipe, error


def _written(recipe: Recipe) -> Recipe:
    try:
        return canonical(recipe)
    except _core.Error as error:
        raise NoEquivalentError(f"it cannot be written as a recipe ({error})") from None
