"""ferry.export on small modules: the graph, its inputs and outputs, and the check."""

import dataclasses
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper
from torch import nn

import ferry
from export_helpers import Function, assert_computes, export, run_file, shapes, small_cnn

PICTURE = torch.randn(1, 3, 16, 16, generator=torch.Generator().manual_seed(0))
ROWS = PICTURE[0, 0, :2, :6]


def test_writes_one_plain_graph_with_a_free_batch(out, capfd):
    net = small_cnn()
    report = export(net, PICTURE, out)
    assert capfd.readouterr() == ("", "")
    assert list(out.parent.iterdir()) == [out]
    assert shapes(report.inputs) == {"input": ["batch", 3, 16, 16]}
    assert shapes(report.outputs) == {"output": ["batch", 5]}
    assert report.check.checked and report.check.batch_sizes == [1, 3]
    assert report.bytes == out.stat().st_size and not report.warnings
    onnx.checker.check_model(out, full_check=True)
    graph = onnx.load(out).graph
    assert {node.op_type for node in graph.node}.isdisjoint({"BatchNormalization", "Dropout"})
    assert "6.weight" in {weight.name for weight in graph.initializer}
    assert_computes(out, net.eval(), torch.randn(7, 3, 16, 16))


def test_leaves_the_module_as_it_was(out):
    net = small_cnn()
    net[3].eval()
    weights = {key: value.clone() for key, value in net.state_dict().items()}
    modes, random_state = [part.training for part in net.modules()], torch.get_rng_state()
    export(net, PICTURE, out)
    with pytest.raises(ferry.Error, match=r"fails in PyTorch on float32 \[1,4,16,16\]"):
        export(net, torch.zeros(1, 4, 16, 16), out)
    assert [part.training for part in net.modules()] == modes
    assert torch.equal(torch.get_rng_state(), random_state)
    torch.testing.assert_close(dict(net.state_dict()), weights, rtol=0, atol=0)


@pytest.mark.parametrize("opset", [11, 13, 18, 21])
def test_writes_the_opset_asked_for(out, opset):
    net = small_cnn().eval()
    assert export(net, PICTURE, out, opset=opset).opset == opset
    assert [(each.domain, each.version) for each in onnx.load(out).opset_import] == [("", opset)]
    assert_computes(out, net, PICTURE)


def test_names_shapes_and_initializers_as_inputs(out):
    net = small_cnn().eval()
    report = export(
        nn.DataParallel(net),
        output=out,
        shapes={"image": ("n", 3, "h", "w")},
        output_names=["scores"],
        keep_initializers_as_inputs=True,
    )
    assert shapes(report.inputs) == {"image": ["n", 3, "h", "w"]}
    assert shapes(report.outputs) == {"scores": ["n", 5]}
    graph = onnx.load(out).graph
    assert [each.name for each in graph.input[1:]] == [each.name for each in graph.initializer]
    assert_computes(out, net, torch.randn(2, 3, 21, 40))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"opset": 10}, "too old"),
        ({"opset": 90}, "unknown to onnx"),
        ({"shapes": "input:1,3,-1,16"}, '"-1" is neither a size nor a word'),
        ({"shapes": "image:1,3,16,16"}, 'no input "image".* has input'),
        ({"shapes": "1,3,16"}, r"gives \[1,3,16\], but input"),
        ({"input_names": ["a", "b"]}, "2 input names .* 1 input"),
        ({"input_names": ["a"], "output_names": ["a"]}, "used twice"),
        ({"data": "absent.npy"}, "absent.npy: no such file"),
    ],
)
def test_refuses_wrong_options(out, options, message):
    with pytest.raises(ferry.Error, match=message):
        export(small_cnn(), PICTURE, out, **options)
    assert not list(out.parent.iterdir())


@dataclasses.dataclass
class Answer:
    pooled: torch.Tensor
    parts: dict
    absent: None = None


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(11, 8)
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 1)

    def forward(self, ids, mask, gain=1.0, unused=None):
        states = self.encoder(self.embedding(ids), src_key_padding_mask=mask == 0) * gain
        return Answer(states.mean(1), {"states": states, "best": states.argmax(-1)})


def test_token_ids_masks_constants_and_nested_outputs(out):
    net, ids = Text().eval(), torch.arange(6)[None]
    example = {"ids": ids, "mask": torch.ones_like(ids), "gain": 2.0, "unused": ROWS}
    report = export(net, example, out)
    assert shapes(report.inputs) == {"ids": ["batch", 6], "mask": ["batch", 6]}
    assert list(shapes(report.outputs)) == ["pooled", "parts_states", "parts_best"]
    assert report.warnings == ['input "unused" is not used, so the file does not have it']
    ids, mask = torch.randint(11, (4, 6)), torch.tensor([[1, 1, 1, 1, 0, 0]] * 4)
    expected = net(ids, mask, 2.0).pooled.detach()
    np.testing.assert_allclose(run_file(out, ids, mask)[0], expected, 1e-3, 1e-5)


@pytest.mark.parametrize("masking", ["none", "causal", "bool", "float"])
def test_attention_at_an_old_opset(out, masking):
    mask = torch.ones(16, 16).triu()
    options = {"causal": {"is_causal": True}, "bool": {"attn_mask": mask.bool(), "scale": 0.5}}
    options = (options | {"float": {"attn_mask": mask}}).get(masking, {})
    fused = nn.functional.scaled_dot_product_attention
    net = Function(lambda x: nn.functional.scaled_dot_product_attention(x, x * 2, x, **options))
    assert export(net, PICTURE, out, opset=12).opset == 12
    assert nn.functional.scaled_dot_product_attention is fused
    assert_computes(out, net, torch.randn(2, 3, 16, 16))


def test_finds_that_a_shape_is_of_token_ids(out):
    net = nn.Embedding(9, 4)
    report = export(net, output=out, shapes="ids:batch,length")
    assert report.inputs[0].type == "int64"
    assert shapes(report.outputs) == {"output": ["batch", "length", 4]}
    assert_computes(out, net, torch.randint(9, (5, 3)))


def test_fixes_a_batch_that_pytorch_cannot_vary(out):
    net = Function(lambda x: x.view(1, 6) * 2)
    with pytest.warns(UserWarning, match="only at batch 1"):
        report = ferry.export(net, ROWS[:1], out)
    assert shapes(report.inputs) == {"input": [1, 6]}
    with pytest.raises(ferry.Error, match="fails in PyTorch"):
        export(net, ROWS[:1], out, shapes="batch,6")


def test_a_module_that_writes_to_its_input(out):
    example = ROWS.clone()
    export(Function(lambda x: x.mul_(2) + 1), example, out)
    assert torch.equal(example, ROWS)
    assert_computes(out, lambda x: x * 2 + 1, ROWS)


def test_the_second_exporter_takes_what_the_first_cannot(out):
    net = Function(lambda x: torch.fft.rfft(x).abs())
    assert export(net, ROWS, out).exporter == "dynamo"
    assert list(out.parent.iterdir()) == [out]
    for local in (Path(__file__).parent, Path(sys.prefix)):
        assert bytes(local) not in out.read_bytes()
    assert_computes(out, net, torch.randn(5, 6))


def test_the_second_exporter_takes_what_the_first_gets_wrong(out):
    net = Function(lambda x: x / len(x))
    assert export(net, ROWS, out, opset=17).exporter == "dynamo"
    assert onnx.load(out).opset_import[0].version == 17
    assert_computes(out, net, torch.randn(5, 6))


def test_names_an_operator_that_cannot_be_exported(out):
    with pytest.raises(ferry.Error, match=r"(?s)aten::linalg_eigvalsh has no ONNX form.*Write"):
        export(Function(torch.linalg.eigvalsh), torch.eye(3)[None], out)


def test_names_the_opset_that_an_operator_needs(out):
    net = Function(torch.tril)
    with pytest.raises(ferry.Error, match=r"(?s)aten::tril needs opset 14.*--opset 14"):
        export(net, PICTURE, out, opset=11)


def as_exported(right, wrong):
    return Function(lambda x: wrong(x) if torch.onnx.is_in_onnx_export() else right(x))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (lambda x: x, lambda x: x * 1.003),
        (lambda x: x * 1e-9, lambda x: x * 2e-9),
        (lambda x: x.abs().sqrt(), lambda x: x.sqrt()),
        (lambda x: (x + 1, x + 2), lambda x: (x + 1, x + 3)),
        (lambda x: x.argmax(1), lambda x: x.argmin(1)),
        (lambda x: x + 1, lambda x: (x + 1)[:2]),
    ],
    ids=["slightly", "tiny values", "NaN", "second output", "integers", "at batch 3"],
)
def test_a_wrong_file_is_not_written(out, right, wrong):
    out.write_text("before")
    with pytest.raises(ferry.Error, match="nothing was written") as caught:
        export(as_exported(right, wrong), ROWS, out)
    assert " differs on " in str(caught.value)
    assert list(out.parent.iterdir()) == [out] and out.read_text() == "before"


class Cancelling(nn.Module):
    """Loses most of its digits, and other ones when exported."""

    def forward(self, x):
        offset = 20000.0 if torch.onnx.is_in_onnx_export() else 40000.0
        return (x + offset) - offset


@pytest.mark.parametrize(
    ("net", "example", "reason"),
    [
        (Function(lambda x: x + torch.randn_like(x)), ROWS, "changes from run to run"),
        (Function(lambda x: x * float("nan")), ROWS, "NaN or infinite on every input"),
        (Function(lambda x: (x - 1e9).relu()), ROWS, "zero on every input"),
        (Cancelling(), ROWS, "PyTorch's own rounding"),
        (nn.Conv2d(3, 2, 1).double(), PICTURE.double(), "cannot run it"),
        (Function(lambda x: x * 2 if x.max() < 1e9 else x), ROWS, "values in Python (test_exp"),
    ],
)
def test_says_what_it_could_not_check(out, net, example, reason):
    report = export(net, example, out)
    assert not report.check.checked
    assert reason in report.warnings[0] and "NOT " in str(report)


def test_an_output_that_is_blank_on_the_example_is_checked_at_another_scale(out):
    right, wrong = (lambda x: (x - 100).relu()), (lambda x: (x - 100).relu() * 2)
    assert export(Function(right), ROWS, out).check.checked
    with pytest.raises(ferry.Error, match="differs on values from 0 to 255"):
        export(as_exported(right, wrong), ROWS, out)


class Branching(nn.Module):
    def forward(self, x):
        if x.sum() > 0:
            return x * 2
        return x - 1


def test_a_branch_on_values_is_kept_or_refused(out):
    report = export(Branching(), ROWS.abs(), out)
    assert report.check.checked and report.exporter == "torchscript"
    assert_computes(out, Branching(), -ROWS.abs())
    with pytest.raises(ferry.Error, match=r"test_export.py:\d+.*torch.where"):
        export(Function(lambda x: x * 2 if x.sum() > 0 else x - 1), ROWS.abs(), out)


def test_a_branch_on_a_shape_is_no_cause_for_doubt(out):
    assert export(Function(lambda x: x * 2 if x.shape[1] > 3 else x), ROWS, out).check.checked


@pytest.mark.parametrize("form", ["npy", "npz", "test_data_set"])
def test_checks_on_the_users_data(out, form):
    def save(array):
        if form == "test_data_set":
            (out.parent / "test_data_set_0").mkdir(exist_ok=True)
            onnx.save_tensor(
                numpy_helper.from_array(array), out.parent / "test_data_set_0" / "input_0.pb"
            )
            return out.parent
        path = out.with_suffix(f".{form}")
        np.save(path, array) if form == "npy" else np.savez(path, input=array)
        return path

    net = as_exported(lambda x: x + 1, lambda x: x.clamp(max=50) + 1)
    rows = np.ones((4, 6))
    samples = 1 if form == "test_data_set" else 4  # A test set is one run, whatever its batch.
    assert export(net, ROWS, out, data=save(rows)).check.data_samples == samples
    with pytest.raises(ferry.Error, match=r"takes float32 \[batch,6\], got float32 \[\d,5\]"):
        export(net, ROWS, out, data=save(rows[:, :5]))
    if form == "npy":
        rows[2] = 99
        with pytest.raises(ferry.Error, match=r"net\.npy, row 2"):
            export(net, ROWS, out, data=save(rows))


def test_weights_past_the_limit_go_to_a_second_file(out, monkeypatch):
    monkeypatch.setattr("ferry._export.onnx_file.ONE_FILE_LIMIT", 1000)
    net = nn.Linear(6, 500)
    export(net, ROWS, out)
    assert sorted(path.name for path in out.parent.iterdir()) == ["net.onnx", "net.onnx.data"]
    assert_computes(out, net, ROWS)
