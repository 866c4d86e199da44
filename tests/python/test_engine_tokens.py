"""A transformer's tokens that no output shows are not computed."""

import numpy as np
import onnx
import pytest
import torch
import transformers

import ferry
from quantize_helpers import decibels, native_kernels, native_layers, run_natively
from simplify_helpers import run
from tiny_transformers import SIZES, export, randomized, tiny_transformer, tokens

NAMES = ["input_ids", "attention_mask"]


@pytest.fixture(scope="module", params=["eager", "sdpa"])
def classifier(request, tmp_path_factory):
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=50, num_labels=5, attn_implementation=request.param, **SIZES
    )
    net = randomized(transformers.BertForSequenceClassification(config))
    path = tmp_path_factory.mktemp("tokens") / "classifier.onnx"
    export(net, tokens(2, 7, NAMES), path, "old")
    ferry.simplify(path, path.with_name("simple.onnx"))
    return path.with_name("simple.onnx")


def masked(lengths, padded_length=100):
    inputs = tokens(len(lengths), padded_length, NAMES)
    inputs["attention_mask"] = np.int64(np.arange(padded_length) < np.array(lengths)[:, None])
    return inputs


@pytest.mark.parametrize("is_int8", [False, True])
def test_padding_is_skipped_and_changes_nothing(classifier, is_int8):
    path = classifier
    if is_int8:
        path = classifier.with_name("int8.onnx")
        ferry.quantize(classifier, path, max_drop=100, force=True)
    model = ferry.Model(path, provider_options={"backend": "native"}, threads=2)
    holes = masked([100, 60, 9])
    holes["attention_mask"][:, 3:7] = 0
    holes["attention_mask"][0, :50] = 0
    # In turn on one model, so that each finds what the last left in the padding.
    for inputs in [
        masked([100, 1, 70]),
        masked([3, 100, 17]),
        holes,
        masked([5, 0, 99]),
        masked([8]),
    ]:
        [actual] = model.run(inputs).values()
        assert decibels(run(onnx.load(path), inputs)[0], actual) > (30 if is_int8 else 100)
    assert "lengths" in native_kernels(path, masked([9, 30]))


def test_the_last_block_computes_one_token(classifier):
    layers = native_layers(classifier, masked([100]))
    first, last = (row["flops"] for row in layers if "/intermediate/dense" in row["name"])
    assert first == 100 * last


def test_padding_that_an_output_shows_is_computed(tmp_path):
    path = tiny_transformer(tmp_path / "bert.onnx", "distilbert", "old", "eager")
    inputs = masked([9, 30], 40)
    assert decibels(run(onnx.load(path), inputs)[0], run_natively(path, inputs)[0]) > 100
    assert "lengths" not in native_kernels(path, inputs)
