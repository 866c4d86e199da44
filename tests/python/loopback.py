"""Runs a command in a network of its own, which has only loopback. Chromium and Ray look around."""

import fcntl
import os
import socket
import struct
import sys

SET_INTERFACE_FLAGS, UP = 0x8914, 1


def on_loopback_only(*command):
    return ["unshare", "--net", "--map-root-user", sys.executable, __file__, *command]


if __name__ == "__main__":
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
    os.execv(sys.argv[1], sys.argv[1:])
