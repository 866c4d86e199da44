"""The kinds of ferry.Error, as in src/base/error.h."""

import errno
import importlib
import os
import re
import shlex
import sys
from typing import Any, NoReturn

from ferry._core import Error


class FailedError(Error):
    """The input was sound, but the export or its check failed. The command exits with 1."""

    _kind = "failed"


class NoResourcesError(Error):
    """The disk or the memory is full."""

    _kind = "no_resources"


def refuse(message: str) -> NoReturn:
    raise Error(message)


def fail(message: str) -> NoReturn:
    raise FailedError(message)


def lack_of_resources(error: BaseException) -> str | None:
    """What to say if the disk or the memory is full, which is no fault of the model's."""
    text = str(error)
    if isinstance(error, MemoryError) or "can't allocate memory" in text:
        return "there is not enough memory"
    for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        if (reason := os.strerror(number)) in text:
            return f"a temporary file cannot be written: {reason}; make room, or set TMPDIR"
    return None


def raise_if_ours(error: Exception) -> None:
    """Lets through what is no fault of the model's, and so must not be put down to it."""
    if getattr(error, "_kind", None) in ("no_resources", "internal"):
        raise error
    if lack := lack_of_resources(error):
        raise NoResourcesError(lack) from error


def summary(error: BaseException) -> str:
    """Another library's exception, on one line."""
    lines = [line for line in re.sub(r"\x1b\[[\d;]*m", "", str(error)).splitlines() if line.strip()]
    # TorchScript puts the message after a traceback of its own.
    line = lines[-1 if "TorchScript interpreter" in lines[0] else 0] if lines else ""
    if len(line) > 400:
        line = line[:400] + "..."
    return f"{type(error).__name__}: {line.strip().rstrip('.')}".removesuffix(": ")


def require(module: str) -> Any:
    """Imports a library that ferry does not install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        missing = isinstance(error, ModuleNotFoundError) and error.name in (package, module)
        state = "is not installed" if missing else f"does not load ({summary(error)})"
        refuse(
            f"this export needs {package}, which {state}; "
            f"run: {shlex.quote(sys.executable)} -m pip install {package}"
        )
