"""A bare `.squeeze()` drops the batch axis at a batch of 1, which the layers after it may need."""

from typing import Any

import torch


class KeptBatch(torch.overrides.TorchFunctionMode):
    """Makes it drop only the axes that are 1 in the trace, where no dynamic axis is."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in (torch.squeeze, torch.Tensor.squeeze) or len(args) != 1 or kwargs:
            return func(*args, **(kwargs or {}))
        tensor = args[0]
        trace = torch._C._get_tracing_state()
        torch._C._set_tracing_state(None)
        try:
            with torch._C.DisableTorchFunction():
                sizes = list(tensor.shape)
        finally:
            torch._C._set_tracing_state(trace)
        for axis in reversed(range(len(sizes))):
            if sizes[axis] == 1:
                tensor = tensor.squeeze(axis)
        return tensor
