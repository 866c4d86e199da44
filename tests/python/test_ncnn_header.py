"""The generated header is compiled, and its tensor is compared with ferry's own."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ferry
from images import MEAN, STD, noise
from ncnn_helpers import Graph

COMPILER = Path(sys.prefix) / "bin" / f"{os.uname().machine}-conda-linux-gnu-g++"
LABELS = ['a "quoted" \\ one', "crème brûlée 1", "??/", "*/ #error\nline", ")code"]


def resize(arithmetic, filter, **more):
    return {"resize": {"size": 20, "arithmetic": arithmetic, "filter": filter, **more}}


CROP = {"crop": {"width": 16, "height": 17}}
FRAME = {"width": 24, "height": 18}
RECIPES = [
    resize("pillow", "bicubic") | CROP | {"mean": MEAN, "std": STD, "labels": LABELS},
    resize("pillow", "bilinear", max_size=31) | {"color": "bgr", "mean": MEAN, "layout": "nhwc"},
    resize("pillow", "lanczos") | {"crop": FRAME | {"rounding": "down"}, "transparency": "black"},
    resize("pillow", "area") | CROP | {"color": "grey", "transparency": "drop"},
    resize("pillow", "nearest") | CROP | {"scale": 1, "element_type": "uint8"},
    resize("opencv", "nearest") | CROP,
    resize("torch", "nearest") | CROP,
    resize("torch", "bicubic") | CROP,
    resize("torch", "bilinear", antialias=False) | CROP,
    resize("torch_float", "bicubic", antialias=False) | CROP,
    {"resize": {"rule": "fit", "arithmetic": "opencv", **FRAME}, "letterbox": FRAME},
    {"resize": {"rule": "fit", **FRAME}, "letterbox": FRAME | {"stride": 6}},
    resize("pillow", "bilinear", max_size=31, rounding="detr"),
    {"resize": {"rule": "stretch", **FRAME}},
    CROP,
    resize("opencv", "area") | CROP | {"color": "grey3"},
    resize("opencv", "bicubic", rounding="nearest", direction="shrink", multiple=4),
    resize("opencv", "lanczos", max_size=25, rounding="nearest") | {"letterbox": {"stride": 8}},
    {"resize": {"rule": "stretch", "arithmetic": "opencv", "filter": "area", **FRAME}},
    {"resize": {"rule": "keep", "multiple": 8, "multiple_rounding": "up"}},
    {"window": {"rule": "long_side", "fill": 7, "anchor": "bottom_left"}, "resize": {"size": 20}},
    resize("pillow", "bilinear", rounding="exact", multiple=4, multiple_rounding="up"),
    {"window": {"rule": "padded", "width": 3, "height": 0, "anchor": "top_right"}},
    {"window": FRAME | {"x": 3, "y": -2}, "resize": {"size": 20}},
    {
        "resize": {"rule": "fit", "rounding": "down", **FRAME},
        "letterbox": FRAME | {"anchor": "top_left", "fill": "mean"},
        "mean": MEAN,
    },
]
SIZES = [(67, 41), (33, 90), (9, 14), (20, 20), (2, 300), (1, 1)]

PROGRAM = r"""
#include <cstdio>
#include <cstdlib>

// As much of ncnn::Mat as the header uses, with its padding between channels.
struct Mat {
  struct Channel { void* data; };
  Mat(int w_, int h_, int c_) : w(w_), h(h_), c(c_), all((w * h + 3) * c) {}
  Channel channel(int i) { return Channel{&all[(w * h + 3) * i]}; }
  int w, h, c;
  std::vector<float> all;
};

void print(Mat mat) {
  for (int i = 0; i < mat.c; ++i) std::fwrite(mat.channel(i).data, 4, mat.w * mat.h, stdout);
}

int main(int argc, char** argv) {
  if (argc == 1) {
    std::printf("%s|%s", net_0_ncnn::input_names[0], net_0_ncnn::output_names[0]);
    for (int i = 0; i < net_0_ncnn::label_count; ++i) std::printf("|%s", net_0_ncnn::labels[i]);
    return 0;
  }
  const int width = std::atoi(argv[1]), height = std::atoi(argv[2]), stride = std::atoi(argv[3]);
  const int format = std::atoi(argv[4]);
  std::vector<std::uint8_t> pixels(stride * height);
  if (std::fread(pixels.data(), 1, pixels.size(), stdin) != pixels.size()) return 1;
#define PRINT(net) \
  print(net::preprocess(pixels.data(), width, height, stride, \
                        net::PixelFormat(format % 5), format > 4).to<Mat>());
  EACH
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("headers")
    g = Graph()
    model = g.save(folder / "model.onnx", g.Relu(g.input([1, 3], 'in"put'), outputs=["out put"]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FERRY_PYTHON", "/no/python")  # The header is the same with no check.
        for i, recipe in enumerate(RECIPES):
            ferry.convert(model, folder / str(i), recipe={"version": 1, **recipe}, force=True)
        ferry.convert(model, folder / "no-recipe", force=True)
    includes = "".join(f'#include "{path.name}"\n' for path in folder.glob("*.h"))
    calls = " ".join(f"PRINT(net_{i}_ncnn)" for i in range(len(RECIPES)))
    (folder / "main.cpp").write_text(includes + PROGRAM.replace("EACH", calls))
    flags = [
        "-std=c++11",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-fno-exceptions",
        "-D_GLIBCXX_ASSERTIONS",
    ]
    subprocess.run([COMPILER, *flags, "main.cpp", "-o", "main"], cwd=folder, check=True)
    return folder / "main"


def test_names_and_labels_stay_text(program):
    assert subprocess.check_output([program]).decode().split("|") == ['in"put', "out_put", *LABELS]


@pytest.mark.parametrize(
    ("layout", "has_alpha"),
    [
        ("rgb", False),
        ("bgr", True),
        ("rgba", True),
        ("bgra", True),
        ("bgra", False),
        ("grey", False),
    ],
)
def test_its_tensor_is_ours(program, layout, has_alpha):
    for width, height in SIZES:
        picture = noise(width, height, 1 if layout == "grey" else len(layout))
        given = picture[..., [2, 1, 0, 3][: len(layout)]] if layout.startswith("b") else picture
        rows = np.pad(given.reshape(height, -1), [(0, 0), (0, 5)])
        number = ["rgb", "bgr", "rgba", "bgra", "grey"].index(layout) + 5 * has_alpha
        command = [program, *map(str, [width, height, rows.shape[1], number])]
        rest = np.frombuffer(subprocess.check_output(command, input=rows.tobytes()), np.float32)
        for recipe in RECIPES:
            expected = ferry.preprocess(
                ferry.WithAlpha(picture) if has_alpha else picture, {"version": 1, **recipe}
            ).ravel()
            actual, rest = rest[: expected.size], rest[expected.size :]
            method = recipe.get("resize", {})
            is_wide = method.get("filter") in ("area", "bicubic", "lanczos")
            if method.get("arithmetic") == "torch_float" or (
                method.get("arithmetic") == "opencv" and is_wide
            ):
                # Sums of floats round by the CPU's instructions, here as in PyTorch.
                assert np.abs(actual - expected).max() < 1.01 / 255
                assert np.mean(actual != expected) < 0.02
            else:
                np.testing.assert_array_equal(actual, expected, str(recipe))
        assert rest.size == 0
