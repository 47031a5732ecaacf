"""Train on generated data that is larger than the memory of a local Dask cluster.

python benchmarks/cluster.py [--workers 2] [--memory 400] [--ratio 2.2]
"""

import argparse
import math
import resource
import sys
import time

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import kernelsvm.dask
from kernelsvm import SVC, SVR, LinearSVC, Ridge

MEGABYTE = 10**6
N_FEATURES = 50
BLOCK_ROWS = 25_000  # 10 MB, a small part of a worker's memory
MODELS = {
    "svc": SVC(C=100),
    "svr": SVR(C=100, epsilon=0.1),
    "ridge": Ridge(),
    "centers": Ridge(kernel="rbf", n_centers=200, random_state=0),
    "noisy-linear": LinearSVC(),
    "noisy-centers": SVC(n_centers=100, random_state=0),
}


def generate(block_id):
    """Points on three concentric rings, in a plane tilted through all the features; then the ring and the radius."""
    generator = np.random.default_rng(block_id[0])
    ring = generator.integers(3, size=BLOCK_ROWS)
    radius = 1 + ring + generator.uniform(-0.45, 0.45, BLOCK_ROWS)
    angle = generator.uniform(0, 2 * np.pi, BLOCK_ROWS)
    tilt = np.cos(np.outer([1, 2], np.arange(N_FEATURES + 2)))
    table = generator.uniform(-0.02, 0.02, (BLOCK_ROWS, N_FEATURES + 2))
    table += np.c_[radius * np.cos(angle), radius * np.sin(angle)] @ tilt
    table[:, -2], table[:, -1] = ring, radius
    return table


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def served_bytes(client):
    """What the workers have handed to one another and to the client."""
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def measure(client, model, X, y):
    """Fit, and return the cells of a table row. Peaks cover the whole life of each process."""
    workers, served, started = set(client.nthreads()), served_bytes(client), time.perf_counter()
    kernelsvm.dask.fit(model, X, y)
    seconds = time.perf_counter() - started
    if set(client.nthreads()) != workers:
        raise SystemExit("A worker was restarted, so its peak is lost. Raise --memory.")
    cells = ["-"] * 5
    report = getattr(model, "fit_report_", {})
    if "rounds" in report:
        cells = [report["rounds"], len(model.support_), f"{report['gap']:.1e}"]
        cells += [f"{report[name] / MEGABYTE:.1f}" for name in ("bytes_sent", "bytes_received")]
    elif "duality_gap" in report:
        cells[:3] = report["iterations"], len(getattr(model, "support_", ())), f"{report['gap']:.1e}"
    peaks = max(client.run(peak_bytes).values()), peak_bytes()
    moved = (served_bytes(client) - served) / MEGABYTE
    return [model, *cells, f"{moved:.1f}", *(f"{peak / MEGABYTE:.0f}" for peak in peaks), f"{seconds:.0f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory", type=int, default=400, help="each worker's limit, in MB")
    parser.add_argument("--ratio", type=float, default=2.2, help="the size of X over the workers' combined limit")
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args()
    limit = options.workers * options.memory * MEGABYTE
    n_blocks = math.ceil(options.ratio * limit / (8 * N_FEATURES * BLOCK_ROWS))
    table = da.map_blocks(generate, chunks=((BLOCK_ROWS,) * n_blocks, (N_FEATURES + 2,)), meta=np.empty((0, 0)))
    X, ring, radius = table[:, :N_FEATURES], table[:, -2], table[:, -1]
    # A tenth of these labels are wrong, so an exact model would keep a fifth of the rows.
    noisy = (X[:, 0] + radius / 2 > 1) ^ (da.random.default_rng(0).random(len(X), chunks=BLOCK_ROWS) < 0.1)
    print(f"X is {len(X):,} x {N_FEATURES}, {X.nbytes / MEGABYTE:,.0f} MB; workers have {limit / MEGABYTE:,.0f} MB.\n")
    titles = ["model", "rounds", "support vectors", "gap", "MB sent", "MB received", "MB served by workers"]
    titles += ["worker peak MB", "client peak MB", "seconds"]
    print("|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")
    cluster = LocalCluster(
        n_workers=options.workers,
        threads_per_worker=1,
        memory_limit=options.memory * MEGABYTE,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        for name in options.only:
            cells = measure(client, MODELS[name], X, noisy if "noisy" in name else ring if name == "svc" else radius)
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
