"""ferry's CPU provider beside ONNX Runtime's own, one model at a time."""

import json
import sys
from pathlib import Path

from bench.networks import RESNET18, exported
from bench.support import FERRY, output_of, table

MODELS = {
    "ResNet-18": RESNET18,
    "ResNet-50": "timm:resnet50.a1_in1k",
    "SqueezeNet 1.0": "squeezenet1_0",
    "MobileNetV2": "mobilenet_v2",
    "MobileNetV3-L": "mobilenet_v3_large",
    "EfficientNet-B0": "efficientnet_b0",
    "DenseNet-121": "densenet121",
    "RegNetY-400MF": "regnet_y_400mf",
    "ShuffleNetV2": "shufflenet_v2_x1_0",
    "BERT, 128 tokens": "hf:google-bert/bert-base-uncased",
}


def measure(cache: Path) -> dict[str, str]:
    paths = {title: exported(cache, source) for title, source in MODELS.items()}
    speeds, costs = [], []
    for title, path in paths.items():
        print(f"timing {title}", file=sys.stderr)
        options = ["--provider", "ferry,cpu", "--threads", "1,2", "--seconds", 3, "--json"]
        report = json.loads(output_of(FERRY, "bench", path, *options))
        results = {(each["provider"], each["threads"]): each for each in report["results"]}
        row = [title]
        for threads in (1, 2):
            ours, theirs = results["ferry", threads], results["cpu", threads]
            row += [
                f"{theirs['p50_ms']:.1f}",
                f"{ours['p50_ms']:.1f}",
                f"**{ours['speedup']:.2f}x**",
            ]
        speeds.append([*row, f"{min(results['ferry', n]['snr_db'] for n in (1, 2)):.0f}"])

        pair = [results["cpu", 2], results["ferry", 2]]
        first_answers = [f"{each['load_ms'] + each['first_run_ms']:.0f}" for each in pair]
        costs.append([title, *first_answers, *(f"{each['peak_memory_mib']:.0f}" for each in pair)])

    timing = ["ferry, ms", "speed"]
    return {
        "inference": table(
            ["Model", "1 thread: ORT, ms", *timing, "2 threads: ORT, ms", *timing, "dB"], speeds
        ),
        "start": table(
            ["Model", "First answer: ORT, ms", "ferry, ms", "Peak memory: ORT, MiB", "ferry, MiB"],
            costs,
        ),
    }
