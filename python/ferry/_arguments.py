"""The steps' keywords: their signatures, and the form in which the compiled library takes them.

Each option is declared once, in the fields() of its C++ struct.
"""

import functools
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, ParamSpec, TypeAlias, TypeVar

from numpy.typing import ArrayLike

from ferry import _core
from ferry._images import FilePath, meaning_of, recipe_of

Shapes: TypeAlias = Mapping[Any, Sequence[int | str | None]]
Data: TypeAlias = FilePath | Mapping[str, ArrayLike]
Dataset: TypeAlias = Data | Sequence[Data]
Paths: TypeAlias = FilePath | Sequence[FilePath]
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_OPTIONS: dict[str, list[dict[str, Any]]] = json.loads(_core.declarations)["options"]
_MEANING = ("task", "head", "answer", "scores")


def shape_arguments(shapes: Shapes | None) -> list[str]:
    """As `--shape` takes them. The name None stands for a model's only input."""
    arguments = []
    for name, shape in (shapes or {}).items():
        sizes = ",".join("-1" if size is None else str(size) for size in shape)
        arguments.append(sizes if name is None else f"{name}:{sizes}")
    return arguments


def split_data(data: Dataset) -> tuple[list[FilePath], list[dict[str, ArrayLike]]]:
    """The paths, and the samples in memory."""
    sources = [data] if isinstance(data, str | PathLike | Mapping) else data
    return (
        [each for each in sources if not isinstance(each, Mapping)],
        [dict(each) for each in sources if isinstance(each, Mapping)],
    )


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | PathLike) else list(given)


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "bool": bool,
    "int | str": str,
    "list[str]": _listed,
    "Paths": _listed,
    "Shapes": shape_arguments,
    "RecipeSource": recipe_of,
    "dict[str, str]": lambda given: {key: str(value) for key, value in given.items()},
}


def core_options(struct: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """An option that is None keeps its default, unless it is a switch."""
    converted: dict[str, Any] = {}
    for option in _OPTIONS[struct]:
        name, kind = option["name"], option["type"]
        if kind == "Meaning":
            converted[name] = meaning_of(*(options.get(word) for word in _MEANING))
        elif name not in options or (options[name] is None and kind != "bool"):
            continue
        elif kind == "Dataset":
            converted[name], converted["samples"] = split_data(options[name])
        else:
            converted[name] = _CONVERSIONS.get(kind, lambda given: given)(options[name])
    return converted


def takes(struct: str) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Spells out a function's `**options` for help(), and refuses any other keyword."""
    keywords, lines = [], ["", "Options:"]
    for option in _OPTIONS[struct]:
        default = inspect.Parameter.empty if option["required"] else option["default"]
        for name in _MEANING if option["type"] == "Meaning" else [option["name"]]:
            keywords.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
            )
            lines.append(f"    {name}: {option['help'] or 'What the outputs mean'}")

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        own = inspect.signature(function)
        signature = own.replace(parameters=[*list(own.parameters.values())[:-1], *keywords])

        @functools.wraps(function)
        def checked(*arguments: Parameters.args, **named: Parameters.kwargs) -> Result:
            signature.bind(*arguments, **named)
            return function(*arguments, **named)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        checked.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])
        return checked

    return decorate
