"""Detectors and segmentation models through export, quantize and deploy."""

import subprocess

import numpy as np
import pytest
import skimage.data
import torch
import torchvision
import transformers
from PIL import Image
from torch import nn
from torchvision import ops
from torchvision.transforms import v2

import ferry
from export_helpers import Function, export
from ferry._export.ranked_rows import in_the_same_order

CAT = skimage.data.chelsea()[::2, ::2]
PLAIN = v2.Compose([v2.Resize((48, 64)), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])


class Tiny(nn.Module):
    """Scores for three classes at each of 12 by 16 places, and perhaps a box at each."""

    def __init__(self, detects):
        super().__init__()
        torch.manual_seed(0)
        self.detects = detects
        self.body = nn.Sequential(nn.Conv2d(3, 16, 4, 4), nn.ReLU(), nn.Conv2d(16, 7, 3, padding=1))
        y, x = torch.meshgrid(torch.arange(12.0) * 4, torch.arange(16.0) * 4, indexing="ij")
        self.anchors = torch.stack([x, y, x * 0 + 6, x * 0 + 6]) + 2

    def forward(self, x):
        planes = self.body(x - 0.5)
        if not self.detects:
            return planes[:, 4:]
        return torch.cat(
            [planes[:, :4] + self.anchors, (planes[:, 4:] * 9 - 2).sigmoid()], 1
        ).flatten(2)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for n in range(8):
        Image.fromarray(skimage.data.astronaut()[30 * n :: 4, 20 * n :: 4]).save(
            folder / f"{n}.png"
        )
    return folder


def save_tiny(path, task):
    recipe = {"resize": {"rule": "stretch", "width": 64, "height": 48}, "task": task}
    export(Tiny(task == "detect"), output=path, recipe=recipe, labels=["cat", "dog", "hen"])
    return path


def test_quantize_counts_a_detectors_boxes(tmp_path, photos):
    model, output = save_tiny(tmp_path / "m.onnx", "detect"), tmp_path / "q.onnx"
    report = ferry.quantize(model, output, data=photos, force=True, threads=1)
    # At the tensor's own size, no box is clipped differently.
    held_out = sorted(photos.iterdir())[1::2]
    pictures = [np.asarray(Image.open(path).resize((64, 48), 2)) for path in held_out]
    boxes = report.accuracy["boxes"]
    assert boxes["before"] == sum(map(len, ferry.Model(model).detect(pictures))) > 32
    assert boxes["agreement"] > 0.9 and 0.9 < boxes["overlap"] <= 1
    assert "boxes at a mean IoU of" in str(report) and report.accuracy["within_budget"]


def test_quantize_measures_the_overlap_of_masks(tmp_path, photos):
    model, output = save_tiny(tmp_path / "m.onnx", "segment"), tmp_path / "q.onnx"
    report = ferry.quantize(model, output, data=photos, force=True, threads=1)
    pictures = [np.asarray(Image.open(path).resize((64, 48), 2)) for path in photos.iterdir()]
    before, after = (
        np.stack([each.classes for each in ferry.Model(path).segment(pictures)])
        for path in (model, output)
    )
    assert report.accuracy["masks"]["agreement"] == pytest.approx(
        (before == after).mean(), abs=1e-3
    )
    assert 0.9 < report.accuracy["masks"]["overlap"] < report.accuracy["masks"]["agreement"]
    assert "same class on" in str(report)


def test_a_list_that_was_always_empty_is_not_declared_so(tmp_path):
    report = export(Function(lambda x: x[x > 99]), output=tmp_path / "m.onnx", transform=PLAIN)
    assert isinstance(report.outputs[0].shape[0], str)


@pytest.mark.parametrize(("swapped", "is_right"), [([1, 2], True), ([0, 1], False)])
def test_the_export_check_lets_only_tied_rows_change_places(swapped, is_right):
    boxes, scores = np.arange(16.0).reshape(4, 4), np.array([0.9, 0.500001, 0.5, 0.1])
    moved = boxes.copy()
    moved[swapped] = boxes[swapped[::-1]]
    got, expected = in_the_same_order(["boxes", "scores"], [moved, scores], [boxes, scores])
    assert np.array_equal(got[0], expected[0]) == is_right


@pytest.mark.full
@pytest.mark.parametrize(("task", "tile"), [("detect", "Box overlap"), ("segment", "Mask overlap")])
def test_deploy_reports_and_its_example_follows_the_task(tmp_path, photos, task, tile):
    out = tmp_path / "out"
    ferry.deploy(save_tiny(tmp_path / "m.onnx", task), out, data=photos, threads=1, seconds=0.05)
    assert tile in (out / "report.html").read_text()
    for command in (["cmake", "-B", "build"], ["cmake", "--build", "build"]):
        subprocess.run(command, cwd=out, check=True)
    printed = subprocess.check_output([out / "build" / "example", photos / "0.png"], text=True)
    found = getattr(ferry.Model(out / "model.onnx"), task)(photos / "0.png")
    labels = [each.label for each in (found if task == "detect" else found.segments)]
    assert [line.split()[0] for line in printed.splitlines()[1:]] == labels != []


def random_network(name, picture, **options):
    """With the statistics of this image, so that its outputs neither vanish nor explode."""
    torch.manual_seed(0)
    net = torchvision.models.get_model(name, weights_backbone=None, **options)
    for part in net.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.momentum = 1
    with torch.no_grad():
        # A detector prepares its own images.
        fed = net.eval().transform(picture)[0].tensors if hasattr(net, "transform") else picture
        net.backbone.train()(torch.cat([fed, fed.flip(3)]))
    return net.eval()


def test_segformer_agrees_with_transformers(tmp_path):
    torch.manual_seed(0)
    names = dict(enumerate(["sky", "road", "cat"]))
    config = transformers.SegformerConfig(
        depths=[1] * 4, hidden_sizes=[8, 16, 20, 32], decoder_hidden_size=16, id2label=names
    )
    net = transformers.SegformerForSemanticSegmentation(config).eval()
    processor = transformers.SegformerImageProcessor(size={"height": 64, "width": 96})
    net.save_pretrained(tmp_path / "net")
    processor.save_pretrained(tmp_path / "net")
    assert export(f"hf:{tmp_path / 'net'}", output=tmp_path / "m.onnx").recipe.checked
    found = ferry.Model(tmp_path / "m.onnx").segment(CAT)
    with torch.no_grad():
        outputs = net(**processor(CAT, return_tensors="pt"))
    [theirs] = processor.post_process_semantic_segmentation(outputs, [CAT.shape[:2]])
    assert (found.classes == theirs.numpy()).mean() > 0.999
    assert len(found.segments) > 1
    assert all(each.label == names[each.index] for each in found.segments)


@pytest.mark.full
def test_torchvision_segmentation(tmp_path, monkeypatch):
    name = "lraspp_mobilenet_v3_large"
    weights = torchvision.models.get_model_weights(name).DEFAULT
    picture = weights.transforms()(Image.fromarray(CAT))[None]
    net = random_network(name, picture)
    # Where torchvision keeps the weights that it has downloaded.
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    torch.save(net.state_dict(), tmp_path / "hub/checkpoints" / weights.url.rpartition("/")[2])
    assert export(f"torchvision:{name}", output=tmp_path / "m.onnx").recipe.checked
    found = ferry.Model(tmp_path / "m.onnx").segment(CAT)
    with torch.no_grad():
        theirs = nn.functional.interpolate(net(picture)["out"], CAT.shape[:2], mode="bilinear")
    assert (found.classes == theirs[0].argmax(0).numpy()).mean() > 0.999
    assert len(found.segments) > 1
    assert all(each.label == weights.meta["categories"][each.index] for each in found.segments)


@pytest.mark.full
def test_torchvision_detector(tmp_path):
    name, path = "ssdlite320_mobilenet_v3_large", tmp_path / "m.onnx"
    picture = torch.tensor(CAT).permute(2, 0, 1)[None] / 255
    net = random_network(name, picture, num_classes=3)
    with torch.no_grad():
        theirs = net(picture)[0]
    torch.save(net.state_dict(), tmp_path / "best.pth")
    labels = ["background", "cat", "dog"]
    export(f"torchvision:{name}", output=path, checkpoint=tmp_path / "best.pth", labels=labels)
    found = ferry.Model(path).detect(CAT, threshold=0.05, top=10)
    overlaps, places = ops.box_iou(torch.tensor([each.box for each in found]), theirs["boxes"]).max(
        1
    )
    assert len(found) == 10 and overlaps.min() > 0.99
    assert [each.label for each in found] == [labels[n] for n in theirs["labels"][places]]


@pytest.mark.full
def test_a_mask_rcnn_gives_its_masks_and_takes_an_image_with_nothing_in_it(tmp_path):
    torch.manual_seed(0)
    detection = torchvision.models.detection
    backbone = nn.Conv2d(3, 8, 8, 8, bias=False)
    backbone.out_channels = 8
    net = detection.MaskRCNN(
        backbone,
        num_classes=3,
        min_size=150,
        image_mean=[0, 0, 0],
        rpn_anchor_generator=detection.rpn.AnchorGenerator(((32,),), ((1,),)),
        rpn_score_thresh=0.5001,  # Black scores 0.5.
        rpn_post_nms_top_n_test=8,
        box_detections_per_img=3,
    ).eval()
    for weight in net.rpn.parameters():
        weight.data *= 20
    plain = v2.Compose(PLAIN.transforms[1:])
    # Trained detectors find nothing in the example either.
    export(
        net,
        torch.zeros(1, 3, 40, 50),
        tmp_path / "m.onnx",
        transform=plain,
        shapes="1,3,height,width",
    )
    model = ferry.Model(tmp_path / "m.onnx")
    assert model.detect(np.zeros_like(CAT), threshold=0) == []
    with torch.no_grad():
        theirs = net([plain(CAT)])[0]
    found = model.detect(CAT, threshold=0)
    np.testing.assert_allclose([each.box for each in found], theirs["boxes"], atol=0.01)
    masks = theirs["masks"][:, 0].numpy() > 0.5
    assert masks.any() and (np.stack([each.mask for each in found]) == masks).mean() > 0.9999
