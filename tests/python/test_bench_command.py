"""`ferry bench`. Its times are checked for sense, never for size."""

import json

import numpy as np
import onnx
import pytest

import tiny_models as tiny
from bundle_support import compile_library

TOKENS = """(int64[b,t] input_ids, int64[b,t] attention_mask, int64[b,t] token_type_ids)
    => (float[b,t] y) {
    words = Gather(vocabulary, input_ids)
    kinds = Gather(types, token_type_ids)
    sum = Add(words, kinds)
    ones = Div(attention_mask, attention_mask)
    mask = Cast<to = 1>(ones)
    y = Mul(sum, mask)
}"""


@pytest.fixture
def bench(cli):
    return lambda *arguments: json.loads(cli("bench", *arguments, "--runs", 4, "--json").stdout)


@pytest.fixture
def model(tmp_path):
    return tiny.save_convolution(tmp_path / "m.onnx")


def test_ranks_every_provider_by_threads_and_batch(bench, model):
    report = bench(model, "--threads", "1,2", "--batch", "1,3", "--shape", "x:batch,8,20,24")
    results = report["results"]
    assert [(each["threads"], each["batch"], each["rank"]) for each in results] == [
        (threads, batch, rank) for threads in (1, 2) for batch in (1, 3) for rank in (1, 2)
    ]
    assert report["unavailable"] == {} and "pictures" not in report
    for first, second in zip(results[::2], results[1::2], strict=True):
        assert first["p50_ms"] <= second["p50_ms"]
        pair = {each["provider"]: each for each in (first, second)}
        ratio = pair["cpu"]["p50_ms"] / pair["ferry"]["p50_ms"]
        assert pair["ferry"]["speedup"] == pytest.approx(ratio, rel=1e-3)
        assert 80 < pair["ferry"]["snr_db"] < 300 and 0 < pair["ferry"]["largest_error"] < 1e-3
    for each in results:
        assert each["inputs"] == {"x": [each["batch"], 8, 20, 24]} and each["runs"] == 4
        assert 0 < each["p50_ms"] <= each["p90_ms"] <= each["p99_ms"]
        assert each["throughput"] == pytest.approx(1000 * each["batch"] / each["mean_ms"], rel=1e-3)
        assert each["load_ms"] > 0 and each["first_run_ms"] > 0


def test_each_candidate_has_its_own_peak_memory(bench, tmp_path):
    # The length of the name moves the heap, and with it what the allocator keeps of a freed input.
    for length in range(1, 120, 16):
        path = tmp_path / f"{'m' * length}.onnx"
        model = tiny.save(path, "(float[n,262144] x) => (float[n,?] y) { y = Neg(x) }")
        large, small = bench(model, "--provider", "cpu", "--batch", "16,1")["results"]
        assert large["peak_memory_mib"] > small["peak_memory_mib"] + 2 * 14


def test_profile_joins_our_layers_with_onnx_runtimes(bench, model):
    plugin = ["--provider-option", "backend=plugin"]
    results = bench(model, "--profile", "--shape", "1,8,20,20", *plugin)["results"]
    layers = {each["provider"]: each["layers"] for each in results}
    assert {layer["provider"] for layer in layers["cpu"]} == {"cpu"}
    (convolution,) = [layer for layer in layers["ferry"] if layer["name"] == "conv"]
    assert convolution["provider"] == "ferry" and convolution["kernel"]
    assert convolution["flops"] == 2 * 20 * 20 * 16 * 8 * 9 and convolution["microseconds"] > 0
    assert (layers["ferry"][-1]["name"], layers["ferry"][-1]["provider"]) == ("sine", "cpu")


def test_profile_holds_each_layer_to_a_measured_peak(cli, bench, tmp_path):
    graph = """(float[1,64,12,12] x) => (float[1,64,10,500] y) {
        [conv] c = Conv(x, kernel)
        [sine] s = Sin(c)
        [product] y = MatMul(s, matrix)
    }"""
    shapes = {"kernel": (64, 64, 3, 3), "matrix": (10, 500)}
    weights = {name: np.ones(shape, np.float32) for name, shape in shapes.items()}
    model = tiny.save(tmp_path / "m.onnx", graph, **weights)
    for result in bench(model, "--profile", "--threads", 1)["results"]:
        layers = {layer["op"]: layer for layer in result["layers"]}
        assert layers["Conv"]["flops"] == 2 * 6400 * 64 * 9
        assert 0 < layers["Conv"]["executed_flops"] <= layers["Conv"]["flops"]
        if result["provider"] == "cpu":
            assert layers["Sin"]["bytes"] == 4 * 2 * 6400 and layers["Sin"]["bound"] == "bandwidth"
            assert layers["MatMul"]["flops"] == 2 * 6400 * 500
            assert layers["MatMul"]["bytes"] == 4 * (6400 + 5000 + 640 * 500)
        peaks = result["peaks"]
        bandwidths = sorted((int(size), rate) for size, rate in peaks["bytes_per_second"].items())
        for layer in (layers[op] for op in ("Conv", "Sin", "MatMul")):
            fitting = [rate for size, rate in bandwidths if size <= layer["bytes"]]
            limits = {
                "f32": layer["executed_flops"] / peaks["operations_per_second"]["f32"],
                "bandwidth": layer["bytes"] / (fitting or [bandwidths[0][1]])[-1],
            }
            limit = layer["of_peak"] * layer["microseconds"] / 1e6
            assert limit == pytest.approx(max(limits.values()), rel=1e-3)
            assert limit == pytest.approx(limits[layer["bound"]], rel=1e-3)

    text = cli("bench", model, "--profile", "--provider", "cpu", "--runs", 2).stdout
    header, *rows = text[text.index("Peaks: f32") :].splitlines()[1:]
    end = header.index("ms lost") + len("ms lost")
    lost = [float(row[end - 7 : end]) for row in rows if row[end - 7 : end].strip()]
    assert len(lost) >= 3 and lost == sorted(lost, reverse=True)


def test_images_are_timed_apart(cli, bench, tmp_path):
    model = tiny.save_classifier(tmp_path / "m.onnx", shape="n,3,h,w")
    assert bench(model, "--provider", "cpu")["results"][0]["inputs"] == {"x": [1, 3, 8, 8]}
    for colour in tiny.COLOURS:
        tiny.save_image(tmp_path / "data" / f"{colour}.jpg", colour)
    (tmp_path / "data" / "empty.jpg").touch()
    report = bench(model, "--data", tmp_path / "data", "--batch", 5)
    assert report["results"][0]["inputs"] == {"x": [5, 3, 8, 8]}
    assert report["pictures"]["count"] == 3
    assert report["pictures"]["decode_ms"] > 0 and report["pictures"]["preprocess_ms"] > 0
    text = cli(
        "bench", model, "--data", tmp_path / "data", "--seconds", 0.01, "--profile", "--threads", 1
    ).stdout
    assert "p99 ms" in text and "to decode" in text and "GlobalAveragePool" in text


@pytest.mark.parametrize("words", [1000, 2])
def test_generated_integers_are_valid(bench, tmp_path, words):
    weights = {"vocabulary": np.arange(words, dtype=np.float32), "types": np.float32([1, 2])}
    model = tiny.save(tmp_path / "m.onnx", TOKENS, **weights)
    (result,) = bench(model, "--provider", "cpu", "--shape", "attention_mask:2,7")["results"]
    assert list(result["inputs"].values()) == [[2, 7]] * 3 and result["batch"] == 2


@pytest.mark.parametrize("name", ["bool", "float16", "bfloat16", "float64", "float8_e5m2", "int4"])
def test_inputs_of_any_type_are_generated(bench, tmp_path, name):
    model = tiny.save_casts(tmp_path / "m.onnx", name)
    assert bench(model, "--provider", "cpu", "--shape", "x:99")["results"][0]["snr_db"] == 300


def test_arrays_as_data(bench, model, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((2, 8, 5, 6), np.float32))
    result = bench(model, "--data", tmp_path / "x.npy")["results"][0]
    assert result["inputs"] == {"x": [2, 8, 5, 6]} and result["batch"] == 2


def test_data_is_read_as_by_the_other_commands(bench, model, tmp_path):
    folder = tmp_path / "sets" / "test_data_set_0"
    folder.mkdir(parents=True)
    array = np.ones((20, 8, 5, 7), np.float32)
    onnx.save_tensor(onnx.numpy_helper.from_array(array), folder / "input_0.pb")
    np.savez(tmp_path / "labelled.npz", x=array.astype(float), labels=np.zeros(20, int))
    for data in (folder.parent, tmp_path / "labelled.npz"):
        (result,) = bench(model, "--data", data, "--provider", "cpu")["results"]
        assert result["inputs"] == {"x": [20, 8, 5, 7]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--shape image:1,8,4,4", 'has no input "image"'),
        ("--shape x:1,3,4,4", "only its dynamic axes"),
        ("--shape x:1,8,4x4", '"4x4" is not a size'),
        ("--shape x:2,8,4,4 --batch 1,8", "fixes it at 2"),
        ("--provider tpu", 'no provider "tpu"'),
        ("--runs 3 --seconds 1", "not both"),
        ("--data gone", "gone: cannot be read"),
    ],
)
def test_wrong_usage(cli, model, arguments, message):
    assert message in cli("bench", model, *arguments.split(), status=2).stderr


# Stands between ferry and the kernel's perf events, which many machines have none of.
COUNTERS = """
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
extern "C" long counted(long number, long a, long b, long c, long d, long e, long f) asm("syscall");
long counted(long number, long a, long b, long c, long d, long e, long f) {
  auto real = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
  if (number != SYS_perf_event_open) return real(number, a, b, c, d, e, f);
  int ends[2];
  if (getenv("NO_COUNTERS") || pipe(ends) != 0) return -1;
  bool is_cycles = ((perf_event_attr*)a)->config == PERF_COUNT_HW_CPU_CYCLES;
  long readings[] = {1000, is_cycles ? 1400 : 2000};
  return write(ends[1], readings, sizeof readings) > 0 ? ends[0] : -1;
}"""


def test_shows_instructions_per_cycle_only_where_the_kernel_counts_them(cli, model, tmp_path):
    env = {"LD_PRELOAD": str(compile_library(tmp_path / "counters.so", COUNTERS, "-ldl"))}
    command = ["bench", model, "--runs", 1, "--threads", 1, "--provider", "cpu"]
    for more, expected in [({}, 2.5), ({"NO_COUNTERS": "1"}, None)]:
        result = json.loads(cli(*command, "--json", env=env | more).stdout)["results"][0]
        assert result["instructions_per_cycle"] == expected
        text = cli(*command, env=env | more).stdout
        assert ("dB   IPC\n" in text and " 2.50\n" in text) == (expected is not None)
