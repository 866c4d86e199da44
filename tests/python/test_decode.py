import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import ferry
from images import DATA, encode, exif, noise, pixels_of

RGB = noise(37, 22)
RGBA = noise(37, 22, 4)
FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP"]


def over(background, image):
    image = image.convert("RGBA")
    canvas = Image.new("RGB", image.size, background)
    canvas.paste(image, mask=image)
    return np.array(canvas)


def assert_reads_as_pillow(file):
    seen = over("white", ImageOps.exif_transpose(Image.open(io.BytesIO(file))))
    assert_array_equal(ferry.read_image(file), seen)


def in_mode(mode):
    return Image.fromarray(RGBA if "A" in mode else RGB).convert(mode)


@pytest.mark.parametrize("expected", sorted((DATA / "expected").iterdir()), ids=lambda p: p.stem)
def test_files_as_cameras_and_editors_save_them(expected):
    for path in DATA.glob(expected.stem + ".*"):
        assert_array_equal(ferry.read_image(path), Image.open(expected))
        assert_array_equal(ferry.read_image(path.read_bytes()), Image.open(expected))


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_jpeg(mode, progressive, subsampling):
    image = Image.frombytes(mode, (37, 22), RGBA.tobytes())
    assert_reads_as_pillow(encode(image, "JPEG", progressive=progressive, subsampling=subsampling))


def test_jpeg_in_ycck():
    file = bytearray(encode(Image.frombytes("CMYK", (37, 22), RGBA.tobytes()), "JPEG"))
    file[file.index(b"Adobe") + 11] = 2
    assert_reads_as_pillow(bytes(file))


def test_jpeg_with_harmless_faults(capfd):
    file = encode(RGB, "JPEG")
    tables = file.index(b"\xff\xdb")
    for variant in [file[:-2], file + b"a video", file[:tables] + b"\0\0\0" + file[tables:]]:
        assert_array_equal(ferry.read_image(variant), ferry.read_image(file))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("format", "mode", "options"),
    [("PNG", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]]
    + [
        ("PNG", "P", {"transparency": bytes(range(200))}),
        ("PNG", "P", {"bits": 4}),
        ("PNG", "RGB", {"transparency": tuple(map(int, RGB[3, 4]))}),
        ("PNG", "L", {"transparency": 100}),
        ("WEBP", "RGB", {}),
        ("WEBP", "RGBA", {}),
        ("WEBP", "RGBA", {"lossless": True}),
        ("WEBP", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (37, 22))]}),
        ("TIFF", "1", {"compression": "group4"}),
        ("TIFF", "RGB", {"compression": "tiff_lzw", "strip_size": 500}),
        ("TIFF", "RGB", {"compression": "jpeg"}),
        ("TIFF", "RGB", {"big_tiff": True}),
    ]
    + [("TIFF", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"]]
    + [("BMP", mode, {}) for mode in ["1", "L", "P", "RGB", "RGBA"]],
)
def test_what_pillow_writes(format, mode, options):
    assert_reads_as_pillow(encode(in_mode(mode), format, **options))


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, height, rows, bits=8, color=2, interlace=0, after=b""):
    header = struct.pack(">IIBBBBB", width, height, bits, color, 0, 0, interlace)
    pixels = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    chunks = png_chunk(b"IHDR", header) + png_chunk(b"IDAT", pixels) + after
    return b"\x89PNG\r\n\x1a\n" + chunks + png_chunk(b"IEND", b"")


def test_interlaced_png_with_exif_after_the_pixels():
    passes = zip(
        [0, 0, 4, 0, 2, 0, 1],
        [8, 8, 8, 4, 4, 2, 2],
        [0, 4, 0, 2, 0, 1, 0],
        [8, 8, 4, 4, 2, 2, 1],
        strict=True,
    )
    rows = [row for top, down, left, across in passes for row in RGB[top::down, left::across]]
    file = png(37, 22, rows, interlace=1, after=png_chunk(b"eXIf", exif(3).tobytes()[6:]))
    assert_array_equal(ferry.read_image(file), RGB[::-1, ::-1])


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bits_are_scaled_to_eight(channels):
    deep = noise(37, 22, channels, np.uint16)
    seen = over("white", Image.fromarray(np.rint(deep / 257).astype(np.uint8).squeeze()))
    color = [0, 4, 2, 6][channels - 1]
    assert_array_equal(ferry.read_image(png(37, 22, deep.astype(">u2"), 16, color)), seen)

    kind = {"photometric": "rgb" if channels > 2 else "minisblack"}
    if channels % 2 == 0:
        kind["extrasamples"] = ["unassalpha"]
    for options in [{"byteorder": ">", "rowsperstrip": 5}, {"tile": (16, 16)}]:
        assert_array_equal(ferry.read_image(tiff(deep.squeeze(), **kind, **options)), seen)


def test_tiff_in_planes_or_premultiplied():
    planes = np.moveaxis(RGBA, 2, 0)
    options = {"photometric": "rgb", "extrasamples": ["unassalpha"], "rowsperstrip": 7}
    assert_reads_as_pillow(tiff(planes, planarconfig="separate", **options))
    assert_reads_as_pillow(tiff(RGBA, photometric="rgb", extrasamples=["assocalpha"]))


def bmp(width, height, bits, pixels, compression=0, colors=b"", header_size=40):
    if header_size == 12:
        header = struct.pack("<IHHHH", 12, width, height, 1, bits) + colors
    else:
        count = len(colors) // 4 if bits <= 8 else 0
        fields = (header_size, width, height, 1, bits, compression, 0, 0, 0, count, 0)
        header = (struct.pack("<IiiHHIIiiII", *fields) + colors).ljust(header_size, b"\0")
    return b"BM" + struct.pack("<III", 0, 0, 14 + len(header)) + header + pixels


BYTES = RGBA.tobytes()
BGRA_MASKS = struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000)


@pytest.mark.parametrize(
    "file",
    [
        bmp(7, -5, 24, BYTES),
        bmp(7, 5, 16, BYTES),
        bmp(7, 5, 16, BYTES, 3, struct.pack("<3I", 0xF800, 0x7E0, 0x1F)),
        bmp(7, 5, 32, BYTES, 3, BGRA_MASKS, header_size=124),
        bmp(7, 5, 4, BYTES, colors=BYTES[:64]),
        bmp(7, 5, 8, BYTES, colors=BYTES[:768], header_size=12),
        bmp(5, 2, 8, b"\2\1\0\3\2\3\4\0\0\0\4\5\1\6\0\1", 1, BYTES[:32]),
        bmp(7, 2, 4, b"\3\x12\0\4\x34\x56\0\0\7\x70\0\1", 2, BYTES[:32]),
    ],
    ids=["top-down", "555", "565", "alpha", "4-bit", "os2", "rle8", "rle4"],
)
def test_bmp(file):
    assert_reads_as_pillow(file)


def test_bmp_runs_that_skip_pixels():
    palette = bytes([9, 9, 9, 0, 1, 2, 3, 0])
    found = ferry.read_image(bmp(3, 2, 8, b"\1\1\0\2\1\1\1\1\0\1", 1, palette))
    assert_array_equal(found[..., 0], [[9, 9, 3], [3, 9, 9]])


def test_bmp_with_blank_alpha_is_opaque():
    file = bmp(1, 1, 32, bytes([1, 2, 3, 0]), 3, BGRA_MASKS, header_size=108)
    assert_array_equal(ferry.read_image(file), [[[3, 2, 1]]])


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_orientation(format, orientation, tmp_path):
    picture = noise(70, 131)
    (tmp_path / "picture").write_bytes(encode(picture, format, exif=exif(orientation).tobytes()))
    stored = Image.open(io.BytesIO(encode(picture, format))).convert("RGB")
    assert_array_equal(pixels_of(tmp_path / "picture", orientation="stored"), stored)
    stored.info["exif"] = exif(orientation).tobytes()
    assert_array_equal(ferry.read_image(tmp_path / "picture"), ImageOps.exif_transpose(stored))


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF"])
def test_transparency(format, tmp_path):
    path = tmp_path / "picture"
    path.write_bytes(encode(RGBA, format, lossless=True, exact=True))
    assert_array_equal(pixels_of(path, transparency="drop"), RGBA[..., :3])
    assert_array_equal(pixels_of(path, transparency="black"), over("black", Image.open(path)))


@pytest.mark.parametrize(
    ("format", "options"),
    [(format, {}) for format in FORMATS] + [("JPEG", {"progressive": True})],
)
def test_a_file_cut_anywhere_is_refused_in_silence(format, options, capfd):
    file = encode(RGB, format, **options)
    # The last bytes of a PNG file hold no pixels.
    for size in range(20, len(file) - 16):
        with pytest.raises(ferry.Error, match="cut off"):
            ferry.read_image(file[:size])
    assert capfd.readouterr().err == ""


def claiming(format, width, height):
    """A small file whose header claims this size."""
    if format == "png":
        return png(width, height, RGB)
    if format == "interlaced":
        return png(width, height, RGB, interlace=1)
    if format in ("bmp", "rle"):
        return bmp(width, height, 8, b"\0\1", int(format == "rle"), BYTES[:8])
    if format == "tiff":
        file = io.BytesIO(tiff(RGB, compression="zlib"))
        with tifffile.TiffFile(file) as opened:
            for tag, value in [
                ("ImageWidth", width),
                ("ImageLength", height),
                ("RowsPerStrip", height),
            ]:
                opened.pages[0].tags[tag].overwrite(value, dtype="I")
        return file.getvalue()
    file = encode(RGB, "JPEG", progressive=format == "progressive")
    return file.replace(struct.pack(">BHH", 8, 22, 37), struct.pack(">BHH", 8, height, width), 1)


CLAIMS = ["jpeg", "progressive", "png", "interlaced", "tiff", "bmp", "rle"]


@pytest.mark.parametrize("format", CLAIMS)
def test_too_many_pixels(format):
    with pytest.raises(ferry.Error, match="16385x16384 pixels, past the limit of 268435456"):
        ferry.read_image(claiming(format, 16385, 16384))


def test_a_header_alone_gets_no_memory(tmp_path):
    for format in CLAIMS:
        (tmp_path / format).write_bytes(claiming(format, 16384, 16384))
    script = """
import pathlib, resource, ferry
used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (100 << 20),) * 2)
for path in pathlib.Path().iterdir():
    try:
        ferry.read_image(path)
    except ferry.Error as error:
        print(error)
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert len(output.splitlines()) == len(CLAIMS)
    assert "memory" not in output


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html>\n<title>Sign in</title>", "is an HTML page"),
        (b"<?xml version='1.0'?><Error><Code>AccessDenied</Code></Error>", "server's error"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (encode(RGB, "GIF"), "in the GIF format.*convert it"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "in the HEIC format"),
        (b"\0\0\0\x1cftypavif\0\0\0\0avifmif1", "in the AVIF format"),
        (b"BMW, Audi and other makes of car", 'not an image: it starts with "BMW, Audi'),
        (tiff(np.zeros((4, 4), np.float32)), "32-bit signed or floating-point"),
        (encode(RGB, "JPEG")[:-300] + b"\xff\xd9", "damaged"),
        (png(0, 4, []), "damaged"),
    ],
    ids=range(11),
)
def test_what_is_not_an_image_is_named(content, message, tmp_path):
    (tmp_path / "cat.jpg").write_bytes(content)
    with pytest.raises(ferry.Error, match=rf"cat\.jpg: .*{message}"):
        ferry.read_image(tmp_path / "cat.jpg")
