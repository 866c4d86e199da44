"""The harness of `./dev bench inference`: that it is fair, not what it measures."""

import numpy as np
import pytest

import tiny_models as tiny
from bench import race, threads
from bench.chart import draw_chart
from bench.inference_tables import Standings


def test_a_race_checks_each_engines_answers(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(race, "LEAST_ROUNDS", 2)
    monkeypatch.setattr(race, "LEAST_SECONDS", 0)
    monkeypatch.setattr(race, "TURN_SECONDS", 1e-6)
    graph = "(float[1,8] x) => (float[1,8] y) { y = Mul(x, factor) }"
    right = tiny.save(tmp_path / "right.onnx", graph, factor=np.float32(1))
    rough = tiny.save(tmp_path / "rough.onnx", graph, factor=np.float32(1.01))
    results = race.race(
        [
            race.Entry("right", "ferry", right),
            race.Entry("broken", "onnxruntime", right, tmp_path / "gone.onnx"),
            race.Entry("rough", "onnxruntime", right, rough),
        ]
    )
    decibels = {result.engine: result.decibels for result in results}
    assert decibels == pytest.approx({"right": 300, "rough": 40}, abs=0.01)
    assert "broken ended" in capfd.readouterr().err


def test_each_peer_counts_at_its_best_right_answer():
    entries = [("ferry", 2, 120), ("ORT", 8, 120), ("ORT", 6, 120), ("ncnn", 7, 50), ("MNN", 1, 3)]
    figures = [
        {"engine": engine, "file": "fp32", "milliseconds": time, "decibels": decibels}
        for engine, time, decibels in entries
    ]
    standings = Standings({"resnet18": figures}, "")
    text = standings.tables()["inference"]
    assert "| ResNet-18 | 6.0 | none | none | 7.0 | none | 2.0 | **3.00x** | 120 |" in text
    assert "ncnn on ResNet-18 (50)" in text
    assert ">3.00x<" in draw_chart(standings.panels())


def test_the_simulation_charges_a_barrier_for_each_job(tmp_path, monkeypatch):
    graph = "(float[1,64,64,64] x) => (float[1,64,64,64] y) { y = Conv(x, w) }"
    path = tiny.save(tmp_path / "conv.onnx", graph, w=np.ones((64, 64, 1, 1), np.float32))
    monkeypatch.setattr(threads, "BARRIER_MICROSECONDS", 1e6)
    one, many = threads.simulated(path, (1, 16))
    assert (one // 1000, many // 1000) == (0, 3)  # The layer, and a copy on each side.
