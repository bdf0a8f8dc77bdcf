"""Filtering and ordering short lists of integer keys, a register at a time and with few branches.

Each list needs `PADDING` cells after its end, which may be read and overwritten.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from . import avx512, target
from .flow import Variable, loop, set_bits, stack_array, while_
from .simd import (
    INDEX,
    Pointer,
    Vec,
    constant,
    counting,
    lanes_below,
    lanes_of,
    math,
    minimum,
    select,
)

PADDING = 32


def bits_of(mask: Vec, count: Vec) -> Vec:
    """The first `count` lanes of a row of registers, as an integer."""
    bits = sum((part.bits() << r * mask.lanes for r, part in enumerate(mask)), constant(0))
    return bits & select(count < mask.size, (constant(1) << count) - 1, -1)


def in_memory(values: Vec) -> Pointer:
    memory = stack_array(values.size, values.dtype)
    memory.store(values)
    return memory


def copy_chosen(bits: Vec, size: int, *routes: tuple[Pointer, Pointer]) -> Vec:
    """Copy those of `size` cells whose bit is 1, from each source to its list, and count them.

    A source may be a later part of the same list.
    """
    if target.AVX512:
        for source, to in routes:
            lanes = min(size, lanes_of(source.dtype))
            for at in range(0, size, lanes):
                chosen = avx512.compress((source + at).load(lanes), bits >> at)
                (to + math("ctpop", bits & (1 << at) - 1)).store(chosen)
    else:
        copied = Variable(constant(0))
        for lane in set_bits(bits):
            for source, to in routes:
                to[copied.value] = source[lane]
            copied.value += 1
    return math("ctpop", bits)


def about_kth(keys: Pointer, count: Vec, k: Vec) -> Vec:
    """The kth smallest key or one a few places later, by bisection. There must be k keys.

    Negative keys, which a sieve can give to rows that are not finite, count as 0.
    """
    lanes, dtype = lanes_of(keys.dtype), keys.dtype
    padding = constant(np.iinfo(dtype).max, dtype, lanes)
    (keys + count).store(padding)

    def count_up_to(key: Vec) -> Vec:
        total = Variable(constant(0))
        for at in loop(0, count, lanes):
            total.value += math("ctpop", ((keys + at).load(lanes) <= key.astype(dtype)).bits())
        return total.value

    # Zeros are left out of the range: a row's distance from itself would add seven steps or more.
    least, greatest = Variable(padding), Variable(padding.zeros())
    for at in loop(0, count, lanes):
        some, held = (keys + at).load(lanes), lanes_below(count - at, lanes)
        least.value = math("smin", least.value, select(some > 0, some, padding))
        greatest.value = math("smax", greatest.value, select(held, some, 0))
    is_zero = count_up_to(constant(0)) >= k
    low, high = (
        Variable(select(is_zero, 0, end.value.fold(partial(math, name)).astype(INDEX)))
        for end, name in ((least, "smin"), (greatest, "smax"))
    )
    for _ in while_(lambda: low.value < high.value):
        middle = low.value + (high.value - low.value >> 1)
        below = count_up_to(middle)
        enough, too_many = below >= k, below > k + (k >> 3)
        high.value = select(enough, middle, high.value)
        low.value = select(too_many, low.value, select(enough, middle, middle + 1))
    return high.value


def first_places(keys: Pointer, count: Vec, k: Vec) -> Iterator[tuple[Vec, Vec]]:
    """The position and the place of each key that a stable sort puts among the first k.

    A key's place is the number of keys that go before it: quadratic, but free of branches.
    """
    lanes, dtype = lanes_of(keys.dtype), keys.dtype
    for at in loop(0, count, 2 * lanes):
        own = (keys + at).load(lanes, 2)
        positions, places = counting(at.astype(dtype), own), Variable(own.zeros())
        end = minimum(at + own.size, count)
        # An equal key goes before those at later positions.
        for start, stop, limit in (0, at, own + 1), (at, end, None), (end, count, own):
            for other in loop(start, stop):
                if limit is None:
                    limit = select(positions > other.astype(dtype), own + 1, own)
                places.value = select(limit > keys[other], places.value + 1, places.value)
        memory = in_memory(places.value)
        for lane in set_bits(bits_of(places.value < k.astype(dtype), count - at)):
            yield at + lane, memory[lane].astype(INDEX)
