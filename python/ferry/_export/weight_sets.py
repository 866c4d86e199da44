"""Finds the sets of weights for a model in a checkpoint: under keys, or behind prefixes."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch

from .checkpoint_file import Weights

# DataParallel, AveragedModel and torch.compile put these into the names.
_WRAPPER_PARTS = ("module", "_orig_mod")


def plain(key: str) -> str:
    return ".".join(part for part in key.split(".") if part not in _WRAPPER_PARTS)


@dataclass
class WeightSet:
    weights: Weights
    place: str
    prefix: str
    other_prefixes: list[str] = field(default_factory=list)
    """Of the other sets in the same state_dict."""
    name: str = ""

    @property
    def path(self) -> list[str]:
        return [part for part in (*self.place.split("/"), self.prefix.rstrip(".")) if part]

    def answers_to(self, key: str) -> bool:
        tails = ("/".join(self.path[start:]) for start in range(len(self.path)))
        wanted = plain(key.replace("/", ".").rstrip("."))
        return key in self.path or any(plain(tail.replace("/", ".")) == wanted for tail in tails)

    def under_names(self, wanted: Iterable[str]) -> dict[str, Any]:
        """Without the prefix, and by the model's own names where it has them."""
        names = {plain(key): key for key in wanted}
        return {
            names.get(rest, rest): value
            for key, value in self.weights.items()
            if (rest := self._rest_of(plain(key))) is not None
        }

    def versions(self) -> dict[str, Any]:
        """What `state_dict()` noted of each module. A wrapper's note gives way to its module's."""
        notes = getattr(self.weights, "_metadata", None) or {}
        return {
            rest.rstrip("."): note
            for key, note in notes.items()
            if (rest := self._rest_of(f"{plain(key)}.".lstrip("."))) is not None
        }

    def outside(self) -> list[str]:
        prefixes = (self.prefix, *filter(None, self.other_prefixes))
        return [
            key
            for key, value in self.weights.items()
            if isinstance(value, torch.Tensor) and not plain(key).startswith(prefixes)
        ]

    def has_the_values_of(self, other: "WeightSet", wanted: Collection[str]) -> bool:
        ours, theirs = self.under_names(wanted), other.under_names(wanted)
        return all(
            key in ours and key in theirs and torch.equal(ours[key], theirs[key])
            for key in wanted
            if isinstance(ours.get(key, theirs.get(key)), torch.Tensor)
        )

    def _rest_of(self, key: str) -> str | None:
        longer = tuple(each for each in self.other_prefixes if len(each) > len(self.prefix))
        return (
            key[len(self.prefix) :]
            if key.startswith(self.prefix) and not key.startswith(longer)
            else None
        )


def sets_for(state_dicts: dict[str, Weights], wanted: Collection[str]) -> list[WeightSet]:
    """Those with at least half as many of the model's names as the best. There is always one."""
    names = set(map(plain, wanted))
    counted = [
        (count, WeightSet(weights, place, prefix))
        for place, weights in state_dicts.items()
        for prefix, count in _prefixes(map(plain, weights), names)
    ]
    most = max((count for count, _ in counted), default=0)
    sets = [each for count, each in counted if 2 * count >= most]
    if not sets:
        place = max(state_dicts, key=lambda place: len(state_dicts[place]))
        sets = [WeightSet(state_dicts[place], place, "")]
    for each in sets:
        others = [other for other in sets if other is not each]
        each.other_prefixes = [other.prefix for other in others if other.place == each.place]
        own = [part for part in each.path if not any(part in other.path for other in others)]
        each.name = "/".join(own or each.path) or "top"
    return sets


def _prefixes(keys: Iterable[str], names: set[str]) -> list[tuple[str, int]]:
    """Each with the number of the model's names behind it. A key counts for only one."""
    found: list[tuple[str, int]] = []
    left = {
        key: [
            key[:start]
            for start in (0, *(i + 1 for i, letter in enumerate(key) if letter == "."))
            if key[start:] in names
        ]
        for key in keys
    }
    # No checkpoint has more copies of a model.
    while len(found) < 8 and (
        counts := Counter(each for options in left.values() for each in options)
    ):
        best = max(counts, key=lambda prefix: (counts[prefix], -len(prefix)))
        found.append((best, counts[best]))
        left = {key: options for key, options in left.items() if best not in options}
    return found
