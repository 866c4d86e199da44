"""Installs a conda environment file with py-rattler, for machines that have no conda."""

import asyncio
import os
import sys
from pathlib import Path

import yaml
from rattler import Platform, VirtualPackage, VirtualPackageOverrides, install, solve


async def make_environment(spec_file: Path, prefix: Path) -> None:
    spec = yaml.safe_load(spec_file.read_text())
    # As in conda, CONDA_SUBDIR and CONDA_OVERRIDE_GLIBC ask for another machine's packages.
    platform = Platform(os.environ.get("CONDA_SUBDIR") or str(Platform.current()))
    records = await solve(
        spec["channels"],
        spec["dependencies"],
        platforms=[platform, Platform("noarch")],
        virtual_packages=VirtualPackage.detect(VirtualPackageOverrides.from_env()),
    )
    await install(records, prefix, platform=platform, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(make_environment(Path(sys.argv[1]), Path(sys.argv[2])))
