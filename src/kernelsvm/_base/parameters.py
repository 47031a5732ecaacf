"""The values that estimators' parameters may take."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._kernels.functions import KERNELS


class Rule(NamedTuple):
    """A test of a value, and the words that complete "must be ...". A model file's tests also take its sizes."""

    allows: Callable[..., bool]
    wording: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(lambda *given: self.allows(*given) or other.allows(*given), f"{self.wording}, or {other.wording}")


def number(test: Callable[[Any], bool], wording: str) -> Rule:
    """Allow real numbers that pass `test`."""
    return Rule(lambda value: isinstance(value, (float, int, Real)) and test(value), wording)


def integer(test: Callable[[Any], bool], wording: str) -> Rule:
    """Allow integers that pass `test`."""
    return Rule(lambda value: isinstance(value, (int, Integral)) and test(value), wording)


def one_of(*words: str) -> Rule:
    """Allow the given strings."""
    wording = ("one of " if len(words) > 1 else "") + ", ".join(map(repr, words))
    return Rule(lambda value: isinstance(value, str) and value in words, wording)


NONE = Rule(lambda value: value is None, "None")
FLAG = Rule(lambda value: isinstance(value, (int, np.bool_)) and value in (0, 1), "True or False")
POSITIVE = number(lambda value: 0 < value < math.inf, "a positive, finite number")
NOT_NEGATIVE = number(lambda value: 0 <= value < math.inf, "a finite number, not negative")


def _is_gamma_per_feature(value: Any) -> bool:
    is_vector = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
    return is_vector and len(value) > 0 and all(map(NOT_NEGATIVE.allows, value))


# By parameter name. An estimator's `_rules` extends or overrides these.
COMMON_RULES = {
    "kernel": one_of(*KERNELS) | Rule(callable, "a callable"),
    "gamma": NOT_NEGATIVE | one_of("scale", "auto") | Rule(_is_gamma_per_feature, "such a number for each feature"),
    "degree": integer(lambda value: 0 <= value < 2**31, "an integer, not negative"),
    "coef0": number(math.isfinite, "a finite number"),
    "tol": POSITIVE,
    "class_weight": NONE
    | one_of("balanced")
    | Rule(
        lambda value: isinstance(value, Mapping) and all(map(NOT_NEGATIVE.allows, value.values())),
        "a dict of finite weights that are not negative",
    ),
    "verbose": FLAG | integer(lambda value: value >= 0, "an integer, not negative"),
    "n_jobs": NONE | integer(lambda value: value != 0, "an integer other than 0"),
    "random_state": NONE
    | integer(lambda value: value >= 0, "an integer, not negative")
    | Rule(lambda value: isinstance(value, (np.random.RandomState, np.random.Generator)), "a NumPy generator"),
}


def make_generator(random_state: Any) -> "np.random.Generator":
    """Turn a `random_state` parameter into a generator. As in scikit-learn, None follows ``numpy.random.seed``."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = (random_state or np.random).randint(2**31 - 1)
    return np.random.default_rng(random_state)
