"""The few facts about a call that select a compiled kernel. All else is a run-time value."""

import math
from typing import NamedTuple

MANHATTAN, EUCLIDEAN, SQUARED, CHEBYSHEV, WHOLE, HALF, GENERAL = range(7)

# Which entries of its result a matrix kernel writes, and where.
FULL, UPPER, CONDENSED = range(3)

# Up to this p, multiplying beats exp2(p * log2 t).
LARGEST_WHOLE = 8

# Beyond these, which leave float32 room to spare, float32 rows are worked on in float64.
FLOAT32_WEIGHTS = 1e-12, 1e12
FLOAT32_SCALES = 1e-35, 1e35


class Variant(NamedTuple):
    formula: int
    lane: str  # the dtype of the arithmetic; an integer one holds several small codes
    result: str
    weighted: bool = False
    scaled: bool = False
    omit: bool = False
    split: bool = False  # each cell is the high and the low half of a 64-bit integer
    streamed: bool = False  # see `is_streamed`
    screened: bool = False  # a search estimates each distance, and measures those that may be near


def is_streamed(m: int, n: int) -> bool:
    """Whether n rows are many, and yet read too seldom by the m others to be worth packing."""
    return m <= 2 and n >= 256


def formula_for(p: float) -> int:
    if p == 2:
        return EUCLIDEAN
    if p == 1:
        return MANHATTAN
    if p == math.inf:
        return CHEBYSHEV
    if p <= LARGEST_WHOLE and p % 1 == 0:
        return WHOLE
    if p <= LARGEST_WHOLE and p % 1 == 0.5:
        return HALF
    return GENERAL
