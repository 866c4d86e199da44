"""What an export did."""

from collections.abc import Sequence
from dataclasses import dataclass, field


def format_shape(shape: Sequence[int | str]) -> str:
    return f"[{','.join(map(str, shape))}]"


@dataclass(frozen=True)
class TensorReport:
    name: str
    type: str
    shape: list[int | str]

    def __str__(self) -> str:
        return f"{self.name}: {self.type} {format_shape(self.shape)}"


@dataclass
class CheckReport:
    """How the file compared with PyTorch."""

    checked: bool = False
    """Nothing was left unchecked. Otherwise, `reasons` says what was."""
    reasons: list[str] = field(default_factory=list)
    outputs_compared: int = 0
    batch_sizes: list[int] = field(default_factory=list)
    data_samples: int = 0
    largest_error: float = 0.0

    def __str__(self) -> str:
        if not self.checked:
            verdict = "NOT FULLY CHECKED" if self.outputs_compared else "NOT CHECKED"
            return f"{verdict}: {'; '.join(self.reasons)}"
        text = "matches PyTorch"
        if self.batch_sizes:
            text += " at batch " + " and ".join(map(str, self.batch_sizes))
        if self.data_samples:
            text += f", and on {self.data_samples} of your samples"
        return f"{text} (largest error {self.largest_error:.1e})"


@dataclass(frozen=True)
class RecipeReport:
    origin: str
    checked: bool
    """It was compared with the transform, which a recipe stated outright may not have."""
    largest_error: float | None = None
    """In grey levels."""

    def __str__(self) -> str:
        if not self.checked:
            return f"from {self.origin}; not compared with a transform"
        if self.largest_error is None:
            return f"matches {self.origin}"
        return f"matches {self.origin} (largest error {self.largest_error:.2f} grey levels)"


@dataclass(frozen=True)
class TaskReport:
    name: str
    origin: str
    """What states or proves it."""
    answer: str | None = None
    """The output that holds the answer."""
    scores: str | None = None
    head: str | None = None

    def __str__(self) -> str:
        text = f"{self.name} ({self.origin})"
        if self.answer:
            text += f'; "{self.answer}" holds {self.scores or "the answer"}'
        return f"{text}, with the head {self.head}" if self.head else text


@dataclass(frozen=True)
class ExportReport:
    """What `ferry.export` wrote. `str()` gives the text that the command prints."""

    output: str
    bytes: int
    opset: int
    exporter: str
    inputs: list[TensorReport]
    outputs: list[TensorReport]
    recipe: RecipeReport | None
    task: TaskReport
    labels: int
    check: CheckReport
    warnings: list[str]

    def __str__(self) -> str:
        size = f"{self.bytes / 1e6:.1f} MB" if self.bytes >= 1e6 else f"{self.bytes / 1e3:.1f} kB"
        rows: list[tuple[str, object]] = [
            ("wrote", f"{self.output} ({size}, opset {self.opset}, {self.exporter} exporter)"),
            *(("input", tensor) for tensor in self.inputs),
            *(("output", tensor) for tensor in self.outputs),
            ("recipe", self.recipe or "none for images"),
            ("task", self.task),
            ("labels", self.labels or "none"),
            ("check", self.check),
        ]
        return "\n".join(f"{title:<8}{value}" for title, value in rows)
