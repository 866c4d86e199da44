"""ferry.Model: tensors in, tensors out."""

import json
import mmap
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import ferry
import tiny_models as tiny

TWO_WAYS = """(float[n,3] a, int64[n,1] b) => (float[n,3] sum, int64[2] dims) {
    wide = Cast<to = 1>(b)
    sum = Add(a, wide)
    dims = Shape(a)
}"""
NEGATE = "(float[?,?] x) => (float[?,?] y) { y = Neg(x) }"


def load(graph, **options):
    return ferry.Model(tiny.make(graph).SerializeToString(), **options)


def test_several_inputs_and_outputs_of_any_size():
    model = load(TWO_WAYS)
    assert model.inputs == [
        ferry.TensorInfo("a", "float32", ("n", 3)),
        ferry.TensorInfo("b", "int64", ("n", 1)),
    ]
    assert model.recipe is None
    for rows in (0, 1, 5):
        a, b = np.random.default_rng(0).random((rows, 3), np.float32), np.ones((rows, 1), np.int64)
        outputs = model.run({"b": b, "a": a})
        assert list(outputs) == ["sum", "dims"]
        np.testing.assert_array_equal(outputs["sum"], a + 1, strict=True)
        assert outputs["dims"].tolist() == [rows, 3]


@pytest.mark.parametrize("name", tiny.NUMPY_TYPES + tiny.ML_TYPES)
def test_every_numeric_type(tmp_path, name):
    x = np.array([0, 1, 3, 6, 2 if name.startswith("u") else -2]).astype(tiny.dtype_named(name))
    outputs = ferry.Model(tiny.save_casts(tmp_path / "m.onnx", name)).run({"x": x})
    np.testing.assert_array_equal(outputs["wide"], x.astype(np.float32), strict=True)
    assert outputs["y"].dtype == x.dtype
    np.testing.assert_array_equal(outputs["y"].astype(np.float32), x.astype(np.float32))


def test_scalars():
    y = load("(double x) => (double y) { y = Neg(x) }").run({"x": 2.5})["y"]
    assert y.shape == () and y == -2.5


def test_arrays_in_any_layout():
    model = load(NEGATE)
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    misaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(4, 6)
    for array in (x.T, x[::-1, ::2], x.astype(">f4"), np.broadcast_to(x[0], (3, 6)), misaligned):
        np.testing.assert_array_equal(model.run({"x": array})["y"], -array)


def test_reads_the_callers_own_memory():
    """An array that is far larger than the memory can be run only if it is not copied."""
    memory = mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE, mmap.PROT_READ)
    model = load("(uint8[n] x) => (int64 y) { y = Size(x) }")
    assert model.run({"x": np.frombuffer(memory, np.uint8)})["y"] == 1 << 40


def test_outputs_outlive_the_model_and_later_runs():
    model = load(NEGATE)
    outputs = [model.run({"x": np.full((9, 9), i, np.float32)})["y"] for i in range(4)]
    del model
    assert [y.mean() for y in outputs] == [0, -1, -2, -3]
    assert outputs[0].flags.writeable and not outputs[0].flags.owndata


def test_an_initializer_that_is_an_input_may_be_replaced():
    graph = "(float[1] x, float[1] w) => (float[1] y) { y = Add(x, w) }"
    model = ferry.Model(tiny.make(graph, w=np.float32([5])).SerializeToString())
    one = np.float32([1])
    assert [info.name for info in model.inputs] == ["x"]
    assert model.run({"x": one})["y"] == 6
    assert model.run({"x": one, "w": one})["y"] == 2


@pytest.mark.parametrize("provider", ["ferry", "cpu"])
def test_many_threads_get_their_own_answers(tmp_path, provider):
    path = tiny.save_convolution(tmp_path / "m.onnx")
    model, stock = ferry.Model(path, provider=provider), onnxruntime.InferenceSession(path)
    assert model.provider == provider
    random = np.random.default_rng(0)
    inputs = [random.standard_normal((1, 8, 9 + i % 7, 16), np.float32) for i in range(64)]
    with ThreadPoolExecutor(8) as pool:
        outputs = list(pool.map(lambda x: model.run({"x": x})["y"], inputs))
    for x, y in zip(inputs, outputs, strict=True):
        np.testing.assert_allclose(y, stock.run(None, {"x": x})[0], atol=1e-3)


def test_run_releases_the_gil():
    model = load("(float[n,n] x) => (float[n,n] y) { y = MatMul(x, x) }", threads=1)
    inputs = {"x": np.ones((500, 500), np.float32)}
    model.run(inputs)
    has_seen_main, runs = threading.Event(), []

    def work():
        while len(runs) < 200 and not has_seen_main.is_set():
            runs.append(model.run(inputs)["y"].shape)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So a thread gets the GIL only when another lets it go.
    try:
        (thread := threading.Thread(target=work)).start()
        has_seen_main.set()
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert 1 <= len(runs) < 200


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (
            {"x": np.zeros((1, 8, 8, 3), np.uint8)},
            r'm.onnx: input "x" takes float32 \[n,3,8,8\], got uint8 \[1,8,8,3\]; '
            "pass images, or convert it to float32, and transpose to NCHW",
        ),
        ({"x": np.zeros((1, 3, 8, 8))}, "got float64 .*; convert it to float32"),
        ({"x": np.zeros((3, 8, 8), np.float32)}, "add a batch axis"),
        ({"x": np.zeros((1, 3, 9, 9), np.float32)}, "export the model with dynamic axes"),
        ({"image": np.zeros(1)}, 'has no input "image"; it takes "x" float32'),
        ({}, 'input "x" was not given'),
        ({"x": np.array(["text"])}, 'input "x": got an array of str.*expected numbers'),
        (np.zeros(1), "by name, as in run\\({'x': array}\\)"),
    ],
)
def test_explains_wrong_inputs(tmp_path, inputs, message):
    with pytest.raises(ferry.Error, match=message):
        ferry.Model(tiny.save_classifier(tmp_path / "m.onnx")).run(inputs)


def test_a_failed_run_names_the_node_and_is_silent(capfd):
    model = load("(float[a] x, float[b] z) => (float[?] y) { [adder] y = Add(x, z) }")
    with pytest.raises(ferry.Error, match="adder"):
        model.run({"x": np.ones(2, np.float32), "z": np.ones(3, np.float32)})
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"provider": "gpu"}, 'no provider "gpu"; choose one of auto, cuda, .*, ferry, cpu'),
        ({"provider_options": {"precision": "f7"}}, "precision"),
        ({"provider": "cpu", "provider_options": {"a": 1}}, "has no options"),
        ({"threads": -1}, "threads is -1"),
        ({"optimization": "most"}, "expected one of none, basic, extended, all"),
        ({"profile": "/no/such/folder/trace.json"}, "there is no folder"),
    ],
)
def test_explains_wrong_options(options, message):
    with pytest.raises(ferry.Error, match=message):
        load(NEGATE, **options)


@pytest.mark.parametrize(("optimization", "ops"), [("none", {"Identity", "Neg"}), ("all", {"Neg"})])
def test_profile_shows_the_optimization_level(tmp_path, optimization, ops):
    graph = "(float[1] x) => (float[1] y) { a = Identity(x) y = Neg(a) }"
    model = load(graph, profile=tmp_path / "trace.json", optimization=optimization)
    model.run({"x": np.float32([1])})
    del model
    assert [path.name for path in tmp_path.iterdir()] == ["trace.json"]
    events = json.loads((tmp_path / "trace.json").read_text())
    assert {event["args"]["op_name"] for event in events if event["cat"] == "Node"} == ops


def test_log_level_and_thread_counts_reach_onnx_runtime(capfd):
    model = load(NEGATE, log_level="info", threads=3, inter_op_threads=2)
    assert model.run({"x": np.float32([[1]])})["y"] == -1
    log = capfd.readouterr().err
    assert "thread_pool_size: 3" in log and "thread_pool_size: 2" in log
    assert "execution_mode:1" in log


def save_external(folder):
    folder.mkdir(parents=True)
    model = tiny.make("(float[9] x) => (float[9] y) { y = Add(x, w) }", w=np.ones(9, np.float32))
    options = {"save_as_external_data": True, "location": "w.bin", "size_threshold": 0}
    onnx.save(model, folder / "m.onnx", **options)
    return folder / "m.onnx"


def test_external_weights_beside_the_model_and_in_the_hugging_face_cache(tmp_path):
    path = save_external(tmp_path / "blobs")
    inputs = {"x": np.ones(9, np.float32)}
    assert ferry.Model(path).run(inputs)["y"].sum() == 18
    snapshot = tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    for name, blob in (("m.onnx", "aaaa"), ("w.bin", "bbbb")):
        path.with_name(name).rename(path.with_name(blob))
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    assert ferry.Model(snapshot / "m.onnx").run(inputs)["y"].sum() == 18


def test_external_weights_that_cannot_be_used(tmp_path):
    path = save_external(tmp_path / "model")
    weights = path.with_name("w.bin")
    with pytest.raises(ferry.Error, match="load the model by its path"):
        ferry.Model(path.read_bytes())
    weights.rename(tmp_path / "w.bin")
    with pytest.raises(ferry.Error, match=r"w\.bin, which is missing"):
        ferry.Model(path)
    weights.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:1234\nsize 36\n")
    with pytest.raises(ferry.Error, match=r"w\.bin is a git-LFS pointer"):
        ferry.Model(path)
    weights.unlink()
    weights.symlink_to(tmp_path / "w.bin")
    with pytest.raises(ferry.Error, match="outside its folder"):
        ferry.Model(path)
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../w.bin"
    path.write_bytes(model.SerializeToString())
    with pytest.raises(ferry.Error, match="outside its folder"):
        ferry.Model(path)


def test_values_that_are_not_tensors_of_numbers(capfd):
    with pytest.raises(ferry.Error, match='input "x" is a string'):
        load("(string[1] x) => (int64 y) { y = Size(x) }")
    model = load("(float[1] x) => (string[1] s, float[1] y) { s = Cast<to = 8>(x) y = Neg(x) }")
    assert model.run({"x": np.float32([1])}) == {"y": -1}
    assert 'output "s" is not a tensor of numbers' in capfd.readouterr().err
