"""Round numbers for an axis."""

from math import ceil, floor, log10


def ticks(largest: float) -> list[float]:
    """From zero to at least `largest`, in at most five equal steps."""
    if largest <= 0:
        return [0, 1]
    power = 10.0 ** floor(log10(largest / 5))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * 5 >= largest)
    return [step * index for index in range(ceil(largest / step) + 1)]
