"""Small transformers with random weights, as each of PyTorch's exporters writes them."""

import warnings

import numpy as np
import torch
import transformers

LAYERS = 2
SIZES = {
    "hidden_size": 32,
    "num_attention_heads": 4,
    "num_hidden_layers": LAYERS,
    "intermediate_size": 48,
}


def tokens(batch, length, names):
    """The rows after the first are padded."""
    random = np.random.default_rng(length)
    mask = np.ones((batch, length), np.int64)
    for row in range(1, batch):
        mask[row, max(1, length - 2 * row) :] = 0
    every = {
        "input_ids": random.integers(2, 50, (batch, length)),
        "attention_mask": mask,
        "token_type_ids": random.integers(0, 2, (batch, length)),
    }
    return {name: every[name] for name in names}


def _floats(name, *shape):
    return lambda batch, _: {name: np.random.default_rng(1).standard_normal((batch, *shape), "f")}


def _text(*names):
    return lambda batch, length: tokens(batch, length, ("input_ids", "attention_mask", *names))


def _model(kind, attention, **sizes):
    config = transformers.AutoConfig.for_model(kind, **sizes)
    return transformers.AutoModel.from_config(config, attn_implementation=attention)


def _whisper_encoder(attention):
    sizes = {"d_model": 32, "encoder_attention_heads": 4, "decoder_attention_heads": 4}
    sizes |= {"encoder_layers": LAYERS, "decoder_layers": 1, "encoder_ffn_dim": 48}
    sizes |= {"decoder_ffn_dim": 48, "num_mel_bins": 8, "max_source_positions": 10}
    return _model("whisper", attention, **sizes).encoder


def _detr(attention):
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic"
    )
    sizes = {"d_model": 32, "encoder_attention_heads": 4, "decoder_attention_heads": 4}
    sizes |= {"encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 48}
    sizes |= {"decoder_ffn_dim": 48, "num_queries": 5, "backbone_config": backbone}
    return _model("detr", attention, **sizes)


# For each: how it is made, and its inputs at a batch and a length.
KINDS = {
    "bert": (lambda a: _model("bert", a, vocab_size=50, **SIZES), _text("token_type_ids")),
    "distilbert": (
        lambda a: _model("distilbert", a, vocab_size=50, hidden_dim=48, **SIZES),
        _text(),
    ),
    "gpt2": (
        lambda a: _model("gpt2", a, vocab_size=50, n_positions=64, use_cache=False, **SIZES),
        _text(),
    ),
    "vit": (
        lambda a: _model("vit", a, image_size=16, patch_size=4, **SIZES),
        _floats("pixel_values", 3, 16, 16),
    ),
    "whisper": (_whisper_encoder, _floats("input_features", 8, 20)),
    "detr": (_detr, _floats("pixel_values", 3, 32, 48)),
}


def randomized(net):
    """At their first values, norms and biases would hide a fault, and attention is nearly even."""
    for name, parameter in net.named_parameters():
        spread = 0.2 if parameter.dim() > 1 else 0.3
        is_scale = parameter.dim() == 1 and name.endswith("weight")
        torch.nn.init.normal_(parameter, float(is_scale), spread)
    return net.eval()


class _ByPosition(torch.nn.Module):
    def __init__(self, net, names):
        super().__init__()
        self.net, self.names = net, names

    def forward(self, *tensors):
        return self.net(**dict(zip(self.names, tensors, strict=True)))[0]


def export(net, inputs, path, exporter, opset=None):
    """The batch is free, and so is the length of integer inputs."""
    free = {
        name: {0: "batch", 1: "sequence"} if array.dtype == np.int64 else {0: "batch"}
        for name, array in inputs.items()
    }
    if exporter == "dynamo":
        options = {"dynamic_shapes": (tuple(free.values()),), "external_data": False}
    else:
        options = {"dynamic_axes": free, "dynamo": False, "opset_version": opset or 17}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            _ByPosition(net, list(inputs)).eval(),
            tuple(map(torch.from_numpy, inputs.values())),
            path,
            input_names=list(inputs),
            output_names=["hidden"],
            verbose=False,
            **options,
        )
    return path


def tiny_transformer(path, kind, exporter, attention, opset=None):
    torch.manual_seed(0)
    make, inputs = KINDS[kind]
    return export(randomized(make(attention)), inputs(2, 7), path, exporter, opset)
