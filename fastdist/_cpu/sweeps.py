"""The loops that carry a tile over two sets of rows."""

from collections.abc import Callable
from typing import TypeAlias

from .codes import CodeTile
from .flow import either, heap_array, loop, stack_array, when
from .panels import Broadcast, Matrix, Panel
from .simd import Operand, Pointer, Vec, constant, lanes_below, maximum, minimum, select
from .tile import Tile

# A block of packed rows stays in the level-2 cache while every row of x goes by.
BLOCK_BYTES = 256 << 10
# Rows so long that one panel would exceed this are packed run by run instead.
LARGEST_PANEL_BYTES = 8 << 20

Sink: TypeAlias = Callable[[Vec, Vec, Vec], None]  # row, first column, a panel's distances


def all_pairs(
    tile: Tile | CodeTile, x: Matrix, y: Matrix, sink: Sink, skew: Vec | None = None
) -> None:
    """Give `sink` every row against every panel, or those with a column from i + skew on."""
    panel = Panel(y, tile.shape.registers, tile.longest_run)
    width, zero = panel.width, constant(0)
    panel_size = y.columns * width
    panel_bytes = panel_size * tile.dtype.itemsize
    block = maximum(BLOCK_BYTES // panel_bytes, 1) * width
    worth_packing = (x.rows > tile.shape.height) & (panel_bytes <= LARGEST_PANEL_BYTES)
    size = select(worth_packing, minimum(block, y.rows + width) * y.columns, zero)
    with heap_array(size, tile.dtype) as (packed, allocated):
        packing = worth_packing & allocated
        for first in loop(0, y.rows, block):
            stop = minimum(first + block, y.rows)
            with when(packing):
                for j in loop(first, stop, width):
                    panel.aim(j, y.rows)
                    panel.pack(packed + (j - first) * y.columns, zero, y.columns)
            for i in loop(0, x.rows, tile.shape.height):
                start = first if skew is None else maximum(first, (i + skew) & -width)
                for j in loop(start, stop, width):
                    panel.read_from(packed + (j - first) * y.columns, packing)
                    with when(~packing, likely=False):
                        panel.aim(j, y.rows)
                    _one_tile(tile, x, i, panel, j, sink)


def _one_tile(tile: Tile | CodeTile, x: Matrix, i: Vec, panel: Panel, j: Vec, sink: Sink) -> None:
    # The sums go through memory so that finishing, with its repairs, is compiled for one row only.
    sums = [stack_array(tile.shape.height * panel.width, tile.dtype) for _ in range(tile.sum_count)]
    rows = minimum(x.rows - i, tile.shape.height)
    for single in either(rows == 1):
        side = Broadcast(x, i, 1 if single else tile.shape.height)
        for memory, value in zip(sums, tile.sums(side, panel), strict=True):
            memory.store(value)
    for r in loop(0, rows):
        row = [(memory + r * panel.width).load(panel.lanes, panel.shape[1]) for memory in sums]
        sink(i + r, j, tile.finish(row, Broadcast(x, i + r, 1), panel))


def matched_pairs(tile: Tile, x: Matrix, y: Matrix, out: Matrix, indices: Matrix) -> None:
    """Row i of x against row i of y or, unless it is empty, the pairs that `indices` lists."""
    panels, count = (
        [Panel(side, tile.shape.registers, tile.longest_run) for side in (x, y)],
        out.columns,
    )
    for first in loop(0, count, panels[0].width):
        for listed in either(indices.columns > 0):
            for side, panel in enumerate(panels):
                panel.aim(first, count, indices.row(side) if listed else None)
        distances = tile.finish(tile.sums(panels[0], panels[1]), panels[0], panels[1])
        store_between(out.data + first, distances, 0, count - first)


def store_between(destination: Pointer, values: Vec, start: Operand, stop: Vec) -> None:
    """Store the lanes from `start` to `stop` of a row of registers."""
    values, lanes, start = values.astype(destination.dtype), values.lanes, constant(0) + start
    for whole in either((start <= 0) & (stop >= values.size)):
        if whole:
            destination.store(values)
            continue
        for r, register in enumerate(values):
            at = r * lanes
            mask = lanes_below(stop - at, lanes) & ~lanes_below(start - at, lanes)
            (destination + at).store_where(mask, register)
