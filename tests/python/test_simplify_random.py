"""Random graphs keep their answers through simplify, and stay valid."""

import numpy as np
import onnx
import pytest

import ferry
from conformance import assert_same, open_session, simplified
from random_graphs import random_graph
from simplify_helpers import assert_was_compared


def check_seed(seed, folder):
    """Returns the number of nodes that went."""
    model, samples = random_graph(seed)
    original = open_session(model)
    answers = [original.run(None, inputs) for inputs in samples]
    result, report = simplified(model, folder, data=samples[0])
    onnx.checker.check_model(result, full_check=True)
    session = open_session(result)
    # As users run it: ONNX Runtime's optimizer is on, with and without ferry's kernels.
    shipped = [ferry.Model(folder / "simple.onnx", provider=p, threads=1) for p in ("ferry", "cpu")]
    for inputs, expected in zip(samples, answers, strict=True):
        runs = [session.run(None, inputs)]
        for by_name in (each.run(inputs) for each in shipped):
            runs.append([by_name[output.name] for output in result.graph.output])
        for actual in runs:
            for got, wanted in zip(actual, expected, strict=True):
                assert_same(got, wanted, rtol=1e-4, atol=1e-4 * max(np.abs(wanted).max(), 1))
    assert_was_compared(report)
    assert report.warnings == []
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
