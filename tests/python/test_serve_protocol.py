"""What `ferry serve` answers: tensors through Triton's client, images, and bad requests."""

import io
import json
import re

import numpy as np
import onnxruntime
import pytest
import tritonclient.http as triton
from PIL import Image
from tritonclient.utils import InferenceServerException

from serving import reply_on, request_of, save_detector, serving, triton_inputs
from tiny_models import (
    NUMPY_TYPES,
    RECIPE,
    json_lines,
    save,
    save_casts,
    save_classifier,
    save_convolution,
    save_image,
)

ODD_NAME = 'a "b" é+%'
X = np.arange(6, dtype=np.float32).reshape(3, 2)
LENGTH = "Inference-Header-Content-Length"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name in ("pair", ODD_NAME):
        save(
            folder / f"{name}.onnx",
            "(float[n,2] x) => (float[n,2] y, float[n,2] z) { y = Neg(x) z = Log(x) }",
        )
    for name in NUMPY_TYPES:
        save_casts(folder / f"{name}.onnx", name)
    save(folder / "whole.onnx", "(float[1,n] x) => (float[1,n] y) { y = Identity(x) }")
    save(
        folder / "mixed.onnx",
        "(int8[n] odd, double[5] x) => (int8[n] same, double[5] y) { same = Abs(odd) y = Neg(x) }",
    )
    save_convolution(folder / "convolution.onnx")
    save_classifier(folder / "colours.onnx")
    save_classifier(folder / "four.onnx", shape="4,3,8,8")
    save_classifier(folder / "embedder.onnx", recipe={**RECIPE, "task": "embed"})
    for task in ("multilabel", "regress", "raw"):
        save_classifier(folder / f"{task}.onnx", recipe={**RECIPE, "task": task})
    save_detector(folder / "boxes.onnx")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving(*folder.iterdir(), "--threads", 1) as server:
        yield server


def test_health_and_metadata(server):
    with server.client() as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("pair") and client.is_model_ready(ODD_NAME, "1")
        assert not client.is_model_ready("pair", "2") and not client.is_model_ready("other")
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        metadata = client.get_model_metadata("pair")
        assert metadata["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 2]}]
        assert [output["name"] for output in metadata["outputs"]] == ["y", "z"]
        configuration = client.get_model_config("pair")
        assert (configuration["max_batch_size"], configuration["input"][0]["dims"]) == (8, [2])
        assert {each["name"] for each in client.get_model_repository_index()} == set(server.models)


def test_a_post_of_no_stated_length_has_no_body(server):
    with server.socket() as connection:
        for line in (b"POST /v2/repository/index", b"GET /v2/health/live"):
            connection.sendall(line + b" HTTP/1.1\r\n\r\n")
            assert reply_on(connection)[0] == 200


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("name", NUMPY_TYPES)
def test_every_type_goes_both_ways(server, name, binary):
    x = np.array([0, 1, 100.25, -7 if name[0] != "u" else 7]).astype(name)
    outputs = [triton.InferRequestedOutput(each, binary_data=binary) for each in ("y", "wide")]
    inputs = triton_inputs({"x": x}, binary or name == "float16")
    with server.client() as client:
        result = client.infer(name, inputs, outputs=outputs, request_id='"7"')
    np.testing.assert_array_equal(result.as_numpy("y"), x, strict=True)
    np.testing.assert_array_equal(result.as_numpy("wide"), x.astype(np.float32))
    assert result.get_response()["id"] == '"7"'


def test_json_loses_no_bit_and_mixes_with_binary(server):
    x = np.random.default_rng(0).integers(1, 0x7F7FFFFF, (500, 2), np.int32).view(np.float32)
    x[:2] = [[0, -1], [np.finfo(np.float32).max, 1]]
    outputs = [triton.InferRequestedOutput("z", False), triton.InferRequestedOutput("y", True)]
    with server.client() as client:
        result = client.infer(ODD_NAME, triton_inputs({"x": x}, False), outputs=outputs)
    np.testing.assert_array_equal(result.as_numpy("y"), -x)
    np.testing.assert_array_equal(result.as_numpy("z")[0], [np.nan, np.nan])
    reply = server.call("POST", "/v2/models/pair/infer", json.dumps(request_of(x=x)))
    assert (
        json.loads(reply.body, parse_constant=pytest.fail)["outputs"][1]["data"][:2] == [None] * 2
    )
    y = server.post("pair", request_of(x=x))["outputs"][0]
    np.testing.assert_array_equal(np.float32(y["data"]).reshape(y["shape"]), -x)


@pytest.mark.parametrize("rows", [1, 21])
def test_answers_are_onnx_runtimes(server, folder, rows):
    x = np.random.default_rng(rows).standard_normal((rows, 8, 9, 11), np.float32)
    [expected] = onnxruntime.InferenceSession(folder / "convolution.onnx").run(None, {"x": x})
    runs = 'runs_total{model="convolution"}'
    before = server.metric(runs)
    np.testing.assert_allclose(server.infer("convolution", x=x), expected, atol=2e-4)
    assert server.metric(runs) - before == -(-rows // 8)


def test_raw_chunked_and_empty_bodies(server):
    reply = server.call("POST", "/v2/models/pair/infer", X.tobytes(), {LENGTH: "0"})
    assert reply.body[int(reply.headers[LENGTH]) :][: X.nbytes] == (-X).tobytes()
    text = json.dumps(request_of(x=X)).encode()
    reply = server.post("pair", iter([b"\xef\xbb\xbf", text[:9], text[9:]]))
    assert reply["outputs"][0]["data"] == (-X).ravel().tolist()
    assert server.infer("pair", x=X[:0]).shape == (0, 2)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_that_outgrows_its_first_buffer(server, chunked):
    x = np.random.default_rng(0).standard_normal(9 << 20, np.float32)
    body = iter([x[:1000].tobytes(), x[1000:].tobytes()]) if chunked else x.tobytes()
    reply = server.call("POST", "/v2/models/whole/infer", body, {LENGTH: "0"})
    assert reply.body[int(reply.headers[LENGTH]) :] == x.tobytes()


def test_binary_inputs_may_start_at_any_byte(server):
    for size in range(1, 18):
        odd, x = np.arange(size, dtype=np.int8), np.arange(5, dtype=np.float64)
        with server.client() as client:
            inputs = triton_inputs({"odd": odd, "x": x})
            result = client.infer("mixed", inputs, request_id="?" * size)
        np.testing.assert_array_equal(result.as_numpy("same"), odd)
        np.testing.assert_array_equal(result.as_numpy("y"), -x)


def test_a_body_is_never_taken_for_the_next_request(server):
    """All come in one piece. The first two bodies are of no use, and look like requests."""
    decoy, text = b"GET /decoy HTTP/1.1\r\n\r\n", json.dumps(request_of(x=X)).encode()
    requests = [
        (b"GET /v2/health/live", decoy),
        (b"POST /v2/repository/index", 1000 * decoy),
        (b"POST /v2/models/pair/infer", text),
        (b"POST /v2/models/other/infer", decoy),
        (b"GET /v2/health/live", b""),  # The error before it has closed the connection.
    ]
    form = b"%s HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s"
    with server.socket() as connection, connection.makefile("rb") as replies:
        connection.sendall(b"".join(form % (line, len(body), body) for line, body in requests))
        assert re.findall(rb"HTTP/1.1 (\d+)", replies.read()) == [b"200", b"200", b"200", b"404"]


def changed(**fields):
    return {"inputs": [{**request_of(x=X)["inputs"][0], **fields}]}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b" ", "JSON is malformed"),
        (b'{"inputs": [}', "malformed: parse error at line 1, column 13"),
        (b'{"id": "\xff"}', "ill-formed UTF-8"),
        (b"[]", "the request is a JSON array, expected a JSON object"),
        (b"[" * 100_000, "nested more than 16 levels"),
        (b'{"a":' * 100_000, "nested more than 16 levels"),
        (b'{"inputs":[{"data":' + b"[" * 100_000, "nested more than 32 levels"),
        (b'{"a":[' + b"0," * 200_000, "more than 100000 values"),
        (b'{"inputs":[],"inputs":[]}', '"inputs" twice'),
        ({}, '"inputs" is missing'),
        ({"inputs": []}, 'input "x" was not given'),
        ({"inputs": 2 * changed()["inputs"]}, 'input "x" is given twice'),
        ({**changed(), "outputs": [{"name": "w"}]}, 'has no output "w"'),
        (changed(name="w"), 'has no input "w"; it takes "x" float32 [n,2]'),
        (changed(datatype="BYTES"), 'datatype is "BYTES", and the model takes FP32'),
        (changed(shape=[4, 2]), "shape [4,2] has 8 elements, but its data has 6"),
        (changed(shape=[2**31 - 1] * 9), "more elements than memory can hold"),
        (changed(shape=[2**31 - 1, 2]), "but its data has 6"),
        (changed(shape=[-3, 2]), "a size in its shape is -3"),
        (changed(shape=[2, 3], data=[0] * 6), "takes float32 [n,2], got float32 [2,3]"),
        (changed(data=[[0, 1, 2], [3, 4, 5]]), "its data is nested as [2,3]"),
        (changed(data=[[0, 1], [2], [3, 4, 5]]), "ragged"),
        (changed(data=[[0, 1], [2, 3], 4, 5]), "ragged"),
        (changed(data=["1"] * 6), "its data holds a JSON string"),
        (changed(data=[0, 0, 1e39, 0, 0, 0]), "element 2 of its data is 1e+39"),
        (changed(data=None), 'neither "data" nor'),
        (changed(data=None, parameters={"binary_data_size": 24}), "0 bytes are left"),
        (changed(parameters={"shared_memory_region": "r"}), "does not use shared memory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_the_cause(server, body, cause):
    assert cause in server.post("pair", body, status=400)["error"]


@pytest.mark.parametrize(("name", "value"), [("int8", 128), ("uint64", -1), ("int32", 0.5)])
def test_a_number_is_never_wrapped_or_cut(server, name, value):
    body = changed(datatype=name.upper(), shape=[1], data=[value])
    assert f"{name.upper()} cannot hold" in server.post(name, body, status=400)["error"]


def test_binary_data_must_add_up(server):
    def error(size, data, length=None):
        text = json.dumps(changed(data=None, parameters={"binary_data_size": size})).encode()
        return server.post("pair", text + data, {LENGTH: length or len(text)}, 400)["error"]

    assert "FP32 [3,2] takes 24 bytes, but its binary data has 20" in error(20, bytes(20))
    assert "ends with 4 bytes" in error(24, bytes(28))
    assert f"{LENGTH} is 999, but the whole body has" in error(24, bytes(24), "999")
    assert f'{LENGTH} is "-1"' in error(24, bytes(24), "-1")


def test_unknown_models_paths_and_methods(server, folder):
    with pytest.raises(InferenceServerException, match=r'\[404\] there is no model "other"'):
        server.infer("other", x=X)
    # A model that is beside the served ones, but was not named on the command line.
    save_classifier(folder / "unserved.onnx")
    for path in ("/v2/models/unserved", "/pair.onnx", "/v2/models/pair/pair.onnx"):
        assert server.call("GET", path).status == 404
    reply = server.call("GET", "/v2/models/pair/infer")
    assert (reply.status, reply.headers["Allow"]) == (405, "POST")


@pytest.mark.parametrize(
    ("headers", "status", "cause"),
    [
        (b"Content-Length: 268435457\r\n\r\n", 413, "the limit is 256 MiB"),
        (b"\r\n", 400, "has no body"),
        (b"Content-Length: -1\r\n\r\n", 400, "not as long as its headers say"),
        (b"Content-Encoding: gzip\r\nContent-Length: 1\r\n\r\nx", 415, "send it uncompressed"),
        (b"Transfer-Encoding: gzip\r\n\r\nx", 415, "not just chunked"),
        (b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", 415, "not just chunked"),
        (b"Content-Type: multipart/form-data\r\nContent-Length: 1\r\n\r\nx", 415, "--data-binary"),
        (b"Long: " + b"x" * 20_000 + b"\r\n\r\n", 400, "malformed or too long"),
    ],
    ids=["oversized", "none", "negative", "compressed", "gzip", "gzip-chunks", "form", "header"],
)
def test_a_body_that_cannot_be_taken(server, headers, status, cause):
    with server.socket() as connection:
        connection.sendall(b"POST /v2/models/pair/infer HTTP/1.1\r\n" + headers)
        got, reply = reply_on(connection)
    assert got == status and cause in reply["error"]


@pytest.mark.parametrize("headers", [{}, {"Content-Length": 257 << 20}], ids=["chunked", "sized"])
def test_a_client_that_sends_all_of_an_oversized_body_sees_why(server, headers):
    body = (bytes(1 << 20) for _ in range(257))
    assert "the limit is 256 MiB" in server.post("pair", body, headers, 413)["error"]


@pytest.mark.parametrize(
    ("model", "key"), [("colours", "top"), ("four", "top"), ("boxes", "detections")]
)
def test_an_image_gets_what_ferry_run_gives(server, folder, cli, tmp_path, model, key):
    picture = save_image(tmp_path / "green.png", (10, 200, 90), size=(120, 90))
    [expected] = json_lines(cli("run", folder / f"{model}.onnx", picture, "--json", "--top", 2))
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # As curl sends it.
    reply = server.post(model, picture.read_bytes(), form, query="?top=2")
    assert reply == {"model_name": model, "width": 120, "height": 90, key: expected[key]}
    assert reply[key][0]["label"] == "green"


def test_an_embedder_gives_its_outputs_for_an_image(server, tmp_path):
    reply = server.post("embedder", save_image(tmp_path / "a.png", "blue").read_bytes())
    assert reply["outputs"][0]["data"] == reply["embedding"] == [0, 0, 1]


def test_the_other_tasks_answer_for_an_image(server, tmp_path):
    blue = save_image(tmp_path / "a.png", "blue").read_bytes()
    assert server.post("regress", blue)["values"][2] == {"index": 2, "label": "blue", "value": 1}
    [flag] = server.post("multilabel", blue, query="?threshold=0.6")["top"]
    assert flag["probability"] == pytest.approx(1 / (1 + np.exp(-1)))
    assert server.post("raw", blue)["outputs"][0]["data"] == [0, 0, 1]


def test_bad_images(server, tmp_path):
    path = save_image(tmp_path / "a.png", "red")
    gif = io.BytesIO()
    Image.open(path).save(gif, "GIF")

    def error(model, body, query=""):
        return server.post(model, body, status=400, query=query)["error"]

    assert "the body: is in the GIF format" in error("colours", gif.getvalue())
    assert "the body: " in error("colours", path.read_bytes()[:50])
    assert "is not an image" in error("colours", bytes(path))  # A path is only bytes.
    assert 'top is "0"' in error("colours", path.read_bytes(), "?top=0")
    message = error("pair", path.read_bytes())
    assert "--recipe" in message and ".onnx" not in message
