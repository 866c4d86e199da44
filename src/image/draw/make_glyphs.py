"""Renders the letters of the labels into a C++ header, so that no font library need be shipped.

usage: make_glyphs.py FONT HEADER
"""

import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

SIZE = 24
# ASCII, Latin-1 with Extended-A, Greek and Cyrillic.
RANGES = [(0x20, 0x7E), (0xA0, 0x17F), (0x391, 0x3A1), (0x3A3, 0x3CE), (0x400, 0x45F)]


def header_for(font: ImageFont.FreeTypeFont) -> str:
    glyphs, levels = [], bytearray()
    for code in (code for first, last in RANGES for code in range(first, last + 1)):
        left, top, right, bottom = map(int, font.getbbox(chr(code)))
        image = Image.new("L", (right - left, bottom - top))
        ImageDraw.Draw(image).text((-left, -top), chr(code), fill=255, font=font)
        advance = round(font.getlength(chr(code)))
        fields = (len(levels), code, left, top, image.width, image.height, advance)
        glyphs.append("{" + ",".join(map(str, fields)) + "}")
        levels += bytes(round(level / 17) for level in image.tobytes())
    pairs = zip(levels[::2], levels[1::2] + b"\0", strict=False)
    return (
        f"constexpr int glyph_size = {SIZE};\n"
        f"constexpr int line_height = {sum(font.getmetrics())};\n"
        f"constexpr Glyph glyphs[] = {{{','.join(glyphs)}}};\n"
        f"constexpr std::uint8_t levels[] = {{{','.join(str(a | b << 4) for a, b in pairs)}}};\n"
    )


if __name__ == "__main__":
    loaded = ImageFont.truetype(sys.argv[1], SIZE, layout_engine=ImageFont.Layout.BASIC)
    Path(sys.argv[2]).write_text(header_for(loaded))
