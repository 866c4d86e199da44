"""Installs a conda environment file with py-rattler, for machines that have no conda."""

import asyncio
import os
import sys
from pathlib import Path

import yaml
from rattler import Platform, VirtualPackage, VirtualPackageOverrides, install, solve


async def make_environment(channels: list[str], specs: list[str], prefix: Path) -> None:
    # As in conda, CONDA_SUBDIR and CONDA_OVERRIDE_GLIBC ask for another machine's packages.
    platform = Platform(os.environ.get("CONDA_SUBDIR") or str(Platform.current()))
    records = await solve(
        channels,
        specs,
        platforms=[platform, Platform("noarch")],
        virtual_packages=VirtualPackage.detect(VirtualPackageOverrides.from_env()),
    )
    await install(records, prefix, platform=platform, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    spec = yaml.safe_load(Path(sys.argv[1]).read_text())
    asyncio.run(make_environment(spec["channels"], spec["dependencies"], Path(sys.argv[2])))
