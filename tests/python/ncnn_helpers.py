"""Small ONNX graphs, and their conversions run in real ncnn without ferry's help."""

import zlib
from pathlib import Path

import ncnn
import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import ferry


class Graph:
    """Operators are methods: `g.Relu(x)`. An input that is not a name becomes a constant."""

    def __init__(self, seed="", opset=20):
        self.random = np.random.default_rng(zlib.crc32(seed.encode()))
        self.opset = opset
        self.nodes, self.inputs, self.constants, self.feeds = [], [], [], {}

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, least, most):
        return int(self.random.integers(least, most + 1))

    def floats(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def shape(self, least_rank=1, most_rank=6):
        """With axes of 1, and with the multiples of 4 that ncnn packs."""
        rank = self.between(least_rank, most_rank)
        sizes = (1, 2, 3, 4, 5, 8, 16) if rank < 5 else (1, 2, 2, 3, 4)
        return [
            self.pick(1, 1, 2) if i == 0 and rank > 1 else self.pick(*sizes) for i in range(rank)
        ]

    def input(self, shape, name=None, values=None):
        """A word in the shape is a dynamic axis, and is then fed at `values`' size."""
        name = name or f"x{len(self.inputs)}"
        self.feeds[name] = self.floats(*shape) if values is None else values
        element = helper.np_dtype_to_tensor_dtype(self.feeds[name].dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def tensor(self, shape):
        """Now and then in a blob of other dims, as it would be after a Reshape."""
        if self.between(0, 2) or not shape:
            return self.input(shape)
        return self.Reshape(self.Neg(self.input([1, *reversed(shape)])), list(shape))

    def constant(self, value):
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray):
            array = array.astype(np.float32)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def op(self, kind, *inputs, outputs=1, **attributes):
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        stem = f"{kind}{len(self.nodes)}"
        made = [f"{stem}.{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
        self.nodes.append(helper.make_node(kind, names, made, name=stem, **attributes))
        return made[0] if len(made) == 1 else made

    def __getattr__(self, kind):
        return lambda *inputs, **attributes: self.op(kind, *inputs, **attributes)

    def save(self, path, *outputs):
        ends = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "g", self.inputs, ends, self.constants)
        imports = [helper.make_opsetid("", self.opset), helper.make_opsetid("custom", 1)]
        model = helper.make_model(graph, opset_imports=imports, ir_version=10)
        onnx.save(onnx.shape_inference.infer_shapes(model), path)
        return path


def run_onnx(path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    return dict(zip([x.name for x in session.get_outputs()], session.run(None, feeds), strict=True))


def without_batch(shape):
    """As docs/ncnn.md says that inputs and outputs are shaped."""
    shape = list(shape[1:] if len(shape) > 1 and shape[0] == 1 else shape) or [1]
    return (int(np.prod(shape[:-3])), *shape[-3:]) if len(shape) > 4 else tuple(shape)


def run_ncnn(report, feeds):
    net = ncnn.Net()
    net.opt.num_threads = 1
    net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    assert net.load_param(report.files[0]) == 0
    assert net.load_model(report.files[1]) == 0
    results = {}
    with net.create_extractor() as extractor:
        for blob in report.inputs:
            array = feeds[blob.onnx_name].astype(np.int32 if blob.is_integer else np.float32)
            array = np.ascontiguousarray(array.reshape(without_batch(array.shape)))
            assert extractor.input(blob.name, ncnn.Mat(array).clone()) == 0
        for blob in report.outputs:
            status, mat = extractor.extract(blob.name)
            assert status == 0
            results[blob.onnx_name] = np.array(mat)
    return results


def decibels(expected, actual):
    expected = expected.astype(np.float64).ravel()
    error = np.sum((expected - actual.ravel()) ** 2)
    return np.inf if error == 0 else 10 * np.log10(np.sum(expected**2) / error)


def assert_matches(path, report, feeds, least_db=70):
    expected, actual = run_onnx(path, feeds), run_ncnn(report, feeds)
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        assert actual[name].shape == without_batch(array.shape), name
        assert decibels(array, actual[name]) >= least_db, name


def converted(g, folder, *outputs, least_db=70, **options):
    """Converts the graph, and holds ncnn's answers to ONNX Runtime's."""
    path = g.save(folder / "model.onnx", *outputs)
    report = ferry.convert(path, folder / "model", threads=1, force=True, **options)
    # Among random cases, a few outputs are constant, such as a Softmax of one element.
    assert report.checked or " on every input" in report.check["reason"]
    assert_matches(path, report, g.feeds, least_db)
    return report


def layers_of(report):
    """Each line of the .param, in words."""
    return [line.split() for line in Path(report.files[0]).read_text().splitlines()[2:]]
