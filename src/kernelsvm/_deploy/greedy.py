"""Forward selection of centres, by least squares on a model's own values.

Each step adds the candidate that lowers the squared error most, once all the weights are fitted again. That is
orthogonal least squares (Chen, Cowan and Grant, 1991). Here it is a Cholesky factorisation of the normal equations
whose pivots are chosen by that gain.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from kernelsvm._runtime.imports import scipy_linalg
from kernelsvm._types import Floats, Indices

# A candidate is a combination of the chosen ones, to rounding, once they leave less than this share of it.
DEPENDENT = 1e-10


class Selection:
    """Minimises ``w' gram w - 2 w' products`` for each column of `products`, over the weights of chosen candidates.

    Parameters
    ----------
    candidates : ndarray of shape (m,)
        The ascending numbers of the candidates that these functions may use.
    gram : ndarray of shape (m, m)
    products : ndarray of shape (m, n_functions)
    """

    def __init__(self, candidates: Indices, gram: Floats, products: Floats) -> None:
        self.candidates, self._gram = candidates, gram
        # These are what is left of the products and of the diagonal, apart from the chosen candidates.
        self._products, self._unexplained = products.copy(), gram.diagonal().copy()
        self._least = DEPENDENT * self._unexplained
        self._chosen: list[int] = []
        # Each chosen candidate has a row of the Cholesky factor, and one of the products divided by that factor.
        self._factor, self._reduced = np.empty_like(gram), np.empty_like(products)
        self.gains = self._gains()

    def add(self, candidate: int) -> None:
        """Choose a candidate, unless it adds nothing."""
        j, k = int(self.candidates.searchsorted(candidate)), len(self._chosen)
        if self._unexplained[j] <= self._least[j]:
            return
        root = np.sqrt(self._unexplained[j])
        self._factor[k] = row = (self._gram[j] - self._factor[:k, j] @ self._factor[:k]) / root
        self._reduced[k] = self._products[j] / root
        self._products -= row[:, None] * self._reduced[k]
        self._unexplained -= row**2
        self._unexplained[j] = 0
        self._chosen.append(j)
        self.gains = self._gains()

    def weights(self) -> Floats:
        """Return the best weights, with a row for each of the `candidates`. Those not chosen have zeros."""
        weights, k = np.zeros_like(self._products), len(self._chosen)
        if k:
            weights[self._chosen] = scipy_linalg.solve_triangular(self._factor[:k, self._chosen], self._reduced[:k])
        return weights

    def _gains(self) -> Floats:
        """Return how far each candidate would lower the error."""
        is_open = self._unexplained > self._least
        return (self._products**2).sum(axis=1) / np.where(is_open, self._unexplained, np.inf)


def choose_jointly(selections: Sequence[Selection], n_candidates: int) -> Iterator[int]:
    """Add the candidate with the largest total gain to every selection that may use it, and yield it. Repeat."""
    users: list[list[Selection]] = [[] for _ in range(n_candidates)]
    for selection in selections:
        for candidate in selection.candidates:
            users[candidate].append(selection)
    candidates = np.concatenate([selection.candidates for selection in selections])
    while True:
        gains = np.bincount(candidates, np.concatenate([selection.gains for selection in selections]), n_candidates)
        if not gains[best := int(gains.argmax())] > 0:
            return
        for selection in users[best]:
            selection.add(best)
        yield best
