"""onnxsim's `simplify`, for scripts that change only their import."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from ferry import _core, _simplify
from ferry._arguments import Shapes
from ferry._images import FilePath

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["simplify"]


def simplify(
    model: FilePath | ModelProto,
    check_n: int = 0,
    perform_optimization: bool = True,
    skip_fuse_bn: bool = False,
    overwrite_input_shapes: Shapes | None = None,
    test_input_shapes: Shapes | None = None,
    skipped_optimizers: Sequence[str] | None = None,
    skip_constant_folding: bool = False,
    skip_shape_inference: bool = False,
    input_data: Mapping[str, ArrayLike] | None = None,
    dynamic_input_shape: bool = False,
    custom_lib: str | None = None,
    include_subgraph: bool = False,
    unused_output: Sequence[str] | None = None,
    tensor_size_threshold: str = "1.5GB",
    mutable_initializer: bool = False,
    *,
    input_shapes: Shapes | None = None,
    target_opset_version: int | None = None,
) -> tuple[ModelProto, bool]:
    """Returns the simplified model and `ok`. ferry leaves out any rewrite that fails its check.

    A model that cannot be checked is simplified with a warning; if `check_n` asked for a check,
    `ok` is then False.
    `include_subgraph` asks for what ferry always does, and `custom_lib` is not loaded.
    """
    if input_shapes and dynamic_input_shape:
        test_input_shapes = test_input_shapes or input_shapes
    elif input_shapes:
        overwrite_input_shapes = overwrite_input_shapes or input_shapes
    report = _simplify.simplify(
        model,
        shapes=overwrite_input_shapes,
        opset=target_opset_version,
        unused_outputs=unused_output or (),
        skip=[*(skipped_optimizers or ()), *(["fuse_batch_norm"] if skip_fuse_bn else [])],
        fold_constants=not skip_constant_folding,
        largest_folded_bytes=_core.parse_byte_size(tensor_size_threshold),
        optimize=perform_optimization,
        infer_shapes=not skip_shape_inference,
        mutable_initializers=mutable_initializer,
        data=input_data or (),
        test_shapes=test_input_shapes,
        sample_count=check_n,
    )
    messages = [*report.warnings]
    messages += [f"left out {fault['rule']}: {fault['reason']}" for fault in report.left_out]
    if not report.checked:
        messages.append(f"the result is unchecked: {report.check['reason']}")
    for message in messages:
        warnings.warn(message, stacklevel=2)
    assert report.model is not None
    return report.model, report.checked or not check_n
