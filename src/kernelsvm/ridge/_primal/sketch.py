"""One pass over the kernel values K of all the rows against the centres, which gives sums of them and a sketch.

The sketch S K has far fewer rows than K. Each is the sum of a bucket of K's rows, with random signs and the roots of
their weights (Clarkson and Woodruff, 2013). The terms that mix two rows tend to cancel in its square, which leaves
about K' W K.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.nystrom import Basis
from kernelsvm._linalg.blocked import slabs_to_square, spans
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Floats, Indices, Matrix
from kernelsvm.ridge._primal.row_updates import add_to_scatter


class Sketch(NamedTuple):
    """Deals the rows in `order` into `n_buckets` like cards, so that the first of them never share a bucket.

    Each row has a factor in `signed_roots`: the root of its weight, with a random sign.
    """

    order: Indices
    n_buckets: int
    signed_roots: Floats

    @classmethod
    def draw(cls, weights: Floats, importance: Floats, n_buckets: int) -> "Sketch":
        """Keep the most important rows apart. If two that each decide a coefficient met, one would be lost."""
        generator = np.random.default_rng(0)
        rows = generator.permutation(np.flatnonzero(weights))
        order = rows[np.argsort(-importance[rows], kind="stable")]
        return cls(order, min(n_buckets, len(order)), generator.choice([-1, 1], len(weights)) * np.sqrt(weights))

    def square(
        self, basis: Basis, X: Matrix, columns: Floats, whitens: bool, threads: Threads
    ) -> tuple[Floats, Floats]:
        """Return ``columns' K``, and the upper half of Z' Z for Z = S [K, 1]. K is first whitened if `whitens`."""
        m, depth = len(basis.root), -(-len(self.order) // self.n_buckets)
        sums, square = np.zeros((columns.shape[1], m)), np.zeros((m + 1, m + 1), order="F")
        # Both the buckets' sums and the rows that go into them must fit in a slab.
        bucket_size = depth * (X.size // X.shape[0] + columns.shape[1])
        at_once = min(slabs_to_square(self.n_buckets, m)[0].stop, 1 + costs.SLAB_ENTRIES // bucket_size)
        for buckets in spans(self.n_buckets, at_once):
            rows, S = self._part(buckets, depth)
            # Each sum of K's rows is a kernel expansion on those rows, evaluated at the centres.
            weights = sp.vstack([S, sp.csr_array(columns[rows].T)])
            expansion = Expansion(basis.kernel, X[rows], weights, np.zeros(weights.shape[0]))
            Z, totals = np.split(expansion.values(basis.centres, threads.size).T, [S.shape[0]])
            square = add_to_scatter(square, np.column_stack([basis.whiten(Z) if whitens else Z, S.sum(axis=1)]))
            sums += totals
        return sums, square

    def _part(self, buckets: slice, depth: int) -> tuple[Indices, Any]:
        """Return the rows in some buckets, which hold up to `depth` each, and that block of S."""
        places = np.arange(buckets.start, buckets.stop)[:, None] + self.n_buckets * np.arange(depth)
        is_dealt = places < len(self.order)
        rows, starts = self.order[places[is_dealt]], np.r_[0, is_dealt.sum(axis=1).cumsum()]
        return rows, sp.csr_array((self.signed_roots[rows], np.arange(len(rows)), starts))
