"""Strings to embeddings, beside sentence-transformers on PyTorch and on ONNX Runtime."""

import random
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

import ferry
from bench.support import ROOT, peer_environment, table

REPO = "sentence-transformers/all-MiniLM-L6-v2"
ROUNDS = 7
TIMED, CALIBRATED = 1000, 200

Turn = Callable[[], float]


def sentences() -> list[str]:
    """Of Python's language reference, shuffled."""
    text = " ".join(" ".join(topics.values()).split())
    found = list(dict.fromkeys(re.findall(r"(?<=\. )[A-Z][^.]{10,500}\.", text)))
    return random.Random(0).sample(found, TIMED + CALIBRATED)


def peer(stack: ExitStack, python: Path, backend: str, texts: Path, answers: Path) -> Turn:
    command = [python, ROOT / "bench/sentence_peer.py", REPO, backend, texts, answers]
    process = stack.enter_context(
        subprocess.Popen(
            [*map(str, command)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
    )

    def turn() -> float:
        assert process.stdout is not None
        print(file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return turn


def ours(file: Path, texts: list[str], answers: Path) -> Turn:
    model = ferry.Model(file)

    def turn() -> float:
        start = time.perf_counter()
        vectors = model.embed(texts)
        seconds = time.perf_counter() - start
        np.save(answers, vectors)
        return seconds

    return turn


def measure(cache: Path) -> dict[str, str]:
    folder, texts = cache / "texts", sentences()
    folder.mkdir(exist_ok=True)
    timed, calibration = folder / "timed.txt", folder / "calibration.txt"
    timed.write_text("\n".join(texts[:TIMED]))
    calibration.write_text("\n".join(texts[TIMED:]))
    exact, quantized = folder / "fp32.onnx", folder / "int8.onnx"
    ferry.export(f"hf:{REPO}", None, exact)
    ferry.quantize(exact, quantized, data=calibration)
    requirements = ROOT / "bench/requirements-sentences.txt"
    python = peer_environment(cache / "sentences", requirements, sees_ours=True) / "bin/python"

    names = ["sentence-transformers, PyTorch", "sentence-transformers, ORT", "ferry", "ferry, int8"]
    answers = [folder / f"{index}.npy" for index in range(len(names))]
    with ExitStack() as stack:
        turns = [
            peer(stack, python, "torch", timed, answers[0]),
            peer(stack, python, "onnx", timed, answers[1]),
            ours(exact, texts[:TIMED], answers[2]),
            ours(quantized, texts[:TIMED], answers[3]),
        ]
        _, *rounds = ([turn() for turn in turns] for _ in range(1 + ROUNDS))
    seconds, expected = (
        [statistics.median(x) for x in zip(*rounds, strict=True)],
        np.load(answers[0]),
    )
    rows = [
        [
            name,
            f"{TIMED / taken:.0f}",
            f"**{min(seconds[:2]) / taken:.2f}x**",
            f"{(np.load(path) * expected).sum(1).mean():.5f}",
        ]
        for name, taken, path in zip(names, seconds, answers, strict=True)
    ]
    return {"texts": table(["", "Sentences a second", "Speed", "Mean cosine"], rows)}
