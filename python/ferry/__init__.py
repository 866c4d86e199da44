"""Takes a PyTorch model to fast, checked C++ inference."""

from ferry import _dlls  # noqa: F401
from ferry._core import Error, __version__
from ferry._declared import (
    BundleReport,
    ConvertReport,
    InspectReport,
    OptimizeReport,
    PruneReport,
    QuantizeReport,
)
from ferry._deploy import DeployReport, deploy
from ferry._export import ExportReport, export
from ferry._found import Detection, Segment, Segmentation
from ferry._images import WithAlpha, preprocess, read_image
from ferry._model import Measurement, Model, Placement, Prediction, TensorInfo
from ferry._register import register
from ferry._report import DeclinedError
from ferry._simplify import SimplifyReport, simplify
from ferry._steps import VerifyReport, bundle, convert, inspect, optimize, prune, quantize, verify

__all__ = [
    "BundleReport",
    "ConvertReport",
    "DeclinedError",
    "DeployReport",
    "Detection",
    "Error",
    "ExportReport",
    "InspectReport",
    "Measurement",
    "Model",
    "OptimizeReport",
    "Placement",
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
    "export",
    "inspect",
    "optimize",
    "preprocess",
    "prune",
    "quantize",
    "read_image",
    "register",
    "simplify",
    "verify",
]
