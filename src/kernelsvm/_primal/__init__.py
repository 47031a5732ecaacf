"""Models with few weights, found in the primal: linear ones, and kernel ones on a few centres.

Each function is f = Z w, where Z has a row of features for each row of the data, and w minimises

    penalty(w) + sum_i costs[i] * loss(y[i], f[i]).

Every answer comes with a point of the dual problem, so its distance from the optimum has a proven bound.

    problem         the data that go in and come out
    solve           chooses the method, and which problems share their passes, and tames `wild_targets`
    newton_method   with its `smoothing` of the loss and the `penalty`'s part
    starts          where that method begins
    directions      of its steps: by a linear solve, by a `lasso` on a `quadratic`, or without a Gram matrix if `wide`
    state           what that method and the passes tell each other
    passes          what it needs of the rows: their `losses`, their `gram` matrix and products with their `features`
    descent         dual coordinate descent, for wide data, with a remedy for `heavy_columns`
    estimates       of an objective, apart from any solver
    centres         Z for a kernel model. That of a linear model is in _kernels/design.pyx.
"""
