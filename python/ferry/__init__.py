"""Takes a PyTorch model to fast, checked C++ inference."""

from ferry._core import Error, __version__
from ferry._export import ExportReport, export
from ferry._model import Model, Prediction, TensorInfo
from ferry._pictures import preprocess, read_image
from ferry._register import register
from ferry._simplify import SimplifyReport, simplify

__all__ = [
    "Error",
    "ExportReport",
    "Model",
    "Prediction",
    "SimplifyReport",
    "TensorInfo",
    "__version__",
    "export",
    "preprocess",
    "read_image",
    "register",
    "simplify",
]
