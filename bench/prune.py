"""What pruning costs in accuracy for each gain in speed."""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

import ferry
from bench.labelled import held_out, is_labelled
from bench.networks import exported
from bench.quantize import CLASSIFIERS, median_times, stock
from bench.support import table


def measure_target(original: Path, pruned: Path, photos: Path) -> str:
    """Pruning sees only the calibration photos, and the result is timed and judged anew."""
    start = time.perf_counter()
    report = ferry.prune(
        original, pruned, data=photos / "calibration", speedup=1.2, max_drop=100, curve_points=1
    )
    seconds = time.perf_counter() - start
    batches, labels = held_out(photos, original)
    on_stock = [stock(original), stock(pruned)]
    before, after = (
        np.concatenate([run({"input": batch})[0] for batch in batches]).argmax(1)
        for run in on_stock
    )
    runs = [ferry.Model(original).run, ferry.Model(pruned).run, *on_stock]
    times = median_times([partial(run, {"input": batches[0]}) for run in runs])
    figures = {
        "Asked": "1.2x",
        "Seconds": f"{seconds:.0f}",
        "MB": f"{report.bytes_before / 1e6:.0f} to {report.bytes_after / 1e6:.0f}",
        "Reported": f"{report.speedup:.2f}x",
        "Timed again": f"{times[0] / times[1]:.2f}x",
        "On ORT's CPU provider": f"{times[2] / times[3]:.2f}x",
        "Same top-1": f"{np.mean(before == after):.1%}",
        "Top-1": f"{np.mean(before == labels):.1%} to {np.mean(after == labels):.1%}",
    }
    return table(list(figures), [list(figures.values())])


def measure_curve(original: Path, pruned: Path, photos: Path) -> list[list[str]]:
    report = ferry.prune(
        original,
        pruned,
        data=photos / "calibration",
        test_data=photos / "test",
        labels=photos / "labels.csv",
        speedup=1.6,
        curve_points=4,
        force=True,
    )
    rows = [["1.00x", "100%", "100%", "", "100%", f"{report.accuracy['top1']['before']:.1%}"]]
    for point in report.curve:
        top1 = point["accuracy"]["top1"]
        rows.append(
            [
                f"{point['speedup']:.2f}x",
                f"{point['flops_left']:.0%}",
                f"{point['parameters'] / report.parameters_before:.0%}",
                f"{point['accuracy']['snr_db']:.1f}",
                f"{top1['agreement']:.1%}",
                f"{top1['after']:.1%}",
            ]
        )
    return rows


def measure(cache: Path, photos: Path | None) -> dict[str, str]:
    if not photos or not is_labelled(photos):
        print("pruning needs labelled --photos; see docs/performance.md", file=sys.stderr)
        return {}
    pruned = cache / "pruned.onnx"
    rows = measure_curve(exported(cache, CLASSIFIERS["ResNet-18"]), pruned, photos)
    header = ["Speed", "FLOPs", "Weights", "dB", "Same top-1", "Top-1"]
    return {
        "prune-curve": table(header, rows),
        "prune-target": measure_target(exported(cache, CLASSIFIERS["ResNet-50"]), pruned, photos),
    }
