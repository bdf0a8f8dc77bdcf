"""The walk that pairs each entry above a matrix's diagonal with its image below."""

from collections.abc import Callable

from .._triangle import position
from .flow import either, loop
from .panels import Matrix
from .simd import Operand, Pointer, Vec, lanes_of, maximum, minimum, select
from .transpose import transposed

# Rows and columns to a patch: both of its sides are then a few whole cache lines to a row.
PATCH = 64


def row_offset(i: Vec, n: Vec, condensed: Vec) -> Vec:
    """Where entry (i, 0) of a result n wide is, or would be."""
    return select(condensed, position(i, 0, n), i * n)


def mirror(
    upper: Pointer,
    condensed: Vec,
    square: Matrix,
    rows: tuple[Operand, Vec],
    columns: tuple[Operand, Vec],
    visit: Callable[[Pointer, Vec], None],
) -> None:
    """Call `visit(address of square[j, i], upper[i, j])` for i < j, a register at a time."""
    n, lanes = square.columns, lanes_of(upper.dtype)

    def source(i: Vec, j: Vec) -> Pointer:
        return upper + (row_offset(i, n, condensed) + j)

    def block(i: Vec, j: Vec) -> None:
        for full in either((i + lanes <= minimum(rows[1], j)) & (j + lanes <= columns[1])):
            if full:
                images = transposed([source(i + r, j).load(lanes) for r in range(lanes)])
                for c, image in enumerate(images):
                    visit(square.row(j + c) + i, image)
                continue
            for row in loop(i, minimum(i + lanes, rows[1])):
                for column in loop(maximum(j, row + 1), minimum(j + lanes, columns[1])):
                    visit(square.row(column) + row, source(row, column)[0])

    for left in loop(*columns, PATCH):
        right = minimum(left + PATCH, columns[1])
        for i in loop(rows[0], minimum(rows[1], right), lanes):
            for j in loop(left, right, lanes):
                block(i, j)
