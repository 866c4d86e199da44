"""`cmake --install`, and programs built against what it writes."""

import os
import re
import shlex
from pathlib import Path

import pytest
from PIL import Image

import tiny_models as tiny
from bundle_support import check_notices
from installs import (
    BARE,
    ENVIRONMENT,
    ROOT,
    on_oldest_glibc,
    run,
    run_paths,
    shared_symbols,
    tool,
)

CMAKE = ENVIRONMENT / "bin" / "cmake"


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """Installed in one place, and moved to another."""
    folder = tmp_path_factory.mktemp("install")
    run(CMAKE, "--install", build, "--prefix", folder / "first place")
    return (folder / "first place").rename(folder / "moved")


@pytest.fixture(scope="module")
def compiler():
    """The system's own, unless it has none that is late enough."""
    system = Path("/usr/bin/g++")
    if system.exists() and int(run(system, "-dumpversion").split(".")[0]) >= 12:
        return system
    return tool("g++")


@pytest.fixture
def model(tmp_path):
    return tiny.save_classifier(tmp_path / "m.onnx")


@pytest.fixture
def picture(tmp_path):
    return tiny.save_image(tmp_path / "a.png", "blue")


def build_examples(compiler, folder, packages, targets, *options):
    ninja = f"-DCMAKE_MAKE_PROGRAM={ENVIRONMENT}/bin/ninja"
    packages = "-DCMAKE_PREFIX_PATH=" + ";".join(map(str, packages))
    configure = [CMAKE, "-S", ROOT / "examples", "-B", folder, "-GNinja", ninja, packages, *options]
    run(*configure, f"-DCMAKE_CXX_COMPILER={compiler}")
    run(CMAKE, "--build", folder, "--target", *targets)
    return folder


def test_programs_built_with_the_systems_compiler(prefix, compiler, model, picture, tmp_path):
    out = build_examples(compiler, tmp_path / "out", [prefix], ["classify", "simplify"])
    lines = run(out / "classify", model, picture, "gone.png", status=1).splitlines()
    assert lines[1].split()[0] == "blue"
    assert lines[-1].startswith("gone.png: cannot be read")
    assert run(out / "simplify", model, tmp_path / "small.onnx") == "3 nodes became 2\n"


def test_the_command_needs_only_glibc_2_28(prefix, model, picture):
    ferry = on_oldest_glibc(prefix / "bin" / "ferry")
    assert "blue" in run(*ferry, "run", model, picture, "--provider", "ferry", "--top", "1")
    loaded = re.findall(r"=> (\S+)", run(*ferry[:-1], "--list", ferry[-1]))
    assert len(loaded) > 20
    assert [path for path in loaded if not path.startswith((str(prefix), str(ferry[2])))] == []


def test_the_command_finds_its_python_package(prefix, tmp_path):
    error = run(prefix / "bin" / "ferry", "export", "gone.pt", "-o", tmp_path / "m.onnx", status=2)
    assert error.startswith("ferry: error: gone.pt")


def test_nothing_leads_back_to_the_build(prefix, build):
    assert all(entry.startswith("$ORIGIN") for entry in run_paths(prefix))
    assert "" not in run_paths(build / "bin")
    for path in [*(prefix / "lib" / "cmake").rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert not re.search(f"{ROOT}/|{ENVIRONMENT}/|first place", path.read_text()), path


def test_private_libraries_share_no_name_with_a_users(prefix):
    private = prefix / "lib" / "ferry"
    names = {path.name for path in private.iterdir() if not path.name.startswith("libferry-")}
    assert names == {"libonnxruntime.so", "libstdc++.so.6", "libgcc_s.so.1", "python"}
    # Instances of the standard library's templates, which libstdc++ has too.
    assert [name for name in shared_symbols(private) if not re.match("_Z[A-Z]*S[a-z]", name)] == []


def test_the_licences_are_there(prefix):
    folder = prefix / "share" / "ferry" / "licenses"
    named = set(re.findall(r"^(\S+).*: ", (folder / "README.txt").read_text(), re.MULTILINE))
    assert named >= {"onnxruntime", "libjpeg-turbo", "libabseil", "libstdcxx", "libhwy", "zstd"}
    assert "Microsoft" in (folder / "onnxruntime" / "LICENSE").read_text()
    check_notices(folder)


@pytest.mark.full
def test_a_staged_install_made_twice_lists_its_files(build, model, picture, tmp_path):
    for _ in range(2):
        env = {**BARE, "DESTDIR": str(tmp_path / "stage")}
        run(CMAKE, "--install", build, "--prefix", "/opt/ferry", "--strip", env=env)
    files = [path for path in (tmp_path / "stage").rglob("*") if path.is_file()]
    listed = (build / "install_manifest.txt").read_text().splitlines()
    assert {f"/{path.relative_to(tmp_path / 'stage')}" for path in files} == set(listed)
    assert "blue" in run(tmp_path / "stage/opt/ferry/bin/ferry", "run", model, picture)


@pytest.mark.full
def test_the_build_folder_is_a_package_too(build, compiler, model, picture, tmp_path):
    out = build_examples(compiler, tmp_path / "out", [build], ["classify"])
    assert run(out / "classify", model, picture).splitlines()[1].split()[0] == "blue"


@pytest.fixture(scope="module")
def opencv(build):
    folder = build / "opencv-environment"
    script = 'source scripts/environment.sh && ensure_environment "$0" tests/python/opencv.yml'
    run("bash", "-ec", script, folder, env=os.environ, cwd=ROOT)
    return folder


@pytest.mark.full
def test_pkg_config(prefix, compiler, opencv, model, tmp_path):
    env = {**BARE, "PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}
    flags = run(opencv / "bin" / "pkg-config", "--cflags", "--libs", "ferry-tools", env=env)
    source, program = prefix / "share/ferry/examples/simplify.cpp", tmp_path / "simplify"
    run(compiler, "-std=c++20", source, "-o", program, *shlex.split(flags))
    assert run(program, model, tmp_path / "small.onnx") == "3 nodes became 2\n"


@pytest.mark.full
def test_a_cv_mat_gives_what_the_file_gives(prefix, opencv, model, tmp_path):
    """OpenCV brings its own libjpeg, libpng and libtiff, and may need a late libstdc++."""
    out = build_examples(tool("g++"), tmp_path / "out", [prefix, opencv], ["opencv", "classify"])
    whole = Image.new("RGB", (40, 40), "red")
    whole.paste("blue", (10, 10, 30, 30))
    whole.save(tmp_path / "whole.png")
    middle = tiny.save_image(tmp_path / "middle.png", "blue", (20, 20))
    from_files = run(out / "classify", model, tmp_path / "whole.png", middle).splitlines()
    from_mats = run(out / "opencv", model, tmp_path / "whole.png").splitlines()
    assert from_mats == [from_files[1].strip(), from_files[5].strip()]
    assert [line.split()[0] for line in from_mats] == ["red", "blue"]
