import cv2
import numpy as np
import pytest
import timm.data
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from torchvision import transforms
from torchvision.transforms import v2

import ferry
from images import MEAN, STD, noise, pixels_of, preprocess

# From a width and height to another.
SIZES = [
    (500, 375, 224, 224),
    (448, 448, 224, 224),
    (300, 90, 100, 30),
    (64, 48, 64, 31),
    (64, 48, 31, 48),
    (1, 1, 9, 5),
    (700, 500, 1, 1),
    (3, 900, 20, 20),
    (900, 3, 20, 20),
    *np.random.default_rng(0).integers(1, 150, (60, 4)).tolist(),
]


# torch 2.12 asserts, or repeats the first row, on some images that are one pixel wide.
SIZES_FOR_TORCH = [sizes for sizes in SIZES if min(sizes) > 1]


def pairs(sizes=SIZES, **method):
    """Each image, with its new size and ferry's result."""
    for width, height, new_width, new_height in sizes:
        picture = noise(width, height)
        resize = {"rule": "stretch", "width": new_width, "height": new_height, **method}
        yield picture, (new_width, new_height), pixels_of(picture, resize=resize)


@pytest.mark.parametrize("filter", ["nearest", "bilinear", "bicubic", "area", "lanczos"])
def test_equals_pillow(filter):
    theirs = Image.Resampling["BOX" if filter == "area" else filter.upper()]
    for picture, size, ours in pairs(filter=filter):
        assert_array_equal(ours, Image.fromarray(picture).resize(size, theirs))


@pytest.mark.parametrize(
    ("filter", "theirs"), [("nearest", cv2.INTER_NEAREST), ("bilinear", cv2.INTER_LINEAR)]
)
def test_equals_opencv(filter, theirs):
    for picture, size, ours in pairs(filter=filter, arithmetic="opencv"):
        assert_array_equal(ours, cv2.resize(picture, size, interpolation=theirs))


@pytest.mark.parametrize("filter", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize(
    ("arithmetic", "library", "levels"), [("torch", v2, 2), ("torch_float", transforms, 1)]
)
def test_is_close_to_torchvision_on_tensors(filter, antialias, arithmetic, library, levels):
    mode = transforms.InterpolationMode(filter)
    method = {"filter": filter, "antialias": antialias, "arithmetic": arithmetic}
    for picture, size, ours in pairs(SIZES_FOR_TORCH, **method):
        resize = library.Resize(size[::-1], mode, antialias=antialias)
        theirs = resize(torch.from_numpy(picture).permute(2, 0, 1).contiguous()).permute(1, 2, 0)
        assert_allclose(ours.astype(int), theirs, rtol=0, atol=0 if filter == "nearest" else levels)


@pytest.mark.parametrize("max_size", [None, 50])
@pytest.mark.parametrize("filter", ["nearest", "bilinear"])
def test_short_side_and_crop_equal_torchvisions(filter, max_size):
    resize = {"size": 40, "max_size": max_size, "filter": filter}
    theirs = transforms.Resize(40, transforms.InterpolationMode(filter), max_size)
    for width, height, crop_width, crop_height in SIZES[9:]:
        if max_size and max(width, height) > max_size * min(width, height):
            continue  # torchvision would make a side of no pixels.
        picture = noise(width, height)
        resized = theirs(Image.fromarray(picture))
        assert_array_equal(pixels_of(picture, resize=resize), resized)
        crop = {"width": crop_width // 2 + 1, "height": crop_height // 2 + 1}
        cropped = transforms.CenterCrop((crop["height"], crop["width"]))(resized)
        assert_array_equal(pixels_of(picture, resize=resize, crop=crop), cropped)


def test_tensor_equals_timms():
    theirs = timm.data.create_transform(224, interpolation="bicubic", crop_pct=0.95)
    recipe = {"resize": {"size": 235, "filter": "bicubic"}, "crop": {"width": 224, "height": 224}}
    for size in [(500, 375), (333, 500), (100, 67), (235, 240)]:
        picture = noise(*size)
        ours = preprocess(picture, mean=MEAN, std=STD, **recipe)
        assert_array_equal(ours, theirs(Image.fromarray(picture))[None])


def test_crop_that_rounds_down_equals_hugging_faces():
    from transformers import CLIPImageProcessor

    theirs = CLIPImageProcessor(size={"shortest_edge": 35}, crop_size=32, do_normalize=False)
    resize = {"size": 35, "filter": "bicubic", "arithmetic": "torch"}
    crop = {"width": 32, "height": 32, "rounding": "down"}
    for width in range(40, 60):
        picture = noise(width, 50)
        wanted = theirs(Image.fromarray(picture), return_tensors="pt").pixel_values
        assert_allclose(preprocess(picture, resize=resize, crop=crop), wanted, atol=2.01 / 255)


@pytest.mark.parametrize("size", [(810, 1080), (1280, 721), (333, 500), (640, 427), (256, 129)])
def test_yolo_preset_is_a_letterbox_in_opencv(size):
    picture = noise(*size)
    ratio = 640 / max(size)
    width, height = (round(side * ratio) for side in size)
    left, top = (round((640 - side) / 2 - 0.1) for side in (width, height))
    boxed = np.full((640, 640, 3), 114, np.float32)
    boxed[top : top + height, left : left + width] = cv2.resize(picture, (width, height))
    ours = ferry._core.preprocess(picture, ferry._core.Recipe.load("yolo").to_json())
    assert_array_equal(ours[0], boxed.transpose(2, 0, 1) / 255)


def test_grey_equals_pillows():
    picture = noise(61, 40)
    theirs = Image.fromarray(picture).convert("L").resize((30, 20), Image.Resampling.BILINEAR)
    assert_array_equal(pixels_of(picture, color="grey", resize={"size": 20})[..., 0], theirs)


@pytest.mark.parametrize("type", ["float16", "float32", "float64"])
def test_float_types_in_bgr_and_nhwc(type):
    picture = noise(37, 9)
    ours = preprocess(picture, color="bgr", layout="nhwc", mean=MEAN, std=STD, element_type=type)
    theirs = (picture[None, ..., ::-1].astype("f4") / 255 - np.float32(MEAN)) / np.float32(STD)
    assert_array_equal(ours, theirs.astype(type), strict=True)


def test_int8():
    picture = noise(37, 9)
    ours = preprocess(picture, layout="nhwc", scale=1, mean=128, element_type="int8")
    assert_array_equal(ours[0], (picture.astype(int) - 128).astype(np.int8), strict=True)


@pytest.mark.parametrize("filter", ["nearest", "bicubic"])
@pytest.mark.parametrize("shape", [(1, 1 << 20, 3), (1 << 20, 1, 3)])
def test_a_sliver_costs_only_what_the_crop_keeps(shape, filter):
    sliver = np.full(shape, 77, np.uint8)
    resize = {"size": 256, "filter": filter}
    assert (pixels_of(sliver, resize=resize, crop={"width": 224, "height": 224}) == 77).all()
    with pytest.raises(ferry.Error, match="past the limit"):
        pixels_of(sliver, resize=resize)
