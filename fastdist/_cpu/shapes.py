"""The shape of a tile, for each formula and register file."""

from typing import NamedTuple

from .._variant import EUCLIDEAN, GENERAL, HALF, SQUARED, WHOLE, Variant
from . import target


class Shape(NamedTuple):
    height: int  # rows of x
    registers: int  # across a panel
    rows_in_flight: int = 1  # whose instructions are interleaved, to hide a long formula's latency


def shape_for(variant: Variant, narrow: bool = False) -> Shape:
    """As many sums as leave registers for the temporaries; `narrow` where a panel would not fill.

    Broadcasting a cell of x takes an arithmetic unit's turn, so wide tiles are the fastest.
    """
    many = target.REGISTERS == 32
    if narrow and target.AVX512:
        return Shape(4, 1, 4)
    if variant.formula == GENERAL:
        return Shape(4, 4, 2) if target.AVX512 else Shape(3, 2, 3)
    if variant.formula == HALF or variant.omit or variant.split:
        return Shape(4 if many else 2, 2)
    if many and not narrow:
        return Shape(4, 4)
    temporaries = {EUCLIDEAN: 0, SQUARED: 0, WHOLE: 2}.get(variant.formula, 1)
    return Shape(4 if many or variant.weighted or variant.scaled else 6 - temporaries, 2)
