"""Every ONNX operator test that ONNX Runtime passes must still pass after simplify."""

import ctypes
import zlib
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper, numpy_helper

from conformance import assert_same, open_session, simplified

SUITE = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
SHARDS = 8


def read_value(path, declared):
    """A TensorProto as it is, and a sequence or an optional as NumPy has it."""
    if declared.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if declared.type.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return onnx.load_tensor(path)


def read_values(folder, prefix, declared):
    return {
        each.name: read_value(folder / "test_data_set_0" / f"{prefix}_{i}.pb", each)
        for i, each in enumerate(declared)
    }


def is_exotic(value):
    """Whether NumPy lacks its type, so that it reaches ONNX Runtime only as bytes."""
    return (
        isinstance(value, onnx.TensorProto)
        and helper.tensor_dtype_to_np_dtype(value.data_type).isbuiltin == 2
    )


def plain(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def packed(tensor):
    return numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data


def to_ort_value(tensor):
    value = ort.OrtValue.ortvalue_from_shape_and_type(list(tensor.dims), tensor.data_type)
    ctypes.memmove(value.data_ptr(), packed(tensor), len(packed(tensor)))
    return value


def assert_passes(model, inputs, outputs):
    session = open_session(model)
    inputs = {each.name: inputs[each.name] for each in model.graph.input}
    if not any(map(is_exotic, [*inputs.values(), *outputs.values()])):
        results = session.run(None, {name: plain(value) for name, value in inputs.items()})
        assert_same(results, [plain(value) for value in outputs.values()])
        return
    results = session.run_with_ort_values(None, {n: to_ort_value(t) for n, t in inputs.items()})
    for result, expected in zip(results, outputs.values(), strict=True):
        assert (result.element_type(), result.shape()) == (expected.data_type, list(expected.dims))
        contents = ctypes.string_at(result.data_ptr(), len(packed(expected)))
        actual = helper.make_tensor("", expected.data_type, expected.dims, contents, raw=True)
        assert_same(plain(actual).astype(np.float64), plain(expected).astype(np.float64))


def with_constants(model, inputs, first):
    """The model with its tensor inputs, from the `first` on, as initializers."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    result.ir_version = max(model.ir_version, 4)
    for each in result.graph.input[first:]:
        if isinstance(inputs[each.name], onnx.TensorProto):
            result.graph.initializer.append(inputs[each.name])
            result.graph.initializer[-1].name = each.name
            result.graph.input.remove(each)
    return result


@pytest.mark.parametrize(
    "shard", [0, *(pytest.param(shard, marks=pytest.mark.full) for shard in range(1, SHARDS))]
)
def test_operator_tests_still_pass(shard, tmp_path):
    folders = [f for f in sorted(SUITE.iterdir()) if zlib.crc32(f.name.encode()) % SHARDS == shard]
    tried, faults = 0, []
    for folder in folders:
        model = onnx.load(folder / "model.onnx")
        inputs = read_values(folder, "input", model.graph.input)
        outputs = read_values(folder, "output", model.graph.output)
        variants = {"as it is": model, "with constants": with_constants(model, inputs, 0)}
        if len(inputs) > 1:  # The form in which rules meet most operators.
            variants["with all but one constant"] = with_constants(model, inputs, 1)
        for title, variant in variants.items():
            try:
                assert_passes(variant, inputs, outputs)
            except Exception:
                break  # ONNX Runtime does not pass it in the first place.
            tried += variant is model
            try:
                assert_passes(simplified(variant, tmp_path)[0], inputs, outputs)
            except Exception as error:
                faults.append(f"{folder.name}, {title}: {str(error).strip()[:400]}")
    assert not faults, "\n".join(faults)
    assert tried > 0.8 * len(folders) > 100
