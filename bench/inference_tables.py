"""Puts the figures of bench/inference.py into tables, and into the README's headline."""

import statistics
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from bench.chart import Panel
from bench.entries import OWN_FP32, PEERS
from bench.networks import MINILM, TUNED, ZOO_TUNED, ZOO_UNTUNED, Network
from bench.race import Result
from bench.support import table

FULL_PRECISION_DB = 80
WRONG_DB = 20  # An fp32 answer under this is no answer, and its time does not count.

INT8_PEERS = PEERS[:-1]

Best = dict[str, Result]  # By engine.


def _time(best: Best, engine: str) -> str:
    return f"{best[engine].milliseconds:.1f}" if engine in best else "none"


def _speed(best: Best, peers: Iterable[str], ours: str = "ferry") -> float:
    """Over the fastest of the peers."""
    times = [best[peer].milliseconds for peer in peers if peer in best]
    return min(times, default=float("nan")) / best[ours].milliseconds


def _bold(speed: float) -> str:
    return f"**{speed:.2f}x**"


def _decibels(best: Best, engine: str) -> str:
    return f"{best[engine].decibels:.0f}" if engine in best else ""


def _span(speeds: Sequence[float]) -> str:
    return f"{min(speeds):.2f}x to {max(speeds):.2f}x"


class Standings:
    def __init__(self, figures: dict[str, Any], versions: str) -> None:
        self._figures = figures
        self._versions = versions

    def tables(self) -> dict[str, str]:
        return {
            "inference": self._fp32(),
            "inference-zoo": self._zoo(),
            "inference-int8": self._int8(),
            "inference-bf16": self._bf16(),
        }

    def panels(self) -> list[Panel]:
        return [
            Panel(title, {engine: result.milliseconds for engine, result in best.items()})
            for title, best in self._races(TUNED)
        ]

    def headline(self) -> str:
        def row(title: str, against: str, speeds: Sequence[float]) -> list[str]:
            mean = statistics.geometric_mean(speeds)
            return [
                f"{len(speeds)} {title}",
                against,
                f"{_span(speeds)}; geometric mean {mean:.2f}x",
            ]

        fp32 = [_speed(best, PEERS) for _, best in self._races(TUNED)]
        untuned = [_speed(best, ["ORT"]) for _, best in self._races(ZOO_UNTUNED)]
        int8 = [_speed(best, PEERS) for _, best in self._races([*TUNED, MINILM], "-int8")]
        rows = [
            row("above, in fp32", "The fastest of five", fp32),
            row("more, not tuned on", "ONNX Runtime", untuned),
            row("in int8", "The fastest of four", int8),
        ]
        return table(["Models", "Against", "ferry's speed"], rows)

    def _races(self, networks: Sequence[Network], kind: str = "") -> list[tuple[str, Best]]:
        races = []
        for network in networks:
            results = [Result(**each) for each in self._figures.get(network.name + kind, [])]
            counted = [
                result
                for result in sorted(results, key=lambda each: -each.milliseconds)
                if result.decibels >= (0 if kind else WRONG_DB) or result.engine == "ferry"
            ]
            if counted:
                races.append((network.title, {result.engine: result for result in counted}))
        return races

    def _fp32(self) -> str:
        rows, rough = [], []
        for title, best in self._races(TUNED):
            times = [_time(best, engine) for engine in (*PEERS, "ferry")]
            rows.append([title, *times, _bold(_speed(best, PEERS)), _decibels(best, "ferry")])
            rough += [
                f"{peer} on {title} ({_decibels(best, peer)})"
                for peer in PEERS
                if peer in best and best[peer].decibels < FULL_PRECISION_DB
            ]
        header = ["Model", "ORT, ms", *PEERS[1:], "ferry", "Over the fastest", "dB"]
        note = f"Every peer's answers reach {FULL_PRECISION_DB} dB"
        note += f", but for these: {'; '.join(rough)}." if rough else "."
        return f"{table(header, rows)}\n\n{note} The peers are {self._versions}."

    def _zoo(self) -> str:
        halves, decibels = [], []
        for networks in (ZOO_TUNED, ZOO_UNTUNED):
            races = self._races(networks)
            speeds = {title: _speed(best, ["ORT"]) for title, best in races}
            speeds["Geometric mean"] = statistics.geometric_mean(speeds.values() or [1])
            halves.append([[title, _bold(speed)] for title, speed in speeds.items()])
            decibels += [best["ferry"].decibels for _, best in races]
        rows = [[*tuned, *other] for tuned, other in zip_longest(*halves, fillvalue=["", ""])]
        text = table(["Tuned on", "Over ORT", "Not tuned on", "Over ORT"], rows)
        return f"{text}\n\nThe worst answer has {min(decibels, default=0):.0f} dB."

    def _int8(self) -> str:
        engines = [*INT8_PEERS, "ferry"]
        rows = [
            [
                title,
                *(_time(best, engine) for engine in engines),
                *(_bold(_speed(best, rivals)) for rivals in (PEERS, [OWN_FP32])),
            ]
            for title, best in self._races([*TUNED, MINILM], "-int8")
        ]
        header = ["Model, ms", *engines, "Over the fastest", "Over its fp32"]
        saturating = ", ".join(self._figures.get("saturation-int8", [])) or "none"
        return f"{table(header, rows)}\n\nEngines that saturate on this CPU: {saturating}."

    def _bf16(self) -> str:
        rows = [
            [
                title,
                _time(best, "f32"),
                _time(best, "bf16"),
                _bold(_speed(best, ["f32"], "bf16")),
                _decibels(best, "bf16"),
            ]
            for title, best in self._races(TUNED, "-bf16")
        ]
        if not rows:
            return "bf16 has not been timed, since this CPU has no instructions for it."
        return table(["Model", "fp32, ms", "bf16, ms", "Speed", "dB"], rows)
