"""What `./dev demo` runs: deploy a model, then build and run its C++ example."""

import random
import shlex
import shutil
import subprocess
from pathlib import Path

import skimage.data
from PIL import Image

BUILD = Path(__file__).resolve().parent.parent / "build"
FOLDER = BUILD / "demo"
SAMPLES = Path(skimage.data.data_dir)
SCENES = ["astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg"]


def make_photos(folder: Path, count: int = 80) -> None:
    """Views cut from scikit-image's few photos stand in for a folder of your own."""
    folder.mkdir(parents=True, exist_ok=True)
    chance = random.Random(0)
    for number in range(count):
        scene = SAMPLES / SCENES[number % len(SCENES)]
        photo = Image.open(scene).convert("RGB")
        width, height = (int(side * chance.uniform(0.7, 1)) for side in photo.size)
        x, y = chance.randint(0, photo.width - width), chance.randint(0, photo.height - height)
        photo.crop((x, y, x + width, y + height)).save(folder / f"{scene.stem}-{number:02}.jpg")


def show(title: str, *commands: str) -> None:
    print(f"\n== {title}")
    for command in commands:
        print(f"$ {command}", flush=True)
        words = shlex.split(command)
        if words[0] == "ferry":
            words[0] = str(BUILD / "bin" / "ferry")
        output = subprocess.DEVNULL if words[0] == "cmake" else None
        subprocess.run(words, cwd=FOLDER, stdout=output, check=True)


def main() -> None:
    shutil.rmtree(FOLDER / "resnet18", ignore_errors=True)
    make_photos(FOLDER / "photos")
    shutil.copyfile(SAMPLES / "chelsea.png", FOLDER / "cat.png")

    show(
        "Export, simplify, quantize, check, time, and keep the best",
        "ferry deploy timm:resnet18.a1_in1k -o resnet18 --data photos",
    )
    show(
        "Build the C++ example, and run it",
        "cmake -S resnet18 -B resnet18/build",
        "cmake --build resnet18/build",
        "resnet18/build/example cat.png",
    )
    print(f"\nThe report is {(FOLDER / 'resnet18' / 'report.html').as_uri()}")
    print(f"The command is {BUILD / 'bin' / 'ferry'}")


if __name__ == "__main__":
    main()
