"""The native backend, against ONNX's operator tests and ONNX Runtime with its optimizer off."""

import json
import os
import random
import re
import subprocess
import sys
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import numpy_helper

import ferry
import provider_support
from bundle_support import reference, save_network
from operator_tests import NATIVE, NODE_TESTS, outcome_of, tensors


def test_every_onnx_operator_test_is_passed_or_refused(record_property):
    outcomes = {case.name: outcome_of(case) for case in sorted(NODE_TESTS.iterdir())}
    record_property("counts", dict(Counter(outcomes.values())))
    assert {name: said for name, said in outcomes.items() if said.startswith("wrong")} == {}
    assert Counter(outcomes.values())["passed"] > 1000


class Reader(torch.nn.Module):
    """A little of a style network, a CRNN and a transformer."""

    def __init__(self):
        super().__init__()
        nn = torch.nn
        self.image = nn.Sequential(
            nn.ReflectionPad2d(1),
            nn.Conv2d(3, 16, 3),
            nn.InstanceNorm2d(16, affine=True),
            nn.Mish(),
            nn.ConvTranspose2d(16, 16, 3, 2, 1, 1),
            nn.GroupNorm(4, 16),
            nn.PixelShuffle(2),
            nn.Upsample(scale_factor=0.75, mode="bicubic"),
            nn.Conv2d(4, 24, 3, 2),
            nn.BatchNorm2d(24),
        )
        self.lstm = nn.LSTM(24, 20, bidirectional=True, batch_first=True)
        self.gru = nn.GRU(40, 32, batch_first=True)
        self.query = nn.Linear(32, 32)

    def forward(self, x):
        x = self.gru(self.lstm(self.image(x).amax(2).transpose(1, 2))[0])[0]
        scores = torch.einsum("bqd,bkd->bqk", self.query(x), x).softmax(1)
        return (scores @ x).log_softmax(-1), x


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("native") / "reader.onnx"
    torch.onnx.export(
        Reader().eval(),
        (torch.randn(1, 3, 16, 24),),
        path,
        dynamo=False,
        input_names=["x"],
        dynamic_axes={"x": {0: "batch", 2: "height", 3: "width"}},
        do_constant_folding=False,
    )
    return path


def image(*shape):
    return {"x": np.random.default_rng(0).standard_normal(shape, np.float32)}


@pytest.mark.parametrize("shape", [(1, 3, 16, 24), (3, 3, 37, 81)])
def test_a_raw_export_gives_onnx_runtimes_answers_on_any_threads(reader, shape):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(reader, options)
    one, three = (
        ferry.Model(reader, provider_options=NATIVE, threads=n).run(image(*shape)) for n in (1, 3)
    )
    for info, wanted in zip(session.get_outputs(), session.run(None, image(*shape)), strict=True):
        assert np.sum((one[info.name] - wanted) ** 2) < 1e-8 * np.sum(wanted**2)
        np.testing.assert_array_equal(one[info.name], three[info.name])


def run_apart(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=300)


def test_it_needs_no_onnx_runtime_or_file_and_survives_a_fork(reader, tmp_path):
    copy = tmp_path / "copy.onnx"
    copy.write_bytes(reader.read_bytes())
    code = """if True:
        import os, sys, numpy as np, ferry
        model = ferry.Model(sys.argv[1], threads=2)
        x = {"x": np.random.default_rng(0).standard_normal((1, 3, 64, 64), np.float32)}
        first = model.run(x)
        open(sys.argv[1], "w").close()
        child = os.fork()
        is_same = all(np.array_equal(y, first[name]) for name, y in model.run(x).items())
        del model
        if child == 0:
            os._exit(not is_same)
        print(is_same, os.waitpid(child, 0)[1], "libonnxruntime" in open("/proc/self/maps").read())
    """
    assert run_apart(code, copy, FERRY_ORT_LIBRARY="/nowhere").split() == ["True", "0", "False"]


def test_the_plugin_runs_it_as_one_region_too(reader):
    model = onnx.load(reader)
    session = provider_support.session(model, options={"claim": "all"})
    [region] = provider_support.regions(session)
    assert {"InstanceNormalization", "ConvTranspose", "DepthToSpace", "LSTM", "GRU"} <= set(region)
    inputs = image(2, 3, 20, 30)
    expected = provider_support.reference(model).run(None, inputs)
    for wanted, actual in zip(expected, session.run(None, inputs), strict=True):
        assert provider_support.decibels(wanted, actual) > 80


def test_the_profile_has_the_operators_between_regions(cli, reader):
    words = ["--provider", "ferry", "--shape", "x:1,3,16,24", "--runs", 2, "--profile", "--json"]
    [result] = json.loads(cli("bench", reader, *words).stdout)["results"]
    assert result["onnxruntime"] == ""
    kernels = {layer["op"]: layer["kernel"] for layer in result["layers"]}
    assert kernels["LSTM"] == "dense" and kernels["Conv"] != "dense"


def saved(tmp_path, text):
    path = tmp_path / "model.onnx"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {text}'), path)
    return path


NEEDS_ORT = "(float[1,2,2] x) => (float[1] y) { [hard] a = Hardmax(x) [last] y = Det(a) }"
LACKING = 'Det "last": ferry has no kernel.*Hardmax "hard": ferry has no kernel'


def test_a_model_that_it_cannot_take_runs_in_onnx_runtime_and_verbose_says_why(cli, tmp_path):
    path = saved(tmp_path, NEEDS_ORT)
    np.save(tmp_path / "x.npy", np.eye(2, dtype=np.float32)[None])
    assert re.search(
        "inside ONNX Runtime.*" + LACKING, cli("run", path, tmp_path / "x.npy", "-v").stderr
    )
    assert ferry.Model(path).run({"x": np.eye(2, dtype=np.float32)[None]})["y"] == [1]
    with pytest.raises(ferry.Error, match=LACKING):
        ferry.Model(path, provider_options=NATIVE)


@pytest.mark.parametrize("target", [["x86_64", "--standalone"], ["armv7"]])
def test_a_standalone_bundle_is_refused_with_all_that_it_lacks(cli, tmp_path, target):
    result = cli(
        "bundle", saved(tmp_path, NEEDS_ORT), "-o", tmp_path / "b", "--target", *target, status=2
    )
    assert re.search(LACKING, result.stderr) and not (tmp_path / "b").exists()


def test_a_weight_that_is_an_input_can_still_be_given(tmp_path):
    text = "(float[1] x, float[1] w) => (float[1] y) <float[1] w = {2}> { y = Mul(x, w) }"
    path, three = saved(tmp_path, text), np.full(1, 3, np.float32)
    assert ferry.Model(path).run({"x": three, "w": three})["y"] == [9]
    alone = ferry.Model(path, provider_options=NATIVE)
    assert alone.run({"x": three})["y"] == [6]
    with pytest.raises(ferry.Error, match='"w"'):
        alone.run({"x": three, "w": three})


def test_an_empty_weight_may_join_a_layers_result(tmp_path):
    text = """(float[1,2] x) => (float[1,2] y) <float[2,2] w = {1,0,0,2}, float[1,0] none = {}> {
        a = MatMul(x, w) b = Concat<axis=1>(a, none) y = MatMul(b, w) }"""
    model = ferry.Model(saved(tmp_path, text), provider_options=NATIVE)
    assert model.run({"x": np.ones((1, 2), np.float32)})["y"].tolist() == [[1, 4]]


@pytest.mark.parametrize("pool", ["MaxPool<", "AveragePool<", "AveragePool<count_include_pad=1,"])
@pytest.mark.parametrize("shape", [(1, 2, 1, 5), (1, 2, 4, 1, 5)])
def test_a_pool_takes_an_input_that_is_a_little_too_small_as_onnx_runtime_does(
    tmp_path, pool, shape
):
    window = f"kernel_shape={[2] * (len(shape) - 2)}, strides={[2] * (len(shape) - 2)}"
    axes = ",".join("?" * len(shape))
    text = f"(float{list(shape)} x) => (float[{axes}] y) {{ y = {pool} {window}>(x) }}"
    path, inputs = saved(tmp_path, text), image(*shape)
    ours = ferry.Model(path, provider_options=NATIVE).run(inputs)["y"]
    np.testing.assert_allclose(ours, reference(path, inputs), atol=1e-6, strict=True)


def test_an_index_out_of_range_names_the_node(tmp_path):
    path = saved(tmp_path, "(float[3] x, int64[1] i) => (float[1] y) { [pick] y = Gather(x, i) }")
    with pytest.raises(ferry.Error, match='Gather "pick": the index 3 is out of range'):
        ferry.Model(path, provider_options=NATIVE).run(
            {"x": np.ones(3, np.float32), "i": np.array([3])}
        )


def damage(case, rng, folder):
    """One of ONNX's tests, with its inputs as constants or not, and one thing wrong."""
    model = onnx.load(case / "model.onnx")
    graph = model.graph
    inputs = tensors(case / "test_data_set_0", "input", graph.input)
    odd = [0, -1, 1, 2, 3, -7, 100]
    node, name = rng.choice(graph.node), rng.choice([*inputs, None])
    attribute = rng.choice([*node.attribute, None])
    if attribute is not None and rng.random() < 0.6:
        attribute.i = rng.choice(odd)
        attribute.ints[:] = [rng.choice([each, *odd]) for each in attribute.ints][
            rng.random() < 0.2 :
        ]
    elif name is not None and inputs[name].dtype == np.int64 and rng.random() < 0.6:
        inputs[name] = np.full_like(inputs[name], rng.choice(odd))
    elif name is not None and rng.random() < 0.8:
        shape = [rng.choice([size, size, 0, 1, 3]) for size in inputs[name].shape]
        inputs[name] = np.resize(inputs[name], rng.choice([shape, shape[1:], [2, *shape]]))
    elif node.input:
        node.input[rng.randrange(len(node.input))] = ""
    graph.initializer.extend(
        numpy_helper.from_array(inputs.pop(n), n) for n in list(inputs)[1:] if rng.random() < 0.6
    )
    del graph.input[:]
    for name, array in inputs.items():
        kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(name, kind, array.shape))
    onnx.save(model, folder.with_suffix(".onnx"))
    np.savez(folder.with_suffix(".npz"), **inputs)


def test_a_damaged_model_gets_an_error_and_never_a_crash(tmp_path):
    rng = random.Random(0)
    cases = [case for case in sorted(NODE_TESTS.iterdir()) if outcome_of(case) == "passed"]
    for index, case in enumerate(2 * cases):
        damage(case, rng, tmp_path / f"{case.name}-{index}")
    code = """if True:
        import collections, json, pathlib, sys, numpy as np, ferry
        counts = collections.Counter()
        for path in sorted(pathlib.Path(sys.argv[1]).glob("*.onnx")):
            print(path.name, file=sys.stderr, flush=True)
            try:
                model = ferry.Model(path, provider_options={"backend": "native"})
                model.run(dict(np.load(path.with_suffix(".npz"))))
                counts["ran"] += 1
            except ferry.Error as error:
                counts["internal" if "internal" in str(error) else "refused"] += 1
        print(json.dumps(counts))
    """
    counts = json.loads(run_apart(code, tmp_path))
    assert counts.keys() == {"ran", "refused"}


def test_damaged_bytes_get_an_error_and_never_a_crash(reader, tmp_path, request):
    cases = ["test_if", "test_lstm_with_initial_bias", "test_gathernd_example_float32"]
    files = [
        save_network(tmp_path / "a.onnx"),
        *(NODE_TESTS / name / "model.onnx" for name in cases),
    ]
    code = """if True:
        import collections, json, random, sys, numpy as np, onnx, ferry
        rng, counts = random.Random(0), collections.Counter()
        def ones(info):
            sizes = [n if n in range(99) else 16 for n in (info.shape or [])[:4]]
            return np.ones(sizes, info.dtype)
        for path in sys.argv[2:]:
            whole = open(path, "rb").read()
            weights = [each.raw_data for each in onnx.load(path).graph.initializer]
            spans = [range(whole.find(raw), whole.find(raw) + len(raw)) for raw in weights]
            places = sorted(set(range(len(whole))).difference(*spans))
            for trial in range(int(sys.argv[1])):
                data = bytearray(whole)
                for at in rng.sample(places, rng.choice([1, 1, 2, 4])):
                    data[at] = rng.choice([0, 1, 2, 127, 255, data[at] ^ 1, data[at] + 1 & 255])
                print(path, trial, file=sys.stderr, flush=True)
                try:
                    model = ferry.Model(bytes(data), provider_options={"backend": "native"})
                    model.run({each.name: ones(each) for each in model.inputs})
                    counts["ran"] += 1
                except ferry.Error as error:
                    counts["internal" if "internal error" in str(error) else "refused"] += 1
                except UnicodeError:
                    counts["refused"] += 1
        print(json.dumps(counts))
    """
    trials = 3000 if request.config.getoption("--full") else 200
    assert json.loads(run_apart(code, trials, *files, reader)).keys() == {"ran", "refused"}
