"""Worst-case bounds on the error of f(x) = sum_j w[j] K(x, z_j) when it is computed in float32.

They let `predict` settle a vote in float32 and still be sure of it. Below, u is float32's unit roundoff. A sum of m
rounded terms is off by at most m u times the sum of the terms' sizes (Higham, Accuracy and Stability of Numerical
Algorithms, chapter 3). So if r roundings can touch one term of a dot product, x.z is off by at most r u |x| |z|.
"""

from typing import Any, NamedTuple

import numpy as np

from kernelsvm._kernels.functions import RBF, Polynomial
from kernelsvm._kernels.tiles.integer import IntegerPoints
from kernelsvm._kernels.tiles.tiler import TILE_SIZE, summation_depth
from kernelsvm._types import Floats

ROUNDOFF = 2.0**-24
# A product that underflows loses at most the smallest normal number, which is this many u.
UNDERFLOW = 2.0**-126 / ROUNDOFF
# Float32 exponentials stop at half of this value, so a smaller kernel value may be off by this much.
LEAST_KERNEL = 2.0**-59
# A term of f is rounded by the link, by its weight and by the sum over one tile. Tiles are added in float64.
SUM_ROUNDINGS = TILE_SIZE + 8
# Beyond the sum over the features, a metric is rounded by its inputs, its scale and its shifts.
METRIC_ROUNDINGS = 8
# An exact product has no roundings of its own, but a value may miss its whole number by 3 u of its size. That moves a
# squared distance by under this many u times |x - c|^2 + |z - c|^2 + |c|^2 / 4, for any centre c.
MISS_ROUNDINGS = 25


class Float32Bound(NamedTuple):
    """The error in output p at x is at most ``(base + growth * norm(x)) ** power * mass``.

    The mass is ``least_mass + sum_j mass_weights[j] K(x, z_j)``, but at most ``most_mass[p]``.
    """

    base: float
    growth: float
    power: float
    mass_weights: Floats
    least_mass: float
    most_mass: Floats


def has_bound(K: Any) -> bool:
    """Tell whether the error of float32 values from this `KernelMatrix` has a bound."""
    return type(K.kernel) in DERIVATIONS and all(part.allows_float32 for part in (K, *K.parts))


def float32_bound(K: Any, sizes: Any) -> Float32Bound:
    """Return the bound for the `KernelMatrix` of the z_j and the CSR matrix of every |w[j]|."""
    depth = int(np.diff(K.embedded.indptr).max()) if K.sparse else summation_depth(K.X.shape[1])
    if K.parts:
        # A squared distance can be twice the sum of the norms, and joining the parts rounds each of them again.
        depth += 2 * (summation_depth(K.parts[0].X.shape[1]) + METRIC_ROUNDINGS)
    return DERIVATIONS[type(K.kernel)](K, sizes, depth + METRIC_ROUNDINGS, K.norms)


def exact_product_bound(K: Any, sizes: Any, integers: IntegerPoints | None) -> Float32Bound | None:
    """Return the bound where products come from `integers` or, without those, from binary points."""
    derive = DERIVATIONS[type(K.kernel)]
    if integers is None:
        return derive(K, sizes, METRIC_ROUNDINGS, K.norms)
    norms, squared_centre = integers.squared_lengths()
    if K.kernel.norms_cancel(K.kernel.gamma * squared_centre / 4, float32=True):
        return None
    return derive(K, sizes, MISS_ROUNDINGS + METRIC_ROUNDINGS, norms + squared_centre / 4)


def _polynomial_bound(K: Any, sizes: Any, roundings: int, norms: Floats) -> Float32Bound:
    """Bound the polynomial kernel, for which s(x) = (gamma |x|^2 + |coef0|) ** (degree / 2).

    The base of the power is off by r u of its largest possible size, so the power is off by degree r u s(x) s(z).
    """
    kernel = K.kernel
    error = ROUNDOFF * (kernel.degree * roundings + SUM_ROUNDINGS)
    most = error * (sizes @ K.sqrt_diagonal) + UNDERFLOW * sizes.shape[1] * K.sqrt_diagonal.max()
    return Float32Bound(abs(kernel.coef0), kernel.gamma, kernel.degree / 2, np.zeros(sizes.shape[1]), np.inf, most)


def _rbf_bound(K: Any, sizes: Any, roundings: int, norms: Floats) -> Float32Bound:
    """Bound the RBF kernel, whose relative error is the absolute error of its exponent.

    Since 2 |x| |z| <= |x|^2 + |z|^2, that is at most ``own[j] + growth * |x|^2``, where `own` holds all that does not
    depend on x. This in turn is at most ``stretch[j] * (base + growth * |x|^2)``, a product of a factor for z_j and a
    factor for x. One more weighted sum of kernel values, the mass, then bounds the whole error.
    """
    growth = ROUNDOFF * roundings * K.kernel.gamma
    own = ROUNDOFF * SUM_ROUNDINGS + growth * norms
    base = float(own.mean())
    stretch = np.maximum(1, own / base)
    mass_weights = sizes.max(axis=0).toarray().ravel() * stretch
    least = LEAST_KERNEL / ROUNDOFF * float(mass_weights.sum()) + UNDERFLOW * sizes.shape[1]
    return Float32Bound(base, growth, 1.0, mass_weights, least, sizes @ stretch + least)


DERIVATIONS = {Polynomial: _polynomial_bound, RBF: _rbf_bound}
