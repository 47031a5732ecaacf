"""The tune command."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from folders import DATA
from sklearn.model_selection import cross_val_score

from kernelsvm import dump_svmlight_file, load_model
from kernelsvm._base.folds import shuffled_folds

POINTS = np.random.default_rng(0).normal(size=(150, 2))
X, LABELS = POINTS * [1, 1000], POINTS[:, 0] * POINTS[:, 1] > 0


@pytest.fixture(autouse=True)
def files(run):
    dump_svmlight_file(X, LABELS.astype(int), "data", zero_based=False)


def figure(output):
    return float(re.search(r"= ([\d.]+)", output)[1])


def test_best_parameters_give_the_same_score_in_train(run):
    output = run("tune data --heat-map map.png")
    best = re.search("Best parameters: (.*)", output)[1]
    assert 100 * figure(output) == pytest.approx(figure(run(f"train data --scale -v 5 {best}")), abs=0.7)
    assert figure(output) > 0.9
    assert figure(run("predict data data.model out")) > 95
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")


def test_given_values(run):
    output = run("tune data best -log2c -1,3,2 -g 0.5 -v 3 --no-scale --scoring roc_auc")
    assert "Tried 3 candidates on 3 folds" in output
    assert "gamma 0.5\n" in Path("best").read_text()
    assert "Tried 10 candidates" in run("tune data -log2g 1,-1,-2")


def test_regression_on_a_table(run):
    y = 5000 * np.sin(POINTS[:, 0]) + X[:, 1]
    np.savetxt("table.csv", np.c_[X, y], delimiter=",", header="a,b,price", comments="")
    assert figure(run("tune table.csv best --label price -s epsilon-svr")) > 0.95
    assert load_model("best").feature_names_in_.tolist() == ["a", "b"]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_ridge_gets_the_score_that_its_parameters_earn(run, kernel):
    y = np.sin(POINTS[:, 0]) + POINTS[:, 1]
    dump_svmlight_file(POINTS, y, "real", zero_based=False)
    output = run(f"tune real best -s ridge -t {kernel} -v 3 --no-scale --heat-map curve.svg")
    model = load_model("best")
    assert f"-a {model.alpha}" in output and figure(output) > {"linear": 0.85, "rbf": 0.999}[kernel]
    scores = cross_val_score(model, POINTS, y, cv=shuffled_folds(y, 3, False, 0))
    assert figure(output) == pytest.approx(scores.mean(), abs=1e-5)
    assert "alpha" in Path("curve.svg").read_text()


@pytest.mark.parametrize("command", ["tune -v 2 -c 1 -g 1", "train --scale"])
@pytest.mark.parametrize("kernel", ["chi2", "intersection", "tanimoto", "cosine"])
def test_scaling_keeps_the_zero_of_kernels_that_count_on_it(run, command, kernel):
    counts = np.abs(X) + 1
    dump_svmlight_file(counts, LABELS.astype(int), "counts", zero_based=False)
    run(f"{command} -t {kernel} counts model")
    new = np.array([[0, 0.5], [2, 3000]])
    np.testing.assert_allclose(load_model("model").transform(new), new / counts.max(axis=0))


def test_sparse_data_stays_sparse(run):
    words = sp.random(150, 500, 0.02, random_state=0)
    dump_svmlight_file(words, LABELS.astype(int), "words", zero_based=False)
    run("tune words best -t linear")
    assert load_model("best").estimator_.support_vectors_.nnz <= words.nnz


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("-log2c 1,5,-1", 2, "from BEGIN to END"),
        ("-log2c 1,5,0", 2, "from BEGIN to END"),
        ("-log2c 1,5,1 -c 1", 2, "both fixed"),
        ("-s one-class", 2, "does not take"),
        ("-v 1", 2, "at least 2"),
        ("-v 200", 1, "as many rows"),
        ("--heat-map map.txt", 2, ".png"),
        ("--scoring best", 1, "balanced_accuracy"),
        ("data", 1, "also an input"),
    ],
)
def test_mistakes_write_nothing(run, options, status, message):
    assert message in run(f"tune data {options}", status=status)
    assert [path.name for path in Path().iterdir()] == ["data"]


@pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared/data")
def test_svmguide1_as_in_the_practical_guide(run):
    """Hsu, Chang and Lin reach 96.875% with easy.py, against 66.925% with the defaults."""
    run("tune", DATA / "svmguide1.gz", "best")
    assert figure(run("predict", DATA / "svmguide1.t.gz", "best", "out")) > 96.5
