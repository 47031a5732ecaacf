"""Threads, instruction sets, signals, fork and memory."""

import io
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from folders import ROOT
from numpy.testing import assert_array_equal
from reference import blobs, wave

from kernelsvm import SVC, SVR, NuSVC
from kernelsvm._runtime.core import TIER, available_tiers

pytestmark = pytest.mark.usefixtures("full_solver")
HELPERS = ROOT / "tests" / "helpers"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
plain_allocator = pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan replaces the allocator")


def command(code):
    return [sys.executable, "-c", "import numpy as np, kernelsvm\n" + textwrap.dedent(code)]


def run(code, **env):
    done = subprocess.run(command(code), env=os.environ | env, cwd=HELPERS, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("tier", [tier for tier in available_tiers() if tier != TIER])
def test_other_tiers(tier):
    code = f"""
        import pytest
        assert kernelsvm.SVC().fit([[0], [1]], [0, 1]).fit_report_["tier"] == {tier!r}
        files = ["../kernels", "../svm/test_optimality.py", "../linalg", "-k"]
        files += ["kernel_matrix or votes or within_tol or unscaled or row_products"]
        raise SystemExit(pytest.main(["-q", "-p", "no:cacheprovider", *files]))
    """
    assert "passed" in run(code, KERNELSVM_SIMD=tier)


def test_unknown_tier_is_refused():
    done = subprocess.run(
        command("kernelsvm.SVC"), env=os.environ | {"KERNELSVM_SIMD": "mmx"}, capture_output=True, text=True
    )
    assert "KERNELSVM_SIMD is 'mmx', but this CPU runs only" in done.stderr


def test_optional_packages_are_never_imported():
    code = """
        import sys
        kernelsvm.SVC(probability=True).fit(np.eye(9), [0, 1, 2] * 3).predict_proba(np.eye(9))
        print([name for name in ("sklearn", "pandas", "matplotlib", "dask") if name in sys.modules])
    """
    assert run(code) == "[]"


@pytest.mark.parametrize(
    ("use", "unused"),
    [
        ("kernelsvm.SVC(), kernelsvm.SVR(), kernelsvm.Ridge()", ("_smo", "_kernels.matrix", "_primal")),
        ("from kernelsvm import *", ("_smo", "_primal.solve", "ridge._dual", "ridge._primal")),
        ("kernelsvm.SVC().fit(np.eye(2), [0, 1]).predict(np.eye(2))", ("_primal", "ridge")),
        ("kernelsvm.Ridge().fit(np.eye(3)[:, :2], [0, 1, 2])", ("_smo", "_primal", "svm")),
    ],
)
def test_a_solver_is_imported_only_when_it_is_used(use, unused):
    assert run(f"import sys; {use}; print([m for m in {unused} if 'kernelsvm.' + m in sys.modules])") == "[]"


def sparse_problem():
    X, y = blobs(2000, d=500, spread=5)
    return sp.csr_array(X * (np.abs(X) > 10)), y


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (SVC(C=100), blobs(5000, spread=2)),
        (SVC(probability=True, random_state=0), blobs(2500, d=40, n_classes=6, spread=4)),
        (SVC(cache_size=2), blobs(2500, d=200, n_classes=4, spread=8)),
        (SVC(kernel="linear", C=1e3), blobs(4000, d=70, spread=8)),
        (NuSVC(), sparse_problem()),
        (SVR(), wave(3000)),
    ],
)
def test_results_do_not_depend_on_the_threads(model, data):
    X, y = data
    results = []
    for n_jobs in (1, 2, 5):
        model.set_params(n_jobs=n_jobs).fit(X, y)
        assert model.fit_report_["threads"] == n_jobs
        outputs = [
            getattr(model, name)(X)
            for name in ("predict", "decision_function", "predict_proba")
            if hasattr(model, name)
        ]
        results.append([part.tobytes() for part in (model.support_, model.intercept_, *outputs)])
    assert results[0] == results[1] == results[2]


@linux_only
def test_default_threads_respect_affinity_and_openmp():
    code = "print(kernelsvm.SVC().fit([[0], [1]], [0, 1]).fit_report_['threads'])"
    assert run(code, OMP_NUM_THREADS="") == str(len(os.sched_getaffinity(0)))
    assert run(code, OMP_NUM_THREADS="1") == "1"
    assert run("import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); " + code) == "1"


@linux_only
def test_a_small_job_wakes_only_the_workers_that_it_can_use():
    code = """
        import glob, time
        def naps():
            time.sleep(0.5)
            paths = set(glob.glob("/proc/self/task/*/status")) - before
            return {path: open(path).read().partition("\\nvoluntary_ctxt_switches:")[2].split()[0] for path in paths}
        X = np.random.default_rng(0).random((20_000, 20))
        model = kernelsvm.OneClassSVM(nu=1, n_jobs=1).fit(X[:4000]).set_params(n_jobs=64)
        before = set(glob.glob("/proc/self/task/*/status"))
        model.decision_function(X)
        first = naps()
        model.decision_function(X[:192])
        print(len(first), len(naps().items() - first.items()))
    """
    n_workers, n_woken = map(int, run(code).split())
    assert n_workers == 63 and n_woken <= 2  # 192 rows are three panels, and the caller takes one


def test_many_python_threads_fit_and_share_a_model():
    X, y = blobs(1500, n_classes=3)
    want, shared = SVC().fit(X, y).decision_function(X), SVC().fit(X, y)
    with ThreadPoolExecutor(6) as pool:
        for got in pool.map(lambda k: (shared if k % 2 else SVC().fit(X, y)).decision_function(X), range(24)):
            assert_array_equal(got, want)


@linux_only
def test_fork_after_a_fit():
    code = """
        import multiprocessing
        from reference import blobs
        def fit():
            return kernelsvm.SVC(n_jobs=2).fit(*blobs(3000)).intercept_
        want = fit()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(fit).get(60) == want)
    """
    assert run(code) == "[ True]"


@linux_only
@pytest.mark.parametrize("model", ["Ridge(kernel='rbf')", "SVR(n_centers=5)"])
def test_a_fork_waits_for_another_threads_late_imports(model):
    code = f"""
        import os, signal, sys, threading, time
        arrived, slow = threading.Semaphore(0), ("kernelsvm.ridge._ridge", "kernelsvm._kernels.matrix", "scipy.linalg")
        class Dawdler:
            def find_spec(self, name, *_):
                if name in slow and threading.current_thread() is other:
                    arrived.release()
                    time.sleep(0.2)
        def fit():
            kernelsvm.{model}.fit(np.eye(9), np.arange(9))
        other = threading.Thread(target=fit)
        sys.meta_path.insert(0, Dawdler())
        other.start()
        while other.is_alive():
            if arrived.acquire(timeout=0.01):
                if not (child := os.fork()):
                    signal.alarm(30)
                    fit()
                    os._exit(0)
                print(os.waitpid(child, 0)[1])
    """
    assert set(run(code).split()) == {"0"}


def test_a_fit_works_after_ctrl_c_in_the_middle_of_its_imports():
    code = """
        import sys
        class Interrupter:
            def find_spec(self, name, *_):
                if name.startswith("scipy.linalg.") and hasattr(sys.modules["scipy.linalg"], "lapack"):
                    sys.meta_path.remove(self)
                    raise KeyboardInterrupt
        sys.meta_path.insert(0, Interrupter())
        for _ in range(2):
            try:
                print(kernelsvm.Ridge(kernel="rbf", n_centers=5).fit(np.eye(9), np.arange(9)).n_features_in_)
            except KeyboardInterrupt:
                print("interrupted")
    """
    assert run(code).split() == ["interrupted", "9"]


@pytest.mark.parametrize("n_started", [0, 1])
def test_threads_that_cannot_start_leave_their_work_to_the_others(monkeypatch, n_started):
    X, y = blobs(2500, d=40, n_classes=6, spread=4)
    want, start, asked = SVC(n_jobs=1).fit(X, y), threading.Thread.start, []

    def start_or_refuse(thread):
        asked.append(thread)
        if len(asked) > n_started:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_or_refuse)
    assert_array_equal(SVC(n_jobs=4).fit(X, y).dual_coef_, want.dual_coef_)
    assert len(asked) > n_started


ENDLESS = {
    "fit": "kernelsvm.SVC(C=1e4, cache_size=50).fit(X, rng.integers(2, size=len(X)))",
    "pairs": "kernelsvm.SVC(C=1e4).fit(X[:20000], rng.integers(6, size=20000))",
    "interior": "kernelsvm.SVC(kernel='linear', C=1e4).fit(X, rng.integers(2, size=len(X)))",
    "linear": "kernelsvm.LinearSVC(loss='hinge').fit(X, rng.integers(500, size=len(X)))",
    "centres": "kernelsvm.SVR(n_centers=2000).fit(X, rng.random(len(X)))",
    "predict": "model.predict(X)",
}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("call", ENDLESS)
def test_ctrl_c_stops_the_work_and_its_threads(call):
    code = f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng = np.random.default_rng(0)
        X = rng.random((200_000, 30))
        model = kernelsvm.OneClassSVM(nu=1).fit(X[:4000])
        try:
            print("started", flush=True)
            while True:
                {ENDLESS[call]}
        except KeyboardInterrupt:
            print(threading.active_count(), model.predict(X[:500]).shape)
    """
    with subprocess.Popen(command(code), stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=15)[0] == "1 (500,)\n"
        finally:
            child.kill()


@pytest.mark.parametrize("shrinking", [False, True])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_cache_size_bounds_the_cache(n_classes, shrinking):
    X, y = blobs(4000, d=100, n_classes=n_classes, spread=12)
    peaks = []
    for megabytes in (1e-3, 8):
        tracemalloc.start()
        model = SVC(C=10, cache_size=megabytes, shrinking=shrinking).fit(X, y)
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
    assert 4 < peaks[1] - peaks[0] <= 8 and model.fit_report_["cache_hit_rate"] > 0


@linux_only
@plain_allocator
def test_failed_allocation_is_a_memory_error():
    code = """
        import resource
        X = np.random.default_rng(0).random((20_000, 1000), dtype=np.float32)
        kernelsvm.SVC().fit([[0], [1]], [0, 1])  # or the imports would use up the room, and not the fit
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**25, -1))
        try:
            kernelsvm.SVC().fit(X, np.arange(len(X)) % 2)
        except MemoryError:
            print("refused", kernelsvm.SVC().fit([[0], [1]], [0, 1]).predict([[1]]))
    """
    assert run(code) == "refused [1]"


@linux_only
@plain_allocator
def test_every_failed_allocation_of_a_sparse_fit_is_a_memory_error():
    code = """
        import resource, scipy.sparse as sp
        rng = np.random.default_rng(0)
        entries = rng.random(400_000), (np.arange(400_000) % 200, rng.integers(2_000_000, size=400_000))
        X, model, outcomes = sp.csr_array(entries), kernelsvm.SVC(gamma=1e-3, n_jobs=1), set()
        for megabytes in (*range(2, 50, 3), 1000):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + megabytes * 2**20, -1))
            try:
                model.fit(X, np.arange(200) % 2).predict(X)
                outcomes.add("fitted")
            except MemoryError:
                outcomes.add("refused")
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        print(*sorted(outcomes))
    """
    assert run(code, MALLOC_MMAP_THRESHOLD_="65536") == "fitted refused"


@linux_only
@plain_allocator
def test_prediction_memory_does_not_grow_with_rows_times_support_vectors():
    code = """
        import resource
        X = np.random.default_rng(0).random((100_000, 2))
        model = kernelsvm.OneClassSVM(nu=1).fit(X[:2000])
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        model.decision_function(X), model.predict(X)
        print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) // 1024)
    """
    assert int(run(code)) < 20  # the kernel matrix would be 1,600 MB


@pytest.mark.parametrize("terminal", [False, True])
def test_verbose_suits_its_stream(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stdout", stream)
    model = SVC(verbose=True).fit(*blobs(2000))
    lines = stream.getvalue().strip().splitlines()
    assert len(lines) >= 2 and ("\r" in stream.getvalue()) == terminal
    assert lines[-1].startswith(f"SVC: gap {model.fit_report_['gap']:.1e}, {len(model.support_):,} support vectors")


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
@plain_allocator
def test_the_widest_layout_on_any_cpu():
    """AVX-512's loops, compiled to whatever vectors this CPU has."""
    done = subprocess.run([Path(__file__).parent / "native" / "check", "64", "32"], capture_output=True, text=True)
    assert done.returncode == 0 and "values agree" in done.stdout, done.stdout + done.stderr
