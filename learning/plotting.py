"""Lays out a line chart for templates/projects/chart.html. Plain SVG follows the page's colours and fonts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Point = tuple[float, float]

LEFT, RIGHT, TOP, BOTTOM = 46, 322, 10, 150  # the plot, inside the template's viewBox
TICKS = 4
MOST_DOTS = 12


def plain(value: float) -> str:
    for size, letter in ((1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:.3g}{letter}"
    return f"{value:.4g}"


def share(value: float) -> str:
    return f"{100 * value:.4g}%"


def ticks(values: Sequence[float], *, whole: bool = False) -> list[float]:
    """Round numbers, evenly spaced, that span the values."""
    low, high = min(values), max(values)
    if high - low < 1e-9:
        low, high = (low - min(1, low / 10), high) if low > 0 else (0, 1)
    rough = max((high - low) / TICKS, 1 if whole else 0)
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [n * step for n in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]


@dataclass
class Chart:
    title: str
    x_label: str
    line: Sequence[Point]
    legend: str = ""
    spell: Callable[[float], str] = plain
    band: Sequence[Point] = ()  # the outline of an interval around the line
    dashed: Sequence[Point] = ()  # a target, or what to compare with
    from_zero: bool = False
    whole_x: bool = True
    empty: str = "Drawn as answers arrive."

    @property
    def summary(self) -> str:
        """For those who cannot see it."""
        (_, first), (_, last) = self.line[0], self.line[-1]
        return f"{self.title}: from {self.spell(first)} to {self.spell(last)}."

    @property
    def layout(self) -> dict[str, Any]:
        points = [*self.line, *self.band, *self.dashed]
        xs = ticks([x for x, _ in points], whole=self.whole_x)
        ys = ticks([y for _, y in points] + [0] * self.from_zero)

        def across(x: float) -> str:
            return f"{LEFT + (RIGHT - LEFT) * (x - xs[0]) / (xs[-1] - xs[0]):.1f}"

        def up(y: float) -> str:
            return f"{BOTTOM - (BOTTOM - TOP) * (y - ys[0]) / (ys[-1] - ys[0]):.1f}"

        def path(points: Sequence[Point]) -> str:
            return " ".join(f"{across(x)},{up(y)}" for x, y in points)

        dotted = self.line if len(self.line) <= MOST_DOTS else self.line[-1:]
        return {
            "left": LEFT,
            "right": RIGHT,
            "x_ticks": [(across(x), plain(x)) for x in xs],
            "y_ticks": [(up(y), self.spell(y)) for y in ys],
            "line": path(self.line),
            "band": path(self.band),
            "dashed": path(self.dashed),
            "dots": [(across(x), up(y), self.spell(y)) for x, y in dotted],
        }
