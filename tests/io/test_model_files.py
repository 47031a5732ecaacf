import copy
import datetime
import json
import pickle
import pickletools
import tracemalloc
import zlib
from decimal import Decimal
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from model_fixtures import FOLDER, PICKLES, fitted_models, models_with_callables, outputs, sample
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

import kernelsvm as K
from kernelsvm.io._container import read_container, write_container
from kernelsvm.io._scaled import ScaledModel
from kernelsvm.io._scaling import find_ranges, scale_features, scale_targets
from kernelsvm.io._schema import SCHEMAS

X, LABELS, TARGET = sample()
QUERIES = sample(150, seed=1)[0]
FROZEN = sorted([*FOLDER.glob("*.model"), *PICKLES.glob("*.pickle")])


def saved(model):
    K.save_model(model, file := BytesIO())
    return file.getvalue()


def assert_same(a, b):
    assert type(a) is type(b)
    if hasattr(a, "get_params"):
        assert_same(vars(a), vars(b))
    elif isinstance(a, dict):
        assert a.keys() == b.keys()
        for key in a:
            assert_same(a[key], b[key])
    elif sp.issparse(a):
        assert_same(a.toarray(), b.toarray())
    elif isinstance(a, np.ndarray):
        assert_array_equal(a, b, strict=True)
        assert_array_equal(np.ma.getmaskarray(a), np.ma.getmaskarray(b))
    else:
        assert a == b


def assert_round_trips(model, queries=QUERIES):
    loaded = K.load_model(BytesIO(saved(model)))
    assert_same(model, loaded)
    assert_same(outputs(model, queries), outputs(loaded, queries))


def test_every_estimator_has_a_schema_and_a_fixture():
    public = {name for name in K.__all__ if hasattr(getattr(K, name), "fit")}
    assert public <= set(SCHEMAS) == {path.stem.partition("-")[0] for path in FOLDER.glob("*.model")}
    assert set(SCHEMAS) <= {path.stem for path in PICKLES.glob("*.pickle")}


@pytest.mark.parametrize("path", FROZEN, ids=lambda path: path.name)
def test_frozen_models_keep_their_predictions(path):
    if path.suffix == ".pickle" and np.__version__ == "1.26.0":
        pytest.skip("NumPy reads the pickles of its version 2 from 1.26.1 on")
    model = K.load_model(path) if path.suffix == ".model" else pickle.loads(path.read_bytes())
    name, expected = path.stem.split("-")[0], json.loads(path.with_suffix(".json").read_text())
    found = outputs(model, expected.pop("X"))
    assert type(model).__name__ == name and found.keys() == expected.keys()
    for method, values in found.items():
        if values.dtype.kind == "f":
            assert_allclose(values, expected[method], rtol=1e-10, atol=1e-12)  # processors round differently
        else:
            assert values.tolist() == expected[method]


def test_pickles_name_no_module_that_may_move():
    for model in (fitted_models() | models_with_callables()).values():
        model.predict(QUERIES)
        named = {name for code, name, _ in pickletools.genops(pickle.dumps(model, protocol=3)) if code.name == "GLOBAL"}
        private = {name for name in named if name.startswith("kernelsvm.")}
        assert private <= {"kernelsvm.io._scaled ScaledModel", "kernelsvm.ridge._kernel_ridge PairByPair"}


def test_every_estimator_round_trips():
    for model in fitted_models().values():
        assert_round_trips(model)


@pytest.mark.parametrize("kind", [K.SVC, K.NuSVC, K.SVR, K.NuSVR, K.OneClassSVM, K.Ridge, K.KernelRidge, K.RidgeCV])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
def test_every_form_of_input_round_trips(kind, kernel):
    train, queries = (X @ X.T + np.eye(len(X)), QUERIES @ X.T) if kernel == "precomputed" else (X, QUERIES)
    for form in [np.array, np.float32] + [sp.csr_matrix, sp.csc_array] * (kernel != "precomputed"):
        model = kind(kernel=kernel, nu=0.9) if kind is K.NuSVC else kind(kernel=kernel)
        assert_round_trips(model.fit(form(train), LABELS), queries)


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["a b", "\N{SNOWMAN}", ""]),
        np.array(["x", "y\n", "z\0"], dtype=object),
        np.array([b"a", b"b", b"\xff"]),
        np.array([2**63, 1, 7], dtype=np.uint64),
        np.array([2**80, -1, 3], dtype=object),
        np.array([1, 2, 3], dtype=np.float16),
        np.array(["2020-01-01", "2021-01-01", "2019-05-05"], dtype="datetime64[D]"),
        np.array([datetime.date(2020, 1, day) for day in (1, 2, 3)]),
        np.array([Decimal("1.10"), Decimal(2), Decimal(3)]),
        np.fromiter([(1, "a"), (1, "b"), (2, "a")], dtype=object),
    ],
    ids=lambda classes: type(classes[0]).__name__,
)
def test_labels_and_their_weights_round_trip(classes):
    assert_round_trips(K.SVC(class_weight={classes.tolist()[0]: 2.0}).fit(X, classes[LABELS]))


def test_unusual_models_round_trip():
    frame = pd.DataFrame(X, columns=["a", "b c", "é"])
    assert_round_trips(K.SVC(C=np.inf, class_weight={np.int64(1): np.float32(2)}).fit(frame, LABELS), frame)
    assert_round_trips(K.SVR(epsilon=1e3).set_fit_request(sample_weight=True).fit(X, TARGET))  # no support vectors
    assert_round_trips(K.KernelRidge(kernel="cosine", alpha=np.array([1.0, 2.0])).fit(X, X[:, :2]))
    assert_round_trips(K.Ridge(kernel="rbf", n_centers=5, random_state=0).fit(X, TARGET[:, None]))
    assert_round_trips(K.RidgeClassifierCV(store_cv_results=True).fit(X, TARGET > 0))
    assert_round_trips(K.RidgeClassifier(kernel="rbf").fit(X, X[:, :2] > 0))
    assert_round_trips(K.Ridge(positive=True, solver="lbfgs").fit(X, TARGET))
    assert_round_trips(K.RidgeCV(alpha_per_target=True, store_cv_results=True).fit(X, X[:, :2] ** 2))
    grids = [{"kernel": ["linear"]}, {"gamma": [0.5, "scale"]}]
    assert_round_trips(K.KernelSearchCV(K.SVR(), grids, cv=2).fit(frame, TARGET), frame)


def test_a_scaled_model_takes_and_gives_raw_values():
    ranges = find_ranges(X, TARGET, y_limits=(0, 1))
    inner = K.Ridge(alpha=0).fit(scale_features(X, ranges), scale_targets(TARGET, ranges))
    loaded = K.load_model(BytesIO(saved(ScaledModel.of(inner, ranges))))
    assert_allclose(loaded.predict(QUERIES), K.Ridge(alpha=0).fit(X, TARGET).predict(QUERIES), atol=1e-9)


def test_a_live_object_that_only_steers_fitting_is_left_out_with_a_warning():
    model = K.RidgeCV(cv=KFold(3)).fit(X, TARGET)
    with pytest.warns(UserWarning, match="cv is not plain data"):
        loaded = K.load_model(BytesIO(saved(model)))
    assert loaded.cv is None
    assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_model_that_cannot_be_saved_leaves_the_old_file(tmp_path):
    class Mine(K.SVC):
        pass

    path = tmp_path / "model"
    path.write_text("old")
    for model, cause in [
        (K.SVC(), "not fitted"),
        (K.SVC(kernel=lambda A, B: A @ B.T).fit(X, LABELS), "kernel is a callable"),
        (Mine().fit(X, LABELS), "Mine is not one"),
        (K.SVC().fit(X, np.array([frozenset(), frozenset([1])])[LABELS % 2]), "no frozenset"),
        (KFold(), "takes a kernelsvm estimator"),
    ]:
        with pytest.raises(ValueError, match=cause):
            K.save_model(model, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_compressed_paths(tmp_path):
    model = K.SVC().fit(X, LABELS)
    K.save_model(model, tmp_path / "model.xz")
    assert (tmp_path / "model.xz").read_bytes().startswith(b"\xfd7zXZ")
    assert_same(K.load_model(tmp_path / "model.xz"), model)


def test_every_truncation_and_changed_byte_is_refused():
    content = (FOLDER / "Ridge.model").read_bytes()
    for at in range(len(content)):
        for damaged in content[:at], content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :]:
            with pytest.raises(ValueError, match=r"checksum|not a kernelsvm model|upgrade"):
                K.load_model(BytesIO(damaged))


def sealed(header):
    content = b"kernelsvm model 1\n" + header.encode() + b"\n"
    return BytesIO(content + zlib.crc32(content).to_bytes(4, "little"))


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (BytesIO(b"kernelsvm model 2\nanything"), "version 2.*upgrade"),
        (BytesIO(b"svm_type c_svc\n"), "load_libsvm_model"),
        (sealed('{"arrays": [{"dtype": "<f8", "shape": [1000000000]}], "model": 0}'), "8,000,000,000 bytes"),
        (sealed('{"arrays": [{"dtype": "|O", "shape": [0]}], "model": 0}'), "cannot hold"),
        (sealed('{"arrays": [], "model": {"objects": [[1000000000], []]}}'), "size 0"),
        (sealed('{"arrays": [], "model": 0}'), "no fitted estimator"),
        (sealed("[" * 100_000), "malformed"),
    ],
)
def test_a_false_header_is_refused_and_allocates_nothing(file, cause):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=cause):
            K.load_model(file)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def opened(name):
    return read_container(BytesIO((FOLDER / f"{name}.model").read_bytes()))


def reloaded(tree, arrays):
    write_container(file := BytesIO(), tree, arrays)
    return K.load_model(BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    ("name", "attribute", "change", "cause"),
    [
        ("SVC", "n_support_", lambda a: a + 1, "add up"),
        ("SVC", "support_", lambda a: a + 24, "points past"),
        ("SVC", "support_vectors_", lambda a: a[:, 1:], "support_vectors_ must be"),
        ("SVC", "dual_coef_", lambda a: a * np.nan, "dual_coef_ must be finite"),
        ("SVC", "dual_coef_", lambda a: a[1:], "number of classes"),
        ("SVC", "classes_", lambda a: a[::-1], "sorted"),
        ("SVR", "intercept_", np.float32, "intercept_ must be"),
        ("KernelRidge", "X_fit_", lambda a: a[1:], "X_fit_ must be"),
        ("RidgeClassifierCV", "classes_", lambda a: a[1:], "number of classes"),
        ("Ridge", "coef_", lambda a: a[0], "differ in their targets"),
        ("ScaledModel", "columns_", lambda a: a + 1, "points past"),
    ],
)
def test_an_inconsistent_model_is_refused(name, attribute, change, cause):
    tree, arrays = opened(name)
    number = dict(tree["estimator"]["fitted"]["dict"])[attribute]["array"]
    arrays[number] = change(arrays[number])
    with pytest.raises(ValueError, match=cause):
        reloaded(tree, arrays)


def test_a_missing_parameter_takes_its_default_and_an_unknown_name_is_refused():
    tree, arrays = opened("SVR")
    tree["estimator"]["parameters"]["dict"].clear()
    assert reloaded(tree, arrays).get_params() == K.SVR().get_params()
    for part in "fitted", "parameters":
        tree["estimator"][part]["dict"].append(["novelty", 1])
        with pytest.raises(ValueError, match=r"novelty.*later release"):
            reloaded(tree, arrays)


def places(node):
    """Yield (container, key) for everything in a JSON value."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


ODD_VALUES = [None, True, -1, 0, 1, 2, 2**31 - 1, 10**400, 0.5, 1e308, "", "linear", "precomputed", "SVR", [], {}]
ODD_VALUES += [{"float": "nan"}, {"Decimal": "x"}, {"array": 0}, {"tuple": []}, {"dict": []}]
ARRAY_CHANGES = [
    *(np.transpose, np.ravel, np.zeros_like, np.flip, np.atleast_2d),
    *(lambda a: np.atleast_1d(a)[1:], lambda a: np.atleast_1d(a)[..., :0], lambda a: np.full(a.shape, 2**31 - 1)),
    *(lambda a: np.full(a.shape, -1, np.int32), lambda a: np.full(a.shape, 1e300), lambda a: np.full(a.shape, "x")),
]


@settings(derandomize=True, deadline=None, max_examples=600, database=None)
@given(st.sampled_from(list(SCHEMAS)), st.randoms(use_true_random=True))
def test_an_edited_file_is_refused_or_usable(name, random):
    tree, arrays = opened(name)
    if random.random() < 0.4:
        number = random.randrange(len(arrays))
        arrays[number] = random.choice(ARRAY_CHANGES)(arrays[number])
    else:
        container, key = random.choice(list(places(tree)))
        container[key] = copy.deepcopy(random.choice(ODD_VALUES))
        if random.random() < 0.2:
            del container[key]
    try:
        with np.errstate(over="ignore"):
            predicted = reloaded(tree, arrays).predict(QUERIES)
    except ValueError as error:
        assert str(error).startswith("<stream>: ") or any(
            word in str(error) for word in ("overflow", "finite", "refit")
        )
    else:
        assert len(predicted) == len(QUERIES)
        assert predicted.dtype.kind != "f" or np.isfinite(predicted).all()
