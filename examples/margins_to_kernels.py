"""From the hard margin to the soft margin to kernels, with the textbook kernels in kernelsvm's parameters."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.distance import cdist

from kernelsvm import SVC, NotSeparableError, plot

rng = np.random.default_rng(3)
y = np.repeat([-1, 1], 50)
noise = rng.normal(size=(100, 2))
apart, overlapping = 0.5 * noise + y[:, None], noise + y[:, None]
angle = rng.uniform(0, np.pi, 100)
moons = y[:, None] * np.c_[np.cos(angle) - 0.5, np.sin(angle) - 0.25] + 0.13 * noise

# The hard margin is the widest empty band between the classes.
hard = SVC(kernel="linear", C=np.inf).fit(apart, y)
print(f"Hard margin: {hard.margin_:.3f} on each side, held by {len(hard.support_)} support vectors")

# Classes that overlap have none. The soft margin lets rows into the band, at a price of C for each unit of slack.
try:
    SVC(kernel="linear", C=np.inf).fit(overlapping, y)
except NotSeparableError as error:
    print(error)
soft = SVC(kernel="linear", C=1).fit(overlapping, y)
print(f"Soft margin: {soft.margin_:.3f} on each side, with a total slack of {soft.slack(overlapping, y).sum():.1f}")

# (x.z + 1)^p is the polynomial kernel with gamma = 1 and coef0 = 1.
p = 3
poly = SVC(kernel="poly", degree=p, gamma=1, coef0=1, C=10).fit(moons, y)
K = (moons @ poly.support_vectors_.T + 1) ** p
np.testing.assert_allclose(K @ poly.dual_coef_[0] + poly.intercept_, poly.decision_function(moons))

# exp(-|x - z|^2 / (2 sigma^2)) is the RBF kernel with gamma = 1 / (2 sigma^2).
sigma = 0.7
rbf = SVC(kernel="rbf", gamma=1 / (2 * sigma**2), C=10).fit(moons, y)
K = np.exp(-cdist(moons, rbf.support_vectors_, "sqeuclidean") / (2 * sigma**2))
np.testing.assert_allclose(K @ rbf.dual_coef_[0] + rbf.intercept_, rbf.decision_function(moons))

panels = {
    "Hard margin": (hard, apart),
    "Soft margin": (soft, overlapping),
    "Polynomial kernel": (poly, moons),
    "RBF kernel": (rbf, moons),
}
figure, axes = plt.subplots(1, 4, figsize=(13, 3.3), layout="constrained")
for ax, (title, (model, X)) in zip(axes, panels.items(), strict=True):
    plot.decision_boundary(model, X, y, ax=ax).set(title=title, xticks=[], yticks=[])
    ax.get_legend().remove()
figure.savefig("boundary.png", dpi=80)
