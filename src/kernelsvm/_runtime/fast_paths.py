"""A private switch for each fast path, so that benchmarks/ablation.py can measure what it earns.

The environment variable ``_KERNELSVM_WITHOUT`` lists the paths to turn off, with commas between them. A fit is as
right without a path as with it.
"""

import os

FAST_PATHS = {
    # Kernel values
    "rbf_tiles": "RBF tiles of few features, whose products are summed straight into exponents",
    "binary": "byte counts for the products of sparse rows whose stored values are all equal",
    "hamming": "the RBF values of such rows looked up by their Hamming distance",
    "integer": "16-bit products for dense rows that are multiples of one step",
    "bytes": "8-bit products for such rows, where they fit and the CPU has VNNI",
    "amx": "AMX's matrix instructions for those 8-bit products",
    "float64_integers": "those integer products in float64 work too, where the rows are within its rounding",
    "inverted": "an inverted index for the products of other sparse rows",
    "used_columns": "fits to sparse rows without their empty columns",
    "mixed": "dense tiles for the full or large columns of sparse rows",
    "weight_vector": "products with a linear kernel's matrix through the weight vector",
    "few_weight_vectors": "predictions of a few linear functions along the rows, without tiles",
    "full_weights": "a matrix product for many outputs that each weigh every centre",
    "weight_panels": "predictions of many linear functions at once, with one in each lane of a tile",
    "columns": "predictions of linear functions down the columns of a column-major array, without a copy",
    "in_place": "long weight vectors read where they lie, so that no copy need be checked for edits",
    "wide_rows": "the whole matrix of a few wide rows, summed over slabs of their columns",
    "mirror": "half of a square block of the kernel matrix copied from the other half",
    "called_float32": "the float32 values of a callable kernel read as they are, without a float64 copy",
    "float32_votes": "votes settled in float32, within a proven bound",
    "exact_votes": "integer and binary products for those votes",
    "exact_values": "integer and binary products for predicted values in float64",
    "skipping": "leaving out the negligible terms of a narrow kernel",
    # The SVM solver
    "float32": "float32 kernel values, audited in float64",
    "stored_linear": "a linear kernel's matrix, stored once its blocks have cost as much",
    "float32_blocks": "float32 blocks for the steps of a linear kernel with many features",
    "cache": "the kernel cache",
    "completion": "the cache's last rows computed together, by symmetry, where nearly all are wanted",
    "symmetric_start": "half of the kernel values among a start's support vectors used both ways",
    "neighbours": "working sets of points that lie close together, where many variables are free",
    "extrapolation": "long steps along the last rounds' displacements, where many variables are free",
    "newton": "Newton steps on the free variables",
    "block_newton": "Newton steps within a working set that is a whole problem",
    "descent_start": "a restart from coordinate descent, for the exact linear kernel on sparse rows",
    "interior": "the interior point method, for kernels with few features",
    "duplicates": "one variable for repeated rows",
    "screening": "a start from the rows that a fit to a sample shows to matter",
    "chunking": "a start from a few large calls of a callable kernel",
    "islands": "a start from separate solutions for groups of points that lie far apart",
    "small_pairs": "a compiled loop over the pairs of small classes",
    "small_solver": "one block of the kernel matrix, and no rounds, for any other small problem",
    "stored": "one stored kernel matrix for many small class pairs",
    # The primal solver
    "compressed": "a sparse copy of an array that is nearly all zeros",
    "expanded": "an array in place of sparse rows that have few zeros",
    "gram_lines": "the Gram matrix of long sparse rows, summed a line at a time",
    "descent": "dual coordinate descent before Newton's method, for wide data and small, easy problems",
    "momentum": "extrapolation between the epochs of that descent",
    "review": "a look, every few epochs, at the rows that it has set aside",
    "heavy_columns": "that descent with a few very large columns scaled down, by the proximal point method",
    "newton_cg": "Newton's method by conjugate gradients first, for a squared loss on tall sparse rows",
    "few_rows": "Newton steps from the products of the curved rows, where those are far fewer than the features",
    "easing": "a lower C for a while, where Newton's steps on a squared loss stop short",
    "lasso_columns": "steps under the 1-norm from sparse columns, without their Gram matrix",
    "lasso_few": "steps under the 1-norm on only the weights that can move, where those are few",
    "samples": "a start from the solution for a sample of the rows",
    "centre_values": "stored kernel values against the centres",
    "centre_smo": "SMO on the features of the centres, where rows are few",
    "primal_start": "a start from the primal, for the exact linear kernel on many rows",
    # Ridge regression
    "column_fits": "the normal equations from a column-major array, without a copy",
    "ordinary": "the normal equations for an alpha of 0, where they are well-conditioned",
    "null_vectors": "dependent columns, left out of the normal equations in place of a decomposition",
    "refinement": "ill-conditioned normal equations, corrected from X in place of orthogonal factors",
    "brief_cg": "conjugate gradients tried before a direct solver, for linear ridge regression on sparse rows",
    "dual_start": "a start for those iterations from the dual system, where the rows are wide",
    "common_columns": "that start with the common columns as its preconditioner, where alpha is small",
    "block_pivoting": "positive coefficients from the normal equations, with many bounds changed at each step",
    "positive_copy": "positive coefficients of many dense features, iterated on X'X or on a copy by columns",
    "positive_dual": "positive coefficients for a few wide rows, by Newton's method on the dual",
    "scatter_eigenvalues": "orthogonal factors from the eigenvectors of X'X, where that is well-conditioned",
    "factored_alphas": "leave-one-out in the dual from a Cholesky factor for each of a few alphas",
    "primal_factors": "the same from the factors of X'X, for tall rows of many features",
    "sketched": "conjugate gradients for ridge regression on centres, preconditioned by a sketch of the rows",
    "vecchia": "a sparse inverse factor in the preconditioner of kernel ridge regression",
}

TURNED_OFF = set(filter(None, os.environ.get("_KERNELSVM_WITHOUT", "").split(",")))
if unknown := TURNED_OFF - FAST_PATHS.keys():
    raise ValueError(f"_KERNELSVM_WITHOUT names {sorted(unknown)}, but the fast paths are {', '.join(FAST_PATHS)}.")


def is_on(path: str) -> bool:
    """Tell whether the named fast path may be used."""
    assert path in FAST_PATHS
    return path not in TURNED_OFF
