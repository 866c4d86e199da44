"""ferry's CPU kernels inside the user's own onnxruntime."""

import threading
from typing import Any

from ferry import _core

_lock = threading.Lock()


def register() -> list[Any]:
    """Makes "FerryCpuExecutionProvider" a provider of the installed onnxruntime.

    It may be called more than once. It returns the provider's devices, which
    `SessionOptions.add_provider_for_devices` takes.
    """
    try:
        import onnxruntime
    except ImportError as error:
        raise _core.Error(f"onnxruntime cannot be imported ({error}); install it") from error
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 24):
        raise _core.Error(
            f"onnxruntime is {onnxruntime.__version__}, expected 1.24 or later; upgrade it"
        )

    def devices() -> list[Any]:
        return [each for each in onnxruntime.get_ep_devices() if each.ep_name == _core.PLUGIN_NAME]

    with _lock:
        if not devices():
            path = _core.plugin_path()
            try:
                onnxruntime.register_execution_provider_library(_core.PLUGIN_NAME, str(path))
            except Exception as error:
                raise _core.Error(f"{path}: onnxruntime cannot load it: {error}") from error
        return devices()
