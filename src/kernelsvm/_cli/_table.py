"""A CSV or TSV file as values: its features and its labels."""

import io
import math
import sys
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import mode
from typing import NamedTuple, TextIO

import numpy as np

from kernelsvm._cli._cells import (
    BOOLEANS,
    MISSING,
    NUMBER,
    SAMPLE_LINES,
    Row,
    has_decimal_commas,
    read_cells,
    read_number,
    split_titles,
    why_not_a_number,
)
from kernelsvm._cli._columns import Column, Layout, TableOptions, find_columns
from kernelsvm._types import Array, Floats
from kernelsvm.io._streams import File, file_name, reading


class Table(NamedTuple):
    """The contents of a file.

    Attributes
    ----------
    numbers : ndarray
        It has a column for each "number" in `columns`, with NaN where a value is missing.
    texts : list of lists
        The cells of each "category" in `columns`.
    y : ndarray of float64 or str, or None
    doubts : list of str
        Lines that may have been misread, each with the reason.
    """

    columns: list[Column]
    numbers: Floats
    texts: list[list[str]]
    y: Array | None
    doubts: Sequence[str] = ()


def read_table(file: File, options: TableOptions) -> Table:
    """Read a table, finding its separator, header and decimal mark."""
    encoding = options.encoding or "utf-8"
    with reading(file) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding=encoding, newline="")
        except LookupError:
            raise ValueError(f"{encoding!r} is no text encoding; try --encoding cp1252 or utf-16") from None
        try:
            return _parse(text, options)
        except UnicodeError:
            cause = f"the file is not {encoding} text; name its encoding, as in --encoding cp1252 or utf-16"
            raise ValueError(f"{file_name(file)}: {cause}") from None
        except ValueError as error:
            joint = ", " if str(error).startswith("line ") else ": "
            raise ValueError(f"{file_name(file)}{joint}{error}") from None
        finally:
            text.detach()


def _parse(text: TextIO, options: TableOptions) -> Table:
    used = [column.name for column in options.trained if column.kind != "dropped"]
    head, rest, separator = read_cells(text, used[0] if len(used) == 1 and options.label is None else None)
    titles, below = split_titles(head)
    if not below:
        raise ValueError("the file has no data rows")
    layout, first = find_columns(below, options), below[0]
    # Unless a header follows, what looks like a padded title may be a row whose last values are missing.
    padded = [] if layout.has_header else [row for row in titles if row.width >= layout.width]
    with_gaps = [row for row in padded if _begins_like_data(row, below, layout.columns)]
    sample = below[1:] if layout.has_header else with_gaps + below
    if not sample:
        raise ValueError("the file has no data rows")
    doubts = {row.line: "this short line of text is skipped as a title" for row in padded if row not in with_gaps}
    with_numbers = layout.places("number") + ([] if layout.label is None else [layout.label])
    comma = separator != "," and has_decimal_commas(row.cell(place) for row in sample for place in with_numbers)
    table = _read_values(_checked(first, sample, rest, layout, doubts), layout, comma, options)
    if not layout.has_header and _may_number_columns(table.numbers):
        doubts[first.line] = "0, 1, ... is read as a row; if it is a header, put names in its place"
    return table._replace(doubts=[f"line {line}: {doubt}" for line, doubt in doubts.items()])


def _checked(
    first: Row, sample: list[Row], rest: Iterator[Row], layout: Layout, doubts: dict[int, str]
) -> Iterator[Row]:
    """Yield the rows, refuse one of the wrong width, and add the first line of each doubtful kind to the `doubts`."""
    needed = 1 + max(layout.places("number") + layout.places("category"))
    # Where the last column has gaps, an unquoted separator may push nothing past it but an empty cell.
    has_gaps = any(len(row.cells) < layout.width for row in sample)
    usual_width = max(first.width, mode(row.width for row in sample)) if has_gaps else math.inf
    bare_line = wide_line = 0
    for row in chain(sample, rest):
        if len(row.cells) > layout.width or row.width < needed:
            raise ValueError(f"line {row.line}: {row.width} columns, but line {first.line} has {layout.width}")
        bare_line = bare_line or row.bare_line
        wide_line = wide_line or (row.line if row.width > usual_width else 0)
        yield row
    if wide_line:
        doubts[wide_line] = "more cells than the other rows have; if one holds the separator, quote it"
    # Spreadsheets write such a line for a gap, and pandas for a row whose values are all missing.
    if bare_line and layout.label is None:
        doubts[bare_line] = "a line of empty cells is skipped; if it is a row, write NA in a cell"


def _read_values(rows: Iterator[Row], layout: Layout, comma: bool, options: TableOptions) -> Table:
    columns, label, numeric = layout.columns, layout.label, layout.places("number")
    texts: dict[int, list[str]] = {place: [] for place in layout.places("category")}
    values, labels, lines = array("d"), [], []
    for row in rows:
        cells = row.cells + [""] * (layout.width - len(row.cells))
        for place in numeric:
            if (number := read_number(cells[place], comma)) is None:
                number = _other_value(row, place, columns[place], comma, options)
            values.append(number)
        for place, seen in texts.items():
            seen.append(sys.intern(cells[place]))
        labels.append("" if label is None else cells[label])
        lines.append(row.line)
    y = None if label is None else _labels(labels, lines, comma, options.text_labels)
    return Table(list(columns.values()), np.asarray(values).reshape(len(lines), len(numeric)), list(texts.values()), y)


def _begins_like_data(row: Row, below: list[Row], columns: dict[int, Column]) -> bool:
    """Tell whether a row's first text marks a missing value, recurs below, or is a category of the model."""
    place, cell = next((place, cell) for place, cell in enumerate(row.cells) if cell)
    categories = columns[place].categories if place in columns else None
    return cell.lower() in MISSING or cell in (categories or ()) or any(other.cell(place) == cell for other in below)


def _may_number_columns(numbers: Floats) -> bool:
    """Tell whether the first row counts up from 0, as pandas' default header does, above fractions."""
    counts_up = numbers.shape[1] > 1 and (numbers[0] == np.arange(numbers.shape[1])).all()
    return bool(counts_up and (numbers[1:SAMPLE_LINES] % 1 > 0).any())


def _other_value(row: Row, place: int, column: Column, comma: bool, options: TableOptions) -> float:
    """Return the value of a cell that is not a number, or refuse it with the flag that would mend it."""
    cell = row.cell(place)
    if cell.lower() in BOOLEANS:
        return BOOLEANS[cell.lower()]
    if cell.lower() in MISSING:
        if options.fill is not None or column.fill is not None:
            return math.nan
        hint = f"; train with --fill median, mean or a number, or with --drop {column}"
    elif options.trained:
        hint = ""
    else:
        hint = f"; give --label {column} if it holds the labels" * (options.label is None)
        hint += f"; train with --one-hot {column} if it holds categories, or with --drop {column}"
    where = repr(column.name) if column.name else place + 1
    raise ValueError(f"line {row.line}, column {where}: {why_not_a_number(cell, comma)}{hint}")


def _is_code(cell: str, number: float | None) -> bool:
    """Tell whether digits would come back changed from a float64, which is written unpadded, to 17 digits."""
    digits = cell[1:].lstrip("0") if cell[0] in "+-\N{MINUS SIGN}" else cell
    return digits.isascii() and digits.isdecimal() and digits != f"{abs(number or 0):.17g}"


def _labels(cells: list[str], lines: list[int], comma: bool, as_text: bool) -> Array:
    counts = Counter(cells)
    numbers = {cell: read_number(cell, comma) for cell in counts}
    words = [cell for cell, number in numbers.items() if number is None]
    mostly_numbers = not as_text and 2 * sum(counts[word] for word in words) < len(cells)
    for word in words:
        # Among numbers, a lone word is a slip or a footer, not a class. Among words, "NA" may well be a class.
        slip = word.lower() in MISSING or counts[word] == 1 or NUMBER.fullmatch(word)
        if not word or (mostly_numbers and slip):
            raise ValueError(f"line {lines[cells.index(word)]}, label: {why_not_a_number(word, comma)}")
        if "\n" in word or "\r" in word:
            raise ValueError(f"line {lines[cells.index(word)]}: a label spans lines; is a closing quote missing?")
    if as_text or words or any(_is_code(cell, numbers[cell]) for cell in counts):
        return np.array(cells)
    return np.array([numbers[cell] for cell in cells])
