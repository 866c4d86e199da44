"""`ferry quantize`: the budget, declining, reports and bad input."""

import json

import numpy as np
import onnx
import pytest
from PIL import Image

import ferry
from images import noise
from quantize_helpers import quantized, residual_net, samples_of, weights
from simplify_helpers import model_of, normal

RECIPE = {"version": 1, "resize": {"rule": "stretch", "width": 16, "height": 16}}


@pytest.fixture
def folder(tmp_path):
    onnx.save(residual_net(), tmp_path / "net.onnx")
    np.save(tmp_path / "x.npy", normal(8, 3, 16, 16))
    return tmp_path


@pytest.fixture
def command(cli, folder):
    def run(*options, model="net.onnx", status=0):
        arguments = ["quantize", model, "-o", "q.onnx", "--threads", 1, *options]
        result = cli(*arguments, status=status, cwd=folder)
        assert (folder / "q.onnx").exists() == (status == 0)
        return result

    return run


def fragile_net():
    """The layer `fragile` ignores a loud part of its input, which lies in every channel alike."""
    centring = np.eye(32, dtype=np.float32) - np.float32(1 / 32)
    return model_of(
        "float[2,20,32] x",
        """a = MatMul(x, w0); b = Tanh(a); c = MatMul(b, w1); m = ReduceMean<axes=[2]>(x)
        loud = Mul(m, big); d = Add(c, loud); fragile = MatMul(d, w2); e = Tanh(fragile)
        y = MatMul(e, w3)""",
        w0=weights(32, 32),
        w1=weights(32, 32, seed=1),
        w2=centring @ weights(32, 32, seed=2),
        w3=weights(32, 32, seed=3),
        big=5000.0,
    )


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_only_the_sensitive_layer_goes_back_to_float(tmp_path, mode):
    data, other = samples_of(2, 20, 32), samples_of(2, 20, 32, seed=7)
    result = quantized(tmp_path, fragile_net(), data, mode=mode, max_drop=1)
    assert list(result.float_layers()) == ["fragile"]
    assert result.snr(other) > 25


def test_the_budget_is_judged_on_other_data(tmp_path):
    report = quantized(tmp_path, residual_net(), samples_of(1, 3, 16, 16, count=100)).report
    assert report.accuracy["held_out"]
    assert report.calibration_samples + report.accuracy["samples"] == 100
    report = quantized(tmp_path, residual_net(), samples_of(1, 3, 16, 16)).report
    assert (report.accuracy["held_out"], report.calibration_samples) == (True, 4)


def test_a_model_past_the_budget_is_declined_unless_forced(command, folder):
    options = ["--data", "x.npy", "--max-drop", 0, "--target", "aarch64"]
    assert "declined    it is past the budget" in command(*options, status=1).stdout
    assert "forced      it is past the budget" in command(*options, "--force").stdout

    before = (folder / "q.onnx").read_bytes()
    with pytest.raises(ferry.DeclinedError, match="past the budget") as raised:
        ferry.quantize(folder / "net.onnx", folder / "q.onnx", data=folder / "x.npy", max_drop=0)
    assert not raised.value.report.accuracy["within_budget"]
    assert (folder / "q.onnx").read_bytes() == before


def test_the_decision_follows_the_timing_unless_the_target_is_another_machine(command):
    options = ["--data", "x.npy", "--max-drop", 100, "--json"]
    report = json.loads(command(*options, "--force").stdout)
    is_slower = report["timing"]["after_ms"] > report["timing"]["before_ms"] * 1.03
    assert ["slower" in objection for objection in report["objections"]] == [True] * is_slower
    report = json.loads(command(*options, "--target", "x86_64").stdout)
    assert (report["objections"], report["timing"]["threads"]) == ([], 1)


def test_the_result_does_not_depend_on_the_threads(tmp_path):
    data = samples_of(2, 3, 16, 16)
    first, second = (quantized(tmp_path, residual_net(), data, threads=n).model for n in (1, 3))
    assert first == second


def test_photos_go_through_the_recipe_and_bad_ones_are_left_out(command, folder):
    model = residual_net()
    onnx.helper.set_model_props(model, {"ferry.recipe": json.dumps(RECIPE), "author": "me"})
    onnx.save(model, folder / "net.onnx")
    (folder / "photos").mkdir()
    for i in range(5):
        Image.fromarray(noise(20 + i, 30)).save(folder / "photos" / f"{i}.png")
    (folder / "photos" / "2.png").write_bytes((folder / "photos" / "2.png").read_bytes()[:100])
    (folder / "photos" / "empty.jpg").touch()

    result = command("--data", "photos", "--force", "--json")
    assert json.loads(result.stdout)["calibration_samples"] == 2
    assert "2.png" in result.stderr
    assert "empty.jpg" in result.stderr
    assert onnx.load(folder / "q.onnx").metadata_props == model.metadata_props
    picture = folder / "photos" / "0.png"
    before, after = (ferry.Model(folder / n).classify(picture)[0] for n in ("net.onnx", "q.onnx"))
    assert after.probability == pytest.approx(before.probability, rel=0.05)


def test_bad_data(command, folder):
    (folder / "empty").mkdir()
    assert "empty" in command("--data", "empty", status=2).stderr
    assert "--data" in command(status=2).stderr
    np.save(folder / "wrong.npy", normal(8, 16, 16, 3))
    message = command("--data", "wrong.npy", status=2).stderr
    assert "wrong.npy" in message
    assert "[N,3,16,16]" in message
    np.save(folder / "nan.npy", np.full((1, 3, 16, 16), np.nan, np.float32))
    assert "NaN" in command("--data", "nan.npy", status=2).stderr


def test_a_missing_output_folder_is_refused_before_the_data_is_read(cli, folder):
    result = cli("quantize", "net.onnx", "-o", "no/q.onnx", "--data", "none", status=2, cwd=folder)
    assert "no/q.onnx: cannot be written: there is no folder" in result.stderr


def test_nan_inside_the_model_names_its_node(command, folder):
    model = model_of(
        "float[N,3,16,16] x",
        """c = Conv(x, w); root = Sqrt(c); d = Conv(root, v); bad = IsNaN(d)
        y = Where(bad, c, d)""",
        w=weights(4, 3, 3, 3),
        v=weights(4, 4, 1, 1),
    )
    onnx.save(model, folder / "net.onnx")
    assert 'Sqrt that makes "root" gives NaN on x.npy' in command("--data=x.npy", status=2).stderr


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_a_quantized_model_is_refused(command, folder, mode):
    quantized(folder, residual_net(), samples_of(1, 3, 16, 16), mode=mode)
    assert "already quantized" in command("--data", "x.npy", model="int8.onnx", status=2).stderr


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Relu(x)", "nothing to quantize"),
        ("h = Cast<to=10>(x); c = Conv(h, half); y = Cast<to=1>(c)", "float16, not float32"),
    ],
)
def test_a_model_with_nothing_to_quantize(command, folder, body, message):
    w = weights(3, 3, 3, 3)
    model = model_of("float[N,3,16,16] x", body, w=w, half=w.astype(np.float16))
    onnx.save(model, folder / "net.onnx")
    assert message in command("--data", "x.npy", status=1).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target gpu", "x86_64, aarch64, openvino, qnn, tensorrt, ncnn"),
        ("--ranges best", "least-error, min-max, percentile, entropy"),
        ("--percentile 5", "more than 50"),
        ("--static --dynamic", "not both"),
        ("--dynamic --target tensorrt", "cannot run dynamic"),
        ("--keep-float c9", 'no layer is named "c9"'),
    ],
)
def test_wrong_usage(command, options, message):
    assert message in command("--data", "x.npy", *options.split(), status=2).stderr
