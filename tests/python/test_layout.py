"""The rules of docs/architecture.md, and what Python declares of the compiled module."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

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
    assert "#include <dlfcn.h>" in uses["src/os/posix/shared_library.cpp"]
    assert "setenv(" in uses["src/os/posix/platform.cpp"]
    outside = {name: found for name, found in uses.items() if not name.startswith("src/os/")}
    assert {name: found for name, found in outside.items() if found} == {}


def test_only_os_resolves_paths():
    """MinGW's std::filesystem gets these wrong; see src/os/paths.h."""
    call = re.compile(r"(?<!Tensor )\b(?:absolute|canonical|weakly_canonical)\(")
    users = [name for name, text in SOURCES.items() if call.search(text)]
    assert users == ["src/os/posix/paths.cpp"]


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


def included_by(name, seen):
    """All that a file includes, through our own headers too."""
    for header in re.findall(r'^#include [<"](.+)[>"]', SOURCES[name], re.MULTILINE):
        near = (f"src/{header}", f"include/{header}", f"{Path(name).parent}/{header}")
        ours = next((path for path in near if path in SOURCES), None)
        if (ours or header) not in seen:
            seen.add(ours or header)
            if ours:
                included_by(ours, seen)
    return seen


@pytest.mark.parametrize(
    ("library", "home"),
    [
        ("onnxruntime", "src/backends/ort/"),
        ("(onnx|google)/", "src/analysis/onnx/"),
        ("boost/beast", "src/serve/"),
        ("boost/process", "src/os/"),
    ],
)
def test_a_library_stays_behind_its_folder(library, home):
    users = [n for n in SOURCES if any(re.match(library, h) for h in included_by(n, set()))]
    assert users
    assert [name for name in users if not name.startswith(home)] == []


def test_only_its_backend_names_onnxruntimes_types():
    names = re.compile(r"\bOrt(?:Api|Env|Library|Pointer|Session|Status|Value)\w*")
    users = [name for name, text in SOURCES.items() if names.search(text)]
    assert [name for name in users if not name.startswith("src/backends/ort/")] == []
    openers = [name for name in users if re.search(r"\bCreateSession(FromArray)?\(", SOURCES[name])]
    assert openers == ["src/backends/ort/session.cpp"]


def test_the_public_headers_include_no_other_library():
    foreign = re.compile(r"#include <(?!ferry/|stddef|stdint)\S+\.h")
    assert [
        n for n, text in SOURCES.items() if n.startswith("include/") and foreign.search(text)
    ] == []


def test_the_passes_touch_no_file():
    files = re.compile(r"OutputWriter|read_model\(|read_onnx\(|write_onnx\(|read_file\(|fstream")
    assert [
        n for n, text in SOURCES.items() if n.startswith("src/passes/") and files.search(text)
    ] == []


def test_the_runtime_library_has_no_server_doctor_or_benchmark():
    def exported(library):
        command = ["nm", "--dynamic", "--defined-only", "--demangle", ROOT / "build/lib" / library]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    runtime, tools = exported("libferry_runtime.so"), exported("libferry_tools.so")
    for name in ("ferry::serve::", "ferry::doctor::", "ferry::measure_peaks"):
        assert name in tools
        assert name not in runtime


def test_the_python_declarations_are_those_of_the_structs(tmp_path):
    fresh = tmp_path / "_declared.py"
    subprocess.run([sys.executable, ROOT / "scripts" / "declare_python.py", fresh], check=True)
    assert (ROOT / "python" / "ferry" / fresh.name).read_text() == fresh.read_text()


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
