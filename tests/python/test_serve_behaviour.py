"""How `ferry serve` runs: batching, overload, slow clients, stopping, reloading and the token."""

import json
import os
import select
import shutil
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from serving import PATIENCE, PRELOAD, reply_on, request_of, serving, triton_inputs, wait_until
from tiny_models import (
    RECIPE,
    make,
    save,
    save_casts,
    save_classifier,
    save_convolution,
    save_image,
)

X = np.float32([[1, 2]])
SCALE = "(float[n,2] x) => (float[n,2] y) { y = Mul(x, w) }"


def save_scale(path, factor, graph=SCALE, **options):
    onnx.save(make(graph, w=np.float32([factor, factor])), path, **options)
    return path


@pytest.fixture
def model(tmp_path):
    return save_scale(tmp_path / "m.onnx", 2)


def test_every_caller_gets_its_own_answer_at_64_connections(tmp_path):
    """Some send an index that is out of range, which fails whatever batch it is in."""
    table = np.random.default_rng(0).standard_normal((1000, 8, 6, 6), np.float32)
    filters = np.random.default_rng(1).standard_normal((16, 8, 3, 3), np.float32)
    graph = "(int64[n] ids) => (float[n,16,4,4] y) { rows = Gather(table, ids) y = Conv(rows, w) }"
    path = save(tmp_path / "m.onnx", graph, table=table, w=filters)
    [expected] = onnxruntime.InferenceSession(path).run(None, {"ids": np.arange(1000)})
    all_connected = threading.Barrier(64)

    def call(caller):
        random = np.random.default_rng(caller)
        with server.client() as client:
            assert client.is_server_ready()
            all_connected.wait()
            for turn in range(8):
                if (caller + turn) % 8 == 0:
                    reply = server.post("m", request_of(ids=np.int64([1, 5000])), status=400)
                    assert "index 5000" in reply["error"]
                ids = random.integers(0, 1000, random.choice([1, 1, 2, 11]))
                result = client.infer("m", triton_inputs({"ids": ids}), request_id=f"{caller}")
                assert result.get_response()["id"] == f"{caller}"
                np.testing.assert_allclose(result.as_numpy("y"), expected[ids], atol=1e-3)

    with serving(path, "--threads", 8) as server, ThreadPoolExecutor(64) as pool:
        assert server.models["m"]["batch"] == 8
        list(pool.map(call, range(64)))
        assert server.metric('requests_total{model="m",code="200"}') == 512
        assert server.metric('requests_total{model="m",code="400"}') == 64
        assert server.metric('request_duration_seconds_bucket{model="m",le="+Inf"}') == 512
        assert server.metric('requests_accepted{model="m"}') == 0


def test_images_at_once_get_their_own_labels(tmp_path):
    colours = ["red", "green", "blue"] * 16
    files = {name: save_image(tmp_path / f"{name}.jpg", name).read_bytes() for name in colours}
    path = save_classifier(tmp_path / "m.onnx")
    with serving(path, "--threads", 2) as server, ThreadPoolExecutor(16) as pool:
        replies = pool.map(lambda name: server.post("m", files[name]), colours)
        assert [reply["top"][0]["label"] for reply in replies] == colours


def test_a_model_whose_rows_meet_is_not_batched(cli, tmp_path):
    axis = "a = Constant<value_ints = [0]>()"
    rows = "(float[n,64] x) => (float[n,64] y)"
    cases = {
        "softmax": (f"{rows} {{ y = Softmax<axis = 0>(x) }}", "depends on the other rows"),
        "quantized": (
            f"{rows} {{ q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z) }}",
            "depends on the other rows",
        ),
        "counted": (
            f"{rows} {{ n = Shape<end = 1>(x) f = Cast<to = 1>(n) y = Div(x, f) }}",
            "differs from its answer alone",
        ),
        "mask": (
            f"(int64[n,9] x) => (int64[n,9] y) {{ {axis} m = ReduceMin(x, a) y = Add(m, x) }}",
            "depends on the other rows",
        ),
        "summed": (
            f"(float[n,4] x) => (float[1,4] y) {{ {axis} y = ReduceSum(x, a) }}",
            "no row for",
        ),
        "fixed": ("(float[2,4] x) => (float[2,4] y) { y = Neg(x) }", 'input "x" is not dynamic'),
        "blind": (f"{rows} {{ y = Sub(x, x) }}", "cannot be checked"),
    }
    paths = [save(tmp_path / f"{name}.onnx", graph) for name, (graph, _) in cases.items()]
    with serving(*paths, "--threads", 1, "--batch", 2) as server:
        for name, (_, reason) in cases.items():
            assert reason in server.models[name].get("not_batched_because", ""), name
        sums = server.infer("softmax", x=np.ones((5, 64), np.float32)).sum(axis=0)
        np.testing.assert_allclose(sums, 1, rtol=1e-6)

    paths = [save_convolution(tmp_path / "c.onnx"), save_casts(tmp_path / "i.onnx", "int32")]
    report = cli("serve", "--check", "--threads", 1, *paths).stdout
    assert report.count("in batches of up to 8") == 2


def test_a_full_queue_answers_503(tmp_path):
    path = save(
        tmp_path / "m.onnx",
        """(int64 turns) => (int64 y) {
            y = Loop(turns, "", turns) <body = g (int64 i, bool go, int64 a) => (bool on, int64 b) {
                on = Identity(go)
                b = Neg(a)
            }>
        }""",
    )
    endless = json.dumps(request_of(turns=np.int64(2**62)))
    other = save_scale(tmp_path / "other.onnx", 2)
    with (
        serving(path, other, "--queue", 2, "--threads", 1, status=-signal.SIGTERM) as server,
        server.connect() as running,
        server.connect() as waiting,
    ):
        for connection in (running, waiting):
            connection.request("POST", "/v2/models/m/infer", endless)
        wait_until(lambda: server.metric('requests_accepted{model="m"}') == 2)
        reply = server.call("POST", "/v2/models/m/infer", bytes(8 << 20))
        assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
        assert b"queue of 2 requests is full" in reply.body
        assert server.call("GET", "/v2/health/ready").status == 200
        assert server.infer("other", x=X).tolist() == [[2, 4]]
        # The first signal waits for those two, for ever. The second does not.
        server.process.terminate()
        wait_until(lambda: "finishing the requests" in server.log())


def test_slow_clients_time_out(model):
    start = b"POST /v2/models/m/infer HTTP/1.1\r\n"
    with serving(model, "--timeout", 0.3) as server:
        with server.socket() as silent:
            assert silent.recv(1) == b""
        for beginning in (start + b"Slow: ", start + b"Content-Length: 100000\r\n\r\n"):
            with server.socket() as dripping:
                dripping.sendall(beginning)
                wait_until(lambda: has_reply_or_drip(dripping))
                status, reply = reply_on(dripping)
                assert status == 408 and "--timeout" in reply["error"]


def test_a_client_that_never_takes_its_reply_times_out(tmp_path):
    graph = "(float[1] x, int64[1] size) => (float[n] y) { y = Expand(x, size) }"
    body = json.dumps(request_of(x=np.float32([1]), size=np.int64([8 << 20])))
    body = body[:-1] + ', "parameters": {"binary_data_output": true}}'
    with (
        serving(save(tmp_path / "m.onnx", graph), "--timeout", 2) as server,
        server.connect() as deaf,
    ):
        deaf.request("POST", "/v2/models/m/infer", body)
        assert deaf.getresponse().status == 200
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0


def has_reply_or_drip(connection):
    if select.select([connection], [], [], 0)[0]:
        return True
    connection.sendall(b" ")
    return False


def test_sigterm_finishes_what_was_accepted(model):
    body = json.dumps(request_of(x=X)).encode()
    head = f"POST /v2/models/m/infer HTTP/1.1\r\nContent-Length: {len(body)}\r\n"

    def is_closed():
        try:
            server.socket().close()
        except ConnectionError:
            return True
        return False

    with serving(model, "--timeout", 1000) as server, server.socket() as begun, server.socket():
        begun.sendall(head.encode() + b"Expect: 100-continue\r\n\r\n")
        with begun.makefile("rb", buffering=0) as lines:
            assert b"100 Continue" in lines.readline() + lines.readline()
        server.process.terminate()
        wait_until(is_closed)
        begun.sendall(body)
        status, reply = reply_on(begun)
        assert (status, reply["outputs"][0]["data"]) == (200, [2, 4])
        assert server.process.wait(PATIENCE) == 0


def test_it_is_live_but_not_ready_while_it_loads(model, tmp_path):
    pipe = tmp_path / "late.onnx"
    os.mkfifo(pipe)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]

    def ask_and_then_supply():
        with pipe.open("wb") as end:  # This waits until the server has begun to load.
            statuses = []
            for path in ("health/live", "health/ready", "models/late/ready"):
                with closing(HTTPConnection("127.0.0.1", port)) as connection:
                    connection.request("GET", f"/v2/{path}")
                    statuses.append(connection.getresponse().status)
            end.write(model.read_bytes())
        return statuses

    with ThreadPoolExecutor(1) as pool:
        statuses = pool.submit(ask_and_then_supply)
        with serving(pipe, port=port) as server:
            assert statuses.result() == [200, 503, 503]
            assert server.call("GET", "/v2/health/ready").status == 200


def reloads(server, result):
    return server.metric(f'reloads_total{{model="m",result="{result}"}}')


def test_no_request_fails_while_the_file_is_replaced(model, tmp_path):
    over = threading.Event()

    def call():
        factors = []
        with server.client() as client:
            while not over.wait(0.01):
                factors.append(client.infer("m", triton_inputs({"x": X})).as_numpy("y")[0, 0])
        return factors

    def replace(change, result, factor):
        before = reloads(server, result)
        change()
        wait_until(lambda: reloads(server, result) > before)
        assert server.infer("m", x=X)[0, 0] == factor

    with serving(model, "--threads", 2) as server, ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(call) for _ in range(4)]
        try:
            new = tmp_path / "new.onnx"
            replace(lambda: save_scale(new, 3).rename(model), "loaded", 3)
            replace(lambda: model.write_bytes(model.read_bytes()[:40]), "refused", 3)
            replace(model.unlink, "refused", 3)
            replace(lambda: save_scale(model, 4), "loaded", 4)
            wider = SCALE.replace("n,2", "n,1,2")
            replace(lambda: save_scale(new, 5, wider).rename(model), "refused", 4)
            replace(lambda: save_scale(new, np.nan).rename(model), "refused", 4)
        finally:
            over.set()
        for caller in callers:
            factors = caller.result()
            assert factors == sorted(factors) and set(factors) <= {2, 3, 4}
        assert 'takes "x" float32 [n,1,2], where it took "x" float32 [n,2]' in server.log()
        assert "has no finite number; the old model keeps serving" in server.log()


def test_weights_in_another_file_may_be_overwritten(tmp_path):
    graph = "(float[n,4096] x) => (float[n,4096] y) { y = Mul(x, w) }"
    path, weights = tmp_path / "m.onnx", tmp_path / "m.data"
    network = make(graph, w=np.full(4096, 2, np.float32))
    onnx.save(network, path, save_as_external_data=True, location=weights.name)
    x = np.ones((1, 4096), np.float32)
    with serving(path, "--threads", 1) as server:
        weights.write_bytes(b"")
        wait_until(lambda: reloads(server, "refused") > 0)
        assert (server.infer("m", x=x) == 2).all()
        weights.write_bytes((3 * x).tobytes())
        wait_until(lambda: reloads(server, "loaded") > 0)
        assert (server.infer("m", x=x) == 3).all()


@pytest.mark.skipif(bool(PRELOAD), reason="ThreadSanitizer has crash handlers of its own")
def test_a_replacement_that_crashes_onnx_runtime_costs_nothing(model):
    """A stride of zero ends the process in ONNX Runtime 1.24."""
    graph = "(float[n,1,4,4] x) => (float[n,1,?,?] y) { y = Conv<strides = [0,0]>(x, w) }"
    with serving(model, env={"FERRY_ORT_LIBRARY": f"{sys.prefix}/lib/libonnxruntime.so"}) as server:
        save(model, graph, w=np.ones((1, 1, 2, 2), np.float32))
        wait_until(lambda: "ONNX Runtime crashed" in server.log() and reloads(server, "refused"))
        assert server.infer("m", x=X).tolist() == [[2, 4]]


def test_a_replacement_that_never_ends_holds_up_nothing(model):
    endless = """(float[n,2] x) => (float[n,2] y) {
        y = Loop(turns, "", x) <body = g (int64 i, bool go, float[] a) => (bool on, float[] b) {
            on = Identity(go)
            b = Neg(a)
        }>
    }"""

    def begin_endless_trial():
        before = server.log().count("trying its new file")
        save(model, endless, turns=np.array(2**62))
        wait_until(lambda: server.log().count("trying its new file") > before)

    with serving(model, "-v") as server:
        begin_endless_trial()
        assert server.infer("m", x=X).tolist() == [[2, 4]]
        save_scale(model, 3)
        wait_until(lambda: reloads(server, "loaded"))
        assert server.infer("m", x=X).tolist() == [[3, 6]]
        begin_endless_trial()  # SIGTERM comes during this one.
    assert not [each for each in command_lines() if bytes(model) in each]


def command_lines():
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            yield file.read_bytes()


def test_a_replacement_keeps_the_recipe_and_labels_that_were_given(tmp_path):
    """The recipe's own labels do not suit the model, and both files are gone by then."""
    model = save_classifier(tmp_path / "m.onnx", recipe=None)
    recipe, labels = tmp_path / "recipe.json", tmp_path / "labels.txt"
    recipe.write_text(json.dumps({**RECIPE, "labels": ["one", "two"]}))
    labels.write_text("R\nG\nB\n")
    red = save_image(tmp_path / "red.png", "red").read_bytes()
    with serving(model, "--recipe", recipe, "--labels", labels) as server:
        recipe.unlink()
        labels.unlink()
        save_classifier(model, "y = Neg(logits)", recipe=None)
        wait_until(lambda: reloads(server, "loaded") + reloads(server, "refused"))
        assert server.post("m", red)["top"][-1]["label"] == "R", server.log()


@pytest.mark.parametrize("source", ["utf-8", "utf-8-sig", "utf-16", "environment"])
def test_the_token(model, tmp_path, source):
    arguments, env = [], {"FERRY_TOKEN": "for-tests"}
    if source != "environment":
        (tmp_path / "token").write_bytes("for-tests \r\n".encode(source))
        arguments, env = ["--token-file", tmp_path / "token"], {"FERRY_TOKEN": "overruled"}
    with serving(model, *arguments, env=env) as server:
        for wrong in ("Bearer for-test", "Bearer for-testsfor-tests", "Bearer", "for-tests"):
            reply = server.post("m", request_of(x=X), {"Authorization": wrong}, 401)
            assert "the token is wrong" in reply["error"]
        for path in ("/metrics", "/v2", "/v2/models/m", "/v2/models/other"):
            reply = server.call("GET", path)
            assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
        for path in ("/", "/v2/health/live", "/v2/health/ready"):
            assert server.call("GET", path).status == 200
        with server.client() as client:
            right = {"Authorization": "Bearer for-tests"}
            result = client.infer("m", triton_inputs({"x": X}), headers=right)
            assert result.as_numpy("y").tolist() == [[2, 4]]
        assert "for-tests" not in server.log()


def test_it_listens_on_loopback_and_shares_no_port(cli, model):
    with serving(model) as server:
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        listeners = [row[1] for row in rows if row[3] == "0A"]
        ours = [each for each in listeners if each.endswith(f":{server.port:04X}")]
        assert ours == [f"0100007F:{server.port:04X}"]
        refusal = cli("serve", model, "--port", server.port, status=2).stderr
        assert "Address already in use; choose another with --port" in refusal


def test_a_deployed_folder_is_served_under_its_name(tmp_path):
    for factor, name in enumerate(["first", "v1.2"], 2):
        (tmp_path / name).mkdir()
        save_scale(tmp_path / name / "model.onnx", factor)
    with serving(f"{tmp_path}/first/", tmp_path / "v1.2") as server:
        np.testing.assert_array_equal(server.infer("first", x=X), 2 * X)
        np.testing.assert_array_equal(server.infer("v1.2", x=X), 3 * X)


def test_what_cannot_be_served_is_refused_at_the_start(cli, model, tmp_path):
    def refusal(*arguments, **options):
        return cli("serve", "--port", 0, *arguments, status=2, **options).stderr

    (tmp_path / "other").mkdir()
    assert 'both be served as "m"' in refusal(model, shutil.copy(model, tmp_path / "other"))
    assert "missing.onnx" in refusal(model, tmp_path / "missing.onnx")
    assert "Protocol lacks" in refusal(save_casts(tmp_path / "f8.onnx", "float8_e5m2"))
    assert "give a recipe that suits" in refusal(model, "--recipe", "imagenet")
    assert "FERRY_TOKEN: is empty" in refusal(model, env={"FERRY_TOKEN": ""})
    (tmp_path / "token").write_text("TOKEN = abc\n")
    assert "expected the token alone" in refusal(model, "--token-file", tmp_path / "token")
