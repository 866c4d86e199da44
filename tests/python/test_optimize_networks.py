"""Whole transformers, as PyTorch exports them."""

import functools

import numpy as np
import pytest
import torch

from optimize_helpers import optimized
from simplify_helpers import normal
from tiny_transformers import KINDS, LAYERS, export, randomized, tiny_transformer

FORMS = [
    pytest.param(
        kind,
        exporter,
        attention,
        # The new exporter takes seconds for each.
        marks=[pytest.mark.full] * (exporter == "dynamo" and (kind, attention) != ("bert", "sdpa")),
    )
    for kind in KINDS
    for exporter in ("torchscript", "dynamo")
    for attention in ("eager", "sdpa")
    if (kind, attention) != ("detr", "sdpa")  # transformers has none for its backbone.
]


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    @functools.cache
    def make(kind, exporter="torchscript", attention="eager", opset=None):
        path = tmp_path_factory.mktemp("network") / "net.onnx"
        return tiny_transformer(path, kind, exporter, attention, opset)

    return make


def inputs_of(kind, batch=3, length=11):
    return KINDS[kind][1](batch, length)


@pytest.mark.parametrize(("kind", "exporter", "attention"), FORMS)
def test_every_block_is_fused(network, tmp_path, kind, exporter, attention):
    result = optimized(tmp_path, network(kind, exporter, attention))
    blocks = 5 if kind == "detr" else LAYERS
    assert result.ops["MultiHeadAttention"] == result.report.attention_blocks == blocks
    assert not result.ops.keys() & {"Softmax", "Erf", "IsNaN"}
    assert result.ops["SkipLayerNormalization"] >= 2 * LAYERS
    if kind in ("bert", "distilbert", "gpt2"):
        assert result.ops["EmbedLayerNormalization"] == 1 and not result.ops["LayerNormalization"]
    if kind != "detr":
        assert (
            result.report.fused.get("bias_gelu", result.ops["Gelu"] + result.ops["FastGelu"])
            == LAYERS
        )
        assert result.ops["Transpose"] <= 1  # None is left of those that split the heads.
    for batch, length in ((3, 11), (1, 1)):
        assert result.snr(inputs_of(kind, batch, length)) > 90


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_masks_with_holes_and_with_rows_that_see_nothing(network, tmp_path, kind, attention):
    inputs = inputs_of(kind, 3, 6)
    inputs["attention_mask"] = np.array([[0, 0, 1, 1, 1, 1], [1, 0, 1, 0, 1, 1], [0] * 6])
    assert optimized(tmp_path, network(kind, attention=attention)).snr(inputs) > 90


def test_an_old_opset_with_its_norms_spelled_out(network, tmp_path):
    result = optimized(tmp_path, network("bert", opset=14))
    assert result.report.fused["layer_norm"] == 2 * LAYERS + 1
    assert result.report.fused["attention"] == LAYERS and not result.ops["ReduceMean"]
    assert result.snr(inputs_of("bert")) > 90


def test_fixed_shapes(network, tmp_path):
    inputs = inputs_of("bert", 1, 8)
    shapes = {name: array.shape for name, array in inputs.items()}
    result = optimized(tmp_path, network("bert"), shapes=shapes)
    assert result.ops["MultiHeadAttention"] == LAYERS and result.ops["EmbedLayerNormalization"] == 1
    assert result.snr(inputs) > 90


def test_each_target_gets_its_own_fusions(network, tmp_path):
    cuda = optimized(tmp_path, network("bert"), target="cuda")
    attention = [node for node in cuda.model.graph.node if node.op_type == "MultiHeadAttention"]
    assert [bool(node.input[3]) for node in attention] == [True] * LAYERS
    assert cuda.report.timing is None and cuda.snr(inputs_of("bert")) > 90

    tensorrt = optimized(tmp_path, network("bert", opset=14), target="tensorrt")
    assert {node.domain for node in tensorrt.model.graph.node} == {""}
    assert tensorrt.ops["LayerNormalization"] == 2 * LAYERS + 1
    assert "TensorRT fuses it itself" in tensorrt.reasons()
    assert tensorrt.snr(inputs_of("bert")) > 90


@pytest.mark.parametrize("kind", ["bert", "gpt2", "vit"])
@pytest.mark.parametrize("target", ["cuda", "tensorrt"])
def test_float16_reaches_through_attention(network, tmp_path, kind, target):
    result = optimized(tmp_path, network(kind), fp16=True, target=target, data=inputs_of(kind))
    assert not result.report.objections
    assert not [each for each in result.report.fp16["float_nodes"] if "65504" in each["reason"]]
    assert result.snr(inputs_of(kind, 2, 13)) > 40


class OwnAttention(torch.nn.Module):
    """As timm writes it: one product gives the queries, the keys and the values."""

    def __init__(self, is_causal):
        super().__init__()
        self.qkv, self.is_causal = torch.nn.Linear(24, 72), is_causal

    def forward(self, x):
        batch, length, _ = x.shape
        q, k, v = self.qkv(x).reshape(batch, length, 3, 4, 6).permute(2, 0, 3, 1, 4).unbind(0)
        y = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=self.is_causal)
        return [y.transpose(1, 2).reshape(batch, length, 24)]


class StockAttention(torch.nn.Module):
    def __init__(self, need_weights):
        super().__init__()
        self.inner = torch.nn.MultiheadAttention(24, 4, batch_first=True)
        self.need_weights = need_weights

    def forward(self, x):
        padding = x[..., 0] > 1
        return self.inner(x, x + 1, x, padding, need_weights=self.need_weights)


@pytest.mark.parametrize("flag", [False, True])
@pytest.mark.parametrize("kind", [OwnAttention, StockAttention])
def test_attention_of_ones_own(tmp_path, kind, flag):
    torch.manual_seed(0)
    path = export(
        randomized(kind(flag)), {"x": normal(2, 5, 24)}, tmp_path / "n.onnx", "torchscript"
    )
    result = optimized(tmp_path, path)
    assert result.ops["MultiHeadAttention"] == 1 and not result.ops["Softmax"]
    assert kind is StockAttention or not result.ops["Transpose"]
    assert result.snr({"x": normal(3, 5, 24)}) > 90
