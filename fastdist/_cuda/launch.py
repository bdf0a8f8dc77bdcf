"""Starting the kernels on arrays that are on the device."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._factors import column_factors, variant_for
from .._problem import Problem
from .._rows import Array
from .._variant import LARGEST_WHOLE
from . import kernels
from .ops import SIMULATED

MOST_BLOCKS = 2**31 - 1
# Numba warns about a smaller grid. The blocks without work end at once.
LEAST_BLOCKS = 1 if SIMULATED else 128


def configuration(
    items: int, stream: Any, per_block: int = kernels.THREADS
) -> tuple[int, int, Any]:
    return min(max(-(-items // per_block), LEAST_BLOCKS), MOST_BLOCKS), kernels.THREADS, stream


class Launcher:
    """A metric on the device. `upload` puts a small host array there."""

    def __init__(self, problem: Problem, upload: Callable[[Array], Any]) -> None:
        self.variant = variant = variant_for(problem)
        p, d, real = problem.metric.p, problem.x.width, np.dtype(variant.lane).type
        factors = column_factors(problem.metric, variant.lane)
        weights = factors[0] if variant.weighted else np.ones(1)
        with np.errstate(over="ignore"):
            weight = weights.sum(dtype=float) if variant.weighted else d
            survey = p, d, weight, weights.min(), np.abs(factors[2]).sum()
            self._survey = tuple(map(real, survey))  # the arguments of `_formulas.constants`
        self._whole = np.int32(min(p, LARGEST_WHOLE))
        self._factors = upload(factors) if factors.size else None

    def matrix(self, x: Any, y: Any, out: Any, layout: int, stream: Any) -> None:
        down, across = (count * kernels.SIDE for count in kernels.results_per_thread(self.variant))
        tiles = -(-x.shape[0] // down) * -(-y.shape[0] // across)
        kernel = kernels.matrix(self.variant)[configuration(tiles, stream, per_block=1)]
        kernel(*self._operands(x, y), out, layout)

    def paired(self, x: Any, y: Any, out: Any, stream: Any) -> None:
        kernels.paired(self.variant)[configuration(x.shape[0], stream)](*self._operands(x, y), out)

    def _operands(self, x: Any, y: Any) -> tuple[Any, ...]:
        factors = x if self._factors is None else self._factors  # then never read
        return x, y, factors, self._survey, self._whole
