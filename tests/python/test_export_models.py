"""Models as training leaves them: fake quantizers, adaptive pools and a bare squeeze."""

import copy

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.ao import quantization

import ferry
from export_helpers import Function, assert_computes, export, run_file

pytestmark = pytest.mark.filterwarnings("ignore")
PICTURE = torch.randn(2, 3, 19, 23, generator=torch.Generator().manual_seed(0))


def prepared(qconfig):
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 8, 3), nn.ReLU()]
    layers += [nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(32, 10)]
    net = nn.Sequential(quantization.QuantStub(), *layers, quantization.DeQuantStub())
    quantization.fuse_modules_qat(net, [["1", "2", "3"], ["4", "5"]], inplace=True)
    net[6].unused = nn.quantized.FloatFunctional()  # Its quantizer never sees a value.
    net.qconfig = qconfig
    return quantization.prepare_qat(net)


FOUR_BITS = quantization.QConfig(
    activation=quantization.FakeQuantize.with_args(quant_min=0, quant_max=63),
    weight=quantization.default_weight_fake_quant.with_args(quant_min=-7, quant_max=7),
)


@pytest.mark.parametrize(
    "qconfig",
    [
        quantization.get_default_qat_qconfig("x86", 0),
        quantization.get_default_qat_qconfig("x86", 1),
        quantization.get_default_qat_qconfig("qnnpack"),
        FOUR_BITS,
    ],
)
def test_quantization_aware_training_is_written_as_qdq(out, qconfig):
    net = prepared(qconfig)
    net(torch.randn(16, 3, 20, 24))
    frozen = copy.deepcopy(net).eval().apply(quantization.disable_observer)
    x = torch.randn(64, 3, 20, 24)
    assert export(net, 5 * x[:2], out).check.checked
    # Its observers were on, and did not see the example.
    assert torch.equal(
        net[0].activation_post_process.scale, frozen[0].activation_post_process.scale
    )

    graph = onnx.load(out).graph
    assert "BatchNormalization" not in {node.op_type for node in graph.node}
    makers = {node.output[0]: node for node in graph.node}
    for layer in (node for node in graph.node if node.op_type in ("Conv", "Gemm")):
        dequantize = makers[layer.input[1]]
        assert dequantize.op_type == "DequantizeLinear"
        assert makers.get(dequantize.input[0], dequantize).op_type != "QuantizeLinear"
    step = frozen[8].activation_post_process.scale.item()
    expected = frozen(x).detach().numpy()
    for got in (run_file(out, x)[0], ferry.Model(out).run({"input": x.numpy()})["output"]):
        assert np.abs(got - expected).max() <= 1.01 * step
        assert (np.abs(got - expected) > step / 2).mean() < 0.1


def test_fake_quantizers_that_saw_no_data_are_refused(out):
    with pytest.raises(ferry.Error, match="have seen no data"):
        export(prepared(quantization.get_default_qat_qconfig("x86")), PICTURE, out)


@pytest.mark.parametrize("is_free", [False, True])
@pytest.mark.parametrize(
    "pool",
    [
        nn.AdaptiveAvgPool2d(7),
        nn.AdaptiveMaxPool2d(3),
        nn.AdaptiveAvgPool2d((None, 5)),
        nn.AdaptiveMaxPool2d((30, 1)),
        nn.Sequential(nn.Flatten(2), nn.AdaptiveMaxPool1d(4)),
        nn.AdaptiveAvgPool3d((2, 4, 4)),
    ],
    ids=str,
)
def test_adaptive_pools_that_do_not_divide(out, pool, is_free):
    report = export(pool, PICTURE, out, shapes="batch,3,h,w" if is_free else ())
    assert report.check.checked and report.exporter == "torchscript"
    for height, width in [(1, 1), (5, 64), (14, 21), (97, 6)] if is_free else [(19, 23)]:
        assert_computes(out, pool, torch.randn(3, 3, height, width))


@pytest.mark.parametrize("ending", [nn.Linear(3, 5), nn.Identity()], ids=str)
def test_a_bare_squeeze(out, ending):
    net = nn.Sequential(nn.AdaptiveAvgPool2d(1), Function(torch.squeeze), ending)
    recipe = {"resize": {"rule": "stretch", "width": 23, "height": 19}}
    assert export(net, PICTURE, out, recipe=recipe, task="classify").check.checked
    assert_computes(out, net, PICTURE)
    model, red = ferry.Model(out), np.uint8([[[255, 0, 0]]])
    expected = net(torch.tensor(ferry.preprocess(red, model.recipe))).softmax(0).max().item()
    for top in (model.classify(red), *model.classify([red] * 3)):
        assert top[0].probability == pytest.approx(expected, abs=1e-5)


def test_a_bare_squeeze_leaves_a_file_that_takes_one_image(out):
    recipe = {"resize": {"rule": "stretch", "width": 23, "height": 19}}
    norm = nn.Sequential(nn.AdaptiveAvgPool2d(1), Function(torch.squeeze), nn.BatchNorm1d(3)).eval()
    export(norm, PICTURE, out, recipe=recipe, task="regress")
    np.testing.assert_allclose(run_file(out, PICTURE[:1])[0], norm(PICTURE)[:1].detach(), atol=1e-6)
    mask = Function(lambda x: (x[:, :1] - 0.5).squeeze())
    export(mask, PICTURE, out, recipe=recipe, task="segment")
    assert ferry.Model(out).segment(np.uint8([[[255, 0, 0]]])).classes.tolist() == [[1]]
