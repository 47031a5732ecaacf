from kernelsvm._types import Indices

class KernelCache:
    keeps_bound_rows: bool
    keeps_every_row: bool
    def fetch(self, positions: Indices) -> None: ...
