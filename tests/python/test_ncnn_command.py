"""`ferry convert`, `ferry onnx2ncnn`, and `ferry verify` of a .param."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import ferry
from ncnn_helpers import Graph, converted, run_ncnn

TESTS = Path(__file__).resolve().parents[1]
CASES = sorted((TESTS / "data" / "ncnn").iterdir())


def small_network(g, shape=(1, 3, 8, 8), width=8):
    x = g.input(list(shape), "image", g.floats(1, 3, 8, 8))
    x = g.Relu(g.Conv(x, g.floats(width, 3, 3, 3), g.floats(width), pads=[1] * 4))
    x = g.MaxPool(g.Tanh(x), kernel_shape=[2, 2], strides=[2, 2])
    x = g.Conv(x, g.floats(4, width, 1, 1))
    return g.Gemm(g.Flatten(g.GlobalAveragePool(x)), g.floats(4, 10), outputs=["scores"])


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    g = Graph()
    converted(g, folder, small_network(g))
    return folder


@pytest.fixture
def pair(made, tmp_path):
    """A model and its conversion, to damage."""
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    return tmp_path / "model.onnx", tmp_path / "model.param"


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.name)
def test_reported_fault(case, tmp_path):
    def arrays(kind):
        files = sorted((case / "test_data_set_0").glob(f"{kind}_*.pb"))
        return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]

    report = ferry.convert(case / "model.onnx", tmp_path / "net", data=case, threads=1)
    assert report.checked
    feeds = {blob.name: array for blob, array in zip(report.inputs, arrays("input"), strict=True)}
    for actual, expected in zip(run_ncnn(report, feeds).values(), arrays("output"), strict=True):
        assert actual.shape == expected.shape[1:]
        np.testing.assert_allclose(actual, expected[0], rtol=1e-4, atol=1e-4)


def test_a_raw_export_converts_in_one_step(cli, tmp_path):
    g = Graph(opset=11)
    path = g.save(tmp_path / "raw.onnx", small_network(g, ("N", 3, "h", "w")))
    model = onnx.load(path)
    for weight in model.graph.initializer:
        model.graph.input.append(helper.make_tensor_value_info(weight.name, 1, weight.dims))
    onnx.save(model, path)

    text = cli("convert", path, "--to", "ncnn", "-o", tmp_path / "net.v2").stdout
    assert "input   image [3,-1,-1]\noutput  scores [10]\n" in text
    assert "in ncnn it agrees on" in text
    assert names_in(tmp_path) == ["net.v2.bin", "net.v2.h", "net.v2.param", "raw.onnx"]

    report = json.loads(cli("convert", path, "--shape", "image:1,3,6,10", "--json").stdout)
    assert report["inputs"][0]["shape"] == [3, 6, 10]
    assert report["check"]["verdict"] == "agrees"
    assert "image [1,3,6,10]" in cli("verify", path, tmp_path / "raw.param").stdout


def test_fp16_halves_the_weights_that_it_can_hold(tmp_path):
    g = Graph()
    x = g.input([1, 3, 100])
    outputs = [g.MatMul(x, g.floats(100, 301)), g.MatMul(x, 1e6 * g.floats(100, 2))]
    report = converted(g, tmp_path, *outputs, fp16=True, least_db=60)
    assert (tmp_path / "model.bin").stat().st_size == 4 + 2 * 30100 + 4 + 4 * 200
    assert report.check["precision"] == "float16"
    assert ferry.verify(tmp_path / "model.onnx", tmp_path / "model.param").precision == "float16"


def test_inputs_and_constants_may_be_outputs(tmp_path):
    g = Graph()
    x = g.input([1, 2, 3])
    g.input([4], "unused")
    y = g.Relu(x)
    report = converted(g, tmp_path, x, y, g.Identity(y), g.Neg(y), g.Neg(g.floats(1, 3)))
    assert [blob.name for blob in report.outputs][:2] == ["x0_2", y]


def test_a_mismatch_names_the_layer_and_leaves_the_old_files(cli, pair):
    model, param = pair
    before = {path: path.read_bytes() for path in param.parent.iterdir()}
    error = cli("convert", model, "--fp16", "--min-snr", 100, status=1).stderr
    assert 'the first wrong layer is Convolution "Conv0"' in error
    assert "nothing was written" in error
    assert {path: path.read_bytes() for path in param.parent.iterdir()} == before


def test_all_that_cannot_be_converted_is_listed(cli, tmp_path):
    g = Graph()
    x = g.input([1, 2, "h", "w"], "x", g.floats(1, 2, 6, 6))
    hidden = g.Relu(x)
    outputs = [
        g.Relu(g.Reshape(g.op("Mystery", hidden, domain="custom"), [1, -1])),
        g.Conv(g.Hardmax(hidden), g.input([2, 2, 3, 3])),
        g.Resize(x, "", [1.0, 1.0, 1.5, 1.5], mode="linear"),
        g.Mul(x, g.Cast(g.Size(x), to=1)),
        g.MaxPool(x, kernel_shape=[2, 2], outputs=2)[1],
    ]
    error = cli("convert", g.save(tmp_path / "model.onnx", *outputs), status=1).stderr
    listed = dict(re.findall(r'^  (?:custom\.)?(\w+) ".*?": (.*)$', error, re.MULTILINE))
    assert listed.keys() == {"Mystery", "Hardmax", "Conv", "Resize", "Size", "MaxPool"}
    assert "6 nodes cannot be converted" in error
    assert f"--outputs {hidden}" in listed["Hardmax"]
    assert "--shape" in listed["Resize"]
    assert "weight to be constant" in listed["Conv"]
    assert names_in(tmp_path) == ["model.onnx"]

    # The ways round work.
    cli(
        "convert",
        tmp_path / "model.onnx",
        "--shape",
        "x:1,2,5,9",
        "--outputs",
        ",".join(outputs[2:4]),
    )


def test_names_that_a_param_cannot_hold_are_mapped(tmp_path):
    g = Graph()
    names = ["my input", "my\tinput", "my_input", "输入", "größe\n", "n" * 300, "n" * 301]
    total = g.Sum(*(g.Mul(g.input([1, 4], name), i + 2.0) for i, name in enumerate(names)))
    outputs = [
        g.op(kind, total, outputs=[f"out put {'é' * 200}{kind}"]) for kind in ("Relu", "Neg")
    ]
    g.nodes[-1].name = "a node\x1b[2J" + "x" * 300
    report = converted(g, tmp_path, *reversed(outputs))
    blobs = [blob.name for blob in report.inputs + report.outputs]
    assert len(set(blobs)) == len(blobs)
    assert all(re.fullmatch(r"[!-~]{1,255}", blob) for blob in blobs)
    assert 'my_input [4], renamed from "my input"' in str(report)
    assert 'blob [4], renamed from "输入"' in str(report)
    assert max(map(len, (tmp_path / "model.param").read_bytes().decode("ascii").split())) <= 255
    assert ferry.verify(tmp_path / "model.onnx", tmp_path / "model.param")


def test_without_ncnn_the_result_is_unchecked(cli, pair, tmp_path_factory):
    model, param = pair
    hiding = tmp_path_factory.mktemp("hiding")
    (hiding / "ncnn.py").write_text("raise ImportError('No module named ncnn')")
    command, env = ["convert", model, "-o", model.parent / "new"], {"PYTHONPATH": str(hiding)}
    assert "pip install ncnn" in cli(*command, env=env, status=1).stderr
    assert not list(model.parent.glob("new*"))
    result = cli(*command, "--force", env=env)
    assert "unchecked" in result.stdout
    assert "pip install ncnn" in result.stderr
    assert "ferry verify" in result.stderr
    assert (model.parent / "new.param").read_text() == param.read_text()
    result = cli("verify", model, param, env={"FERRY_PYTHON": "/no/python"}, status=1)
    assert "unchecked" in result.stdout


def test_the_check_does_not_import_torch(cli, pair):
    imports = cli("verify", *pair, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert re.search(r"\| +ncnn\.ncnn$", imports, re.MULTILINE)
    assert not re.search(r"\| +(torch|onnxruntime)$", imports, re.MULTILINE)


def test_onnx2ncnn_has_the_old_defaults(cli, made, tmp_path):
    model = made / "model.onnx"
    cli("onnx2ncnn", model, cwd=tmp_path)
    cli("onnx2ncnn", model, "a.txt", "b.weights", cwd=tmp_path)
    assert names_in(tmp_path) == ["a.txt", "b.weights", "ncnn.bin", "ncnn.param"]
    assert (tmp_path / "b.weights").read_bytes() == (made / "model.bin").read_bytes()
    assert "or neither" in cli("onnx2ncnn", model, "only.param", status=2).stderr
    assert "for both" in cli("onnx2ncnn", model, "same", "./same", status=2, cwd=tmp_path).stderr


def test_files_that_are_in_the_way_are_kept(cli, made, tmp_path):
    (tmp_path / "mine.h").write_text("// my own\n")
    (tmp_path / "net.param").mkdir()
    for prefix, reason in [
        ("mine", "did not write it"),
        ("net", "a folder"),
        ("no/x", "no folder"),
    ]:
        assert (
            reason in cli("convert", made / "model.onnx", "-o", tmp_path / prefix, status=2).stderr
        )
    assert names_in(tmp_path) == ["mine.h", "net.param"]


def renumbered(text):
    """As pnnx names blobs."""
    lines = [line.split() for line in text.splitlines()]
    names = {"image": "in0", "scores": "out0"}
    for words in lines[2:]:
        for i in range(4, 4 + int(words[2]) + int(words[3])):
            words[i] = names.setdefault(words[i], str(len(names)))
    return "".join(" ".join(words) + "\n" for words in lines)


@pytest.mark.parametrize("rename", [str, renumbered])
def test_verify_finds_the_wrong_layer_of_any_converter(cli, pair, rename):
    model, param = pair
    text = rename(param.read_text())
    param.write_bytes(text.replace("\n", "\r\n").encode())
    assert ferry.verify(model, param)
    param.write_text(re.sub(r"(?m)^(Pooling +MaxPool.*) 0=0", r"\1 0=1", text))
    assert 'first layer that differs: Pooling "MaxPool3"' in cli("verify", *pair, status=1).stdout


def test_verify_names_a_layer_that_ncnn_cannot_run(pair):
    model, param = pair
    param.write_text(re.sub(r"(?m)^(Pooling +MaxPool.*) 1=2", r"\1 1=200", param.read_text()))
    report = ferry.verify(model, param)
    assert report.verdict == "differs"
    assert report.first_difference.node == "MaxPool3"


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        (".bin", lambda data: data[:-1], "cut off, or belongs to another model"),
        (".bin", lambda data: b"", "has 0 bytes"),
        (".bin", lambda data: data + bytes(64), "belong to different models"),
        (".param", lambda data: data[: data.rindex(b"InnerProduct")], "cut off or edited"),
        (".param", lambda data: data[: data.rindex(b"InnerProduct") + 14], "cut off"),
        (".param", lambda data: data[:-2], "cut off"),
        (".param", lambda data: b"", "not an ncnn .param"),
        (".param", lambda data: b"\xef\xbb\xbf" + data, "byte order mark"),
        (".param", lambda data: re.sub(rb"\n(\d+) \d+", rb"\n\1 2", data, count=1), "blobs"),
        (".param", lambda data: data.replace(b"TanH", b"aten::tanh"), "aten::tanh"),
        (".param", lambda data: data.replace(b"1 1 image", b"1 1 other"), 'reads "other"'),
        (".param", lambda data: data.replace(b"6=216", b"6=216000000"), "needs more"),
    ],
)
def test_verify_refuses_a_damaged_pair(cli, pair, suffix, damage, message):
    file = pair[1].with_suffix(suffix)
    file.write_bytes(damage(file.read_bytes()))
    error = cli("verify", *pair, status=2).stderr
    assert message in error
    assert file.name in error


def test_verify_refuses_files_that_do_not_go_together(cli, pair):
    model, param = pair
    assert "name the ONNX model first" in cli("verify", param, model, status=2).stderr
    g = Graph()
    other = g.save(model.with_name("other.onnx"), g.Add(g.input([2]), g.input([2])))
    assert "made from one model" in cli("verify", other, param, status=2).stderr
    param.with_suffix(".bin").unlink()
    assert "model.bin" in cli("verify", model, param, status=2).stderr


def test_the_docs_list_the_operators_that_the_code_has(cli):
    table = cli("convert", "--operators").stdout
    page = (TESTS.parent / "docs" / "ncnn.md").read_text()
    assert f"\n{table}\n" in page, "paste the output of `ferry convert --operators`"
