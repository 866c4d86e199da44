"""The steps' options and reports. scripts/declare_python.py writes this file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Required, TypedDict

from ferry._arguments import Dataset, Paths, Shapes
from ferry._images import FilePath, RecipeSource, Task
from ferry._report import CheckedReport, Report


class SimplifyOptions(TypedDict, total=False):
    shapes: Shapes | None
    opset: int | None
    outputs: Sequence[str] | None
    data: Dataset | None
    recipe: RecipeSource | None
    threads: int | None
    unused_outputs: Sequence[str] | None
    skip: Sequence[str] | None
    fold_constants: bool
    largest_folded_bytes: int | None
    optimize: bool
    infer_shapes: bool
    mutable_initializers: bool
    external_data: bool
    sample_count: int | None
    test_shapes: Shapes | None


class OptimizeOptions(TypedDict, total=False):
    target: Literal["cpu", "cuda", "tensorrt"] | None
    skip: Sequence[str] | None
    level: Literal["basic", "extended", "all"] | None
    fp16: bool
    keep_float: Sequence[str] | None
    data: Dataset | None
    test_data: Paths | None
    labels: Paths | None
    recipe: RecipeSource | None
    task: Task | None
    answer: str | None
    scores: str | None
    head: str | None
    max_drop: float | None
    max_error: float | None
    shapes: Shapes | None
    force: bool
    provider: str | None
    threads: int | None


class QuantizeOptions(TypedDict, total=False):
    mode: Literal["auto", "static", "dynamic"] | None
    target: Literal["x86_64", "aarch64", "openvino", "tensorrt", "qnn", "ncnn"] | None
    ranges: Literal["least-error", "min-max", "percentile", "entropy"] | None
    percentile: float | None
    rounding: Literal["compensated", "nearest"] | None
    reduce_range: bool
    keep_float: Sequence[str] | None
    data: Dataset | None
    test_data: Paths | None
    labels: Paths | None
    recipe: RecipeSource | None
    task: Task | None
    answer: str | None
    scores: str | None
    head: str | None
    max_drop: float | None
    max_error: float | None
    shapes: Shapes | None
    force: bool
    provider: str | None
    threads: int | None


class PruneOptions(TypedDict, total=False):
    speedup: Required[float]
    measure: Literal["time", "flops"] | None
    curve_points: int | None
    data: Dataset | None
    test_data: Paths | None
    labels: Paths | None
    recipe: RecipeSource | None
    task: Task | None
    answer: str | None
    scores: str | None
    head: str | None
    max_drop: float | None
    max_error: float | None
    shapes: Shapes | None
    force: bool
    provider: str | None
    threads: int | None


class VerifyOptions(TypedDict, total=False):
    providers: Sequence[str] | None
    device: int | str | None
    provider_options: Mapping[str, object] | None
    data: Dataset | None
    shapes: Shapes | None
    recipe: RecipeSource | None
    min_snr_db: float | None
    threads: int | None


class EvaluateOptions(TypedDict, total=False):
    data: Dataset | None
    labels: Paths | None
    recipe: RecipeSource | None
    task: Task | None
    answer: str | None
    scores: str | None
    head: str | None
    threshold: float | None
    html: FilePath | None
    csv: FilePath | None
    provider: str | None
    threads: int | None


class ConvertOptions(TypedDict, total=False):
    to: Literal["ncnn", "rknn"] | None
    shapes: Shapes | None
    outputs: Sequence[str] | None
    fp16: bool
    vulkan: bool
    soc: str | None
    int8: bool
    max_drop: float | None
    data: Dataset | None
    recipe: RecipeSource | None
    min_snr_db: float | None
    force: bool
    threads: int | None


class BundleOptions(TypedDict, total=False):
    target: Required[Literal["aarch64", "armv7", "x86_64", "windows"]]
    standalone: bool
    runtime: FilePath | None
    ort_library: FilePath | None
    provider: str | None
    minimal: bool
    data: Paths | None
    shapes: Shapes | None
    recipe: RecipeSource | None


class DeployOptions(TypedDict, total=False):
    data: Dataset | None
    test_data: Paths | None
    labels: Paths | None
    recipe: RecipeSource | None
    task: Task | None
    answer: str | None
    scores: str | None
    head: str | None
    max_drop: float | None
    max_error: float | None
    opset: int | None
    shapes: Shapes | None
    target: (
        Literal["aarch64", "armv7", "x86_64", "windows", "rk3588", "ncnn", "tensorrt", "openvino"]
        | None
    )
    runtime: FilePath | None
    standalone: bool
    precisions: Sequence[Literal["fp32", "fp16", "bf16", "int8"]] | None
    speedup: float | None
    force: bool
    include_samples: bool
    providers: Sequence[str] | None
    threads: int | None
    batch: int | None
    seconds: float | None


class InspectOptions(TypedDict, total=False):
    shapes: Shapes | None
    provider: str | None
    html: FilePath | None


@dataclass(frozen=True)
class ModelSummary:
    nodes: int
    bytes: int
    opset: int
    operators: dict[str, int]


@dataclass(frozen=True)
class SimplifyReport(CheckedReport):
    before: ModelSummary
    after: ModelSummary
    rewrites: dict[str, int]
    left_out: list[dict[str, Any]] = field(repr=False)
    warnings: list[str]


@dataclass(frozen=True)
class OptimizeReport(CheckedReport):
    written: bool
    objections: list[str]
    target: str
    level: str | None
    attention_blocks: int
    fused: dict[str, int]
    left_alone: list[dict[str, Any]] = field(repr=False)
    nothing_to_fuse: str | None
    nodes_before: int
    nodes_after: int
    bytes_before: int
    bytes_after: int
    fp16: dict[str, Any] | None
    timing: dict[str, Any] | None
    warnings: list[str]


@dataclass(frozen=True)
class QuantizeReport(Report):
    written: bool
    objections: list[str]
    mode: str
    target: str | None
    ranges: str | None
    rounding: str
    weight_bits: int
    calibration_samples: int
    int8_layers: int
    float_layers: list[dict[str, Any]] = field(repr=False)
    mixed_tensors: list[str]
    bytes_before: int
    bytes_after: int
    accuracy: dict[str, Any]
    saturation: dict[str, Any]
    timing: dict[str, Any] | None
    warnings: list[str]


@dataclass(frozen=True)
class PruneReport(Report):
    written: bool
    objections: list[str]
    measure: str
    speedup_wanted: float
    speedup: float
    calibration_samples: int
    layers: list[dict[str, Any]] = field(repr=False)
    parameters_before: int
    parameters_after: int
    bytes_before: int
    bytes_after: int
    accuracy: dict[str, Any]
    timing: dict[str, Any]
    curve: list[dict[str, Any]] = field(repr=False)
    warnings: list[str]


@dataclass(frozen=True)
class OutputComparison:
    name: str
    agrees: bool
    largest_error: float | None
    snr_db: float
    top1_agreement: float | None


@dataclass(frozen=True)
class NodeDifference:
    node: str
    op: str
    value: str
    reason: str


@dataclass(frozen=True)
class VerifyReport(Report):
    first: dict[str, Any]
    second: dict[str, Any]
    verdict: str
    reason: str
    largest_error: float | None
    snr_db: float | None
    precision: str
    min_snr_db: float
    outputs: list[OutputComparison]
    samples: list[str]
    notes: list[str]
    first_difference: NodeDifference | None


@dataclass(frozen=True)
class Evaluation:
    model: str
    task: str
    samples: int
    top1: float | None
    top5: float | None
    exact_match: float | None
    micro_f1: float | None
    macro_f1: float | None
    mae: float | None
    rmse: float | None
    r2: float | None
    pixel_accuracy: float | None
    mean_iou: float | None
    map: float | None
    map50: float | None
    map75: float | None
    classes: list[dict[str, Any]] = field(repr=False)
    confusion: list[list[int]]
    mistakes: list[dict[str, Any]] = field(repr=False)
    failures: list[str]


@dataclass(frozen=True)
class EvaluateReport(Report):
    model: str
    task: str
    samples: int
    top1: float | None
    top5: float | None
    exact_match: float | None
    micro_f1: float | None
    macro_f1: float | None
    mae: float | None
    rmse: float | None
    r2: float | None
    pixel_accuracy: float | None
    mean_iou: float | None
    map: float | None
    map50: float | None
    map75: float | None
    classes: list[dict[str, Any]] = field(repr=False)
    confusion: list[list[int]]
    mistakes: list[dict[str, Any]] = field(repr=False)
    failures: list[str]
    second: Evaluation | None
    changes: list[dict[str, Any]] = field(repr=False)
    warnings: list[str]


@dataclass(frozen=True)
class Blob:
    onnx_name: str
    name: str
    shape: list[int]
    is_integer: bool


@dataclass(frozen=True)
class ConvertReport(CheckedReport):
    files: list[str]
    bytes: int
    inputs: list[Blob]
    outputs: list[Blob]
    layers: dict[str, int]
    int8_layers: int
    changed_scales: int
    phone_check: dict[str, Any]
    float32_layers: list[str]
    allows_fp16_arithmetic: bool
    vulkan_check: dict[str, Any] | None
    soc: str | None
    precision: str | None
    accuracy: dict[str, Any] | None
    warnings: list[str]


@dataclass(frozen=True)
class BundleReport(Report):
    folder: str
    target: str
    standalone: bool
    onnxruntime: str
    glibc: str
    system_libraries: list[str]
    model_bytes: int
    runtime_bytes: int
    ferry_bytes: int
    samples: int
    tested: bool
    warnings: list[str]


@dataclass(frozen=True)
class DeployReport(Report):
    version: int
    source: str
    folder: str
    target: str | None
    precision: str
    provider: str
    provider_options: dict[str, str]
    reason: str
    source_bytes: int
    bytes: int
    max_drop: float
    steps: list[dict[str, Any]] = field(repr=False)
    candidates: list[dict[str, Any]] = field(repr=False)
    slowest_layers: list[dict[str, Any]] = field(repr=False)
    timed_shapes: dict[str, list[int]]
    threads: int
    instruction_set: str
    onnxruntime: str
    files: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class InspectReport(Report):
    model: str
    bytes: int
    ir_version: int
    opsets: dict[str, int]
    metadata: dict[str, str]
    inputs: list[dict[str, Any]] = field(repr=False)
    outputs: list[dict[str, Any]] = field(repr=False)
    recipe: dict[str, Any] | None
    nodes: int
    parameters: int
    flops: float
    shapes: dict[str, list[int]]
    operators: list[dict[str, Any]] = field(repr=False)
    onnxruntime: str
    providers: dict[str, dict[str, int]]
    declined: list[dict[str, Any]] = field(repr=False)
    warnings: list[dict[str, Any]] = field(repr=False)
    layers: list[dict[str, Any]] = field(repr=False)
