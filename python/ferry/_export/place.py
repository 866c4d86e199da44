"""Lines of the model's own code."""

import ast
import inspect
import linecache
from dataclasses import dataclass
from pathlib import Path

import torch

_LIBRARIES = tuple(f"{Path(file).parent}/" for file in (torch.__file__, __file__))


@dataclass(frozen=True)
class Place:
    file: str
    line: int

    @staticmethod
    def of_caller() -> "Place":
        """The innermost line outside PyTorch and ferry."""
        frame = inspect.currentframe()
        while frame and frame.f_code.co_filename.startswith(_LIBRARIES):
            frame = frame.f_back
        return Place(frame.f_code.co_filename, frame.f_lineno) if frame else Place("torch", 0)

    def only_raises(self) -> bool:
        """It is in an assert, or in the test of an `if` that does nothing but raise."""
        return any(
            node.lineno <= self.line <= (node.test.end_lineno or 0)
            for node in ast.walk(ast.parse("".join(linecache.getlines(self.file))))
            if isinstance(node, ast.Assert | ast.If)
            and (isinstance(node, ast.Assert) or isinstance(node.body[-1], ast.Raise))
        )

    def __str__(self) -> str:
        return f"{Path(self.file).name}:{self.line}"
