"""The bundle with Microsoft's ONNX Runtime, and doctor on Windows, under wine."""

import json
import shutil
import struct
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

import ferry
import tiny_models as tiny
from boards import PHOTO, ROOT, squeezenet  # noqa: F401
from bundle_support import reference
from wine import TARGETS, build_with_cmake, compile_c, locked, temporary_files, windows, wine

NVIDIA = (Path(__file__).parent / "stand_ins" / "nvidia.c").read_text()


@pytest.fixture(scope="module")
def bundle(squeezenet, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle") / "模型"
    report = ferry.deploy(squeezenet[0], folder, target="windows", seconds=0.05)
    assert report.precision == "fp32"
    return folder


@pytest.fixture(scope="module")
def exe(bundle):
    return bundle / "bin" / "ferry.exe"


@pytest.fixture(scope="module")
def onnxruntime(bundle):
    return bundle / "bin" / "ferry.libs" / "onnxruntime.dll"


def test_the_report_names_what_the_target_needs(cli, squeezenet, tmp_path):
    text = cli("bundle", squeezenet[0], "--target", "windows", "-o", tmp_path / "b").stdout
    assert "Windows 10" in text and "Visual C++'s runtime (winget" in text
    assert f"ONNX Runtime {version('onnxruntime')};" in text


def test_its_self_test_passes_on_each_provider(exe):
    report = json.loads(wine(exe, "self-test", "--no-timing", "--json").stdout)
    assert {each["provider"]: each["snr_db"] > 100 for each in report["results"]} == {
        "ferry": True,
        "cpu": True,
    }


@pytest.mark.parametrize(
    "options", [[], ["--provider", "cpu"], ["--provider-option", "backend=plugin"]]
)
def test_it_classifies_as_pytorch_does(bundle, exe, squeezenet, options):
    options = ["--provider", "ferry", *options] if "backend=plugin" in options else options
    top = json.loads(wine(exe, "run", bundle / "model.onnx", PHOTO, "--json", *options).stdout)[
        "top"
    ]
    assert [each["class"] for each in top] == list(np.argsort(-squeezenet[1])[:5])
    assert top[0]["probability"] == pytest.approx(squeezenet[1].max(), rel=1e-3)


def test_deploys_example_builds_and_takes_its_dlls_along(bundle, squeezenet, tmp_path):
    build_with_cmake(bundle, tmp_path)
    assert (tmp_path / "ferry.libs" / "onnxruntime.dll").exists()
    probability = wine(tmp_path / "example.exe", PHOTO).stdout.splitlines()[1].split()[-1]
    assert float(probability) == pytest.approx(squeezenet[1].max(), rel=1e-3)


def test_the_plugin_shares_a_model_with_onnxruntime_and_profiles_it(exe, tmp_path):
    graph = "(float[1,8,6,6] x) => (float[1,8] y) { c = Conv(x, w) y = Det(c) }"
    weights = np.random.default_rng(0).standard_normal((8, 8, 3, 3), "f") / 8
    model = tiny.save(tmp_path / "行列式.onnx", graph, w=weights)
    x = np.random.default_rng(1).standard_normal((1, 8, 6, 6), "f")
    np.save(tmp_path / "x.npy", x)
    wine(exe, "run", model, tmp_path / "x.npy", "--save", tmp_path / "out")
    np.testing.assert_allclose(np.load(tmp_path / "out/x.npy"), reference(model, {"x": x}), 1e-3)
    command = ["bench", model, "--runs", 2, "--profile", "--json"]
    before = temporary_files()
    report = json.loads(wine(exe, *command).stdout)
    assert {each["provider"] for each in report["results"]} == {"ferry", "cpu"}
    assert all(each["layers"] for each in report["results"])
    assert temporary_files() == before


def test_webp_and_tiff_become_the_very_bits_that_they_do_here(bundle, exe, tmp_path):
    recipe = ferry.Model(bundle / "model.onnx").recipe
    pictures = [*(ROOT / "tests/data/pictures").glob("*.tiff")]
    pictures += (ROOT / "tests/data/pictures").glob("*.webp")
    assert len(pictures) > 1
    for picture in pictures:
        wine(exe, "preprocess", bundle / "model.onnx", picture, "-o", tmp_path / "x.npy")
        expected = ferry.preprocess(picture, recipe)
        assert np.load(tmp_path / "x.npy").tobytes() == expected.tobytes(), picture


def old_onnxruntime(path):
    source = """static const void* api(unsigned version) { return 0; }
        static const char* version(void) { return "1.10.0"; }
        static const void* base[] = {api, version};
        __declspec(dllexport) const void* OrtGetApiBase(void) { return base; }"""
    return compile_c(path, source, "-shared")


def refusal(bundle, library):
    command = ["run", bundle / "model.onnx", PHOTO, "--provider", "cpu"]
    env = {"FERRY_ORT_LIBRARY": library}
    message = wine(bundle / "bin/ferry.exe", *command, env=env, status=2).stderr
    assert windows(library) in message and "set FERRY_ORT_LIBRARY to the onnxruntime.dll" in message
    return message


def test_a_wrong_onnxruntime_is_named_with_the_fix(bundle, onnxruntime, tmp_path):
    library = tmp_path / "onnxruntime.dll"
    assert "it is missing" in refusal(bundle, library)
    assert "1.10.0, which is too old" in refusal(bundle, old_onnxruntime(library))

    data = bytearray(library.read_bytes())
    struct.pack_into("<H", data, struct.unpack_from("<I", data, 0x3C)[0] + 4, 0x14C)
    library.write_bytes(data)
    assert "is built for 32-bit x86" in refusal(bundle, library)

    library.write_bytes(onnxruntime.read_bytes()[:100_000])
    assert "is cut off" in refusal(bundle, library)
    shutil.copy(ROOT / "build/lib/libferry_cpu.so", library)
    assert "is built for Linux" in refusal(bundle, library)
    with locked(shutil.copy(onnxruntime, library), tmp_path):
        assert "close that program" in refusal(bundle, library)


def test_a_missing_visual_cpp_runtime_is_named(bundle, exe, onnxruntime, tmp_path):
    """Wine has its own, so this copy of ONNX Runtime asks for a part that it has not."""
    data = onnxruntime.read_bytes()
    assert data.count(b"MSVCP140_1.dll") == 1
    library = tmp_path / "onnxruntime.dll"
    library.write_bytes(data.replace(b"MSVCP140_1.dll", b"MSVCP140_9.dll"))
    assert "needs MSVCP140_9.dll, which is missing; install Visual C++" in refusal(bundle, library)
    report = doctor(exe, status=1, FERRY_ORT_LIBRARY=library)
    assert report["findings"][0]["kind"] == "missing_visual_cpp"
    assert report["findings"][0]["cure"] == ["winget install Microsoft.VCRedist.2015+.x64"]


def doctor(exe, *arguments, status=0, **env):
    return json.loads(wine(exe, "doctor", "--json", *arguments, status=status, env=env).stdout)


@pytest.fixture
def system(tmp_path):
    """The System32 of a made-up machine, with Microsoft's own runtime."""
    folder = tmp_path / "windows" / "system32"
    folder.mkdir(parents=True)
    for library in (TARGETS / "windows-python-3.11").glob("*140*.dll"):
        shutil.copy(library, folder)
    return folder


def test_no_onnxruntime_is_taken_from_system32(bundle, exe, system, tmp_path):
    old_onnxruntime(system / "onnxruntime.dll")
    (system / "DirectML.dll").touch()
    command = ["run", bundle / "model.onnx", PHOTO, "--provider"]
    env = {"FERRY_SYSROOT": tmp_path, "WINEPATH": system}
    wine(exe, *command, "cpu", cwd=system, env=env)
    assert (
        "pip install onnxruntime-directml"
        in wine(exe, *command, "directml", env=env, status=2).stderr
    )
    [finding] = doctor(exe, **env)["findings"]
    assert (finding["kind"], finding["severity"]) == ("system_onnxruntime", "warning")


def stand_in(path, *flags, **macros):
    defined = [f"-D{name.upper()}={json.dumps(value)}" for name, value in macros.items()]
    return compile_c(path, NVIDIA, "-shared", "-Wl,--export-all-symbols", *defined, *flags)


def test_doctor_finds_nvidias_dlls_where_their_installers_put_them(exe, system, tmp_path):
    assert doctor(exe)["healthy"]
    programs = tmp_path / "Program Files"
    stand_in(system / "nvcuda.dll", driver=12040, error=0, gpus=1, capability=86, memory=8 << 30)
    stand_in(system / "nvml.dll", release="551.61", gpus=1)
    toolkit = programs / "NVIDIA GPU Computing Toolkit" / "CUDA" / "v12.4"
    paths = {
        "cuda": stand_in(toolkit / "bin/cudart64_12.dll", runtime=12040),
        "cudnn": stand_in(
            programs / "NVIDIA/CUDNN/v9.1/bin/12.4/cudnn64_9.dll", cudnn=90100, for_cuda=12040
        ),
        "tensorrt": stand_in(tmp_path / "TensorRT/lib/nvinfer_10.dll", tensorrt=100400),
    }
    env = {"FERRY_SYSROOT": tmp_path, "TENSORRT_HOME": tmp_path / "TensorRT"}
    report = doctor(exe, "--provider", "cuda", status=1, **env)
    assert report["gpus"][0]["capability"] == "8.6" and report["driver"]["version"] == "551.61"
    assert {name: report[name]["path"] for name in paths} == {
        k: windows(v) for k, v in paths.items()
    }
    assert [report[name]["version"] for name in paths] == ["12.4", "9.1", "10.4"]
    assert [each["kind"] for each in report["findings"]] == ["no_gpu_build"]
    assert doctor(exe, "--plan", "cuda", **env)["least_driver"] == "528.33"

    # A build for CUDA 13, which this driver and toolkit are too old for.
    for_13 = programs / "NVIDIA/CUDNN/v9.1/bin/13.0/x64/cudnn64_9.dll"
    stand_in(for_13, cudnn=90100, for_cuda=13000)
    stand_in(programs / "NVIDIA/CUDNN/v9.1/bin/14.0/cudnn64_9.dll", cudnn=90100, for_cuda=14000)
    # Like Microsoft's, it is linked to cuBLAS and not to the CUDA runtime.
    needs = [stand_in(tmp_path / "absent" / "cublas64_13.dll", runtime=13000)]
    source = "int cudaSetDevice(int); int use(void) { return cudaSetDevice(0); }"
    capi = tmp_path / "site" / "onnxruntime" / "capi"
    compile_c(capi / "onnxruntime_providers_cuda.dll", source, "-shared", *needs)
    shutil.copy(exe.parent / "ferry.libs/onnxruntime.dll", capi)
    report = doctor(exe, "--provider", "cuda", status=1, PYTHONPATH=tmp_path / "site", **env)
    faults = [each["kind"] for each in report["findings"] if each["severity"] == "fault"]
    assert faults == ["old_driver", "wrong_cuda_major"]
    assert report["cudnn"]["path"] == windows(for_13)
    assert "cudart64_13.dll" in report["findings"][1]["cause"]
    assert "sudo" not in json.dumps(report) and "export " not in json.dumps(report)


def test_a_library_that_crashes_costs_doctor_nothing(exe, system, tmp_path):
    source = "__declspec(dllexport) int cuInit(unsigned flags) { return *(volatile int*)0; }"
    compile_c(system / "nvcuda.dll", source, "-shared")
    report = doctor(exe, "--provider", "cuda", status=1, FERRY_SYSROOT=tmp_path)
    assert "access violation" in report["findings"][0]["cause"]
