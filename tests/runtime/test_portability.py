"""What differs between systems and between Pythons. These tests run on every platform."""

import functools
import multiprocessing
import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import model_zoo
import numpy as np
import psutil
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from sklearn.base import clone

import kernelsvm as K
from kernelsvm._runtime.memory import available_bytes
from kernelsvm.io._atomic import atomic_write

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


def run(code, **env):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(command, env=os.environ | env, input="", capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.mark.skipif(sys.platform == "linux", reason="Linux has tests of its own, with control groups")
def test_free_memory_comes_from_the_system():
    memory = psutil.virtual_memory()
    want = memory.available if sys.platform == "win32" else memory.total / 2
    assert available_bytes() == pytest.approx(want, rel=0.2)


def arange_in_32_bits(*limits, dtype=None, wide=np.arange, **options):
    """NumPy 1 counts so on Windows."""
    values = wide(*limits, dtype=dtype, **options)
    return values.astype(np.int32) if dtype is None and values.dtype == np.int64 else values


@pytest.mark.parametrize("name", [name for name in model_zoo.MAKERS if not name.startswith("SVR-")] + ["SVR-centres"])
def test_numpy_may_count_in_32_bits(name, monkeypatch):
    queries = model_zoo.queries(name)
    want = model_zoo.fitted(name).predict(queries)
    monkeypatch.setattr(np, "arange", arange_in_32_bits)
    assert_array_equal(model_zoo.MAKERS[name]().predict(queries), want)


@pytest.mark.parametrize("model", [K.SVC(gamma=50), K.SVC(kernel="linear"), K.KernelRidge(kernel="rbf", gamma=50)])
def test_numpy_may_count_in_32_bits_on_many_rows(model, monkeypatch):
    X, y = blobs(5000, d=2)
    want = clone(model).fit(X, y).predict(X)
    monkeypatch.setattr(np, "arange", arange_in_32_bits)
    assert_array_equal(clone(model).fit(X, y).predict(X), want)


def test_scipy_may_drop_its_matrix_classes(tmp_path):
    code = f"""
        import numpy as np, scipy.linalg, scipy.optimize, scipy.sparse as sp, scipy.sparse.linalg, sklearn.svm
        for name in [name for name in vars(sp) if name.endswith("matrix") or name.startswith("isspmatrix")]:
            delattr(sp, name)
        import os, kernelsvm as K
        os.chdir({str(tmp_path)!r})
        K.dump_svmlight_file(np.eye(6), [0, 1, 2] * 2, "data")
        X, y = K.load_svmlight_file("data")
        for estimator in K.SVC(C=100), K.LinearSVC(), K.RidgeClassifier(kernel="rbf"):
            K.save_model(estimator.fit(X, y), "model")
            print(type(X).__name__, K.load_model("model").score(X, y))
    """
    assert run(code).splitlines() == ["csr_array 1.0"] * 3


def test_a_spawned_process_fits_and_predicts():
    X, y = blobs(600, n_classes=3)
    model = K.SVC(n_jobs=2).fit(X, y)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_array_equal(pool.submit(clone(model).fit, X, y).result().dual_coef_, model.dual_coef_)
        assert_array_equal(pool.submit(model.decision_function, X).result(), model.decision_function(X))


def test_ctrl_c_that_arrives_on_another_thread_stops_a_fit():
    """Windows always delivers it so. Each of these fits would take hours."""
    code = """
        import signal, threading, numpy as np, kernelsvm
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng = np.random.default_rng(0)
        X, model = rng.random((400_000, 8)), kernelsvm.SVC(C=1e6, gamma=10, cache_size=50, n_jobs=2)
        model.fit(X[:9], [0, 1, 2] * 3)
        for y in rng.integers(2, size=len(X)), rng.integers(4, size=len(X)):
            timer = threading.Timer(1, signal.raise_signal, [signal.SIGINT])
            try:
                timer.start()
                model.fit(X, y)
            except KeyboardInterrupt:
                timer.join()
                print(threading.active_count())
    """
    assert run(code).split() == ["1", "1"]


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python")
def test_no_compiled_module_turns_the_gil_on():
    code = """
        import importlib, pathlib, sys, sysconfig, kernelsvm
        root, suffix = pathlib.Path(kernelsvm.__file__).parents[1], sysconfig.get_config_var("EXT_SUFFIX")
        paths = [path.relative_to(root) for path in root.glob(f"kernelsvm/**/*{suffix}")]
        modules = [importlib.import_module(".".join(path.parts).removesuffix(suffix)) for path in paths]
        print(len(modules) > 30, sys._is_gil_enabled())
    """
    assert run(code) == "True False"


def all_at_once(work, n_threads=4):
    barrier = threading.Barrier(n_threads)
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(lambda _: (barrier.wait(), work())[1], range(n_threads)))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "estimator",
    [
        K.SVC(probability=True, random_state=0),
        K.NuSVR(),
        K.LinearSVC(),
        K.SVC(n_centers=40, random_state=0),
        K.Ridge(kernel="rbf"),
    ],
    ids=repr,
)
def test_concurrent_fits_and_predictions(estimator, form):
    X, y = blobs(400, n_classes=3)
    X = form(X)
    want = clone(estimator).fit(X, y).predict(X)
    # Each model is new, so the threads also race to make what it keeps for predicting.
    for model in all_at_once(lambda: clone(estimator).fit(X, y)):
        for got in all_at_once(functools.partial(model.predict, X)):
            assert_allclose(got, want, rtol=0, atol=1e-9)


def test_threads_share_a_predictor():
    X, y = blobs(400, n_classes=3)
    model = K.SVC().fit(X, y)
    predictor = K.Predictor(model)
    assert all_at_once(lambda: [predictor.predict_one(x) for x in X]) == [model.predict(X).tolist()] * 4


def test_paths_may_have_spaces_and_any_letters(tmp_path):
    folder = tmp_path / "mes données 模型"
    folder.mkdir()
    X, y = blobs(50)
    for _ in range(2):
        K.dump_svmlight_file(X, y, folder / "π.gz")
        K.save_model(model := K.SVC().fit(*K.load_svmlight_file(str(folder / "π.gz"))), folder / "模型")
    assert_array_equal(K.load_model(folder / "模型").predict(X), model.predict(X))
    assert sorted(path.name for path in folder.iterdir()) == ["π.gz", "模型"]
    K.save_model(model, os.devnull)


@windows_only
@pytest.mark.parametrize("obstacle", ["open", "read-only"])
def test_a_file_that_windows_will_not_replace_is_left_whole(tmp_path, obstacle):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    with open(path, "rb") as reader:
        if obstacle == "read-only":
            reader.close()
            path.chmod(0o444)
            with suppress(PermissionError):
                shutil.copyfile(path, tmp_path / "probe")
                os.replace(tmp_path / "probe", path)
                pytest.skip("Wine replaces a read-only file, where Windows refuses")
            os.remove(tmp_path / "probe")
        with pytest.raises(PermissionError) as caught, atomic_write(path) as stream:
            stream.write(b"new")
    assert (caught.value.filename, path.read_bytes(), list(tmp_path.iterdir())) == (str(path), b"old", [path])


def test_the_command_line_writes_to_a_narrow_encoding(tmp_path):
    """Windows gives a redirected output its old code page."""
    (tmp_path / "data.csv").write_text("x,y\r\n" + "0,猫\r\n1,犬\r\n" * 5, "utf-8", newline="")
    code = f"""
        import os
        from kernelsvm._cli import main
        os.chdir({str(tmp_path)!r})
        assert main(["tune", "--label", "y", "data.csv", "\\u6a21\\u578b"]) == 0
        assert main(["predict", "data.csv", "\\u6a21\\u578b", "out"]) == 0
    """
    assert "\\u6a21\\u578b" in run(code, PYTHONIOENCODING="cp1252")
    assert (tmp_path / "out").read_bytes().decode().split() == ["猫", "犬"] * 5


def test_the_command_line_stops_quietly_when_its_pipe_closes(tmp_path):
    (tmp_path / "data").write_text("0 1:1\n1 1:2\n" * 100_000)
    command, pipe = [sys.executable, "-m", "kernelsvm", "scale", tmp_path / "data"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as child:
        assert child.stdout.readline().split() == [b"0", b"1:-1"]
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)
