"""Input that could give a plausible but meaningless answer is refused, or draws a warning."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import blobs, wave
from sklearn.model_selection import LeaveOneOut

from kernelsvm import SVC, SVR, KernelRidge, KernelSearchCV, NuSVC, OneClassSVM, Ridge
from kernelsvm._base.scoring import FOR_LABELS
from kernelsvm._base.validation import check_precomputed

X, Y = blobs(24, d=2)
TARGET = wave(24)[1]


def test_r_squared_of_one_row_is_nan():
    model = Ridge().fit(X, TARGET)
    assert np.isnan(model.score(X[:1], TARGET[:1]))
    assert np.isnan(model.score(X, TARGET, sample_weight=np.arange(24) == 3))
    assert model.score(X[:2], [1, 1]) == 0


def test_r_squared_is_not_perfect_for_a_target_that_overflows():
    model, huge = Ridge().fit(X, TARGET), np.r_[1e200, -TARGET[1:]]
    assert model.score(X, huge, sample_weight=np.arange(24) > 0) == pytest.approx(model.score(X[1:], huge[1:]))
    with np.errstate(all="ignore"):
        assert np.isnan(model.score(X, huge))


def test_a_search_complains_of_undefined_scores():
    def search(**options):
        return KernelSearchCV(SVR(), {"C": [0.01, 10]}, **options)

    with pytest.raises(ValueError, match="undefined on a fold that tests one row"):
        search(cv=LeaveOneOut()).fit(X, TARGET)
    with pytest.raises(ValueError, match="No candidate"):
        search(scoring=lambda model, X, y: -np.inf).fit(X, TARGET)
    with pytest.warns(UserWarning, match="choice is arbitrary"):
        search(cv=12).fit(X, np.repeat(TARGET[:12], 2))
    with pytest.warns(UserWarning, match="NaN for 5 of 10 fits"):
        assert search(scoring=lambda model, X, y: np.nan if model.C < 1 else 0.5).fit(X, TARGET).best_index_ == 1


@pytest.mark.parametrize("text", [Y.astype(str), Y.astype(str).astype(object), Y.astype(bytes)])
def test_numbers_are_not_scored_against_text(text):
    for fitted, scored in (Y, text), (text, Y), (text, Y > 0):
        with pytest.raises(ValueError, match="the model's labels are"):
            SVC().fit(X, fitted).score(X, scored)
    for metric in FOR_LABELS.values():
        if metric.response == "predict":
            with pytest.raises(ValueError, match="the model's labels are"):
                metric.measure(text, Y, None)


def test_numbers_of_any_type_are_scored_alike():
    model = SVC().fit(X, Y)
    assert {model.score(X, Y.astype(kind)) for kind in (bool, float, object)} == {np.mean(model.predict(X) == Y)}


@pytest.mark.parametrize("kind", [float, np.float32, Fraction, Decimal])
def test_fractions_held_as_objects_are_not_classes(kind):
    with pytest.raises(ValueError, match="continuous"):
        NuSVC().fit(X, np.array([kind(value) for value in TARGET.tolist()], dtype=object))
    assert SVC().fit(X, np.array([kind(value) for value in Y.tolist()], dtype=object)).classes_.tolist() == [0, 1]


@pytest.mark.parametrize(
    "labels", [["a", np.nan] * 12, [1, "1"] * 12, np.array([1, np.inf] * 12, object), np.ma.masked_equal(Y, 1)]
)
def test_missing_and_mixed_labels_are_not_classes(labels):
    with pytest.raises(ValueError, match=r"label type|masked"):
        SVC().fit(X, labels)


@pytest.mark.parametrize("maker", ["pandas.DataFrame", "polars.DataFrame", "pyarrow.table", "pyarrow.record_batch"])
@pytest.mark.parametrize("estimator", [SVC, Ridge])
def test_columns_are_known_by_name(estimator, maker):
    library, name = maker.split(".")
    frame = getattr(pytest.importorskip(library), name)
    model = estimator().fit(frame({"u": X[:, 0], "column_names": X[:, 1]}), Y)
    assert model.feature_names_in_.tolist() == ["u", "column_names"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame({"column_names": X[:, 1], "u": X[:, 0]}))
    with pytest.raises(ValueError, match="unseen at fit time:\n- w"):
        model.predict(frame({"u": X[:, 0], "w": X[:, 1]}))


def test_names_that_are_partly_numbers_count():
    frame = pd.DataFrame(X, columns=["age", 2024])
    with pytest.raises(ValueError, match="same order"):
        SVC().fit(frame, Y).predict(frame[[2024, "age"]])


@pytest.mark.parametrize("estimator", [SVC, SVR, OneClassSVM, KernelRidge])
def test_an_asymmetric_kernel_is_refused(estimator):
    with pytest.raises(ValueError, match="symmetric"):
        estimator(kernel="precomputed").fit((X @ X.T)[::-1], Y)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from([2, 7, 64, 65, 300]), st.sampled_from([np.float32, np.float64]), st.booleans(), st.data())
def test_every_entry_of_a_kernel_is_checked(n, dtype, has_diagonal, data):
    i, j = data.draw(st.lists(st.integers(0, n - 1), min_size=2, max_size=2, unique=True))
    K = np.full((n, n), -1000, dtype)
    np.fill_diagonal(K, 1000 * has_diagonal)
    K[i, j] += 0.009
    check_precomputed(K, "precomputed", 2)
    K[i, j] += 0.002
    with pytest.raises(ValueError, match="symmetric"):
        check_precomputed(K, "precomputed", 2)
    for place in (i, j), (i, i):
        spoiled = np.ones((n, n), dtype)
        spoiled[place] = spoiled[place[::-1]] = np.inf
        with pytest.raises(ValueError, match="infinity"):
            check_precomputed(spoiled, "precomputed", 2)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "matern52", "chi2"])
def test_a_gamma_that_overflows_in_the_kernel_is_refused_though_the_features_make_up_for_it(kernel):
    with pytest.raises(ValueError, match="overflows with gamma"):
        SVC(kernel=kernel, gamma=1.5e308).fit([[1e-160], [2e-160]], [0, 1])


@pytest.mark.parametrize("estimator", [SVC, Ridge])
def test_a_batch_of_equally_long_lists_is_still_lists(estimator):
    def shared(A, B):
        return np.array([[len(a) + len(b) - len(set(a + b)) for b in B] for a in A], float)

    lists = [[1, 2], [3, 4], [1, 2, 5], [3]]
    model = estimator(kernel=shared).fit(lists, [0, 1, 0, 1])
    assert model.predict(lists[:2]) == pytest.approx(model.predict(lists)[:2])


def test_a_list_is_numbers_if_the_fit_took_numbers():
    model = SVC(kernel=lambda A, B: np.exp(-(np.subtract.outer(A.ravel(), B.ravel()) ** 2))).fit(X[:, 0], Y)
    assert (model.predict(X[:, :1].tolist()) == model.predict(X[:, 0])).all()


def test_a_callable_gets_the_dates_of_a_polars_frame():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"day": np.arange(24).astype("M8[D]"), "x": X[:, 0]})

    def same_month(A, B):
        return 1.0 * (A["day"].dt.day().to_numpy()[:, None] // 12 == B["day"].dt.day().to_numpy() // 12)

    assert SVC(kernel=same_month).fit(frame, np.arange(24) < 11).score(frame, np.arange(24) < 11) == 1


@pytest.mark.parametrize("estimator", [SVC, Ridge])
def test_rows_are_checked_for_the_kernel_that_was_fitted(estimator):
    model = estimator(kernel="rbf").fit(X, Y)
    before = model.predict(X.round())
    model.set_params(kernel=lambda A, B: A @ B.T)
    assert (model.predict(X.round().astype(int)) == before).all()
    with pytest.raises(ValueError, match="NaN"):
        model.predict(X * np.nan)


@pytest.mark.parametrize("unit", ["D", "us", "ns"])
def test_dates_are_the_same_labels_in_any_type_or_unit(unit):
    days = Y.astype("M8[D]")
    model = SVC(class_weight={np.datetime64(0, "D"): 5}).fit(X, days.astype(f"M8[{unit}]"))
    plain = SVC(class_weight={0: 5}).fit(X, Y)
    assert model.class_weight_.tolist() == plain.class_weight_.tolist()
    for labels in days, days.astype("M8[ns]"), days.astype(object), pd.Series(days).astype(object):
        assert model.score(X, labels) == plain.score(X, Y)
        assert model.slack(X, labels) == pytest.approx(plain.slack(X, Y))


def test_dates_that_are_objects_keep_their_zones_and_nanoseconds():
    for labels in pd.Series(pd.to_datetime(Y, unit="D", utc=True)), np.array([pd.Timestamp(int(k)) for k in Y], object):
        assert SVC(C=0.1).fit(X, labels).score(X, labels[::-1]) == SVC(C=0.1).fit(X, Y).score(X, Y[::-1])


def test_labels_that_would_merge_or_split_do_not():
    huge = [[2**63 + 5, 2**63 + 6, -1][k % 3] for k in range(24)]
    assert SVC().fit(X, huge).classes_.tolist() == sorted(set(huge))
    with pytest.raises(ValueError, match="unsortable"):
        SVC().fit(X, pd.Series([frozenset("ab"[label]) for label in Y]))


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="NumPy 2 brought these strings")
def test_a_missing_string_is_no_label():
    with pytest.raises(ValueError, match="missing values"):
        SVC().fit(X, np.array(["a", "b", np.nan] * 8, np.dtypes.StringDType(na_object=np.nan)))
