"""Lines up a detector's rows with PyTorch's, since rounding decides the order of near ties."""

from collections.abc import Sequence

import numpy as np

from .network import Array

_TIE = 1e-3  # Relative, as the tolerance of the check is.


def in_the_same_order(
    names: Sequence[str], got: list[Array], expected: list[Array]
) -> tuple[list[Array], list[Array]]:
    """Leaves alone whatever is not a list of scores with a row of each other output for each."""
    place = next((n for n, name in enumerate(names) if name.endswith("scores")), None)
    if place is None or expected[place].ndim != 1 or not (count := len(expected[place])):
        return got, expected
    pairs = zip(got, expected, strict=True)
    if any(ours.shape != theirs.shape or ours.shape[:1] != (count,) for ours, theirs in pairs):
        return got, expected

    scores = expected[place]
    ours, theirs = (
        np.concatenate([a.reshape(count, -1) for a in arrays if 0 < a.size <= 4 * count], axis=1)
        for arrays in (got, expected)
    )
    order, is_free = np.arange(count), np.ones(count, bool)
    is_compared = np.ones(count, bool)
    for row in range(count):
        ties = np.flatnonzero(is_free & np.isclose(got[place], scores[row], _TIE, 0))
        if not len(ties):
            return got, expected
        order[row] = ties[np.abs(ours[ties] - theirs[row]).max(axis=1).argmin()]
        # Of rows that tie for the last places, each side may have kept others.
        is_last = row > 0 and np.isclose(scores[row], scores.min(), _TIE, 0)
        if is_last and not np.allclose(ours[order[row]], theirs[row], 1e-3):
            is_compared[row] = False
        else:
            is_free[order[row]] = False
    if is_compared.mean() < 0.9:
        return got, expected
    return [a[order[is_compared]] for a in got], [a[is_compared] for a in expected]
