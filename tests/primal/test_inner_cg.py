"""The conjugate gradients inside a Newton step."""

import numpy as np
from kernelsvm._primal.inner_cg import InnerCg


def solve(A, b, room):
    """Return x and the number of steps."""
    cg, n, n_steps = InnerCg(room), len(b), 0
    np.asarray(cg.residual)[:n], np.asarray(cg.scale)[:n] = b, 1 / A.diagonal()
    cg.start(n)
    for _ in range(n):
        np.asarray(cg.image)[:n] = A @ cg.search[:n]
        n_steps += cg.advance()
    return np.array(cg.x[:n]), n_steps


def test_n_steps_solve_for_n_unknowns():
    rng = np.random.default_rng(0)
    B, b = rng.normal(size=(6, 20)), rng.normal(size=6)
    x, n_steps = solve(B @ B.T, b, room=10)
    assert n_steps == 6 and np.allclose(B @ B.T @ x, b, rtol=0, atol=1e-10)


def test_a_residual_whose_square_underflows_ends_the_iterations():
    x, n_steps = solve(np.eye(3), np.full(3, 1e-170), room=3)
    assert n_steps == 0 and not x.any()
