"""CSV and TSV files: numeric features, and perhaps one column of labels."""

from __future__ import annotations

import csv
import io
import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from kernelsvm.io._streams import File, file_name, reading

SEPARATORS = "\t;,| "  # in order of preference, where several fit
SAMPLE_LINES = 200  # enough to get past any title and see the separator and the decimal mark
MAX_LINE_CHARACTERS = 1 << 26  # millions of columns; stops a file without newlines from filling the memory
MISSING = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null"])

_NUMBER = re.compile(r"[+\N{MINUS SIGN}-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+\N{MINUS SIGN}-]?[1-9]\d{0,2},\d{3}")
_PADDED_CODE = re.compile(r"0\d+")


class Table(NamedTuple):
    """The contents of a file. The names are None if it has no header."""

    X: np.ndarray
    y: np.ndarray | None  # float64 or str
    feature_names: list[str] | None
    label_name: str | None


class _Row(NamedTuple):
    line: int
    cells: list[str]  # stripped, and without the empty ones at the end


def read_table(
    file: File, label: str | int | None = None, *, features: Sequence[str] | None = None, text_labels: bool = False
) -> Table:
    """Read a table, finding its separator, header and decimal mark.

    `label` is a column's name or one-based number (also as a string of digits), or None if there are no labels.
    `features` picks and orders the feature columns by name if the file has a header; by default they are all the
    other columns. Labels are numbers if they all look like numbers, unless `text_labels` is set.
    """
    if isinstance(label, str):
        label = int(label) if label.strip().isdecimal() else label.strip()
    with reading(file) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
        try:
            return _parse(_lines(text), label, features, text_labels)
        except UnicodeDecodeError:
            raise ValueError(f"{file_name(file)}: the file is not UTF-8 text; save it as UTF-8") from None
        except ValueError as error:
            joint = ", " if str(error).startswith("line ") else ": "
            raise ValueError(f"{file_name(file)}{joint}{error}") from None
        finally:
            text.detach()


def _parse(lines: Iterator[str], label: str | int | None, features: Sequence[str] | None, text_labels: bool) -> Table:
    head = list(islice(lines, SAMPLE_LINES))
    separator = max(SEPARATORS, key=lambda candidate: _fitness(head, candidate))
    rows = _rows(chain(head, lines), separator)
    sample = _without_titles(list(islice(rows, SAMPLE_LINES)))
    if not sample:
        raise ValueError("the file has no data rows")

    first = sample[0]
    label_column = _find_label(first, label)
    names = _names(first) if _is_header(sample, label, label_column, features) else None
    if names is not None:
        del sample[0]
    columns = _feature_columns(first, names, label_column, features)
    comma = separator != "," and _has_decimal_commas(sample)

    values, labels, label_lines = array("d"), [], []
    for row in chain(sample, rows):
        if len(row.cells) > len(first.cells):
            raise ValueError(f"line {row.line}: {len(row.cells)} columns, but line {first.line} has {len(first.cells)}")
        cells = row.cells + [""] * (len(first.cells) - len(row.cells))
        numbers = [_number(cells[column], comma) for column in columns]
        if None in numbers:
            column = columns[numbers.index(None)]
            where = repr(names[column]) if names else column + 1
            raise ValueError(f"line {row.line}, column {where}: {_why_not_a_number(cells[column], comma)}")
        values.extend(numbers)  # type: ignore[arg-type]
        if label_column is not None:
            labels.append(cells[label_column])
            label_lines.append(row.line)
    if not values:
        raise ValueError("the file has no data rows")

    return Table(
        np.frombuffer(values).reshape(-1, len(columns)),
        None if label_column is None else _labels(labels, label_lines, comma, text_labels),
        names and [names[column] for column in columns],
        names[label_column] if names and label_column is not None else None,
    )


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS), ""), 1):
        if len(line) == MAX_LINE_CHARACTERS:
            raise ValueError(f"line {number}: the line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
        if "\0" in line:
            raise ValueError(f"line {number}: the file is not UTF-8 text; save it as UTF-8")
        yield line


def _rows(lines: Iterable[str], separator: str) -> Iterator[_Row]:
    """Yield the rows that are neither empty nor comments."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if any("\n" in cell or "\r" in cell for cell in cells) and any(map(_NUMBER.fullmatch, cells)):
                raise ValueError(f"line {line}: a cell spans several lines; is a closing quote missing?")
            if cells and not (cells[0].startswith("#") and len(cells) == 1):
                yield _Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: {error}") from None


def _fitness(lines: list[str], separator: str) -> tuple[int, bool]:
    """The right separator lays bare the most numbers or, failing that, at least occurs."""
    try:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        n_numbers = sum(bool(_NUMBER.fullmatch(cell.strip())) for row in rows for cell in row)
    except csv.Error:
        n_numbers = 0
    return n_numbers, any(separator in line for line in lines)


def _without_titles(sample: list[_Row]) -> list[_Row]:
    """Drop leading rows of text that are clearly narrower than the table."""
    width = max((len(row.cells) for row in sample[len(sample) // 2 :]), default=0)
    for position, (_, cells) in enumerate(sample):
        # A header that is one name short is not a title: R writes those, and its rows then start with an id.
        narrow = len(cells) < width - 1 or len(cells) == 1 < width
        if not narrow or any(map(_NUMBER.fullmatch, cells)):
            return sample[position:]
    return []


def _names(header: _Row) -> list[str]:
    return [header.cells[0].removeprefix("# "), *header.cells[1:]]  # numpy.savetxt makes its header a comment


def _find_name(header: _Row, name: str) -> int:
    names = _names(header)
    if name not in names:
        names = [name if other.casefold() == name.casefold() else other for other in names]
    if name not in names:
        shown = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
        raise ValueError(f"line {header.line}: no column is named {name!r}; the line has {shown}")
    if names.count(name) > 1:
        raise ValueError(f"line {header.line}: several columns are named {name!r}")
    return names.index(name)


def _find_label(first: _Row, label: str | int | None) -> int | None:
    if label is None:
        return None
    if isinstance(label, str):
        return _find_name(first, label)
    if not 1 <= label <= len(first.cells):
        raise ValueError(f"line {first.line}: there is no column {label}; they run from 1 to {len(first.cells)}")
    return label - 1


def _is_header(
    sample: list[_Row], label: str | int | None, label_column: int | None, features: Sequence[str] | None
) -> bool:
    line, cells = sample[0]
    others = [cell for column, cell in enumerate(cells) if column != label_column and cell.lower() not in MISSING]
    n_numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in others)
    if isinstance(label, str):
        if n_numbers and any(label in row.cells for row in sample[1:]):
            raise ValueError(f"line {line}: {label!r} is a label, not the name of a column; give the column's number")
        return True
    if (others and not n_numbers) or (features and set(features) <= set(cells)):
        return True
    if n_numbers < len(others):
        raise ValueError(
            f"line {line}: a mix of numbers and text may be a header or a faulty row; "
            "give the label column by name if it is a header"
        )
    # pandas numbers its columns from 0 unless they have names.
    counts_up = len(others) > 1 and others == [str(number) for number in range(len(others))]
    if counts_up and label_column is not None and not _NUMBER.fullmatch(cells[label_column]):
        return not any(cells[label_column] in row.cells for row in sample[1:])
    if len(others) > 2 and cells[cells[0] == "" :] == [str(number) for number in range(len(cells) - (cells[0] == ""))]:
        raise ValueError(f"line {line}: 0, 1, 2, ... may be a header or data; put names above the columns")
    return False


def _feature_columns(
    first: _Row, names: list[str] | None, label_column: int | None, features: Sequence[str] | None
) -> list[int]:
    if names is not None and features is not None:
        columns = [_find_name(first, name) for name in features]
        if label_column in columns:
            raise ValueError(f"column {names[label_column]!r} cannot be both the label and a feature")
    else:
        has_row_ids = names is not None and names[0] in ("", "Unnamed: 0")  # as pandas and R write them
        columns = [column for column in range(has_row_ids, len(first.cells)) if column != label_column]
    if not columns:
        raise ValueError(f"line {first.line}: there are no feature columns")
    if features is not None and len(columns) != len(features):
        raise ValueError(f"line {first.line}: {len(columns)} feature columns, but {len(features)} are expected")
    return columns


def _has_decimal_commas(sample: list[_Row]) -> bool:
    cells = (cell for row in sample for cell in row.cells if "," in cell)
    return any(_NUMBER.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)


def _number(cell: str, comma: bool) -> float | None:
    if "_" in cell or (comma and "." in cell):
        return None
    cell = cell.replace("\N{MINUS SIGN}", "-")
    try:
        value = float(cell.replace(",", ".") if comma else cell)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _why_not_a_number(cell: str, comma: bool) -> str:
    if cell.lower() in MISSING:
        return "the value is missing"
    if comma and "." in cell:
        return f"{cell[:40]!r} has a point, but the file has decimal commas"
    hint = "; write a decimal point and no thousands separator" if "," in cell else ""
    return f"{cell[:40]!r} is not a finite number{hint}"


def _labels(cells: list[str], lines: list[int], comma: bool, as_text: bool) -> np.ndarray:
    counts = Counter(cells)
    numbers = {cell: _number(cell, comma) for cell in counts}
    words = [cell for cell, number in numbers.items() if number is None]
    mostly_numbers = not as_text and 2 * sum(counts[word] for word in words) < len(cells)
    for word in words:
        # Among numbers, a lone word is a slip or a footer, not a class. Among words, "NA" may well be a class.
        slip = word.lower() in MISSING or counts[word] == 1 or _NUMBER.fullmatch(word)
        if not word or (mostly_numbers and slip):
            raise ValueError(f"line {lines[cells.index(word)]}, label: {_why_not_a_number(word, comma)}")
    if as_text or words or any(map(_PADDED_CODE.fullmatch, counts)):
        return np.array(cells)
    return np.array([numbers[cell] for cell in cells])
