"""Let KernelSearchCV choose C, gamma and epsilon, then look at the search and at its result."""

import matplotlib.pyplot as plt
import numpy as np

from kernelsvm import SVR, KernelSearchCV, plot

rng = np.random.default_rng(0)
X = rng.uniform(0, 10, (150, 1))
y = X[:, 0] * np.sin(X[:, 0]) + rng.normal(scale=0.8, size=150)

search = KernelSearchCV(SVR(), verbose=True).fit(X, y)
print(f"Cross-validated R squared of {search.best_score_:.3f} with {search.best_params_}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
plot.search_heat_map(search, ax=left)
plot.regression_fit(search, X, y, ax=right)
figure.savefig("search.png", dpi=80)
