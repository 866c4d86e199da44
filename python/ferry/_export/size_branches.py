"""Finds the sizes at which a model's Python code takes another path than it did in the trace."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import torch

from .cases import Case, Plan, first_that_runs
from .network import Array, Network
from .place import Place
from .signature import Sizes, batch_axis
from .size_watch import Decision, Size, SizeWatch

_LARGEST_AXIS, _MOST_ELEMENTS = 1 << 16, 1 << 28
# What a check can afford.
_LARGEST_TRIED_AXIS, _MOST_TRIED_ELEMENTS = 4200, 1 << 24
_MOST_CASES = 12
_EXTREMES = (1, 8, 32, 64, 128, 256, 512, 1056)

_Key = tuple[Place, int]


@dataclass
class SizeBranches:
    network: Network
    plan: Plan
    decisions: list[Decision] = field(default_factory=list)
    """Those of the exporter's own trace."""

    cases: list[Case] = field(default_factory=list)
    """With the plan's own, they take each decision the other way."""
    out_of_reach: list[str] = field(default_factory=list)
    """Decisions that go the other way only at sizes too large to run."""
    _slopes: dict[Size, dict[str, float]] = field(default_factory=dict)
    _points: list[Sizes] = field(default_factory=list)

    def search(self) -> None:
        if not self.decisions or not self.plan.traced.sizes:
            return
        for axis in self.plan.traced.sizes:
            self._measure_slopes(axis)
        self._points = list(self._points_to_scan())
        searched = set()
        for decision in self.decisions:
            slopes = [self._slopes.get(size) for size in decision.formula.sizes()]
            likeness = (decision.place, decision.outcome, str(slopes))
            if any(slopes) and likeness not in searched and len(self.cases) < _MOST_CASES:
                searched.add(likeness)
                self._take_the_other_way(decision)

    def for_trace_of(self, case: Case) -> "SizeBranches":
        return SizeBranches(self.network, replace(self.plan, traced=case), cases=self.cases)

    def culprit(self, case: Case) -> Place | None:
        """The first decision that goes another way on this case."""
        there = _keyed(self._trace(case.arrays)) if self.decisions else {}
        here = _keyed(self.decisions).items()
        changed = (a.place for key, a in here if key in there and there[key].outcome != a.outcome)
        return next(changed, None)

    def _trace(self, arrays: Sequence[Array]) -> list[Decision]:
        decisions: list[Decision] = []
        tensors = tuple(map(torch.tensor, arrays))
        watched = self.network.watched(lambda _: [SizeWatch(decisions)])
        with watched, torch.no_grad(), suppress(Exception):
            torch.jit.trace(self.network, tensors, check_trace=False, strict=False)
        return decisions

    def _measure_slopes(self, axis: str) -> None:
        """How fast each size that a decision reads grows with a dynamic axis."""
        sizes = self.plan.traced.sizes
        slopes: dict[Size, float] = {}
        doubtful: dict[Size, float] = {}  # Once the paths have parted, a line may read other sizes.
        is_batch = axis == batch_axis(self.plan.inputs)
        for steps in ((1, 2), (-1,)) if is_batch else ((32, sizes[axis], 1), (-32, -1)):
            options = [sizes | {axis: sizes[axis] + by} for by in steps if sizes[axis] + by > 0]
            if (case := self._first_that_runs(options)) is None:
                continue
            there, found = _keyed(self._trace(case.arrays)), slopes
            step = case.sizes[axis] - sizes[axis]
            for key, decision in _keyed(self.decisions).items():
                if key not in there:
                    continue
                pairs = zip(decision.formula.sizes(), there[key].formula.sizes(), strict=False)
                for before, after in pairs:
                    found.setdefault(before, (after.value - before.value) / step)
                if there[key].outcome != decision.outcome and decision.is_branch:
                    found = doubtful
            if found is slopes:
                break
        for size, slope in (doubtful | slopes).items():
            if slope:
                self._slopes.setdefault(size, {})[axis] = slope

    def _points_to_scan(self) -> Iterator[Sizes]:
        """Along each axis, and along all but the batch at once, from the nearest outwards."""
        start = self.plan.cases[0].sizes
        sides = [axis for axis in start if axis != batch_axis(self.plan.inputs)]
        lines = [[axis] for axis in start] + ([sides] if len(sides) > 1 else [])
        sizes = [*range(1, _LARGEST_TRIED_AXIS), *range(_LARGEST_TRIED_AXIS, _LARGEST_AXIS, 512)]
        moves = [(line, size) for line in lines for size in sizes]
        for line, size in sorted(moves, key=lambda move: abs(move[1] - start[move[0][0]])):
            point = start | dict.fromkeys(line, size)
            if self._elements_at(point) <= _MOST_ELEMENTS:
                yield point

    def _take_the_other_way(self, decision: Decision) -> None:
        known = [case.sizes for case in (*self.plan.cases, *self.cases)]
        sizes = list(decision.formula.sizes())
        is_exact = all(self._is_exact(size) for size in sizes)
        if not is_exact:
            self._add_round_and_odd_sizes()
        try:
            is_known_to_change = bool(self._changing(decision, known))
            changing = [] if is_known_to_change else self._changing(decision, self._points)
        except Exception:  # Its formula is not known.
            self._add_extremes(sizes)
            return
        if is_known_to_change and not decision.is_branch:
            self._add_extremes(sizes)  # What Python goes on to do with a number cannot be seen.
        if within := [point for point in changing if self._can_try(point)]:
            self._add_first_that_changes(decision, within)
        elif changing and is_exact and not decision.place.only_raises():
            at = ", ".join(f"{axis} {size}" for axis, size in changing[0].items())
            self.out_of_reach.append(f"{decision.place} takes another path at about {at}")

    def _add_first_that_changes(self, decision: Decision, points: list[Sizes]) -> None:
        # An estimate may need a margin, and many models take only round sizes.
        start = self.plan.cases[0].sizes
        rounded = [p for p in points if all(p[a] % 32 == 0 or p[a] == start[a] for a in p)]
        key = next(key for key, each in _keyed(self.decisions).items() if each is decision)
        for point in points[:1] + rounded[:1] + rounded[3:4] + rounded[15:16]:
            if case := self._first_that_runs([point]):
                there = _keyed(self._trace(case.arrays)).get(key)
                if there is None or there.outcome != decision.outcome:
                    self.cases.append(case)
                    return

    def _changing(self, decision: Decision, points: list[Sizes]) -> list[Sizes]:
        """Those at which the decision is expected to go another way."""
        traced = self.plan.traced.sizes
        moved = {
            a: torch.tensor([0.0, *(p[a] - traced[a] for p in points)]).double() for a in traced
        }
        estimates = {}
        for size in decision.formula.sizes():
            # A size such as height * width grows by a factor with each.
            estimate = torch.full((len(points) + 1,), size.value).double()
            for axis, slope in self._slopes.get(size, {}).items():
                estimate *= 1 + moved[axis] * slope / max(size.value, 1)
            estimates[size] = estimate.round().clamp(min=min(size.value, 1)).long()
        outcomes = decision.formula.evaluate(estimates)
        return [points[index] for index in (outcomes[1:] != outcomes[0]).nonzero().ravel().tolist()]

    def _is_exact(self, size: Size) -> bool:
        """It is fixed, or is a dynamic axis itself."""
        slopes = self._slopes.get(size, {}).items()
        return all((slope, size.value) == (1, self.plan.traced.sizes[a]) for a, slope in slopes)

    def _add_extremes(self, sizes: list[Size]) -> None:
        axes = {axis for size in sizes for axis in self._slopes.get(size, ())}
        start = self.plan.cases[0].sizes
        batch = axes & {batch_axis(self.plan.inputs)}
        for line in filter(None, (batch, axes - batch)):
            points = [start | dict.fromkeys(line, size) for size in _EXTREMES]
            points = [p for p in points if self._elements_at(p) <= _MOST_TRIED_ELEMENTS // 4]
            self._add(*points)
            self._add(*reversed(points))

    def _add_round_and_odd_sizes(self) -> None:
        """Slopes do not tell how a strided layer rounds."""
        self._add(self._with_sides(lambda side: -(-side // 64) * 64))
        self._add(self._with_sides(lambda side: -(-side // 64) * 64 + 1))

    def _with_sides(self, change: Callable[[int], int]) -> Sizes:
        batch = batch_axis(self.plan.inputs)
        return {a: n if a == batch else change(n) for a, n in self.plan.cases[0].sizes.items()}

    def _add(self, *points: Sizes) -> None:
        """The first of them that PyTorch runs."""
        for point in filter(self._can_try, points):
            if any(case.sizes == point for case in (*self.plan.cases, *self.cases)):
                return
            if case := self._first_that_runs([point]):
                self.cases.append(case)
                return

    def _first_that_runs(self, options: list[Sizes]) -> Case | None:
        return first_that_runs(self.network, self.plan.inputs, options, [True, False])

    def _elements_at(self, point: Sizes) -> int:
        return sum(math.prod(each.shape_at(point)) for each in self.plan.inputs)

    def _can_try(self, point: Sizes) -> bool:
        traced = self.plan.traced.sizes
        is_short = all(size <= max(_LARGEST_TRIED_AXIS, 2 * traced[a]) for a, size in point.items())
        most = max(_MOST_TRIED_ELEMENTS, 2 * self._elements_at(traced))
        return is_short and self._elements_at(point) <= most


def _keyed(decisions: list[Decision]) -> dict[_Key, Decision]:
    """By line, and by how often that line has been reached."""
    counts: Counter[Place] = Counter()
    keyed = {}
    for decision in decisions:
        counts[decision.place] += 1
        keyed[decision.place, counts[decision.place]] = decision
    return keyed
