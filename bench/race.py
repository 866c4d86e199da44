"""Times engines in short turns. All but the one whose turn it is are stopped, threads and all."""

import json
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from bench.engines import Job
from bench.support import ROOT

THREADS = 2
LEAST_ROUNDS = 10
LEAST_SECONDS = 10.0  # A shared machine is slow for seconds at a time, which must not tip a median.
TURN_SECONDS = 0.08


@dataclass(frozen=True)
class Entry:
    """One way for an engine to run a model. An engine may enter several, and its best counts."""

    engine: str
    loader: str
    source: Path  # The ONNX file whose answers it should give.
    converted: Path | None = None
    options: dict[str, str] = field(default_factory=dict)
    python: Path = Path(sys.executable)


@dataclass(frozen=True)
class Result:
    engine: str
    file: str
    milliseconds: float
    decibels: float


class EngineError(Exception):
    pass


def _reference(source: Path) -> tuple[Path, dict[str, NDArray[Any]]]:
    """The file of inputs, and ORT's answers to them with its optimizer off."""
    inputs, answers = source.with_suffix(".inputs.npz"), source.with_suffix(".answers.npz")
    if not answers.exists() or answers.stat().st_mtime < source.stat().st_mtime:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3  # Errors only.
        session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
        feed = random_inputs(source)
        names = [each.name for each in session.get_outputs()]
        np.savez(inputs, **feed)
        np.savez(answers, **dict(zip(names, session.run(names, feed), strict=True)))
    return inputs, dict(np.load(answers))


def random_inputs(source: Path, seed: int = 1) -> dict[str, Any]:
    """Normal noise, or tokens with no padding, for a model of fixed shapes."""
    random = np.random.default_rng(seed)

    def draw(declared: onnx.ValueInfoProto) -> NDArray[Any]:
        shape = [axis.dim_value for axis in declared.type.tensor_type.shape.dim]
        if declared.type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
            return random.standard_normal(shape, np.float32)
        if declared.name == "input_ids":
            return random.integers(1000, 20000, shape)
        return np.full(shape, int("mask" in declared.name))

    return {each.name: draw(each) for each in onnx.load(source).graph.input}


def _decibels(expected: NDArray[Any], found: NDArray[Any]) -> float:
    """SNR, from 0 to 300."""
    if expected.size != found.size or not np.isfinite(found).all():
        return 0
    wanted = expected.ravel().astype(float)
    error = max(float(np.linalg.norm(wanted - found.ravel())), 1e-30)
    return float(np.clip(20 * np.log10(np.linalg.norm(wanted) / error), 0, 300))


class _Runner:
    def __init__(self, entry: Entry, folder: Path) -> None:
        self.entry = entry
        self.times: list[float] = []
        inputs, self._expected = _reference(entry.source)
        self._answers, self._log = folder / "answers.npz", folder / "log"
        model = entry.converted or entry.source
        job = Job(
            loader=entry.loader,
            model=str(model),
            options=entry.options,
            threads=THREADS,
            inputs=str(inputs),
            outputs=list(self._expected),
            answers=str(self._answers),
        )
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [entry.python, "-m", "bench.engines", "run", json.dumps(asdict(job))],
                cwd=ROOT,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def wait_and_stop(self) -> None:
        assert self.process.stdout is not None
        reply = self.process.stdout.readline()
        if not reply:
            status = self.process.wait()
            said = self._log.read_text(errors="replace").strip()[-500:]
            raise EngineError(
                f"{self.entry.engine} ended with {status} on {self.entry.source}: {said}"
            )
        self.process.send_signal(signal.SIGSTOP)
        self.times += json.loads(reply)

    def take_turn(self) -> None:
        self.process.send_signal(signal.SIGCONT)
        print(TURN_SECONDS, file=self.process.stdin, flush=True)
        self.wait_and_stop()

    def decibels(self) -> float:
        """Of its worst output."""
        with np.load(self._answers) as answers:
            return min(map(_decibels, self._expected.values(), answers.values()))


@contextmanager
def _started(entry: Entry) -> Iterator[_Runner]:
    with tempfile.TemporaryDirectory() as folder:
        runner = _Runner(entry, Path(folder))
        with runner.process:
            try:
                runner.wait_and_stop()
                yield runner
            finally:
                runner.process.kill()


def agreement(entry: Entry) -> float:
    """In decibels, with ORT's answers."""
    with _started(entry) as runner:
        return runner.decibels()


def race(entries: Sequence[Entry]) -> list[Result]:
    """A peer that cannot run its file is left out, with a message."""
    with ExitStack() as stack:
        runners = []
        for entry in entries:  # One at a time, since an engine may time its kernels as it loads.
            try:
                runners.append(stack.enter_context(_started(entry)))
            except EngineError as error:
                if entry.loader == "ferry":
                    raise
                print(error, file=sys.stderr)
        rounds, end = 0, time.monotonic() + LEAST_SECONDS
        while rounds < LEAST_ROUNDS or time.monotonic() < end:
            rounds += 1
            for runner in runners:
                runner.take_turn()
        return [
            Result(
                runner.entry.engine,
                (runner.entry.converted or runner.entry.source).stem,
                statistics.median(runner.times),
                runner.decibels(),
            )
            for runner in runners
        ]
