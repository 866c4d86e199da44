"""Follows the Dockerfile without Docker: each stage gets a folder in place of its root."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from string import Template

ROOT = Path(__file__).parents[2]
IMAGE_PATH = re.compile(r"(?<![\w/.])/(?=(opt|src|cache|work)\b)")


def stages():
    """By name: the base, and the instructions as pairs."""
    found = {}
    for line in (ROOT / "Dockerfile").read_text().replace("\\\n", "").splitlines():
        verb, _, rest = line.partition(" ")
        if verb == "FROM":
            base, _, name = rest.split()
            found[name] = (base, steps := [])
        elif verb and verb != "#":
            steps.append((verb, rest))
    return found


def copy_checkout(target):
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(command, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)


def build(name, root, built):
    """`built` has the roots of the stages that this one copies from. Gives the image's settings."""
    base, steps = stages()[name]
    image = {"ENV": {"PATH": "/usr/bin:/bin"}, "ARG": {}, "WORKDIR": root, "USER": "root"}
    if base in stages():
        image = build(base, root, built)
    root.mkdir(parents=True, exist_ok=True)

    def inside(text, folder=root):
        return IMAGE_PATH.sub(f"{folder}/", text)

    for verb, rest in steps:
        words = shlex.split(rest)
        if verb == "RUN":
            env = os.environ | image["ARG"]
            subprocess.run(inside(rest), shell=True, cwd=image["WORKDIR"], env=env, check=True)
        elif verb == "COPY" and words[0] == ".":
            copy_checkout(Path(inside(words[1])))
        elif verb == "COPY":
            target = Path(inside(words[2]))
            target.parent.mkdir(exist_ok=True)
            target.symlink_to(inside(words[1], built[words[0].removeprefix("--from=")]))
        elif verb in ("ENV", "ARG"):
            for key, _, value in (word.partition("=") for word in words):
                image[verb][key] = Template(inside(value)).substitute(image["ENV"])
        elif verb == "WORKDIR":
            image[verb] = Path(inside(rest))
            image[verb].mkdir(exist_ok=True)
        else:
            assert verb in ("USER", "ENTRYPOINT", "CMD")
            image[verb] = rest if verb == "USER" else json.loads(rest)
    return image
