"""Hatchling's build hook, which puts the compiled parts in the wheel."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))

from wheel_layout import add_runtimes, install, lay_out, tag


class WheelHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("ferry has no editable install; in a checkout, use `./dev run python`")
        self._scratch = tempfile.TemporaryDirectory(prefix="ferry-wheel-")
        prefix, package = Path(self._scratch.name, "prefix"), Path(self._scratch.name, "ferry")
        if built := os.environ.get("FERRY_WHEEL_FROM"):
            tools = Path(os.environ["FERRY_ENVIRONMENT"])
            install(tools, Path(built), prefix)
            runtimes = [*map(Path, os.environ["FERRY_WHEEL_RUNTIMES"].split())]
        else:
            from source_build import install_from_source  # It needs py-rattler; ./dev does not.

            runtimes = [Path(self._scratch.name, "x86_64")]
            prefixes = {"release": prefix, "x86_64": runtimes[0]}
            tools = install_from_source(Path(self.root), Path(self._scratch.name), prefixes)
        lay_out(tools, prefix, package)
        add_runtimes(package, runtimes)
        build_data.update(pure_python=False, tag=tag(package))
        build_data["force_include"][str(package)] = "ferry"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
