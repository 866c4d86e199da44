"""ferry simplify beside onnxsim and OnnxSlim: nodes left, time, memory, and the result's speed."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

from bench.simplify_models import MODELS, Shapes, raw_model
from bench.support import FERRY, metered, peer_environment, table

REQUIREMENTS = Path(__file__).with_name("requirements-peers.txt")
TOOLS = ("ferry", "onnxsim", "OnnxSlim")


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: float
    nodes: int
    passes_its_check: bool


def count_nodes(path: Path) -> int:
    """Those of subgraphs too, but no Constant."""

    def count(graph: onnx.GraphProto) -> int:
        return sum(
            (node.op_type != "Constant") + sum(count(a.g) for a in node.attribute)
            for node in graph.node
        )

    return count(onnx.load(path, load_external_data=False).graph)


def _inputs(shapes: Shapes) -> dict[str, Any]:
    if "scales" in shapes:  # Piper, without noise, so that every run speaks alike.
        length = shapes["input"][1]
        return {
            "input": np.arange(length)[None],
            "input_lengths": np.array([length]),
            "scales": np.array([0, 1, 0], np.float32),
        }
    random = np.random.default_rng(0)
    return {
        name: random.standard_normal(shape, np.float32) if len(shape) == 4 else np.ones(shape, int)
        for name, shape in shapes.items()
    }


def _output(source: Path, tool: str) -> Path:
    return source.with_suffix(f".{tool.lower()}.onnx")


def _command(cache: Path, tool: str, source: Path, shapes: Shapes) -> list[object]:
    """The peers get one sample to check on, since their own can be invalid. ferry makes two."""
    output = _output(source, tool)
    if tool == "ferry":
        return [FERRY, "simplify", source, "-o", output]
    files = {name: source.with_suffix(f".{name}.npy") for name in shapes}
    for name, array in _inputs(shapes).items():
        np.save(files[name], array)
    data = [f"{name}:{file}" for name, file in files.items()]
    sizes = [f"{name}:{','.join(map(str, shape))}" for name, shape in shapes.items()]
    flags = {
        "onnxsim": ["1", "--test-input-shape", *sizes, "--input-data-path", *data],
        "OnnxSlim": ["--model-check", "--model-check-inputs", *data],
    }
    programs = peer_environment(cache / "peers", REQUIREMENTS) / "bin"
    return [programs / tool.lower(), source, output, *flags[tool]]


def run_tool(cache: Path, tool: str, source: Path, shapes: Shapes) -> Run:
    output = _output(source, tool)
    output.unlink(missing_ok=True)

    command = _command(cache, tool, source, shapes)
    timed = metered(command)
    passes = timed.returncode == 0 and output.exists()
    if not output.exists() and tool != "ferry":
        metered(command[:3])  # Its check has failed, but its count is still wanted.
    if not output.exists():
        raise RuntimeError(f"{tool} failed on {source}:\n{timed.stderr[-2000:]}")
    seconds, peak_bytes = map(float, timed.stdout.split())
    return Run(seconds, peak_bytes, count_nodes(output), passes)


def _run_time_ratio(original: Path, result: Path, shapes: Shapes, seconds: float = 4) -> float:
    """On one thread of ONNX Runtime with its defaults, in alternation."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    sessions = [ort.InferenceSession(path, options) for path in (original, result)]
    inputs = _inputs(shapes)

    def timed(session: ort.InferenceSession) -> float:
        start = time.perf_counter()
        session.run(None, inputs)
        return time.perf_counter() - start

    ratios: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(ratios) < 6 or time.perf_counter() < deadline:
        ratios.append(timed(sessions[1]) / timed(sessions[0]))
    return statistics.median(ratios[1:])


def _write_chain(path: Path, blocks: int) -> int:
    """Blocks of eight nodes, of which five can go. Returns the number of nodes."""
    random = np.random.default_rng(0)
    weights = [
        numpy_helper.from_array(np.array([0]), "first"),
        numpy_helper.from_array(np.array([2, 2]), "rest"),
    ]
    nodes = []
    for i in range(blocks):
        weights += [
            numpy_helper.from_array(random.standard_normal((2, 2), np.float32), f"w{i}"),
            numpy_helper.from_array(random.standard_normal(2, np.float32), f"b{i}"),
        ]
        nodes += [
            helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"product{i}"]),
            helper.make_node("Add", [f"product{i}", f"b{i}"], [f"sum{i}"]),
            helper.make_node("Shape", [f"sum{i}"], [f"shape{i}"]),
            helper.make_node("Gather", [f"shape{i}", "first"], [f"batch{i}"]),
            helper.make_node("Concat", [f"batch{i}", "rest"], [f"target{i}"], axis=0),
            helper.make_node("Reshape", [f"sum{i}", f"target{i}"], [f"same{i}"]),
            helper.make_node("Identity", [f"same{i}"], [f"copy{i}"]),
            helper.make_node("Sigmoid", [f"copy{i}"], [f"x{i + 1}"]),
        ]
    first, last = (
        helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, ["batch", 2, 2])
        for i in (0, blocks)
    )
    graph = helper.make_graph(nodes, "chain", [first], [last], weights)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return len(nodes)


def _scaling(cache: Path) -> str:
    path = cache / "simplify" / "chain.onnx"
    (few, short), (many, long) = (
        (_write_chain(path, blocks), run_tool(cache, "ferry", path, {}).seconds)
        for blocks in (500, 5000)
    )
    return (
        f"A generated chain of {few:,} nodes takes {short:.2f} s, and one of {many:,} takes "
        f"{long:.2f} s: {long / short:.1f} times as long."
    )


def measure(cache: Path, names: Sequence[str] = tuple(MODELS)) -> dict[str, str]:
    """Markdown, by the section of docs/performance.md that it fills."""
    counts: list[list[object]] = []
    costs: list[list[object]] = []
    all_runs: list[list[Run]] = []
    for name in names:
        model, source = MODELS[name], raw_model(cache, name)
        runs = [run_tool(cache, tool, source, model.shapes) for tool in TOOLS]
        all_runs.append(runs)
        ratio = _run_time_ratio(source, _output(source, "ferry"), model.shapes)
        counts.append([model.title, count_nodes(source), *(r.nodes for r in runs), f"{ratio:.2f}"])
        costs.append(
            [
                model.title,
                f"{source.stat().st_size / 1e6:.0f}",
                *(f"{run.seconds:.1f}{'' if run.passes_its_check else '†'}" for run in runs),
                *(f"{run.peak_bytes / 1e6:.0f}" for run in runs),
            ]
        )
    totals = [sum(run.seconds for run in runs) for runs in zip(*all_runs, strict=True)]
    costs.append(["All", "", *(f"{total:.1f}" for total in totals), "", "", ""])
    summary = f"ferry is {min(totals[1:]) / totals[0]:.1f} times as fast as the faster peer."
    if not all(run.passes_its_check for runs in all_runs for run in runs):
        summary += " † The tool's own check failed."
    cost_heading = [f"{tool}, {unit}" for unit in ("s", "peak MB") for tool in TOOLS]
    parts = [
        "Nodes, not counting Constant, and the run time of ferry's result over the original's:",
        table(["Model", "Raw", *TOOLS, "Run time"], counts),
        "Time and memory, each tool with its check on:",
        table(["Model", "File, MB", *cost_heading], costs),
        summary,
        _scaling(cache),
    ]
    return {"simplify": "\n\n".join(parts)}
