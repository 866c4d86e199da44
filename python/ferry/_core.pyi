"""The compiled library. A recipe that is a str is JSON."""

import enum
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Path: TypeAlias = str | PathLike[str]
_Picture: TypeAlias = _Path | bytes | ArrayLike

__version__: str
PLUGIN_NAME: str

class Error(RuntimeError): ...

def plugin_path() -> Path: ...
def read_image(source: _Path | bytes, recipe: str | None = None) -> NDArray[np.uint8]: ...
def preprocess(source: _Picture, recipe: str, /) -> NDArray[Any]: ...
def read_labels(path: _Path, /) -> list[str]: ...

class Recipe:
    @staticmethod
    def load(preset_or_path: _Path, /) -> Recipe: ...
    @staticmethod
    def from_json(json: str, /) -> Recipe: ...
    def to_json(self) -> str: ...
    states_task: bool

class Meaning:
    def __init__(self, task: str, head: str, scores: str, answer: str, /) -> None: ...
    def applied_to(self, recipe: Recipe, /) -> Recipe: ...

_Axis = tuple[int, float, float, float, float]

def geometry_of(width: int, height: int, recipe: Recipe, /) -> tuple[_Axis, _Axis]: ...
def has_one_class_each(
    data: Sequence[_Path], tables: Sequence[_Path], names: Sequence[str], count: int, /
) -> bool: ...

_Arrays = dict[str, NDArray[Any]]

class OutputWriter:
    def protect(self, file: _Path, role: str, /) -> None: ...
    def protect_data(self, data: Sequence[_Path], /) -> None: ...
    def check(self, output: _Path, /) -> None: ...

class ExportedModel:
    def __init__(self, path: _Path, /) -> None: ...
    def open(self) -> None: ...
    def run(self, title: bytes, inputs: _Arrays, /) -> _Arrays: ...
    def compare(
        self, output: str, inputs: _Arrays, expected: NDArray[Any], actual: NDArray[Any], /
    ) -> tuple[str, float]: ...
    def settle_recipe(self, name: str, /) -> str: ...
    def is_decided(self, output: str, /) -> bool: ...
    def cover(self, outputs: _Arrays, is_real: bool, /) -> None: ...
    def blank_outputs(self) -> set[str]: ...
    def why_empty(self) -> str: ...
    def make_right_by_default(self) -> list[str]: ...
    def write(self, path: _Path, writer: OutputWriter, /) -> int: ...

def at_other_scales(inputs: _Arrays, /) -> list[tuple[str, _Arrays]]: ...
def bundle(
    model: _Path,
    folder: _Path,
    target: str,
    runtime: _Path | None,
    ort_library: _Path | None,
    minimal: bool,
    data: list[_Path],
    shapes: list[str],
    recipe: Recipe | None,
) -> tuple[str, bytes]: ...
def inspect(
    model: _Path, shapes: list[str], provider: str, html: _Path | None
) -> tuple[str, bytes]: ...
def convert(
    model: _Path,
    prefix: _Path,
    to: str,
    shapes: list[str],
    outputs: list[str],
    fp16: bool,
    data: list[_Path],
    samples: list[dict[str, ArrayLike]],
    recipe: Recipe | None,
    min_snr_db: float | None,
    threads: int,
    force: bool,
) -> tuple[str, bytes]: ...
def verify(
    first: _Path,
    second: _Path | None,
    providers: list[str],
    provider_options: dict[str, str],
    device: str,
    data: list[_Path],
    samples: list[dict[str, ArrayLike]],
    shapes: list[str],
    recipe: Recipe | None,
    min_snr_db: float | None,
    threads: int,
) -> tuple[str, bytes]: ...

class Optimization(enum.Enum):
    none = 0
    basic = 1
    extended = 2
    all = 3

class LogLevel(enum.Enum):
    verbose = 0
    info = 1
    warning = 2
    error = 3
    fatal = 4

class Options:
    provider: str
    provider_options: dict[str, str]
    device: str
    strict: bool
    largest_batch: int
    largest_shapes: dict[str, list[int]]
    threads: int
    inter_op_threads: int
    optimization: Optimization
    log_level: LogLevel
    profile: Path
    labels: list[str]
    meaning: Meaning
    recipe: Recipe | None

class TensorInfo:
    name: str
    type: str
    shape: list[int] | None
    axis_names: list[str]

class Prediction:
    index: int
    label: str
    probability: float

class Measurement:
    index: int
    label: str
    value: float

class Model:
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    provider: str
    reason: str
    cpu_nodes: list[str]
    recipe: str | None
    def __init__(self, path: _Path, options: Options, /) -> None: ...
    @staticmethod
    def from_memory(contents: bytes, options: Options, /) -> Model: ...
    def run(self, inputs: Mapping[str, ArrayLike], /) -> dict[str, NDArray[Any]]: ...
    def classify(self, pictures: list[_Picture], top: int, /) -> list[list[Prediction]]: ...
    def multilabel(
        self, pictures: list[_Picture], threshold: float, /
    ) -> list[list[Prediction]]: ...
    def regress(self, pictures: list[_Picture], /) -> list[list[Measurement]]: ...
    def embed(self, pictures: list[_Picture], /) -> list[NDArray[np.float32]]: ...
    def detect(
        self, pictures: list[_Picture], threshold: float | None, iou: float | None, top: int
    ) -> list[list[tuple[Any, ...]]]: ...
    def segment(
        self, pictures: list[_Picture], threshold: float | None, iou: float | None, top: int
    ) -> list[tuple[NDArray[np.int16], list[tuple[Any, ...]]]]: ...

class SimplifyOptions:
    shapes: list[str]
    opset: int
    outputs: list[str]
    unused_outputs: list[str]
    skip: list[str]
    fold_constants: bool
    largest_folded_bytes: int
    optimize: bool
    infer_shapes: bool
    mutable_initializers: bool
    external_data: bool
    data: list[str]
    test_shapes: list[str]
    recipe: Recipe | None
    sample_count: int
    threads: int
    def add_sample(self, arrays: Mapping[str, ArrayLike], /) -> None: ...

def parse_byte_size(text: str, /) -> int: ...

# These return the report as JSON and as text.
def simplify_file(
    model: _Path, output: _Path, options: SimplifyOptions, /
) -> tuple[str, bytes]: ...
def simplify_bytes(
    model: bytes, output: _Path, options: SimplifyOptions, /
) -> tuple[str, bytes]: ...

class AccuracyOptions:
    max_drop: float
    max_error: float | None
    meaning: Meaning
    recipe: Recipe | None
    def set_files(
        self, data: Sequence[_Path], test_data: Sequence[_Path], labels: Sequence[_Path], /
    ) -> None: ...
    def add_sample(self, arrays: Mapping[str, ArrayLike], /) -> None: ...

class PruneOptions:
    speedup: float
    measure: str
    curve_points: int
    accuracy: AccuracyOptions
    shapes: list[str]
    force: bool
    provider: str
    threads: int

def prune_file(model: _Path, output: _Path, options: PruneOptions, /) -> tuple[str, bytes]: ...

class QuantizeOptions:
    mode: str
    ranges: str
    percentile: float
    rounding: str
    reduce_range: bool
    keep_float: list[str]
    target: str
    accuracy: AccuracyOptions
    shapes: list[str]
    force: bool
    provider: str
    threads: int

def quantize_file(
    model: _Path, output: _Path, options: QuantizeOptions, /
) -> tuple[str, bytes]: ...
def list_inputs(paths: Sequence[_Path], /) -> list[bytes]: ...
def read_data(
    paths: Sequence[_Path],
    inputs: Sequence[tuple[str, ArrayLike, Sequence[int], Sequence[str]]],
    recipe: str | None,
    most: int,
) -> tuple[list[tuple[bytes, list[NDArray[Any]]]], list[bytes]]: ...

class OptimizeOptions:
    target: str
    skip: list[str]
    level: str
    fp16: bool
    keep_float: list[str]
    accuracy: AccuracyOptions
    shapes: list[str]
    force: bool
    provider: str
    threads: int

def optimize_file(
    model: _Path, output: _Path, options: OptimizeOptions, /
) -> tuple[str, bytes]: ...

class DeployOptions:
    opset: int
    shapes: list[str]
    accuracy: AccuracyOptions
    target: str
    runtime: Path
    precisions: list[str]
    speedup: float
    force: bool
    include_samples: bool
    providers: list[str]
    threads: int
    seconds: float

def is_onnx_file(path: _Path, /) -> bool: ...
def is_label_table(path: _Path, /) -> bool: ...
def check_deploy(folder: _Path, options: DeployOptions, /) -> None: ...
def deploy_file(source: _Path, folder: _Path, options: DeployOptions, /) -> tuple[str, bytes]: ...
def deploy_exported(
    source: _Path,
    file: _Path,
    export_json: str,
    seconds: float,
    folder: _Path,
    options: DeployOptions,
    /,
) -> tuple[str, bytes]: ...
