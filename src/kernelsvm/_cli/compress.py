"""Make a smaller model, with as few support vectors as keep its agreement with the original on a data file."""

import argparse

import numpy as np
import scipy.sparse as sp

from kernelsvm._cli._data import load_data, table_options
from kernelsvm._cli._files import as_in_training, check_output, read_any_model
from kernelsvm._cli._options import COUNT, add_table_options
from kernelsvm._cli._report import caution, progress
from kernelsvm._deploy.compress import compress
from kernelsvm._deploy.parts import Parts
from kernelsvm.io._container import MAGIC
from kernelsvm.io._libsvm_models import dump_libsvm_model
from kernelsvm.io._models import save_model
from kernelsvm.io._streams import reading


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("data_file", help="rows like those to be predicted, in LIBSVM format, CSV or TSV")
    parser.add_argument("model_file")
    parser.add_argument("output_file", help="gets the smaller model, in the format of the original")
    meaning = "the share of equal labels, or R squared for a regressor (default 0.995)"
    parser.add_argument("--agreement", type=float, default=0.995, metavar="SHARE", help=meaning)
    parser.add_argument("--centers", type=COUNT, metavar="N", help="keep at most this many, whatever the agreement")
    add_table_options(parser)
    parser.add_argument("-q", "--quiet", action="store_true", help="print no progress or summary")


def run(arguments: argparse.Namespace) -> None:
    """Compress a model, and say what that reached."""
    path, quiet = arguments.data_file, arguments.quiet
    check_output(arguments.output_file, path, arguments.model_file)
    model = read_any_model(arguments.model_file)
    parts = Parts.of(model, "compress")
    options = as_in_training(table_options(arguments), model)
    options = options._replace(text_labels=parts.model.readout.labels.dtype.kind in "OSU")
    precomputed, first_index = parts.model.expansion.kernel.is_precomputed, getattr(model, "first_index_", 1)
    data = load_data(path, options, quiet=quiet, precomputed=precomputed, first_index=first_index)
    if data.first_index < first_index:
        raise ValueError(f"{path} has a feature with index 0, and the model has none; are its indices one too low?")
    X = data.X
    if not isinstance(X, np.ndarray):
        # Neither file records its width. Features that no support vector has cannot tell the centres apart.
        X = sp.csr_array(X)
        if X[:, parts.n_features :].count_nonzero():
            caution(
                f"{path} has features past the model's {parts.n_features:,}; the agreement is for rows without them"
            )
        X.resize(X.shape[0], parts.n_features)
    with progress("compressing", quiet):
        smaller = compress(model, X, agreement=arguments.agreement, n_centers=arguments.centers)
    with reading(arguments.model_file) as stream:
        write = save_model if stream.read(len(MAGIC)) == MAGIC else dump_libsvm_model
    write(smaller, arguments.output_file)
    if not quiet:
        summary = "Kept {n_centers:,} of {original_n_centers:,} centres. Agreement = {agreement:.4f}"
        print(f"{summary} on {{held_out_rows:,}} held-out rows".format(**smaller.compression_report_))
