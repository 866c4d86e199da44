"""Reading and writing ONNX files: nothing is lost, and a damaged file is named for what it is."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import ferry
from simplify_helpers import assert_same, model_of, normal, ops, run

EVERY_FEATURE = Path(__file__).parents[1] / "data" / "graph" / "every-feature.onnx"
NO_CHANGES = {
    "optimize": False,
    "fold_constants": False,
    "infer_shapes": False,
    "mutable_initializers": True,
}


def info(name, shape, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape, doc_string=f"about {name}")


def every_feature():
    """Saved as data/graph/every-feature.onnx, which seeds the fuzzer."""
    weight = numpy_helper.from_array(normal(3), "w")
    weight.doc_string = "a weight"
    words = helper.make_tensor("words", TensorProto.STRING, [2], [b"caf\xc3\xa9", b"\xff"])
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(normal(2), "sparse"), numpy_helper.from_array(np.array([0, 2])), [3]
    )
    branches = {
        f"{side}_branch": helper.make_graph(
            [helper.make_node(op, ["x", "w"], ["t"], "same name")], side, [], [info("t", ["n", 3])]
        )
        for side, op in [("then", "Add"), ("else", "Mul")]
    }
    odd = helper.make_node(
        "Odd", ["t", "", "words", "sparse"], ["u", "", "list"], "odd", "does odd things", "custom",
        i=-(2**63), f=1.5, s=b"\0\xff", ints=[1, -1], floats=[0.0, -0.0], strings=["", "a"],
        t=weight, tensors=[weight, words], sparse=sparse, graphs=[branches["then_branch"]],
        tp=helper.make_tensor_type_proto(TensorProto.INT4, [None]),
    )  # fmt: skip
    next(a for a in odd.attribute if a.name == "graphs").graphs[0].node[0].output[0] = "inner"
    next(a for a in odd.attribute if a.name == "graphs").graphs[0].output[0].name = "inner"
    odd.attribute[0].doc_string = "an attribute"
    odd.metadata_props.add(key="source", value="net.py:7")
    nodes = [
        helper.make_node("If", ["flag"], ["t"], **branches),
        odd,
        helper.make_node("Twice", ["u"], ["y"], name="", domain="local"),
    ]
    image = info("x", ["n", 3])
    image.type.denotation = "IMAGE"
    image.type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    graph = helper.make_graph(
        nodes,
        "everything",
        [image, info("flag", [], TensorProto.BOOL), info("w", [3])],
        [
            info("y", None),
            helper.make_tensor_sequence_value_info("list", 1, [2]),
            info("x", [None, 3]),
        ],
        [weight, words],
        "the graph",
        [info("t", ["n", 3]), info("gone", [])],
        [sparse],
    )
    graph.metadata_props.add(key="of", value="the graph")
    standard = helper.make_opsetid("", 21)
    twice = helper.make_function(
        "local", "Twice", ["a"], ["b"], [helper.make_node("Add", ["a", "a"], ["b"])], [standard]
    )
    opsets = [standard, helper.make_opsetid("custom", 1), helper.make_opsetid("local", 1)]
    model = helper.make_model(
        graph, opset_imports=opsets, functions=[twice], ir_version=10, producer_name="maker",
        producer_version="1", model_version=7, domain="org.example", doc_string="the model",
    )  # fmt: skip
    helper.set_model_props(model, {"z": "first", "a": "", "ferry": "✓"})
    return model


def sort_value_info(model):
    model.graph.value_info.sort(key=lambda value: value.name)
    return model


def test_a_round_trip_loses_nothing():
    model = every_feature()
    assert onnx.load(EVERY_FEATURE) == model
    model.MergeFromString(b"\xfa\x3e\x06future")  # Field 1007.
    assert sort_value_info(ferry.simplify(model, **NO_CHANGES).model) == sort_value_info(model)


@pytest.mark.parametrize("raw", [False, True])
def test_every_element_type_is_kept(raw):
    kinds = sorted(set(TensorProto.DataType.values()) - {TensorProto.UNDEFINED, TensorProto.STRING})
    tensors = []
    for kind in kinds[:25]:
        values = np.array([1, 1, 0.5, 1, 2 if kind < 25 else 0])
        array = values.astype(helper.tensor_dtype_to_np_dtype(kind))
        name = f"t{kind}"
        listed = helper.make_tensor(name, kind, [5], array)
        tensors.append(numpy_helper.from_array(array, name) if raw else listed)
    model = model_of("float[1] x", "y = custom.Use(x)", "float[1] y")
    model.graph.node[0].input.extend(tensor.name for tensor in tensors)
    model.graph.initializer.extend(tensors)
    result = ferry.simplify(model, **NO_CHANGES).model
    for got, wanted in zip(result.graph.initializer, tensors, strict=True):
        assert (got.name, got.data_type, got.dims) == (wanted.name, wanted.data_type, wanted.dims)
        assert numpy_helper.to_array(got).tobytes() == numpy_helper.to_array(wanted).tobytes()


def layer():
    return model_of("float[n,40] x", "t = MatMul(x, w); y = Relu(t)", w=normal(40, 40))


def test_nodes_out_of_order_are_sorted():
    model = layer()
    model.graph.node.reverse()
    assert ops(ferry.simplify(model).model) == "MatMul Relu"


def test_ir_version_3_gets_the_version_that_allows_constants():
    model = model_of("float[2] x, float[2] w", "y = Add(x, w)", opset=7, w=normal(2))
    model.ir_version = 3
    assert ferry.simplify(model, **NO_CHANGES).model.ir_version == 3
    result = ferry.simplify(model).model
    onnx.checker.check_model(result, full_check=True)
    assert (result.ir_version, len(result.graph.input)) == (4, 1)


def save_external(model, path, location="weights.bin"):
    path.parent.mkdir(exist_ok=True)
    onnx.save(
        model, path, save_as_external_data=True, location=location, size_threshold=0,
        convert_attribute=True,
    )  # fmt: skip


def test_external_data_moves_with_the_model_even_from_a_function(tmp_path):
    def build():
        model = model_of("float[n,40] x", "t = MatMul(x, w); y = custom.F(t)", "float[n,40] y")
        model.graph.initializer.append(numpy_helper.from_array(normal(40, 40), "w"))
        body = [
            helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(normal(40))),
            helper.make_node("Add", ["a", "c"], ["b"]),
        ]
        opsets = model.opset_import[:1]
        model.functions.append(helper.make_function("custom", "F", ["a"], ["b"], body, opsets))
        return model

    save_external(build(), tmp_path / "in" / "model.onnx")
    report = ferry.simplify(tmp_path / "in" / "model.onnx", tmp_path / "out.onnx", **NO_CHANGES)
    assert report.checked
    (tmp_path / "in" / "weights.bin").unlink()
    assert (tmp_path / "out.onnx.data").stat().st_size == 6400
    inputs = {"x": normal(2, 40)}
    assert_same(run(onnx.load(tmp_path / "out.onnx"), inputs), run(build(), inputs))


def test_a_model_with_external_data_may_be_written_over_itself(tmp_path):
    save_external(layer(), tmp_path / "model.onnx", "model.onnx.data")
    ferry.simplify(tmp_path / "model.onnx", tmp_path / "model.onnx")
    inputs = {"x": normal(2, 40)}
    assert_same(run(onnx.load(tmp_path / "model.onnx"), inputs), run(layer(), inputs))


def test_the_links_of_a_hugging_face_cache_are_followed(tmp_path):
    save_external(layer(), tmp_path / "blobs" / "model.onnx")
    (tmp_path / "snapshot").mkdir()
    for name, blob in [("model.onnx", "1a"), ("weights.bin", "2b")]:
        (tmp_path / "blobs" / name).rename(tmp_path / "blobs" / blob)
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{blob}")
    assert ferry.simplify(tmp_path / "snapshot" / "model.onnx").checked


@pytest.fixture
def refusal(cli, tmp_path):
    """The message for a model, or for the bytes of one, in the folder "in"."""

    def attempt(model=None):
        source = tmp_path / "in" / "model.onnx"
        source.parent.mkdir(exist_ok=True)
        if model is not None:
            source.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        (tmp_path / "out.onnx").write_text("precious")
        message = cli("simplify", source, "-o", tmp_path / "out.onnx", status=2).stderr
        assert (tmp_path / "out.onnx").read_text() == "precious"
        assert "model.onnx" in message
        return message

    return attempt


def test_a_file_cut_off_anywhere_is_refused(refusal):
    whole = layer().SerializeToString()
    before_opsets = whole.rindex(b"B\x04\n\x00")
    for length in [2, 40, len(whole) // 2, before_opsets, len(whole) - 1]:
        assert "cut off" in refusal(whole[:length])
    assert "empty" in refusal(b"")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("t = Add(x, y); y = Relu(t)", "cycle"),
        ("y = Relu(y)", "cycle"),
        (
            "y = If(x) <then_branch = a () => (r) { r = Relu(y) },"
            " else_branch = b () => (r) { r = Relu(x) }>",
            "cycle",
        ),
        ("y = Add(x, lost)", 'reads "lost", which is missing'),
        ("t = Relu(x)", 'the output "y" is missing'),
        ("y = Relu(x); y = Neg(x)", '"y" is defined twice'),
        ("y = Conv(x)", "has 1 inputs, expected at least 2"),
        ("y = Concat(x, x)", "missing its attribute axis"),
        ("y = MaxPool<kernel_shape = [2], strides = [0]>(x)", "has 0 for its strides"),
        ("y = GatherND<batch_dims = -2>(x, x)", "has -2 for its batch_dims"),
        ("y = LayerNormalization<axis = 2147483648>(x, x)", "for its axis"),
        ("y, a, b = Split<num_outputs = 2>(x)", "disagrees with its num_outputs"),
    ],
)
def test_a_broken_graph_is_refused(refusal, body, message):
    assert message in refusal(model_of("float[2] x", body, "float[2] y"))


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        ([40, 41], "has 6400 bytes of data, but float32 [40,41] takes 6560"),
        ([40, 39], "takes 6240"),
        ([2**20, 2**20], "takes 4398046511104"),
        ([2**40, 2**40], "more elements than memory can hold"),
        ([-40, -40], "negative size"),
    ],
)
@pytest.mark.parametrize("raw", [False, True])
def test_a_tensor_whose_size_disagrees_with_its_shape(refusal, dims, message, raw):
    model = layer()
    weight = model.graph.initializer[0]
    if not raw:
        weight.CopyFrom(helper.make_tensor("w", TensorProto.FLOAT, [40, 40], normal(1600)))
    weight.dims[:] = dims
    said = refusal(model)
    assert 'tensor "w"' in said
    assert message in said


def test_bad_external_data_is_refused(refusal, tmp_path):
    source, data = tmp_path / "in" / "model.onnx", tmp_path / "in" / "weights.bin"
    save_external(layer(), source)
    outside = tmp_path / "outside.bin"
    outside.write_bytes(data.read_bytes())

    os.truncate(data, 6000)
    assert "too short: it has 6000 bytes" in refusal()
    data.unlink()
    assert "weights.bin is missing" in refusal()
    data.symlink_to(outside)
    assert "outside the model's folder" in refusal()
    data.unlink()
    data.write_bytes(outside.read_bytes())

    for key, value, message in [
        ("location", "../outside.bin", "outside the model's folder"),
        ("location", str(outside), "outside the model's folder"),
        ("location", ".", "is no file"),
        ("location", "", "no file is named"),
        ("offset", "-1", "expected a number"),
        ("offset", str(2**64 - 1), "too short"),
        ("length", "8", "takes 6400"),
    ]:
        model = layer()
        weight = model.graph.initializer[0]
        weight.ClearField("raw_data")
        weight.data_location = TensorProto.EXTERNAL
        for name, text in {"location": "weights.bin", key: value}.items():
            weight.external_data.add(key=name, value=text)
        assert message in refusal(model)


def test_graphs_nested_too_deep_are_refused(refusal):
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "g", [], [info("y", [2])])
    for _ in range(17):
        node = helper.make_node("Wrap", [], ["y"], domain="custom", body=graph)
        graph = helper.make_graph([node], "g", [], [info("y", [2])])
    graph.input.append(info("x", [2]))
    assert "nested more than 16 deep" in refusal(helper.make_model(graph))


def test_a_function_that_calls_itself_is_not_inlined():
    model = model_of("float[2] x", "y = custom.F(x)", "float[2] y")
    call = helper.make_node("F", ["a"], ["b"], domain="custom")
    model.functions.append(
        helper.make_function("custom", "F", ["a"], ["b"], [call], model.opset_import)
    )
    report = ferry.simplify(model)
    assert not report.checked
    assert "calls itself" in report.left_out[0]["reason"]


@pytest.mark.full
def test_a_model_over_2_gb(tmp_path):
    rows, columns = 2**19 + 2**14, 1024
    table = np.memmap(tmp_path / "table.bin", np.float32, "w+", shape=(rows, columns))
    table[:, 0], table[-1] = np.arange(rows), normal(columns)  # The check picks any rows.
    table.flush()
    model = model_of("int64[n] x", "t = Gather(w, x); y = Identity(t)", "float[n,1024] y")
    weight = model.graph.initializer.add(name="w", data_type=1, dims=table.shape, data_location=1)
    weight.external_data.add(key="location", value="table.bin")
    (tmp_path / "in.onnx").write_bytes(model.SerializeToString())

    report = ferry.simplify(tmp_path / "in.onnx", tmp_path / "out.onnx")
    assert (report.checked, report.after.nodes) == (True, 1)
    assert (tmp_path / "out.onnx.data").stat().st_size == table.nbytes > 2**31
    session = onnxruntime.InferenceSession(tmp_path / "out.onnx")
    np.testing.assert_array_equal(session.run(None, {"x": np.array([rows - 1])})[0][0], table[-1])
    (tmp_path / "out.onnx.data").unlink()
