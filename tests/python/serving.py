"""Starts `ferry serve` on a port of its own on loopback, and talks to it."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import np_to_triton_dtype

from tiny_models import RECIPE, save

FERRY = Path(__file__).parents[2] / "build" / "bin" / "ferry"
# `./dev test --full` names the server's code here, as built for ThreadSanitizer.
PRELOAD = os.environ.get("FERRY_TEST_PRELOAD")
PATIENCE = 120  # Seconds. Only a test that has hung ever waits so long.


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Server:
    def __init__(self, process, log):
        self.process, self._log = process, log
        line = process.stdout.readline()
        assert line, self.log()
        report = json.loads(line)
        self.url = report["url"]
        self.port = int(self.url.removeprefix("http://127.0.0.1:"))
        self.models = {model["name"]: model for model in report["models"]}

    def log(self):
        return self._log.read_text(errors="replace")

    def client(self, **options):
        address = f"127.0.0.1:{self.port}"
        return triton.InferenceServerClient(address, network_timeout=PATIENCE, **options)

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE))

    def call(self, method, path, body=None, headers=()):
        with self.connect() as connection:
            connection.request(method, path, body, dict(headers))
            reply = connection.getresponse()
            reply.body = reply.read()
            return reply

    def post(self, model, body, headers=(), status=200, query=""):
        text = json.dumps(body) if isinstance(body, dict) else body
        reply = self.call("POST", f"/v2/models/{quote(model)}/infer{query}", text, headers)
        assert reply.status == status, reply.body
        return json.loads(reply.body)

    def infer(self, model, **arrays):
        """By Triton's client. Gives the output `y`."""
        with self.client() as client:
            return client.infer(model, triton_inputs(arrays)).as_numpy("y")

    def metric(self, sample):
        lines = self.call("GET", "/metrics").body.decode().splitlines()
        values = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return float(values.get(f"ferry_{sample}", 0))


@contextlib.contextmanager
def serving(*arguments, port=0, env=(), status=0):
    """At the end the server gets SIGTERM, and must exit with this status."""
    environment = {**os.environ, **dict(env)}
    if PRELOAD:
        environment["LD_PRELOAD"] = PRELOAD
    command = [FERRY, "serve", "--port", str(port), "--json", *map(str, arguments)]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=environment) as process,
    ):
        try:
            server = Server(process, Path(log.name))
            assert not PRELOAD or "serve_tsan" in Path(f"/proc/{process.pid}/maps").read_text()
            yield server
            process.terminate()
            assert process.wait(PATIENCE) == status, server.log()
            assert "ThreadSanitizer" not in server.log(), server.log()
        finally:
            process.kill()


def save_detector(path):
    """It finds a red, a green and a blue box, each as surely as the image has that colour."""
    graph = """(float[1,3,8,8] x) => (float[1,3,4] boxes, float[1,3] scores, int64[1,3] labels) {
        means = GlobalAveragePool(x)
        scores = Flatten(means)
        boxes = Identity(corners)
        labels = Identity(classes)
    }"""
    corners = np.float32([[[0, 0, 2, 2], [2, 2, 6, 6], [6, 6, 8, 8]]])
    classes = np.int64([[0, 1, 2]])
    return save(path, graph, {**RECIPE, "task": "detect"}, corners=corners, classes=classes)


def triton_inputs(arrays, binary=True):
    return [
        triton.InferInput(name, each.shape, np_to_triton_dtype(each.dtype)).set_data_from_numpy(
            each, binary_data=binary
        )
        for name, each in arrays.items()
    ]


def request_of(**arrays):
    return {
        "inputs": [
            {
                "name": name,
                "shape": np.shape(each),
                "datatype": np_to_triton_dtype(each.dtype),
                "data": np.atleast_1d(each).tolist(),
            }
            for name, each in arrays.items()
        ]
    }


def reply_on(connection):
    """The status and JSON of the next reply on a bare socket."""
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply.status, json.loads(reply.read())
