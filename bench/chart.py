"""The README's chart: a panel of bars for each model.

It has no background, and its colours are mid-tones that show on a light page and on a dark one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

COLUMNS = 3
PANEL_WIDTH, PANEL_HEIGHT = 280, 150
TOP = 34
LABEL_WIDTH, LONGEST_BAR, BAR_HEIGHT, BAR_PITCH = 74, 150, 12, 18
TEXT, OURS, THEIRS = "#727d8a", "#2b7cee", "#8b949e"
CAPTION = (
    "Milliseconds for one run (fp32, batch 1, 2 threads), and ferry's speed over the fastest peer"
)


@dataclass(frozen=True)
class Panel:
    title: str
    milliseconds: dict[str, float]  # By engine, one of which is "ferry".

    @property
    def speed(self) -> float:
        peers = [time for engine, time in self.milliseconds.items() if engine != "ferry"]
        return min(peers) / self.milliseconds["ferry"]


def _draw_panel(panel: Panel) -> Iterator[str]:
    yield (
        f'<text y="14" font-size="14" font-weight="600">{escape(panel.title)}'
        f'<tspan dx="8" fill="{OURS}">{panel.speed:.2f}x</tspan></text>'
    )
    slowest = max(panel.milliseconds.values())
    for place, (engine, time) in enumerate(sorted(panel.milliseconds.items(), key=lambda x: x[1])):
        top, length = 24 + place * BAR_PITCH, LONGEST_BAR * time / slowest
        baseline = top + BAR_HEIGHT - 2
        is_ours = engine == "ferry"
        yield f'<g fill="{OURS}" font-weight="600">' if is_ours else "<g>"
        yield f'<text x="{LABEL_WIDTH - 6}" y="{baseline}" text-anchor="end">{engine}</text>'
        paint = "" if is_ours else f' fill="{THEIRS}" fill-opacity="0.55"'
        size = f'width="{length:.1f}" height="{BAR_HEIGHT}"'
        yield f'<rect x="{LABEL_WIDTH}" y="{top}" {size} rx="2"{paint}/>'
        figure = f"{time:.1f}" if time < 100 else f"{time:.0f}"
        yield f'<text x="{LABEL_WIDTH + length + 5:.1f}" y="{baseline}">{figure}</text></g>'


def draw_chart(panels: Sequence[Panel]) -> str:
    width, height = COLUMNS * PANEL_WIDTH, TOP + PANEL_HEIGHT * -(-len(panels) // COLUMNS)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" fill="{TEXT}" font-size="12" '
        'font-family="system-ui, Helvetica, Arial, sans-serif">',
        f"<title>{CAPTION}</title>",
        f'<text y="14" font-size="13">{CAPTION}</text>',
    ]
    for number, panel in enumerate(panels):
        row, column = divmod(number, COLUMNS)
        corner = f"{column * PANEL_WIDTH} {TOP + row * PANEL_HEIGHT}"
        lines += [f'<g transform="translate({corner})">', *_draw_panel(panel), "</g>"]
    return "\n".join([*lines, "</svg>\n"])
