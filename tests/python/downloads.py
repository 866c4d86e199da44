"""Other people's packages, which stay in build/downloads."""

import hashlib
import shutil
import subprocess
import sys

from stand_ins import BUILD


def kept(key, make):
    folder = BUILD / "downloads" / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    if not (folder / ".complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        (folder / ".complete").touch()
    return folder


def from_pip(*requirements):
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    return kept(
        " ".join(requirements),
        lambda to: subprocess.check_call([*command, *requirements, "-t", to]),
    )


def from_conda(*requirements):
    def make(folder):
        spec = folder / "environment.yml"
        spec.write_text(
            "channels: [conda-forge]\ndependencies:\n" + "".join(f"  - {x}\n" for x in requirements)
        )
        script = 'source scripts/environment.sh && make_environment "$0" "$1"'
        subprocess.check_call(["bash", "-c", script, folder / "prefix", spec], cwd=BUILD.parent)

    return kept(" ".join(requirements), make) / "prefix"


def software_vulkan():
    """The variables that give a process lavapipe, and nothing else of its environment."""
    prefix = from_conda("mesa-lavapipe", "libvulkan-loader")
    loader = prefix.parent / "loader" / "libvulkan.so.1"
    if not loader.exists():
        loader.parent.mkdir()
        loader.symlink_to(prefix / "lib" / loader.name)
    [driver] = prefix.glob("share/vulkan/icd.d/lvp_*.json")
    return {"VK_DRIVER_FILES": str(driver), "LD_LIBRARY_PATH": str(loader.parent)}
