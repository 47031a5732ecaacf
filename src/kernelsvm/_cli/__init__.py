"""The ``kernelsvm`` command.

Each command is a module here, with a docstring for its help, ``add_arguments(parser)`` and ``run(arguments)``.
It fails by raising ValueError or OSError, and warns through `warnings`.
"""

import importlib
import sys
from collections.abc import Sequence

from kernelsvm._cli._options import Parser, UsageError
from kernelsvm._cli._report import run_reporting
from kernelsvm._version import __version__

COMMANDS = {
    "train": "fit a model, like svm-train",
    "predict": "apply a model, like svm-predict",
    "scale": "scale features, like svm-scale",
    "tune": "scale, search for C and gamma, and save the best model, like easy.py",
    "compress": "make a smaller model that predicts nearly the same",
    "export": "write a model as an ONNX file",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    return run_reporting(lambda: _dispatch(words))


def _dispatch(words: list[str]) -> None:
    name = words[0] if words else "--help"
    if name in COMMANDS:
        command = importlib.import_module(f"{__name__}.{name}")
        parser = Parser(f"kernelsvm {name}", command.__doc__)
        command.add_arguments(parser)
        command.run(parser.parse(words[1:]))
    elif name == "--version":
        print(f"kernelsvm {__version__}")
    elif name in ("--help", "-h"):
        print("usage: kernelsvm COMMAND [options] FILE ...\n\ncommands:")
        print("".join(f"  {name:<10}{summary}\n" for name, summary in COMMANDS.items()))
        print("'kernelsvm COMMAND --help' lists a command's options.")
    else:
        raise UsageError(f"{name!r} is not a command; choose from {', '.join(COMMANDS)}")
