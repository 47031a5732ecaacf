"""Sparse attributes are made without SciPy's constructor, and must be all that it would have made."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from kernelsvm import SVC, SVR
from kernelsvm._base.sparse import RETURNED_CSR
from kernelsvm._kernels.csr import as_csr
from kernelsvm._kernels.forms import as_form


@pytest.mark.parametrize("kind", [sp.csr_array, RETURNED_CSR])
@pytest.mark.parametrize("model", [SVC(), SVR(epsilon=0.9), SVR(epsilon=10)])
def test_sparse_attributes_are_sound(kind, model):
    rng = np.random.default_rng(0)
    dense, y = rng.normal(size=(30, 70)) * (rng.random((30, 70)) < 0.1), np.arange(30) % 3
    X = kind(dense)
    X.notes = lambda: "the user's own, which cannot be pickled"
    before = set(vars(X))
    model.fit(X, y)
    assert set(vars(X)) == before
    assert_array_equal(model.support_vectors_.toarray(), dense[model.support_])
    assert model.dual_coef_.shape[1] == len(model.support_)
    for matrix in model.support_vectors_, model.dual_coef_:
        made = kind(matrix.toarray())
        matrix.check_format(full_check=True)
        assert type(matrix) is kind and vars(matrix).keys() == vars(made).keys()
        assert (pickle.loads(pickle.dumps(matrix)) != made).nnz == 0


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, ">f8", np.longdouble])
def test_values_of_any_real_type_give_the_same_model(dtype):
    rng = np.random.default_rng(0)
    X, y = sp.csr_array(1.0 * (rng.random((30, 70)) < 0.1)), rng.normal(size=30)
    other = X.copy()
    other.data = X.data.astype(dtype)
    assert_array_equal(SVR().fit(other, y).predict(other), SVR().fit(X, y).predict(X))
    assert other.dtype == dtype


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [1, 7, 8, 16, 17, 100])
@pytest.mark.parametrize("density", [0, 0.02, 0.5, 1])
def test_an_array_is_compressed_as_by_scipy(dtype, d, density):
    rng = np.random.default_rng(d)
    dense = (rng.normal(size=(9, d)) * (rng.random((9, d)) < density)).astype(dtype)
    # Adding zero clears the signs that the product left on its zeros.
    for values in dense, dense + 0:
        for made in as_form(values, sparse=True), as_csr(values), as_csr(np.asfortranarray(values)):
            for part in "data", "indices", "indptr":
                assert_array_equal(getattr(made, part), getattr(sp.csr_array(dense), part))
