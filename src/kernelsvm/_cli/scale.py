"""Scale each feature linearly, and print the data in LIBSVM format. Takes the options of svm-scale."""

import argparse
import os
import sys
from contextlib import nullcontext

import numpy as np

from kernelsvm._cli._data import load_data, require_labels, table_options
from kernelsvm._cli._files import check_output, is_same_file
from kernelsvm._cli._options import UsageError, add_table_options
from kernelsvm._cli._report import caution, progress
from kernelsvm.io._range_files import read_ranges, write_ranges
from kernelsvm.io._scaling import find_ranges, unseen_indices, write_scaled
from kernelsvm.io._streams import writing

# A warning names at most this many features.
INDICES_NAMED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("data_file", help="in LIBSVM format, CSV or TSV; - for standard input")
    add("-l", "--lower", type=float, default=-1.0, metavar="X", help="lower limit of the features (default -1)")
    add("-u", "--upper", type=float, default=1.0, metavar="X", help="upper limit of the features (default 1)")
    add("-y", "--target-limits", type=float, nargs=2, metavar=("LOWER", "UPPER"), help="scale the targets too")
    add("-s", "--save", metavar="FILE", help="save the ranges")
    add("-r", "--restore", metavar="FILE", help="use saved ranges and their limits")
    add("-o", "--output", metavar="FILE", help="write here, not to standard output")
    add("-q", "--quiet", action="store_true", help="print no progress")
    add_table_options(parser, "--drop")


def run(arguments: argparse.Namespace) -> None:
    """Scale a file."""
    path, restore = arguments.data_file, arguments.restore
    output = None if arguments.output == "-" else arguments.output
    if arguments.save and restore:
        raise UsageError("-s and -r cannot be used together")
    if arguments.save and _is_output(arguments.save, output):
        raise UsageError("the ranges and the scaled data each need a file of their own")
    for written in filter(None, (arguments.save, output)):
        check_output(written, path, restore or path)
    ranges = read_ranges(restore) if restore else None
    data = load_data(
        path, table_options(arguments), quiet=arguments.quiet, first_index=ranges.first_index if ranges else 1
    )
    X, y = data.X, require_labels(data, path)
    if y.dtype.kind != "f":
        raise ValueError(
            f"{path}: LIBSVM format cannot hold labels such as {str(y[0])!r}; use 'kernelsvm train --scale'"
        )
    if ranges is None:
        ranges = find_ranges(X, y, arguments.lower, arguments.upper, arguments.target_limits)
        ranges = ranges._replace(first_index=data.first_index)
    else:
        ranges = ranges.counted_from(data.first_index)
        if ranges.y is None and arguments.target_limits:
            ranges = ranges._replace(y=find_ranges(X, y, y_limits=arguments.target_limits).y)
        if data.columns and len(ranges.columns) and ranges.columns[-1] >= X.shape[1]:
            caution(f"{restore} has ranges for {ranges.columns[-1] + 1} features, and {path} has only {X.shape[1]}")
        if len(unseen := unseen_indices(X, ranges)):
            listed = ", ".join(map(str, unseen[:INDICES_NAMED])) + ", ..." * (len(unseen) > INDICES_NAMED)
            caution(f"{restore} has no range for these features, so they become 0: {listed}")
    if arguments.save:
        write_ranges(ranges, arguments.save)
    with (
        progress(f"scaling {path}", arguments.quiet or (not output and sys.stdout.isatty())),
        writing(output) if output else nullcontext(sys.stdout.buffer) as stream,
    ):
        n_written = write_scaled(X, y, ranges, stream)
    if not data.columns and n_written > (n_read := np.size(X.data)):
        advice = "; -l 0 keeps sparse, non-negative data sparse"
        caution(f"scaling turned {n_read:,} stored values into {n_written:,}{advice}")


def _is_output(path: str, output: str | None) -> bool:
    if not output:
        return is_same_file(path, sys.stdout)
    return path != os.devnull and os.path.realpath(path) == os.path.realpath(output)
