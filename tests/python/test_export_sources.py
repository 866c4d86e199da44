"""Models named by library, by file, or by a name in a Python file."""

import json
import sys
import urllib.error

import numpy as np
import onnx
import pytest
import skimage.data
import timm
import torch
import torchvision
import transformers
from PIL import Image

import ferry
from export_helpers import assert_computes, export, metadata, run_file, shapes, small_cnn
from ferry import _core

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit:DeprecationWarning")

PICTURE = torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))
CAT = skimage.data.chelsea()


@pytest.fixture(scope="module")
def resnet18():
    return timm.create_model("resnet18.a1_in1k", pretrained=True).eval()


def prepared_cat(path):
    return _core.preprocess(CAT, json.dumps(metadata(path)["ferry.recipe"]))


def label_of_cat(path):
    return metadata(path)["ferry.recipe"]["labels"][run_file(path, prepared_cat(path))[0].argmax()]


def test_timm(out, resnet18):
    report = export("timm:resnet18.a1_in1k", output=out)
    assert report.check.checked and report.recipe.checked and not report.warnings
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(resnet18))
    theirs = transform(Image.fromarray(CAT))[None]
    np.testing.assert_allclose(prepared_cat(out), theirs, rtol=0, atol=1e-6)
    assert_computes(out, resnet18, theirs)
    assert label_of_cat(out) in ("tabby", "tiger cat", "Egyptian cat")
    operators = {node.op_type for node in onnx.load(out).graph.node}
    assert operators == {"Conv", "Relu", "MaxPool", "Add", "GlobalAveragePool", "Flatten", "Gemm"}


def test_timm_at_another_size(out):
    assert export("timm:resnet18.a1_in1k", out, shapes="1,3,96,96").recipe.checked
    assert prepared_cat(out).shape == (1, 3, 96, 96)


def test_timm_labels_that_are_a_dict(out, tmp_path):
    names = {2: "owl", 0: "cat", 1: "dog"}
    net = timm.create_model("test_resnet", num_classes=3)
    timm.models.save_for_hf(
        net, tmp_path / "saved", {"label_names": names}, safe_serialization=True
    )
    export(f"timm:local-dir:{tmp_path / 'saved'}", output=out)
    assert metadata(out)["ferry.recipe"]["labels"] == ["cat", "dog", "owl"]


def test_torchvision_weights(out, resnet18, monkeypatch):
    def offline(*arguments, **options):
        raise urllib.error.URLError("no network")

    monkeypatch.setenv("TORCH_HOME", str(out.parent))
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    place = out.parent / "hub" / "checkpoints" / "resnet18-f37072fd.pth"
    with pytest.raises(ferry.Error, match=f"cannot be downloaded.* as {place}, or .*--checkpoint"):
        export("torchvision:resnet18", output=out)
    torch.save(resnet18.state_dict(), place)
    export("torchvision:resnet18.IMAGENET1K_V1", output=out)
    transform = torchvision.models.ResNet18_Weights.IMAGENET1K_V1.transforms()
    np.testing.assert_allclose(prepared_cat(out)[0], transform(Image.fromarray(CAT)), 0, 1e-6)
    assert label_of_cat(out) in ("tabby", "tiger cat", "Egyptian cat")


@pytest.mark.parametrize(
    ("source", "make"),
    [
        ("torchvision:squeezenet1_1", lambda: torchvision.models.squeezenet1_1(num_classes=3)),
        ("timm:test_resnet", lambda: timm.create_model("test_resnet", num_classes=3)),
    ],
)
def test_a_checkpoint_sets_the_classes_and_inherits_nothing(out, source, make):
    torch.manual_seed(0)
    net = make().eval()
    torch.save(net.state_dict(), out.with_name("best.pth"))
    report = export(source, output=out, checkpoint=out.with_name("best.pth"), shapes="n,3,32,32")
    assert_computes(out, net, PICTURE)
    assert metadata(out) == {}
    assert "no recipe" in report.warnings[0] and "no labels" in report.warnings[1]


@pytest.mark.parametrize("rows", ["num_classes + 1", "num_classes * 6"])
def test_counts_the_classes_in_a_detectors_head(out, rows):
    file, trained = out.with_name("head.py"), torch.nn.Conv2d(3, 18, 1)
    file.write_text(f"import torch\nmake = lambda num_classes=91: torch.nn.Conv2d(3, {rows}, 1)")
    torch.save(trained.state_dict(), out.with_name("best.pth"))
    export(f"{file}:make", PICTURE, out, checkpoint=out.with_name("best.pth"))
    assert_computes(out, trained, PICTURE)


@pytest.mark.parametrize("convert", [torch.jit.script, lambda net: torch.jit.trace(net, PICTURE)])
def test_torchscript(out, convert):
    net, file = small_cnn().eval(), out.with_name("net.pt")
    convert(net).save(file)
    with pytest.raises(ferry.Error, match=r"shape is not known.*--shape"):
        export(file, output=out)
    export(file, output=out, shapes="batch,3,32,32")
    assert_computes(out, net, torch.randn(5, 3, 32, 32))


@pytest.mark.parametrize("batch", [2, "batch"])
def test_pt2_keeps_its_axes(out, batch):
    net, file = small_cnn().eval(), out.with_name("net.pt2")
    free = ({0: torch.export.Dim("n")},) if batch == "batch" else None
    torch.export.save(torch.export.export(net, (PICTURE,), dynamic_shapes=free), file)
    report = export(file, output=out)
    assert shapes(report.inputs) == {"input": [batch, 3, 32, 32]}
    assert any("fixed" in warning for warning in report.warnings) == (batch == 2)
    assert_computes(out, net, PICTURE if batch == 2 else torch.randn(5, 3, 32, 32))


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_capture_in_training_mode_is_refused(out):
    with pytest.raises(ferry.Error, match="training mode"):
        export(torch.jit.trace(small_cnn(), PICTURE, check_trace=False), PICTURE, out)
    with pytest.raises(ferry.Error, match="training mode"):
        export(torch.export.export(small_cnn(), (PICTURE,)), output=out)


MODELS = """
import torch
from torchvision import transforms
from export_test_neighbour import WIDTH

class Net(torch.nn.Sequential):
    def __init__(self, num_classes):
        super().__init__(torch.nn.Flatten(), torch.nn.Linear(3 * WIDTH * WIDTH, num_classes))

net = Net(4)
needs_more = lambda depth: Net(depth)
with_example = lambda: (torch.nn.Embedding(9, 4), torch.tensor([[1, 8]]))
steps = {"val": transforms.Compose([transforms.Resize((WIDTH, WIDTH)), transforms.ToTensor()])}
get_steps = lambda: steps["val"]
"""


def test_names_in_a_python_file(out):
    file = out.with_name("models.py")
    file.write_text(MODELS)
    out.with_name("export_test_neighbour.py").write_text("WIDTH = 32")
    search_path = sys.path[:]
    for name in ("steps.val", "steps['val']", "get_steps"):
        report = export(f"{file}:net", output=out, transform=f"{file}:{name}")
        assert shapes(report.outputs) == {"output": ["batch", 4]} and report.recipe.checked
    assert export(f"{file}:with_example", output=out).inputs[0].type == "int64"

    trained = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 32 * 32, 7))
    torch.save(trained.state_dict(), out.with_name("best.pth"))
    export(f"{file}:Net", PICTURE, out, checkpoint=out.with_name("best.pth"))
    assert_computes(out, trained, PICTURE)

    for name, message in [
        ("nett", 'no "nett"; there is: .*Net, net'),
        ("needs_more", r"needs arguments \(depth\)"),
        ("WIDTH", "expected an nn.Module"),
    ]:
        with pytest.raises(ferry.Error, match=message):
            export(f"{file}:{name}", PICTURE, out)
    file.write_text("import sys\nsys.exit('--data is required')")
    with pytest.raises(ferry.Error, match=r"models\.py:2: SystemExit: --data.*__main__"):
        export(f"{file}:net", PICTURE, out)
    assert sys.path == search_path


def test_a_python_file_in_a_package(out):
    package = out.with_name("export_test_package")
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "layers.py").write_text("from torch.nn import Tanh")
    (package / "net.py").write_text("from .layers import Tanh")
    export(f"{package}/net.py:Tanh", PICTURE, out)
    assert_computes(out, torch.tanh, PICTURE)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("timm:resnet188", "did you mean resnet18"),
        ("torchvision:resnet188", "did you mean resnet18"),
        ("torchvision:resnet18.V9", "there are IMAGENET1K_V1"),
        ("resnet18", "no such file; expected timm:NAME"),
        ("best.pth", "is a checkpoint.*--checkpoint best.pth"),
        ("train.py", "as in train.py:NAME"),
    ],
)
def test_explains_a_wrong_source(out, source, message, monkeypatch):
    monkeypatch.chdir(out.parent)
    torch.save(small_cnn().state_dict(), "best.pth")
    with pytest.raises(ferry.Error, match=message):
        export(source, output=out)


def test_names_a_missing_library(out, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(ferry.Error, match="-m pip install timm"):
        export("timm:resnet18", output=out)


SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def assert_encodes(path, model):
    ids = torch.randint(50, (4, 21))
    mask = (torch.arange(21) < torch.tensor([[21], [3], [9], [20]])).long()
    assert_computes(path, lambda *inputs: model(*inputs)[0], ids, mask, torch.zeros_like(ids))


def test_hugging_face_text_folder(out):
    config = transformers.BertConfig(vocab_size=50, intermediate_size=16, **SMALL)
    model = transformers.BertModel(config).eval()
    model.save_pretrained(out.parent / "bert")
    report = export(f"hf:{out.parent / 'bert'}", output=out)
    assert list(shapes(report.inputs)) == ["input_ids", "attention_mask", "token_type_ids"]
    assert shapes(report.outputs)["last_hidden_state"] == ["batch", "sequence", 16]
    assert report.check.checked
    assert_encodes(out, model)


def test_hugging_face_image_folder_and_checkpoint(out):
    def vit(**options):
        config = transformers.ViTConfig(image_size=32, intermediate_size=16, **SMALL, **options)
        return transformers.ViTForImageClassification(config).eval()

    model, folder = vit(id2label={0: "ant", 1: "bee"}), out.parent / "vit"
    model.save_pretrained(folder)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    assert export(folder, output=out).recipe.checked
    assert metadata(out)["ferry.recipe"]["labels"] == ["ant", "bee"]
    assert_computes(out, lambda x: model(x).logits, PICTURE)

    tuned = vit(num_labels=7)
    torch.save(tuned.state_dict(), out.with_name("best.pth"))
    export(folder, output=out, checkpoint=out.with_name("best.pth"))
    assert metadata(out) == {}
    assert_computes(out, lambda x: tuned(x).logits, PICTURE)


def test_hugging_face_remote_code_is_not_run(out):
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    out.with_name("config.json").write_text(json.dumps(config))
    out.with_name("own.py").write_text(f"open({str(out.with_name('marker'))!r}, 'w')")
    with pytest.raises(ferry.Error, match="own code, which ferry does not run"):
        export(f"hf:{out.parent}", output=out)
    assert not out.with_name("marker").exists()


@pytest.mark.full
@pytest.mark.parametrize("repo", ["microsoft/resnet-50", "google/vit-base-patch16-224"])
def test_hugging_face_classifier(out, repo):
    report = export(f"hf:{repo}", output=out)
    assert report.check.checked and report.recipe.checked
    assert "cat" in label_of_cat(out)


@pytest.mark.full
def test_hugging_face_backbone(out):
    report = export("hf:facebook/dinov2-small", output=out)
    assert report.check.checked and metadata(out)["ferry.recipe"]["task"] == "embed"
    assert shapes(report.outputs)["pooler_output"] == ["batch", 384]


@pytest.mark.full
def test_hugging_face_text_encoder(out):
    repo = "sentence-transformers/all-MiniLM-L6-v2"
    assert export(f"hf:{repo}", output=out).check.checked
    assert_encodes(out, transformers.AutoModel.from_pretrained(repo))


@pytest.mark.full
def test_hugging_face_detector(out):
    report = export("hf:facebook/detr-resnet-50", output=out)
    assert report.check.checked
    assert shapes(report.outputs) == {"logits": ["batch", 100, 92], "pred_boxes": ["batch", 100, 4]}
    scores = torch.tensor(run_file(out, prepared_cat(out))[0][0]).softmax(-1)[:, :-1]
    assert metadata(out)["ferry.recipe"]["labels"][scores.amax(0).argmax()] == "cat"
