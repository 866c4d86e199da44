"""The recipe and labels in an exported file, against the transforms that they were read from."""

import json

import numpy as np
import pytest
import skimage.data
import timm
import torch
import torchvision
import transformers
from PIL import Image
from torchvision import transforms as v1
from torchvision.transforms import v2

import ferry
from export_helpers import export, metadata, shapes, small_cnn
from ferry import _core

PHOTO = skimage.data.chelsea()
MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.25, 0.3]
PLAIN = v1.Compose([v1.Resize(40), v1.CenterCrop(32), v1.ToTensor(), v1.Normalize(MEAN, STD)])
BICUBIC = v1.InterpolationMode.BICUBIC


def assert_prepares(path, expected, grey_levels):
    recipe = metadata(path)["ferry.recipe"]
    ours = _core.preprocess(PHOTO, json.dumps(recipe))[0]
    level = recipe["scale"] / np.min(recipe["std"])
    np.testing.assert_allclose(ours, expected, rtol=0, atol=grey_levels * level + 1e-6)


TRANSFORMS = {
    "v1": (PLAIN, 0),
    "stretch": (v1.Compose([v1.Resize((24, 40), BICUBIC), v1.ToTensor()]), 0),
    "nested": (v1.Compose([v1.Compose([v1.Resize(33)]), v1.CenterCrop(30), v1.ToTensor()]), 0),
    "on tensors": (v1.Compose([v1.ToTensor(), v1.Resize((32, 32), antialias=False)]), 2),
    "v2": (
        v2.Compose(
            [
                v2.ToImage(),
                v2.Resize(40),
                v2.CenterCrop(32),
                v2.ToDtype(torch.float32, scale=True),
                v2.Normalize(MEAN, STD),
            ]
        ),
        2,
    ),
    "unscaled": (v2.Compose([v2.Resize((32, 32)), v2.ToImage(), v2.ToDtype(torch.float32)]), 0),
    "weights": (torchvision.models.ResNet50_Weights.IMAGENET1K_V2.transforms(), 0),
    "timm": (timm.data.create_transform(48, crop_pct=0.9, interpolation="bicubic"), 0),
    "timm squash": (timm.data.create_transform(48, crop_mode="squash"), 0),
}


@pytest.mark.parametrize(("transform", "grey_levels"), TRANSFORMS.values(), ids=TRANSFORMS)
def test_reads_a_compose(out, transform, grey_levels):
    report = export(small_cnn(), output=out, transform=transform)
    assert report.recipe.checked and not report.warnings
    assert_prepares(out, transform(Image.fromarray(PHOTO)), grey_levels)


def test_reads_a_compose_for_decoded_tensors(out):
    transform = v2.Compose([v2.Resize((32, 32)), v2.ToDtype(torch.float32, scale=True)])
    export(small_cnn(), output=out, transform=transform)
    assert_prepares(out, transform(torch.tensor(PHOTO).permute(2, 0, 1)), 2)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ViTImageProcessor", {"size": {"height": 32, "width": 48}}),
        ("ConvNextImageProcessor", {"size": {"shortest_edge": 32}}),
        ("BitImageProcessor", {"size": {"shortest_edge": 40}, "crop_size": 33}),
        ("DetrImageProcessor", {"size": {"shortest_edge": 40, "longest_edge": 70}}),
    ],
)
def test_reads_a_processor(out, kind, options):
    processor = getattr(transformers, kind)(**options)
    export(small_cnn(), output=out, transform=processor)
    assert_prepares(out, processor(PHOTO, return_tensors="pt")["pixel_values"][0], 2)


def test_a_model_with_one_channel_gets_grey(out):
    transform = v1.Compose([v1.Resize((28, 28)), v1.ToTensor(), v1.Normalize([0.1], [0.3])])
    export(small_cnn(channels=1), output=out, transform=transform)
    assert_prepares(out, transform(Image.fromarray(PHOTO).convert("L")), 0)


def test_images_of_many_sizes_free_the_axes(out):
    report = export(small_cnn(), output=out, transform=v1.Compose([v1.Resize(32), v1.ToTensor()]))
    assert shapes(report.inputs) == {"input": ["batch", 3, "height", "width"]}


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([v1.RandomHorizontalFlip(0.01), PLAIN], "RandomHorizontalFlip is random"),
        ([PLAIN, v1.Lambda(lambda x: x.flip(2))], "Lambda has no equivalent.*grey levels"),
        ([v1.Pad(40, padding_mode="reflect"), PLAIN], "differs from the recipe"),
        ([v1.Resize(32, v1.InterpolationMode.HAMMING), v1.ToTensor()], "hamming"),
        ([v1.Resize((32, 32))], r"makes uint8 \[32,32,3\]"),
    ],
)
def test_says_when_a_step_has_no_equivalent(out, steps, message):
    with pytest.raises(ferry.Error, match=message):
        export(small_cnn(), output=out, transform=v1.Compose(steps))
    assert not out.exists()


def test_a_step_that_changes_nothing_is_only_mentioned(out):
    transform = v1.Compose([v1.Lambda(lambda picture: picture.convert("RGB")), PLAIN])
    report = export(small_cnn(), output=out, transform=transform)
    assert "Lambda has no equivalent" in report.warnings[0]
    assert_prepares(out, PLAIN(Image.fromarray(PHOTO)), 0)


def test_a_stated_recipe_is_checked_against_the_transform(out):
    recipe = {"resize": {"size": 40}, "crop": {"width": 32, "height": 32}, "mean": MEAN, "std": STD}
    assert not export(small_cnn(), output=out, recipe=recipe).recipe.checked
    assert export(small_cnn(), output=out, recipe=recipe, transform=PLAIN.__call__).recipe.checked
    with pytest.raises(ferry.Error, match="differs from the recipe"):
        export(small_cnn(), output=out, recipe=recipe | {"color": "bgr"}, transform=PLAIN)


def test_the_recipe_must_fit_the_input(out):
    with pytest.raises(ferry.Error, match=r"\[batch,3,224,224\], but .* \[batch,3,16,16\]"):
        export(small_cnn(), torch.zeros(1, 3, 16, 16), out, recipe="imagenet")


def test_labels_are_kept_and_counted(out):
    file = out.with_name("classes.txt")
    file.write_bytes('\ufeffcafé\r\n"b", c\r\n'.encode())
    export(small_cnn(2), output=out, transform=PLAIN, labels=file, task="classify")
    assert metadata(out)["ferry.recipe"]["labels"] == ["café", '"b", c']
    with pytest.raises(ferry.Error, match=r"classes\.txt: 2 names, but Sequential has 5 classes"):
        export(small_cnn(5), output=out, transform=PLAIN, labels=file, task="classify")
    export(small_cnn(2), torch.zeros(1, 3, 8, 8), out, labels=["a", "b"], task="multilabel")
    with pytest.raises(ferry.Error, match="has no recipe for images"):
        ferry.Model(out).classify(PHOTO)
    # A recipe that is given later, for its preprocessing, leaves the task as it was.
    given = {"version": 1, "resize": {"rule": "stretch", "width": 8, "height": 8}}
    recipe = ferry.Model(out, recipe=given).recipe
    assert (recipe["task"], recipe["labels"]) == ("multilabel", ["a", "b"])


def test_checks_on_images(out):
    folder = out.parent / "val"
    (folder / "cat").mkdir(parents=True)
    Image.fromarray(PHOTO).save(folder / "cat" / "1.JPG")
    Image.fromarray(PHOTO[:99]).save(folder / "2.png")
    (folder / "3.jpg").write_text("<html>")
    report = export(small_cnn(), output=out, transform=PLAIN, data=folder)
    assert report.check.data_samples == 2 and "3.jpg" in report.warnings[0]
    # As `ferry run` walks a folder: through links, by content, and past what is hidden.
    linked = out.parent / "linked"
    (linked / ".ipynb_checkpoints").mkdir(parents=True)
    Image.fromarray(PHOTO).save(linked / ".ipynb_checkpoints" / "1.png")
    Image.fromarray(PHOTO).save(linked / "download", "JPEG")
    (linked / "cat").symlink_to(folder / "cat")
    assert export(small_cnn(), output=out, transform=PLAIN, data=linked).check.data_samples == 2
    with pytest.raises(ferry.Error, match=r"has no recipe.*--recipe"):
        export(small_cnn(), torch.zeros(1, 3, 8, 8), out, data=folder)
