"""A fourth byte that is padding, and images of more than 8 bits."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import ferry

PLAIN = {"version": 2}
RANDOM = np.random.default_rng(0)
FRAME = RANDOM.integers(0, 256, (21, 30, 3), np.uint8)
DEEP = RANDOM.integers(0, 4096, (40, 56, 3), np.uint16)


def planar(pixels):
    return pixels.transpose(2, 0, 1)[None]


def test_a_fourth_byte_is_alpha_only_if_the_caller_says_so():
    padded = np.dstack([FRAME, np.zeros(FRAME.shape[:2], np.uint8)])
    np.testing.assert_array_equal(ferry.preprocess(padded, PLAIN), ferry.preprocess(FRAME, PLAIN))
    for clear in (ferry.WithAlpha(padded), Image.fromarray(padded)):
        assert (ferry.preprocess(clear, PLAIN) == 1).all()


SAVERS = {
    "png": lambda path: path.write_bytes(cv2.imencode(".png", DEEP[..., ::-1])[1]),
    "tiles": lambda path: tifffile.imwrite(
        path, DEEP, photometric="rgb", tile=(16, 16), byteorder=">"
    ),
    "planes": lambda path: tifffile.imwrite(
        path, planar(DEEP)[0], photometric="rgb", planarconfig="separate", rowsperstrip=7
    ),
}


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_twelve_bits_in_sixteen(tmp_path, save):
    save(file := tmp_path / "deep")
    for picture in (file, DEEP):
        with pytest.raises(
            ferry.Error, match=r'brightest value is 4095 of 65535.*"depth", such as 12'
        ):
            ferry.preprocess(picture, PLAIN)
        with pytest.raises(ferry.Error, match=r'takes 12 bits, but the "depth" is 10'):
            ferry.preprocess(picture, PLAIN | {"depth": 10})
        tensor = ferry.preprocess(picture, PLAIN | {"depth": 12})
        np.testing.assert_allclose(tensor, planar(DEEP) / 4095, atol=2e-7)
    np.testing.assert_array_equal(ferry.read_image(file, PLAIN | {"depth": 12}), DEEP)
    as_bytes = ferry.preprocess(file, PLAIN | {"depth": 12, "scale": 1, "element_type": "uint8"})
    np.testing.assert_array_equal(as_bytes, np.rint(planar(DEEP) * (255 / 4095)))


@pytest.mark.parametrize("name", ["nearest", "bilinear", "bicubic", "area"])
def test_deep_images_are_resized_with_all_their_bits(name):
    flag = {
        "nearest": cv2.INTER_NEAREST,
        "bilinear": cv2.INTER_LINEAR,
        "bicubic": cv2.INTER_CUBIC,
        "area": cv2.INTER_AREA,
    }
    resize = {"rule": "stretch", "width": 23, "height": 17, "filter": name, "arithmetic": "opencv"}
    recipe = PLAIN | {"depth": 12, "resize": resize, "color": "bgr", "layout": "nhwc", "mean": 0.5}
    expected = cv2.resize(np.float32(DEEP), (23, 17), interpolation=flag[name]).clip(0, 4095)
    np.testing.assert_allclose(
        ferry.preprocess(DEEP, recipe)[0], expected[..., ::-1] / 4095 - 0.5, atol=1e-5
    )


def test_a_deep_image_is_turned_cut_and_padded_as_one_of_8_bits_is(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(FRAME[..., 0]).save(tmp_path / "8.png", exif=exif)
    Image.fromarray(FRAME[..., 0].astype(np.uint16) * 257).save(tmp_path / "16.png", exif=exif)
    recipe = PLAIN | {"depth": 16, "color": "grey", "mean": 0.3, "element_type": "float16"}
    recipe |= {
        "window": {"rule": "long_side", "fill": 9},
        "letterbox": {"stride": 8, "fill": "mean"},
    }
    shallow, deep = (ferry.preprocess(tmp_path / name, recipe) for name in ("8.png", "16.png"))
    np.testing.assert_allclose(deep, shallow, atol=1e-3)
    assert deep.shape == (1, 1, 32, 32) and not deep[..., 0].any() and deep[..., 1:-1, 1].all()


@pytest.mark.parametrize("size", [(11, 8), (15, 7), (64, 50), (45, 10), (13, 40)])
@pytest.mark.parametrize(
    ("name", "flag"),
    [("area", cv2.INTER_AREA), ("bicubic", cv2.INTER_CUBIC), ("lanczos", cv2.INTER_LANCZOS4)],
)
def test_opencvs_wider_filters(name, flag, size):
    resize = {"rule": "stretch", "width": size[0], "height": size[1], "filter": name}
    recipe = PLAIN | {"resize": resize | {"arithmetic": "opencv"}, "scale": 1, "layout": "nhwc"}
    expected = cv2.resize(FRAME, size, interpolation=flag)
    np.testing.assert_allclose(ferry.preprocess(FRAME, recipe)[0], expected, atol=1)
