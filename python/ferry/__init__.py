"""Takes a PyTorch model to fast, checked C++ inference."""

from ferry import _dlls  # noqa: F401
from ferry._core import DeviceTensor, Error, __version__
from ferry._declared import (
    BundleReport,
    ConvertReport,
    EvaluateReport,
    InspectReport,
    OptimizeReport,
    PruneReport,
    QuantizeReport,
)
from ferry._deploy import DeployReport, deploy
from ferry._export import ExportReport, export
from ferry._found import Detection, OrientedDetection, Pose, Segment, Segmentation
from ferry._images import Frame, WithAlpha, preprocess, read_image
from ferry._model import Measurement, Model, Placement, Prediction, TensorInfo
from ferry._register import register
from ferry._report import DeclinedError
from ferry._simplify import SimplifyReport, simplify
from ferry._steps import (
    VerifyReport,
    bundle,
    convert,
    evaluate,
    inspect,
    optimize,
    prune,
    quantize,
    verify,
)
from ferry._texts import tokenize

__all__ = [
    "BundleReport",
    "ConvertReport",
    "DeclinedError",
    "DeployReport",
    "Detection",
    "DeviceTensor",
    "Error",
    "EvaluateReport",
    "ExportReport",
    "Frame",
    "InspectReport",
    "Measurement",
    "Model",
    "OptimizeReport",
    "OrientedDetection",
    "Placement",
    "Pose",
    "Prediction",
    "PruneReport",
    "QuantizeReport",
    "Segment",
    "Segmentation",
    "SimplifyReport",
    "TensorInfo",
    "VerifyReport",
    "WithAlpha",
    "__version__",
    "bundle",
    "convert",
    "deploy",
    "evaluate",
    "export",
    "inspect",
    "optimize",
    "preprocess",
    "prune",
    "quantize",
    "read_image",
    "register",
    "simplify",
    "tokenize",
    "verify",
]
