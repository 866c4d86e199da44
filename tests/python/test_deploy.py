import base64
import functools
import io
import json
import os
import re
import signal
import subprocess
from html.parser import HTMLParser

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

import ferry
import tiny_models as tiny
from quantize_helpers import decibels
from simplify_helpers import run
from tiny_transformers import KINDS, tiny_transformer

QUICK = ["--threads", "1", "--seconds", "0.01"]
FILES = {"CMakeLists.txt", "example.cpp", "model.onnx", "report.html", "report.json"}
LABELS = [f'<script>"{n}" & {{{{style}}}}' for n in range(10)]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    random = np.random.default_rng(0)
    for n in range(70):
        pixels = random.integers(0, 256, (2, 2, 3), np.uint8)
        name = os.fsdecode(b"<b>\xff%d.png" % n)
        Image.fromarray(pixels).resize((20, 16)).save(folder / name)
    return folder


def save_network(path, labels=LABELS, twins=False, width=16):
    """With `twins`, its classes are so alike that any rounding changes answers."""
    random = np.random.default_rng(0)
    head = random.standard_normal((10, width), np.float32)
    return tiny.save(
        path,
        """(float[batch,3,8,8] x) => (float[batch,10] logits) {
            same = Identity(x)
            [first] c = Conv<pads = [1,1,1,1]>(same, w1)
            r = Relu(c)
            [second] d = Conv<pads = [1,1,1,1]>(r, w2)
            s = Relu(d)
            p = GlobalAveragePool(s)
            f = Flatten(p)
            [head] logits = Gemm<transB = 1>(f, w3)
        }""",
        tiny.RECIPE | {"labels": labels, "mean": [0.5] * 3, "std": [0.25] * 3},
        w1=random.standard_normal((width, 3, 3, 3), np.float32) / 4,
        w2=random.standard_normal((width, width, 3, 3), np.float32) / 4,
        w3=head[:1] + head / 200 if twins else head,
    )


@pytest.fixture
def model(tmp_path):
    return save_network(tmp_path / "net.onnx")


@pytest.fixture
def deploy(cli, tmp_path):
    def run(source, *arguments, folder=tmp_path / "out", status=0, **more):
        result = cli(
            "deploy", source, "-o", folder, *arguments, *QUICK, "--json", status=status, **more
        )
        return result.stderr if status else json.loads(result.stdout)

    return run


def contents(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def logits_of(model, pictures):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    recipe = ferry.Model(model, threads=1).recipe
    batch = np.concatenate([ferry.preprocess(picture, recipe) for picture in pictures])
    return onnxruntime.InferenceSession(model, options).run(None, {"x": batch})[0]


def kept(report):
    [candidate] = [each for each in report["candidates"] if each["kept"]]
    return candidate


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_whole_trip(deploy, model, photos, tmp_path):
    report = deploy(model, "--data", photos)
    out = tmp_path / "out"
    assert {file.name for file in out.glob("[!.]*")} == FILES == set(report["files"])
    assert json.loads((out / "report.json").read_text()) == report and report["version"] == 1
    assert [(step["name"], step["outcome"]) for step in report["steps"]] == [
        ("simplify", "passed"),
        ("optimize", "skipped"),
        ("fp16", "passed"),
        ("quantize", "passed"),
    ]
    assert {(each["precision"], each["provider"]) for each in report["candidates"]} >= {
        (precision, provider) for precision in ("fp32", "int8") for provider in ("cpu", "ferry")
    }
    # Neither of the others changes what a CPU computes for layers as narrow as these.
    rivals = [each for each in report["candidates"] if each["precision"] in ("fp32", "int8")]
    assert len(rivals) < len(report["candidates"])
    fastest = min((each for each in rivals if each["within_budget"]), key=lambda x: x["median_ms"])
    # A rival wins only by 5% or more, and by more than the two timings' spreads.
    spreads = sum(each["p90_ms"] - each["median_ms"] for each in (fastest, kept(report)))
    behind = kept(report)["median_ms"] - fastest["median_ms"]
    assert kept(report)["within_budget"] and behind <= max(0.05 * fastest["median_ms"], spreads)
    assert kept(report)["bytes"] == (out / "model.onnx").stat().st_size
    assert kept(report)["accuracy"]["held_out"] and report["slowest_layers"]
    assert ferry.Model(out / "model.onnx", threads=1).recipe["labels"] == LABELS


def test_the_figures_and_the_page_are_those_of_the_written_model(deploy, photos, tmp_path):
    model = save_network(tmp_path / "<i>.onnx", twins=True)
    asked = [model, "--data", photos, "--test-data", photos, "--precision", "int8"]
    assert "past the budget" in deploy(*asked, "--max-drop", 0, status=1)
    assert not (tmp_path / "out").exists()
    asked += ["--max-drop", 0, "--force", "--provider", "cpu"]
    deploy(*asked)
    assert Page(tmp_path / "out" / "report.html").sources == []  # The folder is made to be shipped.
    report = deploy(*asked, "--include-samples")

    every = sorted(photos.iterdir())
    pictures = [each for i, each in enumerate(every) if (i + 1) * 32 // 70 > i * 32 // 70]
    before, after = (logits_of(m, pictures) for m in (model, tmp_path / "out" / "model.onnx"))
    accuracy = kept(report)["accuracy"]
    assert accuracy["held_out"] and "not held out" in report["warnings"][0]
    assert accuracy["samples"] == len(pictures)
    snr = 10 * np.log10((before**2).sum() / ((before - after) ** 2).sum())
    assert accuracy["snr_db"] == pytest.approx(snr, abs=0.5)
    changes = accuracy["top1"]["changes"]
    # The optimizer's integer kernels may tip a rounding that the float ones do not.
    assert len(changes) == pytest.approx((before.argmax(1) != after.argmax(1)).sum(), abs=2)

    page = Page(tmp_path / "out" / "report.html")
    assert "svg" in page.tags and "script" not in page.tags
    assert page.tags.count("circle") == len(report["candidates"])
    assert len(page.sources) == min(len(changes), 30) > 0
    for source in page.sources:
        data = base64.b64decode(source.removeprefix("data:image/webp;base64,"), validate=True)
        assert Image.open(io.BytesIO(data)).convert("RGB").size == (256, 256)
    for text in ("<i>.onnx", changes[0]["after"], "<b>\ufffd", report["slowest_layers"][0]["name"]):
        assert text in page.text


def test_it_says_why_it_kept_fp32(cli, deploy, model, photos, tmp_path):
    text = cli("deploy", model, "-o", tmp_path / "out", *QUICK).stdout
    assert re.search(r"kept +fp32 on \w+\nbecause +int8 needs samples .* --data", text)
    assert "the data has 1" in deploy(model, "--data", next(photos.iterdir()))["reason"]
    twins = save_network(tmp_path / "twins.onnx", twins=True)
    report = deploy(twins, "--data", photos, "--max-drop", 0)
    assert report["precision"] == "fp32" and "int8 is past the budget" in report["reason"]
    assert "--data" in deploy(model, "--precision", "int8", status=1)


def test_a_transformer_is_fused_and_can_be_kept_in_float16(deploy, tmp_path):
    model = tiny_transformer(tmp_path / "bert.onnx", "bert", "torchscript", "sdpa")
    inputs = KINDS["bert"][1](16, 40)
    np.savez(tmp_path / "data.npz", **inputs)
    report = deploy(model, "--data", tmp_path / "data.npz", "--max-drop", 20)
    assert "2 of 2 attention" in report["steps"][1]["result"]
    assert all(report["precision"] == "int8" and "saturate" in w for w in report["warnings"])
    forms = {(c["precision"], c["fused"]) for c in report["candidates"] if c["within_budget"]}
    assert forms >= {("fp32", False), ("fp32", True), ("fp16", True), ("int8", True)}

    report = deploy(model, "--precision", "fp16")
    assert report["precision"] == "fp16" and report["bytes"] < 0.6 * report["source_bytes"]
    before, after = (run(onnx.load(m), inputs) for m in (model, tmp_path / "out" / "model.onnx"))
    assert decibels(before, after) > 40


def test_bf16_is_kept_with_its_option_or_refused_with_the_reason(deploy, model, photos, tmp_path):
    asked = [model, "--data", photos, "--precision", "bf16", "--max-drop", 50]
    try:
        ferry.Model(model, provider="ferry", provider_options={"precision": "bf16"}, threads=1)
    except ferry.Error as refusal:
        assert str(refusal)[-40:] in deploy(*asked, status=1)
    else:
        assert deploy(*asked)["provider_options"] == {"precision": "bf16"}
        assert '["precision"] = "bf16"' in (tmp_path / "out" / "example.cpp").read_text()


def test_bf16_on_a_cpu_without_it_is_refused_in_plain_words(cli, model, photos, monkeypatch):
    monkeypatch.setenv("FERRY_ISA", "avx2")
    asked = ["run", model, next(photos.iterdir()), "--provider", "ferry", "--json"]
    refusal = cli(*asked, "--provider-option", "precision=bf16", status=2).stderr
    assert 'on the ferry provider: the provider option precision is "bf16"' in refusal
    cli(*asked)


def test_it_prunes_only_when_asked(deploy, photos, tmp_path):
    model = save_network(tmp_path / "wide.onnx", width=64)
    # For another machine the speed-up is counted, so that no timing decides.
    asked = [model, "--data", photos, "--target", "openvino", "--max-drop", 100]
    assert not any(each["pruned"] for each in deploy(*asked)["candidates"])
    report = deploy(*asked, "--speedup", 1.3, "--precision", "fp32")
    assert kept(report)["pruned"] and report["bytes"] < report["source_bytes"] / 1.2
    report = deploy(*asked, "--speedup", 5000)
    assert report["steps"][-1]["outcome"] == "skipped" and "not pruned" in report["warnings"][-1]
    assert "speed-up" in deploy(*asked, "--speedup", 0.5, status=2)


def test_a_candidate_is_judged_on_as_many_samples_as_settle_the_matter(deploy, tmp_path):
    random = np.random.default_rng(0)
    graph = "(float[1,3,32] x) => (float[1,3,32] y) { y = MatMul(x, w) }"
    model = tiny.save(tmp_path / "m.onnx", graph, w=random.standard_normal((32, 32), np.float32))
    np.save(tmp_path / "x.npy", random.standard_normal((400, 3, 32), np.float32))
    asked = [model, "--data", tmp_path / "x.npy", "--precision"]
    assert kept(deploy(*asked, "fp32"))["accuracy"]["samples"] == 32
    used = kept(deploy(*asked, "int8"))["accuracy"]["budget_used"]
    report = deploy(*asked, "int8", "--max-drop", used * 1.5)
    assert kept(report)["accuracy"]["samples"] == 400 - 128


def test_a_quantized_model_is_not_quantized_again(deploy, model, photos, tmp_path):
    deploy(model, "--data", photos, "--precision", "int8", folder=tmp_path / "first")
    report = deploy(tmp_path / "first" / "model.onnx", "--data", photos)
    assert report["precision"] == "int8" and "already quantized" in report["reason"]


def test_models_that_cannot_be_judged_or_run(deploy, tmp_path):
    graph = "(float[2,3] x) => (float[2,3] y) { n = RandomNormalLike(x) y = Add(x, n) }"
    assert kept(deploy(tiny.save(tmp_path / "random.onnx", graph)))["accuracy"] is None
    custom = tiny.make("(float[2] x) => (float[2] y) { y = mine.Twist(x) }")
    custom.opset_import.append(onnx.helper.make_opsetid("mine", 1))
    onnx.save(custom, tmp_path / "custom.onnx")
    fresh = tmp_path / "fresh"
    assert "--force" in deploy(tmp_path / "custom.onnx", folder=fresh, status=1)
    assert not fresh.exists()
    report = deploy(tmp_path / "custom.onnx", "--force")
    assert not report["candidates"] and "not checked" in report["warnings"][0]


def test_a_recipe_and_labels_go_into_the_model(deploy, tmp_path):
    model = tiny.save_classifier(tmp_path / "bare.onnx", shape="n,3,224,224", recipe=None)
    (tmp_path / "names.txt").write_text("red\ngreen\nblue\n")
    deploy(model, "--recipe", "imagenet", "--labels", tmp_path / "names.txt")
    picture = tiny.save_image(tmp_path / "p.png", "blue")
    deployed = ferry.Model(tmp_path / "out" / "model.onnx", threads=1)
    assert deployed.classify(picture)[0].label == "blue"


@pytest.mark.parametrize(
    "kind", ["classify", *(pytest.param(k, marks=pytest.mark.full) for k in ("embed", "tensors"))]
)
def test_the_example_builds_as_it_is(deploy, tmp_path, kind):
    recipe = None if kind == "tensors" else tiny.RECIPE | {"task": kind}
    out = tmp_path / "my model"
    deploy(tiny.save_classifier(tmp_path / "m.onnx", recipe=recipe), folder=out)
    for command in (["cmake", "-B", "build"], ["cmake", "--build", "build"]):
        subprocess.run(command, cwd=out, check=True)
    pictures = [tiny.save_image(tmp_path / "p.png", "green")] if recipe else []
    printed = subprocess.check_output([out / "build" / "example", *pictures], text=True)
    answers = {"classify": "p.png\n  green 0.", "embed": "p.png\n  3 numbers, from "}
    assert answers.get(kind, "y float32 1 3\n") in printed


def test_the_users_files_are_never_lost(deploy, model, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "model.onnx").write_text("mine")
    assert "model.onnx: was not written by ferry deploy" in deploy(model, status=2)
    (out / "model.onnx").rename(out / "notes.txt")
    deploy(model)
    (out / "example.cpp").write_text("// edited")
    (out / "build").mkdir()
    (out / "build" / "x.o").write_text("object")
    mine = {"notes.txt": b"mine", "example.cpp": b"// edited", "build/x.o": b"object"}
    for labels in (list("abcdefghij"), list("ABCDEFGHIJ")):
        report = deploy(save_network(model, labels))
        assert "example.cpp has been edited" in report["warnings"][0]
        assert mine.items() <= contents(out).items()
        assert ferry.Model(out / "model.onnx", threads=1).recipe["labels"] == labels
    assert "its own result" in deploy(out / "model.onnx", status=2)
    assert "is not a folder" in deploy(model, folder=out / "notes.txt", status=2)


def test_the_folder_may_be_a_link_or_the_current_one(deploy, model, tmp_path):
    real = tmp_path / "a" / "b"
    deploy(model, folder=f"{real}/")
    (tmp_path / "out").symlink_to(real)
    deploy(model)
    identity = real.stat().st_ino
    deploy(model, folder=".", cwd=real)
    assert (tmp_path / "out").is_symlink() and real.stat().st_ino == identity
    assert set(contents(tmp_path / "a")) == {f"b/{name}" for name in [*FILES, ".ferry-deploy"]}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_deploy_leaves_the_earlier_folder(build, deploy, model, tmp_path, stop):
    deploy(model)
    before = contents(tmp_path / "out")
    command = [build / "bin" / "ferry", "deploy", model, "-o", tmp_path / "out", "--seconds", "600"]
    scratch = {**os.environ, "TMPDIR": str(tmp_path)}
    # A shell starts background jobs with SIGINT ignored, and their children inherit that.
    listen = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=scratch, preexec_fn=listen
    ) as process:
        assert any("timing" in line for line in process.stderr)
        process.send_signal(stop)
    assert process.returncode == -stop and contents(tmp_path / "out") == before


def test_wrong_usage(deploy, model):
    assert "aarch64, armv7, x86_64, windows, ncnn" in deploy(model, "--target", "mips", status=2)
    assert "fp32, fp16, bf16 or int8" in deploy(model, "--precision", "int4", status=2)
    assert "for PyTorch models" in deploy(model, "--checkpoint", model, status=2)
    assert "missing.onnx" in deploy("missing.onnx", status=2)


def test_targets(deploy, model, photos, tmp_path):
    out = tmp_path / "out"
    report = deploy(model, "--data", photos, "--target", "ncnn")
    assert report["steps"][-1]["name"] == "ncnn" and report["steps"][-1]["outcome"] == "passed"
    assert {"model.param", "model.bin"} <= set(contents(out))

    report = deploy(model, "--data", photos, "--target", "tensorrt")
    assert report["precision"] == "int8" and "model.param" not in contents(out)
    graph = onnx.load(out / "model.onnx").graph
    zeros = {node.input[2] for node in graph.node if node.op_type == "QuantizeLinear"}
    arrays = [onnx.numpy_helper.to_array(t) for t in graph.initializer if t.name in zeros]
    assert arrays and all(array.dtype == np.int8 and not array.any() for array in arrays)
    error = deploy(model, "--target", "aarch64", "--runtime", tmp_path / "nothing", status=2)
    assert "nothing" in error


@pytest.mark.full
def test_the_folder_can_be_a_bundle(build, deploy, model, photos, tmp_path):
    runtime, out = tmp_path / "runtime", tmp_path / "out"
    subprocess.run(["cmake", "--install", build, "--strip", "--prefix", runtime], check=True)
    report = deploy(model, "--data", photos, "--target", "x86_64", "--runtime", runtime)
    assert report["precision"] == "int8" and report["steps"][-1]["outcome"] == "passed"
    subprocess.run([out / "self-test", "--no-timing"], check=True)
    deploy(model)
    assert {file.name for file in out.glob("[!.]*")} == FILES


def test_too_few_samples_keep_float_and_say_how_many_are_needed(deploy, photos, tmp_path):
    few = [word for path in sorted(photos.iterdir())[:15] for word in ("--data", path)]
    report = deploy(save_network(tmp_path / "m.onnx"), *few, "--precision", "fp32,int8")
    assert report["precision"] == "fp32"
    assert "int8 needs 16 samples or more, and the data has 15" in report["reason"]


def test_python_takes_a_module(tmp_path):
    import torch

    torch.manual_seed(0)
    net = torch.nn.Sequential(
        torch.nn.Conv2d(3, 8, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(288, 3)
    ).eval()
    x = torch.randn(40, 3, 8, 8)
    options = {"threads": 1, "seconds": 0.01}
    report = ferry.deploy(
        net,
        tmp_path / "out",
        example=x[:2],
        data={"input": x.numpy()},
        labels=np.array(tiny.COLOURS),
        task="classify",
        precisions=["fp32"],
        **options,
    )
    assert [step["name"] for step in report.steps] == ["export", "simplify", "optimize"]
    assert "matches PyTorch" in str(report)
    assert 16 <= report.candidates[0]["accuracy"]["samples"] <= 24  # About half is held out.
    [answer] = ferry.Model(report.model, threads=1).run({"input": x.numpy()}).values()
    np.testing.assert_allclose(answer, net(x).detach().numpy(), atol=1e-5)
    assert ferry.deploy(report.model, tmp_path / "again", **options).precision == "fp32"
    with pytest.raises(ferry.Error, match="no target"):
        ferry.deploy(net, tmp_path / "out", target="mips")


@pytest.mark.full
def test_the_command_exports(deploy, photos, tmp_path):
    report = deploy("timm:resnet18.a1_in1k", "--data", photos, "--precision", "fp32")
    assert [step["outcome"] for step in report["steps"]] == ["passed", "passed", "skipped"]
    assert len(ferry.Model(tmp_path / "out" / "model.onnx").recipe["labels"]) == 1000
