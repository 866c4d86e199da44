"""Fits a checkpoint's weights to an architecture: strictly, and with its class count."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from .checkpoint_file import Weights, read_weights
from .errors import refuse, summary
from .journal import Journal
from .report import format_shape
from .weight_sets import WeightSet, plain, sets_for

# What a Lightning module, AveragedModel and the EMA libraries keep beside their network.
_TRAINING_STATE = (
    "loss",
    "criterion",
    "metric",
    "n_averaged",
    "initted",
    "step",
    "num_updates",
    "decay",
)


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    state_dicts: dict[str, Weights]
    key: str | None
    """Of the set of weights that the user chose."""
    journal: Journal

    @staticmethod
    def read(path: Path, key: str | None, journal: Journal) -> "Checkpoint":
        return Checkpoint(path, read_weights(path), key, journal)

    def mentions(self, part: str) -> bool:
        return any(part in key.split(".") for each in self.state_dicts.values() for key in each)

    def likely_classes(self) -> int:
        """The width of the last layer: a first guess, for a model with no count of its own."""
        last_first = reversed(list(max(self.state_dicts.values(), key=len).values()))
        return int(next((len(t) for t in last_first if getattr(t, "ndim", 0) > 1), 1))

    def build(self, make: Callable[[int], torch.nn.Module], usual_classes: int) -> torch.nn.Module:
        """The model that `make` gives for the checkpoint's class count, with the weights in it."""
        model = make(usual_classes)
        wanted = _shapes_in(model.state_dict())
        given = _shapes_in(self._chosen(model.state_dict()).under_names(wanted))
        for key in reversed([key for key in wanted if key in given]):
            if classes := _classes_in(given[key], wanted[key], usual_classes):
                model = make(classes)
                break
        self.load_into(model)
        return model

    def load_into(self, model: torch.nn.Module) -> None:
        """PyTorch judges the keys, since a module's load hooks may rename or reshape them."""
        own = model.state_dict()
        chosen = self._chosen(own)
        given = chosen.under_names(own)
        # A file with no versions, such as safetensors, is taken to be of the modules' own.
        versions = chosen.versions() or getattr(own, "_metadata", {})
        counters = {key for key in own if key.endswith("num_batches_tracked")}
        state: Any = OrderedDict(given)
        state._metadata = versions
        try:
            missing, unexpected = model.load_state_dict(state, strict=False)
            misshapen = []
        except Exception as error:
            missing, unexpected = (
                [key for key in own if key not in given],
                [key for key in given if key not in own],
            )
            ours, theirs = _shapes_in(own), _shapes_in(given)
            misshapen = [
                f"{key} is {format_shape(shape)}, not {format_shape(ours[key])}"
                for key, shape in theirs.items()
                if shape != ours.get(key, shape)
            ] or [summary(error)]
        # safetensors stores tied weights once.
        places = {key: own[key].data_ptr() for key in _shapes_in(own)}
        loaded = {places[key] for key in given if key in places}
        faults = {
            "missing from the checkpoint": [
                key for key in missing if key not in counters and places.get(key) not in loaded
            ],
            "not in the model": [
                *(
                    chosen.prefix + key
                    for key in unexpected
                    if key not in given or not _is_bookkeeping(key, given[key])
                ),
                *self._strangers(chosen),
            ],
            "of another shape": misshapen,
        }
        if any(faults.values()):
            refuse(
                f"{self.path}: does not fit this {type(model).__name__}:\n"
                + "".join(f"  {_listing(title, keys)}\n" for title, keys in faults.items() if keys)
                + "Name the architecture that was trained. If training changed it, as with a new "
                "head, build it in a function and export FILE.py:NAME"
            )

    def _chosen(self, wanted: Collection[str]) -> WeightSet:
        sets = sets_for(self.state_dicts, wanted)
        names = ", ".join(each.name for each in sets)
        hidden = next((place for place, each in self.state_dicts.items() if not each), None)
        if hidden and (self.key is None or self.key in hidden.split("/")):
            refuse(
                f'{self.path}: holds averaged weights under "{hidden}" that are no state_dict; '
                "load them into the model and save its state_dict(), "
                f"or take the others with --weights {sets[0].name}"
            )
        if self.key is not None:
            sets = [each for each in sets if each.name == self.key] or [
                each for each in sets if each.answers_to(self.key)
            ]
            if not sets:
                refuse(
                    f'{self.path}: has no weights for this model under "{self.key}"; it has {names}'
                )
        if not all(each.has_the_values_of(sets[0], wanted) for each in sets[1:]):
            refuse(
                f"{self.path}: holds several sets of weights ({names}); name the one that you "
                f"validated with, as in --weights {sets[-1].name}"
            )
        return sets[0]

    def _strangers(self, chosen: WeightSet) -> list[str]:
        """Weights beside the network's, which a wrapper may have used, unless the user chose."""
        outside = [] if self.key is not None else chosen.outside()
        for key in filter(_is_training_state, outside):
            self.journal.detail(f"{self.path}: {key} is not part of the network")
        return [key for key in outside if not _is_training_state(key)]


def _shapes_in(weights: Weights) -> dict[str, tuple[int, ...]]:
    """A lazy layer has none yet."""
    return {
        key: tuple(value.shape)
        for key, value in weights.items()
        if isinstance(value, torch.Tensor) and not torch.nn.parameter.is_lazy(value)
    }


def _classes_in(theirs: Sequence[int], ours: Sequence[int], usual_classes: int) -> int | None:
    """The class count that would turn our weight's shape into theirs."""
    if len(ours) < 2 or ours == theirs or ours[1:] != theirs[1:] or usual_classes < 1:
        return None
    # A detector has one more row for "no object", or a set of rows for each anchor.
    if ours[0] == usual_classes + 1:
        return theirs[0] - 1
    sets, rest = divmod(ours[0], usual_classes)
    return theirs[0] // sets if sets and not rest and theirs[0] % sets == 0 else None


def _is_training_state(key: str) -> bool:
    return any(word in plain(key).partition(".")[0] for word in _TRAINING_STATE)


def _is_bookkeeping(key: str, value: Any) -> bool:
    """Such as the epoch, or AveragedModel's count, which lies beside its module."""
    is_scalar = isinstance(value, torch.Tensor) and value.numel() == 1
    return not isinstance(value, torch.Tensor) or (is_scalar and key in _TRAINING_STATE)


def _listing(title: str, keys: list[str]) -> str:
    more = f"; and {len(keys) - 5} more" if len(keys) > 5 else ""
    return f"{title}: {'; '.join(keys[:5])}{more}"
