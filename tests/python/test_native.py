"""The native backend, against ONNX's operator tests and ONNX Runtime with its optimizer off."""

import json
import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import numpy_helper

import ferry

NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
# ONNX's reference aligns the corners of an output of fractional size. PyTorch and ONNX Runtime
# align those of the real one, so these are held to ONNX Runtime.
DISPUTED = [f"test_resize_downsample_scales_{mode}_align_corners" for mode in ("cubic", "linear")]


def tensors(folder, kind, infos):
    return {
        info.name: numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{index}.pb"))
        for index, info in enumerate(infos)
    }


def outcome_of(case):
    graph = onnx.load(case / "model.onnx").graph
    if not all(
        each.type.tensor_type.elem_type not in (0, onnx.TensorProto.STRING)
        for each in (*graph.input, *graph.output)
    ):
        return "not tensors of numbers"
    try:
        model = ferry.Model(case / "model.onnx", provider_options={"backend": "native"})
    except ferry.Error as error:
        return "refused" if "cannot run without ONNX Runtime" in str(error) else f"wrong: {error}"
    data = case / "test_data_set_0"
    try:
        inputs, expected = (
            tensors(data, "input", graph.input),
            tensors(data, "output", graph.output),
        )
        if case.name in DISPUTED:
            expected = {"Y": onnxruntime.InferenceSession(case / "model.onnx").run(None, inputs)[0]}
        outputs = model.run(inputs)
        for name, wanted in expected.items():
            # ONNX's own tolerance, but for the absolute part: its 1e-7 is below float32's rounding.
            np.testing.assert_allclose(outputs[name], wanted, rtol=1e-3, atol=1e-6, strict=True)
    except (ferry.Error, AssertionError) as error:
        return f"wrong: {' '.join(str(error).split())[:200]}"
    return "passed"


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
        ferry.Model(reader, provider_options={"backend": "native"}, threads=n).run(image(*shape)) for n in (1, 3)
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
        model = ferry.Model(sys.argv[1], provider_options={"backend": "native"}, threads=2)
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


def test_the_commands_take_it(reader):
    report = ferry.verify(reader, providers=["native"], shapes={"x": (2, 3, 20, 30)})
    assert report.second["provider"] == "native"
    assert report.verdict == "agrees"


def saved(tmp_path, text):
    path = tmp_path / "model.onnx"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {text}'), path)
    return path


def test_a_refusal_names_all_that_it_lacks(tmp_path):
    path = saved(tmp_path, "(float[1,2,2,2] x) => (float[1,2] y) { a = LRN<size=1>(x) y = Det(a) }")
    with pytest.raises(ferry.Error, match=r"Det: ferry has no kernel.*LRN: ferry has no kernel"):
        ferry.Model(path, provider_options={"backend": "native"})


def test_an_empty_weight_may_join_a_layers_result(tmp_path):
    text = """(float[1,2] x) => (float[1,2] y) <float[2,2] w = {1,0,0,2}, float[1,0] none = {}> {
        a = MatMul(x, w) b = Concat<axis=1>(a, none) y = MatMul(b, w) }"""
    model = ferry.Model(saved(tmp_path, text), provider_options={"backend": "native"})
    assert model.run({"x": np.ones((1, 2), np.float32)})["y"].tolist() == [[1, 4]]


def test_an_index_out_of_range_names_the_node(tmp_path):
    path = saved(tmp_path, "(float[3] x, int64[1] i) => (float[1] y) { [pick] y = Gather(x, i) }")
    with pytest.raises(ferry.Error, match='Gather "pick": the index 3 is out of range'):
        ferry.Model(path, provider_options={"backend": "native"}).run({"x": np.ones(3, np.float32), "i": np.array([3])})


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
                ferry.Model(path, provider_options={"backend": "native"}).run(dict(np.load(path.with_suffix(".npz"))))
                counts["ran"] += 1
            except ferry.Error as error:
                counts["internal" if "internal" in str(error) else "refused"] += 1
        print(json.dumps(counts))
    """
    counts = json.loads(run_apart(code, tmp_path))
    assert counts.keys() == {"ran", "refused"}
