"""Camera frames, against OpenCV's conversions."""

import ctypes as c
import json
import subprocess

import cv2
import numpy as np
import pytest

import c_api
import ferry
import tiny_models as tiny
from serving import serving

PIXELS = {"version": 2, "scale": 1, "layout": "nhwc", "element_type": "uint8"}
CODES = {
    "nv12": cv2.COLOR_YUV2RGB_NV12,
    "nv21": cv2.COLOR_YUV2RGB_NV21,
    "i420": cv2.COLOR_YUV2RGB_I420,
    "yuyv": cv2.COLOR_YUV2RGB_YUYV,
}
RECIPES = [
    {"resize": {"rule": "fit", "width": 24, "height": 24, "arithmetic": "opencv"}},
    {"resize": {"rule": "stretch", "width": 150, "height": 9, "filter": "bicubic"}},
    {"resize": {"size": 10, "arithmetic": "torch_float"}, "color": "bgr"},
    {"resize": {"size": 50, "filter": "nearest"}, "color": "grey"},
    {"window": {"rule": "long_side", "fill": 9}, "resize": {"size": 16}},
    {"window": {"width": 30, "height": 20, "x": 5}},
]


def noise(name, width, height):
    shape = (height, width, 2) if name == "yuyv" else (height * 3 // 2, width)
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def rgb_of(*frame, **options):
    return ferry.preprocess(ferry.Frame(*frame, **options), PIXELS)[0].astype(int)


def red_frame(width=16, height=12):
    return cv2.cvtColor(
        np.full((height, width, 3), (255, 0, 0), np.uint8), cv2.COLOR_RGB2YUV_I420
    ).tobytes()


@pytest.mark.parametrize("name", CODES)
@pytest.mark.parametrize("size", [(2, 2), (30, 6), (98, 10), (1920, 1080)])
def test_yuv_is_within_a_level_of_opencv(name, size):
    data = noise(name, *size)
    assert np.abs(rgb_of(data, *size, name, "bt601") - cv2.cvtColor(data, CODES[name])).max() <= 1


@pytest.mark.parametrize("matrix", ["bt601", "bt709", "bt601_full", "bt709_full"])
def test_each_matrix_inverts_its_standard_at_an_odd_size(matrix):
    red, blue = (0.299, 0.114) if "601" in matrix else (0.2126, 0.0722)
    rng = np.random.default_rng(0)
    luma, chroma = (
        rng.integers(16, 256, (7, 35), np.uint8),
        rng.integers(0, 256, (4, 18, 2), np.uint8),
    )
    y, uv = luma / 255, (chroma.repeat(2, 0).repeat(2, 1)[:7, :35] - 128.0) / 255
    if "full" not in matrix:
        y, uv = (luma - 16) / 219, uv * 255 / 224
    b, r = y + 2 * (1 - blue) * uv[..., 0], y + 2 * (1 - red) * uv[..., 1]
    expected = 255 * np.stack([r, (y - red * r - blue * b) / (1 - red - blue), b], -1).clip(0, 1)
    assert (
        np.abs(rgb_of(luma.tobytes() + chroma.tobytes(), 35, 7, "nv12", matrix) - expected).max()
        < 0.6
    )


@pytest.mark.parametrize("name", CODES)
@pytest.mark.parametrize("steps", RECIPES)
def test_one_pass_gives_what_two_would(name, steps):
    frame = ferry.Frame(noise(name, 100, 60), 100, 60, name, "bt709")
    recipe = {"version": 2, **steps}
    assert (
        ferry.preprocess(frame, recipe)
        == ferry.preprocess(ferry.preprocess(frame, PIXELS)[0], recipe)
    ).all()


@pytest.mark.parametrize(
    ("name", "rows", "row_bytes"),
    [("nv12", 9, 20), ("yuyv", 6, 40), ("bgrx", 6, 80), ("gray16le", 6, 40)],
)
def test_the_gaps_between_rows_are_not_read(name, rows, row_bytes):
    padded = np.random.default_rng(0).integers(0, 256, (rows, 96), np.uint8)
    tight = rgb_of(padded[:, :row_bytes].copy(), 20, 6, name, "bt601")
    assert (
        rgb_of(padded.tobytes()[: row_bytes - 96], 20, 6, name, "bt601", stride=96) == tight
    ).all()
    if name == "bgrx":
        assert (tight == cv2.cvtColor(padded[:, :80].reshape(6, 20, 4), cv2.COLOR_BGRA2RGB)).all()


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_deep_mono_is_scaled_by_its_depth(bits):
    levels = np.random.default_rng(0).integers(0, 2**bits, (40, 50), np.uint16)
    recipe = PIXELS | {
        "resize": {"rule": "stretch", "width": 21, "height": 17, "arithmetic": "opencv"}
    }
    actual = ferry.preprocess(ferry.Frame(levels, 50, 40, f"gray{bits}le"), recipe)[0].astype(int)
    expected = cv2.convertScaleAbs(cv2.resize(levels, (21, 17)), alpha=255 / (2**bits - 1))
    assert np.abs(actual - expected[..., None]).max() <= 1


@pytest.mark.parametrize(
    ("frame", "said"),
    [
        ((bytes(23), 4, 4, "nv12", "bt601"), "has 23 bytes, but 4x4 pixels in its format take 24"),
        ((bytes(24), 4, 4, "i420", "bt601", 8), "has 24 bytes"),
        ((bytes(99), 4, 4, "yuyv", "bt601", 7), "stride is 7"),
        ((b"", 4, 4, "bgrx"), "buffer is empty"),
        ((bytes(24), 4, 4, "nv12"), "needs its colour matrix"),
        ((bytes(24), 4, 4, "p010"), 'cannot be "p010"'),
        ((bytes(24), 0, 4, "gray"), "expected a format, and a size"),
        ((b"\xff" * 32, 4, 4, "gray12le"), "takes 16 bits"),
    ],
)
def test_a_bad_frame_is_refused(frame, said):
    with pytest.raises(ferry.Error, match=said):
        rgb_of(*frame)


def test_c_takes_planes_that_lie_apart(build, tmp_path):
    library = c_api.Library(build / "lib" / "libferry_runtime.so")
    model = library.open(tiny.save_classifier(tmp_path / "m.onnx"))
    y, u, v = (np.full((12, 32), level, np.uint8) for level in (41, 240, 110))
    planes = {"pixels": y.ctypes.data, "chroma": u.ctypes.data, "second_chroma": v.ctypes.data}
    frame = c_api.Image(
        **planes,
        width=16,
        height=12,
        format=c_api.I420,
        matrix=c_api.BT601,
        stride=32,
        chroma_stride=32,
    )
    (answer,) = library.predict(model, 0, [frame])
    assert c.string_at(c_api.items_of(answer)[0].label) == b"blue"


def test_the_command_reads_a_pipe_and_a_cut_frame_costs_only_itself(build, tmp_path):
    command = [build / "bin" / "ferry", "run", tiny.save_classifier(tmp_path / "m.onnx"), "-"]
    result = subprocess.run(
        [*command, "--frames", "yuv420p,16x12,bt601", "--json"],
        input=(red_frame() * 3)[:-1],
        capture_output=True,
    )
    first, second, cut = map(json.loads, result.stdout.splitlines())
    assert result.returncode == 1 and first["top"][0]["label"] == second["top"][0]["label"] == "red"
    assert cut["error"].startswith("frame 2: the frame's buffer has 287 bytes")


def test_the_server_takes_a_frame(tmp_path):
    with serving(tiny.save_classifier(tmp_path / "m.onnx")) as server:
        query = "?frame=i420,16x12,bt601"
        assert server.post("m", red_frame(), query=query)["top"][0]["label"] == "red"
        assert "has 9 bytes" in server.post("m", bytes(9), status=400, query=query)["error"]


def test_the_camera_example(build, tmp_path):
    command = [
        build / "examples/camera",
        tiny.save_classifier(tmp_path / "m.onnx"),
        "16",
        "12",
        "/dev/stdin",
    ]
    said = subprocess.run(
        command, input=3 * bytes([41] * 192 + [240, 110] * 48), capture_output=True, check=True
    )
    assert said.stdout.split()[::2] == [b"blue"] * 3
