"""A line of progress that suits both a terminal and a log."""

import shutil
import threading
import time
from typing import TextIO

TERMINAL_SECONDS = 0.1
LOG_SECONDS = 2.0


class ProgressLine:
    """Rewrites one line on a terminal. Elsewhere, adds a line now and then. Safe to use from many threads."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._is_terminal = stream, stream.isatty()
        self._lock = threading.Lock()
        self._started = self._due = time.monotonic()
        self._width = 0

    def update(self, text: str) -> None:
        """Show `text` and the time so far, unless the last update was too recent."""
        if time.monotonic() >= self._due:
            self._write(text, keep=not self._is_terminal)

    def finish(self, text: str) -> None:
        """Show a last line, which stays."""
        self._write(text, keep=True)

    def _write(self, text: str, keep: bool) -> None:
        with self._lock:
            now = time.monotonic()
            self._due = now + (TERMINAL_SECONDS if self._is_terminal else LOG_SECONDS)
            line = f"{text}, {now - self._started:.1f} s"
            if self._is_terminal:
                line = line if keep else line[: shutil.get_terminal_size().columns - 1]
                line, self._width = "\r" + line.ljust(self._width), 0 if keep else len(line)
            print(line, end="\n" if keep else "", file=self._stream, flush=True)
