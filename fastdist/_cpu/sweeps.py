"""The loops that carry a tile over two sets of rows."""

from collections.abc import Callable
from typing import TypeAlias

from .codes import CodeTile
from .flow import either, heap_array, loop, merged, stack_array, when
from .panels import Broadcast, Matrix, Panel, Stream, Strip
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
    """Give `sink` every row against every panel, or those with a column from i + skew on.

    That only saves work: a sink may get more.
    """
    if tile.variant.streamed:
        _streamed_pairs(tile, x, y, sink)
        return
    panel = Panel(tile.dtype, tile.shape.registers, tile.longest_run)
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
                    panel.aim(Strip(y, j, y.rows))
                    panel.pack(packed + (j - first) * y.columns, zero, y.columns)
            for i in loop(0, x.rows, tile.shape.height):
                start = first if skew is None else maximum(first, (i + skew) & -width)
                for j in loop(start, stop, width):
                    panel.aim(Strip(y, j, y.rows), (packed + (j - first) * y.columns, packing))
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
        sink(i + r, j, tile.finish(row, Broadcast(x, i + r, 1), panel).astype(tile.variant.result))


def _streamed_pairs(tile: Tile | CodeTile, x: Matrix, y: Matrix, sink: Sink) -> None:
    """For so few rows of x that packing y would cost more than their sums."""
    panel = Panel(tile.dtype, 1, tile.longest_run)
    for j in loop(0, y.rows, panel.width):
        panel.aim(strip := Strip(y, j, y.rows))
        for i in loop(0, x.rows):
            row = Broadcast(x, i, 1)
            sums = merged(
                tile.sums(row, Stream(strip) if full else panel)
                for full in either(j + panel.width <= y.rows)
            )
            sink(i, j, tile.finish(sums, row, panel).astype(tile.variant.result))


def matched_pairs(tile: Tile, x: Matrix, y: Matrix, out: Matrix, *indices: Pointer) -> None:
    """Row i of x against row i of y, or the pairs that two lists of indices name."""
    panels, count = [Panel(tile.dtype, 1, tile.longest_run) for _ in range(2)], out.columns
    for first in loop(0, count, panels[0].width):
        strips = [
            Strip(rows, first, count, index)
            for rows, index in zip((x, y), indices or (None, None), strict=True)
        ]
        for panel, strip in zip(panels, strips, strict=True):
            panel.aim(strip)
        sums = merged(
            tile.sums(*(map(Stream, strips) if full else panels))
            for full in either(bool(indices) or first + panels[0].width <= count)
        )
        store_between(out.data + first, tile.finish(sums, *panels), 0, count - first)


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
