"""The standalone bundle for Windows, and Windows' own habits, under wine."""

import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import xml.dom.minidom
from pathlib import Path

import numpy as np
import onnx
import pytest

import ferry
import tiny_models as tiny
from boards import PHOTO, ROOT
from bundle_support import RECIPE, check_notices, reference, save_network
from serving import Server, request_of, wait_until
from text_models import expected_row, save_text_model
from wine import (
    TARGETS,
    build_with_cmake,
    compile_c,
    imports_and_exports,
    locked,
    started,
    temporary_files,
    windows,
    wine,
)

LABELS = ["划痕", "凹坑", "Ölfleck", "良品", "🙂"]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    model = save_network(folder / "m.onnx", RECIPE | {"labels": LABELS})
    report = ferry.bundle(model, folder / "质检 A", target="windows", standalone=True)
    assert (report.warnings, report.system_libraries) == ([], [])
    assert report.runtime_bytes < 8e6
    return folder / "质检 A"


@pytest.fixture(scope="module")
def exe(bundle):
    return bundle / "bin" / "ferry.exe"


@pytest.fixture(scope="module")
def scores(bundle):
    model = bundle / "model.onnx"
    return reference(model, {"x": ferry.preprocess(PHOTO, ferry.Model(model).recipe)})[0]


def check_answer(line, scores):
    assert line["top"][0]["label"] == LABELS[scores.argmax()]
    assert line["top"][0]["probability"] == pytest.approx(scores.max(), rel=1e-4)


def test_it_needs_only_windows_and_shows_only_c(bundle, exe):
    imports, exports = imports_and_exports(bundle / "bin/ferry.dll")
    imports |= imports_and_exports(exe)[0]
    others = {name for name in imports if not name.startswith("api-ms-win-")}
    assert others <= {"kernel32.dll", "advapi32.dll", "ws2_32.dll", "setupapi.dll"}
    declared = re.findall(r"\b(ferry_\w+)\(", (bundle / "include/ferry/c_api.h").read_text())
    assert exports == {*declared, "ferry_command"}
    check_notices(bundle / "share/ferry/licenses")
    assert (bundle / "share/ferry/licenses/mingw-w64/copyright").exists()


def test_its_self_test_passes_and_it_times_itself(bundle, exe):
    report = json.loads(wine("cmd", "/c", "self-test", "--no-timing", "--json", cwd=bundle).stdout)
    assert report["passed"] and report["results"][0]["snr_db"] > 100
    report = json.loads(wine(exe, "bench", bundle / "model.onnx", "--runs", 3, "--json").stdout)
    assert [each["provider"] for each in report["results"]] == ["ferry"]


@pytest.mark.parametrize("isa", ["sse2", "avx2", "avx512_vnni"])
def test_each_instruction_set_gives_the_bits_that_it_does_on_linux(cli, bundle, exe, tmp_path, isa):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).standard_normal((3, 3, 16, 16), "f"))
    arguments = ["run", bundle / "model.onnx", tmp_path / "x.npy", "--save"]
    cli(*arguments, tmp_path / "linux", env={"FERRY_ISA": isa})
    wine(exe, *arguments, tmp_path / "windows", env={"FERRY_ISA": isa})
    assert (tmp_path / "windows/x.npy").read_bytes() == (tmp_path / "linux/x.npy").read_bytes()


def test_images_become_the_very_bits_that_they_do_here(bundle, exe, tmp_path):
    recipe = ferry.Model(bundle / "model.onnx").recipe
    for picture in [PHOTO, *sorted((ROOT / "tests/data/pictures").glob("*.*"))]:
        if picture.suffix not in (".tiff", ".webp"):
            wine(exe, "preprocess", bundle / "model.onnx", picture, "-o", tmp_path / "x.npy")
            expected = ferry.preprocess(picture, recipe)
            assert np.load(tmp_path / "x.npy").tobytes() == expected.tobytes(), picture


def test_only_a_text_model_gets_the_tokenizer(bundle, tmp_path):
    assert not (bundle / "bin/ferry_text.dll").exists()
    out = tmp_path / "out"
    ferry.bundle(save_text_model(tmp_path / "m.onnx"), out, target="windows", standalone=True)
    [line] = tiny.json_lines(wine(out / "bin/ferry.exe", "run", out, "--text", "RÉD 猫", "--json"))
    assert line["embedding"] == pytest.approx(expected_row("RÉD 猫"), abs=1e-4)


def test_frames_come_through_a_pipe_untranslated(cli, bundle, exe, tmp_path):
    frames = bytes([13, 10, 26, 200] * 144)  # A line's end and a file's, to a stream of text.
    (tmp_path / "frames").write_bytes(frames)
    words = ["run", bundle / "model.onnx", "--frames", "nv12,16x12,bt709", "--json"]
    expected = tiny.json_lines(cli(*words, tmp_path / "frames"))
    with started(exe, *words, "-") as process:
        lines = process.communicate(frames, 60)[0].splitlines()
    assert len(lines) == 2
    assert [json.loads(line)["top"][0]["label"] for line in lines] == [
        x["top"][0]["label"] for x in expected
    ]


def test_names_are_kept_that_the_code_page_lacks(bundle, exe, scores, tmp_path):
    folder = tmp_path / "样品 é🙂"
    (folder / "第一批").mkdir(parents=True)
    shutil.copy(PHOTO, folder / "第一批" / "火箭.jpg")
    command = ["run", bundle / "model.onnx", folder, "--json", "--save", tmp_path / "结果"]
    [line] = tiny.json_lines(wine(exe, *command))
    assert line["input"] == windows(folder / "第一批" / "火箭.jpg")
    check_answer(line, scores)
    assert [path.stem for path in (tmp_path / "结果" / "第一批").iterdir()] == ["火箭"]
    assert "没有.onnx" in wine(exe, "run", "没有.onnx", PHOTO, status=2).stderr


def test_a_console_shows_them_too(bundle, exe, scores):
    reader, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with started(exe, "run", bundle / "model.onnx", PHOTO, "没有.jpg", **streams) as process:
        assert process.wait(60) == 1
    shown = b""
    while select.select([reader], [], [], 1)[0]:
        shown += os.read(reader, 1 << 16)
    assert LABELS[scores.argmax()] in shown.decode() and "没有.jpg" in shown.decode()


def test_a_path_may_be_long(bundle, exe, scores, tmp_path):
    deep = tmp_path.joinpath(*["深" * 60] * 6)
    (deep / "in").mkdir(parents=True)
    shutil.copy(PHOTO, deep / "in")
    model = Path(shutil.copy(bundle / "model.onnx", deep))
    [line] = tiny.json_lines(wine(exe, "run", model, deep / "in", "--json", "--save", deep / "out"))
    check_answer(line, scores)
    assert [path.stem for path in (deep / "out").iterdir()] == [PHOTO.stem]


def test_wildcards_are_expanded_in_lists_of_files(bundle, exe, tmp_path):
    for name in ["b.png", "a.PNG", "c.jpg"]:
        tiny.save_image(tmp_path / name, "red")
    lines = tiny.json_lines(
        wine(exe, "run", bundle / "model.onnx", "*.png", "--json", cwd=tmp_path)
    )
    assert [line["input"] for line in lines] == ["a.PNG", "b.png"]
    result = wine(exe, "run", bundle / "model.onnx", "*.bmp", cwd=tmp_path, status=1)
    assert "*.bmp" in result.stderr


def test_a_path_that_begins_with_a_slash_is_no_option(bundle, exe, scores):
    result = wine(exe, "run", str(bundle / "model.onnx"), str(PHOTO), "--json")
    check_answer(json.loads(result.stdout), scores)


def test_a_locked_file_is_named_and_costs_only_itself(bundle, exe, tmp_path):
    held, free = (tiny.save_image(tmp_path / name, "red") for name in ("held.png", "free.png"))
    with locked(held, tmp_path):
        result = wine(exe, "run", bundle / "model.onnx", held, free, status=1)
        assert re.search(r"held\.png: .*locked it; close that program", result.stderr)
        assert "free.png" in result.stdout


def test_a_missing_or_damaged_dll_is_named(exe, tmp_path):
    alone = shutil.copy(exe, tmp_path)
    assert "ferry.dll: is missing; copy" in wine(alone, "--help", status=2).stderr
    (tmp_path / "ferry.dll").write_bytes(exe.with_suffix(".dll").read_bytes()[:5000])
    assert "ferry.dll: is damaged" in wine(alone, "--help", status=2).stderr


def test_an_output_cannot_replace_its_input_by_another_name(bundle, exe, tmp_path):
    shutil.copy(PHOTO, tmp_path / "a.jpg")
    command = ["preprocess", bundle / "model.onnx", "a.jpg", "-o", "A.JPG"]
    assert "would replace it" in wine(exe, *command, cwd=tmp_path, status=2).stderr


def test_weights_cannot_be_outside_the_models_folder(exe, tmp_path):
    (tmp_path / "secret").write_bytes(bytes(8))
    (tmp_path / "m").mkdir()
    np.save(tmp_path / "x.npy", np.zeros(2, "f"))
    for place in ["..\\secret", windows(tmp_path / "secret")[2:], windows(tmp_path / "secret")]:
        model = tiny.make("(float[2] x) => (float[2] y) { y = Add(x, w) }", w=np.zeros(2, "f"))
        onnx.external_data_helper.set_external_data(model.graph.initializer[0], place)
        model.graph.initializer[0].ClearField("raw_data")
        (tmp_path / "m/m.onnx").write_bytes(model.SerializeToString())
        result = wine(exe, "run", tmp_path / "m/m.onnx", tmp_path / "x.npy", status=2)
        assert "outside its folder" in result.stderr


def test_a_served_model_is_replaced_and_ctrl_c_ends_the_server(exe, tmp_path):
    model, log = tmp_path / "模型.onnx", tmp_path / "log"

    def save(op):
        tiny.save(model, f"(float[n] x) => (float[n] y) {{ y = {op}(x) }}")

    save("Neg")
    with (
        log.open("w") as errors,
        started(exe, "serve", model, "--port", 0, "--json", stderr=errors) as process,
    ):
        server = Server(process, log)
        large = np.arange(3e6, dtype="f")
        np.testing.assert_array_equal(server.infer("模型", x=large), -large)
        assert "in use" in wine(exe, "serve", model, "--port", server.port, status=2).stderr
        save("Abs")
        request = request_of(x=np.float32([2]))
        wait_until(lambda: server.post("模型", request)["outputs"][0]["data"] == [2])
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0 and "finishing the requests" in server.log()


def test_ctrl_c_leaves_no_temporary_file(bundle, exe, tmp_path):
    model = onnx.load(bundle / "model.onnx")
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    before = temporary_files()
    with started(exe, "serve", tmp_path / "m.onnx", "--port", 0, "--json") as process:
        process.stdout.readline()
        assert temporary_files() > before
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert temporary_files() == before

    for index in range(3000):
        (tmp_path / f"{index}.jpg").symlink_to(PHOTO)
    with started(exe, "run", tmp_path / "m.onnx", tmp_path, "--save", tmp_path / "out") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert len(process.stdout.readlines()) < 2999 and process.wait(60) != 0
    assert not list((tmp_path / "out").glob(".*"))


@pytest.mark.parametrize(
    "flags", [["/MD", "/O2"], ["/MT", "/O2"], ["/MDd", "/Od"], ["/MTd", "/Od"]]
)
def test_a_program_for_msvcs_abi_calls_the_dll(bundle, scores, tmp_path, flags):
    link = TARGETS / "windows-toolchain" / "bin" / "lld-link"
    # This program has no manifest, so its code page is not UTF-8, and its paths are short.
    picture = Path(*["深" * 60] * 6, "火箭.jpg")
    (tmp_path / picture).parent.mkdir(parents=True)
    shutil.copy(PHOTO, tmp_path / picture)
    for name in ["model.onnx", "bin/ferry.dll"]:
        shutil.copy(bundle / name, tmp_path)
    (tmp_path / "kernel32.def").write_text("LIBRARY kernel32.dll\nEXPORTS ExitProcess\n")
    defined = [f'/DPICTURE="{picture}"', f"/DPROBABILITY={scores.max()}", f"/I{bundle}/include"]
    clang_cl = ["clang-22", "--driver-mode=cl", "--target=x86_64-pc-windows-msvc", "/c", "/GS-"]
    alone = ["/nodefaultlib", "/entry:start", "/subsystem:console"]
    for command in [
        [
            *clang_cl,
            "/utf-8",
            "/W3",
            "/WX",
            *flags,
            *defined,
            "--",
            Path(__file__).with_name("msvc_user.c"),
        ],
        [link, "/lib", "/machine:x64", "/def:kernel32.def", "/out:kernel32.lib"],
        [link, *alone, "msvc_user.obj", "kernel32.lib", bundle / "lib/ferry.lib"],
    ]:
        subprocess.run(command, cwd=tmp_path, check=True)
    wine(tmp_path / "msvc_user.exe", cwd=tmp_path, status=10 + scores.argmax())


def test_threads_and_the_process_end_cleanly(bundle, tmp_path):
    shutil.copy(bundle / "bin/ferry.dll", tmp_path)
    source = Path(__file__).with_name("dll_threads.c").read_text()
    wine(compile_c(tmp_path / "a.exe", source, f"-I{bundle}/include", bundle / "lib/ferry.lib"))


def test_the_examples_build_with_cmake_and_another_standard_library(bundle, scores, tmp_path):
    """libstdc++'s debug mode has other layouts, as Visual Studio's Debug does."""
    flags = "-DCMAKE_CXX_FLAGS=-D_GLIBCXX_DEBUG -include windows.h -std=c++17"
    examples = bundle / "share/ferry/examples"
    build_with_cmake(examples, tmp_path, f"-DCMAKE_PREFIX_PATH={bundle}", flags)
    model = shutil.copy(bundle / "model.onnx", tmp_path)
    for program in ["classify.exe", "classify_c.exe"]:
        text = wine(tmp_path / program, Path(model), PHOTO).stdout
        assert text.replace(windows(PHOTO), "").split()[0] == LABELS[scores.argmax()]


def test_the_property_sheet_names_what_is_there(bundle):
    sheet = xml.dom.minidom.parse(str(bundle / "share/ferry/ferry.props")).toxml()
    named = re.findall(r"\$\(FerryRoot\)([\w\\.*]+)", sheet)
    assert len(named) == 3
    assert all(list(bundle.glob(name.replace("\\", "/"))) for name in named)
