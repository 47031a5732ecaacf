"""Pictures of what was learned. Needs matplotlib: ``pip install "kernelsvm[plot]"``.

Each function draws on the Axes `ax`, by default the current one, and returns it.
"""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelsvm._base.labels import check_labels
from kernelsvm._base.validation import check_matrix, check_targets
from kernelsvm._kernels.forms import as_form
from kernelsvm._kernels.functions import kernel_class
from kernelsvm._runtime.imports import import_late
from kernelsvm._types import Array, Floats

try:
    from matplotlib import colormaps
    from matplotlib.axes import Axes
    from matplotlib.colors import ListedColormap, Normalize
except ImportError as error:
    raise ImportError('Plots need matplotlib: pip install "kernelsvm[plot]"') from error

__all__ = ["decision_boundary", "error_curve", "regression_fit", "search_heat_map"]

_RESOLUTION = 400  # points along each axis at which a model is evaluated
_BORDER = 0.08  # of the data's range, left around it
_COLOUR_FLOOR = 0.4  # the heat map's colours start at this quantile, so that hopeless points do not flatten the rest
_MOST_TICKS = 8


def decision_boundary(model: Any, X: ArrayLike, y: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each class's region, the rows and the support vectors and, for two classes, the margins.

    Parameters
    ----------
    model : estimator
        A fitted classifier or OneClassSVM, or a search or Pipeline that ends in one.
    X : array-like of shape (n_samples, 2)
        The rows it was fitted to.
    y : array-like of shape (n_samples,), optional
        Their labels. By default they are coloured as predicted.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    points, final = _columns(X, 2, "decision_boundary"), _final(model)
    if getattr(final, "_estimator_type", None) == "regressor":
        raise ValueError("decision_boundary needs a classifier. For a regressor, use regression_fit.")
    across, up = np.meshgrid(*(_span(column, final) for column in points.T))
    mesh = _like(X, np.c_[across.ravel(), up.ravel()])
    predicted = _one_output(model, mesh, "decision_boundary").reshape(across.shape)
    labels = model.predict(X) if y is None else check_labels(y, len(points))
    classes = np.asarray(getattr(final, "classes_", [-1, 1]))
    if not np.isin(labels, classes).all():
        raise ValueError(f"y has labels that are not among the model's classes, {classes.tolist()}.")
    ax = _axes(ax)
    colours = colormaps["tab10" if len(classes) <= 10 else "turbo"]
    palette = colours(np.arange(len(classes)) if len(classes) <= 10 else np.linspace(0, 1, len(classes)))
    shading: dict[str, Any] = {"cmap": ListedColormap(palette), "vmin": 0, "vmax": len(classes) - 1, "alpha": 0.15}
    extent = across.min(), across.max(), up.min(), up.max()
    ax.imshow(np.searchsorted(classes, predicted), extent=extent, origin="lower", aspect="auto", **shading)
    if len(classes) == 2:
        values = model.decision_function(mesh).reshape(across.shape)
        ax.contour(across, up, values, [0], colors="black", linewidths=1.5)
        if hasattr(final, "classes_"):
            ax.contour(across, up, values, [-1, 1], colors="black", linewidths=0.8, linestyles="dashed")
    for label, colour in zip(classes, palette, strict=True):
        members = points[labels == label]
        ax.scatter(members[:, 0], members[:, 1], s=14, color=colour, linewidths=0, label=_plain(label))
    _ring(ax, points[_support(model, points)])
    if hasattr(X, "columns"):
        ax.set(xlabel=_plain(X.columns[0]), ylabel=_plain(X.columns[1]))
    return _with_legend(ax)


def regression_fit(model: Any, X: ArrayLike, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the rows and the fitted curve and, for an SVM, the epsilon tube and the support vectors.

    Parameters
    ----------
    model : estimator
        A fitted regressor, or a search or Pipeline that ends in one.
    X : array-like of shape (n_samples, 1)
        The rows it was fitted to.
    y : array-like of shape (n_samples,)
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    x, final = _columns(X, 1, "regression_fit")[:, 0], _final(model)
    if getattr(final, "_estimator_type", None) in ("classifier", "outlier_detector"):
        raise ValueError("regression_fit needs a regressor. For this model, use decision_boundary.")
    line = _span(x, final)
    curve, targets = _one_output(model, _like(X, line[:, None]), "regression_fit"), check_targets(y, len(x))
    support = _support(model, x[:, None])
    epsilon = getattr(final, "epsilon", None)
    if epsilon is None and len(support):  # NuSVR finds its own: no support vector is inside the tube
        epsilon = np.abs(model.predict(X) - targets)[support].min()
    ax = _axes(ax)
    ax.scatter(x, targets, s=14, color="C0", linewidths=0)
    ax.plot(line, curve, color="C1", label="fit")
    if epsilon is not None:
        name = f"tube, ε = {epsilon:.3g}"
        ax.fill_between(line, curve - epsilon, curve + epsilon, color="C1", alpha=0.2, linewidth=0, label=name)
    _ring(ax, np.c_[x, targets][support])
    ax.set_xlim(line[0], line[-1])
    return _with_legend(ax)


def search_heat_map(search: Any, x: str | None = None, y: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the mean score against two parameters, at the best values of any others.

    Where a grid has holes, as a refined one does, dots mark the points that were tried and each hole takes the
    colour of the nearest. Failed fits are left blank.

    Parameters
    ----------
    search : KernelSearchCV or GridSearchCV
        Fitted.
    x, y : str, optional
        The parameters across and up. By default gamma and C, or whichever others vary.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not hasattr(search, "best_params_"):
        raise ValueError("search_heat_map needs a fitted search.")
    # A search with several metrics names the one that chose the best in `refit`.
    metric = search.refit if getattr(search, "multimetric_", False) else "score"
    if (means := search.cv_results_.get(f"mean_test_{metric}")) is None:
        raise ValueError("search_heat_map needs a search with one metric, or whose refit names one.")
    params = search.cv_results_["params"]
    names = _choose_names(params, x, y)
    (columns, across), (rows, up) = (_levels([point.get(name) for point in params]) for name in names)
    scores = np.full((len(rows), len(columns)), np.nan)
    np.fmax.at(scores, (up, across), means)
    tried = np.unique(np.c_[up, across], axis=0)
    ax, finite = _axes(ax), scores[np.isfinite(scores)]
    if len(tried) < scores.size:
        nearest = import_late("scipy.spatial").KDTree(tried).query(np.indices(scores.shape).transpose(1, 2, 0))[1]
        scores = scores[tried[nearest, 0], tried[nearest, 1]]
        ax.scatter(tried[:, 1], tried[:, 0], s=12, color="black", edgecolors="white", linewidths=0.5, zorder=2)
    floor = min(np.quantile(finite, _COLOUR_FLOOR), finite[finite < finite.max()].max(initial=finite.min()))
    image = ax.imshow(scores, origin="lower", aspect="auto", norm=Normalize(floor, finite.max()))
    ax.figure.colorbar(image, ax=ax, label="mean score", extend="min" if floor > finite.min() else "neither")
    best = search.best_index_
    ax.scatter(across[best], up[best], s=160, marker="*", color="white", edgecolors="black", zorder=3)
    for axis, name, levels in (ax.xaxis, names[0], columns), (ax.yaxis, names[1], rows):
        step = -(-len(levels) // _MOST_TICKS)
        axis.set_ticks(range(0, len(levels), step), [_plain(level) if name else "" for level in levels[::step]])
        axis.set_label_text(name)
    ax.tick_params(labelsize="small")
    shown = ", ".join(f"{name} = {_plain(params[best].get(name))}" for name in names[::-1] if name)
    ax.set_title(f"Best {means[best]:.4g} at {shown}")
    return ax


def error_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated error against alpha, with a curve for each gamma, and mark the choice.

    Parameters
    ----------
    model : RidgeCV
        Fitted, or a Pipeline that ends in one.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    model = _final(model)
    if not hasattr(model, "mse_path_"):
        raise ValueError("error_curve needs a fitted RidgeCV.")
    alphas, curves = np.ravel(model.alphas), np.atleast_2d(model.mse_path_)
    gammas = [None] if model.gammas is None else np.ravel(model.gammas).tolist()
    order, ax = np.argsort(alphas), _axes(ax)
    for gamma, curve in zip(gammas, curves, strict=True):
        ax.loglog(alphas[order], curve[order], marker=".", label=None if gamma is None else f"gamma = {gamma:.3g}")
    chosen = np.isin(alphas, model.alpha_)
    errors = curves[0 if model.gammas is None else gammas.index(model.gamma_), chosen]
    ax.scatter(alphas[chosen], errors, s=160, marker="*", color="white", edgecolors="black", zorder=3, label="chosen")
    ax.set(xlabel="alpha", ylabel=f"{'leave-one-out' if model.cv is None else 'cross-validated'} mean squared error")
    return _with_legend(ax)


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.gca()


def _with_legend(ax: Axes) -> Axes:
    ax.legend(loc="best", fontsize="small")
    return ax


def _final(model: Any) -> Any:
    """Return the estimator at the end of any pipelines and searches."""
    inner = model.steps[-1][1] if hasattr(model, "steps") else getattr(model, "best_estimator_", None)
    return model if inner is None else _final(inner)


def _columns(X: Any, count: int, caller: str) -> Floats:
    points = check_matrix(X)
    if points.shape[1] != count:
        raise ValueError(f"{caller} draws {count} feature{'s' * (count > 1)}, but X has {points.shape[1]}.")
    return points if isinstance(points, np.ndarray) else points.toarray()


def _like(X: Any, rows: Floats) -> Any:
    """Give rows the column names of X, which a model fitted to a data frame expects."""
    if hasattr(X, "iloc"):
        return type(X)(rows, columns=X.columns)
    return type(X)(dict(zip(X.columns, rows.T, strict=True))) if hasattr(X, "columns") else rows


def _one_output(model: Any, rows: Any, caller: str) -> Array:
    predicted = np.asarray(model.predict(rows))
    if predicted.size != len(predicted):
        raise ValueError(f"{caller} draws one output, but the model has {predicted.shape[1]}.")
    return predicted.ravel()


def _span(values: Floats, estimator: Any) -> Floats:
    """Return evenly spaced values that cover the given ones, with a border that the kernel is sure to take."""
    border = _BORDER * (np.ptp(values) or 1)
    takes_negatives = kernel_class(getattr(estimator, "kernel", None)).takes_negatives
    return np.linspace(values.min() - border * takes_negatives, values.max() + border, _RESOLUTION)


def _support(model: Any, points: Floats) -> Array:
    """Return the support vectors' rows: none, if these cannot be the rows that the model was fitted to."""
    final = _final(model)
    if getattr(final, "shape_fit_", (0,))[0] != len(points):
        return np.arange(0)
    # A pipeline's support vectors have been transformed, and so cannot be compared with the rows.
    is_comparable = final in (model, getattr(model, "best_estimator_", None)) and final.support_vectors_.shape[0]
    if is_comparable and not np.allclose(as_form(final.support_vectors_, sparse=False), points[final.support_]):
        return np.arange(0)
    return np.asarray(final.support_)


def _ring(ax: Axes, points: Floats) -> None:
    if len(points):
        ax.scatter(
            points[:, 0],
            points[:, 1],
            s=50,
            facecolors="none",
            edgecolors="black",
            linewidths=0.7,
            label="support vectors",
        )


def _plain(value: Any) -> str:
    """Return a label that matplotlib will show as it is."""
    text = str(value)
    if isinstance(value, float | np.floating):
        brief = f"{value:g}" if value.is_integer() else f"{value:.3g}"
        text = f"{value:.0f}" if value.is_integer() and float(brief) != value else brief
    # A legend leaves out any label that begins with an underscore.
    return " " * text.startswith("_") + text.replace("$", r"\$")


def _choose_names(params: list[dict[str, Any]], x: str | None, y: str | None) -> tuple[str, str]:
    """Return the parameters across and up; the second is empty if there is only one."""
    known = sorted({name for point in params for name in point})
    if not known or any(name not in known for name in (x, y) if name):
        raise ValueError(f"x and y must name parameters that were searched, which are {known}.")

    def priority(name: str) -> tuple[bool, bool, bool]:
        is_fixed = len({repr(point.get(name)) for point in params}) == 1
        return is_fixed, not name.endswith("gamma"), not name.endswith("C")

    spare = iter(sorted((name for name in known if name not in (x, y)), key=priority))
    return x or next(spare, ""), y or next(spare, "")


def _levels(values: list[Any]) -> tuple[list[Any], Array]:
    """Return the distinct values, numbers first and in order, and each value's position among them."""
    keys = [(0, value) if isinstance(value, Real) else (1, str(value)) for value in values]
    position = {key: i for i, key in enumerate(sorted(set(keys)))}
    return [value for _, value in position], np.array([position[key] for key in keys])
