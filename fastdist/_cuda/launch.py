"""Starting the kernels on arrays that are on the device."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._factors import column_factors, variant_for
from .._formulas import Constants, arithmetic
from .._problem import Problem
from .._rows import Array
from .._variant import UPPER, Variant
from . import copies, kernels
from .kernels import SIDE, Shape
from .ops import SIMULATED, operations
from .pair import Sets

# Numba warns about a smaller grid. The blocks without work end at once.
LEAST_BLOCKS = 1 if SIMULATED else 128
# A few rows against this many get a narrow tile. Fewer do not repay another kernel.
MANY_ROWS = 4096


def configuration(blocks: int, stream: Any) -> tuple[int, int, Any]:
    """A grid holds 2**31 blocks, which is enough for more results than fit on a card."""
    return max(blocks, LEAST_BLOCKS), kernels.THREADS, stream


@functools.lru_cache(256)
def _constants(variant: Variant, *survey: float) -> Constants:
    """Worked out on the host, so that they take none of a thread's registers."""
    with np.errstate(all="ignore"):
        formulas = arithmetic(operations(variant.lane, on_host=True), variant)
        return formulas.constants(*map(np.dtype(variant.lane).type, survey))


class Launcher:
    """A metric on the device.

    `upload` puts a small host array there, and `pointer` gives a contiguous array's address.
    """

    def __init__(
        self, problem: Problem, upload: Callable[[Array], Any], pointer: Callable[[Any], Any]
    ) -> None:
        self.variant = variant = variant_for(problem)
        p, d = problem.metric.p, problem.x.width
        factors = column_factors(problem.metric, variant.lane)
        weight, least_weight, shifts = d, 1, np.abs(factors[2]).sum() if variant.scaled else 0
        if variant.weighted:
            with np.errstate(over="ignore"):
                weight, least_weight = factors[0].sum(dtype=float), factors[0].min()
        self._constants = _constants(variant, p, d, weight, least_weight, shifts)
        self._build = kernels.build_for(variant, p, d)
        self._factors = upload(factors) if factors.size else None
        self._pointer, self._width = pointer, d

    def matrix(self, x: Any, y: Any, out: Any, layout: int, stream: Any) -> None:
        m, n, (down, across) = x.shape[0], y.shape[0], kernels.shape_for(self.variant)
        down = 1 if m <= 2 * SIDE and n >= MANY_ROWS else down
        across = 1 if n <= 2 * SIDE and m >= MANY_ROWS else across
        kernel = kernels.matrix(self._build, Shape(down, across))
        tiles = -(-m // (down * SIDE)) * -(-n // (across * SIDE))
        kernel[configuration(tiles, stream)](*self._operands(x, y, out), layout)
        if layout == UPPER:
            launch = configuration((-(-n // copies.SQUARE)) ** 2, stream)
            copies.reflect(self.variant.result)[launch](self._pointer(out), n)

    def paired(self, x: Any, y: Any, out: Any, stream: Any) -> None:
        launch = configuration(-(-x.shape[0] // kernels.PAIRS), stream)
        kernels.paired(self._build)[launch](*self._operands(x, y, out))

    def _operands(self, x: Any, y: Any, out: Any) -> tuple[Any, ...]:
        factors = x if self._factors is None else self._factors  # then never read
        at = self._pointer
        sets = Sets(at(x), at(y), at(factors), x.shape[0], y.shape[0], self._width)
        return sets, self._constants, at(out)
