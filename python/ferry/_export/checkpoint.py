"""Fits a checkpoint's weights to an architecture: strictly, and with its class count."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from .checkpoint_file import Weights, read_weights
from .errors import refuse
from .journal import Journal
from .report import format_shape

# DataParallel and torch.compile put these into the names.
_WRAPPER_PARTS = ("module", "_orig_mod")
# What a Lightning module keeps beside its network.
_TRAINING_STATE = ("loss", "criterion", "metric")


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    weights: Weights
    journal: Journal

    @staticmethod
    def read(path: Path, journal: Journal) -> "Checkpoint":
        return Checkpoint(path, read_weights(path, journal), journal)

    def mentions(self, part: str) -> bool:
        return any(part in key.split(".") for key in self.weights)

    def likely_classes(self) -> int:
        """The width of the last layer: a first guess, for a model with no count of its own."""
        return int(next((len(t) for t in reversed(self.weights.values()) if t.ndim > 1), 1))

    def build(self, make: Callable[[int], torch.nn.Module], usual_classes: int) -> torch.nn.Module:
        """The model that `make` gives for the checkpoint's class count, with the weights in it."""
        model = make(usual_classes)
        wanted = model.state_dict()
        given, _ = self._renamed(wanted)
        for key in reversed([key for key in wanted if key in given]):
            if classes := _classes_in(given[key].shape, wanted[key].shape, usual_classes):
                model = make(classes)
                break
        self.load_into(model)
        return model

    def load_into(self, model: torch.nn.Module) -> None:
        wanted = {k: v for k, v in model.state_dict().items() if isinstance(v, torch.Tensor)}
        given, unexpected = self._renamed(wanted)
        # safetensors stores tied weights once.
        loaded = {wanted[key].data_ptr() for key in given}
        missing = [
            key
            for key, tensor in wanted.items()
            if tensor.data_ptr() not in loaded and not key.endswith("num_batches_tracked")
        ]
        misshapen = [
            f"{key} is {format_shape(tensor.shape)}, not {format_shape(wanted[key].shape)}"
            for key, tensor in given.items()
            if tensor.shape != wanted[key].shape
        ]
        faults = {
            "missing from the checkpoint": missing,
            "not in the model": unexpected,
            "of another shape": misshapen,
        }
        if any(faults.values()):
            refuse(
                f"{self.path}: does not fit this {type(model).__name__}:\n"
                + "".join(f"  {_listing(title, keys)}\n" for title, keys in faults.items() if keys)
                + "Name the architecture that was trained. If training changed it, as with a new "
                "head, build it in a function and export FILE.py:NAME"
            )
        model.load_state_dict(given, strict=False)

    def _renamed(self, wanted: Iterable[str]) -> tuple[Weights, list[str]]:
        """The weights under the model's own names, and the names of those that it lacks."""
        names = {_plain(key): key for key in wanted}
        prefixes: Counter[str] = Counter()
        for key in map(_plain, self.weights):
            starts = [0, *(index + 1 for index, letter in enumerate(key) if letter == ".")]
            prefixes.update(key[:start] for start in starts if key[start:] in names)
        prefix = max(prefixes, key=lambda text: (prefixes[text], -len(text)), default="")

        given, unexpected = {}, []
        for key, tensor in self.weights.items():
            plain = _plain(key)
            name = names.get(plain[len(prefix) :]) if plain.startswith(prefix) else None
            if name is not None and name not in given:
                given[name] = tensor
            elif not plain.startswith(prefix) and _is_training_state(plain):
                self.journal.detail(f"{self.path}: {key} is not part of the network")
            else:
                unexpected.append(key)
        return given, unexpected


def _classes_in(theirs: Sequence[int], ours: Sequence[int], usual_classes: int) -> int | None:
    """The class count that would turn our weight's shape into theirs."""
    if len(ours) < 2 or ours == theirs or ours[1:] != theirs[1:] or usual_classes < 1:
        return None
    # A detector has one more row for "no object", or a set of rows for each anchor.
    if ours[0] == usual_classes + 1:
        return theirs[0] - 1
    sets, rest = divmod(ours[0], usual_classes)
    return theirs[0] // sets if sets and not rest and theirs[0] % sets == 0 else None


def _plain(key: str) -> str:
    return ".".join(part for part in key.split(".") if part not in _WRAPPER_PARTS)


def _is_training_state(key: str) -> bool:
    return any(word in key.partition(".")[0] for word in _TRAINING_STATE)


def _listing(title: str, keys: list[str]) -> str:
    more = f"; and {len(keys) - 5} more" if len(keys) > 5 else ""
    return f"{title}: {'; '.join(keys[:5])}{more}"
