from ._block import BlockMaker
from ._cache import KernelCache
from ._types import Floats, Indices
from ._variables import Variables

def newton_step(variables: Variables, cache: KernelCache, blocks: BlockMaker) -> tuple[Indices, Floats]: ...
