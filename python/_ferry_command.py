"""The wheel's `ferry` command. It is outside the package so that starting it imports no NumPy."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    program = Path(__file__).parent / "ferry" / "_native" / "bin" / "ferry"
    if not os.environ.get("FERRY_PYTHON"):
        os.environ["FERRY_PYTHON"] = sys.executable
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [str(program), *sys.argv[1:]])
