"""Train a classifier on 50,000 generated rows, score it, and show where the time went."""

import numpy as np

from kernelsvm import SVC

rng = np.random.default_rng(0)
X = rng.normal(size=(60_000, 10))
y = np.where(np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * rng.normal(size=len(X)) > 0, "up", "down")

model = SVC(verbose=True).fit(X[:50_000], y[:50_000])
print(f"Accuracy on 10,000 new rows: {model.score(X[50_000:], y[50_000:]):.1%}")

report = model.fit_report_
print(f"{report['kernel_evaluations']:,} kernel values, with {report['tier']} on {report['threads']} threads")
print(
    "Seconds:", ", ".join(f"{phase} {seconds:.2f}" for phase, seconds in report["seconds"].items() if seconds > 0.005)
)
