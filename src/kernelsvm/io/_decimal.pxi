# Decimal text to the nearest float64, whatever the locale.
#
# A number is read as digits * 10**exponent and then takes the first of three routes that is certain to round
# correctly: one exact operation (Clinger, 1990), one integer product (the first stage of Eisel and Lemire's method,
# arXiv 2101.11408), or Python's own arbitrary-precision conversion.

from libc.math cimport ldexp
from libc.stdint cimport uint64_t


cdef extern from "Python.h":
    double PyOS_string_to_double(const char *text, char **end, void *overflow_exception)
    void PyErr_Clear()


cdef enum:
    MAX_DIGITS = 19  # any 19 digits fit in 64 bits
    MAX_EXACT_POWER = 22  # the last power of ten that float64 holds exactly
    MAX_POWER = 280  # up to here, 19 digits neither overflow nor become subnormal
    MAX_EXPONENT_DIGITS = 4  # longer exponents are left to Python, so that ours cannot overflow

cdef double exact_powers[MAX_EXACT_POWER + 1]
# 10**(i - MAX_POWER) is power_bits[i] * 2**power_shifts[i], rounded down to 64 significant bits.
cdef uint64_t power_bits[2 * MAX_POWER + 1]
cdef int power_shifts[2 * MAX_POWER + 1]


cdef int tabulate_powers() except -1:
    cdef int i
    cdef object power = 1, one = 1
    for i in range(MAX_POWER + 1):
        size = power.bit_length()
        if i <= MAX_EXACT_POWER:
            exact_powers[i] = power
        if i > 0:
            power_bits[MAX_POWER - i] = (one << (size + 63)) // power
            power_shifts[MAX_POWER - i] = -(size + 63)
        power_bits[MAX_POWER + i] = (power << 64) >> size
        power_shifts[MAX_POWER + i] = size - 64
        power *= 10
    return 0


tabulate_powers()


cdef inline bint is_digit(char c) noexcept nogil:
    return c'0' <= c <= c'9'


cdef inline uint64_t high_product(uint64_t a, uint64_t b) noexcept nogil:
    """The upper 64 bits of a * b. MSVC has no 128-bit integer."""
    cdef uint64_t low = 0xFFFFFFFFU
    cdef uint64_t first = (a >> 32) * (b & low) + (((a & low) * (b & low)) >> 32)
    cdef uint64_t second = (a & low) * (b >> 32) + (first & low)
    return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32)


cdef inline bint round_to_double(uint64_t digits, Py_ssize_t exponent, double *value) noexcept nogil:
    """Round digits * 10**exponent, or return False if that takes more precision."""
    cdef int shift = 0, step = 32, spare
    cdef uint64_t product, half, rest
    if digits == 0:
        value[0] = 0
        return True
    if digits >> 53 == 0 and -MAX_EXACT_POWER <= exponent <= MAX_EXACT_POWER:
        value[0] = digits / exact_powers[-exponent] if exponent < 0 else digits * exact_powers[exponent]
        return True
    if not -MAX_POWER <= exponent <= MAX_POWER:
        return False
    while step:
        if digits >> (64 - step) == 0:
            digits <<= step
            shift += step
        step >>= 1
    product = high_product(digits, power_bits[MAX_POWER + exponent])
    spare = 10 + <int>(product >> 63)  # bits beyond the 53 that are kept
    half = <uint64_t>1 << (spare - 1)
    rest = product & (2 * half - 1)
    # The true product lies in [product, product + 2), so only these two could be on either side of a tie.
    if rest == half or rest == half - 1:
        return False
    value[0] = ldexp(
        <double>((product >> spare) + (rest > half)), power_shifts[MAX_POWER + exponent] + 64 + spare - shift
    )
    return True


cdef const char *read_with_python(const char *start, double *value) noexcept:
    cdef char *end
    value[0] = PyOS_string_to_double(start, &end, NULL)
    if end == start:
        PyErr_Clear()
        return NULL
    return end


cdef inline const char *read_decimal(const char *start, double *value) noexcept:
    """Read a number from NUL-terminated text. Return where it ends, or NULL if there is none."""
    cdef const char *p = start + (start[0] == c'-' or start[0] == c'+')
    cdef const char *mark
    cdef uint64_t digits = 0
    cdef Py_ssize_t n_digits, exponent = 0, written = 0
    cdef bint negative_exponent
    if not (is_digit(p[0]) or p[0] == c'.' and is_digit(p[1])):
        return read_with_python(start, value)  # nan, inf, or no number

    while p[0] == c'0':
        p += 1
    mark = p
    while is_digit(p[0]):
        digits = 10 * digits + (p[0] - c'0')
        p += 1
    n_digits = p - mark
    if p[0] == c'.':
        p += 1
        while n_digits == 0 and p[0] == c'0':
            p += 1
            exponent -= 1
        mark = p
        while is_digit(p[0]):
            digits = 10 * digits + (p[0] - c'0')
            p += 1
        n_digits += p - mark
        exponent -= p - mark

    if p[0] == c'e' or p[0] == c'E':
        negative_exponent = p[1] == c'-'
        p += 1 + (negative_exponent or p[1] == c'+')
        mark = p
        while is_digit(p[0]) and p - mark < MAX_EXPONENT_DIGITS:
            written = 10 * written + (p[0] - c'0')
            p += 1
        if p == mark or is_digit(p[0]):
            return read_with_python(start, value)
        exponent += -written if negative_exponent else written

    if n_digits > MAX_DIGITS or not round_to_double(digits, exponent, value):
        return read_with_python(start, value)
    if start[0] == c'-':
        value[0] = -value[0]
    return p
