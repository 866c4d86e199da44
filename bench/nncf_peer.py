"""Intel's quantizer, NNCF, with its defaults. It runs in an environment of its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from bench.support import ROOT, peer_environment

REQUIREMENTS = Path(__file__).with_name("requirements-nncf.txt")


def quantize_by_nncf(
    cache: Path, source: Path, target: Path, samples: list[dict[str, Any]], is_transformer: bool
) -> None:
    python = peer_environment(cache / "nncf", REQUIREMENTS) / "bin" / "python"
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "samples.npz"
        arrays: dict[str, Any] = {name: [each[name] for each in samples] for name in samples[0]}
        np.savez(data, **arrays)
        kind = "transformer" if is_transformer else ""
        subprocess.run(
            [python, "-m", "bench.nncf_peer", source, target, data, kind],
            cwd=ROOT,
            env=os.environ | {"NNCF_CI": "1", "CI": "true"},  # These turn its telemetry off.
            stdout=subprocess.DEVNULL,
            check=True,
        )


def _quantize(source: str, target: str, data: str, kind: str) -> None:
    import nncf
    import onnx

    arrays = dict(np.load(data))
    samples = [dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)]
    model_type = nncf.ModelType(kind) if kind else None
    onnx.save(
        nncf.quantize(onnx.load(source), nncf.Dataset(samples), model_type=model_type), target
    )


if __name__ == "__main__":
    _quantize(*sys.argv[1:])
