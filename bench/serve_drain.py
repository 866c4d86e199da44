"""A server that only receives each body, and sends a stored reply of ResNet-18's size.

What a request to it takes is the work of the client and of loopback, which no server can save.
"""

import json
import re
import socket
import threading
from contextlib import suppress

SCORES = bytes(4000)
OUTPUT = {"name": "y", "datatype": "FP32", "shape": [1, 1000]}
TEXT = json.dumps({"outputs": [{**OUTPUT, "parameters": {"binary_data_size": len(SCORES)}}]})
REPLY = (
    f"HTTP/1.1 200 OK\r\nContent-Length: {len(TEXT) + len(SCORES)}\r\n"
    f"Inference-Header-Content-Length: {len(TEXT)}\r\n\r\n{TEXT}"
).encode() + SCORES


def drain(connection: socket.socket) -> None:
    buffer = memoryview(bytearray(1 << 20))
    while start := connection.recv(4096):
        head, _, body = start.partition(b"\r\n\r\n")
        length = re.search(rb"\r\nContent-Length: (\d+)", head, re.IGNORECASE)
        assert length is not None, head
        left = int(length[1]) - len(body)
        while left > 0:
            if not (count := connection.recv_into(buffer[:left])):
                return
            left -= count
        connection.sendall(REPLY)


def serve(connection: socket.socket) -> None:
    with connection, suppress(ConnectionError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        drain(connection)


def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(json.dumps({"url": f"http://127.0.0.1:{listener.getsockname()[1]}"}), flush=True)
        while True:
            threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()


if __name__ == "__main__":
    main()
