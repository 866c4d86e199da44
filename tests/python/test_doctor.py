"""`ferry doctor`, on made-up machines that each have one fault."""

import importlib.metadata
import json
import platform
import shlex
import shutil

import numpy as np
import onnx
import pytest

import tiny_models as tiny
from stand_ins import BUILD, Machine


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def only_finding(report, kind, severity="fault"):
    assert [(each["kind"], each["severity"]) for each in report["findings"]] == [(kind, severity)]
    assert report["healthy"] == (severity == "warning")
    finding = report["findings"][0]
    return finding["cause"], [shlex.split(line, comments=True) for line in finding["cure"]]


def results(report):
    return {trial["name"]: trial["result"] for trial in report["providers"]}


def pip_install(machine, *packages):
    return [str(machine.python), "-m", "pip", "install", *packages]


def test_a_machine_without_a_gpu_is_healthy_unless_one_is_asked_for(machine):
    machine.write("etc/os-release", 'NAME="Some"\nPRETTY_NAME="Some Linux 1"\n')
    machine.write("proc/cpuinfo", "model name\t: Some CPU\nflags\t\t: fpu avx2 avx512fp16 fma\n")
    report = machine.doctor()
    assert report["healthy"] and report["findings"] == report["gpus"] == []
    assert report["system"]["name"] == "Some Linux 1"
    assert (report["cpu"]["name"], report["cpu"]["features"]) == ("Some CPU", ["avx2", "fma"])
    assert report["python"] == {"version": platform.python_version(), "path": str(machine.python)}
    for package in ["torch", "onnx"]:
        assert report[package]["version"] == importlib.metadata.version(package)
    assert [report[part] for part in ["driver", "cuda", "cudnn", "tensorrt"]] == [None] * 4
    [own] = report["onnxruntime"]
    assert own["version"] == importlib.metadata.version("onnxruntime")
    assert own["used_for"] == ["ferry", "cpu"] and report["auto"]["provider"] == "ferry"
    assert results(report) == {"ferry": "works", "cpu": "works"}
    assert all(trial["snr_db"] > 90 for trial in report["providers"])

    text = machine.ferry("doctor").stdout
    assert text.endswith("Healthy.\n") and len(text.splitlines()) <= 24
    report = machine.doctor("--provider", "cuda", status=1)
    assert [each["kind"] for each in report["findings"]] == ["no_gpu", "no_gpu_build"]
    cause, [cure] = only_finding(
        machine.doctor("--provider", "openvino", status=1), "provider_failed"
    )
    assert "openvino" in cause and cure == pip_install(machine, "onnxruntime_ep_openvino")


def test_a_sound_chain_is_listed_and_tried(machine):
    paths = {"driver": machine.gpu(), "cuda": machine.cuda(), "cudnn": machine.cudnn()}
    paths["tensorrt"] = machine.tensorrt()
    onnxruntime = machine.onnxruntime_gpu()
    report = machine.doctor("--provider", "tensorrt")
    assert report["findings"] == []
    assert report["gpus"] == [{"name": "Stand-in 0", "capability": "8.6", "memory_bytes": 8 << 30}]
    versions = {"driver": "580.65.06", "cuda": "13.0", "cudnn": "9.19", "tensorrt": "10.14.1"}
    text = machine.ferry("doctor").stdout
    for part, version in versions.items():
        assert (report[part]["version"], report[part]["path"]) == (version, str(paths[part]))
        assert f"{version:<9} {paths[part]}" in text
    used = {each["path"]: each["used_for"] for each in report["onnxruntime"]}
    assert used[str(onnxruntime)] == ["cuda", "tensorrt"] and len(used) == 2
    assert set(results(report).values()) == {"works"} and report["auto"]["provider"] == "cuda"


def test_tensorrt_is_missed_only_if_it_is_asked_for(machine):
    report = machine.complete().doctor()
    assert report["findings"] == [] and results(report)["tensorrt"] == "unavailable"
    report = machine.doctor("--provider", "tensorrt", status=1)
    cause, cure = only_finding(report, "missing_tensorrt")
    assert "libnvinfer.so.10, libnvonnxparser.so.10" in cause
    assert cure == [pip_install(machine, "tensorrt-cu13-libs==10.*")]


def test_a_wrong_cuda_major(machine):
    shutil.rmtree(machine.complete().packages / "nvidia" / "cu13")
    other = machine.cuda(12040, folder="usr/local/cuda-12.4/lib64")
    cause, cure = only_finding(machine.doctor(status=1), "wrong_cuda_major")
    assert "built for CUDA 13" in cause and f"{other} is CUDA 12" in cause
    assert cure == [pip_install(machine, "nvidia-cublas==13.*", "nvidia-cuda-runtime==13.*")]
    assert machine.doctor("--provider", "cpu")["healthy"]

    machine.cuda()
    machine.cudnn(for_cuda=12090)
    cause, [cure] = only_finding(machine.doctor(status=1), "wrong_cuda_major")
    assert "libcudnn.so.9 is built for CUDA 12" in cause and cure[-1] == "nvidia-cudnn-cu13==9.*"


def test_an_old_driver(machine):
    machine.complete().gpu(cuda=12020, release="535.104.05")
    cause, cure = only_finding(machine.doctor(status=1), "old_driver")
    assert "535.104.05" in cause and "up to 12.2" in cause and "580 or later" in cause
    assert "nvidia-driver-580" in cure[0] and cure[1] == ["ferry", "doctor", "--plan", "cuda"]


def test_a_missing_cudnn_or_one_of_another_major(machine):
    machine.complete().cudnn().unlink()
    cause, cure = only_finding(machine.doctor(status=1), "missing_cudnn")
    assert "libcudnn.so.9" in cause and cure == [pip_install(machine, "nvidia-cudnn-cu13==9.*")]
    old = machine.cudnn(8907)
    report = machine.doctor(status=1)
    assert f"{old} is cuDNN 8" in only_finding(report, "missing_cudnn")[0]
    assert report["cudnn"]["version"] == "8.9.7"


@pytest.mark.parametrize("damage", ["cut off", "not a library", "a link to a file that is gone"])
def test_an_unreadable_cudnn(machine, damage):
    cudnn = machine.complete().cudnn()
    contents = cudnn.read_bytes()
    cudnn.unlink()
    if "link" in damage:
        cudnn.symlink_to("libcudnn.so.9.1.0")
    else:
        cudnn.write_bytes(contents[:1000] if damage == "cut off" else b"")
    cause, cure = only_finding(machine.doctor(status=1), "unreadable_library")
    assert cause.startswith(f"{cudnn}: is {damage}")
    assert cure == [pip_install(machine, "--force-reinstall", "nvidia-cudnn-cu13==9.*")]


def test_a_library_that_crashes_is_a_finding(machine):
    cudnn = machine.complete().cudnn(crashes=1)
    result = machine.ferry("doctor", "--json", status=1)
    report = json.loads(result.stdout)
    first = report["findings"][0]
    assert first["kind"] == "crash" and str(cudnn) in first["cause"]
    assert "Segmentation fault" in first["cause"] and result.stderr == ""
    assert results(report)["cuda"] == "crashes" and results(report)["ferry"] == "works"


def test_wrong_numbers(machine):
    machine.complete().cuda(corrupts=1)
    cause, _ = only_finding(machine.doctor(status=1), "wrong_answers")
    assert "cuda" in cause


@pytest.mark.parametrize(
    ("file", "text", "version"),
    [
        ("usr/bin/nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release {}, V1'\n", "11.5"),
        ("usr/local/cuda/include/cuda_runtime_api.h", "#define CUDART_VERSION  {}\n", "12040"),
        ("usr/include/cudnn_version.h", "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR {}\n", "1"),
    ],
)
def test_an_nvcc_or_headers_of_another_version(machine, file, text, version):
    path = machine.complete().write(file, text.format(version))
    path.chmod(0o755)
    cause, cure = only_finding(machine.doctor(), "toolkit_mismatch", "warning")
    assert str(path) in cause and cure[0][:3] == ["sudo", "apt", "install"]
    machine.write(file, text.format({"11.5": "13.0", "12040": "13000", "1": "19"}[version]))
    assert machine.doctor()["findings"] == []


def test_two_copies_on_the_path(machine):
    machine.complete().write("etc/ld.so.conf", "include ld.so.conf.d/*.conf\n")
    machine.write("etc/ld.so.conf.d/cudnn.conf", "# A comment.\n/opt/cudnn/lib\n")
    machine.cudnn(folder="opt/cudnn/lib")
    assert machine.doctor()["findings"] == []
    other = machine.cudnn(90100, folder="opt/cudnn/lib")
    cause, [cure] = only_finding(machine.doctor(), "two_copies", "warning")
    assert f"9.19 in {machine.cudnn().parent}" in cause and f"9.1 in {other.parent}" in cause
    assert cure[1].startswith(f"LD_LIBRARY_PATH={machine.cudnn().parent}")
    assert machine.doctor(LD_LIBRARY_PATH=str(other.parent))["cudnn"]["path"] == str(other)


def test_onnxruntime_installed_over_its_gpu_build(machine):
    machine.complete().write(machine.packages / "onnxruntime-1.29.0.dist-info" / "METADATA")
    cause, cure = only_finding(machine.doctor(status=1), "overlapping_packages")
    assert "onnxruntime and onnxruntime-gpu" in cause
    assert cure[0][-4:] == ["uninstall", "-y", "onnxruntime", "onnxruntime-gpu"]
    assert cure[1] == pip_install(machine, "onnxruntime-gpu==1.30.0")


def test_a_gpu_that_is_too_old(machine):
    machine.complete().gpu(capability=61)
    cause, cure = only_finding(machine.doctor(status=1), "old_gpu")
    assert "6.1, and CUDA 13 needs 7.5" in cause and "nvidia-cuda-runtime-cu12" in cure[-1]


def test_a_container_that_was_started_without_the_gpu(machine):
    machine.write(".dockerenv")
    assert machine.doctor()["findings"] == []
    machine.cuda()
    machine.cudnn()
    machine.onnxruntime_gpu()
    only_finding(machine.doctor(), "container_without_gpu", "warning")
    report = machine.doctor("--provider", "cuda", status=1)
    assert only_finding(report, "container_without_gpu")[1][0][:4] == [
        "docker",
        "run",
        "--gpus",
        "all",
    ]


def test_a_gpu_that_cannot_be_reached(machine):
    machine.complete()
    report = machine.doctor("--provider", "cuda", status=1, CUDA_VISIBLE_DEVICES="")
    assert only_finding(report, "hidden_gpu")[1] == [["unset", "CUDA_VISIBLE_DEVICES"]]
    for error, kind in [(34, "stub_driver"), (803, "driver_mismatch")]:
        driver = machine.gpu(error=error)
        only_finding(machine.doctor(status=1), kind)
    driver.unlink()
    only_finding(machine.doctor(status=1), "no_driver")


def test_a_gpu_without_a_build_for_it_is_a_warning(machine):
    machine.gpu()
    _, cure = only_finding(machine.doctor(), "no_gpu_build", "warning")
    assert any(word.startswith("onnxruntime-gpu[") for word in cure[-1])


def test_a_broken_onnx_runtime(machine):
    library = machine.write("libonnxruntime.so", "<html>")
    report = machine.doctor(status=1, FERRY_ORT_LIBRARY=str(library))
    cause, cure = only_finding(report, "broken_onnxruntime")
    assert str(library) in cause and cure == [["unset", "FERRY_ORT_LIBRARY"]]


@pytest.mark.parametrize(
    ("gpu", "cuda", "tensorrt"),
    [
        (None, "13", "10.14"),
        ({"cuda": 13010}, "13", "10.14"),
        ({"cuda": 12020}, "12", "10.14"),
        ({"capability": 70}, "12", "10.4"),
        ({"cuda": 11040}, "11", "10.0"),
    ],
)
def test_the_plan_suits_the_driver_and_the_gpu(machine, gpu, cuda, tensorrt):
    if gpu:
        machine.gpu(**gpu)
    plan = machine.doctor("--plan", "tensorrt")
    assert (plan["cuda"], plan["tensorrt"]) == (cuda, tensorrt)
    text = machine.ferry("doctor", "--plan", "tensorrt").stdout
    assert f"'tensorrt-cu{cuda}-libs=={tensorrt}.*'" in text and "://" not in text
    assert "tensorrt" not in " ".join(machine.doctor("--plan", "cuda")["commands"][1].split()[3:])


@pytest.mark.parametrize(
    ("capability", "wheel"),
    [
        (52, "==1.20.*"),
        (90, ">=1.29,<1.33"),
        (100, "==1.28.*"),
        (103, "==1.26.*"),
        (120, ">=1.29,<1.33"),
        (121, "==1.28.*"),
        (50, None),
        (37, None),
    ],
)
def test_every_plan_has_kernels_for_the_gpu(machine, capability, wheel):
    machine.gpu(capability=capability)
    result = machine.ferry("doctor", "--plan", "cuda", status=0 if wheel else 1)
    assert f"{wheel}'" in result.stdout if wheel else "no set of versions" in result.stderr


def test_a_wheel_with_no_kernels_for_the_gpu(machine):
    machine.complete().gpu(capability=100)
    cause, cure = only_finding(machine.doctor(status=1), "no_kernels")
    assert (
        "10.0, and onnxruntime-gpu 1.30" in cause
        and "onnxruntime-gpu[cuda,cudnn]==1.28.*" in cure[-1]
    )


def test_a_gpu_before_turing_gets_a_cudnn_that_knows_it(machine):
    machine.complete().cudnn().unlink()
    machine.gpu(capability=70)
    cures = {each["kind"]: each["cure"] for each in machine.doctor(status=1)["findings"]}
    assert cures["missing_cudnn"][0].endswith("==9.*,<9.11'")


@pytest.mark.parametrize(
    ("sign", "cure"), [("etc/nv_tegra_release", "nvidia-jetpack"), ("dev/dxg", "none inside WSL")]
)
def test_no_desktop_driver_for_a_jetson_or_wsl(machine, sign, cure):
    machine.complete().gpu(cuda=12020, release="535.104.05")
    machine.write(sign)
    machine.cudnn().unlink()
    text = machine.ferry("doctor", status=1).stdout
    assert cure in text and "nvidia-driver" not in text
    assert ("pip install" in text) == (sign == "dev/dxg")


def test_a_plan_that_cannot_be_made(machine):
    machine.gpu(capability=61)
    assert "capability 6.1" in machine.ferry("doctor", "--plan", "tensorrt", status=1).stderr
    assert "cuda and tensorrt" in machine.ferry("doctor", "--plan", "cpu", status=2).stderr


def test_whether_a_model_fits(machine, tmp_path):
    path = tiny.save_convolution(tmp_path / "it's.onnx", "1,8,16,16")
    fit = machine.doctor(path)["model"]
    assert (fit["opset"], fit["nodes"], fit["loads"], fit["provider"]) == (21, 3, True, "ferry")
    assert fit["peak_memory_bytes"] > fit["weight_bytes"] == path.stat().st_size

    machine.write("proc/meminfo", "MemTotal: 9000000 kB\nMemAvailable: 8000000 kB\n")
    machine.write("proc/self/mountinfo", "1 2 0:3 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n")
    limit = machine.write("sys/fs/cgroup/memory.max", "1000000\n")
    assert "this machine has 1.0 MB" in only_finding(machine.doctor(path, status=1), "memory")[0]
    limit.write_text("max\n")

    model = onnx.load(path)
    model.graph.node[1].op_type = "Frobnicate"
    onnx.save(model, path)
    assert "Frobnicate" in only_finding(machine.doctor(path, status=1), "cannot_load")[0]
    model.opset_import[0].version = 60
    onnx.save(model, path)
    cause, cure = only_finding(machine.doctor(path, status=1), "opset")
    assert "opset 60" in cause and cure[0][:3] == ["ferry", "simplify", str(path)]
    assert "not an ONNX model" in machine.ferry("doctor", BUILD / "bin" / "ferry", status=2).stderr


def test_whether_a_model_fits_the_gpu(machine, tmp_path):
    path = tiny.save_convolution(tmp_path / "m.onnx", "1,8,16,16")
    cause, _ = only_finding(machine.complete().doctor(path), "cpu_nodes", "warning")
    assert "Sin (sine)" in cause
    machine.gpu(memory=100_000)
    weights = np.zeros(50_000, np.float32)
    tiny.save(path, "(float[50000] x) => (float[50000] y) { y = Add(x, w) }", w=weights)
    assert "Stand-in 0 has 100.0 kB" in only_finding(machine.doctor(path, status=1), "memory")[0]
