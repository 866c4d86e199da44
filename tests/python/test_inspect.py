import json
import re

import numpy as np
import onnx
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import ferry
from onnx_text import write_model

NET = """(float[batch,16,32,32] x) => (float[batch,16,32,32] y) {
    [conv] c = Conv<pads=[1,1,1,1]>(x, k)
    [relu] r = Relu(c)
    [sine] y = Sin(r)
}"""
KERNEL = (16, 16, 3, 3)


@pytest.fixture
def make(tmp_path):
    return lambda text, **options: write_model(tmp_path / "model.onnx", text, **options)


def warnings_of(path):
    return {
        each["kind"]: f"{each['problem']}: {each['cure']}" for each in ferry.inspect(path).warnings
    }


def test_the_text_has_every_part(cli, make):
    text = cli("inspect", make(NET, k=KERNEL), "--layers").stdout
    for part in [
        r"input +x  float32 \[batch,16,32,32\]",
        r"output +y  float32",
        r"opsets +ai.onnx 17",
        r"parameters +2.3 k",
        r"FLOPs +4.75 M at x \[1,16,32,32\]",
        r"provider +ferry takes 3 nodes: 1 Conv, 1 Relu, 1 Sin",
        r"Sin .* ferry +sine",
        r'declined +Sin "sine": ferry has no kernel for this operator',
    ]:
        assert re.search(part, text), text
    assert "warning" not in text
    report = ferry.inspect(make(NET.replace("Sin", "Hardmax"), k=KERNEL))
    assert report.providers == {"ferry": {"Conv": 1, "Relu": 1}, "cpu": {"Hardmax": 1}}


class Mixed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.grouped = torch.nn.Conv2d(4, 6, 3, stride=2, groups=2)
        self.up = torch.nn.ConvTranspose2d(6, 4, 2, stride=2)
        self.shared = torch.nn.Linear(4, 4)
        self.head = torch.nn.Linear(4, 3)

    def forward(self, x):
        tokens = self.shared(self.up(self.grouped(x)).flatten(2).transpose(1, 2))
        scores = torch.einsum("...id,...jd->...ij", tokens, tokens)
        return self.head((scores @ tokens).mean(1))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_flops_and_parameters_are_pytorchs(tmp_path):
    net, x = Mixed(), torch.randn(3, 4, 11, 13)
    axes = {"x": {0: "batch", 2: "height", 3: "width"}}
    path = tmp_path / "mixed.onnx"
    torch.onnx.export(net, x[:2], path, input_names=["x"], dynamic_axes=axes, dynamo=False)
    with FlopCounterMode(display=False) as counter:
        net(x)
    report = ferry.inspect(path, shapes={"x": x.shape})
    products = {"Conv", "ConvTranspose", "MatMul", "Gemm", "Einsum"}
    flops = sum(each["flops"] for each in report.operators if each["op"] in products)
    assert flops == counter.get_total_flops()
    assert report.parameters == sum(parameter.numel() for parameter in net.parameters())
    assert report.flops == sum(layer["flops"] for layer in report.layers)
    assert report.bytes == path.stat().st_size


def test_a_shared_weight_counts_once_and_subgraphs_count(make):
    text = """(bool flag, float[2,8] x) => (float[2,8] y) { y = If(flag) <
        then_branch = t () => (float[2,8] a) { a = MatMul(x, w) },
        else_branch = e () => (float[2,8] b) { b = Gemm<transB=1>(x, w) }> }"""
    report = ferry.inspect(make(text, w=(8, 8)))
    assert (report.nodes, report.parameters, report.flops) == (3, 64, 2 * 2 * 2 * 8 * 8)
    assert report.layers[0]["inputs"][:2] == ["flag", "x"]


def test_shapes_that_depend_on_the_data_are_learned_by_running(make):
    text = """(float[n,4] x) => (float[?,3] y) {
        same = Equal(x, x) kept = Compress(x, all) flat = Reshape(kept, to) y = MatMul(flat, w)
    }""".replace("Equal(x, x)", "Equal(x, x) all = Reshape(same, line)")
    report = ferry.inspect(make(text, line=np.int64([-1]), to=np.int64([-1, 2]), w=(2, 3)))
    assert report.layers[-1]["flops"] == 2 * 2 * 2 * 3


def test_nodes_go_to_the_provider_that_is_named(make):
    report = ferry.inspect(make(NET, k=KERNEL), provider="cpu")
    assert report.providers == {"cpu": {"Conv": 1, "Relu": 1, "Sin": 1}}
    assert report.declined == []


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ("Softmax(c)", "no kernel for this operator"),
        ("Concat<axis=2>(c, c)", "joins along axis 2"),
        ('ConvTranspose<auto_pad="SAME_UPPER">(c, k)', "SAME padding or an output_shape"),
        ("Conv(x, c)", "weights are not float32 or int8 constants"),
        ('Conv<auto_pad="SAME_UPPER", dilations=[2,2]>(c, k)', "SAME padding with a dilation"),
        ('Pad<mode="edge">(c, pads)', "mirrors the channels"),
        ("ReduceMean<axes=[2]>(c)", "other axes than height and width"),
        ("AveragePool<kernel_shape=[3,3], ceil_mode=1, count_include_pad=1>(c)", "ceil_mode"),
        ("Flatten(c)", "it would end a region"),
    ],
)
def test_a_node_that_is_left_to_onnx_runtime_has_a_reason(make, node, reason):
    result = "float[?,?]" if node.startswith("Flatten") else "float[?,?,?,?]"
    text = f"(float[1,16,8,8] x) => ({result} y) {{ [conv] c = Conv(x, k) [left] y = {node} }}"
    pads = {"pads": np.array([0, 1, 1, 1] * 2)} if "pads" in node else {}
    (declined,) = ferry.inspect(make(text, k=KERNEL, **pads)).declined
    assert declined["nodes"] == ["left"] and node.startswith(declined["op"])
    assert reason in declined["reason"]


def test_attention_that_is_not_fused_says_why(make):
    text = """(float[1,4,8] q, float[1,8,4] k) => (float[1,4,8] y, float[1,4,4] p) {
        s = MatMul(q, k) [left] p = Softmax(s) y = MatMul(p, q) }"""
    reasons = {each["op"]: each["reason"] for each in ferry.inspect(make(text)).declined}
    assert "its weights are an output of the model" in reasons["Softmax"]


def test_declined_nodes_are_grouped_and_those_without_names_go_by_their_outputs(make):
    text = """(float[1,16,8,8] x) => (float[1,16,8,8] y) {
        a = Relu(x) b = Sin(a) c = Conv(b, k) y = Sin(c)
    }"""
    report = ferry.inspect(make(text, k=(16, 16, 1, 1)))
    groups = [(each["op"], each["nodes"]) for each in report.declined]
    assert groups == [("Sin", ["b", "y"]), ("Relu", ["a"]), ("Conv", ["c"])]
    assert "too little work" in report.declined[-1]["reason"]


def test_the_recipe_is_shown_and_sets_the_size(make):
    path = make("(float[n,3,h,w] x) => (float[n,3,h,w] y) { y = Relu(x) }")
    assert "--recipe" in warnings_of(path)["no_recipe"]
    model = onnx.load(path)
    onnx.helper.set_model_props(
        model, {"ferry.recipe": ferry._core.Recipe.load("yolo").to_json(), "a": "b"}
    )
    onnx.save(model, path)
    report = ferry.inspect(path)
    assert report.shapes == {"x": [1, 3, 640, 640]} and report.metadata == {"a": "b"}
    assert report.recipe["task"] == "detect" and "letterbox 640x640" in str(report)

    onnx.helper.set_model_props(model, {"ferry.recipe": "{"})
    onnx.save(model, path)
    assert "damaged" in warnings_of(path)["bad_recipe"]


@pytest.mark.parametrize(
    ("text", "options", "kind", "words"),
    [
        (
            NET.replace(" x)", " x, float[16,16,3,3] k)", 1),
            {},
            "initializers_as_inputs",
            "simplify",
        ),
        (NET.replace("batch", "1"), {}, "fixed_batch", "--shape x:batch,16,32,32"),
        (NET, {"opset": 60}, "opset", "opset 60.* --opset [23]"),
        (NET, {"ir_version": 60}, "ir_version", "IR version 60"),
        (NET.replace("Sin", "custom.Wave"), {}, "unknown_operators", "custom::Wave"),
        (NET.replace("Sin", "custom.Wave"), {}, "uncounted", "1 layer"),
        (NET, {"spare": (3,)}, "unused", "simplify"),
        (NET.replace("Sin(r)", "Dropout(r, , on)"), {"on": np.True_}, "training_mode", "eval"),
    ],
)
def test_a_warning_has_its_cure(make, text, options, kind, words):
    assert re.search(words, warnings_of(make(text, k=KERNEL, **options))[kind])


def test_the_page_stands_alone_and_keeps_names_as_text(cli, make, tmp_path):
    path = make(NET, k=KERNEL)
    model = onnx.load(path)
    name = model.graph.node[0].name = "</script><!--<b>REPORT_JSON\x1b\u2028"
    onnx.save(model, path)
    printed = json.loads(cli("inspect", path, "--json", "--html", tmp_path / "page.html").stdout)
    page = (tmp_path / "page.html").read_text()
    (embedded,) = re.findall(r'type="application/json">([^<]*)</script>', page)
    assert json.loads(embedded) == printed and printed["layers"][0]["name"] == name
    assert not re.search(r"https?:|src=|href=|innerHTML", page)
    assert "\x1b" not in cli("inspect", path, "--layers").stdout


def test_bad_input_exits_2_and_loses_nothing(cli, make, tmp_path):
    path = make(NET, k=KERNEL)
    before = path.read_bytes()
    assert "the model itself" in cli("inspect", path, "--html", path, status=2).stderr
    assert path.read_bytes() == before
    assert "dynamic axes" in cli("inspect", path, "--shape", "x:1,3,32,32", status=2).stderr
    (tmp_path / "cut.onnx").write_bytes(before[:200])
    assert "cut.onnx" in cli("inspect", tmp_path / "cut.onnx", status=2).stderr
