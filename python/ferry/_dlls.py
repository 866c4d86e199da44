"""On Windows the compiled module lies among ferry's DLLs, which it finds from its own place."""

import sys
from pathlib import Path

if sys.platform == "win32":
    sys.modules["ferry"].__path__.append(str(Path(__file__).parent / "_native" / "bin"))
