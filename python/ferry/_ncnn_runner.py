"""Runs a model in real ncnn, as the child process of src/targets/ncnn/check/process.cpp."""

import contextlib
import ctypes
import importlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ferry._core import Error
from ferry._export.errors import FailedError

_FLOAT16_TAG = (0x01306B47).to_bytes(4, "little")
_AS_STORED = 1

_address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@contextlib.contextmanager
def _complaints() -> Iterator[Callable[[], str]]:
    """Captures ncnn's stderr, the only place where it explains a failure."""
    with tempfile.TemporaryFile() as log:

        def first_line() -> str:
            log.seek(0)
            return log.readline().decode(errors="replace").strip() or "it gives no reason"

        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield first_line
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


class Runner:
    def __init__(self) -> None:
        self._ncnn: Any = None
        self._net: Any = None
        self._extractor: Any = None
        self._uses_vulkan = False

    def import_ncnn(self) -> str:
        """Why it cannot be done, or ""."""
        try:
            self._ncnn = importlib.import_module("ncnn")
        except ImportError as error:
            return f"{sys.executable} cannot import ncnn ({error}); `pip install ncnn` adds it"
        return ""

    def use_vulkan(self) -> str:
        """Returns the GPU's name."""
        with _complaints() as complaint:
            if not hasattr(self._ncnn, "get_gpu_count") or self._ncnn.get_gpu_count() == 0:
                raise FailedError(
                    f"ncnn finds no Vulkan device ({complaint()}); install Vulkan's loader and "
                    "a driver, for which lavapipe will do, or leave out --vulkan"
                )
        self._uses_vulkan = True
        return str(self._ncnn.get_gpu_info(self._ncnn.get_default_gpu_index()).device_name())

    def load(self, param: str, weights: str, threads: int) -> bool:
        """Returns whether any weights are stored as float16."""
        self._extractor = None  # Its blobs are in the old net's memory.
        self._net = net = self._ncnn.Net()
        net.opt.use_bf16_storage = False
        net.opt.use_vulkan_compute = self._uses_vulkan
        if not self._uses_vulkan:
            # The same arithmetic on every CPU: on ARM, ncnn would compute in 16 bits.
            net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = False
        net.opt.num_threads = threads or net.opt.num_threads
        with _complaints() as complaint:
            if net.load_param(param if os.name == "nt" else os.fsencode(param)) != 0:
                is_whole = Path(param).read_bytes().endswith(b"\n")
                hint = "" if is_whole else "; it ends within a line, so it may be cut off"
                raise Error(f"{param}: ncnn cannot load it: {complaint()}{hint}")
            return self._load_weights(param, weights, complaint)

    def _load_weights(self, param: str, weights: str, complaint: Callable[[], str]) -> bool:
        # ncnn ignores bytes that are left over, and some that are missing, so we count its reads.
        size = Path(weights).stat().st_size
        wanted = 0
        has_float16 = False

        def read(_: object, capsule: object, count: int) -> int:
            nonlocal wanted, has_float16
            wanted += count
            chunk = file.read(count) if wanted <= size else b""
            has_float16 |= chunk == _FLOAT16_TAG
            if chunk:
                ctypes.memmove(_address_in(capsule, None), chunk, len(chunk))
            return len(chunk)

        with Path(weights).open("rb") as file:
            status = self._net.load_model(
                type("Reader", (self._ncnn.DataReader,), {"read": read})()
            )
        if wanted > size:
            raise Error(
                f"{weights} has {size} bytes, but {param} needs more; "
                "it is cut off, or belongs to another model"
            )
        if status != 0:
            raise Error(f"{weights}: ncnn cannot load it for {param}: {complaint()}")
        if wanted < size:
            raise Error(
                f"{weights} has {size} bytes, but {param} uses only {wanted}; "
                "they belong to different models, or the .param is cut off"
            )
        return has_float16

    def feed(self, blobs: list[str], file: str, keeps_blobs: bool, halved: list[str]) -> None:
        """The blobs in `halved`, in topological order, are rounded to float16."""
        self._extractor = self._net.create_extractor()
        self._extractor.set_light_mode(not keeps_blobs)
        with np.load(file) as arrays:
            for number, blob in enumerate(blobs):
                array = arrays[str(number)]
                # A layer that works in place needs a Mat that owns its elements.
                self._extractor.input(os.fsencode(blob), self._ncnn.Mat(array).clone())
        for name in map(os.fsencode, halved):
            status, stored = self._extractor.extract(name, _AS_STORED)
            if status == 0 and stored.elemsize == 4 * stored.elempack:  # Not int8.
                with np.errstate(over="ignore"):
                    rounded = np.array(self._extractor.extract(name)[1]).astype(np.float16)
                array = rounded.astype(np.float32)
                self._extractor.input(name, self._ncnn.Mat(array).clone())

    def extract(self, blobs: list[str], file: str) -> None:
        arrays = []
        with _complaints() as complaint:
            for blob in blobs:
                status, mat = self._extractor.extract(os.fsencode(blob))
                if status != 0 or mat.empty():
                    raise FailedError(
                        f'ncnn cannot compute "{blob}" (status {status}): {complaint()}'
                    )
                arrays.append(np.array(mat))
        np.savez(file, *arrays)
