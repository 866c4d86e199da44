"""Collects warnings for the report, and keeps other libraries' chatter off the terminal."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Journal:
    verbose: bool = False
    shows_steps: bool = False
    warnings: list[str] = field(default_factory=list)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def step(self, doing: str) -> None:
        if self.verbose or self.shows_steps:
            print(f"ferry: {doing}", file=sys.stderr)

    def detail(self, message: str) -> None:
        if self.verbose:
            print(f"ferry: {message}", file=sys.stderr)

    @contextmanager
    def without_logs(self) -> Iterator[None]:
        """Hides Python's warnings and log records, but not prints or progress bars."""
        before = logging.root.manager.disable
        with warnings.catch_warnings():
            warnings.simplefilter("default" if self.verbose else "ignore")
            try:
                logging.disable(before if self.verbose else logging.CRITICAL)
                yield
            finally:
                logging.disable(before)

    @contextmanager
    def silenced(self) -> Iterator[None]:
        """Hides all output. PyTorch prints whole graphs from C++ when an export fails."""
        with ExitStack() as stack:
            if not self.verbose:
                sink = stack.enter_context(Path(os.devnull).open("w"))
                for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
                    stream.flush()
                    original = os.dup(descriptor)
                    stack.callback(os.close, original)
                    stack.callback(os.dup2, original, descriptor)
                    stack.callback(stream.flush)
                    os.dup2(sink.fileno(), descriptor)
                stack.enter_context(redirect_stdout(sink))
                stack.enter_context(redirect_stderr(sink))
            yield
