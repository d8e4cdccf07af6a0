"""Draws a suite's results as SVG: Ingot's speed-up over the faster peer, for each model and thread count.

The scale is logarithmic and bars start at 1, so a gain and a loss of the same ratio are equally long.
"""

import argparse
import math
from html import escape
from pathlib import Path
from statistics import geometric_mean

from bench.results import Record, Result, by_threads
from bench.suites.latency import speedup

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 640, 124, 44, 58, 28
BAR, GAP = 11, 9
COLOURS = ("#1f5fa8", "#e08a2e", "#3f9b6d", "#8a5fb0")
TICKS = (0.125, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12, 16)
MEAN = "geometric mean"


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{escape(words)}</text>'


def rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def draw(results: list[Result]) -> str:
    series = {
        threads: {result.model: speedup(result) for result in group}
        | {MEAN: geometric_mean(map(speedup, group))}
        for threads, group in by_threads(results).items()
    }
    labels = [*dict.fromkeys(result.model for result in results), MEAN]
    values = [value for bars in series.values() for value in bars.values()]
    low, high = min(0.95, *values), max(1.5, *values)
    pitch = BAR * len(series) + GAP
    floor = TOP + pitch * len(labels)

    def x_of(value: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * math.log(value / low) / math.log(high / low)

    parts = [
        rectangle(0, 0, WIDTH, floor + BOTTOM, "#fff"),
        text(12, 22, "Speed-up over the faster of ONNX Runtime and OpenVINO", style='font-weight="bold"'),
    ]
    for tick in (tick for tick in TICKS if low <= tick <= high):
        parts.append(
            rectangle(x_of(tick) - 0.5, TOP - 4, 1, floor - TOP + 4, "#444" if tick == 1 else "#e4e4e4")
        )
        parts.append(text(x_of(tick), floor + 16, f"{tick:g}\N{MULTIPLICATION SIGN}", "middle"))
    for row, label in enumerate(labels):
        style = 'font-weight="bold"' if label == MEAN else ""
        parts.append(text(LEFT - 8, TOP + pitch * row + (pitch - GAP) / 2 + 4, label, "end", style))
    for position, (threads, bars) in enumerate(series.items()):
        colour, key = COLOURS[position % len(COLOURS)], 12 + 90 * position
        parts.append(rectangle(key, 32, BAR, BAR, colour))
        parts.append(text(key + BAR + 5, 42, f"{threads} thread{'s' * (threads > 1)}"))
        for label, value in bars.items():
            y = TOP + pitch * labels.index(label) + BAR * position
            start, end = sorted((x_of(1), x_of(value)))
            parts.append(rectangle(start, y, end - start, BAR - 1, colour))
            parts.append(text(end + 4, y + BAR - 2, f"{value:.2f}", style='font-size="10"'))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {floor + BOTTOM}" '
        f'height="{floor + BOTTOM}" font-family="sans-serif" font-size="12" fill="#222">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="such as build/bench/main.json")
    parser.add_argument("output", type=Path, help="the .svg file to write")
    arguments = parser.parse_args()
    arguments.output.write_text(draw(Record.load(arguments.results).results), encoding="utf-8")


if __name__ == "__main__":
    main()
