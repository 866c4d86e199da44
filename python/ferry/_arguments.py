"""Arguments that several steps take, in the form that the compiled library wants."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from ferry import _core
from ferry._pictures import FilePath, RecipeSource, recipe_of

Shapes: TypeAlias = Mapping[Any, Sequence[int | str | None]]
Data: TypeAlias = FilePath | Mapping[str, ArrayLike]


def shape_arguments(shapes: Shapes | None) -> list[str]:
    """As `--shape` takes them. The name None stands for a model's only input."""
    arguments = []
    for name, shape in (shapes or {}).items():
        sizes = ",".join("-1" if size is None else str(size) for size in shape)
        arguments.append(sizes if name is None else f"{name}:{sizes}")
    return arguments


def words(given: Sequence[str]) -> list[str]:
    """A lone string is one word."""
    return [given] if isinstance(given, str) else list(given)


def split_data(data: Data | Sequence[Data]) -> tuple[list[FilePath], list[dict[str, ArrayLike]]]:
    """The paths, and the samples in memory."""
    sources = [data] if isinstance(data, str | PathLike | Mapping) else data
    return (
        [each for each in sources if not isinstance(each, Mapping)],
        [dict(each) for each in sources if isinstance(each, Mapping)],
    )


def accuracy_options(
    data: Data | Sequence[Data],
    test_data: FilePath | Sequence[FilePath],
    labels: FilePath | Sequence[FilePath],
    recipe: RecipeSource | None,
    max_drop: float,
    meaning: _core.Meaning,
    max_error: float | None,
) -> _core.AccuracyOptions:
    options = _core.AccuracyOptions()
    paths, samples = split_data(data)
    options.set_files(paths, _listed(test_data), _listed(labels))
    for sample in samples:
        options.add_sample(sample)
    options.recipe = recipe_of(recipe)
    options.max_drop = max_drop
    options.meaning = meaning
    options.max_error = max_error
    return options


def _listed(paths: FilePath | Sequence[FilePath]) -> list[FilePath]:
    return [paths] if isinstance(paths, str | PathLike) else list(paths)
