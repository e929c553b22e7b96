"""Sine and cosine for the kernels, to 2e-7 for angles below 10⁴. Libraries' own have branches."""

from neuroevo.formulas.primitives import Array, at_least, at_most, floor

# π in two parts, of which the first has so few bits that its multiples are exact.
PI_HIGH, PI_LOW, ONE_OVER_PI = 3.140625, 9.67653589793e-4, 0.318309886184


def near_zero(angle: Array, half_turns: Array, whole: Array) -> Array:
    """The sine of `angle` - π · `half_turns`, which is within ±π/2, times (-1)^`whole`."""
    rest = angle - half_turns * PI_HIGH - half_turns * PI_LOW
    rest = rest * (1.0 - 2.0 * whole + 4.0 * floor(0.5 * whole))
    square = rest * rest
    series = ((2.60005441e-6 * square - 1.98066150e-4) * square + 8.33301729e-3) * square
    sine = rest + rest * square * (series - 0.166666571)  # fitted for the least largest error
    return at_most(at_least(sine, -1.0), 1.0)


def sin(angle: Array) -> Array:
    whole = floor(angle * ONE_OVER_PI + 0.5)
    return near_zero(angle, whole, whole)


def cos(angle: Array) -> Array:
    whole = floor(angle * ONE_OVER_PI) + 1.0
    return near_zero(angle, whole - 0.5, whole)
