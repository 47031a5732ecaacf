"""The examples that call a Predictor from compiled code. The one for numba is in the manual."""

import ctypes
import importlib
import shutil
import subprocess
import sys
import sysconfig

import model_zoo as zoo
import numpy as np
import pytest
from folders import ROOT

import kernelsvm as K

EXAMPLES = ROOT / "examples" / "embedding"
pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("c++"), reason="needs a Linux compiler")


def build(source, library):
    folders = f"-I{K.get_include()}", f"-I{sysconfig.get_paths()['include']}"
    subprocess.run(["c++", "-std=c++17", "-shared", "-fPIC", "-pthread", *folders, source, "-o", library], check=True)
    return library


def test_cpp_threads(tmp_path):
    predict_rows = ctypes.CDLL(build(EXAMPLES / "from_threads.cpp", tmp_path / "threads.so")).predict_rows
    predict_rows.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_int64] * 3 + [ctypes.c_void_p]
    model, rows = zoo.fitted("SVC"), zoo.queries("SVC", 20_000)
    predictor, labels, expected = K.Predictor(model), np.zeros(len(rows), np.int64), model.predict(rows)
    rows[-1] = np.nan
    pointers = predictor.address, predictor.context, rows.ctypes.data
    assert predict_rows(*pointers, *rows.shape, predictor.n_values, labels.ctypes.data) == 1
    np.testing.assert_array_equal(predictor.labels[labels[:-1]], expected[:-1])


def test_cython(tmp_path, monkeypatch):
    translate = [sys.executable, "-m", "cython", "-3", "--cplus", "-I", K.get_include(), "-o", tmp_path / "module.cpp"]
    subprocess.run([*translate, EXAMPLES / "from_cython.pyx"], check=True)
    build(tmp_path / "module.cpp", tmp_path / "from_cython.so")
    monkeypatch.syspath_prepend(tmp_path)
    predict_rows, model = importlib.import_module("from_cython").predict_rows, zoo.fitted("SVC")
    np.testing.assert_array_equal(predict_rows(K.Predictor(model), zoo.X), model.predict(zoo.X))
    with pytest.raises(ValueError, match="Row 0"):
        predict_rows(K.Predictor(model), zoo.X * np.nan)
