"""Runs ONNX's operator tests and the benchmark on every GPU provider. With no GPU, it fails."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FERRY = ROOT / "build" / "bin" / "ferry"
NVIDIA = ["cuda", "tensorrt"]


def passes(*command: object) -> bool:
    return subprocess.run([str(word) for word in command], cwd=ROOT).returncode == 0


def gpu_count() -> int:
    report = subprocess.run([FERRY, "doctor", "--json"], stdout=subprocess.PIPE).stdout
    return len(json.loads(report)["gpus"])


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev test-gpu", description=__doc__)
    parser.add_argument(
        "providers", nargs="*", default=NVIDIA, help="in place of cuda and tensorrt"
    )
    providers = parser.parse_args().providers
    if set(providers) & set(NVIDIA) and gpu_count() == 0:
        print("FAILED: there is no NVIDIA GPU here, so nothing was tested; see `ferry doctor`")
        return 1
    if not all(passes(FERRY, "doctor", "--provider", provider) for provider in providers):
        return 1

    sys.path.insert(0, str(ROOT))
    from bench.networks import RESNET18, exported

    cache = ROOT / "build" / "bench"
    cache.mkdir(exist_ok=True)
    model = exported(cache, RESNET18)
    results = []
    for provider in providers:
        suite = "tests/python/test_conformance.py"
        results.append(
            passes(sys.executable, "-m", "pytest", suite, "--full", "--provider", provider)
        )
        # TensorRT computes float32 in TF32.
        results.append(passes(FERRY, "verify", model, "--provider", provider, "--min-snr", 50))
    rivals = ",".join([*providers, "ferry", "cpu"])
    results.append(passes(FERRY, "bench", model, "--provider", rivals, "--batch", "1,8"))
    print("passed" if all(results) else "FAILED")
    return 0 if all(results) else 1


sys.exit(main())
