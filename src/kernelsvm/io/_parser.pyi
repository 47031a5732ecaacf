from numpy.typing import NDArray

class RowParser:
    @property
    def line(self) -> int: ...
    def __init__(
        self,
        *,
        n_leading: int,
        multilabel: bool,
        finite: bool,
        keep_queries: bool,
        min_index: int,
        max_index: int,
        first_line: int,
    ) -> None: ...
    def parse(self, text: bytes) -> tuple[NDArray, NDArray, NDArray, NDArray, NDArray, NDArray]: ...
