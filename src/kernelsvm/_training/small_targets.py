"""Regression on targets so small that tol, which is in their units, would swamp them."""

from kernelsvm._exceptions import warn
from kernelsvm._types import Floats

# Targets count as small if their range is below this.
SMALL_RANGE = 0.1
# A range below this share of the targets' size may be only rounding.
LEAST_RANGE = 1e-6
# A KKT gap of more than this share of their range leaves a fit little better than noise.
SWAMPING_GAP = 0.25


def tol_for_targets(tol: float, y: Floats, bounds: Floats) -> float:
    """Tighten tol if the targets and the coefficients' bounds are both small: an ordinary problem, in other units.

    Small targets alone act as a huge C. Solving that could take very long, so it only draws a warning.
    """
    largest = float(bounds[bounds.argmax()])
    return tol * min(1, max(largest, span / SMALL_RANGE)) if largest < 1 and (span := _range(y)) else tol


def warn_if_swamped(gap: float, y: Floats) -> None:
    """Warn if a fit that met tol has a KKT gap that is large beside its targets."""
    if gap > SWAMPING_GAP * (span := _range(y)) > 0:
        warn(
            f"tol is in the units of y, so it allowed errors of {gap:.1g} in targets whose range is {span:.1g}. "
            "Standardise y, or scale C and epsilon down with it.",
            UserWarning,
        )


def _range(y: Floats) -> float:
    least, most = float(y[y.argmin()]), float(y[y.argmax()])
    return most - least if most - least > LEAST_RANGE * abs(most) else 0
