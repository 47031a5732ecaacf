from kernelsvm._types import Floats, Indices, Matrix

class UsedColumns:
    X: Matrix
    columns: Indices | None
    def __init__(self, X: Matrix, share: float | None = None, may_be_factored: bool = False) -> None: ...
    def widen(self, W: Floats) -> Floats: ...
