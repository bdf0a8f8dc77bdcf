"""The Numba backend, as `_backends` expects one."""

from . import target
from .direct import DirectSearch
from .jit import cache_folder
from .matrices import condense, condensed, direct_call, expand, matrix, paired, stacks
from .nearest import nearest
from .pair import pair_function
from .within import within

__all__ = [
    "DirectSearch",
    "condense",
    "condensed",
    "describe",
    "direct_call",
    "expand",
    "matrix",
    "nearest",
    "pair_function",
    "paired",
    "stacks",
    "within",
]


def describe() -> dict[str, str]:
    return {
        "instruction set": f"{target.INSTRUCTION_SET} ({target.CPU_NAME})",
        "cache folder": cache_folder() or "none is writable",
    }
