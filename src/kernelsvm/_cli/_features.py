"""From a table's columns to features: missing numbers are filled, and each category becomes a column of 0 and 1."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from kernelsvm._cli._cells import respell
from kernelsvm._cli._columns import Column
from kernelsvm._cli._report import caution
from kernelsvm._cli._table import Table
from kernelsvm._runtime.memory import available_bytes
from kernelsvm._types import Floats

# A warning names at most this many categories.
CATEGORIES_NAMED = 3
# In fewer rows than this, a feature's values can look like ids by chance.
ROWS_TO_JUDGE_IDS = 20

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|index|key|no))|.*[a-z](Id|ID)")


def learn_columns(table: Table, fill: str | float | None, path: str) -> list[Column]:
    """Return the columns of a training table, with their categories and the values that fill their gaps."""
    numbers, texts, learned = iter(table.numbers.T), iter(table.texts), []
    n_rows, is_alone = len(table.numbers), table.numbers.shape[1] + len(table.texts) == 1
    for column in table.columns:
        is_id = False
        if column.kind == "category":
            column = column._replace(categories=(categories := sorted(set(next(texts)))))
            is_id = len(categories) == n_rows
            warn_of_lookalikes(categories, path, f"categories of column {column}")
        elif column.kind == "number":
            values = next(numbers)
            column, is_id = column._replace(fill=_fill(values, fill, column, path)), _counts_rows(values, column)
        if is_id and n_rows >= ROWS_TO_JUDGE_IDS and not is_alone:
            caution(f"{path}: column {column} looks like a row id, which predicts nothing; try --drop {column}")
        learned.append(column)
    return learned


def warn_of_lookalikes(texts: list[str], path: str, what: str) -> None:
    """Warn of the first two distinct texts that differ only in case, Unicode form or a final full stop."""
    seen: dict[str, str] = {}
    for text in texts:
        earlier = seen.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)
        if earlier != text:
            caution(f"{path}: among the {what}, {earlier!a} and {text!a} look alike, but count as two")
            return


def _fill(values: Floats, fill: str | float | None, column: Column, path: str) -> float | None:
    if not isinstance(fill, str):
        return fill
    if not len(known := values[~np.isnan(values)]):
        raise ValueError(f"{path}: column {column} has no values, and so no {fill}; use --drop {column}")
    return float(known.mean() if fill == "mean" else np.median(known))


def _counts_rows(values: Floats, column: Column) -> bool:
    """Tell whether values are distinct integers that are in order, have no gaps, or have the name of an id."""
    if (values % 1).any() or len(np.unique(values)) < len(values):
        return False
    is_ordered = len(np.unique(np.sign(np.diff(values)))) == 1
    return bool(is_ordered or np.ptp(values) < len(values) or _ID_NAME.fullmatch(column.name or ""))


def make_features(table: Table, columns: Sequence[Column], path: str) -> Floats:
    """Return the matrix of features, given the table's columns as they were learned."""
    used = [column for column in columns if column.kind != "dropped"]
    if not table.texts and all(column.fill is None for column in used):
        return table.numbers
    widths = [len(column.categories or "1") for column in used]
    if len(table.numbers) * sum(widths) * table.numbers.itemsize > available_bytes():
        widest = used[np.argmax(widths)]
        raise ValueError(f"{path}: {sum(widths):,} features are too many for the memory; train with --drop {widest}")
    X, numbers, texts = np.zeros((len(table.numbers), sum(widths))), iter(table.numbers.T), iter(table.texts)
    for column, start in zip(used, np.cumsum([0, *widths[:-1]]), strict=True):
        if column.categories is None:
            X[:, start] = np.nan_to_num(next(numbers), nan=column.fill or 0.0)
            continue
        cells = respell(next(texts), column.categories)
        places = {text: place for place, text in enumerate(column.categories, start)}
        found = np.array([places.get(cell, -1) for cell in cells])
        X[found >= 0, found[found >= 0]] = 1
        if unseen := sorted(set(cells) - places.keys()):
            listed = ", ".join(map(repr, unseen[:CATEGORIES_NAMED])) + ", ..." * (len(unseen) > CATEGORIES_NAMED)
            caution(f"{path}: column {column} has categories that training did not, which count as none: {listed}")
    return X


def feature_names(columns: Sequence[Column]) -> list[str] | None:
    """Name the features, if the table has a header. That of a category is ``column=category``."""
    if not columns or columns[0].name is None:
        return None
    used = (column for column in columns if column.kind != "dropped")
    return [f"{c.name}{end}" for c in used for end in ([f"={text}" for text in c.categories or ()] or [""])]
