"""Options in LIBSVM's style, and those that several commands share."""

import argparse
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn


class UsageError(ValueError):
    """The command line itself is at fault."""


class Parser(argparse.ArgumentParser):
    """Leaves -h to shrinking, reads ``-w1 5`` as ``--weight 1=5``, and raises its errors."""

    def __init__(self, prog: str, description: str | None) -> None:
        super().__init__(prog, description=description, add_help=False, allow_abbrev=False)
        self.add_argument("--help", action="help", help="show this help")
        # The pattern that argparse has would take -1e-3 for an option.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def parse(self, words: Sequence[str]) -> argparse.Namespace:
        """Parse options and file names, in any order."""
        rest, spelled = iter(words), []
        for word in rest:
            spelled.append(f"--weight={word[2:]}={next(rest, '')}" if word.startswith("-w") else word)
        return self.parse_intermixed_args(spelled)

    def error(self, message: str) -> NoReturn:
        """Raise `UsageError`."""
        raise UsageError(f"{message}; see '{self.prog} --help'")


def numbered(*names: str) -> Callable[[str], str]:
    """Make an option type that takes one of `names`, or its number counted from 0."""
    meanings = {str(number): name for number, name in enumerate(names)} | {name: name for name in names}

    def read(word: str) -> str:
        if (key := word.lower().replace("_", "-")) not in meanings:
            raise argparse.ArgumentTypeError(f"{word!r} is not one of {list_numbered(names)}")
        return meanings[key]

    return read


def list_numbered(names: Sequence[str]) -> str:
    """List names with their numbers."""
    return ", ".join(f"{number} {name}" for number, name in enumerate(names))


def integer(test: Callable[[int], bool], wording: str) -> Callable[[str], int]:
    """Make an option type that takes the integers that pass `test`."""

    def read(word: str) -> int:
        if not re.fullmatch(r"[+-]?\d+", word) or not test(int(word)):
            raise argparse.ArgumentTypeError(f"{word!r} is not {wording}")
        return int(word)

    return read


COUNT = integer(lambda value: value > 0, "a positive integer")
FOLDS = integer(lambda value: value > 1, "a number of at least 2 folds")
JOBS = integer(lambda value: value != 0, "a number of threads, or -1 for every core")


def add_table_options(parser: argparse.ArgumentParser, *flags: str) -> None:
    """Add --label, --encoding, and the named ones of --drop, --one-hot and --fill."""
    add = parser.add_argument_group("tables", "A COLUMN is a name, or a number from 1.").add_argument
    add("--label", metavar="COLUMN", help="read the data as CSV or TSV, with labels in this column")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8, or that of a model's training)")
    several: dict[str, Any] = {"action": "append", "metavar": "COLUMN"}
    if "--drop" in flags:
        add("--drop", **several, help="leave out this column; may be repeated, or list several with commas")
    if "--one-hot" in flags:
        add("--one-hot", **several, help="give each category in this text column a feature; may be repeated too")
    if "--fill" in flags:
        add("--fill", type=_fill, metavar="VALUE", help="replace missing numbers: by mean, median or a number")
    parser.set_defaults(drop=[], one_hot=[], fill=None)


def _fill(word: str) -> str | float:
    try:
        if word in ("mean", "median") or math.isfinite(float(word)):
            return word if word.isalpha() else float(word)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{word!r} is not mean, median or a finite number")


def add_probability(parser: argparse.ArgumentParser, meaning: str) -> None:
    """Add LIBSVM's -b, and --probability."""
    parser.add_argument("-b", dest="probability", type=int, choices=(0, 1), default=0, help=f"{meaning} (default 0)")
    parser.add_argument("--probability", action="store_const", const=1, help="the same as -b 1")


def add_running(parser: argparse.ArgumentParser) -> None:
    """Add --jobs and --quiet."""
    parser.add_argument("-j", "--jobs", type=JOBS, metavar="N", help="threads (default: every core)")
    parser.add_argument("-q", "--quiet", action="store_true", help="print no progress or summary")
