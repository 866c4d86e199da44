"""Training code's transforms: each gives a recipe, which is held to the transform on a photo."""

import json
import os
import random

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations
import cv2
import numpy as np
import pytest
import skimage.data
import torch
from albumentations.pytorch import ToTensorV2
from PIL import Image, ImageOps
from torchvision import transforms as v1

import ferry
from export_helpers import export, metadata, small_cnn

PHOTOS = [skimage.data.chelsea(), skimage.data.astronaut()[:, 37:400], skimage.data.coffee()]
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
TENSOR = v1.Compose([v1.ToTensor(), v1.Normalize(MEAN, STD)])


def composed(*steps):
    return albumentations.Compose([*steps, albumentations.Normalize(), ToTensorV2()])


def area_in_bgr(picture):
    pixels = cv2.resize(np.asarray(picture), (48, 40), interpolation=cv2.INTER_AREA)
    return (pixels[..., ::-1] - np.float32([104, 117, 123])).transpose(2, 0, 1)


def from_a_path(path):
    pixels = cv2.resize(cv2.imread(path), (32, 32), interpolation=cv2.INTER_CUBIC)
    return torch.tensor((pixels - 127.5) / 128).float().permute(2, 0, 1)[None]


def from_imread(pixels):
    return cv2.cvtColor(cv2.resize(pixels, (32, 32)), cv2.COLOR_BGR2RGB) / np.float32(255)


def multiples_of_32(picture):
    ratio = min(1, 320 / max(picture.size))
    sides = [max(round(int(side * ratio) / 32) * 32, 32) for side in picture.size]
    return TENSOR(cv2.resize(np.asarray(picture), sides))


def padded_below_and_right(picture):
    ratio = min(64 / picture.height, 96 / picture.width)
    small = cv2.resize(
        np.asarray(picture), (int(picture.width * ratio), int(picture.height * ratio))
    )
    canvas = np.full((64, 96, 3), 114, np.float32)
    canvas[: small.shape[0], : small.shape[1]] = small
    return canvas.transpose(2, 0, 1)


def padded_after_normalizing(picture):
    tensor = TENSOR(v1.Resize(100)(picture))
    return torch.nn.functional.pad(tensor, (0, -tensor.shape[2] % 16, 0, -tensor.shape[1] % 16))


def middle_square(picture):
    side = min(picture.size)
    left, top = (picture.width - side) // 2, (picture.height - side) // 2
    return TENSOR(picture.crop((left, top, left + side, top + side)).resize((40, 40)))


def padded_to_a_square(picture):
    side = max(picture.size)
    square = Image.new("RGB", (side, side))
    square.paste(picture, ((side - picture.width) // 2, (side - picture.height) // 2))
    return TENSOR(square.resize((40, 40), Image.LANCZOS))


def a_fixed_region(picture):
    return TENSOR(cv2.resize(np.asarray(picture)[37:237, 61:311], (50, 40)))


TRANSFORMS = {
    "albumentations": composed(albumentations.Resize(32, 40)),
    "albumentations crop": composed(
        albumentations.SmallestMaxSize(50, interpolation=cv2.INTER_AREA),
        albumentations.CenterCrop(44, 44),
    ),
    "albumentations pad": composed(
        albumentations.ToGray(p=1),
        albumentations.LongestMaxSize(64, interpolation=cv2.INTER_CUBIC),
        albumentations.PadIfNeeded(64, 64, position="top_left", border_mode=cv2.BORDER_CONSTANT),
    ),
    "grey in three channels": v1.Compose([v1.Grayscale(3), v1.Resize((32, 32)), TENSOR]),
    "crop before resize": v1.Compose([v1.CenterCrop((331, 280)), v1.Resize(32), TENSOR]),
    "lambdas": v1.Compose(
        [v1.Resize((32, 32)), v1.ToTensor(), v1.Lambda(lambda x: x.flip(0) * 255)]
    ),
    "functional": lambda p: TENSOR(v1.functional.center_crop(v1.functional.resize(p, 64), 56)),
    "padded first": v1.Compose([v1.Pad((0, 3, 16, 0), fill=9), v1.Resize((32, 32)), TENSOR]),
    "exact multiples": lambda p: TENSOR(
        p.resize([round(n * 128 / min(p.size) / 16) * 16 for n in p.size])
    ),
    "one side": v1.Compose([v1.Resize((24, 32)), v1.Pad((0, 8, 0, 0), fill=128), TENSOR]),
} | {
    each.__name__: each
    for each in (
        area_in_bgr,
        from_a_path,
        from_imread,
        multiples_of_32,
        padded_below_and_right,
        padded_after_normalizing,
        middle_square,
        padded_to_a_square,
        a_fixed_region,
    )
}


def as_in_training(transform, photo, file):
    Image.fromarray(photo).save(file)
    if isinstance(transform, albumentations.Compose):
        return transform(image=photo)["image"]
    if transform is from_imread:
        return transform(cv2.imread(str(file))).transpose(2, 0, 1)
    return transform(str(file))[0] if transform is from_a_path else transform(Image.open(file))


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_the_recipe_does_what_the_transform_does(out, transform):
    report = export(small_cnn(), output=out, transform=transform)
    assert report.recipe.checked and not report.warnings
    recipe = metadata(out)["ferry.recipe"]
    level = recipe["scale"] / min(recipe["std"])
    for photo in PHOTOS:
        expected = np.asarray(as_in_training(transform, photo, out.with_name("photo.png")))
        ours = ferry.preprocess(photo, recipe)[0]
        np.testing.assert_allclose(ours, expected, rtol=0, atol=2.01 * level)
        assert np.abs(ours - expected).mean() < 0.3 * level, json.dumps(recipe)


def test_found_numbers_are_those_that_a_person_wrote(out):
    export(small_cnn(), output=out, transform=TRANSFORMS["albumentations"])
    recipe = metadata(out)["ferry.recipe"]
    assert (recipe["mean"], recipe["std"]) == ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    export(small_cnn(), output=out, transform=area_in_bgr)
    recipe = metadata(out)["ferry.recipe"]
    assert (recipe["scale"], recipe["mean"], recipe["std"]) == (1, [104, 117, 123], [1, 1, 1])


def small(picture):
    return picture.resize((32, 32))


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (composed(albumentations.HorizontalFlip(p=0.01)), "HorizontalFlip is random"),
        (composed(albumentations.RandomCrop(32, 32)), "RandomCrop is random"),
        (lambda p: TENSOR(small(ImageOps.mirror(p) if random.random() < 1e-9 else p)), "is random"),
        (lambda p: TENSOR(small(ImageOps.mirror(p))), "in a way that no recipe does"),
        (lambda p: TENSOR(small(p)).exp(), "no recipe does|differs from the recipe"),
        (
            lambda p: TENSOR(small(ImageOps.autocontrast(p))),
            "no recipe does|differs from the recipe",
        ),
        (lambda p: TENSOR(small(p).getchannel("G").convert("RGB")), "differs from the recipe"),
        (lambda x: cv2.resize(x, (32, 32))[..., ::-1] / 255, "may want RGB or BGR"),
        (lambda p: p.nothing, "fails on a PIL image"),
    ],
)
def test_what_no_recipe_does_is_refused(out, transform, message):
    with pytest.raises(ferry.Error, match=message):
        export(small_cnn(), output=out, transform=transform)
    assert not out.exists()
