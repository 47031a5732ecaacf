"""A user's subclass keeps what it adds, and is checked like its parent."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import blobs

from kernelsvm import SVC, SVR, KernelRidge, LinearSVC, OneClassSVM, Ridge, RidgeCV
from kernelsvm._base.estimator import OCCASIONAL
from kernelsvm.io._fields import _ABSENT
from kernelsvm.io._schema import SCHEMAS

X, Y = blobs(40, d=2)


@pytest.mark.parametrize("parent", [SVC, SVR, LinearSVC, OneClassSVM, Ridge, RidgeCV, KernelRidge])
def test_its_own_fitted_attributes_outlast_the_fit(parent):
    class Centred(parent):
        def fit(self, X, y):
            self.mean_ = X.mean(axis=0)
            return super().fit(X - self.mean_, y)

    assert_array_equal(Centred().fit(X, Y).fit(X + 1, Y).mean_, (X + 1).mean(axis=0))


def test_every_attribute_that_a_model_may_lack_goes_with_its_fit():
    fields = [field for schema in SCHEMAS.values() for field in schema.fields.items()]
    optional = {name for name, rule in fields if not name.startswith("_") and rule.allows(_ABSENT, {})}
    assert optional | {"n_features_in_"} == OCCASIONAL


def test_hidden_parameters_and_new_defaults_are_checked():
    class Hiding(SVC):
        def __init__(self, extra=2, **options):
            super().__init__(**options)
            self.extra = extra

    class Changing(SVC):
        def __init__(self, C=-1):
            super().__init__(C=C)

    for model in Hiding(C=-1), Hiding(kernel="x"), Changing():
        with pytest.raises(ValueError, match="parameter of"):
            model.fit(X, Y)
    assert_array_equal(Hiding(C=np.int8(3)).fit(X, Y).dual_coef_, SVC(C=3).fit(X, Y).dual_coef_)
