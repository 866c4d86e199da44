"""What the manual and --help name exists, and their examples run, on tiny models."""

import ast
import importlib
import inspect
import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import ferry
import manual
import serving
from bundle_support import COMPILER
from manual import PAGES, ROOT
from tiny_models import COLOURS

FLAG = r"(?<![\w-])--[a-zA-Z][\w-]*"
TERM = r"^  (-[\w-]+(?:, -[\w-]+)*)"  # An option's names, in --help.
# Of ONNX Runtime's build, trtexec, Docker, CMake and ./dev. None of ferry's has _ or a capital.
OTHERS_FLAGS = {"--config", "--parallel", "--bf16", "--int8", "--calib", "--shapes", "--sparsity"}
OTHERS_FLAGS |= {"--duration", "--iterations", "--user", "--cpus", "--gpus", "--build-arg"}
OTHERS_FLAGS |= {"--strip", "--full", "--quick", "--cache", "--photos", "--only"}

# Examples that need these are only checked for their names, or compiled.
NOT_RUN = {
    "a download": r"timm:|torchvision:|hf:",
    "a GPU": r"--provider (cuda|tensorrt)",
    "a vendor's package": r"rknn|rk3588|webgpu|qnn",
    "a cross build": r"--target (aarch64|windows)|ferry self-test",
    "a cluster": r"ferry\.ray",
    "a timing": r"ferry(\.|::)(prune|quantize)\(|ferry::deploy",
}


def is_run(text):
    return not any(re.search(pattern, text) for pattern in NOT_RUN.values())


@pytest.fixture(scope="module")
def helps(cli):
    names = re.findall(r"^  ([a-z][\w-]+) ", cli("--help").stdout, re.M)
    return {name: cli(name, "--help").stdout for name in names}


def flags_in(help_text):
    terms = re.findall(TERM, help_text, re.M)
    return {"--help", *re.findall(FLAG, " ".join(terms))}


def examples_in(help_text):
    return re.findall(r"^  (ferry .*)", help_text, re.M)


@pytest.fixture(scope="module")
def furnished(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    manual.furnish(folder)
    cli("convert", "model.onnx", cwd=folder)
    cli("preprocess", "net.onnx", "cat.jpg", "--recipe", "imagenet", "-o", "mine.npy", cwd=folder)
    (folder / "pets").mkdir()  # Stands for what the walk-through deploys.
    shutil.copy(folder / "net.onnx", folder / "pets" / "model.onnx")
    shutil.copy(folder / "cat.jpg", folder / "dog.jpg")
    return folder


@pytest.fixture
def folder(furnished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(furnished, tmp_path / "work"))


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", manual.prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in manual.anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", PAGES[0].read_text(), re.M)
    assert sorted(listed) == [page.name for page in PAGES[1:]]


def test_help_lists_every_command_with_an_example_and_a_page(helps):
    declared = re.findall(r'\{"([a-z][\w-]+)", "', (ROOT / "cli" / "main.cpp").read_text())
    assert sorted(helps) == sorted(declared)
    for name, text in helps.items():
        assert examples_in(text)
        assert all(line.startswith(f"ferry {name} ") for line in examples_in(text))
        assert name in (ROOT / re.search(r"docs/\w+\.md", text)[0]).read_text()


def test_commands_and_flags_exist(helps):
    lines = [text for _, text in manual.commands("", "sh", "console")]
    lines += [line for text in helps.values() for line in examples_in(text)]
    spans = [span for page in PAGES for span in manual.spans(page)]
    for line in lines + spans:
        if named := re.match(r"ferry ([a-z][\w-]*)", line):
            assert set(re.findall(FLAG, line)) <= flags_in(helps[named[1]]), line
    named = {flag for span in spans if span.startswith("--") for flag in re.findall(FLAG, span)}
    known = {flag for text in helps.values() for flag in flags_in(text)} | OTHERS_FLAGS
    assert not {flag for flag in named - known if not re.search("[A-Z_]", flag)}


def test_every_flag_is_in_the_manual(helps):
    named = set(re.findall(FLAG, "".join(page.read_text() for page in PAGES)))
    rows = [row for text in helps.values() for row in re.findall(TERM, text, re.M)]
    long_only = [row for row in rows if row.startswith("--")]
    assert not {row for row in long_only if not named & set(re.findall(FLAG, row))}


def test_names_exist():
    text = "".join(page.read_text() for page in PAGES)
    headers = "".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))
    cmake_targets = {"runtime", "tools"}
    assert set(re.findall(r"\bferry::(\w+)", text)) <= {
        *re.findall(r"\w+", headers),
        *cmake_targets,
    }

    files_and_keys = {"h", "dll", "libs", "props", "recipe", "labels", "limits"}
    modules = {path.stem for path in (ROOT / "python" / "ferry").glob("*.py")}
    names = set(re.findall(r"(?<![\w/-])ferry\.(\w+)", text))
    assert names <= {*ferry.__all__, *modules, *files_and_keys}

    tasks = re.findall(r"^task_([\w-]+)\(", (ROOT / "dev").read_text(), re.M)
    assert set(re.findall(r"\./dev ([a-z][\w-]*)", text)) <= set(tasks)


def test_python_examples_pass_arguments_that_exist():
    for page, text in manual.blocks("python"):
        if "ferry.ray" in text:  # Ray has an environment of its own.
            continue
        for call in ast.walk(ast.parse(text)):
            if isinstance(call, ast.Call) and re.fullmatch(r"ferry[.\w]+", ast.unparse(call.func)):
                module, _, name = ast.unparse(call.func).rpartition(".")
                signature = inspect.signature(getattr(importlib.import_module(module), name))
                keywords = {keyword.arg: page for keyword in call.keywords}
                signature.bind(*call.args, **keywords)


def run_example(cli, line):
    """Adds only what makes it quick, and its outcome independent of a timing."""
    _, command, *arguments = shlex.split(line)
    if command == "serve":
        with serving.serving(*shlex.split(re.sub(r"^ferry serve|--port \d+", "", line))) as server:
            assert server.models
        return
    if command in ("bench", "deploy"):
        arguments += ["--seconds", "0.01"]
    if command in ("deploy", "optimize", "quantize", "prune"):
        arguments += ["--threads", "1"]
    if command in ("optimize", "quantize"):
        arguments += ["--force"]
    if command == "prune" and "--measure" not in arguments:
        arguments += ["--measure", "flops"]
    if command == "doctor":  # Its status is the machine's.
        status = subprocess.run([serving.FERRY, command, *arguments], capture_output=True)
        assert status.returncode in (0, 1) and b"ONNX Runtime" in status.stdout
        return
    cli(command, *arguments)
    if "-o" in arguments:
        assert list(Path().glob(arguments[arguments.index("-o") + 1] + "*"))


COMMANDS = [each for each in manual.commands("sh", "console") if is_run(each.text)]


@pytest.mark.parametrize("page", sorted({each.page for each in COMMANDS}))
def test_the_commands_of_a_page_run(cli, folder, page):
    for example in COMMANDS:
        if example.page == page:
            run_example(cli, example.text)


def test_the_examples_of_help_run(cli, folder, helps):
    done = {each.text for each in COMMANDS}
    for line in (line for text in helps.values() for line in examples_in(text)):
        if is_run(line) and line not in done and "train.py" not in line:
            run_example(cli, line)


def training():
    import torch

    script = SimpleNamespace(**runpy.run_path("train.py"))
    torch.manual_seed(0)
    net = script.Net()
    torch.save(net.state_dict(), "best.pth")
    return {"net": net, "val_transform": script.val_transform, "names": COLOURS}


@pytest.mark.full
def test_the_examples_of_help_that_export_run(cli, folder, helps):
    training()
    for line in examples_in(helps["deploy"] + helps["export"]):
        if "train.py" in line:
            run_example(cli, line)


def python_examples():
    for page, text in manual.blocks("python"):
        if is_run(text):
            yield pytest.param(text, id=page, marks=[pytest.mark.full] * ("val_transform" in text))


@pytest.mark.parametrize("text", list(python_examples()))
def test_python_examples_run(folder, text):
    import onnx

    given = {
        "ferry": ferry,
        "model": ferry.Model("yolov8n-seg.onnx"),
        "model_proto": onnx.load("model.onnx"),
        "array": np.zeros((1, 3, 32, 32), "f"),
        "ids": np.load("samples.npz")["input_ids"],
        "buffer": bytes(2048 * 1620),
        "mask": np.ones((16, 12), np.int64),
    }
    if "val_transform" in text:
        given |= training()
    if "tritonclient" in text:
        with serving.serving("resnet18.onnx") as server:
            exec(text.replace(":8000", f":{server.port}"), given)
            given["client"].close()
    else:
        exec(text, given)


PROGRAM = """
#include <ferry/ferry.h>
#include <iostream>

int main(int, char** argv) {{
  const std::string wanted = argv[1];
  const ferry::Model model(argv[2]), bert("bert.onnx");
  std::vector<std::uint8_t> memory(4 * 12);
  struct Mat {{ std::uint8_t* data; int cols, rows; std::size_t step; }};
  const Mat mat = {{memory.data(), 4, 4, 12}};
  {}
}}
"""


def test_cpp_examples_compile_and_run(build, folder):
    # The others are parts of an Android app, or of ferry itself.
    examples = [each for each in manual.blocks("cpp") if "ferry::" in each.text]
    bodies = [
        f'if (wanted == "{number}") {{\n{re.sub("#include.*", "", text)}}}'
        for number, (_, text) in enumerate(examples)
    ]
    source = Path("examples.cpp")
    source.write_text(PROGRAM.format("\n".join(bodies)))
    flags = [f"-I{ROOT}/include", f"-L{build}/lib", f"-Wl,-rpath,{build}/lib"]
    libraries = ["-lferry_tools", "-lferry_runtime", "-Wl,--allow-shlib-undefined"]
    subprocess.run(
        [COMPILER, "-std=c++17", source, "-o", "examples", *flags, *libraries], check=True
    )
    for number, (page, text) in enumerate(examples):
        if is_run(text):
            model = "yolov8n-seg.onnx" if page == "detection.md" else "net.onnx"
            subprocess.run(["./examples", str(number), model], check=True)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("deplyo net.onnx", 'no command "deplyo"; did you mean deploy?'),
        ("launch", 'no command "launch"\n'),
        ("run net.onnx cat.jpg --thread=2", "no option --thread; did you mean --threads?"),
        ("quantize net.onnx --ouput x", "no option --ouput; did you mean --output?"),
        ("quantize net.onnx", "Usage: ferry quantize MODEL -o FILE"),
    ],
)
def test_wrong_usage_says_what_to_do(cli, words, said):
    assert said in cli(*words.split(), status=2).stderr


@pytest.mark.parametrize("command", ["simplify", "optimize", "quantize"])
def test_a_command_names_what_it_wrote_or_the_missing_folder(cli, folder, command):
    words = [command, "bert.onnx", *(["--force"] if command != "simplify" else []), "-o"]
    assert cli(*words, "new.onnx").stdout.split()[-2:] == ["wrote", "new.onnx"]
    assert "there is no folder absent" in cli(*words, "absent/new.onnx", status=2).stderr


def test_help_is_also_a_command(cli, helps):
    assert cli("help", "run").stdout == helps["run"]
    assert cli("help").stdout == cli("--help").stdout == cli(status=2).stderr
