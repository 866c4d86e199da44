"""Random graphs keep their answers through simplify, and stay valid."""

import numpy as np
import onnx
import pytest

from conformance import assert_same, open_session, simplified
from random_graphs import random_graph


def check_seed(seed, folder):
    """Returns the number of nodes that went."""
    model, samples = random_graph(seed)
    original = open_session(model)
    answers = [original.run(None, inputs) for inputs in samples]
    result, report = simplified(model, folder, data=samples[0])
    onnx.checker.check_model(result, full_check=True)
    session = open_session(result)
    for inputs, expected in zip(samples, answers, strict=True):
        for got, wanted in zip(session.run(None, inputs), expected, strict=True):
            assert_same(got, wanted, rtol=1e-4, atol=1e-4 * max(np.abs(wanted).max(), 1))
    assert report.checked
    assert report.after.nodes <= report.before.nodes
    return report.before.nodes - report.after.nodes


@pytest.mark.parametrize(
    "seeds", [range(400), pytest.param(range(400, 2000), marks=pytest.mark.full)], ids=str
)
def test_random_graphs_keep_their_answers(seeds, tmp_path):
    removed, faults = 0, []
    for seed in seeds:
        try:
            removed += check_seed(seed, tmp_path)
        except Exception as error:
            faults.append(f"seed {seed}: {str(error).strip()[:400]}")
    assert not faults, "\n".join(faults)
    assert removed > 5 * len(seeds)
