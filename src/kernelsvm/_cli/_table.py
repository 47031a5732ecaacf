"""A CSV or TSV file as columns: its header, its features and its labels."""

import io
import math
import shlex
import sys
from array import array
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, TextIO

import numpy as np

from kernelsvm._cli._cells import (
    BOOLEANS,
    MISSING,
    NUMBER,
    SAMPLE_LINES,
    Row,
    has_decimal_commas,
    is_value,
    read_cells,
    read_number,
    why_not_a_number,
)
from kernelsvm._types import Array, Floats
from kernelsvm.io._streams import File, file_name, reading


class Column(NamedTuple):
    """A column other than the labels. Model files hold these fields by name.

    Attributes
    ----------
    name : str or None
        It is None if the table has no header.
    number : int
        Its place in the training file, from 1.
    kind : str
        "number", "category" or "dropped".
    categories : list of str, or None
        The texts of a "category" column in training, each of which became a feature.
    fill : float or None
        What a missing number becomes, if that is allowed.
    """

    name: str | None
    number: int
    kind: str = "number"
    categories: list[str] | None = None
    fill: float | None = None

    def __str__(self) -> str:
        """Return the word that gives the column on a command line."""
        return shlex.quote(self.name) if self.name and not self.name.isdecimal() else str(self.number)


class TableOptions(NamedTuple):
    """How to read a table. A column is given by its name, or by its number from 1.

    Attributes
    ----------
    fill : str, float or None
        "mean", "median" or a number, if numbers may be missing.
    text_labels : bool
        Whether labels stay text even if they all look like numbers.
    trained : sequence of Column
        The columns that a model was trained on. They take the place of `drop`, `one_hot` and `fill`.
    """

    label: str | None = None
    drop: Sequence[str] = ()
    one_hot: Sequence[str] = ()
    fill: str | float | None = None
    encoding: str | None = None
    text_labels: bool = False
    trained: Sequence[Column] = ()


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
    sample, rest, separator = read_cells(text)
    if not sample:
        raise ValueError("the file has no data rows")
    first = sample[0]
    # A first row of data may end in missing values, which the rows below it show to be columns.
    padded = min(first.width, max(len(row.cells) for row in sample))
    label = None if options.label is None else _find(first, options.label)
    names = _names(first) if _is_header(sample, padded, label, options) else None
    width, sample = (padded, sample) if names is None else (len(names), sample[1:])
    columns = _choose_columns(first, width, names, label, options)
    _check_count(first, list(columns.values()), options.trained)
    numeric = [place for place, column in columns.items() if column.kind == "number"]
    texts: dict[int, list[str]] = {place: [] for place, column in columns.items() if column.kind == "category"}
    with_numbers = numeric if label is None else [*numeric, label]
    comma = separator != "," and has_decimal_commas(row.cell(place) for row in sample for place in with_numbers)

    values, labels, lines, needed = array("d"), [], [], 1 + max(chain(numeric, texts))
    bare_line = 0
    for row in chain(sample, rest):
        bare_line = bare_line or row.bare_line
        if len(row.cells) > width or row.width < needed:
            raise ValueError(f"line {row.line}: {row.width} columns, but line {first.line} has {width}")
        cells = row.cells + [""] * (width - len(row.cells))
        for place in numeric:
            if (number := read_number(cells[place], comma)) is None:
                number = _other_value(row, place, columns[place], comma, options)
            values.append(number)
        for place, seen in texts.items():
            seen.append(sys.intern(cells[place]))
        labels.append("" if label is None else cells[label])
        lines.append(row.line)
    if not lines:
        raise ValueError("the file has no data rows")
    y = None if label is None else _labels(labels, lines, comma, options.text_labels)
    numbers = np.asarray(values).reshape(len(lines), len(numeric))
    doubts = []
    # Spreadsheets write such a line for a gap, and pandas for a row whose values are all missing.
    if bare_line and label is None:
        doubts.append(f"line {bare_line}: a line of empty cells is skipped; if it is a row, write NA in a cell")
    if names is None and _may_number_columns(numbers):
        doubts.append(f"line {first.line}: 0, 1, ... is read as a row; if it is a header, put names in its place")
    return Table(list(columns.values()), numbers, list(texts.values()), y, doubts)


def _may_number_columns(numbers: Floats) -> bool:
    """Tell whether the first row counts up from 0, as pandas' default header does, above fractions."""
    counts_up = numbers.shape[1] > 1 and (numbers[0] == np.arange(numbers.shape[1])).all()
    return bool(counts_up and (numbers[1:SAMPLE_LINES] % 1 > 0).any())


def _names(header: Row) -> list[str]:
    # numpy.savetxt makes its header a comment.
    return [header.cells[0].removeprefix("# "), *header.cells[1:]]


def _find(first: Row, word: str) -> int:
    """Return the place of the column that a word of the command line names or numbers."""
    if not (word := word.strip()).isdecimal():
        return _find_name(first, word)
    if not 1 <= int(word) <= first.width:
        raise ValueError(f"line {first.line}: there is no column {word}; they run from 1 to {first.width}")
    return int(word) - 1


def _find_name(header: Row, name: str) -> int:
    names = _names(header)
    if name not in names:
        names = [name if other.casefold() == name.casefold() else other for other in names]
    if name not in names:
        shown = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
        raise ValueError(f"line {header.line}: no column is named {name!r}; the line has {shown}")
    if names.count(name) > 1:
        raise ValueError(f"line {header.line}: several columns are named {name!r}")
    return names.index(name)


def _listed(first: Row, words: Sequence[str]) -> list[str]:
    """Split lists of columns at their commas, unless a comma is part of a name."""
    return [part.strip() for word in words for part in ([word] if word in first.cells else word.split(","))]


def _is_header(sample: list[Row], width: int, label: int | None, options: TableOptions) -> bool:
    first, below = sample[0], sample[1:]
    line, cells, *_ = first
    if options.label is not None and not (word := options.label.strip()).isdecimal():
        if any(map(is_value, cells)) and any(word in row.cells for row in below):
            raise ValueError(f"line {line}: {word!r} is a label, not the name of a column; give the column's number")
        return True
    if not all(word.isdecimal() for word in _listed(first, [*options.drop, *options.one_hot])):
        return True
    if options.trained and {c.name for c in options.trained if c.kind != "dropped"} <= set(_names(first)):
        return True

    columns = _choose_columns(first, width, None, label, options)
    if not (numeric := [first.cell(place) for place, column in columns.items() if column.kind == "number"]):
        return not any(first.cell(place) == row.cell(place) for place in columns for row in below)
    known = [cell for cell in numeric if cell.lower() not in MISSING]
    if not any(map(is_value, known)):
        return bool(known)
    if text := next((cell for cell in known if not is_value(cell)), None):
        number = cells.index(text) + 1
        raise ValueError(
            f"line {line}: a mix of numbers and text may be a header or a row; if it is a header, give --label by "
            f"name; if column {number} holds text, train with --one-hot {number} or --drop {number}"
        )
    # pandas numbers its columns from 0 unless they have names.
    counts_up = len(known) > 1 and known == [str(number) for number in range(len(known))]
    if counts_up and label is not None and not NUMBER.fullmatch(first.cell(label)):
        return not any(first.cell(label) in row.cells for row in below)
    if len(known) > 2 and cells[cells[0] == "" :] == [str(number) for number in range(len(cells) - (cells[0] == ""))]:
        raise ValueError(f"line {line}: 0, 1, 2, ... may be a header or data; put names above the columns")
    return False


def _choose_columns(
    first: Row, width: int, names: list[str] | None, label: int | None, options: TableOptions
) -> dict[int, Column]:
    """Return the columns by their place in the file, in the order of the features."""
    used = [column for column in options.trained if column.kind != "dropped"]
    if names and used and used[0].name is not None:
        columns = {_find_name(first, str(column.name)): column for column in used}
        if label in columns:
            raise ValueError(f"column {names[label]!r} cannot be both the label and a feature")
        return columns
    # pandas and R write row ids in a first column with no name.
    has_row_ids = names is not None and names[0] in ("", "Unnamed: 0")
    places = [place for place in range(has_row_ids, width) if place != label]
    for trained in options.trained, used:
        if len(trained) == len(places):
            return dict(zip(places, trained, strict=True))
    kinds: dict[int, str] = {}
    for kind, words in ("dropped", options.drop), ("category", options.one_hot):
        for word in _listed(first, words):
            if (place := _find(first, word)) == label or kinds.setdefault(place, kind) != kind:
                raise ValueError(f"column {word} is given to more than one of --label, --drop and --one-hot")
    return {place: Column(names[place] if names else None, place + 1, kinds.get(place, "number")) for place in places}


def _check_count(first: Row, columns: list[Column], trained: Sequence[Column]) -> None:
    found, expected = (sum(column.kind != "dropped" for column in some) for some in (columns, trained))
    if not found:
        raise ValueError(f"line {first.line}: there are no feature columns")
    if trained and found != expected:
        hint = "; name the column of labels with --label" * (found - 1 in (expected, len(trained)))
        raise ValueError(f"line {first.line}: {found} feature columns, but {expected} are expected{hint}")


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
