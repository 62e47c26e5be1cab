"""The range and the ticks of an axis."""

import math

from robolens.display import number


def padded_range(low: float, high: float) -> tuple[float, float]:
    """A range a little wider than `low` to `high`, and never empty."""
    room = (high - low) * 0.03 if high - low > 1e-12 * abs(high) else max(abs(high) * 0.1, 0.1)
    return low - room, high + room


def ticks(span: tuple[float, float], most: int = 4) -> list[tuple[float, str]]:
    """Round values within `span`, each with a label that has enough digits to tell them apart."""
    rough = span[1] / most - span[0] / most
    if not 1e-300 < rough < 1e300:
        return []
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    values = [count * step for count in range(math.ceil(span[0] / step), math.floor(span[1] / step) + 1)]
    digits = max(4, math.ceil(math.log10(max(map(abs, span)) / step)) + 1)
    marks = [(value, number(value, digits)) for value in values]
    return marks[::2] if any(len(text) > 7 for _, text in marks) else marks
