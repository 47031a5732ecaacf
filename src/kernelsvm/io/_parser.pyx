"""Parse lines of the form ``number ... [qid:integer] index:value ... [# comment]``."""

from libc.math cimport isfinite
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

import numpy as np


cdef extern from "fast_float/fast_float.h":
    """
    static const char *read_decimal(const char *start, const char *end, double *value) {
        using format = fast_float::chars_format;
        const char *stop = fast_float::from_chars(start, end, *value, format::general | format::allow_leading_plus).ptr;
        return stop == start ? nullptr : stop;
    }
    """
    # This reads the nearest float64, in any locale. It returns where the number ends, or NULL if there is none.
    const char *read_decimal(const char *start, const char *end, double *value) noexcept nogil


cdef enum:
    # A message shows at most this much of a faulty word.
    SHOWN_BYTES = 40


cdef inline bint is_digit(char c) noexcept nogil:
    return c'0' <= c <= c'9'


cdef inline bint is_blank(char c) noexcept nogil:
    return c == c' ' or c == c'\t' or c == c'\v' or c == c'\f'


cdef inline bint is_newline(char c) noexcept nogil:
    return c == c'\n' or c == c'\r'


cdef inline bint ends_row(char c) noexcept nogil:
    return is_newline(c) or c == c'#'


cdef inline bint ends_word(char c) noexcept nogil:
    return is_blank(c) or ends_row(c)


cdef inline const char *skip_blanks(const char *p) noexcept nogil:
    while is_blank(p[0]):
        p += 1
    return p


cdef inline bint word_has_colon(const char *p) noexcept nogil:
    while not ends_word(p[0]) and p[0] != c':':
        p += 1
    return p[0] == c':'


cdef inline const char *read_natural(const char *p, int64_t *value) noexcept nogil:
    """Read digits. Return where they end, or NULL if there are none or they pass 2**63 - 1."""
    cdef uint64_t total = 0
    p += p[0] == c'+'
    if not is_digit(p[0]):
        return NULL
    while is_digit(p[0]):
        if total > <uint64_t>INT64_MAX // 10:
            return NULL
        total = 10 * total + (p[0] - c'0')
        p += 1
    value[0] = <int64_t>total
    return p if total <= <uint64_t>INT64_MAX else NULL


cdef object fault(const char *word, str cause):
    """The error for a word that cannot be read, with a hint where the file seems to be of another kind."""
    cdef Py_ssize_t size = 0
    while size < SHOWN_BYTES and not ends_word(word[size]):
        size += 1
    shown = word[:size].decode("utf-8", "replace")
    if "\0" in shown or "\ufffd" in shown:
        cause += "; the file must be ASCII or UTF-8 text, not UTF-16 or binary"
    elif "," in shown or ";" in shown:
        cause += "; fields are separated by spaces, and the decimal mark is a point"
    return ValueError(f"{shown!r} {cause}")


cdef class RowParser:
    """Parse a file one block of whole lines at a time. After a ValueError, `line` is the line at fault."""

    cdef readonly int64_t line
    cdef Py_ssize_t n_leading
    cdef bint multilabel, finite, keep_queries
    cdef int64_t min_index, max_index
    # This is -1 until the first row has been read.
    cdef int rows_have_queries

    # These are the end of the current block, its output, and how much of each array is filled.
    cdef const char *end
    cdef double[::1] leading, values
    cdef int64_t[::1] indices, queries, leading_counts, value_counts
    cdef Py_ssize_t n_numbers, n_values, n_queries

    def __init__(self, *, n_leading, multilabel, finite, keep_queries, min_index, max_index, first_line):
        self.n_leading = n_leading
        self.multilabel = multilabel
        self.finite = finite
        self.keep_queries = keep_queries
        self.min_index = min_index
        self.max_index = max_index
        self.line = first_line
        self.rows_have_queries = -1

    def parse(self, bytes text not None):
        """Return the leading numbers, their count per row, values, indices, their count per row, and query ids."""
        # Every scan stops at a newline, so with one at the end none needs a bounds check.
        if text and not text.endswith(b"\n"):
            text += b"\n"
        cdef const char *p = text
        cdef Py_ssize_t n_rows = 0, numbers_before, values_before
        self.end = p + len(text)
        self.allocate(p, len(text))

        while p < self.end:
            p = skip_blanks(p)
            if not ends_row(p[0]):
                numbers_before, values_before = self.n_numbers, self.n_values
                p = self.read_label_list(p) if self.multilabel else self.read_leading(p)
                p = self.read_features(self.read_query(p))
                self.leading_counts[n_rows] = self.n_numbers - numbers_before
                self.value_counts[n_rows] = self.n_values - values_before
                n_rows += 1
            while not is_newline(p[0]):
                p += 1
            p += 1 + (p[0] == c'\r' and p[1] == c'\n')
            self.line += 1

        return (
            np.array(self.leading[:self.n_numbers]),
            np.array(self.leading_counts[:n_rows]),
            np.asarray(self.values[:self.n_values]),
            np.asarray(self.indices[:self.n_values]),
            np.array(self.value_counts[:n_rows]),
            np.array(self.queries[:self.n_queries]),
        )

    cdef int allocate(self, const char *text, Py_ssize_t size) except -1:
        """Size the output by the text alone: a value needs a colon, a row or a number at least two bytes."""
        cdef Py_ssize_t i, n_colons = 0, n_words = size // 2 + 1
        for i in range(size):
            n_colons += text[i] == c':'
        self.values = np.empty(n_colons + 1)
        self.indices = np.empty(n_colons + 1, np.int64)
        self.queries = np.empty(n_colons + 1, np.int64)
        self.leading = np.empty(n_words)
        self.leading_counts = np.empty(n_words, np.int64)
        self.value_counts = np.empty(n_words, np.int64)
        self.n_numbers = self.n_values = self.n_queries = 0
        return 0

    cdef int check_special(self, const char *word, const char *end) except -1:
        """Allow NaN and infinity only where they are both permitted and spelled out."""
        cdef const char *last = end - 1
        if is_digit(last[0]) or last[0] == c'.':
            raise fault(word, "is too large for float64")
        if self.finite:
            raise fault(word, "is not finite")
        return 0

    cdef const char *read_label(self, const char *word) except NULL:
        cdef double value = 0
        cdef const char *p = read_decimal(word, self.end, &value)
        if p == NULL or not (ends_word(p[0]) or self.multilabel and p[0] == c','):
            raise fault(word, "is not a numeric label" if self.n_leading == 1 else "is not a number")
        if not isfinite(value):
            self.check_special(word, p)
        self.leading[self.n_numbers] = value
        self.n_numbers += 1
        return p

    cdef const char *read_leading(self, const char *p) except NULL:
        cdef Py_ssize_t i
        for i in range(self.n_leading):
            if ends_row(p[0]) or word_has_colon(p):
                if self.n_leading == 1:
                    raise fault(p, "stands where the label should be")
                raise ValueError(f"expected {self.n_leading} numbers before the features, found {i}")
            p = skip_blanks(self.read_label(p))
        return p

    cdef const char *read_label_list(self, const char *p) except NULL:
        if word_has_colon(p):
            return p
        p = self.read_label(p)
        while p[0] == c',':
            p = self.read_label(p + 1)
        return skip_blanks(p)

    cdef const char *read_query(self, const char *word) except NULL:
        cdef bint present = word[0] == c'q' and word[1] == c'i' and word[2] == c'd' and word[3] == c':'
        cdef int64_t query = 0
        if self.keep_queries and self.rows_have_queries == (not present):
            raise ValueError("either every row or none must have a qid")
        self.rows_have_queries = present
        if not present:
            return word
        cdef const char *p = word + 4
        if not self.keep_queries:
            while not ends_word(p[0]):
                p += 1
            return skip_blanks(p)
        cdef bint negative = p[0] == c'-'
        p = read_natural(p + negative, &query)
        if p == NULL or not ends_word(p[0]):
            raise fault(word, "does not give a 64-bit integer")
        self.queries[self.n_queries] = -query if negative else query
        self.n_queries += 1
        return skip_blanks(p)

    cdef const char *read_features(self, const char *p) except NULL:
        cdef const char *word
        cdef int64_t index = 0, previous = -1
        cdef double value = 0
        while not ends_row(p[0]):
            word = p
            p = read_natural(p, &index)
            if p == NULL or p[0] != c':':
                if word_has_colon(word):
                    raise fault(word, "has an index that is not a whole number from 0 to 2**63 - 2")
                raise fault(word, "is not an index:value pair")
            if index <= previous:
                raise fault(word, f"follows index {previous}; indices must be sorted and unique")
            if index < self.min_index:
                raise fault(word, f"has index {index}, but indices start at {self.min_index}")
            if index > self.max_index:
                raise fault(word, f"has an index above {self.max_index}, the limit for this number of features")
            # LIBSVM allows blanks after the colon.
            p = read_decimal(skip_blanks(p + 1), self.end, &value)
            if p == NULL or not ends_word(p[0]):
                raise fault(word, "has a value that is missing or not a number")
            if not isfinite(value):
                self.check_special(word, p)
            self.indices[self.n_values] = index
            self.values[self.n_values] = value
            self.n_values += 1
            previous = index
            p = skip_blanks(p)
        return p
