"""Installs a conda environment file with py-rattler, for machines that have no conda."""

import asyncio
import sys
from pathlib import Path

import yaml
from rattler import VirtualPackage, install, solve


async def make_environment(spec_file: Path, prefix: Path) -> None:
    spec = yaml.safe_load(spec_file.read_text())
    records = await solve(
        spec["channels"], spec["dependencies"], virtual_packages=VirtualPackage.detect()
    )
    await install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(make_environment(Path(sys.argv[1]), Path(sys.argv[2])))
