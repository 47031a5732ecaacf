"""Targets sorted by locality, so that whole panels of them can ignore a far source.

A k-d tree cuts the targets into cells, and each cell into panels. No point in a box is nearer to a source than the box
itself, so the kernel's value at that distance bounds all of their values. A source whose weight times that bound is
negligible is dropped, first for a cell and then for each of its panels, and what was dropped is added up.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memset
from libcpp.algorithm cimport nth_element

from kernelsvm._kernels.points cimport Points
from kernelsvm._kernels.tiles.tiler cimport compiled_formula
from kernelsvm._runtime.core cimport Buffer, primitives
from kernelsvm._runtime.primitives cimport CACHE_LINE, LANES, Sifted, round_up

# A larger cell shares one test among more panels, but passes more sources on to them, and makes fewer tasks.
cdef Index CELL_SIZE = 12 * LANES
# This many points of a node choose the axis on which it is split.
cdef Index SPLIT_SAMPLE = 24
# An empty band of this share of a node's width is worth a partly filled panel, if each side has so many points.
cdef double WIDE_BAND = 0.25
cdef Index LEAST_SIDE = LANES // 4

# Clipping coordinates here keeps float32 finite. It only shortens distances, so the bounds still hold.
cdef double FARTHEST = 1e12
# Boxes grow by this share of their coordinates, which covers the rounding of theirs and the sources' to float32.
cdef float ROUNDING = 2.0 ** -22
# A bound is raised by this factor for the rounding of its own arithmetic.
cdef double BOUND_SLACK = 1.01
# Smaller sizes count as this, because subnormal products are slow.
cdef double LEAST_SIZE = 1e-18


@cython.final
cdef class Axes:
    """The `columns` of dense points by which distance is bounded. Leaving a column out only loosens the bound.

    Parameters
    ----------
    formula : KernelFormula
        The direct formula of a distance kernel.
    columns : ndarray
    centre : ndarray
        It is subtracted from each of those columns.
    """

    def __init__(self, formula, const Index[::1] columns, const double[::1] centre):
        self.formula, self.columns, self.centre = compiled_formula(formula), columns, centre
        self.count = columns.shape[0]

    def share_above(self, Points sample, double level):
        """Return the share of pairs, one from the first LANES points and one from the rest, that may exceed `level`."""
        cdef Index row, n_near = 0, n_rows = sample.matrix.n_rows
        cdef Index[::1] rows = np.arange(n_rows, dtype=np.intp)
        cdef float[::1] box = np.empty(2 * self.count, np.float32)
        cdef int32_t[LANES] kept
        cdef Buffer memory = Buffer()
        cdef Sources sources = self.locate(&sample.matrix, &rows[0], NULL, LANES,
                                           memory.reserve(self.source_bytes(LANES)))
        for row in range(LANES, n_rows):
            self.surround(&sample.matrix, &row, 1, &box[0])
            n_near += primitives(True).sift(self.formula, sources, &box[0], level, kept).n_kept
        return n_near / <double>(LANES * (n_rows - LANES))

    def unskipped_share(self, Points points, double level):
        """Estimate the share of the points' kernel matrix that boxes cannot bound below `level`."""
        cdef Index[::1] rows = np.arange(points.matrix.n_rows, dtype=np.intp)
        cdef Cells cells = Cells(self)
        cells.build(&points.matrix, &rows[0], rows.shape[0])
        return cells.near_share(&points.matrix, level)

    def middle_bands(self, Points points, const Index[::1] rows):
        """Return the middle of some points' range along each axis, and the width of the empty band around it."""
        cdef float[:, ::1] box = np.empty((self.count, 2), np.float32)
        self.surround(&points.matrix, &rows[0], rows.shape[0], &box[0, 0])
        cdef float[::1] middles = box.base.mean(axis=1), below = box.base[:, 0].copy(), above = box.base[:, 1].copy()
        cdef Index k, axis
        cdef float x
        for k in range(rows.shape[0]):
            for axis in range(self.count):
                x = self.coordinate(&points.matrix, rows[k], axis)
                below[axis] = max(below[axis], x if x <= middles[axis] else -INFINITY)
                above[axis] = min(above[axis], x if x > middles[axis] else INFINITY)
        return middles.base, above.base - below.base

    def sides(self, Points points, const Index[::1] rows, const float[::1] middles):
        """Return a number for each row, with a bit for each axis that is set if it lies above the middle."""
        cdef uint64_t[::1] keys = np.zeros(rows.shape[0], np.uint64)
        cdef Index k, axis
        for k in range(rows.shape[0]):
            for axis in range(self.count):
                keys[k] = keys[k] << 1 | (self.coordinate(&points.matrix, rows[k], axis) > middles[axis])
        return keys.base

    cdef inline float coordinate(self, const Matrix* points, Index row, Index axis) noexcept nogil:
        cdef Index at = row * points.n_features + self.columns[axis]
        cdef double value = (<const double*>points.dense)[at] if points.is_double else (<const float*>points.dense)[at]
        return <float>min(max(value - self.centre[axis], -FARTHEST), FARTHEST)

    cdef void surround(self, const Matrix* points, const Index* rows, Index count, float* box) noexcept nogil:
        cdef Index k, axis
        cdef float x
        for axis in range(self.count):
            box[2 * axis], box[2 * axis + 1] = INFINITY, -INFINITY
        for k in range(count):
            for axis in range(self.count):
                x = self.coordinate(points, rows[k], axis)
                box[2 * axis], box[2 * axis + 1] = min(box[2 * axis], x), max(box[2 * axis + 1], x)
        for axis in range(self.count):
            box[2 * axis] -= ROUNDING * fabs(box[2 * axis])
            box[2 * axis + 1] += ROUNDING * fabs(box[2 * axis + 1])

    cdef Index source_bytes(self, Index count) noexcept nogil:
        return (self.count + 1) * stride_for(count) * sizeof(float)

    cdef Sources locate(self, const Matrix* points, const Index* rows, const double* sizes, Index count,
                        char* memory) noexcept nogil:
        """Lay out some sources in `memory`. Their weights have `sizes` of about 1 at most, or 1 if that is NULL."""
        cdef Index k, axis, stride = stride_for(count)
        cdef float* coordinates = <float*>memory
        for k in range(count):
            for axis in range(self.count):
                coordinates[axis * stride + k] = self.coordinate(points, rows[k], axis)
            coordinates[self.count * stride + k] = max(fabs(sizes[k]), LEAST_SIZE) if sizes else 1
        return padded_sources(coordinates, self.count, count)


cdef inline Index stride_for(Index count) noexcept nogil:
    # The extra cache line keeps the axes of one source out of one set of the CPU's cache.
    return round_up(count, LANES) + CACHE_LINE // sizeof(float)


cdef Sources padded_sources(float* coordinates, Index n_axes, Index count) noexcept nogil:
    """Fill the last panel with sources of size zero."""
    cdef Index axis, stride = stride_for(count)
    for axis in range(n_axes + 1):
        memset(coordinates + axis * stride + count, 0, (stride - count) * sizeof(float))
    return Sources(coordinates, n_axes, stride, count)


@cython.final
cdef class Cells:
    """Some targets, in cells of a few panels that lie close together."""

    def __init__(self, Axes axes):
        self.axes = axes

    cdef int build(self, const Matrix* points, const Index* targets, Index count) except -1 nogil:
        cdef Index k, cell, panel, width = 2 * self.axes.count
        cdef float* box
        self.order.resize(count)
        for k in range(count):
            self.order[k].second = k
        self.divide(points, targets, 0, count, False)
        self.n_panels, self.n_cells = self.filled.size(), self.first_panel.size()
        self.first_panel.push_back(self.n_panels)
        self.panel_boxes.resize(self.n_panels * width)
        self.cell_boxes.resize(self.n_cells * width)
        for cell in range(self.n_cells):
            for panel in range(self.first_panel[cell], self.first_panel[cell + 1]):
                box = &self.panel_boxes[panel * width]
                self.axes.surround(points, &self.rows[panel * LANES], self.filled[panel], box)
                widen(&self.cell_boxes[cell * width], box, self.axes.count, panel == self.first_panel[cell])
        return 0

    cdef int divide(self, const Matrix* points, const Index* targets, Index begin, Index end,
                    bint in_cell) except -1 nogil:
        """Make panels of a part of `order`."""
        cdef Index k, middle
        if not in_cell and end - begin <= CELL_SIZE:
            self.first_panel.push_back(self.filled.size())
            in_cell = True
        if end - begin > LANES:
            middle = self.split(points, targets, begin, end)
            self.divide(points, targets, begin, middle, in_cell)
            return self.divide(points, targets, middle, end, in_cell)
        self.filled.push_back(end - begin)
        for k in range(begin, begin + LANES):
            self.places.push_back(self.order[min(k, end - 1)].second)
            self.rows.push_back(targets[self.places.back()])
        return 0

    cdef Index split(self, const Matrix* points, const Index* targets, Index begin, Index end) noexcept nogil:
        """Cut a part of `order` near the mean of the axis along which it varies most, and return where."""
        cdef Index k, axis, row, widest = 0, n_below = 0, count = end - begin
        cdef double x, first, total, squares, most = -1, mean = 0
        for axis in range(self.axes.count):
            first, total, squares = self.axes.coordinate(points, targets[self.order[begin].second], axis), 0, 0
            for k in range(SPLIT_SAMPLE):
                row = targets[self.order[begin + k * count // SPLIT_SAMPLE].second]
                x = self.axes.coordinate(points, row, axis) - first
                total, squares = total + x, squares + x * x
            if squares - total * total / SPLIT_SAMPLE > most:
                most, widest, mean = squares - total * total / SPLIT_SAMPLE, axis, first + total / SPLIT_SAMPLE

        # These are the extremes of all the points, and the two that are nearest the mean on either side.
        cdef double lowest = INFINITY, highest = -INFINITY, below = -INFINITY, above = INFINITY
        for k in range(begin, end):
            x = self.order[k].first = self.axes.coordinate(points, targets[self.order[k].second], widest)
            lowest, highest, n_below = min(lowest, x), max(highest, x), n_below + (x < mean)
            below, above = max(below, x if x < mean else -INFINITY), min(above, INFINITY if x < mean else x)
        cdef Index least_side = max(LEAST_SIDE, count // SPLIT_SAMPLE)
        if not (least_side <= n_below <= count - least_side and above - below >= WIDE_BAND * (highest - lowest)):
            n_below = min(max(n_below, count // 4), count - count // 4)
            n_below = min(max((n_below + LANES // 2) // LANES, 1), (count - 1) // LANES) * LANES
        nth_element(self.order.begin() + begin, self.order.begin() + begin + n_below, self.order.begin() + end)
        return begin + n_below

    cdef Index scratch_bytes(self, Index n_sources) noexcept nogil:
        """Return the memory that one thread needs for `visit`."""
        return (self.axes.count + 3) * stride_for(n_sources) * sizeof(float)

    cdef void visit(self, Index cell, const Sources* sources, double negligible, char* scratch, Visitor visitor,
                    void* context, int thread) noexcept nogil:
        """Call the visitor for each panel of a cell. It gets the sources whose terms there may exceed `negligible`."""
        cdef Index k, axis, panel, n_axes = self.axes.count
        cdef int32_t* near_cell = <int32_t*>scratch
        cdef int32_t* near_panel = near_cell + sources.stride
        cdef float* coordinates = <float*>(near_panel + sources.stride)
        cdef float level = negligible / BOUND_SLACK
        cdef Sifted coarse = primitives(True).sift(self.axes.formula, sources[0], &self.cell_boxes[cell * 2 * n_axes],
                                                   level, near_cell)
        cdef Sources survivors = padded_sources(coordinates, n_axes, coarse.n_kept)
        cdef Sifted fine
        for axis in range(n_axes + 1):
            for k in range(survivors.count):
                coordinates[axis * survivors.stride + k] = sources.coordinates[axis * sources.stride + near_cell[k]]
        for panel in range(self.first_panel[cell], self.first_panel[cell + 1]):
            fine = primitives(True).sift(self.axes.formula, survivors, &self.panel_boxes[panel * 2 * n_axes], level,
                                         near_panel)
            for k in range(fine.n_kept):
                near_panel[k] = near_cell[near_panel[k]]
            visitor(context, panel, near_panel, fine.n_kept, BOUND_SLACK * (coarse.dropped + fine.dropped), thread)

    cdef double near_share(self, const Matrix* points, double negligible) except -1:
        """Estimate the share of kernel values that cannot be skipped, for sources of weight 1 among the `points`."""
        cdef Index k, n_near = 0
        cdef Index[LANES] sample
        cdef int32_t[LANES] kept
        cdef Buffer memory = Buffer()
        for k in range(LANES):
            sample[k] = k * points.n_rows // LANES
        cdef Sources sources = self.axes.locate(points, sample, NULL, LANES,
                                                memory.reserve(self.axes.source_bytes(LANES)))
        for k in range(self.n_panels):
            n_near += primitives(True).sift(self.axes.formula, sources, &self.panel_boxes[k * 2 * self.axes.count],
                                            negligible, kept).n_kept
        return n_near / <double>self.order.size()


cdef void widen(float* box, const float* part, Index n_axes, bint is_empty) noexcept nogil:
    cdef Index k
    for k in range(0, 2 * n_axes, 2):
        box[k] = part[k] if is_empty else min(box[k], part[k])
        box[k + 1] = part[k + 1] if is_empty else max(box[k + 1], part[k + 1])
