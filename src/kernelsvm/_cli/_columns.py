"""Which column of a table is which: its header, and the columns that options or a trained model name."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from kernelsvm._cli._cells import MISSING, NUMBER, Row, is_value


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


class Layout(NamedTuple):
    """A table's `columns` by their place in the file and in the order of the features, and the place of its `label`."""

    columns: dict[int, Column]
    label: int | None
    width: int
    has_header: bool

    def places(self, kind: str) -> list[int]:
        """Return the places of the columns of one kind."""
        return [place for place, column in self.columns.items() if column.kind == kind]


def find_columns(sample: list[Row], options: TableOptions) -> Layout:
    """Work out the layout of a table from its first rows, below any title."""
    first = sample[0]
    # A first row of data may end in missing values, which the rows below it show to be columns.
    padded = min(first.width, max(len(row.cells) for row in sample))
    label = None if options.label is None else _find(first, options.label)
    names = _names(first) if _is_header(sample, padded, label, options) else None
    width = padded if names is None else len(names)
    columns = _choose_columns(first, width, names, label, options)
    _check_count(first, list(columns.values()), options.trained)
    return Layout(columns, label, width, names is not None)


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
        names = [name if _plain(other) == _plain(name) else other for other in names]
    if name not in names:
        shown = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
        raise ValueError(f"line {header.line}: no column is named {name!r}; the line has {shown}")
    if names.count(name) > 1:
        raise ValueError(f"line {header.line}: several columns are named {name!r}")
    return names.index(name)


def _plain(name: str) -> str:
    return name.removeprefix("# ").casefold()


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
        seen = ({*(column.categories or ()), *(row.cell(place) for row in below)} for place, column in columns.items())
        return not any(first.cell(place) in texts for place, texts in zip(columns, seen, strict=True))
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
    places = [place for place in range(1 if _has_row_ids(first, names, options) else 0, width) if place != label]
    # Columns that have their trained names and order need no search, which repeated names would defeat.
    found = [names[place] for place in places] if names else []
    is_as_trained = any(found == [column.name for column in trained] for trained in (options.trained, used))
    if names and used and used[0].name is not None and not is_as_trained:
        columns = {_find_name(first, str(column.name)): column for column in used}
        if label in columns:
            raise ValueError(f"column {names[label]!r} cannot be both the label and a feature")
        return columns
    for trained in options.trained, used:
        if len(trained) == len(places):
            return dict(zip(places, trained, strict=True))
    kinds: dict[int, str] = {}
    for kind, words in ("dropped", options.drop), ("category", options.one_hot):
        for word in _listed(first, words):
            if (place := _find(first, word)) == label or kinds.setdefault(place, kind) != kind:
                raise ValueError(f"column {word} is given to more than one of --label, --drop and --one-hot")
    return {place: Column(names[place] if names else None, place + 1, kinds.get(place, "number")) for place in places}


def _has_row_ids(first: Row, names: list[str] | None, options: TableOptions) -> bool:
    """Tell whether the first column has no name, as when pandas and R write their row ids, and is not asked for."""
    is_unnamed = names is not None and names[0] in ("", "Unnamed: 0")
    return is_unnamed and 0 not in [_find(first, word) for word in _listed(first, options.one_hot)]


def _check_count(first: Row, columns: list[Column], trained: Sequence[Column]) -> None:
    found, expected = (sum(column.kind != "dropped" for column in some) for some in (columns, trained))
    if not found:
        raise ValueError(f"line {first.line}: there are no feature columns")
    if trained and found != expected:
        hint = "; name the column of labels with --label" * (found - 1 in (expected, len(trained)))
        raise ValueError(f"line {first.line}: {found} feature columns, but {expected} are expected{hint}")
