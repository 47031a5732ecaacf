"""The cells of a CSV or TSV file: its separator, its rows, and the numbers that cells spell."""

import csv
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal, InvalidOperation
from itertools import chain, islice
from typing import NamedTuple, TextIO

# Where several separators fit equally well, the earlier one is taken.
SEPARATORS = "\t;,| "
# This many lines get past any title, and show the separator and the decimal mark.
SAMPLE_LINES = 200
# This allows millions of columns, and stops a file without newlines from filling the memory.
MAX_LINE_CHARACTERS = 1 << 26

MISSING = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null"])
BOOLEANS = {"false": 0.0, "true": 1.0}

NUMBER = re.compile(r"[+\N{MINUS SIGN}-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
# A line shows a second cell if it ends in a separator, or begins with a quoted row id, above which R puts no name.
_SECOND_CELL = re.compile(r'[,;|]\s*$|^"[^"]*"[,; ]')
_MAYBE_THOUSANDS = re.compile(r"[+\N{MINUS SIGN}-]?[1-9]\d{0,2},\d{3}")


class Row(NamedTuple):
    """A row's line number, its stripped cells without the empty ones at the end, and its width with those.

    If a line of empty cells was skipped since the last row, `bare_line` is its number.
    """

    line: int
    cells: list[str]
    width: int
    bare_line: int = 0

    def cell(self, column: int) -> str:
        """Return a cell, which is empty past the end."""
        return self.cells[column] if column < len(self.cells) else ""


def read_cells(text: TextIO, lone_name: str | None = None) -> tuple[list[Row], Iterator[Row], str]:
    """Return a sample of the first rows, the rows after it, and the separator.

    A file whose first line is just the `lone_name` has one column, so its commas and spaces separate nothing.
    """
    lines = _lines(text)
    head = list(islice(lines, SAMPLE_LINES))
    is_one_column = lone_name is not None and _is_one_column(head, lone_name)
    separator = "\t" if is_one_column else max(SEPARATORS, key=lambda candidate: _fitness(head, candidate))
    rows = _rows(chain(head, lines), separator)
    return list(islice(rows, SAMPLE_LINES)), rows, separator


def _is_one_column(head: list[str], name: str) -> bool:
    lines = [line for line in map(str.strip, head) if line and not line.startswith("#")]
    if not lines or lines[0].strip('"').casefold() != name.casefold():
        return False
    # If the name comes again among other cells, the first line was only a title.
    return not any(_SECOND_CELL.search(line) or name in re.split("[,;|\t]", line) for line in lines[1:] if line != name)


def _lines(text: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS), ""), 1):
        if len(line) == MAX_LINE_CHARACTERS:
            raise ValueError(f"line {number}: the line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
        # UTF-16 can pass for another encoding, with a NUL beside each letter.
        if "\0" in line:
            raise UnicodeError
        yield line.removeprefix("\N{BYTE ORDER MARK}") if number == 1 else line


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Yield the rows that are neither empty nor comments."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line, bare_line, blank_line = 1, 0, 0
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if reader.line_num > line and _swallows_rows(cells, separator):
                raise ValueError(f"line {line}: a cell spans several rows; is a closing quote missing?")
            if cells and not _is_comment(cells, len(raw)):
                # In a table of one column, a blank line is a line of empty cells too.
                yield Row(line, cells, len(raw), bare_line or (blank_line if len(raw) == 1 else 0))
                bare_line = blank_line = 0
            elif raw and not cells:
                bare_line = bare_line or line
            elif not raw:
                blank_line = blank_line or line
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: {error}") from None


def _is_comment(cells: list[str], width: int) -> bool:
    """Tell a comment, which a spreadsheet may have padded, from a row that begins with #N/A or #ff0000."""
    if len(cells) > 1 or cells[0].lower() in MISSING:
        return False
    return cells[0].startswith("#") if width == 1 else cells[0].split()[0] == "#"


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Tell a cell that lacks its closing quote from a note of several lines: some line of it is as wide as a row."""
    later_lines = (line for cell in cells for line in cell.splitlines()[1:])
    return any(line.count(separator) >= len(cells) - 1 for line in later_lines) and any(map(NUMBER.fullmatch, cells))


def _fitness(lines: list[str], separator: str) -> tuple[int, int]:
    """Rank a separator by the numbers that it lays bare, and then by the rows that it cuts to one width.

    Only rows of the commonest width count, so the spaces in a column of addresses cannot pass for separators.
    """
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return 0, 0
    n_numbers, n_rows = Counter[int](), Counter[int]()
    for row in rows:
        n_numbers[len(row)] += sum(is_value(cell.strip()) for cell in row)
        n_rows[len(row)] += len(row) > 1
    return max(n_numbers.values(), default=0), max(n_rows.values(), default=0)


def split_titles(sample: list[Row]) -> tuple[list[Row], list[Row]]:
    """Return the leading rows of text that are clearly narrower than the table, and the others."""
    width = max((len(row.cells) for row in sample[len(sample) // 2 :]), default=0)
    for position, (_, cells, *_) in enumerate(sample):
        # A header that is one name short is not a title: R writes those, and its rows then start with an id.
        narrow = len(cells) < width - 1 or len(cells) == 1 < width
        if not narrow or any(map(is_value, cells)):
            return sample[:position], sample[position:]
    return sample, []


def is_value(cell: str) -> bool:
    """Tell whether a cell looks like a number, with either decimal mark, or is True or False."""
    return bool(NUMBER.fullmatch(cell)) or cell.lower() in BOOLEANS


def has_decimal_commas(cells: Iterable[str]) -> bool:
    """Tell whether some cell is a number whose comma cannot be a thousands separator."""
    return any("," in cell and NUMBER.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)


def read_number(cell: str, comma: bool) -> float | None:
    """Return the finite number that a cell spells, if any. `comma` says that the decimal mark is a comma."""
    if "_" in cell or (comma and "." in cell):
        return None
    cell = cell.replace("\N{MINUS SIGN}", "-")
    try:
        value = float(cell.replace(",", ".") if comma else cell)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def value_of(text: str) -> Decimal | None:
    """Return the exact value of a text that `is_value`. True is 1."""
    if not is_value(text):
        return None
    try:
        return Decimal(BOOLEANS.get(text.lower(), text.replace("\N{MINUS SIGN}", "-").replace(",", ".")))
    except InvalidOperation:
        # A hexadecimal code can look like a number with an exponent of twenty digits.
        return None


def respell(texts: list[str], known: Collection[str]) -> list[str]:
    """Replace each unknown text by the one known text of its value, if any. Programs write 2 or 2.0, True or TRUE."""
    counts = Counter(map(value_of, known))
    by_value = {value_of(text): text for text in known if counts[value_of(text)] == 1}
    by_value.pop(None, None)
    spellings = {text: by_value.get(value_of(text), text) for text in set(texts).difference(known)}
    return [spellings.get(text, text) for text in texts]


def why_not_a_number(cell: str, comma: bool) -> str:
    """Explain why `read_number` gave None."""
    if cell.lower() in MISSING:
        return "the value is missing"
    if comma and "." in cell:
        return f"{cell[:40]!r} has a point, but the file has decimal commas"
    hint = "; write a decimal point and no thousands separator" * ("," in cell and not re.search(r"[^\W\d]", cell))
    return f"{cell[:40]!r} is not a finite number{hint}"
