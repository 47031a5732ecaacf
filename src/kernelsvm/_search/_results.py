"""What a search has found so far: scores, times, and the fits that went wrong."""

import sys
import threading
from collections import Counter
from numbers import Real
from typing import Any

import numpy as np

from kernelsvm._exceptions import warn
from kernelsvm._runtime.progress import ProgressLine
from kernelsvm._types import Floats

BAR_WIDTH = 24
REASONS_SHOWN = 3
UNDEFINED = "A score can be undefined on a fold that tests one row, one class or one value of y."


class SearchResults:
    """A row for each candidate and a column for each fold. Shows a progress bar if `verbose`."""

    def __init__(self, n_folds: int, verbose: bool) -> None:
        self.params: list[dict[str, Any]] = []
        self.scores, self.fit_seconds, self.score_seconds = np.empty((3, 0, n_folds))
        self.failures: Counter[str] = Counter()
        # This has the candidate's row for each fit that did not converge.
        self.unconverged: list[int] = []
        self._line = ProgressLine(sys.stdout) if verbose else None
        self._done, self._lock = 0.0, threading.Lock()

    def add(self, params: list[dict[str, Any]]) -> None:
        """Make rows for more candidates."""
        self.params += params
        blank = np.zeros((len(params), self.scores.shape[1]))
        self.scores = np.vstack([self.scores, blank + np.nan])
        self.fit_seconds = np.vstack([self.fit_seconds, blank])
        self.score_seconds = np.vstack([self.score_seconds, blank])

    def tick(self, fits: float) -> None:
        """Count fits, or a share of one, as done. Any thread may call this."""
        if self._line:
            with self._lock:
                self._done += fits
                self._line.update(self._bar())

    def _bar(self) -> str:
        done, total = round(self._done), self.scores.size
        return f"KernelSearchCV [{'#' * (BAR_WIDTH * done // total):-<{BAR_WIDTH}}] {done:,}/{total:,} fits"

    def best(self) -> int:
        """Return the first row with the highest mean score."""
        means = self.scores.mean(axis=1)
        if not (means > -np.inf).any():
            raise ValueError(f"No candidate could be fitted and scored on every fold. {self._reasons() or UNDEFINED}")
        return int(np.nanargmax(means))

    def finish(self, warn_of_failures: bool) -> None:
        """Close the progress bar, and give one warning for each kind of trouble."""
        if self._line:
            self._line.finish(self._bar())
        of_all = f"of {self.scores.size} fits"
        if self.failures and warn_of_failures:
            warn(f"{self.failures.total()} {of_all} failed, and score NaN. {self._reasons()}", UserWarning)
        if (n_undefined := np.count_nonzero(np.isnan(self.scores)) - self.failures.total()) > 0:
            warn(f"The score is NaN for {n_undefined} {of_all}, so their candidates rank last.", UserWarning)
        # By scikit-learn's convention, most scores are 0 where they are undefined.
        if len(self.params) > 1 and not np.nan_to_num(self.scores).any():
            warn(f"Every candidate scores 0 on every fold, so the choice is arbitrary. {UNDEFINED}", UserWarning)
        if self.unconverged:
            warn(
                f"{len(self.unconverged)} {of_all} did not converge to tol, the first with "
                f"{self.params[min(self.unconverged)]}. Fit that model alone to learn why."
            )

    def _reasons(self) -> str:
        return " ".join(reason for reason, _ in self.failures.most_common(REASONS_SHOWN))

    def table(self) -> dict[str, Any]:
        """Return `cv_results_`."""
        table = _summary("fit_time", self.fit_seconds) | _summary("score_time", self.score_seconds)
        for name in sorted({name for params in self.params for name in params}):
            table[f"param_{name}"] = _parameter_column(name, self.params)
        table["params"] = self.params
        table |= {f"split{k}_test_score": column.copy() for k, column in enumerate(self.scores.T)}
        table |= _summary("test_score", self.scores)
        # NaN sorts last, and so ranks last.
        losses = -table["mean_test_score"]
        table["rank_test_score"] = (1 + np.searchsorted(np.sort(losses), losses)).astype(np.int32)
        return table


def _parameter_column(name: str, candidates: list[dict[str, Any]]) -> Any:
    """Return a parameter's values as `GridSearchCV` does: in an array that masks the candidates without it."""
    values = [params.get(name, 0) for params in candidates]
    column = np.array(values) if all(isinstance(v, Real) for v in values) else np.fromiter(values, object, len(values))
    return np.ma.MaskedArray(column, [name not in params for params in candidates])


def _summary(name: str, values: Floats) -> dict[str, Any]:
    with np.errstate(invalid="ignore"):
        return {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}
