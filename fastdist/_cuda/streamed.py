"""The backend for host arrays on a GPU: in blocks, so that a result may be larger than the card."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numba import cuda

from .._problem import Problem
from .._rows import Array, Rows
from .._threads import progress_bar, run_spans, spans
from .._triangle import position
from .._variant import FULL
from .launch import Launcher
from .ops import SIMULATED

BLOCK_BYTES = 32 << 20

Piece: TypeAlias = tuple[slice, slice]


class Slot:
    """A stream and its buffers. While one computes and transfers, the host empties the other."""

    def __init__(self, size: int, dtype: np.dtype) -> None:
        self.stream = cuda.stream()
        self.device = cuda.device_array(size, dtype, stream=self.stream)
        self.host = cuda.pinned_array(size, dtype)
        self.inputs: list[Any] = []  # held until the stream is done with them


def _pointer(array: Any) -> Any:
    return array.reshape(-1) if SIMULATED else array.__cuda_array_interface__["data"][0]


def _pipeline(
    problem: Problem, pieces: list[Piece], outer: bool, store: Callable[[slice, slice, Array], None]
) -> None:
    launch = Launcher(problem, cuda.to_device, _pointer)

    def shape(piece: Piece) -> tuple[int, ...]:
        return tuple(side.stop - side.start for side in piece[: 1 + outer])

    def upload(rows: Rows, index: slice, slot: Slot) -> Any:
        block = rows.read(problem.work, index).view(launch.variant.lane)
        return cuda.to_device(block, stream=slot.stream)

    def start(piece: Piece, slot: Slot) -> None:
        x, y = slot.inputs = [
            upload(*side, slot) for side in zip((problem.x, problem.y), piece, strict=True)
        ]
        size = math.prod(shape(piece))
        if outer:
            launch.matrix(x, y, slot.device, FULL, slot.stream)
        else:
            launch.paired(x, y, slot.device, slot.stream)
        slot.device[:size].copy_to_host(slot.host[:size], stream=slot.stream)

    slots = [
        Slot(max(math.prod(shape(piece)) for piece in pieces), problem.dtype) for _ in range(2)
    ]
    cuda.synchronize()  # the factors went up on the default stream
    try:
        with progress_bar(len(pieces), problem.progress) as advance:
            start(pieces[0], slots[0])
            for number, piece in enumerate(pieces):
                slot, other = slots[number % 2], slots[1 - number % 2]
                if number + 1 < len(pieces):
                    start(pieces[number + 1], other)
                slot.stream.synchronize()
                store(*piece, slot.host[: math.prod(shape(piece))].reshape(shape(piece)))
                advance()
    finally:
        for slot in slots:  # no transfer may outlive its buffer
            slot.stream.synchronize()


def _rows_to_a_block(problem: Problem) -> int:
    return max(1, BLOCK_BYTES // (problem.x.width * problem.work.itemsize))


def _grid(problem: Problem) -> list[Piece]:
    (m, n), most = (len(problem.x), len(problem.y)), _rows_to_a_block(problem)
    cells = max(1, BLOCK_BYTES // problem.dtype.itemsize)
    width = min(n, most, max(math.isqrt(cells), cells // m))
    return list(product(spans(m, min(most, cells // width)), spans(n, width)))


def matrix(problem: Problem, out: Array) -> None:
    def store(rows: slice, columns: slice, block: Array) -> None:
        def copy(part: slice) -> None:
            out[rows, columns][part] = block[part]

        run_spans(copy, len(block), (1 << 18) // block.shape[1], problem.threads)

    _pipeline(problem, _grid(problem), True, store)


def condensed(problem: Problem, out: Array) -> None:
    def store(rows: slice, columns: slice, block: Array) -> None:
        for i in range(rows.start, min(rows.stop, columns.stop - 1)):
            first = max(columns.start, i + 1)
            at = position(i, first, len(problem.x))
            out[at : at + columns.stop - first] = block[i - rows.start, first - columns.start :]

    upper = [(rows, columns) for rows, columns in _grid(problem) if columns.stop > rows.start + 1]
    _pipeline(problem, upper, True, store)


def paired(problem: Problem, out: Array) -> None:
    def store(rows: slice, _: slice, block: Array) -> None:
        out[rows] = block

    pieces = [(rows, rows) for rows in spans(len(out), _rows_to_a_block(problem))]
    _pipeline(problem, pieces, False, store)
