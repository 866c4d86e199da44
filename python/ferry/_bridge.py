"""The child's end of src/bridge/python.cpp: requests and replies, each a line of JSON."""

import contextlib
import dataclasses
import faulthandler
import json
import os
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, BinaryIO, NoReturn

from ferry._core import Error
from ferry._export import run
from ferry._export.errors import lack_of_resources
from ferry._export.request import Request
from ferry._ncnn_runner import Runner

CHANNEL = 3


def _export(arguments: dict[str, Any], verbose: bool) -> dict[str, Any]:
    report = run(Request(**arguments, verbose=verbose, shows_steps=sys.stderr.isatty()))
    # JSON has no way to hold the bytes of a file name that is not UTF-8.
    fields = _convert_strings(
        dataclasses.asdict(report), lambda text: _bytes(text).decode(errors="replace")
    )
    return {"text": str(report), "json": json.dumps(fields), "warnings": report.warnings}


_ncnn = Runner()

TASKS: dict[str, Callable[[dict[str, Any], bool], Any]] = {
    "export": _export,
    "ncnn import": lambda _, __: _ncnn.import_ncnn(),
    "ncnn search for a GPU": lambda _, __: _ncnn.use_vulkan(),
    "ncnn loading": lambda arguments, _: _ncnn.load(**arguments),
    "ncnn input": lambda arguments, _: _ncnn.feed(**arguments),
    "ncnn run": lambda arguments, _: _ncnn.extract(**arguments),
}


def _open_channel() -> tuple[BinaryIO, BinaryIO]:
    """To read and to write, as src/os/process.h passes them."""
    if sys.platform == "win32":
        import msvcrt

        ends = [msvcrt.open_osfhandle(int(n), 0) for n in os.environ.pop("FERRY_CHANNEL").split()]
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    else:
        ends = [CHANNEL, os.dup(CHANNEL)]
    for end in ends:
        os.set_inheritable(end, False)
    return os.fdopen(ends[0], "rb"), os.fdopen(ends[1], "wb")


def main() -> NoReturn:
    incoming, outgoing = _open_channel()
    signal.signal(signal.SIGTERM, _stop)
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
        while True:
            line = requests.get()
            request = _convert_strings(json.loads(line), lambda s: os.fsdecode(s.encode("latin-1")))
            reply = _convert_strings(_answer(**request), lambda s: _bytes(s).decode("latin-1"))
            sys.stdout.flush()
            sys.stderr.flush()
            outgoing.write(json.dumps(reply).encode() + b"\n")
            outgoing.flush()
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    # A clean PyTorch shutdown costs a second, and threads that user code left could block it.
    os._exit(0)


def _answer(task: str, arguments: dict[str, Any], verbose: bool) -> dict[str, Any]:
    if verbose:
        faulthandler.enable()
    try:
        return {"result": TASKS[task](arguments, verbose)}
    except Exception as error:
        if verbose:
            traceback.print_exc()
        return _describe(error, verbose)


def _describe(error: Exception, verbose: bool) -> dict[str, str]:
    """The message, and the kind of ferry::Error."""
    if isinstance(error, Error):
        return {"error": str(error), "kind": getattr(error, "_kind", "bad_input")}
    if lack := lack_of_resources(error):
        return {"error": lack, "kind": "no_resources"}
    advice = "" if verbose else "; -v shows where"
    message = f"internal error in ferry: {type(error).__name__}: {error}{advice}"
    return {"error": message, "kind": "internal"}


def _stop(*_: object) -> NoReturn:
    """Unwinds the stack as Ctrl-C does, which removes temporary files."""
    signal.signal(signal.SIGTERM, lambda *_: None)  # Both the parent and `_listen` send one.
    raise KeyboardInterrupt


def _listen(channel: BinaryIO, requests: queue.SimpleQueue[bytes]) -> None:
    """Stops with the parent: a command that was killed must not have its output written later."""
    with contextlib.suppress(OSError):
        for line in channel:
            requests.put(line)
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGTERM)  # There, os.kill() would run no handler,
        requests.put(b"")  # and no signal ends a wait.
    else:
        os.kill(os.getpid(), signal.SIGTERM)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _convert_strings(value: Any, convert: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _convert_strings(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_strings(item, convert) for item in value]
    return convert(value) if isinstance(value, str) else value
