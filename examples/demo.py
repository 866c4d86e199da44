"""What `./dev demo` runs: export a model, classify some photos, and time it."""

import shlex
import shutil
import subprocess
from pathlib import Path

import skimage.data

BUILD = Path(__file__).resolve().parent.parent / "build"
FOLDER = BUILD / "demo"
PHOTOS = {"chelsea.png": "cat.png", "coffee.png": "coffee.png", "motorcycle_left.png": "bike.png"}


def ferry(title: str, command: str) -> None:
    print(f"\n== {title}\n$ ferry {command}", flush=True)
    subprocess.run([BUILD / "bin" / "ferry", *shlex.split(command)], cwd=FOLDER, check=True)


def main() -> None:
    (FOLDER / "photos").mkdir(parents=True, exist_ok=True)
    for source, name in PHOTOS.items():
        shutil.copyfile(Path(skimage.data.data_dir) / source, FOLDER / "photos" / name)

    ferry("Export, with the recipe and labels", "export timm:resnet18.a1_in1k -o resnet18.onnx")
    ferry("Classify photos from C++", "run resnet18.onnx photos --top 2")
    ferry("Time ferry's kernels against ONNX Runtime alone (cpu)", "bench resnet18.onnx")
    print(f"\nThe model and the photos are in {FOLDER}; the command is {BUILD / 'bin' / 'ferry'}.")


if __name__ == "__main__":
    main()
