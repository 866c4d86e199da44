"""What each engine is given to run. Every file is made once, and kept beside the model."""

import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import ferry
from bench.networks import Network
from bench.nncf_peer import quantize_by_nncf
from bench.race import Entry, agreement, random_inputs
from bench.support import ROOT, peer_environment

REQUIREMENTS = Path(__file__).with_name("requirements-engines.txt")
LITERT_REQUIREMENTS = Path(__file__).with_name("requirements-litert.txt")
PEERS = ("ORT", "OpenVINO", "XNNPACK", "ncnn", "MNN")
OWN_FP32 = "ferry, fp32"


def _unguarded(source: Path) -> Path:
    """Without PyTorch's `Where(IsNaN(x), 0, x)` after each softmax, which does nothing on these
    inputs. MNN cannot convert it, and it keeps other peers from fusing attention."""
    path = source.with_name("unguarded.onnx")
    if not path.exists():
        model = onnx.load(source)
        tests = {node.output[0] for node in model.graph.node if node.op_type == "IsNaN"}
        guards = {
            node.output[0]: node.input[2]
            for node in model.graph.node
            if node.op_type == "Where" and node.input[0] in tests
        }
        for node in list(model.graph.node):
            node.input[:] = [guards.get(name, name) for name in node.input]
            if node.output[0] in tests or node.output[0] in guards:
                model.graph.node.remove(node)
        if guards:
            onnx.save(model, path.with_suffix(".part"))
            path.with_suffix(".part").rename(path)
        else:
            path.symlink_to(source.name)
    return path.resolve()


def _fused(source: Path) -> Path:
    path = source.with_name("fused.onnx")
    if not path.exists():
        ferry.optimize(source, path, force=True)
    return path


def _calibration(network: Network) -> list[dict[str, Any]]:
    random = np.random.default_rng(0)
    return [{"input": random.standard_normal(network.shape, np.float32)} for _ in range(8)]


def _quantized_by_ferry(network: Network, source: Path, **options: Any) -> Path:
    path = source.with_name("-".join(["int8", *(options.values() or ["ferry"])]) + ".onnx")
    if not path.exists():
        data = [] if network.has_attention else _calibration(network)
        ferry.quantize(source, path, data=data, max_drop=100, force=True, **options)
    return path


def _dynamically_by_ort(source: Path) -> Path:
    path = source.with_name(f"int8-ort-{source.stem}.onnx")
    if not path.exists():
        from onnxruntime import quantization

        quantization.quantize_dynamic(
            source,
            path.with_suffix(".part"),
            ["MatMul", "Attention"],
            per_channel=True,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
        path.with_suffix(".part").rename(path)
    return path


def _quantized_by_ort(network: Network, source: Path) -> Path:
    """With the types that ORT's own guide gives as the fastest on x86-64."""
    path = source.with_name("int8-ort.onnx")
    if not path.exists():
        from onnxruntime import quantization

        samples = iter(_calibration(network))

        class Reader(quantization.CalibrationDataReader):
            def get_next(self) -> dict[str, Any] | None:
                return next(samples, None)

        unfinished = path.with_suffix(".part")
        activations = quantization.QuantType.QUInt8
        quantization.quantize_static(
            source, unfinished, Reader(), per_channel=True, activation_type=activations
        )
        unfinished.rename(path)
    return path


def _write_saturation_probe(path: Path) -> None:
    """A convolution of large bytes by large weights, any two of whose products pass 16 bits."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        probe (float[1,64,16,16] input) => (float[1,64,16,16] output)
        <float scale = {0.15}, uint8 high = {220}, uint8 middle = {128}>
        {
            bytes = QuantizeLinear(input, scale, high)
            x = DequantizeLinear(bytes, scale, high)
            w = DequantizeLinear<axis = 0>(weights, scales, zeros)
            y = Conv<kernel_shape = [1, 1]>(x, w)
            sums = QuantizeLinear(y, scale, middle)
            output = DequantizeLinear(sums, scale, middle)
        }""")
    constants: dict[str, Any] = {
        "weights": np.full((64, 64, 1, 1), 127, np.int8),
        "scales": np.full(64, 0.004, np.float32),
        "zeros": np.zeros(64, np.int8),
    }
    for name, array in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, path)


class Entries:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._environment = peer_environment(cache / "engines", REQUIREMENTS, "--no-deps")
        self._python = self._environment / "bin" / "python"

    def versions(self) -> str:
        folders = [str(each) for each in self._environment.glob("lib/*/site-packages")]
        found = {each.name.lower(): each.version for each in distributions(path=folders)}
        found["xnnpack"] = f"in LiteRT {found['ai-edge-litert']}"
        return ", ".join(f"{peer} {found[peer.lower()]}" for peer in PEERS[1:])

    def against_ort(self, network: Network) -> list[Entry]:
        source = network.fixed(self._cache)
        fused = [_fused(source)] if network.has_attention else []
        ours, theirs = [source, *fused], [self._for_peers(network), *fused]
        return [
            *(Entry("ferry", "ferry", file) for file in ours),
            *(Entry("ORT", "onnxruntime", file) for file in theirs),
        ]

    def fp32(self, network: Network) -> list[Entry]:
        source = self._for_peers(network)
        others = [self._openvino(source), *self._ncnn(source), *self._mnn(source)]
        return [*self.against_ort(network), *others, *self._xnnpack(network, "fp32")]

    def bf16(self, network: Network) -> list[Entry]:
        source = network.fixed(self._cache)
        return [
            Entry(precision, "ferry", source, options={"precision": precision})
            for precision in ("f32", "bf16")
        ]

    def int8(self, network: Network) -> list[Entry]:
        source = network.fixed(self._cache)
        if network.has_attention:
            plain = self._for_peers(network)
            ours = _quantized_by_ferry(network, source)
            return [
                Entry("ferry", "ferry", ours),
                Entry(OWN_FP32, "ferry", source),
                *(
                    Entry("ORT", "onnxruntime", _dynamically_by_ort(each))
                    for each in (plain, _fused(source))
                ),
                self._openvino(self._by_nncf(network, plain)),
                *self._xnnpack(network, "dynamic"),
            ]
        return [
            Entry("ferry", "ferry", _quantized_by_ferry(network, source)),
            Entry(OWN_FP32, "ferry", source),
            *self._int8_peers(_quantized_by_ferry(network, source, provider="cpu")),
            *self._int8_peers(_quantized_by_ort(network, source)),
            self._openvino(self._by_nncf(network, source)),
            *self._xnnpack(network, "static"),
            *self._ncnn(_quantized_by_ferry(network, source, target="ncnn")),
        ]

    def saturating(self) -> list[str]:
        """The engines whose sums of int8 products overflow on this CPU."""
        probe = self._cache / "inference" / "saturation" / "probe.onnx"
        if not probe.exists():
            probe.parent.mkdir(parents=True, exist_ok=True)
            _write_saturation_probe(probe)
        entries = [Entry("ferry", "ferry", probe), *self._int8_peers(probe), *self._ncnn(probe)]
        # Saturation leaves nothing of the answer, and ncnn's coarser scales leave 20 dB.
        return [entry.engine for entry in entries if agreement(entry) < 10]

    def _for_peers(self, network: Network) -> Path:
        source = network.fixed(self._cache)
        return _unguarded(source) if network.has_attention else source

    def _int8_peers(self, source: Path) -> list[Entry]:
        # MNN's converter fails on QDQ files.
        return [Entry("ORT", "onnxruntime", source), self._openvino(source)]

    def _openvino(self, source: Path) -> Entry:
        return Entry("OpenVINO", "openvino", source, python=self._python)

    def _by_nncf(self, network: Network, source: Path) -> Path:
        path = source.with_name("int8-nncf.onnx")
        if not path.exists():
            samples = [random_inputs(source, seed) for seed in range(4)]
            quantize_by_nncf(self._cache, source, path, samples, network.has_attention)
        return path

    def _xnnpack(self, network: Network, form: str) -> list[Entry]:
        source = self._for_peers(network)
        converted = source.with_name(f"{form}.tflite")
        log = source.with_name("litert.log")  # A failure takes minutes, and is not tried again.
        if not log.exists():
            tools = peer_environment(self._cache / "litert", LITERT_REQUIREMENTS)
            script = ROOT / "bench" / "to_litert.py"
            forms = {"fp32", "dynamic" if network.has_attention else "static"}
            with tempfile.TemporaryDirectory() as folder:
                command: list[Path | str] = [tools / "bin" / "python", script, source, *forms]
                done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
                for file in Path(folder).glob("*.tflite"):
                    shutil.move(file, source.with_name(file.name))
            log.write_text(done.stdout + done.stderr)
        if not converted.exists():
            print(f"no model for XNNPACK; see {log}", file=sys.stderr)
            return []
        return [Entry("XNNPACK", "litert", source, converted, python=self._python)]

    def _ncnn(self, source: Path) -> list[Entry]:
        converted = source.with_suffix(".param")
        try:
            if not converted.exists():
                ferry.convert(source, source.with_suffix(""), min_snr_db=0)  # The race checks it.
        except ferry.Error as error:
            print(f"no model for ncnn: {error}", file=sys.stderr)
            return []
        return [Entry("ncnn", "ncnn", source, converted, python=self._python)]

    def _mnn(self, source: Path) -> list[Entry]:
        converted, unfinished = source.with_suffix(".mnn"), source.with_suffix(".part")
        if not converted.exists():
            script = ROOT / "bench" / "engines.py"
            command: list[Path | str] = [self._python, script, "mnn", source, unfinished]
            with tempfile.TemporaryDirectory() as folder:  # It leaves a file where it runs.
                done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if done.returncode != 0 or not unfinished.exists():
                said = (done.stdout + done.stderr).strip()[-500:]
                print(f"no model for MNN from {source}: {said}", file=sys.stderr)
                return []
            unfinished.rename(converted)
        return [Entry("MNN", "mnn", source, converted, python=self._python)]
