"""Makes the inputs that a model is traced and checked on, with PyTorch's answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ferry import _core

from .errors import raise_if_ours, refuse, summary
from .journal import Journal
from .network import Array, Network
from .report import format_shape
from .signature import Input, Sizes, batch_axis, example_sizes


@dataclass(frozen=True)
class Case:
    title: str
    arrays: list[Array]
    expected: list[Array]
    sizes: Sizes
    is_real: bool = False


@dataclass
class Plan:
    inputs: list[Input]
    output_names: list[str]
    traced: Case
    cases: list[Case]
    untried_axes: list[str]
    """Dynamic axes for which PyTorch took no second size."""


def make_plan(network: Network, inputs: list[Input], name: str, journal: Journal) -> Plan:
    batch = batch_axis(inputs)
    given = example_sizes(inputs)
    # From an axis of size 1, the exporters take shortcuts that hold for no other size.
    sizes = {axis: 2 if axis == batch else max(size, 2) for axis, size in given.items()}
    arrays = _repeated(inputs, sizes)
    try:
        named = network.run(arrays)
    except Exception as error:
        raise_if_ours(error)
        if isinstance(error, _core.Error):
            raise
        if batch is None or any(each.stated and batch in each.shape for each in inputs):
            fed = ", ".join(f"{array.dtype} {format_shape(array.shape)}" for array in arrays)
            refuse(
                f"{name}: fails in PyTorch on {fed}: {summary(error)}; check the example or --shape"
            )
        return _with_fixed(network, inputs, {batch: given[batch]}, name, journal)
    if not named:
        refuse(f"{name}: returns no tensor, so there is nothing to export")
    traced = Case(_title("the example", sizes), arrays, [array for _, array in named], sizes)

    batches: list[Sizes] = [{batch: 3}, {batch: 4}, {batch: 1}] if batch else [{}]
    others = [*_other_sizes({a: size for a, size in sizes.items() if a != batch}), {}]
    small = first_that_runs(network, inputs, [sizes | {batch: 1}], [False]) if batch else None
    options = [sizes | more | other for more in batches for other in others]
    large = first_that_runs(network, inputs, [*options, sizes], [True, False])
    cases = [small or traced, large or traced]

    untried = [axis for axis in sizes if all(case.sizes[axis] == sizes[axis] for case in cases)]
    stated = {axis for each in inputs if each.stated for axis in each.shape}
    if fixed := {axis: sizes[axis] for axis in untried if axis not in stated}:
        return _with_fixed(network, inputs, fixed, name, journal)
    return Plan(inputs, [name for name, _ in named], traced, cases, untried)


def first_that_runs(
    network: Network, inputs: Sequence[Input], options: Sequence[Sizes], fresh: Sequence[bool]
) -> Case | None:
    for option in options:
        for is_fresh in fresh:
            values = _fresh(inputs, option) if is_fresh else _repeated(inputs, option)
            title = _title("random values" if is_fresh else "the example", option)
            if case := _if_it_runs(network, title, values, option):
                return case
    return None


def at_other_scales(network: Network, plan: Plan) -> Iterator[Case]:
    """For outputs that are blank at the example's scale."""
    names, first = [each.name for each in plan.inputs], plan.cases[0]
    for title, named in _core.at_other_scales(dict(zip(names, first.arrays, strict=True))):
        arrays = [named[name] for name in names]
        if case := _if_it_runs(network, f"values {title}", arrays, first.sizes):
            yield case


def probes(network: Network, plan: Plan) -> Iterator[Case]:
    """Values of other signs and sizes, to send a model down its other branches."""
    for factor, offset in ((-1, 0), (0, 0), (100, 0), (0.01, 0), (1, 10), (1, -10)):
        arrays = [
            np.asarray(array * factor + offset, array.dtype) if array.dtype.kind == "f" else array
            for array in plan.traced.arrays
        ]
        title = f"the example times {factor} plus {offset}"
        if case := _if_it_runs(network, title, arrays, plan.traced.sizes):
            yield case


def _if_it_runs(network: Network, title: str, arrays: list[Array], sizes: Sizes) -> Case | None:
    try:
        return Case(title, arrays, [array for _, array in network.run(arrays)], sizes)
    except Exception as error:
        raise_if_ours(error)
        return None


def _with_fixed(
    network: Network, inputs: list[Input], fixed: Sizes, name: str, journal: Journal
) -> Plan:
    plan = make_plan(network, [each.with_fixed(fixed) for each in inputs], name, journal)
    journal.warn(
        f"{name}: {_title('runs in PyTorch only', fixed)}, so that is fixed in the file; "
        "--shape can free other axes"
    )
    return plan


def _title(what: str, sizes: Sizes) -> str:
    at = ", ".join(f"{axis} {size}" for axis, size in sizes.items())
    return f"{what} at {at}" if at else what


def _other_sizes(sizes: Sizes) -> Iterator[Sizes]:
    """Odd steps that differ between axes show the most, but many models take only round ones."""
    if sizes:
        for step in (5, 32):
            yield {axis: size + step * n for n, (axis, size) in enumerate(sizes.items(), 1)}
        yield {axis: size * 2 for axis, size in sizes.items()}
        yield {axis: size // 2 for axis, size in sizes.items()}


def _repeated(inputs: Sequence[Input], sizes: Sizes) -> list[Array]:
    arrays = []
    for each in inputs:
        array = each.example
        for axis, size in enumerate(each.shape_at(sizes)):
            array = array.take(range(size), axis, mode="wrap")
        arrays.append(array)
    return arrays


def _fresh(inputs: Sequence[Input], sizes: Sizes) -> list[Array]:
    """New values, drawn from the example's so that they stay in the range that the model takes."""
    random = np.random.default_rng(1)
    arrays = []
    for each in inputs:
        example, shape = each.example, each.shape_at(sizes)
        if example.size == 0 or not shape:
            values = np.resize(example, shape)
        elif example.dtype.kind == "f" and example.min() == example.max():
            values = random.uniform(0.1, 1, shape) if example.min() else random.normal(size=shape)
        elif example.dtype.kind != "f" and len(shape) > 1 and np.isin(example, (0, 1)).all():
            # A mask: rows of different lengths, none of them empty.
            lengths = random.integers(1, max(shape[-1], 2), (*shape[:-1], 1))
            values = (np.arange(shape[-1]) < lengths) == bool(example.flat[0])
        elif example.dtype == np.uint8 and example.min() == example.max():
            values = random.integers(256, size=shape)
        else:
            values = random.choice(example.ravel(), shape)
        arrays.append(np.asarray(values, example.dtype))
    return arrays
