"""From least squares to kernel ridge regression. The primal and the dual are two routes to one model."""

import matplotlib.pyplot as plt
import numpy as np

from kernelsvm import Ridge, RidgeCV, plot

rng = np.random.default_rng(0)
X = rng.uniform(-3, 3, (60, 1))
y = np.sinc(X[:, 0]) + 0.1 * X[:, 0] + rng.normal(scale=0.08, size=60)

# Least squares minimises |X w + b - y|^2. It is ridge regression without the penalty.
line = Ridge(alpha=0).fit(X, y)
np.testing.assert_allclose([*line.coef_, line.intercept_], np.polyfit(X[:, 0], y, 1))

# Ridge adds alpha |w|^2. With the features (1, sqrt(2) x, x^2), the primal has one unknown for each feature.
alpha = 0.5
features = np.c_[np.ones(len(X)), np.sqrt(2) * X, X**2]
w = np.linalg.solve(features.T @ features + alpha * np.eye(3), features.T @ y)

# The dual has one unknown for each row, and needs only the rows' inner products.
a = np.linalg.solve(features @ features.T + alpha * np.eye(len(X)), y)
np.testing.assert_allclose(features.T @ a, w)

# Those inner products are (x z + 1)^2, so a kernel gives the same model without ever forming the features.
parabola = Ridge(alpha=alpha, kernel="poly", degree=2, gamma=1, coef0=1, fit_intercept=False).fit(X, y)
np.testing.assert_allclose(parabola.predict(X), features @ w, atol=1e-6)
print(f"Primal and dual predictions differ by at most {np.abs(parabola.predict(X) - features @ w).max():.0e}")

# The RBF kernel stands for infinitely many features, so only the dual is left. Leave-one-out picks its parameters.
curve = RidgeCV(np.logspace(-5, 2, 22), kernel="rbf", gammas=[0.1, 1, 10]).fit(X, y)
print(f"Leave-one-out chose alpha = {curve.alpha_:.2g} and gamma = {curve.gamma_:g}")

figure, axes = plt.subplots(2, 2, figsize=(9, 7), layout="constrained")
for ax, title, model in zip(axes.flat, ["Least squares", "(x z + 1)²", "RBF"], [line, parabola, curve], strict=False):
    plot.regression_fit(model, X, y, ax=ax).set_title(title)
plot.error_curve(curve, ax=axes[1, 1])
figure.savefig("ridge.png", dpi=80)
