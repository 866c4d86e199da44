"""Puts the figures of bench/inference.py into tables, and into the README's headline."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

from bench.chart import Panel
from bench.entries import EXACT_ORT, PEERS
from bench.networks import OTHERS, TUNED, Network
from bench.race import Result
from bench.support import table

FULL_PRECISION_DB = 80
WRONG_DB = 20  # An fp32 answer under this is no answer, and its time does not count.

Best = dict[str, Result]  # By engine.


def _time(best: Best, engine: str) -> str:
    return f"{best[engine].milliseconds:.1f}" if engine in best else "fails"


def _speed(best: Best, peers: Iterable[str], ours: str = "ferry") -> float:
    """Over the fastest of the peers."""
    times = [best[peer].milliseconds for peer in peers if peer in best]
    return min(times, default=float("nan")) / best[ours].milliseconds


def _bold(speed: float) -> str:
    return f"**{speed:.2f}x**"


def _decibels(best: Best, engine: str) -> str:
    return f"{best[engine].decibels:.0f}" if engine in best else ""


def _int8_cell(best: Best, engine: str) -> str:
    if engine not in best:
        return "fails"
    mark = "‡" if best[engine].file == "int8-ort" else ""
    return f"{_time(best, engine)}{mark} ({_decibels(best, engine)})"


def _span(speeds: Sequence[float]) -> str:
    return f"{min(speeds):.2f}x to {max(speeds):.2f}x"


class Standings:
    def __init__(self, figures: dict[str, Any], versions: str) -> None:
        self._figures = figures
        self._versions = versions

    def tables(self) -> dict[str, str]:
        return {
            "inference": self._fp32(),
            "inference-others": self._others(),
            "inference-int8": self._int8(),
            "inference-bf16": self._bf16(),
        }

    def all_but_bf16(self) -> str:
        return "\n\n".join([self._fp32(), self._others(), self._int8()])

    def panels(self) -> list[Panel]:
        return [
            Panel(title, {engine: result.milliseconds for engine, result in best.items()})
            for title, best in self._races(TUNED)
        ]

    def headline(self) -> str:
        fp32 = [_speed(best, PEERS) for _, best in self._races(TUNED)]
        others = [_speed(best, ["ORT"]) for _, best in self._races(OTHERS)]
        int8 = [_speed(best, PEERS) for _, best in self._races(TUNED, "-int8")]
        exact = [_speed(best, self._exact_peers()) for _, best in self._races(TUNED, "-int8")]
        mean = statistics.geometric_mean(fp32)
        rows = [
            [
                f"These {len(fp32)}, in fp32",
                "The fastest of the four",
                f"{_span(fp32)}; geometric mean {mean:.2f}x",
            ],
            [f"{len(others)} more, not tuned on", "ONNX Runtime", _span(others)],
            [f"{len(int8)} in int8", "The fastest of ONNX Runtime, OpenVINO and ncnn", _span(int8)],
        ]
        if exact != int8:
            rows.append(["", "The fastest whose sums do not overflow", _span(exact)])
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

    def _saturating(self) -> list[str]:
        return list(self._figures.get("saturation-int8", []))

    def _exact_peers(self) -> list[str]:
        return [peer for peer in (*PEERS, EXACT_ORT) if peer not in self._saturating()]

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

    def _others(self) -> str:
        rows = [
            [
                title,
                _time(best, "ORT"),
                _time(best, "ferry"),
                _bold(_speed(best, ["ORT"])),
                _decibels(best, "ferry"),
            ]
            for title, best in self._races(OTHERS)
        ]
        return table(["Model", "ORT, ms", "ferry", "Speed", "dB"], rows)

    def _int8(self) -> str:
        engines = ["ORT", EXACT_ORT, "OpenVINO", "ncnn", "ferry"]
        names = [engine + "†" * (engine in self._saturating()) for engine in engines]
        rivals = {"Over ORT": ["ORT"], "Over OpenVINO": ["OpenVINO"]}
        note = "No engine's sums saturate on this CPU."
        if self._saturating():
            rivals["Over any without †"] = self._exact_peers()
            note = "† Its sums saturate on this CPU."
        rows = []
        for title, best in self._races(TUNED, "-int8"):
            cells = [_int8_cell(best, engine) for engine in engines]
            rows.append([title, *cells, *(_bold(_speed(best, each)) for each in rivals.values())])
        header = ["Model, ms (dB)", *names, *rivals]
        return f"{table(header, rows)}\n\n{note} ‡ Faster on the file from ORT's quantizer."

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
