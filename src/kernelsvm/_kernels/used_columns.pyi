from kernelsvm._types import Floats, Indices, Matrix

class UsedColumns:
    X: Matrix
    columns: Indices | None
    def __init__(self, X: Matrix, share: float | None = None) -> None: ...
    def widen(self, W: Floats) -> Floats: ...
