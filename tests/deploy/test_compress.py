"""compress, judged on new rows that it never saw."""

import pickle

import model_zoo as zoo
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from model_zoo import saved_and_loaded
from sklearn.metrics import r2_score

import kernelsvm as K
from kernelsvm._cli import main
from kernelsvm._deploy.greedy import Selection, choose_jointly


def noisy(n, seed, n_classes=2, noise=0.5):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n, 3))
    target = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + generator.normal(0, noise, n)
    return X, np.digitize(target, np.linspace(-1.5, 1.5, n_classes + 1)[1:-1]), target


def agreement(small, model, rows):
    found, expected = small.predict(rows), model.predict(rows)
    is_regressor = not hasattr(model, "decision_function")
    return r2_score(expected, found) if is_regressor else np.mean(found == expected)


NEW = noisy(10_000, seed=1)[0]


@pytest.mark.parametrize(
    ("estimator", "n_classes"),
    [(K.SVC(), 2), (K.SVC(), 4), (K.SVR(), 0), (K.OneClassSVM(nu=0.3), 2), (K.KernelRidge(kernel="rbf"), 0)],
    ids=str,
)
def test_shrinks_and_keeps_its_agreement(estimator, n_classes):
    X, classes, target = noisy(2000, 0, n_classes)
    model = estimator.fit(X, classes if n_classes else target)
    before = pickle.dumps(model)
    small = K.compress(model, X, agreement=0.98)
    report = small.compression_report_
    assert type(small) is type(model) and pickle.dumps(model) == before
    assert report["n_centers"] * 5 < report["original_n_centers"]
    assert report["agreement"] >= 0.98 and report["held_out_rows"] == 1000
    assert agreement(small, model, NEW) > 0.973
    if hasattr(model, "support_"):
        np.testing.assert_array_equal(small.support_vectors_, X[small.support_])
        assert agreement(saved_and_loaded(small, K.dump_libsvm_model, K.load_libsvm_model), small, NEW) > 1 - 1e-12
        assert agreement(K.to_sklearn(small), small, NEW[:500]) > 1 - 1e-12
    assert not hasattr(small.fit(X[:50], classes[:50] if n_classes else target[:50]), "compression_report_")


def test_training_rows_on_the_margin_do_not_flatter_it():
    generator = np.random.default_rng(0)
    X, new = generator.normal(size=(1500, 10)), generator.normal(size=(10_000, 10))
    model = K.SVC(C=1e4, gamma=0.15).fit(X, X[:, 0] * X[:, 1] + X[:, 2] > 0)
    assert agreement(K.compress(model, X, agreement=0.97), model, new) > 0.965


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_centres_that_are_kept_do_not_vouch_for_themselves(n_classes, form):
    X, new = np.split(np.random.default_rng(0).normal(size=(6000, 8)), [1000])
    model = K.SVC(gamma=1, C=0.5).fit(X, X[:, :n_classes].argmax(axis=1))
    assert agreement(K.compress(model, form(X), agreement=0.95), model, new) > 0.94


@pytest.mark.parametrize(("n_features", "nu", "gamma"), [(10, 0.05, 0.3), (4, 0.002, "scale")])
def test_training_rows_on_a_detectors_boundary_do_not_pass_for_inliers(n_features, nu, gamma):
    X, more, new = np.split(np.random.default_rng(0).normal(size=(16_000, n_features)), [2000, 6000])
    model = K.OneClassSVM(nu=nu, gamma=gamma).fit(X)
    with pytest.warns(UserWarning, match="not trained on"):
        assert agreement(K.compress(model, X), model, new) == 1
    assert agreement(K.compress(model, more), model, new) > 0.992
    smallest = K.compress(model, X, n_centers=1)
    assert smallest.compression_report_["agreement"] == pytest.approx(agreement(smallest, model, new), abs=0.02)


@pytest.mark.parametrize("name", zoo.MAKERS)
def test_every_kind_of_model(name):
    model, rows = zoo.fitted(name), zoo.queries(name, 400)
    small = saved_and_loaded(K.compress(model, rows, n_centers=18))
    report, held_out = small.compression_report_, np.random.default_rng(0).permutation(400)[:200]
    assert report["n_centers"] <= min(18, report["original_n_centers"])
    assert 0.2 < report["agreement"] <= agreement(small, model, rows[held_out]) + 1e-9
    assert report["agreement"] > agreement(small, model, rows[held_out]) - 0.02


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_linear_model_keeps_just_its_weights(n_classes):
    X, y, _ = noisy(300, 0, n_classes)
    model = K.SVC(kernel="linear", decision_function_shape="ovo").fit(X, y)
    small = K.compress(model, X)
    assert len(small.support_vectors_) == n_classes * (n_classes - 1) // 2
    np.testing.assert_allclose(small.coef_, model.coef_)
    np.testing.assert_allclose(small.decision_function(NEW), model.decision_function(NEW), atol=1e-12)
    assert agreement(saved_and_loaded(small, K.dump_libsvm_model, K.load_libsvm_model), model, NEW) == 1


def test_ties_in_libsvms_order_do_not_count_as_disagreement():
    X = noisy(600, 0)[0]
    model = K.SVC(kernel="poly", degree=2).fit(X, np.arange(600) % 4)
    model.label_order_ = np.array([3, 2, 1, 0])
    assert K.compress(model, NEW[:2000], n_centers=100).compression_report_["agreement"] > 0.999


def test_returns_a_copy_when_nothing_smaller_will_do():
    model = K.SVR(gamma=1e3, epsilon=0).fit(zoo.X, zoo.TARGET)
    same = K.compress(model, zoo.X, agreement=1)
    assert same is not model and same.compression_report_["n_centers"] == len(model.support_)
    np.testing.assert_array_equal(same.predict(zoo.X), model.predict(zoo.X))
    with pytest.warns(UserWarning, match="400 rows"):
        assert K.compress(zoo.fitted("SVC"), zoo.X).compression_report_["agreement"] == 1


def test_each_step_is_the_best_least_squares_step():
    generator = np.random.default_rng(0)
    A, y = generator.normal(size=(40, 12)), generator.normal(size=(40, 2))
    selection, chosen = Selection(np.arange(12), A.T @ A, A.T @ y), []
    for best in choose_jointly([selection], 12):
        errors = {j: np.linalg.lstsq(A[:, [*chosen, j]], y, None)[1].sum() for j in range(12) if j not in chosen}
        assert best == min(errors, key=errors.get)
        chosen.append(best)
        np.testing.assert_allclose(selection.weights()[chosen], np.linalg.lstsq(A[:, chosen], y, None)[0])
    assert len(chosen) == 12


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (zoo.X, {"agreement": 99.5}, "agreement must"),
        (zoo.X, {"n_centers": 0}, "n_centers must"),
        (zoo.X[:, :3], {}, "3 features"),
        (zoo.X[:1], {}, "many rows"),
        (zoo.X * np.nan, {}, "NaN"),
    ],
)
def test_bad_input(rows, options, message):
    with pytest.raises(ValueError, match=message):
        K.compress(zoo.fitted("SVC"), rows, **options)


@pytest.mark.parametrize("is_table", [False, True])
def test_command(is_table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y, _ = noisy(1500, 0)
    K.dump_svmlight_file(X, y, "data", zero_based=False)
    pd.DataFrame(X, columns=list("abc")).assign(y=np.array(["no", "yes"])[y]).to_csv("data.csv", index=False)
    data = ["--label", "y", "data.csv"] if is_table else ["data"]
    assert main(["train", "-q", *["--scale"] * is_table, *data, "large"]) == 0
    assert main(["compress", "--agreement", "0.98", *data, "large", "small"]) == 0
    assert "on 750 held-out rows" in capsys.readouterr().out
    large, small = ((tmp_path / name).read_bytes() for name in ("large", "small"))
    assert len(small) * 4 < len(large) and small[:8] == large[:8]
    for name in "large", "small":
        assert main(["predict", "-q", *data, name, f"{name}.txt"]) == 0
    assert np.mean(np.loadtxt("large.txt", str) == np.loadtxt("small.txt", str)) > 0.97
