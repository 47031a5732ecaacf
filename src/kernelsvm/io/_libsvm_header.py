"""The header of a LIBSVM model file: lines of a keyword and its values, up to the line ``SV``."""

import math
from typing import IO, Any

from kernelsvm._base.parameters import NOT_NEGATIVE, Rule, integer, number, one_of
from kernelsvm._kernels.functions import KERNELS
from kernelsvm.io._rows import MAX_LINE_BYTES, exact_text

# These are in the order of svm-train's -s and -t.
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNEL_TYPES = {kind.libsvm_name: kind for kind in KERNELS.values() if kind.libsvm_name}
# LIBSVM holds labels and counts in C ints.
LABEL_LIMIT = 2**31
# A one-class model with probabilities has this many `prob_density_marks`.
N_DENSITY_MARKS = 10

Header = dict[str, list[Any]]

_REAL = float, number(math.isfinite, "a finite number")
_COUNT = int, integer(lambda value: 0 <= value < LABEL_LIMIT, "a 32-bit integer from 0 up")
KEYWORDS: dict[str, tuple[type, Rule]] = {
    "svm_type": (str, one_of(*SVM_TYPES)),
    "kernel_type": (str, one_of(*KERNEL_TYPES)),
    "degree": _COUNT,
    "gamma": (float, NOT_NEGATIVE),
    "coef0": _REAL,
    "nr_class": _COUNT,
    "total_sv": _COUNT,
    "rho": _REAL,
    "label": (int, integer(lambda value: -LABEL_LIMIT <= value < LABEL_LIMIT, "a 32-bit integer")),
    "probA": _REAL,
    "probB": _REAL,
    "prob_density_marks": _REAL,
    "nr_sv": _COUNT,
}


def format_header(header: Header) -> bytes:
    """Return the lines of a header, in LIBSVM's order."""
    words = {key: [v if isinstance(v, str) else exact_text(v) for v in values] for key, values in header.items()}
    return "".join([*(f"{key} {' '.join(words[key])}\n" for key in KEYWORDS if key in header), "SV\n"]).encode()


def read_header(stream: IO[bytes], name: str) -> tuple[Header, int]:
    """Return a complete and consistent header, and the number of the line after it."""
    header: Header = {}
    for line_number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES), b""), 1):
        keyword, *words = line.decode("utf-8-sig", "replace").split() or [""]
        if keyword == "SV" and not words:
            try:
                _check(header)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
            return header, line_number + 1
        if keyword in KEYWORDS and keyword not in header:
            header[keyword] = [_read(keyword, word, f"{name}, line {line_number}") for word in words]
        elif keyword:
            cause = "is repeated" if keyword in header else "is not a keyword of a LIBSVM model file"
            raise ValueError(f"{name}, line {line_number}: {keyword[:40]!r} {cause}")
    raise ValueError(f"{name}: the file is truncated: it ends before the line 'SV'")


def _read(keyword: str, word: str, place: str) -> Any:
    convert, (allows, wording) = KEYWORDS[keyword]
    try:
        if allows(value := convert(word)):
            return value
    except ValueError:
        pass
    raise ValueError(f"{place}: {keyword} must be {wording}, not {word[:40]!r}")


def _check(header: Header) -> None:
    def expect(count: int, *keywords: str) -> None:
        for keyword in keywords:
            if keyword not in header:
                raise ValueError(f"the header has no {keyword}")
            if len(header[keyword]) != count:
                raise ValueError(f"{keyword} has {len(header[keyword]):,} values, but should have {count:,}")

    expect(1, "svm_type", "kernel_type", "nr_class", "total_sv")
    expect(1, *KERNEL_TYPES[header["kernel_type"][0]].parameters)
    (svm_type,), (n_classes,) = header["svm_type"], header["nr_class"]
    if not svm_type.endswith("svc"):
        if n_classes != 2:
            raise ValueError(f"nr_class must be 2 for {svm_type}, not {n_classes}")
        expect(1, "rho", *header.keys() & {"probA"})
        expect(N_DENSITY_MARKS, *header.keys() & {"prob_density_marks"})
        if (marks := header.get("prob_density_marks", [])) != sorted(marks):
            raise ValueError("prob_density_marks must ascend")
        return
    if n_classes < 2:
        raise ValueError(f"nr_class is {n_classes}, but a classifier needs at least two classes")
    expect(n_classes, "label", "nr_sv")
    expect(n_classes * (n_classes - 1) // 2, "rho", *(("probA", "probB") if header.keys() & {"probA", "probB"} else ()))
    if len(set(header["label"])) < n_classes:
        raise ValueError("a label is repeated")
    if sum(header["nr_sv"]) != header["total_sv"][0]:
        raise ValueError(f"nr_sv adds up to {sum(header['nr_sv']):,}, but total_sv is {header['total_sv'][0]:,}")
