"""The conjugate gradients inside a Newton step."""

import numpy as np

from kernelsvm._primal.inner_cg import iterates


def test_a_residual_whose_square_underflows_ends_the_iterations():
    (only,) = iterates(lambda v: 1e30 * v, np.ones(3), np.full(3, 1e-170))
    assert only.size == 0 and not only.x.any()
