"""The range files of LIBSVM's svm-scale."""

import math
from collections.abc import Iterator
from typing import IO

import numpy as np

from kernelsvm.io._rows import MAX_INDEX
from kernelsvm.io._scaling import Interval, Ranges, check_limits, without_constants
from kernelsvm.io._streams import File, file_name, reading, writing

# A line holds at most three numbers.
MAX_RANGE_LINE_BYTES = 4096


def write_ranges(ranges: Ranges, file: File) -> None:
    """Write a range file, as ``svm-scale -s`` does."""
    x, y = ranges.x, ranges.y
    lines = [] if y is None else ["y", f"{y.lower:.17g} {y.upper:.17g}", f"{y.minimum:.17g} {y.maximum:.17g}"]
    lines += ["x", f"{x.lower:.17g} {x.upper:.17g}"]
    for column, minimum, maximum in zip(ranges.columns.tolist(), x.minimum, x.maximum, strict=True):
        lines.append(f"{column + ranges.first_index} {minimum:.17g} {maximum:.17g}")
    with writing(file) as stream:
        stream.write("".join(f"{line}\n" for line in lines).encode())


def read_ranges(file: File) -> Ranges:
    """Read a range file, as ``svm-scale -r`` does."""
    line_number = 0

    def split_lines(stream: IO[bytes]) -> Iterator[list[str]]:
        nonlocal line_number
        while line := stream.readline(MAX_RANGE_LINE_BYTES):
            line_number += 1
            if len(line) == MAX_RANGE_LINE_BYTES:
                raise ValueError("the line is too long for a range file")
            if words := line.decode("utf-8-sig").split():
                yield words

    with reading(file) as stream:
        try:
            return _parse_ranges(split_lines(stream))
        except ValueError as error:
            raise ValueError(f"{file_name(file)}, line {max(line_number, 1)}: {error}") from None


def _parse_ranges(lines: Iterator[list[str]]) -> Ranges:
    targets = None
    section = next(lines, [])
    if section == ["y"]:
        y_limits = check_limits(*_ordered_pair(next(lines, []), "lower upper"))
        targets = Interval(*_ordered_pair(next(lines, []), "minimum maximum"), *y_limits)
        section = next(lines, [])
    if section != ["x"]:
        raise ValueError("expected the line 'x' that opens the features of a range file")
    limits = check_limits(*_ordered_pair(next(lines, []), "lower upper"))

    indices: list[int] = []
    extremes = []
    for index, *pair in lines:
        previous = indices[-1] if indices else -1
        if not (index.isdecimal() and previous < int(index) <= MAX_INDEX):
            raise ValueError(f"expected a feature index of {previous + 1} or more, found {index!r}")
        indices.append(int(index))
        extremes.append(_ordered_pair(pair, "minimum maximum"))
    minimum, maximum = np.reshape(extremes, (-1, 2)).T
    ranges = without_constants(np.array(indices, np.int64), Interval(minimum, maximum, *limits), targets)
    return ranges._replace(first_index=0).counted_from(min([1, *indices]))


def _ordered_pair(words: list[str], meaning: str) -> tuple[float, float]:
    try:
        low, high = map(float, words)
    except ValueError:
        low = high = math.nan
    if not -math.inf < low <= high < math.inf:
        raise ValueError(f"expected two finite numbers in order ({meaning}), found {' '.join(words)!r}")
    return low, high
