"""ONNX's own tests of its operators, on the native backend."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

import ferry

NATIVE = {"backend": "native"}
NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
# ONNX's reference aligns the corners of an output of fractional size. PyTorch and ONNX Runtime
# align those of the real one, so these are held to ONNX Runtime.
DISPUTED = [f"test_resize_downsample_scales_{mode}_align_corners" for mode in ("cubic", "linear")]


def tensors(folder, kind, infos):
    return {
        info.name: numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{index}.pb"))
        for index, info in enumerate(infos)
    }


def expected_of(case, inputs):
    if case.name in DISPUTED:
        return {"Y": onnxruntime.InferenceSession(case / "model.onnx").run(None, inputs)[0]}
    return tensors(case / "test_data_set_0", "output", onnx.load(case / "model.onnx").graph.output)


def outcome_of(case):
    graph = onnx.load(case / "model.onnx").graph
    if not all(
        each.type.tensor_type.elem_type not in (0, onnx.TensorProto.STRING)
        for each in (*graph.input, *graph.output)
    ):
        return "not tensors of numbers"
    try:
        model = ferry.Model(case / "model.onnx", provider_options=NATIVE)
    except ferry.Error as error:
        return "refused" if "cannot run without ONNX Runtime" in str(error) else f"wrong: {error}"
    try:
        inputs = tensors(case / "test_data_set_0", "input", graph.input)
        outputs = model.run(inputs)
        for name, wanted in expected_of(case, inputs).items():
            # ONNX's own tolerance, but for the absolute part: its 1e-7 is below float32's rounding.
            np.testing.assert_allclose(outputs[name], wanted, rtol=1e-3, atol=1e-6, strict=True)
    except (ferry.Error, AssertionError) as error:
        return f"wrong: {' '.join(str(error).split())[:200]}"
    return "passed"
