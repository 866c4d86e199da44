"""Models of a few nodes, and images whose class is their colour, for the runtime's tests."""

import json

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image

COLOURS = ["red", "green", "blue"]
RECIPE = {"version": 1, "resize": {"rule": "stretch", "width": 8, "height": 8}, "labels": COLOURS}
NUMPY_TYPES = ["bool", "float16", "float32", "float64", "int8", "int16", "int32", "int64"]
NUMPY_TYPES += ["uint8", "uint16", "uint32", "uint64"]
ML_TYPES = ["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
ML_TYPES += ["int4", "uint4"]


def dtype_named(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def make(graph, recipe=None, **weights):
    """A model from ONNX's text syntax, as in "(float[2] x) => (float[2] y) { y = Neg(x) }"."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> graph {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    if recipe is not None:
        helper.set_model_props(model, {"ferry.recipe": json.dumps(recipe)})
    return model


def save(path, graph, recipe=None, **weights):
    onnx.save(make(graph, recipe, **weights), path)
    return path


def save_casts(path, name):
    """Takes `x` of this type and gives it as a float `wide`, and as itself again in `y`."""
    number = helper.np_dtype_to_tensor_dtype(dtype_named(name))
    text = onnx.TensorProto.DataType.Name(number).lower()
    return save(
        path,
        f"""({text}[n] x) => (float[n] wide, {text}[n] y) {{
            wide = Cast<to = 1>(x)
            y = Cast<to = {number}>(wide)
        }}""",
    )


def save_classifier(path, ending="y = Identity(logits)", shape="n,3,8,8", recipe=RECIPE):
    """Its logits are the means of red, green and blue."""
    return save(
        path,
        f"""(float[{shape}] x) => (float[{shape.split(",")[0]},3] y) {{
            means = GlobalAveragePool(x)
            logits = Flatten(means)
            {ending}
        }}""",
        recipe,
    )


def save_convolution(path, shape="n,8,h,w"):
    """A model that ferry's own kernels take."""
    weights = np.random.default_rng(0).standard_normal((16, 8, 3, 3), np.float32)
    return save(
        path,
        f"""(float[{shape}] x) => (float[?,16,?,?] y) {{
            [conv] c = Conv<pads = [1,1,1,1]>(x, w)
            [relu] r = Relu(c)
            [sine] y = Sin(r)
        }}""",
        w=weights,
    )


def save_image(path, colour, size=(12, 10), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path, **options)
    return path


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum()


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]
