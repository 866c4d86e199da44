"""Writes python/ferry/_declared.py from the fields() of the steps' C++ structs.

Run it after a change to those: ./dev build && ./dev run python scripts/declare_python.py
"""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
OUTPUT = ROOT / "python" / "ferry" / "_declared.py"
HEAD = '''"""The steps' options and reports. scripts/declare_python.py writes this file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Required, TypedDict

from ferry._arguments import Dataset, Paths, Shapes
from ferry._images import FilePath, RecipeSource, Task
from ferry._report import CheckedReport, Report
'''
MEANING = ["task: Task | None", "answer: str | None", "scores: str | None", "head: str | None"]


def declarations() -> dict[str, Any]:
    """From the compiled module alone, since the package imports the file that is to be written."""
    path = next((ROOT / "build" / "python" / "ferry").glob("_core.*so"))
    spec = importlib.util.spec_from_file_location("ferry._core", path)
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return dict(json.loads(module.declarations))


def keywords_of(option: dict[str, Any]) -> list[str]:
    kind = option["type"].replace("list[", "Sequence[")
    kind = kind.replace("dict[str, str]", "Mapping[str, object]")
    if kind == "Meaning":
        return MEANING
    if option["choices"]:
        kind = kind.replace("str", f"Literal{option['choices'].split('|')}")
    if option["required"]:
        return [f"{option['name']}: Required[{kind}]"]
    return [f"{option['name']}: {kind}" + ("" if kind.endswith(("None", "bool")) else " | None")]


def class_of(name: str, fields: dict[str, str]) -> list[str]:
    base = "(CheckedReport)" if "check" in fields else "(Report)" if name.endswith("Report") else ""
    return [
        "@dataclass(frozen=True)",
        f"class {name}{base}:",
        *(
            f"    {key}: {kind}" + (" = field(repr=False)" if kind.startswith("list[dict") else "")
            for key, kind in fields.items()
            if key != "check"
        ),
    ]


def source() -> str:
    declared, lines = declarations(), [HEAD]
    for name, options in declared["options"].items():
        lines.append(f"class {name}(TypedDict, total=False):")
        lines += [f"    {line}" for option in options for line in keywords_of(option)]
    for name, fields in declared["classes"].items():
        lines += class_of(name, fields)
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(OUTPUT)]
    return subprocess.check_output(command, input="\n".join(lines), text=True)


if __name__ == "__main__":
    Path(sys.argv[1] if sys.argv[1:] else OUTPUT).write_text(source())
