# Each command makes its own virtual environment, and rebuilds it when the source changes.
PYTHON ?= python3
SOURCES := pyproject.toml meson.build $(shell find src -type f -not -name '*.pyc')
SANITIZERS = $(shell $(CXX) -print-file-name=libasan.so) $(shell $(CXX) -print-file-name=libstdc++.so)
WORKERS = --numprocesses auto --maxprocesses 4
# The spinning threads of OpenBLAS and of LIBSVM's OpenMP would starve the other workers.
SHARE_CORES = OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive

.PHONY: demo test lint sanitize test-oldest test-arm test-windows test-free-threaded check-macos clean

demo: .venv-demo/installed
ifdef DATA
	.venv-demo/bin/kernelsvm train --scale -v 5 $(OPTIONS) "$(DATA)"
else
	.venv-demo/bin/python examples/demo.py
endif

test: .venv-test/installed
	$(SHARE_CORES) .venv-test/bin/pytest $(WORKERS) $(OPTIONS)

lint: export PATH := $(CURDIR)/.venv-test/bin:$(PATH)
lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/cython-lint src
	.venv-test/bin/mypy

# Needs GCC on Linux. Python frees little at exit, so leaks are not reported. The sanitizers would falsify the
# memory figures that the benchmarks' tests check.
sanitize: .venv-sanitize/installed
	LD_PRELOAD="$(SANITIZERS)" ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=halt_on_error=1 \
		$(SHARE_CORES) .venv-sanitize/bin/pytest $(WORKERS) --capture=sys --ignore tests/docs/test_benchmarks.py $(OPTIONS)

# The oldest NumPy has wheels only for Python 3.11 and 3.12.
test-oldest: .venv-oldest/installed
	$(SHARE_CORES) .venv-oldest/bin/pytest $(WORKERS) @platforms/tests.txt tests/dask tests/svm/test_scikit_learn.py $(OPTIONS)

test-arm test-windows test-free-threaded: test-%: .venv-cross/installed
	platforms/$* @platforms/tests.txt $(OPTIONS)

check-macos: .venv-cross/installed
	platforms/macos

clean:
	rm -rf build dist .venv-demo .venv-test .venv-sanitize .venv-oldest .venv-cross

.venv-demo/installed: INSTALL = .
.venv-test/installed: INSTALL = '.[test,lint]'
.venv-sanitize/installed: INSTALL = '.[test]' -Csetup-args=-Db_sanitize=address,undefined -Csetup-args=-Doptimization=1
.venv-oldest/installed: INSTALL = '.[dask]' --group portable libsvm-official pytest-xdist -c platforms/oldest.txt
.venv-oldest/installed: platforms/oldest.txt
.venv-cross/installed: INSTALL = Cython 'meson>=1.10' ninja uv

.venv-%/installed: $(SOURCES)
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --upgrade pip
	.venv-$*/bin/python -m pip install --quiet $(INSTALL)
	touch $@
