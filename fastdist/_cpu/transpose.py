"""Turning rows into columns, in registers."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .flow import loop, when
from .simd import Pointer, Vec, lanes_below, lanes_of, shuffle


def group_of(dtype: np.dtype) -> int:
    """The lanes in 128 bits, within which x86 shuffles are cheapest."""
    return 16 // dtype.itemsize


class Block(NamedTuple):
    """`size` columns from `first` on. Where rows may end among them, `left` says how soon."""

    first: Vec
    size: int
    left: Vec | None = None

    def offsets(self, step: int = 1) -> Iterator[int]:
        """Compile the body for each column, and run it for those that exist."""
        for c in range(0, self.size, step):
            if self.left is None or c == 0:
                yield c
            else:
                with when(self.left > c):
                    yield c

    def columns(self, rows: list[Pointer]) -> list[Vec]:
        """A register for each column, with a lane for each row."""
        if self.left is None:
            return transposed([(row + self.first).load(self.size) for row in rows])
        mask = lanes_below(self.left, self.size)
        pieces = [(row + self.first).load_where(mask) for row in rows]
        return transposed([_joined(pieces[r :: self.size]) for r in range(self.size)])


def blocks(start: Vec, stop: Vec, dtype: np.dtype) -> Iterator[Block]:
    """Square blocks while they last, then narrow ones, so that short rows cost little."""
    lanes, group = lanes_of(dtype), group_of(dtype)
    rest = stop - ((stop - start) & (lanes - 1))
    for k in loop(start, rest, lanes):
        yield Block(k, lanes)
    for k in loop(rest, stop, group):
        yield Block(k, group, stop - k)


def _joined(pieces: list[Vec]) -> Vec:
    if len(pieces) == 1:
        return pieces[0]
    low, high = _joined(pieces[: len(pieces) // 2]), _joined(pieces[len(pieces) // 2 :])
    return shuffle(low, high, range(2 * low.lanes))


def transposed(block: list[Vec]) -> list[Vec]:
    """Each square of the registers, in rounds that are one cheap shuffle for each register."""
    block = list(block)
    for span, low, high in _rounds(block):
        for i in range(len(block)):
            if not i & span:
                a, b = block[i], block[i + span]
                block[i], block[i + span] = shuffle(a, b, low), shuffle(a, b, high)
    # Interleaving twice leaves the middle two registers of every four swapped.
    twice = group_of(block[0].dtype) == 4
    return [block[i ^ 3 if twice and i % 4 in (1, 2) else i] for i in range(len(block))]


def folded(square: list[Vec], combine: Callable[[Vec, Vec], Vec]) -> Vec:
    """A lane for each register, with all its lanes combined. Each round halves the registers."""
    for _, low, high in _rounds(square):
        pairs = zip(square[::2], square[1::2], strict=True)
        square = [combine(shuffle(a, b, low), shuffle(a, b, high)) for a, b in pairs]
    return square[0]


def _rounds(block: list[Vec]) -> Iterator[tuple[int, list[int], list[int]]]:
    """How far apart the two registers of a pair are, and the lanes that each of them gets."""
    n, group = block[0].lanes, group_of(block[0].dtype)
    for span in (1 << step for step in range(len(block).bit_length() - 1)):
        if span < group:  # interleave the low and the high halves of each group
            low = [
                base + side + j + lane
                for base in range(0, n, group)
                for j in range(0, group // 2, span)
                for side in (0, n)
                for lane in range(span)
            ]
            yield span, low, [lane + group // 2 for lane in low]
        else:  # deal out the even and the odd groups
            low = [base + lane for base in range(0, 2 * n, 2 * group) for lane in range(group)]
            yield span, low, [lane + group for lane in low]
