"""`ferry preprocess`. The tensors that it is compared with are made as tutorials make them."""

import json

import cv2
import numpy as np
import pytest
import skimage.data
from onnx import TensorProto, helper
from PIL import Image
from torchvision import transforms as T

MEAN = np.float32([0.485, 0.456, 0.406])
STD = np.float32([0.229, 0.224, 0.225])
RECIPE = {
    "version": 1,
    "resize": {"size": 128},
    "crop": {"width": 112, "height": 112},
    "mean": MEAN.tolist(),
    "std": STD.tolist(),
}


def save_model(path, recipe=None):
    values = [helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 3, "h", "w"]) for n in "xy"]
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "g", values[:1], values[1:])
    model = helper.make_model(graph)
    if recipe:
        helper.set_model_props(model, {"ferry.recipe": json.dumps(recipe)})
    path.write_bytes(model.SerializeToString())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("preprocess")
    save_model(folder / "model.onnx", RECIPE)
    save_model(folder / "bare.onnx")
    photo = Image.fromarray(skimage.data.coffee()[:, :587])
    photo.save(folder / "photo.jpg")
    turned = Image.Exif()
    turned[0x112] = 6
    photo.save(folder / "turned.jpg", exif=turned)
    photo.putalpha(Image.linear_gradient("L").resize(photo.size))
    photo.save(folder / "clear.png")
    return folder


@pytest.fixture
def compare(cli, folder):
    """Gives each difference's text by its kind."""

    def run(theirs, picture="photo.jpg", *options, status=1):
        np.save(folder / "theirs.npy", theirs)
        arguments = ["model.onnx", picture, "--compare", "theirs.npy", "--json", *options]
        report = json.loads(cli("preprocess", *arguments, status=status, cwd=folder).stdout)
        assert report["same"] == (status == 0)
        return {difference["kind"]: difference["text"] for difference in report["differences"]}

    return run


def torchvision(path, *steps, mean=MEAN, std=STD):
    steps = steps or (T.Resize(128), T.CenterCrop(112))
    transform = T.Compose([*steps, T.ToTensor(), T.Normalize(mean, std)])
    return transform(Image.open(path).convert("RGB"))[None].numpy()


def cropped(path):
    return np.float32(T.CenterCrop(112)(T.Resize(128)(Image.open(path))))


def nchw(pixels):
    return np.float32(pixels).transpose(2, 0, 1)[None]


def normalized(pixels):
    return nchw((pixels / 255 - MEAN) / STD)


def opencv_crop(path, interpolation=cv2.INTER_LINEAR, width=187):
    rgb = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)
    left = (width - 112) // 2
    resized = cv2.resize(rgb, (width, 128), interpolation=interpolation)
    return normalized(resized[8:120, left : left + 112])


def letterboxed(path):
    small = np.array(Image.open(path).resize((112, 76), Image.Resampling.BILINEAR))
    return normalized(cv2.copyMakeBorder(small, 18, 18, 0, 0, cv2.BORDER_CONSTANT, value=[114] * 3))


def on_float_tensor(path):
    steps = [
        T.ToTensor(),
        T.Resize(128, antialias=False),
        T.CenterCrop(112),
        T.Normalize(MEAN, STD),
    ]
    return T.Compose(steps)(Image.open(path)).numpy()


# What was done, and words that each difference must have.
MISTAKES = {
    "stretch": (
        lambda p: torchvision(p, T.Resize((112, 112))),
        {"geometry": "stretches the image to 112x112"},
    ),
    "short side": (
        lambda p: torchvision(p, T.Resize(141), T.CenterCrop(112)),
        {"geometry": "Theirs resizes the short side to 141"},
    ),
    "square then crop": (
        lambda p: torchvision(p, T.Resize((130, 130)), T.CenterCrop(112)),
        {"geometry": "stretches the image to 130x130 and crops"},
    ),
    "size": (
        lambda p: torchvision(p, T.Resize(171), T.CenterCrop(150)),
        {"size": "150 wide", "geometry": "short side to 171"},
    ),
    "no crop": (
        lambda p: torchvision(p, T.Resize(128)),
        {"size": "187 wide", "geometry": "187x128 with no crop"},
    ),
    "square first": (
        lambda p: torchvision(p, lambda image: image.crop((93, 0, 493, 400)), T.Resize(112)),
        {"geometry": "cuts out the middle square"},
    ),
    "corner": (
        lambda p: torchvision(p, T.Resize(112), lambda image: image.crop((0, 0, 112, 112))),
        {"geometry": "crops 112x112 at (0, 0)"},
    ),
    "letterbox": (letterboxed, {"geometry": "at (0, 18) on a background of grey level 114"}),
    "mirror": (lambda p: torchvision(p)[..., ::-1], {"geometry": "mirrored"}),
    "bicubic": (
        lambda p: torchvision(p, T.Resize(128, T.InterpolationMode.BICUBIC), T.CenterCrop(112)),
        {"resize_method": "Theirs resizes like Pillow's bicubic"},
    ),
    "no antialiasing": (on_float_tensor, {"resize_method": "without antialiasing"}),
    "opencv": (
        lambda p: opencv_crop(p, width=188),
        {"geometry": "188x128", "resize_method": "OpenCV's bilinear"},
    ),
    "opencv nearest": (
        lambda p: opencv_crop(p, cv2.INTER_NEAREST),
        {"geometry": "at (37, 8)", "resize_method": "OpenCV's nearest"},
    ),
    "opencv cubic": (
        lambda p: opencv_crop(p, cv2.INTER_CUBIC),
        {"geometry": "at (37, 8)", "resize_method": "bicubic"},
    ),
    "opencv area": (
        lambda p: opencv_crop(p, cv2.INTER_AREA),
        {"geometry": "at (37, 8)", "resize_method": "INTER_AREA"},
    ),
    "bgr": (lambda p: normalized(cropped(p)[..., ::-1]), {"channel_order": "Theirs is BGR"}),
    "bgr afterwards": (lambda p: torchvision(p)[:, ::-1], {"channel_order": "Theirs is BGR"}),
    "not scaled": (
        lambda p: nchw((cropped(p) - MEAN) / STD),
        {"range": "Theirs leaves pixels at 0 to 255"},
    ),
    "scaled twice": (lambda p: normalized(cropped(p) / 255), {"range": "twice"}),
    "not normalized": (
        lambda p: nchw(cropped(p) / 255),
        {"normalization": "Theirs has no mean and no std"},
    ),
    "minus one to one": (
        lambda p: nchw(cropped(p) / 127.5 - 1),
        {"normalization": "mean [0.5, 0.5, 0.5] and std [0.5, 0.5, 0.5]"},
    ),
    "own statistics": (
        lambda p: torchvision(p, mean=[0.3, 0.41, 0.52], std=[0.2, 0.25, 0.31]),
        {"normalization": "mean [0.3, 0.41, 0.52] and std [0.2, 0.25, 0.31]"},
    ),
    "channels last": (lambda p: torchvision(p).transpose(0, 2, 3, 1), {"layout": "NHWC"}),
    "reshaped": (
        lambda p: torchvision(p).transpose(0, 2, 3, 1).reshape(1, 3, 112, 112),
        {"layout": "scrambled"},
    ),
    "transposed": (lambda p: torchvision(p).swapaxes(2, 3), {"layout": "rows and columns"}),
    "float64": (lambda p: np.float64(torchvision(p)), {"element_type": "float64"}),
    "grey": (
        lambda p: torchvision(
            p, T.Grayscale(), T.Resize(128), T.CenterCrop(112), mean=[0.5], std=[0.5]
        ),
        {"channels": "grey", "normalization": "mean [0.5]"},
    ),
    "blobFromImage": (
        lambda p: cv2.dnn.blobFromImage(cv2.imread(str(p)), 1 / 255, (112, 112)),
        {
            "geometry": "stretches",
            "resize_method": "OpenCV's bilinear",
            "channel_order": "BGR",
            "normalization": "no mean",
        },
    ),
    "straight from opencv": (
        lambda p: cv2.resize(cv2.imread(str(p)), (160, 120)),
        {
            "layout": "NHWC",
            "size": "160 wide and 120 high",
            "element_type": "uint8",
            "geometry": "stretches",
            "resize_method": "OpenCV's bilinear",
            "channel_order": "BGR",
            "range": "0 to 255",
            "normalization": "no mean",
        },
    ),
    "another image": (
        lambda p: normalized(skimage.data.chelsea()[:112, :112]),
        {"pixels": "could not be matched"},
    ),
    "zeros": (lambda p: np.zeros((1, 3, 112, 112), np.float32), {"pixels": "from 0 to 0"}),
    "nan": (lambda p: torchvision(p) * np.nan, {"pixels": "NaN"}),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named_and_nothing_else(name, compare, folder):
    make, expected = MISTAKES[name]
    found = compare(make(folder / "photo.jpg"))
    assert found.keys() == expected.keys(), found
    for kind, words in expected.items():
        assert words in found[kind]


@pytest.mark.parametrize(
    ("picture", "kind"), [("turned.jpg", "orientation"), ("clear.png", "transparency")]
)
def test_what_pillow_ignores(picture, kind, compare, folder):
    found = compare(torchvision(folder / picture), picture)
    assert found.keys() == {kind}
    assert found[kind].startswith("Theirs ignores")


def test_the_same_steps_match_with_or_without_a_batch_axis(compare, folder):
    assert compare(torchvision(folder / "photo.jpg"), status=0) == {}
    assert compare(normalized(cropped(folder / "photo.jpg"))[0], status=0) == {}


def test_a_float_resize_matches_its_recipe(compare, folder):
    resize = {"size": 128, "antialias": False, "arithmetic": "torch_float"}
    (folder / "float.json").write_text(json.dumps({**RECIPE, "resize": resize}))
    theirs = on_float_tensor(folder / "photo.jpg")
    assert compare(theirs, "photo.jpg", "--recipe", "float.json", status=0) == {}


def test_writes_the_tensor_of_the_models_recipe_or_the_given_one(cli, folder):
    result = cli("preprocess", "model.onnx", "photo.jpg", "-o", "out.npy", cwd=folder)
    assert result.stdout == "Wrote out.npy: float32 [1,3,112,112]\n"
    np.testing.assert_array_equal(
        np.load(folder / "out.npy"), torchvision(folder / "photo.jpg"), strict=True
    )

    for preset, steps in [
        ("imagenet", [T.Resize(256), T.CenterCrop(224)]),
        ("imagenet-stretch", [T.Resize((224, 224))]),
    ]:
        cli("preprocess", "bare.onnx", "photo.jpg", "-o", "out.npy", "--recipe", preset, cwd=folder)
        np.testing.assert_array_equal(
            np.load(folder / "out.npy"), torchvision(folder / "photo.jpg", *steps), strict=True
        )


def test_warns_of_a_recipe_that_does_not_suit_the_model(cli, folder):
    (folder / "last.json").write_text(json.dumps({**RECIPE, "layout": "nhwc"}))
    arguments = ["model.onnx", "photo.jpg", "-o", "out.npy", "--recipe", "last.json"]
    assert "takes float32 [1,3,h,w]" in cli("preprocess", *arguments, cwd=folder).stderr
    assert np.load(folder / "out.npy").shape == (1, 112, 112, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.onnx photo.jpg", "give -o"),
        ("bare.onnx photo.jpg -o kept.npy", "--recipe"),
        ("model.onnx absent.jpg -o kept.npy", "absent.jpg"),
        ("model.onnx bare.onnx -o kept.npy", "bare.onnx: is not an image"),
        ("model.onnx photo.jpg --compare kept.npy", "kept.npy: holds float64 [2,3,4,4]"),
        ("model.onnx photo.jpg --compare kept.npy -o kept.npy", "would replace it"),
    ],
)
def test_wrong_usage_loses_nothing(arguments, message, cli, folder):
    np.save(folder / "kept.npy", np.ones((2, 3, 4, 4)))
    assert message in cli("preprocess", *arguments.split(), status=2, cwd=folder).stderr
    assert np.load(folder / "kept.npy").shape == (2, 3, 4, 4)
