"""What `ferry serve` lets in: by its cost, its sender, and whether anybody still waits for it."""

import io
import json
import signal
import socket
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from serving import PRELOAD, reply_on, request_of, serving, wait_until
from tiny_models import COLOURS, save, save_classifier

FREE = "n,3,h,w"
SHORT_SIDE = {"version": 1, "resize": {"rule": "short_side", "size": 224}, "labels": COLOURS}


def picture(width, height, kind="PNG"):
    file = io.BytesIO()
    Image.new("RGB", (width, height), "green").save(file, kind)
    return file.getvalue()


def claiming(width, height):
    """A PNG whose header says so, and which is cut off: only decoding would show that."""
    png = bytearray(picture(8, 8))
    png[16:24] = struct.pack(">II", width, height)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    return bytes(png)


def resident_megabytes(server):
    return int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]) // 256


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "TIFF", "BMP"])
def test_an_image_is_admitted_by_the_size_in_its_header(tmp_path, kind):
    with serving(save_classifier(tmp_path / "m.onnx"), "--memory", "8MB") as server:
        assert server.post("m", picture(800, 600, kind))["top"][0]["label"] == "green"
        error = server.post("m", picture(1200, 1000, kind), status=413)["error"]
        assert "1200x1000" in error and "--memory" in error
        assert "16000x16000" in server.post("m", claiming(16000, 16000), status=413)["error"]


def test_a_cameras_image_fits_by_default_and_a_thin_one_is_not_blown_up(tmp_path):
    with serving(save_classifier(tmp_path / "m.onnx", shape=FREE, recipe=SHORT_SIDE)) as server:
        for size in ((8160, 6144), (4000, 300), (100, 10), (1, 1)):
            assert server.post("m", picture(*size, "JPEG"))["top"][0]["label"] == "green"
        assert "so thin" in server.post("m", picture(4000, 1), status=413)["error"]


def save_slow(path):
    """It takes as many turns as its first element says."""
    graph = """(int64[n] x) => (int64 y) {
        turns = Gather(x, zero)
        y = Loop(turns, "", turns) <body = g (int64 i, bool go, int64 a) => (bool on, int64 b) {
            on = Identity(go)
            b = Identity(a)
        }>
    }"""
    return save(path, graph, zero=np.array(0))


def send(server, body, headers=""):
    connection = server.socket()
    start = f"POST /v2/models/m/infer HTTP/1.1\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
    connection.sendall(start.encode() + body)
    return connection


def turns(count):
    return json.dumps(request_of(x=np.int64([count]))).encode()


def test_large_requests_hold_up_no_small_one(tmp_path):
    graph = """(uint8[n] x) => (int64 y) {
        turns = Size(x)
        endless = Mul(turns, turns)
        y = Loop(endless, "", turns) <body = g (int64 i, bool go, int64 a) => (bool on, int64 b) {
            on = Identity(go)
            b = Identity(a)
        }>
    }"""
    arguments = save(tmp_path / "m.onnx", graph), "--queue", 2, "--threads", 1
    large, raw = bytes(40 << 20), "Inference-Header-Content-Length: 0\r\n"
    with (
        serving(*arguments, status=-signal.SIGTERM) as server,
        send(server, large, raw),
        send(server, large, raw),
    ):
        wait_until(lambda: server.metric('requests_accepted{model="m"}') == 2)
        with send(server, large, raw) as third:
            assert reply_on(third)[0] == 503
        assert server.infer("m", x=np.uint8([1, 2, 3])) == 3
        server.process.terminate()
        wait_until(lambda: "finishing the requests" in server.log())


@pytest.mark.parametrize("resets", [False, True])
def test_a_request_is_dropped_once_its_client_has_gone(tmp_path, resets):
    path = save_slow(tmp_path / "m.onnx")
    with (
        serving(path, "--threads", 1, status=-signal.SIGTERM) as server,
        send(server, turns(2**62)),
    ):
        wait_until(lambda: server.metric('rows_total{model="m"}') == 1)
        with send(server, turns(1)) as leaving:
            wait_until(lambda: server.metric('requests_waiting{model="m"}') == 1)
            leaving.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
        wait_until(lambda: server.metric('requests_total{model="m",code="499"}') == 1)
        assert server.metric('requests_accepted{model="m"}') == 1
        server.process.terminate()
        wait_until(lambda: "finishing the requests" in server.log())


def test_a_client_that_has_only_finished_sending_gets_its_reply(tmp_path):
    with (
        serving(save_slow(tmp_path / "m.onnx"), "--threads", 1) as server,
        send(server, turns(300_000)) as first,
        send(server, turns(7)) as second,
    ):
        second.shutdown(socket.SHUT_WR)
        status, reply = reply_on(second)
        assert (status, reply["outputs"][0]["data"]) == (200, [7])
        assert reply_on(first)[0] == 200


def test_the_end_of_a_connection_is_no_request(tmp_path):
    with serving(save_slow(tmp_path / "m.onnx")) as server:
        for count in (0, 1):
            with server.socket() as connection:
                connection.sendall(count * b"GET /v2/health/live HTTP/1.1\r\n\r\n")
                connection.shutdown(socket.SHUT_WR)
                assert connection.makefile("rb").read().count(b"HTTP/1.1 ") == count


def save_wide(path):
    graph = """(float[n,3,h,w] x) => (float[n,32] y) {
        a = Conv<pads = [1,1,1,1]>(x, first)
        b = Conv<pads = [1,1,1,1]>(a, second)
        means = GlobalAveragePool(b)
        y = Flatten(means)
    }"""
    first, second = (np.ones((32, inputs, 3, 3), np.float32) for inputs in (3, 32))
    return save(path, graph, {"version": 1}, first=first, second=second)


@pytest.mark.skipif(bool(PRELOAD), reason="ThreadSanitizer has an allocator of its own")
@pytest.mark.parametrize("provider", ["ferry", "cpu"])
def test_memory_goes_back_after_large_images(tmp_path, provider):
    with serving(save_wide(tmp_path / "m.onnx"), "--provider", provider, "--threads", 1) as server:
        before = resident_megabytes(server)
        for _ in range(3):
            server.post("m", picture(1500, 1500))
        wait_until(lambda: resident_megabytes(server) < before + 100)  # Each took about 600.


@pytest.mark.skipif(bool(PRELOAD), reason="ThreadSanitizer has an allocator of its own")
def test_no_memory_is_the_servers_fault(tmp_path):
    graph = "(int64[1] size) => (float[1] y) { all = ConstantOfShape(size) y = ReduceMax(all) }"
    with serving(save(tmp_path / "m.onnx", graph)) as server:
        server.post("m", request_of(size=np.int64([1 << 46])), status=503)
        server.post("m", request_of(size=np.int64([-1])), status=400)
        server.post("m", request_of(size=np.int64([3])))


def test_on_loopback_a_foreign_host_or_origin_is_refused(tmp_path):
    with serving(save_classifier(tmp_path / "m.onnx"), "--allow-host", "Proxy.example") as server:
        here = [
            "localhost",
            f"LOCALHOST:{server.port}",
            "127.0.0.2:1",
            "[::1]:8000",
            "proxy.example",
        ]
        foreign = ["other.example", "127.0.0.1.other.example", "localhost.other.example:8000"]
        for name, status in [(name, 200) for name in here] + [(name, 403) for name in foreign]:
            for headers in ({"Host": name}, {"Origin": f"http://{name}"}):
                server.post("m", picture(8, 8), headers, status)
                assert server.call("GET", "/", headers=headers).status == status
        assert "--allow-host" in server.post("m", picture(8, 8), {"Origin": "null"}, 403)["error"]


def test_beyond_loopback_it_needs_a_token_or_to_be_told(cli, tmp_path):
    # No machine has this address, which is set aside for examples, so nothing ever listens.
    command = ["serve", save_classifier(tmp_path / "m.onnx"), "--host", "192.0.2.1"]
    assert "--no-auth" in cli(*command, status=2).stderr
    for result in (
        cli(*command, "--no-auth", status=2),
        cli(*command, env={"FERRY_TOKEN": "for-tests"}, status=2),
    ):
        assert "no such address" in result.stderr
