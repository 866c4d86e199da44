"""The runtime inside another CMake project, with no conda and no Python in reach."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import ferry
from boards import PHOTO, ROOT
from bundle_support import reference, run, save_network

pytestmark = pytest.mark.full

ENVIRONMENT = Path(sys.prefix)
# Newer than Debian 12's, so they are copied out of the environment, as a user would vendor them.
HEADERS = ["hwy", "fmt", "nlohmann", "utf8", "utf8.h", "cpu_features"]
CPU_FEATURES = ["bin/list_cpu_features", "lib/libcpu_features.a", "lib/cmake/CpuFeatures"]
DEPENDENCIES = [f"include/{name}" for name in HEADERS] + CPU_FEATURES
PROJECT = """cmake_minimum_required(VERSION 3.25)
project(app C CXX)
set(CMAKE_CXX_STANDARD 17)
{embed}
add_executable(in_c {root}/examples/classify.c)
add_executable(in_cpp {root}/examples/classify.cpp)
target_link_libraries(in_c PRIVATE ferry::runtime)
target_link_libraries(in_cpp PRIVATE ferry::runtime)
"""


def build_app(build, embed, *options):
    """In a folder that is kept, so that the next run compiles only what has changed."""
    key = hashlib.sha1(repr((embed, options)).encode()).hexdigest()[:8]
    folder = build / "embedding" / key
    if not folder.exists():
        for name in DEPENDENCIES:
            (folder / "vendor" / name).parent.mkdir(parents=True, exist_ok=True)
            run("cp", "-RL", ENVIRONMENT / name, folder / "vendor" / name)
        (folder / "CMakeLists.txt").write_text(PROJECT.format(embed=embed, root=ROOT))
    home = {"HOME": str(build / "embedding")}
    options = [
        *options,
        f"-DCMAKE_PREFIX_PATH={folder}/vendor",
        "-DCMAKE_DISABLE_FIND_PACKAGE_Python=1",
    ]
    run("cmake", "-S", folder, "-B", folder / "out", *options, env=home)
    run("cmake", "--build", folder / "out", "--parallel", 2, "--", "-k", env=home)
    return folder / "out"


def check_answers(out, tmp_path, picture):
    model = save_network(tmp_path / "m.onnx")
    scores = reference(model, {"x": ferry.preprocess(picture, ferry.Model(model).recipe)})[0]
    for program in ("in_c", "in_cpp"):
        words = run(out / program, model, picture).stdout.replace(str(picture), "").split()
        assert words[0] == "abcde"[scores.argmax()]
        assert float(words[1]) == pytest.approx(scores.max(), rel=1e-3)


def test_shared_through_fetch_content_with_the_systems_compiler_and_codecs(build, tmp_path):
    embed = f"""include(FetchContent)
        FetchContent_Declare(ferry SOURCE_DIR {ROOT})
        FetchContent_MakeAvailable(ferry)"""
    out = build_app(build, embed, "-DBUILD_SHARED_LIBS=ON")
    check_answers(out, tmp_path, PHOTO)
    loaded = run("ldd", out / "in_c").stdout
    assert "libferry_runtime.so" in loaded and str(ENVIRONMENT) not in loaded


def test_static_on_musl_and_libcxx_with_clang_and_no_codec(build, tmp_path):
    zig = build / "embedding" / "zig" / "ziglang" / "zig"
    if not zig.exists():
        install = ["install", "-q", "--target", zig.parents[1], "ziglang"]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    compilers = [
        f"-DCMAKE_{language}_COMPILER={zig};{word};-target;x86_64-linux-musl"
        for language, word in (("C", "cc"), ("CXX", "c++"))
    ]
    options = ["-DFERRY_JPEG=OFF", "-DFERRY_PNG=OFF", "-DCMAKE_EXE_LINKER_FLAGS=-static -s"]
    out = build_app(build, f"add_subdirectory({ROOT} ferry)", *compilers, *options)
    Image.open(PHOTO).save(tmp_path / "a.bmp")
    check_answers(out, tmp_path, tmp_path / "a.bmp")
    assert "no dynamic section" in run(shutil.which("readelf"), "-d", out / "in_c").stdout
    assert not any(mark in (out / "in_c").read_bytes() for mark in (b"GLIBC", b"__gnu_cxx"))
    assert "FERRY_JPEG" in run(out / "in_c", tmp_path / "m.onnx", PHOTO, status=1).stderr
