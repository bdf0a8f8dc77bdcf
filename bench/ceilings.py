"""What the hardware allows, as calls that do the least that a cell requires."""

import functools
from pathlib import Path

import numpy as np
from numba import float64, int64

from fastdist._cpu import ops, target
from fastdist._cpu.flow import Variable, loop
from fastdist._cpu.jit import array, compile_vector_code
from fastdist._cpu.panels import PREFETCH_BYTES
from fastdist._cpu.simd import constant, lanes_of, spread
from fastdist._memory import allocate
from fastdist._threads import even_spans, map_tasks

from .peers import CORES

CHAINS = target.REGISTERS * 3 // 4  # to hide the latency
SOURCE = Path(__file__).read_text()  # in the kernels' cache keys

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

    return compile_vector_code(issue, (int64, float64), (SOURCE, products), float64)


@functools.cache
def _reader():
    def read(words, start, stop):
        lanes = lanes_of(words.data.dtype)
        total = Variable(constant(0, words.data.dtype, lanes))
        for at in loop(start, stop - lanes + 1, lanes):
            (words.data + (at + PREFETCH_BYTES // 8)).prefetch()
            total.value += (words.data + at).load(lanes)
        return total.value.sum()

    return compile_vector_code(read, (array(np.int64, 1), int64, int64), SOURCE, int64)


def _on_all_cores(work, count):
    """`work(start, stop)` on a share each. The caller takes one, and so waits for no wake-up."""
    shares = even_spans(count, CORES)
    return lambda: map_tasks(lambda share: work(share.start, share.stop), shares, CORES)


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
    return _on_all_cores(lambda a, b: kernel(b - a, 1.0), int(count / CHAINS) + CORES)


def fresh_result(size, dtype):
    """Allocate a result and fill it, on all cores."""

    def call():
        out = allocate((size,), np.dtype(dtype))
        _on_all_cores(lambda a, b: out[a:b].fill(1), size)()

    return call


def one_pass(*arrays):
    """Read the inputs once, on all cores."""
    read, inputs = _reader(), [np.frombuffer(rows, np.int64, rows.nbytes // 8) for rows in arrays]

    def read_share(start, stop):
        for words in inputs:
            read(words, len(words) * start // CORES, len(words) * stop // CORES)

    return _on_all_cores(read_share, CORES)
