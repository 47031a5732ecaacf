"""Ridge regression: the estimators, and their direct, iterative and leave-one-out solvers."""
