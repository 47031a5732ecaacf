"""From subproblems to decision functions. Nothing here knows an estimator."""
