"""Whether two models, or two providers, give the same answers."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ferry import _core
from ferry._arguments import Data, Shapes, shape_arguments, split_data
from ferry._pictures import FilePath, RecipeSource, recipe_of
from ferry._report import Report


@dataclass(frozen=True)
class OutputComparison:
    name: str
    agrees: bool
    largest_error: float | None
    snr_db: float
    top1_agreement: float | None


@dataclass(frozen=True)
class NodeDifference:
    node: str
    op: str
    value: str
    reason: str


@dataclass(frozen=True)
class VerifyReport(Report):
    """The fields are those of `ferry verify --json`. It is true only if the models agree."""

    first: dict[str, str]
    second: dict[str, str]
    verdict: Literal["agrees", "differs", "unchecked"]
    reason: str
    largest_error: float | None
    snr_db: float | None
    precision: str
    min_snr_db: float
    outputs: list[OutputComparison]
    samples: list[str]
    notes: list[str]
    first_difference: NodeDifference | None

    def __bool__(self) -> bool:
        return self.verdict == "agrees"


def verify(
    first: FilePath,
    second: FilePath | None = None,
    *,
    providers: str | Sequence[str] = (),
    provider_options: Mapping[str, object] | None = None,
    device: int | str | None = None,
    data: Data | Sequence[Data] = (),
    shapes: Shapes | None = None,
    recipe: RecipeSource | None = None,
    min_snr_db: float | None = None,
    threads: int = 0,
) -> VerifyReport:
    """Runs two models on the same inputs, or one model on two providers, and compares them.

    Args:
        first: The model that is taken to be right.
        second: The model to check. Without it, `first` is checked on another provider.
        providers: For both sides, or for the second alone. "reference" is ONNX Runtime with its
            optimizer off.
        provider_options: Of the second side's provider.
        device: Likewise.
        data: Paths as `--data` takes them, or dicts of arrays by input. Else inputs are generated.
        shapes: Sizes for generated inputs, as in `{"image": ["batch", 3, 224, 224]}`.
        recipe: For pictures, in place of the first model's own.
        min_snr_db: The least signal to error that passes, in place of the precision's.
        threads: 0 is one for each CPU that the process may use.
    """
    paths, samples = split_data(data)
    encoded, text = _core.verify(
        first,
        second,
        [providers] if isinstance(providers, str) else list(providers),
        {key: str(value) for key, value in (provider_options or {}).items()},
        "" if device is None else str(device),
        paths,
        samples,
        shape_arguments(shapes),
        recipe_of(recipe),
        min_snr_db,
        threads,
    )
    fields = json.loads(encoded)
    fields["outputs"] = [OutputComparison(**output) for output in fields["outputs"]]
    if fields["first_difference"] is not None:
        fields["first_difference"] = NodeDifference(**fields["first_difference"])
    return VerifyReport(**fields, _text=text)
