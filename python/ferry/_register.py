"""ferry's CPU kernels inside the user's own onnxruntime."""

import threading
from types import ModuleType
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
        if _core.PLUGIN_NAME not in onnxruntime.get_available_providers():
            _teach_name(onnxruntime, devices())
        return devices()


def _teach_name(onnxruntime: ModuleType, devices: list[Any]) -> None:
    """Early releases take a plugin only by its devices, and fall back to the CPU given its name.

    They will not change any more, so their one method that opens a session is safe to wrap.
    """
    create = onnxruntime.InferenceSession._create_inference_session
    if hasattr(create, "knows_ferry"):
        return

    def create_by_devices(session: Any, providers: Any, options: Any, *rest: Any) -> Any:
        entries = [(each, {}) if isinstance(each, str) else each for each in providers or ()]
        names = [entry[0] for entry in entries]
        if names not in ([_core.PLUGIN_NAME], [_core.PLUGIN_NAME, "CPUExecutionProvider"]):
            return create(session, providers, options, *rest)
        settings = options[0] if options else entries[0][1]
        session._sess_options = session._sess_options or onnxruntime.SessionOptions()
        if not session._sess_options.has_providers():
            session._sess_options.add_provider_for_devices(
                devices, {str(key): str(value) for key, value in settings.items()}
            )
        return create(session, None, None, *rest)

    vars(create_by_devices)["knows_ferry"] = True
    onnxruntime.InferenceSession._create_inference_session = create_by_devices
