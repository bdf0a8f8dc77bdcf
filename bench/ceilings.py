"""What the hardware allows, as calls that do the least that a cell requires."""

import functools
from pathlib import Path

import numpy as np
from numba import float64, int64

from fastdist._cpu import ops, target
from fastdist._cpu.flow import Variable, loop
from fastdist._cpu.jit import compile_vector_code
from fastdist._cpu.simd import lanes_of, spread
from fastdist._memory import allocate

from .peers import CORES, in_bands

CHAINS = 12  # to hide the latency

# For one column of one pair, where a formula has an evident least: all of its vector instructions,
# and those that only a multiplier can take.
LEAST_INSTRUCTIONS = {
    1: (3, 0), 2: (2, 1), np.inf: (2 if target.AVX512 else 3, 0),
    3: (4, 2), 4: (3, 2), 5: (5, 3), 6: (4, 3), 7: (6, 4), 8: (4, 3),
}  # fmt: skip


@functools.cache
def _independent_instructions(products):
    def issue(rounds, seed):
        dtype = np.dtype(float)
        start = [spread(seed + chain, dtype, lanes_of(dtype)) for chain in range(CHAINS)]
        step, chains = start[0], [Variable(value) for value in start]
        for _ in loop(0, rounds):
            for number, chain in enumerate(chains):
                is_product = number * products % CHAINS < products  # evenly among the sums
                chain.value = ops.fma(step, step, chain.value) if is_product else chain.value + step
        return sum(chain.value for chain in chains).sum()

    key = Path(__file__).read_text(), products
    return compile_vector_code(issue, (int64, float64), key, float64)


def arithmetic(cells, dtype, p, factors=0):
    """Issue as many vector instructions as that many pair-columns need, on all cores.

    Each of a column's `factors`, a weight or a scale, is one more multiplication.
    """
    if p not in LEAST_INSTRUCTIONS:
        return None
    instructions, products = (count + factors for count in LEAST_INSTRUCTIONS[p])
    count = cells * np.dtype(dtype).itemsize / target.REGISTER_BYTES * instructions
    # A multiplier can add too, so at least half go to them.
    kernel = _independent_instructions(max(CHAINS // 2, CHAINS * products // instructions))
    return lambda: in_bands(lambda a, b: kernel(b - a, 1.0), int(count / CHAINS) + CORES)


def fresh_result(size, dtype):
    """Allocate a result and fill it, on all cores."""

    def call():
        out = allocate((size,), np.dtype(dtype))
        in_bands(lambda a, b: out[a:b].fill(1), size)

    return call


def one_pass(*arrays):
    """Read the inputs once, on all cores."""
    shares = [np.array_split(array.ravel(), CORES) for array in arrays]
    return lambda: in_bands(lambda core, _: [s[core].max(initial=0) for s in shares], CORES)
