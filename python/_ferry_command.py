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
    if sys.platform == "win32":
        # There is no exec. Ctrl-C reaches the program too, which is waited for.
        import subprocess

        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)
        status = subprocess.call([f"{program}.exe", *sys.argv[1:]])
        sys.exit(status - (status >> 31 << 32))  # Python takes it as a signed number.
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [str(program), *sys.argv[1:]])
