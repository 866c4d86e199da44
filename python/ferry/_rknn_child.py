"""Drives Rockchip's toolkit, as the child process of src/targets/rknn/toolkit.cpp.

It runs in the toolkit's own Python, so it imports nothing of ferry's.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

CHANNEL = 3
INSTALL = (
    "Install it in a Python 3.11 or 3.12 of its own, since its pins clash with ferry's: "
    "python3.11 -m venv rknn && rknn/bin/pip install rknn-toolkit2 'setuptools<81', "
    "and set FERRY_RKNN_PYTHON to rknn/bin/python"
)


class RefusedError(Exception):
    pass


def _flush() -> None:
    sys.stdout.flush()
    ctypes.CDLL(None).fflush(None)


@contextlib.contextmanager
def _logged(verbose: bool) -> Iterator[None]:
    """The toolkit prints hundreds of lines, and says some things only there."""
    stderr = os.dup(2)
    with Path("log").open("wb") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    try:
        yield
    finally:
        _flush()
        os.dup2(stderr, 2)
        os.close(stderr)
        if verbose:
            sys.stderr.buffer.write(Path("log").read_bytes())
            sys.stderr.flush()


def _reason(error: Exception) -> str:
    """The toolkit raises a whole traceback as its message."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    return " ".join(re.split(r"^[\w.]*(?:Error|Exception): ", text, flags=re.M)[-1].split())


def _require(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"it ends with {status}; -v shows its log")


class Toolkit:
    def __init__(self, soc: str) -> None:
        self._soc = soc
        self._rknn: Any = None

    def start(self) -> None:
        try:
            self._rknn = importlib.import_module("rknn.api").RKNN()
        except Exception as error:
            raise RefusedError(
                f"{sys.executable} cannot start Rockchip's rknn-toolkit2 ({_reason(error)}). "
                + INSTALL
            ) from None
        try:
            _require(self._rknn.config(target_platform=self._soc))
        except Exception as error:
            raise RefusedError(
                f"Rockchip's toolkit refuses the chip: {_reason(error)} "
                "Give --soc as in rk3588, rk3576 or rk3566"
            ) from None

    def build(self) -> None:
        is_int8 = Path("samples.txt").stat().st_size > 0
        _require(self._rknn.load_onnx(model="model.onnx"))
        _require(self._rknn.build(is_int8, "samples.txt" if is_int8 else None))
        _flush()
        # Such a node runs in the simulator, and on the board only with the user's own kernel.
        lacking = re.findall(
            r"No lowering found for: .*, node type = (\w+)", Path("log").read_text(errors="replace")
        )
        if lacking:
            listed = ", ".join(f"{count} {op}" for op, count in Counter(lacking).items())
            raise RuntimeError(f"neither the NPU nor its runtime has an operator for {listed}")
        _require(self._rknn.export_rknn("model.rknn"))
        _require(self._rknn.init_runtime())

    def simulate(self) -> None:
        import numpy as np

        with np.load("inputs.npz") as arrays:
            inputs = [arrays[str(number)] for number in range(len(arrays))]
        np.savez("outputs.npz", *self._rknn.inference(inputs, data_format=["nchw"] * len(inputs)))


def _reply(task: Callable[[], None], verbose: bool) -> None:
    reply = {}
    try:
        with _logged(verbose):
            task()
    except RefusedError as error:
        reply["refusal"] = str(error)
    except Exception as error:
        reply["failure"] = f"Rockchip's toolkit cannot {task.__name__} it: {_reason(error)}"
    os.write(CHANNEL, json.dumps(reply, ensure_ascii=False).encode(errors="replace") + b"\n")


def main(folder: str, soc: str, voice: str) -> None:
    # This package's modules would hide others of their names.
    sys.path[:] = [
        os.path.realpath(each)
        for each in sys.path
        if Path(each).resolve() != Path(__file__).resolve().parent
    ]
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    os.chdir(folder)  # The toolkit leaves files where it runs.
    toolkit = Toolkit(soc)
    _reply(toolkit.start, voice == "verbose")
    for line in os.fdopen(os.dup(CHANNEL)):
        _reply(getattr(toolkit, line.strip()), voice == "verbose")


if __name__ == "__main__":
    main(*sys.argv[1:])
