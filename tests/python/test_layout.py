"""The rules of docs/architecture.md, and the module's type stub."""

import ast
import re
import subprocess
import sys
from pathlib import Path

from ferry import _core

ROOT = Path(__file__).parents[2]
SOURCES = {
    path.relative_to(ROOT).as_posix(): path.read_text()
    for folder in ("include", "src", "cli", "python/bindings")
    for path in sorted((ROOT / folder).rglob("*"))
    if path.suffix in (".h", ".cpp")
}

SYSTEM_HEADERS = """sys/.* linux/.* asm/.* netinet/.* arpa/.* unistd fcntl dlfcn link elf dirent
    glob sched pthread spawn signal poll termios malloc netdb pwd windows"""
# The C++ library's own headers declare these, so no #include gives them away.
SYSTEM_FUNCTIONS = """setenv unsetenv putenv popen system realpath mkdtemp mkstemp posix_\\w+ fileno
    isatty getpid fork sysconf usleep nanosleep clock_gettime sigaction pthread_\\w+ sched_\\w+"""
SYSTEM_USE = re.compile(
    rf"""\#include\ <(?:{"|".join(SYSTEM_HEADERS.split())})\.h>
    | (?<![\w.>"])(?:{"|".join(SYSTEM_FUNCTIONS.split())})\(
    | (?<!system_path\()"/(?:proc|sys|dev)[/"]
    | \b(?:__linux__|__APPLE__|_WIN32)\b""",
    re.VERBOSE,
)


def test_only_os_calls_the_system():
    uses = {name: SYSTEM_USE.findall(text) for name, text in SOURCES.items()}
    assert "#include <dlfcn.h>" in uses["src/os/shared_library.cpp"]
    assert "setenv(" in uses["src/os/shared_library.cpp"]
    outside = {name: found for name, found in uses.items() if not name.startswith("src/os/")}
    assert {name: found for name, found in outside.items() if found} == {}


def test_a_folder_includes_only_folders_above_it():
    page = (ROOT / "docs" / "architecture.md").read_text()
    order = re.findall(r"^\| `([\w/]+/)` \|", page, re.MULTILINE)

    def rank(name):
        places = [place for place, folder in enumerate(order) if name.startswith(folder)]
        assert places, f"docs/architecture.md does not list the folder of {name}"
        return places[-1]

    upward = [
        f"{name} includes {header}"
        for name, text in SOURCES.items()
        for included in re.findall(r'^#include "(\w+/.*)"', text, re.MULTILINE)
        if (header := ("include/" if included.startswith("ferry/") else "src/") + included)
        and rank(header) > rank(name)
    ]
    assert upward == []


def test_libraries_stay_behind_their_folders():
    def users(pattern):
        return [name for name, text in SOURCES.items() if re.search(f"#include <{pattern}", text)]

    protobuf = users("(onnx|google)/")
    assert protobuf and all(name.startswith("src/graph/onnx/") for name in protobuf)
    assert [name for name in users("onnxruntime") if name.startswith("src/cpu/")] == []
    assert [name for name in users(r"(?!ferry/)\S+\.h") if name.startswith("include/")] == []


def test_the_stub_matches_the_compiled_module(tmp_path):
    """Names and parameters are compared. The stub's types say more than nanobind knows."""

    def declared(body):
        names = {}
        for node in body:
            if isinstance(node, ast.ClassDef | ast.FunctionDef):
                names[node.name] = node
            elif isinstance(node, ast.AnnAssign | ast.Assign):
                names[(node.target if isinstance(node, ast.AnnAssign) else node.targets[0]).id] = (
                    node
                )
        # The generator takes Error, whose module is `ferry`, for an import.
        return {name: node for name, node in names.items() if name[0] != "_" and name != "Error"}

    def compare(stub, generated, where):
        ours, theirs = declared(stub.body), declared(generated.body)
        assert sorted(ours) == sorted(theirs), where
        for name, node in ours.items():
            if isinstance(node, ast.ClassDef):
                compare(node, theirs[name], name)
            elif isinstance(node, ast.FunctionDef) and not node.decorator_list:
                mine, real = node.args, theirs[name].args
                assert len(mine.posonlyargs + mine.args) == len(real.posonlyargs + real.args), name
                assert {each.arg for each in mine.args} <= {"self", *(a.arg for a in real.args)}, (
                    name
                )

    output = tmp_path / "_core.pyi"
    command = [sys.executable, "-m", "nanobind.stubgen", "-m", _core.__name__, "-o", output]
    subprocess.run(command, check=True, capture_output=True)
    stub = ROOT / "python" / "ferry" / "_core.pyi"
    compare(ast.parse(stub.read_text()), ast.parse(output.read_text()), stub.name)
