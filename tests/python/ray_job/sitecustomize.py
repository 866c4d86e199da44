"""Every Python process of the test's cluster loads this, which keeps it to loopback."""

import os
import sys

LOOPBACK = {"127.0.0.1", "::1", "localhost", "", None}


def keep_to_loopback(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in LOOPBACK:
        with open(os.environ["FERRY_TEST_STRAYS"], "a") as strays:  # noqa: PTH123
            print(sys.argv[0], event, host, file=strays)
        raise PermissionError(f"this test may not reach {host}")


sys.addaudithook(keep_to_loopback)
