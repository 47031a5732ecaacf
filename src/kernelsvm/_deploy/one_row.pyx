"""A model evaluated at one dense row, with no memory but the stack and the caller's.

The batch engine puts a query in each vector lane. With a single query the roles are swapped, and the lanes hold
centres. They are taken a group at a time, so that the stack that a call needs does not grow with the model.
"""

import numpy as np

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport fabs, isfinite, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset, strcmp
from libcpp.vector cimport vector

from kernelsvm._runtime.core cimport primitives
from kernelsvm._runtime.primitives cimport (
    LANES, MINIMUM, OVERLAP, PRODUCT, Index, KernelFormula, Metric, Primitives, pieces, shift_of,
)

from kernelsvm._kernels.tiles.tiler import LINKS, METRICS

cdef extern from "kernelsvm.h":
    enum:
        KERNELSVM_OK, KERNELSVM_NULL_POINTER, KERNELSVM_WRONG_SIZE
        KERNELSVM_NOT_FINITE, KERNELSVM_NEGATIVE, KERNELSVM_OVERFLOW

    ctypedef int (*kernelsvm_predict)(const void*, const double*, int64_t, double*, int64_t, int64_t*) noexcept nogil

cdef enum:
    # A call holds the kernel values of a group of centres, and a chunk of the row's features. That is about 12 KB.
    GROUP = 1024
    CHUNK = 256
    # Python's calls keep this many values on the stack.
    FEW_VALUES = 64
    # A model of this many numbers takes long enough to pay for releasing the GIL.
    RELEASE_SIZE = 50000

cdef enum Rule:
    NO_LABEL, VOTE, VOTE_AND_CONFIDENCE, LARGEST

GROUP_SIZE, PANEL_SIZE = GROUP, LANES
RULES = {"none": NO_LABEL, "vote": VOTE, "vote and confidence": VOTE_AND_CONFIDENCE, "largest": LARGEST}


# The fields are those of `Layout`, which describes them.
cdef struct Context:
    const Primitives* ops
    KernelFormula formula
    Index n_features, n_centres, n_values, n_labels
    bint unit_rows, takes_negatives, absolute_norm, skips_zeros
    Rule rule
    double shown_sign
    const double* origin
    const double* factor
    const double* offset
    const double* centres
    const double* shifts
    const double* weights
    const double* intercept
    const double* thresholds
    const int64_t* posting_starts
    const int64_t* posting_centres
    const int64_t* group_runs
    const int64_t* runs
    const int64_t* order


cdef int predict(const void* context, const double* row, int64_t n_features, double* values, int64_t n_values,
                 int64_t* label) noexcept nogil:
    cdef const Context* model = <const Context*>context
    cdef double[GROUP] kernel_values
    cdef double norm, scale = 1, shift, total
    cdef Index group, count, panel, r, p
    cdef const int64_t* run
    if model == NULL or row == NULL or values == NULL:
        return KERNELSVM_NULL_POINTER
    if n_features != model.n_features or n_values != model.n_values:
        return KERNELSVM_WRONG_SIZE
    cdef int status = measure(model, row, &norm)
    if status != KERNELSVM_OK:
        return status
    if model.unit_rows and norm > 0:
        scale = 1 / sqrt(norm)
    shift = shift_of(model.formula, norm)
    memset(values, 0, n_values * sizeof(double))
    for group in range(pieces(model.n_centres, GROUP)):
        count = min(<Index>GROUP, model.n_centres - group * GROUP)
        if model.posting_starts:
            posted_metrics(model, row, scale, group, count, kernel_values)
        else:
            panel_metrics(model, row, scale, group, count, kernel_values)
        for panel in range(pieces(count, LANES)):
            model.ops.apply_link(model.formula, &shift, model.shifts + group * GROUP + panel * LANES, 1, LANES,
                                 &kernel_values[panel * LANES])
        for r in range(model.group_runs[group], model.group_runs[group + 1]):
            run = model.runs + 4 * r
            model.ops.dense_row(PRODUCT, &kernel_values[run[1]], model.weights + run[3], 1, run[2], &total)
            values[run[0]] += total
    for p in range(n_values):
        values[p] += model.intercept[p]
        if not isfinite(values[p]):
            return KERNELSVM_OVERFLOW
    if label:
        label[0] = choose_label(model, values)
    values[0] *= model.shown_sign
    return KERNELSVM_OK


cdef inline double mapped(const Context* model, const double* row, Index k) noexcept nogil:
    return (row[k] - model.origin[k]) * model.factor[k] + model.offset[k]


cdef int measure(const Context* model, const double* row, double* norm) noexcept nogil:
    """Check a row, and find its norm once it is mapped."""
    cdef Index k
    cdef double z, total = 0, least = 0
    for k in range(model.n_features):
        z = mapped(model, row, k)
        total += fabs(z) if model.absolute_norm else z * z
        least = min(least, z)
    norm[0] = total
    if not isfinite(total):
        for k in range(model.n_features):
            if not isfinite(row[k]):
                return KERNELSVM_NOT_FINITE
        if model.unit_rows:
            return KERNELSVM_OVERFLOW
    return KERNELSVM_NEGATIVE if least < 0 and not model.takes_negatives else KERNELSVM_OK


cdef void panel_metrics(const Context* model, const double* row, double scale, Index group, Index count,
                        double* metrics) noexcept nogil:
    cdef double[CHUNK] chunk
    cdef int32_t[CHUNK] slots
    cdef int32_t[2] starts
    cdef Index piece, first, k, panel, filled, d = model.n_features
    for piece in range(pieces(d, CHUNK)):
        first = piece * CHUNK
        filled = 0
        for k in range(min(<Index>CHUNK, d - first)):
            chunk[filled], slots[filled] = scale * mapped(model, row, first + k), k
            filled += not model.skips_zeros or chunk[filled] != 0
        starts[0], starts[1] = 0, filled
        for panel in range(pieces(count, LANES)):
            model.ops.sparse_tile(model.formula.metric, starts, slots, chunk, 1,
                                  model.centres + (group * GROUP + panel * LANES) * d + first * LANES, piece > 0,
                                  metrics + panel * LANES)


cdef void posted_metrics(const Context* model, const double* row, double scale, Index group, Index count,
                         double* metrics) noexcept nogil:
    cdef const int64_t* starts = model.posting_starts + group * model.n_features
    cdef Metric metric = model.formula.metric
    cdef Index k, entry
    cdef double z
    memset(metrics, 0, pieces(count, LANES) * LANES * sizeof(double))
    for k in range(model.n_features):
        z = scale * mapped(model, row, k)
        if z != 0:
            for entry in range(starts[k], starts[k + 1]):
                metrics[model.posting_centres[entry]] += sparse_term(metric, z, model.centres[entry])


cdef inline double sparse_term(Metric metric, double x, double z) noexcept nogil:
    """Return one feature's term of a metric that is zero wherever x or z is. primitives.h defines them."""
    if metric == PRODUCT:
        return x * z
    if metric == MINIMUM:
        return min(x, z)
    return fabs(x) + fabs(z) - fabs(x - z) if metric == OVERLAP else x * (z / (x + z))


cdef int64_t choose_label(const Context* model, const double* values) noexcept nogil:
    cdef Index place, label, best = -1
    cdef double score, best_score = 0
    if model.rule == LARGEST and model.n_values == 1:
        return values[0] > 0
    for place in range(model.n_labels):
        label = model.order[place]
        score = values[label] if model.rule == LARGEST else class_score(model, values, label)
        if best < 0 or score > best_score:
            best, best_score = label, score
    return best


cdef double class_score(const Context* model, const double* values, Index label) noexcept nogil:
    """Return a class's votes, or its score as in `votes.class_scores`."""
    cdef Index rival, first, p
    cdef double votes = 0, confidence = 0
    for rival in range(model.n_labels):
        if rival != label:
            first = min(label, rival)
            p = first * (2 * model.n_labels - first - 3) // 2 + max(label, rival) - 1
            votes += (values[p] >= model.thresholds[p]) == (label == first)
            confidence += values[p] if label == first else -values[p]
    return votes + confidence / (3 * (fabs(confidence) + 1)) if model.rule == VOTE_AND_CONFIDENCE else votes


cdef const double* doubles(const double[::1] array) noexcept:
    return &array[0]


cdef const int64_t* integers(const int64_t[::1] array) noexcept:
    return &array[0]


cdef class OneRow:
    """The compiled part of `Predictor`. A subclass gives it `_as_row` and `_refuse`, for the slow cases."""

    cdef Context model
    cdef readonly object _layout
    cdef tuple label_objects
    cdef bint is_scalar, releases_gil

    def __init__(self, layout):
        if self._layout is not None:
            raise TypeError("A Predictor is frozen. Make a new one.")
        cdef Context* model = &self.model
        formula = layout.formula
        model.ops = primitives(False)
        model.formula = KernelFormula(METRICS[formula.metric], LINKS[formula.link], formula.scale,
                                      formula.norm_weight, formula.offset, formula.degree)
        model.n_features, model.n_centres, model.n_values = len(layout.origin), layout.n_centres, len(layout.intercept)
        self.label_objects = () if layout.labels is None else tuple(layout.labels)
        model.n_labels, model.rule, model.shown_sign = len(self.label_objects), RULES[layout.rule], layout.shown_sign
        model.unit_rows, model.takes_negatives = layout.unit_rows, layout.takes_negatives
        model.absolute_norm, model.skips_zeros = layout.absolute_norm, layout.skips_zeros
        model.origin, model.factor = doubles(layout.origin), doubles(layout.factor)
        model.offset, model.centres = doubles(layout.offset), doubles(layout.centres)
        model.shifts, model.weights = doubles(layout.shifts), doubles(layout.weights)
        model.intercept, model.thresholds = doubles(layout.intercept), doubles(layout.thresholds)
        model.group_runs, model.runs = integers(layout.group_runs), integers(layout.runs)
        model.order = integers(layout.order)
        if layout.postings is not None:
            model.posting_starts, model.posting_centres = integers(layout.postings[0]), integers(layout.postings[1])
        self.is_scalar, self.releases_gil = layout.is_scalar, len(layout.centres) >= RELEASE_SIZE
        self._layout = layout

    def predict_one(self, x):
        """Return what ``model.predict([x])[0]`` does.

        Parameters
        ----------
        x : array-like of shape (n_features,)
            A contiguous float64 array is fastest.

        Returns
        -------
        label, float, or ndarray of shape (n_targets,)
        """
        cdef double[FEW_VALUES] few
        cdef vector[double] many
        cdef double* values = few
        if self.model.rule == NO_LABEL and not self.is_scalar:
            return self.values_one(x)
        if self.model.n_values > FEW_VALUES:
            many.resize(self.model.n_values)
            values = many.data()
        cdef int64_t label = self.call(x, values)
        return values[0] if label < 0 else self.label_objects[label]

    def values_one(self, x):
        """Return the decision values of one row, or a regressor's predictions.

        Parameters
        ----------
        x : array-like of shape (n_features,)

        Returns
        -------
        ndarray of shape (n_values,)
            As from ``decision_function``. `SVC` and `NuSVC` give one for each pair of classes, as with "ovo".
        """
        result = np.empty(self.model.n_values)
        cdef double[::1] values = result
        self.call(x, &values[0])
        return result

    cdef int64_t call(self, x, double* values) except -2:
        cdef Py_buffer row
        cdef int64_t label = -1
        cdef int status
        if self._layout is None:
            raise TypeError("This Predictor has no model.")
        if not view_plain_row(x, &row):
            x = self._as_row(x)
            PyObject_GetBuffer(x, &row, PyBUF_RECORDS_RO)
        if self.releases_gil:
            with nogil:
                status = predict(&self.model, <double*>row.buf, row.shape[0], values, self.model.n_values, &label)
        else:
            status = predict(&self.model, <double*>row.buf, row.shape[0], values, self.model.n_values, &label)
        PyBuffer_Release(&row)
        if status != KERNELSVM_OK:
            self._refuse(x, status == KERNELSVM_NEGATIVE)
        return label

    @property
    def address(self):
        """The address of the C function, whose type is ``kernelsvm_predict`` in kernelsvm.h."""
        cdef kernelsvm_predict function = predict
        return <size_t>function

    @property
    def context(self):
        """The address to pass to the C function. It is valid for as long as this object lives."""
        return <size_t>&self.model


cdef object ndarray = np.ndarray


cdef bint view_plain_row(x, Py_buffer* row) except -1:
    """Take a view of x if it is a contiguous float64 vector."""
    if type(x) is not ndarray:
        return False
    PyObject_GetBuffer(x, row, PyBUF_RECORDS_RO)
    if row.ndim == 1 and strcmp(row.format, b"d") == 0 and row.strides[0] == sizeof(double):
        return True
    PyBuffer_Release(row)
    return False
