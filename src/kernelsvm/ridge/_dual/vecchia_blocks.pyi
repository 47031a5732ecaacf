from kernelsvm._runtime.core import Threads
from kernelsvm._types import Array, Indices

def whiten(
    threads: Threads, F: Array, blocks: list[Array], columns: list[Indices], n_own: list[int]
) -> list[tuple[Array, Array]] | None: ...
