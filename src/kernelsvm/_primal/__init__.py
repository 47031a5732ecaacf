"""Models with few weights, found in the primal: linear ones, and kernel ones on a few centres.

Each function is f = Z w, where Z has a row of features for each row of the data, and w minimises

    penalty(w) + sum_i costs[i] * loss(y[i], f[i]).

Every answer comes with a point of the dual problem, so its distance from the optimum has a proven bound.

    problem     the data that go in and come out
    solve       chooses the method, and which problems share their passes
    newton      Newton's method with its `smoothing` of the loss, its `directions` and the `penalty`'s part
    lasso       the direction under the 1-norm, found on a `quadratic`
    passes      what Newton's method needs of the rows, from their `losses`
    descent     dual coordinate descent, for wide data, with a remedy for `heavy_columns`
    centres     Z for a kernel model. That of a linear model is in _kernels/design.pyx.
"""
