from kernelsvm._runtime.core import Team
from kernelsvm._types import Array, Indices

def whiten(
    team: Team, F: Array, blocks: list[Array], columns: list[Indices], n_own: list[int]
) -> list[tuple[Array, Array]] | None: ...
