"""Headless Chromium, driven through its DevTools protocol on a pair of pipes."""

import contextlib
import json
import os
import shutil
import subprocess

from serving import wait_until

FLAGS = [
    "--headless",
    "--no-sandbox",  # It cannot have one as root, and it opens only our own page.
    "--window-size=1100,700",
    "--remote-debugging-pipe",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def find_chromium():
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if path := shutil.which(name):
            return path
    assert shutil.which("apt-get") and os.getuid() == 0, "this test needs Chromium; install it"
    subprocess.run(["apt-get", "update", "-qq"], check=True)
    subprocess.run(["apt-get", "install", "-qq", "--yes", "chromium"], check=True)
    return "chromium"


class Tab:
    def __init__(self, process):
        self._process, self._unread, self._count, self._session = process, b"", 0, {}
        self.exceptions = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Runtime.enable")

    def call(self, method, **params):
        self._count += 1
        command = {"id": self._count, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != self._count:
            if message.get("method") == "Runtime.exceptionThrown":
                self.exceptions.append(message["params"])
        assert "result" in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read(1 << 16)
            assert more, "Chromium has ended"
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        return json.loads(text)

    def evaluate(self, script):
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"].get(
            "value"
        )

    def wait_for_text(self, selector, text):
        script = f"document.querySelector({json.dumps(selector)})?.innerText"
        wait_until(lambda: text in (self.evaluate(script) or ""))

    def drop(self, path):
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            self.call("Input.dispatchDragEvent", type=step, x=300, y=250, data=data)

    def type_into(self, selector, text):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).focus()")
        self.call("Input.insertText", text=text)
        self.evaluate("document.activeElement.blur()")


@contextlib.contextmanager
def browser_tab(chromium, profile):
    # Chromium reads commands from descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", chromium, *FLAGS]
    command += [f"--user-data-dir={profile}", "about:blank"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, **pipes) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()
