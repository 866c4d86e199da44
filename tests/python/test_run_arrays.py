"""`ferry run` on .npy and .npz files, with NumPy as the reference for both ways."""

import numpy as np
import pytest

import tiny_models as tiny

PAIR = """(float[n] a, int32[n] b) => (float[n] negated, int32[n] doubled) {
    negated = Neg(a)
    doubled = Add(b, b)
}"""


@pytest.mark.parametrize("name", tiny.NUMPY_TYPES + tiny.ML_TYPES)
def test_every_numeric_type_is_read_shown_and_saved(cli, tmp_path, name):
    model = tiny.save_casts(tmp_path / "m.onnx", name)
    values = [0, 1, 6, 3] if name.startswith("u") else [0, -1, 6, 0.375, -0.004]
    x = np.float32(values).astype(tiny.dtype_named(name))
    np.save(tmp_path / "x.npy", x)
    (line,) = tiny.json_lines(cli("run", model, "x.npy", "--save", "out", "--json", cwd=tmp_path))
    assert line["outputs"][1]["type"] == name
    assert line["outputs"][1]["values"] == pytest.approx(x.astype(np.float64).tolist(), rel=1e-8)
    saved = np.load(tmp_path / line["saved"])
    np.testing.assert_array_equal(saved["wide"], x.astype(np.float32), strict=True)
    np.testing.assert_array_equal(saved["y"].view(x.dtype).astype(np.float32), saved["wide"])


def test_every_way_that_numpy_writes_an_array(cli, tmp_path):
    model = tiny.save(tmp_path / "m.onnx", "(float[a,b,c] x) => (float[a,b,c] y) { y = Neg(x) }")
    x = np.random.default_rng(0).random((20, 30, 4), np.float32)
    (folder := tmp_path / "in").mkdir()
    np.save(folder / "fortran.npy", np.asfortranarray(x))
    np.save(folder / "big.npy", x.astype(">f4"))
    np.save(folder / "both.npy", np.asfortranarray(x.astype(">f4")))
    np.savez(folder / "unnamed.npz", x)
    np.savez_compressed(folder / "packed.npz", x=x)
    for version in (2, 3):
        with (folder / f"version{version}.npy").open("wb") as file:
            np.lib.format.write_array(file, x, (version, 0))
    cli("run", model, folder, "--save", tmp_path / "out")
    saved = list((tmp_path / "out").iterdir())
    assert len(saved) == 7
    for path in saved:
        np.testing.assert_array_equal(np.load(path), -x, strict=True)


def test_several_inputs_and_outputs(cli, tmp_path):
    model = tiny.save(tmp_path / "m.onnx", PAIR)
    np.savez(tmp_path / "x.npz", b=np.int32([3, 4]), a=np.float32([1, 2]))
    before = (tmp_path / "x.npz").read_bytes()
    result = cli("run", model, "x.npz", "--save", ".", cwd=tmp_path)
    assert "negated: float32 [2] = -1 -2\n  doubled: int32 [2] = 6 8\n" in result.stdout
    assert (tmp_path / "x.npz").read_bytes() == before
    assert np.load(tmp_path / "x-2.npz")["doubled"].tolist() == [6, 8]
    np.save(tmp_path / "one.npy", np.float32([1]))
    assert "numpy.savez" in cli("run", model, tmp_path / "one.npy", status=1).stderr


def test_a_classifier_ranks_each_row(cli, tmp_path):
    model = tiny.save_classifier(tmp_path / "m.onnx")
    x = np.broadcast_to(np.eye(3, dtype=np.float32)[..., None, None], (3, 3, 8, 8))
    np.save(tmp_path / "one.npy", x[2:])
    np.save(tmp_path / "all.npy", x)
    one, three = tiny.json_lines(cli("run", model, "one.npy", "all.npy", "--json", cwd=tmp_path))
    assert one["top"][0]["label"] == "blue"
    assert [row["top"][0]["label"] for row in three["rows"]] == tiny.COLOURS


def test_explains_files_that_it_cannot_use(cli, tmp_path):
    model = tiny.save(tmp_path / "m.onnx", "(float[2] x) => (float[2] y) { y = Neg(x) }")
    np.save(tmp_path / "objects.npy", {"x": 1})
    np.save(tmp_path / "text.npy", ["a"])
    np.save(tmp_path / "records.npy", np.zeros(2, [("a", "f4")]))
    np.save(tmp_path / "complex.npy", np.zeros(2, ">c8"))
    np.save(tmp_path / "shape.npy", np.zeros(3, np.float32))
    np.savez(tmp_path / "whole.npz", x=np.float32([1, 2]))
    archive = (tmp_path / "whole.npz").read_bytes()
    (tmp_path / "cut.npy").write_bytes((tmp_path / "shape.npy").read_bytes()[:-1])
    (tmp_path / "cut.npz").write_bytes(archive[:-30])
    (tmp_path / "flipped.npz").write_bytes(archive.replace(np.float32(2).tobytes(), b"abcd"))
    (tmp_path / "empty.npy").touch()
    (tmp_path / "lfs.npz").write_text("version https://git-lfs.github.com/spec/v1\n")
    messages = {
        "objects.npy": "pickled Python objects",
        "text.npy": "expected numbers",
        "records.npy": "holds records",
        "complex.npy": "takes float32 [2], got complex64 [2]",
        "shape.npy": "takes float32 [2], got float32 [3]",
        "cut.npy": "is cut off",
        "cut.npz": "cut-off archive",
        "flipped.npz": "checksum",
        "empty.npy": "is empty",
        "lfs.npz": "git-LFS",
    }
    lines = tiny.json_lines(cli("run", model, *messages, "--json", cwd=tmp_path, status=1))
    for line, (name, message) in zip(lines, messages.items(), strict=True):
        assert line["error"].startswith(f"{name}: ") and message in line["error"]
