"""Limits that come from outside: control groups on mock folders, threadpoolctl and Dask."""

import math
import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from kernelsvm import SVC
from kernelsvm._runtime import control_groups, cores
from kernelsvm._runtime.memory import available_bytes

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def threads(**parameters):
    return SVC(**parameters).fit([[0], [1]], [0, 1]).fit_report_["threads"]


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Pretend to be on 64 cores, and return a function that lays out the control groups."""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(control_groups, "ROOT", str(tmp_path))
    monkeypatch.setattr(control_groups, "MEMBERSHIP", str(tmp_path / "membership"))

    def lay_out(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        cores._within_quota.cache_clear()

    yield lay_out
    cores._within_quota.cache_clear()


def version_1(folder, quota):
    return {f"cpu/{folder}/cpu.cfs_quota_us": quota, f"cpu/{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("membership", "files", "want"),
    [
        ("0::/", {}, 64),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/pod/app", {"pod/cpu.max": "400000 100000", "pod/app/cpu.max": "max 100000"}, 4),
        ("0::/a:b/app", {"a:b/cpu.max": "400000 100000", "a:b/app/cpu.max": "100000 50000"}, 2),
        ("3:cpu,cpuacct:/", version_1("", -1), 64),
        ("3:cpu,cpuacct:/docker/unseen", version_1("", 200_000), 2),
        ("4:cpuset:/other\n3:cpuacct,cpu:/job/step\n0::/", version_1("job", 500_000) | version_1("other", 1000), 5),
    ],
)
def test_threads_follow_the_cpu_quota(host, membership, files, want):
    host(membership, files)
    assert (threads(), threads(n_jobs=-2), threads(n_jobs=7)) == (want, max(1, want - 1), 7)


@linux_only
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/memory.max": 9000, "a/memory.stat": "file 5000\nanon 1000", "a/b/memory.max": "max"}),
        ("0::/a/b", {"a/memory.max": 20_000, "a/b/memory.max": 8000}),
        ("4:memory:/a/b", {"memory/a/memory.limit_in_bytes": 9000, "memory/a/memory.stat": "rss 1\ntotal_rss 1000"}),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": 8000}),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63, "memory/memory.stat": "hierarchical_memory_limit 8000"}),
    ],
)
def test_memory_follows_the_tightest_group(host, membership, files):
    host(membership, files)
    assert available_bytes() == 8000


def test_threadpoolctl_sees_and_limits_the_pool(host):
    host("0::/", {})
    assert [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "kernelsvm"] == [64]
    with threadpool_limits(3, user_api="kernelsvm"):
        with threadpool_limits(1):
            assert threads() == 1
        assert threads() == 3
    host("0::/", {"cpu.max": "500000 100000"})
    assert threads() == 5


LOCAL_CLUSTER = """
import os
from distributed import Client

def threads():
    from kernelsvm import SVC
    os.sched_getaffinity = lambda _: range(64)
    return SVC().fit([[0], [1]], [0, 1]).fit_report_["threads"]

if __name__ == "__main__":
    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        print(threads(), client.submit(threads).result())
"""


@linux_only
def test_a_local_cluster_limits_its_workers_and_not_its_client(tmp_path):
    pytest.importorskip("distributed")
    (tmp_path / "job.py").write_text(LOCAL_CLUSTER)
    command, env = [sys.executable, tmp_path / "job.py"], dict(os.environ)
    env.pop("OMP_NUM_THREADS", None)
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True, timeout=120)
    assert done.stdout.split() == [str(math.ceil(min(64, control_groups.cpu_quota()))), "1"]
