"""What a command tells its user: errors, warnings, progress and scores."""

import errno
import io
import os
import shutil
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from kernelsvm._cli._options import UsageError
from kernelsvm._runtime.progress import TERMINAL_SECONDS, ProgressLine
from kernelsvm._types import Floats

# The last two statuses are those that a shell gives for the same signals.
FAILED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
# A step that ends sooner than this shows no progress.
PATIENCE_SECONDS = 0.5


def run_reporting(work: Callable[[], None]) -> int:
    """Run `work`, with one line for each warning or error, and return an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows gives a redirected output a code page, which may lack the letters of a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: tell("warning", message)
            work()
        sys.stdout.flush()
    except KeyboardInterrupt:
        tell("error", "interrupted")
        return INTERRUPTED
    except OSError as error:
        # Windows reports a closed pipe as an invalid argument.
        if error.errno == errno.EPIPE or (os.name == "nt" and error.errno == errno.EINVAL and not error.filename):
            # Python flushes the output once more at exit, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return PIPE_CLOSED
        tell("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return FAILED
    except (ValueError, MemoryError) as error:
        tell("error", str(error) or "out of memory")
        return MISUSED if isinstance(error, UsageError) else FAILED
    return 0


def tell(kind: str, message: object) -> None:
    """Print a warning or an error as one line, in place of any progress line."""
    text = " ".join(str(message).splitlines())
    print(f"{erasure() * sys.stderr.isatty()}kernelsvm: {kind}: {text}", file=sys.stderr)


def erasure() -> str:
    """Return what blanks a terminal's line. It has no escape codes, which Windows's older console would print."""
    return "\r" + " " * (shutil.get_terminal_size().columns - 1) + "\r"


def caution(message: str) -> None:
    """Give a warning."""
    warnings.warn(message, stacklevel=1)


def shows_progress(quiet: bool) -> bool:
    """Whether someone is watching."""
    return not quiet and sys.stderr.isatty()


@contextmanager
def progress(text: str, quiet: bool) -> Iterator[None]:
    """Show `text` and a running clock on a terminal while a slow step lasts, and then erase them."""
    if not shows_progress(quiet):
        yield
        return
    line, done = ProgressLine(sys.stderr), threading.Event()

    def tick() -> None:
        if not done.wait(PATIENCE_SECONDS):
            while not done.wait(TERMINAL_SECONDS):
                line.update(text)
            print(erasure(), end="", file=sys.stderr, flush=True)

    ticker = threading.Thread(target=tick)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()


def regression_scores(y: Floats, predicted: Floats) -> dict[str, float]:
    """Return LIBSVM's two measures of a regression, under its names for them."""
    # The correlation with a constant is NaN.
    with np.errstate(all="ignore"):
        a, b = y - y.mean(), predicted - predicted.mean()
        return {
            "Mean squared error": float(np.mean((predicted - y) ** 2)),
            "Squared correlation coefficient": float((a @ b) ** 2 / ((a @ a) * (b @ b))),
        }
