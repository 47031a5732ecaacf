from kernelsvm._types import Indices

class KernelCache:
    is_expensive: bool
    keeps_every_row: bool
    def fetch(self, positions: Indices) -> None: ...
