"""What the hardware allows, as calls that do the least that a cell requires."""

import functools
from pathlib import Path

import numpy as np
from numba import float64, int64

from fastdist._cpu import ops, target
from fastdist._cpu.flow import Variable, loop
from fastdist._cpu.jit import compile_vector_code
from fastdist._cpu.simd import lanes_of, spread

from .peers import CORES, in_bands

CHAINS = 6  # of each kind, to hide the latency


@functools.cache
def _independent_instructions():
    def issue(rounds, seed):
        dtype = np.dtype(float)
        start = [spread(seed + chain, dtype, lanes_of(dtype)) for chain in range(2 * CHAINS)]
        step, chains = start[0], [Variable(value) for value in start]
        for _ in loop(0, rounds):
            for product, total in zip(chains[:CHAINS], chains[CHAINS:], strict=True):
                product.value = ops.fma(step, step, product.value)
                total.value += step
        return sum(chain.value for chain in chains).sum()

    return compile_vector_code(issue, (int64, float64), Path(__file__).read_text(), float64)


def instructions_per_cell(p):
    """Vector instructions for one column of one pair, where a formula has an evident least."""
    return {1: 3, 2: 2, np.inf: 3, 3: 4, 4: 3, 5: 5, 6: 4, 7: 6, 8: 4}.get(p)


def arithmetic(cells, dtype, p):
    """Issue as many vector instructions as that many pair-columns need, on all cores."""
    if not instructions_per_cell(p):
        return None
    count = cells * np.dtype(dtype).itemsize / target.REGISTER_BYTES * instructions_per_cell(p)
    kernel = _independent_instructions()
    return lambda: in_bands(lambda a, b: kernel(b - a, 1.0), int(count / (2 * CHAINS)) + CORES)


def fresh_result(size, dtype):
    """Allocate a result and fill it, on all cores."""

    def call():
        out = np.empty(size, dtype)
        in_bands(lambda a, b: out[a:b].fill(1), size)

    return call


def one_pass(*arrays):
    """Read the inputs once, on all cores."""
    flat = [array.ravel() for array in arrays]
    return lambda: [
        in_bands(lambda a, b, cells=cells: cells[a:b].max(), len(cells)) for cells in flat
    ]
